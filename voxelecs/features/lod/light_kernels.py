"""Kernels that bring light into the cells of LOD tiles. `meshing.lighting` does the flooding.

A cell's light is a uint16 with the nibbles blue, green, red and sky from high to low. Cubes are padded, and
are given flat where their side is an argument.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import FILTERS_LIGHT, IS_OPAQUE
from voxelecs.checks import Voxel
from voxelecs.features.lod.cells import Cells
from voxelecs.jit.decorators import entry, inline
from voxelecs.jit.operations import clear, get, put
from voxelecs.meshing.lighting.columns import BRIGHTEST
from voxelecs.meshing.lighting.filters import SUN_TABLES_TYPE, SunTables, stops_sun
from voxelecs.storage.palette_chunk import DENSE, TRIPLE
from voxelecs.storage.planes import pack_words
from voxelecs.storage.row_kernels import Bytes, Rows

SKY = 15  # the mask of the sky's nibble
OUTDOORS = 1  # in the sky's nibble of `average_lamps`' results: some of the cell's voxels have sky light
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
    for row in range(step * step):
        for k in range(step):
            anything |= get(voxels, corner + (row // step * side + row % step) * side + k)
    if anything <= SKY:
        return OUTDOORS if anything else 0
    counted, found = SKY if anything & SKY else 0xFFFF, OUTDOORS if anything & SKY else 0
    for shift in range(4, 16, 4):
        count = total = brightest = 0
        for row in range(step * step):
            for k in range(step):
                light = get(voxels, corner + (row // step * side + row % step) * side + k)
                if light & counted:
                    level = (light >> shift) & 15
                    count, total, brightest = count + 1, total + level, max(brightest, level)
        # Indoors an unlit voxel cannot be told from an opaque one, and at least half a shown cell is open.
        mean = total // (count if counted == SKY else max(count, step * step * step // 2))
        found |= min(mean + min(mean, step // 2), brightest) << shift
    return found


@entry(_FLAT, _I, DENSE)
def average_lamps(voxels: Cells, step: int, lamps: Cells) -> None:
    """Fills `lamps`, which is not padded, with the lamp light in each cell of a chunk, from its voxels'.

    Where some of a cell's voxels have sky light, only those count: the rest may be in a sealed room or cave.
    Their mean is raised by half a step, since lamps are nearer to the ground than to a cell's middle.
    """
    count = len(lamps)
    side = count * step + 2
    for cell in range(lamps.size):
        i, j, k = cell // (count * count), cell // count % count, cell % count
        corner = ((i * step + 1) * side + j * step + 1) * side + k * step + 1
        put(lamps, cell, _average(voxels, side, corner, step))


@entry(DENSE, DENSE, _BYTES, TRIPLE, _I, DENSE)
def add_lamps(lamps: Cells, cells: Cells, flags: Bytes, corner: Voxel, upwards: int, light: Cells) -> None:
    """Adds results of `average_lamps` to a tile's light. `upwards` is the step in their flat index.

    `lamps` and `cells` have one shape, and the tile's padding starts at `corner` in them. A sunlit cell whose
    voxels are not outdoors is one that rounding has dug out of the ground, and takes the lamps above it.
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
                if old & SKY == BRIGHTEST and not added & OUTDOORS:
                    added = get(lamps, row + k + upwards)
                    added *= added & OUTDOORS
                if added > SKY and not get(flags, get(cells, row + k)) & IS_OPAQUE:
                    colour = max(old & 0xF0, added & 0xF0) | max(old & 0xF00, added & 0xF00)
                    put(light, target + k, old & SKY | colour | max(old & 0xF000, added & 0xF000))


@entry(DENSE, DENSE, _BYTES, TRIPLE, _I, DENSE)
def light_skirts(cube: Cells, cells: Cells, flags: Bytes, corner: Voxel, axis: int, light: Cells) -> None:
    """Lights the padding that `cut_tiles` made air, which is dark, being under the ground.

    Each such cell takes the light of the nearest open one on its line along the vertical `axis`. Where there
    is none, and over and under the tile, it takes the tile's brightest sky light.
    """
    side, (_, depth, height), brightest = len(cube), cells.shape, 0
    for cell in range(light.size):
        brightest = max(brightest, get(light, cell) & SKY)
    in_cube, in_cells = (side * side, side, 1), (depth * height, height, 1)
    first = (corner[0] * depth + corner[1]) * height + corner[2]
    along, cells_along, b, c = in_cube[axis], in_cells[axis], (axis + 1) % 3, (axis + 2) % 3
    for u in range(side):
        for v in range(side):
            line, cells_line = u * in_cube[b] + v * in_cube[c], first + u * in_cells[b] + v * in_cells[c]
            is_wall, below = min(u, v) == 0 or max(u, v) == side - 1, -1
            for above in range(side + 1 if is_wall else 0):
                if above == side or not get(flags, get(cells, cells_line + above * cells_along)) & IS_OPAQUE:
                    for at in range(below + 1, above):
                        nearest = above if above < side and (below < 0 or above - at <= at - below) else below
                        level = get(light, line + nearest * along) if nearest >= 0 else brightest
                        put(light, line + at * along, 0 if get(cube, line + at * along) else level)
                    below = above
            for at in range(0, 0 if is_wall else side, side - 1):
                if get(cube, line + at * along) != get(cells, cells_line + at * cells_along):
                    put(light, line + at * along, brightest)
