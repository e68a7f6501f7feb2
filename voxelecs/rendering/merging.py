"""`MergedScene`: saves draw calls by merging neighbouring small chunks that have stopped changing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.meshing.joining import join_meshes
from voxelecs.meshing.mesh import Mesh
from voxelecs.rendering.blending.geoms import blended_count

if TYPE_CHECKING:
    from voxelecs.rendering.scene import ChunkNode, Scene

# The side of a merge group: the cube whose chunks are drawn as one node. It equals the largest chunk size.
# Merging chunks that large would save few draw calls, and the second copy of their vertices would take more
# memory than anything else.
GROUP_CELLS = 64
QUIET_TICKS = 120  # how long a group must go unchanged before it is merged
_MAX_BLENDED_QUADS = 2048  # in a merged group; more would make each sorting of them a long step

_Key = tuple[int, int, int, int]  # the group's corner in voxels, and the voxels along a cell's side


class MergeableNode:
    """One chunk's or tile's node, and what is needed to merge it.

    Attributes:
        shown: Whether it is drawn, alone or as part of its merged group.
    """

    __slots__ = ("key", "mesh", "node", "offset", "shown")

    def __init__(self, node: ChunkNode, mesh: Mesh, key: _Key, offset: Voxel) -> None:
        self.node, self.mesh, self.key, self.offset = node, mesh, key, offset
        self.shown = False


class _MergeGroup:
    __slots__ = ("members", "merged")

    def __init__(self) -> None:
        self.members: dict[MergeableNode, None] = {}
        self.merged: ChunkNode | None = None


class MergedScene:
    """Wraps a `Scene` for the systems. A change in a merged group at once restores its separate nodes."""

    def __init__(self, scene: Scene, blocks: Blocks) -> None:
        self._scene, self._blocks = scene, blocks
        self._groups: dict[_Key, _MergeGroup] = {}
        self._changed: dict[_Key, int] = {}  # each mergeable group's tick of last change, oldest first
        self.now, self.moving = 0, scene.moving

    def prepare(self, meshes: list[Mesh | None], places: Sequence[tuple[Voxel, int]] | None = None) -> None:
        self._scene.prepare(meshes, places)

    def build(self, mesh: Mesh, corner: Voxel, step: int = 1) -> MergeableNode:
        side = GROUP_CELLS * step
        x, y, z = corner
        key = x - x % side, y - y % side, z - z % side, step
        offset = x % side // step, y % side // step, z % side // step
        return MergeableNode(self._scene.build(mesh, corner, step), mesh, key, offset)

    def show(self, member: MergeableNode) -> None:
        if not member.shown:
            member.shown = True
            group = self._groups.get(member.key) or self._groups.setdefault(member.key, _MergeGroup())
            group.members[member] = None
            self._scene.show(member.node)
            self._mark_changed(member.key, group)

    def hide(self, member: MergeableNode) -> None:
        self._scene.hide(member.node)
        if member.shown:
            member.shown = False
            group = self._groups[member.key]
            del group.members[member]
            self._mark_changed(member.key, group)
            if not group.members:
                del self._groups[member.key]

    @property
    def blocks_behind(self) -> bool:
        return self._scene.blocks_behind

    def sync_blocks(self) -> None:
        self._scene.sync_blocks()

    def merge_next(self) -> bool:
        """Merge the group that has gone unchanged for longest. False if none has for `QUIET_TICKS`."""
        key = next(iter(self._changed), None)
        if key is None or self.now - self._changed[key] < QUIET_TICKS:
            return False
        del self._changed[key]
        group = self._groups[key]
        if any(max(member.mesh.bounds[1]) + GROUP_CELLS > 255 for member in group.members):
            return True  # a game's mesher has drawn so far outside its chunk that moving it would overflow
        if sum(blended_count(member.mesh) for member in group.members) > _MAX_BLENDED_QUADS:
            return True
        mesh = join_meshes(
            [(member.mesh, member.offset) for member in group.members], self._blocks.tables.color
        )
        group.merged = self._scene.build(mesh, key[:3], key[3])
        self._scene.show(group.merged)
        for member in group.members:
            self._scene.hide(member.node)
        return True

    def _mark_changed(self, key: _Key, group: _MergeGroup) -> None:
        if group.merged is not None:
            for member in group.members:
                self._scene.show(member.node)
            self._scene.hide(group.merged)
            group.merged = None
        self._changed.pop(key, None)
        # Building a baked node is too slow to do twice.
        if len(group.members) > 1 and self._scene.renderer != "baked":
            self._changed[key] = self.now
