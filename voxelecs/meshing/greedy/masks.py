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
def make_id_filter(kinds: NDArray[np.uint8], masks: Masks) -> Words:
    """A 128-bit set, indexed by an id's low seven bits. A clear bit means that all such ids are opaque."""
    opaque = splat(0x0101_0101_0101_0101 * t.OPAQUE)
    clear(masks, WORK, 20)
    for block in range(0, t.ID_COUNT, 32):
        folded = WORK + LANES + ((block & 127) >> 3)
        store(masks, folded, load(masks, folded) | (load(kinds, block) ^ opaque))
    for block in range(128):
        if (get(masks, WORK + LANES + (block >> 3)) >> 8 * (block & 7)) & 255:
            word = WORK + ((block >> 3) & 1)
            put(masks, word, get(masks, word) | 1 << (8 * (block & 7) + (block >> 4)))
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
def _same(voxels: Voxels, start: int, step: int) -> int:
    same = rows_equal(voxels, start, start + step)
    return same & rows_equal(voxels, HIGH + start, HIGH + start + step) if voxels.size > HIGH else same


@inline
def _shift_planes(masks: Masks, at: int, ends: Words, kind: int, n: int) -> None:
    """Fills the planes around a middle one. ``ends`` has the kinds of the voxels below and above each row."""
    words, unlike = load(masks, at), ends ^ splat(kind | kind << 8)
    store(masks, at - PLANE, words << 1 | zero_lanes(unlike << 56) >> 63)
    store(masks, at + PLANE, words >> 1 | zero_lanes(unlike >> 8) & splat(1 << (n - 1)))


@stage
def classify(voxels: Voxels, n: int, kinds: NDArray[np.uint8], id_filter: Words, masks: Masks) -> bool:
    """Fills OPAQUE, MODELS, SEE_THROUGH and SAME. Returns whether any block is neither air nor opaque."""
    side, inside = n + 2, low_bits(n)
    others = splat(0)
    for x in range(side):
        start = x * side * side + 1
        for row in range(x * ROW, x * ROW + side):
            visible = ~_holding(voxels, start, 0) & inside
            to_check = row_in_filter(voxels, start, id_filter) & visible
            same = _same(voxels, start, side * side), _same(voxels, start, side), _same(voxels, start, 1)
            ends = get(kinds, block_at(voxels, start - 1)) | get(kinds, block_at(voxels, start + n)) << 8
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
            for axis in range(3):
                put(masks, SAME + axis * PLANE + row, same[axis])
            put(masks, OPAQUE + row, visible ^ see_through ^ models)
            put(masks, MODELS + row, models)
            put(masks, SEE_THROUGH + row, see_through)
            put(masks, WORK + row - x * ROW, ends)
            start += side
        for y in range(0, side, LANES):
            row, end_kinds = x * ROW + y, load(masks, WORK + y)
            _shift_planes(masks, OPAQUE + row, end_kinds, t.OPAQUE, n)
            _shift_planes(masks, MODELS + row, end_kinds, t.MODEL, n)
            found = load(masks, SEE_THROUGH + row) | load(masks, MODELS + row) | end_kinds & splat(0xFEFE)
            others |= found & chosen_lanes(low_bits(side - y))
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
