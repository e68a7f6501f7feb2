"""A binary space partition of one mesh's blended quads, which gives their order from any eye.

Sorting by distance fails for merged quads: a wide water surface can lie both before and behind a pane that
stands in it. So the tree cuts quads where its planes cross them. All planes are at right angles to an axis.
A quad that slopes is not cut, and goes to the side that its centre is on.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, helper, inline, stage
from voxelecs.meshing.vertex import OPENNESS_MASK, POSITION_UNIT, VERTEX, WAVE

Records = NDArray[Any]

# Lengths are in the vertex's units.
_NODE = np.dtype(
    [
        ("axis", np.int32),  # -1 in a leaf
        ("plane", np.int32),
        ("first", np.int32),  # of the list of pieces that lie in the plane or the leaf
        ("children", np.int32, 2),  # below the plane and above it; 0 for none
    ]
)
_PIECE = np.dtype(
    [
        ("lo", np.int32, 3),
        ("hi", np.int32, 3),
        ("next", np.int32),  # in its node's list, which -1 ends
        ("facing", np.int16),  # the sign of its normal along its node's axis; 0 in a leaf
        ("two_sided", np.int16),
    ]
)
_VERTICES, _NODES, _PIECES = from_dtype(VERTEX)[:, ::1], from_dtype(_NODE)[::1], from_dtype(_PIECE)[::1]
_BELOW, _ABOVE, _IN_PLANE, _ACROSS = range(4)
_SAMPLED_PLANES = 3  # more would cut fewer quads, and take longer to choose
_COST_OF_A_CUT = 4  # in quads of imbalance


class Tree:
    """The partition of `(Q, 4)` vertices, of which the first `one_sided` quads are not drawn from behind.

    Attributes:
        quads: `(P, 4)` vertices: the quads, and the pieces that were cut off them.
        two_sided: For each of those, whether it is drawn from behind.
    """

    __slots__ = ("_nodes", "_pieces", "quads", "two_sided")

    def __init__(self, quads: NDArray[np.void], one_sided: int) -> None:
        room = 3 * len(quads) + 16  # once it is used up, quads are no longer cut
        vertices, pieces = np.empty((room, 4), VERTEX), np.empty(room, _PIECE)
        vertices.view(np.uint64)[: len(quads)] = np.ascontiguousarray(quads).view(np.uint64)
        nodes = np.empty(2 * room, _NODE)
        count, node_count = build_tree(vertices, len(quads), one_sided, pieces, nodes)
        self.quads = _trimmed(vertices, count)
        self._pieces, self._nodes = _trimmed(pieces, count), _trimmed(nodes, node_count)
        self.two_sided: NDArray[np.int16] = self._pieces["two_sided"]

    def order(self, eye: NDArray[np.float64]) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """The indices of `quads` from back to front, and the box `(lo, hi)` of the eyes that share the order.

        `eye` and the box are in the mesh's cells.
        """
        order, box = np.empty(len(self.quads), np.int32), np.empty((2, 3))
        walk_tree(self._nodes, self._pieces, eye, np.empty(2 * len(self._nodes) + 1, np.int32), order, box)
        return order, box


def _trimmed(records: Records, count: int) -> Records:
    """A copy of the first rows. As bytes, since records are copied a field at a time."""
    return records[:count].view(np.uint8).copy().view(records.dtype)


@helper
def _measure(corners: Records, piece: Any) -> None:
    for axis in range(3):
        lo = hi = corners[0].position[axis]
        for corner in range(1, 4):
            lo, hi = min(lo, corners[corner].position[axis]), max(hi, corners[corner].position[axis])
        piece.lo[axis], piece.hi[axis] = lo, hi


@inline
def _side(piece: Any, axis: int, plane: int) -> int:
    if piece.hi[axis] <= plane:
        return _IN_PLANE if piece.lo[axis] == plane else _BELOW
    return _ABOVE if piece.lo[axis] >= plane else _ACROSS


@inline
def _flat_axis(piece: Any) -> int:
    """The axis that a piece is at right angles to, or -1."""
    for axis in range(3):
        if piece.lo[axis] == piece.hi[axis]:
            return axis
    return -1


@helper
def _cost(pieces: Records, first: int, axis: int, plane: int) -> int:
    """How badly a plane divides a list; -1 if it does not shorten it."""
    below = above = within = across = 0
    while first >= 0:
        side = _side(pieces[first], axis, plane)
        below, above = below + (side == _BELOW), above + (side == _ABOVE)
        within, across = within + (side == _IN_PLANE), across + (side == _ACROSS)
        first = pieces[first].next
    return max(below, above) + _COST_OF_A_CUT * across if within or (below and above) else -1


@stage
def _middle_plane(pieces: Records, first: int) -> tuple[int, int, int]:
    """The axis along which a list is longest, the border between voxels at its middle, and its length."""
    longest = plane = count = 0
    extent = -1
    for axis in range(3):
        lo, hi, count, at = 1 << 16, 0, 0, first
        while at >= 0:
            lo, hi, count = min(lo, pieces[at].lo[axis]), max(hi, pieces[at].hi[axis]), count + 1
            at = pieces[at].next
        if hi - lo > extent:
            extent, longest = hi - lo, axis
            plane = (lo + hi + POSITION_UNIT) // (2 * POSITION_UNIT) * POSITION_UNIT
    return longest, plane, count


@stage
def _choose_plane(pieces: Records, node: Any) -> None:
    """The best of the middle plane and those of a few pieces."""
    axis, plane, count = _middle_plane(pieces, node.first)
    best = _cost(pieces, node.first, axis, plane)
    node.axis, node.plane = axis if best >= 0 else -1, plane
    at, position, due = node.first, 0, 0
    while at >= 0:
        axis = _flat_axis(pieces[at])
        if position >= due and axis >= 0:
            plane, due = pieces[at].lo[axis], position + count // _SAMPLED_PLANES
            cost = _cost(pieces, node.first, axis, plane)
            if best < 0 or cost <= best:
                best, node.axis, node.plane = cost, axis, plane
        at, position = pieces[at].next, position + 1


@inline
def _between(start: int, end: int, share: float) -> int:
    return int(start * (1 - share) + end * share + 0.5)


@helper
def _move_towards(corner: Any, other: Any, share: float) -> None:
    for axis in range(3):
        corner.position[axis] = _between(corner.position[axis], other.position[axis], share)
    for channel in range(4):
        corner.light[channel] = _between(corner.light[channel], other.light[channel], share)
    for axis in range(2):
        corner.uv[axis] = _between(corner.uv[axis], other.uv[axis], share)
    occlusion = _between(corner.shade & OPENNESS_MASK, other.shade & OPENNESS_MASK, share)
    corner.shade = corner.shade & ~OPENNESS_MASK | occlusion
    corner["flags"] &= other["flags"] | ~WAVE


@stage
def _cut(lower: Records, upper: Records, axis: int, plane: int) -> bool:
    """Moves what is above the plane to `upper`, if two of the quad's edges are parallel to the plane."""
    partner = 1 if lower[0].position[axis] == lower[3].position[axis] else 3  # XOR: the end of a cut edge
    for corner in range(4):
        if lower[corner].position[axis] != lower[corner ^ partner ^ 2].position[axis]:
            return False
        upper[corner] = lower[corner]
    for low in range(4):
        high = low ^ partner
        start, end = lower[low].position[axis], lower[high].position[axis]
        if start < plane < end:
            _move_towards(upper[low], upper[high], (plane - start) / (end - start))
            # Both pieces get the same vertex, which a shader then moves alike, so that no seam shows.
            lower[high] = upper[low]
    return True


@helper
def _facing(corners: Records, axis: int) -> int:
    u, v = (axis + 1) % 3, (axis + 2) % 3
    area = 0
    for corner in range(4):
        here, following = corners[corner].position, corners[(corner + 1) & 3].position
        area += np.int64(here[u]) * following[v] - np.int64(here[v]) * following[u]
    return 1 if area > 0 else -1


@inline
def _push(pieces: Records, piece: int, node: Any) -> None:
    pieces[piece].next, node.first = node.first, piece


@inline
def _child(nodes: Records, parent: int, side: int, node_count: int) -> int:
    """Adds the child if the parent lacks it. Returns the number of nodes."""
    if nodes[parent].children[side]:
        return node_count
    nodes[parent].children[side], nodes[node_count].first = node_count, -1
    return node_count + 1


@entry(_VERTICES, types.int64, types.int64, _PIECES, _NODES)
def build_tree(
    quads: Records, count: int, one_sided: int, pieces: Records, nodes: Records
) -> tuple[int, int]:
    """Partitions the first `count` quads. Returns how many pieces and how many nodes it has made."""
    nodes[0].first = -1
    for at in range(count):
        _measure(quads[at], pieces[at])
        pieces[at].facing, pieces[at].two_sided = 0, at >= one_sided
        _push(pieces, at, nodes[0])
    index, node_count = 0, 1
    while index < node_count:
        node = nodes[index]
        node.children[0] = node.children[1] = 0
        _choose_plane(pieces, node)
        axis, plane, following = node.axis, node.plane, -1
        if axis >= 0:
            following, node.first = node.first, -1
        while following >= 0:
            at, following = following, pieces[following].next
            piece = pieces[at]
            side = _side(piece, axis, plane)
            if side == _IN_PLANE:
                piece.facing = _facing(quads[at], axis)
                _push(pieces, at, node)
                continue
            if side == _ACROSS:
                side = _ABOVE if piece.lo[axis] + piece.hi[axis] > 2 * plane else _BELOW
                has_room = count < len(quads)
                if has_room and _flat_axis(piece) >= 0 and _cut(quads[at], quads[count], axis, plane):
                    pieces[count] = piece
                    _measure(quads[at], piece)
                    _measure(quads[count], pieces[count])
                    pieces[count].next, following = following, count
                    side, count = _BELOW, count + 1
            node_count = _child(nodes, index, side, node_count)
            _push(pieces, at, nodes[node.children[side]])
        index += 1
    return count, node_count


@entry(
    _NODES,
    _PIECES,
    types.float64[::1],
    types.int32[::1],
    types.int32[::1],
    types.float64[:, ::1],
    nogil=False,
)
def walk_tree(
    nodes: Records,
    pieces: Records,
    eye: NDArray[np.float64],
    stack: NDArray[np.int32],
    order: NDArray[np.int32],
    box: NDArray[np.float64],
) -> None:
    """Fills `order` and `box`: see `Tree.order`.

    One-sided pieces that face away from the eye go last, in reverse. Pieces that face one way are then in the
    right order for every eye, and so for other cameras too.
    """
    for axis in range(3):
        box[0, axis], box[1, axis] = -np.inf, np.inf
    stack[0], depth, start, end = 0, 1, 0, len(order)
    while depth:  # the stack holds a node to descend into, or the complement of one whose pieces are due
        depth -= 1
        index = stack[depth]
        node = nodes[max(index, ~index)]
        plane = node.plane / POSITION_UNIT
        near = _ABOVE if node.axis >= 0 and eye[node.axis] > plane else _BELOW
        if index >= 0 and node.axis >= 0:
            if near == _ABOVE:
                box[0, node.axis] = max(box[0, node.axis], plane)
            else:
                box[1, node.axis] = min(box[1, node.axis], plane)
            for item in (np.int64(node.children[near]), np.int64(~index), np.int64(node.children[1 - near])):
                stack[depth] = item
                depth += item != 0
            continue
        # Of two faces in one plane, the one that faces the eye bounds the further voxel.
        for away in (False, True):
            at = node.first
            while at >= 0:
                if (pieces[at].facing == 1 - 2 * near) == away:
                    if away and not pieces[at].two_sided:
                        end -= 1
                        order[end] = at
                    else:
                        order[start] = at
                        start += 1
                at = pieces[at].next
