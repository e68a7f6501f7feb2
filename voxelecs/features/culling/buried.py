"""Finds the voxels that block the view even where the ground is smooth: those with only opaque neighbours."""

from __future__ import annotations

from voxelecs.blocks.tables import IS_OPAQUE
from voxelecs.checks import Voxel
from voxelecs.features.culling.sweep import BURIED_TYPES
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import linked
from voxelecs.jit.operations import get, put, shift_down
from voxelecs.meshing.lighting.columns import (
    COLUMN_ROW,
    COLUMNS,
    ONE_CHUNK_WORDS,
    Work,
    part_in,
    read_columns,
)
from voxelecs.storage.chunk_map import Slots, find_chunk
from voxelecs.storage.planes import voxel_at
from voxelecs.storage.row_kernels import Bytes

_PADDED = ONE_CHUNK_WORDS  # where the columns of the chunk and its padding are kept


@inline
def _is_opaque(flags: Bytes, handle: int, index: int) -> int:
    return int(get(flags, voxel_at(handle, index)) & IS_OPAQUE != 0)


@linked(*BURIED_TYPES)
def read_buried(slots: Slots, n: int, flags: Bytes, coord: Voxel, work: Work) -> None:
    """As `read_columns` for a whole chunk, with a bit where a voxel and its 26 neighbours are all opaque."""
    for index in range(9):
        a, b = index // 3, index % 3
        cx, cy, cz = coord[0] + a - 1, coord[1] + b - 1, coord[2]
        xs, ys = part_in(a, (n - 1, 2 * n + 1), n), part_in(b, (n - 1, 2 * n + 1), n)
        below, above = find_chunk(slots, cx, cy, cz - 1), find_chunk(slots, cx, cy, cz + 1)
        read_columns(find_chunk(slots, cx, cy, cz), n, flags, IS_OPAQUE, xs, ys, work, COLUMNS)
        for x in range(xs[0], xs[1]):
            for y in range(ys[0], ys[1]):
                column, first = get(work, COLUMNS + x * COLUMN_ROW + y), (x * n + y) * n
                lower = column << 1 | _is_opaque(flags, below, first + n - 1)
                upper = shift_down(column, 1) | _is_opaque(flags, above, first) << (n - 1)
                at = ((a - 1) * n + x + 1) * COLUMN_ROW + (b - 1) * n + y + 1
                put(work, _PADDED + at, column & lower & upper)
    for x in range(n):
        for y in range(n):
            column = -1
            for index in range(9):
                column &= get(work, _PADDED + (x + index // 3) * COLUMN_ROW + y + index % 3)
            put(work, COLUMNS + x * COLUMN_ROW + y, column)
