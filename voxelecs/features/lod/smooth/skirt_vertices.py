"""Makes the vertices of a tile's skirt, for the faces that `skirt_faces` lists.

A *point* is a corner of the padded cube's cells: point `(i, j, k)` lies between cells `i - 1` and `i`, and so
on. It has a surface-nets vertex, as in the mesher. On the cube's outside, the cells that are missing repeat
their neighbours, which puts the vertex in the plane of the padding's middles.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_OPAQUE, RIGID, SMOOTH
from voxelecs.checks import Point, Voxel
from voxelecs.features.lod.cells import Cells
from voxelecs.features.lod.smooth.skirt_faces import (
    CELL,
    DIRECTION,
    FACE_FIELDS,
    FACES,
    HEIGHT,
    WIDTH,
    Faces,
    stride_of,
)
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.operations import get, put
from voxelecs.meshing.smooth.mesh import AO_MASK, CORNER_SHIFT, SMOOTH_VERTEX
from voxelecs.meshing.vertex import LIGHT_UNIT, POSITION_UNIT
from voxelecs.storage.density import LEVELS_PER_CELL, MAGNITUDES, Magnitudes, level_of
from voxelecs.storage.palette_chunk import DENSE
from voxelecs.storage.row_kernels import Bytes
from voxelecs.storage.surface_nets import cell_vertex

Vertices = NDArray[np.void]
Numbers = NDArray[np.int32]

# In cells: how far the skirt lies below the surface. With less it would show through the neighbour's ground
# on ridges, and with more it would leave a groove beside a neighbour that stands higher.
SINK = 0.125
_GROWTH = 4  # in 1/256 cell, at each side of a merged rectangle; it closes the pinholes at T-junctions
_HALF = POSITION_UNIT // 2


class Cube(NamedTuple):
    """A tile's padded cubes, and the tables that it is meshed with.

    Attributes:
        light: Empty if all is in daylight.
        up: A direction, from 0 (+x) to 5 (-z).
        brightest: The light of a buried vertex with no open cell above it.
    """

    cells: Cells
    magnitudes: Magnitudes
    light: Cells
    flags: Bytes
    surface: Bytes
    up: int
    brightest: int


_BYTES, _I = types.uint8[::1], types.int64
_CUBE = types.NamedTuple((DENSE, MAGNITUDES, DENSE, _BYTES, _BYTES, _I, _I), Cube)
_VERTEX = from_dtype(SMOOTH_VERTEX)


def slot_count(side: int) -> int:
    """How many points lie in the two outer layers at each side of a padded cube, with some counted twice."""
    return 12 * (side + 1) ** 2


@stage
def _slot_of(point: Voxel, side: int) -> int:
    """The number of such a point, or -1 for one farther in."""
    for axis in range(3):
        if not 1 < point[axis] < side - 1:
            layer = 4 * axis + (point[axis] if point[axis] < 2 else point[axis] - side + 3)
            return (layer * (side + 1) + point[(axis + 1) % 3]) * (side + 1) + point[(axis + 2) % 3]
    return -1


@stage
def _cell_at(point: Voxel, corner: int, side: int) -> int:
    """The index of one of the eight cells around a point."""
    cell = 0
    for axis in range(3):
        cell = cell * side + min(max(point[axis] - 1 + ((corner >> (2 - axis)) & 1), 0), side - 1)
    return cell


@inline
def _level_at(cube: Cube, cell: int) -> int:
    return level_of(get(cube.surface, get(cube.cells, cell)) == SMOOTH, get(cube.magnitudes, cell))


@stage
def _light_above(cube: Cube, point: Voxel) -> int:
    """The light of the first open cell above a buried point."""
    side, axis, sign = len(cube.cells), cube.up >> 1, 1 - 2 * (cube.up & 1)
    cell, height = _cell_at(point, 0, side), point[axis] - 1
    while 0 <= height < side:
        if not get(cube.flags, get(cube.cells, cell)) & IS_OPAQUE:
            return get(cube.light, cell)
        cell, height = cell + sign * stride_of(axis, side), height + sign
    return cube.brightest


@stage
def _shade(cube: Cube, point: Voxel, direction: int, vertex: Any) -> None:
    """Sets the material, light and normal at a point inside the cube, where the mesher made no vertex."""
    side, nearest, light, x, y, z = len(cube.cells), 2**16, -1, 0, 0, 0
    for corner in range(8):
        cell = _cell_at(point, corner, side)
        level = _level_at(cube, cell)
        x, y, z = (
            x - level * ((corner >> 1 & 2) - 1),
            y - level * ((corner & 2) - 1),
            z - level * (corner % 2 * 2 - 1),
        )
        if level > 0 and 2 * level - (corner & 1) < nearest:  # a tie goes to the upper cell
            nearest, vertex.block = 2 * level - (corner & 1), get(cube.cells, cell)
        if cube.light.size and not get(cube.flags, get(cube.cells, cell)) & IS_OPAQUE:
            light = max(light, get(cube.light, cell))
    if light < 0:
        light = _light_above(cube, point) if cube.light.size else cube.brightest
    for channel in range(4):
        vertex.light[channel] = (light >> 4 * channel & 15) * LIGHT_UNIT
    length, slope = math.sqrt(x * x + y * y + z * z), (x, y, z)
    for axis in range(3):
        outwards = (1.0 - 2 * (direction & 1)) * (axis == direction >> 1)
        vertex.normal[axis] = 128.5 + 127 * (slope[axis] / length if length else outwards)
    vertex.shade = AO_MASK


@inline
def _coordinate(point: int, offset: int, side: int) -> float:
    """Where a vertex lies along one axis, from its point and its offset in 1/256 cell."""
    return point + offset / POSITION_UNIT if 0 < point < side else min(max(point, 0.5), side - 0.5)


@stage
def _place(cube: Cube, point: Voxel) -> tuple[Point, float]:
    """Where a point's vertex lies, in cells from the padded cube's corner, and how far it must be sunk."""
    side, levels, total, smooth, is_pinned = len(cube.cells), 0, 0, 0, False
    for corner in range(8):
        cell = _cell_at(point, corner, side)
        level = _level_at(cube, cell)
        levels, total, smooth = levels | (level & 255) << 8 * corner, total + level, smooth + (level > 0)
        is_pinned |= get(cube.surface, get(cube.cells, cell)) == RIGID
    x, y, z = cell_vertex(0 if is_pinned else levels)
    place = _coordinate(point[0], x, side), _coordinate(point[1], y, side), _coordinate(point[2], z, side)
    return place, SINK if 0 < smooth < 8 else max(SINK - total / 8 / LEVELS_PER_CELL, 0.0)


@stage
def _make_vertex(
    cube: Cube, point: Voxel, direction: int, own: Vertices, found: Numbers, vertex: Any
) -> None:
    """A vertex on the cube's outside has the looks of the nearest one inside, so that no border shows."""
    side = len(cube.cells)
    last = side - 1
    inner = min(max(point[0], 1), last), min(max(point[1], 1), last), min(max(point[2], 1), last)
    number = int(found[_slot_of(inner, side)])
    if number < 0:
        _shade(cube, inner, direction, vertex)
    else:
        source = own[number]
        corner = source.shade >> CORNER_SHIFT
        vertex.block, vertex.shade = (
            source.others[corner - 1] if corner else source.block,
            source.shade & AO_MASK,
        )
        for index in range(4):
            vertex.light[index] = source.light[index]
        for axis in range(3):
            vertex.position[axis], vertex.normal[axis] = source.position[axis], source.normal[axis]
    vertex.others[0] = vertex.others[1] = vertex.block
    if number < 0 or inner != point:
        place, depth = _place(cube, point)
        for axis in range(3):
            sunk = place[axis] - depth * (vertex.normal[axis] - 128.0) / 127
            vertex.position[axis] = sunk * POSITION_UNIT + 0.5


@entry(
    _CUBE,
    types.Array(_VERTEX, 1, "C", readonly=True),
    FACES,
    types.int32[::1],
    types.int32[::1],
    _VERTEX[::1],
    FACES,
)
def make_vertices(
    cube: Cube, own: Vertices, faces: Faces, found: Numbers, made: Numbers, vertices: Vertices, quads: Numbers
) -> int:
    """Fills `vertices`, and `quads` with four of their numbers for each face. Returns how many there are.

    `own` are the mesher's vertices, which the skirt joins exactly; no magnitude may be 0, so that each lies
    strictly inside its cell. `found` and `made` are scratch: `slot_count` numbers, all -1.
    """
    side, count = len(cube.cells), 0
    for number in range(len(own)):
        at = own[number].position
        point = (
            (at[0] + _HALF) // POSITION_UNIT,
            (at[1] + _HALF) // POSITION_UNIT,
            (at[2] + _HALF) // POSITION_UNIT,
        )
        slot = _slot_of(point, side)
        if slot >= 0:
            put(found, slot, number)
    for face in range(len(faces)):
        cell, direction = get(faces, FACE_FIELDS * face + CELL), get(faces, FACE_FIELDS * face + DIRECTION)
        width, height = get(faces, FACE_FIELDS * face + WIDTH), get(faces, FACE_FIELDS * face + HEIGHT)
        axis, is_negative = direction >> 1, direction & 1
        for turn in range(4):
            u, v = (turn + 1) >> 1 & 1, turn >> 1
            ends = 1 - is_negative, u * max(width, 1), v * max(height, 1)
            x, y, z = cell // (side * side), cell // side % side, cell % side
            point = x + ends[(3 - axis) % 3], y + ends[(4 - axis) % 3], z + ends[(5 - axis) % 3]
            slot = _slot_of(point, side)
            number = count if width or made[slot] < 0 else made[slot]
            if number == count:
                _make_vertex(cube, point, direction, own, found, vertices[count])
                if width:  # merged
                    vertices[count].position[(axis + 1) % 3] += (2 * u - 1) * _GROWTH
                    vertices[count].position[(axis + 2) % 3] += (2 * v - 1) * _GROWTH
                else:
                    made[slot] = count
                count += 1
            quads[face, 3 - turn if is_negative else turn] = number
    return count
