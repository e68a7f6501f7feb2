"""A route: one row of floats for each waypoint, which also describes the move that leads to it."""

from __future__ import annotations

import itertools
import math

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_SOLID
from voxelecs.features.physics.kernels.agent import is_wet, middle_of, opened_state
from voxelecs.features.physics.kernels.grid import CELL, GRID, Cell, Grid, block_in, common_chunk, wide
from voxelecs.features.physics.kernels.sweep import TOUCH
from voxelecs.jit.bits import address_of
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.linking import caller
from voxelecs.jit.references import reference_type
from voxelecs.storage.planes import MISSING

Route = NDArray[np.float64]

(
    X,  # the feet
    Y,
    Z,
    PEAK,  # the highest z of the feet during the move
    MOVE,  # the bits below
    SPEED,  # that for which the move was planned
    CHECKSUM,  # of the blocks around the move, when it was planned
    COLUMNS,
) = range(8)

JUMPS = 1  # when it meets a ledge
LEAPS = 2  # over a gap, from the start of the move
OPENS = 4  # it opens the doors around the move first
HANGS = 8  # it ends on a ladder or afloat
IN_LIQUID = 16
SWIMS = 32
ON_LADDER = 64
HAS_COSTS = 128  # so the checksum tells all blocks apart
FLOATS = 256  # a level swim by a body lower than a voxel, with room to be higher in it
FALLS = 512  # before its end
ON_SLOPE = 1024  # it ends on smooth ground
SLIDES = 2048  # it ends on smooth ground that is too steep, and so is in no route
MAY_HOP = 4096  # if smooth ground holds it up, at a steep patch too small for the search to have seen

HOP = 0.5  # how high that hop is
HEADROOM = 0.04  # above a jump's landing; a body that only just fits would miss the opening between two steps

GROUND_CHECKSUM = reference_type(GRID), CELL, CELL, types.int64
_ground_checksum = caller(*GROUND_CHECKSUM)


def voxels_of(route: Route, width: float) -> list[Cell]:
    """The voxels that a route passes. Feet that rest on a slab count as in the voxel above it.

    On smooth ground they count as in the lowest voxel whose centre is above them.
    """
    shift = 0.5 - middle_of(width)
    places = route[:, :3] + (shift, shift, 1 - TOUCH)
    places[route[:, MOVE].astype(np.int64) & ON_SLOPE != 0, 2] -= 0.5
    cells = np.floor(places).astype(np.int64)
    return [(x, y, z) for (x, y, z), _ in itertools.groupby(cells.tolist())]


def voxels_around_move(grid: Grid, move: Route, width: float, height: float) -> tuple[Cell, Cell]:
    """`voxels_around`, for Python. `move` is a waypoint and the one after it."""
    (x, y, z, *_), (i, j, k, peak, *_) = move.tolist()
    half, under = width / 2 - TOUCH, 1 + (grid.overhang > 0)
    first = math.floor(min(x, i) - half), math.floor(min(y, j) - half), math.ceil(min(z, k) - TOUCH) - under
    return first, (
        math.floor(max(x, i) + half),
        math.floor(max(y, j) + half),
        math.floor(peak + height - TOUCH),
    )


@stage
def checksum(
    grid: Grid, climbable: NDArray[np.bool_], opened: NDArray[np.uint16], first: Cell, last: Cell, move: int
) -> float:
    """A hash of what matters to a move in some voxels. Edits that only change their looks leave it alone."""
    handle, total = common_chunk(grid, first, last), 0
    for x in range(first[0], last[0] + 1):
        for y in range(first[1], last[1] + 1):
            for z in range(first[2], last[2] + 1):
                block = block_in(grid, handle, x, y, z)
                if move & OPENS and opened_state(opened, block):
                    block = opened_state(opened, block)
                value = block
                if block != MISSING and not move & HAS_COSTS:
                    shape = wide(grid.collision[block]) + 1 if grid.flags[block] & IS_SOLID else 0
                    value = 4 * shape + 2 * int(is_wet(grid, block)) + int(climbable[block])
                total = (total + value + 2) * 0x1E3779B97F4A7C15
    return float(total >> 12)


@inline
def ground_checksum(grid: Grid, address: int, first: Cell, last: Cell, scratch: NDArray[np.float64]) -> float:
    """What smooth ground adds to `checksum`. `address` is that of `ground.clearance.checksum`, or 0."""
    if address == 0:
        return 0.0
    _ground_checksum(address, (grid, first, last, address_of(scratch)))
    return float(scratch[0])
