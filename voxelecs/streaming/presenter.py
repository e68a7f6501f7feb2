"""`Stagehand`: moves chunks' nodes in and out of the scene."""

from __future__ import annotations

from typing import TYPE_CHECKING

from voxelecs.streaming.index import Chunk

if TYPE_CHECKING:
    from voxelecs.rendering.merging import MergedScene, Piece


class Stagehand:
    """This one does it at once. The far view has its own, which times it with the tiles that chunks replace.

    Attributes:
        scene: None while the world has no window.
    """

    def __init__(self, scene: MergedScene | None = None) -> None:
        self.scene = scene

    def expect(self, chunk: Chunk) -> None:
        """A chunk is now wanted with a mesh."""

    def enter(self, chunk: Chunk) -> None:
        """A chunk's new node, or its lack of one, is ready; or it has failed and will have none."""
        self.show(chunk.node)

    def leave(self, chunk: Chunk) -> None:
        """A chunk is no longer wanted with a mesh."""
        self.hide(chunk.node)

    def show(self, node: Piece | None) -> None:
        if node is not None and self.scene is not None:
            self.scene.show(node)

    def hide(self, node: Piece | None) -> None:
        if node is not None and self.scene is not None:
            self.scene.hide(node)
