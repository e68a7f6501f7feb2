"""`Connections`: keeps fences, stairs and the like in step with their neighbours, and doors whole.

The properties that follow neighbours are not edits. They are worked out again after every write, and whenever
a chunk comes into memory, so undo steps, records and saves need not have them right.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from voxelecs.blocks.links import FOLLOWS, HAS_OTHER_PART, Links, find_changes
from voxelecs.checks import Voxel
from voxelecs.errors import ChunkError, StorageError
from voxelecs.interrupts import atomic
from voxelecs.storage.boxes import Box, chunk_box, moved
from voxelecs.voxels.edits.pairs import has_parts
from voxelecs.voxels.edits.rims import rims_of
from voxelecs.voxels.edits.writes import BlockWrite, BoxWrite, PointWrite, Write, split

if TYPE_CHECKING:
    from voxelecs.voxels.voxel_map import VoxelMap

_FAR = 2**40


class Connections:
    """Main thread only. A world has one once its registry has `Links`.

    Attributes:
        changed: The boxes that writes have changed since the last `follow_writes`.
    """

    def __init__(self, voxels: VoxelMap) -> None:
        self._voxels = voxels
        self.changed: list[Box] = []
        lo, hi = voxels.bounds or ((-_FAR,) * 3, (_FAR,) * 3)
        self._bounds = lo[0], lo[1], hi[0], hi[1]
        self._found = np.empty((64, 4), np.int64)

    @property
    def links(self) -> Links:
        links = self._voxels.blocks.catalog.links
        assert links is not None
        return links

    def involves_pair(self, voxel: Voxel, block: int) -> bool:
        """Whether a write of one voxel places or replaces a part of a block of two, or may do so."""
        voxels, flags = self._voxels, self.links.flags
        if voxels.coord_of(voxel) not in voxels.resident.chunks:
            return True
        return bool((flags.item(block) | flags.item(voxels.fetch_voxel(voxel))) & HAS_OTHER_PART)

    def follow_writes(self, *more: Box) -> None:
        """Ends an edit, or its rollback: the blocks in and beside what it changed take their new shapes."""
        boxes, self.changed = dict.fromkeys((*self.changed, *more)), []
        for box in boxes:
            for coord, write in self._changes_around(box):
                self._voxels.write(coord, write)
        self.changed.clear()  # nothing follows a block that has only followed another

    def follow_arrivals(self, coords: Iterable[Voxel]) -> None:
        """Likewise for chunks that have come into memory."""
        for coord in coords:
            self.amend(chunk_box(coord, self._voxels.shift))

    def rims(self, whole: Write, coord: Voxel, piece: Write) -> list[tuple[Voxel, BoxWrite | PointWrite]]:
        """Before the piece of a write in one chunk is applied: what the chunks beside it must be told."""
        packed, links = self._voxels.resident.chunks.get(coord), self.links
        if not isinstance(piece, BlockWrite) or not links.axes or (packed and not has_parts(packed, links)):
            return []
        return list(rims_of(whole, piece, coord, chunk_box(coord, self._voxels.shift), links))

    def prepare_read(self, coord: Voxel, lo: Voxel, hi: Voxel) -> None:
        """Loads the neighbours that the blocks of a box in one chunk may follow."""
        voxels = self._voxels
        if not (self.links.flags[voxels.fetch(coord).listed_ids()] & FOLLOWS).any():
            return
        first, end = chunk_box(coord, voxels.shift)
        for axis in range(2):
            for step, touches in ((-1, lo[axis] == first[axis]), (1, hi[axis] == end[axis])):
                if touches:
                    with contextlib.suppress(ChunkError, StorageError):  # the chunk itself can still be read
                        voxels.fetch(moved(coord, (step * (axis == 0), step * (axis == 1), 0)))
        voxels.fetch(coord)  # the neighbours may have pushed it out
        self.amend((lo, hi))  # its blocks may have been placeholders when it arrived

    def amend(self, box: Box) -> None:
        """Have the blocks in and beside a box take their shapes, with no edit."""
        if changes := self._changes_around(box):
            self._apply_amendments(changes)

    @atomic
    def _apply_amendments(self, changes: list[tuple[Voxel, Write]]) -> None:
        for coord, write in changes:
            assert isinstance(write, PointWrite)
            self._voxels.amend(coord, write)

    def _changes_around(self, box: Box) -> list[tuple[Voxel, Write]]:
        voxels, links = self._voxels, self.links
        tables = voxels.blocks.tables
        world = (
            voxels.resident.slots,
            voxels.shift,
            (*box[0], *box[1]),
            self._bounds,
            (tables.kind, tables.flags, tables.closed),
        )
        found = self._found
        while (count := find_changes(*world, *links[:4], found)) > len(found):
            found = np.empty((count, 4), np.int64)
        if not count:
            return []
        return list(
            split(PointWrite(found[:count, :3].copy(), found[:count, 3].astype(np.uint16)), voxels.shift)
        )
