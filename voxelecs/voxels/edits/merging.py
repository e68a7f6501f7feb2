"""Merges the writes to one chunk into as few as have the same effect on any chunk."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.catalog import Catalog
from voxelecs.checks import Voxel
from voxelecs.storage.boxes import around, shape_of, window
from voxelecs.voxels.edits.pieces import piece
from voxelecs.voxels.edits.writes import DataWrite, PointWrite, Write, extent, ids_in

_UNWRITTEN = -1


def merged(writes: Sequence[Write], catalog: Catalog) -> list[Write]:
    """Writes whose number and size depend on the voxels that they cover, and not on how often.

    A write removes a voxel's data only if it changes the block's type, which depends on what the chunk holds.
    So for each voxel this keeps, in order: the last block before its last data, that data, the last block
    after it whose type differs from the final one's, and the final one.

    Writes that may place a block of two voxels are left as they are, since their order decides what remains.
    """
    ids = ids_in(writes)
    if any(
        catalog.blocks[one].other_part or catalog.placeholders.get(catalog.blocks[one].name) for one in ids
    ):
        return list(writes)
    types = np.zeros(max(ids, default=0) + 1, np.uint16)
    types[ids] = [catalog.firsts[one] for one in ids]
    lo, hi = around(map(extent, writes))
    before_data, differing, final = np.full((3, *shape_of(lo, hi)), _UNWRITTEN, np.int32)
    data: dict[Voxel, DataWrite] = {}
    for write in writes:
        at: Any
        covered: Any
        if isinstance(write, DataWrite):
            data[write.voxel], at = write, shape_of(lo, write.voxel)
            if final[at] != _UNWRITTEN:
                before_data[at] = final[at]
            final[at] = differing[at] = _UNWRITTEN
            continue
        if isinstance(write, PointWrite):
            at, covered = tuple((write.positions - lo).T), np.True_
        else:
            at, covered = window(write.lo, write.hi, lo), np.True_ if write.mask is None else write.mask
        old = final[at]
        changes = covered & (types[old] != types[write.values]) & (old != _UNWRITTEN)
        differing[at] = np.where(changes, old, differing[at])
        final[at] = np.where(covered, write.values, old)
    kept = _written(before_data, lo), *data.values(), _written(differing, lo), _written(final, lo)
    return list(filter(None, kept))


def _written(ids: NDArray[np.int32], lo: Voxel) -> Write | None:
    """The write, if any, that sets an array's cells other than the `_UNWRITTEN` ones."""
    mask = ids != _UNWRITTEN
    values = ids[mask]
    if not len(values):
        return None
    uniform = values.min() == values.max()
    return piece(lo, int(values[0]) if uniform else np.where(mask, ids, values[0]).astype(np.uint16), mask)
