"""The light of the quads that join smooth ground to plants and liquids, as the four bytes of a vertex."""

from __future__ import annotations

from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import get
from voxelecs.meshing.greedy.cubes import VARYING
from voxelecs.meshing.greedy.masks import Cells
from voxelecs.meshing.vertex import LIGHT_UNIT


@inline
def levels_at(light: Cells, even_light: int, cell: int) -> int:
    """A cell's four light levels, one to a byte, so that those of several cells can be added up."""
    if even_light != VARYING:
        return even_light // LIGHT_UNIT
    levels = get(light, cell)
    levels = (levels | levels << 8) & 0x00FF_00FF
    return (levels | levels << 4) & 0x0F0F_0F0F


@stage
def light_bytes(tables: BlockTables, block: int, total: int, count: int) -> int:
    """The mean of ``count`` cells' `levels_at`, or the block's own light where that is greater."""
    word = 0
    for channel in range(4):
        glow = get(tables.light, 3 * block + channel - 1) if channel else 0
        word |= max((total >> 8 * channel & 255) * LIGHT_UNIT // count, glow * LIGHT_UNIT) << 8 * channel
    return word
