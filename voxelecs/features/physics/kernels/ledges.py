"""Moving a box that must not leave a ledge."""

from __future__ import annotations

from voxelecs.features.physics.kernels.grid import Grid, Vector, added, floor, pick, replaced, scaled, sign_of
from voxelecs.features.physics.kernels.sweep import PROBE, slide_from, supported
from voxelecs.jit.decorators import helper, inline

# A move is checked after each part of at most this share of the box's width. So no speed takes a box over a
# gap that is wider than itself by more than that.
_STRIDE = 0.25


@inline
def is_over_ground(grid: Grid, lo: Vector, hi: Vector, up: int, drop: float) -> bool:
    """Whether a box has ground at most `drop` below it."""
    return supported(grid, lo, hi, up, drop + PROBE)


@inline
def has_foothold(grid: Grid, lo: Vector, hi: Vector, up: int, drop: float) -> bool:
    """`is_over_ground`, by so wide a margin that no rounding of its position can change the answer."""
    inset = replaced((PROBE, PROBE, PROBE), up >> 1, 0.0)
    return is_over_ground(grid, added(lo, inset), added(hi, scaled(inset, -1.0)), up, drop)


@helper
def move(
    grid: Grid, lo: Vector, hi: Vector, motion: Vector, step: float, up: int, standing: bool, drop: float
) -> tuple[Vector, int, int]:
    """`slide_from`, and unless `drop` is negative, stopping where the ground falls away by more than that.

    Returns the offset, a bit for each axis on which a block stopped the box, and one for each on which a
    ledge did.
    """
    upright = up >> 1
    first, second = int(upright == 0), 2 - int(upright == 2)
    longest = max(abs(pick(motion, first)), abs(pick(motion, second)))
    parts = 1 if drop < 0 else floor(longest / (_STRIDE * (pick(hi, first) - pick(lo, first)))) + 1
    offset, stride, blocked, at_ledge = (0.0, 0.0, 0.0), scaled(motion, 1 / parts), 0, 0
    for _ in range(parts):
        low, high = added(lo, offset), added(hi, offset)
        for refused in range(4):  # go along both level axes; else along the first, the second, or neither
            attempt = replaced(stride, second, 0.0) if refused & 1 else stride
            attempt = replaced(attempt, first, 0.0) if refused & 2 else attempt
            made, stopped = slide_from(grid, low, high, attempt, step, up, standing)
            rise = pick(made, upright) * sign_of(up)
            if drop < 0 or (pick(made, first) == 0 and pick(made, second) == 0):
                break
            if has_foothold(grid, added(low, made), added(high, made), up, max(drop + min(rise, 0.0), 0.0)):
                break
        for axis in range(3):
            at_ledge |= int(pick(attempt, axis) != pick(stride, axis)) << axis
            if axis != upright:
                stride = replaced(stride, axis, 0.0 if stopped >> axis & 1 else pick(attempt, axis))
        offset, blocked, step = added(offset, made), blocked | stopped, step - max(rise, 0.0)
        if pick(stride, first) == 0 and pick(stride, second) == 0 and stopped >> upright & 1:
            break
    return offset, blocked, at_ledge
