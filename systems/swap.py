"""Step 5: makes the pending meshes of `READY_TO_SWAP` rows current."""

from __future__ import annotations

import itertools
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from voxelecs.components import Phase
from voxelecs.streaming.budget import CHEAP_ROWS, Budget
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.flags import ChunkFlag, WorkFlag
from voxelecs.streaming.interest import Rows
from voxelecs.streaming.scheduler import VoxelSystem
from voxelecs.streaming.swap_groups import SwapGroups
from voxelecs.streaming.table import ChunkTable
from voxelecs.systems.order import Stage

if TYPE_CHECKING:
    from voxelecs.world import VoxelWorld

_MUST_WAIT = WorkFlag.HELD | WorkFlag.GROUPED  # for its swap group, or for its last mesh to be uploaded
_upload_groups = itertools.count(1)


class SwapSystem(VoxelSystem):
    """Swaps in each pending mesh that is newer than the current one; those of one edit, all at once."""

    stage, skips_worlds = Stage.SWAP, True

    def has_work(self, world: VoxelWorld) -> bool:
        return world.resource(WorldContext).active or any(
            groups.busy for groups in world.resources(SwapGroups)
        )

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        for groups in world.resources(SwapGroups):
            if len(rows := groups.release()):
                _swap(world.chunks, rows, together=True)
        tables = [world.chunks, *(layer.table for layer in world.resource(WorldContext).layers)]
        tables = [table for table in tables if table.count(Phase.READY_TO_SWAP)]
        # Edits and streaming each get a step, so that neither starves the other.
        budget.repeat(
            *[partial(_swap_some, table, urgent) for table in tables for urgent in (ChunkFlag.URGENT, 0)],
            least=CHEAP_ROWS,
        )


def _swap_some(table: ChunkTable, urgent: int, most: int) -> int:
    rows = table.select(Phase.READY_TO_SWAP, having=urgent, lacking=_MUST_WAIT | ChunkFlag.URGENT ^ urgent)
    if len(rows):
        rows = rows if len(rows) <= most else table.nearest(rows, most)
        _swap(table, rows, together=False)
    return len(rows)


def _swap(table: ChunkTable, rows: Rows, together: bool) -> None:
    columns = table.columns
    newer = rows[columns.pending_versions[rows] > columns.mesh_versions[rows]]
    meshes, flags = columns.pending_meshes[newer], columns.flags[newer]
    columns.meshes[newer], columns.mesh_versions[newer] = meshes, columns.pending_versions[newer]
    columns.pending_meshes[rows] = None
    has_faces, had_faces = np.not_equal(meshes, None), (flags & WorkFlag.HAS_FACES) != 0  # type: ignore[call-overload]
    table.update(newer, on=ChunkFlag.TO_UPLOAD, off=WorkFlag.HAS_FACES)
    table.update(newer[has_faces], on=WorkFlag.HAS_FACES)

    # What the player may be looking at is uploaded first, in the order of these numbers.
    first = (
        newer
        if together
        else newer[(has_faces | had_faces) & ((flags & (ChunkFlag.URGENT | ChunkFlag.SHOWN)) != 0)]
    )
    if len(first):
        columns.upload_groups[first] = list(itertools.islice(_upload_groups, 1 if together else len(first)))
        table.update(first, on=WorkFlag.GROUPED)

    # An overtaken mesh is shown all the same, or a chunk edited in every frame would never update.
    overtaken = columns.mesh_versions[rows] < columns.data_versions[rows]
    table.update(rows[~overtaken], Phase.CLEAN, off=ChunkFlag.URGENT)
    table.requeue(rows[overtaken])
    if table is table.world.chunks:
        stats = table.world.resource(WorldContext).stats
        stats.meshes_swapped += len(newer)
        stats.meshes_disposed += int(np.count_nonzero(had_faces))
        stats.version_conflicts += int(np.count_nonzero(overtaken))
