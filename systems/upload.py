"""Step 6: puts the meshes of `TO_UPLOAD` rows in the scene."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from voxelecs.streaming.budget import CHEAP_ROWS, Budget, Step
from voxelecs.streaming.changes import publish
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.flags import ChunkFlag, WorkFlag
from voxelecs.streaming.interest import Rows
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.scheduler import VoxelSystem
from voxelecs.streaming.table import ChunkTable
from voxelecs.systems.order import Stage

if TYPE_CHECKING:
    from voxelecs.world import VoxelWorld

_NODES_A_MS = 1.5  # an edit with so few nodes for each millisecond of the budget is one small step
_BYTES_A_SECOND = 5e8  # a copy into memory that the system has yet to map
_NOT_STREAMED = WorkFlag.GROUPED | ChunkFlag.LEAVING


class UploadSystem(VoxelSystem):
    """Builds nodes for current meshes and retires the old ones. With no window it only emits `on_shown`."""

    stage, skips_worlds = Stage.UPLOAD, True

    def has_work(self, world: VoxelWorld) -> bool:
        context = world.resource(WorldContext)
        return context.active or context.scene is not None

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        context = world.resource(WorldContext)
        tables = [world.chunks, *(layer.table for layer in context.layers)]
        uploads = [_Uploads(table, budget) for table in tables if table.count_flag(ChunkFlag.TO_UPLOAD)]
        budget.repeat(*[step for each in uploads for step in each.steps()], least=CHEAP_ROWS)
        if context.scene is not None:
            context.scene.now += not budget.blocking
            while context.scene.merge_next() and not budget.spent:
                pass


class _Uploads:
    """The steps for one table, in one tick."""

    def __init__(self, table: ChunkTable, budget: Budget) -> None:
        self._table, self._budget, self._world = table, budget, table.world
        self._context, self._lifecycle = (
            self._world.resource(WorldContext),
            self._world.resource(ChunkLifecycle),
        )
        self._is_chunks = table is self._world.chunks  # a layer has no cap, no figures and no signals
        cap = self._context.settings.max_uploads_per_tick
        self._left = cap if cap is not None and self._is_chunks and not budget.blocking else math.inf
        self._streamed = False

    def steps(self) -> list[Step]:
        """Edits go first, but under a cap they take turns with streaming."""
        steps: list[Step] = [self.upload_group, self.upload_meshes]
        return [
            *(steps[::-1] if self._left < math.inf and self._budget.ticks % 2 else steps),
            self.show_empty,
        ]

    def upload_group(self, most: int) -> int:
        """Build nodes for the oldest upload group, and show them all once the last is built."""
        table, columns = self._table, self._table.columns
        if not len(rows := table.select(having=WorkFlag.GROUPED)) or self._left <= 0:
            return 0
        rows = rows[columns.upload_groups[rows] == columns.upload_groups[rows].min()]
        unbuilt = table.filter(rows, having=WorkFlag.HAS_FACES, lacking=WorkFlag.NODE_BUILT)
        is_small = len(unbuilt) <= (self._context.settings.budget_ms or 0) * _NODES_A_MS
        nodes = self._build(unbuilt if is_small else unbuilt[:most], at_once=is_small)
        columns.next_nodes[unbuilt[: len(nodes)]] = nodes
        table.update(unbuilt[: len(nodes)], on=WorkFlag.NODE_BUILT)
        if len(nodes) == len(unbuilt):
            nodes, columns.next_nodes[rows] = columns.next_nodes[rows], None
            self._show(rows, nodes)
        return max(min(len(nodes), len(unbuilt)), 1)

    def upload_meshes(self, most: int) -> int:
        """Build and show the nodes of the nearest other rows."""
        table, count = self._table, 0
        rows = table.nearest(
            table.select(having=ChunkFlag.TO_UPLOAD | WorkFlag.HAS_FACES, lacking=_NOT_STREAMED), most
        )
        for part in self._parts(rows):
            nodes = self._build(part, at_once=False, may_wait=self._streamed)
            self._show(part[: len(nodes)], nodes)
            count, self._streamed = count + len(nodes), True
            if len(nodes) < len(part):
                break
        return count

    def show_empty(self, most: int) -> int:
        """Rows with no face need no node."""
        table, count = self._table, 0
        rows = table.select(having=ChunkFlag.TO_UPLOAD, lacking=_NOT_STREAMED | WorkFlag.HAS_FACES)
        for part in self._parts(table.nearest(rows, most)):
            self._show(part, None)
            count += len(part)
        return count

    def _parts(self, rows: Rows) -> Iterable[Rows]:
        if not len(rows):
            return ()
        return self._lifecycle.in_parts(rows, self._world.on_shown) if self._is_chunks else (rows,)

    def _build(self, rows: Rows, at_once: bool, may_wait: bool = False) -> Any:
        """Nodes for the first of some rows, as many as the cap and the budget allow."""
        table, budget, nodes = self._table, self._budget, list[Any]()
        has_scene = self._context.scene is not None
        for row, mesh in zip(rows.tolist(), table.columns.meshes[rows].tolist(), strict=True):
            if len(nodes) >= self._left:
                break
            is_optional = has_scene and not at_once and (nodes or may_wait)
            if is_optional and (
                budget.spent or mesh.nbytes > (budget.left + budget.reserved) * _BYTES_A_SECOND
            ):
                break
            nodes.append(table.presenter.build(table, row, mesh) if has_scene else None)
        self._left -= len(nodes)
        self._context.stats.meshes_uploaded += self._is_chunks * len(nodes)
        return np.fromiter(nodes, object, len(nodes))

    def _show(self, rows: Rows, nodes: Any) -> None:
        """Each old node stays until its successor is attached. Handlers hear of it once all are in place."""
        table, columns = self._table, self._table.columns
        old, columns.nodes[rows] = columns.nodes[rows].tolist(), nodes
        table.update(
            rows, on=ChunkFlag.SHOWN, off=ChunkFlag.TO_UPLOAD | WorkFlag.GROUPED | WorkFlag.NODE_BUILT
        )
        table.presenter.enter(table, rows)
        for node in filter(None, old):
            table.presenter.hide(node)
        if self._is_chunks:
            publish(self._world.changes.shown, table, rows)
            self._lifecycle.emit(self._world.on_shown, rows)
