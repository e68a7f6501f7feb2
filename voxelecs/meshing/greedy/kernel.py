"""The mesher's entry point: for a batch of chunks, gather, find faces, light, merge and write vertices."""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.operations import bit_length, clear, get, lowest_bit, put, shift_down
from voxelecs.jit.simd import LANES
from voxelecs.meshing.greedy.barriers import mark_barriers
from voxelecs.meshing.greedy.cubes import (
    COUNTS,
    GREATEST_ID,
    VARYING,
    Tally,
    Vertices,
    find_rings,
    place_passes,
    write_cubes,
    write_pieces,
)
from voxelecs.meshing.greedy.extras import COUNT, MODELS_LEFT, QUAD_WORDS, write_extras
from voxelecs.meshing.greedy.faces import FLOWS, Quads, Reach, find_opaque_faces, find_other_faces, first_quad
from voxelecs.meshing.greedy.gather import HIGH, Voxels, gather_chunk, greatest_listed, split_cube
from voxelecs.meshing.greedy.liquids import is_flowing
from voxelecs.meshing.greedy.masks import (
    ROOFED,
    SWEEPS,
    Cells,
    classify,
    make_id_filter,
    mark_uneven,
)
from voxelecs.meshing.greedy.merge import LIT, OCCLUDED, PLAIN, merge_faces
from voxelecs.meshing.greedy.models import list_models, write_models
from voxelecs.meshing.greedy.pieces import PIECE_WORDS, VOXEL, Pieces
from voxelecs.meshing.greedy.workspace import (
    CUBE_XS,
    CUBE_YS,
    FIND_GROUND,
    GIVEN_MAGNITUDES,
    GROUND_FACES,
    LIST_JUNCTIONS,
    MESH_GROUND,
    WANTS_GROUND,
    call_find_ground,
    call_list_junctions,
    call_mesh_ground,
    is_ground_near,
    tables_at,
    workspace_at,
)
from voxelecs.meshing.lighting.columns import Triple, Work
from voxelecs.meshing.lighting.flood import DARK, DAYLIT, MIXED, light_box
from voxelecs.meshing.lighting.sky import SKY_MASKS_TYPE
from voxelecs.storage.planes import is_packed, palette_of

DAYLIGHT = 255  # sky light 15 and no other, as the four fields of a corner


@inline
def _is_all_opaque(handle: int, kinds: NDArray[np.uint8]) -> bool:
    if not is_packed(handle):
        return get(kinds, max(handle, 0)) == t.OPAQUE
    palette, count = palette_of(handle)
    position = 0
    while position < count and get(kinds, palette[position]) == t.OPAQUE:
        position += 1
    return position == count


@inline
def _is_faceless(handles: NDArray[np.int64], kinds: NDArray[np.uint8]) -> bool:
    """Whether the palettes alone rule out any face: all air, buried, or deep in one see-through block."""
    own = get(handles, 13)
    if own <= 0:
        return True
    buried, alike = True, not is_packed(own) and get(kinds, own) != t.MODEL
    for index in range(27):
        alike &= get(handles, index) == own
        if abs(index // 9 - 1) + abs(index // 3 % 3 - 1) + abs(index % 3 - 1) <= 1:
            buried &= _is_all_opaque(get(handles, index), kinds)
    return buried or alike


@inline
def fill_voxels(handles: NDArray[np.int64], cubes: Cells, chunk: int, n: int, voxel_scratch: Voxels) -> int:
    """Fills ``voxel_scratch`` from a chunk's 27 handles or, if there are no handles, from a padded cube.

    Returns an upper bound on the ids in it.
    """
    greatest, cells = greatest_listed(handles[chunk]) if len(handles) else 0, (n + 2) * (n + 2) * (n + 2)
    for byte in range(2):
        if len(handles):
            for neighbour in range(27):
                gather_chunk(get(handles, 27 * chunk + neighbour), neighbour, n, byte, voxel_scratch)
        else:
            greatest = split_cube(cubes, chunk * cells, cells, byte, voxel_scratch)
        if greatest <= 255:
            break
    return greatest


@inline
def _either(first: Reach, second: Reach) -> Reach:
    return first[0] | second[0], first[1] | second[1], first[2] | second[2]


@inline
def _box_around(reach: Reach) -> tuple[Triple, Triple]:
    """The voxels that have faces, and the cells that shade them."""
    x, y, z = reach
    low = lowest_bit(x) - 1, lowest_bit(y) - 1, lowest_bit(z) - 1
    return low, (bit_length(x) + 1, bit_length(y) + 1, bit_length(z) + 1)


@inline
def _traits_of(tables: BlockTables, block: int) -> int:
    return get(tables.flags, block) | FLOWS * is_flowing(tables, block)


@stage
def _traits_near(handles: NDArray[np.int64], chunk: int, greatest: int, tables: BlockTables) -> int:
    """A chunk's traits, from its 27 palettes or, with no handles, from all ids up to ``greatest``."""
    traits = 0
    for block in range(0 if len(handles) else greatest + 1):
        traits |= _traits_of(tables, block)
    for neighbour in range(27 if len(handles) else 0):
        handle = get(handles, 27 * chunk + neighbour)
        if is_packed(handle):
            palette, count = palette_of(handle)
            for position in range(count):
                traits |= _traits_of(tables, int(np.int64(palette[position])))
        else:
            traits |= _traits_of(tables, max(handle, 0))
    return traits


@stage
def _count_passes(
    passes: NDArray[np.uint8], words: Quads, first: int, count: int, step: int, tally: Tally
) -> None:
    """Adds some corner words to the tally's quad counts."""
    previous = run = 0
    for index in range(count):
        render_pass = get(passes, shift_down(get(words, first + index * step), 48))
        if render_pass != previous:
            put(tally, COUNTS + previous, get(tally, COUNTS + previous) + run)
            previous, run = render_pass, 0
        run += 1
    put(tally, COUNTS + previous, get(tally, COUNTS + previous) + run)


@inline
def _count_quads(
    passes: NDArray[np.uint8],
    quads: Quads,
    n: int,
    mixed: bool,
    listed: Quads,
    models: int,
    pieces: Pieces,
    tally: Tally,
) -> int:
    """Fills the tally's quad counts and pass offsets, and returns the total."""
    _count_passes(passes, listed, 0, models, 1, tally)
    _count_passes(passes, pieces, PIECE_WORDS + VOXEL, get(pieces, 0), PIECE_WORDS, tally)
    for sweep in range(SWEEPS):
        if mixed:
            _count_passes(passes, quads, first_quad(sweep, n), get(quads, sweep), 1, tally)
        else:
            put(tally, COUNTS, get(tally, COUNTS) + get(quads, sweep))
    return place_passes(tally)


_WORDS, _ROWS = types.int64[::1], types.int64[:, ::1]

# The arguments that this kernel shares with the one for games' own meshers, from ``handles`` to ``tallies``.
BATCH_TYPES = (
    _ROWS,
    types.Array(types.uint16, 4, "C", readonly=True),
    types.int64,
    types.int64,
    types.int64,
    _ROWS,
    SKY_MASKS_TYPE,
    types.int64,
    types.uint16[::1],
    _WORDS,
    _ROWS,
)


@entry(*BATCH_TYPES, types.boolean, GIVEN_MAGNITUDES)
def mesh_chunks(
    handles: NDArray[np.int64],
    cubes: Cells,
    n: int,
    pinned_tables: int,
    pinned_workspace: int,
    coords: NDArray[np.int64],
    sky_masks: NDArray[np.uint64],
    sky_top: int,
    light: Cells,
    work: Work,
    tallies: Tally,
    occlusion: bool,
    magnitudes: NDArray[np.uint8],
) -> list[Vertices]:
    """Meshes the neighbourhoods in ``handles`` or, if there are none, the padded ``cubes``.

    With no ``coords`` the light is taken from ``light`` or, if that is empty, is daylight. For each chunk it
    returns an array of smooth ground and then one of quads, each only if there are any, and fills that
    chunk's row of the zeroed ``tallies``. ``magnitudes`` go with ``cubes``, and may be empty.
    ``work`` and, with ``coords``, ``light`` are scratch memory. The pinned arguments are `Pinned` addresses.
    """
    meshes = [np.empty(0, np.int64) for _ in range(0)]  # an empty list that numba knows the type of
    tables, space = tables_at(pinned_tables), workspace_at(pinned_workspace)
    kinds, templates, voxel_scratch, masks = tables.kind, space.templates, space.voxels, space.masks
    quads, rings, barrier_scratch = space.quads, space.rings, space.barriers
    ground = space.ground
    listed, pieces, extras = np.empty(4096, np.int64), np.empty(4096, np.int64), np.empty(8192, np.int64)
    for chunk in range(len(tallies)):
        if len(handles) and _is_faceless(handles[chunk], kinds):
            continue
        tally = tallies[chunk]
        greatest = fill_voxels(handles, cubes, chunk, n, voxel_scratch)
        put(tally, GREATEST_ID, greatest)
        voxels = voxel_scratch if greatest > 255 else voxel_scratch[:HIGH]

        mixed = classify(voxels, n, kinds, make_id_filter(kinds, greatest, masks), masks)
        reach, models, traits = find_opaque_faces(masks, n), 0, 0
        clear(quads, 0, SWEEPS)
        put(pieces, 0, 0)
        if mixed:
            traits = _traits_near(handles, chunk, greatest, tables)
            while True:
                reach = _either(
                    reach, find_other_faces(tables, templates, voxels, n, traits, masks, quads, pieces)
                )
                if PIECE_WORDS * get(pieces, 0) < len(pieces):
                    break
                pieces = np.empty(2 * PIECE_WORDS * get(pieces, 0), np.int64)
            models, model_reach = list_models(tables, templates, voxels, n, masks, listed)
            while models > len(listed):
                listed = np.empty(2 * models, np.int64)
                models, model_reach = list_models(tables, templates, voxels, n, masks, listed)
            reach = _either(reach, model_reach)
        if reach[0] == 0:
            continue
        low, high = _box_around(reach)
        sweeps, cube_xs, cube_ys = SWEEPS if mixed else ROOFED, reach[0], reach[1]
        near = is_ground_near(handles, chunk, greatest, tables.surface)
        if near:
            if get(ground, FIND_GROUND) == 0:
                put(ground, WANTS_GROUND, 1)
                break
            call_find_ground(
                get(ground, FIND_GROUND),
                (handles, magnitudes, chunk, n, greatest, sweeps, pinned_tables, pinned_workspace),
            )
            cube_xs, cube_ys = get(ground, CUBE_XS), get(ground, CUBE_YS)
        xs, ys = (
            (lowest_bit(cube_xs), bit_length(cube_xs)),
            (lowest_bit(cube_ys) & -LANES, bit_length(cube_ys)),
        )

        found = MIXED if len(light) else DAYLIT
        if len(coords):
            coord = get(coords, 3 * chunk), get(coords, 3 * chunk + 1), get(coords, 3 * chunk + 2)
            found = light_box(
                handles[chunk], n, tables, coord, sky_masks[chunk], sky_top,
                low, high, False, work, light,
            )  # fmt: skip
        even_light, shading = 0 if found == DARK else DAYLIGHT, OCCLUDED if occlusion else PLAIN
        barred = False
        if found == MIXED:
            even_light, shading = VARYING, LIT
            if cube_xs:
                mark_uneven(light, n, xs, ys, masks)
            barred = traits & t.FILTERS_LIGHT != 0 and mark_barriers(
                tables, voxels, n, masks, barrier_scratch
            )
        barriers = barrier_scratch[: len(barrier_scratch) * barred]

        if near and get(ground, GROUND_FACES):
            call_mesh_ground(
                get(ground, MESH_GROUND),
                (
                    n,
                    greatest,
                    pinned_tables,
                    pinned_workspace,
                    light,
                    even_light,
                    barred,
                    occlusion,
                    tally,
                    meshes,
                ),
            )
        put(extras, COUNT, 0)
        if near and mixed:
            put(extras, MODELS_LEFT, models)
            while True:
                call_list_junctions(
                    get(ground, LIST_JUNCTIONS),
                    (
                        n, greatest, traits, pinned_tables, pinned_workspace, light, even_light, occlusion,
                        listed, pieces, extras,
                    ),
                )  # fmt: skip
                models = get(extras, MODELS_LEFT)
                if QUAD_WORDS * get(extras, COUNT) < len(extras):
                    break
                extras = np.empty(2 * QUAD_WORDS * get(extras, COUNT), np.int64)
                put(extras, MODELS_LEFT, models)
            _count_passes(tables.render_pass, extras, QUAD_WORDS, get(extras, COUNT), QUAD_WORDS, tally)
        if cube_xs:
            merge_faces(voxels, n, masks, sweeps, xs, ys, shading, quads)

        count = _count_quads(tables.render_pass, quads, n, mixed, listed, models, pieces, tally)
        vertices = np.empty(8 * count, np.int64)
        for sweep in range(SWEEPS):
            if shading != PLAIN:
                find_rings(masks, quads, n, sweep, rings)
            write_cubes(
                tables,
                voxels,
                light,
                barriers,
                n,
                rings,
                quads,
                sweep,
                occlusion,
                even_light,
                vertices,
                tally,
            )
        write_pieces(tables, light, barriers, n, masks, pieces, occlusion, even_light, vertices, tally)
        write_models(
            tables,
            templates,
            light,
            barriers,
            n,
            masks,
            listed,
            models,
            occlusion,
            even_light,
            vertices,
            tally,
        )
        write_extras(tables.render_pass, extras, vertices, tally)
        if len(vertices):
            meshes.append(vertices)
    return meshes
