"""Kernels that find a step's calls, from changed voxels and from random ticks, and sort them."""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.features.block_updates.cells import (
    ANY,
    BLOCK,
    CALL_WIDTH,
    DISPLACED,
    EVENT,
    FLOW,
    INTS,
    MARKS,
    NEIGHBOUR,
    PLACED,
    RANDOM,
    ROWS,
    SELF,
    SIDES_BELOW,
    UNLOADED,
    VIEW,
    WET_FLOW,
    Rows,
    View,
    active_chunk,
    block_beside,
    block_in,
    hash_voxel,
    mark_slot,
    set_call,
    set_mark,
)
from voxelecs.jit.decorators import entry, inline

RuleTable = NDArray[np.int32]  # [event, id]: the rule's number, or NO_RULE
RULE_TABLE = types.int32[:, ::1]
NO_RULE = -1
WAITING = -2  # in place of a rule's number: the call's own chunk is not loaded
MAX_CALLS_A_CHANGE = 29  # 11 calls for each of the two flow events, 6 neighbour calls and 1 placed call
SECTION = 16  # random voxels are drawn from cubes of this size, so the chunk size makes no difference
_I = types.int64
_TILE = 5  # calls run column by column in tiles of 2**5, so that a run of them touches few chunks


@entry(VIEW, RULE_TABLE, _I, ROWS, ROWS, MARKS, ROWS, nogil=False)
def find_listeners(
    view: View,
    rule_of: RuleTable,
    events: int,
    changed: Rows,
    offsets: Rows,
    seen: NDArray[np.int32],
    out: Rows,
) -> int:
    """Write the calls that changes at some voxels cause, and return their number.

    `events` has a bit for each event to call. `offsets` is `-FLOW_OFFSETS`. A neighbour that
    is not loaded gets a call for `ANY` block.
    """
    count = 0
    for i in range(len(changed)):
        x, y, z = changed[i, 0], changed[i, 1], changed[i, 2]
        home = active_chunk(view, x, y, z)
        for k in range(len(offsets)):
            triggered = 1 << PLACED if k == SELF else 1 << NEIGHBOUR if k < SIDES_BELOW else 0
            triggered = (triggered | 1 << FLOW | 1 << WET_FLOW) & events
            block = block_beside(view, home, x, y, z, offsets, k)
            a, b, c = x + offsets[k, 0], y + offsets[k, 1], z + offsets[k, 2]
            for event in range(NEIGHBOUR, DISPLACED):
                if triggered >> event & 1 and (
                    block == UNLOADED or (block >= 0 and rule_of[event, block] >= 0)
                ):
                    called = max(int(np.int64(seen[mark_slot(seen, a, b, c), 3])), 0)
                    if not called >> event & 1:
                        set_mark(seen, a, b, c, called | 1 << event)
                        set_call(out, count, a, b, c, max(block, ANY), event)
                        count += 1
    return count


@entry(VIEW, RULE_TABLE, types.float64[::1], types.float64, _I, ROWS, ROWS)
def draw_at_random(
    view: View,
    rule_of: RuleTable,
    chances: NDArray[np.float64],
    most: float,
    salt: int,
    chunks: Rows,
    out: Rows,
) -> int:
    """Write the random ticks of some chunks to `out`, and return their number.

    `chances[rule]` is the probability that one voxel is called in this step. `most` is the largest of them.
    """
    count, shift = 0, view[2][0]
    bits = shift - 4
    for i in range(len(chunks)):
        home = active_chunk(view, chunks[i, 0] << shift, chunks[i, 1] << shift, chunks[i, 2] << shift)
        for section in range(1 << 3 * bits):
            x = (chunks[i, 0] << shift) + SECTION * (section >> 2 * bits)
            y = (chunks[i, 1] << shift) + SECTION * (section >> bits & (1 << bits) - 1)
            z = (chunks[i, 2] << shift) + SECTION * (section & (1 << bits) - 1)
            draws = np.int64(most * SECTION**3 + hash_voxel(salt, x, y, z) / 2**31)
            index = hash_voxel(salt + 1, x, y, z)
            stride = index >> 12 | 1  # odd, so no voxel is drawn twice
            for _ in range(draws):
                index += stride
                a, b, c = x + (index >> 8 & 15), y + (index >> 4 & 15), z + (index & 15)
                block = block_in(view, home, a, b, c)
                rule = rule_of[RANDOM, max(block, 0)]
                if block >= 0 and rule >= 0 and most * hash_voxel(salt + 2, a, b, c) < chances[rule] * 2**31:
                    set_call(out, count, a, b, c, block, RANDOM)
                    count += 1
    return count


@inline
def _compare(calls: Rows, rules: NDArray[np.int64], i: int, j: int) -> int:
    """Negative if call `i` runs before call `j`, and 0 if they are the same.

    A column's calls run from the bottom up, so that a stack of falling blocks moves together.
    """
    order = rules[i] - rules[j]
    for axis in range(2):
        if order == 0:
            order = (calls[i, axis] >> _TILE) - (calls[j, axis] >> _TILE)
    for field in range(CALL_WIDTH):
        if order == 0:
            order = calls[i, field] - calls[j, field]
    return int(order)


@entry(VIEW, RULE_TABLE, types.uint16[::1], ROWS, ROWS, INTS)
def sort_calls(
    view: View,
    rule_of: RuleTable,
    type_of: NDArray[np.uint16],
    calls: Rows,
    out: Rows,
    out_rules: NDArray[np.int64],
) -> int:
    """Write the calls that still apply, each once, with their rules' numbers; `calls` is overwritten.

    The order depends on nothing but the calls, which is what makes a step repeatable.
    """
    rules = np.empty(len(calls), np.int64)
    order, spare = np.empty(len(calls), np.int64), np.empty(len(calls), np.int64)
    count = 0
    for i in range(len(calls)):
        x, y, z = calls[i, 0], calls[i, 1], calls[i, 2]
        block = block_in(view, active_chunk(view, x, y, z), x, y, z)
        rules[i] = WAITING if block == UNLOADED else NO_RULE
        if block >= 0 and (calls[i, BLOCK] == ANY or type_of[calls[i, BLOCK]] == type_of[block]):
            calls[i, BLOCK], rules[i] = block, rule_of[calls[i, EVENT], block]
        if rules[i] != NO_RULE:
            order[count] = i
            count += 1
    width = 1
    while width < count:  # a merge sort, which compiles far sooner than numba's own sorts
        for start in range(0, count, 2 * width):
            middle, end = min(start + width, count), min(start + 2 * width, count)
            left, right = start, middle
            for place in range(start, end):
                if right == end or (left < middle and _compare(calls, rules, order[left], order[right]) <= 0):
                    spare[place] = order[left]
                    left += 1
                else:
                    spare[place] = order[right]
                    right += 1
        order, spare, width = spare, order, 2 * width
    kept = 0
    for place in range(count):
        i = order[place]
        if place == 0 or _compare(calls, rules, order[place - 1], i):
            set_call(out, kept, calls[i, 0], calls[i, 1], calls[i, 2], calls[i, BLOCK], calls[i, EVENT])
            out_rules[kept] = rules[i]
            kept += 1
    return kept
