"""Turns a padded cube of voxels into bit masks, with one bit for each voxel.

The *masks* are one int64 array of planes. In each, the word at ``x * ROW + y`` is the row of voxels along z
at that padded x and y, and its bit z is the voxel at unpadded z. A row and its padding need 66 bits, so masks
that neighbours read come as three planes: the one before holds each voxel's lower neighbour, and the one
after its upper one. A step along any axis is then just an offset: ``ROW``, 1 or ``PLANE``.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.mesher_simd import row_holds, row_in_filter, rows_equal
from voxelecs.jit.operations import clear, get, low_bits, lowest_bit, put, shift_down
from voxelecs.jit.simd import LANES, Words, chosen_lanes, load, splat, store, union, zero_lanes
from voxelecs.meshing.greedy.gather import HIGH, Voxels, block_at

Masks = NDArray[np.int64]
Cells = NDArray[np.uint16]

ROW = 68
PLANE = 67 * ROW
# Rows start at y = 1; this puts that word on a vector boundary.
_FIRST = LANES - 1

OPAQUE = _FIRST + PLANE  # three planes
MODELS = OPAQUE + 3 * PLANE  # three planes
SEE_THROUGH = MODELS + 2 * PLANE  # foliage, transparent and liquid cubes
SAME = SEE_THROUGH + PLANE  # for each axis: the next voxel along it has the same id
UNEVEN = SAME + 4 * PLANE  # for each axis, three planes: light differs between the two neighbours along it
SHOWN = UNEVEN + 8 * PLANE  # for each sweep: the faces to merge
WORK = SHOWN + 7 * PLANE  # four planes and a slab, for merging
MASK_WORDS = WORK + 4 * PLANE + ROW

# A *sweep* is one pass over the faces of one direction: 0 to 5 as faces are numbered, and then ROOFED, for
# the tops of liquids under opaque blocks or closed sides. No light comes from there, so those faces are
# shaded from their own layer.
ROOFED = 6
SWEEPS = 7


@inline
def mask_step(axis: int) -> int:
    return ROW if axis == 0 else 1 if axis == 1 else PLANE


@inline
def cell_step(axis: int, n: int) -> int:
    """The same step in a padded cube of cells."""
    return (n + 2) * (n + 2) if axis == 0 else n + 2 if axis == 1 else 1


@inline
def cell_index(x: int, y: int, z: int, n: int) -> int:
    """Where a padded cube holds the voxel at unpadded coordinates."""
    return ((x + 1) * (n + 2) + y + 1) * (n + 2) + z + 1


@inline
def sweep_axes(sweep: int) -> tuple[int, int, int, int]:
    """The axis of a sweep's normal, the step along it to the layer that shades it, and u and v.

    u and v are ordered so that u, v and the normal are right-handed.
    """
    if sweep == ROOFED:
        return 2, 0, 0, 1
    axis, back = sweep >> 1, sweep & 1
    return axis, 1 - 2 * back, (axis + 1 + back) % 3, (axis + 2 - back) % 3


def unit_corners(face: int) -> NDArray[np.int64]:
    """The corners (4, 3) of a face of the unit cube, in the order in which they are shaded."""
    axis, back = divmod(face, 2)
    corners = np.full((4, 3), 1 - back, np.int64)
    corners[:, (axis + 1 + back) % 3] = 0, 1, 1, 0
    corners[:, (axis + 2 - back) % 3] = 0, 0, 1, 1
    return corners


@stage
def make_id_filter(kinds: NDArray[np.uint8], greatest: int, masks: Masks) -> Words:
    """A 128-bit set, indexed by an id's low seven bits.

    A clear bit means that all such ids from 1 to `greatest` are opaque.
    """
    clear(masks, WORK, LANES)
    for block in range(1, greatest + 1):
        if get(kinds, block) != t.OPAQUE:
            word = WORK + ((block >> 3) & 1)
            put(masks, word, get(masks, word) | 1 << (8 * (block & 7) + ((block >> 4) & 7)))
    return load(masks, WORK)


@inline
def _put_three(masks: Masks, at: int, word: int, below: bool, above: bool, n: int) -> None:
    put(masks, at - PLANE, word << 1 | below)
    put(masks, at, word)
    put(masks, at + PLANE, shift_down(word, 1) | above << (n - 1))


@inline
def _holding(voxels: Voxels, start: int, block: int) -> int:
    same = row_holds(voxels, start, block)
    return same & row_holds(voxels, HIGH + start, block >> 8) if voxels.size > HIGH else same


@inline
def _narrow(masks: Masks, at: int, word: int, is_high: bool) -> None:
    put(masks, at, word & get(masks, at) if is_high else word)


@inline
def _compare_rows(voxels: Voxels, start: int, side: int, masks: Masks, first: int, is_high: bool) -> None:
    """For one byte of a slab's ids: fills SAME, and OPAQUE with the air. The high byte only clears bits."""
    for row in range(first, first + side):
        air, along_z = row_holds(voxels, start, 0), rows_equal(voxels, start, start + 1)
        along_x, along_y = (
            rows_equal(voxels, start, start + side * side),
            rows_equal(voxels, start, start + side),
        )
        _narrow(masks, OPAQUE + row, air, is_high)
        _narrow(masks, SAME + row, along_x, is_high)
        _narrow(masks, SAME + PLANE + row, along_y, is_high)
        _narrow(masks, SAME + 2 * PLANE + row, along_z, is_high)
        start += side


@stage
def _find_other_kinds(
    voxels: Voxels, x: int, n: int, kinds: NDArray[np.uint8], id_filter: Words, masks: Masks
) -> None:
    """Fills a slab of MODELS and SEE_THROUGH, while OPAQUE holds its air."""
    start, inside = x * (n + 2) * (n + 2) + 1, low_bits(n)
    for row in range(x * ROW, x * ROW + n + 2):
        to_check = row_in_filter(voxels, start, id_filter) & ~get(masks, OPAQUE + row) & inside
        see_through = models = 0
        while to_check:
            block = block_at(voxels, start + lowest_bit(to_check))
            alike = _holding(voxels, start, block) & to_check
            to_check &= ~alike
            kind = get(kinds, block)
            if kind == t.MODEL:
                models |= alike
            elif kind != t.OPAQUE:
                see_through |= alike
        put(masks, MODELS + row, models)
        put(masks, SEE_THROUGH + row, see_through)
        start += n + 2


@inline
def _put_planes(masks: Masks, at: int, words: Words, ends: Words, kind: int, n: int) -> None:
    """Fills three planes. ``ends`` has the kinds of the voxels below and above each row."""
    unlike = ends ^ splat(kind | kind << 8)
    store(masks, at - PLANE, words << 1 | zero_lanes(unlike << 56) >> 63)
    store(masks, at, words)
    store(masks, at + PLANE, words >> 1 | zero_lanes(unlike >> 8) & splat(1 << (n - 1)))


@stage
def classify(voxels: Voxels, n: int, kinds: NDArray[np.uint8], id_filter: Words, masks: Masks) -> bool:
    """Fills OPAQUE and SAME. Returns whether any block is neither air nor opaque.

    Only then are MODELS and SEE_THROUGH sure to be filled too.
    """
    side, inside = n + 2, splat(low_bits(n))
    others, may_be_mixed = splat(0), union(id_filter) != 0
    for x in range(side):
        start = x * side * side + 1
        _compare_rows(voxels, start, side, masks, x * ROW, False)
        if voxels.size > HIGH:
            _compare_rows(voxels, HIGH + start, side, masks, x * ROW, True)
        for y in range(side):
            below, above = block_at(voxels, start + y * side - 1), block_at(voxels, start + y * side + n)
            put(masks, WORK + y, get(kinds, below) | get(kinds, above) << 8)
        if may_be_mixed:
            _find_other_kinds(voxels, x, n, kinds, id_filter, masks)
        for y in range(0, side, LANES):
            row, ends = x * ROW + y, load(masks, WORK + y)
            opaque = ~load(masks, OPAQUE + row) & inside
            if may_be_mixed:
                found = load(masks, SEE_THROUGH + row) | load(masks, MODELS + row)
                opaque &= ~found
                others |= (found | ends & splat(0xFEFE)) & chosen_lanes(low_bits(side - y))
                _put_planes(masks, MODELS + row, load(masks, MODELS + row), ends, t.MODEL, n)
            _put_planes(masks, OPAQUE + row, opaque, ends, t.OPAQUE, n)
    return union(others) != 0


@stage
def mark_uneven(light: Cells, n: int, xs: tuple[int, int], ys: tuple[int, int], masks: Masks) -> None:
    """Fills UNEVEN around the faces in these ranges. ``light`` is read a slab and a row past its cube."""
    side, inside = n + 2, low_bits(n)
    for x in range(xs[0], xs[1] + 2):
        for y in range(ys[0], ys[1] + 2):
            start, at = (x * side + y) * side + 1, UNEVEN + x * ROW + y
            for step in (side * side, side):
                # No face reads across the padding's outer rows, so any answer will do there.
                first, second = max(start - step, 1), start + step
                below = get(light, first - 1) != get(light, second - 1)
                above = get(light, first + n) != get(light, second + n)
                _put_three(masks, at, ~rows_equal(light, first, second) & inside, below, above, n)
                at += 3 * PLANE
            put(masks, at, ~rows_equal(light, start - 1, start + 1))
