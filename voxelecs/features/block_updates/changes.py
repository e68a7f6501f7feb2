"""`Changes`: exactly which voxels have changed since the last step."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs import RawVoxels
from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.features.block_updates.cells import Rows
from voxelecs.storage.boxes import Box, around, moved, overlap, shape_of
from voxelecs.storage.chunk_map import ChunkMap
from voxelecs.storage.palette_chunk import PaletteChunk, block_at, unpack

Ids = NDArray[np.uint16]

# The kinds of change: a block was placed, or one has only changed its state. Saves hold these numbers.
BOX, RESTATED = -1, -2
MAX_BOXES = 4096  # kept for one change or one inactive chunk; more are merged into their bounding box
_PRESENT = PaletteChunk.uniform(1)
_VOXELS_A_SLAB = 2**15


class ChangedBox(NamedTuple):
    """A box in one chunk, and the chunk before and after. Without those, all of it has changed, by `kind`."""

    lo: Voxel
    hi: Voxel
    before: PaletteChunk | None = None
    after: PaletteChunk | None = None
    kind: int = BOX


class ChangedVoxels(NamedTuple):
    """(N, 3) voxels that have had one kind of change."""

    voxels: Rows
    kind: int = BOX


Change = ChangedBox | ChangedVoxels


def blocks_in(box: ChangedBox, size: int) -> tuple[Ids, Ids]:
    """The old and the new ids in a box that has both chunks."""
    (x, y, z), shape = box.lo, shape_of(box.lo, box.hi)
    old, new = np.empty((2, *shape), np.uint16)
    for packed, out in ((box.before, old), (box.after, new)):
        assert packed is not None
        unpack(packed.handle, size, (x % size, y % size, z % size), shape, out, (0, 0, 0))
    return old, new


def _runs(voxels: Rows, kind: int, size: int) -> Rows:
    """Merge voxels into `boxes_of`: vertical runs, each in one chunk. Falling sand makes long ones."""
    if not len(voxels):
        return np.empty((0, 7), np.int64)
    voxels = voxels[np.lexsort(voxels.T[::-1])]
    breaks = (voxels[1:] - voxels[:-1] != (0, 0, 1)).any(1) | (voxels[1:, 2] % size == 0)
    lo, last = voxels[np.append(True, breaks)], voxels[np.append(breaks, True)]
    return np.hstack([np.full((len(lo), 1), kind), lo, last + 1])


def voxels_in(box: ChangedBox, size: int, types: Ids | None) -> Iterator[ChangedVoxels]:
    """The changed voxels of a box, for one slab along x at a time, to bound the work.

    Without `types`, every change counts as placing a block.
    """
    width, depth, height = shape_of(box.lo, box.hi)
    thickness = max(_VOXELS_A_SLAB // (depth * height), 1)
    for x in range(0, width, thickness):
        lo, shape = moved(box.lo, (x, 0, 0)), (min(thickness, width - x), depth, height)
        differs = {box.kind: np.ones(shape, np.bool_)}
        if box.before is not None:
            old, new = blocks_in(box._replace(lo=lo, hi=moved(lo, shape)), size)
            differs = {BOX: old != new}
            if types is not None:
                is_placed = types[old] != types[new]
                differs = {BOX: is_placed, RESTATED: differs[BOX] & ~is_placed}
        for kind, mask in differs.items():
            yield ChangedVoxels(
                np.stack(np.unravel_index(np.flatnonzero(mask), shape), 1).astype(np.int64) + lo, kind
            )


def boxes_of(change: Change, size: int, types: Ids | None) -> Rows:
    """A change as (N, 7) rows of a kind and a box, for a save. A large one is given as its bounding box."""
    if isinstance(change, ChangedVoxels):
        return _runs(*change, size)
    if change.before is None:
        return np.array([(change.kind, *change.lo, *change.hi)], np.int64)
    parts, rows = list(voxels_in(change, size, types)), []
    for kind in {part.kind for part in parts}:
        voxels = np.concatenate([part.voxels for part in parts if part.kind == kind])
        whole = ChangedBox(change.lo, change.hi, kind=kind)
        rows.append(_runs(voxels, kind, size) if len(voxels) <= MAX_BOXES else boxes_of(whole, size, None))
    return np.concatenate(rows)


class Changes:
    """Records the world's writes, so that a step can notify the blocks beside them. Main thread only.

    `changes.written` gives only the box around a write. The voxels themselves are found by comparing the
    chunk with what it was at the last `enqueue`.

    Attributes:
        active_map: The keys of `active`, as kernels read them. Its values mean nothing.
        active: The chunks in which rules run, as they were after their last write.
        queue: The changes that the current step has yet to handle.
        inactive: The changes in other chunks, until the save takes them, as one row of `boxes_of` or many.
        muted: The chunks whose next write `record` leaves out, because the writer passes its voxels to `add`.
            Any write that follows from it, such as a fence's that reconnects, is recorded.
        tells_states_apart: Whether to find out which changes are `RESTATED`.
    """

    def __init__(self, voxels: RawVoxels, blocks: Blocks) -> None:
        self._voxels, self._blocks, self._size = voxels, blocks, voxels.map.size
        self.active: dict[Voxel, PaletteChunk] = {}
        self.active_map = ChunkMap(voxels.map.size)
        self.queue: deque[Change] = deque()
        self.muted: set[Voxel] = set()
        self.tells_states_apart = False
        self._singles: dict[Voxel, int] = {}  # the kind of each one's change
        self._boxes: dict[Voxel, Box] = {}
        self._baselines: dict[Voxel, PaletteChunk] = {}
        self._added: list[Change] = []
        self.inactive: list[tuple[int, ...] | Rows] = []

    def __bool__(self) -> bool:
        return bool(self._singles or self._boxes or self._added or self.queue)

    @property
    def types(self) -> Ids | None:
        """For `voxels_in`."""
        return self._blocks.tables.type if self.tells_states_apart else None

    def record(self, coord: Voxel, lo: Voxel, hi: Voxel) -> PaletteChunk | None:
        """Record that a write has changed some of the voxels in a box of one chunk.

        Returns a chunk that has the box as it was just before, if the write was recorded and there is one.
        """
        is_muted, before = coord in self.muted, self.active.get(coord)
        self.muted.discard(coord)
        if before is None:
            if not is_muted:
                self._record_inactive(coord, lo, hi)
            return None
        baseline = self._baselines.setdefault(coord, before)
        now = self.active[coord] = self._voxels.map.chunks[coord]
        if is_muted:
            return None
        earlier = self._boxes.get(coord)
        is_first = lo not in self._singles and (earlier is None or overlap(earlier, (lo, hi)) is None)
        if hi != (lo[0] + 1, lo[1] + 1, lo[2] + 1):
            self._boxes[coord] = (lo, hi) if earlier is None else around([(lo, hi), earlier])
        elif before is not now and block_at(before, lo, self._size) == block_at(now, lo, self._size):
            pass  # only its density has changed
        elif (types := self.types) is None:
            self._singles[lo] = BOX
        else:
            old, new = block_at(baseline, lo, self._size), block_at(now, lo, self._size)
            self._add_single(lo, RESTATED if types[old] == types[new] else BOX)
        return before if before is not now else baseline if is_first and baseline is not now else None

    def freeze(self) -> None:
        """Make the next write to each chunk copy it, so that the old version can be compared with the new."""
        self._voxels.map.lease()

    def add(self, change: ChangedVoxels) -> None:
        if len(change.voxels):
            self._added.append(change)

    def add_box(self, lo: Voxel, hi: Voxel, kind: int = BOX) -> None:
        """Count all of a box, which lies in one chunk, as changed."""
        if self._voxels.coord_of(lo) not in self.active:
            self.inactive.append((kind, *lo, *hi))
        elif shape_of(lo, hi) == (1, 1, 1):
            self._add_single(lo, kind)
        else:
            self._added.append(ChangedBox(lo, hi, kind=kind))

    def set_aside(self, box: ChangedBox) -> None:
        """Keep a change of an inactive chunk for the save. Comparing it is worth while only for its kinds."""
        if box.before is not None and self.tells_states_apart:
            self.inactive.append(boxes_of(box, self._size, self.types))
        else:
            self.inactive.append((box.kind, *box.lo, *box.hi))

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
        self._singles, self._boxes, self._baselines, self._added = {}, {}, {}, []

    def unhandled(self) -> list[Change]:
        """The changes in active chunks that no step has dealt with. Any thread may read them."""
        self.freeze()
        return [*self.queue, *self._unqueued()]

    def clear(self) -> None:
        self.enqueue()
        for collection in (self.queue, self.active, self.inactive):
            collection.clear()

    def _add_single(self, voxel: Voxel, kind: int) -> None:
        if self._singles.get(voxel) != BOX:
            self._singles[voxel] = kind

    def _unqueued(self) -> list[Change]:
        singles = [
            ChangedVoxels(
                np.array([voxel for voxel, its in self._singles.items() if its == kind], np.int64), kind
            )
            for kind in set(self._singles.values())
        ]
        return [*singles, *map(self._changed_box, self._boxes), *self._added]

    def _changed_box(self, coord: Voxel) -> ChangedBox:
        return ChangedBox(*self._boxes[coord], self._baselines[coord], self.active[coord])

    def _record_inactive(self, coord: Voxel, lo: Voxel, hi: Voxel) -> None:
        if (voxels := self._voxels.deferred_voxels(coord, MAX_BOXES)) is not None:
            self.inactive.append(np.hstack([np.full((len(voxels), 1), BOX), voxels, voxels + 1]))
        elif (now := self._voxels.map.chunks.get(coord)) is None or not self.tells_states_apart:
            self.add_box(lo, hi)
        else:
            self.set_aside(ChangedBox(lo, hi, self._voxels.old_chunk(coord), now))
            if shape_of(lo, hi) == (1, 1, 1):  # also if it is back to what it was at the last tick
                self.add_box(lo, hi, RESTATED)
