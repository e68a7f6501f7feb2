"""Rays, searches, paths, bodies, colliders and block updates."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import esper
import numpy as np
from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape, BulletWorld
from panda3d.core import NodePath

from benchmarks.growth.measuring import Game, Operations, Work, side_of
from voxelecs import Body

OPERATIONS = Operations()
operation = OPERATIONS.add
_GROUND = (-100, -100, 0), (100, 100, 1)


@contextlib.contextmanager
def _bodies(game: Game, count: int) -> Iterator[None]:
    places = game.places(count, *_GROUND)
    entities = [esper.create_entity(Body(game.world, place, walk=(1, 0, 0))) for place in places]
    yield
    for entity in entities:
        esper.delete_entity(entity, immediate=True)


def _balls(game: Game, count: int) -> BulletWorld:
    physics = BulletWorld()
    for place in game.places(count, *_GROUND):
        ball = BulletRigidBodyNode("ball")
        ball.set_mass(1)
        ball.add_shape(BulletSphereShape(0.5))
        NodePath(ball).set_pos(*game.world.to_scene(place))
        physics.attach(ball)
    return physics


@operation("{} raycasts and lines of sight", 200)
def _(game: Game, size: int) -> Work:
    query, eyes = game.world.query, game.places(size)
    yield lambda: [
        (query.raycast(eye, (1, 1, -0.3), 64), query.line_of_sight(eye, (0, 0, 9))) for eye in eyes
    ]


@operation("raycast_many of {} rays, at once and on the pool", 5000)
def _(game: Game, size: int) -> Work:
    query, rays = game.world.query, (np.array(game.places(size)), game.rng.normal(size=(size, 3)), 64)
    yield lambda: (query.raycast_many(*rays), query.raycast_many_async(*rays).result())


@operation("{} box moves", 200)
def _(game: Game, size: int) -> Work:
    boxes = [((x, y, z), (x + 0.6, y + 0.6, z + 1.8)) for x, y, z in game.places(size)]
    yield lambda: [game.world.move_box(lo, hi, (1, 0.5, -9), 0.6) for lo, hi in boxes]


@operation("count and find in a box of {} voxels", 100_000)
def _(game: Game, size: int) -> Work:
    query, half = game.world.query, side_of(size) // 2
    search = "stone", (-half,) * 3, (half,) * 3
    yield lambda: (query.count(*search), query.find(*search))


@operation("find_near in {} voxels, on the pool", 30_000)
def _(game: Game, size: int) -> Work:
    yield lambda: game.world.query.find_near_async("stone", (0, 0, 0), 0.62 * side_of(size)).result()


@operation("a path of {} steps", 30)
def _(game: Game, size: int) -> Work:
    yield lambda: game.world.find_path((-size // 2, 0, 0), (size // 2, 0, 0)).result()


@operation("{} path requests at once", 20)
def _(game: Game, size: int) -> Work:
    def ask() -> None:
        for job in [game.world.find_path((x, y, 0), (x + 9, y + 5, 0)) for x, y, _ in places]:
            job.result()

    places = game.places(size)
    yield ask


@operation("step {} bodies for 10 ticks", 200)
def _(game: Game, size: int) -> Work:
    with _bodies(game, size):
        yield lambda: game.tick(10)


@operation("spawn and delete a body among {}, 10 times", 200)
def _(game: Game, size: int) -> Work:
    def spawn() -> None:
        for _ in range(10):
            with _bodies(game, 1):
                game.tick()

    with _bodies(game, size):
        yield spawn


@operation("entities_near for each of {} bodies", 200)
def _(game: Game, size: int) -> Work:
    places = game.places(size, *_GROUND)
    with _bodies(game, size):
        yield lambda: [game.world.entities_near(place, 2) for place in places]


@operation("colliders for {} Bullet bodies", 20)
def _(game: Game, size: int) -> Work:
    physics, made = _balls(game, size), []
    yield lambda: made.append(game.world.attach_bullet(physics))
    made[0].close()


@operation("rebase, with colliders for {} Bullet bodies", 50)
def _(game: Game, size: int) -> Work:
    colliders = game.world.attach_bullet(_balls(game, size))
    yield lambda: game.world.rebase((8, 0, 0))
    colliders.close()
    game.world.rebase((0, 0, 0))


@operation("block updates: {} grains fall for 10 steps", 500)
def _(game: Game, size: int) -> Work:
    def fall() -> None:
        world[0:side, 0:side, 20] = "sand"
        last = world.rules.steps + 10
        while world.rules.steps < last:
            game.tick()

    world, side = game.world, side_of(size, 2)
    world.rules.falling("sand")
    yield fall
    world.rules.remove("sand")
    world[0:side, 0:side, 0:21] = "air"
    world.history.clear()


@operation("block updates: schedule and run {} ticks", 300)
def _(game: Game, size: int) -> Work:
    def run() -> None:
        for place in places:
            rules.schedule(place)
        while len(called) < len(places):
            game.tick()

    rules, called, places = game.world.rules, [], [(i % 60, i // 60, -1) for i in range(size)]
    rules.on_tick("stone", lambda *voxel: called.append(voxel))
    yield run
    rules.remove("stone")


@operation("block updates: 10 steps of random ticks", covers_world=True)
def _(game: Game, size: int) -> Work:
    def run() -> None:
        last = rules.steps + 10
        while rules.steps < last:
            game.tick()

    rules = game.world.rules
    rules.on_random_tick("moss", lambda x, y, z: None)
    yield run
    rules.remove("moss")
