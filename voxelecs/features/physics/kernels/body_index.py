"""A spatial index of bodies' boxes: a hierarchical hash grid, which is built anew whenever it is needed.

A box belongs to the level of its longest side, and each level is for twice the size of the one before. Within
its level it is listed once, under the cell of its low corner. The cells of a level are sized by its largest
boxes, so a search looks at few cells and few boxes whatever the mix of sizes.

The cells that share a y and a z make a *line*. Lines are hashed, and the cells of one have consecutive
buckets. Entries are sorted by bucket, so the part of a line that a search needs is one run of entries.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.components import body_state as state
from voxelecs.features.physics.kernels.body_rows import ROWS, Rows, box_of, lower, read, upper, write
from voxelecs.features.physics.kernels.grid import VECTOR, Cell, wide
from voxelecs.features.physics.kernels.sweep import PROBE, TOUCH
from voxelecs.jit.decorators import entry, helper, inline, stage
from voxelecs.jit.vectors import Vector, added, minus

Integers = NDArray[np.int64]
INTEGERS, TABLE = types.int64[::1], types.int64[:, ::1]

# What an index holds: every body's box; the space that each swept in its last step; the same, with a margin,
# for the solid ones.
BOXES, SWEPT, SWEPT_SOLIDS = range(3)
# Solid bodies within twice this of each other pass on a push in the same step. More finds more pairs.
MARGIN = 1 / 32

LEVELS = 15
_SMALLEST = 3 / 128  # the longest side in level 0. This keeps the usual sizes, 1 and 2, off a level's limit.
_HASH_Y, _HASH_Z = 0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F

LO, HI = 0, 3  # the columns of `boxes`, three each
ROW, _LINE, _BUCKET = range(3)  # of `entries`
_LEAST, _MOST, _REACH, _SCALE = range(0, 12, 3)  # of `extents`: low corners, longest sides, 1 / cell size
# Of `levels`: its entries, its buckets, and the highest level up to this one that has entries, or -1.
FIRST, END, _OFFSET, _MASK, _USED = range(5)


class Index(NamedTuple):
    """The arrays of an index.

    Attributes:
        boxes: Each entry's box. The second half is used only while building.
        entries: Each entry's row of the bodies, and its line. Likewise.
        starts: Each bucket's first entry.
        extents: Where each level's boxes lie, and how large they are.
        levels: Which entries and buckets each level has.
    """

    boxes: Rows
    entries: Integers
    starts: Integers
    extents: Rows
    levels: Integers


INDEX = types.NamedTuple((ROWS, TABLE, INTEGERS, ROWS, TABLE), Index)


def make_index(capacity: int) -> Index:
    """An index with room for so many bodies. Build it before searching it."""
    return Index(
        np.empty((2 * capacity, 6)),
        np.empty((2 * capacity, 3), np.int64),
        np.empty(4 * capacity + 2, np.int64),
        np.empty((LEVELS, 12)),
        np.zeros((LEVELS, 5), np.int64),
    )


@inline
def entry_count(index: Index) -> int:
    return wide(index.levels[LEVELS - 1, END])


@inline
def _cell(index: Index, level: int, corner: Vector) -> Cell:
    x, y, z = minus(corner, read(index.extents, level, _LEAST))
    scale = read(index.extents, level, _SCALE)
    return wide(x * scale[0]), wide(y * scale[1]), wide(z * scale[2])


@inline
def _line(y: int, z: int) -> int:
    return y * _HASH_Y + z * _HASH_Z


@inline
def _bucket(index: Index, level: int, line: int, x: int) -> int:
    return wide(index.levels[level, _OFFSET] + (((line >> 36) + x) & index.levels[level, _MASK]))


@inline
def _listed_box(rows: Rows, i: int, holds: int) -> tuple[Vector, Vector]:
    lo, hi = box_of(rows, i, state.POSITION)
    if holds == BOXES:
        return lo, hi
    back = minus(read(rows, i, state.PREVIOUS), read(rows, i, state.POSITION))
    margin = PROBE if holds == SWEPT else min(MARGIN, rows[i, state.WIDTH] / 4)
    around = (margin, margin, margin)
    return minus(lower(lo, added(lo, back)), around), added(upper(hi, added(hi, back)), around)


@inline
def _measure(index: Index, rows: Rows, holds: int) -> int:
    """Put the boxes in the second half, each with its level in place of a bucket, and size up the levels."""
    boxes, entries, extents, levels = index.boxes, index.entries, index.extents, index.levels
    for level in range(LEVELS):
        levels[level, END] = 0
        write(extents, level, _LEAST, (math.inf, math.inf, math.inf))
        write(extents, level, _MOST, (-math.inf, -math.inf, -math.inf))
        write(extents, level, _REACH, (0.0, 0.0, 0.0))
    end = len(boxes) // 2
    for i in range(len(rows)):
        if holds != SWEPT_SOLIDS or rows[i, state.SOLID]:
            lo, hi = _listed_box(rows, i, holds)
            size = added(minus(hi, lo), (TOUCH, TOUCH, TOUCH))
            level, limit = 0, _SMALLEST
            while limit < max(size[0], max(size[1], size[2])) and level < LEVELS - 1:
                level, limit = level + 1, 2 * limit
            write(boxes, end, LO, lo)
            write(boxes, end, HI, hi)
            entries[end, ROW], entries[end, _BUCKET] = i, level
            levels[level, END] += 1
            write(extents, level, _LEAST, lower(read(extents, level, _LEAST), lo))
            write(extents, level, _MOST, upper(read(extents, level, _MOST), lo))
            write(extents, level, _REACH, upper(read(extents, level, _REACH), size))
            end += 1
    return end


@inline
def _share_out(index: Index) -> int:
    """Give each level its entries, its buckets and its cell size. Returns the number of buckets."""
    levels, first, offset, used = index.levels, 0, 0, -1
    for level in range(LEVELS):
        count, buckets = levels[level, END], wide(levels[level, END] > 0)
        while buckets < 2 * count:
            buckets *= 2
        levels[level, FIRST], levels[level, END] = first, first + count
        levels[level, _OFFSET], levels[level, _MASK] = offset, buckets - 1
        levels[level, _USED] = used = level if count else used
        x, y, z = read(index.extents, level, _REACH)
        write(index.extents, level, _SCALE, (1 / x, 0.5 / y, 0.5 / z))  # a box then meets at most four lines
        first, offset = first + count, offset + buckets
    return offset


@entry(INDEX, ROWS, types.int64, nogil=False)
def build_index(index: Index, rows: Rows, holds: int) -> int:
    """Fill an index that has room for all the rows. Returns the number of entries."""
    boxes, entries, starts = index.boxes, index.entries, index.starts
    unsorted, end = len(boxes) // 2, _measure(index, rows, holds)
    buckets = _share_out(index)
    for bucket in range(buckets + 1):
        starts[bucket] = 0
    for i in range(unsorted, end):
        level = entries[i, _BUCKET]
        x, y, z = _cell(index, level, read(boxes, i, LO))
        entries[i, _LINE], entries[i, _BUCKET] = _line(y, z), _bucket(index, level, _line(y, z), x)
        starts[entries[i, _BUCKET]] += 1
    for bucket in range(buckets):
        starts[bucket + 1] += starts[bucket]
    for i in range(end - 1, unsorted - 1, -1):
        starts[entries[i, _BUCKET]] -= 1
        place = starts[entries[i, _BUCKET]]
        entries[place, ROW], entries[place, _LINE] = entries[i, ROW], entries[i, _LINE]
        write(boxes, place, LO, read(boxes, i, LO))
        write(boxes, place, HI, read(boxes, i, HI))
    return end - unsorted


@inline
def _meets(boxes: Rows, i: int, lo: Vector, hi: Vector) -> bool:
    """With no branch, since none could be predicted."""
    on_x = (boxes[i, LO] <= hi[0]) & (boxes[i, HI] >= lo[0])
    on_y = (boxes[i, LO + 1] <= hi[1]) & (boxes[i, HI + 1] >= lo[1])
    return bool(on_x & on_y & (boxes[i, LO + 2] <= hi[2]) & (boxes[i, HI + 2] >= lo[2]))


@inline
def _search_level(
    index: Index, level: int, lo: Vector, hi: Vector, least: int, found: Integers, count: int
) -> int:
    boxes, entries, starts, levels = index.boxes, index.entries, index.starts, index.levels
    low = upper(minus(lo, read(index.extents, level, _REACH)), read(index.extents, level, _LEAST))
    high = lower(hi, read(index.extents, level, _MOST))
    if low[0] > high[0] or low[1] > high[1] or low[2] > high[2]:
        return count
    (x0, y0, z0), (x1, y1, z1) = _cell(index, level, low), _cell(index, level, high)
    first, end = levels[level, FIRST], levels[level, END]
    if (y1 - y0 + 1.0) * (z1 - z0 + 1.0) * (x1 - x0 + 2.0) > end - first:  # more cells than boxes
        for i in range(max(first, least), end):
            found[count] = i
            count += wide(_meets(boxes, i, lo, hi))
            if count == len(found):
                break
        return count
    for z in range(z0, z1 + 1):
        for y in range(y0, y1 + 1):
            line = _line(y, z)
            left, right = _bucket(index, level, line, x0), _bucket(index, level, line, x1)
            start, stop = starts[left], starts[right + 1]
            for run in range(1 + wide(right < left)):  # a line may go on at the level's first bucket
                for i in range(
                    max(first if run else start, least), end if right < left and not run else stop
                ):
                    found[count] = i
                    count += wide(_meets(boxes, i, lo, hi) & (entries[i, _LINE] == line))
                    if count == len(found):
                        return count
    return count


@stage
def search(index: Index, lo: Vector, hi: Vector, least: int, found: Integers) -> int:
    """List the entries from `least` on whose boxes meet or touch a box. Returns how many.

    Higher levels come first. It stops when `found`, which must not be empty, is full.
    """
    count, level = 0, wide(index.levels[LEVELS - 1, _USED])
    while level >= 0 and index.levels[level, END] > least and count < len(found):
        count = _search_level(index, level, lo, hi, least, found, count)
        level = wide(index.levels[level - 1, _USED]) if level else -1
    return count


@helper
def bounds(index: Index) -> tuple[Vector, Vector]:
    """A box around all the entries."""
    lo, hi = (math.inf, math.inf, math.inf), (-math.inf, -math.inf, -math.inf)
    for level in range(LEVELS):
        lo = lower(lo, read(index.extents, level, _LEAST))
        hi = upper(hi, added(read(index.extents, level, _MOST), read(index.extents, level, _REACH)))
    return lo, hi


@entry(INDEX, VECTOR, VECTOR, INTEGERS, nogil=False)
def find_rows(index: Index, lo: Vector, hi: Vector, found: Integers) -> int:
    """`search`, giving the bodies' rows."""
    count = search(index, lo, hi, 0, found)
    for i in range(count):
        found[i] = index.entries[found[i], ROW]
    return count
