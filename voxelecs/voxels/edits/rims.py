"""What a write does to the blocks of two voxels that lie across a chunk border.

A *rim* is the part of a write in the layer of voxels just outside a chunk. Given to that chunk, it removes
the parts there whose other part it replaces. That needs nothing from the chunk in which the write lies, so it
can wait among a chunk's other writes, in its order, and no chunk is loaded for it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.links import CHOICES, OTHER, Links
from voxelecs.checks import Voxel
from voxelecs.storage.boxes import Box, moved, overlap, replaced
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.voxels.edits.pairs import has_parts
from voxelecs.voxels.edits.writes import BoxWrite, Ids, PointWrite, Write, as_points, clipped


def rims_of(
    whole: Write, piece: BoxWrite | PointWrite, coord: Voxel, chunk: Box, links: Links
) -> Iterator[tuple[Voxel, BoxWrite | PointWrite]]:
    """For the piece of a write in one chunk: each neighbour that it borders on, and the rim for that."""
    for axis in links.axes:
        for sign, at in ((-1, chunk[0][axis]), (1, chunk[1][axis] - 1)):
            step = sign * (axis == 0), sign * (axis == 1), sign * (axis == 2)
            if isinstance(piece, PointWrite):
                if (chosen := piece.positions[:, axis] == at).any():
                    yield moved(coord, step), PointWrite(piece.positions[chosen], piece.values[chosen])
            elif piece.lo[axis] <= at < piece.hi[axis]:
                layer = replaced(piece.lo, axis, at), replaced(piece.hi, axis, at + 1)
                beyond = moved(layer[0], step), moved(layer[1], step)
                goes_on = isinstance(whole, BoxWrite) and whole.mask is None and overlap(beyond, whole[:2])
                if not goes_on and (rim := clipped(piece, layer)):
                    yield moved(coord, step), rim


def removal_by(
    rim: BoxWrite | PointWrite, packed: PaletteChunk, chunk: Box, links: Links, types: Ids
) -> PointWrite | None:
    """The write of air that a rim makes in its chunk, if any."""
    if not has_parts(packed, links):
        return None
    outside, written = as_points(rim)
    inside = np.clip(outside, chunk[0], np.subtract(chunk[1], 1))
    held = packed.dense(chunk[1][0] - chunk[0][0])[tuple((inside - chunk[0]).T)]
    is_broken = broken_pairs(outside - inside, held, written, links, types)
    return PointWrite(inside[is_broken], np.zeros(is_broken.sum(), np.uint16)) if is_broken.any() else None


def broken_pairs(
    steps: NDArray[np.int64], held: Ids, written: Ids, links: Links, types: Ids
) -> NDArray[np.bool_]:
    """Whether each `held` block has its other part at a step from it, where something else is `written`."""
    own, other = (links.rows[links.row_of[ids], OTHER + 1 : CHOICES] for ids in (held, written))
    fits = (types[held] == types[written]) & (other == -steps).all(axis=1)
    result: NDArray[np.bool_] = (own == steps).all(axis=1) & ~fits
    return result
