"""The loops over every byte of a file: checking NBT, and decoding the two encodings of palette indices.

Their input is not trusted, so each checks its own reads.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.formats.schematics.tags import (
    BYTE_ARRAY,
    COMPOUND,
    DOUBLE,
    END,
    INT_ARRAY,
    LIST,
    LONG_ARRAY,
    STRING,
)
from voxelecs.jit.decorators import entry, inline

Bytes = NDArray[np.uint8]

TAG = np.dtype([("name", "i4"), ("start", "i4"), ("end", "i4"), ("kind", "u1"), ("level", "u1")], align=True)
"""Where a tag is. `name` is the offset of its name's length, or -1 in a list; the rest bound its payload."""

OK, CUT_SHORT, BAD_KIND, BAD_LENGTH, TOO_DEEP, TOO_MANY, BAD_INDEX, TOO_LONG = range(8)

_WIDTHS = (0, 1, 2, 4, 8, 4, 8, 1, 0, 0, 0, 4, 8)  # by kind: of a number, or of an array's item
_IN_COMPOUND = -1
_LAST_VARINT_SHIFT = 28
_BYTES, _I = types.Array(types.uint8, 1, "C", readonly=True), types.int64


@inline
def _uint16(data: Bytes, at: int) -> int:
    return int(np.int64(data[at]) << 8 | np.int64(data[at + 1]))


@inline
def _int32(data: Bytes, at: int) -> int:
    return ((_uint16(data, at) << 16 | _uint16(data, at + 2)) ^ 1 << 31) - (1 << 31)


@inline
def _pass_header(data: Bytes, at: int, kind: int) -> tuple[int, int, int, int]:
    """Pass a payload, up to the first tag inside it if it has any.

    Returns the status, the offset reached, and the kind and count of the items of a list that remain.
    """
    if kind == COMPOUND:
        return OK, at, _IN_COMPOUND, 0
    if kind <= DOUBLE:
        return OK, at + _WIDTHS[kind], END, 0
    body = at + (2 if kind == STRING else 5 if kind == LIST else 4)
    if body > len(data):
        return CUT_SHORT, body, END, 0
    if kind == STRING:
        return OK, body + _uint16(data, at), END, 0
    count = _int32(data, body - 4)
    if count < 0:
        return BAD_LENGTH, at, END, 0
    if kind in (BYTE_ARRAY, INT_ARRAY, LONG_ARRAY):
        return OK, body + count * _WIDTHS[kind], END, 0
    items = int(np.int64(data[at]))
    if items > LONG_ARRAY or (items == END and count > 0):
        return BAD_KIND, at, END, 0
    if items <= DOUBLE:
        return OK, body + count * _WIDTHS[items], END, 0
    if body + count > len(data):
        return CUT_SHORT, body + count, END, 0
    return OK, body, items, count


@entry(_BYTES, _I, _I, _I, numba.from_dtype(TAG)[::1], _I, _I)
def scan(
    data: Bytes, at: int, kind: int, levels: int, found: NDArray[Any], max_depth: int, max_tags: int
) -> tuple[int, int, int]:
    """Check the payload at `at`, and list its tag and those up to `levels` below it, in the file's order.

    Returns a status, an offset, and how many tags were listed, of which `found` gets as many as fit. The
    offset is the payload's end, the place of the fault, or with `CUT_SHORT` a length that the data needs.
    """
    # For each open compound or list: the kind of its items, how many are left, and its row of `found`.
    item_kinds, left, rows = np.empty((3, max_depth + 1), np.int64)
    depth, listed, tags, name = 0, 0, 0, -1
    while True:
        if not END < kind <= LONG_ARRAY:
            return BAD_KIND, name - 1, listed
        if depth == max_depth and kind in (LIST, COMPOUND):
            return TOO_DEEP, at, listed
        tags += 1
        if tags > max_tags:
            return TOO_MANY, at, listed
        rows[depth] = listed if depth <= levels and listed < len(found) else -1
        listed += depth <= levels
        if rows[depth] >= 0:
            tag = found[rows[depth]]
            tag["name"], tag["start"], tag["kind"], tag["level"] = name, at, kind, depth
        status, at, item_kinds[depth], left[depth] = _pass_header(data, at, kind)
        if status != OK:
            return status, at, listed
        while True:  # Close every tag that ends here, and find the next.
            in_compound = item_kinds[depth] == _IN_COMPOUND
            if at + in_compound > len(data):
                return CUT_SHORT, at + in_compound, listed
            if in_compound:
                kind, name, at = int(np.int64(data[at])), at + 1, at + 1
                if kind != END:
                    if at + 2 > len(data):
                        return CUT_SHORT, at + 2, listed
                    at += 2 + _uint16(data, at)
                    break
            elif left[depth] > 0:
                kind, name = item_kinds[depth], -1
                left[depth] -= 1
                break
            if rows[depth] >= 0:
                found[rows[depth]]["end"] = at
            if depth == 0:
                return OK, at, listed
            depth -= 1
        depth += 1


@entry(_BYTES, _I, types.int32[::1], types.int32[::1], types.uint16[::1])
def read_varints(
    data: Bytes,
    volume: int,
    palette: NDArray[np.int32],
    positions: NDArray[np.int32],
    numbers: NDArray[np.uint16],
) -> tuple[int, int]:
    """Decode `volume` palette indices of seven bits a byte, low bits first.

    `palette` has a name's number for each index: 0 for air, and -1 for none. Returns a status, and the count
    of blocks other than air, or with `BAD_INDEX` the index. `positions` and `numbers` get as many as fit.
    """
    position = count = index = shift = 0
    for byte in data:
        if position == volume:
            return TOO_LONG, count
        index |= int(np.int64(byte) & 0x7F) << shift
        if byte >= 0x80:
            if shift == _LAST_VARINT_SHIFT:
                return BAD_LENGTH, count
            shift += 7
            continue
        if index >= len(palette) or palette[index] < 0:
            return BAD_INDEX, index
        if palette[index]:
            if count < len(positions):
                positions[count], numbers[count] = position, palette[index]
            count += 1
        position += 1
        index = shift = 0
    return (OK if position == volume else CUT_SHORT), count


@entry(_BYTES, _I, types.int32[::1], types.int32[::1], types.uint16[::1])
def read_bit_fields(
    data: Bytes,
    volume: int,
    palette: NDArray[np.int32],
    positions: NDArray[np.int32],
    numbers: NDArray[np.uint16],
) -> tuple[int, int]:
    """As `read_varints`, for indices of equal width that run on from one big-endian int64 into the next."""
    bits = 2
    while 1 << bits < len(palette):
        bits += 1
    if len(data) // 8 * 64 < volume * bits:
        return CUT_SHORT, 0
    count = at = waiting = held = 0
    for position in range(volume):
        while held < bits:
            waiting |= int(np.int64(data[at ^ 7])) << held  # An int64's lowest byte is its last.
            held += 8
            at += 1
        index = waiting & ((1 << bits) - 1)
        waiting >>= bits
        held -= bits
        if index >= len(palette):
            return BAD_INDEX, index
        if palette[index]:
            if count < len(positions):
                positions[count], numbers[count] = position, palette[index]
            count += 1
    return OK, count
