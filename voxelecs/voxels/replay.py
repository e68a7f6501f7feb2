"""`EditReplay`: applies to a loading chunk the writes that were made while it was not in memory."""

from __future__ import annotations

from collections import deque

from voxelecs.checks import Voxel
from voxelecs.storage.boxes import chunk_box
from voxelecs.voxels.edits.apply import Traits, Undo, apply_with_data, updated
from voxelecs.voxels.edits.writes import BlockWrite, Write, is_rim
from voxelecs.voxels.pending import Pending
from voxelecs.voxels.saving.rows import SavedChunk
from voxelecs.voxels.saving.store import Stored


class EditReplay:
    """The writes are applied one at a time, so that a long list of them can be spread over ticks.

    Attributes:
        chunk: The chunk so far.
        has_writes: Whether any write was applied, so that the chunk must be saved in full.
        base: The voxels before the first write.
        removed: As in `Outcome`, for all the writes.
    """

    def __init__(
        self, coord: Voxel, size: int, base: SavedChunk, stored: Stored, pending: Pending | None
    ) -> None:
        self.coord = coord
        self.chunk = base
        self.has_writes = False
        self.base = base.packed
        self.removed: list[tuple[Voxel, int, str]] = []
        self._box = chunk_box(coord, size.bit_length() - 1)
        self._size = size
        self._private = self._private_data = False
        self._applied = 0
        self._saved: deque[Write] | None = None
        if stored.pending:  # rows from `pending.first` on are in memory too, with their deferred undos
            rows = [writes for number, writes in stored.pending if pending is None or number < pending.first]
            self._saved = deque(write for writes in rows for write in writes)

    def apply_next(self, pending: Pending | None, traits: Traits) -> bool:
        """Apply one write. Returns False if there was none left."""
        if self._saved:
            self._apply(self._saved.popleft(), traits)
        elif pending is not None and self._applied < len(pending.writes):
            undo = self._apply(pending.writes[self._applied], traits)
            if (deferred := pending.undos.get(self._applied)) is not None:
                deferred.undo = undo
            self._applied += 1
        else:
            return False
        return True

    def _apply(self, write: Write, traits: Traits) -> list[Undo]:
        packed, data = self.chunk
        if isinstance(write, BlockWrite) and is_rim(write, self._box):
            self.has_writes = True
            if (removal := traits.removal_by(write, packed, self._box)) is None:
                return []
            write = removal
        outcome = apply_with_data(packed, data, self._private, self._size, write, traits)
        change, data_writes, undo = outcome.change, outcome.data_writes, [*outcome.undo]
        self.removed += outcome.removed
        if change is not None:
            packed = change.packed
            self._private = packed.words is not None
        if data_writes:
            data, self._private_data = updated(data, self._private_data, data_writes), True
        self.chunk, self.has_writes = SavedChunk(packed, data), True
        return undo
