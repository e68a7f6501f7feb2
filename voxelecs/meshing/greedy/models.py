"""Bakes model blocks into a chunk's mesh.

A quad that faces along an axis is shaded like the cube's face in that direction, interpolated to its corners:
by the neighbour's layer if it lies in the voxel's side, or else by the voxel's own. A slanted quad takes the
light of its voxel and no occlusion.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.mesher_simd import load_levels, store_quad
from voxelecs.jit.operations import get, lowest_bit, put, without_lowest
from voxelecs.jit.simd import (
    LANES,
    Words,
    high_bytes,
    lane,
    load,
    max_fields,
    multiply_fields,
    nonzero_lanes,
    splat,
)
from voxelecs.meshing import vertex
from voxelecs.meshing.greedy.barriers import Barriers
from voxelecs.meshing.greedy.cubes import (
    VARYING,
    Tally,
    Vertices,
    claim_quad,
    widen_bounds,
)
from voxelecs.meshing.greedy.faces import CORNER, Reach, corner_word, voxel_of
from voxelecs.meshing.greedy.gather import Voxels, block_at
from voxelecs.meshing.greedy.masks import (
    MODELS,
    ROW,
    Cells,
    Masks,
    cell_index,
    cell_step,
    mask_step,
    sweep_axes,
)
from voxelecs.meshing.greedy.shading import (
    EACH_FIELD,
    ao_of,
    corner_light,
    glow_of,
    ring_of,
    shading_bits,
    turn_of,
)
from voxelecs.meshing.greedy.templates import (
    ATTRIBUTES,
    FACING,
    POSITIONS,
    SIDE,
    SWAYING,
    TEMPLATE_WORDS,
    TOUCHED,
    WEIGHTS,
    Templates,
    touched_in_plane,
)
from voxelecs.meshing.lighting.filters import cover_of

TRANSPARENT_PASS = int(vertex.RenderPass.TRANSPARENT)
_UNITS = vertex.LIGHT_UNIT * EACH_FIELD


@inline
def _is_hidden(
    tables: BlockTables, templates: Templates, block: int, quad: int, side: int, other: int
) -> bool:
    """Whether a neighbour hides a quad that lies in the side between them."""
    kind, blended = get(tables.kind, other), get(tables.render_pass, block) == TRANSPARENT_PASS
    if blended and get(tables.family, block) == get(tables.family, other):
        if kind != t.MODEL:
            return True
        met = touched_in_plane(tables, templates, other, side >> 1, vertex.POSITION_UNIT * (side & 1))
        if nonzero_lanes(load(templates, quad * TEMPLATE_WORDS + TOUCHED) & ~met) == 0:
            return True
    if kind != t.MODEL:
        return kind == t.OPAQUE
    return nonzero_lanes(load(tables.quad_span, 4 * quad) & ~cover_of(tables, other, side ^ 1)) == 0


@stage
def list_models(
    tables: BlockTables, templates: Templates, voxels: Voxels, n: int, masks: Masks, listed: NDArray[np.int64]
) -> tuple[int, Reach]:
    """Lists the model quads that are shown, as far as there is room, and counts them all.

    An entry is the corner word of its voxel, with the index of its template in the low bytes of the fields.
    """
    count = xs = ys = zs = 0
    for x in range(n):
        for y in range(n):
            left = get(masks, MODELS + (x + 1) * ROW + y + 1)
            xs, ys, zs = xs | (left != 0) << x, ys | (left != 0) << y, zs | left
            while left:
                z = lowest_bit(left)
                left = without_lowest(left)
                cell = cell_index(x, y, z, n)
                block = block_at(voxels, cell)
                shape = get(tables.shape, block)
                for quad in range(get(tables.quad_start, shape), get(tables.quad_start, shape + 1)):
                    side = get(templates, quad * TEMPLATE_WORDS + SIDE)
                    front = cell + cell_step(side >> 1, n) * (1 - 2 * (side & 1))
                    if side < 0 or not _is_hidden(
                        tables, templates, block, quad, side, block_at(voxels, front)
                    ):
                        if count < listed.size:
                            index = quad & 255 | (quad & 0xFF00) << 8 | (quad & 0xFF0000) << 16
                            put(listed, count, corner_word(x, y, z, block) | index)
                        count += 1
    return count, (xs, ys, zs)


@inline
def _interpolate(templates: Templates, template: int, corners: Words) -> Words:
    total = splat(128 * EACH_FIELD)
    for corner in range(4):
        weights = load(templates, template + WEIGHTS + LANES * corner)
        total += multiply_fields(splat(lane(corners, corner)), weights)
    return high_bytes(total)


@stage
def write_models(
    tables: BlockTables,
    templates: Templates,
    light: Cells,
    barriers: Barriers,
    n: int,
    masks: Masks,
    listed: NDArray[np.int64],
    count: int,
    occlusion: bool,
    even_light: int,
    vertices: Vertices,
    tally: Tally,
) -> None:
    """Turns listed model quads into vertices."""
    highest = lowest = splat(0)
    for index in range(count):
        entry = get(listed, index)
        x, y, z, block = voxel_of(entry)
        template = (entry & 255 | (entry >> 8) & 0xFF00 | (entry >> 16) & 0xFF0000) * TEMPLATE_WORDS
        cell, facing = cell_index(x, y, z, n), get(templates, template + FACING)
        ao, levels = ao_of(0), splat(even_light)
        if facing >= 0:
            axis, sign, u, v = sweep_axes(facing)
            sign = sign if get(templates, template + SIDE) >= 0 else 0
            front = (x + 1) * ROW + y + 1 + sign * mask_step(axis)
            ring = ring_of(masks, front, z, mask_step(u), mask_step(v))
            if occlusion:
                ao = _interpolate(templates, template, ao_of(ring))
            if even_light == VARYING:
                cell += sign * cell_step(axis, n)
                levels = corner_light(
                    light, barriers, n, facing, cell, cell_step(u, n), cell_step(v, n), ring
                )
                levels = _interpolate(templates, template, levels)
        elif even_light == VARYING:
            levels = multiply_fields(load_levels(light, cell, cell, cell, cell), splat(_UNITS))

        attributes, traits = load(templates, template + ATTRIBUTES), get(tables.flags, block)
        if traits & t.EMITS:
            ao, levels = ao_of(0), max_fields(levels, glow_of(tables.light, block))
        if traits & t.SWAYS:
            attributes |= load(templates, template + SWAYING)
        positions = splat(entry & CORNER) + load(templates, template + POSITIONS)
        attributes |= shading_bits(ao, levels)
        quad = claim_quad(tally, get(tables.render_pass, block), vertices)
        store_quad(vertices, quad, positions, attributes, turn_of(ao, levels))
        highest, lowest = max_fields(highest, positions), max_fields(lowest, ~positions)
    widen_bounds(tally, highest, lowest)
