"""Lists the *pieces*: the quads of liquids and transparent cubes that are not plain faces of a box.

They slope, move, belong to a waterlogged model, or are what is left of a face once the part that lies in the
plane of a model's quads is cut out. Two faces in one plane would z-fight.

u and v are a face's axes in ascending order, as in a side mask, so on a side v is z. Lengths are in 1/256
voxel.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import bit_of, get, low_bits, lowest_bit, put
from voxelecs.jit.simd import Words, lane, nonzero_lanes, splat
from voxelecs.meshing.greedy.gather import Voxels, block_at
from voxelecs.meshing.greedy.liquids import (
    UNSHARED,
    Four,
    corner_height,
    is_flowing,
    liquid_span,
    side_velocity,
    top_velocity,
)
from voxelecs.meshing.greedy.masks import ROOFED, cell_step, unit_corners
from voxelecs.meshing.greedy.templates import Templates, touched_in_plane
from voxelecs.meshing.lighting.filters import cover_of
from voxelecs.meshing.vertex import FACE_AXES, POSITION_UNIT

Pieces = NDArray[np.int64]
Line = tuple[int, int]  # a value of v at u = 0 and at u = 256
Label = tuple[int, int, int, int]  # a piece's words from VOXEL on

# Row 0 of the pieces holds their number, which may exceed the room for them. In each further row, POSITIONS:
# the first words of its vertices, from the voxel's corner, with WAVES in place of the block. VOXEL: the
# corner word. SWEEP. VELOCITY: its `uv`. IS_CUT: whether it is only a part of the face.
POSITIONS, VOXEL, SWEEP, VELOCITY, IS_CUT, PIECE_WORDS = 0, 4, 5, 6, 7, 8
WAVES_SHIFT = 48
LIT_AS_TOP = 1 << 16  # in VELOCITY, above the `uv`: its normal is up, and it has no ambient occlusion

_CELL = POSITION_UNIT // 16
# By face and vertex: 1 if it is at the high end of u, plus 2 if at that of v.
_ENDS = np.array([unit_corners(face)[:, FACE_AXES[face]] @ [1, 2] for face in range(6)])


@inline
def _face_of(sweep: int) -> int:
    return 4 if sweep == ROOFED else sweep


@stage
def _add(pieces: Pieces, label: Label, us: Line, vs: Four, depths: Four, on_surface: int) -> None:
    """Appends a piece. ``depths`` are along its normal's axis. The last three are in the order of `_ENDS`."""
    row, face = PIECE_WORDS * (get(pieces, 0) + 1), _face_of(label[1])
    put(pieces, 0, get(pieces, 0) + 1)
    for corner in range(4 if row < pieces.size else 0):
        end = get(_ENDS, 4 * face + corner)
        u, v, depth = us[end & 1], vs[end], depths[end]
        x, y, z = (depth, u, v) if face < 2 else (u, depth, v) if face < 4 else (u, v, depth)
        waves = bit_of(on_surface, end) & (0 < z < POSITION_UNIT)
        put(pieces, row + POSITIONS + corner, x | y << 16 | z << 32 | waves << WAVES_SHIFT)
        put(pieces, row + VOXEL + corner, label[corner])


@inline
def _along(line: Line, u: int) -> int:
    return line[0] + ((line[1] - line[0]) * u + POSITION_UNIT // 2) // POSITION_UNIT


@inline
def _stop_at_crossing(line: Line, v: int, start: int, end: int) -> int:
    """The u between ``start`` and ``end`` at which a line crosses v; otherwise ``end``."""
    if (line[0] - v) * (line[1] - v) >= 0:
        return end
    rise = line[1] - line[0]
    u = (2 * POSITION_UNIT * (v - line[0]) + rise) // (2 * rise)
    return u if start < u < end else end


@inline
def _add_rectangle(
    pieces: Pieces, label: Label, us: Line, vs: Line, low: Line, high: Line, depth: int
) -> None:
    """Appends the part of a rectangle that lies between two lines."""
    start = us[0]
    while start < us[1]:
        end = us[1]
        for line, v in ((low, vs[0]), (low, vs[1]), (high, vs[0]), (high, vs[1])):
            end = _stop_at_crossing(line, v, start, end)
        a, b, c, d = _along(low, start), _along(low, end), _along(high, start), _along(high, end)
        ends = (
            min(max(a, vs[0]), vs[1]),
            min(max(b, vs[0]), vs[1]),
            min(max(c, vs[0]), vs[1]),
            min(max(d, vs[0]), vs[1]),
        )
        if ends[2] > ends[0] or ends[3] > ends[1]:
            on_lines = (ends[0] == a) + 2 * (ends[1] == b) + 4 * (ends[2] == c) + 8 * (ends[3] == d)
            _add(
                pieces,
                label,
                (start, end),
                ends,
                (depth, depth, depth, depth),
                on_lines if label[1] < 4 else 15,
            )
        start = end


@inline
def _column_of(mask: Words, u: int) -> int:
    return (lane(mask, u >> 2) >> 16 * (u & 3)) & 0xFFFF


@stage
def _add_uncut(pieces: Pieces, label: Label, cut: Words, low: Line, high: Line, depth: int) -> None:
    """Appends what lies between two lines and outside the side mask ``cut``."""
    start = 0
    for end in range(1, 17):
        if end < 16 and _column_of(cut, end) == _column_of(cut, start):
            continue
        left = _column_of(cut, start) ^ 0xFFFF
        while left:
            first = lowest_bit(left)
            last = lowest_bit(~(left | low_bits(first)))
            left &= ~low_bits(last)
            us, vs = (_CELL * start, _CELL * end), (_CELL * first, _CELL * last)
            _add_rectangle(pieces, label, us, vs, low, high, depth)
        start = end


@inline
def _height_at(tables: BlockTables, voxels: Voxels, n: int, cell: int, corner: int) -> int:
    """The height of a liquid that is not full, at a corner numbered as in `_ENDS`."""
    height = corner_height(tables, voxels, n, cell, corner & 1, corner >> 1)
    return get(tables.height, block_at(voxels, cell)) if height == UNSHARED else height


@inline
def _side_end(tables: BlockTables, voxels: Voxels, n: int, cell: int, face: int, u: int, span: Line) -> Line:
    """The bottom and top at one end of a liquid's side, given its `liquid_span`."""
    outer = 1 - (face & 1)
    height = corner_height(tables, voxels, n, cell, outer if face < 2 else u, u if face < 2 else outer)
    return span if height == UNSHARED else (height if span[0] else 0, height)


@inline
def _touched_by_models(
    tables: BlockTables, templates: Templates, voxels: Voxels, n: int, cell: int, axis: int, depth: int
) -> Words:
    """The side mask of the model quads in a plane through a cell: its own, and those of either neighbour."""
    touched = splat(0)
    for step in range(-1 if depth <= 1 else 0, 2 if depth >= POSITION_UNIT - 1 else 1):
        block = block_at(voxels, cell + step * cell_step(axis, n))
        if get(tables.kind, block) == t.MODEL:
            touched |= touched_in_plane(tables, templates, block, axis, depth - step * POSITION_UNIT)
    return touched


@inline
def is_over_ground(tables: BlockTables, voxels: Voxels, n: int, cell: int) -> bool:
    """Whether smooth ground lies under one of a cell's corners, where it may move a flowing liquid."""
    found = 0
    for index in range(9):
        column = cell + (index // 3 - 1) * cell_step(0, n) + (index % 3 - 1) * cell_step(1, n)
        found |= get(tables.surface, block_at(voxels, column - 1))
    return found & t.SMOOTH != 0


@stage
def list_pieces(
    tables: BlockTables, templates: Templates, voxels: Voxels, n: int, cell: int, corner: int, sweep: int,
    pieces: Pieces,
) -> bool:  # fmt: skip
    """Lists the pieces of a face that is not hidden outright. Returns False if it is a plain face after all.

    The face is a liquid's, or a transparent cube's towards a model. ``corner`` is the corner word of its
    voxel, with no block.
    """
    face, block = _face_of(sweep), block_at(voxels, cell)
    axis, sign, liquid = face >> 1, 1 - 2 * (face & 1), get(tables.liquid, block)
    front, voxel = cell + sign * cell_step(axis, n), corner | (liquid if liquid else block) << 48
    other, is_plain = block_at(voxels, front), get(tables.kind, block) != t.MODEL
    low, high, depth, velocity = (0, 0), (POSITION_UNIT, POSITION_UNIT), POSITION_UNIT * (sign > 0), 0
    if liquid and face < 4:
        span, velocity = liquid_span(tables, voxels, cell, front), side_velocity(tables, voxels, cell)
        first, last = (
            _side_end(tables, voxels, n, cell, face, 0, span),
            _side_end(tables, voxels, n, cell, face, 1, span),
        )
        low, high = (first[0], last[0]), (first[1], last[1])
        is_plain &= first == span and last == span and velocity == 0
    elif liquid and face == 4:
        a, b = _height_at(tables, voxels, n, cell, 0), _height_at(tables, voxels, n, cell, 1)
        c, d = _height_at(tables, voxels, n, cell, 2), _height_at(tables, voxels, n, cell, 3)
        if min(a, b, c, d) != max(a, b, c, d):
            label, vs = (voxel, sweep, top_velocity((a, b, c, d)), 0), (0, 0, POSITION_UNIT, POSITION_UNIT)
            _add(pieces, label, (0, POSITION_UNIT), vs, (a, b, c, d), 15)
            return True
        if a == POSITION_UNIT and get(tables.kind, other) == t.OPAQUE:
            return True
        depth, is_plain = a, is_plain and a == get(tables.height, block)

    if liquid:
        cut = _touched_by_models(tables, templates, voxels, n, cell, axis, depth)
    else:  # a one-sided face can stay wherever the model lets it be seen
        cut = cover_of(tables, other, face ^ 1)
    is_cut = int(nonzero_lanes(cut) != 0)
    if (
        is_plain
        and not is_cut
        and not (is_flowing(tables, block) and is_over_ground(tables, voxels, n, cell))
    ):
        return False
    _add_uncut(pieces, (voxel, sweep, velocity, is_cut), cut, low, high, depth)
    return True
