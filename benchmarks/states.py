"""Edits in a world whose registry has blocks that connect, and blocks of two voxels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.editing import timed
from benchmarks.harness import Row
from voxelecs import Terrain, VoxelWorld


def rows(quick: bool) -> Iterator[Row]:
    repeats = 5 if quick else 21
    with VoxelWorld(Terrain(), seed=7) as world:
        world[-64:64, -64:64, -64:64]
        plain = partial(world.__setitem__, (30, 30, 50), "brick")
        yield _microseconds("write a plain voxel, with no such types", world, plain, repeats)
        world[8:20, 8, 50], world[8, 12, 50] = world.blocks.ensure("fence"), world.blocks.ensure("door")
        edits: dict[str, Callable[[], object]] = {
            "write a plain voxel in a chunk with fences": plain,
            "write a fence that joins another": partial(world.__setitem__, (20, 8, 50), "fence"),
            "open a door": partial(world.set_state, (8, 12, 50), open=True),
        }
        for name, edit in edits.items():
            yield _microseconds(name, world, edit, repeats)
        field = partial(world.__setitem__, np.s_[-32:32, -32:32, 55], "fence")
        yield Row("write 64 x 64 fences, across 4 chunks", timed(world, field, repeats), "ms")


def _microseconds(name: str, world: VoxelWorld, edit: Callable[[], object], repeats: int) -> Row:
    return Row(name, [1e3 * ms for ms in timed(world, edit, 10 * repeats)], "µs")
