"""The mesher on hills, caves and a sphere, and what gathering and light add to it on real terrain."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Row, measure
from voxelecs.blocks.registry import Blocks
from voxelecs.generation.terrain import Terrain
from voxelecs.meshing.batch import mesh_batch
from voxelecs.meshing.detail import simplify
from voxelecs.meshing.lighting.sky import SkyBatch, clear_masks
from voxelecs.meshing.voxels import mesh_voxels
from voxelecs.storage.palette_chunk import PaletteChunk

STONE, DIRT, GRASS = 1, 2, 3
Voxels = NDArray[np.uint16]


def waves(rng: np.random.Generator, side: int, axes: int, wavelength: float) -> NDArray[np.float64]:
    """A smooth random field of unit variance, with a third as much at a third of the wavelength."""
    grid = np.indices((side,) * axes, sparse=True)
    field = np.zeros((side,) * axes)
    for scale in (1, 3):
        for _ in range(8):
            direction = rng.normal(size=axes)
            direction *= 2 * np.pi * scale / wavelength / np.linalg.norm(direction)
            field += (
                np.sin(sum(d * at for d, at in zip(direction, grid, strict=True)) + rng.uniform(0, 7)) / scale
            )
    return field / field.std()


def hills(seed: int, side: int = 64) -> Voxels:
    depth = np.rint(side / 2 + 6 * waves(np.random.default_rng(seed), side, 2, 64))[..., None] - np.arange(
        side
    )
    return np.select([depth > 4, depth > 1, depth > 0], [STONE, DIRT, GRASS]).astype(np.uint16)


def caves(seed: int, side: int = 64) -> Voxels:
    rng = np.random.default_rng(seed)
    rock = np.where(waves(rng, side, 3, 48) > 0.8, DIRT, STONE)
    return (rock * (waves(rng, side, 3, 48) < 0.5)).astype(np.uint16)


def sphere(seed: int, side: int = 64) -> Voxels:
    centre = side / 2 - np.random.default_rng(seed).random((3, 1, 1, 1))
    return (np.linalg.norm(np.indices((side,) * 3) - centre, axis=0) < side / 2 - 2).astype(np.uint16)


SCENES: dict[str, Callable[[int], Voxels]] = {"hills": hills, "caves": caves, "sphere": sphere}


class Landscape:
    """Packed chunks of `Terrain`, with the handles and the sky of those in the middle that have faces."""

    def __init__(
        self, blocks: Blocks, seed: int, width: int, size: int = 64, terrain: Terrain | None = None
    ) -> None:
        terrain = terrain or Terrain()
        levels = range(-192 // size, terrain.sky_top // size + 2)
        coords = np.array(list(itertools.product(range(-1, width + 1), range(-1, width + 1), levels)))
        self._chunks = terrain.bound_to(blocks, seed).chunks(coords * size, size)
        handles = np.array([chunk.handle for chunk in self._chunks])
        clear = clear_masks(handles, coords, np.full(len(coords), 4), size, blocks.tables, terrain.sky_top)
        shape = (width + 2, width + 2, len(levels))
        handles, clear = handles.reshape(shape), clear.reshape(*shape, 64)

        middles = np.argwhere(np.ones((width, width, len(levels) - 2))) + 1
        around = np.array(
            [handles[x - 1 : x + 2, y - 1 : y + 2, z - 1 : z + 2].ravel() for x, y, z in middles]
        )
        above = [
            np.bitwise_and.reduce(clear[x - 1 : x + 2, y - 1 : y + 2, z + 2 :], axis=2) for x, y, z in middles
        ]
        seen = [mesh is not None for mesh in mesh_batch(around, size, blocks.tables)]
        self.handles = around[seen]
        self.sky = SkyBatch(
            (middles + coords[0])[seen], np.array(above)[seen, np.newaxis], terrain.sky_top, False
        )


def house(blocks: Blocks, roof: tuple[str, str]) -> Voxels:
    """A 64³ chunk of ground with a lit house of 16 by 16 on it. `roof` has the blocks of its two slopes."""
    voxels = np.zeros((64, 64, 64), np.uint16)
    voxels[:, :, :20], voxels[24:40, 24:40, 20:25] = GRASS, blocks["brick"]
    voxels[25:39, 25:39, 20:25], voxels[32, 32, 20] = 0, blocks["lamp"]
    for rise in range(8):
        voxels[[24, 39], 24 + rise : 40 - rise, 25 + rise] = blocks["brick"]
        voxels[23:41, [24 + rise, 39 - rise], 25 + rise] = [blocks[name] for name in roof]
    return voxels


def lake(blocks: Blocks, liquid: str) -> Voxels:
    voxels = hills(0)
    voxels[:, :, :36][voxels[:, :, :36] == 0] = blocks[liquid]
    return voxels


def _lit_alone(voxels: Voxels, blocks: Blocks) -> Callable[[], object]:
    """A call that lights and meshes one chunk, which lies on stone under an open sky."""
    chunk, handles = PaletteChunk.from_dense(voxels), np.tile([STONE, 0, 0], (1, 9))
    sky = SkyBatch(np.zeros((1, 3), np.int64), np.full((1, 1, 3, 3, 64), 2**64 - 1, np.uint64), 256, False)

    def run() -> object:
        handles[0, 13] = chunk.handle
        return mesh_batch(handles, 64, blocks.tables, sky=sky)

    return run


def rows(quick: bool) -> Iterator[Row]:
    blocks = Blocks.default()
    repeats = 3 if quick else 15
    for name, scene in SCENES.items():
        # Taking turns keeps the processor from learning one scene's branches.
        cubes = [scene(seed) for seed in range(2 if quick else 6)]
        for occlusion in (True, False):
            turns = itertools.cycle(cubes)
            seconds = measure(
                lambda turns=turns, occlusion=occlusion: mesh_voxels(next(turns), blocks, occlusion),
                repeats,
                4 * len(cubes),
            )
            label = f"mesh_voxels, 62³ {name}, {'with' if occlusion else 'without'} occlusion"
            yield Row(label, [1e6 * sample for sample in seconds], "µs")

    land = Landscape(blocks, seed=7, width=2 if quick else 4)
    run = partial(mesh_batch, land.handles, 64, blocks.tables)
    unlit, lit = measure(run, repeats), measure(partial(run, sky=land.sky), repeats)
    for label, seconds in (("unlit", unlit), ("lit", lit)):
        yield Row(
            f"gather and mesh a 64³ chunk of Terrain, {label}",
            [1e6 * s / len(land.handles) for s in seconds],
            "µs",
        )
    yield Row("lit chunk over unlit chunk", [a / b for a, b in zip(lit, unlit, strict=True)], "times")

    meshes = run(sky=land.sky)
    seconds = measure(partial(simplify, meshes, blocks.tables), repeats)
    yield Row("simplify and pack such a chunk's mesh", [1e6 * s / len(meshes) for s in seconds], "µs")
    forms = zip(meshes, simplify(meshes, blocks.tables), strict=True)
    kept = sum((mesh if form is None else form.mesh).quad_count for mesh, form in forms)
    yield Row("the quads that it keeps", [100 * kept / sum(mesh.quad_count for mesh in meshes)], "%")

    blocks.add("murky_water", kind="liquid", absorb=(2, 1, 1))
    built = {
        "a house with a roof of planks": house(blocks, ("planks", "planks")),
        "a house with a roof of stairs": house(blocks, ("stairs", "stairs@180")),
        "a lake": lake(blocks, "water"),
        "a lake that absorbs light": lake(blocks, "murky_water"),
    }
    for name, voxels in built.items():
        seconds = measure(_lit_alone(voxels, blocks), repeats, 8)
        yield Row(f"light and mesh a 64³ chunk with {name}", [1e6 * sample for sample in seconds], "µs")
