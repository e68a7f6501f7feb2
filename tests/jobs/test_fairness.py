"""Shares of time, on a clock that only the jobs move."""

import collections
import queue
import threading

import pytest

from tests.support.pools import TIMEOUT, Clock
from voxelecs.jobs import PoolCategory, ThreadPoolManager
from voxelecs.jobs.scheduler import STARVED_TURNS

GENERATE, MESH, LIGHT, PHYSICS, NETWORK, FILE_IO, COMPUTE = PoolCategory


class Contest:
    """Categories with endless backlogs, and a log of who got the time."""

    def __init__(self, threads=0):
        self.clock = Clock()
        self.pool = ThreadPoolManager(threads, clock=self.clock)
        self.log = []

    def enter(self, category, seconds):
        def work():
            self.clock.advance(seconds)
            self.log.append((category, seconds))
            self.pool.spawn(category, work)

        for _ in range(2):
            self.pool.spawn(category, work)

    def shares(self, seconds):
        self.log.clear()
        self.pool.run_pending(self.clock.now + seconds)
        times = collections.Counter()
        for category, taken in self.log:
            times[category] += taken / seconds
        return dict(times)


def test_shares_are_of_time_however_long_the_jobs_are():
    contest = Contest()
    for category, milliseconds in zip(PoolCategory, (40, 3, 10, 2, 20, 5, 9), strict=True):
        contest.enter(category, milliseconds / 1000)
    rest = dict.fromkeys((PHYSICS, NETWORK, FILE_IO, COMPUTE), 1 / 24)
    expected = {GENERATE: 1 / 3, MESH: 1 / 3, LIGHT: 1 / 6, **rest}
    assert contest.shares(20) == pytest.approx(expected, abs=0.003)


def test_a_lone_minor_category_gets_all_of_the_rest():
    contest = Contest()
    for category in (GENERATE, MESH, LIGHT, COMPUTE):
        contest.enter(category, 1.0)
    assert contest.shares(600) == pytest.approx(
        {GENERATE: 1 / 3, MESH: 1 / 3, LIGHT: 1 / 6, COMPUTE: 1 / 6}, abs=0.004
    )


def test_an_idle_share_is_lent_and_never_claimed_back():
    contest = Contest()
    contest.enter(LIGHT, 0.01)
    assert contest.shares(10) == pytest.approx({LIGHT: 1}, abs=0.002)
    contest.enter(MESH, 0.01)
    assert contest.shares(0.6) == pytest.approx({MESH: 2 / 3, LIGHT: 1 / 3}, abs=0.03)


def test_jobs_too_short_for_the_clock_starve_nobody():
    contest = Contest()
    for category in PoolCategory:
        contest.enter(category, 0)
    for _ in range(48):
        contest.pool.run_pending(0)
    assert {category for category, _ in contest.log} == set(PoolCategory)


def test_one_very_long_job_does_not_shut_its_category_out():
    contest = Contest()
    contest.enter(MESH, 0.1)
    contest.pool.spawn(COMPUTE, contest.clock.advance, 3600)
    follower = contest.pool.spawn(COMPUTE, lambda: len(contest.log))
    for _ in range(2 * STARVED_TURNS):
        contest.pool.run_pending(0)
    assert follower.done()
    assert follower.result() >= STARVED_TURNS


def test_a_category_held_at_its_limit_banks_no_time_for_a_newcomer():
    contest = Contest()
    contest.pool.set_limits(PHYSICS, max_running=1)
    contest.enter(MESH, 0.01)

    def while_physics_is_stuck():
        contest.pool.spawn(PHYSICS, int)
        contest.shares(5)
        contest.enter(GENERATE, 0.01)
        return contest.shares(1)

    shares = contest.pool.spawn(PHYSICS, while_physics_is_stuck).result()
    assert shares == pytest.approx({MESH: 0.5, GENERATE: 0.5}, abs=0.02)


def test_one_real_worker_keeps_the_shares(make_pool, gate):
    clock, order = Clock(), []
    pool = make_pool(1, clock=clock)
    pool.spawn(PHYSICS, gate)
    gate.wait_for()
    for category in (GENERATE, MESH, LIGHT, COMPUTE):
        for _ in range(60):
            pool.spawn(category, lambda name: (clock.advance(1), order.append(name)), category)
    gate.open()
    assert pool.wait_until_idle(TIMEOUT)
    assert collections.Counter(order[:60]) == {GENERATE: 20, MESH: 20, LIGHT: 10, COMPUTE: 10}


def test_workers_that_come_free_together_spread_over_the_categories(make_pool):
    pool, started, release = make_pool(0, clock=Clock()), queue.SimpleQueue(), threading.Event()
    for category in (GENERATE, MESH, LIGHT, COMPUTE):
        for _ in range(12):
            pool.spawn(category, lambda name: (started.put(name), release.wait(TIMEOUT)), category)
    pool.resize(12)
    counts = collections.Counter(started.get(timeout=TIMEOUT) for _ in range(12))
    release.set()
    assert counts == {GENERATE: 4, MESH: 4, LIGHT: 2, COMPUTE: 2}
