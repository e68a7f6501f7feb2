"""Kernels that bring light into the cells of LOD tiles. `meshing.lighting` does the flooding.

A cell's light is a uint16 with the nibbles blue, green, red and sky from high to low. Cubes are padded, and
are given flat where their side is an argument.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import EMITS, FILTERS_LIGHT, IS_OPAQUE
from voxelecs.checks import Voxel
from voxelecs.features.lod.cells import Cells
from voxelecs.features.lod.reach import UP_Z
from voxelecs.jit.decorators import entry, inline
from voxelecs.jit.operations import clear, get, put
from voxelecs.jit.simd import load, nonzero_lanes
from voxelecs.meshing.lighting.columns import BRIGHTEST
from voxelecs.meshing.lighting.filters import SUN_TABLES_TYPE, SunTables, stops_sun
from voxelecs.storage.palette_chunk import DENSE, TRIPLE
from voxelecs.storage.planes import pack_words
from voxelecs.storage.row_kernels import Bytes, Rows

SKY = 15  # the mask of the sky's nibble
OUTDOORS = 1  # in the sky's nibble of `average_lamps`' results: some of the cell's voxels have sky light
_MAX_SKY_INDOORS = 3  # what a cell may have, from rounding a roof's edge, where its voxels have none
_I, _FLAT, _BYTES = types.int64, types.uint16[::1], types.uint8[::1]


@entry(DENSE, types.int64[:, ::1], DENSE)
def pack_cubes(cells: Cells, corners: Rows, cube: Cells) -> list[NDArray[np.uint64]]:
    """Packs the cells at each corner as a chunk, in the scratch `cube`. Beyond `cells` there is air."""
    packed, n, (width, depth, height) = [], len(cube), cells.shape
    for index in range(len(corners)):
        x, y, z = get(corners, 3 * index), get(corners, 3 * index + 1), get(corners, 3 * index + 2)
        clear(cube, 0, n * n * n)
        for i in range(max(-x, 0), min(width - x, n)):
            for j in range(max(-y, 0), min(depth - y, n)):
                source, target = ((x + i) * depth + y + j) * height + z, (i * n + j) * n
                for k in range(max(-z, 0), min(height - z, n)):
                    put(cube, target + k, get(cells, source + k))
        packed.append(pack_words(cube))
    return packed


@entry(DENSE, SUN_TABLES_TYPE, types.uint8[:, ::1])
def is_daylit(cells: Cells, tables: SunTables, shaded: Bytes) -> bool:
    """Whether there is no lamp, and the sun gets down along z to every cell that is not opaque.

    `shaded` marks the columns that it does not enter.
    """
    (flags, closed, absorb), height = tables, cells.shape[2]
    for column in range(shaded.size):
        floor, stopped = column * height, get(shaded, column)
        at = floor + height - 1
        while at >= floor:
            block = get(cells, at)
            traits = get(flags, block)
            if traits & EMITS:
                return False
            if traits & IS_OPAQUE:
                stopped = 1
            elif stopped or (traits & FILTERS_LIGHT and stops_sun(closed, absorb, block, UP_Z)):
                return False
            while at - 16 >= floor and not nonzero_lanes(load(cells, at - 16) ^ load(cells, at - 15)):
                at -= 16
            while at >= floor and get(cells, at) == block:
                at -= 1
    return True


@entry(DENSE, SUN_TABLES_TYPE, _I, types.uint8[:, ::1])
def mark_shade(cells: Cells, tables: SunTables, up: int, shaded: Bytes) -> None:
    """Marks the lines along `up` on which a cell stops the sun, by their other two coordinates."""
    (flags, closed, absorb), (width, depth, height), axis = tables, cells.shape, up >> 1
    for i in range(width):
        for j in range(depth):
            row, anything = (i * depth + j) * height, 0
            for k in range(height):
                anything |= get(cells, row + k)
            for k in range(height if anything else 0):
                block = get(cells, row + k)
                traits = get(flags, block)
                if traits & IS_OPAQUE or (traits & FILTERS_LIGHT and stops_sun(closed, absorb, block, up)):
                    if axis == 2:
                        put(shaded, i * depth + j, 1)
                        break
                    put(shaded, (i if axis else j) * height + k, 1)


@entry(_FLAT, _I, _I, _I, DENSE)
def add_flood(flood: Cells, shift: int, source: int, step: int, light: Cells) -> None:
    """Raises the channel of `light` at bit `shift` to that of a flood of cells, scaled to voxels.

    The flood began at 15 and lost a level for each cell. The result begins at `source`, and loses a level for
    each voxel from the side of the cell where it began.
    """
    step, mask = min(step, 2 * BRIGHTEST), 15 << shift
    # In 16 bits, which vectorises well.
    first, per_cell = np.int16(source + step // 2 - BRIGHTEST * step), np.int16(step)
    for cell in range(light.size):
        level = np.int16(first + np.int16((get(flood, cell) >> shift) & 15) * per_cell)
        level, old = min(max(level, np.int16(0)), np.int16(source)), get(light, cell)
        put(light, cell, old & ~mask | max(np.uint16(old & mask), np.uint16(level << shift)))


@inline
def _average(voxels: Cells, side: int, corner: int, step: int) -> int:
    """The lamp light of one cell. See `average_lamps`."""
    anything = 0
    for i in range(step):
        for j in range(step):
            row = corner + (i * side + j) * side
            for voxel in range(row, row + step):
                anything |= get(voxels, voxel)
    if anything <= SKY:
        return OUTDOORS if anything else 0
    counted, found = SKY if anything & SKY else 0xFFFF, OUTDOORS if anything & SKY else 0
    for shift in range(4, 16, 4):
        count = total = brightest = 0
        for i in range(step):
            for j in range(step):
                row = corner + (i * side + j) * side
                for voxel in range(row, row + step):
                    if get(voxels, voxel) & counted:
                        level = (get(voxels, voxel) >> shift) & 15
                        count, total, brightest = count + 1, total + level, max(brightest, level)
        if counted == SKY:
            level = (total + min(2 * total, count * (step // 2))) // count
        else:
            # An unlit voxel cannot be told from an opaque one, so half of the cell is taken to be open.
            # Rounding down first leaves nothing of a room that is too small for its walls to be cells.
            mean = total // max(count, step * step * step // 2)
            level = mean + min(mean, step // 2)
        found |= min(level, brightest) << shift
    return found


@entry(_FLAT, _I, DENSE)
def average_lamps(voxels: Cells, step: int, lamps: Cells) -> None:
    """Fills `lamps`, which is not padded, with the lamp light in each cell of a chunk, from its voxels'.

    Where some of a cell's voxels have sky light, only those count: the rest may be in a sealed room or cave.
    Their mean is raised by up to half a step, since lamps are nearer to the ground than to a cell's middle.
    """
    count = len(lamps)
    side = count * step + 2
    for i in range(count):
        for j in range(count):
            row = ((i * step + 1) * side + j * step + 1) * side + 1
            for k in range(count):
                put(lamps, (i * count + j) * count + k, _average(voxels, side, row + k * step, step))


@entry(DENSE, DENSE, _BYTES, TRIPLE, _I, DENSE)
def add_lamps(lamps: Cells, cells: Cells, flags: Bytes, corner: Voxel, upwards: int, light: Cells) -> None:
    """Adds results of `average_lamps` to a tile's light. `upwards` is the step in their flat index.

    `lamps` and `cells` have one shape, and the tile's padding starts at `corner` in them. A cell that has sky
    light where its voxels have none is one that rounding has opened, and their lamps are sealed in. If it is
    sunlit, it takes the lamps of the cell above, so that it is no dark spot.
    """
    side, (_, depth, height) = len(light), cells.shape
    for i in range(side):
        for j in range(side):
            row, target = (
                ((corner[0] + i) * depth + corner[1] + j) * height + corner[2],
                (i * side + j) * side,
            )
            for k in range(side):
                old, added = get(light, target + k), get(lamps, row + k)
                if old & SKY > _MAX_SKY_INDOORS and not added & OUTDOORS:
                    added = get(lamps, row + k + upwards)
                    added *= added & OUTDOORS if old & SKY == BRIGHTEST else 0
                if added > SKY and not get(flags, get(cells, row + k)) & IS_OPAQUE:
                    colour = max(old & 0xF0, added & 0xF0) | max(old & 0xF00, added & 0xF00)
                    put(light, target + k, old & SKY | colour | max(old & 0xF000, added & 0xF000))


@entry(DENSE, DENSE, _BYTES, TRIPLE, _I, _I, DENSE)
def light_skirts(
    cube: Cells, cells: Cells, flags: Bytes, corner: Voxel, up: int, beyond: int, light: Cells
) -> None:
    """Lights the padding that `cut_tiles` made air, which is dark, being under the ground.

    At the tile's sides, each such cell takes the light of the first open one above it. If that is one of the
    `beyond` cells over the padding, it has daylight. Any other takes the tile's brightest sky light.
    """
    side, (_, depth, height), brightest = len(cube), cells.shape, 0
    for cell in range(light.size):
        brightest = max(brightest, get(light, cell) & SKY)
    in_cube, in_cells = (side * side, side, 1), (depth * height, height, 1)
    axis, sign, top = up >> 1, 1 - 2 * (up & 1), 0 if up & 1 else side - 1
    b, c = (axis + 1) % 3, (axis + 2) % 3
    first = (corner[0] * depth + corner[1]) * height + corner[2] + top * in_cells[axis]
    for u in range(side):
        for v in range(side):
            line = top * in_cube[axis] + u * in_cube[b] + v * in_cube[c]
            cells_line, level = first + u * in_cells[b] + v * in_cells[c], brightest
            is_side = min(u, v) == 0 or max(u, v) == side - 1
            for down in range(-beyond if is_side else 0, side, 1 if is_side else side - 1):
                at = line - down * sign * in_cube[axis]
                if not get(flags, get(cells, cells_line - down * sign * in_cells[axis])) & IS_OPAQUE:
                    level = brightest if not is_side else BRIGHTEST if down < 0 else get(light, at)
                elif down >= 0 and not get(cube, at):
                    put(light, at, level)
