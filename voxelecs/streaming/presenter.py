"""`ScenePresenter`: moves the nodes of a chunk table in and out of the scene."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from voxelecs.checks import Voxel
from voxelecs.meshing.mesh import Mesh
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.resource import Resource

if TYPE_CHECKING:
    from voxelecs.rendering.frame import Frame


class ScenePresenter(Resource):
    """Shows each node as soon as it is ready. With no window there are no nodes, and it does nothing.

    Set `table.presenter` to a subclass to decide otherwise, as the levels of detail do to keep a far tile up
    until all the chunks that replace it are ready.
    """

    @property
    def busy(self) -> bool:
        """Whether the scene has yet to take in new blocks, or their textures."""
        return self._context.scene is not None and self._context.scene.blocks_behind

    @property
    def frame(self) -> Frame:
        """Where the world lies in the scene. Asking imports Panda3D."""
        return self._context.frame()

    @property
    def is_attached(self) -> bool:
        """Whether the world is drawn."""
        return self._context.scene is not None

    def add_moving(self, mesh: Mesh, corner: Voxel) -> Any:
        """In an attached world, make a NodePath that draws a mesh like the terrain, wherever it is moved.

        Put it anywhere below `frame.space`. `corner` is the voxel that the mesh's corner came from.
        """
        if (scene := self._context.scene) is None:
            return None
        scene.sync_blocks()
        return scene.moving.add(mesh, corner)

    def remove_moving(self, path: Any) -> None:
        """Take such a node out of the scene for good."""
        if self._context.scene is not None:
            self._context.scene.moving.remove(path)

    def prepare(self, meshes: list[Mesh | None], places: Sequence[tuple[Voxel, int]] | None = None) -> None:
        """On a worker: do the costly part of `build` early, for new meshes that no other code uses yet.

        `places` has the corner and the step that each will be built with, if they are known.
        """
        if (scene := self._context.scene) is not None:
            scene.prepare(meshes, places)

    def build(self, table: Any, row: int, mesh: Mesh) -> Any:
        """Make the node for a row's mesh, without showing it."""
        ((x, y, z), step), size = table.columns.refs[row].corner_and_step(), self.world.chunk_size
        return self.build_at(mesh, (x * size, y * size, z * size), step)

    def build_at(self, mesh: Mesh, corner: Voxel, step: int = 1) -> Any:
        """Make the node for a mesh whose corner is at a voxel, and whose cells are `step` voxels wide."""
        return None if self._context.scene is None else self._context.scene.build(mesh, corner, step)

    def expect(self, table: Any, rows: Rows) -> None:
        """These rows are now wanted with meshes."""

    def enter(self, table: Any, rows: Rows) -> None:
        """Their `nodes` are ready; or they have no faces, have failed, or were culled, and have none."""
        for node in filter(None, table.columns.nodes[rows].tolist()):
            self.show(node)

    def leave(self, table: Any, rows: Rows) -> None:
        """They are no longer wanted with meshes, and the table is about to forget their nodes."""
        for node in filter(None, table.columns.nodes[rows].tolist()):
            self.hide(node)

    def show(self, node: Any) -> None:
        """Put a node, unless it is None, in the scene."""
        if node is not None and self._context.scene is not None:
            self._context.scene.show(node)

    def hide(self, node: Any) -> None:
        """Take a node, unless it is None, out of the scene for good."""
        if node is not None and self._context.scene is not None:
            self._context.scene.hide(node)
