"""Keeping bodies apart along one axis.

Each *node* wants a value: how far it moves, or its velocity. Each *edge* says that the value of its low node
may exceed that of its high node by at most `gap`. Edges follow the order of the bodies on the axis, so they
form no cycle, and one pass in topological order carries a push through a row of any length.

One pass settles every edge by pushing only upwards, and another by pushing only downwards. Any weighted mean
of the two results settles every edge too, and each cluster takes the one that keeps its momentum.
Nothing is left over for later steps, so a crowd neither compresses nor springs back.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.features.physics.kernels.body_rows import greater, lesser
from voxelecs.features.physics.kernels.grid import wide
from voxelecs.jit.decorators import inline, stage

Records = NDArray[Any]
NONE = 2**32 - 1  # in place of an index. With signed ones, numba would check each for being negative.
NEGLIGIBLE = 1e-12  # voxels, or voxels a second: a change this small is rounding
IMMOVABLE = 1e18  # in place of an infinite mass, so that two such nodes can stop each other
_HEAVY = 8  # a node is light if another of its group has more than so many times its mass

NODE = np.dtype(
    [
        ("wanted", np.float64),
        ("least", np.float64),  # these two are its own limits, from walls and ledges
        ("most", np.float64),
        ("mass", np.float64),
        ("value", np.float64),  # the result
        ("allowed", np.float64),  # the nearest to `wanted` that its own and its neighbours' limits allow
        ("lowered", np.float64),
        ("raised", np.float64),
        # The next nine are kept in the first node of a cluster or group, for all of it.
        ("gained", np.float64),  # these two are sums, which each part of `solve` uses in its own way
        ("lost", np.float64),
        ("total_mass", np.float64),
        ("momentum", np.float64),
        ("floor", np.float64),  # the limits of a value that all its nodes share
        ("ceiling", np.float64),
        ("common", np.float64),  # such a value, as near to their mean as can be
        ("fastest_up", np.float64),
        ("fastest_down", np.float64),
        ("free_from", np.float64),  # the values between these two are known to meet no wall
        ("free_to", np.float64),
        ("body", np.uint32),
        ("group", np.uint32),  # the first of the nodes that edges connect it to
        ("cluster", np.uint32),  # the first of those that push it, or that it pushes
        ("is_light", np.uint32),
        ("first_edge", np.uint32),
        ("edges_in", np.uint32),
    ]
)
EDGE = np.dtype(
    [("gap", np.float64), ("low", np.uint32), ("high", np.uint32), ("next", np.uint32), ("order", np.uint32)]
)


@inline
def _root(nodes: Records, i: int) -> int:
    while nodes[i]["cluster"] != i:
        nodes[i]["cluster"] = nodes[nodes[i]["cluster"]]["cluster"]
        i = wide(nodes[i]["cluster"])
    return i


@inline
def _join(nodes: Records, a: int, b: int) -> None:
    """Union-find, in which a node always points at an earlier one."""
    a, b = _root(nodes, a), _root(nodes, b)
    nodes[max(a, b)]["cluster"] = min(a, b)


@inline
def _append_edges(nodes: Records, i: int, edges: Records, count: int) -> int:
    edge = nodes[i]["first_edge"]
    while edge != NONE:
        edges[count]["order"], edge, count = edge, edges[edge]["next"], count + 1
    return count


@inline
def _find_light_nodes(nodes: Records) -> None:
    for i in range(len(nodes)):
        node = nodes[i]
        node["gained"] = 0.0  # borrowed for the largest mass
        first = nodes[node["group"]]
        first["gained"] = greater(first["gained"], node["mass"] if node["mass"] < IMMOVABLE else 0.0)
    for i in range(len(nodes)):
        nodes[i]["is_light"] = nodes[i]["mass"] * _HEAVY < nodes[nodes[i]["group"]]["gained"]


@stage
def connect(nodes: Records, edges: Records) -> bool:
    """List the edges in `order`: each after all those that lead to its low node.

    Returns whether there are both light and heavy nodes.
    """
    lightest, heaviest = IMMOVABLE, 0.0
    for i in range(len(nodes)):
        node = nodes[i]
        node["first_edge"], node["edges_in"] = NONE, 0
        if node["mass"] < IMMOVABLE:
            lightest, heaviest = lesser(lightest, node["mass"]), greater(heaviest, node["mass"])
    for i in range(len(edges)):
        low = nodes[edges[i]["low"]]
        edges[i]["next"], low["first_edge"] = low["first_edge"], i
        nodes[edges[i]["high"]]["edges_in"] += 1
    count = 0
    for i in range(len(nodes)):
        if nodes[i]["edges_in"] == 0:
            count = _append_edges(nodes, i, edges, count)
    for i in range(len(edges)):
        high = wide(edges[edges[i]["order"]]["high"])
        nodes[high]["edges_in"] -= 1
        if nodes[high]["edges_in"] == 0:
            count = _append_edges(nodes, high, edges, count)
    if lightest * _HEAVY < heaviest:
        _find_light_nodes(nodes)
    return lightest * _HEAVY < heaviest


@inline
def _propagate(nodes: Records, edges: Records) -> None:
    """Raise each `raised`, and lower each `lowered`, until they settle every edge."""
    for i in range(len(edges)):
        edge = edges[edges[i]["order"]]
        high = nodes[edge["high"]]
        high["raised"] = greater(high["raised"], nodes[edge["low"]]["raised"] - edge["gap"])
        edge = edges[edges[len(edges) - 1 - i]["order"]]
        low = nodes[edge["low"]]
        low["lowered"] = lesser(low["lowered"], nodes[edge["high"]]["lowered"] + edge["gap"])


@inline
def _limit_heavy_nodes(nodes: Records) -> None:
    """A heavy node gets no faster than the fastest heavy one of its group, plus what light ones can add.

    Otherwise a cluster's one weighted mean would let light nodes push two heavy ones together.
    """
    for i in range(len(nodes)):
        node = nodes[i]
        node["gained"], node["lost"], node["fastest_up"], node["fastest_down"] = 0.0, 0.0, 0.0, 0.0
        first, up, down = nodes[node["group"]], greater(node["allowed"], 0.0), greater(-node["allowed"], 0.0)
        if node["is_light"]:
            first["gained"] += node["mass"] * up
            first["lost"] += node["mass"] * down
        else:
            first["fastest_up"], first["fastest_down"] = (
                greater(first["fastest_up"], up),
                greater(first["fastest_down"], down),
            )
    for i in range(len(nodes)):
        node, first = nodes[i], nodes[nodes[i]["group"]]
        if not node["is_light"]:
            node["raised"] = greater(node["raised"], -first["fastest_down"] - first["lost"] / node["mass"])
            node["lowered"] = lesser(node["lowered"], first["fastest_up"] + first["gained"] / node["mass"])


@inline
def _start(nodes: Records, edges: Records, is_mixed: bool) -> None:
    """Find each node's `allowed` value, and from those the `raised` and the `lowered` solution."""
    is_limited = is_mixed
    for i in range(len(nodes)):
        node = nodes[i]
        node["raised"], node["lowered"] = node["least"], node["most"]
        if node["mass"] == IMMOVABLE:  # it can only be brought to a stop
            node["raised"] = greater(node["least"], lesser(node["wanted"], 0.0))
            node["lowered"] = lesser(node["most"], greater(node["wanted"], 0.0))
        is_limited |= node["raised"] > -math.inf or node["lowered"] < math.inf
    if is_limited:
        _propagate(nodes, edges)  # a node that leans on one at its limit has a limit too
    for i in range(len(nodes)):
        nodes[i]["allowed"] = lesser(greater(nodes[i]["wanted"], nodes[i]["raised"]), nodes[i]["lowered"])
    if is_mixed:
        _limit_heavy_nodes(nodes)
        _propagate(nodes, edges)
    for i in range(len(nodes)):
        node = nodes[i]
        start = lesser(greater(node["allowed"], node["raised"]), node["lowered"])
        node["raised"], node["lowered"], node["cluster"] = start, start, i
    _propagate(nodes, edges)


@inline
def _blend(nodes: Records) -> None:
    """Give each cluster the mean of the two solutions that keeps its momentum, and make sums for `_damp`."""
    for i in range(len(nodes)):
        node = nodes[i]
        node["cluster"], node["gained"], node["lost"] = nodes[node["cluster"]]["cluster"], 0.0, 0.0
        first = nodes[node["cluster"]]
        first["gained"] += node["mass"] * (node["raised"] - node["allowed"])
        first["lost"] += node["mass"] * (node["allowed"] - node["lowered"])
    for i in range(len(nodes)):
        node, first = nodes[i], nodes[nodes[i]["cluster"]]
        share = first["lost"] / (greater(first["gained"], 0.0) + first["lost"]) if first["lost"] > 0 else 0.0
        value = node["lowered"] + share * (node["raised"] - node["lowered"])
        least, most, mass = node["least"], node["most"], node["mass"]
        if mass == IMMOVABLE:
            value = lesser(greater(value, lesser(node["wanted"], 0.0)), greater(node["wanted"], 0.0))
            least = most = lesser(greater(value, least), most)
        node["value"] = lesser(greater(value, least), most)
        node["total_mass"], node["momentum"], node["floor"], node["ceiling"] = 0.0, 0.0, least, most
        first["total_mass"] += mass
        first["momentum"] += mass * node["value"]
        first["floor"], first["ceiling"] = greater(first["floor"], least), lesser(first["ceiling"], most)


@inline
def _damp(nodes: Records) -> None:
    """Scale down the motion within each cluster, as far as that brings it nearer to what its nodes want.

    The mean is exact only for simple rows. Without this, its error would keep a jammed crowd trembling.
    """
    for i in range(len(nodes)):
        node, first = nodes[i], nodes[nodes[i]["cluster"]]
        if node["cluster"] == i:
            node["common"] = lesser(
                greater(node["momentum"] / node["total_mass"], node["floor"]), node["ceiling"]
            )
            node["gained"], node["lost"] = 0.0, 0.0
        own = node["value"] - first["common"]
        first["gained"] += node["mass"] * own * (node["wanted"] - first["common"])
        first["lost"] += node["mass"] * own * own
    for i in range(len(nodes)):
        node, first = nodes[i], nodes[nodes[i]["cluster"]]
        if first["gained"] < first["lost"] and first["floor"] <= first["ceiling"]:
            scale = first["gained"] / first["lost"] if first["gained"] > 0 else 0.0
            node["value"] = first["common"] + scale * (node["value"] - first["common"])


@stage
def solve(nodes: Records, edges: Records, is_mixed: bool) -> None:
    """Give each node the `value` that settles the edges within its limits. In a conflict, limits win."""
    _start(nodes, edges, is_mixed)
    for i in range(len(edges)):
        low, high = wide(edges[i]["low"]), wide(edges[i]["high"])
        if nodes[low]["raised"] - nodes[high]["lowered"] > edges[i]["gap"]:  # different means could break it
            _join(nodes, low, high)
    is_settled = False
    while not is_settled:
        _blend(nodes)
        _damp(nodes)
        is_settled = True
        for i in range(len(edges)):
            low, high = wide(edges[i]["low"]), wide(edges[i]["high"])
            is_broken = nodes[low]["value"] - nodes[high]["value"] > edges[i]["gap"] + NEGLIGIBLE
            if is_broken and _root(nodes, low) != _root(nodes, high):
                _join(nodes, low, high)
                is_settled = False
