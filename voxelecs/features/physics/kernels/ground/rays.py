"""Rays against smooth ground. The other blocks are left to `kernels.rays`."""

from __future__ import annotations

import math

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.features.physics.kernels.grid import GRID, VECTOR, WANTED, Cell, Grid, block_at, pick, replaced
from voxelecs.features.physics.kernels.ground.crossings import (
    NO_SIDE,
    Crossing,
    Table,
    first_crossing,
    is_inside,
    nearest_ground,
)
from voxelecs.features.physics.kernels.ground.surface import unit
from voxelecs.features.physics.kernels.rays import MISS
from voxelecs.jit.decorators import entry, stage
from voxelecs.jit.references import by_reference
from voxelecs.jit.vectors import Vector, added, scaled

# The block (or `MISS`), distance, voxel, the step to the voxel across its face, the point and the normal.
Found = tuple[int, float, Cell, Cell, Vector, Vector]


@stage
def _trace(grid: Grid, ground: Table, origin: Vector, direction: Vector, reach: float) -> Found:
    largest = max(abs(direction[0]), max(abs(direction[1]), abs(direction[2])))
    way = unit((direction[0] / largest, direction[1] / largest, direction[2] / largest))
    if is_inside(grid, ground, origin):
        found = Crossing(0.0, nearest_ground(grid, ground, origin), NO_SIDE, (0.0, 0.0, 0.0))
    else:
        found = first_crossing(grid, ground, origin, way, reach, False)
    distance, voxel, side, normal = found
    block = MISS if distance == math.inf else block_at(grid, voxel[0], voxel[1], voxel[2])
    step = replaced((0, 0, 0), side >> 1, 1 - 2 * (side & 1))
    return block, distance, voxel, step, added(origin, scaled(way, distance)), added(normal, (0.0, 0.0, 0.0))


@entry(GRID, WANTED, VECTOR, VECTOR, types.float64, nogil=False)
def cast_ray(grid: Grid, ground: Table, origin: Vector, direction: Vector, reach: float) -> Found:
    """The first crossing into the ids that `ground` marks."""
    return _trace(by_reference(grid), ground, origin, direction, reach)


_FLOATS, _INTEGERS = types.float64[:, ::1], types.int64[:, ::1]


@entry(GRID, WANTED, _FLOATS, _FLOATS, types.float64[::1], types.uint16[::1], _INTEGERS, _INTEGERS, _FLOATS)
def cast_rays(
    grid: Grid,
    ground: Table,
    points: NDArray[np.float64],
    directions: NDArray[np.float64],
    distances: NDArray[np.float64],
    blocks: NDArray[np.uint16],
    voxels: NDArray[np.int64],
    steps: NDArray[np.int64],
    normals: NDArray[np.float64],
) -> None:
    """As `kernels.rays.cast_rays`, with the unit normals too."""
    world = by_reference(grid)
    for i in range(len(points)):
        origin = (points[i, 0], points[i, 1], points[i, 2])
        direction = (directions[i, 0], directions[i, 1], directions[i, 2])
        block, distance, voxel, step, point, normal = _trace(world, ground, origin, direction, distances[i])
        if block == MISS:
            voxel, point = (0, 0, 0), (math.nan, math.nan, math.nan)
        blocks[i], distances[i] = max(block, 0), distance
        for k in range(3):
            points[i, k], normals[i, k] = pick(point, k), pick(normal, k)
            voxels[i, k], steps[i, k] = pick(voxel, k), pick(step, k)
