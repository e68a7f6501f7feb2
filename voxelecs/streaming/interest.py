"""Interest regions: where viewers want chunks, and the kernels that compare them with the chunk table.

A region is a box (a point, for a viewer), a distance around it, and the `Interest` that it asks for. It
*wants* the chunks within that distance, and *keeps* those a margin farther out.
"""

import itertools
import math
from typing import Any

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.storage.boxes import Box
from voxelecs.storage.chunk_map import COORDS_TYPE, SLOTS_TYPE, Coords, Slots, find_chunk
from voxelecs.storage.palette_chunk import TRIPLE
from voxelecs.storage.row_kernels import BYTES_TYPE, FLAGS_TYPE, ROWS_TYPE, Bytes, Rows
from voxelecs.streaming.flags import ChunkFlag, Interest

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
REGIONS_TYPE = from_dtype(REGION)[::1]
Regions = NDArray[Any]
Ints = NDArray[np.int32]
Table = tuple[Slots, Bytes, Ints]  # a chunk table's `slots`, and its columns `levels` and `regions`
_I, _INTS, _BOX_TYPE = types.int64, types.int32[::1], types.UniTuple(TRIPLE, 2)
_TABLE_TYPE = types.Tuple((SLOTS_TYPE, BYTES_TYPE, _INTS))
_ORDER_TYPE = types.Tuple((COORDS_TYPE, FLAGS_TYPE, ROWS_TYPE, _I, _INTS, REGIONS_TYPE))

SLACK = 0.25  # a viewer may move this far before its region follows; regions are that much wider
MARGIN = 1.25  # so that pacing over a border reloads nothing
SHELLS = 256  # wanted chunks are sorted by half-chunks of distance, up to this many
_IN_VIEW = 0.5  # the cosine of the half-angle that counts as in view
_FARTHEST = 1024.0  # urgent rows of one age are not told apart beyond this distance
_URGENT = ChunkFlag.URGENT
_SUPPORT = int(Interest.SUPPORT)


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


@entry(REGIONS_TYPE, COORDS_TYPE, types.boolean, BYTES_TYPE, _INTS, nogil=False)
def _survey_many(regions: Regions, coords: Coords, anywhere: bool, levels: Bytes, nearest: Ints) -> None:
    for i in range(len(coords)):
        levels[i], nearest[i] = _survey(regions, coords[i, 0], coords[i, 1], coords[i, 2], anywhere)


def kept_levels(regions: Regions, coords: Coords, anywhere: bool = False) -> tuple[Bytes, Ints]:
    """For each chunk, the level at which it is kept and its nearest region: with `anywhere`, of them all."""
    levels, nearest = np.empty(len(coords), np.uint8), np.empty(len(coords), np.int32)
    _survey_many(regions, coords, anywhere, levels, nearest)
    return levels, nearest


@entry(REGIONS_TYPE, _I, _BOX_TYPE, _TABLE_TYPE, REGIONS_TYPE, COORDS_TYPE, nogil=False)
def find_left(
    regions: Regions, index: int, box: Box, table: Table, old: Regions, out: Rows
) -> tuple[int, int]:
    """In a box of chunks, find the rows that are kept at less than their level, since `old[0]` was replaced.

    `out[0]` lists them, and `out[1]` those that are not kept at all. Returns both counts.
    """
    (lo, hi), (slots, levels, nearest) = box, table
    near, indices, count = np.empty_like(regions), np.zeros(len(regions), np.int32), 0
    for other in range(len(regions)):  # only those that reach the box need be asked about each chunk
        corner = regions[other].lo
        x, y = min(max(math.floor(corner[0]), lo[0]), hi[0]), min(max(math.floor(corner[1]), lo[1]), hi[1])
        if _kept_by(regions[other], x, y, min(max(math.floor(corner[2]), lo[2]), hi[2])):
            near[count], indices[count], count = regions[other], other, count + 1
    near, lowered, dropped = near[:count], 0, 0
    for x in range(lo[0], hi[0]):
        for y in range(lo[1], hi[1]):
            for z in range(lo[2], hi[2]):
                before = _kept_by(old[0], x, y, z)
                if before and before > _kept_by(regions[index], x, y, z):
                    row = find_chunk(slots, x, y, z)
                    if row >= 0:
                        level, other = _survey(near, x, y, z, False)
                        nearest[row] = indices[other]
                        out[0, lowered], out[1, dropped] = row, row
                        lowered += level < levels[row]
                        dropped += level == 0
    return lowered, dropped


@entry(REGIONS_TYPE, _I, _BOX_TYPE, _TABLE_TYPE, COORDS_TYPE, nogil=False)
def find_wanted(regions: Regions, index: int, box: Box, table: Table, out: Rows) -> int:
    """In a box, list as (x, y, z, shell) the chunks that a region wants at a higher level than they have."""
    (lo, hi), (slots, levels, nearest) = box, table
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


@entry(COORDS_TYPE, ROWS_TYPE, nogil=False)
def count_shells(found: Rows, starts: Rows) -> None:
    """The first pass of a counting sort: move each shell's start past the nearer chunks of `find_wanted`."""
    counts, nearer = np.zeros(SHELLS, np.int64), 0
    for i in range(len(found)):
        counts[found[i, 3]] += 1
    for shell in range(SHELLS):
        starts[shell] += nearer
        nearer += counts[shell]


@entry(COORDS_TYPE, ROWS_TYPE, COORDS_TYPE, nogil=False)
def place_in_shells(found: Rows, starts: Rows, out: Rows) -> None:
    """The second pass. After every part has had both, `out` has them all, nearest first."""
    for i in range(len(found)):
        for word in range(4):
            out[starts[found[i, 3]], word] = found[i, word]
        starts[found[i, 3]] += 1


@helper
def _sift_down(heap: NDArray[np.float64], place: int, count: int) -> None:
    key, row = heap[0, place], heap[1, place]
    while 2 * place + 1 < count:
        child = 2 * place + 1
        child += child + 1 < count and heap[0, child + 1] < heap[0, child]
        if heap[0, child] >= key:
            break
        heap[0, place], heap[1, place], place = heap[0, child], heap[1, child], child
    heap[0, place], heap[1, place] = key, row


@entry(ROWS_TYPE, _ORDER_TYPE, types.float64[:, ::1], ROWS_TYPE, nogil=False)
def first_in_order(rows: Rows, state: Any, heap: NDArray[np.float64], out: Rows) -> None:
    """Fill `out` with the first of some rows: the urgent ones, longest waiting first, then the nearest.

    `heap` is scratch for a key and a row each. numba's `heapq` takes twice as long.
    """
    coords, flags, stamps, now, nearest, regions = state
    for i, row in enumerate(rows):
        rank = rank_in(regions[nearest[row]], coords[row, 0], coords[row, 1], coords[row, 2])
        age = _FARTHEST * (1 + now - stamps[row])
        heap[0, i], heap[1, i] = min(rank, _FARTHEST - 1) - age if flags[row] & _URGENT else rank, row
    for place in range(len(rows) // 2 - 1, -1, -1):
        _sift_down(heap, place, len(rows))
    for i in range(len(out)):
        out[i], last = heap[1, 0], len(rows) - 1 - i
        heap[0, 0], heap[1, 0] = heap[0, last], heap[1, last]
        _sift_down(heap, 0, last)


def slabs(region: Any, extra: float, limits: Any, most: int) -> list[tuple[Box, int]]:
    """Boxes of at most `most` chunks, with their volumes, that cover a region and `extra` more."""
    low, high, _, radius, vertical, level, paired = region.item()
    reach = [each + paired + extra for each in (radius, radius, radius if vertical < 0 else vertical)]
    lo = [max(math.ceil(a - r) - 1, b) for a, r, b in zip(low.tolist(), reach, limits[0], strict=True)]
    hi = [min(math.floor(a + r) + 1, b) for a, r, b in zip(high.tolist(), reach, limits[1], strict=True)]
    depth = max(min(hi[2] - lo[2], most), 1)
    height = max(min(hi[1] - lo[1], most // depth), 1)
    width, boxes = most // (depth * height), []
    for x, y, z in itertools.product(*map(range, lo, hi, (width, height, depth))) if level else ():
        end = min(x + width, hi[0]), min(y + height, hi[1]), min(z + depth, hi[2])
        boxes.append((((x, y, z), end), (end[0] - x) * (end[1] - y) * (end[2] - z)))
    return boxes
