"""How the kernels for blocks call `ground.mover`, by its address. A world of blocks never compiles it."""

from __future__ import annotations

from typing import NamedTuple

from numba import types

from voxelecs.features.physics.kernels.grid import GRID, VECTOR, Grid, floor
from voxelecs.jit.bits import floats_at
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.id_rows import stack_row
from voxelecs.jit.linking import caller
from voxelecs.jit.references import reference_type
from voxelecs.jit.vectors import Vector

# The bits of a request. With neither of the first two, the box slides.
FIND_SUPPORT = 1  # only find the ground that the motion ends on, if the box can stand there
FIND_CONTACT = 2  # only go as far as the first contact with anything
IS_BODY = 4  # it tapers to its feet, and is lifted out of the ground
IS_STANDING = 8  # it may step up from something that is not in the grid

NO_GROUND = -1  # in place of an outcome: no smooth ground is near enough to matter
BRUSHED = 3  # the first of an outcome's bits for the axes on which smooth ground held the box back

# The grid, the request, the box, the motion, the step height, up, the steepest slope in degrees that the box
# stands on, and the address of room for the ten numbers of an `Answer`.
ARGUMENTS = (
    reference_type(GRID),
    types.int64,
    VECTOR,
    VECTOR,
    VECTOR,
    types.float64,
    types.int64,
    types.float64,
    types.int64,
)
_call = caller(*ARGUMENTS)


class Answer(NamedTuple):
    """What a box met.

    Attributes:
        outcome: `NO_GROUND`; or for `FIND_SUPPORT` the ground's id; or a bit for each axis on which the box
            was stopped, and the `BRUSHED` bits.
        offset: How far it got.
        change: What smooth ground added to its motion, which its velocity should follow.
        normal: That of the smooth ground that it ran into, or zero.
    """

    outcome: int
    offset: Vector
    change: Vector
    normal: Vector


@inline
def blocked_axes(outcome: int) -> int:
    """A bit for each axis on which anything stopped a box or held it back."""
    return (outcome | outcome >> BRUSHED) & 7


@stage
def ask_ground(
    grid: Grid, request: int, lo: Vector, hi: Vector, motion: Vector, step: float, up: int, slope: float
) -> Answer:
    """`grid` must be a reference, and have a `ground_mover`."""
    address = stack_row()
    _call(grid.ground_mover, (grid, request, lo, hi, motion, step, up, slope, address))
    out = floats_at(address)
    return Answer(floor(out[0]), (out[1], out[2], out[3]), (out[4], out[5], out[6]), (out[7], out[8], out[9]))
