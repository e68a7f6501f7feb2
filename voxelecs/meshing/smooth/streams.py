"""Fits the pieces of a flowing liquid to the smooth ground that it runs over. Lengths are in 1/256 voxel.

Such a stream stands for one sheet of liquid. Its sides are only the steps between its voxels, so they are lit
as its top is.
"""

from __future__ import annotations

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import get, put
from voxelecs.meshing.greedy.faces import voxel_of
from voxelecs.meshing.greedy.gather import Voxels, block_at
from voxelecs.meshing.greedy.liquids import is_flowing
from voxelecs.meshing.greedy.masks import cell_index, cell_step
from voxelecs.meshing.greedy.pieces import (
    LIT_AS_TOP,
    PIECE_WORDS,
    POSITIONS,
    SWEEP,
    VELOCITY,
    VOXEL,
    WAVES_SHIFT,
    Pieces,
    is_over_ground,
)
from voxelecs.meshing.smooth.corners import HALF, column_at, surface_at, vertex_offset
from voxelecs.meshing.smooth.shore_shape import LEAST_DEPTH, is_open, stream_height, stream_velocity
from voxelecs.storage.density import Magnitudes

_Z = 0xFFFF << 32


@inline
def _beside(cell: int, side: int, n: int) -> int:
    return cell + cell_step(side >> 1, n) * (1 - 2 * (side & 1))


@stage
def _inset(
    tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, n: int, cell: int, corner: int
) -> int:
    """How far a corner that juts out of a stream moves into its voxel, on x and y; 0 for any other corner.

    At the voxel's middle, it makes a straight line of an edge that runs in steps. Where the ground is below
    the voxel, `shores` makes the edge.
    """
    block, open_cells = block_at(voxels, cell), 0
    for index in range(4):
        column = column_at(corner, index, n)
        if surface_at(tables, voxels, column - 1) != t.SMOOTH:
            return 0
        is_clear = get(tables.liquid, block_at(voxels, column + 1)) == 0
        open_cells += is_clear if column == cell else is_clear and is_open(tables, voxels, block, column)
    if open_cells < 4 or vertex_offset(tables.surface, voxels, magnitudes, n, corner)[2] < 0:
        return 0
    open_sides = 0
    for side in range(4):
        open_sides += is_open(tables, voxels, block, _beside(cell, side, n))
    return HALF - HALF // 4 * (open_sides - 2)  # or the end of a narrow stream would be a spike


@inline
def _is_at_cliff(tables: BlockTables, voxels: Voxels, n: int, cell: int) -> bool:
    found = 0
    for side in range(4):
        found |= surface_at(tables, voxels, _beside(cell, side, n) + 1)
    return found & t.SMOOTH != 0


@inline
def _corner_at(cell: int, x: int, y: int, n: int) -> int:
    return cell + x * cell_step(0, n) + y * cell_step(1, n)


@stage
def _fitted(tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, n: int, cell: int, word: int) -> int:
    """A vertex at a corner of a flowing liquid's voxel, moved to suit the ground."""
    block, x, y, height = block_at(voxels, cell), word >> 8 & 1, word >> 24 & 1, word >> 32 & 0xFFFF
    corner = _corner_at(cell, x, y, n)
    if word >> WAVES_SHIFT:
        height = stream_height(tables, voxels, magnitudes, n, block, corner, height)
    is_plain = get(tables.kind, block) != t.MODEL
    inset = _inset(tables, voxels, magnitudes, n, cell, corner) if is_plain else 0
    if inset and word >> WAVES_SHIFT:
        one = vertex_offset(tables.surface, voxels, magnitudes, n, _corner_at(cell, 1 - x, y, n))[2]
        other = vertex_offset(tables.surface, voxels, magnitudes, n, _corner_at(cell, x, 1 - y, n))[2]
        height = max(height + ((one + other) // 2 + LEAST_DEPTH - height) * inset // HALF, 1)
    return (word & ~_Z | height << 32) + inset * (1 - 2 * x) + (inset * (1 - 2 * y) << 16)


@stage
def fit_streams(tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, n: int, pieces: Pieces) -> None:
    """Moves and marks the pieces of liquids over smooth ground. A second call changes nothing."""
    for piece in range(PIECE_WORDS, PIECE_WORDS * (get(pieces, 0) + 1), PIECE_WORDS):
        x, y, z, _ = voxel_of(get(pieces, piece + VOXEL))
        cell, velocity = cell_index(x, y, z, n), get(pieces, piece + VELOCITY)
        block = block_at(voxels, cell)
        is_moving = is_flowing(tables, block) or (velocity != 0 and get(tables.liquid, block) != 0)
        if not is_moving or velocity & LIT_AS_TOP or not is_over_ground(tables, voxels, n, cell):
            continue
        if get(pieces, piece + SWEEP) < 4:
            velocity = stream_velocity(tables, voxels, cell, _is_at_cliff(tables, voxels, n, cell))
        put(pieces, piece + VELOCITY, velocity | LIT_AS_TOP)
        for at in range(piece + POSITIONS, piece + POSITIONS + (4 if is_flowing(tables, block) else 0)):
            if get(pieces, at) & 0x00FF_00FF == 0:
                put(pieces, at, _fitted(tables, voxels, magnitudes, n, cell, get(pieces, at)))
