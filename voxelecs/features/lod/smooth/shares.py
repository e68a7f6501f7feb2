"""Converts between a cell's density and its *share*: the part of its volume that is filled, from 0 to 1.

Shares can be added up over voxels, and densities cannot. For level ground the two convert exactly.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_OPAQUE, RIGID, SMOOTH
from voxelecs.features.lod.cells import Cells
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.operations import get, put
from voxelecs.storage.density import FULL, LEVELS_PER_CELL, MAGNITUDES, Magnitudes
from voxelecs.storage.palette_chunk import DENSE
from voxelecs.storage.row_kernels import Bytes

FARTHEST = 1.5  # in cells: the greatest distance that a cell's share and its neighbours' can tell
SUBSAMPLES = 8  # in a cell, for a generator that gives no density

Shares = NDArray[np.float32]
SHARES = types.float32[:, :, ::1]
_BYTES = types.uint8[::1]


@inline
def share_of(flags: Bytes, surface: Bytes, block: int, magnitude: int) -> float:
    """The share of a cell or a voxel."""
    half = 0.5 if get(surface, block) == RIGID else min(magnitude / LEVELS_PER_CELL, 0.5)
    return 0.5 + half if get(flags, block) & IS_OPAQUE else 0.5 - half


@inline
def neighbour_of(cells: NDArray[np.generic], x: int, y: int, z: int, direction: int) -> int:
    """The flat index of the cell beside another in a direction, or its own at the array's side."""
    (width, depth, height), axis, sign = cells.shape, direction >> 1, 1 - 2 * (direction & 1)
    x, y = min(max(x + sign * (axis == 0), 0), width - 1), min(max(y + sign * (axis == 1), 0), depth - 1)
    return int((x * depth + y) * height + min(max(z + sign * (axis == 2), 0), height - 1))


@stage
def distance_at(shares: Shares, x: int, y: int, z: int) -> float:
    """How far a cell's middle is from the surface, in cells. A full or empty cell asks its neighbours."""
    share, nearest = float(shares[x, y, z]), 1.0
    if 0 < share < 1:
        return abs(share - 0.5)
    for direction in range(6):
        other = float(shares.flat[neighbour_of(shares, x, y, z, direction)])
        nearest = min(nearest, 1 - abs(other - share))
    return 0.5 + nearest


@inline
def magnitude_for(distance: float) -> int:
    return FULL if distance >= FARTHEST else int(distance * LEVELS_PER_CELL + 0.5)


@entry(DENSE, _BYTES, _BYTES, SHARES, DENSE, DENSE)
def add_subsample(
    sample: Cells, flags: Bytes, surface: Bytes, shares: Shares, solid: Cells, hollow: Cells
) -> None:
    """Counts one voxel of each cell. They come from the lowest up.

    `solid` keeps the highest opaque block, and `hollow` the lowest liquid. All three begin as zeros.
    """
    flat = shares.reshape(shares.size)
    for cell in range(sample.size):
        block = get(sample, cell)
        if get(flags, block) & IS_OPAQUE:
            flat[cell] += 1 / SUBSAMPLES
            put(solid, cell, block)
        elif not (get(surface, block) or get(hollow, cell)):
            put(hollow, cell, block)


@entry(SHARES, DENSE, DENSE, _BYTES, DENSE, MAGNITUDES, types.int64)
def take_subsamples(
    shares: Shares,
    solid: Cells,
    hollow: Cells,
    surface: Bytes,
    cells: Cells,
    magnitudes: Magnitudes,
    first: int,
) -> None:
    """Shapes the ground in the layers of `cells` from `first` up, from the results of `add_subsample`."""
    for x in range(shares.shape[0]):
        for y in range(shares.shape[1]):
            for z in range(shares.shape[2]):
                kind, share = get(surface, cells[x, y, first + z]), shares[x, y, z]
                # A cube gives way where its top is smooth, or rock would show through the soil on it.
                is_topped = get(surface, solid[x, y, z]) == SMOOTH
                if is_topped and share > 0.5:
                    cells[x, y, first + z] = solid[x, y, z]
                elif kind == SMOOTH and share <= 0.5:
                    cells[x, y, first + z] = hollow[x, y, z]
                magnitudes[x, y, first + z] = magnitude_for(distance_at(shares, x, y, z))
