"""Stands plants on smooth ground.

A plant over a smooth voxel moves along z to the lowest corner of that voxel's top face, so that none of it
floats on a slope. A vertex cannot lie below its chunk, so a plant that moves down out of one is drawn by the
chunk of the ground.

Plants that are stacked on it stay where they are. The lowest one then does not move up, and if it moves down,
a strip of its upper part fills the gap. Each chunk can tell its share of this from one layer of neighbours.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import bit_of, get, low_bits, lowest_bit, put, without_lowest
from voxelecs.meshing.greedy.extras import MODELS_LEFT, Extras, claim_extra
from voxelecs.meshing.greedy.faces import corner_word, voxel_of
from voxelecs.meshing.greedy.gather import Voxels, block_at
from voxelecs.meshing.greedy.masks import MODELS, OPAQUE, PLANE, ROW, Cells, Masks, cell_index, cell_step
from voxelecs.meshing.greedy.shading import FLAGS_SHIFT, SHADE_SHIFT, UV_SHIFT
from voxelecs.meshing.greedy.templates import ATTRIBUTES, POSITIONS, SIDE, SWAYING, TEMPLATE_WORDS, Templates
from voxelecs.meshing.smooth.corners import HALF, surface_at, vertex_offset
from voxelecs.meshing.smooth.junction_light import levels_at, light_bytes
from voxelecs.meshing.vertex import OPENNESS_MASK, POSITION_UNIT, SWAY, UV_UNIT
from voxelecs.storage.density import Magnitudes

_BOTTOM = 5
_V_SHIFT = UV_SHIFT + 8


@inline
def _is_rooted(tables: BlockTables, voxels: Voxels, cell: int) -> bool:
    return surface_at(tables, voxels, cell) == t.PLANT and surface_at(tables, voxels, cell - 1) == t.SMOOTH


@stage
def _add_plant(
    tables: BlockTables,
    templates: Templates,
    block: int,
    origin: int,
    height: int,
    light: int,
    extras: Extras,
) -> None:
    """Adds a plant at the first word ``origin``. Below the full ``height`` it is a strip that fills a gap."""
    shape, sways = get(tables.shape, block), get(tables.flags, block) & t.SWAYS
    for quad in range(get(tables.quad_start, shape), get(tables.quad_start, shape + 1)):
        template = quad * TEMPLATE_WORDS
        at = 0 if get(templates, template + SIDE) == _BOTTOM else claim_extra(extras)
        for corner in range(4 if at else 0):
            position = get(templates, template + POSITIONS + corner)
            attributes = get(templates, template + ATTRIBUTES + corner)
            swaying = get(templates, template + SWAYING + corner)
            if height < POSITION_UNIT:
                position = position & 0xFFFF_FFFF | ((position >> 32) * height // POSITION_UNIT) << 32
                v = UV_UNIT - (UV_UNIT - (attributes >> _V_SHIFT & 255)) * height // POSITION_UNIT
                attributes = attributes & low_bits(_V_SHIFT) | v << _V_SHIFT
                swaying ^= SWAY << FLAGS_SHIFT  # it joins a top, which sways, to a foot, which does not
            attributes |= light | OPENNESS_MASK << SHADE_SHIFT | (swaying if sways else 0)
            put(extras, at + 2 * corner, origin + position)
            put(extras, at + 2 * corner + 1, attributes)


@stage
def _unlist_rooted(tables: BlockTables, voxels: Voxels, n: int, listed: NDArray[np.int64], count: int) -> int:
    """Removes the quads of plants on smooth ground from those of `list_models`. Returns how many are left."""
    left = 0
    for index in range(count):
        x, y, z, _ = voxel_of(get(listed, index))
        put(listed, left, get(listed, index))
        left += not _is_rooted(tables, voxels, cell_index(x, y, z, n))
    return left


@inline
def _rise_of(tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, n: int, cell: int) -> int:
    """How far the ground under a plant lies above its voxel's floor, in 1/256 voxel."""
    rise = HALF
    for corner in range(4):
        other = cell + (corner & 1) * cell_step(0, n) + (corner >> 1) * cell_step(1, n)
        rise = min(rise, vertex_offset(tables.surface, voxels, magnitudes, n, other)[2])
    return rise


@stage
def list_plants(
    tables: BlockTables, templates: Templates, voxels: Voxels, magnitudes: Magnitudes, n: int, masks: Masks,
    light: Cells, even_light: int, listed: NDArray[np.int64], extras: Extras,
) -> None:  # fmt: skip
    """Replaces the listed quads of the plants on smooth ground with extras."""
    put(extras, MODELS_LEFT, _unlist_rooted(tables, voxels, n, listed, get(extras, MODELS_LEFT)))
    for x in range(n):
        for y in range(n):
            row = (x + 1) * ROW + y + 1
            left = get(masks, MODELS + row) & get(masks, OPAQUE - PLANE + row)
            in_padding = bit_of(get(masks, MODELS + PLANE + row), n - 1)
            while left or in_padding:
                z = lowest_bit(left) if left else n
                left, in_padding = without_lowest(left), in_padding if z < n else 0
                cell = cell_index(x, y, z, n)
                if not _is_rooted(tables, voxels, cell):
                    continue
                block, rise = block_at(voxels, cell), _rise_of(tables, voxels, magnitudes, n, cell)
                is_stacked = z < n and surface_at(tables, voxels, cell + 1) == t.PLANT
                rise = min(rise, 0) if is_stacked else rise
                origin = corner_word(x, y, z, block) + (rise << 32)
                lit = light_bytes(tables, block, levels_at(light, even_light, cell), 1)
                if 0 <= POSITION_UNIT * z + rise < POSITION_UNIT * n:
                    _add_plant(tables, templates, block, origin, POSITION_UNIT, lit, extras)
                if is_stacked and rise:
                    _add_plant(tables, templates, block, origin + (POSITION_UNIT << 32), -rise, lit, extras)
