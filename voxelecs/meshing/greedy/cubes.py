"""Writes the vertices of cube blocks' quads, and of pieces.

A vertex is two 64-bit words (see `meshing.vertex`): the first holds its position and block, and the second
its *attributes*: light, flags, shade and uv. `masks` defines a *sweep*, and `shading` a *ring*.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.mesher_simd import store_quad
from voxelecs.jit.operations import get, put
from voxelecs.jit.simd import (
    LANES,
    Words,
    bit_of_lanes,
    high_bytes,
    lane,
    load,
    max_fields,
    multiply_fields,
    previous_lanes,
    splat,
    zero_lanes,
)
from voxelecs.meshing import vertex
from voxelecs.meshing.greedy.barriers import Barriers
from voxelecs.meshing.greedy.faces import CORNER, Quads, first_quad, voxel_of
from voxelecs.meshing.greedy.gather import Voxels
from voxelecs.meshing.greedy.liquids import liquid_span
from voxelecs.meshing.greedy.masks import (
    OPAQUE,
    ROW,
    Cells,
    Masks,
    cell_index,
    cell_step,
    mask_step,
    sweep_axes,
    unit_corners,
)
from voxelecs.meshing.greedy.pieces import (
    IS_CUT,
    LIT_AS_TOP,
    PIECE_WORDS,
    POSITIONS,
    SWEEP,
    VELOCITY,
    VOXEL,
    WAVES_SHIFT,
    Pieces,
)
from voxelecs.meshing.greedy.shading import (
    EACH_FIELD,
    FLAGS_SHIFT,
    SHADE_SHIFT,
    UV_SHIFT,
    ao_of,
    corner_light,
    glow_of,
    normal_code,
    ring_of,
    shading_bits,
    turn_of,
    turn_of_ring,
)
from voxelecs.meshing.lighting.columns import Triple

Vertices = NDArray[np.int64]
Tally = NDArray[np.int64]
Rings = NDArray[np.uint8]

# The words of a mesh's tally. COUNTS: the quads in each render pass. NEXT: the index of each pass's next
# quad. HIGHEST and LOWEST: the bounds, as the field-by-field maximum of the vertices' first words and of
# their complements. GREATEST_ID: the greatest id among the voxels. The rest describe its smooth ground.
COUNTS, NEXT, HIGHEST, LOWEST, GREATEST_ID = 0, 5, 10, 11, 12
GROUND_VERTICES, GROUND_TRIANGLES, GROUND_HIGHEST, GROUND_LOWEST, TALLY_WORDS = range(13, 18)

# As `even_light`: the light is not the same all over the chunk, and must be read from the light cells.
VARYING = -1


def _attributes(face: int) -> NDArray[np.int64]:
    high_u, high_v = unit_corners(face)[:, vertex.FACE_AXES[face]].T
    flags: NDArray[np.int64] = face | high_u * vertex.HIGH_U | high_v * vertex.HIGH_V
    return flags << FLAGS_SHIFT | normal_code(np.array(vertex.FACE_NORMALS[face])) << SHADE_SHIFT


OPEN_TOP = int(normal_code(np.array((0, 0, 1)))) | vertex.OPENNESS_MASK  # the `shade` of an unoccluded top

# By sweep and corner: what a quad's sizes are multiplied by, the corners on top, and the fixed second word.
_FACES = (0, 1, 2, 3, 4, 5, 4)
_MOVED = np.array([unit_corners(face) @ [1, 1 << 16, 1 << 32] * vertex.POSITION_UNIT for face in _FACES])
_UPPER = np.array([-unit_corners(face)[:, 2] for face in _FACES])
_ATTRIBUTES = np.array([_attributes(face) for face in _FACES])


def _rings_by_rows(sweep: int) -> NDArray[np.int64]:
    """For faces that span y: the ring for 3 x 3 bits, which run along y and then along the other axis."""
    axis, back = divmod(_FACES[sweep], 2)
    steps = np.array([(0, -1), (1, 0), (0, 1), (-1, 0), (-1, -1), (1, -1), (1, 1), (-1, 1)]) + 1
    bits = steps @ ((1, 3) if (axis + 1 + back) % 3 == 1 else (3, 1))
    rings: NDArray[np.int64] = (np.arange(512)[:, np.newaxis] >> bits & 1) @ (1 << np.arange(8))
    return rings


_RINGS_BY_ROWS = np.array([_rings_by_rows(sweep) for sweep in range(len(_FACES))], np.uint8)


@stage
def widen_bounds(tally: Tally, highest: Words, lowest: Words) -> None:
    """Extends the tally's bounds by four vertices: `highest` is their first words, `lowest` the inverse."""
    for at, extremes in ((HIGHEST, highest), (LOWEST, lowest)):
        pairs = max_fields(extremes, previous_lanes(extremes))
        all_four = max_fields(pairs, previous_lanes(previous_lanes(pairs)))
        put(tally, at, lane(max_fields(all_four, splat(get(tally, at))), 0))


@inline
def place_passes(tally: Tally) -> int:
    """Sets where each render pass starts in the vertex array, and returns the total number of quads."""
    total = 0
    for render_pass in range(vertex.PASS_COUNT):
        put(tally, NEXT + render_pass, total)
        total += get(tally, COUNTS + render_pass)
    return total


@inline
def claim_quad(tally: Tally, render_pass: int, vertices: Vertices) -> int:
    """Takes the index of a pass's next quad, clamped in case a block was defined after the count."""
    quad = get(tally, NEXT + render_pass)
    put(tally, NEXT + render_pass, quad + 1)
    return min(quad, (vertices.size >> 3) - 1)


@inline
def _positions(quad: int, moved: Words) -> Words:
    """The first words of a quad's vertices. Multiplying a field by 256 keeps only its size byte."""
    return (splat(quad) & splat(CORNER)) + multiply_fields(splat(quad), moved)


@stage
def find_rings(masks: Masks, quads: Quads, n: int, sweep: int, rings: Rings) -> None:
    """Finds the ring of each of a sweep's quads. A merged quad is shaded as its first unit face.

    This is a separate loop because, in the one that writes vertices, the processor would stall on each ring.
    """
    axis, sign, u, v = sweep_axes(sweep)
    front, along_u, along_v = ROW + 1 + sign * mask_step(axis), mask_step(u), mask_step(v)
    first, across = first_quad(sweep, n), max(along_u, along_v)
    for index in range(get(quads, sweep)):
        x, y, z, _ = voxel_of(get(quads, first + index))
        row = front + x * ROW + y
        if axis == 1:
            ring = ring_of(masks, row, z, along_u, along_v)
        else:  # rows that are neighbours along y come in one load
            at = OPAQUE + row - 1
            bits = bit_of_lanes(load(masks, at - across), z) & 7 | (bit_of_lanes(load(masks, at), z) & 7) << 3
            bits |= (bit_of_lanes(load(masks, at + across), z) & 7) << 6
            ring = get(_RINGS_BY_ROWS, 512 * sweep + bits)
        put(rings, index, ring)


@inline
def _cell_steps(sweep: int, n: int) -> Triple:
    """The steps to the cell in front of a face, and along its u and v."""
    axis, sign, u, v = sweep_axes(sweep)
    return sign * cell_step(axis, n), cell_step(u, n), cell_step(v, n)


@inline
def _lower_liquid(tables: BlockTables, voxels: Voxels, cell: int, front: int, sweep: int) -> Words:
    """How far each corner of a liquid's quad moves along z."""
    upper = load(_UPPER, LANES * sweep)
    bottom, top = liquid_span(tables, voxels, cell, front if sweep < 4 else cell)
    return upper & splat(top - vertex.POSITION_UNIT) | ~upper & splat(bottom if sweep < 4 else 0)


@inline
def _motion_bits(
    tables: BlockTables, voxels: Voxels, cell: int, front: int, sweep: int, block: int
) -> tuple[Words, Words]:
    """What being a liquid, or swaying, adds to a quad's first and second words."""
    traits = get(tables.flags, block)
    if traits & t.IS_LIQUID:
        moves = _lower_liquid(tables, voxels, cell, front, sweep)
        return moves << 32, ~zero_lanes(moves) & splat(vertex.WAVE << FLAGS_SHIFT)
    return splat(0), splat(vertex.SWAY << FLAGS_SHIFT if traits & t.SWAYS else 0)


@stage
def _write_plain(
    flags: NDArray[np.uint8],
    rings: Rings,
    quads: Quads,
    first: int,
    sweep: int,
    occluding: int,
    even_light: int,
    vertices: Vertices,
    tally: Tally,
) -> int:
    """`write_cubes` in even light, up to the first block that glows or is not opaque. Returns how many."""
    moved = load(_MOVED, LANES * sweep)
    fixed_attributes = load(_ATTRIBUTES, LANES * sweep) | shading_bits(splat(0), splat(even_light))
    start, index, highest, lowest = get(tally, NEXT), 0, splat(0), splat(0)
    count = min(get(quads, sweep), (vertices.size >> 3) - start)
    while index < count:
        quad, ring = get(quads, first + index), get(rings, index) & occluding
        if get(flags, voxel_of(quad)[3]) & (t.IS_OPAQUE | t.EMITS) != t.IS_OPAQUE:
            break
        positions, attributes = _positions(quad, moved), fixed_attributes | ao_of(ring) << SHADE_SHIFT
        store_quad(vertices, start + index, positions, attributes, turn_of_ring(ring))
        highest, lowest, index = max_fields(highest, positions), max_fields(lowest, ~positions), index + 1
    put(tally, NEXT, start + index)
    widen_bounds(tally, highest, lowest)
    return index


@stage
def write_cubes(
    tables: BlockTables,
    voxels: Voxels,
    light: Cells,
    barriers: Barriers,
    n: int,
    rings: Rings,
    quads: Quads,
    sweep: int,
    occlusion: bool,
    even_light: int,
    vertices: Vertices,
    tally: Tally,
) -> None:
    """Turns one sweep's quads into vertices."""
    front, u, v = _cell_steps(sweep, n)
    moved, fixed_attributes = load(_MOVED, LANES * sweep), load(_ATTRIBUTES, LANES * sweep)
    first, occluding, even_levels = first_quad(sweep, n), 255 if occlusion else 0, splat(even_light)
    highest = lowest = splat(0)
    written = 0
    if even_light != VARYING:
        written = _write_plain(
            tables.flags, rings, quads, first, sweep, occluding, even_light, vertices, tally
        )
    for index in range(written, get(quads, sweep)):
        quad, ring = get(quads, first + index), get(rings, index)
        x, y, z, block = voxel_of(quad)
        positions, attributes, levels, render_pass = _positions(quad, moved), fixed_attributes, even_levels, 0
        if even_light == VARYING:
            levels = corner_light(light, barriers, n, sweep, cell_index(x, y, z, n) + front, u, v, ring)
        ring &= occluding
        if get(tables.flags, block) & (t.IS_OPAQUE | t.EMITS) != t.IS_OPAQUE:
            cell = cell_index(x, y, z, n)
            lowered, marks = _motion_bits(tables, voxels, cell, cell + front, sweep, block)
            positions, attributes, render_pass = (
                positions + lowered,
                attributes | marks,
                get(tables.render_pass, block),
            )
            if get(tables.flags, block) & t.EMITS:
                levels, ring = max_fields(levels, glow_of(tables.light, block)), 0
        ao = ao_of(ring)
        turn = turn_of(ao, levels) if even_light == VARYING else turn_of_ring(ring)
        attributes |= shading_bits(ao, levels)
        store_quad(vertices, claim_quad(tally, render_pass, vertices), positions, attributes, turn)
        highest, lowest = max_fields(highest, positions), max_fields(lowest, ~positions)
    widen_bounds(tally, highest, lowest)


@inline
def _blend(start: Words, end: Words, positions: Words, axis: int) -> Words:
    """Interpolates each vertex's fields by its position along an axis."""
    share = (positions >> 16 * axis) & splat(0xFFFF)
    share |= share << 16
    share |= share << 32
    rest = splat(vertex.POSITION_UNIT * EACH_FIELD) - share
    return high_bytes(multiply_fields(start, rest) + multiply_fields(end, share) + splat(128 * EACH_FIELD))


@inline
def _within_face(corners: Words, positions: Words, u: int, v: int) -> Words:
    """The shading at some positions in a face, from that at its corners."""
    low = _blend(splat(lane(corners, 0)), splat(lane(corners, 1)), positions, u)
    high = _blend(splat(lane(corners, 3)), splat(lane(corners, 2)), positions, u)
    return _blend(low, high, positions, v)


@inline
def _turn_of_surface(positions: Words, by_shading: Words) -> Words:
    """A surface that is not plane folds along its more level diagonal, so that slopes are symmetric."""
    z = positions >> 32
    a, b, c, d = lane(z, 0), lane(z, 1), lane(z, 2), lane(z, 3)
    balance = abs(b - d) - abs(a - c)
    return splat(balance) if balance and a + c != b + d else by_shading


@stage
def write_pieces(
    tables: BlockTables,
    light: Cells,
    barriers: Barriers,
    n: int,
    masks: Masks,
    pieces: Pieces,
    occlusion: bool,
    even_light: int,
    vertices: Vertices,
    tally: Tally,
) -> None:
    """Turns pieces into vertices. A piece is shaded like the face that it stands for."""
    highest = lowest = splat(0)
    for piece in range(PIECE_WORDS, PIECE_WORDS * (get(pieces, 0) + 1), PIECE_WORDS):
        (x, y, z, block), sweep = voxel_of(get(pieces, piece + VOXEL)), get(pieces, piece + SWEEP)
        (axis, sign, u, v), (front, along_u, along_v) = sweep_axes(sweep), _cell_steps(sweep, n)
        ring = ring_of(masks, (x + 1) * ROW + y + 1 + sign * mask_step(axis), z, mask_step(u), mask_step(v))
        levels = splat(even_light)
        if even_light == VARYING:
            levels = corner_light(
                light, barriers, n, sweep, cell_index(x, y, z, n) + front, along_u, along_v, ring
            )
        ao = ao_of(ring if occlusion and not get(tables.flags, block) & t.EMITS else 0)
        marked = load(pieces, piece + POSITIONS)
        positions, waves = marked & splat((1 << WAVES_SHIFT) - 1), ~zero_lanes(marked >> WAVES_SHIFT)
        if get(pieces, piece + IS_CUT):
            ao, levels = _within_face(ao, positions, u, v), _within_face(levels, positions, u, v)
        levels = max_fields(levels, glow_of(tables.light, block))
        turn = _turn_of_surface(positions, turn_of(ao, levels)) if axis == 2 else turn_of(ao, levels)
        attributes = load(_ATTRIBUTES, LANES * sweep) | shading_bits(ao, levels)
        attributes |= waves & splat(vertex.WAVE << FLAGS_SHIFT) | splat(
            get(pieces, piece + VELOCITY) << UV_SHIFT
        )
        if get(pieces, piece + VELOCITY) & LIT_AS_TOP:
            attributes = attributes & splat(~(255 << SHADE_SHIFT)) | splat(OPEN_TOP << SHADE_SHIFT)
        positions += splat(get(pieces, piece + VOXEL))
        store_quad(
            vertices, claim_quad(tally, get(tables.render_pass, block), vertices), positions, attributes, turn
        )
        highest, lowest = max_fields(highest, positions), max_fields(lowest, ~positions)
    widen_bounds(tally, highest, lowest)
