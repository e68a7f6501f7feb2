"""Reads a box of a `Grid` into dense arrays, on any thread. Outside the world's bounds all is air."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.features.physics.kernels.grid import Grid
from voxelecs.storage.boxes import Box, chunk_box, chunks_in, overlap, shape_of
from voxelecs.storage.chunk_map import find_one
from voxelecs.storage.palette_chunk import unpack
from voxelecs.storage.planes import MISSING


def ids_in(grid: Grid, box: Box) -> tuple[NDArray[np.uint16], list[Box]]:
    """The ids, and the parts of the box that are not loaded, which are left as air."""
    ids, missing = np.zeros(shape_of(*box), np.uint16), []
    for handle, corner, (lo, hi) in _parts(grid, box):
        if handle == MISSING:
            missing.append((lo, hi))
        elif handle:
            unpack(handle, 1 << grid.shift, shape_of(corner, lo), shape_of(lo, hi), ids, shape_of(box[0], lo))
    return ids, missing


def magnitudes_in(grid: Grid, box: Box) -> NDArray[np.uint8]:
    from voxelecs.storage.density import FULL, unpack_magnitudes

    out, size = np.full(shape_of(*box), FULL, np.uint8), 1 << grid.shift
    for handle, corner, (lo, hi) in _parts(grid, box):
        unpack_magnitudes(handle, size, shape_of(corner, lo), shape_of(lo, hi), out, shape_of(box[0], lo))
    return out


def _parts(grid: Grid, box: Box) -> Iterator[tuple[int, Voxel, Box]]:
    """For each chunk: its handle, its corner, and the part of the box in it."""
    if (inside := overlap(box, (grid.lo, grid.hi))) is not None:
        for coord in chunks_in(*inside, grid.shift):
            whole = chunk_box(coord, grid.shift)
            yield find_one(grid.slots, *coord), whole[0], overlap(whole, inside) or whole
