"""`Patch`: a moving box, and the faces of smooth ground around it.

Its *local* axes begin at the box's feet, where they were before it moved, and have z up. The faces are read a
tile of cells at a time. The last tile is kept, and for most bodies that one serves a whole step.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import SMOOTH
from voxelecs.features.physics.kernels.body_rows import Rows, lower, read, upper, write
from voxelecs.features.physics.kernels.grid import (
    Cell,
    Grid,
    block_in,
    common_chunk,
    pick,
    replaced,
    sign_of,
    voxel_of,
)
from voxelecs.features.physics.kernels.ground.surface import cell_vertex, face_cell, placed, split, towards
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.vectors import Vector, added

TILE = 5  # cells on each axis; enough for a person and a step's motion
MOST_FACES = 3 * TILE * (TILE + 1) ** 2
MOST_VERTICES = (TILE + 2) ** 3

# The columns of `faces`, after its four `split` vertices.
LOW, HIGH, BLOCK, FACE_COLUMNS = 12, 15, 18, 19
# The entries of `tile`: its first and last cell, how many faces it has, and then the ids of its voxels.
_FIRST, _LAST, COUNT, _IDS = 0, 3, 6, 7
TILE_ENTRIES = _IDS + (TILE + 1) ** 3

# The gradient of a body's taper. On a slope of up to 50 degrees, in any direction, only its point touches.
_TAPER = math.sqrt(3)
_HIGHEST_TAPER = 1.0  # voxels; a large body must not seem to pass through a bank


class Hull(NamedTuple):
    """The shape that meets the ground: a box whose lowest `taper` narrows to a point at its feet."""

    half_x: float
    half_y: float
    height: float
    taper: float


class Patch(NamedTuple):
    """A box, and room for the faces around it.

    Attributes:
        lo: The box's low corner in the world, before it moved; `hi` is the other.
        base: The voxel of `lo`.
        feet: From the low corner of `base`, in the world's axes.
        least_rise: The least z of the unit normal of ground that it can stand on.
    """

    lo: Vector
    hi: Vector
    up: int
    base: Cell
    feet: Vector
    hull: Hull
    least_rise: float
    faces: Rows
    vertices: Rows
    tile: NDArray[np.int64]


@inline
def taper_of(half_width: float, height: float) -> float:
    """`Hull.taper` for a body."""
    return min(min(_TAPER * half_width, height / 2), _HIGHEST_TAPER)


@inline
def to_local(vector: Vector, up: int) -> Vector:
    axis, sign = up >> 1, sign_of(up)
    return pick(vector, (axis + 1) % 3), sign * pick(vector, (axis + 2) % 3), sign * pick(vector, axis)


@inline
def to_world(vector: Vector, up: int) -> Vector:
    turned, first = (vector[0], sign_of(up) * vector[1], sign_of(up) * vector[2]), 2 - (up >> 1)
    return pick(turned, first), pick(turned, (first + 1) % 3), pick(turned, (first + 2) % 3)


@inline
def swept_bounds(hull: Hull, at: Vector, motion: Vector) -> tuple[Vector, Vector]:
    """The local box around a hull whose feet move from `at`."""
    end = added(at, motion)
    return (
        added(lower(at, end), (-hull.half_x, -hull.half_y, 0.0)),
        added(upper(at, end), (hull.half_x, hull.half_y, hull.height)),
    )


@inline
def _cell_at(patch: Patch, point: Vector) -> Cell:
    x, y, z = voxel_of(added(added(patch.feet, point), (0.5, 0.5, 0.5)))
    return patch.base[0] + x, patch.base[1] + y, patch.base[2] + z


@stage
def cells_of(patch: Patch, lo: Vector, hi: Vector) -> tuple[Cell, Cell, int]:
    """The first and last cell that a local box touches, and how many tiles they make."""
    a, b = to_world(lo, patch.up), to_world(hi, patch.up)
    first, last = _cell_at(patch, lower(a, b)), _cell_at(patch, upper(a, b))
    tiles = 1
    for axis in range(3):
        tiles *= (pick(last, axis) - pick(first, axis)) // TILE + 1
    return first, last, tiles


@stage
def _vertex(grid: Grid, patch: Patch, first: Cell, size: Cell, cell: Cell) -> Vector:
    """A cell's local vertex, worked out once for each tile."""
    x, y, z = cell[0] - first[0] + 1, cell[1] - first[1] + 1, cell[2] - first[2] + 1
    row = (x * (size[1] + 1) + y) * (size[2] + 1) + z
    if math.isnan(patch.vertices[row, 0]):
        vertex = towards(patch.feet, placed(cell, cell_vertex(grid, cell), patch.base))
        write(patch.vertices, row, 0, to_local(vertex, patch.up))
    return read(patch.vertices, row, 0)


@stage
def _add_face(grid: Grid, patch: Patch, first: Cell, size: Cell, voxel: Cell, side: int, block: int) -> None:
    faces, row = patch.faces, patch.tile[COUNT]
    for k in range(4):
        write(faces, row, 3 * k, _vertex(grid, patch, first, size, face_cell(voxel, side, k)))
    quad = split(read(faces, row, 0), read(faces, row, 3), read(faces, row, 6), read(faces, row, 9))
    lo = hi = quad[0]
    for k in range(4):
        write(faces, row, 3 * k, quad[k])
        lo, hi = lower(lo, quad[k]), upper(hi, quad[k])
    write(faces, row, LOW, lo)
    write(faces, row, HIGH, hi)
    faces[row, BLOCK], patch.tile[COUNT] = block, row + 1


@stage
def _read_tile(grid: Grid, patch: Patch, first: Cell, last: Cell) -> None:
    """List the faces that cross the edges of some cells. Those against opaque blocks count too."""
    tile, corner = patch.tile, (first[0] - 1, first[1] - 1, first[2] - 1)
    size = last[0] - first[0] + 2, last[1] - first[1] + 2, last[2] - first[2] + 2
    handle, strides, i = common_chunk(grid, corner, last), (size[1] * size[2], size[2], 1), _IDS
    tile[COUNT] = 0
    for row in range((size[0] + 1) * (size[1] + 1) * (size[2] + 1)):
        patch.vertices[row, 0] = math.nan
    for x in range(corner[0], last[0] + 1):
        for y in range(corner[1], last[1] + 1):
            for z in range(corner[2], last[2] + 1):
                voxel, block = (x, y, z), max(block_in(grid, handle, x, y, z), 0)
                tile[i] = block = block if grid.surface[block] & SMOOTH else 0
                for axis in range(3):
                    other = tile[i - pick(strides, axis)] if pick(voxel, axis) > pick(corner, axis) else block
                    if (other == 0) != (block == 0):
                        owner = replaced(voxel, axis, pick(voxel, axis) - int(block == 0))
                        _add_face(grid, patch, first, size, owner, 2 * axis + int(block != 0), block | other)
                i += 1


@stage
def load_tile(grid: Grid, patch: Patch, first: Cell, last: Cell, number: int) -> int:
    """Have `faces` hold those of one of the tiles of `cells_of`, and perhaps others. Returns their count."""
    tile, is_held = patch.tile, patch.tile[COUNT] >= 0
    for axis in range(3):
        across = (pick(last, axis) - pick(first, axis)) // TILE + 1
        start = pick(first, axis) + (TILE * (number % across) if number else 0)
        number = number // across if number else 0
        first, last = (
            replaced(first, axis, start),
            replaced(last, axis, min(pick(last, axis), start + TILE - 1)),
        )
        is_held &= (tile[_FIRST + axis] <= start) & (pick(last, axis) <= tile[_LAST + axis])
    if not is_held:
        for axis in range(3):
            tile[_FIRST + axis], tile[_LAST + axis] = pick(first, axis), pick(last, axis)
        _read_tile(grid, patch, first, last)
    return int(tile[COUNT])
