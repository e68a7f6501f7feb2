"""`MergedScene`: draws small chunks that have stopped changing as one node a region."""

from __future__ import annotations

from typing import TYPE_CHECKING

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.meshing.joining import join_meshes
from voxelecs.meshing.mesh import Mesh

if TYPE_CHECKING:
    from voxelecs.rendering.scene import ChunkNode, Scene

# A region is as large as the largest chunk. Merging those too would save few draw calls, and the second
# copy of their vertices is the largest thing in memory.
REGION_CELLS = 64
QUIET_TICKS = 120

_Key = tuple[int, int, int, int]  # the region's corner in voxels, and the step


class Piece:
    """One chunk's or tile's node, and what is needed to merge it.

    Attributes:
        shown: Whether it is drawn, alone or as part of its region.
    """

    __slots__ = ("key", "mesh", "node", "offset", "shown")

    def __init__(self, node: ChunkNode, mesh: Mesh, key: _Key, offset: Voxel) -> None:
        self.node, self.mesh, self.key, self.offset = node, mesh, key, offset
        self.shown = False


class _Region:
    __slots__ = ("merged", "pieces")

    def __init__(self) -> None:
        self.pieces: dict[Piece, None] = {}
        self.merged: ChunkNode | None = None


class MergedScene:
    """A `Scene`, as the systems use it. A change in a merged region puts its own nodes back at once."""

    def __init__(self, scene: Scene, blocks: Blocks) -> None:
        self._scene, self._blocks = scene, blocks
        self._regions: dict[_Key, _Region] = {}
        self._changed: dict[_Key, int] = {}  # the regions that could be merged, longest quiet first
        self._merges = scene.renderer != "baked"  # building a baked node is too slow to do twice
        self.now = 0

    def build(self, mesh: Mesh, corner: Voxel, step: int = 1) -> Piece:
        side = REGION_CELLS * step
        x, y, z = corner
        key = x - x % side, y - y % side, z - z % side, step
        offset = x % side // step, y % side // step, z % side // step
        return Piece(self._scene.build(mesh, corner, step), mesh, key, offset)

    def show(self, piece: Piece) -> None:
        if not piece.shown:
            piece.shown = True
            region = self._regions.get(piece.key) or self._regions.setdefault(piece.key, _Region())
            region.pieces[piece] = None
            self._scene.show(piece.node)
            self._touch(piece.key, region)

    def hide(self, piece: Piece) -> None:
        self._scene.hide(piece.node)
        if piece.shown:
            piece.shown = False
            region = self._regions[piece.key]
            del region.pieces[piece]
            self._touch(piece.key, region)
            if not region.pieces:
                del self._regions[piece.key]

    def merge_next(self) -> bool:
        """Merge the region that has been quiet for longest. False if none has been quiet long enough."""
        key = next(iter(self._changed), None)
        if key is None or self.now - self._changed[key] < QUIET_TICKS:
            return False
        del self._changed[key]
        region = self._regions[key]
        if any(max(piece.mesh.bounds[1]) + REGION_CELLS > 255 for piece in region.pieces):
            return True  # a game's mesher has drawn so far outside its chunk that moving it would overflow
        mesh = join_meshes([(piece.mesh, piece.offset) for piece in region.pieces], self._blocks.tables.color)
        region.merged = self._scene.build(mesh, key[:3], key[3])
        self._scene.show(region.merged)
        for piece in region.pieces:
            self._scene.hide(piece.node)
        return True

    def _touch(self, key: _Key, region: _Region) -> None:
        if region.merged is not None:
            for piece in region.pieces:
                self._scene.show(piece.node)
            self._scene.hide(region.merged)
            region.merged = None
        self._changed.pop(key, None)
        if self._merges and len(region.pieces) > 1:
            self._changed[key] = self.now
