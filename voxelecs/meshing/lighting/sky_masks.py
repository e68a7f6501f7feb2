"""Kernels that find where the sun reaches a chunk, and which chunks an edit relights.

A *sky column* is the row of chunks along one direction of up: +z, or on a planet any of six. Heights are
counted along it. A chunk's *clear mask* has a bit for each line of voxels along which the sun passes through
it. Its nine *sky masks* are the ANDs of the clear masks above the nine columns of its neighbourhood.
"""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import FILTERS_LIGHT, IS_OPAQUE
from voxelecs.checks import Voxel
from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.jit.operations import low_bits
from voxelecs.meshing.lighting.filters import SUN_TABLES_TYPE, SunTables, stops_sun
from voxelecs.meshing.lighting.sky import clear_lines_of
from voxelecs.storage.chunk_map import COORDS_TYPE, SLOTS_TYPE, Coords, Slots, find_chunk
from voxelecs.storage.neighbours import AVAILABILITY_TYPE, Availability, is_absent
from voxelecs.storage.planes import MISSING, is_packed, voxel_at
from voxelecs.storage.row_kernels import ROWS_TYPE, Rows

REACH = 14  # steps from a source of 15 to the last voxel that it lights
UP = 4  # the direction +z
# A cached clear mask is a row of int64: x, y, z, direction + 1 (0 for an empty row), then 64 words.
CACHE_KEY, CACHE_WIDTH = 4, 68
_LOOK_AHEAD = 128  # voxels of a column to ask for at once; one of those chunks may shade all that is above
_MAX_STEPS = 100_000  # beyond these, the skylight depth is the floor: too much is relit, never too little
_I = types.int64


@inline
def _height(direction: int, along: int) -> int:
    """Turns a coordinate along an axis into a height, and back."""
    return ~along if direction & 1 else along


@inline
def _split(direction: int, x: int, y: int, z: int) -> Voxel:
    """The two coordinates across a direction, and the height along it."""
    axis = direction >> 1
    u, v, w = (y, z, x) if axis == 0 else (x, z, y) if axis == 1 else (x, y, z)
    return u, v, _height(direction, w)


@inline
def _join(direction: int, u: int, v: int, height: int) -> Voxel:
    axis, w = direction >> 1, _height(direction, height)
    return (w, u, v) if axis == 0 else (u, w, v) if axis == 1 else (u, v, w)


@inline
def _faces_up(radial: bool, u: int, v: int, height: int) -> bool:
    """False where, on a planet, a direction is up for none of the voxels around a chunk."""
    return not radial or height + 2 >= max(u, ~u, v, ~v)


@inline
def _cache_row(cache: Rows, direction: int, x: int, y: int, z: int) -> int:
    return (x * 73 + y * 1201 + z * 19 + direction * 347) & (len(cache) - 1)


@helper
def _clear_mask(
    cache: Rows, handle: int, direction: int, at: Voxel, n: int, tables: SunTables, sky_top: int, work: Rows
) -> int:
    """The row of the cache that holds a chunk's clear mask, which is worked out if need be."""
    x, y, z = at
    row = _cache_row(cache, direction, x, y, z)
    if cache[row, 0] != x or cache[row, 1] != y or cache[row, 2] != z or cache[row, 3] != direction + 1:
        cache[row, 0], cache[row, 1], cache[row, 2], cache[row, 3] = x, y, z, direction + 1
        clear_lines_of(
            handle, at[direction >> 1], direction, n, tables, sky_top, work, cache[row, CACHE_KEY:]
        )
    return row


@entry(
    AVAILABILITY_TYPE, COORDS_TYPE, COORDS_TYPE, _I, SUN_TABLES_TYPE, _I, COORDS_TYPE, ROWS_TYPE,
    types.int64[:, :, :, :, ::1], COORDS_TYPE, types.boolean[::1], COORDS_TYPE, nogil=False,
)  # fmt: skip
def find_sky_masks(
    known: Availability,
    coords: Coords,
    tops: Rows,
    n: int,
    tables: SunTables,
    sky_top: int,
    cache: Rows,
    work: Rows,
    masks: Rows,
    awaited: Coords,
    blocked: NDArray[np.bool_],
    absent: Rows,
) -> int:
    """Fill the (B, D, 3, 3, 64) sky masks of chunks, from the chunks up to height `tops[b, d]`.

    A chunk's masks are of no use if it is `blocked`: `absent` then lists, as far as it has room, rows of
    (x, y, z, index of the chunk) to load first, and `awaited` has the last. Returns their number.
    """
    count, radial = 0, masks.shape[1] > 1
    for i in range(len(coords)):
        blocked[i] = False
        for d in range(masks.shape[1]):
            direction = d if radial else UP
            u, v, height = _split(direction, coords[i, 0], coords[i, 1], coords[i, 2])
            lit = _faces_up(radial, u, v, height)
            for column in range(9):
                words, lacking = masks[i, d, column // 3, column % 3], 0
                for word in range(64):
                    words[word] = low_bits(n) if lit and word < n else 0
                for k in range(height + 2, tops[i, d] + 1 if lit else height):
                    x, y, z = _join(direction, u + column // 3 - 1, v + column % 3 - 1, k)
                    handle = find_chunk(known[0], x, y, z)
                    if handle == MISSING and is_absent(known, x, y, z):
                        awaited[i, 0], awaited[i, 1], awaited[i, 2], blocked[i] = x, y, z, True
                        if count < len(absent):
                            absent[count, 0], absent[count, 1], absent[count, 2], absent[count, 3] = (
                                x,
                                y,
                                z,
                                i,
                            )
                            count += 1
                        lacking += 1
                        if lacking > max(_LOOK_AHEAD // n, k - height - 1 - lacking):
                            break
                    elif handle > 0:
                        row, clear = (
                            _clear_mask(cache, handle, direction, (x, y, z), n, tables, sky_top, work),
                            0,
                        )
                        for word in range(n):
                            words[word] &= cache[row, CACHE_KEY + word]
                            clear |= words[word]
                        if not clear:
                            break
    return count


@helper
def _skylight_depth(
    slots: Slots, shift: int, tables: SunTables, direction: int, lo: Voxel, hi: Voxel, floor: int
) -> int:
    """Finds the lowest height, down to `floor`, whose skylight an edit of a box can change.

    The box is as `_split` gives it, with `hi` included. A chunk that is not in memory counts as air.
    """
    flags, closed, absorb = tables
    last, lowest, steps = (1 << shift) - 1, lo[2], 0
    for u in range(lo[0], hi[0] + 1):
        for v in range(lo[1], hi[1] + 1):
            height = lo[2] - 1
            while height >= floor:
                x, y, z = _join(direction, u, v, height)
                handle = find_chunk(slots, x >> shift, y >> shift, z >> shift)
                block = voxel_at(handle, ((x & last) << shift | y & last) << shift | z & last)
                if flags[block] & IS_OPAQUE:
                    break
                if flags[block] & FILTERS_LIGHT and stops_sun(closed, absorb, block, direction):
                    height -= 1  # the sun may still enter this voxel
                    break
                height = (height if is_packed(handle) else height & ~last) - 1
                steps += 1
                if steps > _MAX_STEPS:
                    return floor
            lowest = min(lowest, height + 1)
    return lowest


@inline
def _steps_to(chunk: int, shift: int, first: int, last: int) -> int:
    """From a span of voxels to the nearest that a chunk's mesh reads, which is one beyond the chunk."""
    return max(first - ((chunk + 1) << shift), (chunk << shift) - 1 - last, 0)


@entry(
    SLOTS_TYPE, _I, SUN_TABLES_TYPE, _I, types.boolean, COORDS_TYPE, COORDS_TYPE, COORDS_TYPE, ROWS_TYPE,
    types.boolean[::1], nogil=False,
)  # fmt: skip
def find_relit(
    slots: Slots,
    shift: int,
    tables: SunTables,
    sky_top: int,
    radial: bool,
    cache: Rows,
    boxes: Rows,
    lit: Coords,
    near: Rows,
    relit: NDArray[np.bool_],
) -> None:
    """Mark the `lit` chunks whose light some dirty boxes can reach, and forget the boxes' clear masks.

    `near` is scratch, as long as `lit`.
    """
    for i in range(len(boxes)):
        for d in range((6 if radial else 1) if boxes[i, 6] else 0):
            direction = d if radial else UP
            x, y, z = boxes[i, 0] >> shift, boxes[i, 1] >> shift, boxes[i, 2] >> shift
            cache[_cache_row(cache, direction, x, y, z), 3] = 0
            u, v, _ = _split(direction, x, y, z)
            count = floor = 0
            for j in range(len(lit)):
                a, b, height = _split(direction, lit[j, 0], lit[j, 1], lit[j, 2])
                if abs(a - u) <= 1 and abs(b - v) <= 1 and _faces_up(radial, a, b, height):
                    floor = (height - 1) << shift if not count else min(floor, (height - 1) << shift)
                    near[count] = j
                    count += 1
            u0, v0, first = _split(direction, boxes[i, 0], boxes[i, 1], boxes[i, 2])
            u1, v1, last = _split(direction, boxes[i, 3] - 1, boxes[i, 4] - 1, boxes[i, 5] - 1)
            bottom, top = min(first, last), max(first, last)
            if count and floor < bottom < sky_top:  # the lines below may have gained or lost the sun
                bottom = _skylight_depth(
                    slots, shift, tables, direction, (u0, v0, bottom), (u1, v1, top), floor
                )
            for j in near[:count]:
                a, b, height = _split(direction, lit[j, 0], lit[j, 1], lit[j, 2])
                steps = _steps_to(a, shift, u0, u1) + _steps_to(b, shift, v0, v1)
                relit[j] |= steps + _steps_to(height, shift, bottom, top) <= REACH
