"""What the main thread pays for chunks, viewers and worlds."""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Iterator

import esper
import numpy as np
import psutil

import voxelecs
from benchmarks.games import FRAME, SEEDS, frames, seconds_to_load, sleep_until, world_with_viewer
from benchmarks.harness import Row, apart, ratios
from benchmarks.streaming import flight
from voxelecs import ChunkCoord, ChunkMesh, Empty, Flat, VoxelWorld

WALKERS, SHIPS = 150, 200


def rows(quick: bool) -> Iterator[Row]:
    seeds = SEEDS[: 1 if quick else 5]
    yield from _cost_of_a_chunk(seeds)
    yield from _budgeted_load(seeds)
    yield from flight(seeds[:3], 5 if quick else 15)
    yield from _server(seeds[:3])
    yield from apart(_ships)
    yield from _remeshing(seeds[:3])


def _seconds_for_an_entity(count: int) -> float:
    """The least that a chunk could cost: `esper.create_entity` with six new slotted components."""
    a, b, c, d, e, f = (type(name, (), {"__slots__": ("value",)}) for name in "ABCDEF")
    esper.switch_world("bare entities")
    gc.collect()
    start = time.thread_time()
    for _ in range(count):
        esper.create_entity(a(), b(), c(), d(), e(), f())
    seconds = time.thread_time() - start
    esper.switch_world("default")
    esper.delete_world("bare entities")
    return seconds / count


def _tick_cpu_to_load(world: VoxelWorld) -> float:
    total = 0.0
    while not world.settled:
        frame, start = time.perf_counter(), time.thread_time()
        voxelecs.tick(FRAME)
        total += time.thread_time() - start
        sleep_until(frame + FRAME)
    return total


def _cost_of_a_chunk(seeds: tuple[int, ...]) -> Iterator[Row]:
    with world_with_viewer(0, chunk_size=32, view_distance=32) as (world, _):
        world.settle()  # a process builds its textures once
    for name, attached in (("headless", False), ("with nodes", True)):
        chunk, entity = [], []
        for seed in seeds:
            with world_with_viewer(seed, attached=attached, chunk_size=32, view_distance=384) as (world, _):
                seconds, count = _tick_cpu_to_load(world), world.debug_info()["chunks"]
            chunk.append(1e6 * seconds / count)
            entity.append(1e6 * statistics.median(_seconds_for_an_entity(count) for _ in range(3)))
        yield Row(f"main thread for each chunk of 32, to distance 384, {name}", chunk, "µs")
        yield Row("the same over one esper.create_entity", ratios(chunk, entity), "x")


def _budgeted_load(seeds: tuple[int, ...]) -> Iterator[Row]:
    budgeted, headless = [], []
    for seed in seeds:
        with world_with_viewer(seed, view_distance=512) as (world, _):
            budgeted.append(seconds_to_load(world))
        with world_with_viewer(seed, attached=False, view_distance=512) as (world, _):
            start = time.perf_counter()
            world.settle()
            headless.append(time.perf_counter() - start)
    yield Row("load distance 512 at 3 ms a frame", budgeted, "s")
    yield Row("the same over a headless settle()", ratios(budgeted, headless), "x")


def _server(seeds: tuple[int, ...]) -> Iterator[Row]:
    percentiles, worst, backlogs = [], [], []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        places, angles = (
            rng.uniform(-5000, 5000, (WALKERS, 3)) * (1, 1, 0),
            rng.uniform(0, 2 * np.pi, WALKERS),
        )
        strides = np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1) * 5 / 20
        with VoxelWorld(Flat()) as world:
            viewers = [world.add_viewer(place, meshes=False) for place in places]
            world.settle()
            ticks, backlog = [], 0
            for _ in range(600):  # half a minute at 20 ticks a second, with shorter rests
                places += strides
                for viewer, place in zip(viewers, places.tolist(), strict=True):
                    viewer.position = place
                start = time.perf_counter()
                voxelecs.tick(1 / 20)
                ticks.append(1000 * (time.perf_counter() - start) / 3)
                backlog = max(backlog, world.stats.queue_remaining)
                time.sleep(0.005)
            backlogs.append(100 * backlog / world.debug_info()["chunks"])
        percentiles.append(float(np.percentile(ticks, 99)))
        worst.append(max(ticks))
    yield Row(f"server with {WALKERS} walking viewers: tick, 99th percentile", percentiles, "budgets")
    yield Row("the same: worst tick", worst, "budgets")
    yield Row("the same: largest backlog", backlogs, "% of chunks")


def _ship() -> VoxelWorld:
    world = VoxelWorld(Empty(), bounds=((0, 0, 0), (16, 16, 16)), chunk_size=16, view_distance=32)
    world[2:14, 0:16, 0:2] = "planks"
    world.add_viewer((0, 0, 0))
    world.settle()
    return world


def _ships() -> list[Row]:
    ships, before = [_ship()], psutil.Process().memory_info().rss
    ships += [_ship() for _ in range(SHIPS - 1)]
    ticks = [1000 * seconds for seconds, _ in zip(frames(), range(300), strict=False)]
    each = (psutil.Process().memory_info().rss - before) / (SHIPS - 1) / 2**20
    return [
        Row(f"{SHIPS} idle one-chunk worlds: tick", [statistics.median(ticks)], "ms"),
        Row("the same: memory for each", [each], "MB"),
    ]


def _remeshing(seeds: tuple[int, ...]) -> Iterator[Row]:
    rates: dict[str, list[float]] = {"loaded chunks": [], "chunks with faces": []}
    for seed in seeds:
        with world_with_viewer(seed, chunk_size=32, view_distance=384) as (world, _):
            world.settle()
            found = [
                (coord, mesh.current) for _, (coord, mesh) in esper.get_components(ChunkCoord, ChunkMesh)
            ]
            for name, values in rates.items():
                coords = [coord for coord, mesh in found if mesh or name == "loaded chunks"]
                for coord in coords:
                    world.mark_dirty(coord)
                values.append(
                    len(coords) / next(count for count, _ in enumerate(frames(), 1) if world.settled)
                )
    for name, values in rates.items():
        yield Row(f"{name} of 32 remeshed a frame", values, "chunks")
