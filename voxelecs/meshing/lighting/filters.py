"""Finds the *filters*: blocks that let light in, but close some of their sides or absorb some of it.

They are read as *runs*: the voxels of one column that hold the same filter. A *barrier* is a side between two
voxels that light cannot cross.
"""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import FILTERS_LIGHT, BlockTables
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
from voxelecs.jit.simd import Words, load, nonzero_lanes
from voxelecs.meshing.lighting.columns import (
    BARRIERS,
    COLUMN_ROW,
    DELAYS,
    FILTER_COLUMNS,
    LAMP_SIDES_SHIFT,
    LAMPS,
    MARGIN,
    RUNS,
    WINDOW,
    WINDOW_ROW,
    Range,
    Triple,
    Work,
    lamp_voxel,
    moved,
    read_columns,
    window_index,
)
from voxelecs.storage.planes import (
    BITS,
    any_flag,
    header,
    holding,
    is_packed,
    planes_of,
    position_at,
    voxel_at,
)

Bytes = NDArray[np.uint8]
Handles = NDArray[np.int64]
Window = tuple[Range, Range, Range]

# What the sun needs of `BlockTables`: flags, closed and absorb. It is quicker to pass than all the tables.
SunTables = tuple[Bytes, Bytes, Bytes]
SUN_TABLES_TYPE = types.Tuple((types.uint8[::1], types.uint8[::1], types.uint8[:, ::1]))

# What the filters in a window do. TINTS: one absorbs some colours more than others.
CLOSES, ABSORBS, TINTS = 1, 2, 4

RUN_WORDS = 3  # y, the block, and a bit for each z


def sun_tables(tables: BlockTables) -> SunTables:
    return tables.flags, tables.closed, tables.absorb


@inline
def absorbed_by(absorb: Bytes, block: int) -> int:
    """The levels that a block takes from each channel, laid out as a cell."""
    red, green, blue = get(absorb, 3 * block), get(absorb, 3 * block + 1), get(absorb, 3 * block + 2)
    return min(red, green, blue) | red << 4 | green << 8 | blue << 12


@inline
def stops_sun(closed: Bytes, absorb: Bytes, block: int, direction: int) -> bool:
    """Whether a filter shades what lies below it, when ``direction`` is up."""
    return (get(closed, block) >> (direction & 6)) & 3 != 0 or absorbed_by(absorb, block) & 15 != 0


@inline
def cover_of(tables: BlockTables, block: int, side: int) -> Words:
    return load(tables.cover, (get(tables.shape, block) * 6 + side) * 4)


@inline
def is_barrier(tables: BlockTables, block: int, other: int, side: int) -> bool:
    """Whether either block closes the side between them, or two that close other sides cover it together."""
    own, others = get(tables.closed, block), get(tables.closed, other)
    if bit_of(own, side) | bit_of(others, side ^ 1):
        return True
    if own == 0 or others == 0:
        return False
    return nonzero_lanes(~(cover_of(tables, block, side) | cover_of(tables, other, side ^ 1))) == 0


@inline
def read_filters(handle: int, n: int, flags: Bytes, xs: Range, ys: Range, work: Work) -> bool:
    """Prepares `list_runs` for these columns of a chunk. Returns False if the chunk has no filter."""
    if not any_flag(handle, flags, FILTERS_LIGHT):
        return False
    read_columns(handle, n, flags, FILTERS_LIGHT, xs, ys, work, FILTER_COLUMNS)
    return True


@stage
def list_runs(handle: int, n: int, x: int, ys: Range, work: Work) -> int:
    """Lists in RUNS those at one x of a chunk, and returns their end."""
    end = RUNS
    for y in range(ys[0], ys[1]):
        left, start = get(work, FILTER_COLUMNS + x * COLUMN_ROW + y), (x * n + y) * n
        while left:
            block, alike = handle, left
            if is_packed(handle):
                planes, bits = planes_of(handle, start >> 6), header(handle, BITS)
                index = start + lowest_bit(left)
                block, position = voxel_at(handle, index), position_at(planes, bits, index & 63)
                alike &= shift_down(int(np.int64(holding(planes, bits, position))), start & 63)
            put(work, end, y)
            put(work, end + 1, block)
            put(work, end + 2, alike)
            left &= ~alike
            end += RUN_WORDS
    return end


@inline
def beside(x: int, y: int, z: int, side: int) -> Triple:
    step, axis = 1 - 2 * (side & 1), side >> 1
    return x + step * (axis == 0), y + step * (axis == 1), z + step * (axis == 2)


@stage
def _block_at(handles: Handles, n: int, voxel: Triple) -> int:
    """A voxel of the neighbourhood; air beyond that."""
    x, y, z = voxel
    if min(x, y, z) < 0 or max(x, y, z) >= 3 * n:
        return 0
    shift, last = lowest_bit(n), n - 1
    handle = get(handles, 9 * (x >> shift) + 3 * (y >> shift) + (z >> shift))
    return voxel_at(handle, ((x & last) * n + (y & last)) * n + (z & last))


@stage
def clear_windows(work: Work, n: int, first: int, count: int, xs: Range, zs: Range) -> None:
    """Zeroes some consecutive windows, over these ranges and a slab beyond."""
    for window in range(first, first + count * WINDOW, WINDOW):
        for layer in range((zs[1] - zs[0] + 63) >> 6):
            at = window + window_index(xs[0] - 1, n - MARGIN, layer, n)
            clear(work, at, (xs[1] - xs[0] + 2) * WINDOW_ROW)


@inline
def mark_window(work: Work, n: int, window: int, x: int, y: int, height: int, bits: int) -> None:
    """Sets some voxels of a column. Their bit 0 lies ``height`` above the window's first."""
    for layer in range(2):
        at = window + window_index(x, y, layer, n)
        put(work, at, get(work, at) | moved(bits, height - 64 * layer))


@inline
def _mark_barriers(
    handles: Handles, n: int, tables: BlockTables, at: Triple, floor: int, block: int, bits: int, work: Work
) -> None:
    (x, y, z), closed = at, get(tables.closed, block)
    for side in range(6):
        axis, back, barred = side >> 1, side & 1, bits * bit_of(closed, side)
        # A side that two models may cover together is looked at from the lower one.
        left = bits if not (barred or back) and nonzero_lanes(cover_of(tables, block, side)) else 0
        while left:
            other = _block_at(handles, n, beside(x, y, z + lowest_bit(left), side))
            barred |= is_barrier(tables, block, other, side) << lowest_bit(left)
            left = without_lowest(left)
        if barred:
            a, b, c = beside(x, y, z, side) if back else at
            mark_window(work, n, BARRIERS + axis * WINDOW, a, b, c - floor, barred)


@stage
def mark_runs(
    handles: Handles, n: int, tables: BlockTables, origin: Triple, end: int, window: Window, work: Work,
    found: int,
) -> int:  # fmt: skip
    """Adds RUNS to BARRIERS and DELAYS, which are cleared on first use. Returns ``found``, with what they do.

    ``origin`` is the runs' x, and the y and z of their chunk's corner.
    """
    (xs, ys, zs), (x, first_y, z) = window, origin
    in_window = low_bits(zs[1] - z) & ~low_bits(zs[0] - z) if xs[0] <= x < xs[1] else 0
    for run in range(RUNS, end, RUN_WORDS):
        y, block, bits = first_y + get(work, run), get(work, run + 1), get(work, run + 2) & in_window
        if bits == 0 or not ys[0] <= y < ys[1]:
            continue
        if get(tables.closed, block):
            if not found & CLOSES:
                clear_windows(work, n, BARRIERS, 3, xs, zs)
            found |= CLOSES
            _mark_barriers(handles, n, tables, (x, y, z), zs[0], block, bits, work)
        absorbed = absorbed_by(tables.absorb, block)
        if absorbed:
            if not found & ABSORBS:
                clear_windows(work, n, DELAYS, 16, xs, zs)
            found |= ABSORBS | TINTS * (absorbed != (absorbed & 15) * 0x1111)
        while absorbed:
            mark_window(work, n, DELAYS + lowest_bit(absorbed) * WINDOW, x, y, z - zs[0], bits)
            absorbed = without_lowest(absorbed)
    return found


@stage
def open_lamp_sides(handles: Handles, n: int, closed: Bytes, lamps: int, work: Work) -> None:
    """Lets a lamp shine through the sides that it closes itself, as an opaque lamp does."""
    for entry in range(LAMPS, LAMPS + lamps):
        lamp = get(work, entry)
        x, y, z = lamp_voxel(lamp)
        for side in range(6 if get(closed, _block_at(handles, n, (x, y, z))) else 0):
            facing = bit_of(get(closed, _block_at(handles, n, beside(x, y, z, side))), side ^ 1)
            lamp |= (1 - facing) << (LAMP_SIDES_SHIFT + side)
        put(work, entry, lamp)
