"""The shape and motion of a liquid's surface. Heights are in 1/256 voxel above the voxel's floor.

A voxel *holds* a liquid if it is one, or is a waterlogged model. It is *full* if the voxel above holds the
same family, and *flowing* if its height is below that of the family's first block, the source.
"""

from __future__ import annotations

import math

from voxelecs.blocks.tables import IS_SOLID, BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import get
from voxelecs.meshing.greedy.gather import Voxels, block_at
from voxelecs.meshing.greedy.masks import cell_step
from voxelecs.meshing.vertex import FALL_SPEED, FLOW_SPEED, POSITION_UNIT

Four = tuple[int, int, int, int]

# From `corner_height`: only sources meet at the corner, so each voxel keeps its own height there.
UNSHARED = -1


@inline
def same_liquid(tables: BlockTables, block: int, other: int) -> bool:
    """Whether ``other`` holds the family of liquid that ``block`` holds."""
    liquid = get(tables.liquid, other)
    return liquid != 0 and get(tables.family, liquid) == get(tables.family, get(tables.liquid, block))


@inline
def is_flowing(tables: BlockTables, block: int) -> bool:
    liquid = get(tables.liquid, block)
    return liquid != 0 and get(tables.height, block) < get(tables.height, get(tables.family, liquid))


@inline
def own_height(tables: BlockTables, voxels: Voxels, cell: int) -> int:
    """How high the liquid in a cell stands, whatever is beside it."""
    block = block_at(voxels, cell)
    return (
        POSITION_UNIT if same_liquid(tables, block, block_at(voxels, cell + 1)) else get(tables.height, block)
    )


@inline
def liquid_span(tables: BlockTables, voxels: Voxels, cell: int, front: int) -> tuple[int, int]:
    """The heights at which a liquid's side begins and ends, if it has no slope."""
    joined = same_liquid(tables, block_at(voxels, cell), block_at(voxels, front))
    return own_height(tables, voxels, front) if joined else 0, own_height(tables, voxels, cell)


@inline
def _flows_at(tables: BlockTables, voxels: Voxels, block: int, cell: int) -> bool:
    """Whether a cell holds a block's liquid, flowing."""
    return same_liquid(tables, block, block_at(voxels, cell)) and is_flowing(tables, block_at(voxels, cell))


@stage
def corner_height(tables: BlockTables, voxels: Voxels, n: int, cell: int, x: int, y: int) -> int:
    """The height at corner (x, y), each 0 or 1, of a cell's liquid: that of the highest voxel around it.

    Where all of them pour over an edge it is 0, so that the surface runs on into the full voxels below.
    """
    block, highest = block_at(voxels, cell), 0
    shared = open_side = resting = False
    for index in range(4):
        column = cell + (x - (index >> 1)) * cell_step(0, n) + (y - (index & 1)) * cell_step(1, n)
        other = block_at(voxels, column)
        if same_liquid(tables, block, other):
            height, flowing = own_height(tables, voxels, column), is_flowing(tables, other)
            highest = max(highest, height)
            shared |= flowing or _flows_at(tables, voxels, block, column + 1)
            resting |= height == POSITION_UNIT or not (
                flowing and _flows_at(tables, voxels, block, column - 1)
            )
        else:
            open_side |= not get(tables.flags, other) & IS_SOLID
    return UNSHARED if not shared else 0 if open_side and not resting else highest


@inline
def _velocity_word(rightwards: int, upwards: int) -> int:
    return rightwards & 255 | (upwards & 255) << 8


@inline
def top_velocity(heights: Four) -> int:
    """A surface's ``uv``: straight downhill. ``heights`` are at (0, 0), (1, 0), (0, 1) and (1, 1)."""
    x = heights[0] - heights[1] + heights[2] - heights[3]
    y = heights[0] + heights[1] - heights[2] - heights[3]
    scale = FLOW_SPEED / max(math.sqrt(x * x + y * y), 1.0)
    return _velocity_word(math.floor(x * scale + 0.5), math.floor(y * scale + 0.5))


@inline
def side_velocity(tables: BlockTables, voxels: Voxels, cell: int) -> int:
    """A side's ``uv``. It falls if its voxel lies on flowing liquid, or flows and has more above or below."""
    block = block_at(voxels, cell)
    stacked = same_liquid(tables, block, block_at(voxels, cell + 1))
    stacked |= same_liquid(tables, block, block_at(voxels, cell - 1))
    falls = (stacked and is_flowing(tables, block)) or _flows_at(tables, voxels, block, cell - 1)
    return _velocity_word(0, -FALL_SPEED) if falls else 0
