"""Where a liquid's surface lies at a corner of a smooth voxel. Lengths are in 1/256 voxel.

A corner is named by the cell that has it at its low x and y, and heights are above that cell's floor. What is
found for a corner depends only on the voxels around it, so all quads that share it agree, in any chunk.
"""

from __future__ import annotations

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import get
from voxelecs.meshing.greedy.gather import Voxels, block_at
from voxelecs.meshing.greedy.liquids import UNSHARED, corner_height, is_flowing, same_liquid, side_velocity
from voxelecs.meshing.lighting.columns import Triple
from voxelecs.meshing.smooth.corners import column_at, surface_at, vertex_offset
from voxelecs.meshing.vertex import FLOW_SPEED, POSITION_UNIT
from voxelecs.storage.density import Magnitudes

DRY = -1  # from `wet_height`

# The least depth of a stream over the ground. Less would let waves and rounding open holes in it.
LEAST_DEPTH = 20
# How far under the ground the edge of a liquid ends. More would hide the edge from farther away, and would
# bend the surface at more of the low shores.
_TUCK = 4


@inline
def is_open(tables: BlockTables, voxels: Voxels, block: int, cell: int) -> bool:
    """Whether a liquid shows its side to a cell that leaves the ground's vertices free to move."""
    other = block_at(voxels, cell)
    return not get(tables.surface, other) & (t.SMOOTH | t.RIGID) and not same_liquid(tables, block, other)


@inline
def stream_velocity(tables: BlockTables, voxels: Voxels, cell: int, is_at_cliff: bool) -> int:
    """The ``uv`` of a stream's side. It has a fall's speed, and so foam, only where it runs down a cliff."""
    velocity = side_velocity(tables, voxels, cell)
    is_in_fall = is_at_cliff and same_liquid(tables, block_at(voxels, cell), block_at(voxels, cell - 1))
    return velocity if is_in_fall or velocity == 0 else (-FLOW_SPEED & 255) << 8


@stage
def stream_height(
    tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, n: int, block: int, corner: int, height: int
) -> int:
    """Fits a corner of flowing liquid to the ground below: above it, and down to it at the stream's edge."""
    below, is_edge, has_source = 0, False, False
    for index in range(4):
        cell = column_at(corner, index, n)
        other = block_at(voxels, cell)
        below |= surface_at(tables, voxels, cell - 1) | get(tables.surface, other) & t.RIGID
        is_edge |= is_open(tables, voxels, block, cell)
        has_source |= same_liquid(tables, block, other) and not is_flowing(tables, other)
    if below & (t.SMOOTH | t.RIGID) != t.SMOOTH or has_source:
        return height
    ground = vertex_offset(tables.surface, voxels, magnitudes, n, corner)[2]
    return max(1 if is_edge else height, ground + LEAST_DEPTH)


@stage
def wet_height(
    tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, n: int, block: int, corner: int
) -> int:
    """The height of a block's liquid at a corner, or `DRY`. Liquid in the layer above begins at 256."""
    height = DRY
    for index in range(4):
        cell = column_at(corner, index, n)
        is_covered = same_liquid(tables, block, block_at(voxels, cell + 1))
        if same_liquid(tables, block, block_at(voxels, cell)):
            shared = corner_height(tables, voxels, n, cell, 1 - (index & 1), 1 - (index >> 1))
            if 0 < shared < POSITION_UNIT:
                return stream_height(tables, voxels, magnitudes, n, block, corner, shared)
            if shared != UNSHARED:
                return shared
            if not is_covered:
                return get(tables.height, block_at(voxels, cell))
        height = POSITION_UNIT if is_covered else height
    return height


@inline
def _towards_ground(offset: int, smooth: int, low_side: int) -> int:
    """As much of an offset as keeps a corner inside all of its smooth voxels, and so inside their chunks."""
    return max(offset, 0) if not smooth & low_side else min(offset, 0) if not smooth & ~low_side else 0


@stage
def dry_corner(
    tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, n: int, block: int, corner: int
) -> Triple:
    """Where a liquid ends, from a corner that it does not touch: at its level, or just under lower ground."""
    level = get(tables.height, get(tables.family, block))
    smooth = 0
    for index in range(8):
        cell = column_at(corner, index, n) + (index >> 2)
        smooth |= (surface_at(tables, voxels, cell) == t.SMOOTH) << index
    if smooth == 255:
        return 0, 0, level
    x, y, z = vertex_offset(tables.surface, voxels, magnitudes, n, corner + 1)
    if smooth & 15 == 15:
        return 0, 0, min(level, POSITION_UNIT + z - _TUCK)
    # The far side of a wall or a ridge. The ground runs from that vertex down to the one below it.
    low_x, low_y, low_z = vertex_offset(tables.surface, voxels, magnitudes, n, corner)
    height = min(level, POSITION_UNIT + z - _TUCK)
    below_top, rise = POSITION_UNIT + z - height, max(POSITION_UNIT + z - low_z, _TUCK)
    x, y = x + (low_x - x) * below_top // rise, y + (low_y - y) * below_top // rise
    inner_x = _towards_ground(x + (-_TUCK if smooth & 5 else _TUCK), smooth & 15, 5)
    inner_y = _towards_ground(y + (-_TUCK if smooth & 3 else _TUCK), smooth & 15, 3)
    return inner_x, inner_y, height
