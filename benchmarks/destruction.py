"""Explosions, the search for islands, and what pieces cost to make, to move and to put back."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from panda3d.bullet import BulletWorld

from benchmarks.editing import timed
from benchmarks.harness import Row, measure, ratios
from voxelecs import Debris, Flat, Terrain, VoxelWorld, tick
from voxelecs.cli.windows import open_base

DT = 1 / 60
AIR = (-64, -64, -2), (64, 64, 62)


def rows(quick: bool) -> Iterator[Row]:
    repeats = 3 if quick else 11
    yield from _explosions(repeats)
    yield from _islands(repeats)
    with VoxelWorld(Flat(), view_distance=128) as world:
        world.attach(open_base((320, 240), onscreen=False))
        physics = BulletWorld()
        physics.set_gravity((0, 0, -20))
        debris = Debris(world.attach_bullet(physics))
        yield from _hut(world, debris, repeats)
        yield from _many_pieces(world, debris, physics)


def _explosions(repeats: int) -> Iterator[Row]:
    with VoxelWorld(Flat(64, block="dirt")) as world:
        world[-64:64, -64:64, -64:64]
        for radius in (4, 16, 32):
            blast = timed(world, partial(world.edit.explode, (0.3, 0.4, 0.5), radius), repeats)
            ball = timed(
                world, partial(world.edit.sphere, (0.3, 0.4, 0.5), radius, "air", only="dirt"), repeats
            )
            remark = f" {np.median(ratios(blast, ball)):.1f} x a sphere with `only`"
            yield Row(f"explode with radius {radius} in dirt, across 8 chunks", blast, "ms", remark)


def _islands(repeats: int) -> Iterator[Row]:
    with VoxelWorld(Terrain(), seed=7) as world:
        ground = int(world.spawn_point()[2])
        for half in (16, 32, 64):
            lo, hi = (-half, -half, ground - half), (half, half, ground + half)
            voxels = world[tuple(map(slice, lo, hi))]
            search = measure(partial(world.query.islands, lo, hi), repeats)
            remark = ""
            if half == 16:
                plain = measure(partial(_flood_from_below, voxels != 0), 1)[0]
                remark = f" {plain / np.median(search):,.0f} x as fast as a flood fill in Python"
            yield Row(f"islands in {2 * half}³ of terrain", [1e3 * each for each in search], "ms", remark)


def _flood_from_below(solid: Any) -> None:
    left = set(map(tuple, np.argwhere(solid).tolist()))
    waiting = deque(voxel for voxel in left if voxel[2] == 0)
    left.difference_update(waiting)
    while waiting:
        x, y, z = waiting.popleft()
        for other in (
            (x + 1, y, z),
            (x - 1, y, z),
            (x, y + 1, z),
            (x, y - 1, z),
            (x, y, z + 1),
            (x, y, z - 1),
        ):
            if other in left:
                left.remove(other)
                waiting.append(other)


def _milliseconds(work: Callable[[], Any], samples: list[float]) -> Any:
    start = time.perf_counter()
    result = work()
    samples.append(1e3 * (time.perf_counter() - start))
    return result


def _hut(world: VoxelWorld, debris: Debris, repeats: int) -> Iterator[Row]:
    world[-6:6, -6:6, 8:20], world[-6:6, -3:3, 12:16], world[-5:5, -5:5, 9:19] = "brick", "glass", "air"
    detaching, showing, landing = list[float](), list[float](), list[float]()
    for _ in range(repeats + 1):
        world.settle()
        (island,) = world.query.islands(*AIR)
        piece = _milliseconds(partial(debris.detach, island), detaching)
        ticks = [0.0]
        while not world.settled:
            tick(DT)
            ticks.append(world.stats.system_ms["DebrisSystem"])
        showing.append(max(ticks))
        _milliseconds(partial(debris.solidify, piece), landing)
    world.edit.box((-8, -8, 0), (8, 8, 24), "air")
    yield Row(f"detach a hut of {len(island)} voxels, across 4 chunks", detaching[1:], "ms")
    yield Row("  DebrisSystem in the worst tick after that", showing[1:], "ms")
    yield Row("solidify that hut", landing[1:], "ms")


def _many_pieces(world: VoxelWorld, debris: Debris, physics: BulletWorld) -> Iterator[Row]:
    for x, y in np.ndindex(10, 10):
        world[6 * x - 30 : 6 * x - 27, 6 * y - 30 : 6 * y - 27, 20:23] = "brick"
    world.settle()
    detaching: list[float] = []
    pieces = _milliseconds(partial(debris.detach_all, world.query.islands(*AIR)), detaching)
    yield Row(f"detach {len(pieces)} cubes of 27 voxels at once", detaching, "ms")
    world.settle()
    for state, frames in (("falling", 80), (None, 300), ("asleep", 60)):
        own, bullet = list[float](), list[float]()
        for _ in range(frames):
            _milliseconds(partial(physics.do_physics, DT), bullet)
            tick(DT)
            own.append(world.stats.system_ms["DebrisSystem"])
        if state:
            remark = f" Bullet's own step: {np.median(bullet):.2f} ms"
            yield Row(f"DebrisSystem, for each tick with those {state}", own, "ms", remark)
