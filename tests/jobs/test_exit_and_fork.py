"""Whole processes: leaving with work outstanding, and forking."""

import os
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import atexit, os, sys, threading
from voxelecs.jobs import PoolCategory, ThreadPoolManager, cancel_requested, lifetime
COMPUTE, FILE_IO = PoolCategory.COMPUTE, PoolCategory.FILE_IO
lifetime.EXIT_GRACE_SECONDS = 0.05
never, entered = threading.Event(), threading.Semaphore(0)
def stuck():
    entered.release()
    never.wait()
"""


def output_of(script, before=""):
    source = textwrap.dedent(before) + PRELUDE + textwrap.dedent(script)
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", source]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_importing_starts_no_thread_and_loads_nothing_heavy():
    script = """
        ThreadPoolManager.shared()
        print(threading.active_count(), *{"asyncio", "numpy", "panda3d"} & set(sys.modules))
    """
    assert output_of(script) == ["1"]


@pytest.mark.parametrize("ending", ["", "pool.close(0)"])
def test_exit_neither_hangs_nor_works_through_the_queue(ending):
    script = f"""
        import asyncio
        pool = ThreadPoolManager(1)
        pool.spawn_async(asyncio.sleep, 1000)
        pool.spawn(COMPUTE, stuck)
        entered.acquire()
        for _ in range(1000):
            pool.spawn(COMPUTE, print, "ran")
        {ending}
    """
    assert output_of(script) == []


def test_exit_lets_a_running_job_wind_up():
    script = """
        lifetime.EXIT_GRACE_SECONDS = 100
        def long_job():
            entered.release()
            while not cancel_requested():
                pass
            print("stopped")
        pool = ThreadPoolManager(1)
        pool.spawn(COMPUTE, long_job)
        pool.spawn(COMPUTE, print, "ran")
        entered.acquire()
        del pool
    """
    assert output_of(script) == ["stopped"]


def test_exit_hooks_get_their_results_before_and_after_the_pools_own():
    before = """
        import atexit
        atexit.register(lambda: (queued.result(), pool.execute(FILE_IO, print, "last")))
    """
    script = """
        pool = ThreadPoolManager(1, io_threads=1)
        pool.spawn(FILE_IO, stuck)
        entered.acquire()
        queued = pool.spawn(FILE_IO, print, "queued")
        atexit.register(lambda: pool.spawn(FILE_IO, print, "first").run_now())
    """
    assert output_of(script, before) == ["first", "queued", "last"]


def test_exit_is_clean_with_workers_inside_compiled_code():
    script = """
        import numba, numpy as np
        @numba.njit("void(int64[::1], int64)", nogil=True)
        def churn(data, rounds):
            for i in range(rounds):
                data[i * 4099 % len(data)] += i
        def work(rounds):
            entered.release()
            while True:
                churn(np.zeros(1 << 20, np.int64), rounds)
        pool = ThreadPoolManager(2)
        pool.spawn(COMPUTE, work, 1 << 50)
        pool.spawn(COMPUTE, work, 100_000)
        entered.acquire(), entered.acquire()
    """
    assert output_of(script) == []


def test_exit_waits_for_a_call_into_the_compiler_to_return():
    before = """
        import atexit
        atexit.register(lambda: (print("hook"), hooks_done.set()))
    """
    script = """
        from llvmlite.binding import ffi
        hooks_done = threading.Event()
        def compile_something():
            with ffi.lib._lock:
                entered.release()
                hooks_done.wait()
                never.wait(0.2)
                print("returned")
            never.wait()
        pool = ThreadPoolManager(1)
        pool.spawn(COMPUTE, compile_something)
        entered.acquire()
    """
    assert output_of(script, before) == ["hook", "returned"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
def test_a_forked_child_gets_a_working_pool_without_the_parents_jobs():
    script = """
        import asyncio
        ThreadPoolManager.configure_shared(1)
        pool = ThreadPoolManager.shared()
        running = pool.spawn(COMPUTE, stuck)
        entered.acquire()
        queued = pool.spawn(COMPUTE, print, "queued")
        queued.add_done_callback(lambda job: print("callback"))
        sleeper = pool.spawn_async(asyncio.sleep, 1000)
        if os.fork() == 0:
            print(running.cancelled(), queued.cancelled(), sleeper.cancelled())
            print(pool.execute(COMPUTE, abs, -5), pool.spawn_async(asyncio.sleep, 0, 6).result())
            sys.exit()
        print(os.wait()[1], pool.spawn_async(asyncio.sleep, 0, 7).result())
        never.set()
        pool.wait_until_idle()
    """
    assert output_of(script) == ["True", "True", "True", "5", "6", "0", "7", "queued", "callback"]
