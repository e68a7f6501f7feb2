"""`TickQueue`: pending block updates, by the step in which they are due or the chunk they wait for."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.features.block_updates.cells import Rows

_MIN_TO_DEDUPLICATE = 256


def grouped(rows: Rows, keys: Rows) -> Iterator[tuple[list[int], Rows]]:
    """Yield each distinct key with its rows. `keys[i]` is the key of `rows[i]`."""
    if not len(rows):
        return
    if (keys == keys[0]).all():
        yield keys[0].tolist(), rows
        return
    order = np.lexsort(keys.T)
    rows, keys = rows[order], keys[order]
    starts = [0, *(np.flatnonzero((keys[1:] != keys[:-1]).any(1)) + 1).tolist()]
    for key, start, end in zip(keys[starts].tolist(), starts, [*starts[1:], len(rows)], strict=True):
        yield key, rows[start:end]


class CallBucket:
    """An unordered collection of calls, which can be added cheaply one at a time or as arrays."""

    __slots__ = ("_arrays", "_limit", "_singles", "size")

    def __init__(self) -> None:
        self._arrays: list[Rows] = []
        self._singles: set[tuple[int, ...]] = set()
        self._limit = _MIN_TO_DEDUPLICATE
        self.size = 0

    def add(self, rows: Rows) -> None:
        self._arrays.append(rows)
        self.size += len(rows)

    def add_one(self, row: tuple[int, ...]) -> None:
        self.size += row not in self._singles
        self._singles.add(row)

    def arrays(self) -> list[Rows]:
        return [*self._arrays, np.array(list(self._singles), np.int64)] if self._singles else self._arrays

    def deduplicate(self) -> None:
        """Drop repeated calls whenever the bucket has doubled, so that one that waits long stays small."""
        if self.size > self._limit:
            rows = np.concatenate(self.arrays())
            rows = rows[np.lexsort(rows.T)]
            rows = rows[np.append(True, (rows[1:] != rows[:-1]).any(1))]
            self._arrays, self._singles, self.size = [rows], set(), len(rows)
            self._limit = max(2 * self.size, _MIN_TO_DEDUPLICATE)


class TickQueue:
    """Main thread only.

    Attributes:
        due: Calls by the step in which they run.
        waiting: Calls that are overdue, by the chunk that they wait for.
    """

    def __init__(self) -> None:
        self.due: dict[int, CallBucket] = {}
        self.waiting: dict[Voxel, CallBucket] = {}

    def at(self, step: int) -> CallBucket:
        bucket = self.due.get(step)
        if bucket is None:
            bucket = self.due[step] = CallBucket()
        return bucket

    def add(self, calls: Rows, steps: NDArray[np.int64]) -> None:
        for (step,), part in grouped(calls, steps[:, None]):
            self.at(step).add(part)

    def wait(self, coord: Voxel, calls: Rows) -> None:
        bucket = self.waiting.setdefault(coord, CallBucket())
        bucket.add(calls.copy())  # a view would keep a whole step's calls alive
        bucket.deduplicate()

    def resume(self, coord: Voxel, step: int) -> None:
        if (bucket := self.waiting.pop(coord, None)) is not None:
            for calls in bucket.arrays():
                self.at(step).add(calls)

    def take(self, step: int) -> list[Rows]:
        bucket = self.due.pop(step, None)
        return [] if bucket is None else bucket.arrays()
