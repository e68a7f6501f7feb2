"""Which job runs next. Nothing here locks or starts threads: the dispatcher's lock guards it all.

Each category has a virtual time: the seconds that its jobs ran, divided by its share. The category that is
furthest behind goes next, so shares are shares of time however long the jobs are.
"""

from __future__ import annotations

import heapq
import itertools
import sys
from collections.abc import Sequence
from typing import Any

from voxelecs.jobs.categories import REMAINING_SHARE, SHARES, PoolCategory
from voxelecs.jobs.job import ENDED, RUNNING, Job
from voxelecs.jobs.metrics import CategoryMetrics

UNLIMITED = sys.maxsize

# Seconds. A job counts for at least this long, even if the clock is too coarse to measure it.
_LEAST_CHARGE = 1e-6
_FIRST_ESTIMATE = 1e-3

# One very long job puts its category's virtual time far ahead. The category still gets a turn once it has
# been skipped both this many times and for this long. Either test alone would distort the shares of very
# short or very long jobs.
STARVED_TURNS = 64
STARVED_SECONDS = 1.0

# A heap entry is [priority, order of spawning, a unique number, job or None if withdrawn].
_ORDER, _JOB = 1, 3
_numbers = itertools.count()


class CategoryQueue:
    """One category's waiting jobs, running jobs, limits and counters."""

    def __init__(self, category: PoolCategory) -> None:
        self.category = category
        self.share = SHARES.get(category)
        self.max_running = self.max_queued = UNLIMITED
        self.running: set[Job[Any]] = set()
        self.queued = 0
        self.submitted = self.completed = self.failed = self.cancelled = self.rejected = 0
        self.started = 0
        self.total_run = self.worst_run = self.total_wait = self.worst_wait = 0.0
        self.virtual_time = 0.0
        self.estimate = _FIRST_ESTIMATE
        self.passed_over = 0
        self.passed_over_since = 0.0
        # Indexed by `JobState.unlimited`. The two heaps take turns.
        self._heaps: list[list[list[Any]]] = [[], []]
        self._lengths = [0, 0]
        self.unlimited_next = False

    @property
    def is_full(self) -> bool:
        """Whether `spawn` must refuse a job."""
        return self._lengths[False] >= self.max_queued

    @property
    def startable(self) -> int:
        """How many jobs could start now."""
        return max(0, min(self.queued, self.max_running - len(self.running)))

    def push(self, job: Job[Any], order: int | None = None) -> None:
        """Queue a job."""
        number = next(_numbers)
        job.dispatch.entry = [job.priority, number if order is None else order, number, job]
        heapq.heappush(self._heaps[job.dispatch.unlimited], job.dispatch.entry)
        self._lengths[job.dispatch.unlimited] += 1
        self.queued += 1

    def first(self) -> Job[Any]:
        """Return the first job, by priority and then age, of the heap whose turn it is. There must be one."""
        turn = self.unlimited_next
        heap = self._heaps[turn if self._lengths[turn] else not turn]
        while heap[0][_JOB] is None:
            heapq.heappop(heap)
        job: Job[Any] = heap[0][_JOB]
        return job

    def withdraw(self, job: Job[Any]) -> None:
        """Take a job out of the queue, in constant amortised time."""
        job.dispatch.entry[_JOB] = None
        self.queued -= 1
        which = job.dispatch.unlimited
        self._lengths[which] -= 1
        if len(self._heaps[which]) > 2 * self._lengths[which] + 64:
            self._heaps[which] = [entry for entry in self._heaps[which] if entry[_JOB] is not None]
            heapq.heapify(self._heaps[which])

    def reprioritize(self, job: Job[Any], priority: float) -> None:
        """Change a job's priority. Among equal priorities it keeps its order of spawning."""
        self.withdraw(job)
        job.priority = priority
        self.push(job, job.dispatch.entry[_ORDER])

    def waiting(self) -> list[Job[Any]]:
        """Return the queued jobs in the order in which they would run."""
        jobs = [[entry[_JOB] for entry in sorted(heap) if entry[_JOB] is not None] for heap in self._heaps]
        turns = itertools.zip_longest(jobs[self.unlimited_next], jobs[not self.unlimited_next])
        return [job for turn in turns for job in turn if job is not None]

    def metrics(self) -> CategoryMetrics:
        """Return a snapshot of the counters."""
        return CategoryMetrics(
            submitted=self.submitted,
            completed=self.completed,
            failed=self.failed,
            cancelled=self.cancelled,
            rejected=self.rejected,
            queued=self.queued,
            running=len(self.running),
            total_run=self.total_run,
            mean_run=self.total_run / max(1, self.started - len(self.running)),
            worst_run=self.worst_run,
            mean_wait=self.total_wait / max(1, self.started),
            worst_wait=self.worst_wait,
        )


def enqueue(queue: CategoryQueue, peers: Sequence[CategoryQueue], job: Job[Any], now: float) -> None:
    """Queue a new job. `peers` are the queues that share its threads, its own among them."""
    if not queue.queued:
        _rejoin(queue, peers, now)
    job.dispatch.queued_at = now
    queue.submitted += 1
    queue.push(job)


def choose(peers: Sequence[CategoryQueue], now: float) -> Job[Any] | None:
    """Return the job whose turn it is, or None if none may start."""
    ready = [queue for queue in peers if queue.queued and len(queue.running) < queue.max_running]
    if len(ready) < 2:
        return ready[0].first() if ready else None
    chosen = min(ready, key=lambda queue: _position(queue, peers, now))
    for queue in ready:
        if not queue.passed_over:
            queue.passed_over_since = now
        queue.passed_over += 1
        if queue.passed_over > STARVED_TURNS and now - queue.passed_over_since >= STARVED_SECONDS:
            chosen = queue
    return chosen.first()


def start(queue: CategoryQueue, job: Job[Any], now: float) -> None:
    """Move a job from waiting to running."""
    queue.withdraw(job)
    queue.running.add(job)
    queue.unlimited_next = not job.dispatch.unlimited
    job.dispatch.phase = RUNNING
    job.dispatch.started_at = now
    job.dispatch.estimate = queue.estimate
    job.wait_seconds = waited = now - job.dispatch.queued_at
    queue.passed_over = 0
    queue.started += 1
    queue.total_wait += waited
    if waited > queue.worst_wait:
        queue.worst_wait = waited


def finish(queue: CategoryQueue, peers: Sequence[CategoryQueue], job: Job[Any], now: float) -> None:
    """End a running job and charge its time to its category."""
    job.run_seconds = seconds = now - job.dispatch.started_at
    charge = max(seconds, _LEAST_CHARGE)
    queue.virtual_time += charge / _share(queue, peers)
    queue.estimate += (charge - queue.estimate) / 4
    queue.running.remove(job)
    job.dispatch.phase = ENDED
    queue.total_run += seconds
    if seconds > queue.worst_run:
        queue.worst_run = seconds


def _share(queue: CategoryQueue, peers: Sequence[CategoryQueue]) -> float:
    if queue.share is not None:
        return queue.share
    sharers = 1
    for peer in peers:
        if peer.share is None and peer is not queue and (peer.queued or peer.running):
            sharers += 1
    return REMAINING_SHARE / sharers


def _position(queue: CategoryQueue, peers: Sequence[CategoryQueue], now: float) -> float:
    """Return the virtual time with running jobs counted, so that free workers do not all pick one queue."""
    if not queue.running:
        return queue.virtual_time
    owed = sum(max(job.dispatch.estimate, now - job.dispatch.started_at) for job in queue.running)
    return queue.virtual_time + owed / _share(queue, peers)


def _rejoin(queue: CategoryQueue, peers: Sequence[CategoryQueue], now: float) -> None:
    """Catch an idle category's virtual time up with the others', so that idling earns it no extra share."""
    queue.passed_over = 0
    others = [peer for peer in peers if (peer.queued or peer.running) and peer is not queue]
    position = _position(queue, peers, now)
    if others:
        # Compare with categories that have jobs ready to start. One that has only running jobs, or is at its
        # limit, can be any distance ahead or behind.
        contenders = [peer for peer in others if peer.startable] or others
        level = min(_position(peer, peers, now) for peer in contenders)
        queue.virtual_time += max(0.0, level - position)
    else:
        for peer in peers:
            if peer is not queue:
                peer.virtual_time = position
