"""`Sight`: leaves caves without meshes until a viewer could see them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_OPAQUE
from voxelecs.checks import Point, Voxel
from voxelecs.components import Phase
from voxelecs.features.culling import sweep
from voxelecs.jobs import PoolCategory
from voxelecs.storage.chunk_map import MapSnapshot, Slots, new_slots, peek_voxel, put_slot
from voxelecs.storage.planes import MISSING
from voxelecs.streaming import zones
from voxelecs.streaming.index import Chunk
from voxelecs.streaming.lane import Lane
from voxelecs.streaming.pipeline import Extension, Pipeline
from voxelecs.streaming.zones import Level, Zones

ALWAYS = 128  # within so many voxels of a viewer, every chunk is meshed
LEEWAY = 40  # an answer holds while the eye stays within so many voxels on each axis
MOVED = 16  # and is asked for again after so many, so that it is there in time


class Sight(Extension):
    """A mesh is never taken away again, so the worst that a late answer does is to show a chunk late.

    Attributes:
        unseen: The chunks that wait, `CLEAN` and with no mesh.
        stale: Whether something has happened that could bring one into sight.
        age: Ticks since the last question was asked.
    """

    def __init__(self, world: Pipeline) -> None:
        self._world = world
        self.unseen: dict[Voxel, Chunk] = {}
        self.lane: Lane[None] = Lane(world.pool, PoolCategory.MESH_BUILDING)
        self.revealed: list[Voxel] = []
        self.stale = False
        self.age = 0
        self._slots = new_slots()
        self._spared: set[Chunk] = set()
        self._asked_for: list[tuple[Point, float, bool]] = []
        self._boxes = b""
        self._planned: tuple[Zones | None, list[Point]] = None, []
        world.voxels.watchers.append(self._written)

    @property
    def busy(self) -> bool:
        return bool(self.revealed) or self.lane.is_active or self.is_outdated()

    def defers(self, chunk: Chunk, handles: NDArray[np.int64]) -> bool:
        """Put aside a dirty chunk that has never been shown, if it may be out of sight."""
        world = self._world
        self._forget(chunk.coord)
        if chunk in self._spared or not world.settings.cull_caves or self._is_near(chunk.coord):
            return False
        if not sweep.is_enclosed(handles, world.voxels.size, world.voxels.blocks.tables.flags):
            return False
        self.unseen[chunk.coord] = chunk
        self._slots = put_slot(self._slots, len(self.unseen), chunk.coord, 1)
        self.stale = True
        chunk.version.mesh, chunk.urgent = chunk.version.data, False
        world.index.set_phase(chunk, Phase.CLEAN)
        world.stagehand.enter(chunk)
        return True

    def reveal(self, coord: Voxel) -> None:
        chunk = self.unseen.get(coord)
        self._forget(coord)
        if chunk is not None and chunk.level is Level.MESHED:
            self._spared.add(chunk)
            self._world.meshes.mark(chunk, False)

    def chunk_left(self, chunk: Chunk) -> None:
        self._forget(chunk.coord)
        self._spared.discard(chunk)

    def is_outdated(self) -> bool:
        if not self.unseen:
            return False
        eyes = self._eyes()
        if self.stale or len(eyes) != len(self._asked_for) or not self._world.settings.cull_caves:
            return True
        pairs = zip(eyes, self._asked_for, strict=True)
        moved = any(math.dist(now[0], then[0]) > MOVED or now[1:] != then[1:] for now, then in pairs)
        return moved or self._box_zones().tobytes() != self._boxes

    def is_outrun(self) -> bool:
        """Whether a viewer has left the box that the last answer holds for, as in a teleport."""
        eyes = (viewer.position for viewer in self._world.viewers.viewers if viewer.meshes)
        return any(math.dist(now, then[0]) > LEEWAY for now, then in zip(eyes, self._asked_for, strict=False))

    def question(self) -> Callable[[], list[list[Voxel]]]:
        """The job that finds which unseen chunks may now be seen."""
        world = self._world
        eyes = self._asked_for = self._eyes()
        boxes = self._box_zones()
        self.stale, self.age, self._boxes = False, 0, boxes.tobytes()
        table, flags = world.voxels.table.snapshot(), world.voxels.blocks.tables.flags
        waiting = self._slots.copy()
        inside_rock = any(buried for _, _, buried in eyes)  # from there, every cave shows
        if inside_rock or not world.settings.cull_caves:
            return lambda: [_coords(waiting[waiting[:, 3] != MISSING])]
        return lambda: [_in_sight(table, flags, waiting, [eye[:2] for eye in eyes], boxes)]

    def close(self) -> None:
        self.lane.close()

    def _box_zones(self) -> Zones:
        """The boxes of `ready`. They have no radius, as a viewer has, and are never culled."""
        now = self._world.viewers.zones
        return now[now[:, zones.RADIUS] == 0]  # type: ignore[no-any-return]

    def _eyes(self) -> list[tuple[Point, float, bool]]:
        """Each meshing viewer's position and distance, and whether it is inside an opaque block."""
        voxels = self._world.voxels
        eyes = []
        for viewer in self._world.viewers.viewers:
            if viewer.meshes:
                position = viewer.position
                block = peek_voxel(voxels.table.slots, voxels.shift, *map(math.floor, position))
                distance = max(viewer.distance, viewer.vertical_distance or 0)
                eyes.append(
                    (position, distance, block > 0 and bool(voxels.blocks.tables.flags[block] & IS_OPAQUE))
                )
        return eyes

    def _is_near(self, coord: Voxel) -> bool:
        size, viewers = self._world.voxels.size, self._world.viewers
        if self._planned[0] is not viewers.zones:
            self._planned = viewers.zones, viewers.zones[: len(viewers.viewers), zones.LO : zones.HI].tolist()
        middle = (coord[0] + 0.5) * size, (coord[1] + 0.5) * size, (coord[2] + 0.5) * size
        for eye in self._planned[1]:
            if math.dist(middle, eye) <= ALWAYS + size:
                return True
        return not self._planned[1]

    def _forget(self, coord: Voxel) -> None:
        if self.unseen.pop(coord, None) is not None:
            put_slot(self._slots, 0, coord, MISSING)

    def _written(self, coord: Voxel, lo: Voxel, hi: Voxel, light: bool) -> None:
        self.stale |= light


def _in_sight(
    table: MapSnapshot,
    flags: NDArray[np.uint8],
    waiting: Slots,
    eyes: list[tuple[Point, float]],
    boxes: Zones,
) -> list[Voxel]:
    """On a worker."""
    n, coords = table.size, waiting[waiting[:, 3] != MISSING, :3]
    wanted = np.zeros(len(coords), np.bool_)
    for box in boxes:
        wanted |= (
            (coords >= box[zones.LO : zones.HI] // n) & (coords <= box[zones.HI : zones.RADIUS] // n)
        ).all(1)
    for position, distance in eyes:
        eye = np.floor(position).astype(np.int64)
        reach = int(max(distance, LEEWAY)) // n + 4  # the margin too
        first, seen = eye // n - reach, np.zeros((2 * reach + 1,) * 3, np.bool_)
        corners: Any = [tuple(corner.tolist()) for corner in (eye - LEEWAY, eye + LEEWAY + 1, first)]
        sweep.sweep(table.slots, n, flags, corners[0], corners[1], corners[2], seen)
        inside = ((coords >= first) & (coords <= first + 2 * reach)).all(1)
        wanted[inside] |= seen[tuple((coords[inside] - first).T)]
        gaps = np.maximum(np.abs((coords + 0.5) * n - position) - n / 2, 0)
        wanted |= (gaps**2).sum(1) <= (ALWAYS + MOVED) ** 2
    return _coords(coords[wanted])


def _coords(rows: NDArray[np.int64]) -> list[Voxel]:
    return [(x, y, z) for x, y, z in rows[:, :3].tolist()]
