"""A pool that a test steps by hand, for testing systems without threads or sleeps."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from voxelecs.jobs import Job, PoolCategory, PoolError, ThreadPoolManager
from voxelecs.jobs.arguments import check_category
from voxelecs.jobs.dispatcher import Dispatcher
from voxelecs.jobs.job import call_job

__all__ = ["ManualPool", "WouldHang"]

# A caller may have work of its own left between waits, so one wait with no progress does not mean a hang.
_MAX_STALLED_WAITS = 100
_MAX_JOBS_IN_RUN_ALL = 1_000_000


class WouldHang(PoolError, TimeoutError):
    """Something waited for a job that only the test could finish."""


class _ManualDispatcher(Dispatcher):
    """A dispatcher that never has workers."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.held: dict[Job[Any], tuple[Any, BaseException | None]] = {}
        self.strict = False
        self.test_thread = threading.current_thread()

    def resize(self, threads: int, io_threads: int) -> None:
        """Stay without workers."""

    def has_no_worker_for(self, category: PoolCategory) -> bool:
        """Keep `await` from running a job: it does not block, so the test still decides."""
        return False

    def run_if_needed(self, job: Job[Any]) -> None:
        """Run a job that the caller is about to block on, or explain why that would never end."""
        if job in self.held and threading.current_thread() is self.test_thread:
            raise WouldHang(f"waiting for {job!r}, which the test holds; call release() first")
        if self.strict and not self.inside_a_job() and not job.running() and not job.done():
            raise WouldHang(f"waiting for {job!r} on a strict ManualPool; call run() first")
        self.run_now(job)


class ManualPool(ThreadPoolManager):
    """A pool on which nothing runs until the test says so. Jobs run on the caller's thread.

    A call that would block (`job.result()`, `execute`, `world.settle()`) runs the queued jobs that it
    needs. If it needs one that the test holds, it raises `WouldHang`.

    Args:
        threads: The size to report, from which a world works out how many jobs to keep in flight.
        strict: Make blocking calls raise `WouldHang` and run nothing, to prove that code never waits.
        max_running: As for `ThreadPoolManager`. Jobs that the test names run whatever the limit.
        max_queued: As for `ThreadPoolManager`.
        clock: As for `ThreadPoolManager`.
    """

    _dispatcher_class = _ManualDispatcher
    _dispatcher: _ManualDispatcher

    def __init__(
        self,
        threads: int = 4,
        *,
        strict: bool = False,
        max_running: Mapping[PoolCategory, int] | int | None = None,
        max_queued: Mapping[PoolCategory, int] | int | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        super().__init__(threads, max_running=max_running, max_queued=max_queued, clock=clock)
        self._dispatcher.strict = strict
        self._stalled_waits = 0

    def pending(self, category: PoolCategory | None = None) -> list[Job[Any]]:
        """Return the queued jobs of one category or of all, by category and then in running order."""
        categories = PoolCategory if category is None else [check_category(category)]
        with self._dispatcher.lock:
            return [job for each in categories for job in self._dispatcher.queues[each].waiting()]

    def held(self, category: PoolCategory | None = None) -> list[Job[Any]]:
        """Return the jobs that were started and not yet released, oldest first."""
        if category is not None:
            check_category(category)
        return [job for job in self._dispatcher.held if category in (None, job.category)]

    def run(self, which: Job[Any] | PoolCategory | None = None) -> Job[Any]:
        """Run a queued job to its end and return it: the one given, or the first (of a category).

        Raises:
            ValueError: No such job is queued.
        """
        return self.release(self.start(which))

    def run_any(self, rng: random.Random, category: PoolCategory | None = None) -> Job[Any]:
        """Run a queued job chosen by `rng`, and return it."""
        jobs = self.pending(category)
        return self.run(rng.choice(jobs) if jobs else category)

    def run_all(self, category: PoolCategory | None = None, *, rng: random.Random | None = None) -> int:
        """Run queued jobs, and those that they spawn, in order or shuffled by `rng`. Returns how many."""
        count = 0
        while jobs := self.pending(category):
            if count > _MAX_JOBS_IN_RUN_ALL:
                raise WouldHang(f"jobs are still spawning jobs after {count} have run")
            if rng is not None:
                rng.shuffle(jobs)
            count += sum(job.run_now() for job in jobs)
        return count

    def start(self, which: Job[Any] | PoolCategory | None = None) -> Job[Any]:
        """Call a queued job's function now, but keep the job running until `release` or `fail`.

        Raises:
            ValueError: No such job is queued.
        """
        job = self._claim(which)
        self._dispatcher.held[job] = call_job(job)
        return job

    def release(self, job: Job[Any]) -> Job[Any]:
        """Let a held job end with what its function returned or raised."""
        if job not in self._dispatcher.held:
            raise ValueError(f"job must be one that start() returned and that is still held, not {job!r}")
        self._dispatcher.complete(job, *self._dispatcher.held.pop(job))
        return job

    def release_all(self) -> int:
        """Release every held job, oldest first, and return how many."""
        return len([self.release(job) for job in self.held()])

    def fail(
        self, which: Job[Any] | PoolCategory | None = None, error: BaseException | None = None
    ) -> Job[Any]:
        """End a queued or held job with `error` (by default a RuntimeError), without calling it."""
        if error is None:
            error = RuntimeError("failed by the test")
        elif not isinstance(error, BaseException):
            raise TypeError(f"error must be an exception instance, not {error!r}")
        job = which if isinstance(which, Job) and which in self._dispatcher.held else self._claim(which)
        self._dispatcher.held[job] = (None, error)
        return self.release(job)

    def run_pending(self, deadline: float | None = None) -> int:
        """Run no job, since a tick calls this. Coroutines from `spawn_async` do get a turn."""
        if self._loop is not None:
            self._loop.step()
        return 0

    def wait_for_progress(self, timeout: float | None = None) -> bool:
        """Run the next job if none has ended since the last call.

        Raises:
            WouldHang: It is called again and again when only the test could make progress.
        """
        dispatcher = self._dispatcher
        progressed = dispatcher.ended != self._seen or not dispatcher.unfinished or self._run_for_waiter()
        self._seen = dispatcher.ended
        self._stalled_waits = 0 if progressed else self._stalled_waits + 1
        if self._stalled_waits > _MAX_STALLED_WAITS:
            self._stalled_waits = 0
            raise self._stuck()
        return progressed

    def wait_until_idle(self, timeout: float | None = None) -> bool:
        """Run every queued job.

        Raises:
            WouldHang: Jobs are held.
        """
        while self._dispatcher.unfinished:
            if not self._run_for_waiter():
                raise self._stuck()
        return True

    def close(self, timeout: float | None = 5.0) -> None:
        """Cancel the queued jobs and release the held ones."""
        super().close(timeout)
        self.release_all()

    def _run_for_waiter(self) -> bool:
        return not self._dispatcher.strict and self._dispatcher.run_next() is not None

    def _stuck(self) -> WouldHang:
        return WouldHang(
            f"waiting on a ManualPool that only the test can move: held {self.held()}, "
            f"{len(self.pending())} queued; call release() or run() first"
        )

    def _claim(self, which: Job[Any] | PoolCategory | None) -> Job[Any]:
        if isinstance(which, Job):
            job = which
        elif jobs := self.pending(which):
            job = jobs[0]
        else:
            raise ValueError("no job is queued" if which is None else f"no {which.name} job is queued")
        if job not in self._dispatcher.unfinished or not self._dispatcher.claim(job):
            raise ValueError(f"{job!r} is not queued on this pool")
        return job
