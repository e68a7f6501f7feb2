"""Finds the voxels that triangles pass through.

It is the separating axis test, in the form that Schwarz and Seidel gave it: a triangle meets a voxel if its
plane does, and if their outlines overlap when seen along each axis. Touching does not count.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from voxelecs.checks import Voxel
from voxelecs.features.voxelizing.bit_grids import WORDS
from voxelecs.features.voxelizing.borders import NUDGES, nudged_corners
from voxelecs.features.voxelizing.geometry import (
    NARROW,
    POINTS,
    TRIANGLES,
    TRIPLE,
    axis_last,
    bounds_along,
    main_axis,
    normal_of,
    span_in_strip,
)
from voxelecs.jit.decorators import entry, inline
from voxelecs.jit.vectors import Vector

Outline = tuple[Vector, Vector, Vector]


@inline
def _edge_test(a: Vector, b: Vector, i: int, j: int, facing: float) -> Vector:
    """`(p, q, r)` such that `p * s + q * t + r > 0` if the square at `(s, t)` reaches inside the edge."""
    p, q = (a[j] - b[j]) * facing, (b[i] - a[i]) * facing
    if p == 0 and q == 0:
        return 0.0, 0.0, 1.0
    return p, q, max(p, 0.0) + max(q, 0.0) - p * a[i] - q * a[j]


@inline
def _outline(a: Vector, b: Vector, c: Vector, i: int, j: int, normal: float) -> Outline:
    """The tests of a triangle's edges in the plane of the axes `i` and `j`."""
    facing = math.copysign(1.0, normal)
    return _edge_test(a, b, i, j, facing), _edge_test(b, c, i, j, facing), _edge_test(c, a, i, j, facing)


@inline
def _overlaps(outline: Outline, s: int, t: int) -> bool:
    ab, bc, ca = outline
    return (
        min(ab[0] * s + ab[1] * t + ab[2], bc[0] * s + bc[1] * t + bc[2], ca[0] * s + ca[1] * t + ca[2]) > 0
    )


@inline
def _cells_along(a: Vector, b: Vector, c: Vector, axis: int) -> tuple[int, int]:
    low, high = bounds_along(a, b, c, axis)
    return int(low), math.ceil(high)


@inline
def _mark(a: Vector, b: Vector, c: Vector, normal: Vector, strides: Voxel, words: Any) -> None:
    """Mark the voxels of a triangle that looks largest along w, so has at most three in each column."""
    (u0, u1), (v0, v1), (w0, w1) = (
        _cells_along(a, b, c, 0),
        _cells_along(a, b, c, 1),
        _cells_along(a, b, c, 2),
    )
    along_w = _outline(a, b, c, 0, 1, normal[2])
    along_u, along_v = _outline(a, b, c, 1, 2, normal[0]), _outline(a, b, c, 2, 0, normal[1])
    nu, nv, nw = normal
    if nw < 0:
        nu, nv, nw = -nu, -nv, -nw
    below, above = max(nu, 0.0) + max(nv, 0.0), min(nu, 0.0) + min(nv, 0.0)
    for u in range(u0, u1):
        first, last = v0, v1
        if v1 - v0 > NARROW:
            low, high = span_in_strip(a, b, c, u, u + 1)
            first, last = max(v0, int(low - 1e-6)), min(v1, int(high + 1e-6) + 1)
        for v in range(first, last):
            if _overlaps(along_w, u, v):
                height = nw * a[2] + nu * (a[0] - u) + nv * (a[1] - v)
                lowest, highest = (height - below) / nw, (height - above) / nw
                for w in range(max(w0, int(lowest)), min(w1, math.ceil(highest))):
                    meets = _overlaps(along_u, v, w) & _overlaps(along_v, w, u)
                    index = (u + 1) * strides[0] + (v + 1) * strides[1] + (w + 1) * strides[2]
                    words[np.uint64(index >> 6)] |= np.uint64(meets) << np.uint64(index & 63)


@entry(POINTS, TRIANGLES, NUDGES, TRIPLE, WORDS)
def mark_shell(points: Any, triangles: Any, nudges: Any, strides: Voxel, words: Any) -> None:
    """Set the voxels that the triangles pass through. `words` is a flattened grid."""
    for number in range(len(triangles)):
        a, b, c = nudged_corners(points, triangles, nudges, number)
        normal = normal_of(a, b, c)
        axis = main_axis(normal)
        a, b, c = axis_last(a, axis), axis_last(b, axis), axis_last(c, axis)
        _mark(a, b, c, axis_last(normal, axis), axis_last(strides, axis), words)
