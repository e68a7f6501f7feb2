"""Finds the ground's vertex at one corner of the voxel grid, for what has to meet the ground there."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import get, put
from voxelecs.meshing.greedy.gather import HIGH, Voxels, block_at
from voxelecs.meshing.greedy.masks import cell_step
from voxelecs.meshing.lighting.columns import Triple
from voxelecs.meshing.vertex import POSITION_UNIT
from voxelecs.storage.density import level_of

Bytes = NDArray[np.uint8]
Magnitudes = NDArray[np.uint8]  # a padded cube, flat

HALF = POSITION_UNIT // 2


@inline
def surface_at(tables: BlockTables, voxels: Voxels, cell: int) -> int:
    """`BlockTables.surface` of the block in a cell."""
    return get(tables.surface, block_at(voxels, cell))


@inline
def column_at(cell: int, index: int, n: int) -> int:
    """One of the four cells around the vertical edge at a cell's low x and y. Bit 0 is +x, and bit 1 +y."""
    return cell + ((index & 1) - 1) * cell_step(0, n) + ((index >> 1 & 1) - 1) * cell_step(1, n)


@inline
def _level_at(surface: Bytes, voxels: Voxels, magnitudes: Magnitudes, cell: int) -> int:
    return level_of(get(surface, block_at(voxels, cell)) == t.SMOOTH, get(magnitudes, cell))


@stage
def vertex_offset(surface: Bytes, voxels: Voxels, magnitudes: Magnitudes, n: int, cell: int) -> Triple:
    """From a cell's lowest corner to the ground's vertex there, in 1/256 voxel; zero if there is none."""
    x = y = z = 0.0
    count = 0
    for index in range(8):
        first = column_at(cell, index, n) + (index >> 2) - 1
        if get(surface, block_at(voxels, first)) == t.RIGID:
            return 0, 0, 0
        level = _level_at(surface, voxels, magnitudes, first)
        for axis in range(3):
            if index >> axis & 1:
                continue
            other = _level_at(surface, voxels, magnitudes, first + cell_step(axis, n))
            if (level > 0) != (other > 0):
                along = level / (level - other)
                x += along if axis == 0 else index & 1
                y += along if axis == 1 else index >> 1 & 1
                z += along if axis == 2 else index >> 2
                count += 1
    if count == 0:
        return 0, 0, 0
    scale, shift = POSITION_UNIT / count, 0.5 - HALF
    return math.floor(x * scale + shift), math.floor(y * scale + shift), math.floor(z * scale + shift)


@inline
def set_block(voxels: Voxels, cell: int, block: int) -> None:
    """Writes a cell of voxels that have both bytes of their ids."""
    put(voxels, cell, block)
    put(voxels, HIGH + cell, block >> 8)
