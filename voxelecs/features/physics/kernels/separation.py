"""Keeping bodies apart along one axis.

Each *node* wants a value: how far it moves, or its velocity. Each *edge* says that the value of its low node
may exceed that of its high node by at most `gap`. Edges follow the order of the bodies on the axis, so they
form no cycle, and one pass in topological order carries a push through a row of any length.

One pass settles every edge by pushing only upwards, and another by pushing only downwards. Any weighted mean
of the two results settles every edge too, and each cluster takes the one that keeps its momentum.
Nothing is left over for later steps, so a crowd neither compresses nor springs back.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.decorators import inline, stage

Records = NDArray[Any]
NONE = -1
IMMOVABLE = 1e18  # in place of an infinite mass, so that two such nodes can stop each other
_HEAVY = 8  # a node is light if another of its group has more than so many times its mass

NODE = np.dtype(
    [
        ("wanted", np.float64),
        ("least", np.float64),  # these two are its own limits, from walls and ledges
        ("most", np.float64),
        ("mass", np.float64),
        ("value", np.float64),  # the result
        ("lowered", np.float64),
        ("raised", np.float64),
        (
            "gained",
            np.float64,
        ),  # these four are kept in the first node of a cluster or a group, for all of it
        ("lost", np.float64),
        ("fastest_up", np.float64),
        ("fastest_down", np.float64),
        ("free_from", np.float64),  # the values between these two are known to meet no wall
        ("free_to", np.float64),
        ("body", np.int32),
        ("group", np.int32),  # the first of the nodes that edges connect it to
        ("cluster", np.int32),  # the first of those that push it, or that it pushes
        ("is_light", np.int32),
        ("first_edge", np.int32),
        ("edges_in", np.int32),
    ]
)
EDGE = np.dtype(
    [("gap", np.float64), ("low", np.int32), ("high", np.int32), ("next", np.int32), ("order", np.int32)]
)


@inline
def _root(nodes: Records, i: int) -> int:
    while nodes[i]["cluster"] != i:
        nodes[i]["cluster"] = nodes[nodes[i]["cluster"]]["cluster"]
        i = nodes[i]["cluster"]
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
def _find_light_nodes(nodes: Records, edges: Records) -> None:
    for i in range(len(edges)):
        _join(nodes, np.int64(edges[i]["low"]), np.int64(edges[i]["high"]))
    for i in range(len(nodes)):
        node = nodes[i]
        node["group"], node["gained"] = _root(nodes, i), 0.0  # `gained` is borrowed for the largest mass
        first = nodes[node["group"]]
        first["gained"] = max(first["gained"], node["mass"] if node["mass"] < IMMOVABLE else 0.0)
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
        node["cluster"], node["first_edge"], node["edges_in"] = i, NONE, 0
        if node["mass"] < IMMOVABLE:
            lightest, heaviest = min(lightest, node["mass"]), max(heaviest, node["mass"])
    for i in range(len(edges)):
        low = nodes[edges[i]["low"]]
        edges[i]["next"], low["first_edge"] = low["first_edge"], i
        nodes[edges[i]["high"]]["edges_in"] += 1
    count = 0
    for i in range(len(nodes)):
        if nodes[i]["edges_in"] == 0:
            count = _append_edges(nodes, i, edges, count)
    for i in range(len(edges)):
        high = np.int64(edges[edges[i]["order"]]["high"])
        nodes[high]["edges_in"] -= 1
        if nodes[high]["edges_in"] == 0:
            count = _append_edges(nodes, high, edges, count)
    if lightest * _HEAVY < heaviest:
        _find_light_nodes(nodes, edges)
    return lightest * _HEAVY < heaviest


@inline
def _propagate(nodes: Records, edges: Records) -> None:
    """Raise each `raised`, and lower each `lowered`, until they settle every edge."""
    for i in range(len(edges)):
        edge = edges[edges[i]["order"]]
        high = nodes[edge["high"]]
        high["raised"] = max(high["raised"], nodes[edge["low"]]["raised"] - edge["gap"])
        edge = edges[edges[len(edges) - 1 - i]["order"]]
        low = nodes[edge["low"]]
        low["lowered"] = min(low["lowered"], nodes[edge["high"]]["lowered"] + edge["gap"])


@inline
def _limit_heavy_nodes(nodes: Records) -> None:
    """A heavy node gets no faster than the fastest heavy one of its group, plus what light ones can add.

    Otherwise a cluster's one weighted mean would let light nodes push two heavy ones together.
    """
    for i in range(len(nodes)):
        node = nodes[i]
        node["gained"], node["lost"], node["fastest_up"], node["fastest_down"] = 0.0, 0.0, 0.0, 0.0
        first, up, down = nodes[node["group"]], max(node["value"], 0.0), max(-node["value"], 0.0)
        if node["is_light"]:
            first["gained"] += node["mass"] * up
            first["lost"] += node["mass"] * down
        else:
            first["fastest_up"], first["fastest_down"] = (
                max(first["fastest_up"], up),
                max(first["fastest_down"], down),
            )
    for i in range(len(nodes)):
        node, first = nodes[i], nodes[nodes[i]["group"]]
        if not node["is_light"]:
            node["raised"] = max(node["raised"], -first["fastest_down"] - first["lost"] / node["mass"])
            node["lowered"] = min(node["lowered"], first["fastest_up"] + first["gained"] / node["mass"])


@inline
def _find_clusters(nodes: Records, edges: Records) -> None:
    """Join the nodes that must take the same mean: those of each edge that different means could break."""
    for i in range(len(edges)):
        low, high = np.int64(edges[i]["low"]), np.int64(edges[i]["high"])
        if nodes[low]["raised"] - nodes[high]["lowered"] > edges[i]["gap"]:
            _join(nodes, low, high)


@stage
def solve(nodes: Records, edges: Records, is_mixed: bool) -> None:
    """Give each node the `value` that settles the edges within its limits. In a conflict, limits win."""
    for i in range(len(nodes)):
        node = nodes[i]
        node["raised"], node["lowered"] = node["least"], node["most"]
        if node["mass"] == IMMOVABLE:  # it can only be brought to a stop
            node["raised"] = max(node["least"], min(node["wanted"], 0.0))
            node["lowered"] = min(node["most"], max(node["wanted"], 0.0))
    _propagate(nodes, edges)  # a node that leans on one at its limit has a limit too
    for i in range(len(nodes)):
        nodes[i]["value"] = min(max(nodes[i]["wanted"], nodes[i]["raised"]), nodes[i]["lowered"])
    if is_mixed:
        _limit_heavy_nodes(nodes)
        _propagate(nodes, edges)
    for i in range(len(nodes)):
        node = nodes[i]
        start = min(max(node["value"], node["raised"]), node["lowered"])
        node["raised"], node["lowered"], node["gained"], node["lost"], node["cluster"] = (
            start,
            start,
            0.0,
            0.0,
            i,
        )
    _propagate(nodes, edges)
    _find_clusters(nodes, edges)
    for i in range(len(nodes)):
        node = nodes[i]
        node["cluster"] = nodes[node["cluster"]]["cluster"]
        nodes[node["cluster"]]["gained"] += node["mass"] * (node["raised"] - node["value"])
        nodes[node["cluster"]]["lost"] += node["mass"] * (node["value"] - node["lowered"])
    for i in range(len(nodes)):
        node = nodes[i]
        gained, lost = max(nodes[node["cluster"]]["gained"], 0.0), nodes[node["cluster"]]["lost"]
        share = lost / (gained + lost) if lost > 0 else 0.0
        value = node["lowered"] + share * (node["raised"] - node["lowered"])
        if node["mass"] == IMMOVABLE:
            value = min(max(value, min(node["wanted"], 0.0)), max(node["wanted"], 0.0))
        node["value"] = min(max(value, node["least"]), node["most"])
