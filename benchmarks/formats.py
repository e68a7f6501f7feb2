"""Reading and writing model files."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, measure
from voxelecs.blocks.registry import Blocks
from voxelecs.formats.model import Model
from voxelecs.formats.vox import load_vox
from voxelecs.rendering.models import SUFFIXES, export_voxels


def hills(side: int, blocks: Blocks) -> np.ndarray:
    x, y, z = np.ogrid[:side, :side, : side // 2]
    depth = side // 4 + 10 * np.sin(x / 17) + 8 * np.cos(y / 11) - z
    layers = np.array([0, blocks["grass"], blocks["dirt"], blocks["stone"]], np.uint16)
    return layers[np.digitize(depth, (0, 1, 4))]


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
