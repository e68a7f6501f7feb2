"""What the pool itself costs for each job, beside the standard library's executor."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait

from benchmarks.harness import Row
from voxelecs.jobs import PoolCategory, ThreadPoolManager

MESH = PoolCategory.MESH_BUILDING


def microseconds_a_job(submit: Callable[[], Future[int]], jobs: int) -> float:
    """The CPU time of all threads, from spawning an empty job to having its result."""
    start = time.process_time()
    futures = [submit() for _ in range(jobs)]
    wait(futures[-1:])
    for future in futures:
        future.result()
    return (time.process_time() - start) / jobs * 1e6


def queue_costs(jobs: int) -> list[float]:
    """Microseconds to spawn, to reprioritize and to cancel, on a deep queue."""
    with ThreadPoolManager(0) as pool:
        times = [time.thread_time()]
        queued = [pool.spawn(MESH, int, priority=n * 7919 % jobs) for n in range(jobs)]
        times.append(time.thread_time())
        for job in queued:
            job.reprioritize(-job.priority)
        times.append(time.thread_time())
        for job in queued:
            job.cancel()
        times.append(time.thread_time())
    return [(times[i + 1] - times[i]) / jobs * 1e6 for i in range(3)]


def rows(quick: bool) -> Iterator[Row]:
    jobs, repeats = (1000, 3) if quick else (5000, 7)
    samples = zip(*(queue_costs(jobs) for _ in range(repeats)), strict=True)
    for name, costs in zip(("spawn", "reprioritize", "cancel"), samples, strict=True):
        yield Row(f"pool: {name}", costs, "µs")
    with ThreadPoolManager(2) as pool, ThreadPoolExecutor(2) as executor:
        for name, submit in (
            ("pool", lambda: pool.spawn(MESH, int)),
            ("ThreadPoolExecutor", lambda: executor.submit(int)),
        ):
            costs = [microseconds_a_job(submit, jobs) for _ in range(repeats)]
            yield Row(f"{name}: an empty job on 2 workers, spawn to result", costs, "µs")
