"""Where a hull can stand on smooth ground, what it can step over, and how it gets out of the ground."""

from __future__ import annotations

import math

from voxelecs.features.physics.kernels.grid import Grid, along, sign_of
from voxelecs.features.physics.kernels.ground.crossings import is_inside
from voxelecs.features.physics.kernels.ground.impact import (
    ZERO,
    Impact,
    meet,
    meet_blocks,
    meet_ground,
    world_box,
)
from voxelecs.features.physics.kernels.ground.patch import Patch, to_world
from voxelecs.features.physics.kernels.ground.surface import unit
from voxelecs.features.physics.kernels.sweep import PROBE, SHALLOW, step_up
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.vectors import Vector, added, dot, scaled

_LONGEST_STRIDE = 1.5  # voxels; how far ahead the top of a bank is looked for
_UNDER_A_CEILING = 0.6  # the share of its headroom that a step uses, so as to pass under an uneven ceiling
_WAYS, _LIFTS = 10, 32  # the directions and distances at which a way out of the ground is looked for
_LONGEST_LIFT = 4 / 3  # in one step, as a multiple of the hull's size


@inline
def steepest(patch: Patch) -> float:
    """The gradient of the steepest ground that the hull can stand on."""
    return math.sqrt(1 - patch.least_rise * patch.least_rise) / patch.least_rise


@stage
def step_over(grid: Grid, patch: Patch, at: Vector, normal: Vector, step: float) -> float:
    """The lift that takes a hull over the steep ground that it touches; 0 if that rises beyond `step`."""
    uphill, hull = unit((-normal[0], -normal[1], 0.0)), patch.hull
    if step <= 0 or normal[2] < -0.1 or uphill == ZERO:
        return 0.0
    headroom = meet(grid, patch, at, (0.0, 0.0, step)).time
    lift = step if headroom > 1 else step * headroom * _UNDER_A_CEILING
    stride = min(max(step / steepest(patch), 1.5 * max(hull.half_x, hull.half_y)) + 0.05, _LONGEST_STRIDE)
    above = added(at, (0.0, 0.0, lift))
    ahead = min(meet(grid, patch, above, scaled(uphill, stride)).time, 1.0)
    if min(lift, ahead * stride) < SHALLOW:
        return 0.0
    below = meet(grid, patch, added(above, scaled(uphill, ahead * stride)), (0.0, 0.0, PROBE - lift))
    if below.time > 1:
        return lift if ahead == 1 else 0.0
    return lift if below.normal[2] >= patch.least_rise or dot(below.normal, uphill) > 0 else 0.0


@stage
def holds(grid: Grid, patch: Patch, at: Vector, fall: Vector, impact: Impact, step: float) -> bool:
    """Whether the `impact` of a fall leaves a hull standing: on gentle ground, or within a step of some."""
    if impact.time > 1 or impact.normal[2] >= patch.least_rise:
        return impact.time <= 1
    return step_over(grid, patch, added(at, scaled(fall, impact.time)), impact.normal, step) > 0


@stage
def step_onto_block(grid: Grid, patch: Patch, at: Vector, side: Vector, under: Vector, step: float) -> float:
    """The lift that takes a hull onto the block whose `side` it touches, from ground of normal `under`; or 0.

    The step is measured from the ground at the block, which on a slope is above the hull's feet.
    """
    hull, (lo, hi) = patch.hull, world_box(patch, at)
    sunk = (hull.half_x * under[0] * side[0] + hull.half_y * under[1] * side[1]) / under[2]
    most = step + min(max(sunk, 0.0), hull.taper)
    rise = step_up(grid, lo, hi, to_world(scaled(side, -PROBE), patch.up), patch.up, most, True)
    return rise if rise > 0 and meet_ground(grid, patch, at, (0.0, 0.0, rise)).time > 1 else 0.0


@stage
def is_buried(grid: Grid, patch: Patch, at: Vector) -> bool:
    """Whether the middle of the hull is under the surface."""
    lo, hi = world_box(patch, at)
    return is_inside(grid, grid.surface, scaled(added(lo, hi), 0.5))


@inline
def _way(k: int) -> Vector:
    """Up; to each side; down; and to each side and up, for a floor that curves into a wall."""
    side = k - 1 if k < 6 else k - 6
    if k % 5 == 0:
        return 0.0, 0.0, -0.5 if k else 1.0
    return added(along(side >> 1, sign_of(side) / 2), (0.0, 0.0, 0.0 if k < 6 else 0.3))


@stage
def way_out(grid: Grid, patch: Patch) -> tuple[Vector, bool]:
    """The nearest free place for a hull that is in the ground, and whether it has to stay buried for now.

    Up is tried twice as far as the other ways, and down only while the hull's middle is free. With no place
    in reach, a buried hull rises. One that is only squeezed stays where it is, and can walk out.
    """
    hull, buried = patch.hull, is_buried(grid, patch, ZERO)
    longest = _LONGEST_LIFT * max(max(hull.height, 1.0), 2 * max(hull.half_x, hull.half_y))
    for attempt in range(_WAYS * (_LIFTS + 1)):
        way, distance = attempt % _WAYS, max(attempt // _WAYS * longest / _LIFTS, SHALLOW / 8)
        place = scaled(_way(way), distance)
        if (place[2] < 0 and (buried or distance > hull.height)) or is_buried(grid, patch, place):
            continue
        if (
            not meet_ground(grid, patch, place, ZERO).overlaps
            and meet_blocks(grid, patch, ZERO, place).time > 1
        ):
            back = min(meet_ground(grid, patch, place, scaled(place, -1.0)).time, 1.0)
            return scaled(place, 1 - back), False
    rise = longest * min(meet_blocks(grid, patch, ZERO, (0.0, 0.0, longest)).time, 1.0) if buried else 0.0
    return (0.0, 0.0, rise), buried
