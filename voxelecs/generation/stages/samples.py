"""The stage that replaces the landform in a `Heightmap`: it interpolates the height samples."""

from typing import Any

import numpy as np

from voxelecs.generation.stages.plan import (
    HEIGHT,
    LAND_ARGUMENTS,
    LANDFORM_PLANES,
    Floats,
    Place,
    Tables,
    clamp,
)
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import linked
from voxelecs.noise.hashing import as_int


@inline
def _between(plan: Any, position: int, count: int) -> tuple[int, int, float]:
    """Return the two samples on either side of a voxel, and the share of the second."""
    at = position / plan.scale
    low = as_int(np.floor(at))
    if plan.repeat:
        return low % count, (low + 1) % count, at - low
    return clamp(low, 0, count - 1), clamp(low + 1, 0, count - 1), at - low


@linked(*LAND_ARGUMENTS)
def interpolate_samples(plan: Any, tables: Tables, planes: Floats, place: Place) -> None:
    """Fill the heights bilinearly, and the climate with zeros."""
    samples = tables.heights
    for i in range(planes.shape[1]):
        west, east, u = _between(plan, place[0] + i * place[2], samples.shape[0])
        for j in range(planes.shape[2]):
            south, north, v = _between(plan, place[1] + j * place[2], samples.shape[1])
            near = samples[west, south] + (np.float64(samples[west, north]) - samples[west, south]) * v
            far = samples[east, south] + (np.float64(samples[east, north]) - samples[east, south]) * v
            for plane in range(LANDFORM_PLANES):
                planes[plane, i, j] = 0.0
            planes[HEIGHT, i, j] = near + (far - near) * u
