"""Finds the ground's faces, and numbers the voxel corners that they touch. Each such corner gets a vertex.

After its header, `Workspace.ground` holds planes of masks, indexed as in `greedy.masks`:

    GROUND     a row's smooth voxels that have a face
    CORNERS    at ``x * ROW + y``, for the corners above (x, y): bit k for the one at z = k + 1
    RANKS      the number of the vertex at z = 0 or, if there is none, of the last one before this row
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.mesher_simd import row_holds, row_in_filter
from voxelecs.jit.net_simd import count_bits
from voxelecs.jit.operations import clear, get, low_bits, lowest_bit, put, shift_down, without_lowest
from voxelecs.jit.simd import LANES, Words, load, nonzero_lanes, splat, store, union
from voxelecs.meshing.greedy.gather import HIGH, Voxels, block_at
from voxelecs.meshing.greedy.masks import (
    OPAQUE,
    PLANE,
    ROW,
    SHOWN,
    WORK,
    Masks,
    cell_index,
    mask_step,
    unit_corners,
)
from voxelecs.meshing.greedy.workspace import CUBE_XS, CUBE_YS, GROUND_FACES, GROUND_HEADER
from voxelecs.meshing.smooth.triangles import CELL_ORIGIN, Numbers, Places
from voxelecs.storage.planes import is_packed, palette_of

Ground = NDArray[np.int64]

GROUND, CORNERS, RANKS, GROUND_WORDS = (GROUND_HEADER + plane * PLANE for plane in range(4))

# By face and corner of a quad: the step to its line of corners, and its height above the voxel's floor.
_UNIT = np.array([unit_corners(face) for face in range(6)])
_LINES, _HEIGHTS = _UNIT @ np.array([ROW, 1, 0]), _UNIT[..., 2].copy()


@inline
def _note_cube(tables: BlockTables, block: int, masks: Masks) -> None:
    if get(tables.kind, block) == t.OPAQUE and not get(tables.surface, block) & t.SMOOTH:
        word = WORK + ((block >> 3) & 1)
        put(masks, word, get(masks, word) | 1 << (8 * (block & 7) + ((block >> 4) & 7)))


@stage
def cube_filter(tables: BlockTables, own: int, greatest: int, masks: Masks) -> Words:
    """As `make_id_filter`, for the opaque blocks that are not smooth.

    They are taken from the chunk ``own`` if that is packed, or else from all ids up to ``greatest``.
    """
    clear(masks, WORK, LANES)
    if is_packed(own):
        palette, count = palette_of(own)
        for position in range(count):
            _note_cube(tables, int(np.int64(palette[position])), masks)
    else:
        for block in range(greatest + 1):
            _note_cube(tables, block, masks)
    return load(masks, WORK)


@inline
def _exposed(masks: Masks, own: int, row: int, face: int) -> int:
    """Which of some voxels of a row have no opaque neighbour on one side."""
    return own & ~get(masks, OPAQUE + row + mask_step(face >> 1) * (1 - 2 * (face & 1)))


@inline
def _smooth_among(surface: NDArray[np.uint8], voxels: Voxels, start: int, opaque: int, cubes: Words) -> int:
    to_check = row_in_filter(voxels, start, cubes) & opaque
    while to_check:
        block = block_at(voxels, start + lowest_bit(to_check))
        alike = row_holds(voxels, start, block)
        if voxels.size > HIGH:
            alike &= row_holds(voxels, HIGH + start, block >> 8)
        to_check &= ~alike
        if not get(surface, block) & t.SMOOTH:
            opaque &= ~alike
    return opaque


@stage
def take_ground_faces(
    surface: NDArray[np.uint8],
    voxels: Voxels,
    n: int,
    cubes: Words,
    sweeps: int,
    masks: Masks,
    ground: Ground,
) -> None:
    """Fills GROUND, clears its faces from SHOWN, and notes in the header what is left and taken."""
    clear(ground, GROUND, (n + 2) * ROW)
    has_cubes, xs, ys, count = union(cubes) != 0, 0, 0, 0
    for x in range(n):
        slab, rows = (x + 1) * ROW + 1, 0
        for y in range(n):
            own, exposed = get(masks, OPAQUE + slab + y), 0
            if has_cubes:
                own = _smooth_among(surface, voxels, cell_index(x, y, 0, n), own, cubes)
            for face in range(6):
                shown = _exposed(masks, own, slab + y, face)
                exposed, count = exposed | shown, count + count_bits(shown)
            put(ground, GROUND + slab + y, exposed)
        for y in range(0, n, LANES):
            kept, left = ~load(ground, GROUND + slab + y), splat(0)
            for sweep in range(sweeps):
                at = SHOWN + sweep * PLANE + slab + y
                store(masks, at, load(masks, at) & kept)
                left |= load(masks, at)
            rows |= nonzero_lanes(left) << y
        rows &= low_bits(n)
        xs, ys = xs | (rows != 0) << x, ys | rows
    put(ground, CUBE_XS, xs)
    put(ground, CUBE_YS, ys)
    put(ground, GROUND_FACES, count)


@stage
def number_corners(n: int, masks: Masks, ground: Ground) -> int:
    """Fills CORNERS and RANKS. Returns the number of vertices."""
    count = 0
    for x in range(n + 1):
        for y in range(n + 1):
            upper = lower = 0  # the voxels that have a face at that corner of theirs on this line
            for beside in range(4):
                a, b = beside >> 1, beside & 1
                row = (x + a) * ROW + y + b
                own = get(ground, GROUND + row)
                sides = _exposed(masks, own, row, a) | _exposed(masks, own, row, 2 + b)
                upper |= sides | _exposed(masks, own, row, 4)
                lower |= sides | _exposed(masks, own, row, 5)
            corners = upper | shift_down(lower, 1)
            count += lower & 1
            put(ground, CORNERS + x * ROW + y, corners)
            put(ground, RANKS + x * ROW + y, count - 1)
            count += count_bits(corners)
    return count


@inline
def vertex_at(ground: Ground, line: int, z: int) -> int:
    """The number of the vertex at height z of the corners at ``x * ROW + y``."""
    return get(ground, RANKS + line) + count_bits(get(ground, CORNERS + line) & low_bits(z))


@stage
def list_places(n: int, ground: Ground, places: Places) -> None:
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
def list_quads(n: int, masks: Masks, ground: Ground, quads: Numbers, faces: NDArray[np.uint8]) -> None:
    """Lists each face's direction and its four vertices, from its lowest corner."""
    count = 0
    for x in range(n):
        for y in range(n):
            line = x * ROW + y
            own = get(ground, GROUND + line + ROW + 1)
            for face in range(6 if own else 0):
                left = _exposed(masks, own, line + ROW + 1, face)
                while left:
                    z = lowest_bit(left)
                    for corner in range(4):
                        at = 4 * face + corner
                        vertex = vertex_at(ground, line + get(_LINES, at), z + get(_HEIGHTS, at))
                        put(quads, 4 * count + corner, vertex)
                    put(faces, count, face)
                    left, count = without_lowest(left), count + 1
