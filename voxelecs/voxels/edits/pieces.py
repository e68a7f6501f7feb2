"""Cutting a shape into writes whose size follows the voxels that it covers, not the box around them."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.storage.boxes import Box, chunk_box, chunks_in, moved, overlap, shape_of, window
from voxelecs.voxels.edits.writes import (
    BlockWrite,
    BoxWrite,
    DensityWrite,
    Ids,
    Magnitudes,
    PointWrite,
    marked_box,
)

Mask = NDArray[np.bool_]

_SMALL_SIDE = 64  # a box within this on each axis is not cut up: the pieces would cost more than they save
_POINT_BYTES = 26  # three coordinates and an id


def is_small(box: Box) -> bool:
    """Whether a box is best handled whole."""
    return max(shape_of(*box)) <= _SMALL_SIDE


def parts_of(box: Box, shift: int) -> Iterator[Box]:
    """A box's part in each chunk, or all of a small one."""
    if is_small(box):
        return iter((box,))
    return (overlap(chunk_box(coord, shift), box) or box for coord in chunks_in(*box, shift))


def piece(corner: Voxel, values: int | Ids, mask: Mask) -> BlockWrite | None:
    """The smallest write of `values` to the true cells of a mask, or None if it has none.

    The arrays start at `corner`. The write has copies, so that it keeps no larger array alive.
    """
    count = int(np.count_nonzero(mask))
    box = marked_box(mask, corner) if 0 < count < mask.size else (corner, moved(corner, mask.shape))
    if count == 0 or box is None:
        return None
    inside, volume = window(*box, corner), math.prod(shape_of(*box))
    if _POINT_BYTES * count < volume * (1 if isinstance(values, int) else 3):
        cells = np.unravel_index(np.flatnonzero(mask), mask.shape)
        ids = np.full(count, values, np.uint16) if isinstance(values, int) else values[cells]
        return PointWrite(np.add(np.column_stack(cells), corner, dtype=np.int64), ids)
    values = values if isinstance(values, int) else values[inside].copy()
    return BoxWrite(*box, values, None if count == volume else mask[inside].copy())


def density_piece(corner: Voxel, magnitudes: Magnitudes, mask: Mask) -> DensityWrite | None:
    """`piece` for magnitudes. Those that are not written become 0, which compresses well."""
    if (box := marked_box(mask, corner)) is None:
        return None
    mask = mask[inside := window(*box, corner)]
    return DensityWrite(*box, magnitudes[inside] * mask, None if mask.all() else mask.copy())


def masked_pieces(box: Box, values: Ids, mask: Mask, shift: int) -> list[BlockWrite]:
    """Writes of an array's cells where `mask` is true."""
    parts = ((part[0], window(*part, box[0])) for part in parts_of(box, shift))
    return list(filter(None, (piece(corner, values[inside], mask[inside]) for corner, inside in parts)))
