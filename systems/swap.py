"""Step 5: makes the pending meshes of `READY_TO_SWAP` rows current."""

from __future__ import annotations

import itertools
from functools import partial

import numpy as np

import voxelecs
from voxelecs.components import Phase
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.budget import CHEAP_ROWS, Budget
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.flags import ChunkFlag, WorkFlag
from voxelecs.streaming.swap_groups import SwapGroups
from voxelecs.streaming.table import ChunkTable
from voxelecs.systems.base import PipelineSystem
from voxelecs.systems.order import Stage

_MUST_WAIT = (
    WorkFlag.HELD | WorkFlag.IN_UPLOAD_GROUP
)  # for its swap group, or for its last mesh to be uploaded
_upload_groups = itertools.count(1)


class SwapSystem(PipelineSystem):
    """Swaps in each pending mesh that is newer than the current one; those of one edit, all at once."""

    stage = Stage.SWAP

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        chunks = world.chunks
        for groups in world.resources(SwapGroups):
            if len(rows := groups.release()):
                newer = _swap(chunks, rows)
                chunks.columns.upload_groups[newer] = next(_upload_groups)
                chunks.update(newer, on=WorkFlag.IN_UPLOAD_GROUP)
        tables = [table for table in world.resources(ChunkTable) if table.count(Phase.READY_TO_SWAP)]
        budget.repeat(*[partial(_swap_some, table, True) for table in tables])
        budget.repeat(*[partial(_swap_some, table, False) for table in tables], least=CHEAP_ROWS)


def _swap_some(table: ChunkTable, urgent: bool, most: int) -> int:
    having, lacking = (ChunkFlag.URGENT, 0) if urgent else (0, ChunkFlag.URGENT)
    rows = table.select(Phase.READY_TO_SWAP, having=having, lacking=_MUST_WAIT | lacking)
    if len(rows):
        _swap(table, rows if len(rows) <= most else table.nearest(rows, most))
    return min(len(rows), most)


def _swap(table: ChunkTable, rows: Rows) -> Rows:
    """Returns the rows that got a newer mesh."""
    columns = table.columns
    newer: Rows = rows[columns.pending_versions[rows] > columns.mesh_versions[rows]]
    meshes, disposed = columns.pending_meshes[newer], len(table.filter(newer, having=WorkFlag.HAS_FACES))
    columns.meshes[newer], columns.mesh_versions[newer] = meshes, columns.pending_versions[newer]
    columns.pending_meshes[rows] = None
    table.update(newer, on=ChunkFlag.TO_UPLOAD, off=WorkFlag.HAS_FACES)
    table.update(newer[meshes.astype(np.bool_)], on=WorkFlag.HAS_FACES)
    # An overtaken mesh is shown all the same, or a chunk edited in every frame would never update.
    overtaken = rows[columns.mesh_versions[rows] < columns.data_versions[rows]]
    table.update(rows, Phase.CLEAN)
    table.requeue(overtaken)
    if table is table.world.chunks:
        stats = table.world.resource(WorldContext).stats
        stats.meshes_swapped += len(newer)
        stats.meshes_disposed += disposed
        stats.version_conflicts += len(overtaken)
    return newer
