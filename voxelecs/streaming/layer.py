"""`Layer`: a second table that the built-in systems work through."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

import voxelecs
from voxelecs.interrupts import uninterrupted
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.flags import Interest, WorkFlag
from voxelecs.streaming.job_queue import JobQueue
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.table import ChunkTable


class Layer(Resource):
    """Things that are generated, meshed and shown like chunks, and are not chunks: the far tiles are a layer.

    `DirtySystem` and `ScheduleSystem` call `mark` and `schedule`. `GenerateSystem` and `MeshSystem` run the
    two queues, after those of the chunks. `SwapSystem` and `UploadSystem` treat its table as they treat
    `world.chunks`, but emit no signal and count nothing for it.

    Attributes:
        table: Its rows.
        generation: The subclass sets it: a `JobQueue` that flags `WAITING` rows `LOADED`, and requeues them.
        meshing: Likewise: one that gives `DIRTY` rows their meshes, with `offer_meshes`.
    """

    generation: JobQueue
    meshing: JobQueue

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self.table = ChunkTable(world)
        self._context.layers += (self,)
        self._context.watched = True

    def mark(self, most: int) -> int:
        """A step for `Budget.repeat`: mark the rows that edits have outdated."""
        return 0

    def schedule(self, most: int) -> int:
        """A step for `Budget.repeat`: add and remove rows. It is called while the layer is `busy`."""
        return 0

    def add_rows(self, coords: ArrayLike, places: Sequence[object]) -> Rows:
        """Add rows that want a mesh: see `ChunkTable.add`."""
        rows = self.table.add(coords, places)
        self.table.columns.levels[rows], self.table.columns.data_versions[rows] = int(Interest.MESHED), 1
        self.table.update(rows, off=WorkFlag.NEW)
        return rows

    def require_meshes(self, coords: ArrayLike) -> None:
        """Have some (N, 3) chunks loaded and meshed now, if they are in a viewer's unloading margin."""
        lifecycle, chunks = self.world.resource(ChunkLifecycle), np.array(coords, np.int64).reshape(-1, 3)
        in_bounds = ((chunks >= lifecycle.limits[0]) & (chunks < lifecycle.limits[1])).all(1)
        lifecycle.want(chunks[in_bounds], Interest.MESHED)

    @uninterrupted
    def close(self) -> None:
        """Close the queues and the table, and leave the systems."""
        super().close()
        self._context.layers = tuple(layer for layer in self._context.layers if layer is not self)
        for part in (*self.table.queues, self.table):
            part.close()
