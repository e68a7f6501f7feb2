"""What a pool has done so far."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from time import perf_counter

from voxelecs.jobs.categories import PoolCategory


@dataclass(frozen=True)
class CategoryMetrics:
    """One category's counts and times. Times are in seconds.

    `submitted` always equals `completed + failed + cancelled + queued + running`. A job waits from
    `spawn` until it starts. `rejected` counts the spawns that raised `QueueFull`.
    """

    submitted: int
    completed: int
    failed: int
    cancelled: int
    rejected: int
    queued: int
    running: int
    total_run: float
    mean_run: float
    worst_run: float
    mean_wait: float
    worst_wait: float


@dataclass(frozen=True)
class PoolMetrics(Mapping[PoolCategory, CategoryMetrics]):
    """A consistent snapshot of a pool. Index it by `PoolCategory`, or print it for a table.

    Attributes:
        categories: The figures of each category.
        threads: The pool's size.
        workers: Worker threads that are alive, those of `FILE_IO` and `NETWORK` included.
        longest_lock_hold: The longest that the pool's one lock was held, in seconds. That includes any
            time for which the holder had lost the GIL or its core.
    """

    categories: Mapping[PoolCategory, CategoryMetrics]
    threads: int
    workers: int
    longest_lock_hold: float

    def __getitem__(self, category: PoolCategory) -> CategoryMetrics:
        return self.categories[category]

    def __iter__(self) -> Iterator[PoolCategory]:
        return iter(self.categories)

    def __len__(self) -> int:
        return len(self.categories)

    def __str__(self) -> str:
        counts = ("submitted", "completed", "failed", "cancelled", "queued", "running")
        times = ("mean_run", "worst_run", "mean_wait", "worst_wait")
        lines = [f"{'(times in ms)':16}" + "".join(f"{name:>11}" for name in counts + times)]
        for category, row in self.items():
            cells = [f"{getattr(row, name):11d}" for name in counts]
            cells += [f"{getattr(row, name) * 1e3:11.2f}" for name in times]
            lines.append(f"{category.value:16}" + "".join(cells))
        lines.append(f"{self.workers} workers; longest lock hold {self.longest_lock_hold * 1e3:.3f} ms")
        return "\n".join(lines)


class HoldTimer:
    """Records the longest time that a lock is held: `with lock, timer:`.

    It does not wrap the lock, because Ctrl-C inside a Python `__enter__` would leave that held for good.
    """

    __slots__ = ("_since", "longest")

    def __init__(self) -> None:
        self._since = 0.0
        self.longest = 0.0

    def __enter__(self) -> None:
        self._since = perf_counter()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        held = perf_counter() - self._since
        if held > self.longest:
            self.longest = held
