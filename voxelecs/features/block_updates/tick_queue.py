"""`TickQueue`: pending block updates, by the step in which they are due, and which are unsaved."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from voxelecs.features.block_updates.cells import Rows

_MAX_SINGLES = 256  # then they become an array, so that taking a large bucket converts few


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
    """An unordered collection of calls, which can be added cheaply one at a time or as arrays.

    Attributes:
        saves_before: How many saves had been made when it was created, or -1 if it has restored calls.
            If there have been more by now, some of its calls are in the save.
    """

    __slots__ = ("_arrays", "_singles", "saves_before")

    def __init__(self, saves: int = 0) -> None:
        self.saves_before = saves
        self._arrays: list[Rows] = []
        self._singles: set[tuple[int, ...]] = set()

    def add(self, rows: Rows) -> None:
        self._arrays.append(rows)

    def add_one(self, row: tuple[int, ...]) -> None:
        self._singles.add(row)
        if len(self._singles) == _MAX_SINGLES:
            self._arrays.append(np.array(list(self._singles), np.int64))
            self._singles = set()

    def arrays(self) -> list[Rows]:
        return [*self._arrays, np.array(list(self._singles), np.int64)] if self._singles else [*self._arrays]


class TickQueue:
    """Main thread only. No array that it is given may change afterwards.

    Attributes:
        due: Calls by the step in which they run.
        latest: The last step that has ever had a call.
        unsaved: The part of `due` that has been added since the last `take_unsaved`.
        taken: The buckets that have left `due`, and may have calls in the save.
        waiting: Overdue calls, each with the inactive chunk that it waits for.
    """

    def __init__(self) -> None:
        self.due: dict[int, CallBucket] = {}
        self.latest = 0
        self.unsaved: dict[int, CallBucket] = {}
        self.taken: dict[int, CallBucket] = {}
        self.waiting: list[tuple[Rows, Rows]] = []
        self._saves = 0

    def add_one(self, call: tuple[int, ...], step: int) -> None:
        for bucket in self._buckets(step):
            bucket.add_one(call)

    def add_at(self, calls: Rows, step: int) -> None:
        for bucket in self._buckets(step):
            bucket.add(calls)

    def add(self, calls: Rows, steps: NDArray[np.int64]) -> None:
        for (step,), part in grouped(calls, steps[:, None]):
            self.add_at(part, step)

    def restore(self, calls: Rows, step: int) -> None:
        """Add calls that are in the save already."""
        if step not in self.due:
            self.due[step] = CallBucket()
        bucket = self.due[step]
        bucket.add(calls)
        bucket.saves_before = -1

    def take(self, step: int) -> list[Rows]:
        bucket = self.due.pop(step, None)
        if bucket is None:
            return []
        self.unsaved.pop(step, None)
        if bucket.saves_before < self._saves:
            taken = self.taken.setdefault(step, bucket)
            if taken is not bucket:  # each step calls `take` twice, and both calls may find a bucket
                for calls in bucket.arrays():
                    taken.add(calls)
        return bucket.arrays()

    def take_unsaved(self) -> dict[int, CallBucket]:
        unsaved, self.unsaved = self.unsaved, {}
        self._saves += 1
        return unsaved

    def clear(self) -> None:
        self.due, self.unsaved, self.taken, self.waiting = {}, {}, {}, []

    def _buckets(self, step: int) -> tuple[CallBucket, CallBucket]:
        if step not in self.unsaved:
            self.unsaved[step], self.latest = CallBucket(), max(self.latest, step)
            if step not in self.due:
                self.due[step] = CallBucket(self._saves)
        return self.due[step], self.unsaved[step]
