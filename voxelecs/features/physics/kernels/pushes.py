"""How far blocks and ledges let a body be pushed."""

from __future__ import annotations

import math

import numpy as np

from voxelecs.blocks.tables import IS_SOLID
from voxelecs.components import body_state as state
from voxelecs.features.physics.kernels.body_rows import Rows, box_of, is_wary, up_of
from voxelecs.features.physics.kernels.grid import Cell, Grid, along, block_in, common_chunk, pick, voxel_of
from voxelecs.features.physics.kernels.ledges import is_over_ground, move
from voxelecs.features.physics.kernels.sweep import examine, lowest_voxel, solid_rows
from voxelecs.jit.bits import ALL, NONE, ONE
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.vectors import Vector
from voxelecs.storage.planes import BITS, MISSING, header, is_packed, planes_of


@inline
def _is_all_one_block(grid: Grid, handle: int, first: Cell, last: Cell) -> bool:
    """Whether a few voxels of one packed chunk are alike. It compares whole columns, two by two of them."""
    shift, bits, low = grid.shift, header(handle, BITS), (1 << grid.shift) - 1
    span, differ = ALL >> np.uint64(63 - (last[2] - first[2])), NONE
    corner = ((((first[0] & low) << shift) | (first[1] & low)) << shift) | (first[2] & low)
    along_x, along_y = (last[0] - first[0]) << (2 * shift), (last[1] - first[1]) << shift
    for plane in range(bits):
        expected = NONE - ((planes_of(handle, corner >> 6)[plane] >> np.uint64(corner & 63)) & ONE)
        for index in (corner, corner + along_x, corner + along_y, corner + along_x + along_y):
            differ |= (planes_of(handle, index >> 6)[plane] >> np.uint64(index & 63)) ^ expected
    return bool(differ & span == NONE and (last[0] - first[0]) | (last[1] - first[1]) <= 1)


@inline
def is_empty(grid: Grid, lo: Vector, hi: Vector) -> bool:
    """True only if a box meets no solid block and no unloaded space. It is quicker than a sweep."""
    if grid.ground_mover:  # smooth ground may reach into a voxel of air
        return False
    first, last = lowest_voxel(grid, lo), voxel_of(hi)
    handle = common_chunk(grid, first, last)
    if handle >= 0 and (not is_packed(handle) or _is_all_one_block(grid, handle, first, last)):
        return not grid.flags[block_in(grid, handle, first[0], first[1], first[2])] & IS_SOLID
    for x in range(first[0], last[0] + 1):
        for y in range(first[1], last[1] + 1):
            for z in range(first[2], last[2] + 1):
                block = block_in(grid, handle, x, y, z)
                if block == MISSING or (grid.flags[block] & IS_SOLID and _reaches(grid, block, z, lo[2])):
                    return False
    return True


@inline
def _reaches(grid: Grid, block: int, z: int, level: float) -> bool:
    """Whether any collision box of a solid block at a height reaches above a level."""
    start, end = solid_rows(grid, block)
    top = -math.inf
    for row in range(start, end):
        top = max(top, grid.boxes[row, 5])
    return z + top > level


@stage
def room(grid: Grid, rows: Rows, i: int, axis: int, length: float) -> float:
    """How much of a push along an axis the blocks, and the ledges if it is careful, let a body make."""
    (lo, hi), up, drop = box_of(rows, i, state.POSITION), up_of(rows, i), rows[i, state.STEP_HEIGHT]
    lo, hi, _, _ = examine(grid, lo, hi)
    slope = rows[i, state.MAX_SLOPE]
    wary = axis != up >> 1 and is_wary(rows, i) and is_over_ground(grid, lo, hi, up, drop, drop, slope)
    moved = move(grid, lo, hi, along(axis, length), 0.0, up, False, drop if wary else -1.0, slope)
    free = pick(moved.offset, axis) if moved.blocked | moved.at_ledge else length
    return min(max(free, min(length, 0.0)), max(length, 0.0)) if grid.ground_mover else free
