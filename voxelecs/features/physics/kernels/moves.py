"""The moves of a path: walking, falling and jumping with an agent's box, among real collision boxes.

A place is the position of the feet. A body can make every move that these functions allow it: `steering`
carries them out, so a change to one needs the same change in the other.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from voxelecs.features.physics.kernels.agent import (
    LADDER,
    LADDER_TOP,
    OPENING,
    WET,
    Agent,
    Space,
    ceil,
    is_blocked,
    is_clear,
    is_hanging,
    is_standing,
    is_wet,
    opened_state,
    probe,
    space_at,
    voxels_around,
)
from voxelecs.features.physics.kernels.grid import Grid, Vector, block_at, wide
from voxelecs.features.physics.kernels.routes import FALLS, HANGS, HEADROOM, JUMPS, LEAPS
from voxelecs.features.physics.kernels.sweep import TOUCH, solid_rows
from voxelecs.jit.decorators import inline, stage

_PAST_EDGE = 2.0**-14  # of a move: how far past an edge the box is looked at
_LANDING_RISE = 0.6  # an agent that is no body can jump a gap onto a slab, but not onto a block
_SPARE_TIME = 2 / 60  # seconds that a jump must have left when it is over its landing


class End(NamedTuple):
    """Where a move ends.

    Attributes:
        cost: For each voxel of the move: infinite if it is blocked or barred, 0 if it ends in mid-air.
        peak: The highest z of the feet on the way.
        move: Bits from `routes`.
    """

    z: float
    cost: float
    peak: float
    move: int


@inline
def is_possible(end: End) -> bool:
    return 0 < end.cost < math.inf


@inline
def _refused(z: float) -> End:
    return End(z, math.inf, z, 0)


@inline
def at(place: Vector, z: float) -> Vector:
    return place[0], place[1], z


@stage
def fall(grid: Grid, agent: Agent, place: Vector, space: Space, most: float, may_hang: bool) -> End:
    """Fall from a place that is not blocked, by at most `most`. Ladders and liquids hold at a whole z."""
    z, lowest = place[2], place[2] - most - TOUCH
    while space.cost < math.inf:
        if is_standing(space, z):
            return End(space.floor, max(space.floor_cost, space.cost), place[2], 0)
        whole, hangs = float(ceil(z - TOUCH)), may_hang and is_hanging(agent, space)
        if hangs and whole - z <= TOUCH:
            return End(whole, space.cost if space.cost > 0 else 1.0, place[2], HANGS)
        z = max(space.floor, whole - 1)
        if z < lowest and not hangs:
            return End(z, 0.0, place[2], 0)
        space = space_at(grid, agent, at(place, z))
    return _refused(z)


@stage
def lift(grid: Grid, agent: Agent, place: Vector, space: Space, most: float) -> tuple[float, Space]:
    """The lowest z from a place up at which the agent fits. If that is too high, the space is blocked."""
    z = place[2]
    while is_blocked(space) and space.top <= place[2] + most + TOUCH:
        z = space.top
        space = space_at(grid, agent, at(place, z))
    return z, space


@stage
def has_room(grid: Grid, agent: Agent, a: Vector, b: Vector, rise: float) -> bool:
    """Whether the agent can be so much higher between two level places. It may leave a barred block."""
    height = agent.limits.height
    space, above = probe(grid, agent, a, b, height + rise), float(ceil(a[2] + height - TOUCH))
    if space.cost < math.inf or is_blocked(space):
        return not is_blocked(space)
    return is_clear(probe(grid, agent, at(a, above), at(b, above), a[2] + height + rise - above))


@inline
def _sooner(best: float, after: float, start: float, length: float, low: float, high: float) -> float:
    """`best`, or a smaller share of a move at which it passes `low` or `high`, if that is after `after`."""
    if length != 0:
        one, other = (low - start) / length, (high - start) / length
        best = min(best, one) if one > after else best
        best = min(best, other) if other > after else best
    return best


@stage
def _next_edge(grid: Grid, agent: Agent, start: Vector, goal: Vector, after: float) -> float:
    """The next share of a level move at which the footprint meets or leaves a box, a liquid or a ladder."""
    limits, best = agent.limits, 1.0
    half, dx, dy, boxes = limits.width / 2, goal[0] - start[0], goal[1] - start[1], grid.boxes
    top = start[2] + limits.height + limits.rise + HEADROOM
    first, last = voxels_around(grid, start, at(goal, start[2] - 1), limits.width, top)
    for x in range(first[0], last[0] + 1):
        for y in range(first[1], last[1] + 1):
            for z in range(first[2], last[2] + 1):
                block = block_at(grid, x, y, z)
                if agent.notes[OPENING] and opened_state(agent.opened, block):
                    block = opened_state(agent.opened, block)
                west, east, south, north = x - half, x + half, y - half, y + half
                if block > 0 and (is_wet(grid, block) or agent.climbable[block]):
                    best = _sooner(best, after, start[0], dx, west, east + 1)
                    best = _sooner(best, after, start[1], dy, south, north + 1)
                begin, end = solid_rows(grid, block)
                for row in range(begin, end):
                    best = _sooner(best, after, start[0], dx, west + boxes[row, 0], east + boxes[row, 3])
                    best = _sooner(best, after, start[1], dy, south + boxes[row, 1], north + boxes[row, 4])
    return best


@inline
def _passes_under_a_ledge(grid: Grid, agent: Agent, place: Vector, peak: float) -> bool:
    """Whether a body that is still falling from `peak` could land on something above this place."""
    reach = peak + agent.limits.step - place[2]
    if reach <= agent.limits.height:
        return False
    above = probe(grid, agent, place, place, reach)
    return is_blocked(above) and above.top <= peak + agent.limits.step + TOUCH


@stage
def walk(grid: Grid, agent: Agent, start: Vector, space: Space, goal: Vector, in_parts: bool) -> End:
    """Go straight to the x and y of `goal`, up each ledge and down each drop. `space` is that at the start.

    Where all collision boxes are as wide as their voxels, it is enough to look at the end of a move between
    neighbouring voxels. Otherwise the move must be followed `in_parts`, from edge to edge.
    """
    limits, here = agent.limits, start
    is_body, share, peak, jumped_from = limits.speed > 0, -_PAST_EDGE if in_parts else 0.0, start[2], math.inf
    stands, may_rise, may_hang, end = is_standing(space, start[2]), True, True, _refused(start[2])
    move = 0
    while share < 1:
        z, before = here[2], space.flags
        may_hang = may_hang and not (limits.careful and space.floor >= z - limits.step - TOUCH)
        if in_parts:
            edge = _next_edge(grid, agent, at(start, z), goal, share) if share >= 0 else 0.0
            share = min(edge + _PAST_EDGE, 1.0)
        else:
            share = 1.0
        rest = 1 - share
        there = goal[0] - (goal[0] - start[0]) * rest, goal[1] - (goal[1] - start[1]) * rest, z
        space = space_at(grid, agent, there)
        if is_blocked(space):
            if is_body and in_parts and stands and not (is_standing(space, z) or is_hanging(agent, space)):
                return _refused(z)  # the floor ends just where the ledge begins, so a body falls between them
            level, space = lift(grid, agent, there, space, limits.rise if may_rise else 0.0)
            if is_blocked(space):
                return _refused(z)
            is_held = (before | space.flags) & (WET | LADDER | LADDER_TOP) != 0
            jumps = is_body and (level - z > limits.step + TOUCH or is_held or not stands)
            spare, there = HEADROOM * jumps, at(there, level)
            if not has_room(grid, agent, here, here, level - z + spare):
                return _refused(z)
            if jumps and not has_room(grid, agent, there, there, spare):
                return _refused(z)
            jumped_from, peak, z = min(jumped_from, z) if jumps else jumped_from, max(peak, level), level
            if peak - jumped_from > limits.rise + TOUCH:
                return _refused(z)
        elif is_body and z < peak and _passes_under_a_ledge(grid, agent, there, peak):
            return _refused(z)
        stands = is_standing(space, z)
        if share == 1 or not (stands or (may_hang and is_hanging(agent, space))):
            most = limits.drop if limits.careful else limits.drop - (peak - z)
            end = fall(grid, agent, there, space, most, may_hang)
            if not is_possible(end):
                return end
            there, stands = at(there, end.z), not end.move & HANGS
            may_rise, move = may_rise and stands, move | FALLS * (share < 1)
            space = space_at(grid, agent, there) if share < 1 else space
        here = there
    return End(end.z, end.cost, peak, end.move | move | JUMPS * (jumped_from < math.inf))


@stage
def leap(grid: Grid, agent: Agent, start: Vector, dx: int, dy: int, length: int) -> End:
    """Jump over a gap, from the ground at `start` to `length` voxels away."""
    limits, (x, y, z) = agent.limits, start
    is_body = limits.speed > 0
    near, goal = (x + dx * (length - 1), y + dy * (length - 1), z), (x + dx * length, y + dy * length, z)
    most = limits.jump_height if is_body else min(limits.rise, _LANDING_RISE)
    level, space = lift(grid, agent, goal, space_at(grid, agent, goal), most)
    if is_blocked(space) or not has_room(grid, agent, start, near, level - z if is_body else 1.0):
        return _refused(z)
    end = fall(grid, agent, at(goal, level), space, limits.drop, True)
    tall = limits.height + (limits.jump_height + HEADROOM if is_body else 0.0)
    air = probe(grid, agent, at(start if is_body else near, level), at(goal, level), tall)
    if not is_body:
        return _refused(z) if is_blocked(air) else End(end.z, end.cost, level, end.move | LEAPS)
    height = min(air.ceiling - limits.height - HEADROOM - z, limits.jump_height)
    is_slowed = (probe(grid, agent, start, near, limits.height).flags | air.flags) & (
        WET | LADDER | LADDER_TOP
    ) != 0
    if not is_possible(end) or is_slowed or air.cost == math.inf or height < level - z + HEADROOM:
        return _refused(z)
    seconds = math.sqrt(2 * height / limits.gravity) + math.sqrt(2 * (height - level + z) / limits.gravity)
    reach = limits.speed * (seconds - _SPARE_TIME)
    if reach < length:  # it comes down short of the goal, and must be able to walk the rest
        landing = x + dx * reach, y + dy * reach, end.z
        ground = space_at(grid, agent, landing)
        if reach < length - 1 or is_blocked(ground) or not is_standing(ground, end.z) or end.z < level - 0.5:
            return _refused(z)
        rest = walk(grid, agent, landing, ground, goal, True)
        if not is_possible(rest) or rest.peak != end.z or rest.z != end.z or rest.move:
            return _refused(z)
    elif level == z:  # no higher than it needs
        height = min(height, limits.gravity * (length / limits.speed + _SPARE_TIME) ** 2 / 8)
    return End(end.z, end.cost, z + height, wide(end.move | LEAPS))
