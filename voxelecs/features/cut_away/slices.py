"""Kernels that find where a level plane cuts smooth ground.

A smooth voxel fills the solid between the ground's vertices at its eight corners. The cut through each such
solid is filled with a fan of triangles, so the cap ends where the plane crosses the ground's triangles.
Lengths are in 1/256 cell, from the corner of the slab; see `columns.SLAB_MARGIN`.
"""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import SMOOTH
from voxelecs.features.cut_away.columns import SLAB_MARGIN
from voxelecs.features.cut_away.kernels import Ids, Integers
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.operations import get
from voxelecs.meshing.greedy.gather import VOXEL_BYTES
from voxelecs.meshing.greedy.masks import cell_index, unit_corners
from voxelecs.meshing.smooth.corners import Bytes, set_block, vertex_offset
from voxelecs.meshing.vertex import POSITION_UNIT
from voxelecs.storage.density import magnitude_at
from voxelecs.storage.planes import voxel_at

LAYERS = 2 * SLAB_MARGIN + 1
TRIANGLE_WORDS = 7  # its block, then x and y of each corner, counter-clockwise from above

# The corners of each face, from its lowest. Bit 0 of a corner is +x, bit 1 +y and bit 2 +z.
_FACES = np.array([unit_corners(face) @ (1, 2, 4) for face in range(6)])
_TABLE = types.int64[:, ::1]


@entry(_TABLE, types.int64, types.uint16[:, :, :, ::1], types.uint8[:, :, :, ::1])
def read_slabs(handles: Integers, z: int, slabs: Ids, magnitudes: Bytes) -> None:
    """Fills each slab from its 18 chunks. `z` is its lowest layer, within the lower of those."""
    n = slabs.shape[1] - 2
    for i in range(len(handles)):
        for x in range(n - 1, 2 * n + 1):
            for y in range(n - 1, 2 * n + 1):
                lower, column = 6 * (x // n) + 2 * (y // n), (x % n * n + y % n) * n
                for k in range(LAYERS):
                    is_upper = z + k >= n
                    handle, index = handles[i, lower + is_upper], column + z + k - n * is_upper
                    slabs[i, x - n + 1, y - n + 1, k] = voxel_at(handle, index)
                    magnitudes[i, x - n + 1, y - n + 1, k] = magnitude_at(handle, index)


@inline
def _crossing(corners: Integers, low: int, high: int, plane: int, axis: int) -> int:
    along = (plane - corners[low, 2]) / (corners[high, 2] - corners[low, 2])
    return int(corners[low, axis] + along * (corners[high, axis] - corners[low, axis]) + 0.5)


@inline
def _squared_distance(corners: Integers, a: int, b: int) -> int:
    x, y, z = corners[a, 0] - corners[b, 0], corners[a, 1] - corners[b, 1], corners[a, 2] - corners[b, 2]
    return int(x * x + y * y + z * z)


@stage
def _outline(corners: Integers, plane: int, segments: Integers) -> int:
    """Lists where the plane cuts a solid's 12 triangles, counter-clockwise from above. Returns how many."""
    count = 0
    for face in range(6):
        a, b, c, d = _FACES[face, 0], _FACES[face, 1], _FACES[face, 2], _FACES[face, 3]
        if _squared_distance(corners, b, d) < _squared_distance(corners, a, c):
            a, b, c, d = b, c, d, a
        for triangle in ((a, b, c), (a, c, d)):
            is_cut = False
            for edge in range(3):
                start, end = triangle[edge], triangle[(edge + 1) % 3]
                rises = corners[end, 2] >= plane
                if (corners[start, 2] >= plane) != rises:
                    low, high, is_cut = start if rises else end, end if rises else start, True
                    for axis in range(2):
                        segments[count, 2 * rises + axis] = _crossing(corners, low, high, plane, axis)
            count += is_cut
    return count


@stage
def _add_fan(segments: Integers, sides: int, block: int, triangles: Integers, count: int) -> int:
    """Joins each segment to the middle of them all. Returns the new count, which may exceed the room."""
    x = y = 0
    for side in range(sides):
        x, y = x + segments[side, 0], y + segments[side, 1]
    x, y = x // max(sides, 1), y // max(sides, 1)
    for side in range(sides):
        x0, y0, x1, y1 = segments[side, 0], segments[side, 1], segments[side, 2], segments[side, 3]
        if (x0 - x) * (y1 - y) > (x1 - x) * (y0 - y):
            if count < len(triangles):
                for word, value in enumerate((block, x0, y0, x1, y1, x, y)):
                    triangles[count, word] = value
            count += 1
    return count


@inline
def _is_mixed(slab: Ids, surface: Bytes, x: int, y: int, z: int) -> bool:
    """Whether the ground has a vertex at the lowest corner of a slab's cell."""
    count = 0
    for index in range(8):
        count += get(surface, slab[x - (index & 1), y - (index >> 1 & 1), z - (index >> 2)]) == SMOOTH
    return 0 < count < 8


@entry(
    types.uint16[:, :, ::1],
    types.uint8[:, :, ::1],
    types.uint8[::1],
    types.int64,
    types.boolean[:, ::1],
    _TABLE,
)
def slice_ground(
    slab: Ids,
    magnitudes: Bytes,
    surface: Bytes,
    plane: int,
    is_sliced: NDArray[np.bool_],
    triangles: Integers,
) -> int:
    """Lists the triangles of a cap, as far as there is room, and counts them all.

    A voxel of the middle layer whose cut is its whole square gets none. The other smooth ones are marked in
    the (n, n) `is_sliced`.
    """
    n = len(slab) - 2
    voxels, padded = np.empty(VOXEL_BYTES, np.uint8), np.empty((n + 2) ** 3, np.uint8)
    offsets = np.zeros((n + 2, n + 2, LAYERS, 3), np.int64)
    corners, segments, count = np.empty((8, 3), np.int64), np.empty((12, 4), np.int64), 0
    for x in range(n + 2):
        for y in range(n + 2):
            for z in range(LAYERS):
                cell = cell_index(x - 1, y - 1, z - 1, n)
                set_block(voxels, cell, slab[x, y, z])
                padded[cell] = magnitudes[x, y, z]
                if min(x, y, z) > 0 and _is_mixed(slab, surface, x, y, z):
                    for axis, offset in enumerate(vertex_offset(surface, voxels, padded, n, cell)):
                        offsets[x, y, z, axis] = offset
    for x in range(1, n + 1):
        for y in range(1, n + 1):
            for z in range(1, LAYERS - 1):
                if surface[slab[x, y, z]] != SMOOTH:
                    continue
                is_square, above = z == SLAB_MARGIN, 0
                for corner in range(8):
                    at = x + (corner & 1), y + (corner >> 1 & 1), z + (corner >> 2)
                    for axis in range(3):
                        corners[corner, axis] = POSITION_UNIT * at[axis] + offsets[at[0], at[1], at[2], axis]
                        is_square &= axis == 2 or offsets[at[0], at[1], at[2], axis] == 0
                    above |= (corners[corner, 2] >= plane) << corner
                if not (is_square and above == 0xF0):
                    is_sliced[x - 1, y - 1] |= z == SLAB_MARGIN
                    sides = _outline(corners, plane, segments) if 0 < above < 255 else 0
                    count = _add_fan(segments, sides, int(np.int64(slab[x, y, z])), triangles, count)
    return count
