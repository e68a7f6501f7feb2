"""Lists the faces of a tile's *skirt*: the smooth ground in its padding, as a closed solid.

The mesher draws the faces of a tile's own cells, whose vertices end up to half a cell either side of its
border. The skirt carries that surface on to the middles of the padding's cells, and closes it there with a
flat *cap*. So a tile overlaps a neighbour of any step, and no ray can pass between the two.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_OPAQUE, SMOOTH
from voxelecs.features.lod.cells import Cells
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.operations import get, put
from voxelecs.storage.density import FULL, MAGNITUDES, Magnitudes
from voxelecs.storage.palette_chunk import DENSE
from voxelecs.storage.row_kernels import Bytes

# A face is a row: its cell's index in the padded cube, and its direction from 0 (+x) to 5 (-z). A rectangle
# of merged faces also has its size along the next two axes, in cyclic order; for a single face that is 0.
CELL, DIRECTION, WIDTH, HEIGHT, FACE_FIELDS = range(5)
Faces = NDArray[np.int32]
FACES = types.int32[:, ::1]
_BYTES = types.uint8[::1]

# What a cell of the padding is to the skirt. A buried one is far enough from the surface to be merged.
_OUTSIDE, _INSIDE, _BURIED = range(3)
_BURIED_LEVEL = FULL // 4  # half a cell; less saves triangles, but blurs the looks of a cap that may show


@inline
def stride_of(axis: int, side: int) -> int:
    """The step in a cube's flat index along an axis, which is taken modulo 3."""
    return side * side if axis % 3 == 0 else side if axis % 3 == 1 else 1


@inline
def _add(faces: Faces, count: int, cell: int, direction: int, width: int, height: int) -> int:
    put(faces, FACE_FIELDS * count + CELL, cell)
    put(faces, FACE_FIELDS * count + DIRECTION, direction)
    put(faces, FACE_FIELDS * count + WIDTH, width)
    put(faces, FACE_FIELDS * count + HEIGHT, height)
    return count + 1


@stage
def _is_enclosed(layer: Bytes, side: int, u: int, v: int) -> bool:
    for i in range(max(u - 1, 0), min(u + 2, side)):
        for j in range(max(v - 1, 0), min(v + 2, side)):
            if get(layer, i * side + j) == _OUTSIDE:
                return False
    return True


@stage
def _merge_buried(layer: Bytes, side: int, first: int, direction: int, faces: Faces, count: int) -> int:
    """Covers a layer's buried cells with greedy rectangles."""
    along_u, along_v = stride_of((direction >> 1) + 1, side), stride_of((direction >> 1) + 2, side)
    for start in range(side * side):
        if get(layer, start) == _BURIED:
            u, v, width, height, fits = start // side, start % side, 0, 1, True
            while v + height < side and get(layer, start + height) == _BURIED:
                height += 1
            while fits:
                for at in range(start + width * side, start + width * side + height):
                    put(layer, at, _INSIDE)
                width += 1
                fits = u + width < side
                for at in range(height * fits):
                    fits &= get(layer, start + width * side + at) == _BURIED
            count = _add(faces, count, first + u * along_u + v * along_v, direction, width, height)
    return count


@entry(DENSE, MAGNITUDES, _BYTES, _BYTES, types.boolean, _BYTES, FACES)
def list_faces(
    cube: Cells, magnitudes: Magnitudes, flags: Bytes, surface: Bytes, whole: bool, layer: Bytes, faces: Faces
) -> int:
    """Fills `faces`, which has room for six to each cell of the padding, and returns how many there are.

    Unless `whole`, the skirt has only the cells that touch opaque ones of the tile's own. `layer` is scratch,
    with a byte for each cell of one side.
    """
    side, count = len(cube), 0
    for direction in range(6):
        axis, last = direction >> 1, side - 1
        along_u, along_v = stride_of(axis + 1, side), stride_of(axis + 2, side)
        inwards = stride_of(axis, side) * (2 * (direction & 1) - 1)
        first = 0 if direction & 1 else -inwards * last
        for u in range(side):
            for v in range(side):
                own = (
                    first + inwards + min(max(u, 1), last - 1) * along_u + min(max(v, 1), last - 1) * along_v
                )
                is_inside = get(surface, get(cube, first + u * along_u + v * along_v)) & SMOOTH
                put(layer, u * side + v, is_inside & (whole | get(flags, get(cube, own)) & IS_OPAQUE))
        for u in range(side):
            for v in range(side):
                cell, at = first + u * along_u + v * along_v, u * side + v
                within_u, within_v, own = 0 < u < last, 0 < v < last, get(cube, cell + inwards)
                if get(layer, at) == _OUTSIDE:
                    # A cube that hides the ground's face here may not be there at the neighbour's step.
                    hidden = get(surface, own) & SMOOTH and get(flags, get(cube, cell)) & IS_OPAQUE
                    if hidden and within_u and within_v:
                        count = _add(faces, count, cell + inwards, direction, 0, 0)
                    continue
                if within_u and within_v and not get(flags, own) & IS_OPAQUE:
                    count = _add(faces, count, cell, direction ^ 1, 0, 0)
                is_enclosed = _is_enclosed(layer, side, u, v)
                if is_enclosed and get(magnitudes, cell) > _BURIED_LEVEL:
                    put(layer, at, _BURIED)
                else:
                    count = _add(faces, count, cell, direction, 0, 0)
                for turn in range(0 if is_enclosed else 4):
                    # The cube's edges lie in two layers, and the one of the lower axis lists their faces.
                    is_along_u, sign = turn < 2, 1 - 2 * (turn & 1)
                    is_listed = within_v or axis == 0 if is_along_u else within_u or axis < 2
                    is_listed &= 0 <= (u if is_along_u else v) + sign < side
                    if is_listed and get(layer, at + sign * (side if is_along_u else 1)) == _OUTSIDE:
                        sideways = (axis + 1 + (turn >> 1)) % 3 * 2 + (turn & 1)
                        count = _add(faces, count, cell, sideways, 0, 0)
        count = _merge_buried(layer, side, first, direction, faces, count)
    return count
