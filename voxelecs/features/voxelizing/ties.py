"""Settles the voxels whose six rays are split evenly between inside and outside.

Under a hole that faces no axis, three rays leave by it. Taking those voxels for air would leave a pit as deep
as the hole is wide. So one is inside if it lies between inside voxels along a diagonal.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from voxelecs.features.voxelizing.bit_grids import GRID
from voxelecs.jit.bits import NONE, ONE
from voxelecs.jit.decorators import entry, stage

_DIAGONALS = (1, 1, 0), (1, -1, 0), (1, 0, 1), (1, 0, -1), (0, 1, 1), (0, 1, -1)
_TOP = np.uint64(63)


@stage
def _follow(inside: Any, ties: Any, dx: int, dy: int, dz: int, out: Any) -> None:
    """Fill `out` with the inside, and the ties that steps of `(dx, dy, dz)` through ties reach from it."""
    nx, ny, words = inside.shape
    for i in range(nx):
        for j in range(ny):
            x, y = i if dx >= 0 else nx - 1 - i, j if dy >= 0 else ny - 1 - j
            for word in range(words):
                before = NONE
                if ties[x, y, word]:  # never in the padding
                    row = out[x - dx, y - dy]
                    before = row[word]
                    if dz > 0:
                        before = before << ONE | (row[word - 1] >> _TOP if word else NONE)
                    elif dz < 0:
                        before = before >> ONE | (row[word + 1] << _TOP if word + 1 < words else NONE)
                out[x, y, word] = inside[x, y, word] | ties[x, y, word] & before


@entry(GRID, GRID, GRID, GRID)
def settle_ties(inside: Any, ties: Any, forwards: Any, backwards: Any) -> None:
    """Add to `inside`. The last two grids are scratch memory."""
    nx, ny, words = inside.shape
    for dx, dy, dz in _DIAGONALS:
        _follow(inside, ties, dx, dy, dz, forwards)
        _follow(inside, ties, -dx, -dy, -dz, backwards)
        for x in range(nx):
            for y in range(ny):
                for word in range(words):
                    inside[x, y, word] |= forwards[x, y, word] & backwards[x, y, word]
