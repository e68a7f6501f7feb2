"""Sets of voxels, at one bit each.

A grid is a uint64 array `[x, y, word]`, with z along the bits of a row from the lowest. It has a layer of
padding on all six sides, so voxel `(x, y, z)` is bit `z + 1` of row `[x + 1, y + 1]`.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.jit.bits import ONE, popcount
from voxelecs.jit.decorators import inline

Grid = NDArray[np.uint64]
GRID, WORDS = types.uint64[:, :, ::1], types.uint64[::1]
RANKS = types.int32[:, :, ::1]


def new_grid(shape: Voxel) -> Grid:
    """Return an empty grid for a box of this size."""
    return np.zeros((shape[0] + 2, shape[1] + 2, (shape[2] + 2 + 63) // 64), np.uint64)


def count_of(grid: Grid) -> int:
    """Return how many voxels are set."""
    return int(np.bitwise_count(grid).sum(dtype=np.int64))


def ranks_of(grid: Grid) -> NDArray[np.int32]:
    """Return how many voxels come before each word, in the order of x, then y, then z."""
    counts = np.bitwise_count(grid)
    ranks: NDArray[np.int32] = np.cumsum(counts, dtype=np.int32).reshape(grid.shape) - counts
    return ranks


def dilated(grid: Grid) -> Grid:
    """Return a new grid with the voxels and their 26 neighbours."""
    grown: Grid = grid | grid << ONE | grid >> ONE
    grown[..., 1:] |= grid[..., :-1] >> np.uint64(63)
    grown[..., :-1] |= grid[..., 1:] << np.uint64(63)
    for rows in (grown, grown.swapaxes(0, 1)):
        rows[1:] |= rows[:-1]  # numpy reads overlapping operands before it writes
        rows[:-1] |= rows[1:]
    return grown


def shifted(grid: Grid, axis: int, step: int) -> Grid:
    """Return a new grid with each voxel moved by 1 or -1 along an axis. None may leave the padding."""
    if axis < 2:
        return np.roll(grid, step, axis)
    carried, top = np.roll(grid, step, 2), np.uint64(63)
    moved: Grid = grid << ONE | carried >> top if step > 0 else grid >> ONE | carried << top
    return moved


def strides_of(grid: Grid) -> Voxel:
    """Return how many bits apart neighbours are along each axis, in the flattened grid."""
    return 64 * grid.shape[2] * grid.shape[1], 64 * grid.shape[2], 1


@inline
def bit_in_word(index: int) -> np.uint64:
    return ONE << np.uint64(index & 63)


@inline
def is_set(grid: Any, x: int, y: int, z: int) -> bool:
    return bool(grid[x + 1, y + 1, (z + 1) >> 6] & bit_in_word(z + 1))


@inline
def rank_of(grid: Any, ranks: Any, x: int, y: int, z: int) -> int:
    """How many voxels of the grid come before this one."""
    word = (z + 1) >> 6
    return int(ranks[x + 1, y + 1, word] + popcount(grid[x + 1, y + 1, word] & (bit_in_word(z + 1) - ONE)))
