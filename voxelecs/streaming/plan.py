"""`Plan`: the chunks to create and to unload, worked through a few at a time."""

from __future__ import annotations

import time
from collections import deque

import numpy as np

from voxelecs.checks import COORDINATE_LIMIT
from voxelecs.streaming import zones
from voxelecs.streaming.index import Chunk, ChunkIndex
from voxelecs.streaming.viewers import Viewers
from voxelecs.voxels.voxel_map import VoxelMap

_MAX_PLANNED = 4096
_AT_A_TIME = 64
_SPARE_CHUNKS = 256


class Steps:
    """Rows of (x, y, z, level), which become Python objects only as they are needed."""

    def __init__(self, rows: zones.Rows) -> None:
        self._rows = rows
        self._next: deque[list[int]] = deque()

    def __len__(self) -> int:
        return len(self._rows) + len(self._next)

    def pop(self) -> tuple[tuple[int, int, int], zones.Level]:
        if not self._next:
            self._next.extend(self._rows[:_AT_A_TIME].tolist())
            self._rows = self._rows[_AT_A_TIME:]
        x, y, z, level = self._next.popleft()
        return (x, y, z), _LEVELS[level]


_LEVELS = list(zones.Level)


class Plan:
    """The difference between what the zones ask for and what the index holds.

    Attributes:
        raising: Chunks to create, or to raise to a level, nearest first.
        lowering: Chunks to unload, or to lower to a level.
        stale: Whether to compare again when those run out.
        suspects: How many more entities to check in earnest, since one was found deleted.
        began: When the load under way began.
        arrivals: How many chunks it has brought.
        progress: The best fraction reported since the viewers last moved.
    """

    def __init__(self, viewers: Viewers, index: ChunkIndex, voxels: VoxelMap) -> None:
        self._viewers, self._index, self._size = viewers, index, voxels.size
        lo, hi = voxels.bounds or ((-COORDINATE_LIMIT,) * 3, (COORDINATE_LIMIT + 1,) * 3)
        self._first, self._last = voxels.coord_of(lo), voxels.coord_of((hi[0] - 1, hi[1] - 1, hi[2] - 1))
        self.raising = self.lowering = Steps(np.empty((0, 4), np.int64))
        self.stale = False
        self._unplanned = self._usual = 0
        self.suspects = 0
        self._audited = 0
        self.began: float | None = None
        self.arrivals = 0
        self.progress = 0.0

    @property
    def backlog(self) -> int:
        return len(self.raising) + self._unplanned + len(self.lowering) + self.stale + self.suspects

    @property
    def to_create(self) -> int:
        return len(self.raising) + self._unplanned

    def may_raise(self) -> bool:
        """False while unloading has fallen so far behind a fast viewer that chunks would pile up."""
        return not self.lowering or len(self._index.chunks) <= 2 * self._usual + _SPARE_CHUNKS

    def make(self) -> None:
        if not self.lowering:
            self._usual = len(self._index.chunks)
        now, levels = self._viewers.zones, self._index.levels
        rows, count = zones.wanted(now, levels, self._size, self._first, self._last, _MAX_PLANNED)
        self.raising, self._unplanned = Steps(rows), count - len(rows)
        self.lowering = Steps(zones.unwanted(now, levels, self._size))
        # A chunk that waits to be lowered can still have its neighbours created.
        self.stale = bool(self._unplanned or self.lowering)
        if count and self.began is None:
            self.began, self.arrivals = time.perf_counter(), 0

    def suspect(self) -> None:
        """Have every entity checked."""
        self.suspects = len(self._index.listed)

    def next_to_check(self) -> Chunk | None:
        """The chunks in turn, round and round."""
        listed = self._index.listed
        self.suspects = max(min(self.suspects, len(listed)) - 1, 0)
        self._audited += 1
        return listed[self._audited % len(listed)] if listed else None
