"""Reads the cell of each vertex of the ground, and gives the vertex its material, light and occlusion."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.net_simd import IS_BLOCKING
from voxelecs.jit.operations import get, put, shift_down
from voxelecs.meshing.greedy.barriers import Barriers
from voxelecs.meshing.greedy.cubes import VARYING
from voxelecs.meshing.greedy.gather import Voxels
from voxelecs.meshing.greedy.masks import Cells, unit_corners
from voxelecs.meshing.smooth.cells import (
    EACH_BYTE,
    corner_bytes,
    is_divided,
    look_up_corners,
    material_of,
    openness_of,
    reached_from,
    set_of,
    vertex_light,
    with_glow,
)
from voxelecs.meshing.smooth.mesh import AO_MASK
from voxelecs.meshing.smooth.triangles import CELL_ORIGIN, Numbers, Places
from voxelecs.meshing.vertex import FACE_NORMALS
from voxelecs.storage.density import Magnitudes

Bytes = NDArray[np.uint8]

# What is known of a vertex's light. In a *divided* cell it varies by face, and is at first unset.
_WHOLE, _DIVIDED_UNSET, _DIVIDED = range(3)
MOST_COPIES = 11  # of a divided cell's vertex: one for each further edge

# By face and corner of a quad: the corner of that vertex's cell that lies in front of the face.
_FRONTS = np.array([1 - unit_corners(face) + FACE_NORMALS[face] for face in range(6)]) @ np.array([4, 2, 1])


@stage
def read_cells(
    tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, side: int, places: Places, cells: Numbers,
    sizes: Places, traits: Places,
) -> None:  # fmt: skip
    """Fills the input of `shape_ground`, and each vertex's index in the padded cube."""
    surface, flags = tables.surface, tables.flags
    for vertex in range(len(cells)):
        place = get(places, vertex) - CELL_ORIGIN
        cell = (((place >> 8) & 255) * side + ((place >> 24) & 255)) * side + (place >> 40)
        found = look_up_corners(surface, voxels, cell, side)
        if found & t.RIGID * EACH_BYTE:
            found |= (look_up_corners(flags, voxels, cell, side) & t.IS_OPAQUE * EACH_BYTE) * IS_BLOCKING
        put(cells, vertex, cell)
        put(traits, vertex, found)
        put(sizes, vertex, corner_bytes(magnitudes, cell, side))


@inline
def _clear_corners(traits: int) -> int:
    """The corners that are neither smooth nor opaque. The shift brings IS_BLOCKING to bit 0."""
    return set_of(~(traits | traits >> 3))


@stage
def shade_vertices(
    tables: BlockTables, voxels: Voxels, light: Cells, barriers: Barriers, side: int, even_light: int,
    occlusion: bool, cells: Numbers, traits: Places, places: Places, lights: Numbers, normals: Numbers,
    states: Bytes,
) -> int:  # fmt: skip
    """Gives each vertex its material, light and AO. Returns how many cells are divided."""
    flags, glows, divided = tables.flags, tables.light, 0
    for vertex in range(len(cells)):
        cell, found = get(cells, vertex), get(traits, vertex)
        smooth, clear = set_of(found), _clear_corners(found)
        block, levels, state = material_of(voxels, cell, side, smooth, clear), even_light, _WHOLE
        if even_light == VARYING:
            levels = vertex_light(tables, voxels, light, cell, side, clear, get(places, vertex))
            if is_divided(barriers, cell, side, clear):
                state, divided = _DIVIDED_UNSET, divided + 1
        if get(flags, block) & t.EMITS:
            levels = with_glow(levels, glows, block)
        openness = openness_of(smooth, clear) if occlusion and smooth | clear != 255 else AO_MASK
        put(places, vertex, get(places, vertex) | block << 48)
        put(lights, vertex, levels)
        put(normals, vertex, get(normals, vertex) | openness << 24)
        put(states, vertex, state)
    return divided


@stage
def light_divided(
    tables: BlockTables, voxels: Voxels, light: Cells, barriers: Barriers, side: int, cells: Numbers,
    traits: Places, states: Bytes, quads: Numbers, faces: Bytes, places: Places, lights: Numbers,
    normals: Numbers,
) -> int:  # fmt: skip
    """Lights each face in a divided cell from its own side, with a copy of the vertex if need be.

    Returns the new number of vertices.
    """
    count = len(cells)
    for at in range(len(quads)):
        vertex = get(quads, at)
        if get(states, vertex) == _WHOLE:
            continue
        cell, front = get(cells, vertex), get(_FRONTS, 4 * get(faces, at >> 2) + (at & 3))
        seen = reached_from(front, barriers, cell, side, _clear_corners(get(traits, vertex)))
        place = get(places, vertex)
        levels = vertex_light(tables, voxels, light, cell, side, seen, place)
        levels = with_glow(levels, tables.light, shift_down(place, 48))
        if get(states, vertex) == _DIVIDED_UNSET:
            put(states, vertex, _DIVIDED)
            put(lights, vertex, levels)
        elif levels != get(lights, vertex):
            put(places, count, place)
            put(normals, count, get(normals, vertex))
            put(lights, count, levels)
            put(quads, at, count)
            count += 1
    return count
