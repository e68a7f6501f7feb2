"""What the smooth stages write beside the ids: signed levels, as `storage.density` defines them."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.generation.region import REGION, VOXELS
from voxelecs.generation.stages.plan import FLOATS_1, FLOATS_3, PLAN, SPAN, clamp
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import caller
from voxelecs.storage.density import FULL

Levels = NDArray[np.int8]
LEVELS = types.int8[:, :, ::1]

SHAPE_ARGUMENTS = (PLAN, VOXELS, LEVELS, REGION, FLOATS_3)
CARVE_ARGUMENTS = (*SHAPE_ARGUMENTS, FLOATS_1, SPAN)
call_shape = caller(*SHAPE_ARGUMENTS)
call_carve = caller(*CARVE_ARGUMENTS)


@inline
def rounded_level(level: Any, is_ground: Any) -> np.int8:
    """Round a float32 level, of which only the size counts."""
    size = np.int32(clamp(abs(level) + np.float32(0.5), np.float32(is_ground), np.float32(FULL)))
    return np.int8(size if is_ground else -size)
