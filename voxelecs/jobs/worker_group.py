"""A group of worker threads and the queues that it serves."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass

from voxelecs.jobs.arguments import check_count
from voxelecs.jobs.scheduler import CategoryQueue


@dataclass(frozen=True)
class Autoscale:
    """Sizing by backlog: how many threads always stay, when to add one, and when a spare one leaves."""

    min_threads: int
    backlog_per_thread: int
    idle_seconds: float


class WorkerGroup:
    """The bookkeeping for one group of workers. The dispatcher's lock guards it.

    Attributes:
        size: The most workers wanted; 0 leaves the jobs to whoever asks for them.
        workers: Workers alive or being started.
        idle_waiters: For each idle worker, a held lock that it waits on; the most recently busy is last.
        waking: Workers woken or started that have not looked at the queues yet.
        refused: Whether the system would not start the last thread asked for.
    """

    def __init__(self, name: str, queues: list[CategoryQueue], autoscale: Autoscale | None = None) -> None:
        self.name = name
        self.queues = queues
        self.autoscale = autoscale
        self.size = self.workers = self.waking = 0
        self.idle_waiters: list[threading.Lock] = []
        self.threads: list[threading.Thread] = []
        self.refused = False
        self._numbers = itertools.count(1)

    @property
    def has_no_workers(self) -> bool:
        """Whether queued jobs get no worker: the size is 0, or no thread could be started."""
        return self.size == 0 or (self.refused and self.workers == 0)

    def wake(self) -> int:
        """Wake a worker for each job that could start, and return how many new threads to start too."""
        if not self.idle_waiters and self.workers >= self.size:
            return 0
        backlog = 0
        for queue in self.queues:
            if queue.queued:
                backlog += queue.startable
        while self.idle_waiters and self.waking < backlog:
            self.idle_waiters.pop().release()
            self.waking += 1
        wanted = self.size
        if self.autoscale is not None:
            needed = -(-backlog // self.autoscale.backlog_per_thread)
            wanted = min(wanted, max(self.autoscale.min_threads, needed))
        return self.reserve(min(backlog - self.waking, wanted - self.workers))

    def reserve(self, count: int) -> int:
        """Count threads that the caller will start once it has let go of the lock."""
        count = max(0, count)
        self.workers += count
        self.waking += count
        return count

    def resize(self, size: int) -> None:
        """Set the size. Surplus workers leave when they next look for a job."""
        self.size = size
        while self.idle_waiters and self.workers > size:
            self.idle_waiters.pop().release()
            self.waking += 1

    def idle_timeout(self) -> float:
        """Return how long an idle worker sleeps before it exits; -1 is for ever."""
        if self.autoscale is None or self.workers <= self.autoscale.min_threads:
            return -1
        return min(self.autoscale.idle_seconds, threading.TIMEOUT_MAX)

    def next_name(self) -> str:
        """Return a name for a new thread."""
        return f"{self.name}-{next(self._numbers)}"


# threading.stack_size is one setting for the whole process.
_stack_size_lock = threading.Lock()


def _renew_lock() -> None:
    global _stack_size_lock
    _stack_size_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def check_stack_size(stack_size: int) -> int:
    """Return `stack_size` if this platform accepts it."""
    size = check_count(stack_size, "stack_size", 1, 1 << 30)
    with _stack_size_lock:
        try:
            threading.stack_size(threading.stack_size(size))
        except ValueError:
            raise ValueError(f"stack_size of {size} bytes is not valid on this platform") from None
    return size


def start_thread(target: Callable[[], None], name: str, stack_size: int | None) -> threading.Thread:
    """Start a daemon thread, which cannot hold up exit.

    Raises:
        RuntimeError: The system is out of threads, or the interpreter is exiting.
    """
    thread = threading.Thread(target=target, name=name, daemon=True)
    if stack_size is None:
        thread.start()
        return thread
    with _stack_size_lock:
        previous = threading.stack_size(stack_size)
        try:
            thread.start()
        finally:
            threading.stack_size(previous)
    return thread
