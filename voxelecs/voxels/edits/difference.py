"""Where two states of a chunk differ, and which voxels a write has changed."""

from __future__ import annotations

from typing import Any

import numpy as np

from voxelecs.checks import Voxel
from voxelecs.storage.boxes import Box, moved, shape_of, window
from voxelecs.storage.palette_chunk import PaletteChunk, unpack
from voxelecs.voxels.edits.apply import Flags, Restore, Undo, any_relights
from voxelecs.voxels.edits.writes import DataWrite, PointWrite, marked_box


def difference(
    old: PaletteChunk, new: PaletteChunk, chunk: Box, within: Box, flags: Flags
) -> tuple[Voxel, Voxel, bool] | None:
    """The box around the voxels of `within` that differ, and whether light may now spread differently."""
    if old is new:
        return None
    (corner, end), (lo, hi) = chunk, within
    was, now = np.empty((2, *shape_of(lo, hi)), np.uint16)
    for packed, out in ((old, was), (new, now)):
        unpack(packed.handle, end[0] - corner[0], shape_of(corner, lo), shape_of(lo, hi), out, (0, 0, 0))
    differs = was != now
    box = marked_box(differs, lo)
    return box and (*box, any_relights(flags[was[differs]], flags[now[differs]]))


def index_of(undo: Undo, corner: Voxel) -> tuple[Any, Any]:
    """The voxels that an undo entry restores: a numpy index into their chunk, and a mask for that or True."""
    write = undo.write if isinstance(undo, Restore) else undo
    if isinstance(write, PointWrite):
        return tuple((write.positions - corner).T), True
    if isinstance(write, DataWrite):
        return window(write.voxel, moved(write.voxel, (1, 1, 1)), corner), True
    return window(write.lo, write.hi, corner), True if write.mask is None else write.mask
