"""The two kernels that the mesher calls for a chunk with smooth ground: before its light, and after it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.decorators import routine, stage
from voxelecs.jit.linking import linked
from voxelecs.jit.net_simd import CELL_LANES, shape_ground
from voxelecs.jit.operations import get, put
from voxelecs.jit.simd import lane, max_fields, splat
from voxelecs.meshing.greedy.cubes import (
    GROUND_HIGHEST,
    GROUND_LOWEST,
    GROUND_TRIANGLES,
    GROUND_VERTICES,
    Tally,
)
from voxelecs.meshing.greedy.gather import HIGH
from voxelecs.meshing.greedy.masks import Cells
from voxelecs.meshing.greedy.workspace import FIND_TYPES, GROUND_FACES, MESH_TYPES, tables_at, workspace_at
from voxelecs.meshing.smooth.faces import (
    cube_filter,
    list_places,
    list_quads,
    number_corners,
    take_ground_faces,
)
from voxelecs.meshing.smooth.magnitudes import fill_magnitudes
from voxelecs.meshing.smooth.mesh import MAX_SHORT_VERTICES
from voxelecs.meshing.smooth.shading import MOST_COPIES, light_divided, read_cells, shade_vertices
from voxelecs.meshing.smooth.triangles import (
    UNUSED,
    VERTEX_QUARTERS,
    Places,
    copy_for_mixed,
    list_mixed,
    split_quads,
    write_vertices,
)
from voxelecs.storage.density import Magnitudes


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
    fill_magnitudes(handles, given, chunk, n, space.magnitudes)
    cubes = cube_filter(tables, get(handles, 27 * chunk + 13) if len(handles) else 0, greatest, space.masks)
    take_ground_faces(tables.surface, voxels, n, cubes, sweeps, space.masks, space.ground)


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
    list_places(n, ground, places)
    read_cells(tables, voxels, space.magnitudes, side, places, cells, sizes, traits)
    for first in range(0, count, CELL_LANES):
        shape_ground(sizes, traits, places, normals, first)
    _note_bounds(places, count, tally)
    divided = shade_vertices(
        tables, voxels, light, barriers, side, even_light, occlusion, cells, traits, places, lights, normals,
        states,
    )  # fmt: skip

    quads, faces = np.empty(4 * quad_count, np.uint32), np.empty(quad_count, np.uint8)
    list_quads(n, space.masks, ground, quads, faces)
    if divided:
        room = count + MOST_COPIES * divided
        places = _resized(places, np.empty(room, np.int64), count)
        lights = _resized(lights, np.empty(room, np.uint32), count)
        normals = _resized(normals, np.empty(room, np.uint32), count)
        count = light_divided(
            tables, voxels, light, barriers, side, cells, traits, states, quads, faces, places, lights,
            normals,
        )  # fmt: skip
    triangles, mixed = np.empty(6 * quad_count, np.uint32), np.empty(2 * quad_count, np.uint32)
    split_quads(places, quads, triangles)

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
