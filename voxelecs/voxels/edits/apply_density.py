"""What writes do to a chunk's density. Only a world with smooth ground imports it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from voxelecs.blocks.tables import SMOOTH
from voxelecs.checks import Voxel
from voxelecs.storage.boxes import Box, around, overlap, shape_of, window
from voxelecs.storage.density import FULL
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.voxels.edits.apply import Change, Flags, Traits, apply_ids, in_chunk
from voxelecs.voxels.edits.pieces import Mask, density_piece
from voxelecs.voxels.edits.writes import (
    BlockWrite,
    BoxWrite,
    DataWrite,
    DensityWrite,
    Magnitudes,
    Write,
    as_points,
    cells_of,
    extent,
)

_UNWRITTEN = -1


def apply_with_density(
    packed: PaletteChunk, writable: bool, size: int, write: BlockWrite | DensityWrite, traits: Traits
) -> Change | None:
    """`apply_write`, for a write of density or a chunk that has some."""
    lo, hi = extent(write)
    part = size, in_chunk(lo, size), shape_of(lo, hi)
    old = packed.magnitudes(*part)
    if isinstance(write, DensityWrite):
        differs = (old != write.values) & cells_of(write, lo)[1]
        if (undo := density_piece(lo, old, differs)) is None:
            return None
        return Change(
            _with_magnitudes(packed, packed, size, lo, write.values, differs), *undo[:2], False, undo
        )

    points, flips = _distinct(write, traits.surface)
    (at, covered), reset = cells_of(points, lo), np.zeros(old.shape, np.bool_)
    reset[at] = covered & (flips | _flips(traits.surface, packed.dense(*part)[at], points.values))
    reset &= old != FULL
    undo = density_piece(lo, old, reset)
    change = apply_ids(packed, writable and undo is None, size, points, traits.flags)
    if undo is None:
        if change is None or change.packed is packed:
            return change
        return change._replace(packed=change.packed.with_density_of(packed, size))
    after = _with_magnitudes(packed if change is None else change.packed, packed, size, lo, FULL, reset)
    if change is None:  # points that end as the block that they began as
        return Change(after, undo.lo, undo.hi, False, undo)
    return Change(
        after, *around([(undo.lo, undo.hi), (change.lo, change.hi)]), change.light, change.undo, undo
    )


def merged_density(
    writes: Sequence[Write], chunk: Box, surface: Flags
) -> tuple[DensityWrite | None, DensityWrite | None]:
    """What some writes do to any chunk's density, as one write before all their blocks and one after.

    Whether a voxel's first block resets its magnitude depends on the chunk. From then on the writes decide.
    """
    lo, hi = around(map(extent, writes))
    ids, before, after = np.full((3, *shape_of(lo, hi)), _UNWRITTEN, np.int32)
    for write in writes:
        if isinstance(write, DensityWrite):
            at, covered = cells_of(write, lo)
            before[at] = np.where(covered & (ids[at] == _UNWRITTEN), write.values, before[at])
            after[at] = np.where(covered & (ids[at] != _UNWRITTEN), write.values, after[at])
        elif not isinstance(write, DataWrite):
            points, flips = _distinct(write, surface)
            at, covered = cells_of(points, lo)
            flips |= (ids[at] != _UNWRITTEN) & _flips(surface, ids[at], points.values)
            after[at] = np.where(covered & flips, FULL, after[at])
            ids[at] = np.where(covered, points.values, ids[at])
    if (inside := overlap((lo, hi), chunk)) is None:  # there are only rims
        return None, None
    first, last = (
        density_piece(inside[0], layer.astype(np.uint8), layer != _UNWRITTEN)
        for layer in (before[window(*inside, lo)], after[window(*inside, lo)])
    )
    return first, last


def _flips(surface: Flags, old: Any, new: Any) -> Any:
    """Whether one of two blocks is smooth, and the other not."""
    return (surface[old] ^ surface[new]) & SMOOTH != 0


def _distinct(write: BlockWrite, surface: Flags) -> tuple[BlockWrite, Any]:
    """The write with no voxel twice, and a mask of the voxels whose magnitudes it resets in any chunk.

    Those are the points that it gives both a smooth block and another kind. With none, it may be False.
    """
    if isinstance(write, BoxWrite):
        return write, False
    points = as_points(write)
    if len(points.values) == len(write.values):
        return points, False
    numbers = np.unique(write.positions, axis=0, return_inverse=True)[1].ravel()
    smooth = np.bincount(numbers, surface[write.values] == SMOOTH)
    return points, (smooth > 0) & (smooth < np.bincount(numbers))


def _with_magnitudes(
    ids: PaletteChunk, density: PaletteChunk, size: int, lo: Voxel, values: Magnitudes | int, mask: Mask
) -> PaletteChunk:
    """One chunk's ids and another's density, with new magnitudes in the marked voxels of a box."""
    magnitudes, (x, y, z), (i, j, k) = density.magnitudes(size), in_chunk(lo, size), mask.shape
    np.copyto(magnitudes[x : x + i, y : y + j, z : z + k], values, "unsafe", mask)
    return ids.with_magnitudes(magnitudes)
