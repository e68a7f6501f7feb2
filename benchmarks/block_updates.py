"""Block updates: what they cost at rest, and how fast sand falls and Python rules run."""

from __future__ import annotations

import time
from collections.abc import Iterator

import numpy as np

import voxelecs
from benchmarks.harness import Row
from voxelecs import Flat, ThreadPoolManager, VoxelWorld

STEP = 1 / 20


def loaded_world(pool: ThreadPoolManager, distance: int = 128) -> VoxelWorld:
    world = VoxelWorld(Flat(block="grass"), pool=pool, light=False, budget_ms=None)
    world.add_viewer((0, 0, 0), distance, meshes=False)
    world.settle()
    return world


def step_ms(world: VoxelWorld) -> float:
    """With no threads and no budget, all of a step is in one tick."""
    voxelecs.tick(STEP)
    return world.stats.system_ms["RuleSystem"]


def save_ms(world: VoxelWorld) -> float:
    step_ms(world)
    start = time.perf_counter()
    world.save()
    return 1000 * (time.perf_counter() - start)


def rows(quick: bool) -> Iterator[Row]:
    with ThreadPoolManager(0) as pool:
        with loaded_world(pool) as world:
            world.rules.falling("sand")
            world.rules.spreading("water")
            world.rules.on_random_tick("moss", lambda x, y, z: None)
            idle = [1000 * step_ms(world) for _ in range(200)]
            yield Row("block updates: a step with rules but nothing active", idle[100:], "µs")

            for side in (10, 40):
                world[0:side, 0:side, 30 : 30 + side] = "sand"
                times = [step_ms(world) for _ in range(6 if quick else 20)][1:]
                yield Row(
                    f"block updates: a step of {side**3:,} falling grains, all on one core", times, "ms"
                )
                times = [save_ms(world) for _ in range(3)]
                yield Row(f"block updates: starting a save amid {side**3:,} falling grains", times, "ms")
                world[0:side, 0:side, 0:80] = "air"
                step_ms(world)

            world.rules.on_tick("grass", lambda *voxel: world.rules.schedule(voxel))
            for x in range(1000):
                world.rules.schedule((x % 50, x // 50, -1))
            times = [step_ms(world) for _ in range(7)]
            yield Row("block updates: a Python rule that schedules itself", times, "µs a call")

        with loaded_world(pool) as world:
            world.rules.on_random_tick("grass", lambda x, y, z: None, every=3600)
            times = [step_ms(world) for _ in range(8)][1:]
            yield Row(
                "block updates: a step of hourly random ticks, in solid ground to 128 voxels", times, "ms"
            )

    with ThreadPoolManager(1) as pool, loaded_world(pool) as world:
        world.budget_ms = 3
        world.rules.falling("sand", slide=True)
        world[0:40, 0:40, 30:70] = "sand"
        times = []
        for _ in range(60 if quick else 240):
            start = time.thread_time()
            voxelecs.tick(1 / 60)
            times.append(1000 * (time.thread_time() - start))
            time.sleep(1 / 120)
        name = "block updates: 64,000 grains under a budget of 3 ms"
        yield Row(f"{name}, the tick's 99th percentile", [float(np.percentile(times, 99))], "ms")
        yield Row(f"{name}, at 60 ticks a second", [60 * world.rules.steps / len(times)], "steps/s")
