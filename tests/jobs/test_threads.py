"""How many threads there are, and when."""

import os
import threading

import pytest

from tests.support.pools import TIMEOUT, Clock, Gate
from voxelecs.jobs import BatchSizer, PoolCategory, PoolError, ThreadPoolManager, cancel_requested, cores

COMPUTE, FILE_IO = PoolCategory.COMPUTE, PoolCategory.FILE_IO


def threads_named(prefix):
    return [thread for thread in threading.enumerate() if thread.name.startswith(prefix)]


def test_threads_start_only_as_work_needs_them(make_pool, gate):
    pool = make_pool(3, thread_name="lazy")
    assert threads_named("lazy") == []
    for expected in (1, 2, 3, 3):
        pool.spawn(COMPUTE, gate)
        assert len(threads_named("lazy")) == expected


def test_warm_up_starts_them_all_and_close_ends_them(make_pool):
    pool = make_pool(2, io_threads=1, thread_name="warm")
    pool.warm_up()
    names = {thread.name for thread in threads_named("warm")}
    assert names == {"warm-1", "warm-2", "warm-file_io-1", "warm-network-1"}
    pool.close()
    assert threads_named("warm") == []


def test_the_stack_size_applies_to_our_threads_alone(make_pool, monkeypatch):
    sizes, start = [], threading.Thread.start

    def spy(thread):
        sizes.append(threading.stack_size())
        threading.stack_size(sizes[-1])
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", spy)
    assert make_pool(1, stack_size=1 << 20).execute(COMPUTE, abs, -1) == 1
    assert (sizes, threading.stack_size()) == ([1 << 20], 0)


def test_with_no_threads_jobs_run_within_the_budget_or_when_asked_for(make_pool):
    clock = Clock()
    pool = make_pool(0, clock=clock, thread_name="none")
    pool.warm_up()
    jobs = [pool.spawn(COMPUTE, clock.advance, 1) for _ in range(8)]
    assert pool.run_pending(deadline=-1) == 1
    assert pool.run_pending(deadline=3.5) == 3
    jobs[7].result()
    assert [job.done() for job in jobs] == [True] * 4 + [False] * 3 + [True]
    assert pool.wait_for_progress()
    assert pool.wait_for_progress()
    assert pool.run_pending() == 2
    assert pool.execute(FILE_IO, threading.current_thread) is threading.current_thread()
    assert threads_named("none") == []


def test_ctrl_c_in_a_job_on_the_caller_reaches_the_program(make_pool):
    def interrupted():
        raise KeyboardInterrupt

    pool = make_pool(0)
    job = pool.spawn(COMPUTE, interrupted)
    with pytest.raises(KeyboardInterrupt):
        pool.run_pending()
    assert job.done()


def test_run_pending_leaves_jobs_to_the_workers(make_pool, gate):
    pool = make_pool(1)
    jobs = [pool.spawn(COMPUTE, gate) for _ in range(2)]
    assert pool.run_pending() == 0
    assert not any(job.done() for job in jobs)


def test_resizing_grows_at_once_and_shrinks_as_jobs_end(make_pool, gate):
    pool, later = make_pool(1, thread_name="resized"), Gate()
    first = [pool.spawn(COMPUTE, gate) for _ in range(3)]
    gate.wait_for()
    pool.resize(3)
    gate.wait_for(2)
    pool.resize(1)
    for _ in range(3):
        pool.spawn(COMPUTE, later)
    workers = threads_named("resized")
    gate.open()
    assert [job.result(TIMEOUT) for job in first] == [None] * 3
    later.wait_for()
    assert (pool.metrics()[COMPUTE].running, pool.metrics().workers) == (1, 1)
    pool.resize(0)
    later.open()
    for thread in workers:
        thread.join(TIMEOUT)
    assert threads_named("resized") == []
    assert pool.run_pending() == 2


def test_sizing_by_backlog_adds_workers_and_lets_them_go(make_pool, gate):
    pool = make_pool(3, min_threads=1, backlog_per_thread=2, idle_seconds=0, thread_name="scaled")
    pool.spawn(COMPUTE, gate)
    gate.wait_for()
    for _ in range(2):
        pool.spawn(COMPUTE, gate)
    assert pool.metrics().workers == 1
    pool.spawn(COMPUTE, gate)
    assert pool.metrics().workers == 2
    for _ in range(20):
        pool.spawn(COMPUTE, gate)
    workers = threads_named("scaled")
    assert len(workers) == 3
    gate.open()
    for _ in range(TIMEOUT * 100):
        alive = [thread for thread in workers if thread.is_alive()]
        if len(alive) <= 1:
            break
        alive[0].join(0.01)
    assert pool.metrics().workers == 1
    assert pool.spawn(COMPUTE, abs, -1).result(TIMEOUT) == 1


def test_when_the_system_refuses_threads_the_caller_runs_the_jobs(make_pool, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    pool = make_pool(2)
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        assert pool.spawn(FILE_IO, threading.current_thread).result() is threading.current_thread()
    assert pool.spawn(FILE_IO, threading.current_thread).result() is not threading.current_thread()


def test_close_cancels_the_queue_and_tells_running_jobs(make_pool, gate):
    pool = make_pool(1)
    running = pool.spawn(COMPUTE, lambda: gate() or cancel_requested())
    gate.wait_for()
    queued = [pool.spawn(COMPUTE, int) for _ in range(100)]
    pool.close(timeout=0)
    assert all(job.cancelled() for job in queued)
    assert not pool.has_room(COMPUTE)
    for call in (lambda: pool.spawn(COMPUTE, int), lambda: pool.resize(2)):
        with pytest.raises(PoolError, match="closed"):
            call()
    gate.open()
    assert running.result(TIMEOUT) is True


def test_a_job_can_close_its_own_pool(make_pool):
    pool = make_pool(1)
    pool.spawn(COMPUTE, pool.close, None).result(TIMEOUT)
    assert pool.closed


def test_the_shared_pool_is_configured_before_use_and_replaced_once_closed(monkeypatch):
    monkeypatch.setattr(ThreadPoolManager, "_shared", None)
    monkeypatch.setattr(ThreadPoolManager, "_shared_options", {})
    with pytest.raises(ValueError, match="io_threads"):
        ThreadPoolManager.configure_shared(io_threads=0)
    ThreadPoolManager.configure_shared(threads=5)
    with ThreadPoolManager.shared() as first:
        assert (first.threads, ThreadPoolManager.shared()) == (5, first)
        with pytest.raises(PoolError, match="already in use"):
            ThreadPoolManager.configure_shared(threads=2)
    with ThreadPoolManager.shared() as second:
        assert (second.threads, second.execute(COMPUTE, abs, -1)) == (5, 1)


@pytest.mark.parametrize(
    ("group", "files", "expected"),
    [
        (None, {}, 16),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "400000 100000"}, 4),
        ("3:cpu,cpuacct:/gone", {"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
        ("0::/", {"cpu.max": "1 0"}, 16),
    ],
)
def test_usable_cores_mind_affinity_and_container_limits(tmp_path, monkeypatch, group, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(16)), raising=False)
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**texts, **({"proc/self/cgroup": group} if group else {})}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.usable_cores(tmp_path) == expected


@pytest.mark.parametrize(("usable", "threads"), [(1, 1), (3, 1), (16, 14)])
def test_the_default_size_leaves_two_cores(make_pool, monkeypatch, usable, threads):
    monkeypatch.setattr(cores, "usable_cores", lambda: usable)
    assert make_pool().threads == threads


def test_batches_grow_by_doubling_to_the_target_time_and_follow_a_change():
    sizer, sizes = BatchSizer(0.02), []
    for _ in range(8):
        sizer.record(sizer.size, sizer.size * 0.0005)
        sizes.append(sizer.size)
    assert sizes == [2, 4, 8, 16, 32, 40, 40, 40]
    for _ in range(12):
        sizer.record(sizer.size, sizer.size * 0.004)
    assert sizer.size == 5


def test_batches_recover_from_a_compile_and_stay_within_bounds():
    sizer = BatchSizer(0.02, initial=8, minimum=2, maximum=64)
    sizer.record(8, 10.0)
    assert sizer.size == 2
    for _ in range(15):
        sizer.record(sizer.size, 0)
    assert sizer.size == 64
