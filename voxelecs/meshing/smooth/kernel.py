"""The two kernels that the mesher calls for a chunk with smooth ground: before its light, and after it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, routine, stage
from voxelecs.jit.linking import linked
from voxelecs.jit.net_simd import CELL_LANES, IS_BLOCKING, shape_ground
from voxelecs.jit.operations import get, lowest_bit, put, shift_down, without_lowest
from voxelecs.jit.simd import lane, max_fields, splat
from voxelecs.meshing.greedy.barriers import Barriers
from voxelecs.meshing.greedy.cubes import (
    GROUND_HIGHEST,
    GROUND_LOWEST,
    GROUND_TRIANGLES,
    GROUND_VERTICES,
    VARYING,
    Tally,
)
from voxelecs.meshing.greedy.gather import HIGH, Voxels
from voxelecs.meshing.greedy.masks import ROW, Cells, Masks, unit_corners
from voxelecs.meshing.greedy.workspace import FIND_TYPES, GROUND_FACES, MESH_TYPES, tables_at, workspace_at
from voxelecs.meshing.smooth.cells import (
    EACH_BYTE,
    corner_bytes,
    is_divided,
    look_up_corners,
    material_of,
    mean_light,
    openness_of,
    reached_from,
    set_of,
    with_glow,
)
from voxelecs.meshing.smooth.faces import (
    CORNERS,
    GROUND,
    RANKS,
    Ground,
    cube_filter,
    faces_of,
    number_corners,
    take_ground_faces,
    vertex_at,
)
from voxelecs.meshing.smooth.magnitudes import Magnitudes, copy_cube, gather_magnitudes
from voxelecs.meshing.smooth.mesh import AO_MASK, MAX_SHORT_VERTICES
from voxelecs.meshing.smooth.triangles import (
    CELL_ORIGIN,
    UNUSED,
    VERTEX_QUARTERS,
    Numbers,
    Places,
    copy_for_mixed,
    list_mixed,
    split_quad,
    write_vertices,
)
from voxelecs.meshing.vertex import FACE_NORMALS

Bytes = NDArray[np.uint8]

# What is known of a vertex's light. In a *divided* cell it varies by face, and is at first unset.
_WHOLE, _DIVIDED_UNSET, _DIVIDED = range(3)
_MOST_COPIES = 11  # of a divided cell's vertex: one for each further edge

# By face and corner: the line of corners, the height, and its cell's corner in front of the face.
_UNIT = np.array([unit_corners(face) for face in range(6)])
_LINES, _HEIGHTS = _UNIT @ np.array([ROW, 1, 0]), _UNIT[..., 2].copy()
_FRONTS = (1 - _UNIT + np.array(FACE_NORMALS)[:, np.newaxis]) @ np.array([4, 2, 1])


@linked(*FIND_TYPES)
def find_ground(
    handles: NDArray[np.int64], given: Magnitudes, chunk: int, n: int, greatest: int, sweeps: int,
    pinned_tables: int, pinned_workspace: int,
) -> None:  # fmt: skip
    """Gathers the magnitudes, and takes the ground's faces out of the first ``sweeps`` planes of SHOWN.

    The workspace must hold the chunk's voxels and its OPAQUE masks. With no handles, the magnitudes are cube
    number ``chunk`` of those ``given``, or `FULL` if there are none.
    """
    tables, space = tables_at(pinned_tables), workspace_at(pinned_workspace)
    voxels = space.voxels if greatest > 255 else space.voxels[:HIGH]
    if len(handles):
        gather_magnitudes(handles, chunk, n, space.magnitudes)
    else:
        copy_cube(given, chunk, n, space.magnitudes)
    cubes = cube_filter(tables, get(handles, 27 * chunk + 13) if len(handles) else 0, greatest, space.masks)
    take_ground_faces(tables.surface, voxels, n, cubes, sweeps, space.masks, space.ground)


@stage
def _list_places(n: int, ground: Ground, places: Places) -> None:
    """Gives each vertex the place of its cell's lowest corner."""
    vertex = 0
    for x in range(n + 1):
        for y in range(n + 1):
            foot, left = CELL_ORIGIN + (x << 8 | y << 24), get(ground, CORNERS + x * ROW + y)
            put(places, vertex, foot)
            vertex = get(ground, RANKS + x * ROW + y) + 1
            while left:
                put(places, vertex, foot + (lowest_bit(left) + 1 << 40))
                left, vertex = without_lowest(left), vertex + 1


@stage
def _read_cells(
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
    return set_of(~(traits | traits >> 3))


@stage
def _shade(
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
            levels = mean_light(light, cell, side, clear)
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
def _list_quads(n: int, masks: Masks, ground: Ground, quads: Numbers, faces: Bytes) -> None:
    """Lists each face's direction and its four vertices, from its lowest corner."""
    count = 0
    for x in range(n):
        for y in range(n):
            line = x * ROW + y
            own = get(ground, GROUND + line + ROW + 1)
            for face in range(6 if own else 0):
                left = faces_of(masks, own, line + ROW + 1, face)
                while left:
                    z = lowest_bit(left)
                    for corner in range(4):
                        at = 4 * face + corner
                        vertex = vertex_at(ground, line + get(_LINES, at), z + get(_HEIGHTS, at))
                        put(quads, 4 * count + corner, vertex)
                    put(faces, count, face)
                    left, count = without_lowest(left), count + 1


@stage
def _light_divided(
    tables: BlockTables, light: Cells, barriers: Barriers, side: int, cells: Numbers, traits: Places,
    states: Bytes, quads: Numbers, faces: Bytes, places: Places, lights: Numbers, normals: Numbers,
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
        block = shift_down(get(places, vertex), 48)
        levels = with_glow(mean_light(light, cell, side, seen), tables.light, block)
        if get(states, vertex) == _DIVIDED_UNSET:
            put(states, vertex, _DIVIDED)
            put(lights, vertex, levels)
        elif levels != get(lights, vertex):
            put(places, count, get(places, vertex))
            put(normals, count, get(normals, vertex))
            put(lights, count, levels)
            put(quads, at, count)
            count += 1
    return count


@stage
def _split_quads(places: Places, quads: Numbers, triangles: Numbers) -> None:
    for quad in range(len(quads) >> 2):
        at = 4 * quad
        a, b, c, d = get(quads, at), get(quads, at + 1), get(quads, at + 2), get(quads, at + 3)
        split_quad(places, a, b, c, d, triangles, 6 * quad)


@stage
def _note_bounds(places: Places, count: int, tally: Tally) -> None:
    highest = lowest = splat(0)
    for vertex in range(count):
        place = splat(get(places, vertex))
        highest, lowest = max_fields(highest, place), max_fields(lowest, ~place)
    put(tally, GROUND_HIGHEST, lane(highest, 0))
    put(tally, GROUND_LOWEST, lane(lowest, 0))


@routine
def _resized(old: NDArray[Any], new: NDArray[Any], count: int) -> NDArray[Any]:
    """Returns ``new``, with the first ``count`` elements of ``old``."""
    for index in range(count):
        put(new, index, get(old, index))
    return new


@linked(*MESH_TYPES)
def mesh_ground(
    n: int, greatest: int, pinned_tables: int, pinned_workspace: int, light: Cells, even_light: int,
    barred: bool, occlusion: bool, tally: Tally, meshes: list[NDArray[np.int64]],
) -> None:  # fmt: skip
    """Meshes the faces that `find_ground` took, of which there must be some, and fills the tally.

    Appends one array to ``meshes``: the vertices, and then the indices. ``barred`` says whether the workspace
    holds barriers.
    """
    tables, space = tables_at(pinned_tables), workspace_at(pinned_workspace)
    voxels = space.voxels if greatest > 255 else space.voxels[:HIGH]
    barriers, ground, side = space.barriers[: len(space.barriers) * barred], space.ground, n + 2
    count, quad_count = number_corners(n, space.masks, ground), get(ground, GROUND_FACES)

    room = count + CELL_LANES
    places, sizes, traits = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64)
    cells, lights, normals = np.empty(count, np.uint32), np.empty(room, np.uint32), np.empty(room, np.uint32)
    states = np.empty(count, np.uint8)
    _list_places(n, ground, places)
    _read_cells(tables, voxels, space.magnitudes, side, places, cells, sizes, traits)
    for first in range(0, count, CELL_LANES):
        shape_ground(sizes, traits, places, normals, first)
    _note_bounds(places, count, tally)
    divided = _shade(
        tables, voxels, light, barriers, side, even_light, occlusion, cells, traits, places, lights, normals,
        states,
    )  # fmt: skip

    quads, faces = np.empty(4 * quad_count, np.uint32), np.empty(quad_count, np.uint8)
    _list_quads(n, space.masks, ground, quads, faces)
    if divided:
        room = count + _MOST_COPIES * divided
        places = _resized(places, np.empty(room, np.int64), count)
        lights = _resized(lights, np.empty(room, np.uint32), count)
        normals = _resized(normals, np.empty(room, np.uint32), count)
        count = _light_divided(
            tables, light, barriers, side, cells, traits, states, quads, faces, places, lights, normals
        )
    triangles, mixed = np.empty(6 * quad_count, np.uint32), np.empty(2 * quad_count, np.uint32)
    _split_quads(places, quads, triangles)

    palettes = np.empty(count, np.int64)
    for vertex in range(count):
        put(palettes, vertex, UNUSED)
    mixed = mixed[: list_mixed(places, triangles, palettes, mixed)]
    room = count + 3 * len(mixed)
    palettes = _resized(palettes, np.empty(room, np.int64), count)
    sources, next_copy = np.empty(room, np.uint32), np.empty(room, np.uint32)
    for vertex in range(room):
        put(next_copy, vertex, 0)
    for vertex in range(count, room):
        put(palettes, vertex, UNUSED)
    total = copy_for_mixed(places, triangles, mixed, count, palettes, sources, next_copy)

    start, wide = VERTEX_QUARTERS * total, total > MAX_SHORT_VERTICES
    words = np.empty((start + (3 + 3 * wide) * quad_count + 1) >> 1, np.int64)
    out = words.view(np.uint32)
    write_vertices(places, lights, normals, count, total, palettes, sources, out)
    if wide:
        _resized(triangles, out[start:], len(triangles))
    else:
        for pair in range(3 * quad_count):
            put(out, start + pair, get(triangles, 2 * pair) | get(triangles, 2 * pair + 1) << 16)
    put(tally, GROUND_VERTICES, total)
    put(tally, GROUND_TRIANGLES, 2 * quad_count)
    meshes.append(words)
