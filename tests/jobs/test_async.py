"""Coroutines on the pool, and awaiting jobs from asyncio and from Panda3D."""

import asyncio
import concurrent.futures as futures
import signal
import socket
import threading

import pytest
from panda3d.core import AsyncTaskManager, PythonTask

from tests.support.pools import TIMEOUT
from voxelecs.jobs import PoolCategory, PoolError

COMPUTE = PoolCategory.COMPUTE


async def whereabouts(label=None):
    await asyncio.sleep(0)
    return label, asyncio.get_running_loop(), threading.current_thread()


def panda_task(coroutine):
    manager = AsyncTaskManager("test")
    manager.add(PythonTask(coroutine, "test"))
    return manager


def test_coroutines_share_one_lazy_loop_that_ends_with_the_pool(make_pool):
    pool = make_pool(1, thread_name="aio")
    assert "aio-asyncio" not in [thread.name for thread in threading.enumerate()]
    first = pool.spawn_async(whereabouts()).result(TIMEOUT)
    label, loop, thread = pool.spawn_async(whereabouts, "b").result(TIMEOUT)
    assert (label, thread.name, (loop, thread)) == ("b", "aio-asyncio", first[1:])
    pool.close()
    assert (loop.is_closed(), thread.is_alive()) == (True, False)
    with pytest.raises(PoolError, match="closed"):
        pool.spawn_async(whereabouts())


def test_with_no_threads_the_caller_runs_the_loop(make_pool):
    pool = make_pool(0)
    assert pool.spawn_async(whereabouts).result()[2] is threading.current_thread()
    job = pool.spawn_async(whereabouts)
    for _ in range(5):
        pool.run_pending()
    assert job.done()
    job = pool.spawn_async(whereabouts)
    pool.resize(1)
    assert job.result(TIMEOUT)[2] is not threading.current_thread()


@pytest.mark.parametrize("threads", [0, 1])
@pytest.mark.parametrize("by_closing", [False, True])
def test_a_cancelled_coroutine_cleans_up(make_pool, threads, by_closing):
    pool, cleaned = make_pool(threads), futures.Future()

    async def serve():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            cleaned.set_result(True)

    job = pool.spawn_async(serve)
    pool.spawn_async(whereabouts).result(TIMEOUT)
    with pytest.raises(futures.TimeoutError):
        job.result(0)
    if by_closing:
        pool.close()
    else:
        assert job.cancel()
        pool.spawn_async(whereabouts).result(TIMEOUT)
    assert cleaned.result(TIMEOUT)
    assert job.cancelled()


@pytest.mark.parametrize("threads", [0, 1])
def test_a_failing_coroutine_leaves_the_loop_running(make_pool, threads):
    pool = make_pool(threads)

    async def fail():
        raise KeyError("lost")

    async def block_the_loop():
        pool.spawn_async(whereabouts).result()

    async def use_the_workers():
        return await pool.spawn(COMPUTE, abs, -3), (await pool.spawn_async(whereabouts, 4))[0]

    assert isinstance(pool.spawn_async(fail).exception(TIMEOUT), KeyError)
    assert isinstance(pool.spawn_async(block_the_loop).exception(TIMEOUT), PoolError)
    assert pool.spawn_async(use_the_workers).result(TIMEOUT) == (3, 4)


def test_asyncio_awaits_a_job_without_blocking_and_passes_a_cancel_on(make_pool, gate):
    pool = make_pool(1)

    async def main():
        job, doomed = pool.spawn(COMPUTE, gate, 7), pool.spawn(COMPUTE, int)
        waiter = asyncio.ensure_future(doomed)
        await asyncio.sleep(0)
        waiter.cancel()
        await asyncio.wait([waiter])
        asyncio.get_running_loop().call_soon(gate.open)
        return await job, doomed.cancelled()

    assert asyncio.run(main()) == (7, True)


def test_a_panda3d_task_awaits_a_job_across_frames(make_pool, gate):
    pool, seen = make_pool(1), []
    job, failing = pool.spawn(COMPUTE, gate, 7), pool.spawn(COMPUTE, divmod, 1, 0)

    async def game():
        seen.append(await job)
        try:
            await failing
        except ZeroDivisionError:
            seen.append(threading.current_thread())

    manager = panda_task(game())
    for _ in range(3):
        manager.poll()
    assert (seen, manager.get_num_tasks()) == ([], 1)
    gate.open()
    assert pool.wait_until_idle(TIMEOUT)
    manager.poll()
    assert (seen, manager.get_num_tasks()) == ([7, threading.current_thread()], 0)


def test_a_panda3d_task_stepped_from_asyncio_can_await_too(make_pool, gate):
    pool, seen = make_pool(1), []

    async def game():
        seen.append(await pool.spawn(COMPUTE, gate, 7))

    async def main():
        manager = panda_task(game())
        manager.poll()
        gate.open()
        assert pool.wait_until_idle(TIMEOUT)
        for _ in range(3):
            await asyncio.sleep(0)
            manager.poll()

    asyncio.run(main())
    assert seen == [7]


def test_with_no_threads_awaiting_runs_the_work(make_pool):
    pool, seen = make_pool(0), []

    async def game():
        seen.append(await pool.spawn(COMPUTE, abs, -1))
        seen.append((await pool.spawn_async(whereabouts, 2))[0])

    manager = panda_task(game())
    for _ in range(6):
        manager.poll()
    assert seen == [1, 2]


def test_with_no_threads_awaiting_from_another_loop_raises_rather_than_hangs(make_pool):
    async def main():
        await make_pool(0).spawn_async(whereabouts)

    with pytest.raises(PoolError, match="inside another"):
        asyncio.run(main())


@pytest.mark.parametrize("threads", [0, 1])
def test_the_socket_that_signals_wake_stays_the_games(make_pool, threads):
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        before = signal.set_wakeup_fd(writer.fileno())
        try:
            with make_pool(threads) as pool:
                pool.spawn_async(whereabouts()).result(TIMEOUT)
        finally:
            after = signal.set_wakeup_fd(before)
        assert after == writer.fileno()
