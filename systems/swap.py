"""Step 5: makes the pending meshes of `READY_TO_SWAP` rows current."""

from __future__ import annotations

import itertools
from functools import partial

import numpy as np

import voxelecs
from voxelecs import Budget, ChunkTable, Phase
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.budget import CHEAP_ROWS
from voxelecs.streaming.flags import WorkFlag, by_urgency
from voxelecs.streaming.swap_groups import SwapGroups
from voxelecs.systems.order import PipelineSystem, Stage

_MUST_WAIT = WorkFlag.HELD | WorkFlag.IN_UPLOAD_GROUP  # for its swap group, or for its last mesh's upload
_upload_groups = itertools.count(1)


class SwapSystem(PipelineSystem):
    """Swaps in each pending mesh that is newer than the current one; those of one edit, all at once."""

    stage = Stage.SWAP

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        for groups in world.resources(SwapGroups):
            if len(newer := _swap(world.chunks, groups.release())):
                world.chunks.columns.upload_groups[newer] = next(_upload_groups)
                world.chunks.update(newer, on=WorkFlag.IN_UPLOAD_GROUP)
        tables = [table for table in world.resources(ChunkTable) if table.count(Phase.READY_TO_SWAP)]
        budget.repeat(*[partial(_swap_some, table, True) for table in tables])
        budget.repeat(*[partial(_swap_some, table, False) for table in tables], least=CHEAP_ROWS)


def _swap_some(table: ChunkTable, urgent: bool, most: int) -> int:
    having, lacking = by_urgency(urgent, 0, _MUST_WAIT)
    rows = table.select(Phase.READY_TO_SWAP, having=having, lacking=lacking)
    _swap(table, rows if len(rows) <= most else table.pick(rows, most))
    return min(len(rows), most)


def _swap(table: ChunkTable, rows: Rows) -> Rows:
    """Returns the rows that got a newer mesh."""
    if not len(rows):
        return rows
    columns, stats = table.columns, table.stats
    newer: Rows = rows[columns.pending_versions[rows] > columns.mesh_versions[rows]]
    stats.meshes_swapped += len(newer)
    stats.meshes_disposed += int(np.count_nonzero(columns.meshes[newer]))
    columns.meshes[newer], columns.pending_meshes[rows] = columns.pending_meshes[newer], None
    columns.mesh_versions[newer] = columns.pending_versions[newer]
    table.request_upload(newer)
    table.update(rows, Phase.CLEAN)
    # An overtaken mesh is shown all the same, or a chunk edited in every frame would never update.
    table.requeue(overtaken := rows[columns.mesh_versions[rows] < columns.data_versions[rows]])
    stats.version_conflicts += len(overtaken)
    return newer
