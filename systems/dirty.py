"""Step 1: turns edits into higher versions, and so into `DIRTY` rows."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

import voxelecs
from voxelecs import Budget, ChunkCoord, ChunkEdit, ChunkFlag, Resource
from voxelecs.components.row import RowRef
from voxelecs.storage.neighbours import MAX_READERS, find_readers
from voxelecs.storage.row_kernels import Rows
from voxelecs.storage.row_table import distinct
from voxelecs.streaming.flags import WorkFlag
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.sky_columns import SkyColumns
from voxelecs.streaming.swap_groups import SwapGroups
from voxelecs.systems.order import PipelineSystem, Stage
from voxelecs.voxels.dirty_tracker import DirtyBox

FEW_BOXES = 16  # an edit of so few chunks is marked in one step, whatever the budget
_MAX_IN_TICK = 8  # chunks of one tick's edits that the main thread may mesh itself
_LINE = 2**30  # packs two chunk coordinates into one number


class DirtySystem(PipelineSystem):
    """Runs `call_soon` functions and `on_edit`, then marks every chunk whose mesh reads a changed voxel."""

    stage = Stage.DIRTY

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        context, marker = world.chunks.context, world.resource(EditMarker)
        records = context.editor.records
        for _ in range(len(context.calls)):  # what these calls add waits for the next tick
            context.call(context.calls.popleft())
            if budget.spent:
                break
        for _ in range(len(records)):
            world.on_edit.emit(records.popleft())
            if budget.spent or not records:  # a handler that leaves a server has the rest emitted at once
                break
        marker.begin_round()
        budget.repeat(marker.mark, *[layer.mark for layer in context.layers])
        context.has_work |= marker.in_round
        if seconds := marker.chunks_to_mesh_now * marker.seconds_to_mesh:
            budget.set_aside[Stage.MESH] = budget.set_aside.get(Stage.MESH, 0.0) + seconds


class EditMarker(Resource):
    """Marks in rounds. A round raises each chunk's version once, and no mesh job starts until it ends."""

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._lifecycle, self._chunks = world.resource(ChunkLifecycle), world.chunks
        self._voxels = self._lifecycle.voxels
        self._redefinitions = world.blocks.redefinitions
        self.seconds_to_mesh = 0.0005  # what it costs the main thread to mesh a chunk, as a running mean
        self.in_round = False
        # What is left of the round, in the order in which it is worked through:
        self._boxes: dict[tuple[int, int, int], DirtyBox] = {}
        self._redefined: list[RowRef] = []
        self._readers: dict[RowRef, DirtyBox] = {}  # each shown chunk that reads a box, with one such box
        self._groups: dict[DirtyBox, list[RowRef]] = {}  # those chunks, by the root of the box's set
        self._context.pollers.append(lambda: self.busy)

    @property
    def busy(self) -> bool:
        unseen = self._voxels.dirty.boxes or self._redefinitions != self._voxels.blocks.redefinitions
        return bool(unseen or self.in_round or self._context.calls or self._context.editor.records)

    @property
    def chunks_to_mesh_now(self) -> int:
        """How many just-edited chunks the main thread may mesh. A game's own mesher could take any time."""
        settings, count = self._context.settings, self._chunks.count_flag(WorkFlag.JUST_EDITED)
        is_allowed = settings.mesh_edits_in_tick and settings.mesher is None
        return count if is_allowed and count <= _MAX_IN_TICK else 0

    def begin_round(self) -> None:
        """Take the edits made so far, unless a round is under way."""
        if self.in_round:
            return
        if self._voxels.dirty.boxes:
            self._boxes, self.in_round = self._voxels.take_dirty(), True
        if self._redefinitions != self._voxels.blocks.redefinitions:
            # Some block may now look and cast shade differently.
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
        refs: list[RowRef] = []
        if boxes := [box for _, box in _take(self._boxes, most)]:
            self._mark_boxes(boxes)
        elif refs := self._redefined[-most:]:
            del self._redefined[-most:]
            if connections := self._voxels.connections:  # placeholders may have become fences
                connections.follow_arrivals(ref.place for ref in refs)
            self._mark_rows(self._rows_of(refs), touched=True, urgent=False)  # or edits would wait for all
        for ref, box in _take(self._readers, 0 if self._boxes else MAX_READERS * most):
            self._groups.setdefault(box.root(), []).append(ref)
        for _, members in (groups := _take(self._groups, 0 if self._readers else most)):
            if len(members) > 1:
                self.world.resource(SwapGroups).add(self._rows_of(members))
        self.in_round = bool(self._boxes or self._redefined or self._readers or self._groups)
        if not self.in_round:
            marked = self._chunks.select(having=WorkFlag.MARKED)
            self._chunks.update(marked, off=WorkFlag.MARKED | WorkFlag.TOUCHED)
        return max(len(boxes) + len(refs) + len(groups), 1)

    def drop_distant_boxes(self) -> None:
        """A box matters only beside a row, or in line with one: sunlight may come along any axis."""
        dirty = self._voxels.dirty
        coords = np.array(list(dirty.boxes), np.int64)
        held = np.concatenate([table.coords for table in self._lifecycle.tables])
        beside = [_LINE * i + j for i in (-1, 0, 1) for j in (-1, 0, 1)]
        matters = np.zeros(len(coords), np.bool_)
        for line in ((_LINE, 1, 0), (_LINE, 0, 1), (0, _LINE, 1)):
            matters |= np.isin(coords @ line, np.unique(held @ line)[:, None] + beside)
        dirty.boxes = dict(itertools.compress(dirty.boxes.items(), matters.tolist()))
        for sky in self.world.resources(SkyColumns):
            sky.reset()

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
            self._readers.setdefault(ref, boxes[index]).join(boxes[index])  # they must show in one frame
        chunks.update(readers[shown], on=WorkFlag.JUST_EDITED)
        for sky in self.world.resources(SkyColumns):
            self._mark_rows(sky.relit_by(array, coords), touched=False)
        self._mark_rows(distinct(readers), touched=True)

        if self.world.changes.edited.handlers and (edits := [box for box in boxes if box.is_edit]):
            self.world.changes.edited.emit([self._edit_of(box) for box in edits])

    def _edit_of(self, box: DirtyBox) -> ChunkEdit:
        coord, size = ChunkCoord(*box.coord), self._voxels.size
        return ChunkEdit(coord, box.lo, box.hi, box.light, size, box.before, box.after)

    def _mark_rows(self, rows: Rows, touched: bool, urgent: bool = True) -> None:
        """`touched` is false if only their light has changed."""
        chunks = self._chunks
        unmarked = chunks.filter(rows, having=ChunkFlag.LOADED, lacking=WorkFlag.MARKED)
        chunks.mark_dirty(unmarked, urgent=urgent)
        chunks.update(unmarked, on=WorkFlag.MARKED)
        if touched and self.world.changes.touched.handlers:
            rows = chunks.filter(rows, having=ChunkFlag.LOADED, lacking=WorkFlag.TOUCHED)
            chunks.update(rows, on=WorkFlag.TOUCHED)
            self._lifecycle.publish(self._lifecycle.active(rows), self.world.changes.touched)

    def _rows_of(self, refs: list[RowRef]) -> Rows:
        """The rows of those chunks that have not been unloaded during the round."""
        return np.array([ref.row for ref in refs if ref.columns is self._chunks.columns], np.int64)


def _take(items: dict[Any, Any], most: int) -> list[tuple[Any, Any]]:
    return [items.popitem() for _ in range(min(most, len(items)))]
