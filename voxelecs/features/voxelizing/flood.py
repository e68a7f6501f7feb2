"""A flood fill of a bit grid, 64 voxels at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types

from voxelecs.features.voxelizing.bit_grids import GRID, Grid
from voxelecs.jit.bits import NONE, ONE
from voxelecs.jit.decorators import entry, inline

WALLS = types.uint64[:, :, :, ::1]
_TOP = np.uint64(63)


def flood(reached: Grid, blocked: Grid, walls: Grid) -> None:
    """Add to `reached` every voxel that can be got to from it, through faces and never into `blocked`.

    `walls` is a grid for each axis. A voxel that is set in it has a wall on its low side along that axis.
    """
    rows = reached.shape[0] * reached.shape[1]
    flood_rows(reached, blocked, walls, np.arange(rows, dtype=np.int32), np.ones(rows, np.bool_))


@inline
def _spread_up(seeds: np.uint64, enterable: np.uint64) -> np.uint64:
    for power in range(6):
        seeds |= enterable & seeds << np.uint64(1 << power)
        enterable &= enterable << np.uint64(1 << power)
    return seeds


@inline
def _spread_down(seeds: np.uint64, enterable: np.uint64) -> np.uint64:
    for power in range(6):
        seeds |= enterable & seeds >> np.uint64(1 << power)
        enterable &= enterable >> np.uint64(1 << power)
    return seeds


@inline
def _spread_in_row(reached: Any, blocked: Any, walls: Any, x: int, y: int) -> None:
    carry = NONE
    for word in range(reached.shape[2]):
        enterable = ~(blocked[x, y, word] | walls[2, x, y, word])
        reached[x, y, word] = _spread_up(reached[x, y, word] | carry & enterable, enterable)
        carry = reached[x, y, word] >> _TOP
    carry = NONE
    for word in range(reached.shape[2] - 1, -1, -1):
        free, wall = ~blocked[x, y, word], walls[2, x, y, word]
        reached[x, y, word] = _spread_down(reached[x, y, word] | carry & free, free & ~(wall >> ONE))
        carry = (reached[x, y, word] & ~wall) << _TOP


@entry(GRID, GRID, WALLS, types.int32[::1], types.boolean[::1])
def flood_rows(reached: Any, blocked: Any, walls: Any, queue: Any, is_queued: Any) -> None:
    """`queue` is a ring of the rows that may have more to give their neighbours. It starts with all."""
    nx, ny, words = reached.shape
    head, tail, waiting = 0, 0, len(queue)
    while waiting:
        row = queue[head]
        head, waiting, is_queued[row] = head + 1 if head + 1 < len(queue) else 0, waiting - 1, False
        x, y = divmod(row, ny)
        _spread_in_row(reached, blocked, walls, x, y)
        for side in range(4):
            axis, step = side >> 1, 2 * (side & 1) - 1
            i, j = x + step * (1 - axis), y + step * axis
            if not (0 <= i < nx and 0 <= j < ny):
                continue
            gained = NONE
            for word in range(words):
                closed = blocked[i, j, word] | walls[axis, max(x, i), max(y, j), word]
                new = reached[x, y, word] & ~(closed | reached[i, j, word])
                reached[i, j, word] |= new
                gained |= new
            if gained and not is_queued[i * ny + j]:
                queue[tail], is_queued[i * ny + j] = i * ny + j, True
                tail, waiting = tail + 1 if tail + 1 < len(queue) else 0, waiting + 1
