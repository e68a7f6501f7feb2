"""Reads a bit for each voxel out of packed chunks, and lays out the memory in which light is worked out.

Coordinates here run from 0 to 3n across a neighbourhood of 27 chunks. A *column* is one chunk's n voxels
along z, as the low bits of a word. Light spreads in a *window*: one or two layers of words that hold 64
voxels along z each, whatever chunks those belong to, and that reach ``MARGIN`` beyond the middle chunk in x
and y.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import bit_of, get, low_bits, prefetch, put, shift_down
from voxelecs.jit.simd import (
    LANES,
    Words,
    bit_of_lanes,
    lane,
    load,
    load_at,
    load_spaced,
    shifted,
    splat,
    store,
    union,
)
from voxelecs.storage.planes import BITS, START, header, is_packed, palette_of

Work = NDArray[np.int64]
Triple = tuple[int, int, int]
Range = tuple[int, int]

BRIGHTEST = 15
REACH = BRIGHTEST - 1  # how many voxels the brightest light travels
MARGIN = 16

COLUMN_ROW = 3 * 64 + LANES
COLUMN_LAYER = 3 * 64 * COLUMN_ROW
SLABS = 64 + 2 * MARGIN
WINDOW_ROW = SLABS + LANES
WINDOW_LAYER = (SLABS + 1) * WINDOW_ROW
WINDOW = 2 * WINDOW_LAYER

# The parts of the work array.
FLOOD_ADDRESS, FOUND = 0, 1  # where `flood_box` is, and its result
_PATTERNS = 8
_ROWS = _PATTERNS + 8 * 128
COLUMNS = _ROWS + 64
ONE_CHUNK_WORDS = COLUMNS + 64 * COLUMN_ROW  # all that `read_columns` needs for one chunk
SUN = COLUMNS + 3 * COLUMN_LAYER  # columns again, for planets
OPEN = SUN + 3 * COLUMN_LAYER  # a window: the voxels that are not opaque
REACHED = OPEN + 2 * WINDOW_LAYER  # a window: the voxels that have their light
CHANGED = (
    REACHED + 2 * WINDOW_LAYER + LANES
)  # for each layer and x, a bit for each vector that was just reached
FRESH = CHANGED + 2 * WINDOW_ROW  # the vectors that one step reaches, each followed by its place
PENDING_WRITES = FRESH + 2 * WINDOW_LAYER * 2  # pairs of a cell and the bits from there on to be painted
LAMPS = PENDING_WRITES + 2 * WINDOW_LAYER * 2
# The rest is touched only near filters; see `filters`.
FILTER_COLUMNS = LAMPS + SLABS**3  # one chunk's columns
RUNS = FILTER_COLUMNS + 64 * COLUMN_ROW
BARRIERS = RUNS + 3 * 64 * 64  # for each axis, a window: light cannot cross to the next voxel along it
BESIDE_LAMPS = BARRIERS + 3 * WINDOW  # a window: a lamp shines on the voxel through a barrier of its own
DELAYS = BESIDE_LAMPS + WINDOW  # for each channel, four windows: the bits of the levels that a voxel absorbs
WORK_WORDS = DELAYS + 16 * WINDOW

# An entry of LAMPS:
#
#     byte   5       4   3   2   1 0
#          | sides | z | y | x | levels, laid out as a cell |
#
# `sides` has a bit for each side of the lamp through which it shines in spite of a barrier.
LAMP_SIDES_SHIFT = 40


@inline
def lamp_word(x: int, y: int, z: int, levels: int) -> int:
    return levels | x << 16 | y << 24 | z << 32


@inline
def lamp_voxel(lamp: int) -> Triple:
    return (lamp >> 16) & 255, (lamp >> 24) & 255, (lamp >> 32) & 255


@inline
def moved(word: int, count: int) -> int:
    """A word moved up by any count, or down by a negative one."""
    return lane(shifted(splat(word), count), 0)


@inline
def column_index(x: int, y: int, layer: int) -> int:
    return layer * COLUMN_LAYER + x * COLUMN_ROW + y


@inline
def window_index(x: int, y: int, layer: int, n: int) -> int:
    return layer * WINDOW_LAYER + (x - n + MARGIN) * WINDOW_ROW + y - n + MARGIN


@inline
def part_in(chunk: int, span: Range, n: int) -> Range:
    """The part of a range that lies in chunk 0, 1 or 2 of an axis, in that chunk's coordinates."""
    return max(span[0] - chunk * n, 0), min(span[1] - chunk * n, n)


@inline
def _list_patterns(handle: int, flags: NDArray[np.uint8], bit: int, work: Work) -> tuple[int, bool]:
    """Counts the palette entries with the flag, or those without if fewer. True means those without.

    For each of those entries it lists eight words that, XORed with the bit planes, leave all ones where a
    voxel has that entry. If the chunk has fewer than eight planes, its last one is repeated.
    """
    if not is_packed(handle):
        return 0, get(flags, max(handle, 0)) & bit != 0
    palette, length = palette_of(handle)
    flagged = 0
    for position in range(length):
        flagged += get(flags, palette[position]) & bit != 0
    inverted, count, bits = 2 * flagged > length, 0, header(handle, BITS)
    for position in range(length):
        if (get(flags, palette[position]) & bit != 0) != inverted:
            for plane in range(8 if bits <= 8 else 0):
                put(work, _PATTERNS + 8 * count + plane, bit_of(position, min(plane, bits - 1)) - 1)
            count += 1
    return count, inverted


@inline
def position_at(rows: int, bits: int, index: int) -> int:
    """The palette position of a voxel, given the address of a chunk's rows."""
    end, position = rows + 8 * bits * ((index >> 6) + 1), 0
    # Read four planes at a time, starting from the last, so that any over-read lies before the row and still
    # inside the chunk's memory.
    for group in range((bits + 3) >> 2):
        position = position << 4 | bit_of_lanes(load_at(end - 32 * group - 32), index & 63)
    return position >> (-bits & 3)


@inline
def _four_planes(address: int, bits: int, first: int) -> tuple[Words, Words, Words, Words]:
    last, spacing = address + 8 * bits - 8, 8 * bits
    address += 8 * first
    return (
        load_spaced(address, spacing),
        load_spaced(min(address + 8, last), spacing),
        load_spaced(min(address + 16, last), spacing),
        load_spaced(min(address + 24, last), spacing),
    )


@inline
def _fitting(planes: tuple[Words, Words, Words, Words], work: Work, pattern: int) -> Words:
    a, b, c, d = planes
    fits = (a ^ splat(get(work, pattern))) & (b ^ splat(get(work, pattern + 1)))
    return fits & (c ^ splat(get(work, pattern + 2))) & (d ^ splat(get(work, pattern + 3)))


@inline
def _matching(address: int, bits: int, patterns: int, work: Work) -> Words:
    """The voxels of four rows that match any listed pattern."""
    low = _four_planes(address, bits, 0)
    high = _four_planes(address, bits, 4) if bits > 4 else low
    found = splat(0)
    for index in range(patterns):
        fits = _fitting(low, work, _PATTERNS + 8 * index)
        found |= fits & _fitting(high, work, _PATTERNS + 8 * index + 4) if bits > 4 else fits
    return found


@stage
def read_columns(
    handle: int, n: int, flags: NDArray[np.uint8], bit: int, xs: Range, ys: Range, work: Work, at: int
) -> None:
    """Writes ``flags[id] & bit`` for at least these of a chunk's columns. Column (0, 0) goes to ``at``."""
    patterns, inverted = _list_patterns(handle, flags, bit, work)
    if patterns == 0:
        for x in range(xs[0], xs[1]):
            for y in range(ys[0] & -LANES, ys[1], LANES):
                store(work, at + x * COLUMN_ROW + y, splat(low_bits(n) if inverted else 0))
        return
    bits, rows = header(handle, BITS), handle + 8 * header(handle, START)
    first, last = (ys[0] * n >> 6) & -LANES, (ys[1] * n + 63) >> 6
    for x in range(xs[0], xs[1]):
        slab = x * n * n >> 6
        target = at + x * COLUMN_ROW if n == 64 else _ROWS
        if bits <= 8:
            for row in range(first, last, LANES):
                for line in range(0, 32 * bits, 64):  # the same rows, two slabs on
                    prefetch(rows + 8 * bits * (slab + (n * n >> 5) + row) + line)
                found = _matching(rows + 8 * bits * (slab + row), bits, patterns, work)
                store(work, target + row, ~found if inverted else found)
        else:
            for row in range(first, last):
                word = 0
                for z in range(64):
                    block = palette_of(handle)[0][position_at(rows, bits, (slab + row) * 64 + z)]
                    word |= (get(flags, block) & bit != 0) << z
                put(work, target + row, word)
        if n < 64:  # a row holds several columns
            for y in range(ys[0], ys[1]):
                column = shift_down(get(work, _ROWS + (y * n >> 6)), y * n & 63) & low_bits(n)
                put(work, at + x * COLUMN_ROW + y, column)


@stage
def fill_window(
    work: Work, n: int, source: int, target: int, xs: Range, ys: Range, zs: Range, flip: int
) -> int:
    """Cuts the range ``zs`` out of columns, XORed with ``flip``. Returns the OR of all that it wrote."""
    written, column = splat(0), splat(low_bits(n))
    for layer in range((zs[1] - zs[0] + 63) >> 6):
        start = zs[0] + 64 * layer
        # The first two bits are out of reach, and may lie below the neighbourhood.
        kept = splat(low_bits(zs[1] - start) & (-1 if layer else -1 << (MARGIN - REACH)))
        for x in range(xs[0], xs[1]):
            for y in range(ys[0], ys[1], LANES):
                at = source + column_index(x, y, 0)
                words = splat(0)
                for chunk in range(3):  # columns outside the range were not read, and may hold anything
                    words |= shifted(load(work, at + chunk * COLUMN_LAYER) & column, chunk * n - start)
                words = (words ^ splat(flip)) & kept
                store(work, target + window_index(x, y, layer, n), words)
                written |= words
    return union(written)
