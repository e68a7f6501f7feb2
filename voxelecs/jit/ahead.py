"""Compiles many kernels ahead of their use, on every core, with progress.

A thread of this process and some child processes each take the next kernel as they finish one. The children
leave theirs in the disk cache, from which this process loads them. What a child fails at is compiled here.
The calling thread only waits, answers the window and reports.
"""

from __future__ import annotations

import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent import futures
from dataclasses import dataclass, field

from voxelecs.interrupts import uninterrupted
from voxelecs.jit import children
from voxelecs.jit.decorators import LibraryKernel
from voxelecs.jit.estimates import Function, SteadyProgress, functions_of, seconds_for
from voxelecs.jit.waiting import POLL_SECONDS, Window, can_wait_for_game, can_wait_for_library, start_thread
from voxelecs.signals import log

Progress = Callable[[float, str], object]

_MAX_CHILDREN = 5  # each takes some 300 MB, and more would only wait for the longest kernel
_SECONDS_A_CHILD = 3.0  # less work than this is not worth the second that a child takes to start
_SECONDS_TO_LEARN = 2.0  # short jobs of this length in all come first, to show how fast the machine is
_SECONDS_A_LOAD = 0.004
_GAME_SECONDS = 2.0  # a guess for each part of the game's own code
_LOG_SECONDS = 2.0


def compile_ahead(
    kernels: Mapping[str, Iterable[LibraryKernel]],
    cores: int,
    own: Sequence[tuple[str, Callable[[], object]]] = (),
    progress: Progress | None = None,
) -> None:
    """Load kernels from the cache, and compile the others. No child is left when it returns or raises.

    Args:
        kernels: By the words that describe them in reports.
        cores: How many to use.
        own: Such words, and a function that compiles the game's own kernels, which no child has.
        progress: Called on this thread, every `POLL_SECONDS`. With None, a long wait is logged.
    """
    names = {kernel: what for what, group in reversed(list(kernels.items())) for kernel in group}
    wanted = [kernel for kernel in reversed(names) if not kernel.is_loaded]
    if not wanted and not own:
        return
    reporter, jobs = _Reporter(progress), []
    for count, kernel in enumerate(wanted):
        if not kernel.load():
            jobs.append(_Job(names[kernel], kernel.warm_up, kernel, functions_of(kernel.function)))
        loading = _SECONDS_A_LOAD * (len(wanted) - count)
        reporter.report(loading + _GAME_SECONDS * len(own) + sum(job.cost for job in jobs), names[kernel])
    if jobs:
        reporter.log("compiling for this machine; later starts use the cache")
    if can_wait_for_game():
        jobs += [_Job(what, function) for what, function in own]
    else:
        for _, function in own:
            function()
    if jobs and can_wait_for_library():
        _Team(jobs).run(cores, reporter)
    for count, kernel in enumerate(wanted):
        if not kernel.is_loaded:
            kernel.warm_up()
            reporter.report(_SECONDS_A_LOAD * (len(wanted) - count), names[kernel])


class _Reporter:
    def __init__(self, progress: Progress | None) -> None:
        self._progress, self._window, self._fraction = progress, Window(), SteadyProgress()
        self._reported_at = self._logged_at = time.perf_counter()

    def report(self, seconds_left: float, what: str) -> None:
        if (now := time.perf_counter()) - self._reported_at < POLL_SECONDS / 2:
            return
        self._window.answer()
        fraction = self._fraction.advance(seconds_left)
        if self._progress is not None:
            self._progress(fraction, what)
        if now - self._logged_at >= _LOG_SECONDS:
            self.log(f"compiling {what} ({fraction:.0%})")
        self._reported_at = time.perf_counter()

    def log(self, message: str) -> None:
        self._logged_at = time.perf_counter()
        if self._progress is None:
            log.info("%s", message)


@dataclass(eq=False)
class _Job:
    what: str
    compile_here: Callable[[], object]
    kernel: LibraryKernel | None = None  # None for the game's own code
    functions: set[Function] = field(default_factory=set)

    @functools.cached_property
    def cost(self) -> float:
        return _GAME_SECONDS if self.kernel is None else seconds_for(self.functions)


@dataclass(eq=False)
class _Worker:
    """The thread that compiles here, or a child."""

    child: children.Child | None
    functions: set[Function] = field(default_factory=set)  # a process compiles each helper only once
    job: _Job | None = None
    started: float = 0.0


class _Team:
    """Shares jobs among workers. The lock guards the jobs, the workers' fields and the totals."""

    def __init__(self, jobs: list[_Job]) -> None:
        self._waiting, self._lock = jobs, threading.Lock()
        self._workers: list[_Worker] = []
        self._loads = 0
        # The seconds that finished jobs took and were expected to. They begin at a pace of 1.
        self._taken = self._expected = _SECONDS_TO_LEARN / 4
        self._is_stopped = False

    def run(self, cores: int, reporter: _Reporter) -> None:
        try:
            self._start_children(cores)
            self._workers.append(_Worker(None))
            while self._waiting:  # again, if a child has given a job back after the others had ended
                self._run_workers(reporter)
        finally:
            self._stop()

    @uninterrupted
    def _start_children(self, cores: int) -> None:
        shared = [job.cost for job in self._waiting if job.kernel is not None and job.kernel.is_cold]
        if not shared or not children.has_python():
            return
        total = sum(job.cost for job in self._waiting)
        useful = math.ceil(total / max(_SECONDS_A_CHILD, *shared)) - 1
        for _ in range(min(cores - 1, useful, len(shared), _MAX_CHILDREN)):
            with contextlib.suppress(OSError):
                self._workers.append(_Worker(children.Child()))

    @uninterrupted
    def _stop(self) -> None:
        """A job under way in this process cannot be stopped, and ends on its thread."""
        with self._lock:
            self._is_stopped, workers = True, list(self._workers)
        for worker in workers:
            if worker.child is not None:
                worker.child.close()

    def _run_workers(self, reporter: _Reporter) -> None:
        workers = list(self._workers)
        for worker in workers:  # children first: exit has to wait for a long call into LLVM in this process
            self._take_next(worker)
        running = {start_thread(functools.partial(self._work, worker)) for worker in workers}
        while running:
            done, running = futures.wait(running, POLL_SECONDS, futures.FIRST_EXCEPTION)
            for future in done:
                future.result()
            if estimate := self._estimate():
                reporter.report(*estimate)

    def _work(self, worker: _Worker) -> None:
        while (job := worker.job) is not None:
            if worker.child is None:
                job.compile_here()
            elif job.kernel is not None:
                worker.child.compile(job.kernel.function.__module__, job.kernel.name)
                if not job.kernel.is_cached:  # the child has failed, or its cache is not ours
                    self._waiting_again(worker, job)
                    break
            self._take_next(worker)
        if worker.child is not None:
            worker.child.close()
            with self._lock:
                self._workers.remove(worker)

    def _waiting_again(self, worker: _Worker, job: _Job) -> None:
        with self._lock:
            worker.job = None
            self._waiting.append(job)

    def _take_next(self, worker: _Worker) -> None:
        with self._lock:
            now = time.perf_counter()
            if worker.job is not None:
                self._taken, self._expected = (
                    self._taken + now - worker.started,
                    self._expected + worker.job.cost,
                )
                self._loads += worker.child is not None
            allowed = [job for job in self._waiting if worker.child is None or job.kernel is not None]
            others = set[Function]().union(*(other.functions for other in self._workers)) - worker.functions

            def priority(job: _Job) -> tuple[bool, float]:
                """The game's own first, for its errors. Then long jobs, each where its helpers are."""
                if worker.child is None and self._expected < _SECONDS_TO_LEARN:
                    return job.kernel is None, -abs(job.cost - _SECONDS_TO_LEARN / 5)
                saved = seconds_for(job.functions & worker.functions) - seconds_for(job.functions & others)
                return job.kernel is None, job.cost + 2 * saved

            worker.job = None if self._is_stopped else max(allowed, key=priority, default=None)
            if worker.job is not None:
                self._waiting.remove(worker.job)
                worker.functions |= worker.job.functions
                worker.started = now

    def _estimate(self) -> tuple[float, str] | None:
        """The seconds that are left, and what has been compiling for longest."""
        with self._lock:
            now, pace = time.perf_counter(), self._taken / self._expected
            running = [(now - worker.started, worker.job) for worker in self._workers if worker.job]
            if not running:
                return None
            # A job that is overdue shows that the machine is slower than it has seemed.
            late = [(spent, job.cost) for spent, job in running if spent > job.cost * pace]
            pace = (self._taken + sum(each[0] for each in late)) / (
                self._expected + sum(each[1] for each in late)
            )
            left = [max(job.cost * pace - spent, spent / 5) for spent, job in running]
            shared = (sum(left) + pace * sum(job.cost for job in self._waiting)) / len(running)
            loading = _SECONDS_A_LOAD * (1 + self._loads)
            return max(shared, *left) + loading, max(running, key=lambda each: each[0])[1].what
