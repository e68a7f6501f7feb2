"""Spreads one channel of light through the window, a level at a time and 256 voxels at once.

The voxels of level k are the open ones that are next to a brighter one and have no light yet. Only vectors
beside those that the last step reached are looked at, so the cost follows the edge of the lit area and not
the volume. A voxel that absorbs waits one step for each level that it takes, and so gets that much less.

The result is painted into *cells*: a padded cube of uint16, with the nibbles blue, green, red, sky from high
to low. Only the cells of the *box* ``lo`` to ``hi`` are written; the window's first bit lies ``MARGIN`` below
it.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import (
    bit_of,
    clear,
    get,
    low_bits,
    lowest_bit,
    put,
    shift_down,
    without_lowest,
)
from voxelecs.jit.simd import LANES, Words, chosen_fields, load, nonzero_lanes, splat, store
from voxelecs.meshing.lighting.columns import (
    BARRIERS,
    BESIDE_LAMPS,
    BRIGHTEST,
    CHANGED,
    DELAYS,
    FRESH,
    LAMP_SIDES_SHIFT,
    LAMPS,
    MARGIN,
    OPEN,
    PENDING_WRITES,
    REACH,
    REACHED,
    WINDOW,
    WINDOW_LAYER,
    WINDOW_ROW,
    Triple,
    Work,
    lamp_voxel,
    window_index,
)
from voxelecs.meshing.lighting.filters import ABSORBS, CLOSES, beside, clear_windows, mark_window

Cells = NDArray[np.uint16]

EACH_FIELD = 0x0001_0001_0001_0001
_FRESH_WORDS = 2 * LANES


@inline
def layers_of(lo: Triple, hi: Triple) -> int:
    return (MARGIN + hi[2] - lo[2] + REACH + 63) >> 6


@inline
def _cell(x: int, y: int, z: int, n: int) -> int:
    return ((x - n + 1) * (n + 2) + y - n + 1) * (n + 2) + z - n + 1


@inline
def _changed_index(x: int, layer: int, n: int) -> int:
    return CHANGED + layer * WINDOW_ROW + x - n + MARGIN


@stage
def paint_sun(work: Work, n: int, lo: Triple, hi: Triple, any_sun: bool, mask: int, cells: Cells) -> bool:
    """Sets the box's cells to the sunlight in REACHED. Returns whether an open voxel there has none.

    ``mask`` is -1 to light opaque voxels too. Up to 16 cells after each row are overwritten.
    """
    height, shade = hi[2] - lo[2], 0
    first, second = low_bits(height), low_bits(height - 64)
    for x in range(lo[0], hi[0]):
        for y in range(lo[1], hi[1]):
            at, cell = window_index(x, y, 0, n), _cell(x, y, lo[2], n)
            sun = top_sun = 0
            if any_sun:
                sun, top_sun = _from_box_floor(work, REACHED + at)
            gaps, top_gaps = _from_box_floor(work, OPEN + at)
            shade |= gaps & ~sun & first | top_gaps & ~top_sun & second
            sun &= gaps | mask
            for z in range(0, min(height, 64), 16):
                store(cells, cell + z, chosen_fields(sun >> z) & splat(BRIGHTEST * EACH_FIELD))
            if height > 64:
                store(
                    cells,
                    cell + 64,
                    chosen_fields(top_sun & (top_gaps | mask)) & splat(BRIGHTEST * EACH_FIELD),
                )
    return shade != 0


@inline
def _from_box_floor(work: Work, at: int) -> tuple[int, int]:
    upper = get(work, at + WINDOW_LAYER)
    return shift_down(get(work, at), MARGIN) | upper << (64 - MARGIN), upper >> MARGIN


@inline
def _next_to_reached(work: Work, at: int, layer: int, layers: int) -> Words:
    reached = load(work, REACHED + at)
    near = reached << 1 | reached >> 1 | load(work, REACHED + at - 1) | load(work, REACHED + at + 1)
    near |= load(work, REACHED + at - WINDOW_ROW) | load(work, REACHED + at + WINDOW_ROW)
    if layer:
        near |= load(work, REACHED + at - WINDOW_LAYER) >> 63
    elif layers > 1:
        near |= load(work, REACHED + at + WINDOW_LAYER) << 63
    return near & load(work, OPEN + at) & ~reached


@inline
def _not_barred(work: Work, at: int, layer: int, layers: int) -> Words:
    """The voxels that have a reached neighbour with no barrier between them."""
    reached, open_above = load(work, REACHED + at), ~load(work, BARRIERS + 2 * WINDOW + at)
    near = (reached & open_above) << 1 | reached >> 1 & open_above
    for barriers, step in ((BARRIERS + at, WINDOW_ROW), (BARRIERS + WINDOW + at, 1)):
        near |= load(work, REACHED + at + step) & ~load(work, barriers)
        near |= load(work, REACHED + at - step) & ~load(work, barriers - step)
    if layer:
        below = at - WINDOW_LAYER
        near |= (load(work, REACHED + below) & ~load(work, BARRIERS + 2 * WINDOW + below)) >> 63
    elif layers > 1:
        near |= load(work, REACHED + at + WINDOW_LAYER) << 63 & open_above
    return near | load(work, BESIDE_LAMPS + at)


@inline
def _count_down(work: Work, delays: int, near: Words) -> Words:
    """Takes one from the delay of each of these voxels. Returns those whose delay had already run out."""
    borrow = near
    for at in range(delays, delays + 4 * WINDOW, WINDOW):
        digit = load(work, at)
        store(work, at, digit ^ borrow)
        borrow &= ~digit
    return borrow


@inline
def _find_front(work: Work, n: int, lo: Triple, hi: Triple, level: int, filters: int, delays: int) -> int:
    """Lists in FRESH the vectors that get this level, as far out as it can still matter. Returns their end.

    A vector whose voxels still wait is listed too, so that the next step looks at it again.

    The outermost lanes read words that were never filled, but no light can get from there to the box.
    """
    layers, reach, end = layers_of(lo, hi), level - 1, FRESH
    first, last = lo[1] - reach - n + MARGIN, hi[1] + reach - n + MARGIN
    useful = low_bits((last + LANES - 1) >> 2) & ~low_bits(first >> 2)
    for layer in range(layers):
        for x in range(lo[0] - reach, hi[0] + reach):
            changed = _changed_index(x, layer, n)
            own = get(work, changed)
            active = own | own << 1 | own >> 1 | get(work, changed - 1) | get(work, changed + 1)
            active = (active | get(work, _changed_index(x, 1 - layer, n))) & useful
            slab = window_index(x, n - MARGIN, layer, n)
            while active:
                y = LANES * lowest_bit(active)
                active = without_lowest(active)
                fresh = near = _next_to_reached(work, slab + y, layer, layers)
                if filters and nonzero_lanes(near):
                    if filters & CLOSES:
                        fresh = near = near & _not_barred(work, slab + y, layer, layers)
                    if filters & ABSORBS:
                        fresh = _count_down(work, delays + slab + y, near)
                store(work, end, fresh)
                put(work, end + LANES, x | y << 8 | layer << 16)
                end += _FRESH_WORDS if nonzero_lanes(near) else 0
    return end


@inline
def _advance(work: Work, n: int, lo: Triple, hi: Triple, fresh_end: int) -> int:
    """Marks the vectors in FRESH as reached, and queues their voxels in the box as PENDING_WRITES.

    Returns the end of that list.
    """
    end = PENDING_WRITES
    for entry in range(FRESH, fresh_end, _FRESH_WORDS):
        place = get(work, entry + LANES)
        x, y, layer = place & 255, ((place >> 8) & 255) + n - MARGIN, place >> 16
        at, changed = REACHED + window_index(x, y, layer, n), _changed_index(x, layer, n)
        store(work, at, load(work, at) | load(work, entry))
        put(work, changed, get(work, changed) | 1 << ((place >> 10) & 63))
        if lo[0] <= x < hi[0]:
            floor = lo[2] - MARGIN + 64 * layer
            in_box = low_bits(hi[2] - floor) & ~low_bits(lo[2] - floor)
            for index in range(LANES):
                bits = get(work, entry + index) & in_box
                put(work, end, _cell(x, y + index, floor, n))
                put(work, end + 1, bits)
                end += 2 * ((bits != 0) & (lo[1] <= y + index) & (y + index < hi[1]))
    return end


@inline
def _paint(work: Work, end: int, value: int, cells: Cells) -> None:
    """ORs a value into the cells listed in PENDING_WRITES, 16 cells of each entry a round."""
    while end > PENDING_WRITES:
        kept = PENDING_WRITES
        for write in range(PENDING_WRITES, end, 2):
            bits = get(work, write + 1)
            skip = lowest_bit(bits)
            cell, bits = get(work, write) + skip, shift_down(bits, skip)
            store(cells, cell, load(cells, cell) | chosen_fields(bits) & splat(value * EACH_FIELD))
            put(work, kept, cell)
            put(work, kept + 1, bits & ~0xFFFF)
            kept += 2 * (bits & ~0xFFFF != 0)
        end = kept


@inline
def _light_lamp(
    work: Work, n: int, lo: Triple, hi: Triple, lamp: int, value: int, mask: int, cells: Cells
) -> None:
    x, y, z = lamp_voxel(lamp)
    height = z - lo[2] + MARGIN
    at, changed = window_index(x, y, height >> 6, n), _changed_index(x, height >> 6, n)
    bit = (1 << (height & 63)) & ~get(work, REACHED + at)
    put(work, REACHED + at, get(work, REACHED + at) | bit)
    put(work, changed, get(work, changed) | 1 << ((y - n + MARGIN) >> 2))
    in_box = (lo[0] <= x) & (x < hi[0]) & (lo[1] <= y) & (y < hi[1]) & (lo[2] <= z) & (z < hi[2])
    if in_box and bit & (get(work, OPEN + at) | mask):
        put(cells, _cell(x, y, z, n), get(cells, _cell(x, y, z, n)) | value)
    sides = lamp >> LAMP_SIDES_SHIFT
    while sides:
        a, b, c = beside(x, y, height, lowest_bit(sides))
        mark_window(work, n, BESIDE_LAMPS, a, b, c, 1)
        sides = without_lowest(sides)


@stage
def spread(
    work: Work,
    n: int,
    lo: Triple,
    hi: Triple,
    channels: int,
    lamps: int,
    filters: int,
    mask: int,
    cells: Cells,
) -> None:
    """Floods from the sunlit voxels in REACHED or, if there are ``lamps``, from that many entries of LAMPS.

    ``channels`` has the lowest bit of each nibble to paint; the lamps must agree in all of them, and so must
    the filters. ``filters`` says what those do. The DELAYS of the first channel are used up.
    """
    shift, lamp_levels = lowest_bit(channels), 0
    for lamp in range(LAMPS, LAMPS + lamps):
        lamp_levels |= 1 << ((get(work, lamp) >> shift) & 15)
    for slab in range(CHANGED - 1, CHANGED + 2 * WINDOW_ROW):
        put(work, slab, 0 if lamps else -1)
    for layer in range(layers_of(lo, hi) if lamps else 0):
        first = REACHED + window_index(lo[0] - REACH, n - MARGIN, layer, n)
        clear(work, first, (hi[0] - lo[0] + 2 * REACH) * WINDOW_ROW)
    if filters & CLOSES:
        xs, zs = (lo[0] - REACH, hi[0] + REACH), (lo[2] - MARGIN, hi[2] + REACH)
        clear_windows(work, n, BESIDE_LAMPS, 1, xs, zs)
    for level in range(BRIGHTEST if lamps else REACH, 0, -1):
        end = _find_front(work, n, lo, hi, level, filters, DELAYS + shift * WINDOW)
        if end == FRESH and lamp_levels & low_bits(level + 1) < 2:
            break
        clear(work, CHANGED, 2 * WINDOW_ROW)
        _paint(work, _advance(work, n, lo, hi, end), level * channels, cells)
        for lamp in range(LAMPS, LAMPS + lamps * bit_of(lamp_levels, level)):
            if (get(work, lamp) >> shift) & 15 == level:
                _light_lamp(work, n, lo, hi, get(work, lamp), level * channels, mask, cells)
