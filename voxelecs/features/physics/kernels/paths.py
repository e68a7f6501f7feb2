"""A* over the places where an agent can stand, with z up.

The search keeps its whole state in arrays and advances a slice at a time, so that whoever runs it can
stop between slices. To an agent a solid block fills its voxel, and space that is not loaded is solid. A
*tall* block, whose collision boxes reach above its voxel, fills the voxel above too.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_LIQUID, IS_SOLID, WATERLOGGED
from voxelecs.features.physics.kernels.grid import CELL, GRID, Cell, Grid, block_at, wide
from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.storage.planes import MISSING

SEARCHING, NO_PATH = -2, -1  # `advance` otherwise returns the goal's node
CLIMB_COST = 0.5  # for each voxel up or down
LEAP_COST = 1.0  # on top of the length of a jump

X, Y, Z, PARENT, PLACE = range(5)  # columns of `nodes`; PLACE is the index in the heap
SPENT, ESTIMATE = range(2)  # columns of `scores`
NODES, OPEN = range(2)  # entries of `counts`
_CLOSED = -1
_DIAGONAL = math.sqrt(2)


class Agent(NamedTuple):
    width: int
    height: int
    step: int
    jump: int
    drop: int
    diagonal: bool
    swim: bool
    costs: NDArray[np.float64]  # by id; 0 where the game named none
    cheapest: float


class Search(NamedTuple):
    nodes: NDArray[np.int32]
    scores: NDArray[np.float64]
    heap: NDArray[np.int32]
    lookup: NDArray[np.int32]  # a hash table of node numbers plus one, at most half full
    counts: NDArray[np.int64]


_I = types.int64
_AGENT = types.NamedTuple(
    (_I, _I, _I, _I, _I, types.boolean, types.boolean, types.float64[::1], types.float64), Agent
)
_SEARCH = types.NamedTuple(
    (types.int32[:, ::1], types.float64[:, ::1], types.int32[::1], types.int32[::1], types.int64[::1]), Search
)


def new_search(limit: int) -> Search:
    """Room for `limit` places. Memory that a short search does not reach is never touched."""
    return Search(
        np.empty((limit, 5), np.int32),
        np.empty((limit, 2), np.float64),
        np.empty(limit, np.int32),
        np.zeros(2 << limit.bit_length(), np.int32),
        np.zeros(2, np.int64),
    )


def path_to(search: Search, node: int) -> list[Cell]:
    """The places from the start to a node."""
    chain, parents = [], search.nodes[:, PARENT]
    while node >= 0:
        chain.append(node)
        node = parents.item(node)
    return [(x, y, z) for x, y, z in search.nodes[chain[::-1], :3].tolist()]


@inline
def _place_of(search: Search, node: int) -> Cell:
    return wide(search.nodes[node, X]), wide(search.nodes[node, Y]), wide(search.nodes[node, Z])


@inline
def _top(grid: Grid, block: int) -> float:
    """How far above its voxel's floor a block stops bodies; 0 if it is not solid."""
    if block != MISSING and not grid.flags[block] & IS_SOLID:
        return 0.0
    shape, top = grid.collision[max(block, 0)], 0.0
    for row in range(grid.box_start[shape], grid.box_start[shape + 1]):
        top = max(top, grid.boxes[row, 5])
    return top


@helper
def _tall_or(grid: Grid, block: int, x: int, y: int, z: int) -> int:
    """The tall block that reaches up into a voxel, or else `block`, which is the voxel's own."""
    below = block_at(grid, x, y, z - 1)
    return below if _top(grid, below) > 1 and _top(grid, block) == 0 else block


@helper
def _floor_height(grid: Grid, agent: Agent, place: Cell) -> tuple[float, bool]:
    """The true z of the feet of an agent at a place, and whether a tall block is under them."""
    (x, y, z), back = place, (agent.width - 1) >> 1
    highest, is_on_tall = 0.0, False  # above z - 1
    for i in range(x - back, x - back + agent.width):
        for j in range(y - back, y - back + agent.width):
            overhang = _top(grid, block_at(grid, i, j, z - 2)) - 1
            highest = max(highest, max(overhang, _top(grid, block_at(grid, i, j, z - 1))))
            is_on_tall |= overhang > 0
    return (z - 1 + highest if highest > 0 else float(z)), is_on_tall


@helper
def _is_too_high(grid: Grid, agent: Agent, here: Cell, there: Cell) -> bool:
    """Whether a move onto or off a tall block truly rises by more than the agent's step."""
    (low, from_tall), (high, onto_tall) = _floor_height(grid, agent, here), _floor_height(grid, agent, there)
    return (from_tall or onto_tall) and high - low > agent.step


@helper
def _survey(grid: Grid, agent: Agent, x: int, y: int, bottom: int, top: int) -> tuple[int, float, float]:
    """Scan the agent's footprint from z = `bottom` to `top`.

    Returns the OR of the blocks' flags, the highest cost of a solid block, and the highest of any other.
    """
    flags, solid_cost, other_cost = 0, 0.0, 0.0
    back = (agent.width - 1) >> 1
    for i in range(x - back, x - back + agent.width):
        for j in range(y - back, y - back + agent.width):
            for k in range(bottom, top):
                block = block_at(grid, i, j, k)
                if grid.overhang > 0:
                    block = _tall_or(grid, block, i, j, k)
                cost = agent.costs[max(block, 0)]
                flag = IS_SOLID if block == MISSING else int(grid.flags[block])
                flags |= flag
                if flag & IS_SOLID:
                    solid_cost = max(solid_cost, cost if cost > 0 else 1.0)
                else:
                    other_cost = max(other_cost, cost)
    return flags, solid_cost, other_cost


@inline
def _clear(grid: Grid, agent: Agent, x: int, y: int, bottom: int, top: int) -> bool:
    flags, _, cost = _survey(grid, agent, x, y, bottom, top)
    return not flags & IS_SOLID and cost < math.inf


@helper
def _footing(grid: Grid, agent: Agent, x: int, y: int, z: int) -> float:
    """The cost for each voxel of a move that ends here: infinite if blocked, 0 if there is no support."""
    flags, _, inside = _survey(grid, agent, x, y, z, z + agent.height)
    if flags & IS_SOLID:
        return math.inf
    ground = _survey(grid, agent, x, y, z - 1, z)[1]
    if ground == 0 and agent.swim and flags & (IS_LIQUID | WATERLOGGED):
        return inside if inside > 0 else 1.0
    return max(ground, inside) if ground > 0 or inside == math.inf else 0.0


@helper
def _landing(grid: Grid, agent: Agent, x: int, y: int, z: int) -> tuple[int, float]:
    """The z at which an agent that falls from a place lands, and the `_footing` cost there."""
    cost = _footing(grid, agent, x, y, z)
    level = z
    while cost == 0 and z - level < agent.drop:
        level -= 1
        cost = _footing(grid, agent, x, y, level)
    return level, cost


@inline
def _sift_up(search: Search, node: int, place: int) -> None:
    heap, scores = search.heap, search.scores
    while place > 0 and scores[heap[(place - 1) >> 1], ESTIMATE] > scores[node, ESTIMATE]:
        heap[place] = heap[(place - 1) >> 1]
        search.nodes[heap[place], PLACE] = place
        place = (place - 1) >> 1
    heap[place], search.nodes[node, PLACE] = node, place


@inline
def _pop(search: Search) -> int:
    heap, scores = search.heap, search.scores
    best = wide(heap[0])
    search.counts[OPEN] -= 1
    size, place = search.counts[OPEN], 0
    while 2 * place + 1 < size:  # the hole sinks to a leaf, and the last node rises from there
        child = 2 * place + 1
        child += int(child + 1 < size and scores[heap[child + 1], ESTIMATE] < scores[heap[child], ESTIMATE])
        heap[place] = heap[child]
        search.nodes[heap[place], PLACE] = place
        place = child
    _sift_up(search, wide(heap[size]), place)
    search.nodes[best, PLACE] = _CLOSED
    return best


@inline
def _least_cost(agent: Agent, place: Cell, goal: Cell) -> float:
    dx, dy = abs(place[0] - goal[0]), abs(place[1] - goal[1])
    length = dx + dy - ((2 - _DIAGONAL) * min(dx, dy) if agent.diagonal else 0.0)
    # The factor just above 1 breaks ties in favour of places nearer the goal, which saves most of the work on
    # a plain.
    return (length * agent.cheapest + CLIMB_COST * abs(place[2] - goal[2])) * (1 + 1e-9)


@helper
def _offer(search: Search, place: Cell, parent: int, spent: float, remaining: float) -> None:
    """Record a route to a place, unless a cheaper one is known or the search is full."""
    nodes, lookup, counts = search.nodes, search.lookup, search.counts
    x, y, z = place
    slot = (x * 0x1E3779B97F4A7C15 + y * 0x42B2AE3D27D4EB4F + z * 0x165667B19E3779F9) >> 32
    while True:
        slot = (slot + 1) & (len(lookup) - 1)
        node = wide(lookup[slot]) - 1
        if node < 0 or (nodes[node, X] == x and nodes[node, Y] == y and nodes[node, Z] == z):
            break
    if node < 0:
        node = int(counts[NODES])
        counts[NODES] += 1
        if node >= len(nodes):
            return
        lookup[slot] = node + 1
        nodes[node, X], nodes[node, Y], nodes[node, Z], nodes[node, PLACE] = x, y, z, counts[OPEN]
        counts[OPEN] += 1
    elif nodes[node, PLACE] == _CLOSED or spent >= search.scores[node, SPENT]:
        return
    nodes[node, PARENT] = parent
    search.scores[node, SPENT], search.scores[node, ESTIMATE] = spent, spent + remaining
    _sift_up(search, node, wide(nodes[node, PLACE]))


@inline
def _arrive(
    grid: Grid, agent: Agent, search: Search, node: int, place: Cell, goal: Cell, cost: float
) -> None:
    """`_offer` a move from a node, unless its cost says that it is blocked or ends in mid-air."""
    if 0 < cost < math.inf and not (
        grid.overhang > 0 and _is_too_high(grid, agent, _place_of(search, node), place)
    ):
        spent = search.scores[node, SPENT] + cost + CLIMB_COST * abs(place[2] - search.nodes[node, Z])
        _offer(search, place, node, spent, _least_cost(agent, place, goal))


@inline
def _go_straight(grid: Grid, agent: Agent, search: Search, node: int, dx: int, dy: int, goal: Cell) -> None:
    """Walk, drop, jump and climb in one direction."""
    x, y, z = _place_of(search, node)
    head = z + agent.height
    lowest_ledge = 1
    for length in range(1, agent.jump + 2):
        i, j = x + dx * length, y + dy * length
        level, cost = _landing(grid, agent, i, j, z)
        effort = 1.0 if length == 1 else length + LEAP_COST
        _arrive(grid, agent, search, node, (i, j, level), goal, cost * effort)
        if length == 1 and cost < math.inf and not agent.swim:
            lowest_ledge = agent.height + 1  # where the agent fits, no floor can be lower than its head
        over_a_gap = cost == 0 or level < z
        if length > agent.jump or not over_a_gap or not _clear(grid, agent, i, j, head, head + 1):
            break
        if length == 1 and not _clear(grid, agent, x, y, head, head + 1):
            break
    for rise in range(lowest_ledge, agent.step + 1):
        if not _clear(grid, agent, x, y, head if rise == lowest_ledge else head + rise - 1, head + rise):
            break
        cost = _footing(grid, agent, x + dx, y + dy, z + rise)
        _arrive(grid, agent, search, node, (x + dx, y + dy, z + rise), goal, cost)


@inline
def _go_diagonally(grid: Grid, agent: Agent, search: Search, node: int, dx: int, dy: int, goal: Cell) -> None:
    """Move diagonally, on level ground only and without cutting a corner."""
    x, y, z = _place_of(search, node)
    head = z + agent.height
    if _clear(grid, agent, x + dx, y, z, head) and _clear(grid, agent, x, y + dy, z, head):
        cost = _footing(grid, agent, x + dx, y + dy, z)
        _arrive(grid, agent, search, node, (x + dx, y + dy, z), goal, cost * _DIAGONAL)


@helper
def _above_slab(grid: Grid, place: Cell) -> Cell:
    """Feet on a slab or a fence are in a voxel that it fills; the search counts them as in the next."""
    x, y, z = place
    block = _tall_or(grid, max(block_at(grid, x, y, z), 0), x, y, z)
    return x, y, z + int(grid.collision[block] != 0 and grid.flags[block] & IS_SOLID != 0)


@entry(GRID, _AGENT, _SEARCH, CELL, CELL, _I)
def advance(grid: Grid, agent: Agent, search: Search, start: Cell, goal: Cell, expansions: int) -> int:
    """Expand up to `expansions` more nodes. Returns the goal's node, `NO_PATH` or `SEARCHING`."""
    goal = _above_slab(grid, goal)
    if search.counts[NODES] == 0:
        x, y, z = _above_slab(grid, start)
        level, cost = _landing(grid, agent, x, y, z)
        fits = not _survey(grid, agent, x, y, level, level + agent.height)[0] & IS_SOLID
        if cost == 0 or not fits or not 0 < _footing(grid, agent, goal[0], goal[1], goal[2]) < math.inf:
            return NO_PATH
        _offer(search, (x, y, level), -1, 0.0, 0.0)
    for _ in range(expansions):
        if search.counts[OPEN] == 0 or search.counts[NODES] > len(search.nodes):
            return NO_PATH
        node = _pop(search)
        if _place_of(search, node) == goal:
            return node
        for turn in range(4):
            ahead, aside = 1 - (turn & 2), turn & 1
            _go_straight(grid, agent, search, node, ahead * aside, ahead * (1 - aside), goal)
            if agent.diagonal:
                _go_diagonally(grid, agent, search, node, ahead, 1 - 2 * aside, goal)
    return SEARCHING
