"""Splits the polygons of OBJ and PLY files into triangles."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.features.voxelizing import limits
from voxelecs.features.voxelizing.geometry import Vector, cross, dot, minus, normal_of, point_at
from voxelecs.features.voxelizing.parts import check_counts
from voxelecs.jit.decorators import entry, inline, stage

Indices = NDArray[np.int64]


def triangulated(vertices: NDArray[Any], corners: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """Return (T, 3) places in `corners`, and the number of the polygon that each triangle is from.

    Args:
        vertices: (V, 3).
        corners: The indices of the first polygon's vertices, then those of the second, and so on.
        counts: How many corners each polygon has.
    """
    shares = np.maximum(counts - 2, 0)
    check_counts(int(shares.sum()), len(vertices))
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(vertices):
        raise ValueError(f"a face names a vertex that is not among its {len(vertices):,}")
    owners = np.repeat(np.arange(len(counts), dtype=np.int64), shares)
    if (counts == 3).all():
        return np.arange(len(corners), dtype=np.int64).reshape(-1, 3), owners
    triangles, ring = np.empty((len(owners), 3), np.int64), np.empty(counts.max(), np.int64)
    points = np.ascontiguousarray(vertices[corners], np.float64)
    if not split_polygons(points, counts, limits.MAX_EAR_TESTS, ring, triangles):
        raise ValueError("its concave faces have too many corners; export it as triangles")
    return triangles, owners


@inline
def _turn(a: Vector, b: Vector, c: Vector, normal: Vector) -> float:
    """Positive if the path through three points turns the way that the polygon does."""
    return dot(normal_of(a, b, c), normal)


@inline
def _normal(points: Any) -> Vector:
    x = y = z = 0.0
    first = point_at(points, 0)
    for corner in range(2, len(points)):
        own = cross(minus(point_at(points, corner - 1), first), minus(point_at(points, corner), first))
        x, y, z = x + own[0], y + own[1], z + own[2]
    return x, y, z


@inline
def _is_fan(points: Any, normal: Vector) -> bool:
    """Whether no triangle of the fan around the first corner is folded over."""
    first, least = point_at(points, 0), 0.0
    for corner in range(2, len(points)):
        least = min(least, _turn(first, point_at(points, corner - 1), point_at(points, corner), normal))
    return least >= 0


@inline
def _test_ear(points: Any, ring: Any, before: int, normal: Vector) -> tuple[bool, int]:
    """Whether the corner after `before` can be cut off without touching the rest, and the tests it took."""
    tip = ring[before]
    a, b, c = point_at(points, before), point_at(points, tip), point_at(points, ring[tip])
    turn = _turn(a, b, c, normal)
    if turn <= 0:
        return turn == 0, 1
    other, tests = ring[ring[tip]], 1
    while other != before:
        p = point_at(points, other)
        is_within = min(_turn(a, b, p, normal), _turn(b, c, p, normal), _turn(c, a, p, normal)) >= 0
        if is_within and p != a and p != b and p != c:  # the bridge to a hole visits its ends twice
            return False, tests
        other, tests = ring[other], tests + 1
    return True, tests


@stage
def _clip_ears(points: Any, first: int, tests_left: int, ring: Any, triangles: Any) -> int:
    """Split one polygon, and return the tests that are left. `ring` holds the corner after each."""
    normal, left, before, misses = _normal(points), len(points), 0, 0
    is_fan = _is_fan(points, normal)
    for corner in range(left):
        ring[corner] = (corner + 1) % left
    while left > 2 and tests_left >= 0:
        is_ear, tests = (True, 0) if is_fan else _test_ear(points, ring, before, normal)
        tests_left -= tests
        # An outline that crosses itself may have no ear.
        if is_ear or misses >= left:
            tip, row = ring[before], triangles[len(points) - left]
            row[0], row[1], row[2] = first + before, first + tip, first + ring[tip]
            ring[before], left, misses = ring[tip], left - 1, 0
        else:
            misses += 1
        if not is_fan:
            before = ring[before]
    return tests_left


@entry(types.float64[:, ::1], types.int64[::1], types.int64, types.int64[::1], types.int64[:, ::1])
def split_polygons(points: Any, counts: Any, tests_left: int, ring: Any, triangles: Any) -> bool:
    """Fill `triangles` with indices of `points`, which has a row a corner. Returns whether it finished."""
    first = done = 0
    for count in counts:
        if count > 2:
            tests_left = _clip_ears(points[first : first + count], first, tests_left, ring, triangles[done:])
            done += count - 2
        first += count
    return tests_left >= 0
