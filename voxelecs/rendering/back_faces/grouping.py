"""Copies a pass's quads into a buffer in which they are grouped by direction, and back.

A *direction* is a face number, 0 to 5, or `OTHER`. A set of them is a mask with a bit for each. The groups of
the set called `front` come first, so that drawing the start of the buffer draws just those.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.bits import bytes_at, ids_at, words_at
from voxelecs.jit.decorators import entry, inline
from voxelecs.meshing.vertex import MODEL, VERTEX

OTHER = 6  # of a quad that slopes or is a model's, and so is always drawn
DIRECTIONS = 7
EVERY_DIRECTION = (1 << DIRECTIONS) - 1
_ORDER = (OTHER, 4, 0, 1, 2, 3, 5)  # tops are needed most often, and undersides least

# The columns of a job. PLAIN and GROUPED are the addresses of the quads, in the mesh and in the buffer.
# LABELS is that of a byte for each quad's direction, or 0 to count them all as `OTHER`. The buffer has ROOM
# for at least COUNT quads. SIZES is the number in each direction, and NEXT is scratch.
PLAIN, GROUPED, LABELS, COUNT, ROOM, FRONT, SIZES = range(7)
_NEXT = SIZES + DIRECTIONS
JOB_WORDS = _NEXT + DIRECTIONS

_QUAD_WORDS = 4 * VERTEX.itemsize // 8
_VERTEX_HALVES = VERTEX.itemsize // 2  # 16-bit fields; the first three are the position
_FLAGS_HALF = 6


@cache
def group_order(front: int) -> tuple[int, ...]:
    """The directions in the order in which a buffer holds them."""
    return tuple(sorted(_ORDER, key=lambda direction: not front >> direction & 1))


@inline
def _turn(quad: Any, second: int, u: int, v: int) -> int:
    """Positive if the triangle of corners 0, `second` and the next turns from axis u to axis v."""
    b, c = second * _VERTEX_HALVES, (second + 1) * _VERTEX_HALVES
    u0, v0 = np.int64(quad[u]), np.int64(quad[v])
    return int(
        (np.int64(quad[b + u]) - u0) * (np.int64(quad[c + v]) - v0)
        - (np.int64(quad[b + v]) - v0) * (np.int64(quad[c + u]) - u0)
    )


@inline
def _direction_of(address: int) -> int:
    """It goes by the corners, as the driver does. A game's mesher may set the face bits to anything."""
    quad = ids_at(address)
    if quad[_FLAGS_HALF] & MODEL:
        return OTHER
    for axis in range(3):
        level = quad[axis]
        if level == quad[axis + 2 * _VERTEX_HALVES] and (
            level == quad[axis + _VERTEX_HALVES] and level == quad[axis + 3 * _VERTEX_HALVES]
        ):
            u, v = (axis + 1) % 3, (axis + 2) % 3
            first, second = _turn(quad, 1, u, v), _turn(quad, 2, u, v)
            if min(first, second) >= 0:
                return 2 * axis
            return 2 * axis + 1 if max(first, second) <= 0 else OTHER
    return OTHER


@entry(types.int64[:, ::1], types.boolean)
def copy_quads(jobs: NDArray[np.int64], back: bool) -> None:
    """Labels, counts and groups each job's quads. With `back`, it restores them by their labels and sizes.

    The buffer's spare room is filled with the last vertex, which makes triangles of no area.
    """
    for job in range(len(jobs)):
        plain, grouped = words_at(jobs[job, PLAIN]), words_at(jobs[job, GROUPED])
        labels, is_labelled, count = bytes_at(jobs[job, LABELS]), jobs[job, LABELS] != 0, jobs[job, COUNT]
        if not back:
            jobs[job, SIZES + OTHER] = 0 if is_labelled else count
            for quad in range(count if is_labelled else 0):
                direction = _direction_of(jobs[job, PLAIN] + 8 * _QUAD_WORDS * quad)
                labels[quad] = direction
                jobs[job, SIZES + direction] += 1
        start = 0
        for is_behind in range(2):
            for direction in _ORDER:
                if (jobs[job, FRONT] >> direction & 1) != is_behind:
                    jobs[job, _NEXT + direction] = start
                    start += jobs[job, SIZES + direction]
        source, target = (grouped, plain) if back else (plain, grouped)
        for quad in range(count):
            column = _NEXT + (np.int64(labels[quad]) if is_labelled else OTHER)
            place = jobs[job, column]
            jobs[job, column] = place + 1
            read, written = (place, quad) if back else (quad, place)
            for word in range(_QUAD_WORDS):
                target[_QUAD_WORDS * written + word] = source[_QUAD_WORDS * read + word]
        for word in range(_QUAD_WORDS * count, 0 if back else _QUAD_WORDS * jobs[job, ROOM]):
            grouped[word] = grouped[word - 2]
