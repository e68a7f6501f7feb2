"""`ThreadPoolManager`: the pool's public methods, which check their arguments and call a `Dispatcher`."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from voxelecs.interrupts import uninterrupted
from voxelecs.jobs import lifetime
from voxelecs.jobs.arguments import (
    MAX_THREADS,
    check_category,
    check_count,
    check_limits,
    check_number,
    check_seconds,
)
from voxelecs.jobs.categories import PoolCategory
from voxelecs.jobs.cores import default_threads
from voxelecs.jobs.dispatcher import Dispatcher
from voxelecs.jobs.job import RECHECK_SECONDS, AwaitableFuture, Job, PoolError, cancel_inherited
from voxelecs.jobs.metrics import PoolMetrics
from voxelecs.jobs.scheduler import UNLIMITED
from voxelecs.jobs.worker_group import Autoscale, check_stack_size

if TYPE_CHECKING:
    from voxelecs.jobs.event_loop import EventLoop

T = TypeVar("T")
Pool = TypeVar("Pool", bound="ThreadPoolManager")

logger = logging.getLogger("voxelecs.jobs")


class ThreadPoolManager:
    """One pool for all background work, with priorities, fair shares of time, limits and cancelling.

    Threads start when there is work for them. Any thread may call any method. As a context manager
    it closes on leaving.

    Args:
        threads: Workers for everything but `FILE_IO` and `NETWORK`; by default the usable cores less two,
            and at least one. With 0 no thread ever starts: jobs run in `run_pending`, which a world's tick
            calls, or when their result is asked for.
        io_threads: Workers for `FILE_IO`, and as many for `NETWORK`, on top of `threads`.
        max_running: The most jobs that run at once, by category or one number for each.
        max_queued: The most jobs that wait, likewise. Beyond it `spawn` raises `QueueFull`.
        min_threads: Turns on sizing by backlog: between this many workers and `threads`.
        backlog_per_thread: With `min_threads`, the waiting jobs that justify each worker.
        idle_seconds: With `min_threads`, how long a spare worker stays without work.
        thread_name: What the threads' names begin with.
        stack_size: Bytes of stack for each thread; by default the platform's.
        clock: Gives seconds, for shares, metrics and `run_pending`.
    """

    _dispatcher_class: ClassVar[type[Dispatcher]] = Dispatcher
    _shared: ClassVar[ThreadPoolManager | None] = None
    _shared_options: ClassVar[dict[str, Any]] = {}
    _shared_lock: ClassVar[threading.Lock] = threading.Lock()

    _dispatcher: Dispatcher
    _loop: EventLoop | None
    _seen: int

    def __init__(
        self,
        threads: int | None = None,
        *,
        io_threads: int = 2,
        max_running: Mapping[PoolCategory, int] | int | None = None,
        max_queued: Mapping[PoolCategory, int] | int | None = None,
        min_threads: int | None = None,
        backlog_per_thread: int = 4,
        idle_seconds: float = 10.0,
        thread_name: str = "voxelecs",
        stack_size: int | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        if not isinstance(thread_name, str):
            raise TypeError(f"thread_name must be a string, not {thread_name!r}")
        if not callable(clock):
            raise TypeError(f"clock must be callable, not {clock!r}")
        backlog_per_thread = check_count(backlog_per_thread, "backlog_per_thread", 1)
        idle_seconds = check_seconds(idle_seconds, "idle_seconds")
        if threads is not None:
            threads = check_count(threads, "threads", 0, MAX_THREADS)
        self._autoscale = None
        if min_threads is not None:
            min_threads = check_count(min_threads, "min_threads", 1, threads or MAX_THREADS)
            self._autoscale = Autoscale(min_threads, backlog_per_thread, idle_seconds)
        self._threads = max(default_threads(), min_threads or 1) if threads is None else threads
        self._io_threads = check_count(io_threads, "io_threads", 1, MAX_THREADS)
        self._max_running = check_limits(max_running, "max_running")
        self._max_queued = check_limits(max_queued, "max_queued")
        self._stack_size = None if stack_size is None else check_stack_size(stack_size)
        self._name = thread_name
        self._clock = clock
        self._start_empty()
        self._hooks = lifetime.PoolHooks(self._halt, self._join, self._restart_in_child)
        lifetime.pools.add(self._hooks)

    @staticmethod
    def shared() -> ThreadPoolManager:
        """Return the pool that worlds use by default. It is made on first use, and again if closed."""
        cls = ThreadPoolManager
        with cls._shared_lock:
            if cls._shared is None or cls._shared.closed:
                cls._shared = cls(**cls._shared_options)
            return cls._shared

    @staticmethod
    def configure_shared(threads: int | None = None, **options: Any) -> None:
        """Choose the constructor's arguments for the shared pool.

        Raises:
            PoolError: The shared pool is already in use.
        """
        cls = ThreadPoolManager
        cls(threads, **options).close()  # A bad option fails here, not at some later first use.
        with cls._shared_lock:
            if cls._shared is not None and not cls._shared.closed:
                raise PoolError(
                    "the shared pool is already in use: call configure_shared() before making the first "
                    "world, or change it with shared().resize() and shared().set_limits()"
                )
            cls._shared_options = {"threads": threads, **options}

    @property
    def threads(self) -> int:
        """The pool's size, not counting the threads of `FILE_IO` and `NETWORK`."""
        return self._threads

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
        return self._dispatcher.closed

    def spawn(self, category: PoolCategory, fn: Callable[..., T], *args: Any, priority: float = 0) -> Job[T]:
        """Queue `fn(*args)`. Within a category lower priorities go first, and equals in order.

        Raises:
            QueueFull: The category's queue is at its limit.
            PoolError: The pool is closed.
        """
        job = self._new_job(category, fn, args, priority)
        self._dispatcher.submit(job)
        return job

    def spawn_unlimited(self, category: PoolCategory, fn: Callable[..., T], *args: Any) -> Job[T]:
        """`spawn` for small requests that may come in thousands, such as paths. `max_queued` ignores them.

        They wait in a second queue, which takes turns with the category's usual one, so they neither
        fill that nor hold its jobs up. A priority ranks one only among them.

        Raises:
            PoolError: The pool is closed.
        """
        job = self._new_job(category, fn, args, 0)
        job.dispatch.unlimited = True
        self._dispatcher.submit(job)
        return job

    def execute(self, category: PoolCategory, fn: Callable[..., T], *args: Any, priority: float = 0) -> T:
        """Run `fn(*args)` on the pool, wait, and return its value or raise its exception.

        Called from a job, it runs `fn` on the spot, whatever the limits, and so cannot deadlock.
        """
        job = self._new_job(category, fn, args, priority)
        self._dispatcher.submit(job, run_here=self._dispatcher.inside_a_job())
        return job.result()

    def execute_world_gen(self, fn: Callable[..., T], *args: Any, priority: float = 0) -> T:
        """Do `execute` in `WORLD_GENERATION`."""
        return self.execute(PoolCategory.WORLD_GENERATION, fn, *args, priority=priority)

    def execute_mesh_build(self, fn: Callable[..., T], *args: Any, priority: float = 0) -> T:
        """Do `execute` in `MESH_BUILDING`."""
        return self.execute(PoolCategory.MESH_BUILDING, fn, *args, priority=priority)

    def spawn_async(
        self, coroutine: Coroutine[Any, Any, T] | Callable[..., Coroutine[Any, Any, T]], *args: Any
    ) -> AwaitableFuture[T]:
        """Run a coroutine, or an `async` function called with `args`, on the pool's one asyncio loop.

        The loop starts on first use, on a thread of its own. Cancelling the future cancels the task.

        Raises:
            PoolError: The pool is closed.
        """
        from voxelecs.jobs.event_loop import EventLoop

        if args and not callable(coroutine):
            raise TypeError("args need an async function, not a coroutine that has already been made")
        made = coroutine(*args) if callable(coroutine) else coroutine
        if not isinstance(made, Coroutine):
            raise TypeError(f"coroutine must be a coroutine or an async function, not {coroutine!r}")
        with self._settings_lock:
            if self.closed:
                made.close()
                raise PoolError("the pool is closed")
            if self._loop is None:
                self._loop = EventLoop(f"{self._name}-asyncio", self._stack_size)
            loop = self._loop
        job = loop.spawn(made)
        if self._dispatcher.main_group.size:
            loop.start()
        return job

    def has_room(self, category: PoolCategory) -> bool:
        """Say whether `spawn` would accept a job of this category now."""
        queue = self._dispatcher.queues[check_category(category)]
        return not queue.is_full and not self._dispatcher.closed

    def set_limits(
        self, category: PoolCategory, *, max_running: int | None = None, max_queued: int | None = None
    ) -> None:
        """Replace both limits of a category; None is no limit. Jobs already accepted are kept."""
        queue = self._dispatcher.queues[check_category(category)]
        running = UNLIMITED if max_running is None else check_count(max_running, "max_running", 1)
        queued = UNLIMITED if max_queued is None else check_count(max_queued, "max_queued", 1)
        with self._dispatcher.lock:
            queue.max_running = self._max_running[category] = running
            queue.max_queued = self._max_queued[category] = queued
        self._dispatcher.wake_all()

    def resize(self, threads: int) -> None:
        """Change the size, to or from 0 too. It does not wait: surplus workers finish their jobs first."""
        threads = check_count(threads, "threads", 0, MAX_THREADS)
        with self._settings_lock:
            if self.closed:
                raise PoolError("the pool is closed")
            self._threads = threads
            self._dispatcher.resize(threads, self._io_threads)
            if self._loop is not None and self._dispatcher.main_group.size:
                self._loop.start()

    def warm_up(self) -> None:
        """Start every worker now, so that no frame pays for it later."""
        self._dispatcher.wake_all(even_without_work=True)

    def run_pending(self, deadline: float | None = None) -> int:
        """With no threads, run queued jobs on the caller and return how many. Otherwise do nothing.

        Args:
            deadline: Start no job but the first once `time.perf_counter()` has passed this. None runs all.
        """
        if deadline is not None:
            check_number(deadline, "deadline")
        dispatcher = self._dispatcher
        if self._loop is not None:
            self._loop.step()
        count = 0
        while dispatcher.unfinished and dispatcher.needs_a_caller() and dispatcher.run_next() is not None:
            count += 1
            if deadline is not None and self._clock() >= deadline:
                break
        return count

    def wait_for_progress(self, timeout: float | None = None) -> bool:
        """Block until a job has ended since the last call, or none is queued or running.

        With no threads it runs a job rather than wait. Returns False if `timeout` seconds passed first.
        """
        dispatcher = self._dispatcher
        try:
            return self._wait(lambda: dispatcher.ended != self._seen or not dispatcher.unfinished, timeout)
        finally:
            self._seen = dispatcher.ended

    def wait_until_idle(self, timeout: float | None = None) -> bool:
        """Block until no job is queued or running. Returns False if `timeout` seconds passed first.

        Raises:
            PoolError: It was called from one of the jobs that it would wait for.
        """
        dispatcher = self._dispatcher
        if dispatcher.inside_a_job():
            raise PoolError("a job cannot wait for its own pool to be idle")
        return self._wait(lambda: not dispatcher.unfinished, timeout)

    @uninterrupted
    def metrics(self) -> PoolMetrics:
        """Return the counts and times of every category since the pool was made."""
        dispatcher = self._dispatcher
        with dispatcher.lock, dispatcher.timer:
            categories = {category: queue.metrics() for category, queue in dispatcher.queues.items()}
            workers = sum(group.workers for group in dispatcher.groups)
        return PoolMetrics(categories, self._threads, workers, dispatcher.timer.longest)

    def close(self, timeout: float | None = 5.0) -> None:
        """Cancel what is queued, ask running jobs to stop, and wait for them. Twice is harmless.

        Call `wait_until_idle` first to have the queue finished instead.

        Args:
            timeout: Seconds to wait for running jobs, or None for ever. One that outlasts it is left to
                finish on its own, and does not hold up exit.
        """
        deadline = _deadline(timeout)
        dispatcher = self._dispatcher
        with self._settings_lock, dispatcher.lock:
            again, dispatcher.closed = dispatcher.closed, True
            jobs = list(dispatcher.unfinished)
        self._halt()
        for job in jobs:
            job.cancel()
        if not again and not self._join(deadline) and timeout:
            logger.warning("the pool closed with jobs still running after %g s", timeout)

    def __enter__(self: Pool) -> Pool:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} threads={self._threads}{' closed' if self.closed else ''}>"

    def _new_job(
        self, category: PoolCategory, fn: Callable[..., T], args: tuple[Any, ...], priority: float
    ) -> Job[T]:
        category = check_category(category)
        if not callable(fn):
            raise TypeError(f"fn must be callable, not {fn!r}")
        return Job(self._dispatcher, category, fn, args, check_number(priority, "priority"))

    def _wait(self, satisfied: Callable[[], bool], timeout: float | None) -> bool:
        deadline = _deadline(timeout)
        dispatcher = self._dispatcher
        while True:
            ended = dispatcher.ended
            if satisfied():
                return True
            left = RECHECK_SECONDS if deadline is None else deadline - time.monotonic()
            if left <= 0:
                return False
            if dispatcher.run_next() is None:
                dispatcher.wait_for_end(ended, min(left, RECHECK_SECONDS))

    def _start_empty(self) -> None:
        self._settings_lock = threading.Lock()
        self._loop = None
        self._seen = 0
        self._dispatcher = self._dispatcher_class(self._name, self._stack_size, self._autoscale, self._clock)
        self._dispatcher.owner = self
        for category, queue in self._dispatcher.queues.items():
            queue.max_running = self._max_running.get(category, UNLIMITED)
            queue.max_queued = self._max_queued.get(category, UNLIMITED)
        self._dispatcher.resize(self._threads, self._io_threads)

    def _halt(self) -> None:
        self._dispatcher.halt()

    def _join(self, deadline: float | None) -> bool:
        loop, self._loop = self._loop, None
        if loop is not None:
            loop.close(deadline)
        return self._dispatcher.join(deadline)

    def _restart_in_child(self) -> None:
        """Reset the pool in a forked child, which has no workers and must not run the parent's jobs."""
        ThreadPoolManager._shared_lock = threading.Lock()
        old = self._dispatcher
        old.abandon()
        if self._loop is not None:
            for job in self._loop.jobs:
                cancel_inherited(job)
            lifetime.inherited_loops.append(self._loop)
        self._start_empty()
        if old.closed:
            self.close()


def _deadline(timeout: float | None) -> float | None:
    if timeout is None:
        return None
    return time.monotonic() + min(check_number(timeout, "timeout"), threading.TIMEOUT_MAX / 2)
