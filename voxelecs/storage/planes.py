"""The packed form of a chunk, and the kernel helpers that read it.

A kernel knows a chunk by its *handle*: `MISSING`, the id of a uniform chunk, or the address of

    word 0     bits       the number of bit planes, 1 to 16
    word 1     count      the palette entries in use, at most 2**bits
    word 2     start      the word at which the rows begin
    word 3     rows       n**3 / 64
    word 4     density    the word at which the chunk's density begins, after the rows; or 0. See `density`.
    word 5...  palette    2**bits uint16 ids
    start...   row 0: plane 0, plane 1, ... | row 1: plane 0, plane 1, ... | ...

Voxel (x, y, z) has index (x * n + y) * n + z, and lives in bit `index & 63` of row `index >> 6`.
Plane p holds bit p of its palette position. "Which of these 64 voxels are stone" is thus one AND
a plane. After edits in place, a palette may hold entries that no voxel uses.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.bits import ALL, NONE, ONE, address_of, ids_at, trailing_zeros, words_at
from voxelecs.jit.decorators import inline, routine
from voxelecs.jit.id_rows import fill_row, paint_row, row_equals, stack_row

MISSING = -1
LAST_ID = 65535
BITS, COUNT, START, ROWS, DENSITY, PALETTE = range(6)


@inline
def is_packed(handle: int) -> bool:
    return handle > LAST_ID


@inline
def header(handle: int, field: int) -> int:
    return int(np.int64(words_at(handle)[field]))


@inline
def palette_of(handle: int) -> tuple[Any, int]:
    """A pointer to a packed chunk's palette, and its length."""
    return ids_at(handle + 8 * PALETTE), header(handle, COUNT)


@inline
def planes_of(handle: int, row: int) -> Any:
    """A pointer to the planes of one row of a packed chunk."""
    return words_at(handle + 8 * (header(handle, START) + row * header(handle, BITS)))


@inline
def position_at(planes: Any, bits: int, bit: int) -> int:
    """The palette position of one voxel of a row."""
    position = 0
    for plane in range(bits):
        position |= int(np.int64((planes[plane] >> np.uint64(bit)) & ONE)) << plane
    return position


@inline
def holding(planes: Any, bits: int, position: int) -> np.uint64:
    """The voxels of a row that have this palette position."""
    word = ALL
    for plane in range(bits):
        word &= planes[plane] ^ np.uint64(((position >> plane) & 1) - 1)
    return word


@inline
def voxel_at(handle: int, index: int) -> int:
    """The id at an index. A missing chunk reads as air."""
    if not is_packed(handle):
        return max(handle, 0)
    position = position_at(planes_of(handle, index >> 6), header(handle, BITS), index & 63)
    return int(np.int64(ids_at(handle + 8 * PALETTE)[position]))


@inline
def any_flag(handle: int, flags: NDArray[np.uint8], bit: int) -> bool:
    """Whether the chunk may hold an id with `flags[id] & bit`. True can come from an unused palette entry."""
    if not is_packed(handle):
        return bool(flags[max(handle, 0)] & bit)
    palette, count = palette_of(handle)
    found = 0
    for position in range(count):
        found |= flags[palette[position]] & bit
    return found != 0


@inline
def row_mask(handle: int, row: int, flags: NDArray[np.uint8], bit: int) -> np.uint64:
    """The voxels of one row of a packed chunk that have `flags[id] & bit`."""
    planes, bits = planes_of(handle, row), header(handle, BITS)
    palette = ids_at(handle + 8 * PALETTE)
    word, left = NONE, ALL
    while left:
        position = position_at(planes, bits, trailing_zeros(left))
        same = holding(planes, bits, position)
        left &= ~same
        if flags[palette[position]] & bit:
            word |= same
    return word


@routine
def mask_words(handle: int, n: int, flags: NDArray[np.uint8], bit: int, out: NDArray[np.uint64]) -> None:
    """Fill `out[:n**3 // 64]` with a bit for each voxel index, set where `flags[id] & bit`."""
    rows = (n * n * n) >> 6
    if is_packed(handle):
        for row in range(rows):
            out[row] = row_mask(handle, row, flags, bit)
    else:
        word = ALL if flags[max(handle, 0)] & bit else NONE
        for row in range(rows):
            out[row] = word


@inline
def unpack_row(handle: int, row: int, address: int) -> None:
    """Write the 64 ids of one row of a packed chunk to an address."""
    planes, bits = planes_of(handle, row), header(handle, BITS)
    palette = ids_at(handle + 8 * PALETTE)
    position = position_at(planes, bits, 0)
    fill_row(address, np.int64(palette[position]))
    left = ~holding(planes, bits, position)
    while left:
        position = position_at(planes, bits, trailing_zeros(left))
        same = holding(planes, bits, position)
        left &= ~same
        paint_row(address, same, np.int64(palette[position]))


@routine
def unpack_box(
    handle: int,
    n: int,
    lo: tuple[int, int, int],
    shape: tuple[int, int, int],
    out: NDArray[np.uint16],
    at: tuple[int, int, int],
) -> None:
    """Copy the box of `shape` that starts at `lo` in the chunk to `at` in the C-ordered `out`.

    Nothing is checked: the box must fit both. A missing chunk gives air.
    """
    spare = stack_row()
    length = shape[2]
    for i in range(shape[0]):
        for j in range(shape[1]):
            address = address_of(out) + 2 * (((at[0] + i) * out.shape[1] + at[1] + j) * out.shape[2] + at[2])
            index = ((lo[0] + i) * n + lo[1] + j) * n + lo[2]
            target = ids_at(address)
            if length == 1:
                target[0] = voxel_at(handle, index)
            elif not is_packed(handle):
                for k in range(length):
                    target[k] = max(handle, 0)
            elif length == 64:
                unpack_row(handle, index >> 6, address)
            else:
                if j == 0 or (index & 63) < n:  # small chunks hold several z columns in one row
                    unpack_row(handle, index >> 6, spare)
                source = ids_at(spare + 2 * (index & 63))
                for k in range(length):
                    target[k] = source[k]


@inline
def _padded_span(side: int, n: int, pad: int) -> tuple[int, int, int]:
    """For neighbour 0, 1 or 2 on an axis: where its part starts in it, its length, and its place."""
    if side == 0:
        return n - pad, pad, 0
    if side == 1:
        return 0, n, pad
    return 0, pad, pad + n


@routine
def gather_padded(handles: NDArray[np.int64], n: int, pad: int, out: NDArray[np.uint16]) -> None:
    """Fill the (n + 2 pad)³ `out` from 27 handles, indexed (dx + 1) * 9 + (dy + 1) * 3 + (dz + 1)."""
    for neighbour in range(27):
        x, width, at_x = _padded_span(neighbour // 9, n, pad)
        y, depth, at_y = _padded_span(neighbour // 3 % 3, n, pad)
        z, height, at_z = _padded_span(neighbour % 3, n, pad)
        unpack_box(handles[neighbour], n, (x, y, z), (width, depth, height), out, (at_x, at_y, at_z))


@routine
def new_words(count: int, rows: int) -> NDArray[np.uint64]:
    """A zeroed packed chunk with room for `count` palette entries."""
    bits = 1
    while (1 << bits) < count:
        bits += 1
    start = PALETTE + ((1 << bits) + 3) // 4
    words = np.empty(start + rows * bits, np.uint64)
    for i in range(len(words)):
        words[i] = 0
    words[BITS], words[COUNT], words[START], words[ROWS] = bits, count, start, rows
    return words


@inline
def _find_palette(address: int, rows: int, positions: NDArray[np.uint16], found: NDArray[np.uint16]) -> int:
    """List the distinct ids in `found` and give each its place in `positions`; neither needs clearing."""
    count = 0
    for row in range(rows):
        left = ALL
        while left:
            block = ids_at(address)[row * 64 + trailing_zeros(left)]
            left &= ~row_equals(address + row * 128, np.int64(block))
            if positions[block] >= count or found[positions[block]] != block:
                positions[block] = count
                found[count] = block
                count += 1
    return count


@inline
def _write_planes(address: int, positions: NDArray[np.uint16], handle: int) -> None:
    bits = header(handle, BITS)
    for row in range(header(handle, ROWS)):
        planes = planes_of(handle, row)
        left = ALL
        while left:
            block = ids_at(address)[row * 64 + trailing_zeros(left)]
            same = row_equals(address + row * 128, np.int64(block))
            left &= ~same
            position = np.int64(positions[block])
            for plane in range(bits):
                planes[plane] |= same & np.uint64(-((position >> plane) & 1))


@routine
def pack_words(dense: NDArray[np.uint16]) -> NDArray[np.uint64]:
    """Pack a C-ordered n³ array. A uniform one gives a single word, its id."""
    rows = dense.size >> 6
    positions, found = np.empty(LAST_ID + 1, np.uint16), np.empty(LAST_ID + 1, np.uint16)
    count = _find_palette(address_of(dense), rows, positions, found)
    if count == 1:
        words = np.empty(1, np.uint64)
        words[0] = found[0]
        return words
    words = new_words(count, rows)
    palette = ids_at(address_of(words) + 8 * PALETTE)
    for position in range(count):
        palette[position] = found[position]
    _write_planes(address_of(dense), positions, address_of(words))
    _keep(dense)
    return words


@inline
def _keep(array: NDArray[np.uint16]) -> int:
    """Count as a use of an array that was read through its address, so that numba frees it no sooner."""
    return array.size
