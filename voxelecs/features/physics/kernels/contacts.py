"""Collisions between solid bodies, settled after each has made its step among the blocks.

The axes take turns. On each, the bodies that face each other become a graph for `separation`, which says how
far each may go. A body that is to be pushed is swept against the blocks first. If they stop it, that becomes
its limit and the graph is solved again. So blocks always win, and a wall holds a whole row of bodies.

Velocities are then solved on the same graph. They never come from the pushes, so no overlap launches a body.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numba
from numba import types

from voxelecs.components import body_state as state
from voxelecs.features.physics.kernels import separation
from voxelecs.features.physics.kernels.body_index import MARGIN, ROW, TABLE, Integers
from voxelecs.features.physics.kernels.body_rows import (
    EDGE,
    ROWS,
    Rows,
    box_of,
    greater,
    lesser,
    read,
    rebound,
    set_carrier,
    up_of,
)
from voxelecs.features.physics.kernels.grid import GRID, Grid, replaced, sign_of, wide
from voxelecs.features.physics.kernels.ledges import has_foothold
from voxelecs.features.physics.kernels.pairs import (
    ANY_AXIS,
    AXIS,
    CHOSEN,
    FIRST,
    HAS_STEPPED_UP,
    HI,
    INDICES,
    IS_CAREFUL,
    IS_WARY_RIDER,
    LEAST,
    LO,
    MASS,
    MOST,
    MOTION,
    NEXT,
    PUSH,
    SECOND,
    UP,
    Indices,
)
from voxelecs.features.physics.kernels.pushes import is_empty, room
from voxelecs.features.physics.kernels.separation import IMMOVABLE, NEGLIGIBLE, NONE, Records, connect, solve
from voxelecs.features.physics.kernels.sweep import PROBE, TOUCH
from voxelecs.jit.decorators import entry, helper, inline, stage
from voxelecs.jit.references import by_reference
from voxelecs.jit.vectors import added, minus

RECOVERY_SPEED = 4.0  # voxels a second on each axis, at which bodies that overlap are moved apart
_NEARBY = 1 / 8  # voxels; most pushes are shorter, and then need no sweep for a body in the open
_BATCH = 64  # nodes that are solved together: enough for long loops, and few enough to stay in the cache
_ROUNDS = 4  # of solving and sweeping. After the last, what the blocks refuse is left as overlap.

# The columns of `links`, which has a row for each body. On the current axis: its node, or `NONE`; a body of
# its group, on the way to the group's first; and in that first one, the group's first pair. Last, for all the
# axes: whether no block is `_NEARBY` at its sides.
_NODE, _GROUP, _FIRST_PAIR, _IS_IN_THE_OPEN, LINK_COLUMNS = range(5)


class Scene(NamedTuple):
    """The solid bodies of one step. A *body* here is an entry of the index.

    Attributes:
        entries: Those of the index.
        solids: See `pairs`. Each box is moved along as its axes are settled.
    """

    rows: Rows
    entries: Integers
    solids: Rows
    pairs: Indices
    links: Indices


@inline
def _row(scene: Scene, body: int) -> int:
    return wide(scene.entries[body, ROW])


@inline
def _depth(solids: Rows, a: int, b: int, axis: int) -> float:
    """How far two boxes overlap on an axis. It is negative if there is a gap."""
    return float(
        lesser(solids[a, HI + axis] - solids[b, LO + axis], solids[b, HI + axis] - solids[a, LO + axis])
    )


@inline
def _add_node(scene: Scene, nodes: Records, count: int, body: int, group: int) -> int:
    """Give a body a node unless it has one. Returns the number of nodes."""
    is_new = scene.links[body, _NODE] == NONE
    node = count if is_new else scene.links[body, _NODE]  # with no branch, since none could be predicted
    scene.links[body, _NODE], nodes[node]["body"], nodes[node]["group"] = node, body, group
    return count + int(is_new)


@inline
def _upright(scene: Scene, body: int) -> int:
    return wide(scene.solids[body, UP]) >> 1


@inline
def _is_wary_on_a_body(scene: Scene, body: int, axis: int) -> bool:
    return bool(scene.solids[body, IS_WARY_RIDER] and _upright(scene, body) != axis)


@inline
def _group_of(links: Indices, body: int) -> int:
    while links[body, _GROUP] != body:
        links[body, _GROUP] = links[links[body, _GROUP], _GROUP]
        body = links[body, _GROUP]
    return body


@stage
def _choose_pairs(scene: Scene, axis: int) -> int:
    """List in `CHOSEN` the pairs that face each other on an axis. Returns how many."""
    solids, pairs, count = scene.solids, scene.pairs, 0
    first, second = int(axis == 0), 2 - int(axis == 2)
    for k in range(len(pairs)):
        a, b = wide(pairs[k, FIRST]), wide(pairs[k, SECOND])
        facing = lesser(_depth(solids, a, b, first), _depth(solids, a, b, second)) > PROBE
        # An overlap that an earlier axis has left must not let one body hold the other up.
        facing &= _depth(solids, a, b, axis) <= PROBE
        pairs[count, CHOSEN] = k
        count += int((pairs[k, AXIS] == axis) | ((pairs[k, AXIS] == ANY_AXIS) & facing))
    return count


@stage
def _find_groups(scene: Scene, count: int) -> None:
    """Group the bodies that the chosen pairs connect, and chain each group's pairs through `NEXT`."""
    pairs, links = scene.pairs, scene.links
    for body in range(len(scene.solids)):
        links[body, _NODE], links[body, _GROUP], links[body, _FIRST_PAIR] = NONE, body, NONE
    for chosen in range(count):
        k = pairs[chosen, CHOSEN]
        a, b = _group_of(links, wide(pairs[k, FIRST])), _group_of(links, wide(pairs[k, SECOND]))
        links[max(a, b), _GROUP] = min(a, b)
    for chosen in range(count):
        k = pairs[chosen, CHOSEN]
        group = _group_of(links, wide(pairs[k, FIRST]))
        pairs[k, NEXT], links[group, _FIRST_PAIR] = links[group, _FIRST_PAIR], k


@stage
def _next_graph(scene: Scene, axis: int, body: int, nodes: Records, edges: Records) -> tuple[int, int, int]:
    """Make a graph of whole groups, from that of a body on. Returns the next body, and the two counts."""
    solids, pairs, links, count, edge_count = scene.solids, scene.pairs, scene.links, 0, 0
    while body < len(solids) and count < _BATCH:
        group, k = count, links[body, _FIRST_PAIR]
        is_moved = solids[body, PUSH + axis] != 0 or _is_wary_on_a_body(scene, body, axis)
        if is_moved and links[body, _GROUP] == body:
            count = _add_node(scene, nodes, count, body, group)
        while k != NONE:
            a, b = wide(pairs[k, FIRST]), wide(pairs[k, SECOND])
            is_above = (
                solids[a, LO + axis] + solids[a, HI + axis] > solids[b, LO + axis] + solids[b, HI + axis]
            )
            a, b = b if is_above else a, a if is_above else b
            count = _add_node(scene, nodes, _add_node(scene, nodes, count, a, group), b, group)
            edge = edges[edge_count]
            edge["low"], edge["high"] = links[a, _NODE], links[b, _NODE]
            edge["gap"] = greater(solids[b, LO + axis] - solids[a, HI + axis], 0.0)
            k, edge_count = pairs[k, NEXT], edge_count + 1
        body += 1
    return body, count, edge_count


@inline
def _start_node(scene: Scene, axis: int, nodes: Records, k: int, dt: float) -> None:
    node, solids = nodes[k], scene.solids
    body = wide(node["body"])
    motion, is_upright = solids[body, MOTION + axis], _upright(scene, body) == axis
    push = lesser(greater(solids[body, PUSH + axis], -RECOVERY_SPEED * dt), RECOVERY_SPEED * dt)
    node["wanted"] = motion + push
    if is_upright and push * sign_of(wide(solids[body, UP])) > 0:
        i = _row(scene, body)
        carried = scene.rows[i, state.CARRY + axis] * dt
        if scene.rows[i, state.CARRIER] == state.A_BODY and (carried - motion) * push > 0:
            node["wanted"] = carried + push  # or each step's fall would keep it sunk in the body under it
    node["mass"] = lesser(solids[body, MASS], IMMOVABLE)
    free = _NEARBY if scene.links[body, _IS_IN_THE_OPEN] and not is_upright else 0.0
    node["free_from"], node["free_to"] = motion - free, motion + free
    node["least"], node["most"] = -math.inf, math.inf
    if is_upright and scene.rows[_row(scene, body), state.ON_GROUND]:
        node["least"], node["most"] = (
            (-math.inf, motion) if wide(solids[body, UP]) & 1 else (motion, math.inf)
        )
    elif _is_wary_on_a_body(scene, body, axis):
        node["least"], node["most"] = solids[body, LEAST], solids[body, MOST]


@inline
def _stands_on(scene: Scene, body: int, other: int) -> bool:
    solids, up = scene.solids, up_of(scene.rows, _row(scene, body))
    axis = up >> 1
    sole, top = solids[body, (HI if up & 1 else LO) + axis], solids[other, (LO if up & 1 else HI) + axis]
    over = lesser(
        _depth(solids, body, other, int(axis == 0)), _depth(solids, body, other, 2 - int(axis == 2))
    )
    return bool(over > PROBE and abs(sole - top) <= 2 * MARGIN)


@stage
def _find_footholds(grid: Grid, scene: Scene, axis: int) -> None:
    """Limit each careful body that stands on bodies to their tops, unless it has reached the ground."""
    rows, solids = scene.rows, scene.solids
    for body in range(len(solids)):
        solids[body, LEAST], solids[body, MOST] = -math.inf, math.inf
    for k in range(2 * len(scene.pairs)):
        body, other = wide(scene.pairs[k >> 1, k & 1]), wide(scene.pairs[k >> 1, 1 - (k & 1)])
        i = _row(scene, body)
        if _is_wary_on_a_body(scene, body, axis) and _stands_on(scene, body, other):
            if solids[body, LEAST] == -math.inf:
                lo, hi = box_of(rows, i, state.POSITION)
                step, slope = rows[i, state.STEP_HEIGHT], rows[i, state.MAX_SLOPE]
                is_ashore = has_foothold(grid, lo, hi, up_of(rows, i), step, step, slope)
                allowed = solids[body, MOTION + axis] if is_ashore else 0.0
                solids[body, LEAST], solids[body, MOST] = lesser(allowed, 0.0), greater(allowed, 0.0)
            shift = solids[other, MOTION + axis]
            least = solids[other, LO + axis] - solids[body, HI + axis] + shift + 2 * PROBE
            most = solids[other, HI + axis] - solids[body, LO + axis] + shift - 2 * PROBE
            solids[body, LEAST], solids[body, MOST] = (
                lesser(solids[body, LEAST], least),
                greater(solids[body, MOST], most),
            )


@helper
def _sweep(grid: Grid, scene: Scene, axis: int, nodes: Records, k: int, length: float) -> None:
    """Find out whether a node is free for a push of some length, and limit it if it is not."""
    node = nodes[k]
    motion = scene.solids[wide(node["body"]), MOTION + axis]
    free = room(grid, scene.rows, _row(scene, wide(node["body"])), axis, length)
    if length > 0:
        node["free_to"] = motion + free
        node["most"] = node["most"] if free == length else lesser(node["most"], motion + free)
    else:
        node["free_from"] = motion + free
        node["least"] = node["least"] if free == length else greater(node["least"], motion + free)


@stage
def _look_around(grid: Grid, scene: Scene) -> None:
    """Note which bodies are in the open. A careful one never is, since it may be near a ledge."""
    solids = scene.solids
    for body in range(len(solids)):
        around = replaced((_NEARBY, _NEARBY, _NEARBY), _upright(scene, body), -TOUCH)
        lo = minus(added(read(solids, body, LO), read(solids, body, MOTION)), around)
        hi = added(added(read(solids, body, HI), read(solids, body, MOTION)), around)
        scene.links[body, _IS_IN_THE_OPEN] = solids[body, IS_CAREFUL] == 0 and is_empty(grid, lo, hi)


@inline
def _find_nearby_walls(grid: Grid, scene: Scene, axis: int, nodes: Records, k: int) -> None:
    """Knowing these before solving makes one round enough nearly always. Smooth ground is too slow to ask."""
    body = wide(nodes[k]["body"])
    if not (scene.links[body, _IS_IN_THE_OPEN] or scene.solids[body, IS_CAREFUL] or grid.ground_mover):
        for side in range(2 * int(_upright(scene, body) != axis and nodes[k]["mass"] < IMMOVABLE)):
            _sweep(grid, scene, axis, nodes, k, sign_of(side) * _NEARBY)


@stage
def _meet_walls(grid: Grid, scene: Scene, axis: int, nodes: Records) -> bool:
    """Limit the nodes whose values would take them into blocks. Returns whether there were any."""
    is_any_stopped = False
    for k in range(len(nodes)):
        node, value, body = nodes[k], nodes[k]["value"], wide(nodes[k]["body"])
        motion = scene.solids[body, MOTION + axis]
        if scene.solids[body, IS_CAREFUL]:  # a shorter push than was swept could end over a narrow gap
            node["free_from"], node["free_to"] = motion, motion
        if not node["free_from"] - NEGLIGIBLE <= value <= node["free_to"] + NEGLIGIBLE:
            _sweep(grid, scene, axis, nodes, k, value - motion)
            node["value"] = lesser(greater(value, node["free_from"]), node["free_to"])
            is_any_stopped |= abs(node["value"] - value) > NEGLIGIBLE
    return is_any_stopped


@stage
def _place(scene: Scene, axis: int, nodes: Records, edges: Records) -> None:
    """Move the bodies to their nodes' values, and set the graph up for their velocities."""
    rows, solids = scene.rows, scene.solids
    for k in range(len(edges)):
        edge = edges[k]
        closing = nodes[edge["low"]]["value"] - nodes[edge["high"]]["value"]
        edge["gap"] = 0.0 if edge["gap"] - greater(closing, 0.0) <= TOUCH else math.inf
    for k in range(len(nodes)):
        node = nodes[k]
        body, i = wide(node["body"]), _row(scene, wide(node["body"]))
        motion, value = solids[body, MOTION + axis], node["value"]
        push = value - motion if abs(value - motion) > NEGLIGIBLE else 0.0
        place = lesser(greater(rows[i, state.POSITION + axis] + push, -EDGE), EDGE)
        is_still = (abs(value) <= NEGLIGIBLE) & (push != 0)  # then not even rounding may move it
        rows[i, state.POSITION + axis] = rows[i, state.PREVIOUS + axis] if is_still else place
        rows[i, state.BLOCKED] = wide(rows[i, state.BLOCKED]) | int(push * motion < 0) << axis
        solids[body, MOTION + axis], solids[body, PUSH + axis] = motion + push, push
        if abs(push) > _NEARBY or _upright(scene, body) == axis:
            scene.links[body, _IS_IN_THE_OPEN] = False  # it has left the space that was looked at
        carry = rows[i, state.CARRY + axis]
        node["least"] = carry if value <= node["least"] + TOUCH else -math.inf
        node["most"] = carry if value >= node["most"] - TOUCH else math.inf
        node["wanted"] = 0.0 if rows[i, state.WAITING] else rows[i, state.VELOCITY + axis]


@inline
def _set_velocities(scene: Scene, axis: int, nodes: Records) -> None:
    for k in range(len(nodes)):
        i, value = _row(scene, wide(nodes[k]["body"])), nodes[k]["value"]
        change = value - nodes[k]["wanted"]
        if abs(change) > NEGLIGIBLE:
            value += rebound(scene.rows, i, axis, change)
            value = lesser(greater(value, -state.MAX_SPEED), state.MAX_SPEED)
            scene.rows[i, state.VELOCITY + axis] = value if abs(value) > NEGLIGIBLE else 0.0


@inline
def _land(scene: Scene, axis: int, nodes: Records, edges: Records) -> None:
    """Put on the ground the bodies that others have held up, and let those carry them."""
    rows = scene.rows
    for k in range(2 * len(edges)):
        edge = edges[edges[k >> 1]["order"]]
        low, high = wide(nodes[edge["low"]]["body"]), wide(nodes[edge["high"]]["body"])
        up, body, other = 2 * axis + (k & 1), low if k & 1 else high, high if k & 1 else low
        i = _row(scene, body)
        is_held = edge["gap"] == 0 and scene.solids[body, PUSH + axis] * sign_of(up) > NEGLIGIBLE
        if is_held and rows[i, state.UP] == up and not rows[i, state.ON_GROUND]:
            rows[i, state.ON_GROUND], rows[i, state.CLIMBING] = True, False
            j = _row(scene, other)
            velocity = (0.0, 0.0, 0.0) if rows[j, state.WAITING] else read(rows, j, state.VELOCITY)
            set_carrier(rows, i, state.A_BODY, velocity)


@inline
def _undo_step_up(grid: Grid, scene: Scene, i: int) -> None:
    """Lower a body that has stepped onto a ledge and been pushed off again. It would hop at every try."""
    rows, up = scene.rows, up_of(scene.rows, i)
    column = state.POSITION + (up >> 1)
    rows[i, column] += room(grid, rows, i, up >> 1, rows[i, state.PREVIOUS + (up >> 1)] - rows[i, column])


@inline
def _settle(grid: Grid, scene: Scene, axis: int, nodes: Records, edges: Records, dt: float) -> int:
    """Move the bodies of one graph, and set their velocities. Returns how many of its pairs touch."""
    is_any_upright, touching = False, 0
    for k in range(len(nodes)):
        _start_node(scene, axis, nodes, k, dt)
        _find_nearby_walls(grid, scene, axis, nodes, k)
        is_any_upright |= _upright(scene, wide(nodes[k]["body"])) == axis
    is_mixed = connect(nodes, edges)
    for _ in range(_ROUNDS):
        solve(nodes, edges, is_mixed)
        if not _meet_walls(grid, scene, axis, nodes):
            break
    _place(scene, axis, nodes, edges)
    solve(nodes, edges, is_mixed)
    _set_velocities(scene, axis, nodes)
    if is_any_upright:
        _land(scene, axis, nodes, edges)
    for k in range(len(edges)):
        touching += int(edges[k]["gap"] == 0)
    return touching


_NODES, _EDGES = numba.from_dtype(separation.NODE)[::1], numba.from_dtype(separation.EDGE)[::1]


@entry(GRID, ROWS, TABLE, ROWS, INDICES, INDICES, _NODES, _EDGES, types.float64, nogil=False)
def separate(
    grid: Grid,
    rows: Rows,
    entries: Integers,
    solids: Rows,
    pairs: Indices,
    links: Indices,
    nodes: Records,
    edges: Records,
    dt: float,
) -> int:
    """Settle the `pairs` that `find_pairs` listed. Returns how many of them touch.

    `links` and `nodes` need room for each of `solids`, and `edges` for each pair.
    """
    world, scene = by_reference(grid), by_reference(Scene(rows, entries, solids, pairs, links))
    touching, any_wary = 0, False
    _look_around(world, scene)
    pushed = 0  # a bit for each axis
    for body in range(len(solids)):
        any_wary |= solids[body, IS_WARY_RIDER] != 0
        for axis in range(3):
            pushed |= int(solids[body, PUSH + axis] != 0) << axis
    for axis in range(3):
        chosen = _choose_pairs(scene, axis)
        if chosen or any_wary or pushed >> axis & 1:
            _find_groups(scene, chosen)
            if any_wary:
                _find_footholds(world, scene, axis)
            body = 0
            while body < len(solids):
                body, count, edge_count = _next_graph(scene, axis, body, nodes, edges)
                touching += _settle(world, scene, axis, nodes[:count], edges[:edge_count], dt)
        for body in range(len(solids) if axis < 2 else 0):
            solids[body, LO + axis] += solids[body, MOTION + axis]
            solids[body, HI + axis] += solids[body, MOTION + axis]
    for body in range(len(solids)):
        if solids[body, HAS_STEPPED_UP] and read(solids, body, PUSH) != (0.0, 0.0, 0.0):
            _undo_step_up(world, scene, _row(scene, body))
    return touching
