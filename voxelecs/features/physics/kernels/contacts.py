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
from voxelecs.features.physics.kernels.body_index import INTEGERS, MARGIN, ROW, TABLE, Integers
from voxelecs.features.physics.kernels.body_rows import (
    EDGE,
    ROWS,
    Rows,
    box_of,
    is_wary,
    mark_blocked,
    read,
    rebound,
    set_carrier,
    up_of,
)
from voxelecs.features.physics.kernels.grid import GRID, Grid, along, pick, replaced, sign_of, wide
from voxelecs.features.physics.kernels.ledges import has_foothold, is_over_ground, move
from voxelecs.features.physics.kernels.pairs import ANY_AXIS, AXIS, FIRST, HI, LO, MOTION, PUSH, SECOND
from voxelecs.features.physics.kernels.separation import IMMOVABLE, NONE, Records, connect, solve
from voxelecs.features.physics.kernels.sweep import FREE, PROBE, SHALLOW, TOUCH, examine, first_contact
from voxelecs.jit.decorators import entry, inline, stage

RECOVERY_SPEED = 4.0  # voxels a second on each axis, at which bodies that overlap are moved apart
_ROUNDS = (
    4  # of solving and sweeping on each axis. After the last, what the blocks refuse is left as overlap.
)
_NEGLIGIBLE = 1e-12  # voxels, or voxels a second: a change this small is rounding


class Scene(NamedTuple):
    """The solid bodies of one step. A *body* here is an entry of the index.

    Attributes:
        entries: Those of the index.
        solids: See `pairs`. Each box is moved along as its axes are settled.
        node_of: Each body's node on the current axis, or `NONE`.
    """

    rows: Rows
    entries: Integers
    solids: Rows
    pairs: Integers
    node_of: Integers


@inline
def _row(scene: Scene, body: int) -> int:
    return wide(scene.entries[body, ROW])


@inline
def _depth(solids: Rows, a: int, b: int, axis: int) -> float:
    """How far two boxes overlap on an axis. It is negative if there is a gap."""
    return float(
        min(solids[a, HI + axis] - solids[b, LO + axis], solids[b, HI + axis] - solids[a, LO + axis])
    )


@inline
def _add_node(scene: Scene, nodes: Records, count: int, body: int) -> int:
    """Give a body a node unless it has one. Returns the number of nodes."""
    if scene.node_of[body] != NONE:
        return count
    scene.node_of[body], nodes[count]["body"] = count, body
    return count + 1


@inline
def _is_wary_on_a_body(rows: Rows, i: int, axis: int) -> bool:
    return bool(rows[i, state.CARRIER] == state.A_BODY and is_wary(rows, i) and up_of(rows, i) >> 1 != axis)


@stage
def _make_graph(scene: Scene, axis: int, nodes: Records, edges: Records) -> tuple[int, int]:
    """Make an edge for each pair that faces each other on an axis. Returns the numbers of nodes and edges."""
    solids, pairs, count, edge_count = scene.solids, scene.pairs, 0, 0
    first, second = int(axis == 0), 2 - int(axis == 2)
    for k in range(len(pairs)):
        a, b = pairs[k, FIRST], pairs[k, SECOND]
        facing = min(_depth(solids, a, b, first), _depth(solids, a, b, second)) > PROBE
        if (pairs[k, AXIS] == axis) | ((pairs[k, AXIS] == ANY_AXIS) & facing):
            if solids[a, LO + axis] + solids[a, HI + axis] > solids[b, LO + axis] + solids[b, HI + axis]:
                a, b = b, a
            count = _add_node(scene, nodes, _add_node(scene, nodes, count, a), b)
            edge = edges[edge_count]
            edge["low"], edge["high"] = scene.node_of[a], scene.node_of[b]
            edge["gap"] = max(solids[b, LO + axis] - solids[a, HI + axis], 0.0)
            edge_count += 1
    return count, edge_count


@inline
def _start_node(scene: Scene, axis: int, nodes: Records, k: int, most_push: float) -> None:
    node, rows, solids = nodes[k], scene.rows, scene.solids
    body, i = wide(node["body"]), _row(scene, wide(node["body"]))
    motion, mass = solids[body, MOTION + axis], math.inf if rows[i, state.WAITING] else rows[i, state.MASS]
    node["wanted"] = motion + min(max(solids[body, PUSH + axis], -most_push), most_push)
    node["mass"] = min(mass, IMMOVABLE)
    node["free_from"], node["free_to"] = motion, motion
    down = up_of(rows, i) ^ 1 if rows[i, state.ON_GROUND] else NONE
    node["least"] = motion if down == 2 * axis + 1 else -math.inf
    node["most"] = motion if down == 2 * axis else math.inf


@inline
def _stands_on(scene: Scene, body: int, other: int) -> bool:
    solids, up = scene.solids, up_of(scene.rows, _row(scene, body))
    axis = up >> 1
    sole, top = solids[body, (HI if up & 1 else LO) + axis], solids[other, (LO if up & 1 else HI) + axis]
    over = min(_depth(solids, body, other, int(axis == 0)), _depth(solids, body, other, 2 - int(axis == 2)))
    return bool(over > PROBE and abs(sole - top) <= 2 * MARGIN)


@stage
def _keep_on_bodies(grid: Grid, scene: Scene, axis: int, nodes: Records) -> None:
    """Limit each careful body that stands on bodies to their tops, unless it has reached the ground."""
    rows, solids = scene.rows, scene.solids
    for k in range(2 * len(scene.pairs)):
        body, other = scene.pairs[k >> 1, k & 1], scene.pairs[k >> 1, 1 - (k & 1)]
        i = _row(scene, body)
        if _is_wary_on_a_body(rows, i, axis) and _stands_on(scene, body, other):
            node, shift = nodes[scene.node_of[body]], solids[other, MOTION + axis]
            if node["least"] == -math.inf:
                lo, hi = box_of(rows, i, state.POSITION)
                is_ashore = has_foothold(grid, lo, hi, up_of(rows, i), rows[i, state.STEP_HEIGHT])
                allowed = solids[body, MOTION + axis] if is_ashore else 0.0
                node["least"], node["most"] = min(allowed, 0.0), max(allowed, 0.0)
            least = solids[other, LO + axis] - solids[body, HI + axis] + shift + 2 * PROBE
            most = solids[other, HI + axis] - solids[body, LO + axis] + shift - 2 * PROBE
            node["least"], node["most"] = min(node["least"], least), max(node["most"], most)


@stage
def _room(grid: Grid, rows: Rows, i: int, axis: int, length: float) -> float:
    """How much of a push along an axis the blocks, and the ledges if it is careful, let a body make."""
    (lo, hi), up = box_of(rows, i, state.POSITION), up_of(rows, i)
    wary = is_wary(rows, i) and axis != up >> 1
    if not wary:
        # Nearly always nothing is near, which one sweep of the leading face shows. It starts a little
        # inside the box, so as to meet a wall that the box overlaps by rounding.
        face, way = pick(hi if length > 0 else lo, axis), math.copysign(SHALLOW + TOUCH, length)
        low, high = replaced(lo, axis, face - way - TOUCH), replaced(hi, axis, face - way + TOUCH)
        if first_contact(grid, low, high, along(axis, length + way), up)[1] == FREE:
            return length
    lo, hi, _, _ = examine(grid, lo, hi)
    drop = rows[i, state.STEP_HEIGHT]
    drop = drop if wary and is_over_ground(grid, lo, hi, up, drop) else -1.0
    offset, blocked, at_ledge = move(grid, lo, hi, along(axis, length), 0.0, up, False, drop)
    return pick(offset, axis) if blocked | at_ledge else length


@stage
def _meet_walls(grid: Grid, scene: Scene, axis: int, nodes: Records) -> bool:
    """Limit the nodes whose values would take them into blocks. Returns whether there were any."""
    is_any_stopped = False
    for k in range(len(nodes)):
        node = nodes[k]
        body, value = wide(node["body"]), node["value"]
        if node["free_from"] - _NEGLIGIBLE <= value <= node["free_to"] + _NEGLIGIBLE:
            continue
        i, motion = _row(scene, body), scene.solids[body, MOTION + axis]
        # Looking a little farther saves a sweep in the next round, when the push has grown.
        length = (
            value - motion + (0.0 if scene.rows[i, state.CAREFUL] else math.copysign(MARGIN, value - motion))
        )
        room = _room(grid, scene.rows, i, axis, length)
        if length > 0:
            node["free_to"] = motion + room
            node["most"] = node["most"] if room == length else min(node["most"], motion + room)
        else:
            node["free_from"] = motion + room
            node["least"] = node["least"] if room == length else max(node["least"], motion + room)
        node["value"] = min(max(value, node["free_from"]), node["free_to"])
        is_any_stopped |= abs(node["value"] - value) > _NEGLIGIBLE
    return is_any_stopped


@stage
def _place(scene: Scene, axis: int, nodes: Records, edges: Records) -> None:
    """Move the bodies to their nodes' values, and set the graph up for their velocities."""
    rows, solids = scene.rows, scene.solids
    for k in range(len(edges)):
        edge = edges[k]
        closing = nodes[edge["low"]]["value"] - nodes[edge["high"]]["value"]
        edge["gap"] = 0.0 if edge["gap"] - max(closing, 0.0) <= TOUCH else math.inf
    for k in range(len(nodes)):
        node = nodes[k]
        body, i = wide(node["body"]), _row(scene, wide(node["body"]))
        motion, value = (
            solids[body, MOTION + axis],
            min(max(node["value"], node["free_from"]), node["free_to"]),
        )
        if abs(value - motion) > _NEGLIGIBLE:
            place = rows[i, state.POSITION + axis] + (value - motion)
            is_still = abs(value) <= _NEGLIGIBLE
            place = rows[i, state.PREVIOUS + axis] if is_still else min(max(place, -EDGE), EDGE)
            rows[i, state.POSITION + axis], solids[body, MOTION + axis] = place, value
            if (value - motion) * motion < 0:
                mark_blocked(rows, i, axis)
        solids[body, PUSH + axis] = value - motion
        carry = rows[i, state.CARRY + axis]
        node["least"] = carry if value <= node["least"] + TOUCH else -state.MAX_SPEED
        node["most"] = carry if value >= node["most"] - TOUCH else state.MAX_SPEED
        node["wanted"] = rows[i, state.VELOCITY + axis]


@inline
def _set_velocities(scene: Scene, axis: int, nodes: Records) -> None:
    for k in range(len(nodes)):
        i, value = _row(scene, wide(nodes[k]["body"])), nodes[k]["value"]
        change = value - nodes[k]["wanted"]
        if abs(change) > _NEGLIGIBLE:
            value += rebound(scene.rows, i, axis, change)
            value = min(max(value, -state.MAX_SPEED), state.MAX_SPEED)
            scene.rows[i, state.VELOCITY + axis] = value if abs(value) > _NEGLIGIBLE else 0.0


@inline
def _land(scene: Scene, axis: int, nodes: Records, edges: Records) -> None:
    """Put on the ground the bodies that others have held up, and let those carry them."""
    rows = scene.rows
    for k in range(2 * len(edges)):
        edge = edges[edges[k >> 1]["order"]]
        low, high = wide(nodes[edge["low"]]["body"]), wide(nodes[edge["high"]]["body"])
        up, body, other = 2 * axis + (k & 1), low if k & 1 else high, high if k & 1 else low
        i = _row(scene, body)
        is_held = edge["gap"] == 0 and scene.solids[body, PUSH + axis] * sign_of(up) > _NEGLIGIBLE
        if is_held and rows[i, state.UP] == up and not rows[i, state.ON_GROUND]:
            rows[i, state.ON_GROUND], rows[i, state.CLIMBING] = True, False
            set_carrier(rows, i, state.A_BODY, read(rows, _row(scene, other), state.VELOCITY))


@inline
def _undo_steps_up(grid: Grid, scene: Scene, i: int) -> None:
    """Lower a body that has stepped onto a ledge and been pushed off again. It would hop at every try."""
    rows, up = scene.rows, up_of(scene.rows, i)
    column = state.POSITION + (up >> 1)
    rise = rows[i, column] - rows[i, state.PREVIOUS + (up >> 1)]
    if rise * sign_of(up) > PROBE and rows[i, state.ON_GROUND] and rows[i, state.CARRIER] == state.LAND:
        rows[i, column] += _room(grid, rows, i, up >> 1, -rise)


_NODES, _EDGES = numba.from_dtype(separation.NODE)[::1], numba.from_dtype(separation.EDGE)[::1]


@entry(GRID, ROWS, TABLE, ROWS, TABLE, INTEGERS, _NODES, _EDGES, types.float64, nogil=False)
def separate(
    grid: Grid,
    rows: Rows,
    entries: Integers,
    solids: Rows,
    pairs: Integers,
    node_of: Integers,
    nodes: Records,
    edges: Records,
    dt: float,
) -> int:
    """Settle the `pairs` that `find_pairs` listed. Returns how many of them touch.

    `node_of` and `nodes` need room for each of `solids`, and `edges` for each pair.
    """
    scene, touching = Scene(rows, entries, solids, pairs, node_of), 0
    for axis in range(3):
        for body in range(len(solids)):
            node_of[body] = NONE
        count, edge_count = _make_graph(scene, axis, nodes, edges)
        is_any_wary = False
        for body in range(len(solids)):
            wary = _is_wary_on_a_body(rows, _row(scene, body), axis)
            if wary or solids[body, PUSH + axis] != 0:
                count, is_any_wary = _add_node(scene, nodes, count, body), is_any_wary or wary
        for k in range(count):
            _start_node(scene, axis, nodes, k, RECOVERY_SPEED * dt)
        graph, links = nodes[:count], edges[:edge_count]
        if is_any_wary:
            _keep_on_bodies(grid, scene, axis, graph)
        is_mixed = connect(graph, links)
        for _ in range(_ROUNDS):
            solve(graph, links, is_mixed)
            if not _meet_walls(grid, scene, axis, graph):
                break
        _place(scene, axis, graph, links)
        solve(graph, links, is_mixed)
        _set_velocities(scene, axis, graph)
        _land(scene, axis, graph, links)
        for k in range(edge_count):
            touching += int(links[k]["gap"] == 0)
        for body in range(len(solids)):
            solids[body, LO + axis] += solids[body, MOTION + axis]
            solids[body, HI + axis] += solids[body, MOTION + axis]
    for body in range(len(solids)):
        if solids[body, PUSH] != 0 or solids[body, PUSH + 1] != 0 or solids[body, PUSH + 2] != 0:
            _undo_steps_up(grid, scene, _row(scene, body))
    return touching
