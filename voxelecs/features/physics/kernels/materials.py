"""What blocks do to a body besides stopping it: liquids and their currents, ladders, and the ground."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import FRICTION, IS_LIQUID, IS_SOLID, SMOOTH, SPEED, WATERLOGGED, BlockTables
from voxelecs.features.physics.kernels.grid import (
    GRID,
    VECTOR,
    Cell,
    Grid,
    along,
    block_at,
    floor,
    pick,
    replaced,
    sign_of,
    voxel_of,
    wide,
)
from voxelecs.features.physics.kernels.ledges import smooth_under
from voxelecs.features.physics.kernels.sweep import PROBE, TOUCH, box_corner, box_rows, lowest_voxel
from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.jit.vectors import Vector, added, scaled

Z_UP, Z_DOWN = 4, 5  # numbered as faces are


class Materials(NamedTuple):
    """Columns of `BlockTables`, and flags that let a world without such blocks skip looking for them."""

    height: NDArray[np.uint8]
    liquid: NDArray[np.uint16]
    family: NDArray[np.uint16]
    closed: NDArray[np.uint8]
    climbable: NDArray[np.bool_]
    ground: NDArray[np.float32]
    any_climbable: bool
    any_special_ground: bool
    any_special_smooth: bool


MATERIALS = types.NamedTuple(
    (
        types.uint8[::1],
        types.uint16[::1],
        types.uint16[::1],
        types.uint8[::1],
        types.boolean[::1],
        types.float32[:, ::1],
        types.boolean,
        types.boolean,
        types.boolean,
    ),
    Materials,
)


def make_materials(tables: BlockTables, blocks: int) -> Materials:
    """`blocks` is how many ids are in use."""
    columns = tables.height, tables.liquid, tables.family, tables.closed, tables.climbable, tables.ground
    special = (tables.ground[:blocks] != 1).any(axis=1)
    flagged = tables.climbable[:blocks], special, special & (tables.surface[:blocks] == SMOOTH)
    return Materials(*columns, *(bool(column.any()) for column in flagged))


@inline
def _loaded_block(grid: Grid, voxel: Cell) -> int:
    """The id at a voxel, with air for space that is not loaded."""
    return max(block_at(grid, voxel[0], voxel[1], voxel[2]), 0)


@inline
def _beside(voxel: Cell, side: int) -> Cell:
    return replaced(voxel, side >> 1, pick(voxel, side >> 1) + 1 - 2 * (side & 1))


@inline
def _is_wet(grid: Grid, block: int) -> bool:
    return bool(grid.flags[block] & (IS_LIQUID | WATERLOGGED))


@inline
def _surface(grid: Grid, materials: Materials, voxel: Cell, block: int) -> float:
    """The z up to which the liquid of a wet voxel reaches."""
    is_covered = _is_wet(grid, _loaded_block(grid, _beside(voxel, Z_UP)))
    return voxel[2] + (1.0 if is_covered else materials.height[block] / 256)


@inline
def _source(materials: Materials, block: int) -> int:
    """The source of the liquid in a wet block."""
    return wide(materials.family[materials.liquid[block]])


@inline
def _is_flowing(materials: Materials, block: int) -> bool:
    return bool(materials.height[block] < materials.height[_source(materials, block)])


@inline
def _is_open(materials: Materials, block: int, side: int, other: int) -> bool:
    """Whether liquid can pass from a block to the one on that side of it."""
    return not (materials.closed[block] >> side | materials.closed[other] >> (side ^ 1)) & 1


@inline
def _is_joined(grid: Grid, materials: Materials, block: int, side: int, other: int) -> bool:
    """Whether the block on one side of a wet one holds the same liquid, with nothing between them."""
    is_same = _is_wet(grid, other) and _source(materials, other) == _source(materials, block)
    return is_same and _is_open(materials, block, side, other)


@inline
def _unit(vector: Vector) -> Vector:
    length = math.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2)
    return scaled(vector, 1 / length) if length else vector


@helper
def _current_in(grid: Grid, materials: Materials, voxel: Cell, block: int) -> Vector:
    """The way that the liquid of a wet voxel flows: a unit vector, or zero."""
    downhill = (0.0, 0.0, 0.0)
    for side in range(4):
        other = _loaded_block(grid, _beside(voxel, side))
        if _is_joined(grid, materials, block, side, other):
            drop = wide(materials.height[block]) - wide(materials.height[other])
            downhill = added(downhill, along(side >> 1, sign_of(side) * drop))
    downhill, down = _unit(downhill), (0.0, 0.0, -1.0)
    if not _is_flowing(materials, block):
        return downhill
    above, below = _loaded_block(grid, _beside(voxel, Z_UP)), _loaded_block(grid, _beside(voxel, Z_DOWN))
    if _is_joined(grid, materials, block, Z_DOWN, below):
        falls = _is_flowing(materials, below)
    else:
        is_empty = not (grid.flags[below] & IS_SOLID or _is_wet(grid, below))
        falls = is_empty and _is_open(materials, block, Z_DOWN, below)
    if _is_joined(grid, materials, block, Z_UP, above):
        return down if falls or (downhill[0] == 0 and downhill[1] == 0) else downhill
    return _unit(added(downhill, down)) if falls else downhill


@entry(GRID, MATERIALS, VECTOR, nogil=False)
def current_at(grid: Grid, materials: Materials, point: Vector) -> Vector:
    """The way that the liquid at a point flows: a unit vector, or zero."""
    voxel = voxel_of(point)
    block = _loaded_block(grid, voxel)
    if _is_wet(grid, block) and point[2] < _surface(grid, materials, voxel, block):
        return _current_in(grid, materials, voxel, block)
    return 0.0, 0.0, 0.0


@helper
def immersion(
    grid: Grid, materials: Materials, lo: Vector, hi: Vector, up: int, with_current: bool
) -> tuple[float, Vector]:
    """The share of a box's upright centre line that lies in liquid, and the mean current along that part."""
    axis = up >> 1
    bottom, top = pick(lo, axis), pick(hi, axis)
    middle = voxel_of(scaled(added(lo, hi), 0.5))
    wet, current = 0.0, (0.0, 0.0, 0.0)
    for level in range(floor(bottom), floor(top) + 1):
        voxel = replaced(middle, axis, level)
        block = _loaded_block(grid, voxel)
        if _is_wet(grid, block):
            surface = _surface(grid, materials, voxel, block) if up == Z_UP else level + 1.0
            depth = max(min(surface, top) - max(float(level), bottom), 0.0)
            wet += depth
            if with_current:
                current = added(current, scaled(_current_in(grid, materials, voxel, block), depth))
    return min(wet / (top - bottom), 1.0), scaled(current, 1 / wet) if wet else current


@helper
def touches_climbable(grid: Grid, materials: Materials, lo: Vector, hi: Vector) -> bool:
    """Whether a box reaches into the voxel of a climbable block."""
    first, last = voxel_of(added(lo, (TOUCH, TOUCH, TOUCH))), voxel_of(added(hi, (-TOUCH, -TOUCH, -TOUCH)))
    for x in range(first[0], last[0] + 1):
        for y in range(first[1], last[1] + 1):
            for z in range(first[2], last[2] + 1):
                if materials.climbable[_loaded_block(grid, (x, y, z))]:
                    return True
    return False


@inline
def _contact_area(lo: Vector, hi: Vector, low: Vector, high: Vector, up: int) -> float:
    """The area over which the box `lo, hi` rests on the box `low, high`."""
    area = 1.0
    for axis in range(3):
        if axis != up >> 1:
            area *= max(min(pick(hi, axis), pick(high, axis)) - max(pick(lo, axis), pick(low, axis)), 0.0)
    gap = pick(hi if up & 1 else lo, up >> 1) - pick(low if up & 1 else high, up >> 1)
    return area if abs(gap) <= PROBE else 0.0


@helper
def ground_under(
    grid: Grid, materials: Materials, lo: Vector, hi: Vector, up: int, step: float, slope: float
) -> tuple[float, float]:
    """The friction and the speed of the block that bears the most of a box's underside, or its feet."""
    axis, sole = up >> 1, pick(hi if up & 1 else lo, up >> 1)
    first = lowest_voxel(grid, replaced(lo, axis, sole - PROBE))
    last = voxel_of(replaced(hi, axis, sole + PROBE))
    largest, ground = 0.0, 0
    for x in range(first[0], last[0] + 1):
        for y in range(first[1], last[1] + 1):
            for z in range(first[2], last[2] + 1):
                block, area = _loaded_block(grid, (x, y, z)), 0.0
                start, end = box_rows(grid, block)
                for row in range(start, end):
                    low, high = box_corner(grid, row, 0, x, y, z), box_corner(grid, row, 3, x, y, z)
                    area += _contact_area(lo, hi, low, high, up)
                if area > largest:
                    largest, ground = area, block
    if ground == 0 and materials.any_special_smooth:
        ground = max(smooth_under(grid, lo, hi, up, 0.0, step, slope), 0)
    return float(np.float64(materials.ground[ground, FRICTION])), float(
        np.float64(materials.ground[ground, SPEED])
    )
