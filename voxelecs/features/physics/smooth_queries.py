"""Queries in a world with smooth blocks. A ray is cast at the ground, and then as far at other blocks."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import ID_COUNT
from voxelecs.checks import Point
from voxelecs.features.physics.filters import Wanted
from voxelecs.features.physics.kernels import rays
from voxelecs.features.physics.kernels.grid import Grid
from voxelecs.features.physics.kernels.ground import clearance
from voxelecs.features.physics.kernels.ground import rays as ground_rays
from voxelecs.features.physics.kernels.ground.mover import move_over_ground
from voxelecs.features.physics.kernels.ground.requests import follow_pushes, free_motion
from voxelecs.features.physics.results import Hits
from voxelecs.jit.decorators import LibraryKernel

# What each name of `Queries.warm_up` needs besides.
KERNELS: dict[str, tuple[LibraryKernel, ...]] = {
    "raycast": (ground_rays.cast_ray,),
    "raycast_many": (ground_rays.cast_rays,),
    "find_path": (clearance.probe, clearance.checksum),
    "move_box": (move_over_ground, free_motion),
    "bodies": (move_over_ground,),
    "solid_bodies": (follow_pushes,),
}

_TIE = 2.0**-20  # voxels; a block this little behind the ground is level with it, and is the one that is hit


def cast_ray(grid: Grid, wanted: Wanted, origin: Point, direction: Point, reach: float) -> ground_rays.Found:
    """The nearer of the two hits."""
    on_ground = ground_rays.cast_ray(grid, wanted[ID_COUNT:], origin, direction, reach)
    reach = min(reach, on_ground[1] + _TIE)
    block, distance, voxel, normal, point = rays.cast_ray(grid, wanted, origin, direction, reach)
    return on_ground if block == rays.MISS else (block, distance, voxel, normal, point, normal)


def cast_rays(grid: Grid, wanted: Wanted, directions: NDArray[np.float64], hits: Hits, part: slice) -> None:
    """Cast some of the rays whose origins and reaches are in `hits`, and put the answers in their place."""
    assert hits.steps is not None
    columns: list[NDArray[Any]] = [hits.points, hits.distances, hits.blocks, hits.voxels, hits.steps]
    points, distances, blocks, voxels, steps = answers = [column[part] for column in columns]
    others, ways, normals = [array.copy() for array in answers], directions[part], hits.normals[part]
    ground_rays.cast_rays(grid, wanted[ID_COUNT:], points, ways, distances, blocks, voxels, steps, normals)
    np.minimum(others[1], distances + _TIE, out=others[1])
    rays.cast_rays(grid, wanted, others[0], ways, others[1], others[2], others[3], others[4])
    nearer = np.isfinite(others[1]).nonzero()[0]
    for array, other in zip(answers, others, strict=True):
        array[nearer] = other[nearer]
    normals[nearer] = steps[nearer]
