"""Whole-array operations on lists of cells."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import VOLUME_LIMIT, Voxel

Cells = NDArray[np.int32]
Indices = NDArray[np.uint16]

# Below this many empty voxels for each cell, filling a grid is quicker than sorting.
_GRID_RATIO = 32


def tight_box(cells: Cells) -> tuple[Voxel, Voxel]:
    """Return the smallest box that holds the cells, `hi` excluded."""
    if len(cells) == 0:
        return (0, 0, 0), (0, 0, 0)
    # A column at a time is several times faster than `axis=0` on rows of three.
    x0, y0, z0 = (int(column.min()) for column in cells.T)
    x1, y1, z1 = (int(column.max()) + 1 for column in cells.T)
    return (x0, y0, z0), (x1, y1, z1)


def extent(lo: Voxel, hi: Voxel) -> Voxel:
    """Return a box's size."""
    return hi[0] - lo[0], hi[1] - lo[1], hi[2] - lo[2]


def encloses(box: tuple[Voxel, Voxel], cells: Cells) -> bool:
    """Say whether every cell lies in the box."""
    lo, hi = tight_box(cells)
    return len(cells) == 0 or all(box[0][i] <= lo[i] and hi[i] <= box[1][i] for i in range(3))


def flat_index(cells: Cells, lo: Voxel, size: Voxel) -> NDArray[np.int64]:
    """Return each cell's place in a C-ordered array over a box."""
    index = np.zeros(len(cells), np.int64)
    for axis in range(3):
        index *= size[axis]
        index += cells[:, axis]
        index -= lo[axis]
    return index


def filled_cells(grid: NDArray[Any], lo: Voxel = (0, 0, 0)) -> tuple[Cells, NDArray[Any]]:
    """Return the cells of a 3D array that are not 0, sorted by (x, y, z), and their values."""
    filled = grid != 0
    cells = np.empty((np.count_nonzero(filled), 3), np.int32)
    for axis, length in enumerate(grid.shape):
        line = np.arange(lo[axis], lo[axis] + length, dtype=np.int32)
        shape = [length if other == axis else 1 for other in range(3)]
        cells[:, axis] = np.broadcast_to(line.reshape(shape), grid.shape)[filled]
    return cells, grid[filled]


def last_of_each(cells: Cells, values: NDArray[Any]) -> tuple[Cells, NDArray[Any]]:
    """Return the distinct cells, sorted by (x, y, z), each with its last value. No value may be 0."""
    if len(cells) == 0:
        return cells, values
    lo, hi = tight_box(cells)
    size = extent(lo, hi)
    volume = math.prod(size)
    if volume <= min(_GRID_RATIO * len(cells), VOLUME_LIMIT):
        grid = np.zeros(size, values.dtype)
        grid.reshape(-1)[flat_index(cells, lo, size)] = values
        return filled_cells(grid, lo)
    if volume < 2**62:
        order = np.argsort(flat_index(cells, lo, size), kind="stable")
    else:
        order = np.lexsort(cells.T[::-1])
    cells = cells[order]
    last = np.append(_differs_from_next(cells), True)
    return cells[last], values[order[last]]


def group_by_tile(tiles: NDArray[Any]) -> Iterator[tuple[Voxel, NDArray[np.intp]]]:
    """Yield each distinct row of an (N, 3) array, with the numbers of the rows that equal it."""
    if len(tiles):
        order = np.lexsort(tiles.T[::-1])
        for rows in np.split(order, np.flatnonzero(_differs_from_next(tiles[order])) + 1):
            x, y, z = tiles[rows[0]].tolist()
            yield (x, y, z), rows


def used_values(values: NDArray[Any]) -> NDArray[np.intp]:
    """Return the distinct values of a uint8 or uint16 array in order, without sorting or widening it."""
    seen = np.zeros(1 << 16, np.bool_)
    seen[values] = True
    return np.flatnonzero(seen)


def _differs_from_next(rows: NDArray[Any]) -> NDArray[np.bool_]:
    differs: NDArray[np.bool_] = rows[1:, 0] != rows[:-1, 0]
    differs |= rows[1:, 1] != rows[:-1, 1]
    differs |= rows[1:, 2] != rows[:-1, 2]
    return differs
