"""Vectors and triangles in kernels. A vector is a tuple of three floats."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import types

from voxelecs.jit.decorators import inline
from voxelecs.jit.vectors import Vector, cross, minus

Corners = tuple[Vector, Vector, Vector]

POINTS, TRIANGLES = types.float32[:, ::1], types.int32[:, ::1]
TRIPLE = types.UniTuple(types.int64, 3)
NARROW = 4  # voxels; across fewer, testing them all is quicker than `span_in_strip`


@inline
def point_at(points: Any, index: int) -> Vector:
    row = points[np.uint64(index)]  # unsigned, which saves numba's test for a negative index
    return float(np.float64(row[0])), float(np.float64(row[1])), float(np.float64(row[2]))


@inline
def corners_of(points: Any, triangles: Any, number: int) -> Corners:
    return (
        point_at(points, triangles[number, 0]),
        point_at(points, triangles[number, 1]),
        point_at(points, triangles[number, 2]),
    )


@inline
def normal_of(a: Vector, b: Vector, c: Vector) -> Vector:
    """Its length is twice the triangle's area."""
    return cross(minus(b, a), minus(c, a))


@inline
def main_axis(normal: Vector) -> int:
    """The axis along which a triangle looks largest."""
    x, y, z = abs(normal[0]), abs(normal[1]), abs(normal[2])
    return 2 if z >= x and z >= y else 1 if y >= x else 0


@inline
def axis_last(vector: Any, axis: int) -> Any:
    """Three values, rotated so that the one for `axis` is the last. They are then called u, v and w."""
    x, y, z = vector
    return (x, y, z) if axis == 2 else (z, x, y) if axis == 1 else (y, z, x)


@inline
def bounds_along(a: Vector, b: Vector, c: Vector, axis: int) -> tuple[float, float]:
    return min(a[axis], b[axis], c[axis]), max(a[axis], b[axis], c[axis])


@inline
def _edge_span(a: Vector, b: Vector, low: float, high: float) -> tuple[float, float]:
    if max(a[0], b[0]) < low or min(a[0], b[0]) > high:
        return math.inf, -math.inf
    first, second = a[1], b[1]
    if a[0] != b[0]:
        slope = (b[1] - a[1]) / (b[0] - a[0])
        first += slope * (min(max(a[0], low), high) - a[0])
        second += slope * (min(max(b[0], low), high) - b[0])
    return min(first, second), max(first, second)


@inline
def span_in_strip(a: Vector, b: Vector, c: Vector, low: float, high: float) -> tuple[float, float]:
    """The least and greatest v of a triangle, where u is from `low` to `high`. They must meet."""
    ab, bc, ca = _edge_span(a, b, low, high), _edge_span(b, c, low, high), _edge_span(c, a, low, high)
    return min(ab[0], bc[0], ca[0]), max(ab[1], bc[1], ca[1])
