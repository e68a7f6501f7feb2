"""Decides which unit faces of cubes are shown.

A search returns the *reach* of what it found: three words with a bit for each x, y and z that has a face.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import clear, get, low_bits, lowest_bit, put, shift_down, without_lowest
from voxelecs.jit.simd import LANES, Words, chosen_lanes, load, nonzero_lanes, splat, store, union
from voxelecs.meshing.greedy.gather import Voxels, block_at
from voxelecs.meshing.greedy.liquids import liquid_span, same_liquid
from voxelecs.meshing.greedy.masks import (
    MODELS,
    OPAQUE,
    PLANE,
    ROOFED,
    ROW,
    SAME,
    SEE_THROUGH,
    SHOWN,
    SWEEPS,
    WORK,
    Masks,
    cell_index,
    cell_step,
    mask_step,
)
from voxelecs.meshing.greedy.pieces import Pieces, list_pieces
from voxelecs.meshing.greedy.templates import Templates
from voxelecs.meshing.lighting.filters import cover_of, is_barrier
from voxelecs.meshing.vertex import POSITION_UNIT

Reach = tuple[int, int, int]
Quads = NDArray[np.int64]

_HIDDEN, _MERGED, _ALONE, _IN_PIECES = range(4)

# A chunk's *traits* are the flags of all blocks that may be near it, and this if a liquid there may flow.
FLOWS = 256

# Until its vertices are written, a quad is one word. Masked with CORNER it is the first word of a vertex:
#
#     byte   7 6     5   4        3   2        1   0
#          | block | z | z size | y | y size | x | x size |
#
# `quads[sweep]` is the number of a sweep's quads, which are listed from `first_quad(sweep, n)` on.
CORNER = ~0x00FF_00FF_00FF
UNIT = 0x0001_0001_0001


@inline
def first_quad(sweep: int, n: int) -> int:
    return SWEEPS + sweep * n * n * n


@inline
def corner_word(x: int, y: int, z: int, block: int) -> int:
    return x << 8 | y << 24 | z << 40 | block << 48


@inline
def voxel_of(quad: int) -> tuple[int, int, int, int]:
    """The x, y, z and block of a corner word."""
    return (quad >> 8) & 255, (quad >> 24) & 255, (quad >> 40) & 255, shift_down(quad, 48)


@stage
def find_opaque_faces(masks: Masks, n: int) -> Reach:
    """Fills the first six planes of SHOWN with the faces of opaque blocks that no opaque block hides."""
    xs = ys = 0
    zs = splat(0)
    for x in range(n):
        rows = 0
        for y in range(0, n, LANES):
            row = (x + 1) * ROW + y + 1
            own = load(masks, OPAQUE + row) & chosen_lanes(low_bits(n) >> y)
            exposed = splat(0)
            for face in range(6):
                shown = own & ~load(masks, OPAQUE + row + mask_step(face >> 1) * (1 - 2 * (face & 1)))
                store(masks, SHOWN + face * PLANE + row, shown)
                exposed |= shown
            rows |= nonzero_lanes(exposed) << y
            zs |= exposed
        xs |= (rows != 0) << x
        ys |= rows
    return xs, ys, union(zs)


@inline
def same_family(tables: BlockTables, block: int, other: int) -> bool:
    """Whether two blocks are of one kind and one family."""
    return bool(
        get(tables.family, block) == get(tables.family, other)
        and get(tables.kind, block) == get(tables.kind, other)
    )


@inline
def _liquid_rule(tables: BlockTables, voxels: Voxels, cell: int, front: int, sweep: int) -> int:
    block, other = block_at(voxels, cell), block_at(voxels, front)
    if sweep < 4:
        bottom, top = liquid_span(tables, voxels, cell, front)
        return _HIDDEN if top <= bottom else _MERGED if top - bottom == POSITION_UNIT else _ALONE
    if same_liquid(tables, block, other):
        return _HIDDEN
    roofed = sweep != 5 and (get(tables.kind, other) == t.OPAQUE or is_barrier(tables, block, other, 4))
    return _MERGED if roofed == (sweep == ROOFED) else _HIDDEN


@inline
def _face_rule(tables: BlockTables, voxels: Voxels, cell: int, front: int, sweep: int) -> int:
    """Whether a cube's face is hidden, may be merged, or needs a quad of its own.

    The block in front of it is not opaque, except in the ROOFED sweep. A waterlogged model counts as liquid.
    """
    block, other = block_at(voxels, cell), block_at(voxels, front)
    kind, other_kind = get(tables.kind, block), get(tables.kind, other)
    if kind >= t.LIQUID:
        return _liquid_rule(tables, voxels, cell, front, sweep) if get(tables.liquid, block) else _HIDDEN
    if sweep == ROOFED or same_family(tables, block, other):
        return _HIDDEN
    if other_kind == t.MODEL and nonzero_lanes(~cover_of(tables, other, sweep ^ 1)) == 0:
        return _HIDDEN
    if kind == t.FOLIAGE and other_kind == t.FOLIAGE and sweep & 1:
        return _HIDDEN  # foliage is drawn two-sided, so one of the pair serves both
    return _ALONE if get(tables.flags, block) & t.SWAYS else _MERGED


@inline
def _may_be_pieces(tables: BlockTables, voxels: Voxels, cell: int, front: int, traits: int) -> bool:
    kind = get(tables.kind, block_at(voxels, cell))
    if kind == t.MODEL or (kind == t.LIQUID and traits & FLOWS):
        return True
    return kind >= t.TRANSPARENT and get(tables.kind, block_at(voxels, front)) == t.MODEL


@inline
def _interior_faces(masks: Masks, row: int, front: int, face: int) -> Words:
    """Faces that are certainly hidden: they touch the same block, and no step in a liquid's height."""
    same_above = load(masks, SAME + 2 * PLANE + row)
    if face >= 4:
        return same_above << (face & 1)
    same = load(masks, SAME + (face >> 1) * PLANE + row + min(front, 0))
    return same & (same >> 1 | same_above & load(masks, SAME + 2 * PLANE + row + front))


@inline
def _faces_to_check(masks: Masks, row: int, front: int, sweep: int, traits: int) -> Words:
    see_through, blocked = load(masks, SEE_THROUGH + row), load(masks, OPAQUE + row + front)
    if traits & t.WATERLOGGED:
        see_through |= load(masks, MODELS + row)
    if sweep == ROOFED:
        return see_through & (blocked | load(masks, MODELS + row + front) | load(masks, MODELS + row))
    at_models = load(masks, OPAQUE + row) & load(masks, MODELS + row + front)
    return at_models | see_through & ~(blocked | _interior_faces(masks, row, front, sweep))


@stage
def find_other_faces(
    tables: BlockTables,
    templates: Templates,
    voxels: Voxels,
    n: int,
    traits: int,
    masks: Masks,
    quads: Quads,
    pieces: Pieces,
) -> Reach:
    """Corrects SHOWN for see-through cubes and models, and lists the faces that must not be merged.

    It may be called again, with more room for pieces.
    """
    xs = ys = zs = 0
    put(pieces, 0, 0)
    clear(masks, SHOWN + ROOFED * PLANE, (n + 2) * ROW)
    for sweep in range(SWEEPS):
        axis, sign = min(sweep >> 1, 2), 1 - 2 * (sweep & 1)
        front, front_cell = sign * mask_step(axis), sign * cell_step(axis, n)
        shown, first, count = SHOWN + sweep * PLANE, first_quad(sweep, n), 0
        for x in range(n):
            slab, rows = (x + 1) * ROW + 1, 0
            for y in range(0, n, LANES):
                to_check = _faces_to_check(masks, slab + y, front, sweep, traits)
                store(masks, WORK + y, to_check)
                rows |= nonzero_lanes(to_check) << y
            rows &= low_bits(n)
            while rows:
                y = lowest_bit(rows)
                rows = without_lowest(rows)
                left = get(masks, WORK + y)
                merged, found = get(masks, shown + slab + y) & ~left, 0
                while left:
                    z = lowest_bit(left)
                    left = without_lowest(left)
                    cell = cell_index(x, y, z, n)
                    verdict = _face_rule(tables, voxels, cell, cell + front_cell, sweep)
                    if (
                        verdict != _HIDDEN
                        and _may_be_pieces(tables, voxels, cell, cell + front_cell, traits)
                        and list_pieces(
                            tables, templates, voxels, n, cell, corner_word(x, y, z, 0), sweep, pieces
                        )
                    ):
                        verdict = _IN_PIECES
                    merged |= (verdict == _MERGED) << z
                    found |= (verdict != _HIDDEN) << z
                    if verdict == _ALONE:
                        put(quads, first + count, corner_word(x, y, z, block_at(voxels, cell)) | UNIT)
                        count += 1
                put(masks, shown + slab + y, merged)
                xs, ys, zs = xs | (found != 0) << x, ys | (found != 0) << y, zs | found
        put(quads, sweep, count)
    return xs, ys, zs
