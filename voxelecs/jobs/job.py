"""The futures that the pool hands out."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Generator
from concurrent import futures
from typing import Any, Protocol, TypeVar

from voxelecs.errors import VoxelError
from voxelecs.jobs.arguments import check_number
from voxelecs.jobs.categories import PoolCategory

T = TypeVar("T")

QUEUED, RUNNING, ENDED = range(3)

# How often a blocked caller checks that someone is still there to run its job.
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


class AwaitableFuture(futures.Future[T]):
    """A `concurrent.futures.Future` that a Panda3D task or an asyncio task can `await`."""

    def __await__(self) -> Generator[Any, None, T]:
        asyncio = sys.modules.get("asyncio")
        if asyncio is not None and asyncio._get_running_loop() is not None and not self.done():
            # Panda3D accepts an asyncio future too, so this also serves a game stepped from an event loop.
            result: T = yield from asyncio.wrap_future(self)
            return result
        while not self.done():
            yield None  # Panda3D resumes the task in the next frame.
        return self.result()

    def _abandon(self) -> None:
        """Cancel the copy that a forked child inherited, without running the parent's callbacks."""
        if self._state in ("PENDING", "RUNNING"):
            # A thread that no longer exists may hold the old condition, so start again with a new one.
            futures.Future.__init__(self)
            self._end_cancelled()

    def _end_cancelled(self) -> None:
        try:
            futures.Future.cancel(self)
        finally:
            # `wait` and `as_completed` only see a cancellation after this call.
            self.set_running_or_notify_cancel()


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

    # The dispatcher's lock guards these. The base class stays pending until the job ends, so that a
    # running job can still end as cancelled.
    _phase = QUEUED
    _ended_cancelled = False
    _entry: list[Any]
    _queued_at = _started_at = _estimate = 0.0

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
        futures.Future.__init__(self)
        self._dispatcher = dispatcher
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
        return self._phase != QUEUED and not self.done()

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
        if self._phase != ENDED:
            timeout = self._wait_until_started(timeout)
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Wait as `result` does, and return the job's exception or None."""
        if self._phase != ENDED:
            timeout = self._wait_until_started(timeout)
        return super().exception(timeout)

    def __await__(self) -> Generator[Any, None, T]:
        if self._phase == QUEUED and self._dispatcher.has_no_worker_for(self.category):
            self.run_now()
        return super().__await__()

    def __repr__(self) -> str:
        state = "cancelled" if self.cancelled() else ("queued", "running", "finished")[self._phase]
        name = "" if self.fn is None else f" {getattr(self.fn, '__qualname__', type(self.fn).__name__)}"
        return f"<Job{name} {self.category.name} priority={self.priority} {state}>"

    def _abandon(self) -> None:
        """Cancel the copy that a forked child inherited, without running the parent's callbacks."""
        super()._abandon()
        self._phase, self._ended_cancelled = ENDED, self._state != "FINISHED"

    def _call(self) -> tuple[Any, BaseException | None]:
        """Call the function as the current job and return (value, exception). For the dispatcher."""
        assert self.fn is not None
        outer = this_thread.job
        this_thread.job = self
        try:
            return self.fn(*self.args), None
        except BaseException as error:
            return None, error
        finally:
            this_thread.job = outer

    def _publish(self, value: Any, error: BaseException | None) -> None:
        """Wake the waiters and run the callbacks. For the dispatcher, outside its lock."""
        self.fn, self.args = None, ()
        if self._ended_cancelled:
            self._end_cancelled()
        elif error is None:
            self.set_result(value)
        else:
            self.set_exception(error)

    def _wait_until_started(self, timeout: float | None) -> float | None:
        """Block while the job is queued, and return what is left of the timeout."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            self._dispatcher.run_if_needed(self)
            left = None if deadline is None else deadline - time.monotonic()
            if self._phase != QUEUED or (left is not None and left <= RECHECK_SECONDS):
                return left
            with contextlib.suppress(futures.TimeoutError):
                super().exception(RECHECK_SECONDS)
