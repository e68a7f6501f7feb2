"""`Lane`: one kind of batched job, from dispatch to collection. Every system that uses the pool has one."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import CancelledError
from typing import Any, Generic, TypeVar

from voxelecs.errors import QueueFull
from voxelecs.jobs import BatchSizer, Job, PoolCategory, PoolError, ThreadPoolManager
from voxelecs.streaming.budget import Budget

K = TypeVar("K", bound=Hashable)

# A batch's priority is its place in line. An urgent one overtakes so many, and so cannot starve the rest.
_tickets = itertools.count()
_OVERTAKES = 64
_URGENT_BATCHES = 2


class _Batch(Generic[K]):
    __slots__ = ("job", "keys", "live", "outcome", "tags", "urgent")

    def __init__(self, keys: Sequence[K], tags: Sequence[Any], urgent: bool) -> None:
        self.keys, self.tags, self.urgent = keys, tags, urgent
        self.live = len(keys)
        self.job: Job[Sequence[Any]] | None = None
        self.outcome: BaseException | None = None


_Results = deque[tuple[_Batch[K], K, Any, Any]]  # with each key's tag and result


class Lane(Generic[K]):
    """Keeps a bounded number of batches in flight, and matches results by batch, never by key alone.

    A key is in at most one batch. Nothing is delivered for a key after `cancel`.

    Attributes:
        running: The batch of each key in flight.
        completed: Batches collected so far.
    """

    def __init__(self, pool: ThreadPoolManager, category: PoolCategory, most: int = 128) -> None:
        self.pool = pool
        self.category = category
        self.sizer = BatchSizer(maximum=most)
        self.running: dict[K, _Batch[K]] = {}
        self.completed = 0
        self._batches: list[_Batch[K]] = []
        self._urgent_results: _Results[K] = deque()
        self._results: _Results[K] = deque()

    @property
    def in_flight(self) -> int:
        return len(self._batches)

    @property
    def is_active(self) -> bool:
        """Whether there is anything to collect, now or later."""
        return bool(self._batches or self._urgent_results or self._results)

    def has_room(self, urgent: bool = False) -> bool:
        """Whether to dispatch. Three batches a worker keep it busy through a slow frame."""
        if self.pool.closed:  # `submit` then fails the work, which would otherwise wait for ever
            return True
        threads = self.pool.threads
        most = 3 * threads + 1 if threads else 1
        if urgent:
            room = sum(batch.urgent for batch in self._batches) < _URGENT_BATCHES + threads
        else:
            room = sum(not batch.urgent for batch in self._batches) < most
        uncollected = len(self._urgent_results if urgent else self._results)
        return room and uncollected < most * self.sizer.size and self.pool.has_room(self.category)

    def batch_size(self, budget: Budget) -> int:
        """With no threads a batch runs in the tick, and must fit what is left of the budget."""
        cost = self.sizer.seconds_per_item
        if self.pool.threads or budget.deadline == math.inf:
            return self.sizer.size
        return max(1, min(self.sizer.size, int(budget.left / cost))) if cost else 1

    def submit(
        self,
        keys: Sequence[K],
        tags: Sequence[Any],
        work: Callable[[], Sequence[Any]],
        urgent: bool = False,
        category: PoolCategory | None = None,
    ) -> None:
        """Run `work` on the pool. It returns a result, or an exception, for each key."""
        batch = _Batch(keys, tags, urgent)
        try:
            priority = next(_tickets) - _OVERTAKES * urgent
            batch.job = self.pool.spawn(category or self.category, work, priority=priority)
        except QueueFull:
            batch.outcome = CancelledError()
        except PoolError as error:
            batch.outcome = error
        self._batches.append(batch)
        self.running.update(dict.fromkeys(keys, batch))

    def cancel(self, key: K) -> bool:
        """Forget a key's job. A batch that nobody wants any more is taken off the pool."""
        batch = self.running.pop(key, None)
        if batch is None:
            return False
        batch.live -= 1
        if not batch.live and batch.job is not None and batch.job.cancel():
            self._batches = [other for other in self._batches if other is not batch]
        return True

    def close(self) -> None:
        for key in list(self.running):
            self.cancel(key)
        self._batches.clear()
        self._urgent_results.clear()
        self._results.clear()

    def pump(
        self, budget: Budget, dispatch: Callable[[], bool], receive: Callable[[K, Any, Any], None]
    ) -> None:
        """Collect, then call `dispatch` until it returns False, within the budget.

        `receive(key, tag, result)` gets an exception if the job failed, and `CancelledError` if something
        else cancelled it, in which case it should ask again.
        """
        self.collect(budget, receive)
        while dispatch():
            if not self.pool.threads:
                self.pool.run_pending(0.0)
                self.collect(budget, receive)
            if budget.spent:
                break

    def collect(self, budget: Budget, receive: Callable[[K, Any, Any], None]) -> None:
        """Urgent results go first. The others still get a step, or endless edits would starve them."""
        for batch in [batch for batch in self._batches if batch.job is None or batch.job.done()]:
            self._batches.remove(batch)
            self._finish(batch)
        for results in (self._urgent_results, self._results):
            while results:
                batch, key, tag, result = results.popleft()
                if self.running.get(key) is batch:
                    del self.running[key]
                    receive(key, tag, result)
                    if budget.spent:
                        break

    def _finish(self, batch: _Batch[K]) -> None:
        job, error = batch.job, batch.outcome
        if job is not None:
            error = CancelledError() if job.cancelled() else job.exception()
        if job is not None and error is None:
            results = job.result()
            self.sizer.record(len(results), job.run_seconds)
        else:
            results = [error] * len(batch.keys)
        self.completed += 1
        items = [(batch, *item) for item in zip(batch.keys, batch.tags, results, strict=True)]
        (self._urgent_results if batch.urgent else self._results).extend(items)


def one_by_one_on_failure(count: int, work: Callable[[slice], Sequence[Any]]) -> Sequence[Any]:
    """Run a whole batch; if it raises, run each item alone, so that only the guilty ones fail."""
    try:
        return work(slice(0, count))
    except Exception as error:
        if count == 1:
            return [error]
    return [one_by_one_on_failure(1, lambda _, i=i: work(slice(i, i + 1)))[0] for i in range(count)]  # type: ignore[misc]
