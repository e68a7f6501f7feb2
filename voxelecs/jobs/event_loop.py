"""The pool's one asyncio loop. Imported on first use, since asyncio is slow to import."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import signal
import sys
import threading
import time
from collections.abc import Coroutine, Generator, Iterator
from concurrent import futures
from typing import Any, TypeVar

from voxelecs.jobs.job import RECHECK_SECONDS, AwaitableFuture, PoolError, running_loop
from voxelecs.jobs.worker_group import start_thread

T = TypeVar("T")

logger = logging.getLogger("voxelecs.jobs")

# How long cancelled coroutines get for their `finally` blocks.
_CLEAN_UP_SECONDS = 1.0


@contextlib.contextmanager
def _keeping_wakeup_fd() -> Iterator[None]:
    """On Windows, a loop that is made or closed on the main thread replaces the socket that signals wake.

    Ctrl-C would then not wake the game's own loop, and would print an error once this one had closed.
    """
    is_affected = sys.platform == "win32" and threading.current_thread() is threading.main_thread()
    before = signal.set_wakeup_fd(-1) if is_affected else None
    try:
        yield
    finally:
        if before is not None:
            try:
                signal.set_wakeup_fd(before)
            except (OSError, ValueError):  # its owner has closed that socket
                signal.set_wakeup_fd(-1)


class AsyncJob(AwaitableFuture[T]):
    """A coroutine's outcome. Cancelling it cancels the coroutine's task."""

    def __init__(self, runner: EventLoop) -> None:
        super().__init__()
        self._runner = runner

    def result(self, timeout: float | None = None) -> T:
        """Wait for the coroutine and return its value. With no thread for the loop, this runs it."""
        return super().result(self._runner.drive(self, timeout))

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Wait as `result` does, and return the coroutine's exception or None."""
        return super().exception(self._runner.drive(self, timeout))

    def __await__(self) -> Generator[Any, None, T]:
        while not self.done() and self._runner.needs_the_caller():
            self._runner.step()
            if not self.done():
                yield None
        return (yield from super().__await__())


class EventLoop:
    """Runs coroutines on its own thread once `start` is called, and until then on whoever calls `step`."""

    def __init__(self, name: str, stack_size: int | None) -> None:
        self.thread: threading.Thread | None = None
        self.jobs: set[AsyncJob[Any]] = set()
        self._name = name
        self._stack_size = stack_size
        with _keeping_wakeup_fd():
            self._loop = asyncio.new_event_loop()
        self._tasks: set[asyncio.Task[Any]] = set()  # The loop itself holds tasks only weakly.
        self._closing = self._serving = False
        self._close_lock = threading.Lock()  # Orders spawning and starting against closing.
        self._run_lock = threading.Lock()  # Held by whichever thread is running the loop.

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> AsyncJob[T]:
        """Schedule a coroutine."""
        job: AsyncJob[T] = AsyncJob(self)
        with self._close_lock:
            if self._closing:
                coroutine.close()
                raise PoolError("the pool is closed")
            self.jobs.add(job)
            self._loop.call_soon_threadsafe(self._begin, coroutine, job)
        return job

    def start(self) -> None:
        """Give the loop its thread, if it has none and the system allows one."""
        with self._close_lock, contextlib.suppress(RuntimeError):
            if self.thread is None and not self._closing:
                self.thread = start_thread(self._serve, self._name, self._stack_size)

    def needs_the_caller(self) -> bool:
        """Say whether a caller that awaits one of the coroutines must also run the loop."""
        running = running_loop()
        if self.thread is not None or running is self._loop:
            return False
        if running is not None:
            raise PoolError("a pool with no threads cannot run its asyncio loop inside another one")
        return True

    def step(self, until: AsyncJob[Any] | None = None, seconds: float = 0.0) -> bool:
        """Run the loop on the caller: one iteration, or until a job ends or `seconds` pass.

        Returns False if the loop is closed, has its own thread or is running, or if this thread runs another
        loop.
        """
        if self.thread is not None or running_loop() is not None:
            return False
        if not self._run_lock.acquire(blocking=False):
            return False
        try:
            if self._loop.is_closed():
                return False
            deadline = time.monotonic() + seconds
            while True:
                timer = self._loop.call_later(max(0.0, deadline - time.monotonic()), self._loop.stop)
                self._loop.run_forever()
                timer.cancel()
                if until is None or until.done() or time.monotonic() >= deadline:
                    return True
        finally:
            self._run_lock.release()

    def drive(self, job: AsyncJob[Any], timeout: float | None) -> float | None:
        """Run the loop if no thread does, while the caller waits for `job`. Returns the remaining timeout."""
        if job.done():
            return timeout
        running = running_loop()
        if running is self._loop or (running is not None and self.thread is None):
            raise PoolError("blocking here would stop the event loop that this result needs; use await")
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            left = None if deadline is None else max(0.0, deadline - time.monotonic())
            if self.thread is not None or job.done() or left == 0:
                return left
            seconds = min(RECHECK_SECONDS, left or RECHECK_SECONDS)
            if not self.step(job, seconds):
                futures.wait([job], seconds)

    def close(self, deadline: float | None) -> None:
        """Cancel every coroutine, let them clean up, and close the loop."""
        with self._close_lock:
            if self._closing:
                return
            self._closing = True
            if self.thread is not None:
                with contextlib.suppress(RuntimeError):  # The thread saw the flag and has closed the loop.
                    self._loop.call_soon_threadsafe(self._stop_serving)
        if self.thread is None and running_loop() is None:
            with self._run_lock:
                self._shut_down()
        elif self.thread is not None and self.thread is not threading.current_thread():
            self.thread.join(None if deadline is None else max(0.0, deadline - time.monotonic()))
        for job in list(self.jobs):
            job.cancel()

    def _begin(self, coroutine: Coroutine[Any, Any, T], job: AsyncJob[T]) -> None:
        task = self._loop.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(lambda _: self._end(task, job))
        if job.cancelled() or self._closing:
            task.cancel()
        job.add_done_callback(lambda _: self._pass_on_cancel(task, job))

    def _pass_on_cancel(self, task: asyncio.Task[T], job: AsyncJob[T]) -> None:
        if job.cancelled():
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(task.cancel)

    def _end(self, task: asyncio.Task[T], job: AsyncJob[T]) -> None:
        self._tasks.discard(task)
        self.jobs.discard(job)
        if task.cancelled():
            job.cancel()
        if job.set_running_or_notify_cancel():
            if (error := task.exception()) is None:
                job.set_result(task.result())
            else:
                job.set_exception(error)
        if self.thread is None and not self._closing:
            self._loop.stop()  # Lets `step` see whether this was the job that it waits for.

    def _stop_serving(self) -> None:
        if self._serving:
            self._loop.stop()

    def _serve(self) -> None:
        with self._run_lock:
            self._serving = True
            while not self._closing:
                try:
                    self._loop.run_forever()
                except (SystemExit, KeyboardInterrupt):
                    logger.debug("a coroutine asked to exit; its future holds the exception")
            self._serving = False
            self._shut_down()

    def _shut_down(self) -> None:
        try:
            self._loop.run_until_complete(self._cancel_all())
        finally:
            with _keeping_wakeup_fd():
                self._loop.close()

    async def _cancel_all(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=_CLEAN_UP_SECONDS)
        await self._loop.shutdown_asyncgens()
