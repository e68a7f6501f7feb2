"""The surface of smooth ground, read from the chunk map. It is the one that the mesher draws.

A *cell* is the cube between eight voxel centres. It is named by the voxel corner in its middle, so cell `c`
lies between voxels `c - 1` and `c`. Its corner `4 * dx + 2 * dy + dz` is voxel `c - 1 + (dx, dy, dz)`.

A *sample* is twice a voxel's level, plus 1 if it pins the vertices around it. Rigid blocks do, and so does
space that is not loaded. A sample is above 1 exactly if the voxel is smooth.
"""

from __future__ import annotations

import math

import numpy as np

from voxelecs.blocks.tables import RIGID, SMOOTH
from voxelecs.features.physics.kernels.grid import (
    MANY_CHUNKS,
    Cell,
    Grid,
    common_chunk,
    floor,
    pick,
    replaced,
)
from voxelecs.jit.bits import trailing_zeros
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.vectors import Vector, added, cross, dot, scaled
from voxelecs.storage.density import level_of, magnitude_at
from voxelecs.storage.planes import MISSING, voxel_at

Quad = tuple[Vector, Vector, Vector, Vector]

_TIE = 1e-6  # squared diagonals that differ by less are equal but for rounding


@inline
def towards(a: Vector, b: Vector) -> Vector:
    """The vector from `a` to `b`."""
    return b[0] - a[0], b[1] - a[1], b[2] - a[2]


@inline
def unit(vector: Vector) -> Vector:
    """The vector at length 1, or zero if it is zero."""
    length = math.sqrt(dot(vector, vector))
    return scaled(vector, 1 / length if length else 0.0)


@inline
def normal_of(a: Vector, b: Vector, c: Vector) -> Vector:
    """The outward unit normal of a triangle, or zero if it has no area."""
    return unit(cross(towards(a, b), towards(a, c)))


@inline
def height_over(a: Vector, b: Vector, c: Vector, x: float, y: float) -> float:
    """The z of a triangle over a point, or NaN if it is not over it."""
    ax, ay, bx, by, cx, cy = a[0] - x, a[1] - y, b[0] - x, b[1] - y, c[0] - x, c[1] - y
    u, v, w = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
    if ((u < 0 or v < 0 or w < 0) and (u > 0 or v > 0 or w > 0)) or u + v + w == 0:
        return math.nan
    return a[2] + (v * (b[2] - a[2]) + w * (c[2] - a[2])) / (u + v + w)


@inline
def corner_voxel(cell: Cell, corner: int) -> Cell:
    return cell[0] - 1 + (corner >> 2), cell[1] - 1 + (corner >> 1 & 1), cell[2] - 1 + (corner & 1)


@inline
def crossed_edges(corners: int) -> int:
    """The edges of a cell with just one end among some corners, as bit `8 * axis + lower corner`."""
    x, y, z = corners ^ corners >> 4, corners ^ corners >> 2, corners ^ corners >> 1
    return (x & 0x0F) | (y & 0x33) << 8 | (z & 0x55) << 16


@inline
def sample_in(grid: Grid, handle: int, voxel: Cell) -> int:
    """The sample of a voxel whose `common_chunk` is `handle`."""
    if handle == MANY_CHUNKS:
        handle = common_chunk(grid, voxel, voxel)
    if handle == MISSING:
        return -1
    shift, last, handle = grid.shift, (1 << grid.shift) - 1, max(handle, 0)  # air, if it is out of bounds
    index = ((((voxel[0] & last) << shift) | (voxel[1] & last)) << shift) | (voxel[2] & last)
    surface = grid.surface[voxel_at(handle, index)]
    return 2 * level_of(surface & SMOOTH != 0, magnitude_at(handle, index)) + int(surface & RIGID != 0)


@inline
def _level(levels: int, corner: int) -> int:
    return levels << (56 - 8 * corner) >> 56


@inline
def _rounded(value: float) -> float:
    """To 1/256 voxel, as in a mesh."""
    return floor(value * 256 + 0.5 + 1e-9) / 256


@stage
def cell_vertex(grid: Grid, cell: Cell) -> Vector:
    """A cell's vertex, from its middle: -0.5 to 0.5 on each axis. Zero if no surface crosses the cell."""
    handle, total, count = common_chunk(grid, corner_voxel(cell, 0), cell), (0.0, 0.0, 0.0), 0
    levels = smooth = 0  # a byte and a bit for each corner
    for corner in range(8):
        sample = sample_in(grid, handle, corner_voxel(cell, corner))
        if sample & 1:
            return total
        levels, smooth = levels | (sample >> 1 & 255) << 8 * corner, smooth | int(sample > 1) << corner
    edges = crossed_edges(smooth)
    while edges:
        edge, edges = trailing_zeros(np.uint64(edges)), edges & (edges - 1)
        corner, axis = edge & 7, edge >> 3
        first, second = _level(levels, corner), _level(levels, corner | 4 >> axis)
        start = (corner >> 2) - 0.5, (corner >> 1 & 1) - 0.5, (corner & 1) - 0.5
        total, count = added(total, replaced(start, axis, first / (first - second) - 0.5)), count + 1
    x, y, z = scaled(total, 1 / max(count, 1))
    return _rounded(x), _rounded(y), _rounded(z)


@inline
def face_cell(voxel: Cell, side: int, k: int) -> Cell:
    """Corner `k` of a voxel's face, counter-clockwise from outside. Corner 0 is the lowest."""
    axis = side >> 1
    u, v = (axis + 1 + (side & 1)) % 3, (axis + 2 - (side & 1)) % 3
    cell = replaced(voxel, axis, pick(voxel, axis) + 1 - (side & 1))
    cell = replaced(cell, u, pick(cell, u) + ((k + 1) >> 1 & 1))
    return replaced(cell, v, pick(cell, v) + (k >> 1))


@inline
def placed(cell: Cell, vertex: Vector, base: Cell) -> Vector:
    """A cell's vertex, measured from the low corner of the voxel `base`."""
    return cell[0] - base[0] + vertex[0], cell[1] - base[1] + vertex[1], cell[2] - base[2] + vertex[2]


@inline
def split(a: Vector, b: Vector, c: Vector, d: Vector) -> Quad:
    """A face's vertices, turned so that its triangles are `(0, 1, 2)` and `(0, 2, 3)`."""
    first, second = towards(a, c), towards(b, d)
    return (b, c, d, a) if dot(second, second) < dot(first, first) - _TIE else (a, b, c, d)


@inline
def _face_vertex(grid: Grid, voxel: Cell, side: int, k: int, base: Cell) -> Vector:
    cell = face_cell(voxel, side, k)
    return placed(cell, cell_vertex(grid, cell), base)


@stage
def face_quad(grid: Grid, voxel: Cell, side: int, base: Cell) -> Quad:
    """The `split` vertices of a smooth voxel's face, measured from the low corner of the voxel `base`.

    The mesher draws the face if the block on that side is not opaque.
    """
    return split(
        _face_vertex(grid, voxel, side, 0, base),
        _face_vertex(grid, voxel, side, 1, base),
        _face_vertex(grid, voxel, side, 2, base),
        _face_vertex(grid, voxel, side, 3, base),
    )
