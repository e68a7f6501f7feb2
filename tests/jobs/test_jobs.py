"""Order, cancelling, limits, failures and metrics."""

import concurrent.futures as futures
import gc
import random
import sys
import threading
import weakref

import numpy as np
import pytest

from tests.support.pools import TIMEOUT, Clock, Gate
from voxelecs.errors import QueueFull
from voxelecs.jobs import PoolCategory, PoolError, ThreadPoolManager, cancel_requested, current_job

COMPUTE, MESH, FILE_IO = PoolCategory.COMPUTE, PoolCategory.MESH_BUILDING, PoolCategory.FILE_IO


@pytest.fixture
def blocked(make_pool, gate):
    """A pool whose one worker waits at the gate."""
    pool = make_pool(1)
    pool.spawn(COMPUTE, gate)
    gate.wait_for()
    return pool


def test_a_job_is_a_future_that_runs_on_a_worker(make_pool):
    pool = make_pool(2)
    jobs = [pool.spawn(COMPUTE, lambda n: (n * n, threading.current_thread()), n) for n in range(20)]
    assert all(isinstance(job, futures.Future) for job in jobs)
    results = [job.result() for job in futures.as_completed(jobs, TIMEOUT)]
    assert sorted(square for square, _ in results) == [n * n for n in range(20)]
    assert threading.current_thread() not in {thread for _, thread in results}


def test_lower_priorities_go_first_and_equals_in_order(blocked, gate):
    order = []
    for name, priority in zip("abcde", (5, -1.5, 5, np.int64(0), np.float32(5)), strict=True):
        blocked.spawn(MESH, order.append, name, priority=priority)
    gate.open()
    assert blocked.wait_until_idle(TIMEOUT)
    assert "".join(order) == "bdace"


def test_any_mix_of_reprioritizing_and_cancelling_keeps_the_order_exact(make_pool):
    pool, rng, order = make_pool(0), random.Random(1), []
    jobs = [pool.spawn(MESH, order.append, n, priority=rng.randrange(9)) for n in range(300)]
    for _ in range(5000):
        job = rng.choice(jobs)
        if rng.random() < 0.02:
            assert job.cancel()
        else:
            assert job.reprioritize(rng.randrange(9)) == (not job.cancelled())
    assert len(pool._dispatcher.queues[MESH]._heaps[False]) < 700, "withdrawn entries pile up"
    pool.run_pending()
    kept = [n for n, job in enumerate(jobs) if not job.cancelled()]
    assert order == sorted(kept, key=lambda n: jobs[n].priority)


def test_a_cancelled_job_never_runs_and_waiters_hear_at_once(blocked, gate):
    ran, heard = [], []
    job = blocked.spawn(MESH, ran.append, 1)
    job.add_done_callback(heard.append)
    assert job.cancel()
    assert job.cancel()
    assert futures.wait([job], timeout=0).done == {job}
    assert (heard, blocked.metrics()[MESH].queued, blocked.metrics()[MESH].cancelled) == ([job], 0, 1)
    gate.open()
    assert blocked.wait_until_idle(TIMEOUT)
    assert ran == []
    with pytest.raises(futures.CancelledError):
        job.result()


@pytest.mark.parametrize("gives_up", [False, True])
def test_a_running_job_can_ask_whether_it_was_cancelled(make_pool, gate, gives_up):
    def work():
        before = cancel_requested()
        gate()
        if gives_up:
            raise futures.CancelledError
        return before, cancel_requested(), current_job()

    pool = make_pool(1)
    job = pool.spawn(COMPUTE, work)
    gate.wait_for()
    assert job.running()
    assert not job.cancel()
    assert not job.reprioritize(1)
    gate.open()
    assert futures.wait([job], TIMEOUT).done == {job}
    assert job.cancelled() == job.cancel() == gives_up
    assert pool.metrics()[COMPUTE].cancelled == gives_up
    assert gives_up or job.result() == (False, True, job)
    assert (current_job(), cancel_requested()) == (None, False)


def test_a_full_queue_refuses_until_there_is_room(make_pool):
    pool = make_pool(0, max_queued={MESH: 2})
    first, _ = pool.spawn(MESH, int), pool.spawn(MESH, int)
    assert (pool.has_room(MESH), pool.has_room(COMPUTE)) == (False, True)
    with pytest.raises(QueueFull, match="MESH_BUILDING"):
        pool.spawn(MESH, int)
    assert (pool.metrics()[MESH].submitted, pool.metrics()[MESH].rejected) == (2, 1)
    first.cancel()
    assert pool.has_room(MESH)
    assert pool.spawn(MESH, int).result() == 0


def test_a_running_limit_holds_jobs_back_but_not_other_categories(make_pool, gate):
    pool = make_pool(4, max_running={MESH: 2})
    pool.warm_up()
    for _ in range(5):
        pool.spawn(MESH, gate)
    gate.wait_for(2)
    assert pool.execute(COMPUTE, abs, -1) == 1
    assert (pool.metrics()[MESH].running, pool.metrics()[MESH].queued) == (2, 3)
    pool.set_limits(MESH, max_running=3)
    gate.wait_for()
    assert (pool.metrics()[MESH].running, pool.metrics()[MESH].queued) == (3, 2)


def test_a_slot_freed_by_the_caller_wakes_a_worker(make_pool, gate):
    pool = make_pool(1, max_running={MESH: 1})
    pool.spawn(COMPUTE, gate)
    gate.wait_for()

    def spawn_and_let_the_worker_go_idle():
        held_back = pool.spawn(MESH, int)
        passed = pool.spawn(COMPUTE, int)
        gate.open()
        futures.wait([passed], TIMEOUT)
        return held_back

    job = pool.spawn(MESH, spawn_and_let_the_worker_go_idle)
    assert job.run_now()
    assert not job.run_now()
    assert job.result().result(TIMEOUT) == 0


def test_blocked_disk_and_network_jobs_hold_up_nothing_else(make_pool, gate):
    pool = make_pool(1, io_threads=2)
    for _ in range(5):
        pool.spawn(PoolCategory.NETWORK, gate)
    gate.wait_for(2)
    assert pool.spawn(FILE_IO, abs, -1).result(TIMEOUT) == 1
    for _ in range(5):
        pool.spawn(FILE_IO, gate)
    gate.wait_for(2)
    assert pool.spawn(MESH, abs, -2).result(TIMEOUT) == 2


@pytest.mark.parametrize("threads", [0, 1])
def test_waiting_inside_a_job_cannot_deadlock(make_pool, threads):
    pool = make_pool(threads, io_threads=1, max_running=1, max_queued=1)

    def descend(depth):
        if depth == 0:
            return 0
        category = (FILE_IO, MESH, MESH)[depth % 3]
        if depth % 2:
            return 1 + pool.execute(category, descend, depth - 1)
        return 1 + pool.spawn(category, descend, depth - 1).result()

    assert pool.spawn(MESH, descend, 12).result(TIMEOUT) == 12


def test_the_shorthands_use_their_categories(make_pool):
    pool = make_pool(1)
    assert pool.execute_world_gen(current_job).category is PoolCategory.WORLD_GENERATION
    assert pool.execute_mesh_build(current_job).category is MESH
    with pytest.raises(ZeroDivisionError):
        pool.execute(COMPUTE, divmod, 1, 0)


def test_no_failure_costs_a_worker(make_pool, gate):
    pool = make_pool(1)
    first = pool.spawn(COMPUTE, lambda: gate(threading.current_thread()))
    first.add_done_callback(lambda job: sys.exit(1))
    failures = [pool.spawn(COMPUTE, sys.exit, 3), pool.spawn(COMPUTE, divmod, 1, 0)]
    gate.open()
    assert [type(job.exception(TIMEOUT)) for job in failures] == [SystemExit, ZeroDivisionError]
    assert pool.spawn(COMPUTE, threading.current_thread).result(TIMEOUT) is first.result()


def test_a_callback_may_use_the_pool(make_pool, gate):
    pool, chained = make_pool(1), futures.Future()
    pool.spawn(COMPUTE, gate).add_done_callback(lambda _: chained.set_result(pool.execute(MESH, abs, -4)))
    gate.open()
    assert chained.result(TIMEOUT) == 4


def test_a_timeout_leaves_the_job_queued(blocked):
    job = blocked.spawn(MESH, int)
    with pytest.raises(futures.TimeoutError):
        job.result(0)
    assert blocked.metrics()[MESH].queued == 1


def test_ended_jobs_keep_neither_arguments_nor_results_alive(make_pool):
    pool, argument = make_pool(1), Gate()
    references = [weakref.ref(argument)]
    kept = pool.spawn(COMPUTE, id, argument)
    references.append(weakref.ref(pool.execute(COMPUTE, Gate)))
    pool.execute(COMPUTE, int)
    del argument
    gc.collect()
    assert kept.done()
    assert [reference() for reference in references] == [None, None]


def test_metrics_are_exact(make_pool):
    clock = Clock()
    pool = make_pool(0, clock=clock)
    jobs = [pool.spawn(MESH, clock.advance, seconds) for seconds in (1, 5)]
    pool.spawn(MESH, divmod, 1, 0)
    pool.spawn(MESH, int).cancel()
    clock.advance(2)
    pool.run_pending()
    pool.spawn(MESH, int)
    metrics = pool.spawn(MESH, pool.metrics).result()
    row = metrics[MESH]
    counts = row.submitted, row.completed, row.failed, row.cancelled, row.queued, row.running
    assert counts == (6, 2, 1, 1, 1, 1)
    assert (row.mean_run, row.worst_run, row.mean_wait, row.worst_wait) == (2, 5, (2 + 3 + 8 + 0) / 4, 8)
    assert [(job.wait_seconds, job.run_seconds) for job in jobs] == [(2, 1), (3, 5)]
    assert metrics.longest_lock_hold > 0
    assert metrics[COMPUTE].submitted == 0
    assert "mesh_building" in str(metrics)


def test_waiting_for_progress_sees_each_end_once(blocked, gate):
    assert not blocked.wait_for_progress(0)
    blocked.spawn(FILE_IO, int)
    assert blocked.wait_for_progress(TIMEOUT)
    assert not blocked.wait_for_progress(0)
    assert not blocked.wait_until_idle(0)
    gate.open()
    assert blocked.wait_for_progress(TIMEOUT)
    assert blocked.wait_for_progress(0), "an idle pool has nothing to wait for"
    with pytest.raises(PoolError, match="its own pool"):
        blocked.execute(COMPUTE, blocked.wait_until_idle)


@pytest.mark.parametrize(
    ("call", "error", "name"),
    [
        (lambda pool: pool.spawn("compute", int), TypeError, "category"),
        (lambda pool: pool.spawn(COMPUTE, 3), TypeError, "fn"),
        (lambda pool: pool.spawn(COMPUTE, int, priority="high"), TypeError, "priority"),
        (lambda pool: pool.spawn(COMPUTE, int, priority=float("nan")), ValueError, "priority"),
        (lambda pool: pool.spawn_async(3), TypeError, "coroutine"),
        (lambda pool: pool.resize(-1), ValueError, "threads"),
        (lambda pool: pool.set_limits(MESH, max_running=0), ValueError, "max_running"),
        (lambda pool: pool.close("soon"), TypeError, "timeout"),
        (lambda pool: ThreadPoolManager(1.5), TypeError, "threads"),
        (lambda pool: ThreadPoolManager(10**6), ValueError, "threads"),
        (lambda pool: ThreadPoolManager(2, min_threads=3), ValueError, "min_threads"),
        (lambda pool: ThreadPoolManager(stack_size=10), ValueError, "stack_size"),
        (lambda pool: ThreadPoolManager(max_queued={"mesh": 1}), TypeError, "max_queued"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(make_pool, call, error, name):
    pool = make_pool(1)
    with pytest.raises(error, match=name):
        call(pool)
    assert (pool.threads, pool.closed) == (1, False)
    assert not any(row.submitted for row in pool.metrics().values())


def test_under_real_contention_each_job_runs_once_or_is_cancelled(make_pool):
    pool = make_pool(4, max_running={MESH: 1, FILE_IO: 1})
    ran, spawned = [], []

    def client(seed):
        rng, mine = random.Random(seed), []
        for n in range(1200):
            mine.append(((seed, n), pool.spawn(rng.choice(list(PoolCategory)), ran.append, (seed, n))))
            job, roll = rng.choice(mine[-8:])[1], rng.random()
            if roll < 0.3:
                job.cancel()
            elif roll < 0.6:
                job.reprioritize(rng.random())
            elif roll < 0.62:
                pool.resize(rng.randrange(9))
            elif roll < 0.7:
                job.run_now()
        spawned.extend(mine)

    clients = [threading.Thread(target=client, args=(seed,)) for seed in range(4)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in clients:
            thread.start()
        for thread in clients:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    pool.resize(3)
    assert not futures.wait([job for _, job in spawned], TIMEOUT).not_done
    assert len(spawned) == 4800
    assert sorted(ran) == sorted(name for name, job in spawned if not job.cancelled())
    assert all(row.submitted == row.completed + row.cancelled for row in pool.metrics().values())


def test_a_forgotten_category_is_what_the_error_names():
    with ThreadPoolManager(0) as pool, pytest.raises(TypeError, match="category"):
        pool.spawn(sum, [1, 2])
