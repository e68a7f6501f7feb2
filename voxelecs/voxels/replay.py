"""`EditReplay`: a chunk on its way into memory, having its pending writes laid over it."""

from __future__ import annotations

from collections import deque

from voxelecs.checks import Voxel
from voxelecs.voxels.edit_cache import Pending
from voxelecs.voxels.edits.apply import Flags, Undo, apply_with_data
from voxelecs.voxels.edits.writes import Write
from voxelecs.voxels.saving.store import SavedChunk, Stored


class EditReplay:
    """The writes are laid one at a time, so that a long list of them can be spread over ticks.

    Attributes:
        whole: The chunk so far.
        has_writes: Whether any write was laid, so that the chunk must be saved whole.
    """

    __slots__ = ("_laid", "_private", "_saved", "_size", "coord", "has_writes", "whole")

    def __init__(
        self, coord: Voxel, size: int, base: SavedChunk, stored: Stored, pending: Pending | None
    ) -> None:
        self.coord = coord
        self.whole = base
        self.has_writes = False
        self._size = size
        self._private = False
        self._laid = 0
        self._saved: deque[Write] | None = None
        if stored.pending:  # rows from `pending.first` on are in memory too, with their promises
            rows = [writes for number, writes in stored.pending if pending is None or number < pending.first]
            self._saved = deque(write for writes in rows for write in writes)

    def lay_next(self, pending: Pending | None, flags: Flags) -> bool:
        """Lay one write. Returns False if there was none left."""
        if self._saved:
            self._lay(self._saved.popleft(), flags)
        elif pending is not None and self._laid < len(pending.writes):
            undo = self._lay(pending.writes[self._laid], flags)
            if (promise := pending.promises.get(self._laid)) is not None:
                promise.undo = undo
            self._laid += 1
        else:
            return False
        return True

    def _lay(self, write: Write, flags: Flags) -> list[Undo]:
        packed, data = self.whole
        change, data, undo = apply_with_data(packed, data, self._private, self._size, write, flags)
        if change is not None:
            packed = change.packed
            self._private = packed.words is not None
        self.whole, self.has_writes = SavedChunk(packed, data), True
        return undo
