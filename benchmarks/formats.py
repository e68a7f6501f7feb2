"""Reading and writing model files."""

from __future__ import annotations

import itertools
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, measure
from voxelecs import Empty, VoxelWorld
from voxelecs.blocks.registry import Blocks
from voxelecs.formats.cells import filled_cells
from voxelecs.formats.materials import imported_material
from voxelecs.formats.model import Model, assemble_model
from voxelecs.formats.vox import load_vox
from voxelecs.rendering.models import SUFFIXES, export_voxels


def hills(side: int, blocks: Blocks) -> np.ndarray:
    x, y, z = np.ogrid[:side, :side, : side // 2]
    depth = side // 4 + 10 * np.sin(x / 17) + 8 * np.cos(y / 11) - z
    layers = np.array([0, blocks["grass"], blocks["dirt"], blocks["stone"]], np.uint16)
    return layers[np.digitize(depth, (0, 1, 4))]


def varied_blocks(side: int) -> Model:
    """A cube of imported stairs, in 320 states."""
    woods = ["oak", "spruce", "birch", "jungle", "acacia", "dark_oak", "mangrove", "cherry"]
    corners = ["straight", "inner_left", "inner_right", "outer_left", "outer_right"]
    states = itertools.product(woods, ("north", "east", "south", "west"), ("top", "bottom"), corners)
    names = ["minecraft:{}_stairs[facing={},half={},shape={}]".format(*state) for state in states]
    numbers = np.random.default_rng(1).integers(1, len(names) + 1, (side,) * 3, np.uint16)
    return assemble_model(*filled_cells(numbers), lambda number: imported_material(names[number - 1]))


def paste_rows(repeats: int) -> Iterator[Row]:
    model, first, again = varied_blocks(20), [], []
    for _ in range(repeats):
        with VoxelWorld(Empty(), view_distance=32) as world:
            world.ready((0, 0, 0), (64, 32, 32), meshes=False).result()
            for x, samples in ((0, first), (32, again)):
                start = time.perf_counter()
                world.paste(model, (x, 0, 0), turns=1)
                samples.append((time.perf_counter() - start) * 1e3)
    yield Row("paste 8,000 imported blocks in 320 states that are new", first, "ms")
    yield Row("the same again", again, "ms")


def rows(quick: bool) -> Iterator[Row]:
    side, repeats = (96, 2) if quick else (256, 5)
    blocks = Blocks.default()
    voxels = hills(side, blocks)
    model = Model.from_array(voxels, blocks)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hills.vox")
        work = {f"export {s}": partial(export_voxels, path.with_suffix(s), voxels, blocks) for s in SUFFIXES}
        work["load_vox"] = partial(load_vox, path)
        work["array to model"] = partial(Model.from_array, voxels, blocks)
        work["model to array, turned"] = lambda: model.turned().to_array(blocks)
        for name, call in work.items():
            samples = [seconds * 1e3 for seconds in measure(call, repeats)]
            yield Row(f"{name}: hills of {len(model) / 1e6:.1f} million voxels", samples, "ms")
    yield from paste_rows(repeats)
