"""`OcclusionCulling`: leaves caves without meshes until a viewer could see them."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

import voxelecs
from voxelecs import ChunkBatch, ChunkEdit, ChunkFlag, JobQueue, Phase, PoolCategory, RawVoxels, Viewers
from voxelecs.blocks.tables import IS_OPAQUE
from voxelecs.checks import Point
from voxelecs.features.culling import sweep
from voxelecs.storage.boxes import Box
from voxelecs.storage.chunk_map import Coords, MapSnapshot, peek_voxel
from voxelecs.storage.row_kernels import Bytes

ALWAYS = 128  # within so many voxels of a viewer, every chunk is meshed
LEEWAY = 40  # a sweep holds while the eye stays within so many voxels on each axis
MOVED = 16  # and is run again after so many, so that it is there in time


class Eye(NamedTuple):
    """A viewer that wants meshes."""

    position: Point
    distance: float
    inside_rock: bool


class OcclusionCulling(JobQueue):
    """Culls a walled-in chunk before it is first meshed. A sweep on the pool finds those now in sight.

    A mesh is never taken away again, so the worst that a late sweep does is to show a chunk late.
    """

    category = PoolCategory.MESH_BUILDING

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._voxels, self.viewers = world.resource(RawVoxels).map, world.resource(Viewers)
        self._culled, self._seen = self.table.add_column(np.bool_), self.table.add_column(np.bool_)
        self.age, self.any_culled = 0, False  # `age` counts the ticks since the last sweep began
        self.revealed: Coords = np.empty((0, 3), np.int64)  # what it found, until that is marked dirty
        self._stale = False  # whether something has happened that could bring a chunk into sight
        self._swept_eyes: list[Eye] = []
        self._swept_boxes: list[Box] = []
        world.changes.meshing.connect(self._cull)

    @property
    def busy(self) -> bool:
        has_work = len(self.revealed) or self.in_flight or self.is_outdated()
        return bool(has_work) and self.require_system(voxelecs.CullingSystem)

    @property
    def _is_on(self) -> bool:
        """A cut-away height can bring any cave into view."""
        return self.world.cull_caves and self.world.cut_away is None

    def is_outdated(self) -> bool:
        """Whether a new sweep could reveal a chunk."""
        if not self.any_culled:
            return False
        if self._stale or not self._is_on or len(eyes := self._eyes()) != len(self._swept_eyes):
            return True
        pairs = zip(eyes, self._swept_eyes, strict=True)
        moved = any(math.dist(a.position, b.position) > MOVED or a[1:] != b[1:] for a, b in pairs)
        return moved or self.viewers.boxes != self._swept_boxes

    def is_outrun(self) -> bool:
        """Whether a viewer has left the box that the last sweep holds for, as in a teleport."""
        pairs = zip(self.viewers.eyes, self._swept_eyes, strict=False)
        return any(math.dist(now, then.position) > LEEWAY for (now, _), then in pairs)

    def start_sweep(self) -> None:
        eyes, boxes = self._swept_eyes, self._swept_boxes = self._eyes(), self.viewers.boxes
        culled = self.table.coords_of(self.table.where(self._culled))
        self._stale, self.age, self.any_culled = False, 0, len(culled) > 0
        if not self.any_culled:
            self.world.changes.edited.disconnect(self._on_edits)
        elif not self._is_on or any(eye.inside_rock for eye in eyes):
            self.revealed = culled  # from inside rock, every cave shows
        else:
            voxels, flags = self._voxels.snapshot(), self.world.blocks.tables.flags
            has_smooth = self.world.blocks.catalog.builder.has_smooth
            work = functools.partial(_in_sight, voxels, flags, has_smooth, culled, eyes, boxes)
            self.submit(work, functools.partial(self._on_swept, culled))

    def reveal(self, most: int) -> int:
        """A step: have revealed chunks meshed."""
        coords, self.revealed = self.revealed[:most], self.revealed[most:]
        if len(coords):
            table, rows = self.table, self.table.find(coords)
            rows = rows[rows >= 0]
            rows = rows[table.column(self._culled)[rows]]
            table.column(self._culled)[rows], table.column(self._seen)[rows] = False, True
            table.mark_dirty(rows)
        return len(coords)

    def _cull(self, batch: ChunkBatch) -> None:
        table = self.table
        rows = table.filter(batch.rows, Phase.DIRTY, lacking=ChunkFlag.SHOWN | ChunkFlag.TO_UPLOAD)
        table.column(self._culled)[rows] = False
        rows = rows[~table.column(self._seen)[rows]]
        eyes = [position for position, _ in self.viewers.eyes] if len(rows) else []
        if not eyes or not self._is_on:
            return
        voxels, enclosed = self._voxels, np.empty(len(rows), np.bool_)
        world = voxels.slots, voxels.size, self.world.blocks.tables.flags
        sweep.find_enclosed(*world, table.coords_of(rows), np.array(eyes), ALWAYS + voxels.size, enclosed)
        if len(rows := rows[enclosed]) and self.require_system(voxelecs.CullingSystem):
            if not self.any_culled:
                self.world.changes.edited.connect(self._on_edits)
            table.column(self._culled)[rows] = self.any_culled = self._stale = True
            table.move_to(rows, Phase.CLEAN)

    def _eyes(self) -> list[Eye]:
        eyes, flags = [], self.world.blocks.tables.flags
        for position, distance in self.viewers.eyes:
            block = peek_voxel(self._voxels.slots, self._voxels.shift, *map(math.floor, position))
            eyes.append(Eye(position, distance, block > 0 and bool(flags.item(block) & IS_OPAQUE)))
        return eyes

    def _on_edits(self, edits: list[ChunkEdit]) -> None:
        """A chunk that is not in memory hides nothing, whatever is written to it."""
        self._stale |= any(edit.light and edit.coord in self._voxels.chunks for edit in edits)

    def _on_swept(self, culled: Coords, result: Coords | BaseException) -> None:
        self.revealed = culled if isinstance(result, BaseException) else result  # all, to be safe


def _in_sight(
    voxels: MapSnapshot, flags: Bytes, has_smooth: bool, coords: Coords, eyes: list[Eye], boxes: list[Box]
) -> Coords:
    """On a worker: those of some chunks that an eye may see, or that lie in a box of `world.ready`."""
    n, wanted, read_buried = voxels.size, np.zeros(len(coords), np.bool_), 0
    if has_smooth:
        from voxelecs.features.culling import buried

        read_buried = buried.read_buried.address()
    for lo, last in boxes:
        wanted |= ((coords >= lo) & (coords <= last)).all(1)
    for position, distance, _ in eyes:
        eye = np.floor(position).astype(np.int64)
        reach = int(max(distance, LEEWAY)) // n + 4  # the unloading margin too
        first, seen = eye // n - reach, np.zeros((2 * reach + 1,) * 3, np.bool_)
        corners: Any = [tuple(corner.tolist()) for corner in (eye - LEEWAY, eye + LEEWAY + 1, first)]
        sweep.sweep(voxels.slots, n, flags, corners[0], corners[1], corners[2], seen, read_buried)
        inside = ((coords >= first) & (coords <= first + 2 * reach)).all(1)
        wanted[inside] |= seen[tuple((coords[inside] - first).T)]
        gaps = np.maximum(np.abs((coords + 0.5) * n - position) - n / 2, 0)
        wanted |= (gaps**2).sum(1) <= (ALWAYS + MOVED) ** 2
    return coords[wanted]
