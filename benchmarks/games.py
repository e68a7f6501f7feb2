"""A stand-in for a game: a frame loop at 60 ticks a second, and worlds to run in it."""

from __future__ import annotations

import contextlib
import functools
import gc
import time
from collections.abc import Callable, Iterator
from typing import Any

import voxelecs
from voxelecs import ThreadPoolManager, Viewer, VoxelWorld

FRAME = 1 / 60
SEEDS = (7, 1, 42, 2024, 99)


@functools.cache
def offscreen_base() -> Any:
    from voxelecs.cli.windows import open_base

    return open_base((64, 64), onscreen=False, opengl=True)


@contextlib.contextmanager
def world_with_viewer(
    seed: int, threads: int = 1, attached: bool = True, **options: Any
) -> Iterator[tuple[VoxelWorld, Viewer]]:
    """Terrain with a viewer above the origin. An attached world uploads its nodes, but no frame is drawn."""
    gc.collect()
    with ThreadPoolManager(threads) as pool, VoxelWorld(seed=seed, pool=pool, **options) as world:
        if attached:
            world.attach(offscreen_base(), viewer=False)
        yield world, world.add_viewer((0, 0, 60))


def sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.perf_counter(), 0))


def spin_until(moment: float) -> None:
    """Run Python, and so hold the GIL, as a game's own logic does."""
    while time.perf_counter() < moment:
        sum(range(200))


def frames(rest: Callable[[float], None] = sleep_until) -> Iterator[float]:
    """Tick for ever, yielding each tick's seconds before the rest of its frame."""
    while True:
        start = time.perf_counter()
        voxelecs.tick(FRAME)
        yield time.perf_counter() - start
        rest(start + FRAME)


def seconds_to_load(world: VoxelWorld, rest: Callable[[float], None] = sleep_until) -> float:
    start = time.perf_counter()
    for _ in frames(rest):
        if world.settled:
            break
    return time.perf_counter() - start


def height_above(world: VoxelWorld, x: int, y: int) -> int:
    """A height to fly at. From inside the ground every cave counts as visible, and is meshed."""
    return max(world.generator.height_at(x, y, world.seed) + 30, 60)
