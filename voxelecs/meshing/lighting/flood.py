"""The light in a chunk: a pure function of its 27 chunks and of where they see the sky.

There are four channels, sky, red, green and blue, from 0 to 15. Light falls by one with each step through
voxels that are not opaque, and by what the voxel that it enters absorbs. It does not cross a barrier (see
`filters`). A lamp holds its own level even if it is opaque. Nothing is kept between calls, so an edit needs
no light-removal pass, and the order in which chunks load cannot matter.
"""

from __future__ import annotations

import functools

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.tables import EMITS, IS_OPAQUE, TABLES_TYPE, BlockTables
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.linking import caller, linked
from voxelecs.jit.operations import get, low_bits, lowest_bit, put, without_lowest
from voxelecs.jit.references import by_reference, reference_type
from voxelecs.jit.scratch import scratch
from voxelecs.jit.simd import LANES, load, nonzero_lanes, splat, union
from voxelecs.meshing.lighting.columns import (
    COLUMNS,
    FLOOD_ADDRESS,
    FOUND,
    LAMPS,
    MARGIN,
    OPEN,
    REACH,
    REACHED,
    RUNS,
    SUN,
    Range,
    Triple,
    Work,
    column_index,
    fill_window,
    lamp_word,
    part_in,
    read_columns,
)
from voxelecs.meshing.lighting.filters import (
    CLOSES,
    TINTS,
    Window,
    list_runs,
    mark_runs,
    open_lamp_sides,
    read_filters,
)
from voxelecs.meshing.lighting.sky import SkyBatch, light_work, shaped
from voxelecs.meshing.lighting.spread import Cells, paint_sun, spread
from voxelecs.meshing.lighting.sun import (
    SkyMasks,
    shade_runs,
    sun_from_above,
    sun_from_around,
    upward_directions,
)
from voxelecs.storage.planes import any_flag, voxel_at

# What `light_box` found: no light at all, full daylight and no lamp, or what it wrote to the cells.
DARK, DAYLIT, MIXED = range(3)

_NO_OUTPUT = np.empty((0, 0, 0, 0), np.uint32)


def light_chunk(
    handles: NDArray[np.int64], size: int, tables: BlockTables, sky: SkyBatch
) -> NDArray[np.uint8]:
    """Works out the light of every voxel of one chunk. Any thread may call it.

    Args:
        handles: The chunk's 27 handles, which the caller keeps alive.
        size: The chunk size.
        tables: The blocks.
        sky: A batch of that one chunk.

    Returns:
        A new array ``[x, y, z, channel]`` of sky, red, green and blue, 0 to 15 each.
    """
    n, sky = checks.chunk_size(size, "size"), sky.checked(1)
    x, y, z = sky.coords[0].tolist()
    out = np.empty((n, n, n, 4), np.uint8)
    light_whole_chunk(
        shaped(handles, np.int64, (27,), "handles"),
        n,
        tables,
        (x, y, z),
        sky.masks[0],
        sky.sky_top,
        flood_work(),
        light_cells(n),
        out.view(np.uint32),
    )
    return out


def light_padded(
    handles: NDArray[np.int64], n: int, tables: BlockTables, coord: Triple, sky_masks: SkyMasks, sky_top: int
) -> tuple[int, Cells]:
    """`light_box` for a whole chunk and its padding. It checks no argument.

    Returns what it found, and this thread's `light_cells`.
    """
    cells = light_cells(n)
    found = light_whole_chunk(handles, n, tables, coord, sky_masks, sky_top, flood_work(), cells, _NO_OUTPUT)
    return found, cells


def light_cells(n: int) -> Cells:
    """This thread's padded cube of light, with the room after it that whole-row reads and writes need."""
    return scratch("light cells", (n + 3) * (n + 2) ** 2 + 128, np.uint16)


def flood_work() -> Work:
    """This thread's `light_work`, made ready for `light_box`."""
    work = light_work()
    work[FLOOD_ADDRESS] = _flood_address()
    return work


@functools.cache
def _flood_address() -> int:
    """Cached, since looking it up takes about as long as meshing a small chunk."""
    return flood_box.address()


@inline
def _distance(position: int, lo: int, hi: int) -> int:
    return max(lo - position, position - hi + 1, 0)


@stage
def list_lamps(
    handle: int,
    n: int,
    lights: NDArray[np.uint8],
    chunk: Triple,
    lo: Triple,
    hi: Triple,
    work: Work,
    end: int,
) -> int:
    """Appends to LAMPS, at ``end``, one chunk's lamps that can reach the box. Returns the new end.

    COLUMNS must hold a bit for each lamp of the chunk.
    """
    xs = part_in(chunk[0], (lo[0] - REACH, hi[0] + REACH), n)
    ys = part_in(chunk[1], (lo[1] - REACH, hi[1] + REACH), n)
    for x in range(xs[0], xs[1]):
        at, rows = COLUMNS + column_index(x, 0, 0), 0
        for y in range(ys[0] & -LANES, ys[1], LANES):
            rows |= nonzero_lanes(load(work, at + y)) << y
        rows &= low_bits(ys[1]) & ~low_bits(ys[0])
        while rows:
            y = lowest_bit(rows)
            rows = without_lowest(rows)
            left = get(work, at + y)
            while left:
                z = lowest_bit(left)
                left = without_lowest(left)
                block = voxel_at(handle, (x * n + y) * n + z)
                red, green, blue = (
                    get(lights, 3 * block),
                    get(lights, 3 * block + 1),
                    get(lights, 3 * block + 2),
                )
                a, b, c = chunk[0] * n + x, chunk[1] * n + y, chunk[2] * n + z
                away = _distance(a, lo[0], hi[0]) + _distance(b, lo[1], hi[1]) + _distance(c, lo[2], hi[2])
                if away < max(red, green, blue):
                    put(work, end, lamp_word(a, b, c, red << 4 | green << 8 | blue << 12))
                    end += 1
    return end


@inline
def _alike_channels(work: Work, lamps: int, channel: int) -> int:
    """The colour channels in which every lamp has the same level as in ``channel``.

    Each is given as the lowest bit of its nibble. The result is 0 if no lamp shines in ``channel``.
    """
    differing = lit = 0
    for lamp in range(LAMPS, LAMPS + lamps):
        level = (get(work, lamp) >> 4 * channel) & 15
        lit |= level
        differing |= get(work, lamp) ^ level * 0x1110
    differing |= differing >> 1 | differing >> 2 | differing >> 3
    return ~differing & 0x1110 if lit else 0


@inline
def _sees_sky(sky_masks: SkyMasks) -> bool:
    seen = splat(0)
    for word in range(0, sky_masks.size, LANES):
        seen |= load(sky_masks, word)
    return union(seen) != 0


@inline
def _to_edges(span: Range, directions: int, n: int) -> Range:
    return 0 if directions & 2 else span[0], 3 * n if directions & 1 else span[1]


@stage
def _apply_filters(
    handles: NDArray[np.int64], n: int, tables: BlockTables, window: Window, read: Window, ups: int,
    radial: bool, corner: Triple, sky_top: int, work: Work,
) -> int:  # fmt: skip
    """Makes the filters in the ranges ``read`` shade COLUMNS, and marks those in the window.

    Returns what those in the window do.
    """
    found = 0
    for index in range(27):
        handle, (i, j, k) = get(handles, index), (index // 9, index // 3 % 3, index % 3)
        xs, ys, zs = part_in(i, read[0], n), part_in(j, read[1], n), part_in(k, read[2], n)
        if zs[0] < zs[1] and read_filters(handle, n, tables.flags, xs, ys, work):
            for x in range(xs[0], xs[1]):
                origin, end = (i * n + x, j * n, k * n), list_runs(handle, n, x, ys, work)
                if end > RUNS:
                    shade_runs(
                        work, n, tables.closed, tables.absorb, origin, end, ups, radial, corner, sky_top
                    )
                    found = mark_runs(handles, n, tables, origin, end, window, work, found)
    return found


@inline
def _flood(
    handles: NDArray[np.int64], n: int, tables: BlockTables, coord: Triple, sky_masks: SkyMasks, sky_top: int,
    low: Triple, high: Triple, in_opaque: bool, work: Work, cells: Cells,
) -> int:  # fmt: skip
    lo, hi = (low[0] + n, low[1] + n, low[2] + n), (high[0] + n, high[1] + n, high[2] + n)
    xs, zs = (lo[0] - REACH, hi[0] + REACH), (lo[2] - MARGIN, hi[2] + REACH)
    ys = (lo[1] - REACH) & -LANES, (hi[1] + REACH + LANES - 1) & -LANES
    flags, end = tables.flags, LAMPS
    for index in range(27):
        chunk, handle = (index // 9, index // 3 % 3, index % 3), get(handles, index)
        if chunk[2] * n < zs[1] and chunk[2] * n + n > zs[0] and any_flag(handle, flags, EMITS):
            read_columns(
                handle, n, flags, EMITS, part_in(chunk[0], xs, n), part_in(chunk[1], ys, n), work, COLUMNS
            )
            end = list_lamps(handle, n, tables.light, chunk, lo, hi, work, end)
    lamps, any_sun = end - LAMPS, _sees_sky(sky_masks)
    if not (lamps or any_sun or in_opaque):
        return DARK

    radial, corner = len(sky_masks) > 1, ((coord[0] - 1) * n, (coord[1] - 1) * n, (coord[2] - 1) * n)
    ups = 0 if not any_sun else upward_directions(corner, xs, ys, zs) if radial else 1 << 4
    wide_xs, wide_ys, tall_zs = _to_edges(xs, ups, n), _to_edges(ys, ups >> 2, n), _to_edges(zs, ups >> 4, n)
    for index in range(27):
        x, y, z = index // 9, index // 3 % 3, index % 3
        if z * n < tall_zs[1] and z * n + n > tall_zs[0]:
            at = COLUMNS + column_index(x * n, y * n, z)
            part_xs, part_ys = part_in(x, wide_xs, n), part_in(y, wide_ys, n)
            read_columns(get(handles, index), n, flags, IS_OPAQUE, part_xs, part_ys, work, at)
    fill_window(work, n, COLUMNS, OPEN, xs, ys, zs, -1)
    window, read = (xs, ys, zs), (wide_xs, wide_ys, tall_zs)
    filters = _apply_filters(handles, n, tables, window, read, ups, radial, corner, sky_top, work)
    if any_sun:
        if radial:
            sun_from_around(work, n, sky_masks, ups, corner, sky_top, xs, ys)
        else:
            sun_from_above(work, n, sky_masks, sky_top - corner[2], xs, ys)
        any_sun = fill_window(work, n, SUN if radial else COLUMNS, REACHED, xs, ys, zs, 0) != 0
    if not (lamps or any_sun or in_opaque):
        return DARK

    mask = -1 if in_opaque else 0
    shaded = paint_sun(work, n, lo, hi, any_sun, mask, cells)
    if shaded and any_sun:
        spread(work, n, lo, hi, 1, 0, filters, mask, cells)
    if filters & CLOSES:
        open_lamp_sides(handles, n, tables.closed, lamps, work)
    done = 0
    for channel in range(1, 4):  # white lamps take one flood, not three
        channels = _alike_channels(work, lamps, channel) & (1 << 4 * channel if filters & TINTS else ~done)
        if channels:
            spread(work, n, lo, hi, channels, lamps, filters, mask, cells)
            done |= channels
    return MIXED if shaded or lamps or in_opaque else DAYLIT


_TRIPLE = types.UniTuple(types.int64, 3)
_FLOOD_TYPES = (
    *(types.int64[::1], types.int64, reference_type(TABLES_TYPE), _TRIPLE, types.uint64[:, :, :, ::1]),
    *(types.int64, _TRIPLE, _TRIPLE, types.boolean, types.int64[::1], types.uint16[::1]),
)
_call_flood = caller(*_FLOOD_TYPES)


@linked(*_FLOOD_TYPES)
def flood_box(
    handles: NDArray[np.int64], n: int, tables: BlockTables, coord: Triple, sky_masks: SkyMasks, sky_top: int,
    low: Triple, high: Triple, in_opaque: bool, work: Work, cells: Cells,
) -> None:  # fmt: skip
    """The work of `light_box`. It is called by address, so that all its callers share one compiled copy."""
    put(work, FOUND, _flood(handles, n, tables, coord, sky_masks, sky_top, low, high, in_opaque, work, cells))


@inline
def light_box(
    handles: NDArray[np.int64], n: int, tables: BlockTables, coord: Triple, sky_masks: SkyMasks, sky_top: int,
    low: Triple, high: Triple, in_opaque: bool, work: Work, cells: Cells,
) -> int:  # fmt: skip
    """Lights the box ``low`` to ``high`` of the middle chunk, which may include its padding.

    Returns DARK, DAYLIT or MIXED; only then are the box's cells valid. Opaque voxels stay dark unless
    ``in_opaque``, which always gives MIXED. ``work`` must come from `flood_work`.
    """
    arguments = handles, n, tables, coord, sky_masks, sky_top, low, high, in_opaque, work, cells
    _call_flood(get(work, FLOOD_ADDRESS), arguments)
    return get(work, FOUND)


@entry(
    types.int64[::1],
    types.int64,
    TABLES_TYPE,
    _TRIPLE,
    types.uint64[:, :, :, ::1],
    types.int64,
    types.int64[::1],
    types.uint16[::1],
    types.uint32[:, :, :, ::1],
)
def light_whole_chunk(
    handles: NDArray[np.int64],
    n: int,
    tables: BlockTables,
    coord: Triple,
    sky_masks: SkyMasks,
    sky_top: int,
    work: Work,
    cells: Cells,
    out: NDArray[np.uint32],
) -> int:
    """The kernel of `light_chunk` and, if ``out`` is empty, of `light_padded`."""
    pad = int(len(out) == 0)
    low, high = (-pad, -pad, -pad), (n + pad, n + pad, n + pad)
    found = light_box(
        handles, n, by_reference(tables), coord, sky_masks, sky_top, low, high, pad == 0, work, cells
    )
    for x in range(len(out)):
        for y in range(n):
            source, target = ((x + 1) * (n + 2) + y + 1) * (n + 2) + 1, (x * n + y) * n
            for z in range(n):
                cell = get(cells, source + z)
                cell = (cell | cell << 8) & 0x00FF_00FF
                put(out, target + z, (cell | cell << 4) & 0x0F0F_0F0F)
    return found
