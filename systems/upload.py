"""Step 6: puts the meshes of `TO_UPLOAD` rows in the scene."""

from __future__ import annotations

from functools import partial

import numpy as np

import voxelecs
from voxelecs import Budget, ChunkFlag, ChunkTable, Phase
from voxelecs.meshing.detail import drawn_form
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.budget import CHEAP_ROWS
from voxelecs.streaming.flags import UPLOADING, WorkFlag, by_urgency
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.systems.order import PipelineSystem, Stage

_FEW_NODES = 4  # of an edit's nodes, this many are built in one step, whatever the budget


class UploadSystem(PipelineSystem):
    """Builds nodes for current meshes and retires the old ones. With no window it only emits `on_shown`."""

    stage = Stage.UPLOAD

    def has_work(self, world: voxelecs.VoxelWorld) -> bool:
        return super().has_work(world) or world.chunks.context.scene is not None

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        tables = [table for table in world.resources(ChunkTable) if table.count_flag(ChunkFlag.TO_UPLOAD)]
        edits = [step for t in tables for step in (partial(_upload_group, t), partial(_upload, t, True))]
        turns = [(edits, 1), ([partial(_upload, table, False) for table in tables], CHEAP_ROWS)]
        # Edits go first, but under a cap they could use it all up, so there the two alternate.
        streaming_first = budget.ticks % 2 and tables and world.max_uploads_per_tick
        for steps, least in reversed(turns) if streaming_first else turns:
            budget.repeat(*steps, least=least)
        if (scene := world.chunks.context.scene) is not None:
            scene.sync_blocks()
            scene.now += not budget.blocking
            may_merge = not (tables and budget.spent)  # it can wait for a tick with time to spare
            while may_merge and scene.merge_next():
                may_merge = not budget.spent


def _upload_group(table: ChunkTable, most: int) -> int:
    """Build nodes for the oldest upload group, and show them all once the last is built."""
    if not len(rows := table.select(having=WorkFlag.IN_UPLOAD_GROUP)):
        return 0
    groups = table.columns.upload_groups[rows]
    rows = rows[groups == groups.min()]
    count = _build(table, rows, _FEW_NODES)
    if len(table.filter(rows, lacking=WorkFlag.NODE_BUILT)):
        return count
    _show(table, rows)
    return max(count, 1)


def _upload(table: ChunkTable, urgent: bool, most: int) -> int:
    """Build and show the nodes of the first rows, among the urgent ones or the others."""
    having, lacking = by_urgency(urgent, ChunkFlag.TO_UPLOAD, WorkFlag.IN_UPLOAD_GROUP | ChunkFlag.LEAVING)
    if urgent:  # `_build` stops when the time is up, so one large step saves the fixed cost of several
        most = max(most, CHEAP_ROWS)
    rows, world, count = table.pick(table.select(having=having, lacking=lacking), most), table.world, 0
    parts = world.resource(ChunkLifecycle).in_parts(rows, world.on_shown) if table is world.chunks else [rows]
    for part in parts:
        _build(table, part, 1)
        if not len(built := table.filter(part, having=WorkFlag.NODE_BUILT)):  # the cap has been reached
            break
        _show(table, built)
        count += len(built)
    return count


def _build(table: ChunkTable, rows: Rows, least: int) -> int:
    """Give `next_nodes` to the first rows that need one: `least`, and more while there is time."""
    budget, cap, columns = table.context.budget, table.context.settings.max_uploads_per_tick, table.columns
    room = None if cap is None or budget.blocking else max(cap - table.stats.meshes_uploaded, 0)
    rows, count = table.filter(rows, lacking=WorkFlag.NODE_BUILT), 0
    has_faces = columns.meshes[rows].astype(np.bool_)
    table.update(rows[~has_faces], on=WorkFlag.NODE_BUILT)
    rows = rows[has_faces][:room]
    for row in rows.tolist():
        if count >= least and budget.spent:
            break
        table.presenter.hide(columns.next_nodes[row])  # there is one if the upload was requested again
        columns.next_nodes[row] = table.presenter.build(table, row, drawn_form(columns.meshes[row]))
        count += 1
    table.update(rows[:count], on=WorkFlag.NODE_BUILT)
    table.stats.meshes_uploaded += count
    return count


def _show(table: ChunkTable, rows: Rows) -> None:
    """Each old node stays until its successor is attached. Handlers hear of it once all are in place."""
    columns, world = table.columns, table.world
    old = columns.nodes[rows].tolist()
    columns.nodes[rows], columns.next_nodes[rows] = columns.next_nodes[rows], None
    table.update(rows, on=ChunkFlag.SHOWN, off=UPLOADING)
    if table.count_flag(ChunkFlag.URGENT):
        table.update(table.filter(rows, Phase.CLEAN), off=ChunkFlag.URGENT)
    table.presenter.enter(table, rows)
    for node in filter(None, old):
        table.presenter.hide(node)
    if table is world.chunks:
        world.resource(ChunkLifecycle).publish(rows, world.changes.shown, world.on_shown)
