"""Which bodies meet in a step: pairs of solid ones, and sensors with any."""

from __future__ import annotations

import math

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.components import body_state as state
from voxelecs.features.physics.kernels import body_index
from voxelecs.features.physics.kernels.body_index import (
    INDEX,
    INTEGERS,
    ROW,
    TABLE,
    Index,
    Integers,
    entry_count,
    search,
)
from voxelecs.features.physics.kernels.body_rows import (
    ROWS,
    Rows,
    box_of,
    greater,
    is_wary,
    lesser,
    lower,
    motion_of,
    read,
    up_of,
    write,
)
from voxelecs.features.physics.kernels.grid import along, pick, replaced, sign_of, wide
from voxelecs.features.physics.kernels.sweep import PROBE, TOUCH
from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.jit.vectors import Vector, added, minus, scaled

Indices = NDArray[np.uint32]
INDICES = types.uint32[:, ::1]

# The columns of `solids`, which has a row for each entry of the index. Three each: its box before the step,
# the motion that it made among the blocks, and how far it is pushed out of bodies that it already overlaps.
LO, HI, MOTION, PUSH = range(0, 12, 3)
(
    UP,
    MASS,  # infinite while it waits
    IS_CAREFUL,
    IS_WARY_RIDER,  # whether it is careful and stands on a body
    HAS_STEPPED_UP,
    LEAST,  # `contacts` puts the limits of a wary rider's motion in these two
    MOST,
    SOLID_COLUMNS,
) = range(12, 20)
# The columns of `pairs`: two entries, the axis on which they collide, and two that `contacts` fills.
FIRST, SECOND, AXIS, CHOSEN, NEXT, PAIR_COLUMNS = range(6)
ANY_AXIS, NO_AXIS = 3, 4
SENSOR, OTHER, LASTS = range(3)  # the columns of `overlaps`: two rows, and whether they still overlap

# Without these limits, a heap of bodies at one point would need time and memory for every two of them.
_MAX_OVERLAPS = 16  # the most that one body's search pushes apart
_HEAP_SAMPLE = 64  # a body in or beside a heap looks at only so many others
_HEAP_OVERLAPS = 4  # they are a heap if so many of them overlap it, or the one listed before them


@inline
def _least(vector: Vector) -> float:
    return lesser(vector[0], lesser(vector[1], vector[2]))


@inline
def meeting(lo: Vector, hi: Vector, motion: Vector, low: Vector, high: Vector, skin: float) -> int:
    """The axis on which a moving box comes to overlap another by more than `skin`.

    It is `ANY_AXIS` if they overlap from the start, and `NO_AXIS` if they never do.
    """
    enter, leave, met = 0.0, 1.0, ANY_AXIS
    for axis in range(3):
        near, far = pick(low, axis) - pick(hi, axis) + skin, pick(high, axis) - pick(lo, axis) - skin
        speed = pick(motion, axis)
        if speed == 0:
            leave = leave if near < 0 < far else -1.0
            continue
        first, last = lesser(near / speed, far / speed), greater(near / speed, far / speed)
        if first >= enter:
            enter, met = first, axis
        leave = lesser(leave, last)
    return met if enter < leave else NO_AXIS


@inline
def _side(solids: Rows, a: int, b: int, axis: int, i: int, j: int) -> float:
    """1 if entry `b` lies above `a` on an axis, or else -1. A hash of their rows decides a tie."""
    offset = solids[b, LO + axis] + solids[b, HI + axis] - solids[a, LO + axis] - solids[a, HI + axis]
    if offset == 0:
        offset = (j + 1) * (0.7548776662 + 0.2 * axis) % 1 - (i + 1) * (0.7548776662 + 0.2 * axis) % 1
    return 1.0 if offset > 0 else -1.0


@helper
def _push_apart(rows: Rows, solids: Rows, a: int, b: int, i: int, j: int, depths: Vector) -> int:
    """Add to the `PUSH` of two entries that overlap. Returns the axis on which they must go no deeper."""
    upright = up_of(rows, i) >> 1
    first, second = int(upright == 0), 2 - int(upright == 2)
    if pick(depths, second) < pick(depths, first) or (
        pick(depths, first) == pick(depths, second) and (i ^ j) & 1
    ):
        first, second = second, first
    depth, sunk = pick(depths, first), pick(depths, upright)
    # Without the push along the second axis, two bodies would stay wedged across a corridor.
    push = replaced(along(first, depth), second, depth / 2)
    if sunk < lesser(depth, lesser(rows[i, state.HEIGHT], rows[j, state.HEIGHT]) / 2):
        first, push = upright, along(upright, sunk)
    mine, theirs = 1 / solids[a, MASS], 1 / solids[b, MASS]
    if mine + theirs > 0:
        for axis in range(3):
            length = pick(push, axis) * _side(solids, a, b, axis, i, j) / (mine + theirs)
            solids[a, PUSH + axis] -= length * mine
            solids[b, PUSH + axis] += length * theirs
    return first


@inline
def _axis_of(solids: Rows, a: int, b: int) -> int:
    """The axis on which two entries that do not overlap may collide.

    Contacts are settled one axis after another, as if bodies moved that way. That lets them slide over each
    other's edges, but is too far from the truth for a long diagonal motion.
    """
    motion = minus(read(solids, a, MOTION), read(solids, b, MOTION))
    x, y, z = abs(motion[0]), abs(motion[1]), abs(motion[2])
    lo, hi, low, high = read(solids, a, LO), read(solids, a, HI), read(solids, b, LO), read(solids, b, HI)
    sizes = added(minus(hi, lo), minus(high, low))
    if greater(lesser(x, y), lesser(greater(x, y), z)) < _least(sizes) / 4:
        return ANY_AXIS
    return meeting(lo, hi, motion, low, high, PROBE)


@inline
def _describe(rows: Rows, i: int, solids: Rows, a: int) -> None:
    (lo, hi), motion, up = box_of(rows, i, state.PREVIOUS), motion_of(rows, i), up_of(rows, i)
    write(solids, a, LO, lo)
    write(solids, a, HI, hi)
    write(solids, a, MOTION, motion)
    write(solids, a, PUSH, (0.0, 0.0, 0.0))
    solids[a, UP], solids[a, IS_CAREFUL] = up, rows[i, state.CAREFUL]
    solids[a, MASS] = math.inf if rows[i, state.WAITING] else rows[i, state.MASS]
    solids[a, IS_WARY_RIDER] = rows[i, state.CARRIER] == state.A_BODY and is_wary(rows, i)
    is_on_land = rows[i, state.ON_GROUND] != 0 and rows[i, state.CARRIER] == state.LAND
    solids[a, HAS_STEPPED_UP] = is_on_land and pick(motion, up >> 1) * sign_of(up) > PROBE


@inline
def _depths(solids: Rows, a: int, b: int) -> Vector:
    """How far two entries overlap on each axis before the step. A gap is negative."""
    return lower(
        minus(read(solids, a, HI), read(solids, b, LO)), minus(read(solids, b, HI), read(solids, a, LO))
    )


@inline
def _neighbours(index: Index, solids: Rows, a: int, found: Integers) -> int:
    """List the later entries that one may meet or, in a heap, a sample of them. Returns how many."""
    lo, hi = read(index.boxes, a, body_index.LO), read(index.boxes, a, body_index.HI)
    count = search(index, lo, hi, a + 1, found[:_HEAP_SAMPLE])
    if count < _HEAP_SAMPLE:
        return count
    overlaps = 0
    for k in range(1, count):
        b, before = found[k], found[k - 1]
        overlaps += int(greater(_least(_depths(solids, a, b)), _least(_depths(solids, before, b))) > PROBE)
    return count if overlaps >= _HEAP_OVERLAPS else search(index, lo, hi, a + 1, found)


@entry(INDEX, ROWS, ROWS, INTEGERS, INDICES, nogil=False)
def find_pairs(index: Index, rows: Rows, solids: Rows, found: Integers, pairs: Indices) -> int:
    """Fill `solids` and `pairs` from an index of `SWEPT_SOLIDS`. Returns how many pairs there are.

    That may be more than fit.
    """
    entries, count = index.entries, 0
    for a in range(entry_count(index)):
        _describe(rows, entries[a, ROW], solids, a)
    for a in range(entry_count(index)):
        overlaps = 0
        for k in range(_neighbours(index, solids, a, found)):
            b = found[k]
            depths = _depths(solids, a, b)
            if _least(depths) <= PROBE:
                is_level = abs(pick(depths, wide(solids[a, UP]) >> 1)) <= PROBE  # with the other's top
                axis = ANY_AXIS if is_level else _axis_of(solids, a, b)
            elif overlaps < _MAX_OVERLAPS:
                axis = _push_apart(rows, solids, a, b, entries[a, ROW], entries[b, ROW], depths)
                overlaps += 1
            else:
                continue
            if count < len(pairs):
                pairs[count, FIRST], pairs[count, SECOND], pairs[count, AXIS] = a, b, axis
            count += int(axis != NO_AXIS)
    return count


@entry(INDEX, ROWS, types.boolean, INTEGERS, TABLE, nogil=False)
def find_overlaps(index: Index, rows: Rows, swept: bool, found: Integers, overlaps: Integers) -> int:
    """List what each sensor overlaps, from an index of `SWEPT`. Returns how many, even if they do not fit.

    With `swept`, the bodies that it overlapped at any time in the last step are listed too.
    """
    count = 0
    for a in range(entry_count(index)):
        i = index.entries[a, ROW]
        if not rows[i, state.SENSOR]:
            continue
        lo, hi = box_of(rows, i, state.POSITION)
        around = read(index.boxes, a, body_index.LO), read(index.boxes, a, body_index.HI)
        for k in range(search(index, around[0], around[1], 0, found)):
            j = index.entries[found[k], ROW]
            low, high = box_of(rows, j, state.POSITION)
            # Two solid bodies cannot overlap, so for them touching counts.
            skin = -PROBE if rows[i, state.SOLID] and rows[j, state.SOLID] else TOUCH
            back = scaled(minus(motion_of(rows, j), motion_of(rows, i)), 1.0 if swept else 0.0)
            if i != j and meeting(lo, hi, back, low, high, skin) != NO_AXIS:
                if count < len(overlaps):
                    depths = lower(minus(hi, low), minus(high, lo))
                    overlaps[count, SENSOR], overlaps[count, OTHER] = i, j
                    overlaps[count, LASTS] = _least(depths) > skin
                count += 1
    return count
