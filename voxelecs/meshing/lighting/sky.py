"""What light needs to know about the world beyond a chunk's neighbours: where the sky can be seen.

A voxel is sunlit if it is at or above ``sky_top``, or if the sun gets down to it from there: it stops at an
opaque voxel, at one that absorbs sky light, and at a closed side. On a planet, up is outwards along the axis
on which the voxel's centre is farthest from the origin (z wins a tie, then x), and ``sky_top`` is a distance
along that axis: the sky begins at ``sky_top`` and at ``-sky_top - 1``.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.tables import IS_OPAQUE, BlockTables
from voxelecs.jit.decorators import entry, stage
from voxelecs.jit.operations import get, low_bits, put
from voxelecs.jit.scratch import scratch
from voxelecs.meshing.lighting.columns import COLUMN_ROW, COLUMNS, RUNS, WORK_WORDS, Work, read_columns
from voxelecs.meshing.lighting.filters import (
    RUN_WORDS,
    SUN_TABLES_TYPE,
    SunTables,
    list_runs,
    read_filters,
    stops_sun,
    sun_tables,
)

SKY_MASKS_TYPE = types.uint64[:, :, :, :, ::1]
# Far beyond any coordinate, and far from overflowing.
_HIGHEST_SKY = 2**40


class SkyBatch(NamedTuple):
    """The sky as a batch of chunks sees it.

    Attributes:
        coords: int64 (B, 3): each chunk's coordinate, in chunks.
        masks: The sky masks: uint64 (B, D, 3, 3, 64), where D is 1 (the direction +z), or 6 when radial.
            ``[b, d, i, j]`` is for the line of chunks along d at offsets ``i - 1`` and ``j - 1`` on the other
            two axes, in ascending order. Its word u, bit v, on the same two axes, says that nothing stops
            the sun on that line between the 27 chunks and the sky.
        sky_top: The height at which the sky begins.
        radial: Whether the world is a planet.
    """

    coords: NDArray[np.int64]
    masks: NDArray[np.uint64]
    sky_top: int
    radial: bool

    def checked(self, count: int) -> SkyBatch:
        """The same batch in the form that kernels take.

        Raises:
            ValueError: If it does not describe ``count`` chunks.
        """
        radial = checks.flag(self.radial, "sky.radial")
        return SkyBatch(
            shaped(self.coords, np.int64, (count, 3), "sky.coords"),
            shaped(self.masks, np.uint64, (count, 6 if radial else 1, 3, 3, 64), "sky.masks"),
            _checked_top(self.sky_top),
            radial,
        )


def shaped(value: Any, dtype: Any, shape: tuple[int, ...], name: str) -> NDArray[Any]:
    """An integer array of exactly this shape, in the one layout that kernels take; copied only if need be."""
    array = np.asarray(value)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {array.dtype}")
    return array if array.dtype == dtype and array.flags.carray else np.array(array, dtype, order="C")


def light_work() -> Work:
    """This thread's memory for working out light."""
    return aligned(scratch("light work", WORK_WORDS + 8, np.int64))


def aligned(words: NDArray[np.int64]) -> NDArray[np.int64]:
    """Skips up to seven words, to start on a cache line. Fewer SIMD loads then cross two lines."""
    return words[-words.ctypes.data % 64 // 8 :]


def _checked_top(sky_top: int) -> int:
    return min(max(checks.integer(sky_top, "sky_top"), -_HIGHEST_SKY), _HIGHEST_SKY)


def clear_masks(
    handles: NDArray[np.int64],
    coords: NDArray[np.int64],
    directions: NDArray[np.int64],
    size: int,
    tables: BlockTables,
    sky_top: int,
) -> NDArray[np.uint64]:
    """Finds the lines through each chunk that let the sun pass, in one call without the GIL.

    Args:
        handles: (N,): chunks of this size, which the caller keeps alive. A missing one is air.
        coords: (N, 3), in chunks.
        directions: (N,): which way is up for each, from 0 (+x) to 5 (-z).
        size: The chunk size.
        tables: The blocks.
        sky_top: The height, along the direction, from which on nothing casts shade.

    Returns:
        (N, 64): word u, bit v is set if nothing below the sky stops the sun on that line. u and v are the
        other two axes in ascending order. Words and bits beyond ``size`` are zero.
    """
    count = len(handles)
    directions = shaped(directions, np.int64, (count,), "directions")
    if count and not 0 <= directions.min() <= directions.max() <= 5:
        raise ValueError("directions must be from 0 to 5")
    out = np.zeros((count, 64), np.uint64)
    find_clear_lines(
        shaped(handles, np.int64, (count,), "handles"),
        shaped(coords, np.int64, (count, 3), "coords"),
        directions,
        checks.chunk_size(size, "size"),
        sun_tables(tables),
        _checked_top(sky_top),
        light_work(),
        out.view(np.int64),
    )
    return out


@stage
def clear_lines_of(
    handle: int,
    along: int,
    direction: int,
    n: int,
    tables: SunTables,
    sky_top: int,
    work: Work,
    out: Work,
) -> None:
    """Writes the first `n` words of one chunk's mask. `along` is its coordinate on the direction's axis."""
    flags, closed, absorb = tables
    read_columns(handle, n, flags, IS_OPAQUE, (0, n), (0, n), work, COLUMNS)
    for x in range(n if read_filters(handle, n, flags, (0, n), (0, n), work) else 0):
        for run in range(RUNS, list_runs(handle, n, x, (0, n), work), RUN_WORDS):
            if stops_sun(closed, absorb, get(work, run + 1), direction):
                column = COLUMNS + x * COLUMN_ROW + get(work, run)
                put(work, column, get(work, column) | get(work, run + 2))
    axis, start = direction >> 1, along * n
    under_sky = ~low_bits(-sky_top - start) if direction & 1 else low_bits(sky_top - start)
    for u in range(n):
        shade = 0
        if axis == 2:
            for y in range(n):
                shade |= (get(work, COLUMNS + u * COLUMN_ROW + y) & under_sky != 0) << y
        else:
            first, step = (u * COLUMN_ROW, 1) if axis else (u, COLUMN_ROW)
            for k in range(n):
                shade |= get(work, COLUMNS + first + k * step) & -((under_sky >> k) & 1)
        put(out, u, ~shade & low_bits(n))


@entry(
    types.int64[::1],
    types.int64[:, ::1],
    types.int64[::1],
    types.int64,
    SUN_TABLES_TYPE,
    types.int64,
    types.int64[::1],
    types.int64[:, ::1],
)
def find_clear_lines(
    handles: NDArray[np.int64],
    coords: NDArray[np.int64],
    directions: NDArray[np.int64],
    n: int,
    tables: SunTables,
    sky_top: int,
    work: Work,
    out: NDArray[np.int64],
) -> None:
    """The kernel of `clear_masks`."""
    for chunk in range(len(handles)):
        direction = directions[chunk]
        clear_lines_of(
            handles[chunk], coords[chunk, direction >> 1], direction, n, tables, sky_top, work, out[chunk]
        )
