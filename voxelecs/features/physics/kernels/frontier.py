"""The bookkeeping of an A* search: the places found so far, and a heap of those still to expand."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.features.physics.kernels.grid import floor, wide
from voxelecs.jit.decorators import helper, inline, stage
from voxelecs.jit.vectors import Vector

PARENT, IN_HEAP, MOVE, IN_DOORWAY = range(4)  # columns of `nodes`
PEAK = 3  # the column of `places` after x, y and z
SPENT, ESTIMATE = range(2)  # columns of `scores`
NODES, OPEN = range(2)  # entries of `counts`
_CLOSED = -1


class Search(NamedTuple):
    """A node is a place and whether the doors around it have been opened, which is `IN_DOORWAY`."""

    nodes: NDArray[np.int32]
    places: NDArray[np.float64]
    scores: NDArray[np.float64]
    heap: NDArray[np.int32]
    lookup: NDArray[np.int32]  # a hash table of node numbers plus one, at most half full
    counts: NDArray[np.int64]


_FLOATS, _INTS = types.float64[:, ::1], types.int32[::1]
SEARCH = types.NamedTuple((types.int32[:, ::1], _FLOATS, _FLOATS, _INTS, _INTS, types.int64[::1]), Search)


def new_search(limit: int) -> Search:
    """Room for `limit` places. Memory that a short search does not reach is never touched."""
    return Search(
        np.empty((limit, 4), np.int32),
        np.empty((limit, 4), np.float64),
        np.empty((limit, 2), np.float64),
        np.empty(limit, np.int32),
        np.zeros(2 << limit.bit_length(), np.int32),
        np.zeros(2, np.int64),
    )


@inline
def place_of(search: Search, node: int) -> Vector:
    return search.places[node, 0], search.places[node, 1], search.places[node, 2]


@inline
def _sift_up(search: Search, node: int, index: int) -> None:
    heap, scores = search.heap, search.scores
    while index > 0 and scores[heap[(index - 1) >> 1], ESTIMATE] > scores[node, ESTIMATE]:
        heap[index] = heap[(index - 1) >> 1]
        search.nodes[heap[index], IN_HEAP] = index
        index = (index - 1) >> 1
    heap[index], search.nodes[node, IN_HEAP] = node, index


@inline
def pop(search: Search) -> int:
    """Close the open node with the lowest estimate."""
    heap, scores = search.heap, search.scores
    best = wide(heap[0])
    search.counts[OPEN] -= 1
    size, index = search.counts[OPEN], 0
    while 2 * index + 1 < size:  # the hole sinks to a leaf, and the last node rises from there
        child = 2 * index + 1
        child += int(child + 1 < size and scores[heap[child + 1], ESTIMATE] < scores[heap[child], ESTIMATE])
        heap[index] = heap[child]
        search.nodes[heap[index], IN_HEAP] = index
        index = child
    _sift_up(search, wide(heap[size]), index)
    search.nodes[best, IN_HEAP] = _CLOSED
    return best


@inline
def _slot(place: Vector, z: int) -> int:
    x, y = floor(place[0]), floor(place[1])
    return (x * 0x1E3779B97F4A7C15 + y * 0x42B2AE3D27D4EB4F + z * 0x165667B19E3779F9) >> 32


@stage
def node_near(search: Search, place: Vector, reach: float) -> int:
    """A node at the x and y of a place and less than `reach` from its z, in no doorway; or -1."""
    lookup = search.lookup
    for level in range(floor(place[2] - reach), floor(place[2] + reach) + 1):
        slot = (_slot(place, level) + 1) & (len(lookup) - 1)
        while lookup[slot]:
            node, slot = wide(lookup[slot]) - 1, (slot + 1) & (len(lookup) - 1)
            x, y, z = place_of(search, node)
            if (
                x == place[0]
                and y == place[1]
                and abs(z - place[2]) < reach
                and not search.nodes[node, IN_DOORWAY]
            ):
                return node
    return -1


@helper
def offer(search: Search, place: Vector, in_doorway: bool, spent: float, remaining: float) -> int:
    """Record a cost for reaching a place. Returns its node; -1 if it had a lower one, or there is no room."""
    nodes, lookup, counts = search.nodes, search.lookup, search.counts
    slot = _slot(place, floor(place[2]))
    while True:
        slot = (slot + 1) & (len(lookup) - 1)
        node = wide(lookup[slot]) - 1
        if node < 0 or (place_of(search, node) == place and nodes[node, IN_DOORWAY] == in_doorway):
            break
    if node < 0:
        node = int(counts[NODES])
        counts[NODES] += 1
        if node >= len(nodes):
            return -1
        lookup[slot] = node + 1
        search.places[node, 0], search.places[node, 1], search.places[node, 2] = place
        nodes[node, IN_DOORWAY], nodes[node, IN_HEAP] = in_doorway, counts[OPEN]
        counts[OPEN] += 1
    elif nodes[node, IN_HEAP] == _CLOSED or spent >= search.scores[node, SPENT]:
        return -1
    search.scores[node, SPENT], search.scores[node, ESTIMATE] = spent, spent + remaining
    _sift_up(search, node, wide(nodes[node, IN_HEAP]))
    return node
