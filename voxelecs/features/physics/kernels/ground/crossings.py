"""Where a line crosses the surface of smooth ground.

The line walks the cells, and leaps over those that have no ground at any corner. A face lies within the four
cells around the edge that it crosses, so a cell tests the faces of its own edges. Triangles that share an
edge compute its side of the line from the same numbers, so no line slips between them.

`ground` is a table whose lowest bit marks the ids that count as ground: `grid.surface`, or a ray's choice of
smooth blocks. Every face between such a voxel and any other counts, so the surface is always closed.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.features.physics.kernels.grid import (
    Cell,
    Grid,
    block_at,
    block_in,
    common_chunk,
    floor,
    pick,
    replaced,
    voxel_of,
)
from voxelecs.features.physics.kernels.ground.surface import (
    corner_voxel,
    crossed_edges,
    face_quad,
    height_over,
    normal_of,
    towards,
)
from voxelecs.features.physics.kernels.rays import other_voxels
from voxelecs.jit.bits import NONE, ONE, leading_zeros, trailing_zeros
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.vectors import Vector, added, dot, scaled
from voxelecs.storage.chunk_map import find_chunk
from voxelecs.storage.planes import BITS, any_flag, header, is_packed, palette_of, planes_of, position_at

Table = NDArray[np.uint8]

NO_SIDE = 6  # in place of a face: the line is in the ground without having crossed one
_ON_SURFACE = 2.0**-20  # a point this near the surface is outside it
_LEAP = 4  # how many columns of cells ahead are tested together within a chunk that has ground
_LOW_CORNERS = (0x0F, 0x33, 0x55)  # by axis
_SKEW = (2 / 7, 3 / 7, 6 / 7)  # a unit vector that runs along no wall or floor of the grid
_SKEW_REACH = 8.0


class Crossing(NamedTuple):
    """Where a line meets the ground.

    Attributes:
        distance: Infinite if it does not.
        voxel: The smooth voxel whose face it crosses.
        side: That face, or `NO_SIDE`.
        normal: The triangle's outward unit normal; zero with `NO_SIDE`.
    """

    distance: float
    voxel: Cell
    side: int
    normal: Vector


@stage
def ground_corners(grid: Grid, ground: Table, cell: Cell) -> int:
    """A bit for each corner of a cell that is ground."""
    handle, corners = common_chunk(grid, corner_voxel(cell, 0), cell), 0
    for corner in range(8):
        x, y, z = corner_voxel(cell, corner)
        corners |= (ground[max(block_in(grid, handle, x, y, z), 0)] & 1) << corner
    return corners


@inline
def cell_of(point: Vector) -> Cell:
    return voxel_of(added(point, (0.5, 0.5, 0.5)))


@inline
def _clear_to(grid: Grid, ground: Table, handle: int, cell: Cell, far: Cell) -> int:
    """How many layers of the cells from `cell` to `far`, in one chunk, hold one id that is not ground."""
    shift, low, bits = grid.shift, (1 << grid.shift) - 1, header(handle, BITS)
    own = ((((cell[0] & low) << shift) | (cell[1] & low)) << shift) | (cell[2] & low)
    position = position_at(planes_of(handle, own >> 6), bits, own & 63)
    if ground[palette_of(handle)[0][position]] & 1:
        return 0
    others = NONE
    for x in range(min(far[0] - cell[0], 0) - 1, max(far[0] - cell[0], 0) + 1):
        for y in range(min(far[1] - cell[1], 0) - 1, max(far[1] - cell[1], 0) + 1):
            index = own - (cell[2] & low) + (((x << shift) + y) << shift)
            others |= other_voxels(planes_of(handle, index >> 6), bits, position) >> np.uint64(index & 63)
    others |= others << ONE  # now by cells
    if far[2] < cell[2]:
        return min(leading_zeros(others << np.uint64(63 - (cell[2] & low))), cell[2] - far[2] + 1)
    return min(trailing_zeros(others >> np.uint64(cell[2] & low)), far[2] - cell[2] + 1)


@inline
def _may_have_ground(grid: Grid, ground: Table, cell: Cell) -> bool:
    """Whether any of the chunks that hold a cell's corners has ground in its palette."""
    shift = grid.shift
    for x in range((cell[0] - 1) >> shift, (cell[0] >> shift) + 1):
        for y in range((cell[1] - 1) >> shift, (cell[1] >> shift) + 1):
            for z in range((cell[2] - 1) >> shift, (cell[2] >> shift) + 1):
                if any_flag(find_chunk(grid.slots, x, y, z), ground, 1):
                    return True
    return False


@inline
def _ahead(cell: int, way: float, most: int, last: int) -> int:
    """The farthest cell along an axis, up to `most` away, whose corners lie in the same chunks."""
    if cell & last == 0 or way == 0:
        return cell
    return min(cell + most, cell | last) if way > 0 else max(cell - most, (cell & ~last) + 1)


@inline
def _clear_box(grid: Grid, ground: Table, cell: Cell, way: Vector, known: int) -> tuple[int, Cell, int]:
    """A cell's `ground_corners`, and the far corner of a box of cells that have none, if it has none.

    `known` is the handle of a chunk that has ground, and the last result is that for the next call.
    """
    last, handle = (1 << grid.shift) - 1, common_chunk(grid, corner_voxel(cell, 0), cell)
    has_ground = (is_packed(handle) and handle == known) or _may_have_ground(grid, ground, cell)
    x = _ahead(cell[0], way[0], floor(_LEAP * abs(way[0]) + 0.7) if has_ground else last, last)
    y = _ahead(cell[1], way[1], floor(_LEAP * abs(way[1]) + 0.7) if has_ground else last, last)
    z = _ahead(cell[2], way[2], last, last)
    if not has_ground:
        return 0, (x, y, z), known
    if is_packed(handle):
        layers = _clear_to(grid, ground, handle, cell, (x, y, z))
        if layers:
            return 0, (x, y, cell[2] + (layers - 1 if z > cell[2] else 1 - layers)), handle
    return ground_corners(grid, ground, cell), cell, handle


@inline
def _sheared(point: Vector, origin: Vector, way: Vector, axis: int) -> Vector:
    """A point in axes in which the line is the z axis, and z is the distance along it."""
    offset, u, v = towards(origin, point), (axis + 1) % 3, (axis + 2) % 3
    distance = pick(offset, axis) / pick(way, axis)
    return pick(offset, u) - pick(way, u) * distance, pick(offset, v) - pick(way, v) * distance, distance


@stage
def _cross_face(
    grid: Grid, voxel: Cell, side: int, base: Cell, origin: Vector, way: Vector, both_sides: bool
) -> Crossing:
    quad, nearest, facing = face_quad(grid, voxel, side, base), math.inf, (0.0, 0.0, 0.0)
    axis = 2 if abs(way[2]) >= max(abs(way[0]), abs(way[1])) else int(abs(way[1]) > abs(way[0]))
    for half in range(2):
        a, b, c = quad[0], quad[2] if half else quad[1], quad[3] if half else quad[2]
        p, q = _sheared(a, origin, way, axis), _sheared(b, origin, way, axis)
        distance = height_over(p, q, _sheared(c, origin, way, axis), 0.0, 0.0)
        if -_ON_SURFACE <= distance < nearest:
            normal = normal_of(a, b, c)
            if dot(normal, way) < 0:
                nearest, facing = max(distance, 0.0), normal
            elif both_sides and distance > _ON_SURFACE:
                nearest, facing = distance + _ON_SURFACE, normal  # at an outline, the front comes first
    return Crossing(nearest, voxel, side, facing)


@stage
def first_crossing(
    grid: Grid, ground: Table, start: Vector, way: Vector, reach: float, both_sides: bool
) -> Crossing:
    """Where a line along the unit vector `way` first enters the ground or, with `both_sides`, leaves it."""
    base = voxel_of(start)
    origin = start[0] - base[0], start[1] - base[1], start[2] - base[2]
    cell, distance, tested, known = cell_of(start), 0.0, 0, 0
    best = Crossing(math.inf, base, NO_SIDE, (0.0, 0.0, 0.0))
    while distance <= min(reach, best.distance):
        corners, far, known = _clear_box(grid, ground, cell, way, known)
        if corners == 255 and best.distance == math.inf:
            return Crossing(distance, cell, NO_SIDE, (0.0, 0.0, 0.0))
        edges = crossed_edges(corners) & ~tested
        while edges:
            edge, edges = trailing_zeros(np.uint64(edges)), edges & (edges - 1)
            axis, is_upper = edge >> 3, ~corners >> (edge & 7) & 1
            voxel = corner_voxel(cell, (edge & 7) | is_upper << (2 - axis))
            found = _cross_face(grid, voxel, 2 * axis + is_upper, base, origin, way, both_sides)
            best = found if found.distance < best.distance else best
        distance, leaving = math.inf, 0
        for axis in range(3):
            plane = pick(far, axis) - pick(base, axis) + math.copysign(0.5, pick(way, axis))
            at = (plane - pick(origin, axis)) / pick(way, axis)
            if pick(way, axis) != 0 and at < distance:
                distance, leaving = at, axis
        point = added(origin, scaled(way, distance))
        for axis in range(3):
            here, there = pick(cell, axis), pick(far, axis)
            to = min(
                max(pick(base, axis) + floor(pick(point, axis) + 0.5), min(here, there)), max(here, there)
            )
            cell = replaced(cell, axis, there + (1 if pick(way, axis) > 0 else -1) if axis == leaving else to)
        shared = pick(_LOW_CORNERS, leaving) ^ (0 if pick(way, leaving) > 0 else 255)  # with the last cell
        tested = shared * 0x010101 & ~(255 << 8 * leaving)
    return best if best.distance <= reach else Crossing(math.inf, base, NO_SIDE, (0.0, 0.0, 0.0))


@stage
def is_inside(grid: Grid, ground: Table, point: Vector) -> bool:
    """Whether a point is under the surface."""
    if ground_corners(grid, ground, cell_of(point)) == 0:
        return False
    found = first_crossing(grid, ground, point, _SKEW, _SKEW_REACH, True)
    return found.distance < math.inf and dot(found.normal, _SKEW) >= 0


@inline
def nearest_ground(grid: Grid, ground: Table, point: Vector) -> Cell:
    """For a point that `is_inside`: its own voxel if that is ground, or else one beside it that is."""
    voxel, cell = voxel_of(point), cell_of(point)
    if ground[max(block_at(grid, voxel[0], voxel[1], voxel[2]), 0)] & 1:
        return voxel
    return corner_voxel(cell, trailing_zeros(np.uint64(ground_corners(grid, ground, cell))))


@inline
def ground_below(grid: Grid, point: Vector, depth: float) -> tuple[float, Vector, int]:
    """The z, normal and id of the first smooth ground under a point that is outside it, within `depth`.

    The z is minus infinity if there is none. Other blocks are passed through.
    """
    found = first_crossing(grid, grid.surface, point, (0.0, 0.0, -1.0), depth, False)
    x, y, z = found.voxel
    return point[2] - found.distance, found.normal, block_at(grid, x, y, z)
