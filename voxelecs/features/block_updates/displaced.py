"""`Displaced`: the liquid that each sinking block has taken the place of, and gives back when it moves on.

A block's neighbours cannot tell this: at the top of a well's water they are the same as just above it.
"""

from __future__ import annotations

import itertools

import numpy as np

from voxelecs.checks import Voxel
from voxelecs.features.block_updates.cells import BLOCK, CALL_WIDTH, DISPLACED, Rows
from voxelecs.features.block_updates.changes import ChangedBox, blocks_in
from voxelecs.features.block_updates.rulebook import Rulebook
from voxelecs.storage.boxes import shape_of
from voxelecs.storage.palette_chunk import block_at

Entries = dict[Voxel, tuple[int, int]]  # the liquid's id, and the step in which it was displaced

_MAX_AN_EDIT = 2**12  # voxels of one chunk; it bounds what a large fill in a sea costs


class Displaced:
    """Main thread only.

    Attributes:
        entries: Oldest first. One is dropped once its block has come to rest, since the liquid around it may
            be gone by the time that it falls again.
    """

    def __init__(self) -> None:
        self.entries: Entries = {}

    def add(self, voxels: Rows, liquids: Rows, step: int) -> None:
        for (x, y, z), liquid in zip(voxels.tolist(), liquids.tolist(), strict=True):
            self.entries.pop((x, y, z), None)
            self.entries[x, y, z] = liquid, step

    def move(self, origins: Rows, targets: Rows, liquids: Rows, step: int) -> None:
        """Blocks have moved, in this order, into voxels that held these liquids, or 0."""
        if self.entries:
            for voxel in map(tuple, origins.tolist()):
                self.entries.pop(voxel, None)
        self.add(targets[liquids != 0], liquids[liquids != 0], step)

    def add_edit(self, box: ChangedBox, size: int, rulebook: Rulebook, step: int) -> None:
        """Note where an edit has put a falling block straight into a liquid."""
        if rulebook.liquids is None or box.before is None or box.after is None:
            return
        liquid, falls = rulebook.liquids.liquid, rulebook.falls
        if shape_of(box.lo, box.hi) == (1, 1, 1):
            if falls[block_at(box.after, box.lo, size)] and (
                old := liquid.item(block_at(box.before, box.lo, size))
            ):
                self.add(np.array([box.lo]), np.array([old]), step)
        elif falls[box.after.listed_ids()].any() and liquid[box.before.listed_ids()].any():
            olds, news = blocks_in(box, size)
            sunk = np.flatnonzero(falls[news] & (liquid[olds] != 0) & (olds != news))
            if len(sunk) <= _MAX_AN_EDIT:
                voxels = np.stack(np.unravel_index(sunk, olds.shape), 1) + box.lo
                self.add(voxels, liquid[olds.ravel()[sunk]].astype(np.int64), step)

    def take_older(self, step: int) -> Rows:
        """Drop the entries from before a step, and give them `as_calls`."""
        older = dict(itertools.takewhile(lambda item: item[1][1] < step, self.entries.items()))
        for voxel in older:
            del self.entries[voxel]
        return as_calls(older)

    def add_calls(self, calls: Rows, step: int) -> None:
        self.add(calls[:, :3], calls[:, BLOCK], step)


def as_calls(entries: Entries) -> Rows:
    """Entries in the form in which they are saved: calls of the event `DISPLACED`, for the liquid."""
    rows = [(*voxel, liquid, DISPLACED) for voxel, (liquid, _) in entries.items()]
    return np.array(rows, np.int64).reshape(-1, CALL_WIDTH)
