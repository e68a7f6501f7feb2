"""Moving a body's box among blocks and smooth ground, and keeping it from leaving a ledge.

`slope` is the body's `max_slope`.
"""

from __future__ import annotations

from typing import NamedTuple

from voxelecs.features.physics.kernels.grid import Grid, along, floor, pick, replaced, sign_of
from voxelecs.features.physics.kernels.ground_link import (
    FIND_SUPPORT,
    IS_BODY,
    IS_STANDING,
    NO_GROUND,
    Answer,
    ask_ground,
)
from voxelecs.features.physics.kernels.sweep import PROBE, slide_from, supported
from voxelecs.jit.decorators import helper, inline
from voxelecs.jit.vectors import Vector, added, scaled

# A move is checked after each part of at most this share of the box's width. So no speed takes a box over a
# gap that is wider than itself by more than that.
_STRIDE = 0.25
_SURE_STEP = 0.9  # on a steep bank, a foothold is no farther below the top than this share of a step


class Moved(NamedTuple):
    """How far a box got.

    Attributes:
        blocked: A bit for each axis on which a block stopped it, and the `BRUSHED` bits.
        at_ledge: A bit for each axis on which a ledge did.
        change: As in `Answer`; and so is `normal`.
    """

    offset: Vector
    blocked: int
    at_ledge: int
    change: Vector
    normal: Vector


@inline
def smooth_under(grid: Grid, lo: Vector, hi: Vector, up: int, drop: float, step: float, slope: float) -> int:
    """The id of the smooth ground that a body could stand on at most `drop` below it, or `NO_GROUND`."""
    if not grid.ground_mover:
        return NO_GROUND
    fall = along(up >> 1, -sign_of(up) * (drop + PROBE))
    return ask_ground(grid, FIND_SUPPORT | IS_BODY, lo, hi, fall, step, up, slope).outcome


@inline
def is_over_ground(
    grid: Grid, lo: Vector, hi: Vector, up: int, drop: float, step: float, slope: float
) -> bool:
    """Whether a box has ground at most `drop` below it."""
    is_over_block = supported(grid, lo, hi, up, drop + PROBE)
    return is_over_block or smooth_under(grid, lo, hi, up, drop, step, slope) != NO_GROUND


@inline
def has_foothold(grid: Grid, lo: Vector, hi: Vector, up: int, drop: float, step: float, slope: float) -> bool:
    """`is_over_ground`, by so wide a margin that no rounding of its position can change the answer."""
    inset = replaced((PROBE, PROBE, PROBE), up >> 1, 0.0)
    lo, hi = added(lo, inset), added(hi, scaled(inset, -1.0))
    return supported(grid, lo, hi, up, drop + PROBE) or (
        smooth_under(grid, lo, hi, up, drop, step * _SURE_STEP, slope) != NO_GROUND
        and smooth_under(grid, lo, hi, up, drop, step, slope) != NO_GROUND
    )


@inline
def _slide(
    grid: Grid, lo: Vector, hi: Vector, motion: Vector, step: float, up: int, standing: bool, slope: float
) -> Answer:
    if grid.ground_mover:
        answer = ask_ground(grid, IS_BODY | IS_STANDING * int(standing), lo, hi, motion, step, up, slope)
        if answer.outcome != NO_GROUND:
            return answer
    offset, blocked = slide_from(grid, lo, hi, motion, step, up, standing)
    return Answer(blocked, offset, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0))


@helper
def move(
    grid: Grid,
    lo: Vector,
    hi: Vector,
    motion: Vector,
    step: float,
    up: int,
    standing: bool,
    drop: float,
    slope: float,
) -> Moved:
    """`slide_from`, and unless `drop` is negative, stopping where the ground falls away by more than that."""
    upright = up >> 1
    first, second = int(upright == 0), 2 - int(upright == 2)
    longest = max(abs(pick(motion, first)), abs(pick(motion, second)))
    parts = 1 if drop < 0 else floor(longest / (_STRIDE * (pick(hi, first) - pick(lo, first)))) + 1
    offset, stride, blocked, at_ledge = (0.0, 0.0, 0.0), scaled(motion, 1 / parts), 0, 0
    change = normal = offset
    for _ in range(parts):
        low, high = added(lo, offset), added(hi, offset)
        for refused in range(4):  # go along both level axes; else along the first, the second, or neither
            attempt = replaced(stride, second, 0.0) if refused & 1 else stride
            attempt = replaced(attempt, first, 0.0) if refused & 2 else attempt
            stopped, made, change, normal = _slide(grid, low, high, attempt, step, up, standing, slope)
            rise = pick(made, upright) * sign_of(up)
            if drop < 0 or (pick(made, first) == 0 and pick(made, second) == 0):
                break
            below = max(drop + min(rise, 0.0), 0.0)
            if has_foothold(grid, added(low, made), added(high, made), up, below, drop, slope):
                break
        for axis in range(3):
            at_ledge |= int(pick(attempt, axis) != pick(stride, axis)) << axis
            if axis != upright:
                stride = replaced(stride, axis, 0.0 if stopped >> axis & 1 else pick(attempt, axis))
        offset, blocked, step = added(offset, made), blocked | stopped, step - max(rise, 0.0)
        if pick(stride, first) == 0 and pick(stride, second) == 0 and stopped >> upright & 1:
            break
    return Moved(offset, blocked, at_ledge, scaled(change, float(parts)), normal)
