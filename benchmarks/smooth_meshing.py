"""`mesh_smooth` on hills, caves and a sphere, and the smooth mesher in a world's batches."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Row, measure, ratios
from benchmarks.meshing import Landscape, waves
from voxelecs import Blocks, Terrain, mesh_smooth
from voxelecs.meshing.batch import mesh_batch

Density = NDArray[np.float32]


def _clipped(field: NDArray[np.float64]) -> Density:
    return np.clip(field, -1, 1).astype(np.float32)


def hills(seed: int, side: int = 64) -> Density:
    heights = side / 2 + 6 * waves(np.random.default_rng(seed), side, 2, 64)
    return _clipped((heights[..., None] - np.arange(side)) / 2)


def caves(seed: int, side: int = 64) -> Density:
    return _clipped(0.5 - waves(np.random.default_rng(seed), side, 3, 48))


def sphere(seed: int, side: int = 64) -> Density:
    centre = side / 2 - np.random.default_rng(seed).random((3, 1, 1, 1))
    return _clipped((side / 2 - 3 - np.linalg.norm(np.indices((side,) * 3) - centre, axis=0)) / 2)


SCENES: dict[str, Callable[[int], Density]] = {"hills": hills, "caves": caves, "sphere": sphere}


def rows(quick: bool) -> Iterator[Row]:
    repeats = 3 if quick else 15
    for name, scene in SCENES.items():
        # Taking turns keeps the processor from learning one scene's branches.
        cubes = [scene(seed) for seed in range(2 if quick else 6)]
        turns = map(mesh_smooth, itertools.cycle(cubes))
        seconds = measure(partial(next, turns), repeats, 4 * len(cubes))
        triangles = sum(mesh_smooth(cube).triangle_count for cube in cubes) // len(cubes)
        yield Row(f"mesh_smooth, 64³ {name}", [1e6 * s for s in seconds], "µs", f" {triangles:,} triangles")

    times, sizes = {}, {}
    for smooth in (False, True):
        blocks = Blocks.default()
        land = Landscape(blocks, seed=7, width=2 if quick else 4, terrain=Terrain(smooth=smooth))
        run = partial(mesh_batch, land.handles, 64, blocks.tables, sky=land.sky)
        times[smooth], sizes[smooth] = measure(run, repeats), sum(mesh.nbytes for mesh in run() if mesh)
    label = "gather, light and mesh a 64³ chunk of smooth Terrain"
    yield Row(label, [1e6 * seconds / len(land.handles) for seconds in times[True]], "µs")
    yield Row("its time over that of blocky Terrain", ratios(times[True], times[False]), "times")
    yield Row("its meshes' memory over that of blocky Terrain", [sizes[True] / sizes[False]], "times")
