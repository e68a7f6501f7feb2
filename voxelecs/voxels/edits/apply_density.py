"""What writes do to a chunk's density. Only a world with smooth ground imports it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from voxelecs.blocks.catalog import Catalog
from voxelecs.blocks.tables import SMOOTH
from voxelecs.storage.boxes import Box, around, overlap, shape_of, window
from voxelecs.storage.density import FULL
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.voxels.edits.apply import Change, Flags, Traits, Undo, apply_ids, undo_of_box
from voxelecs.voxels.edits.pieces import piece
from voxelecs.voxels.edits.writes import BoxWrite, PointWrite, Write, as_points, cells_of, extent, marked_box

_UNDECIDED = -1


def _distinct(write: BoxWrite | PointWrite, surface: Flags) -> tuple[BoxWrite | PointWrite, Any]:
    """The write with no voxel twice; and False, or which points it gave a smooth block and another kind."""
    if isinstance(write, BoxWrite):
        return write, False
    points = as_points(write)
    if len(points.values) == len(write.values):
        return points, False
    numbers = np.unique(write.positions, axis=0, return_inverse=True)[1].ravel()
    smooth = np.bincount(numbers, surface[write.values] == SMOOTH)
    return points, (smooth > 0) & (smooth < np.bincount(numbers))


def apply_with_density(
    packed: PaletteChunk, writable: bool, size: int, write: BoxWrite | PointWrite, traits: Traits
) -> Change | None:
    """`apply_write`, for a write with magnitudes or a chunk with density."""
    write, flips = _distinct(write, traits.surface)
    lo, hi = extent(write)
    local = lo[0] % size, lo[1] % size, lo[2] % size
    part, (at, covered) = (size, local, shape_of(lo, hi)), cells_of(write, lo)
    old_ids, magnitudes = packed.dense(*part)[at], packed.magnitudes(*part)
    old, new = magnitudes[at], write.magnitudes
    if new is None:
        flips |= (traits.surface[old_ids] ^ traits.surface[write.values]) & SMOOTH != 0
        new = np.where(flips, np.uint8(FULL), old)
    differs = np.zeros(magnitudes.shape, np.bool_)
    differs[at] = covered & (old != new)
    box = marked_box(differs, lo)

    is_plain = box is None and write.magnitudes is None  # its ids alone can undo it
    change = apply_ids(packed, writable and is_plain, size, write, traits.flags)
    if box is None and (change is None or change.packed is packed):
        return change
    after = packed if change is None else change.packed
    if box is None:
        after = after.with_density_of(packed, size)
    else:
        whole = packed.magnitudes(size)
        whole[window(lo, hi, shape_of(local, lo))][at] = np.where(covered, new, old)
        after = after.with_magnitudes(whole)
    if change is not None and is_plain:
        return change._replace(packed=after)

    undo: Undo
    if isinstance(write, BoxWrite):
        undo = undo_of_box(packed, size, write)
    else:
        undo = PointWrite(write.positions, old_ids, old).some((old_ids != write.values) | (old != new))
    lo, hi = around(filter(None, (box, change and (change.lo, change.hi))))
    return Change(after, lo, hi, change is not None and change.light, undo)


def decided_density(writes: Sequence[BoxWrite | PointWrite], chunk: Box, catalog: Catalog) -> list[Write]:
    """A write of the last ids and the magnitudes that some writes leave, whatever the chunk held before.

    It leaves out blocks of two voxels, since a later write may have removed one by replacing its other part.
    """
    if not writes:
        return []
    lo, hi = around(map(extent, writes))
    ids, magnitudes = np.full((2, *shape_of(lo, hi)), _UNDECIDED, np.int32)
    surface = catalog.builder.surface
    for each in writes:
        write, flips = _distinct(each, surface)
        at, covered = cells_of(write, lo)
        old, new = ids[at], write.magnitudes
        if new is None:
            flips |= (old != _UNDECIDED) & ((surface[old] ^ surface[write.values]) & SMOOTH != 0)
            new = np.where(flips, FULL, magnitudes[at])
        magnitudes[at] = np.where(covered, new, magnitudes[at])
        ids[at] = np.where(covered, write.values, old)
    if (inside := overlap((lo, hi), chunk)) is None:
        return []
    ids, magnitudes = ids[window(*inside, lo)], magnitudes[window(*inside, lo)]
    definitions = catalog.blocks[:]  # the writer's thread calls this, while the game may add blocks
    is_whole = np.array([block.other_part is None for block in definitions])
    mask = (magnitudes != _UNDECIDED) & is_whole[ids]
    last = piece(inside[0], (ids * mask).astype(np.uint16), mask, magnitudes.astype(np.uint8))
    return [] if last is None else [last]
