"""Occlusion culling: finds the chunks that may be visible from a camera.

A line of sight never reverses on any axis. So whatever it reaches can also be reached by a flood fill through
voxels that are not opaque, moving only in one octant's three directions. That fill is a single pass over the
octant, 64 voxels to a word, and it stops early in a winding cave. It is conservative: it may mark a hidden
chunk, but never misses a visible one.

Smooth ground may leave part of its outermost voxels empty, and may reach out of its chunk. So in a world that
has any, the fill also passes through those voxels, and marks each chunk that it touches.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_OPAQUE
from voxelecs.checks import Voxel
from voxelecs.jit.bits import ALL, NONE, ONE
from voxelecs.jit.decorators import entry, helper, inline, routine, stage
from voxelecs.jit.linking import caller
from voxelecs.meshing.lighting.columns import COLUMN_ROW, COLUMNS, ONE_CHUNK_WORDS, Work, read_columns
from voxelecs.storage.boxes import Box
from voxelecs.storage.chunk_map import COORDS_TYPE, SLOTS_TYPE, Coords, Slots, find_chunk
from voxelecs.storage.palette_chunk import TRIPLE
from voxelecs.storage.planes import MISSING, is_packed, voxel_at
from voxelecs.storage.row_kernels import BYTES_TYPE, Bytes

Words = NDArray[np.uint64]
Bools = NDArray[np.bool_]
_I = types.int64
_SAMPLES = 8
_ALL_AROUND = (1 << 27) - 1

BURIED_TYPES = SLOTS_TYPE, _I, BYTES_TYPE, TRIPLE, types.int64[::1]
WORK_WORDS = ONE_CHUNK_WORDS + 68 * COLUMN_ROW  # with room for a chunk's padded columns
_call_read_buried = caller(*BURIED_TYPES)


@inline
def _low_bits(count: int) -> np.uint64:
    return ALL >> np.uint64(64 - min(count, 64)) if count > 0 else NONE


@inline
def _flood_column(reached: np.uint64, clear: np.uint64, up: bool) -> np.uint64:
    """Spread the `reached` bits of a column up or down through adjacent `clear` (not opaque) bits."""
    if not (reached << ONE if up else reached >> ONE) & clear & ~reached:
        return reached
    for power in range(6):
        by = np.uint64(1 << power)
        reached |= clear & (reached << by if up else reached >> by)
        clear &= clear << by if up else clear >> by
    return reached


@inline
def _touched_by(column: np.uint64, x: int, y: int, n: int) -> int:
    """A bit for each of a neighbourhood's 27 chunks that some voxels of a column lie in or against."""
    along_z = (
        int(column & ONE != NONE) | int(column != NONE) << 1 | int(column >> np.uint64(n - 1) != NONE) << 2
    )
    return along_z * ((y == 0) | 1 << 3 | (y == n - 1) << 6) * ((x == 0) | 1 << 9 | (x == n - 1) << 18)


@stage
def _cross_chunk(
    work: Work, n: int, way: Voxel, box: Box, by_x: Words, by_y: Words, by_z: Words, lists: bool
) -> int:
    """Flood one chunk in the direction of `way`, which is 1 or -1 on each axis.

    `by_x`, `by_y` and `by_z` mask where the fill enters by three faces, and are overwritten with where it
    leaves by the opposite three. `by_x[y]` and `by_y[x]` have a bit for each z, and `by_z[x]` one for each y.
    `box` is where the eye may be, from the chunk's corner. `work` holds the chunk's opaque columns.
    If it `lists`, it returns `_touched_by` all the voxels that it has reached.
    """
    touched = 0
    (lo, hi), bottom, top = box, np.uint64(0), np.uint64(n - 1)
    column, eye = _low_bits(n), _low_bits(hi[2]) & ~_low_bits(lo[2])
    for i in range(n):
        x = i if way[0] > 0 else n - 1 - i
        beside, entering, leaving = by_y[x], by_z[x], NONE
        for j in range(n):
            y = j if way[1] > 0 else n - 1 - j
            reached = by_x[y] | beside | ((entering >> np.uint64(y)) & ONE) << (bottom if way[2] > 0 else top)
            if lo[0] <= x < hi[0] and lo[1] <= y < hi[1]:
                reached |= eye
            if reached:
                clear = ~np.uint64(work[COLUMNS + x * COLUMN_ROW + y]) & column
                reached = _flood_column(reached & clear, clear, way[2] > 0)
                leaving |= ((reached >> (top if way[2] > 0 else bottom)) & ONE) << np.uint64(y)
                if lists:
                    touched |= _touched_by(reached, x, y, n)
            by_x[y] = beside = reached
        by_y[x], by_z[x] = beside, leaving
    return touched


@stage
def _mark_touched(seen: Bools, i: int, j: int, k: int, touched: int) -> None:
    for bit in range(27):
        a, b, c = i + bit // 9 - 1, j + bit // 3 % 3 - 1, k + bit % 3 - 1
        is_inside = min(a, b, c) >= 0 and a < seen.shape[0] and b < seen.shape[1] and c < seen.shape[2]
        if touched >> bit & 1 and is_inside:
            seen[a, b, c] = True


@inline
def _start(axis: int, way: Voxel, lo: Voxel, hi: Voxel, n: int) -> int:
    return (lo[axis] if way[axis] > 0 else hi[axis] - 1) // n


@routine
def _fill_octant(
    slots: Slots, n: int, flags: Bytes, way: Voxel, box: Box, first: Voxel, seen: Bools, read_buried: int
) -> None:
    (lo, hi), work = box, np.empty(WORK_WORDS if read_buried else ONE_CHUNK_WORDS, np.int64)
    by_x = np.zeros((seen.shape[1], seen.shape[2], n), np.uint64)
    by_y, by_z = np.zeros((seen.shape[0], seen.shape[2], n), np.uint64), np.zeros(n, np.uint64)
    for i in range(_start(0, way, lo, hi, n) - first[0], seen.shape[0] if way[0] > 0 else -1, way[0]):
        for j in range(_start(1, way, lo, hi, n) - first[1], seen.shape[1] if way[1] > 0 else -1, way[1]):
            for word in range(n):
                by_z[word] = NONE
            for k in range(_start(2, way, lo, hi, n) - first[2], seen.shape[2] if way[2] > 0 else -1, way[2]):
                x, y, z = (first[0] + i) * n, (first[1] + j) * n, (first[2] + k) * n
                near, far = (lo[0] - x, lo[1] - y, lo[2] - z), (hi[0] - x, hi[1] - y, hi[2] - z)
                reached = max(near[0], near[1], near[2]) < n and min(far[0], far[1], far[2]) > 0
                for word in range(n):
                    reached |= (by_x[j, k, word] | by_y[i, k, word] | by_z[word]) != NONE
                if not reached:
                    continue
                seen[i, j, k] = True
                handle = find_chunk(slots, first[0] + i, first[1] + j, first[2] + k)
                if read_buried and (is_packed(handle) or flags[max(handle, 0)] & IS_OPAQUE):
                    _call_read_buried(read_buried, (slots, n, flags, (x // n, y // n, z // n), work))
                    touched = _cross_chunk(work, n, way, (near, far), by_x[j, k], by_y[i, k], by_z, True)
                    _mark_touched(seen, i, j, k, touched)
                elif is_packed(handle):
                    read_columns(handle, n, flags, IS_OPAQUE, (0, n), (0, n), work, COLUMNS)
                    _cross_chunk(work, n, way, (near, far), by_x[j, k], by_y[i, k], by_z, False)
                else:
                    leaving = NONE if flags[max(handle, 0)] & IS_OPAQUE else _low_bits(n)
                    for word in range(n):
                        by_x[j, k, word] = by_y[i, k, word] = by_z[word] = leaving
                    if read_buried:
                        _mark_touched(seen, i, j, k, _ALL_AROUND)


@entry(SLOTS_TYPE, _I, BYTES_TYPE, TRIPLE, TRIPLE, TRIPLE, types.boolean[:, :, ::1], _I)
def sweep(
    slots: Slots, n: int, flags: Bytes, lo: Voxel, hi: Voxel, first: Voxel, seen: Bools, read_buried: int
) -> None:
    """Mark in `seen`, whose first cell is chunk `first`, what an eye anywhere in a box may see.

    The box must lie inside `seen`. A chunk that is not in the table hides nothing. `read_buried` is the
    address of that kernel of `buried`, or 0 in a world with no smooth ground.
    """
    for octant in range(8):
        way = 1 - 2 * (octant & 1), 1 - (octant & 2), 1 - (octant & 4) // 2
        _fill_octant(slots, n, flags, way, (lo, hi), first, seen, read_buried)


@helper
def _is_enclosed(slots: Slots, n: int, flags: Bytes, cx: int, cy: int, cz: int) -> bool:
    """Whether the six voxel layers around a chunk are mostly opaque, by sampling. Only then is it culled."""
    for face in range(6):
        axis, clear = face >> 1, 0
        way = 1 - 2 * (face & 1)
        handle = find_chunk(slots, cx + way * (axis == 0), cy + way * (axis == 1), cz + way * (axis == 2))
        if handle == MISSING:  # not loaded: sample the chunk itself instead
            handle = find_chunk(slots, cx, cy, cz)
        for sample in range(_SAMPLES * _SAMPLES):
            u, v = (2 * (sample // _SAMPLES) + 1) * n // 16, (2 * (sample % _SAMPLES) + 1) * n // 16
            w = (n - 1) * (face & 1)
            x, y, z = (w, u, v) if axis == 0 else (u, w, v) if axis == 1 else (u, v, w)
            clear += not flags[voxel_at(handle, (x * n + y) * n + z)] & IS_OPAQUE
        if 4 * clear > _SAMPLES * _SAMPLES:
            return False
    return True


@entry(SLOTS_TYPE, _I, BYTES_TYPE, COORDS_TYPE, types.float64[:, ::1], _I, types.boolean[::1], nogil=False)
def find_enclosed(
    slots: Slots, n: int, flags: Bytes, coords: Coords, eyes: NDArray[np.float64], near: int, out: Bools
) -> None:
    """For each chunk, whether it is enclosed, with its middle more than `near` voxels from every eye."""
    for i in range(len(coords)):
        far = True
        for eye in range(len(eyes)):
            square = 0.0
            for axis in range(3):
                gap = (coords[i, axis] + 0.5) * n - eyes[eye, axis]
                square += gap * gap
            far = far and square > near * near
        out[i] = far and _is_enclosed(slots, n, flags, coords[i, 0], coords[i, 1], coords[i, 2])
