"""Gives each triangle that lies exactly between two layers of voxels to one of them.

Its *nudge* is the axis across it plus one, negative if it belongs to the lower layer. Other triangles have 0.
"""

from __future__ import annotations

import math
from typing import Any

from numba import types

from voxelecs.checks import Voxel
from voxelecs.features.voxelizing.bit_grids import GRID, is_set
from voxelecs.features.voxelizing.geometry import POINTS, TRIANGLES, TRIPLE, Corners, corners_of, normal_of
from voxelecs.jit.decorators import entry, inline
from voxelecs.jit.vectors import minus

NUDGES = types.int8[::1]


@entry(POINTS, TRIANGLES, TRIPLE, NUDGES)
def find_nudges(points: Any, triangles: Any, shape: Voxel, nudges: Any) -> bool:
    """Nudge those on the box's sides inwards, and the others down. Returns whether there are others."""
    has_others = False
    for number in range(len(triangles)):
        a, b, c = corners_of(points, triangles, number)
        nudges[number] = 0
        for axis in range(3):
            if a[axis] == b[axis] and a[axis] == c[axis] and a[axis] == math.floor(a[axis]):
                nudges[number] = axis + 1 if a[axis] == 0 else -axis - 1
                has_others |= 0 < a[axis] < shape[axis]
    return has_others


@entry(POINTS, TRIANGLES, TRIPLE, GRID, types.boolean, NUDGES)
def nudge_inwards(
    points: Any, triangles: Any, shape: Voxel, inside: Any, inside_out: bool, nudges: Any
) -> None:
    """Change the nudges to the side that is inside. Where both are, it is the side behind the triangle.

    Where neither is, they stay, so the two faces of a sheet go to the same layer.
    """
    for number in range(len(triangles)):
        if nudges[number] >= 0:
            continue
        axis = -1 - nudges[number]
        a, b, c = corners_of(points, triangles, number)
        x, y, z = int((a[0] + b[0] + c[0]) / 3), int((a[1] + b[1] + c[1]) / 3), int((a[2] + b[2] + c[2]) / 3)
        if a[axis] < shape[axis] and is_set(inside, x, y, z):
            faces_down = (normal_of(a, b, c)[axis] < 0) != inside_out
            if faces_down or not is_set(inside, x - (axis == 0), y - (axis == 1), z - (axis == 2)):
                nudges[number] = axis + 1


@inline
def nudged_corners(points: Any, triangles: Any, nudges: Any, number: int) -> Corners:
    """A triangle's corners, moved to the middle of its layer if it has a nudge."""
    a, b, c = corners_of(points, triangles, number)
    nudge = nudges[number]
    if nudge == 0:
        return a, b, c
    back = 0.5 if nudge < 0 else -0.5
    step = back * (abs(nudge) == 1), back * (abs(nudge) == 2), back * (abs(nudge) == 3)
    return minus(a, step), minus(b, step), minus(c, step)
