"""Searches for paths, and whole ticks with 500 navigators on the default terrain, at 60 frames a second."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator

import esper
import numpy as np
from numpy.typing import NDArray

import voxelecs
from benchmarks.harness import Row, measure
from voxelecs import Body, ThreadPoolManager, VoxelWorld

NAVIGATORS, FRAME = 500, 1 / 60
_LIMIT = 20_000


def rows(quick: bool) -> Iterator[Row]:
    with ThreadPoolManager(1) as pool, VoxelWorld(seed=7, pool=pool) as world:
        x, y, z = world.spawn_point()
        world.add_viewer((x, y, z), 128, meshes=False)
        world.settle()
        rng = np.random.default_rng(0)
        above = rng.uniform(-48, 48, (1500, 3)) * (1, 1, 0) + np.array([x, y, z + 100])
        ground = world.query.raycast_many(above, (0, 0, -1), kinds="opaque")
        home, places = (int(x // 1), int(y // 1), int(z)), ground.voxels[ground.hit] + (0, 0, 1)
        yield from _searches(world, home, places, 3 if quick else 9)
        if hasattr(voxelecs, "Navigator"):  # the checkout of `--against` may be older
            trips = [
                (world.find_path(home, place), world.find_path(place, home)) for place in places.tolist()
            ]
            places = places[[bool(there.result() and back.result()) for there, back in trips]]
            for name, solid, chase in (
                ("wandering", False, False),
                ("solid, wandering", True, False),
                ("chasing", False, True),
            ):
                yield from _crowd(world, places, rng, name, solid, chase, 300 if quick else 1200)


def _searches(
    world: VoxelWorld, home: tuple[int, int, int], places: NDArray[np.int64], repeats: int
) -> Iterator[Row]:
    goals = [goal for goal in places[:40].tolist() if world.find_path(home, goal).result()]
    seconds = measure(lambda: [world.find_path(home, goal).result() for goal in goals], repeats)
    yield Row("a path of up to 48 voxels each way", [1e3 * each / len(goals) for each in seconds], "ms")
    x, y, z = home
    world[x, y, z + 39] = "stone"
    for name, options in (("straight", {}), ("with diagonals and jumps", {"diagonal": True, "jump": 2})):
        search = lambda: world.find_path(home, (x, y, z + 40), limit=_LIMIT, **options).result()  # noqa: B023, E731
        yield Row(
            f"giving up after {_LIMIT:,} places, {name}",
            [1e3 * each for each in measure(search, repeats)],
            "ms",
        )
    world.settle()


def _crowd(
    world: VoxelWorld,
    places: NDArray[np.int64],
    rng: np.random.Generator,
    name: str,
    solid: bool,
    chase: bool,
    frames: int,
) -> Iterator[Row]:
    """Each takes a new goal when it arrives or fails. A block is put down or taken away every six frames."""
    goals, ends = [tuple(place) for place in places.tolist()], []
    starts = rng.permutation(places)[np.arange(NAVIGATORS) % len(places)] + (0.5, 0.5, 0)
    legs = (world.find_path(*pair).result() for pair in itertools.pairwise(goals[:6]))
    trail, navigators = [voxel for leg in legs for voxel in leg or ()], {}  # that of the one who is chased
    for start in starts:
        navigator = voxelecs.Navigator(goals[rng.integers(len(goals))], within=2 * chase)
        navigators[esper.create_entity(Body(world, start, solid=solid), navigator)] = navigator

    def go_on(event: voxelecs.NavigationEvent) -> None:
        ends.append(event.reason)
        if not chase:
            navigators[event.entity].goal = goals[rng.integers(len(goals))]

    def play(frame: int) -> None:
        if frame % 6 == 0:
            x, y, z = goals[frame // 60 % len(goals)]
            world[x + 1, y, z] = "air" if frame % 12 else "stone"
        for navigator in navigators.values() if chase else ():
            navigator.goal = trail[frame // 15 % len(trail)]

    signals = world.navigation.on_arrived, world.navigation.on_failed
    for signal in signals:
        signal.connect(go_on)
    times, moving = _frames(play, frames, [esper.component_for_entity(entity, Body) for entity in navigators])
    for signal in signals:
        signal.disconnect(go_on)
    for entity in navigators:
        esper.delete_entity(entity, immediate=True)
    remark = f"  {moving:.0%} in motion, {ends.count(None)} arrived, {len(ends) - ends.count(None)} failed"
    yield Row(f"a tick with {NAVIGATORS} navigators, {name}: median", [np.median(times)], "ms", remark)
    yield Row(
        f"a tick with {NAVIGATORS} navigators, {name}: 99th percentile", [np.percentile(times, 99)], "ms"
    )


def _frames(play: Callable[[int], None], frames: int, bodies: list[Body]) -> tuple[list[float], float]:
    """The milliseconds of each tick, and the share of the bodies in motion. The rest of a frame is idle."""
    times, moving = [], []
    for frame in range(frames):
        play(frame)
        start = time.perf_counter()
        voxelecs.tick(FRAME)
        times.append(1e3 * (time.perf_counter() - start))
        if frame % 60 == 59:
            moving += [any(body.velocity) for body in bodies]
        time.sleep(max(start + FRAME - time.perf_counter(), 0))
    return times, float(np.mean(moving))
