"""Lists the voxels of a grid as a model's cells, and colours those inside the shell."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.features.voxelizing.bit_grids import GRID, Grid, ranks_of
from voxelecs.jit.bits import NONE, ONE, trailing_zeros
from voxelecs.jit.decorators import entry, inline, stage

# A key is `distance << 16 | colour`, so the least of some keys has the nearest colour.
_STEP = 1 << 16
_FAR = 1 << 30


def nearest_colors(shell: Grid, colors: NDArray[np.uint16], filled: Grid, count: int) -> NDArray[np.uint16]:
    """Return for each of the `count` voxels of `filled` the colour of the nearest in `shell`, by taxicab."""
    keys = np.full(count, _FAR, np.int32)
    shell_starts, filled_starts = (ranks_of(grid)[:, 0, 0].copy() for grid in (shell, filled))
    slabs = np.empty((2, shell.shape[1], 64 * shell.shape[2]), np.int32)
    spread_colors(shell, colors, filled, shell_starts, filled_starts, slabs, keys)
    return keys.astype(np.uint16)


@inline
def _first_run(word: np.uint64) -> tuple[int, int, np.uint64]:
    """Where a word's lowest run of set bits starts, its length, and the word without it."""
    start = trailing_zeros(word)
    return start, trailing_zeros(~(word >> np.uint64(start))), word & (word + (word & (NONE - word)))


@entry(GRID, types.int32[::1])
def list_cells(grid: Any, cells: Any) -> None:
    """Write x, y and z of each voxel, in that order of sorting."""
    done = 0
    for x in range(grid.shape[0]):
        for y in range(grid.shape[1]):
            for word in range(grid.shape[2]):
                left = grid[x, y, word]
                while left != NONE:
                    start, length, left = _first_run(left)
                    run, z = cells[done : done + 3 * length], 64 * word + start - 1
                    for k in range(length):
                        run[3 * k], run[3 * k + 1], run[3 * k + 2] = x - 1, y - 1, z + k
                    done += 3 * length


@inline
def _fill_between(run: Any, before: int, after: int) -> None:
    """Fill a run of keys from those just before and after it."""
    for k in range(len(run)):
        run[k] = min(np.int32(before + (k + 1) * _STEP), np.int32(after + (len(run) - k) * _STEP))


@inline
def _take_nearer(row: Any, neighbour: Any) -> None:
    for z in range(len(row)):
        row[z] = min(row[z], np.int32(neighbour[z] + _STEP))


@stage
def _spread_in_slab(shell: Any, colors: Any, slab: Any) -> None:
    """Give each voxel of one x the key of the nearest shell voxel with that x."""
    rank = 0
    for y in range(len(slab)):
        row, done, before = slab[y], 0, _FAR
        for word in range(shell.shape[1]):
            left = shell[y, word]
            while left != NONE:
                z, key = 64 * word + trailing_zeros(left), int(np.int64(colors[rank]))
                _fill_between(row[done:z], before, key)
                row[z], done, before, rank, left = key, z + 1, key, rank + 1, left & (left - ONE)
        _fill_between(row[done:], before, _FAR)
        if y:
            _take_nearer(row, slab[y - 1])
    for y in range(len(slab) - 2, -1, -1):
        _take_nearer(slab[y], slab[y + 1])


@stage
def _keep_nearer(filled: Any, slab: Any, keys: Any) -> None:
    done = 0
    for y in range(len(slab)):
        for word in range(filled.shape[1]):
            left = filled[y, word]
            while left != NONE:
                start, length, left = _first_run(left)
                run, found = keys[done : done + length], slab[y, 64 * word + start :]
                for k in range(length):
                    run[k] = min(run[k], found[k])
                done += length


@entry(
    GRID,
    types.uint16[::1],
    GRID,
    types.int32[::1],
    types.int32[::1],
    types.int32[:, :, ::1],
    types.int32[::1],
)
def spread_colors(
    shell: Any, colors: Any, filled: Any, shell_starts: Any, filled_starts: Any, slabs: Any, keys: Any
) -> None:
    """Sweep up x and then down, with two slabs of scratch memory. The starts are the first rank of each x."""
    for sweep in range(2):
        for step in range(len(shell)):
            x = len(shell) - 1 - step if sweep else step
            slab, previous = slabs[step & 1], slabs[1 - (step & 1)]
            _spread_in_slab(shell[x], colors[shell_starts[x] :], slab)
            for y in range(len(slab) if step else 0):
                _take_nearer(slab[y], previous[y])
            _keep_nearer(filled[x], slab, keys[filled_starts[x] :])
