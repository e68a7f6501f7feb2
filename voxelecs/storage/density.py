"""The second voxel channel: a byte of density beside each id, for smooth ground.

Only a density's *magnitude* is stored, from 0 to `FULL`. Its sign comes from the id: positive if the block
is smooth, and negative if not. So the two channels cannot disagree about where the ground is. The signed
value is a *level*, from 1 to `FULL` in the ground and from `-FULL` to 0 outside it. It is taken at the
voxel's centre, and reaches `FULL` at `REACH` voxels from the surface.

Magnitudes are `FULL` everywhere but near a surface, and a chunk stores only the others. They follow its
rows, from the word that its header calls `DENSITY`:

    masks      a uint64 for each row: the voxels that have a stored magnitude
    offsets    a uint32 for each row: how many are stored before it
    values     a byte for each, in the order of the voxels' indices; then at least 64 spare bytes
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.bits import ALL, NONE, ONE, address_of, bytes_at, ids_at, popcount, trailing_zeros, words_at
from voxelecs.jit.decorators import entry, helper, inline, routine
from voxelecs.jit.mesher_simd import row_holds
from voxelecs.storage.planes import DENSITY, PALETTE, ROWS, header, is_packed, new_words

FULL = 127
REACH = 2.0  # more than a cell's diagonal, so that the eight corners around a vertex give its true normal
LEVELS_PER_CELL = FULL / REACH  # a cell is a voxel, except in a far tile

Magnitudes = NDArray[np.uint8]
Words = NDArray[np.uint64]
Triple = tuple[int, int, int]
MAGNITUDES = types.uint8[:, :, ::1]
_TRIPLE = types.UniTuple(types.int64, 3)
_SPARE_WORDS = 8  # so that a vector can be loaded at any value


@inline
def has_density(handle: int) -> bool:
    return is_packed(handle) and header(handle, DENSITY) != 0


@inline
def stored_row(handle: int, row: int) -> tuple[np.uint64, int]:
    """For a chunk that `has_density`: a row's mask, and the address of its values."""
    masks, rows = handle + 8 * header(handle, DENSITY), header(handle, ROWS)
    pair = words_at(masks)[rows + (row >> 1)]
    offset = int(np.int64((pair >> np.uint64(32 * (row & 1))) & np.uint64(0xFFFF_FFFF)))
    return words_at(masks)[row], masks + 12 * rows + offset


@inline
def magnitude_at(handle: int, index: int) -> int:
    """The magnitude at a voxel's index in any chunk, even a missing one."""
    if not has_density(handle):
        return FULL
    mask, values = stored_row(handle, index >> 6)
    bit = ONE << np.uint64(index & 63)
    return int(np.int64(bytes_at(values)[popcount(mask & (bit - ONE))])) if mask & bit else FULL


@inline
def level_of(is_smooth: bool, magnitude: int) -> int:
    return max(magnitude, 1) if is_smooth else -magnitude


@helper
def copy_magnitudes(handle: int, n: int, lo: Triple, shape: Triple, out: Magnitudes, at: Triple) -> None:
    """`planes.unpack_box` for magnitudes."""
    run = ALL >> np.uint64(64 - max(shape[2], 1))
    for i in range(shape[0] if shape[2] else 0):
        for j in range(shape[1]):
            target = bytes_at(
                address_of(out) + ((at[0] + i) * out.shape[1] + at[1] + j) * out.shape[2] + at[2]
            )
            for k in range(shape[2]):
                target[k] = FULL
            if has_density(handle):
                index = ((lo[0] + i) * n + lo[1] + j) * n + lo[2]
                mask, values = stored_row(handle, index >> 6)
                skipped = np.uint64(index & 63)
                values += popcount(mask & ((ONE << skipped) - ONE))
                left = (mask >> skipped) & run
                while left:
                    target[trailing_zeros(left)] = bytes_at(values)[0]
                    left, values = left & (left - ONE), values + 1


@inline
def _stored_mask(magnitudes: Any, row: int) -> np.uint64:
    return ~np.uint64(row_holds(magnitudes, 64 * row, FULL))


@routine
def with_magnitudes(words: Words, magnitudes: Magnitudes) -> Words:
    """What `pack_words` gave, and the C-ordered n³ magnitudes. If those are all `FULL`, `words` itself."""
    rows, count = magnitudes.size >> 6, 0
    for row in range(rows):
        count += popcount(_stored_mask(magnitudes, row))
    if count == 0:
        return words
    if len(words) == 1:
        block, words = words[0], new_words(1, rows)
        ids_at(address_of(words) + 8 * PALETTE)[0] = block
    start = len(words)
    out = np.empty(start + rows + rows // 2 + count // 8 + 1 + _SPARE_WORDS, np.uint64)
    for word in range(len(out)):
        out[word] = words[word] if word < start else NONE
    out[DENSITY], count = start, 0
    source, values = bytes_at(address_of(magnitudes)), bytes_at(address_of(out) + 8 * start + 12 * rows)
    for row in range(rows):
        left = out[start + row] = _stored_mask(magnitudes, row)
        out[start + rows + (row >> 1)] |= np.uint64(count) << np.uint64(32 * (row & 1))
        while left:
            values[count] = source[64 * row + trailing_zeros(left)]
            left, count = left & (left - ONE), count + 1
    return out


@entry(types.uint64[::1], MAGNITUDES, nogil=False)
def attach(words: Words, magnitudes: Magnitudes) -> Words:
    return with_magnitudes(words, magnitudes)


@entry(types.int64, types.int64, _TRIPLE, _TRIPLE, MAGNITUDES, _TRIPLE, nogil=False)
def unpack_magnitudes(handle: int, n: int, lo: Triple, shape: Triple, out: Magnitudes, at: Triple) -> None:
    copy_magnitudes(handle, n, lo, shape, out, at)
