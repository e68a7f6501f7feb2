"""Moves jobs from queued to running to ended, on workers or on the caller.

One lock guards the queues and the worker groups. Jobs, callbacks and thread starts all happen outside it.
"""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from voxelecs.errors import QueueFull
from voxelecs.interrupts import is_deferring, uninterrupted
from voxelecs.jobs import scheduler
from voxelecs.jobs.categories import BLOCKING, PoolCategory
from voxelecs.jobs.job import (
    ENDED,
    QUEUED,
    RUNNING,
    Job,
    PoolError,
    call_job,
    cancel_inherited,
    publish_result,
    this_thread,
)
from voxelecs.jobs.metrics import HoldTimer
from voxelecs.jobs.scheduler import CategoryQueue
from voxelecs.jobs.worker_group import Autoscale, WorkerGroup, start_thread

logger = logging.getLogger("voxelecs.jobs")

_YIELDS_BEFORE_BLOCKING = 20


class Dispatcher:
    """The queues and workers of a `ThreadPoolManager`, which checks the arguments. Any thread may call it."""

    def __init__(
        self, name: str, stack_size: int | None, autoscale: Autoscale | None, clock: Callable[[], float]
    ) -> None:
        # The pool. Workers keep it alive through this, so the exit hook finds it even if the game has dropped
        # it.
        self.owner: object = None
        self.clock = clock
        self.stack_size = stack_size
        self._lock = threading.Lock()
        self.timer = HoldTimer()
        self.queues = {category: CategoryQueue(category) for category in PoolCategory}
        computing = [queue for queue in self.queues.values() if queue.category not in BLOCKING]
        self.main_group = WorkerGroup(name, computing, autoscale)
        self.group_of = dict.fromkeys(PoolCategory, self.main_group)
        for category in BLOCKING:
            self.group_of[category] = WorkerGroup(f"{name}-{category.value}", [self.queues[category]])
        self.groups = [self.main_group, *(self.group_of[category] for category in BLOCKING)]
        self.closed = False
        self.halted = False
        # Jobs whose futures are not done yet. The counters change before a future is done, so that metrics
        # are exact after `result()`. A job leaves this set after, so that a woken waiter finds the future
        # done.
        self.unfinished: set[Job[Any]] = set()
        self.ended = 0
        self._all_queues = list(self.queues.values())
        self._waiters: list[threading.Lock] = []

    @property
    def lock(self) -> threading.Lock:
        """The lock, returned after yielding a few times to any thread that holds it.

        A thread that blocks on a lock acquires it before it has the GIL back, so the next thread blocks too,
        and from then on every spawn costs two thread switches. Letting the holder finish avoids that.
        """
        lock = self._lock
        tries = _YIELDS_BEFORE_BLOCKING
        while lock.locked() and tries:
            time.sleep(0)
            tries -= 1
        return lock

    def abandon(self) -> None:
        """In a forked child, cancel the copies of the parent's jobs."""
        self._lock = threading.Lock()
        for job in self.unfinished:
            job.dispatch.phase, job.dispatch.ended_cancelled = ENDED, cancel_inherited(job)

    @uninterrupted
    def submit(self, job: Job[Any], *, run_here: bool = False) -> None:
        """Queue a new job, or with `run_here` run it at once whatever the limits."""
        queue, group = self.queues[job.category], self.group_of[job.category]
        with self.lock, self.timer:
            if self.closed:
                raise PoolError("the pool is closed")
            if queue.is_full and not (run_here or job.dispatch.unlimited):
                queue.rejected += 1
                raise QueueFull(f"{job.category.name} already has {queue.queued} jobs queued")
            now = self.clock()
            scheduler.enqueue(queue, self._peers(group), job, now)
            self.unfinished.add(job)
            if run_here:
                scheduler.start(queue, job, now)
            new_threads = group.wake()
        if new_threads:
            self.start_workers(group, new_threads)
        if run_here:
            self.complete(job, *call_job(job))

    @uninterrupted
    def cancel(self, job: Job[Any]) -> bool:
        """Do `Job.cancel`."""
        with self.lock, self.timer:
            if job.dispatch.phase == ENDED:
                return job.dispatch.ended_cancelled
            job.cancel_requested = True
            if job.dispatch.phase == RUNNING:
                return False
            queue = self.queues[job.category]
            queue.withdraw(job)
            queue.cancelled += 1
            job.dispatch.phase, job.dispatch.ended_cancelled = ENDED, True
        self._publish(job, None, None)
        return True

    @uninterrupted
    def reprioritize(self, job: Job[Any], priority: float) -> bool:
        """Do `Job.reprioritize`."""
        with self.lock, self.timer:
            if job.dispatch.phase != QUEUED:
                return False
            if priority != job.priority:
                self.queues[job.category].reprioritize(job, priority)
            return True

    def has_no_worker_for(self, category: PoolCategory) -> bool:
        """Say whether jobs of this category only run when a caller runs them."""
        return self.group_of[category].has_no_workers

    def needs_a_caller(self) -> bool:
        """Say whether any category's jobs only run when a caller runs them."""
        return any(group.has_no_workers for group in self.groups)

    def run_if_needed(self, job: Job[Any]) -> None:
        """Run a queued job that the caller is about to wait for, if otherwise it might never start."""
        if job.dispatch.phase == QUEUED and (self.inside_a_job() or self.has_no_worker_for(job.category)):
            self.run_now(job)

    def inside_a_job(self) -> bool:
        """Say whether this thread is one of this pool's workers, or is running one of its jobs."""
        return this_thread.worker_of is self or this_thread.job in self.unfinished

    def claim(self, job: Job[Any]) -> bool:
        """Start a particular job, if it still waits. The caller must `complete` it."""
        with self.lock, self.timer:
            if job.dispatch.phase != QUEUED:
                return False
            scheduler.start(self.queues[job.category], job, self.clock())
            return True

    def run_now(self, job: Job[Any]) -> bool:
        """Do `Job.run_now`. Ctrl-C stops the job, unless the caller is itself deferring signals."""
        return self._run_now(job, not is_deferring())

    @uninterrupted
    def _run_now(self, job: Job[Any], is_interruptible: bool) -> bool:
        if not self.claim(job):
            return False
        self.complete(job, *call_job(job, is_interruptible))
        return True

    @uninterrupted
    def run_next(self) -> Job[Any] | None:
        """Run on the caller the next job whose worker group has no workers, if there is one."""
        with self.lock, self.timer:
            job = self._take(
                [queue for group in self.groups if group.has_no_workers for queue in group.queues]
            )
        if job is not None:
            self.complete(job, *call_job(job))
        return job

    def complete(self, job: Job[Any], value: Any, error: BaseException | None) -> None:
        """End a running job with its value or its exception."""
        queue, group = self.queues[job.category], self.group_of[job.category]
        with self.lock, self.timer:
            if job.dispatch.phase != RUNNING:  # The job forked the process, and this is the child.
                return
            scheduler.finish(queue, self._peers(group), job, self.clock())
            if error is None:
                queue.completed += 1
            elif job.cancel_requested and isinstance(error, CancelledError):
                queue.cancelled += 1
                job.dispatch.ended_cancelled = True
            else:
                queue.failed += 1
            at_limit = queue.queued and len(queue.running) + 1 == queue.max_running
            new_threads = group.wake() if at_limit else 0
        if new_threads:
            self.start_workers(group, new_threads)
        self._publish(job, value, error)
        if isinstance(error, KeyboardInterrupt) and this_thread.worker_of is None:
            raise error  # Ctrl-C was meant for the program, not for whichever job it was running.

    @uninterrupted
    def wait_for_end(self, ended: int, timeout: float) -> None:
        """Block until the count of ended jobs has passed `ended`, or none is left, or the timeout."""
        waiter = threading.Lock()
        waiter.acquire()
        with self.lock, self.timer:
            if self.ended != ended or not self.unfinished:
                return
            self._waiters.append(waiter)
        if not waiter.acquire(timeout=timeout):
            with self.lock, self.timer:
                if waiter in self._waiters:
                    self._waiters.remove(waiter)

    @uninterrupted
    def resize(self, threads: int, io_threads: int) -> None:
        """Set the size of each worker group, and wake or start workers for the queued jobs."""
        with self.lock, self.timer:
            for group in self.groups:
                size = threads if group is self.main_group else io_threads
                group.resize(size if threads and not self.halted else 0)
        self.wake_all()

    @uninterrupted
    def wake_all(self, *, even_without_work: bool = False) -> None:
        """Wake or start a worker for every job that could start."""
        for group in self.groups:
            with self.lock, self.timer:
                new_threads = group.reserve(group.size - group.workers) if even_without_work else group.wake()
            self.start_workers(group, new_threads)

    def halt(self) -> None:
        """Tell the workers to exit for good, and ask the running jobs to stop."""
        with self.lock, self.timer:
            self.halted = True
            for group in self.groups:
                group.resize(0)
            for queue in self._all_queues:
                for job in queue.running:
                    job.cancel_requested = True

    def join(self, deadline: float | None) -> bool:
        """Wait until the workers have exited after `halt`, or `time.monotonic()` passes the deadline."""
        with self.lock, self.timer:
            threads = [thread for group in self.groups for thread in group.threads]
        others = [thread for thread in threads if thread is not threading.current_thread()]
        for thread in others:
            thread.join(None if deadline is None else max(0.0, deadline - time.monotonic()))
        return not any(thread.is_alive() for thread in others)

    def start_workers(self, group: WorkerGroup, count: int) -> None:
        """Start threads that `group` has reserved."""
        for _ in range(count):
            try:
                thread = start_thread(lambda: self._work(group), group.next_name(), self.stack_size)
            except RuntimeError as error:
                # Python 3.12 starts no thread once exit has begun, which is when a world makes its last save.
                logger.debug("no new worker for %s: %s", group.name, error)
                with self.lock, self.timer:
                    group.workers -= 1
                    group.waking -= 1
                    group.refused = True
            else:
                with self.lock, self.timer:
                    group.refused = False
                    group.threads = [*filter(threading.Thread.is_alive, group.threads), thread]

    def _peers(self, group: WorkerGroup) -> list[CategoryQueue]:
        return group.queues if group.size else self._all_queues

    def _take(self, queues: list[CategoryQueue]) -> Job[Any] | None:
        now = self.clock()
        job = scheduler.choose(queues, now)
        if job is not None:
            scheduler.start(self.queues[job.category], job, now)
        return job

    def _publish(self, job: Job[Any], value: Any, error: BaseException | None) -> None:
        try:
            publish_result(job, value, error)
        finally:
            with self.lock, self.timer:
                self.unfinished.discard(job)
                self.ended += 1
                while self._waiters:
                    self._waiters.pop().release()

    def _work(self, group: WorkerGroup) -> None:
        this_thread.worker_of = self
        waiter = threading.Lock()
        waiter.acquire()
        waking = True
        while (job := self._next_for_worker(group, waiter, waking)) is not None:
            waking = False
            try:
                self.complete(job, *call_job(job))
            except BaseException:
                # Future lets a callback's SystemExit through, and that must not end the worker.
                logger.exception("a callback of %r raised", job)
            del job  # An idle worker must not keep its last result alive.

    def _next_for_worker(self, group: WorkerGroup, waiter: threading.Lock, waking: bool) -> Job[Any] | None:
        """Sleep until there is a job for this worker. None tells it to exit."""
        slept = False
        while True:
            with self.lock, self.timer:
                timed_out = slept and waiter in group.idle_waiters
                if timed_out:
                    group.idle_waiters.remove(waiter)
                elif slept or waking:
                    waiter.acquire(blocking=False)  # It may have been released just after the timeout.
                    group.waking -= 1
                job = self._take(group.queues) if group.workers <= group.size else None
                if job is not None:
                    return job
                idle_timeout = group.idle_timeout()
                if group.workers > group.size or (timed_out and idle_timeout >= 0):
                    group.workers -= 1
                    if group.workers >= group.size:
                        group.wake()  # Another worker must take any job that this one was woken for.
                    return None
                group.idle_waiters.append(waiter)
            waiter.acquire(timeout=idle_timeout)
            slept = True
