"""A* over the places where an agent can stand, swim or hold on to a ladder, with z up.

The search keeps its whole state in arrays and advances a slice at a time, so that whoever runs it can stop
between slices. Places lie on a lattice, one for each column of voxels. The exceptions are the start of a
body, and places at the side of a voxel, by which an agent passes a box that it would otherwise graze.
"""

from __future__ import annotations

import math

import numpy as np
from numba import types

from voxelecs.blocks.tables import IS_SOLID, SMOOTH
from voxelecs.features.physics.kernels import routes
from voxelecs.features.physics.kernels.agent import (
    AGENT,
    DOOR,
    EVER_SEEN,
    ON_GROUND,
    OPENING,
    PARTIAL,
    SEEN,
    Agent,
    is_blocked,
    space_at,
    voxels_around,
)
from voxelecs.features.physics.kernels.expansion import UNDER_ONE, expand
from voxelecs.features.physics.kernels.frontier import (
    IN_DOORWAY,
    MOVE,
    NODES,
    OPEN,
    PARENT,
    PEAK,
    SEARCH,
    Search,
    offer,
    place_of,
    pop,
)
from voxelecs.features.physics.kernels.grid import CELL, GRID, VECTOR, Cell, Grid, block_at, floor, wide
from voxelecs.features.physics.kernels.moves import End, at, fall, has_room, is_possible, lift
from voxelecs.features.physics.kernels.routes import Route
from voxelecs.features.physics.kernels.sweep import TOUCH
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.references import by_reference
from voxelecs.jit.vectors import Vector

SEARCHING, NO_PATH, FOUND = range(3)

_BULGE = 0.75  # how much farther than a block's top smooth ground is looked for from a start or a goal
_SETTLING = 0.1  # a body so near to smooth ground starts on it


@inline
def _holds_a_model(grid: Grid, voxel: Cell) -> bool:
    block = max(block_at(grid, voxel[0], voxel[1], voxel[2]), 0)
    return bool(grid.collision[block] != 0 and grid.flags[block] & IS_SOLID != 0)


@stage
def _stand_in(grid: Grid, agent: Agent, voxel: Cell, drop: float) -> tuple[End, bool]:
    """Where the feet rest in a voxel, or on a slab, a stair or ground at it; and whether the agent fits."""
    place = voxel[0] + agent.middle, voxel[1] + agent.middle, float(voxel[2])
    most = 1.0 if _holds_a_model(grid, voxel) else UNDER_ONE
    space = space_at(grid, agent, place)
    if agent.ground_probe:
        is_in_ground = grid.surface[max(block_at(grid, voxel[0], voxel[1], voxel[2]), 0)] & SMOOTH != 0
        z, above = lift(grid, agent, place, space, most + _BULGE * is_in_ground)
        if not is_blocked(above):
            end = fall(grid, agent, at(place, z), above, drop + 1 + _BULGE, True)
            if end.move & routes.ON_SLOPE:
                return end, True
    z, space = lift(grid, agent, place, space, most)
    if is_blocked(space):
        return End(place[2], math.inf, z, 0), False
    return fall(grid, agent, at(place, z), space, drop + UNDER_ONE, True), True


@inline
def _is_at(grid: Grid, agent: Agent, search: Search, node: int, goal: Cell, level: float) -> bool:
    """`level` is the z at which the feet rest at the goal."""
    x, y, z = place_of(search, node)
    dx, dy = floor(x - agent.middle + 0.5) - goal[0], floor(y - agent.middle + 0.5) - goal[1]
    dz, within = z - goal[2], agent.limits.within
    if max(abs(dx), abs(dy)) > within:
        return False
    is_on_it = dz == 1 and not search.nodes[node, MOVE] & routes.HANGS and _holds_a_model(grid, goal)
    is_on_it |= z == level and search.nodes[node, MOVE] & routes.ON_SLOPE != 0
    return dx * dx + dy * dy + (0.0 if abs(dz) < 1 - TOUCH or is_on_it else dz * dz) <= within * within


@stage
def _begin(grid: Grid, agent: Agent, search: Search, start: Vector) -> None:
    """Offer the start: the position of a body, or else the voxel of the feet."""
    move = 0
    if agent.limits.speed == 0:
        voxel = floor(start[0]), floor(start[1]), floor(start[2])
        end, fits = _stand_in(grid, agent, voxel, agent.limits.drop)
        if not fits or end.cost == 0:
            return
        start = voxel[0] + agent.middle, voxel[1] + agent.middle, end.z
        move = end.move & routes.ON_SLOPE
    elif agent.ground_probe:
        above = space_at(grid, agent, at(start, start[2] + _SETTLING))
        place = at(start, max(above.floor, start[2] - _SETTLING))
        if not is_blocked(above) and space_at(grid, agent, place).flags & ON_GROUND:
            start, move = place, routes.ON_SLOPE
    offer(search, start, False, 0.0, 0.0)
    search.nodes[0, PARENT], search.nodes[0, MOVE], search.places[0, PEAK] = -1, move, start[2]


@stage
def _write_route(grid: Grid, agent: Agent, search: Search, node: int, route: Route) -> None:
    limits, afloat = agent.limits, routes.HANGS | routes.SWIMS
    for row in range(len(route) - 1, -1, -1):
        parent, peak = wide(search.nodes[node, PARENT]), search.places[node, PEAK]
        before, place = place_of(search, max(parent, 0)), place_of(search, node)
        move, blocks = search.nodes[node, MOVE] | routes.HAS_COSTS * (len(agent.costs) > 0), 0.0
        if limits.speed > 0:
            first, last = voxels_around(grid, before, place, limits.width, peak + limits.height)
            blocks = routes.checksum(grid, agent.climbable, agent.opened, first, last, move)
            blocks += routes.ground_checksum(grid, agent.ground_checksum, first, last, agent.found)
            move |= routes.MAY_HOP * (move & routes.ON_SLOPE != 0 and limits.jump_height >= routes.HOP)
            is_level_swim = move & ~routes.HAS_COSTS == afloat | routes.IN_LIQUID and before[2] == place[2]
            if (
                is_level_swim
                and limits.height < 1
                and has_room(grid, agent, before, place, 1 - limits.height)
            ):
                move |= routes.FLOATS
        route[row, routes.X], route[row, routes.Y], route[row, routes.Z] = place
        route[row, routes.PEAK], route[row, routes.MOVE] = peak, move
        route[row, routes.SPEED], route[row, routes.CHECKSUM] = limits.speed, blocks
        node = parent


@stage
def _search(
    grid: Grid, agent: Agent, search: Search, start: Vector, goal: Cell, expansions: int
) -> tuple[int, int]:
    """The outcome, and the goal's node if that is `FOUND`."""
    agent.notes[SEEN] = agent.notes[OPENING] = 0
    end = _stand_in(grid, agent, goal, 0.0)[0]
    aim = float(goal[0]), float(goal[1]), end.z if is_possible(end) else float(goal[2])
    may_arrive = is_possible(end) or agent.notes[SEEN] & (PARTIAL | DOOR) != 0 or agent.limits.within >= 1
    if search.counts[NODES] == 0 and may_arrive:
        _begin(grid, agent, search, start)
    for _ in range(expansions):
        if search.counts[OPEN] == 0 or search.counts[NODES] > len(search.nodes):
            return NO_PATH, 0
        node = pop(search)
        if _is_at(grid, agent, search, node, goal, aim[2]):
            agent.notes[OPENING] = 0
            return FOUND, node
        agent.notes[EVER_SEEN] &= ~DOOR
        for opening in range(search.nodes[node, IN_DOORWAY], 2):  # doors as they are, and then open
            agent.notes[OPENING] = opening
            expand(grid, agent, search, node, aim)
            if not agent.notes[EVER_SEEN] & DOOR:
                break
    return SEARCHING, 0


@entry(GRID, AGENT, SEARCH, VECTOR, CELL, types.int64)
def advance(
    grid: Grid, agent: Agent, search: Search, start: Vector, goal: Cell, expansions: int
) -> tuple[int, Route]:
    """Expand up to `expansions` more nodes. Returns `SEARCHING`, `NO_PATH` or `FOUND`, and the route."""
    world, who, state = by_reference(grid), by_reference(agent), by_reference(search)
    outcome, found = _search(world, who, state, start, goal, expansions)
    length, node = 0, found if outcome == FOUND else -1
    while node >= 0:
        length, node = length + 1, wide(search.nodes[node, PARENT])
    route = np.empty((length, routes.COLUMNS))
    _write_route(world, who, state, found, route)
    return outcome, route
