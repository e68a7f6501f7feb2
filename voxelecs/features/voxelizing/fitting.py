"""Scales a mesh into its box of voxels."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.features.voxelizing.geometry import POINTS, TRIANGLES, TRIPLE, corners_of, normal_of
from voxelecs.jit.decorators import entry, inline
from voxelecs.jit.vectors import Vector, dot, minus

# Vertices are rounded to this many steps a voxel. That puts a face that is meant to lie on a border between
# voxels exactly there, and makes the products in the tests for overlap exact.
STEPS = 1024
# A triangle thinner than this for its length is a line with rounding errors, and does not widen the box.
_SLIVER = 1e-6


class Fitted(NamedTuple):
    """A mesh in voxel units, in the box from the origin to `shape`.

    Attributes:
        points: (V, 3).
        triangles: (T, 3). Each has some area.
        kept: For each triangle of the original, whether it is one of these.
        shape: The box's size.
        volume: The volume that it encloses, negative if it is inside out.
        work: About how many times a triangle meets a voxel.
    """

    points: NDArray[np.float32]
    triangles: NDArray[np.int32]
    kept: NDArray[np.bool_]
    shape: Voxel
    volume: float
    work: float


def bounds_of(vertices: NDArray[np.float64], triangles: NDArray[np.int32]) -> NDArray[np.float64]:
    """Return the lowest and highest corner of the box around the triangles that have some area."""
    bounds = np.array([[math.inf] * 3, [-math.inf] * 3])
    grow_bounds(vertices, triangles, bounds)
    if bounds[0, 0] == math.inf:
        raise ValueError("none of the mesh's triangles has any area")
    return bounds


def fit(vertices: NDArray[np.float64], triangles: NDArray[np.int32], size: int) -> Fitted:
    """Scale the longest side to `size`, and centre the others in whole voxels. It overwrites `triangles`."""
    low, high = bounds_of(vertices, triangles)
    scale = size / (high - low).max()
    extent = (high - low) * scale
    sides = np.maximum(np.ceil(extent - 0.9 / STEPS), 1)
    x, y, z = sides.astype(int).tolist()
    points, kept = np.empty(vertices.shape, np.float32), np.empty(len(triangles), np.bool_)
    place_points(vertices, low, scale, (sides - extent) / 2, points)
    count, volume, work = keep_triangles(points, triangles, (x, y, z), kept)
    if not count:
        raise ValueError(f"at size {size}, none of the mesh's triangles has any area: it is too thin")
    return Fitted(points, triangles[:count], kept, (x, y, z), volume, work)


@entry(types.float64[:, ::1], TRIANGLES, types.float64[:, ::1])
def grow_bounds(vertices: Any, triangles: Any, bounds: Any) -> None:
    for number in range(len(triangles)):
        a, b, c = corners_of(vertices, triangles, number)
        normal, ab, ac = normal_of(a, b, c), minus(b, a), minus(c, a)
        if dot(normal, normal) > (_SLIVER * max(dot(ab, ab), dot(ac, ac))) ** 2:
            for axis in range(3):
                bounds[0, axis] = min(bounds[0, axis], min(a[axis], b[axis], c[axis]))
                bounds[1, axis] = max(bounds[1, axis], max(a[axis], b[axis], c[axis]))


@entry(types.float64[:, ::1], types.float64[::1], types.float64, types.float64[::1], POINTS)
def place_points(vertices: Any, low: Any, scale: float, margin: Any, points: Any) -> None:
    for index in range(len(vertices)):
        for axis in range(3):
            place = (vertices[index, axis] - low[axis]) * scale + margin[axis]
            points[index, axis] = np.floor(place * STEPS + 0.5) / STEPS


@inline
def _is_in_box(point: Vector, shape: Voxel) -> bool:
    return 0 <= point[0] <= shape[0] and 0 <= point[1] <= shape[1] and 0 <= point[2] <= shape[2]


@inline
def _taxicab(vector: Vector) -> float:
    return abs(vector[0]) + abs(vector[1]) + abs(vector[2])


@entry(POINTS, TRIANGLES, TRIPLE, types.boolean[::1])
def keep_triangles(points: Any, triangles: Any, shape: Voxel, kept: Any) -> tuple[int, float, float]:
    """Move the triangles in the box that have area to the front. Returns their count, volume and work."""
    count, volume, work = 0, 0.0, 0.0
    middle = shape[0] / 2, shape[1] / 2, shape[2] / 2
    for number in range(len(triangles)):
        a, b, c = corners_of(points, triangles, number)
        normal = normal_of(a, b, c)
        is_inside = _is_in_box(a, shape) and _is_in_box(b, shape) and _is_in_box(c, shape)
        kept[number] = is_inside and _taxicab(normal) > 0
        if kept[number]:
            for corner in range(3):
                triangles[count, corner] = triangles[number, corner]
            count += 1
            volume += dot(minus(a, middle), normal) / 6
            work += (_taxicab(normal) + _taxicab(minus(b, a)) + _taxicab(minus(c, a))) / 2
    return count, volume, work
