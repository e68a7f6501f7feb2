"""`Removals`: finds the blocks that edits have removed, and keeps them until their rules have been called.

Removed blocks are found by comparing a chunk with what it was when they were last collected. Those that had
voxel data are also noted at once, since the data goes with the write.
"""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from voxelecs import ChunkEdit, RawVoxels, Resource, StorageError, VoxelWorld, VoxelWrite
from voxelecs.checks import Voxel
from voxelecs.features.block_updates import removal_blob
from voxelecs.features.block_updates.cells import REMOVED, Rows
from voxelecs.features.block_updates.changes import ChangedBox, blocks_in
from voxelecs.features.block_updates.python_rule import WithoutUndo
from voxelecs.features.block_updates.removal_blob import Removed
from voxelecs.features.block_updates.rulebook import Rulebook
from voxelecs.features.block_updates.tick_queue import grouped
from voxelecs.interrupts import this_thread
from voxelecs.storage.boxes import Box, around, chunk_box, moved, overlap
from voxelecs.storage.palette_chunk import PaletteChunk, block_at

_NO_VOXELS: Rows = np.empty((0, 3), np.int64)


class _LostData(NamedTuple):
    """A removed block that had data. `position` is its write's `RawVoxels.batch_position`."""

    voxel: Voxel
    block: int
    text: str
    position: tuple[int, int] | None


@dataclass(slots=True)
class _EditedChunk:
    """What has happened to a chunk since the last collection.

    Attributes:
        before: None if it is not known.
        noted: How many of `lost` belong to writes that have been reported.
    """

    box: Box | None = None
    before: PaletteChunk | None = None
    after: PaletteChunk | None = None
    lost: list[_LostData] = field(default_factory=list)
    noted: int = 0


class _Comparison(NamedTuple):
    """An edited chunk that has yet to be compared. Nothing in it changes, so any thread may do that.

    Attributes:
        fallen: The (N, 3) voxels, of any chunk, whose blocks have only moved.
    """

    box: ChangedBox | None
    lost: list[_LostData]
    fallen: Rows

    def removed(self, size: int, rulebook: Rulebook) -> Iterator[Removed]:
        types, box = rulebook.types, self.box
        for voxel, block, text, _ in self.lost:
            if rulebook.on_removal[block]:
                yield Removed(block, np.array([voxel], np.int64), text)
        if box is None:
            return
        old, new = blocks_in(box, size)
        is_gone = rulebook.on_removal[old] & (types[old] != types[new])
        for voxel, block, _, _ in self.lost:
            index = tuple(np.subtract(voxel, box.lo))
            is_gone[index] &= types[old[index]] != types[block]
        fallen = self.fallen[((self.fallen >= box.lo) & (self.fallen < box.hi)).all(1)]
        is_gone[tuple((fallen - box.lo).T)] = False
        for (block,), voxels in grouped(
            np.argwhere(is_gone) + box.lo, old[is_gone][:, None].astype(np.int64)
        ):
            yield Removed(block, voxels, None)


class Removals(Resource):
    """Main thread only. A world has one from its first rule on removal.

    Args:
        rulebook: Gives the rules, up to date with the registry.

    Attributes:
        fallen: The voxels whose blocks have only moved since the last collection.
    """

    def __init__(self, world: VoxelWorld, rulebook: Callable[[], Rulebook]) -> None:
        self._voxels, self._rulebook = world.resource(RawVoxels), rulebook
        blob = self._voxels.read_blobs(removal_blob.KEY, [removal_blob.COORD]).get(removal_blob.COORD)
        super().__init__(world)
        self._comparisons: deque[_Comparison] = deque()
        self._due: deque[Removed] = deque()
        self.fallen = _NO_VOXELS
        self._size = self._voxels.map.size
        self._edited: dict[Voxel, _EditedChunk] = {}
        self._without_rule: list[Removed] = []  # from the save
        self._has_blob, self._is_stale = blob is not None, False
        try:
            self._without_rule = removal_blob.decode(blob, world.blocks) if blob else []
        except ValueError as error:
            world.call_soon(self.report, StorageError(f"the save's removed blocks cannot be read: {error}"))
        # Chunks as they were at the last collection, if that was after their first write in this tick.
        self._collected = self._voxels.keep_old_chunks()
        self.connect(world.changes.written, self._written)
        self.connect(world.changes.edited, self._forget_collected)
        self.connect(world.changes.saving, lambda _: self._save())
        self.connect(self._voxels.data_removed, self._data_removed)
        self.connect(self._voxels.replayed, self._replayed)

    @property
    def has_calls(self) -> bool:
        """Whether any call may be pending."""
        return bool(self._edited or self._comparisons or self._due)

    def rules_changed(self, rulebook: Rulebook) -> None:
        self._due += [each for each in self._without_rule if rulebook.on_removal[each.block]]
        self._without_rule = [each for each in self._without_rule if not rulebook.on_removal[each.block]]

    def collect(self) -> None:
        """Queue the chunks that have been edited, unless an open batch may yet be rolled back."""
        fallen, self.fallen = self.fallen, _NO_VOXELS
        if not self._edited or self._voxels.in_batch:
            return
        edited, self._edited = self._edited, {}
        on_removal = self._rulebook().on_removal
        self._voxels.map.lease()  # later writes copy a chunk, and leave these alone
        for coord, chunk in edited.items():
            if chunk.after is not None and self._voxels.is_dirty(coord):
                self._collected[coord] = chunk.after
            box, lost = None, [each for each in self._still_lost(coord, chunk) if on_removal[each.block]]
            if chunk.box and chunk.before and on_removal[chunk.before.listed_ids()].any():
                box = ChangedBox(*chunk.box, chunk.before, chunk.after)
            if box or lost:
                self._comparisons.append(_Comparison(box, lost, fallen))
                self._is_stale = True

    def run(self) -> Iterator[bool]:
        """A step's calls, in time slices. What they remove in turn is for the next step."""
        self.collect()
        for _ in range(len(self._comparisons)):
            self._due += self._comparisons.popleft().removed(self._size, self._rulebook())
            yield False
        while self._due and self._call_first():
            self.collect()
            yield False

    def close(self) -> None:
        super().close()
        for collection in (self._edited, self._collected, self._comparisons):
            collection.clear()

    def _call_first(self) -> bool:
        """Returns False if a signal has interrupted the call. It is then rolled back, and still due."""
        block, voxels, text = first = self._due[0]
        rule, forced_before = self._rulebook().find(REMOVED, block), this_thread().forced_deliveries
        if rule is not None and rule.function is not None:
            data = None if text is None else json.loads(text)
            self.call(
                WithoutUndo(self.world, rule.function, rule.name, self._drop_first),
                *voxels[0].tolist(),
                block,
                data,
            )
        if self._due and self._due[0] is first:
            if this_thread().forced_deliveries != forced_before:
                return False
            self._drop_first()
        return True

    def _drop_first(self) -> None:
        first, self._is_stale = self._due.popleft(), True
        if len(first.voxels) > 1:
            self._due.appendleft(first._replace(voxels=first.voxels[1:]))

    def _still_lost(self, coord: Voxel, chunk: _EditedChunk) -> list[_LostData]:
        """A chunk's lost data, less what an undo has already put back with its block."""
        now = self._voxels.map.chunks.get(coord)
        if now is None or not chunk.lost:
            return chunk.lost
        data, types = self._voxels.data_in(coord), self.world.blocks.tables.type
        last = {each.voxel: each for each in chunk.lost}

        def is_back(each: _LostData) -> bool:
            is_same = each is last[each.voxel] and data.get(each.voxel) == each.text
            return is_same and types[block_at(now, each.voxel, self._size)] == types[each.block]

        return [each for each in chunk.lost if not is_back(each)]

    def _note(self, coord: Voxel, box: Box, before: PaletteChunk | None, after: PaletteChunk) -> _EditedChunk:
        chunk = self._edited.get(coord) or self._edited.setdefault(coord, _EditedChunk())
        if chunk.box is None:
            chunk.box, chunk.before = box, before
        else:
            chunk.box = around([chunk.box, box])
        chunk.after = after
        return chunk

    def _written(self, write: VoxelWrite) -> None:
        coord, lo, hi, _, is_edit = write
        now = self._voxels.map.chunks.get(coord)
        if now is None or not is_edit:  # a write that waits comes to `_replayed`
            return
        chunk = self._note(coord, (lo, hi), self._collected.get(coord) or self._voxels.old_chunk(coord), now)
        if chunk.lost and (position := self._voxels.batch_position) is not None:

            def is_rolled_back(each: _LostData) -> bool:
                if each.position is None or each.position < position:
                    return False
                is_written = overlap((each.voxel, moved(each.voxel, (1, 1, 1))), (lo, hi)) is not None
                return is_written and block_at(now, each.voxel, self._size) == each.block

            chunk.lost = [each for each in chunk.lost if not is_rolled_back(each)]
        chunk.noted = len(chunk.lost)

    def _replayed(self, event: tuple[Voxel, PaletteChunk, PaletteChunk]) -> None:
        coord, before, after = event
        chunk = self._note(coord, chunk_box(coord, self._voxels.map.shift), before, after)
        if (position := self._voxels.batch_position) is not None:  # the writes were made before this point
            earlier = position[0], position[1] - 1
            chunk.lost[chunk.noted :] = [
                each._replace(position=earlier) for each in chunk.lost[chunk.noted :]
            ]
        chunk.noted = len(chunk.lost)

    def _data_removed(self, event: tuple[Voxel, int, str]) -> None:
        coord, position = self._voxels.coord_of(event[0]), self._voxels.batch_position
        self._edited.setdefault(coord, _EditedChunk()).lost.append(_LostData(*event, position))

    def _forget_collected(self, edits: list[ChunkEdit]) -> None:
        for edit in edits if self._collected else ():
            if not self._voxels.is_dirty(edit.coord):
                self._collected.pop(edit.coord, None)

    def _save(self) -> None:
        self.collect()
        calls, comparisons = [*self._without_rule, *self._due], list(self._comparisons)
        if self._is_stale and (calls or comparisons or self._has_blob):
            size, rulebook, blocks = self._size, self._rulebook(), self.world.blocks

            def update(read: object) -> dict[Voxel, bytes | None]:
                found = [each for comparison in comparisons for each in comparison.removed(size, rulebook)]
                return {removal_blob.COORD: removal_blob.encode(calls + found, blocks)}

            self._voxels.update_blobs(removal_blob.KEY, update)
            self._has_blob = bool(calls or comparisons)
        self._is_stale = False
