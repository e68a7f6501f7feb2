"""Interest regions: where viewers want chunks, and the kernels that compare them with the chunk table.

A region is a box (a point, for a viewer), a distance around it, and the `Interest` that it asks for. It
*wants* the chunks within that distance, and *keeps* those a margin farther out.
"""

from __future__ import annotations

import math
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.storage.chunk_map import COORDS_TYPE, SLOTS_TYPE, Coords, Slots, find_chunk
from voxelecs.storage.palette_chunk import TRIPLE
from voxelecs.streaming.flags import Interest

# All lengths are in chunks.
REGION = np.dtype(
    [
        ("lo", np.float64, 3),
        ("hi", np.float64, 3),
        ("forward", np.float64, 3),  # where the viewer faces, or zero
        ("radius", np.float64),
        ("vertical", np.float64),  # half the height of a cylinder; negative for a sphere
        ("level", np.int64),  # 0 for an unused entry
        ("paired", np.int64),  # 1 if chunks are taken 2 x 2 x 2, as a far tile divides
    ]
)
REGIONS_TYPE = numba.from_dtype(REGION)[::1]
Regions = NDArray[Any]
Rows = NDArray[np.int64]
ROWS_TYPE = types.int64[::1]

SLACK = 0.25  # a viewer may move this far before its region follows; regions are that much wider
MARGIN = 1.25  # so that pacing over a border reloads nothing
SHELLS = 256  # wanted chunks are sorted by half-chunks of distance, up to this many
_IN_VIEW = 0.5  # the cosine of the half-angle that counts as in view
_SUPPORT = int(Interest.SUPPORT)
_I = types.int64


@inline
def _gap(region: Any, axis: int, chunk: int, grown: int) -> float:
    below = region.lo[axis] - (((chunk + grown) | region.paired) + 1)
    return float(max(below, ((chunk - grown) & ~region.paired) - region.hi[axis], 0.0))


@inline
def _within(region: Any, x: int, y: int, z: int, grown: int, extra: float) -> bool:
    """Whether a chunk, with `grown` chunks on each side, comes within a region that is `extra` wider."""
    dx, radius = _gap(region, 0, x, grown), region.radius + extra
    if dx > radius:
        return False
    dy, dz = _gap(region, 1, y, grown), _gap(region, 2, z, grown)
    if region.vertical < 0:
        return bool(dx * dx + dy * dy + dz * dz <= radius * radius)
    return bool(dx * dx + dy * dy <= radius * radius and dz <= region.vertical + extra)


@inline
def _kept_by(region: Any, x: int, y: int, z: int) -> int:
    """The level at which a region keeps a chunk. It always keeps the neighbours of what it keeps in full."""
    if region.level == 0 or not _within(region, x, y, z, 1, MARGIN):
        return 0
    return int(region.level) if _within(region, x, y, z, 0, MARGIN) else _SUPPORT


@inline
def rank_in(region: Any, x: int, y: int, z: int) -> float:
    """The distance in chunks. Within each whole chunk of distance, those in view come first."""
    dx = x + 0.5 - (region.lo[0] + region.hi[0]) * 0.5
    dy = y + 0.5 - (region.lo[1] + region.hi[1]) * 0.5
    dz = z + 0.5 - (region.lo[2] + region.hi[2]) * 0.5
    distance = math.sqrt(dx * dx + dy * dy + dz * dz)
    ahead = dx * region.forward[0] + dy * region.forward[1] + dz * region.forward[2]
    shell = math.floor(distance)
    return float(shell + 0.5 * (distance - shell) + (0.0 if ahead >= _IN_VIEW * distance else 0.5))


@helper
def _survey(regions: Regions, x: int, y: int, z: int, anywhere: bool) -> tuple[int, int]:
    """The highest level at which any region keeps a chunk, and the nearest region that keeps it at all."""
    level, nearest, best = 0, 0, math.inf
    for index in range(len(regions)):
        kept = _kept_by(regions[index], x, y, z)
        if kept or (anywhere and regions[index].level):
            level, rank = max(level, kept), rank_in(regions[index], x, y, z)
            if rank < best:
                nearest, best = index, rank
    return level, nearest


@entry(REGIONS_TYPE, COORDS_TYPE, types.boolean, types.uint8[::1], types.int32[::1], nogil=False)
def _survey_many(
    regions: Regions, coords: Coords, anywhere: bool, levels: NDArray[np.uint8], nearest: NDArray[np.int32]
) -> None:
    for i in range(len(coords)):
        levels[i], nearest[i] = _survey(regions, coords[i, 0], coords[i, 1], coords[i, 2], anywhere)


def kept_levels(
    regions: Regions, coords: Coords, anywhere: bool = False
) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """For each chunk, the level at which it is kept and its nearest region: with `anywhere`, of them all."""
    levels, nearest = np.empty(len(coords), np.uint8), np.empty(len(coords), np.int32)
    _survey_many(regions, coords, anywhere, levels, nearest)
    return levels, nearest


@entry(
    REGIONS_TYPE, REGIONS_TYPE, _I, TRIPLE, TRIPLE, SLOTS_TYPE, types.uint8[::1], types.int32[::1],
    COORDS_TYPE, nogil=False,
)  # fmt: skip
def find_left(
    regions: Regions,
    old: Regions,
    index: int,
    lo: Voxel,
    hi: Voxel,
    slots: Slots,
    levels: NDArray[np.uint8],
    nearest: NDArray[np.int32],
    out: Rows,
) -> tuple[int, int]:
    """In a box of chunks, find the rows that are kept at less than their level, since `old[0]` was replaced.

    `out[0]` lists them, and `out[1]` those that are not kept at all. Returns both counts.
    """
    lowered = dropped = 0
    for x in range(lo[0], hi[0]):
        for y in range(lo[1], hi[1]):
            for z in range(lo[2], hi[2]):
                before = _kept_by(old[0], x, y, z)
                if before and before > _kept_by(regions[index], x, y, z):
                    row = find_chunk(slots, x, y, z)
                    if row >= 0:
                        level, nearest[row] = _survey(regions, x, y, z, False)
                        out[0, lowered], out[1, dropped] = row, row
                        lowered += level < levels[row]
                        dropped += level == 0
    return lowered, dropped


@entry(
    REGIONS_TYPE, _I, TRIPLE, TRIPLE, SLOTS_TYPE, types.uint8[::1], types.int32[::1], COORDS_TYPE, nogil=False
)
def find_wanted(
    regions: Regions,
    index: int,
    lo: Voxel,
    hi: Voxel,
    slots: Slots,
    levels: NDArray[np.uint8],
    nearest: NDArray[np.int32],
    out: Rows,
) -> int:
    """In a box, list as (x, y, z, shell) the chunks that a region wants at a higher level than they have."""
    region, count = regions[index], 0
    for x in range(lo[0], hi[0]):
        for y in range(lo[1], hi[1]):
            for z in range(lo[2], hi[2]):
                if not _within(region, x, y, z, 0, 0.0):
                    continue
                row = find_chunk(slots, x, y, z)
                if row < 0 or levels[row] < region.level:
                    out[count, 0], out[count, 1], out[count, 2] = x, y, z
                    out[count, 3] = min(int(2 * rank_in(region, x, y, z)), SHELLS - 1)
                    count += 1
                other = index if row < 0 else nearest[row]
                if other != index and rank_in(region, x, y, z) < rank_in(regions[other], x, y, z):
                    nearest[row] = index
    return count


@entry(COORDS_TYPE, ROWS_TYPE, COORDS_TYPE, ROWS_TYPE, nogil=False)
def sort_by_shell(found: Rows, starts: Rows, coords: Coords, shells: Rows) -> None:
    """A counting sort of what `find_wanted` listed. `starts` is `SHELLS + 1` zeros."""
    for i in range(len(found)):
        starts[found[i, 3] + 1] += 1
    for shell in range(SHELLS):
        starts[shell + 1] += starts[shell]
    for i in range(len(found)):
        place = starts[found[i, 3]]
        starts[found[i, 3]] += 1
        coords[place, 0], coords[place, 1], coords[place, 2] = found[i, 0], found[i, 1], found[i, 2]
        shells[place] = found[i, 3]


def chunk_range(region: Any, extra: float, limits: tuple[Voxel, Voxel]) -> tuple[Voxel, Voxel]:
    """The box of chunks, cut to `limits`, that holds all within `extra` chunks of a region."""
    lo, hi, _, radius, vertical, _, paired = region.item()
    across = radius + paired + extra
    reach = across, across, across if vertical < 0 else vertical + paired + extra
    x0, y0, z0 = (max(math.ceil(a - r) - 1, b) for a, r, b in zip(lo.tolist(), reach, limits[0], strict=True))
    x1, y1, z1 = (
        min(math.floor(a + r) + 1, b) for a, r, b in zip(hi.tolist(), reach, limits[1], strict=True)
    )
    return (x0, y0, z0), (x1, y1, z1)


def warm_up() -> None:
    for kernel in (_survey_many, find_left, find_wanted, sort_by_shell):
        kernel.warm_up()
