"""Smooth `Terrain` beside the blocky one, and sculpting. Each load is in a new process."""

from __future__ import annotations

import random
from collections.abc import Iterator
from functools import partial

from benchmarks.games import SEEDS, frames, seconds_to_load, world_with_viewer
from benchmarks.harness import Row, apart, measure, ratios
from benchmarks.memory import megabytes
from voxelecs import ChunkCoord, Terrain, VoxelWorld


def rows(quick: bool) -> Iterator[Row]:
    seeds = SEEDS[: 1 if quick else 5]
    for name, view, far in (("distance 512", 512, 0), ("distance 256, far 4096", 256, 4096)):
        runs = [[apart(_load, seed, smooth, view, far) for smooth in (True, False)] for seed in seeds]
        for what in ("load time", "memory"):
            smooth, blocky = ([run[side][what] for run in runs] for side in (0, 1))
            yield Row(f"{name}, smooth over blocky: {what}", ratios(smooth, blocky), "x")
    for busy in (False, True):
        delays = [delay for seed in seeds[:3] for delay in _dig_delays(seed, 20 if quick else 100, busy)]
        name = (
            f"digs of radius 4 shown by the second frame, {'streaming' if busy else 'idle'}, of {len(delays)}"
        )
        yield Row(name, [100 * sum(delay <= 2 for delay in delays) / len(delays)], "%")
    yield from _brushes()


def _load(seed: int, smooth: bool, view: int, far: int) -> dict[str, float]:
    options = {"generator": Terrain(smooth=smooth), "view_distance": view, "far_distance": far}
    with world_with_viewer(seed, **options) as (world, _):
        empty = megabytes()
        return {"load time": seconds_to_load(world), "memory": megabytes() - empty}


def _surface(world: VoxelWorld, x: float, y: float) -> tuple[float, float, float]:
    smooth = [name for name in world.blocks if world.blocks.definition(name).smooth]
    hit = world.raycast((x, y, 120), (0, 0, -1), 200, blocks=smooth)
    assert hit is not None
    return hit.point


def _dig_delays(seed: int, count: int, busy: bool) -> Iterator[int]:
    """If `busy`, another viewer keeps the worker loading."""
    rng = random.Random(seed)
    with world_with_viewer(seed, generator=Terrain(smooth=True), view_distance=128) as (world, _):
        world.settle()
        runner = world.add_viewer((5000, 0, 60), 512) if busy else None
        shown: set[ChunkCoord] = set()
        world.on_shown.connect(lambda event: shown.add(event.coord))
        loop = frames()
        for _ in range(count):
            if runner and world.stats.queue_remaining < 500:
                runner.position = (runner.position[0] + 1100, 0, 60)
            for _ in range(rng.randrange(4, 10)):
                next(loop)
            x, y, z = _surface(world, rng.uniform(-40, 40), rng.uniform(-40, 40))
            world.sculpt.dig((x, y, z), 4)
            shown.clear()
            floor = ChunkCoord.from_voxel((int(x // 1), int(y // 1), int((z - 4) // 1)), 64)
            yield next(n for n, _ in enumerate(loop, 1) if floor in shown)


def _brushes() -> Iterator[Row]:
    with VoxelWorld(Terrain(smooth=True), seed=SEEDS[0], view_distance=128) as world:
        world.add_viewer((0, 0, 30), meshes=False)
        world.settle()
        center, sculpt = _surface(world, 32, 32), world.sculpt
        for radius in (4, 16):
            brushes = {"dig": sculpt.dig, "dig with a strength": partial(sculpt.dig, strength=0.5)}
            for name, brush in (brushes | {"smooth": sculpt.smooth}).items():
                seconds = measure(lambda: (brush(center, radius), world.undo()), calls=10)  # noqa: B023
                yield Row(f"{name} of radius {radius}, and its undo", [1000 * each for each in seconds], "ms")
