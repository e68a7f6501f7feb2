"""Moving a hull over smooth ground and among the blocks on it, in a patch's local axes.

On ground that it can stand on, a hull keeps the level part of its motion and follows the surface up and down.
Steeper ground is a wall that it can slide down, but that never lifts it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from voxelecs.features.physics.kernels.grid import Grid
from voxelecs.features.physics.kernels.ground.footing import holds, steepest, step_onto_block, step_over
from voxelecs.features.physics.kernels.ground.impact import GLANCING, ZERO, Impact, meet
from voxelecs.features.physics.kernels.ground.patch import Patch
from voxelecs.features.physics.kernels.ground.surface import unit
from voxelecs.features.physics.kernels.ground_link import BRUSHED
from voxelecs.features.physics.kernels.sweep import PROBE, TOUCH
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.vectors import Vector, added, cross, dot, scaled

UP, LANDED = (0.0, 0.0, 1.0), 4  # the latter is the bit for z in `Slide.blocked`

_MOST_CONTACTS = 32
_MOST_STALLS = 4  # contacts in a row that allow no motion; after that the hull is in a corner
_FACING = 0.38  # a wall holds a hull back on the axes along which its normal has this much


class Slide(NamedTuple):
    """Where a motion ended.

    Attributes:
        at: The feet.
        pace: The whole motion, as the contacts have turned it.
        blocked: As in `Answer.outcome`, for the local axes.
        normal: That of the last smooth ground that it ran into, or zero.
        lifted: How far it stepped up.
    """

    at: Vector
    pace: Vector
    blocked: int
    normal: Vector
    lifted: float


@inline
def _following(pace: Vector, floor: Vector) -> Vector:
    """A motion with the z that keeps it on a floor."""
    return pace[0], pace[1], -(floor[0] * pace[0] + floor[1] * pace[1]) / floor[2]


@inline
def _clipped(pace: Vector, normal: Vector) -> Vector:
    return added(pace, scaled(normal, -min(dot(pace, normal), 0.0)))


@inline
def _off_a_wall(pace: Vector, normal: Vector) -> Vector:
    """A motion in the air, turned along a plane that is no floor. It gains no height from that."""
    if normal[2] > 0:
        out = unit((normal[0], normal[1], 0.0))
        excess = -dot(pace, out) - max(pace[2], 0.0) * normal[2] / dot(normal, out)
        pace = added(pace, scaled(out, max(excess, 0.0)))
    return _clipped(pace, normal)


@stage
def _in_a_crease(
    pace: Vector, wish: Vector, one: Vector, other: Vector, least_rise: float
) -> tuple[Vector, Vector]:
    """A motion along the line in which two walls meet; and if that is a floor, its normal."""
    line = unit(cross(one, other))
    floor, flat = unit(added(UP, scaled(line, -line[2]))), unit((line[0], line[1], 0.0))
    is_between = dot(cross(one, floor), line) > 0 and dot(cross(floor, other), line) > 0
    if wish[2] < 0 and is_between and floor[2] >= least_rise:
        return _following(scaled(flat, dot(wish, flat)), floor), floor
    pace, most = scaled(line, dot(pace, line)), max(wish[2], 0.0)
    return scaled(pace, most / pace[2]) if pace[2] > most + GLANCING else pace, ZERO


@inline
def _held_back(impact: Impact, wall: Vector) -> int:
    """The bits of `Slide.blocked` for a wall or a ceiling."""
    normal = wall if impact.ground else impact.normal
    bits = int(abs(normal[0]) > _FACING) | int(abs(normal[1]) > _FACING) << 1 | int(normal[2] < -_FACING) << 2
    return bits << BRUSHED if impact.ground else bits


@stage
def _advance(grid: Grid, patch: Patch, at: Vector, wish: Vector, floor: Vector, step: float) -> Slide:
    """Go from contact to contact. `floor` is the normal of what the hull stands on, or zero."""
    pace = wish if floor == ZERO or wish[2] >= 0 else _following(wish, floor)
    left, lifted, stalls, blocked, wall, met = 1.0, 0.0, 0, 0, ZERO, ZERO
    for _ in range(_MOST_CONTACTS):
        motion = scaled(pace, left)
        impact = meet(grid, patch, at, motion) if motion != ZERO else Impact(math.inf, ZERO, 0, False)
        time, normal = min(impact.time, 1.0), impact.normal
        at, left = added(at, scaled(motion, time)), left * (1 - time)
        if impact.time > 1:
            break
        stalls = stalls + 1 if dot(motion, motion) * time * time <= TOUCH * TOUCH else 0
        if stalls >= _MOST_STALLS:
            blocked |= (int(wish[0] != 0) | int(wish[1] != 0) << 1) << BRUSHED
            if floor != ZERO or (wish[0] == 0 and wish[1] == 0):
                floor, pace = UP if wish[2] < 0 else floor, ZERO
                break
            pace = wish = 0.0, 0.0, wish[2]
            stalls, wall = 0, ZERO
        elif normal[2] >= patch.least_rise:
            met = normal if impact.ground and floor == ZERO else met
            floor, pace = normal, _following(pace, normal)
        elif floor != ZERO:
            lift = 0.0
            if wish[2] <= 0 and impact.ground:
                lift = step_over(grid, patch, at, normal, step - lifted)
            elif wish[2] <= 0 and normal[2] == 0:
                lift = step_onto_block(grid, patch, at, normal, floor, step - lifted)
            if lift > 0:
                at, lifted, floor, pace = added(at, scaled(UP, lift)), lifted + lift, UP, _following(pace, UP)
                continue
            # The level direction in which a hull that keeps to the floor leaves this wall.
            out = unit(added(normal, scaled(floor, -normal[2] / floor[2])))
            pace = _following(_clipped((pace[0], pace[1], 0.0), out), floor)
            pace = ZERO if dot(pace, wall) < -GLANCING else pace
            wall, met, blocked = normal, out if impact.ground else met, blocked | _held_back(impact, out)
        elif wish[2] < 0 and impact.ground and not stalls and step_over(grid, patch, at, normal, step) > 0:
            floor, pace, met = UP, _following(pace, UP), normal  # it has landed just below the top of a bank
        else:
            turned = _off_a_wall(pace, normal)
            if dot(turned, wall) < -GLANCING:
                turned, floor = _in_a_crease(pace, wish, wall, normal, patch.least_rise)
            pace, wall, met = turned, normal, normal if impact.ground else met
            blocked |= _held_back(impact, normal)
    if floor != ZERO:  # a slope must not throw it into the air
        pace, blocked = (pace[0], pace[1], wish[2]), blocked | LANDED * int(wish[2] < 0)
    return Slide(at, pace, blocked, met, lifted)


@inline
def farthest_drop(patch: Patch, motion: Vector) -> float:
    """How far below a walking hull the ground can be after it has passed over a crest."""
    return 2 * max(steepest(patch), 1.0) * math.sqrt(motion[0] ** 2 + motion[1] ** 2) + PROBE


@stage
def slide(
    grid: Grid, patch: Patch, at: Vector, wish: Vector, floor: Vector, step: float, clings: bool
) -> Slide:
    """Make a short motion. If the hull `clings` and has walked, it is then set down on the ground."""
    made = _advance(grid, patch, at, wish, floor, step)
    has_walked = made.at[0] != at[0] or made.at[1] != at[1] or made.lifted > 0
    if not (made.blocked & LANDED and wish[2] < 0 and has_walked and (clings or made.lifted > 0)):
        return made
    near = farthest_drop(patch, wish) + made.lifted
    fall = 0.0, 0.0, -near - min(step, patch.hull.taper)  # a box that leaves a block has its feet that high
    impact = meet(grid, patch, made.at, fall)
    depth = -fall[2] * impact.time
    if not ((impact.ground or depth <= near) and holds(grid, patch, made.at, fall, impact, step)):
        depth = min(depth, made.lifted) if impact.ground else 0.0
    return Slide(added(made.at, (0.0, 0.0, -depth)), made.pace, made.blocked, made.normal, made.lifted)
