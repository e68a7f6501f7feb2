"""Brings a chunk and its padding into the form that the mesher reads.

*Voxels* are a padded cube of the ids' low bytes. Only if some id needs it, a cube of their high bytes follows
at ``HIGH``; the array's length says whether. Most worlds thus move and compare half as much memory.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.mesher_simd import bits_as_bytes, equal_bytes, load_bytes_of, look_up, store_half
from voxelecs.jit.operations import get, prefetch, put, word_at
from voxelecs.jit.simd import Words, lane, load, max_fields, splat, store
from voxelecs.meshing.lighting.columns import position_at
from voxelecs.storage.planes import BITS, LAST_ID, START, header, palette_of

Voxels = NDArray[np.uint8]

# Rows are read 64 wide, and compared with the next slab's, so a cube has that much room after it.
HIGH = 67 * 66 * 66 + 132
_PALETTE = 2 * HIGH
VOXEL_BYTES = _PALETTE + 256 + 32

_EACH_BYTE = 0x0101_0101_0101_0101


@inline
def block_at(voxels: Voxels, cell: int) -> int:
    if voxels.size > HIGH:
        return get(voxels, cell) | get(voxels, HIGH + cell) << 8
    return get(voxels, cell)


@inline
def greatest_listed(handles: NDArray[np.int64]) -> int:
    """The greatest id in any of the chunks' palettes."""
    greatest = 0
    for index in range(handles.size):
        handle = get(handles, index)
        if handle > LAST_ID:
            palette, count = palette_of(handle)
            for position in range(count):
                greatest = max(greatest, int(np.int64(palette[position])))
        else:
            greatest = max(greatest, handle)
    return greatest


@stage
def split_cube(cubes: NDArray[np.uint16], start: int, count: int, byte: int, voxels: Voxels) -> int:
    """Copies byte 0 or 1 of ``count`` ids. Returns the greatest of them."""
    seen, whole = splat(0), count & -128
    for first in range(0, whole >> 2, 32):
        for quarter in range(4):  # memory delivers four streams sooner than one
            cell = first + quarter * (whole >> 2)
            seen = max_fields(seen, max_fields(load(cubes, start + cell), load(cubes, start + cell + 16)))
            store(voxels, byte * HIGH + cell, load_bytes_of(cubes, start + cell, 8 * byte))
    greatest = 0
    for field in range(16):
        greatest = max(greatest, (lane(seen, field >> 2) >> 16 * (field & 3)) & 0xFFFF)
    for cell in range(whole, count):
        greatest = max(greatest, get(cubes, start + cell))
        put(voxels, byte * HIGH + cell, get(cubes, start + cell) >> 8 * byte)
    return greatest


@inline
def _through_palette(positions: Words, count: int, voxels: Voxels) -> Words:
    if count <= 16:
        return look_up(load(voxels, _PALETTE), positions)
    found, nibble = splat(0), splat(15 * _EACH_BYTE)
    for first in range(0, count, 16):
        in_group = equal_bytes(positions & ~nibble, splat(first * _EACH_BYTE))
        found |= look_up(load(voxels, _PALETTE + first), positions & nibble) & in_group
    return found


@inline
def _unpack_column(planes: int, bits: int, skip: int, count: int, voxels: Voxels) -> tuple[Words, Words]:
    """64 bytes for the voxels of a row from bit ``skip`` on. ``planes`` is the row's address."""
    lower = upper = splat(0)
    for plane in range(bits - 1, -1, -1):
        word = word_at(planes + 8 * plane) >> skip
        lower = lower + lower + bits_as_bytes(word, 0)
        upper = upper + upper + bits_as_bytes(word, 1)
    return _through_palette(lower, count, voxels), _through_palette(upper, count, voxels)


@inline
def _store_column(voxels: Voxels, cell: int, n: int, lower: Words, upper: Words) -> None:
    if n == 16:
        store_half(voxels, cell, lower)
    else:
        store(voxels, cell, lower)
    if n == 64:
        store(voxels, cell + 32, upper)


@inline
def _padding_span(side: int, n: int) -> tuple[int, int]:
    """What neighbour 0, 1 or 2 along an axis gives to the padded cube, in its own coordinates."""
    return n - 1 if side == 0 else 0, 1 if side == 2 else n


@stage
def gather_chunk(handle: int, neighbour: int, n: int, byte: int, voxels: Voxels) -> None:
    """Copies byte 0 or 1 of the ids that one of the 27 chunks gives to the padded cube."""
    a, b, c, side = neighbour // 9, neighbour // 3 % 3, neighbour % 3, n + 2
    xs, ys, zs = _padding_span(a, n), _padding_span(b, n), _padding_span(c, n)
    origin = byte * HIGH + (((a - 1) * n + 1) * side + (b - 1) * n + 1) * side + (c - 1) * n + 1
    if handle <= LAST_ID:
        value = (max(handle, 0) >> 8 * byte) & 255
        for x in range(xs[0], xs[1]):
            for y in range(ys[0], ys[1]):
                cell = origin + (x * side + y) * side + zs[0]
                if c == 1:
                    _store_column(voxels, cell, n, splat(value * _EACH_BYTE), splat(value * _EACH_BYTE))
                else:
                    put(voxels, cell, value)
        return
    palette, count = palette_of(handle)
    bits, rows = header(handle, BITS), handle + 8 * header(handle, START)
    for position in range(min(count, 256)):
        put(voxels, _PALETTE + position, palette[position] >> 8 * byte)
    for x in range(xs[0], xs[1]):
        slab = origin + x * side * side
        if c == 1 and bits <= 8:
            for y in range(ys[0], ys[1]):
                index = (x * n + y) * n
                prefetch(rows + 8 * bits * (index >> 6) + 2048)
                lower, upper = _unpack_column(rows + 8 * bits * (index >> 6), bits, index & 63, count, voxels)
                _store_column(voxels, slab + y * side, n, lower, upper)
        else:
            for z in range(zs[0], zs[1]):
                for y in range(ys[0], ys[1]):
                    prefetch(rows + 8 * bits * (((x + 1) * n + y) * n >> 6))
                    position = position_at(rows, bits, (x * n + y) * n + z)
                    put(voxels, slab + y * side + z, palette[position] >> 8 * byte)
