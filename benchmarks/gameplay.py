"""Rays, box moves, searches, paths and bodies, on the default terrain and one core."""

from __future__ import annotations

import time
from collections.abc import Iterator

import esper
import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Row, measure
from voxelecs import Body, ThreadPoolManager, VoxelWorld, tick


def rows(quick: bool) -> Iterator[Row]:
    repeats = 3 if quick else 9
    with ThreadPoolManager(0) as pool, VoxelWorld(seed=7, pool=pool) as world:
        x, y, z = world.spawn_point()
        world.add_viewer((x, y, z), 128, meshes=False)
        world.settle()
        rng = np.random.default_rng(0)
        above = rng.uniform(-48, 48, (20_000 if quick else 200_000, 3)) * (1, 1, 0) + np.array(
            [x, y, z + 100]
        )
        ground = world.query.raycast_many(above, (0, 0, -1))
        places = ground.points[ground.hit]
        yield from _queries(world, places, rng, repeats)
        yield from _bodies(world, places[:1000], rng, 10 * repeats)
        yield from _colliders(world, places[:100], repeats)


def _queries(
    world: VoxelWorld, places: NDArray[np.float64], rng: np.random.Generator, repeats: int
) -> Iterator[Row]:
    query, eyes, ways = world.query, places + np.array([0, 0, 1.6]), rng.normal(size=places.shape)
    seconds = measure(lambda: query.raycast_many(eyes, ways, 64), repeats)
    rates = [len(eyes) / each / 1e6 for each in seconds]
    yield Row("batched rays of 64 voxels, from eye height", rates, "million/s")
    missed = ~query.raycast_many(eyes, ways, 64).hit
    starts, open_ways = eyes[missed], ways[missed]
    seconds = measure(lambda: query.raycast_many(starts, open_ways, 64), repeats)
    rates = [len(starts) / each / 1e6 for each in seconds]
    yield Row("batched rays that go all 64 voxels", rates, "million/s")

    x, y, z = places[0].tolist()
    lo, hi = (x, y, z + 1), (x + 0.6, y + 0.6, z + 2.8)
    for name, call in (
        ("one raycast", lambda: world.raycast(hi, (1.0, 0.3, -0.2), 64)),
        ("one move_box", lambda: world.move_box(lo, hi, (0.1, 0.1, -1.1), 0.6)),
    ):
        yield Row(name, [1e6 * each for each in measure(call, repeats, 1000)], "µs")

    seconds = measure(lambda: query.find_near("iron_ore", (x, y, z - 32), 64), repeats)
    yield Row("finding an ore within 64 voxels", [1e3 * each for each in seconds], "ms")

    feet = [tuple(row) for row in np.floor(places[:42]).astype(int).tolist()]
    found = [pair for pair in zip(feet[::2], feet[1::2], strict=True) if world.find_path(*pair).result()]
    seconds = measure(lambda: [world.find_path(*pair).result() for pair in found], repeats)
    yield Row("a path between random places in 96 x 96", [1e3 * each / len(found) for each in seconds], "ms")


def _bodies(
    world: VoxelWorld, places: NDArray[np.float64], rng: np.random.Generator, ticks: int
) -> Iterator[Row]:
    entities = [
        esper.create_entity(
            Body(world, place + np.array([0, 0, 1]), walk=(*rng.normal(0, 2, 2), 0), step_height=1)
        )
        for place in places
    ]
    samples = []
    for _ in range(60 + ticks):
        tick(1 / 60)
        samples.append(world.stats.system_ms["BodySystem"])
    yield Row(f"stepping {len(entities):,} walking bodies, with Python", samples[60:], "ms")
    for entity in entities:
        esper.delete_entity(entity, immediate=True)


def _colliders(world: VoxelWorld, places: NDArray[np.float64], repeats: int) -> Iterator[Row]:
    from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape, BulletWorld
    from panda3d.core import NodePath

    physics = BulletWorld()
    for place in places.tolist():
        ball = BulletRigidBodyNode("ball")
        ball.set_mass(1)
        ball.add_shape(BulletSphereShape(0.5))
        NodePath(ball).set_pos(*world.to_scene(place))
        physics.attach(ball)
    samples = []
    for _ in range(repeats):
        colliders = world.attach_bullet(physics)
        start = time.perf_counter()
        world.settle()
        samples.append(1e3 * (time.perf_counter() - start) / colliders.pieces)
        colliders.close()
    yield Row("building a Bullet piece of 8³ voxels", samples, "ms")
