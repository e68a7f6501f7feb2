"""Step 6: puts the meshes of `TO_UPLOAD` rows in the scene."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

import voxelecs
from voxelecs.components import Phase
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.budget import CHEAP_ROWS, Budget
from voxelecs.streaming.changes import publish
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.flags import ChunkFlag, WorkFlag
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.table import ChunkTable
from voxelecs.systems.base import PipelineSystem
from voxelecs.systems.order import Stage

_EDITED, _SKIPPED = ChunkFlag.TO_UPLOAD | ChunkFlag.URGENT, WorkFlag.IN_UPLOAD_GROUP | ChunkFlag.LEAVING
_NODES_A_MS = 1.5  # an edit with so few nodes for each millisecond of the budget is one small step
_BYTES_A_SECOND = 5e8  # a copy into memory that the system has yet to map


class UploadSystem(PipelineSystem):
    """Builds nodes for current meshes and retires the old ones. With no window it only emits `on_shown`."""

    stage = Stage.UPLOAD

    def has_work(self, world: voxelecs.VoxelWorld) -> bool:
        return super().has_work(world) or world.chunks.context.scene is not None

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        context = world.resource(WorldContext)
        tables = [table for table in world.resources(ChunkTable) if table.count_flag(ChunkFlag.TO_UPLOAD)]
        if tables:
            uploads = world.resource(_Uploads)
            uploads.begin_tick()
            edits = [partial(step, table) for table in tables for step in (uploads.group, uploads.edited)]
            turns = [(edits, 1), ([partial(uploads.streamed, table) for table in tables], CHEAP_ROWS)]
            # Edits go first, but under a cap they could use it all up, so there the two alternate.
            streaming_first = context.settings.max_uploads_per_tick and budget.ticks % 2
            for steps, least in reversed(turns) if streaming_first else turns:
                budget.repeat(*steps, least=least)
        if context.scene is not None:
            context.scene.now += not budget.blocking
            may_merge = not (tables and budget.spent)  # it can wait for a tick with time to spare
            while may_merge and context.scene.merge_next():
                may_merge = not budget.spent


class _Uploads(Resource):
    """`UploadSystem`'s steps. The upload cap, the statistics and the signals are for `world.chunks` only."""

    def begin_tick(self) -> None:
        cap = self._context.settings.max_uploads_per_tick
        self._left = math.inf if cap is None or self._context.budget.blocking else cap
        self._built: set[tuple[int, bool]] = set()  # the tables with a new node, for an edit or for streaming

    def edited(self, table: ChunkTable, most: int) -> int:
        # With a scene, `_build` stops when the time is up, so one large step saves the fixed cost of several.
        if self._context.scene is not None:
            most = max(most, CHEAP_ROWS)
        return self._upload(table, table.select(having=_EDITED, lacking=_SKIPPED), True, most)

    def streamed(self, table: ChunkTable, most: int) -> int:
        rows = table.select(having=ChunkFlag.TO_UPLOAD, lacking=_SKIPPED | ChunkFlag.URGENT)
        return self._upload(table, rows, False, most)

    def group(self, table: ChunkTable, most: int) -> int:
        """Build nodes for the oldest upload group, and show them all once the last is built."""
        columns = table.columns
        if not len(rows := table.select(having=WorkFlag.IN_UPLOAD_GROUP)):
            return 0
        rows = rows[columns.upload_groups[rows] == columns.upload_groups[rows].min()]
        unbuilt = table.filter(rows, having=WorkFlag.HAS_FACES, lacking=WorkFlag.NODE_BUILT)
        is_small = len(unbuilt) <= (self._context.settings.budget_ms or 0) * _NODES_A_MS
        built, nodes = self._build(table, unbuilt if is_small else unbuilt[:most], True, at_once=is_small)
        columns.next_nodes[built] = nodes
        table.update(built, on=WorkFlag.NODE_BUILT)
        if len(built) < len(unbuilt):
            return len(built)
        nodes, columns.next_nodes[rows] = columns.next_nodes[rows], None
        self._show(table, rows, nodes)
        return max(len(built), 1)

    def _upload(self, table: ChunkTable, rows: Rows, urgent: bool, most: int) -> int:
        """Build and show the nodes of the first of some rows."""
        rows, count = table.nearest(rows, most), 0
        parts = self.world.resource(ChunkLifecycle).in_parts(rows, self.world.on_shown)
        for part in parts if table is self.world.chunks else [rows] * bool(len(rows)):
            with_faces = table.filter(part, having=WorkFlag.HAS_FACES)
            built, nodes = self._build(table, with_faces, urgent)
            empty = table.filter(part, lacking=WorkFlag.HAS_FACES)
            nodes = np.concatenate([nodes, np.empty(len(empty), object)])
            self._show(table, np.concatenate([built, empty]), nodes)
            count += len(built) + len(empty)
            if len(built) < len(with_faces):
                break
        return count

    def _build(self, table: ChunkTable, rows: Rows, urgent: bool, at_once: bool = False) -> tuple[Rows, Any]:
        """Nodes for the first of some rows, as many as the cap and the budget allow, and those rows."""
        budget, has_scene, nodes = self._context.budget, self._context.scene is not None, list[Any]()
        is_chunks = table is self.world.chunks
        for row, mesh in zip(rows.tolist(), table.columns.meshes[rows].tolist(), strict=True):
            may_wait = has_scene and not at_once and (id(table), urgent) in self._built
            too_late = may_wait and (
                budget.spent or mesh.nbytes > (budget.left + budget.reserved) * _BYTES_A_SECOND
            )
            if too_late or (is_chunks and len(nodes) >= self._left):
                break
            nodes.append(table.presenter.build(table, row, mesh) if has_scene else None)
            self._built.add((id(table), urgent))
        self._left -= is_chunks * len(nodes)
        self._context.stats.meshes_uploaded += is_chunks * len(nodes)
        return rows[: len(nodes)], np.fromiter(nodes, object, len(nodes))

    def _show(self, table: ChunkTable, rows: Rows, nodes: Any) -> None:
        """Each old node stays until its successor is attached. Handlers hear of it once all are in place."""
        columns = table.columns
        old, columns.nodes[rows] = columns.nodes[rows].tolist(), nodes
        table.update(
            rows, on=ChunkFlag.SHOWN, off=ChunkFlag.TO_UPLOAD | WorkFlag.IN_UPLOAD_GROUP | WorkFlag.NODE_BUILT
        )
        if table.count_flag(ChunkFlag.URGENT):
            table.update(table.filter(rows, Phase.CLEAN), off=ChunkFlag.URGENT)
        table.presenter.enter(table, rows)
        for node in filter(None, old):
            table.presenter.hide(node)
        if table is self.world.chunks:
            publish(self.world.changes.shown, table, rows)
            self.world.resource(ChunkLifecycle).emit(self.world.on_shown, rows)
