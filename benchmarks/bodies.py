"""Solid bodies against bodies that do not collide, and searches, rays and sensors among many. One core."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import esper
import numpy as np

from benchmarks.harness import Row, measure, ratios
from voxelecs import Body, Flat, ThreadPoolManager, VoxelWorld, tick

_SPACING = 0.9  # voxels between bodies that are 0.6 wide, so they cover 44% of the floor
_TURN_EVERY = 60  # ticks


class Crowd:
    """Bodies in a walled square. Each walks in a random direction, which changes every second."""

    def __init__(
        self, world: VoxelWorld, count: int, mixed: bool = False, smooth: bool = False, **options: Any
    ) -> None:
        """With `mixed`, every other body is from 1/64 to 0.6 wide, and a plate of 64 lies on their heads.

        With `smooth`, the floor is rolling smooth ground.
        """
        self.world, self._rng, self._ticks = world, np.random.default_rng(0), 0
        self._context = esper.current_world
        columns = int(np.ceil(np.sqrt(count)))
        side = self.side = int(np.ceil(columns * _SPACING))
        world[-1 : side + 1, -1 : side + 1, 0:3] = "stone"
        world[0:side, 0:side, 0:3] = "air"
        if smooth:
            x, y, z = np.ogrid[0:side, 0:side, -5:3]
            density = np.clip((np.sin(x / 3) * np.cos(y / 4) - 1.5 - z) / 2, -1, 1)
            world[0:side, 0:side, -5:3] = np.where(density > 0, world.blocks.ensure("smooth_stone"), 0)
            world.density[0:side, 0:side, -5:3] = density
        world.add_viewer((side / 2, side / 2, 0), side, meshes=False)
        world.settle()
        places = (np.array(np.divmod(np.arange(count), columns)).T + 0.5) * _SPACING
        self.bodies = [Body(world, (x, y, 0), **options) for x, y in places.tolist()]
        if mixed:
            for body in self.bodies[::2]:
                body.width = body.height = 2 ** self._rng.uniform(-6, -0.74)
            esper.create_entity(
                Body(world, (side / 2, side / 2, 1.8), width=64, height=0.1, gravity=0, solid=True)
            )
        self.entities = [esper.create_entity(body) for body in self.bodies]

    def tick(self) -> float:
        """The milliseconds of one step, with its Python. Time in which other processes run is left out."""
        for body in self.bodies[self._ticks % _TURN_EVERY :: _TURN_EVERY]:
            body.walk = (*self._rng.normal(0, 2, 2), 0)
        self._ticks += 1
        esper.switch_world(self._context)
        start = time.thread_time()
        tick(1 / 60)
        return 1e3 * (time.thread_time() - start)


@contextmanager
def _crowd(name: str, count: int, **options: Any) -> Iterator[Crowd]:
    """Each has an esper context of its own, so that it ticks alone."""
    esper.switch_world(name)
    with ThreadPoolManager(0) as pool, VoxelWorld(Flat(), pool=pool) as world:
        crowd = Crowd(world, count, **options)
        for _ in range(2 * _TURN_EVERY):
            crowd.tick()
        yield crowd


def rows(quick: bool) -> Iterator[Row]:
    repeats = 5 if quick else 15
    scenes = {
        "1,000 bodies that do not collide": (1000, {}),
        "1,000 solid bodies": (1000, {"solid": True}),
        "10,000 solid bodies": (10_000, {"solid": True}),
        "1,000 solid bodies from 1/64 to 64 wide": (1000, {"solid": True, "mixed": True}),
        "1,000 sensors": (1000, {"sensor": True}),
        "1,000 bodies on smooth ground": (1000, {"smooth": True}),
        "1,000 solid bodies on smooth ground": (1000, {"smooth": True, "solid": True}),
    }
    with ExitStack() as stack:
        crowds = {
            name: stack.enter_context(_crowd(name, n, **options)) for name, (n, options) in scenes.items()
        }
        times: dict[str, list[float]] = {name: [] for name in crowds}
        for _ in range(repeats):  # in turns, so that a slow spell of the machine affects all alike
            for name, crowd in crowds.items():
                times[name].append(float(np.median([crowd.tick() for _ in range(15)])))
        for name, crowd in crowds.items():
            contacts = crowd.world.bodies.contacts
            yield Row(f"a tick of {name}", times[name], "ms", f" {contacts:,} contacts" if contacts else "")
        plain, solid, many, *_ = times.values()
        yield Row("1,000 solid bodies / 1,000 that do not collide", ratios(solid, plain), "times")
        yield Row("10,000 solid bodies / 1,000 solid bodies", ratios(many, solid), "times")
        yield from _among_many(crowds["10,000 solid bodies"], repeats)
        yield _rays_at_smooth_ground(crowds["1,000 bodies on smooth ground"], repeats)


def _rays_at_smooth_ground(crowd: Crowd, repeats: int) -> Row:
    rng = np.random.default_rng(0)
    eyes, ways = rng.uniform(0, crowd.side, (10_000, 3)) * (1, 1, 0) + (0, 0, 1), rng.normal(size=(10_000, 3))
    seconds = measure(lambda: crowd.world.query.raycast_many(eyes, ways, 64), repeats)
    return Row("batched rays at smooth ground", [len(eyes) / s / 1e6 for s in seconds], "million/s")


def _among_many(crowd: Crowd, repeats: int) -> Iterator[Row]:
    crowd.tick()
    world, middle, rng = crowd.world, crowd.side / 2, np.random.default_rng(0)
    eye, corner = (middle, middle, 2.5), (middle - 2, middle - 2, 0)

    def come_and_go() -> None:
        esper.delete_entity(crowd.entities.pop(), immediate=True)
        crowd.entities.append(esper.create_entity(crowd.bodies[-1]))
        len(world.bodies)

    for name, call in (
        ("entities_near", lambda: world.entities_near(eye, 4)),
        ("entities_in", lambda: world.entities_in(corner, (middle + 2, middle + 2, 2))),
        ("a raycast that hits a body", lambda: world.raycast(eye, (1, 0.3, -0.1), 64, bodies=True)),
        ("noticing that nothing has changed", lambda: len(world.bodies)),
        ("noticing that an entity has come and gone", come_and_go),
    ):
        yield Row(f"{name}, among 10,000", [1e6 * each for each in measure(call, repeats, 50)], "µs")
    eyes = rng.uniform(0, crowd.side, (10_000, 3)) * (1, 1, 0) + (0, 0, 2.5)
    ways = rng.normal(size=eyes.shape)
    seconds = measure(lambda: world.query.raycast_many(eyes, ways, 64, bodies=True), repeats)
    yield Row("batched rays at blocks and 10,000 bodies", [len(eyes) / s / 1e6 for s in seconds], "million/s")
