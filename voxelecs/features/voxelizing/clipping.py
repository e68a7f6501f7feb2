"""Cuts convex polygons along the borders between voxels. A polygon is the first rows of an (N, 3) array."""

from __future__ import annotations

import math
from typing import Any

from voxelecs.jit.decorators import helper, inline

MAX_CORNERS = 12  # a triangle in a cube has at most nine; rounding may add to them
_ROUNDING = 1e-9


@inline
def layers_of(polygon: Any, count: int, axis: int) -> tuple[int, int]:
    """The first and last layer of voxels along an axis that a polygon enters. The last is less if none."""
    if count < 3:
        return 0, -1
    low = high = polygon[0, axis]
    for corner in range(1, count):
        low, high = min(low, polygon[corner, axis]), max(high, polygon[corner, axis])
    return int(low + _ROUNDING), math.ceil(high - _ROUNDING) - 1


@inline
def _append(polygon: Any, count: int, x: float, y: float, z: float) -> int:
    count = min(count, MAX_CORNERS - 1)
    polygon[count, 0], polygon[count, 1], polygon[count, 2] = x, y, z
    return count + 1


@helper
def cut_off(polygon: Any, count: int, axis: int, plane: int, below: Any, above: Any) -> tuple[int, int]:
    """Write the parts of a polygon on each side of a plane, and return their numbers of corners."""
    lower = upper = 0
    px, py, pz = polygon[count - 1, 0], polygon[count - 1, 1], polygon[count - 1, 2]
    before = polygon[count - 1, axis] - plane
    for corner in range(count):
        x, y, z = polygon[corner, 0], polygon[corner, 1], polygon[corner, 2]
        height = polygon[corner, axis] - plane
        if before * height < 0:
            share = before / (before - height)
            cx, cy, cz = px + share * (x - px), py + share * (y - py), pz + share * (z - pz)
            lower, upper = _append(below, lower, cx, cy, cz), _append(above, upper, cx, cy, cz)
        if height <= 0:
            lower = _append(below, lower, x, y, z)
        if height >= 0:
            upper = _append(above, upper, x, y, z)
        px, py, pz, before = x, y, z, height
    return lower, upper
