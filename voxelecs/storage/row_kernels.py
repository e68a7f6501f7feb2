"""The kernels of `RowTable`.

They keep the GIL. numpy's versions would release it, and the tick could then wait milliseconds for a worker
to give it back.
"""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.bits import trailing_zeros
from voxelecs.jit.decorators import entry
from voxelecs.storage.chunk_map import COORDS_TYPE, SLOTS_TYPE, Coords, Slots, find_chunk, put_chunk

Rows = NDArray[np.int64]
ROWS_TYPE = types.int64[::1]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.uint32]
BYTES_TYPE, FLAGS_TYPE = types.uint8[::1], types.uint32[::1]
_I = types.int64

# A table counts the rows with each flag, at 0 to 31, and in each phase, from here on.
PHASE_COUNTS = 32
MAX_PHASE = 7
COUNTS = PHASE_COUNTS + MAX_PHASE + 1
KEEP_PHASE = -1
_BLOCK = 128  # rows that `select` rules out with a few vector instructions
ALL_FLAGS = (1 << 32) - 1


@entry(ROWS_TYPE, _I, nogil=False)
def all_below(rows: Rows, count: int) -> bool:
    for i in range(len(rows)):  # noqa: SIM110
        if not 0 <= rows[i] < count:
            return False
    return True


@entry(ROWS_TYPE, _I, _I, _I, _I, BYTES_TYPE, FLAGS_TYPE, ROWS_TYPE, ROWS_TYPE, nogil=False)
def update(
    rows: Rows,
    phase: int,
    on: int,
    off: int,
    now: int,
    phases: Bytes,
    flags: Flags,
    stamps: Rows,
    counts: Rows,
) -> int:
    """Set phase and flags, and count them. Returns a mask with a bit for each count that is not zero."""
    for row in rows:
        if phase != KEEP_PHASE and phase != phases[row]:
            counts[PHASE_COUNTS + phases[row]] -= 1
            counts[PHASE_COUNTS + phase] += 1
            phases[row], stamps[row] = phase, now
        new = np.int64(flags[row]) & ~off | on
        changed = new ^ np.int64(flags[row])
        flags[row] = new
        while changed:
            bit = trailing_zeros(np.uint64(changed))
            counts[bit] += 2 * (new >> bit & 1) - 1
            changed &= changed - 1
    present = 0
    for bit in range(COUNTS):
        present |= (counts[bit] > 0) << bit
    return present


@entry(BYTES_TYPE, FLAGS_TYPE, _I, _I, _I, _I, ROWS_TYPE, nogil=False)
def select(
    phases: Bytes, flags: Flags, count: int, phase_mask: int, having: int, lacking: int, out: Rows
) -> int:
    """List the rows in any phase of a mask with all of some flags and none of others, until `out` is full."""
    found, wanted, tested = 0, np.uint32(having), np.uint32(having | lacking)
    for start in range(0, count, _BLOCK):
        some_phases, some_flags = phases[start : min(start + _BLOCK, count)], flags[start:]
        seen = np.uint32(0)
        for i in range(len(some_phases)):
            in_phase = np.uint32(np.uint32(phase_mask) >> np.uint32(some_phases[i] & 7))
            seen = np.uint32(seen | in_phase & np.uint32(some_flags[i] & tested == wanted))
        for i in range(len(some_phases) if seen else 0):
            if phase_mask >> some_phases[i] & 1 and some_flags[i] & tested == wanted:
                out[found] = start + i
                found += 1
                if found == len(out):
                    return found
    return found


@entry(ROWS_TYPE, BYTES_TYPE, FLAGS_TYPE, _I, _I, _I, ROWS_TYPE, nogil=False)
def keep_matching(
    rows: Rows, phases: Bytes, flags: Flags, phase_mask: int, having: int, lacking: int, out: Rows
) -> int:
    """`select`, among some rows."""
    found = 0
    for row in rows:
        if phase_mask >> phases[row] & 1 and flags[row] & (having | lacking) == having:
            out[found] = row
            found += 1
    return found


@entry(COORDS_TYPE, ROWS_TYPE, COORDS_TYPE, nogil=False)
def gather_coords(coords: Coords, rows: Rows, out: Coords) -> None:
    for i in range(len(rows)):
        out[i, 0], out[i, 1], out[i, 2] = coords[rows[i], 0], coords[rows[i], 1], coords[rows[i], 2]


@entry(SLOTS_TYPE, COORDS_TYPE, COORDS_TYPE, _I, nogil=False)
def append_new(slots: Slots, new: Coords, coords: Coords, count: int) -> int:
    """Give a row, from `count` on, to each chunk that has none. Returns the new number of rows."""
    for i in range(len(new)):
        x, y, z = new[i, 0], new[i, 1], new[i, 2]
        if find_chunk(slots, x, y, z) < 0:
            put_chunk(slots, x, y, z, count)
            coords[count, 0], coords[count, 1], coords[count, 2] = x, y, z
            count += 1
    return count


@entry(SLOTS_TYPE, ROWS_TYPE, COORDS_TYPE, BYTES_TYPE, _I, ROWS_TYPE, ROWS_TYPE, nogil=False)
def plan_removal(
    slots: Slots, rows: Rows, coords: Coords, phases: Bytes, count: int, holes: Rows, movers: Rows
) -> int:
    """Take out rows whose phase has been set to 0, and pair each hole with a row from the table's end.

    It updates `slots` and `coords`. Returns the number of pairs.
    """
    pairs = 0
    for row in rows:
        put_chunk(slots, coords[row, 0], coords[row, 1], coords[row, 2], -1)
    mover = count - len(rows)
    for row in rows:
        if row < count - len(rows):
            while phases[mover] == 0:
                mover += 1
            x, y, z = coords[mover, 0], coords[mover, 1], coords[mover, 2]
            coords[row, 0], coords[row, 1], coords[row, 2] = x, y, z
            put_chunk(slots, x, y, z, row)
            holes[pairs], movers[pairs] = row, mover
            pairs, mover = pairs + 1, mover + 1
    return pairs


@entry(ROWS_TYPE, FLAGS_TYPE, _I, _I, ROWS_TYPE, ROWS_TYPE, nogil=False)
def without_job(rows: Rows, flags: Flags, having: int, tested: int, tickets: Rows, out: Rows) -> int:
    """List those of some rows that have no ticket and, of the flags `tested`, exactly those in `having`."""
    found = 0
    for row in rows:
        if tickets[row] == 0 and flags[row] & tested == having:
            out[found] = row
            found += 1
    return found


@entry(types.boolean[::1], ROWS_TYPE, nogil=False)
def true_rows(column: NDArray[np.bool_], out: Rows) -> int:
    found = 0
    for row in range(len(column)):
        if column[row]:
            out[found] = row
            found += 1
    return found
