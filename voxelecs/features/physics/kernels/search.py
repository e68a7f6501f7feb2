"""Finding and counting blocks in a box or a sphere, 64 voxels at a time."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.features.physics.kernels.grid import CELL, GRID, VECTOR, WANTED, Cell, Grid, floor
from voxelecs.jit.bits import ALL, ONE, popcount, trailing_zeros
from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.jit.vectors import Vector
from voxelecs.storage.chunk_map import find_chunk
from voxelecs.storage.planes import MISSING, any_flag, is_packed, row_mask


class SearchArea(NamedTuple):
    """The voxels of a box whose centres are within `radius`, which may be infinite, of `center`."""

    lo: Cell
    hi: Cell
    center: Vector
    radius: float


AREA = types.NamedTuple((CELL, CELL, VECTOR, types.float64), SearchArea)


@inline
def _in_sphere(area: SearchArea, x: int, y: int, z: int) -> bool:
    dx, dy, dz = x + 0.5 - area.center[0], y + 0.5 - area.center[1], z + 0.5 - area.center[2]
    return dx * dx + dy * dy + dz * dz <= area.radius * area.radius


@inline
def _column_span(area: SearchArea, x: int, y: int, lo: int, hi: int) -> tuple[int, int]:
    """The part of `lo` to `hi` in a column that lies in the sphere."""
    if area.radius == math.inf:
        return lo, hi
    dx, dy = x + 0.5 - area.center[0], y + 0.5 - area.center[1]
    half = math.sqrt(max(area.radius * area.radius - dx * dx - dy * dy, 0.0))
    lo, hi = max(lo, floor(area.center[2] - half) - 1), min(hi, floor(area.center[2] + half) + 2)
    while lo < hi and not _in_sphere(area, x, y, lo):  # the square root is approximate; this is exact
        lo += 1
    while lo < hi and not _in_sphere(area, x, y, hi - 1):
        hi -= 1
    return lo, hi


@inline
def _scan_chunk(
    shift: int,
    handle: int,
    corner: Cell,
    wanted: NDArray[np.uint8],
    area: SearchArea,
    out: NDArray[np.int64],
    count: int,
) -> int:
    n, lo, hi = 1 << shift, area.lo, area.hi
    for x in range(max(lo[0], corner[0]), min(hi[0], corner[0] + n)):
        for y in range(max(lo[1], corner[1]), min(hi[1], corner[1] + n)):
            bottom, top = _column_span(area, x, y, max(lo[2], corner[2]), min(hi[2], corner[2] + n))
            if bottom >= top:
                continue
            index = ((((x - corner[0]) << shift) | (y - corner[1])) << shift) | (bottom - corner[2])
            word = row_mask(handle, index >> 6, wanted, 1) if is_packed(handle) else ALL
            word = (word >> np.uint64(index & 63)) & (ALL >> np.uint64(64 - (top - bottom)))
            while word and count < len(out):
                out[count, 0], out[count, 1], out[count, 2] = x, y, bottom + trailing_zeros(word)
                count += 1
                word &= word - ONE
            count += popcount(word)
    return count


@helper
def _scan(grid: Grid, wanted: NDArray[np.uint8], area: SearchArea, out: NDArray[np.int64]) -> int:
    """Count the wanted voxels, and list as many as fit in `out`."""
    shift, lo, hi = grid.shift, area.lo, area.hi
    count = 0
    for i in range(lo[0] >> shift, ((hi[0] - 1) >> shift) + 1):
        for j in range(lo[1] >> shift, ((hi[1] - 1) >> shift) + 1):
            for k in range(lo[2] >> shift, ((hi[2] - 1) >> shift) + 1):
                handle = find_chunk(grid.slots, i, j, k)
                if handle != MISSING and any_flag(handle, wanted, 1):
                    corner = (i << shift, j << shift, k << shift)
                    count = _scan_chunk(shift, handle, corner, wanted, area, out, count)
    return count


@entry(GRID, WANTED, AREA, types.int64[:, ::1], nogil=False)
def scan(grid: Grid, wanted: NDArray[np.uint8], area: SearchArea, out: NDArray[np.int64]) -> int:
    return _scan(grid, wanted, area, out)


@entry(GRID, WANTED, AREA, types.int64[:, ::1])
def scan_on_worker(grid: Grid, wanted: NDArray[np.uint8], area: SearchArea, out: NDArray[np.int64]) -> int:
    return _scan(grid, wanted, area, out)
