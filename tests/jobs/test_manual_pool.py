"""The hand-driven pool that games test with."""

import random

import pytest

from voxelecs.errors import QueueFull
from voxelecs.jobs import PoolCategory
from voxelecs.testing import ManualPool, WouldHang

MESH, FILE_IO = PoolCategory.MESH_BUILDING, PoolCategory.FILE_IO


def test_nothing_runs_until_the_test_says():
    pool, log = ManualPool(), []
    late, early = pool.spawn(MESH, log.append, "late", priority=2), pool.spawn(MESH, log.append, "early")
    save = pool.spawn(FILE_IO, log.append, "save")
    pool.warm_up()
    pool.resize(8)
    next(late.__await__())
    assert (pool.run_pending(), pool.metrics().workers, log) == (0, 0, [])
    assert (pool.pending(), pool.pending(FILE_IO)) == ([early, late, save], [save])
    assert (pool.run(FILE_IO), pool.run(late), pool.run()) == (save, late, early)
    assert log == ["save", "late", "early"]
    with pytest.raises(ValueError, match="no MESH_BUILDING job"):
        pool.run(MESH)
    for job in (late, ManualPool().spawn(MESH, int)):
        with pytest.raises(ValueError, match="not queued on this pool"):
            pool.run(job)


def test_a_seed_gives_one_shuffled_order():
    def order(seed):
        pool, log, rng = ManualPool(), [], random.Random(seed)
        for n in range(20):
            pool.spawn(MESH, log.append, n)
        pool.run_any(rng)
        assert pool.run_all(rng=rng) == 19
        return log

    assert order(1) == order(1) != order(2) != sorted(order(2)) == list(range(20))


def test_run_all_follows_jobs_that_spawn_or_cancel_jobs():
    pool = ManualPool()
    pool.spawn(MESH, lambda: (doomed.cancel(), pool.spawn(MESH, int)))
    doomed, other = pool.spawn(MESH, int), pool.spawn(FILE_IO, int)
    assert (pool.run_all(MESH), pool.pending()) == (2, [other])


def test_a_held_job_has_read_its_input_and_delivers_later():
    pool, voxels = ManualPool(), [1]
    job = pool.start(pool.spawn(MESH, sum, voxels))
    voxels.append(5)
    assert (job.running(), job.cancel(), pool.held(MESH), pool.held(FILE_IO)) == (True, False, [job], [])
    with pytest.raises(WouldHang, match="release"):
        job.result()
    assert pool.release(job).result() == 1
    with pytest.raises(ValueError, match="still held"):
        pool.release(job)


def test_queued_and_held_jobs_can_be_failed():
    pool, log, error = ManualPool(), [], MemoryError()
    queued, held = pool.spawn(MESH, log.append, "queued"), pool.start(pool.spawn(MESH, log.append, "held"))
    assert isinstance(pool.fail(queued).exception(), RuntimeError)
    assert pool.fail(held, error).exception() is error
    assert (log, pool.metrics()[MESH].failed) == (["held"], 2)


def test_blocking_calls_run_what_they_need_and_never_hang():
    pool = ManualPool()
    first, second, third = (pool.spawn(MESH, abs, -n) for n in range(3))
    assert pool.wait_for_progress()
    assert (first.done(), third.result(), second.done()) == (True, 2, False)
    pool.start(second)
    with pytest.raises(WouldHang):
        pool.wait_until_idle()
    with pytest.raises(TimeoutError, match="held"):
        list(iter(lambda: pool.wait_for_progress() and second.done(), True))
    pool.close()
    assert second.result() == 1


def test_a_strict_pool_proves_that_nobody_waits():
    pool = ManualPool(strict=True, max_queued=1)
    job = pool.spawn(MESH, lambda: pool.spawn(FILE_IO, abs, -1).result())
    with pytest.raises(QueueFull):
        pool.spawn(MESH, int)
    with pytest.raises(WouldHang, match="strict"):
        job.result()
    assert pool.run(job).result() == 1
