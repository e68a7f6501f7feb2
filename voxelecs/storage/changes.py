"""Kernels that change a packed chunk in place, without unpacking it."""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.bits import ALL, NONE, ONE, address_of, ids_at, leading_zeros, trailing_zeros, words_at
from voxelecs.jit.decorators import entry, inline
from voxelecs.storage import planes
from voxelecs.storage.palette_chunk import TRIPLE, Triple
from voxelecs.storage.planes import BITS, COUNT, PALETTE, header, is_packed, palette_of, planes_of

NEEDS_COPY = -1
_I = types.int64


@inline
def _position_for(handle: int, block: int) -> int:
    """The block's palette position, added if need be; -1 if the palette is full."""
    palette, count = palette_of(handle)
    for position in range(count):
        if palette[position] == block:
            return position
    if count == 1 << header(handle, BITS):
        return -1
    palette[count] = block
    words_at(handle)[COUNT] = count + 1
    return count


@inline
def _paint(handle: int, row: int, mask: np.uint64, position: int) -> None:
    words = planes_of(handle, row)
    for plane in range(header(handle, BITS)):
        words[plane] = (words[plane] & ~mask) | (mask & np.uint64(-((position >> plane) & 1)))


@entry(_I, _I, _I, nogil=False)
def copy_with_room(handle: int, n: int, block: int) -> NDArray[np.uint64]:
    """A copy of any chunk, in packed form, whose palette lists `block`."""
    rows = (n * n * n) >> 6
    if not is_packed(handle):
        words = planes.new_words(1, rows)
        ids_at(address_of(words) + 8 * PALETTE)[0] = handle
    else:
        palette, count = palette_of(handle)
        lacking = 1
        for position in range(count):
            if palette[position] == block:
                lacking = 0
        words = planes.new_words(count + lacking, rows)
        words[COUNT] = count
        copy = address_of(words)
        for position in range(count):
            ids_at(copy + 8 * PALETTE)[position] = palette[position]
        bits, new_bits = header(handle, BITS), header(copy, BITS)
        source, target = planes_of(handle, 0), planes_of(copy, 0)
        for row in range(rows):
            for plane in range(min(bits, new_bits)):
                target[row * new_bits + plane] = source[row * bits + plane]
    _position_for(address_of(words), block)
    return words


@entry(_I, _I, _I, types.boolean, nogil=False)
def set_voxel(handle: int, index: int, block: int, writable: bool) -> int:
    """Return the id that was there, or `NEEDS_COPY` if the chunk differs and cannot be changed in place."""
    old = planes.voxel_at(handle, index)
    if old != block:
        position = _position_for(handle, block) if writable else -1
        if position < 0:
            return NEEDS_COPY
        _paint(handle, index >> 6, ONE << np.uint64(index & 63), position)
    return old


@entry(_I, _I, TRIPLE, TRIPLE, _I, nogil=False)
def fill_box(handle: int, n: int, lo: Triple, hi: Triple, block: int) -> tuple[int, int, int, int, int, int]:
    """Fill a box of a chunk from `copy_with_room`. Returns the box that changed; its hi is 0 if none did."""
    position, bits = _position_for(handle, block), header(handle, BITS)
    run = (ALL >> np.uint64(64 - (hi[2] - lo[2]))) << np.uint64(lo[2])
    x0, y0, x1, y1, heights = n, n, 0, 0, NONE
    for x in range(lo[0], hi[0]):
        for y in range(lo[1], hi[1]):
            index = (x * n + y) * n
            row, offset = index >> 6, np.uint64(index & 63)
            changed = (run << offset) & ~planes.holding(planes_of(handle, row), bits, position)
            if changed:
                _paint(handle, row, changed, position)
                x0, y0, x1, y1 = min(x0, x), min(y0, y), x + 1, max(y1, y + 1)
                heights |= changed >> offset
    return x0, y0, trailing_zeros(heights), x1, y1, 64 - leading_zeros(heights)
