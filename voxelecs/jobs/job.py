"""The futures that the pool hands out."""

from __future__ import annotations

import contextlib
import operator
import sys
import threading
import time
from collections.abc import Callable, Generator
from concurrent import futures
from typing import Any, Protocol, TypeVar

from voxelecs.errors import VoxelError
from voxelecs.interrupts import interruptibly, runs_game_code
from voxelecs.jobs.arguments import check_number
from voxelecs.jobs.categories import PoolCategory

T = TypeVar("T")

QUEUED, RUNNING, ENDED = range(3)

# How often a blocked caller checks that there is still a worker to run its job.
RECHECK_SECONDS = 0.25


class PoolError(VoxelError, RuntimeError):
    """The pool cannot do that now: it is closed, or it is already in use."""


class JobDispatcher(Protocol):
    """What a job needs from the `Dispatcher` that it was submitted to."""

    def cancel(self, job: Job[Any]) -> bool: ...
    def reprioritize(self, job: Job[Any], priority: float) -> bool: ...
    def run_now(self, job: Job[Any]) -> bool: ...
    def run_if_needed(self, job: Job[Any]) -> None: ...
    def has_no_worker_for(self, category: PoolCategory) -> bool: ...


class _ThreadState(threading.local):
    job: Job[Any] | None = None
    worker_of: JobDispatcher | None = None


this_thread = _ThreadState()


def current_job() -> Job[Any] | None:
    """Return the job that this thread is running, if any."""
    return this_thread.job


def cancel_requested() -> bool:
    """Say whether the job that this thread is running should stop. False outside a job.

    The job may then return early, or raise `concurrent.futures.CancelledError` to end as cancelled.
    """
    job = this_thread.job
    return job is not None and job.cancel_requested


def running_loop() -> object:
    """Return the asyncio loop that this thread is running, or None. It does not import asyncio."""
    asyncio = sys.modules.get("asyncio")
    return None if asyncio is None else asyncio._get_running_loop()  # noqa: SLF001


class _Condition(threading.Condition):
    """Its `with` runs no Python. Ctrl-C in that would leave the lock held, and a worker waiting for it."""

    __enter__ = property(operator.attrgetter("_lock.__enter__"))
    __exit__ = property(operator.attrgetter("_lock.__exit__"))


class AwaitableFuture(futures.Future[T]):
    """A `concurrent.futures.Future` that a Panda3D task or an asyncio task can `await`."""

    def __init__(self) -> None:
        futures.Future.__init__(self)
        self._condition.__class__ = _Condition

    def __await__(self) -> Generator[Any, None, T]:
        if running_loop() is not None and not self.done():
            # Panda3D accepts an asyncio future too, so this also serves a game stepped from an event loop.
            result: T = yield from sys.modules["asyncio"].wrap_future(self)
            return result
        while not self.done():
            yield None  # Panda3D resumes the task in the next frame.
        return self.result()


class JobState:
    """The dispatcher's record of one job. The dispatcher's lock guards it.

    The `Future` itself stays pending until the job ends, so that a running job can still end as cancelled.

    Attributes:
        phase: `QUEUED`, `RUNNING` or `ENDED`.
        ended_cancelled: Whether it ended as cancelled.
        unlimited: Whether it came from `spawn_unlimited`.
        entry: Its entry in its queue's heap.
        queued_at: When it was queued, by the pool's clock.
        started_at: When it started.
        estimate: The seconds that it was expected to take when it started.
    """

    phase = QUEUED
    ended_cancelled = unlimited = False
    entry: list[Any]
    queued_at = started_at = estimate = 0.0


class Job(AwaitableFuture[T]):
    """A piece of work on a pool, made by `spawn`. Any thread may use it.

    Attributes:
        category: The job's `PoolCategory`.
        priority: Its rank within the category, lower first. Change it with `reprioritize`.
        fn: The function, or None once the job has ended.
        args: The arguments, released when the job ends so that a kept job does not keep its inputs.
        cancel_requested: Whether `cancel` was called before the job ended, or the pool is shutting down.
        wait_seconds: How long it was queued; 0 until it starts.
        run_seconds: How long it ran; 0 until it ends.
    """

    cancel_requested = False
    wait_seconds = run_seconds = 0.0

    def __init__(
        self,
        dispatcher: JobDispatcher,
        category: PoolCategory,
        fn: Callable[..., T],
        args: tuple[Any, ...],
        priority: float,
    ) -> None:
        super().__init__()
        self._dispatcher = dispatcher
        self.dispatch = JobState()  # for the pool, not for games
        self.category = category
        self.fn: Callable[..., T] | None = fn
        self.args = args
        self.priority = priority

    def cancel(self) -> bool:
        """Cancel the job. True means that it never started and never will, or has ended as cancelled.

        A running job cannot be stopped: the call returns False and sets `cancel_requested`.
        """
        return self._dispatcher.cancel(self)

    def running(self) -> bool:
        """Say whether the job has started and not yet finished."""
        return self.dispatch.phase != QUEUED and not self.done()

    def reprioritize(self, priority: float) -> bool:
        """Give a waiting job a new priority. Returns False, and does nothing, if it no longer waits."""
        return self._dispatcher.reprioritize(self, check_number(priority, "priority"))

    def run_now(self) -> bool:
        """Run a waiting job on this thread, whatever its category's limits. False if it no longer waits."""
        return self._dispatcher.run_now(self)

    def result(self, timeout: float | None = None) -> T:
        """Wait for the job and return its value, or raise its exception.

        A job that still waits runs on the caller if the caller is a worker or the pool has no threads.
        """
        if self.dispatch.phase != ENDED:
            timeout = self._wait_until_started(timeout)
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Wait as `result` does, and return the job's exception or None."""
        if self.dispatch.phase != ENDED:
            timeout = self._wait_until_started(timeout)
        return super().exception(timeout)

    def __await__(self) -> Generator[Any, None, T]:
        if self.dispatch.phase == QUEUED and self._dispatcher.has_no_worker_for(self.category):
            self.run_now()
        return super().__await__()

    def __repr__(self) -> str:
        state = "cancelled" if self.cancelled() else ("queued", "running", "finished")[self.dispatch.phase]
        name = "" if self.fn is None else f" {getattr(self.fn, '__qualname__', type(self.fn).__name__)}"
        return f"<Job{name} {self.category.name} priority={self.priority} {state}>"

    def _wait_until_started(self, timeout: float | None) -> float | None:
        """Block while the job is queued, and return what is left of the timeout."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            self._dispatcher.run_if_needed(self)
            left = None if deadline is None else deadline - time.monotonic()
            if self.dispatch.phase != QUEUED or (left is not None and left <= RECHECK_SECONDS):
                return left
            with contextlib.suppress(futures.TimeoutError):
                super().exception(RECHECK_SECONDS)


@runs_game_code
def call_job(job: Job[Any], is_interruptible: bool = False) -> tuple[Any, BaseException | None]:
    """Call a job's function as this thread's current job, and return (value, exception)."""
    assert job.fn is not None
    outer = this_thread.job
    this_thread.job = job
    try:
        return interruptibly(job.fn, *job.args) if is_interruptible else job.fn(*job.args), None
    except BaseException as error:
        return None, error
    finally:
        this_thread.job = outer


def publish_result(job: Job[Any], value: Any, error: BaseException | None) -> None:
    """Wake an ended job's waiters and run its callbacks. Call it outside the dispatcher's lock."""
    job.fn, job.args = None, ()
    if job.dispatch.ended_cancelled:
        _end_cancelled(job)
    elif error is None:
        job.set_result(value)
    else:
        job.set_exception(error)


def cancel_inherited(future: futures.Future[Any]) -> bool:
    """Cancel a forked child's copy of a future, without running the parent's callbacks.

    Returns whether it is now cancelled, which it is unless it had already finished.
    """
    # Not `done()`: a thread that did not survive the fork may hold the future's lock.
    state = future._state  # noqa: SLF001
    if state in ("PENDING", "RUNNING"):
        futures.Future.__init__(future)  # a new lock, and no callbacks
        _end_cancelled(future)
    return state != "FINISHED"


def _end_cancelled(future: futures.Future[Any]) -> None:
    try:
        futures.Future.cancel(future)
    finally:
        # `wait` and `as_completed` only see a cancellation after this call.
        future.set_running_or_notify_cancel()
