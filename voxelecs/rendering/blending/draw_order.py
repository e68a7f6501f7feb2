"""Finds the nodes whose blended faces are out of order, and gives each its place among the others.

Panda3D sorts by the depth of each Geom's centre, which is wrong for chunks that lie side by side or above one
another. Chunks, merged regions and far tiles are all cells of one octree, and walking that from the eye is
exact. A node's place in the walk is a Morton code, which only the node's own corner and the eye decide.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, helper

# A shown node that has blended faces. Lengths are in voxels of the world.
ROW = np.dtype(
    [
        ("corner", np.float64, 3),
        ("bounds", np.float64, (2, 3)),  # of its mesh
        ("sorted_for", np.float64, (2, 3)),  # the box of the eyes from which its quads are in order
        ("place", np.int64),  # among the nodes, from the nearest; the one that it is drawn with
        # What `find_stale` leaves:
        ("wanted_place", np.int64),
        ("camera", np.int64),  # the nearest
        ("distance", np.float64),  # from that
        ("is_unsorted", np.int64),
    ]
)
POSITION, EYE = 0, 1  # of a camera. They differ for an orthographic lens, whose eye is far behind it.

_CELL = 16  # voxels: the smallest chunk
_BITS = 9  # for each axis; nodes beyond that many cells are ordered as if they were at the border
_ALIGNMENT = 64  # cells: the largest node whose place is exact
PLACE_BITS = 3 * _BITS + 1
_FLAT = 0.5  # voxels: a cut-away's caps are thinner, and lie on top of the chunk whose cell they share
# A node waits until the eye is past one of its planes by this share of its distance, and so sees the faces
# in that plane at more than a glancing angle. With more, distant nodes would be sorted less often.
_SLACK = 1 / 64


@helper
def _rank(coordinate: float, position: float, eye: float) -> int:
    """Along one axis, a bit for each level of the octree: whether it is in the half further from the eye."""
    first = np.floor(position / (_CELL * _ALIGNMENT) + 0.5) * _ALIGNMENT - (1 << _BITS - 1)
    cell = int(min(max(coordinate / _CELL - first, 0), (1 << _BITS) - 1))
    eye_cell = int(min(max(eye / _CELL - first, 0), (1 << _BITS) - 1))
    rank = 0
    for level in range(_BITS - 1, -1, -1):
        middle = (cell >> level | 1) << level
        rank |= ((cell >= middle) != (eye_cell >= middle)) << 3 * level
    return rank


@entry(from_dtype(ROW)[::1], types.float64[:, :, ::1], types.int64[::1], nogil=False)
def find_stale(rows: NDArray[Any], cameras: NDArray[np.float64], stale: NDArray[np.int64]) -> int:
    """Lists the rows that need another place or sorting, and returns their number.

    `cameras` is `[camera, POSITION or EYE, axis]`.
    """
    count = 0
    for index in range(len(rows)):
        row = rows[index]
        row.distance, row.camera, row.is_unsorted = np.inf, 0, 0
        for camera in range(len(cameras)):
            distance = 0.0
            for axis in range(3):
                position = cameras[camera, POSITION, axis]
                distance = max(distance, row.bounds[0, axis] - position, position - row.bounds[1, axis])
            if distance < row.distance:
                row.distance, row.camera = distance, camera
        row.wanted_place = row.bounds[1, 2] - row.bounds[0, 2] > _FLAT
        slack = _SLACK * row.distance
        for axis in range(3):
            position, eye = cameras[row.camera, POSITION, axis], cameras[row.camera, EYE, axis]
            row.wanted_place |= _rank(row.corner[axis], position, eye) << axis + 1
            row.is_unsorted |= eye < row.sorted_for[0, axis] - slack or eye > row.sorted_for[1, axis] + slack
        stale[count] = index
        count += row.is_unsorted or row.place != row.wanted_place
    return count
