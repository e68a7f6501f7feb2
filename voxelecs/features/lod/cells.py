"""Kernels over the cells of level-of-detail (LOD) tiles. A cell is one block id for step³ voxels."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import EMITS, IS_OPAQUE
from voxelecs.checks import Voxel
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.operations import get, put
from voxelecs.storage.boxes import Box
from voxelecs.storage.palette_chunk import DENSE, TRIPLE
from voxelecs.storage.row_kernels import Bytes, Rows

Cells = NDArray[np.uint16]
_I = types.int64


# How well a voxel's lamp shows. A covered one has an opaque block above it, within a cell's height.
_NO_LAMP, _COVERED, _UNCOVERED = range(3)


@stage
def _lamp_at(voxels: Cells, flags: Bytes, index: int, up: int, side: int) -> int:
    if not get(flags, get(voxels, index)) & EMITS:
        return _NO_LAMP
    n = len(voxels)
    stride = n * n if up < 2 else n if up < 4 else 1
    position = index // stride % n
    for _ in range(min(side, position if up & 1 else n - 1 - position)):
        index += -stride if up & 1 else stride
        if get(flags, get(voxels, index)) & (IS_OPAQUE | EMITS) == IS_OPAQUE:
            return _COVERED
    return _UNCOVERED


@inline
def _edited_cell(
    edited: Cells, generated: Cells, flags: Bytes, up: int, corner: int, side: int, cell: int
) -> int:
    """A cell's id with edits applied. `cell` is its id without them.

    `edited` and `generated` are the chunk with and without its edits. The cell covers the side³ voxels that
    start at index `corner`.
    """
    n = len(edited)
    built = lamps = dug = filled = newest = newest_lamp = 0
    for i in range(side):
        for j in range(side):
            for k in range(side):
                index = corner + (i * n + j) * n + k
                block = get(edited, index)
                filled += block != 0
                if block == get(generated, index):
                    continue
                lamp = _lamp_at(edited, flags, index, up, side) if get(flags, block) & EMITS else _NO_LAMP
                if lamp == _UNCOVERED:
                    lamps, newest_lamp = lamps + 1, block
                elif block and lamp == _NO_LAMP:
                    built, newest = built + 1, block
                dug += block == 0
    # Half a layer of placed blocks fills the cell, or thin things such as towers and roads would vanish. A
    # wall goes before the lamps behind it, which would otherwise shine out.
    if 2 * (built + lamps) >= side * side:
        return newest_lamp if lamps >= built and 2 * built < side * side else newest
    return 0 if 2 * dug >= side * side and 2 * filled < side * side * side else cell


@stage
def _lamp_cell(
    edited: Cells, generated: Cells, flags: Bytes, up: int, at: Voxel, side: int, cell: int
) -> int:
    """What a generated lamp's cell, which starts at the voxel `at`, becomes if the lamp is gone or covered.

    A structure that is shrunk to cells can move by one, so the lamp is looked for in the cells around too.
    """
    n, before, after, replacement = len(edited), _NO_LAMP, _NO_LAMP, 0
    for x in range(max(at[0] - side, 0), min(at[0] + 2 * side, n)):
        for y in range(max(at[1] - side, 0), min(at[1] + 2 * side, n)):
            for z in range(max(at[2] - side, 0), min(at[2] + 2 * side, n)):
                index = (x * n + y) * n + z
                old, now = _lamp_at(generated, flags, index, up, side), get(edited, index)
                new = _lamp_at(edited, flags, index, up, side) if now == get(generated, index) else _NO_LAMP
                if new == _UNCOVERED:
                    return cell
                if old and not new:
                    replacement = 0 if get(flags, now) & EMITS else now
                before, after = max(before, old), max(after, new)
    return replacement if after < before else cell


@inline
def _placed_lamps(edited: Cells, generated: Cells, flags: Bytes) -> Box:
    n = len(edited)
    lo, hi = (n, n, n), (0, 0, 0)
    for index in range(edited.size):
        if get(edited, index) != get(generated, index) and get(flags, get(edited, index)) & EMITS:
            x, y, z = index // (n * n), index // n % n, index % n
            lo = min(lo[0], x), min(lo[1], y), min(lo[2], z)
            hi = max(hi[0], x + 1), max(hi[1], y + 1), max(hi[2], z + 1)
    return lo, hi


@entry(DENSE, DENSE, types.uint8[::1], _I, _I, TRIPLE, DENSE)
def apply_edits(
    edited: Cells, generated: Cells, flags: Bytes, up: int, step: int, at: Voxel, cells: Cells
) -> Box:
    """Apply one chunk's edits to the cells that it covers, the first of which is `cells[at]`.

    `up` is a direction, from 0 (+x) to 5 (-z). Returns the box, in the chunk, around the lamps that the edits
    placed. With none, it ends before it starts.
    """
    n = len(edited)
    side = min(step, n)
    count, beside = n // side, int(step <= n)
    for i in range(max(-at[0], -beside), min(count + beside, cells.shape[0] - at[0])):
        for j in range(max(-at[1], -beside), min(count + beside, cells.shape[1] - at[1])):
            for k in range(max(-at[2], -beside), min(count + beside, cells.shape[2] - at[2])):
                x, y, z = at[0] + i, at[1] + j, at[2] + k
                block = int(np.int64(cells[x, y, z]))
                if beside and get(flags, block) & EMITS:
                    block = _lamp_cell(
                        edited, generated, flags, up, (i * side, j * side, k * side), side, block
                    )
                if min(i, j, k) >= 0 and max(i, j, k) < count:
                    block = _edited_cell(
                        edited, generated, flags, up, ((i * n + j) * n + k) * side, side, block
                    )
                if block or step <= n:  # one hollow chunk does not empty a larger cell
                    cells[x, y, z] = block
    return _placed_lamps(edited, generated, flags)


@inline
def _open_pair(cube: Cells, flags: Bytes, outer: Voxel, inner: Voxel) -> None:
    if flags[cube[outer]] & flags[cube[inner]] & IS_OPAQUE:
        cube[outer] = 0


@entry(DENSE, types.int64[:, ::1], types.uint8[::1], types.uint16[:, :, :, ::1], types.int64[::1])
def cut_tiles(cells: Cells, corners: Rows, flags: Bytes, cubes: Cells, kept: Rows) -> int:
    """Copy the padded cube at each corner to `cubes`, unless it is all air or all opaque.

    Where ground runs through a side of a cube, the padding is made air, so that the tile gets a skirt there.
    Each tile is then a closed solid, and leaves no crack beside a neighbour of another level of detail.
    Returns how many were copied; `kept` lists them.
    """
    side, (_, depth, height), count = cubes.shape[1], cells.shape, 0
    for tile in range(len(corners)):
        cube = cubes[count]
        x, y, z = corners[tile, 0], corners[tile, 1], corners[tile, 2]
        anything, opaque = 0, IS_OPAQUE
        for i in range(side):
            for j in range(side):
                source, target = ((x + i) * depth + y + j) * height + z, (i * side + j) * side
                for k in range(side):
                    put(cube, target + k, get(cells, source + k))
                for k in range(side * (anything == 0)):
                    anything |= get(cube, target + k)
                for k in range(side * (opaque != 0)):
                    opaque &= get(flags, get(cube, target + k))
        if opaque or not anything:
            continue
        for u in range(1, side - 1):
            for v in range(1, side - 1):
                for outer, inner in ((0, 1), (side - 1, side - 2)):
                    _open_pair(cube, flags, (outer, u, v), (inner, u, v))
                    _open_pair(cube, flags, (u, outer, v), (u, inner, v))
                    _open_pair(cube, flags, (u, v, outer), (u, v, inner))
        kept[count] = tile
        count += 1
    return count


@entry(types.UniTuple(TRIPLE, 2), types.float64[:, ::1], nogil=False)
def nearest_gap(box: Box, eyes: NDArray[np.float64]) -> float:
    """The distance from a box to the nearest of (N, 3) points; infinite if there is none."""
    (lo, hi), least = box, np.inf
    for i in range(len(eyes)):
        square = 0.0
        for axis in range(3):
            square += max(lo[axis] - eyes[i, axis], eyes[i, axis] - hi[axis], 0.0) ** 2
        least = min(least, square)
    return float(np.sqrt(least))
