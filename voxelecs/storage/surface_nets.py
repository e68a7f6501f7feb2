"""Where surface nets put the vertex of a *cell*: the cube between the centres of eight voxels.

Corner `c` of a cell is at `x = c >> 2`, `y = c >> 1 & 1` and `z = c & 1`. The mesher works out eight cells at
once, in `jit.net_simd`. This is for code that needs the same vertex of one cell.
"""

import math

from voxelecs.jit.decorators import stage

_UNIT = 256  # steps to a voxel, as in a mesh
_SLACK = 1e-9  # so that a mean of exactly half a step rounds up, in whatever order it was summed


@stage
def cell_vertex(levels: int) -> tuple[int, int, int]:
    """The mean of the zero crossings on a cell's edges, in 1/256 voxel from its middle; zero if it has none.

    Byte `c` of `levels` is the signed level of corner `c`. It calls no helper, so Python can run it too.
    """
    x = y = z = 0.0
    count = 0
    for corner in range(8):
        level = ((levels >> 8 * corner & 255) ^ 128) - 128
        for axis in range(3 if level > 0 else 0):
            step = 4 >> axis
            other = ((levels >> 8 * (corner ^ step) & 255) ^ 128) - 128
            if other <= 0:
                along = level / (level - other) * (-1 if corner & step else 1)
                x += (corner >> 2) + along * (axis == 0)
                y += (corner >> 1 & 1) + along * (axis == 1)
                z += (corner & 1) + along * (axis == 2)
                count += 1
    if count == 0:
        return 0, 0, 0
    scale, shift = _UNIT / count, 0.5 + _SLACK - _UNIT / 2
    return math.floor(x * scale + shift), math.floor(y * scale + shift), math.floor(z * scale + shift)
