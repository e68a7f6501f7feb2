"""Kernels that run compiled rules over a snapshot, and that check their results against the live world.

A *proposal* is the ids that one call read, `before`, and those ids once the rule has run, `after`. Within a
batch each call sees what the earlier ones wrote. `accept` replays them in the same order on the live world,
and skips any whose `before` no longer matches, so the outcome is always that of running some one by one.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.features.block_updates.cells import (
    BELOW,
    BLOCK,
    INTS,
    MARKS,
    ROWS,
    SELF,
    UNLOADED,
    UNMARKED,
    UNREAD,
    VIEW,
    Rows,
    View,
    active_chunk,
    block_beside,
    hash_voxel,
    mark_slot,
    set_mark,
)
from voxelecs.features.block_updates.flow import (
    FALLS,
    KIND,
    LIQUID,
    OPTION,
    Near,
    Settings,
    fall,
    reads_sides,
    spread,
)
from voxelecs.features.block_updates.liquids import LIQUIDS, Liquids
from voxelecs.jit.decorators import entry, inline

Ids = NDArray[np.int32]
Marks = NDArray[np.int32]
_IDS = types.int32[:, ::1]
_I = types.int64
_BOOLS = types.boolean[::1]

RULE_SIGNATURE = _I(types.int32[::1], _I, _I, _I, _I)
MAX_STEPS = 2**31


@inline
def _read(view: View, written: Marks, calls: Rows, i: int, offsets: Rows, reads: int, out: Near) -> bool:
    """Fill `out` with the ids at the first `reads` offsets. Returns whether an earlier call wrote any."""
    x, y, z = calls[i, 0], calls[i, 1], calls[i, 2]
    home, depends = active_chunk(view, x, y, z), False
    for k in range(reads, len(offsets)):
        out[k] = UNREAD
    for k in range(reads):
        out[k] = written[mark_slot(written, x + offsets[k, 0], y + offsets[k, 1], z + offsets[k, 2]), 3]
        if out[k] == UNMARKED:
            out[k] = block_beside(view, home, x, y, z, offsets, k)
        else:
            depends = True
    return depends


@inline
def _write(written: Marks, calls: Rows, i: int, offsets: Rows, before: Ids, after: Ids) -> bool:
    """Add a proposal's writes to `written`. Returns whether it has any, or has read unloaded space."""
    needs_check = False
    for k in range(len(offsets)):
        if after[i, k] != before[i, k]:
            x, y, z = calls[i, 0] + offsets[k, 0], calls[i, 1] + offsets[k, 1], calls[i, 2] + offsets[k, 2]
            set_mark(written, x, y, z, int(np.int64(after[i, k])))
        needs_check |= after[i, k] != before[i, k] or before[i, k] == UNLOADED
    return needs_check


@entry(VIEW, ROWS, ROWS, _I, MARKS, _IDS, _IDS, _BOOLS, LIQUIDS, INTS, INTS)
def propose_flow(
    view: View,
    calls: Rows,
    offsets: Rows,
    salt: int,
    written: Marks,
    before: Ids,
    after: Ids,
    needs_check: NDArray[np.bool_],
    liquids: Liquids,
    settings: Settings,
    displaced: NDArray[np.int64],
) -> None:
    """Run a built-in rule for a batch. `needs_check` marks the proposals that `accept` has to see.

    `displaced` has, for each call, the liquid whose place its block has taken, or 0.
    """
    for i in range(len(calls)):
        depends = _read(view, written, calls, i, offsets, BELOW + 1, before[i])
        if reads_sides(before[i], liquids, settings):
            depends = _read(view, written, calls, i, offsets, len(offsets), before[i])
        for k in range(len(offsets)):
            after[i, k] = before[i, k]
        if before[i, SELF] == calls[i, BLOCK]:
            if settings[KIND] == FALLS:
                random = hash_voxel(salt, calls[i, 0], calls[i, 1], calls[i, 2])
                fall(after[i], liquids, settings[OPTION], displaced[i], random)
            else:
                spread(after[i], liquids, settings[LIQUID], settings[OPTION])
        needs_check[i] = _write(written, calls, i, offsets, before, after) or depends


@entry(VIEW, ROWS, ROWS, _I, MARKS, _IDS, _IDS, _BOOLS, types.FunctionType(RULE_SIGNATURE), _I, INTS, INTS)
def propose_custom(
    view: View,
    calls: Rows,
    offsets: Rows,
    salt: int,
    written: Marks,
    before: Ids,
    after: Ids,
    needs_check: NDArray[np.bool_],
    rule: Any,
    blocks: int,
    delays: NDArray[np.int64],
    cursor: NDArray[np.int64],
) -> None:
    """`propose_flow` for a game's kernel, from call `cursor[0]`. If a call raises, the cursor is past it."""
    for i in range(cursor[0], len(calls)):
        cursor[0] = i + 1
        x, y, z = calls[i, 0], calls[i, 1], calls[i, 2]
        depends = _read(view, written, calls, i, offsets, len(offsets), before[i])
        runs = before[i, len(offsets) // 2] == calls[i, BLOCK]
        for k in range(len(offsets)):
            after[i, k] = before[i, k]
            runs &= before[i, k] != UNLOADED
        if runs:
            delays[i] = rule(after[i], x, y, z, hash_voxel(salt, x, y, z))
            if delays[i] < 0 or delays[i] > MAX_STEPS:
                raise ValueError("a rule must return nothing, or a number of steps from 0 to 2**31")
        for k in range(len(offsets)):
            if after[i, k] != before[i, k] and before[i, k] < 0:
                raise ValueError("a rule wrote outside the world's bounds, where `near` holds -1")
            if after[i, k] != before[i, k] and (after[i, k] < 0 or after[i, k] >= blocks):
                raise ValueError("a rule wrote an id that is not a block's")
        needs_check[i] = _write(written, calls, i, offsets, before, after) or depends or delays[i] > 0


@inline
def _add_chunk(chunks: Rows, count: int, x: int, y: int, z: int) -> int:
    """Add a chunk to a short list unless it is there. Returns the list's length."""
    for j in range(count):
        if chunks[j, 0] == x and chunks[j, 1] == y and chunks[j, 2] == z:
            return count
    if count == len(chunks):
        return count
    chunks[count, 0], chunks[count, 1], chunks[count, 2] = x, y, z
    return count + 1


@inline
def _is_unchanged(now: Near, before: Ids, i: int) -> bool:
    same = True
    for k in range(len(now)):
        same &= now[k] == before[i, k]
    return same


@entry(VIEW, ROWS, ROWS, MARKS, _IDS, _IDS, ROWS, _BOOLS, ROWS, nogil=False)
def accept(
    view: View,
    calls: Rows,
    offsets: Rows,
    written: Marks,
    before: Ids,
    after: Ids,
    chunks: Rows,
    accepted: NDArray[np.bool_],
    writes: Rows,
) -> tuple[int, int]:
    """Check proposals until they have written to `len(chunks)` chunks.

    Each voxel that the accepted ones wrote gets a row of `writes`: `x, y, z, the id now, the new id`.
    Returns how many proposals were checked, and how many rows there are.
    """
    now = np.empty(len(offsets), np.int32)
    i, count, touched, shift = 0, 0, 0, view[2][0]
    while i < len(calls) and touched < len(chunks):
        reads = BELOW + 1 if before[i, len(offsets) - 1] == UNREAD else len(offsets)
        _read(view, written, calls, i, offsets, reads, now)
        accepted[i] = _is_unchanged(now, before, i)
        for k in range(len(offsets)):
            if accepted[i] and after[i, k] != before[i, k]:
                x, y = calls[i, 0] + offsets[k, 0], calls[i, 1] + offsets[k, 1]
                z = calls[i, 2] + offsets[k, 2]
                if written[mark_slot(written, x, y, z), 3] == UNMARKED:
                    writes[count, 0], writes[count, 1], writes[count, 2] = x, y, z
                    writes[count, 3] = before[i, k]
                    count += 1
                    touched = _add_chunk(chunks, touched, x >> shift, y >> shift, z >> shift)
                set_mark(written, x, y, z, int(np.int64(after[i, k])))
        i += 1
    for j in range(count):
        writes[j, 4] = written[mark_slot(written, writes[j, 0], writes[j, 1], writes[j, 2]), 3]
    return i, count
