"""Finds the smooth voxels that a liquid continues into."""

from __future__ import annotations

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import get
from voxelecs.jit.simd import LANES, Words, load, splat, store
from voxelecs.meshing.greedy.gather import Voxels, block_at
from voxelecs.meshing.greedy.liquids import same_liquid
from voxelecs.meshing.greedy.masks import (
    MODELS,
    OPAQUE,
    PLANE,
    ROW,
    SAME,
    SEE_THROUGH,
    WORK,
    Masks,
    cell_step,
)
from voxelecs.meshing.smooth.corners import surface_at
from voxelecs.meshing.smooth.shore_shape import is_open

# A voxel's corners 0 to 3 run counter-clockwise from its low x and y, and edge k from corner k to the next.
FACE_OF = (3, 0, 2, 1)  # by edge

# Planes of the masks: voxels that may hold a liquid; those of them that may show a top or a side; the result.
_WET, _BORDERING, NEAR_LIQUID = WORK, WORK + PLANE, WORK + 2 * PLANE


@inline
def _around(masks: Masks, at: int) -> Words:
    found = splat(0)
    for index in range(9):
        found |= load(masks, at + (index // 3 - 1) * ROW + index % 3 - 1)
    return found


@inline
def _unlike_along(masks: Masks, row: int, axis: int, step: int) -> Words:
    """The voxels that have, on either side along x or y, another block that is not opaque."""
    ahead = load(masks, SAME + axis * PLANE + row) | load(masks, OPAQUE + row + step)
    behind = load(masks, SAME + axis * PLANE + row - step) | load(masks, OPAQUE + row - step)
    return ~(ahead & behind)


@stage
def mark_near_liquid(masks: Masks, n: int, traits: int) -> None:
    """Fills NEAR_LIQUID with the opaque voxels that may make a quad. The bed of a still lake is left out."""
    waterlogged, top = splat(-(traits & t.WATERLOGGED != 0)), splat(1 << (n - 1))
    for x in range(n + 2):
        for row in range(x * ROW, x * ROW + n + 2, LANES):
            wet = load(masks, SEE_THROUGH + row) | load(masks, MODELS + row) & waterlogged
            unlike = _unlike_along(masks, row, 0, ROW) | _unlike_along(masks, row, 1, 1)
            store(masks, _WET + row, wet)
            store(masks, _BORDERING + row, wet & (unlike | ~load(masks, SAME + 2 * PLANE + row)))
    for x in range(1, n + 1):
        for row in range(x * ROW + 1, x * ROW + n + 1, LANES):
            wet, bordering = _around(masks, _WET + row), _around(masks, _BORDERING + row)
            found = wet | ~load(masks, OPAQUE + PLANE + row) & (wet >> 1 | top)
            found &= ~(load(masks, SEE_THROUGH + row) >> 1) | bordering | bordering >> 1
            store(masks, NEAR_LIQUID + row, found & load(masks, OPAQUE + row))


@inline
def step_over(edge: int, n: int) -> int:
    face = FACE_OF[edge & 3]
    return cell_step(face >> 1, n) * (1 - 2 * (face & 1))


@stage
def liquid_beside(tables: BlockTables, voxels: Voxels, n: int, cell: int) -> int:
    """The cell whose liquid a smooth voxel's top continues, or -1 if it has no top."""
    above = block_at(voxels, cell + 1)
    if get(tables.liquid, above):
        return -1
    found, best, has_face, is_submerged = -1, 0, False, False
    for index in range(8):
        step, other_step = step_over(index, n), step_over(index + 1, n) if index >= 4 else 0
        other = cell + step + other_step
        block, over = block_at(voxels, other), block_at(voxels, other + 1)
        has_face |= get(tables.kind, block_at(voxels, cell + step)) != t.OPAQUE
        between = surface_at(tables, voxels, cell + step) & surface_at(tables, voxels, cell + other_step)
        if index >= 4 and between != t.SMOOTH:
            continue
        # A surface in the open is best, and one under a roof is the last choice.
        rank = 0
        if get(tables.liquid, block) and not same_liquid(tables, block, over):
            rank = 1 if get(tables.kind, over) == t.OPAQUE else 3
        elif get(tables.liquid, over):
            is_submerged |= get(tables.liquid, block) != 0
            other, rank = other + 1, 2 * is_open(tables, voxels, over, cell + 1)
        if rank > best:
            found, best = other, rank
    has_face |= (
        get(tables.kind, above) != t.OPAQUE or get(tables.kind, block_at(voxels, cell - 1)) != t.OPAQUE
    )
    # Under water, the surface below a roof would otherwise spread as a sheet.
    return found if has_face and not (best == 1 and is_submerged) else -1
