"""`Connections`: keeps fences, stairs and the like in step with their neighbours, and doors whole.

The properties that follow neighbours are not edits. They are worked out again after every write, and whenever
a chunk comes into memory, so undo steps, records and saves need not have them right.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from voxelecs.blocks.links import FOLLOWS, HAS_OTHER_PART, Links, find_changes
from voxelecs.blocks.parts import is_alone
from voxelecs.checks import Voxel
from voxelecs.errors import ChunkError, StorageError
from voxelecs.interrupts import atomic
from voxelecs.storage.boxes import Box, chunk_box, moved
from voxelecs.voxels.edits.apply import Undo
from voxelecs.voxels.edits.writes import BoxWrite, PointWrite, Write, extent, split
from voxelecs.voxels.pending import DeferredUndo

if TYPE_CHECKING:
    from voxelecs.voxels.voxel_map import VoxelMap


class Connections:
    """Main thread only. A world has one once its registry has `Links`.

    Attributes:
        changed: The boxes that writes have changed since the last `follow_writes`.
        suspects: Voxels whose other part, in another chunk, those writes may have replaced.
    """

    def __init__(self, voxels: VoxelMap) -> None:
        self._voxels = voxels
        self.changed: list[Box] = []
        self.suspects: list[Voxel] = []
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
        self.suspects.clear()

    def follow_arrivals(self, coords: Iterable[Voxel]) -> None:
        """Likewise for chunks that have come into memory."""
        for coord in coords:
            self._amend(chunk_box(coord, self._voxels.shift))

    def removals(self) -> Iterator[Write]:
        """Once an edit's own writes are made: a write of air for each suspect that is alone."""
        for voxel in tuple(self.suspects):
            if self._is_alone(voxel):
                yield BoxWrite(voxel, moved(voxel, (1, 1, 1)), 0)

    def remove_late(self, suspects: Mapping[Voxel, list[Undo]]) -> None:
        """For writes that waited for their chunk. Each removal joins the undo list of the write behind it."""
        for voxel, undo in suspects.items():
            if self._is_alone(voxel):
                write = BoxWrite(voxel, moved(voxel, (1, 1, 1)), 0)
                parts = self._voxels.write(self._voxels.coord_of(voxel), write)
                undo += [part for part in parts if not isinstance(part, DeferredUndo)]
                self._amend(extent(write))

    def prepare_read(self, coord: Voxel, lo: Voxel, hi: Voxel, shapes: bool = True) -> None:
        """Loads the neighbours that a box in one chunk may depend on. Without `shapes`, only for its data."""
        voxels = self._voxels
        wanted = HAS_OTHER_PART | FOLLOWS * shapes
        if not (self.links.flags[voxels.fetch(coord).listed_ids()] & wanted).any():
            return
        first, end = chunk_box(coord, voxels.shift)
        for axis in range(3):
            for step, touches in ((-1, lo[axis] == first[axis]), (1, hi[axis] == end[axis])):
                if touches:
                    with contextlib.suppress(ChunkError, StorageError):  # the chunk itself can still be read
                        voxels.fetch(
                            moved(coord, (step * (axis == 0), step * (axis == 1), step * (axis == 2)))
                        )
        voxels.fetch(coord)  # the neighbours may have pushed it out
        if shapes:  # its blocks may have been placeholders when it arrived
            self._amend((lo, hi))

    def _is_alone(self, voxel: Voxel) -> bool:
        """It loads the chunks of both parts."""
        with contextlib.suppress(ChunkError, StorageError):  # half a door does less harm than a lost edit
            return is_alone(self.links, self._voxels.blocks.tables.type, voxel, self._voxels.fetch_voxel)
        return False

    def _amend(self, box: Box) -> None:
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
