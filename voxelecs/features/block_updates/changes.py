"""`Changes`: exactly which voxels have changed since the last step."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from voxelecs import RawVoxels
from voxelecs.checks import Voxel
from voxelecs.features.block_updates.cells import Rows
from voxelecs.storage.boxes import Box, around, moved, shape_of
from voxelecs.storage.chunk_map import ChunkMap
from voxelecs.storage.palette_chunk import PaletteChunk, unpack

_PRESENT = PaletteChunk.uniform(1)
_VOXELS_A_SLAB = 2**15
MAX_BOXES = 4096  # kept for one change or one inactive chunk; more are merged into their bounding box


class ChangedBox(NamedTuple):
    """A box in one chunk, and the chunk before and after. If those are None, every voxel has changed."""

    lo: Voxel
    hi: Voxel
    before: PaletteChunk | None = None
    after: PaletteChunk | None = None


def _runs(voxels: Rows, size: int) -> Rows:
    """Merge voxels into (N, 6) boxes: vertical runs, each in one chunk. Falling sand makes long ones."""
    if not len(voxels):
        return np.empty((0, 6), np.int64)
    voxels = voxels[np.lexsort(voxels.T[::-1])]
    breaks = (voxels[1:] - voxels[:-1] != (0, 0, 1)).any(1) | (voxels[1:, 2] % size == 0)
    return np.hstack([voxels[np.append(True, breaks)], voxels[np.append(breaks, True)] + 1])


def voxels_in(box: ChangedBox, size: int) -> Iterator[Rows]:
    """The changed voxels of a box, as (N, 3) arrays: one for each slab along x, to bound the work."""
    width, depth, height = shape_of(box.lo, box.hi)
    thickness = max(_VOXELS_A_SLAB // (depth * height), 1)
    for x in range(0, width, thickness):
        lo, shape = moved(box.lo, (x, 0, 0)), (min(thickness, width - x), depth, height)
        differs = np.ones(shape, np.bool_)
        if box.before is not None and box.after is not None:
            old, new = np.empty((2, *shape), np.uint16)
            for packed, out in ((box.before, old), (box.after, new)):
                unpack(packed.handle, size, (lo[0] % size, lo[1] % size, lo[2] % size), shape, out, (0, 0, 0))
            differs = old != new
        yield np.stack(np.unravel_index(np.flatnonzero(differs), shape), 1).astype(np.int64) + lo


def boxes_of(change: ChangedBox | Rows, size: int) -> Rows:
    """A change as (N, 6) boxes, for a save. A large one is given as its bounding box."""
    if not isinstance(change, ChangedBox):
        return _runs(change, size)
    if (
        change.before is not None
        and len(voxels := np.concatenate(list(voxels_in(change, size)))) <= MAX_BOXES
    ):
        return _runs(voxels, size)
    return np.array([(*change.lo, *change.hi)], np.int64)


class Changes:
    """Records the world's writes, so that a step can notify the blocks beside them. Main thread only.

    `changes.written` gives only the box around a write. The voxels themselves are found by comparing the
    chunk with what it was at the last `enqueue`.

    Attributes:
        active_map: The keys of `active`, as kernels read them. Its values mean nothing.
        active: The chunks in which rules run, as they were after their last write.
        queue: The changes that the current step has yet to handle: boxes, and (N, 3) arrays of voxels.
        inactive: The changes in other chunks, until the save takes them: boxes, and (N, 6) arrays of them.
        muted: While true, `record` keeps no changes, because the writer passes its voxels to `add` itself.
    """

    def __init__(self, voxels: RawVoxels) -> None:
        self._voxels = voxels
        self.active: dict[Voxel, PaletteChunk] = {}
        self.active_map = ChunkMap(voxels.map.size)
        self.queue: deque[ChangedBox | Rows] = deque()
        self.muted = False
        self._singles: set[Voxel] = set()
        self._boxes: dict[Voxel, Box] = {}
        self._baselines: dict[Voxel, PaletteChunk] = {}
        self._added: list[ChangedBox | Rows] = []
        self.inactive: list[tuple[int, ...] | Rows] = []

    def __bool__(self) -> bool:
        return bool(self._singles or self._boxes or self._added or self.queue)

    def record(self, coord: Voxel, lo: Voxel, hi: Voxel) -> None:
        """Record that a write has changed some of the voxels in a box of one chunk."""
        before = self.active.get(coord)
        if before is None:
            if not self.muted:
                self._record_inactive(coord, lo, hi)
            return
        self._baselines.setdefault(coord, before)
        self.active[coord] = self._voxels.map.chunks[coord]
        if self.muted:
            return
        if hi == (lo[0] + 1, lo[1] + 1, lo[2] + 1):
            self._singles.add(lo)
        else:
            earlier = self._boxes.get(coord)
            self._boxes[coord] = (lo, hi) if earlier is None else around([(lo, hi), earlier])

    def freeze(self) -> None:
        """Make the next write to each chunk copy it, so that the old version can be compared with the new."""
        self._voxels.map.lease()

    def add(self, voxels: Rows) -> None:
        self._added.append(voxels)

    def add_box(self, lo: Voxel, hi: Voxel) -> None:
        """Count all of a box, which lies in one chunk, as changed."""
        if self._voxels.coord_of(lo) not in self.active:
            self.inactive.append((*lo, *hi))
        elif shape_of(lo, hi) == (1, 1, 1):
            self._singles.add(lo)
        else:
            self._added.append(ChangedBox(lo, hi))

    def activate(self, coord: Voxel) -> None:
        """Start running rules in a chunk."""
        self.active[coord] = self._voxels.map.chunks[coord]
        self.active_map.put(coord, _PRESENT)
        self.freeze()

    def deactivate(self, coord: Voxel) -> None:
        if coord in self._boxes:
            self._added.append(self._changed_box(coord))
            del self._boxes[coord]
        self._baselines.pop(coord, None)
        if self.active.pop(coord, None) is not None:
            self.active_map.remove(coord)

    def enqueue(self) -> None:
        """Move the changes recorded so far to `queue`. Later ones are for the next step."""
        self.queue += self._unqueued()
        if self._baselines:
            self.freeze()
        self._singles, self._boxes, self._baselines, self._added = set(), {}, {}, []

    def unhandled(self) -> list[ChangedBox | Rows]:
        """The changes in active chunks that no step has dealt with. Any thread may read them."""
        self.freeze()
        return [*self.queue, *self._unqueued()]

    def clear(self) -> None:
        self.enqueue()
        for collection in (self.queue, self.active, self.inactive):
            collection.clear()

    def _unqueued(self) -> list[ChangedBox | Rows]:
        singles = [np.array(list(self._singles), np.int64)] if self._singles else []
        return [*singles, *map(self._changed_box, self._boxes), *self._added]

    def _changed_box(self, coord: Voxel) -> ChangedBox:
        return ChangedBox(*self._boxes[coord], self._baselines[coord], self.active[coord])

    def _record_inactive(self, coord: Voxel, lo: Voxel, hi: Voxel) -> None:
        if (voxels := self._voxels.deferred_voxels(coord, MAX_BOXES)) is not None:
            self.inactive.append(np.hstack([voxels, voxels + 1]))
        else:
            self.add_box(lo, hi)
