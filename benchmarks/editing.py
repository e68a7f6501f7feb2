"""Reading and writing a world, beside the same work on a numpy array."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import Row, measure
from voxelecs import EditRecord, Terrain, VoxelWorld

BOXES = {"aligned": (0, 0, 0), "across 8 chunks": (-30, -21, -40)}


def fills(world: VoxelWorld, repeats: int) -> Iterator[Row]:
    """Each fill starts from terrain, and so changes every chunk that it touches."""
    array = np.zeros((128, 128, 128), np.uint16)
    for name, corner in BOXES.items():
        box: Any = tuple(slice(part, part + 64) for part in corner)
        inside = tuple(slice(part + 64, part + 128) for part in corner)
        plain = [s * 1e3 for s in measure(partial(array.__setitem__, inside, 3), repeats, 10)]
        yield Row(f"numpy: fill 64³, {name}", plain, "ms")
        write, mirrored = partial(world.__setitem__, box), np.ascontiguousarray(world[box][::-1])
        samples = timed(world, partial(write, "brick"), repeats)
        yield Row(f"fill 64³, {name}", samples, "ms")
        yield Row(f"write a 64³ array, {name}", timed(world, partial(write, mirrored), repeats), "ms")
        yield Row(
            f"read 64³, {name}", [s * 1e3 for s in measure(partial(world.__getitem__, box), repeats)], "ms"
        )


def timed(world: VoxelWorld, edit: Callable[[], object], repeats: int) -> list[float]:
    """Milliseconds for an edit, which is undone after each run."""

    def once() -> float:
        start = time.perf_counter()
        edit()
        seconds = time.perf_counter() - start
        if not world.undo():
            raise RuntimeError("the edit changed nothing")
        return seconds * 1e3

    return [once() for _ in range(repeats + 1)][1:]


def voxels(world: VoxelWorld, repeats: int) -> Iterator[Row]:
    places = list(itertools.product(range(4, 24), repeat=3))
    blocks = itertools.cycle((1, 2))

    def read(target: Any) -> None:
        for x, y, z in places:
            target[x, y, z]

    def write(target: Any) -> None:
        block = next(blocks)
        for x, y, z in places:
            target[x, y, z] = block

    def batched(target: Any) -> None:
        with target.batch():
            write(target)

    array, points = np.zeros((64, 64, 64), np.uint16), np.array(places)
    loops: dict[str, Callable[[], object]] = {
        "numpy: read a[x, y, z]": partial(read, array),
        "numpy: write a[x, y, z]": partial(write, array),
        "write world[x, y, z], with undo": partial(write, world),
        "write world[x, y, z], in a batch": partial(batched, world),
        "read world[x, y, z]": partial(read, world),
        "set_many, a voxel": lambda: world.set_many(points, next(blocks)),
    }
    for name, work in loops.items():
        yield Row(name, [s * 1e6 / len(places) for s in measure(work, repeats)], "µs")


def brushes(world: VoxelWorld, repeats: int) -> Iterator[Row]:
    for radius in (3, 30):
        dig = partial(world.edit.sphere, (0, 0, 0), radius, "glass")
        yield Row(f"sphere of radius {radius}, across 8 chunks", timed(world, dig, repeats), "ms")
    records: list[EditRecord] = []
    world.on_edit.connect(records.append)
    world[0, 0, 0] = "lamp"
    world.edit.sphere((0, 0, 0), 30, "glass")
    world.settle()
    for name, record in zip(("one voxel", "a sphere of radius 30"), records, strict=True):
        yield Row(f"record of {name}", [len(record.to_bytes())], "bytes")


def rows(quick: bool) -> Iterator[Row]:
    repeats = 5 if quick else 21
    with VoxelWorld(Terrain(), seed=7) as world:
        world[-64:64, -64:64, -64:64]
        for part in (fills, voxels, brushes):
            yield from part(world, repeats)
