"""Keeps smooth lighting from reaching across the sides that models close.

The *barriers* are a padded cube of bytes, with a bit for each side of a cell that light cannot cross. Sides
of opaque cells are left out, since no corner sees those. The array is empty where there is no barrier.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import bit_of, clear, get, low_bits, lowest_bit, put, without_lowest
from voxelecs.meshing.greedy.gather import Voxels, block_at
from voxelecs.meshing.greedy.masks import MODELS, PLANE, ROW, UNEVEN, Masks, cell_index, mask_step
from voxelecs.meshing.lighting.filters import beside, is_barrier

Barriers = NDArray[np.uint8]


@inline
def _set_bits(masks: Masks, at: int, first: int, last: int, n: int) -> None:
    put(masks, at, get(masks, at) | low_bits(min(last + 1, n)) & ~low_bits(first))


@inline
def _keep_apart(masks: Masks, n: int, row: int, z: int) -> None:
    """Makes the light uneven around a cell, so that no face with that cell in its ring is merged."""
    for axis in range(2):
        for step in range(-1, 2):
            for above in range(-1, 2):
                at = UNEVEN + (3 * axis + above) * PLANE + row + step * mask_step(axis)
                _set_bits(masks, at, z - above, z - above, n)
    _set_bits(masks, UNEVEN + 6 * PLANE + row, z - 1, z + 1, n)


@inline
def _mark_model(
    tables: BlockTables, voxels: Voxels, n: int, x: int, y: int, z: int, barriers: Barriers
) -> bool:
    cell, found = cell_index(x, y, z, n), False
    block = block_at(voxels, cell)
    for side in range(6 if get(tables.closed, block) else 0):
        a, b, c = beside(x, y, z, side)
        if min(a, b, c) >= -1 and max(a, b, c) <= n:
            neighbour = cell_index(a, b, c, n)
            other = block_at(voxels, neighbour)
            if get(tables.kind, other) != t.OPAQUE and is_barrier(tables, block, other, side):
                put(barriers, cell, get(barriers, cell) | 1 << side)
                put(barriers, neighbour, get(barriers, neighbour) | 1 << (side ^ 1))
                found = True
    return found


@stage
def mark_barriers(tables: BlockTables, voxels: Voxels, n: int, masks: Masks, barriers: Barriers) -> bool:
    """Fills the barriers, and adds to UNEVEN. Returns whether there is any."""
    clear(barriers, 0, (n + 2) * (n + 2) * (n + 2))
    found = False
    for x in range(-1, n + 1):
        for y in range(-1, n + 1):
            row = (x + 1) * ROW + y + 1
            # The row's own bits, then its two padding cells.
            ends = (
                bit_of(get(masks, MODELS - PLANE + row), 0),
                bit_of(get(masks, MODELS + PLANE + row), n - 1),
            )
            for first, bits in ((0, get(masks, MODELS + row)), (-1, ends[0]), (n, ends[1])):
                left = bits
                while left:
                    z = first + lowest_bit(left)
                    left = without_lowest(left)
                    if _mark_model(tables, voxels, n, x, y, z, barriers):
                        _keep_apart(masks, n, row, z)
                        found = True
    return found
