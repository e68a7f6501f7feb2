"""Where two states of a chunk differ, and which voxels a write has changed."""

from __future__ import annotations

from typing import Any

from voxelecs.checks import Voxel
from voxelecs.storage.boxes import Box, moved, shape_of, window
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.voxels.edits.apply import Flags, Restore, Undo, any_relights
from voxelecs.voxels.edits.writes import DataWrite, cells_of, marked_box


def difference(
    old: PaletteChunk, new: PaletteChunk, chunk: Box, within: Box, flags: Flags
) -> tuple[Voxel, Voxel, bool] | None:
    """The box around the voxels of `within` that differ, and whether light may now spread differently."""
    if old is new:
        return None
    (corner, end), (lo, hi) = chunk, within
    part = end[0] - corner[0], shape_of(corner, lo), shape_of(lo, hi)
    was, now = old.dense(*part), new.dense(*part)
    differs = changed = was != now
    if old.has_density or new.has_density:
        changed = differs | (old.magnitudes(*part) != new.magnitudes(*part))
    box = marked_box(changed, lo)
    return box and (*box, any_relights(flags[was[differs]], flags[now[differs]]))


def index_of(undo: Undo, corner: Voxel) -> tuple[Any, Any]:
    """The voxels that an undo entry restores: a numpy index into their chunk, and a mask for that or True."""
    write = undo.write if isinstance(undo, Restore) else undo
    if isinstance(write, DataWrite):
        return window(write.voxel, moved(write.voxel, (1, 1, 1)), corner), True
    return cells_of(write, corner)
