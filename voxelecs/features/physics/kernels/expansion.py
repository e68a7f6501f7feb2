"""The moves that the search in `paths` offers from one of its nodes, and what they cost."""

from __future__ import annotations

import math
from typing import NamedTuple

from voxelecs.features.physics.kernels import routes
from voxelecs.features.physics.kernels.agent import (
    DOOR,
    GROUND,
    LADDER,
    LADDER_TOP,
    ON_GROUND,
    OPENING,
    PARTIAL,
    SEEN,
    WET,
    Agent,
    Space,
    ceil,
    is_blocked,
    is_clear,
    is_hanging,
    is_standing,
    opened_state,
    probe,
    space_at,
    voxels_around,
)
from voxelecs.features.physics.kernels.frontier import (
    IN_DOORWAY,
    MOVE,
    PARENT,
    PEAK,
    SPENT,
    Search,
    node_near,
    offer,
    place_of,
)
from voxelecs.features.physics.kernels.grid import Grid, block_at, floor, wide
from voxelecs.features.physics.kernels.moves import End, at, fall, has_room, is_possible, leap, walk
from voxelecs.features.physics.kernels.sweep import PROBE, TOUCH
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.vectors import Vector

CLIMB_COST = 0.5  # for each voxel up or down
LEAP_COST = 1.0  # on top of the length of a jump
DOOR_COST = 1.0
BANK_COST = 2.0  # for a jump or a drop onto smooth ground, so that a way that can be walked is preferred
OBSTACLE_COST = 16.0  # about the longest detour that is worth making

_DIAGONAL = math.sqrt(2)
UNDER_ONE = 1 - 2.0**-10
_SIDE_MARGIN = 1 / 64  # between a box at the side of a voxel and that side
_SHALLOWEST_GAP = 0.75  # that is worth jumping
_LONGEST_SLIDE = 3  # voxels that one move may go to get over ground that is too steep to stand on


class Origin(NamedTuple):
    """The node that is being expanded.

    Attributes:
        is_plain: Whether it is on the lattice, and held up, with no narrow collision box and no
            smooth ground near.
        goal: The voxel's x and y, and the z of the feet there.
    """

    node: int
    place: Vector
    space: Space
    is_plain: bool
    goal: Vector


@inline
def _least_cost(agent: Agent, place: Vector, goal: Vector) -> float:
    dx, dy = abs(place[0] - agent.middle - goal[0]), abs(place[1] - agent.middle - goal[1])
    length = dx + dy - ((2 - _DIAGONAL) * min(dx, dy) if agent.limits.diagonal else 0.0)
    spared = agent.limits.within * (_DIAGONAL * agent.cheapest + CLIMB_COST)
    # The factor just above 1 breaks ties in favour of places nearer the goal, which saves most of the work on
    # a plain.
    return max(length * agent.cheapest + CLIMB_COST * abs(place[2] - goal[2]) - spared, 0.0) * (1 + 1e-9)


@inline
def _is_obstructed(agent: Agent, a: Vector, b: Vector) -> bool:
    """Whether the box around a move overlaps one of the agent's obstacles."""
    boxes, half = agent.obstacles, agent.limits.width / 2 - PROBE
    for i in range(len(boxes)):
        overlaps = boxes[i, 2] < b[2] + agent.limits.height and boxes[i, 5] > b[2] + PROBE
        overlaps &= boxes[i, 0] < max(a[0], b[0]) + half and boxes[i, 3] > min(a[0], b[0]) - half
        if overlaps and boxes[i, 1] < max(a[1], b[1]) + half and boxes[i, 4] > min(a[1], b[1]) - half:
            return True
    return False


@stage
def _meets_an_opened_door(
    grid: Grid, agent: Agent, search: Search, node: int, place: Vector, peak: float
) -> bool:
    """Whether the move from a node to a place passes a door that was opened on the way to that node."""
    width, height = agent.limits.width, agent.limits.height
    lo, hi = voxels_around(grid, place_of(search, node), place, width, peak + height)
    while node > 0:
        parent, top = wide(search.nodes[node, PARENT]), search.places[node, PEAK] + height
        if search.nodes[node, MOVE] & routes.OPENS:
            first, last = voxels_around(grid, place_of(search, parent), place_of(search, node), width, top)
            for x in range(max(lo[0], first[0]), min(hi[0], last[0]) + 1):
                for y in range(max(lo[1], first[1]), min(hi[1], last[1]) + 1):
                    # One more each way, since both parts of a door open together.
                    for z in range(max(lo[2], first[2] - 1), min(hi[2], last[2] + 1) + 1):
                        if opened_state(agent.opened, block_at(grid, x, y, z)):
                            return True
        node = parent
    return False


@stage
def _arrive(
    grid: Grid, agent: Agent, search: Search, origin: Origin, target: Vector, end: End, effort: float
) -> None:
    """Offer a move, if it is possible. `effort` is its length, in voxels of walking."""
    seen, opens = agent.notes[SEEN], agent.notes[OPENING] != 0
    was_in_doorway = search.nodes[origin.node, IN_DOORWAY] != 0
    if not is_possible(end) or (opens and not seen & DOOR):
        return
    place, extra = at(target, end.z), DOOR_COST * (opens and not was_in_doorway)
    peak = max(end.peak, origin.place[2])
    if seen & DOOR and not opens and _meets_an_opened_door(grid, agent, search, origin.node, place, peak):
        return
    extra += BANK_COST * (end.move & routes.ON_SLOPE != 0 and end.move & (routes.JUMPS | routes.FALLS) != 0)
    extra += OBSTACLE_COST * _is_obstructed(agent, origin.place, place)
    spent = search.scores[origin.node, SPENT] + end.cost * effort + CLIMB_COST * abs(end.z - origin.place[2])
    in_doorway = opens and space_at(grid, agent, place).flags & DOOR != 0
    node = offer(search, place, in_doorway, spent + extra, _least_cost(agent, place, origin.goal))
    if node >= 0:
        move = end.move | routes.OPENS * opens | routes.ON_LADDER * (seen & (LADDER | LADDER_TOP) != 0)
        move |= (routes.IN_LIQUID | routes.SWIMS * agent.limits.swim) * (seen & WET != 0)
        search.nodes[node, PARENT], search.nodes[node, MOVE] = origin.node, move
        search.places[node, PEAK] = peak


@stage
def _is_known(agent: Agent, search: Search, origin: Origin, target: Vector, length: float) -> bool:
    """Whether the smooth ground at a target has been reached as cheaply as a move to it could.

    Following the ground takes most of a search's time, and most moves lead to such places.
    """
    node = node_near(search, target, min(agent.limits.height, _SHALLOWEST_GAP))
    if node < 0 or not search.nodes[node, MOVE] & routes.ON_SLOPE or agent.notes[OPENING]:
        return False
    least = length * agent.cheapest + CLIMB_COST * abs(search.places[node, 2] - origin.place[2])
    return bool(search.scores[node, SPENT] <= search.scores[origin.node, SPENT] + least + TOUCH)


@stage
def _walk_to(grid: Grid, agent: Agent, origin: Origin, target: Vector) -> End:
    agent.notes[SEEN] = origin.space.flags
    if origin.is_plain or is_blocked(origin.space):  # a body walks out of a block that it is in
        end = walk(grid, agent, origin.place, origin.space, target, False)
        if not agent.notes[SEEN] & (PARTIAL | GROUND) or is_blocked(origin.space):
            return end
    return walk(grid, agent, origin.place, origin.space, target, True)


@inline
def _next_line(agent: Agent, value: float, way: int) -> float:
    """The next x or y of the lattice in a direction; for no direction, `value` itself."""
    if way == 0:
        return value
    offset = value - agent.middle
    return agent.middle + (floor(offset + TOUCH) + 1 if way > 0 else ceil(offset - TOUCH) - 1)


@inline
def _is_on_line(agent: Agent, value: float) -> bool:
    return value - agent.middle == floor(value - agent.middle)


@inline
def _is_on_lattice(agent: Agent, place: Vector) -> bool:
    return _is_on_line(agent, place[0]) and _is_on_line(agent, place[1])


@stage
def _step_aside(grid: Grid, agent: Agent, search: Search, origin: Origin, dx: int, dy: int) -> None:
    """Move to either side of the voxel, across the direction in which a narrow box is in the way."""
    (x, y, z), width = origin.place, agent.limits.width
    room = (ceil(width) - width) / 2 - _SIDE_MARGIN
    for side in range(-1, 2 if room > 0 else -1, 2):
        target = x + side * room * abs(dy), y + side * room * abs(dx), z
        agent.notes[SEEN] = origin.space.flags
        end = walk(grid, agent, origin.place, origin.space, target, True)
        _arrive(grid, agent, search, origin, target, end, room)


@stage
def _jump_gaps(grid: Grid, agent: Agent, search: Search, origin: Origin, dx: int, dy: int) -> None:
    x, y, z = origin.place
    for length in range(2, agent.limits.gap + 2):
        agent.notes[SEEN] = origin.space.flags
        below = space_at(grid, agent, (x + dx * (length - 1), y + dy * (length - 1), z))
        if not is_clear(below) or below.floor > z - _SHALLOWEST_GAP or is_hanging(agent, below):
            break
        end = leap(grid, agent, origin.place, dx, dy, length)
        _arrive(grid, agent, search, origin, (x + dx * length, y + dy * length, z), end, length + LEAP_COST)


@stage
def _cross_steep_ground(grid: Grid, agent: Agent, search: Search, origin: Origin, dx: int, dy: int) -> None:
    """Go on past the next voxel, where there is no foothold, to the first that has one."""
    x, y, z = origin.place
    for length in range(2, _LONGEST_SLIDE + 1):
        agent.notes[SEEN], target = origin.space.flags | GROUND, (x + dx * length, y + dy * length, z)
        end = walk(grid, agent, origin.place, origin.space, target, True)
        _arrive(grid, agent, search, origin, target, end, float(length))
        if end.move != routes.SLIDES:
            break


@stage
def _climb_higher(
    grid: Grid, agent: Agent, search: Search, origin: Origin, target: Vector, lowest: int
) -> None:
    """Offer the floors above the first one in the next column, from the whole z `lowest` up."""
    start = origin.place
    for level in range(lowest, floor(start[2] + agent.limits.rise + TOUCH) + 1):
        agent.notes[SEEN], there = origin.space.flags, at(target, float(level))
        if not has_room(grid, agent, start, start, level - start[2]):
            break
        space = space_at(grid, agent, there)
        if is_blocked(space) or agent.notes[SEEN] & (PARTIAL | GROUND):
            continue
        _arrive(grid, agent, search, origin, target, fall(grid, agent, there, space, UNDER_ONE, True), 1.0)


@stage
def _go_straight(grid: Grid, agent: Agent, search: Search, origin: Origin, dx: int, dy: int) -> None:
    """Walk, drop, jump and climb in one direction."""
    limits, (x, y, z) = agent.limits, origin.place
    target = _next_line(agent, x, dx), _next_line(agent, y, dy), z
    length = abs(target[0] - x) + abs(target[1] - y)
    if origin.space.flags & ON_GROUND and _is_known(agent, search, origin, target, length):
        return
    end = _walk_to(grid, agent, origin, target)
    is_narrow = agent.notes[SEEN] & PARTIAL != 0
    if is_narrow or _is_on_lattice(agent, target) or (origin.node == 0 and agent.notes[SEEN] & GROUND):
        _arrive(grid, agent, search, origin, target, end, length)
    if not _is_on_lattice(agent, origin.place):
        return
    if end.move & routes.ON_SLOPE and not end.move & routes.FALLS:
        return
    if end.move == routes.SLIDES:
        _cross_steep_ground(grid, agent, search, origin, dx, dy)
    if is_narrow and not is_possible(end):
        _step_aside(grid, agent, search, origin, dx, dy)
    may_jump = is_standing(origin.space, z) or limits.speed == 0
    if limits.gap and may_jump and (end.z < z or not is_possible(end)):
        _jump_gaps(grid, agent, search, origin, dx, dy)
    # Where the agent fits, no other floor can be lower than its head.
    lowest = (
        floor(max(end.z, z)) + 1 + (ceil(limits.height) if end.cost < math.inf and not limits.swim else 0)
    )
    if limits.speed == 0 and lowest <= z + limits.rise:
        _climb_higher(grid, agent, search, origin, target, lowest)


@stage
def _go_diagonally(grid: Grid, agent: Agent, search: Search, origin: Origin, dx: int, dy: int) -> None:
    """Move diagonally, only on the level or along smooth ground, and without cutting a corner."""
    x, y, z = origin.place
    target = _next_line(agent, x, dx), _next_line(agent, y, dy), z
    agent.notes[SEEN] = origin.space.flags
    length = math.sqrt((target[0] - x) ** 2 + (target[1] - y) ** 2)
    if origin.space.flags & GROUND and is_standing(origin.space, z):
        if _is_known(agent, search, origin, target, length):
            return
        end = walk(grid, agent, origin.place, origin.space, target, True)
        if not end.move & ~routes.ON_SLOPE:
            _arrive(grid, agent, search, origin, target, end, length)
        return
    if not is_clear(space_at(grid, agent, (target[0], y, z))):
        return
    if not is_clear(space_at(grid, agent, (x, target[1], z))):
        return
    space = space_at(grid, agent, target)
    if is_blocked(space):
        return
    end = fall(grid, agent, target, space, 0.0, not agent.limits.careful)
    if is_possible(end) and (agent.notes[SEEN] & (PARTIAL | GROUND) or not origin.is_plain):
        if is_blocked(probe(grid, agent, origin.place, target, agent.limits.height)):
            return
        end = walk(grid, agent, origin.place, origin.space, target, True)
    if end.z == z and not end.move & (routes.JUMPS | routes.FALLS):
        _arrive(grid, agent, search, origin, target, end, length)


@stage
def _go_up_and_down(grid: Grid, agent: Agent, search: Search, origin: Origin) -> None:
    """Climb or swim to the next whole z, or fall."""
    limits, place, space, z = agent.limits, origin.place, origin.space, origin.place[2]
    agent.notes[SEEN] = space.flags
    above = at(place, floor(z + TOUCH) + 1.0)
    may_rise = space.flags & (LADDER | WET * limits.swim) != 0
    if may_rise and has_room(grid, agent, place, place, above[2] - z):
        end = fall(grid, agent, above, space_at(grid, agent, above), 0.0, True)
        _arrive(grid, agent, search, origin, place, end, above[2] - z)
    if not is_standing(space, z):
        agent.notes[SEEN] = space.flags
        below = at(place, max(space.floor, ceil(z - TOUCH) - 1.0))
        most = limits.drop - (0.0 if is_hanging(agent, space) else z - below[2])
        end = fall(grid, agent, below, space_at(grid, agent, below), most, True)
        if most >= -TOUCH:
            _arrive(grid, agent, search, origin, place, end, z - below[2])


@stage
def expand(grid: Grid, agent: Agent, search: Search, node: int, goal: Vector) -> None:
    """Offer every move from a node."""
    place = place_of(search, node)
    space = space_at(grid, agent, place)
    if is_blocked(space) and agent.notes[OPENING]:
        return
    is_held = is_standing(space, place[2]) or is_hanging(agent, space)
    is_plain = is_held and _is_on_lattice(agent, place) and not space.flags & (PARTIAL | GROUND)
    origin = Origin(node, place, space, is_plain, goal)
    for turn in range(4 if is_held or node == 0 else 0):
        ahead, aside = 1 - (turn & 2), turn & 1
        _go_straight(grid, agent, search, origin, ahead * aside, ahead * (1 - aside))
        if agent.limits.diagonal and not is_blocked(space):
            _go_diagonally(grid, agent, search, origin, ahead, 1 - 2 * aside)
    if not is_blocked(space) and (is_hanging(agent, space) or not is_held):
        _go_up_and_down(grid, agent, search, origin)
