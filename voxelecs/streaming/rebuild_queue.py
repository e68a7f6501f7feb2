"""`RebuildQueue`: chunks that wait for work, nearest first, each at most once."""

from __future__ import annotations

import math
from typing import Protocol

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.jit.decorators import entry
from voxelecs.streaming.zones import ZONES_TYPE, Zones, is_kept, rank_of

_UNRANKED = -1.0
_OLDEST_EVERY = 4  # takes


class Ranking(Protocol):
    """What a queue ranks by. `zones` is replaced, never changed, when a viewer moves or turns."""

    size: int
    zones: Zones


class RebuildQueue:
    """The members lie in an array that a kernel scans, so ranking them all again takes no Python.

    Args:
        ranking: The viewers' zones.
        anywhere: Also give out chunks that no zone keeps. Otherwise they wait to be discarded.
        fair: Now and then give out the oldest first, for members that keep coming back. A near chunk that is
            edited in every tick would otherwise keep a farther one waiting for ever.
    """

    def __init__(self, ranking: Ranking, anywhere: bool = False, fair: bool = False) -> None:
        self._ranking = ranking
        self._anywhere, self._fair, self._takes = anywhere, fair, 0
        self._ranked_by: Zones | None = None
        self._places: dict[Voxel, int] = {}
        self._coords: list[Voxel] = []
        self._rows = np.empty((64, 4), np.float64)  # x, y, z, rank

    def __len__(self) -> int:
        return len(self._coords)

    def __contains__(self, coord: Voxel) -> bool:
        return coord in self._places

    def push(self, coord: Voxel) -> None:
        if coord not in self._places:
            place = self._places[coord] = len(self._coords)
            if place == len(self._rows):
                self._rows = np.concatenate([self._rows, self._rows])
            self._coords.append(coord)
            self._rows[place] = (*coord, _UNRANKED)

    def discard(self, coord: Voxel) -> None:
        place = self._places.pop(coord, None)
        if place is not None:
            last = self._coords.pop()
            if place < len(self._coords):
                self._coords[place], self._places[last] = last, place
                self._rows[place] = self._rows[len(self._coords)]

    def take(self, most: int) -> list[Voxel]:
        """Remove and return the first `most`, best first."""
        if not self._coords or most <= 0:
            return []
        if self._fair and len(self._coords) > most:
            self._takes += 1
            if not self._takes % _OLDEST_EVERY:
                oldest = next(iter(self._places))
                self.discard(oldest)
                return [oldest, *self.take(most - 1)]
        zones = self._ranking.zones
        best = np.empty(most, np.int64)
        rows = self._rows[: len(self._coords)]
        count = find_best(rows, zones, self._ranking.size, zones is not self._ranked_by, self._anywhere, best)
        self._ranked_by = zones
        taken = [self._coords[place] for place in best[:count].tolist()]
        for coord in taken:
            self.discard(coord)
        return taken


@entry(ZONES_TYPE, ZONES_TYPE, types.int64, types.boolean, types.boolean, types.int64[::1], nogil=False)
def find_best(
    rows: NDArray[np.float64], zones: Zones, n: int, stale: bool, anywhere: bool, best: NDArray[np.int64]
) -> int:
    count = 0
    for row in range(len(rows)):
        if stale or rows[row, 3] == _UNRANKED:
            x, y, z = int(rows[row, 0]), int(rows[row, 1]), int(rows[row, 2])
            rows[row, 3] = rank_of(zones, x, y, z, n) if anywhere or is_kept(zones, x, y, z, n) else math.inf
        rank = rows[row, 3]
        if rank < (math.inf if count < len(best) else rows[best[count - 1], 3]):
            count = min(count + 1, len(best))
            place = count - 1
            while place and rows[best[place - 1], 3] > rank:
                best[place] = best[place - 1]
                place -= 1
            best[place] = row
    return count
