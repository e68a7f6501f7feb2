"""Kernels that find the chunks around a chunk: those that it must wait for, and those that read an edit.

A chunk is *absent* if a reader must wait for it: it is not in memory, has not failed, and is in bounds.
"""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, inline
from voxelecs.storage.chunk_map import COORDS_TYPE, SLOTS_TYPE, Coords, Slots, find_chunk
from voxelecs.storage.planes import MISSING
from voxelecs.storage.row_kernels import ROWS_TYPE, Rows

# The voxel map's slots, slots for the chunks that have failed, and the first chunk in bounds and the end.
Availability = tuple[Slots, Slots, Coords]
AVAILABILITY_TYPE = types.UniTuple(SLOTS_TYPE, 3)
BOX_WIDTH = 7  # a dirty box as a row: lo, hi, and whether light may differ
MAX_READERS = 27
_MASK_TYPE = types.boolean[::1]


@inline
def is_absent(known: Availability, x: int, y: int, z: int) -> bool:
    slots, failed, limits = known
    inside = limits[0, 0] <= x < limits[1, 0] and limits[0, 1] <= y < limits[1, 1]
    inside = inside and limits[0, 2] <= z < limits[1, 2]
    return inside and find_chunk(slots, x, y, z) == MISSING and find_chunk(failed, x, y, z) == MISSING


@entry(
    AVAILABILITY_TYPE, SLOTS_TYPE, ROWS_TYPE, COORDS_TYPE, COORDS_TYPE, _MASK_TYPE, COORDS_TYPE, nogil=False
)
def find_absent(
    known: Availability,
    table: Slots,
    rows: Rows,
    coords: Coords,
    awaited: Coords,
    blocked: NDArray[np.bool_],
    out: Coords,
) -> int:
    """Find the rows with an absent neighbour, and list in `out` the absent neighbours that have no row.

    A blocked row's `awaited` is the absent neighbour that got its row last, and so is likely to arrive last.
    """
    count = 0
    for i in range(len(rows)):
        row, latest = rows[i], -1
        for k in range(27):
            x, y, z = coords[row, 0] + k // 9 - 1, coords[row, 1] + k // 3 % 3 - 1, coords[row, 2] + k % 3 - 1
            if is_absent(known, x, y, z):
                other = find_chunk(table, x, y, z)
                if other < 0:
                    out[count, 0], out[count, 1], out[count, 2] = x, y, z
                    count, other = count + 1, len(coords)
                if other >= latest:
                    awaited[row, 0], awaited[row, 1], awaited[row, 2], latest = x, y, z, other
        blocked[i] = latest >= 0
    return count


@entry(AVAILABILITY_TYPE, ROWS_TYPE, COORDS_TYPE, nogil=False)
def keep_unblocked(known: Availability, rows: Rows, awaited: Coords) -> int:
    """Move to the front of `rows` those whose awaited chunk is no longer absent. Returns their number."""
    count = 0
    for i in range(len(rows)):
        row = rows[count] = rows[i]
        count += not is_absent(known, awaited[row, 0], awaited[row, 1], awaited[row, 2])
    return count


@entry(SLOTS_TYPE, types.int64, COORDS_TYPE, ROWS_TYPE, ROWS_TYPE, nogil=False)
def find_readers(table: Slots, shift: int, boxes: Rows, rows: Rows, read: Rows) -> int:
    """List the rows within one voxel of each dirty box, diagonals too, and in `read` the box's index.

    Their faces or their ambient occlusion read it.
    """
    count = 0
    for i in range(len(boxes)):
        for x in range((boxes[i, 0] - 1) >> shift, (boxes[i, 3] >> shift) + 1):
            for y in range((boxes[i, 1] - 1) >> shift, (boxes[i, 4] >> shift) + 1):
                for z in range((boxes[i, 2] - 1) >> shift, (boxes[i, 5] >> shift) + 1):
                    rows[count], read[count] = find_chunk(table, x, y, z), i
                    count += rows[count] >= 0
    return count


@entry(ROWS_TYPE, COORDS_TYPE, COORDS_TYPE, nogil=False)
def keep_near_columns(rows: Rows, coords: Coords, chunks: Coords) -> int:
    """Move to the front the rows in or beside the column of one of some chunks, and count them.

    Columns are told apart only within 256 chunks, so it may keep a few more.
    """
    wanted, count = np.zeros((256, 256), np.bool_), 0
    for i in range(len(chunks)):
        for k in range(9):
            wanted[(chunks[i, 0] + k // 3 - 1) & 255, (chunks[i, 1] + k % 3 - 1) & 255] = True
    for row in rows:
        if wanted[coords[row, 0] & 255, coords[row, 1] & 255]:
            rows[count] = row
            count += 1
    return count
