"""Saving and loading. The files are in the temporary folder, so its disk is the one measured."""

from __future__ import annotations

import itertools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Row
from voxelecs import Terrain, VoxelWorld, tick

SIZE = 64


def surface(world: VoxelWorld, count: int) -> list[tuple[int, int, int]]:
    """A voxel on the ground in each of `count` chunks."""
    side, terrain = int(np.ceil(count**0.5)), Terrain()
    columns = itertools.islice(itertools.product(range(32, side * SIZE, SIZE), repeat=2), count)
    return [(x, y, int(terrain.height_at(x, y, world.seed))) for x, y in columns]


def rates(folder: Path, count: int, repeats: int) -> Iterator[Row]:
    path, saving, loading = folder / "rates.db", [], []
    with VoxelWorld(Terrain(), seed=7, path=path) as world:
        places = surface(world, count)
        for place in places:
            world[place]
        for block in itertools.islice(itertools.cycle(("brick", "planks")), repeats):
            world.set_many(places, block)
            start = time.perf_counter()
            world.save().result()
            saving.append(count / (time.perf_counter() - start))
    for _ in range(repeats):
        with VoxelWorld(path=path) as world:
            start = time.perf_counter()
            for place in places:
                world[place]
            loading.append(count / (time.perf_counter() - start))
    yield Row(f"save {count} surface chunks of 64³, synced", saving, "chunks/s")
    yield Row(f"load {count} surface chunks of 64³", loading, "chunks/s")
    yield Row(
        "file size for a surface chunk of 64³ (524,288 unpacked)", [path.stat().st_size / count], "bytes"
    )


def autosave(folder: Path, count: int, saves: int) -> Iterator[Row]:
    """Ticks, 4 ms apart, from the one that starts each autosave to the one that tidies up after it."""
    with VoxelWorld(Terrain(), seed=7, path=folder / "autosave.db") as world:
        places, ticks = surface(world, count), []
        for place in places:
            world[place]
        for block in itertools.islice(itertools.cycle(("brick", "planks")), saves):
            world.saves.interval = None
            world.set_many(places, block)
            world.settle()
            world.saves.interval = 0
            while world.debug_info()["unsaved_chunks"]:
                start = time.perf_counter()
                tick(0.004)
                ticks.append((time.perf_counter() - start) * 1e3)
                time.sleep(0.004)
    name = f"tick during autosaves of {count} chunks"
    yield Row(f"{name}, 99th percentile", [float(np.percentile(ticks, 99))], "ms")
    yield Row(f"{name}, longest", [max(ticks)], "ms")


def scaling(folder: Path, count: int, repeats: int) -> Iterator[Row]:
    """The two files are measured by turns, so that a busy spell slows both."""
    paths = {n: folder / f"{n}.db" for n in (count, 10 * count)}
    rubble = np.random.default_rng(0).integers(1, 9, (12, 12, 12))
    for n, path in paths.items():
        with VoxelWorld(Terrain(), seed=7, path=path) as world:
            for i in range(n):
                x, y, z = i % 100 * SIZE, i // 100 * SIZE, 100 * SIZE
                world[x, y, z]
                world[x : x + 12, y : y + 12, z : z + 12] = rubble
    samples: dict[tuple[str, int], list[float]] = {}
    for turn, (n, path) in itertools.product(range(repeats), paths.items()):
        start = time.perf_counter()
        with VoxelWorld(path=path) as world:
            world[0, 0, 100 * SIZE]
            opened = time.perf_counter()
            world[0, 0, 100 * SIZE] = ("brick", "planks")[turn % 2]
            world.save().result()
            samples.setdefault(("save one edit", n), []).append((time.perf_counter() - opened) * 1e3)
        samples.setdefault(("open and read a voxel", n), []).append((opened - start) * 1e3)
    for what in ("open and read a voxel", "save one edit"):
        small = samples[what, count]
        yield Row(f"{what}, {count:,} chunks saved", small, "ms")
        large = samples[what, 10 * count]
        yield Row(f"{what}, {10 * count:,} chunks saved", large, "ms")


def rows(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from rates(folder, 100 if quick else 225, 3 if quick else 7)
        yield from autosave(folder, 100 if quick else 225, 5 if quick else 20)
        yield from scaling(folder, 200 if quick else 1000, 7 if quick else 21)
