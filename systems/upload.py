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
from voxelecs.streaming.table import ChunkTable
from voxelecs.systems.base import PipelineSystem
from voxelecs.systems.order import Stage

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
        if uploads := [_Uploads(table, budget) for table in tables]:
            edits = [step for each in uploads for step in (each.upload_group, partial(each.upload, True))]
            turns: list[tuple[list[Any], int]] = [
                (edits, 1),
                ([partial(each.upload, False) for each in uploads], CHEAP_ROWS),
            ]
            takes_turns = context.settings.max_uploads_per_tick and budget.ticks % 2  # or edits go first
            for steps, least in reversed(turns) if takes_turns else turns:
                budget.repeat(*steps, least=least)
        if context.scene is not None:
            context.scene.now += not budget.blocking
            while context.scene.merge_next() and not budget.spent:
                pass


class _Uploads:
    """The steps for one table, in one tick. A layer's table has no cap, no figures and no signals."""

    def __init__(self, table: ChunkTable, budget: Budget) -> None:
        self._table, self._budget, self._world = table, budget, table.world
        self._context, self._is_chunks = table.world.resource(WorldContext), table is table.world.chunks
        cap = self._context.settings.max_uploads_per_tick
        self._left = cap if cap is not None and self._is_chunks and not budget.blocking else math.inf
        self._built: set[bool] = set()  # whether it has built a node for an edit, and for streaming

    def upload_group(self, most: int) -> int:
        """A step: build nodes for the oldest upload group, and show them all once the last is built."""
        table, columns = self._table, self._table.columns
        if not len(rows := table.select(having=WorkFlag.IN_UPLOAD_GROUP)):
            return 0
        rows = rows[columns.upload_groups[rows] == columns.upload_groups[rows].min()]
        unbuilt = table.filter(rows, having=WorkFlag.HAS_FACES, lacking=WorkFlag.NODE_BUILT)
        is_small = len(unbuilt) <= (self._context.settings.budget_ms or 0) * _NODES_A_MS
        built, nodes = self._build(unbuilt if is_small else unbuilt[:most], True, at_once=is_small)
        columns.next_nodes[built] = nodes
        table.update(built, on=WorkFlag.NODE_BUILT)
        if len(built) < len(unbuilt):
            return len(built)
        nodes, columns.next_nodes[rows] = columns.next_nodes[rows], None
        self._show(rows, nodes)
        return max(len(built), 1)

    def upload(self, urgent: bool, most: int) -> int:
        """A step: build and show the nodes of the first rows that are in no group."""
        table, count = self._table, 0
        having, lacking = (ChunkFlag.URGENT, 0) if urgent else (0, ChunkFlag.URGENT)
        lacking |= WorkFlag.IN_UPLOAD_GROUP | ChunkFlag.LEAVING
        rows = table.nearest(table.select(having=ChunkFlag.TO_UPLOAD | having, lacking=lacking), most)
        parts = self._world.resource(ChunkLifecycle).in_parts(rows, self._world.on_shown)
        for part in parts if self._is_chunks else [rows] * bool(len(rows)):
            with_faces = table.filter(part, having=WorkFlag.HAS_FACES)
            built, nodes = self._build(with_faces, urgent)
            empty = table.filter(part, lacking=WorkFlag.HAS_FACES)
            self._show(np.concatenate([built, empty]), np.concatenate([nodes, np.empty(len(empty), object)]))
            count += len(built) + len(empty)
            if len(built) < len(with_faces):
                break
        return count

    def _build(self, rows: Rows, urgent: bool, at_once: bool = False) -> tuple[Rows, Any]:
        """Nodes for the first of some rows, as many as the cap and the budget allow, and those rows."""
        table, budget, nodes, has_scene = (
            self._table,
            self._budget,
            list[Any](),
            self._context.scene is not None,
        )
        for row, mesh in zip(rows.tolist(), table.columns.meshes[rows].tolist(), strict=True):
            may_wait = has_scene and not at_once and urgent in self._built
            too_late = may_wait and (
                budget.spent or mesh.nbytes > (budget.left + budget.reserved) * _BYTES_A_SECOND
            )
            if too_late or len(nodes) >= self._left:
                break
            nodes.append(table.presenter.build(table, row, mesh) if has_scene else None)
            self._built.add(urgent)
        self._left -= len(nodes)
        self._context.stats.meshes_uploaded += self._is_chunks * len(nodes)
        return rows[: len(nodes)], np.fromiter(nodes, object, len(nodes))

    def _show(self, rows: Rows, nodes: Any) -> None:
        """Each old node stays until its successor is attached. Handlers hear of it once all are in place."""
        table, columns = self._table, self._table.columns
        old, columns.nodes[rows] = columns.nodes[rows].tolist(), nodes
        table.update(
            rows, on=ChunkFlag.SHOWN, off=ChunkFlag.TO_UPLOAD | WorkFlag.IN_UPLOAD_GROUP | WorkFlag.NODE_BUILT
        )
        if table.count_flag(ChunkFlag.URGENT):
            table.update(table.filter(rows, Phase.CLEAN), off=ChunkFlag.URGENT)
        table.presenter.enter(table, rows)
        for node in filter(None, old):
            table.presenter.hide(node)
        if self._is_chunks:
            publish(self._world.changes.shown, table, rows)
            self._world.resource(ChunkLifecycle).emit(self._world.on_shown, rows)
