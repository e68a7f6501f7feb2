"""Chunks a second from each generator, and what a game's kernel costs against the same code built in."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numba
import numpy as np

from benchmarks.harness import Row, measure
from voxelecs import Blocks, Flat, Generator, Heightmap, Planet, Region, Terrain, kernel, noise
from voxelecs.generation.bound import BoundGenerator
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.storage.planes import pack_words

SIZE = 64
BATCH = 16


def hills(out, region):
    heights = np.empty((out.shape[0], out.shape[1]), np.float32)
    noise.fractal2(heights, region.x, region.y, 1 / 80, region.seed, region.step)
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(out.shape[2]):
                depth = 40 * heights[i, j] - (region.z + k * region.step)
                if depth > 0:
                    out[i, j, k] = 1 if depth > 3 else 2


def smooth_hills(out, region, density):
    heights = np.empty((out.shape[0], out.shape[1]), np.float32)
    noise.fractal2(heights, region.x, region.y, 1 / 80, region.seed, region.step)
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(out.shape[2]):
                density[i, j, k] = (40 * heights[i, j] - (region.z + k * region.step + 0.5)) / 2


def rows(quick: bool) -> Iterator[Row]:
    repeats, side = (3, 2) if quick else (7, 4)
    blocks = Blocks.default()
    samples = np.empty((256, 256), np.float32)
    noise.fractal2(samples, 0, 0, 1 / 40, 0)
    generators = {
        "Terrain": Terrain(),
        "Smooth Terrain": Terrain(smooth=True),
        "Planet": Planet(128),
        "Heightmap": Heightmap(samples, scale=2, height=60, repeat=True),
        "Smooth Heightmap": Heightmap(samples, scale=2, height=60, repeat=True, smooth=True),
        "Flat": Flat(7),
        "a game's kernel": Generator(kernel(hills)),
        "a game's smooth kernel": Generator(kernel(smooth_hills), smooth=True),
    }
    for name, generator in generators.items():
        rates = []
        for seed in range(repeats):
            bound = generator.bound_to(blocks, seed)
            origins = _mixed_chunks(bound, side)
            rates.append(len(origins) / measure(partial(_generate, bound, origins), 1)[0])
        yield Row(
            f"{name}: mixed 64³ chunks generated and packed",
            rates,
            "a second",
        )

    bound = Terrain().bound_to(blocks, 1)
    for step in (4, 64):
        origins = _mixed_chunks(bound, side, step)
        times = measure(partial(_generate, bound, origins, step), repeats)
        yield Row(f"Terrain: far tiles at step {step}", [len(origins) / t for t in times], "a second")

    bound = generators["a game's kernel"].bound_to(blocks, 1)
    origins = _mixed_chunks(bound, side)
    built_in = partial(_built_in(), origins)
    assert (built_in()[0].dense(SIZE) == _generate(bound, origins)[0].dense(SIZE)).all()
    ratios = [
        min(measure(partial(_generate, bound, origins), 3)) / min(measure(built_in, 3))
        for _ in range(repeats)
    ]
    yield Row("A game's kernel against the same code built in", ratios, "times the time")


def _generate(bound: BoundGenerator, origins: np.ndarray, step: int = 1) -> list:
    return [
        chunk
        for n in range(0, len(origins), BATCH)
        for chunk in bound.chunks(origins[n : n + BATCH], SIZE, step)
    ]


def _mixed_chunks(bound: BoundGenerator, side: int, step: int = 1) -> np.ndarray:
    origins = (np.argwhere(np.ones((side, side, 6))) - (side // 2, side // 2, 3)) * SIZE * step
    return origins[[chunk.words is not None for chunk in _generate(bound, origins, step)]]


def _built_in():
    """`hills` as the library would compile it: no bounds checks, no check of ids and a direct call."""
    fill = numba.njit(error_model="numpy")(hills)

    @numba.njit(nogil=True)
    def batch(out, origins, params):
        results = []
        for origin in origins:
            out.fill(0)
            fill(out, Region(origin[0], origin[1], origin[2], 1, 1, params))
            results.append(pack_words(out))
        return results

    out, params = np.empty((SIZE, SIZE, SIZE), np.uint16), Generator(hills).params
    return lambda origins: [PaletteChunk.from_words(words) for words in batch(out, origins, params)]
