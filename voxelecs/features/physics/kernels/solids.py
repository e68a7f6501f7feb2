"""The solid voxels of a small cube as a few large boxes, for a physics engine."""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_SOLID
from voxelecs.features.physics.kernels.grid import CELL, GRID, Cell, Grid, block_at
from voxelecs.jit.decorators import entry, inline
from voxelecs.storage.planes import MISSING

SIDE = 8  # it divides every chunk size


@inline
def _all_have(columns: NDArray[np.int64], x: int, y0: int, y1: int, run: int) -> bool:
    lacking = 0
    for y in range(y0, y1):
        lacking |= run & ~columns[x, y]
    return lacking == 0


@inline
def _put(out: NDArray[np.float32], count: int, box: tuple[float, float, float, float, float, float]) -> int:
    if count < len(out):
        for i in range(6):
            out[count, i] = box[i]
    return count + 1


@inline
def _merge(columns: NDArray[np.int64], out: NDArray[np.float32], count: int) -> int:
    """Grow each run of set bits along y and then x, and clear what it covers."""
    for x in range(SIDE):
        for y in range(SIDE):
            for z in range(SIDE):
                if columns[x, y] >> z & 1:
                    x1, y1, z1 = x + 1, y + 1, z + 1
                    while columns[x, y] >> z1 & 1:
                        z1 += 1
                    run = (1 << z1) - (1 << z)
                    while y1 < SIDE and _all_have(columns, x, y1, y1 + 1, run):
                        y1 += 1
                    while x1 < SIDE and _all_have(columns, x1, y, y1, run):
                        x1 += 1
                    for i in range(x, x1):
                        for j in range(y, y1):
                            columns[i, j] &= ~run
                    count = _put(out, count, (float(x), float(y), float(z), float(x1), float(y1), float(z1)))
    return count


@entry(GRID, CELL, types.int64[:, ::1], types.float32[:, ::1], nogil=False)
def solid_boxes(grid: Grid, corner: Cell, columns: NDArray[np.int64], out: NDArray[np.float32]) -> int:
    """How many boxes fill the cube at `corner`, or `MISSING`. `columns` is (SIDE, SIDE) scratch.

    As many as fit are written to `out`: low and high corner, measured from `corner`. Those of its
    top layer may reach above the cube.
    """
    count, boxes = 0, grid.boxes
    for x in range(SIDE):
        for y in range(SIDE):
            columns[x, y] = 0
            for z in range(SIDE):
                block = block_at(grid, corner[0] + x, corner[1] + y, corner[2] + z)
                if block == MISSING:
                    return MISSING
                shape = grid.collision[block]
                if grid.flags[block] & IS_SOLID and shape == 0:
                    columns[x, y] |= 1 << z
                elif grid.flags[block] & IS_SOLID:
                    for i in range(grid.box_start[shape], grid.box_start[shape + 1]):
                        x0, y0, z0 = x + boxes[i, 0], y + boxes[i, 1], z + boxes[i, 2]
                        count = _put(
                            out, count, (x0, y0, z0, x + boxes[i, 3], y + boxes[i, 4], z + boxes[i, 5])
                        )
    return _merge(columns, out, count)
