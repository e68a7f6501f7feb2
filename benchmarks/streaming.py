"""Loading, flying and editing, in a game's frame loop."""

from __future__ import annotations

import itertools
import math
import random
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import voxelecs
from benchmarks.games import (
    FRAME,
    SEEDS,
    frames,
    height_above,
    seconds_to_load,
    spin_until,
    world_with_viewer,
)
from benchmarks.harness import Row, measure, ratios
from voxelecs import ChunkCoord, Viewer, VoxelWorld

SPEED = 50  # voxels a second


def rows(quick: bool) -> Iterator[Row]:
    seeds = SEEDS[: 1 if quick else 3]
    yield from _loading(seeds)
    yield from _workers(seeds)
    yield from _edits(seeds, 30 if quick else 100)
    yield from _idle()


def _load(seed: int, busy: bool, **options: Any) -> float:
    with world_with_viewer(seed, view_distance=512, **options) as (world, _):
        return seconds_to_load(world, spin_until) if busy else seconds_to_load(world)


def _loading(seeds: tuple[int, ...]) -> Iterator[Row]:
    asleep = [_load(seed, False) for seed in seeds]
    yield Row("load distance 512, game asleep between ticks", asleep, "s")
    busy = [_load(seed, True) for seed in seeds]
    yield Row("load distance 512, game busy in Python", busy, "s")
    yield Row("busy over asleep", ratios(busy, asleep), "x")
    unlit = [_load(seed, False, light=False) for seed in seeds]
    yield Row("load distance 512 with light, over without", ratios(asleep, unlit), "x")


def _workers(seeds: tuple[int, ...]) -> Iterator[Row]:
    seconds: dict[int, list[float]] = {0: [], 1: [], 2: []}
    holds = []
    for seed, threads in itertools.product(seeds, seconds):
        with world_with_viewer(seed, threads, attached=False, view_distance=512) as (world, _):
            start = time.perf_counter()
            world.settle()
            seconds[threads].append(time.perf_counter() - start)
            holds.append(1000 * world.pool.metrics().longest_lock_hold)
    for threads, samples in seconds.items():
        yield Row(f"headless settle of distance 512, {threads} workers", samples, "s")
    yield Row("two workers' speed over one's", ratios(seconds[1], seconds[2]), "x")
    yield Row("longest hold of the pool's lock", [max(holds)], "ms")


def _fly(viewer: Viewer, world: VoxelWorld, duration: float) -> Iterator[float]:
    """Fly diagonally, above the highest ground within 50 voxels of the way. Yields each tick's seconds."""
    along = SPEED * FRAME * np.arange(round(duration / FRAME)) / math.sqrt(2)
    marks = np.arange(0, along[-1] + 20, 10, dtype=int)
    ground = np.array([height_above(world, mark, mark) for mark in marks.tolist()])
    highest = [ground[max(i - 4, 0) : i + 5].max() for i in range(len(marks))]
    for x, z, seconds in zip(
        along.tolist(), np.interp(along, marks, highest).tolist(), frames(), strict=False
    ):
        viewer.position = (x, x, z)
        yield seconds


def flight(seeds: tuple[int, ...], duration: float) -> Iterator[Row]:
    percentiles, worst, backlogs = [], [], []
    for seed in seeds:
        with world_with_viewer(seed, view_distance=512) as (world, viewer):
            world.settle()
            ticks, backlog, chunks = [], 0, world.debug_info()["chunks"]
            for seconds in _fly(viewer, world, duration):
                ticks.append(1000 * seconds / (world.budget_ms or math.inf))
                backlog = max(backlog, world.stats.queue_remaining)
        percentiles.append(float(np.percentile(ticks, 99)))
        worst.append(max(ticks))
        backlogs.append(100 * backlog / chunks)
    yield Row("flying at distance 512: tick, 99th percentile", percentiles, "budgets")
    yield Row("flying at distance 512: worst tick", worst, "budgets")
    yield Row("flying at distance 512: largest backlog", backlogs, "% of chunks")


def _edits(seeds: tuple[int, ...], count: int) -> Iterator[Row]:
    delays = [delay for seed in seeds for delay in _edit_delays(seed, count)]
    in_time = 100 * sum(delay <= 2 for delay in delays) / len(delays)
    yield Row(f"edits shown by the second frame while streaming, of {len(delays)}", [in_time], "%")


def _edit_delays(seed: int, count: int) -> Iterator[int]:
    """Dig or build at the surface near a viewer, while another viewer keeps the workers busy."""
    rng = random.Random(seed)
    with world_with_viewer(seed, view_distance=128) as (world, _):
        world.settle()
        runner = world.add_viewer((5000, 0, 60), 512)
        shown: set[ChunkCoord] = set()
        world.on_shown.connect(lambda event: shown.add(event.coord))
        loop = frames()
        for _ in range(count):
            if world.stats.queue_remaining < 500:
                runner.position = (runner.position[0] + 1100, 0, 60)
            for _ in range(rng.randrange(2, 8)):
                next(loop)
            x, y = rng.randrange(-40, 40), rng.randrange(-40, 40)
            top = int(np.flatnonzero(world[x, y, -64:128])[-1]) - 64
            voxel, block = rng.choice([((x, y, top), "air"), ((x, y, top + 1), "stone")])
            world[voxel] = block
            shown.clear()
            yield next(n for n, _ in enumerate(loop, 1) if ChunkCoord.from_voxel(voxel, 64) in shown)


def _idle() -> Iterator[Row]:
    cost, chunks = [], []
    for distance in (96, 272):
        with world_with_viewer(7, view_distance=distance, chunk_size=32) as (world, _):
            world.settle()
            cost.append([1000 * seconds for seconds in measure(lambda: voxelecs.tick(FRAME), calls=1000)])
            chunks.append(world.debug_info()["chunks"])
    yield Row("idle tick", cost[0], "ms")
    yield Row(f"idle tick with {chunks[1] / chunks[0]:.0f} times the chunks", ratios(*cost[::-1]), "x")
