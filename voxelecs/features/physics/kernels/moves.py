"""The moves of a path: walking, falling and jumping with an agent's box, among real collision boxes.

A place is the position of the feet. A body can make every move that these functions allow it: `steering`
carries them out, so a change to one needs the same change in the other.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from voxelecs.blocks.tables import SMOOTH
from voxelecs.features.physics.kernels.agent import (
    GROUND,
    LADDER,
    LADDER_TOP,
    ON_GROUND,
    OPENING,
    STEEP,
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
from voxelecs.features.physics.kernels.grid import Grid, block_at, wide
from voxelecs.features.physics.kernels.routes import FALLS, HANGS, HEADROOM, JUMPS, LEAPS, ON_SLOPE, SLIDES
from voxelecs.features.physics.kernels.sweep import TOUCH, solid_rows
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.vectors import Vector

_PAST_EDGE = 2.0**-14  # of a move: how far past an edge the box is looked at
_LANDING_RISE = 0.6  # an agent that is no body can jump a gap onto a slab, but not onto a block
_SPARE_TIME = 2 / 60  # seconds that a jump must have left when it is over its landing
_STRIDE = 0.25  # voxels between the places at which smooth ground is looked at
_OVER_A_BANK = 0.25  # how much higher a body jumps onto smooth ground, for the time to get over its slope
_ROUGHNESS = 0.02  # by which the ground may rise or fall more than the slope allows, in one stride


class End(NamedTuple):
    """Where a move ends.

    Attributes:
        cost: For each voxel of the move: infinite if it is blocked or barred, 0 if it ends in mid-air
            or on ground that is too steep.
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
def _standing(space: Space, peak: float) -> End:
    return End(
        space.floor, max(space.floor_cost, space.cost), peak, ON_SLOPE * (space.flags & ON_GROUND != 0)
    )


@inline
def at(place: Vector, z: float) -> Vector:
    return place[0], place[1], z


@stage
def fall(grid: Grid, agent: Agent, place: Vector, space: Space, most: float, may_hang: bool) -> End:
    """Fall from a place that is not blocked, by at most `most`. Ladders and liquids hold at a whole z."""
    z, lowest = place[2], place[2] - most - TOUCH
    while space.cost < math.inf:
        if is_standing(space, z) and not space.flags & STEEP:
            return _standing(space, place[2])
        whole, hangs = float(ceil(z - TOUCH)), may_hang and is_hanging(agent, space)
        if hangs and whole - z <= TOUCH:
            return End(whole, space.cost if space.cost > 0 else 1.0, place[2], HANGS)
        if space.flags & STEEP:
            return End(space.floor, 0.0, place[2], SLIDES)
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
                if agent.ground_probe and grid.surface[max(block, 0)] & SMOOTH:
                    continue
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
def _along_slope(grid: Grid, agent: Agent, place: Vector, space: Space, run: float) -> Space:
    """The space on the smooth ground that a stride of `run` leads to; if none, it lacks `ON_GROUND`."""
    most = agent.limits.slope * run + _ROUGHNESS
    # Downhill, what is in the way of the head at the last stride's height may be clear of it at this one's.
    is_below_ceiling = space.ceiling >= space.floor + agent.limits.height - TOUCH
    if is_below_ceiling and place[2] - most <= space.floor < place[2] - TOUCH:
        return space_at(grid, agent, at(place, space.floor))
    return lift(grid, agent, place, space, most)[1]


@stage
def _clears_edge(grid: Grid, agent: Agent, place: Vector, dx: float, dy: float) -> bool:
    """Whether the head fits just before the edge that a move by `dx, dy` has passed, at the z after it."""
    half = agent.limits.height / 2
    before = place[0] - 2 * _PAST_EDGE * dx, place[1] - 2 * _PAST_EDGE * dy, place[2] + half
    return not is_blocked(probe(grid, agent, before, before, half))


@stage
def walk(grid: Grid, agent: Agent, start: Vector, space: Space, goal: Vector, in_parts: bool) -> End:
    """Go straight to the x and y of `goal`, up each ledge and down each drop. `space` is that at the start.

    Where all collision boxes are as wide as their voxels, it is enough to look at the end of a move between
    neighbouring voxels. Otherwise the move must be followed `in_parts`, from edge to edge. So must one
    over smooth ground, in short strides. Where that is too steep to stand on, it counts as a ledge or a drop.
    """
    limits, here = agent.limits, start
    is_body, share, peak, jumped_from = limits.speed > 0, -_PAST_EDGE if in_parts else 0.0, start[2], math.inf
    stands, may_rise, may_hang, end = is_standing(space, start[2]), True, True, _refused(start[2])
    dx, dy = goal[0] - start[0], goal[1] - start[1]
    move, footing, stride = 0, start[2], _STRIDE / max(abs(dx), abs(dy))
    while share < 1:
        z, before, last = here[2], space.flags, share
        may_hang = may_hang and not (limits.careful and space.floor >= z - limits.step - TOUCH)
        is_at_edge = False
        if in_parts:
            edge = _next_edge(grid, agent, at(start, z), goal, share) if share >= 0 else 0.0
            is_at_edge = 0 < edge < 1 and edge <= share + stride
            edge = min(edge, share + stride) if agent.ground_probe else edge
            share = min(edge + _PAST_EDGE, 1.0)
        else:
            share = 1.0
        rest = 1 - share
        there = goal[0] - dx * rest, goal[1] - dy * rest, z
        space, run = space_at(grid, agent, there), 0.0
        is_near_ground = (before | space.flags) & GROUND != 0
        if is_near_ground:
            run = (share - last) * math.sqrt(dx * dx + dy * dy)
        if is_near_ground and stands and not before & STEEP:
            slope = _along_slope(grid, agent, there, space, run)
            if is_clear(slope) and slope.flags & (ON_GROUND | STEEP) == ON_GROUND:
                here, space = at(there, slope.floor), slope
                footing, peak = slope.floor, max(peak, slope.floor)
                end = _standing(slope, peak)
                if not is_possible(end) or peak - jumped_from > limits.rise + TOUCH:
                    return _refused(z)
                if is_at_edge and here[2] > z and not _clears_edge(grid, agent, here, dx, dy):
                    return _refused(z)  # the ground rises too soon behind a lintel
                continue
        if is_blocked(space):
            foot = min(z, footing) if before & STEEP else z  # of the ledge
            if is_near_ground:
                foot = min(foot, space.floor) if space.floor > z - limits.slope * run - _ROUGHNESS else foot
            elif is_body and in_parts and stands and not (is_standing(space, z) or is_hanging(agent, space)):
                return _refused(z)  # the floor ends just where the ledge begins, so a body falls between them
            level, space = lift(grid, agent, there, space, limits.rise if may_rise else 0.0)
            if is_blocked(space) or level - foot > limits.rise + TOUCH:
                return _refused(z)
            is_held = (before | space.flags) & (WET | LADDER | LADDER_TOP) != 0
            jumps = is_body and (level - foot > limits.step + TOUCH or is_held or not stands)
            # A body does not step over every steep bank that is low enough, so it is ready to jump.
            jumps |= is_body and space.flags & STEEP != 0 and level - foot <= limits.jump_height
            spare, there = HEADROOM * jumps, at(there, level)
            if not has_room(grid, agent, here, here, level - z + spare):
                return _refused(z)
            if jumps and not has_room(grid, agent, there, there, spare):
                return _refused(z)
            jumped_from, peak, z = min(jumped_from, foot) if jumps else jumped_from, max(peak, level), level
            if peak - jumped_from > limits.rise + TOUCH:
                return _refused(z)
        elif is_body and z < peak and _passes_under_a_ledge(grid, agent, there, peak):
            return _refused(z)
        stands = is_standing(space, z)
        if share == 1 or not (stands or (may_hang and is_hanging(agent, space))):
            most = limits.drop if limits.careful else limits.drop - (peak - z)
            end = fall(grid, agent, there, space, most, may_hang)
            if not is_possible(end) and (share == 1 or end.move != SLIDES):
                return end
            there, stands = at(there, end.z), not end.move & HANGS
            may_rise, move = may_rise and stands, move | FALLS * (share < 1)
            space = space_at(grid, agent, there) if share < 1 else space
        if not space.flags & STEEP:
            footing = there[2]
        elif before & STEEP and run > _STRIDE / 2 and abs(there[2] - here[2]) < limits.slope * run / 2:
            return _refused(z)  # it would slide away across its line
        here = there
    if jumped_from < math.inf and end.move & ON_SLOPE:
        peak = max(peak, min(peak + _OVER_A_BANK, jumped_from + limits.jump_height))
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
