"""Writes the vertices of the quads that cubes show."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.lighting.compiling import helper, stage
from voxelecs.lighting.lanes import (
    LANES,
    Words,
    lane,
    load,
    max_fields,
    previous_lanes,
    splat,
    zero_lanes,
)
from voxelecs.lighting.operations import get, put, shift_down
from voxelecs.meshing import vertex
from voxelecs.meshing.greedy.faces import CORNER, SIZES, Quads, first_quad, liquid_span
from voxelecs.meshing.greedy.gather import Voxels
from voxelecs.meshing.greedy.masks import ROW, Cells, Masks, cell_index, cell_step, mask_step, sweep_axes
from voxelecs.meshing.greedy.shading import (
    FLAGS_SHIFT,
    SHADE_SHIFT,
    glow_of,
    normal_code,
    openness_of,
    ring_of,
    shading_bits,
    smooth_light,
    turn_of,
    turn_of_ring,
)
from voxelecs.meshing.greedy.vectors import store_quad

Vertices = NDArray[np.int64]
Tally = NDArray[np.int64]

# A mesh's tally: the quads of each pass; the place for each pass's next quad; the greatest fields of the
# vertices' first words and of their complements, which give the bounds; and the greatest id among the voxels.
COUNTS, NEXT, HIGHEST, LOWEST, GREATEST_ID, TALLY_WORDS = 0, 5, 10, 11, 12, 13

# In place of one even light for the whole chunk: read it from the cells.
VARYING = -1


def unit_corners(face: int) -> NDArray[np.int64]:
    """The corners (4, 3) of a face of the unit cube, in the order in which they are shaded."""
    axis, back = divmod(face, 2)
    corners = np.full((4, 3), 1 - back, np.int64)
    corners[:, (axis + 1 + back) % 3] = 0, 1, 1, 0
    corners[:, (axis + 2 - back) % 3] = 0, 0, 1, 1
    return corners


def _looks(face: int) -> NDArray[np.int64]:
    high_u, high_v = unit_corners(face)[:, vertex.FACE_AXES[face]].T
    flags: NDArray[np.int64] = face | high_u * vertex.HIGH_U | high_v * vertex.HIGH_V
    return flags << FLAGS_SHIFT | normal_code(np.array(vertex.FACE_NORMALS[face])) << SHADE_SHIFT


# By sweep and corner: the fields that the quad's size moves, the corners on top, and the fixed second word.
_FACES = (0, 1, 2, 3, 4, 5, 4)
_MOVED = np.array([unit_corners(face) @ [0xFFFF, 0xFFFF << 16, 0xFFFF << 32] for face in _FACES])
_UPPER = np.array([-unit_corners(face)[:, 2] for face in _FACES])
_LOOKS = np.array([_looks(face) for face in _FACES])


@helper
def widen_bounds(tally: Tally, at: int, extremes: Words) -> None:
    """Takes the greatest fields of four corners into HIGHEST or LOWEST."""
    extremes = max_fields(extremes, previous_lanes(extremes))
    extremes = max_fields(extremes, previous_lanes(previous_lanes(extremes)))
    put(tally, at, lane(max_fields(extremes, splat(get(tally, at))), 0))


@helper
def place_passes(tally: Tally) -> int:
    """Lays the counted passes end to end, and returns the number of all their quads."""
    total = 0
    for render_pass in range(vertex.PASS_COUNT):
        put(tally, NEXT + render_pass, total)
        total += get(tally, COUNTS + render_pass)
    return total


@helper
def claim_quad(tally: Tally, render_pass: int, vertices: Vertices) -> int:
    """The place of a pass's next quad. It lies in the array even if a block was defined since the count."""
    quad = get(tally, NEXT + render_pass)
    put(tally, NEXT + render_pass, quad + 1)
    return min(quad, (vertices.size >> 3) - 1)


@helper
def pass_of(kinds: NDArray[np.uint8], block: int) -> int:
    return max(get(kinds, block) - 1, 0)


@stage
def write_cubes(
    tables: BlockTables,
    voxels: Voxels,
    light: Cells,
    n: int,
    masks: Masks,
    quads: Quads,
    sweep: int,
    occlusion: bool,
    even_light: int,
    vertices: Vertices,
    tally: Tally,
) -> None:
    """Turns one sweep's quads into vertices. A merged quad is shaded as its first unit face."""
    axis, sign, u, v = sweep_axes(sweep)
    front, along_u, along_v = ROW + 1 + sign * mask_step(axis), mask_step(u), mask_step(v)
    front_cell, cell_u, cell_v = sign * cell_step(axis, n), cell_step(u, n), cell_step(v, n)
    moved, fixed_looks = load(_MOVED, LANES * sweep), load(_LOOKS, LANES * sweep)
    flags, first = tables.flags, first_quad(sweep, n)
    highest = lowest = splat(0)
    for index in range(first, first + get(quads, sweep)):
        quad = get(quads, index)
        x, y, z, block = (quad >> 8) & 255, (quad >> 24) & 255, (quad >> 40) & 255, shift_down(quad, 48)
        places = splat(quad & CORNER) + (splat((quad & SIZES) << 8) & moved)
        looks, levels, ring = fixed_looks, splat(even_light), 0
        if occlusion or even_light == VARYING:
            ring = ring_of(masks, front + x * ROW + y, z, along_u, along_v)
        if even_light == VARYING:
            levels = smooth_light(light, cell_index(x, y, z, n) + front_cell, cell_u, cell_v, ring)
        ring = ring if occlusion else 0

        render_pass, traits = 0, get(flags, block)
        if traits & (t.IS_OPAQUE | t.EMITS) != t.IS_OPAQUE:
            render_pass = pass_of(tables.kind, block)
            if traits & t.EMITS:
                levels, ring = max_fields(levels, glow_of(tables.light, block)), 0
            if traits & t.SWAYS:
                looks |= splat(vertex.SWAY << FLAGS_SHIFT)
            if traits & t.IS_LIQUID:
                cell, upper = cell_index(x, y, z, n), load(_UPPER, LANES * sweep)
                bottom, top = liquid_span(tables, voxels, cell, cell + front_cell if sweep < 4 else cell)
                moves = upper & splat(top - vertex.POSITION_UNIT) | ~upper & splat(bottom if sweep < 4 else 0)
                places += moves << 32
                looks |= ~zero_lanes(moves) & splat(vertex.WAVE << FLAGS_SHIFT)

        openness = openness_of(ring)
        turn = turn_of(openness, levels) if even_light == VARYING else turn_of_ring(ring)
        looks |= shading_bits(openness, levels)
        store_quad(vertices, claim_quad(tally, render_pass, vertices), places, looks, turn)
        highest, lowest = max_fields(highest, places), max_fields(lowest, ~places)
    widen_bounds(tally, HIGHEST, highest)
    widen_bounds(tally, LOWEST, lowest)
