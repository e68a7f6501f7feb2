"""Kernels over the cells of level-of-detail (LOD) tiles. A cell is one block id for step³ voxels."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_OPAQUE
from voxelecs.checks import Voxel
from voxelecs.jit.decorators import entry, inline
from voxelecs.storage.boxes import Box
from voxelecs.storage.palette_chunk import DENSE, TRIPLE
from voxelecs.storage.planes import voxel_at
from voxelecs.storage.row_kernels import Bytes, Rows

Cells = NDArray[np.uint16]
_I = types.int64


@inline
def _edited_cell(edited: int, generated: int, n: int, corner: int, side: int, cell: int) -> int:
    """A cell's id with edits applied. `cell` is its id without them.

    `edited` and `generated` are handles of the chunk with and without its edits. The cell covers the side³
    voxels that start at index `corner`.
    """
    built = dug = filled = newest = 0
    for i in range(side):
        for j in range(side):
            for k in range(side):
                index = corner + (i * n + j) * n + k
                block = voxel_at(edited, index)
                filled += block != 0
                if block != voxel_at(generated, index):
                    built += block != 0
                    dug += block == 0
                    newest = block if block else newest
    # Half a layer of placed blocks fills the cell, or thin things such as towers and roads would vanish.
    if 2 * built >= side * side:
        return newest
    return 0 if 2 * dug >= side * side and 2 * filled < side * side * side else cell


@entry(_I, _I, _I, _I, TRIPLE, DENSE)
def apply_edits(edited: int, generated: int, n: int, step: int, at: Voxel, cells: Cells) -> None:
    """Apply one chunk's edits to the cells that it covers, the first of which is `cells[at]`."""
    side = min(step, n)
    for i in range(max(-at[0], 0), min(n // side, cells.shape[0] - at[0])):
        for j in range(max(-at[1], 0), min(n // side, cells.shape[1] - at[1])):
            for k in range(max(-at[2], 0), min(n // side, cells.shape[2] - at[2])):
                x, y, z = at[0] + i, at[1] + j, at[2] + k
                block = _edited_cell(edited, generated, n, ((i * n + j) * n + k) * side, side, cells[x, y, z])
                if block or step <= n:  # one hollow chunk does not empty a larger cell
                    cells[x, y, z] = block


@inline
def _open_pair(cube: Cells, flags: Bytes, outer: Voxel, inner: Voxel) -> None:
    if flags[cube[outer]] & flags[cube[inner]] & IS_OPAQUE:
        cube[outer] = 0


@entry(DENSE, types.int64[:, ::1], types.uint8[::1], types.uint16[:, :, :, ::1], types.int64[::1])
def cut_tiles(cells: Cells, corners: Rows, flags: Bytes, cubes: Cells, kept: Rows) -> int:
    """Copy the padded cube at each corner to `cubes`, unless it is all air or all opaque.

    Where ground runs through a side of a cube, the padding is made air, so that the tile gets a skirt there.
    Each tile is then a closed solid, and leaves no crack beside a neighbour of another level of detail.
    Returns how many were copied; `kept` lists them.
    """
    side, count = cubes.shape[1], 0
    for tile in range(len(corners)):
        cube = cubes[count]
        x, y, z = corners[tile, 0], corners[tile, 1], corners[tile, 2]
        anything, opaque = 0, IS_OPAQUE
        for i in range(side):
            for j in range(side):
                for k in range(side):
                    cube[i, j, k] = cells[x + i, y + j, z + k]
                    anything |= cube[i, j, k]
                for k in range(side * (opaque != 0)):
                    opaque &= flags[cube[i, j, k]]
        if opaque or not anything:
            continue
        for u in range(1, side - 1):
            for v in range(1, side - 1):
                for outer, inner in ((0, 1), (side - 1, side - 2)):
                    _open_pair(cube, flags, (outer, u, v), (inner, u, v))
                    _open_pair(cube, flags, (u, outer, v), (u, inner, v))
                    _open_pair(cube, flags, (u, v, outer), (u, v, inner))
        kept[count] = tile
        count += 1
    return count


@entry(types.UniTuple(TRIPLE, 2), types.float64[:, ::1], nogil=False)
def nearest_gap(box: Box, eyes: NDArray[np.float64]) -> float:
    """The distance from a box to the nearest of (N, 3) points; infinite if there is none."""
    (lo, hi), least = box, np.inf
    for i in range(len(eyes)):
        square = 0.0
        for axis in range(3):
            square += max(lo[axis] - eyes[i, axis], eyes[i, axis] - hi[axis], 0.0) ** 2
        least = min(least, square)
    return float(np.sqrt(least))
