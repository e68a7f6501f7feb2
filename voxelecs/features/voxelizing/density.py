"""The density of a smooth model, from each voxel's distance to the nearest triangle."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.features.voxelizing.bit_grids import GRID, Grid, bit_in_word, dilated, is_set
from voxelecs.features.voxelizing.geometry import (
    POINTS,
    TRIANGLES,
    TRIPLE,
    axis_last,
    bounds_along,
    corners_of,
    main_axis,
    normal_of,
    span_in_strip,
)
from voxelecs.formats.model import ModelMagnitudes
from voxelecs.jit.bits import NONE, ONE, trailing_zeros
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.vectors import Vector, cross, dot, minus, scaled
from voxelecs.storage.density import FULL, LEVELS_PER_CELL, MAGNITUDES, REACH

MARGIN = math.ceil(REACH)  # the air has a density this far outside the box
# Half of the thickness that a sheet is given, in levels. It is the furthest that a voxel's centre can be from
# a surface that passes through the voxel, so the sheet has no holes.
_HALF_SHEET = math.ceil(math.sqrt(3) / 2 * LEVELS_PER_CELL)
_THICK = LEVELS_PER_CELL // 2  # a part with a centre deeper than this is over a voxel thick, and has no holes
_EDGE_REACH = 2  # voxels from a sharp edge to the thick part that it belongs to


def new_distances(shape: Voxel) -> NDArray[np.uint8]:
    """Return magnitudes for a box and its `MARGIN`, all far from any surface."""
    return np.full([side + 2 * MARGIN for side in shape], FULL, np.uint8)


def with_sheets(inside: Grid, shell: Grid, pierced: Grid, distances: NDArray[np.uint8]) -> Grid:
    """Return the ground: `inside`, and the parts of the shell that are too thin to hold every centre.

    Those would vanish or have holes, so they are thickened, and `distances` are changed around them to match.
    They are far from all that is inside, or pass between `pierced` voxels.
    """
    thin = pierced & shell
    drop_edges(thin, inside, distances)
    thin |= shell & ~dilated(inside)
    if not thin.any():
        return inside
    near = dilated(thin)  # the steps outwards join a fin to its body
    sheets = (near | dilated(near) & pierced) & shell & ~inside
    ground = inside.copy()
    thicken(dilated(sheets), ground, distances)
    return ground


def magnitudes_of(distances: NDArray[np.uint8]) -> ModelMagnitudes:
    """Return the distances as a model holds them."""
    places = np.flatnonzero(distances != FULL)
    cells = np.stack(np.unravel_index(places, distances.shape), axis=1, dtype=np.int32, casting="same_kind")
    return ModelMagnitudes(cells - MARGIN, distances.reshape(-1)[places])


@inline
def _is_by_thick_part(x: int, y: int, z: int, inside: Any, distances: Any) -> bool:
    nx, ny, nz = distances.shape
    for i in range(max(x - _EDGE_REACH, 0), min(x + _EDGE_REACH + 1, nx - 2 * MARGIN)):
        for j in range(max(y - _EDGE_REACH, 0), min(y + _EDGE_REACH + 1, ny - 2 * MARGIN)):
            for k in range(max(z - _EDGE_REACH, 0), min(z + _EDGE_REACH + 1, nz - 2 * MARGIN)):
                if is_set(inside, i, j, k) and distances[i + MARGIN, j + MARGIN, k + MARGIN] > _THICK:
                    return True
    return False


@entry(GRID, GRID, MAGNITUDES)
def drop_edges(thin: Any, inside: Any, distances: Any) -> None:
    """Clear the voxels that are thin only because they are on the edge of a thick part."""
    for x in range(thin.shape[0]):
        for y in range(thin.shape[1]):
            for word in range(thin.shape[2]):
                left = thin[x, y, word]
                while left != NONE:
                    bit, left = trailing_zeros(left), left & (left - ONE)
                    if _is_by_thick_part(x - 1, y - 1, 64 * word + bit - 1, inside, distances):
                        thin[x, y, word] ^= bit_in_word(bit)


@entry(GRID, GRID, MAGNITUDES)
def thicken(around: Any, ground: Any, distances: Any) -> None:
    """Move the surface outwards by half a sheet, in the voxels `around`. The box gains no ground outside."""
    nx, ny, nz = distances.shape
    nx, ny, nz = nx - 2 * MARGIN, ny - 2 * MARGIN, nz - 2 * MARGIN
    for x in range(-1, nx + 1):
        for y in range(-1, ny + 1):
            row = distances[x + MARGIN, y + MARGIN]
            for z in range(-1, nz + 1):
                if is_set(around, x, y, z):
                    depth = _HALF_SHEET - row[z + MARGIN]
                    if is_set(ground, x, y, z):
                        row[z + MARGIN] = min(_HALF_SHEET + row[z + MARGIN], FULL)
                    elif depth >= 0 and 0 <= x < nx and 0 <= y < ny and 0 <= z < nz:
                        ground[x + 1, y + 1, (z + 1) >> 6] |= bit_in_word(z + 1)
                        row[z + MARGIN] = max(depth, 1)
                    else:
                        row[z + MARGIN] = max(-depth, 1)


@inline
def _edge(a: Vector, b: Vector, normal: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """An edge's start, its direction, that over its squared length, and a vector into the triangle."""
    along = minus(b, a)
    return a, along, scaled(along, 1 / dot(along, along)), cross(normal, along)


@inline
def _to_edge(point: Vector, edge: Any) -> tuple[float, float]:
    """The squared distance to an edge, and a number that is negative on its outer side."""
    start, along, inverse, inwards = edge
    offset = minus(point, start)
    gap = minus(offset, scaled(along, min(max(dot(offset, inverse), 0.0), 1.0)))
    return dot(gap, gap), dot(offset, inwards)


@inline
def _within_reach(low: float, high: float, reach: float) -> tuple[int, int]:
    return math.floor(low - reach) + 1, math.ceil(high + reach)


@stage
def _measure(a: Vector, b: Vector, c: Vector, normal: Vector, strides: Voxel, distances: Any) -> None:
    """For a triangle that looks largest along w, with voxels' centres at whole coordinates."""
    ab, bc, ca = _edge(a, b, normal), _edge(b, c, normal), _edge(c, a, normal)
    low, high = bounds_along(a, b, c, 2)
    w0, w1 = _within_reach(low, high, REACH)
    left, right = bounds_along(a, b, c, 0)
    u0, u1 = _within_reach(left, right, REACH)
    thickness = REACH / abs(normal[2])
    for u in range(u0, u1):
        front, back = span_in_strip(a, b, c, u - REACH, u + REACH)
        aside = max(left - u, u - right, 0.0)
        v0, v1 = _within_reach(front, back, math.sqrt(REACH * REACH - aside * aside))
        for v in range(v0, v1):
            plane = a[2] + (normal[0] * (a[0] - u) + normal[1] * (a[1] - v)) / normal[2]
            first, last = _within_reach(plane, plane, thickness)
            flat = aside * aside + max(front - v, v - back, 0.0) ** 2
            for w in range(max(w0, first), min(w1, last)):
                index = u * strides[0] + v * strides[1] + w * strides[2]
                known = (distances[index] / LEVELS_PER_CELL) ** 2
                squared = ((w - plane) * normal[2]) ** 2
                if max(squared, flat + max(low - w, w - high, 0.0) ** 2) >= known:
                    continue
                point = float(u), float(v), float(w)
                to_ab, to_bc, to_ca = _to_edge(point, ab), _to_edge(point, bc), _to_edge(point, ca)
                if min(to_ab[1], to_bc[1], to_ca[1]) < 0:
                    squared = min(to_ab[0], to_bc[0], to_ca[0])
                distances[index] = int(math.sqrt(min(squared, known)) * LEVELS_PER_CELL + 0.5)


@entry(POINTS, TRIANGLES, TRIPLE, types.uint8[::1])
def measure_distances(points: Any, triangles: Any, strides: Voxel, distances: Any) -> None:
    """Lower the flattened `new_distances` to those from the triangles."""
    origin = 0.5 - MARGIN, 0.5 - MARGIN, 0.5 - MARGIN
    for number in range(len(triangles)):
        a, b, c = corners_of(points, triangles, number)
        normal = normal_of(a, b, c)
        axis = main_axis(normal)
        normal = axis_last(scaled(normal, 1 / math.sqrt(dot(normal, normal))), axis)
        a, b, c = minus(a, origin), minus(b, origin), minus(c, origin)
        a, b, c = axis_last(a, axis), axis_last(b, axis), axis_last(c, axis)
        _measure(a, b, c, normal, axis_last(strides, axis), distances)
