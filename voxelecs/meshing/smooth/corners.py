"""Finds the ground's vertex at one corner of the voxel grid, for what has to meet the ground there.

As in `greedy`, a *cell* here is a voxel's index in the padded cubes of ids and magnitudes.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import get, put
from voxelecs.meshing.greedy.gather import HIGH, Voxels, block_at
from voxelecs.meshing.greedy.masks import cell_step
from voxelecs.meshing.lighting.columns import Triple
from voxelecs.meshing.smooth.cells import corner_offset
from voxelecs.meshing.vertex import POSITION_UNIT
from voxelecs.storage.density import Magnitudes, level_of
from voxelecs.storage.surface_nets import cell_vertex

Bytes = NDArray[np.uint8]

HALF = POSITION_UNIT // 2


@inline
def surface_at(tables: BlockTables, voxels: Voxels, cell: int) -> int:
    """`BlockTables.surface` of the block in a cell."""
    return get(tables.surface, block_at(voxels, cell))


@inline
def column_at(cell: int, index: int, n: int) -> int:
    """One of the four cells around the vertical edge at a cell's low x and y. Bit 0 is +x, and bit 1 +y."""
    return cell + ((index & 1) - 1) * cell_step(0, n) + ((index >> 1 & 1) - 1) * cell_step(1, n)


@stage
def vertex_offset(surface: Bytes, voxels: Voxels, magnitudes: Magnitudes, n: int, cell: int) -> Triple:
    """From a cell's lowest corner to the ground's vertex there, in 1/256 voxel; zero if there is none."""
    levels = 0
    for corner in range(8):
        at = cell + corner_offset(corner, n + 2) - corner_offset(7, n + 2)
        kind = get(surface, block_at(voxels, at))
        if kind == t.RIGID:
            return 0, 0, 0
        levels |= (level_of(kind == t.SMOOTH, get(magnitudes, at)) & 255) << 8 * corner
    return cell_vertex(levels)


@inline
def set_block(voxels: Voxels, cell: int, block: int) -> None:
    """Writes a cell of voxels that have both bytes of their ids."""
    put(voxels, cell, block)
    put(voxels, HIGH + cell, block >> 8)
