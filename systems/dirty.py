"""Step 1: turns edits into higher versions, and so into `DIRTY` rows."""

from __future__ import annotations

import numpy as np

import voxelecs
from voxelecs.components import ChunkCoord
from voxelecs.components.row import RowRef
from voxelecs.storage.neighbours import MAX_READERS, find_readers
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.changes import ChunkEdit
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.flags import ChunkFlag, WorkFlag
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.sky_columns import SkyColumns
from voxelecs.streaming.swap_groups import SwapGroups
from voxelecs.systems.base import PipelineSystem
from voxelecs.systems.order import Stage
from voxelecs.voxels.dirty_tracker import DirtyBox
from voxelecs.voxels.editor import Editor

FEW_BOXES = 16  # an edit of so few chunks is marked in one step, whatever the budget
_MAX_IN_TICK = 8  # chunks of one tick's edits that the main thread may mesh itself


class DirtySystem(PipelineSystem):
    """Runs `call_soon` functions and `on_edit`, then marks every chunk whose mesh reads a changed voxel."""

    stage = Stage.DIRTY

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        context, marker = world.resource(WorldContext), world.resource(EditMarker)
        records = world.resource(Editor).records
        for _ in range(len(context.calls)):  # what these calls add waits for the next tick
            context.call(context.calls.popleft())
            if budget.spent:
                break
        for _ in range(len(records)):
            world.on_edit.emit(records.popleft())
            if budget.spent:
                break
        marker.begin_round()
        budget.repeat(marker.mark, *[layer.mark for layer in context.layers])
        context.has_work |= marker.in_round
        if seconds := marker.chunks_to_mesh_now * marker.seconds_to_mesh:
            budget.set_aside[Stage.MESH] = budget.set_aside.get(Stage.MESH, 0.0) + seconds


class EditMarker(Resource):
    """Marks in rounds. A round raises each chunk's version once, and no mesh job starts until it ends.

    Attributes:
        seconds_to_mesh: What it costs the main thread to mesh a chunk, as a running mean.
    """

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._lifecycle, self._editor = world.resource(ChunkLifecycle), world.resource(Editor)
        self._chunks, self._voxels = world.chunks, self._lifecycle.voxels
        self._redefinitions = world.blocks.redefinitions
        self.seconds_to_mesh = 0.0005
        self.in_round = False
        # What is left of the round:
        self._boxes: dict[tuple[int, int, int], DirtyBox] = {}
        self._redefined: list[RowRef] = []
        self._groups: dict[DirtyBox, None] = {}  # each set of boxes that has members, and some merged since
        self._box_of: dict[RowRef, DirtyBox] = {}
        self._context.pollers.append(lambda: self.busy)

    @property
    def busy(self) -> bool:
        unseen = self._voxels.dirty.boxes or self._redefinitions != self._voxels.blocks.redefinitions
        return bool(unseen or self.in_round or self._context.calls or self._editor.records)

    @property
    def chunks_to_mesh_now(self) -> int:
        """How many just-edited chunks the main thread may mesh. A game's own mesher could take any time."""
        settings, count = self._context.settings, self._chunks.count_flag(WorkFlag.JUST_EDITED)
        return (
            count if settings.mesh_edits_in_tick and settings.mesher is None and count <= _MAX_IN_TICK else 0
        )

    def begin_round(self) -> None:
        """Take the edits made so far, unless a round is under way."""
        if self.in_round:
            return
        if self._voxels.dirty.boxes:
            self._boxes, self.in_round = self._voxels.take_dirty(), True
        elif self._redefinitions != self._voxels.blocks.redefinitions:
            # A placeholder has become a real block, which may look and cast shade differently.
            self._redefinitions, self.in_round = self._voxels.blocks.redefinitions, True
            self._redefined = self._chunks.column("refs").tolist()
            for sky in self.world.resources(SkyColumns):
                sky.reset()
            self.world.changes.redefined.emit(None)

    def mark(self, most: int) -> int:
        """A step of the round."""
        if not self.in_round:
            return 0
        most = max(most, FEW_BOXES)
        boxes = [self._boxes.popitem()[1] for _ in range(min(most, len(self._boxes)))]
        refs, self._redefined[-most:] = self._redefined[-most:], []
        if boxes:
            self._mark_boxes(boxes)
        elif refs:
            self._mark_rows(self._rows_of(refs), touched=True)
        groups = 0 if self._boxes else self._form_groups(most)
        if not (self._boxes or self._redefined or self._groups):
            self._chunks.update(
                self._chunks.select(having=WorkFlag.MARKED), off=WorkFlag.MARKED | WorkFlag.TOUCHED
            )
            self.in_round, self._box_of = False, {}
        return max(len(boxes) + len(refs) + groups, 1)

    def _mark_boxes(self, boxes: list[DirtyBox]) -> None:
        chunks, columns = self._chunks, self._chunks.columns
        array = np.array([(*box.lo, *box.hi, box.light) for box in boxes], np.int64)
        coords = np.array([box.coord for box in boxes], np.int64)
        self._lifecycle.retry(coords, with_meshes=False)
        own = chunks.find(coords)
        own = own[own >= 0]
        columns.voxel_versions[own] += (columns.flags[own] & ChunkFlag.LOADED) != 0

        readers, read = np.empty((2, MAX_READERS * len(boxes)), np.int64)
        count = find_readers(chunks.slots, self._voxels.shift, array, readers, read)
        readers, read = readers[:count], read[:count]
        shown = (columns.flags[readers] & ChunkFlag.SHOWN) != 0
        for ref, index in zip(columns.refs[readers[shown]].tolist(), read[shown].tolist(), strict=True):
            self._add_member(ref, boxes[index])
        chunks.update(readers[shown], on=WorkFlag.JUST_EDITED)
        for sky in self.world.resources(SkyColumns):
            self._mark_rows(sky.relit_by(array), touched=False)
        self._mark_rows(np.array(list(dict.fromkeys(readers.tolist())), np.int64), touched=True)

        if (edited := self.world.changes.edited).handlers:
            size = self._voxels.size
            edits = [
                ChunkEdit(ChunkCoord(*box.coord), box.lo, box.hi, box.light, size, box.before, box.after)
                for box in boxes
                if box.is_edit
            ]
            if edits:
                edited.emit(edits)

    def _mark_rows(self, rows: Rows, touched: bool) -> None:
        """`touched` is false if only their light has changed."""
        chunks = self._chunks
        flags = chunks.columns.flags[rows] & (ChunkFlag.LOADED | WorkFlag.MARKED | WorkFlag.TOUCHED)
        unmarked = rows[flags == ChunkFlag.LOADED]
        chunks.mark_dirty(unmarked, urgent=True)
        chunks.update(unmarked, on=WorkFlag.MARKED)
        if touched:
            rows = rows[(flags & (ChunkFlag.LOADED | WorkFlag.TOUCHED)) == ChunkFlag.LOADED]
            chunks.update(rows, on=WorkFlag.TOUCHED)
            self._lifecycle.touch(rows)

    def _add_member(self, ref: RowRef, box: DirtyBox) -> None:
        """A shown chunk reads a box, and so must change in the same frame as the others that do."""
        if (other := self._box_of.get(ref)) is not None:
            other.join(box)
            return
        root = self._box_of[ref] = box.root()
        if root.members is None:
            root.members, self._groups[root] = [], None
        root.members.append(ref)

    def _form_groups(self, most: int) -> int:
        count = min(most, len(self._groups))
        for _ in range(count):
            members = self._groups.popitem()[0].members
            if members is not None and len(members) > 1:
                self.world.resource(SwapGroups).add(self._rows_of(members))
        return count

    def _rows_of(self, refs: list[RowRef]) -> Rows:
        """The rows of those chunks that have not been unloaded during the round."""
        return np.array([ref.row for ref in refs if ref.columns is self._chunks.columns], np.int64)
