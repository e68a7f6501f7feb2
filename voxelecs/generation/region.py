"""`Region`: what a generator is told about the array that it fills."""

from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray


class Region(NamedTuple):
    """The place of a generator's `out` array in the world.

    `out[i, j, k]` is the voxel at `(x + i * step, y + j * step, z + k * step)`. The array may have any shape.

    Attributes:
        x: The x of `out[0, 0, 0]`, in voxels.
        y: Its y.
        z: Its z.
        step: Voxels from one cell to the next: 1 at full detail, up to 64 in far (LOD) tiles.
        seed: The world's seed. One that does not fit an int64 arrives as a digest of itself.
        params: The generator's `params`, as a read-only float64 array.
    """

    x: int
    y: int
    z: int
    step: int
    seed: int
    params: NDArray[np.float64]


VOXELS = types.uint16[:, :, ::1]
ORIGINS = types.int64[:, ::1]
PARAMS = types.Array(types.float64, 1, "C", readonly=True)
SURFACE = types.Array(types.uint8, 1, "C", readonly=True)  # `BlockTables.surface`
REGION = types.NamedTuple((*[types.int64] * 5, PARAMS), Region)
