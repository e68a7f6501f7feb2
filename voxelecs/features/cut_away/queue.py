"""The job of a cap: it reads the two layers at the cut, and meshes the lower one's top faces."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from voxelecs import BatchSizer, ChunkTable, JobQueue, JobResults, Mesh, Phase, PoolCategory, RawVoxels
from voxelecs.blocks.tables import BlockTables
from voxelecs.errors import MeshingFailed
from voxelecs.features.cut_away.caps import mesh_caps
from voxelecs.features.cut_away.columns import CapPlace
from voxelecs.features.cut_away.kernels import Ids, Integers, read_layers
from voxelecs.storage.chunk_map import find_many
from voxelecs.storage.row_kernels import Rows
from voxelecs.storage.row_table import NO_ROWS


@dataclass(frozen=True, slots=True)
class CapInputs:
    """All that a batch reads. `handles` is (B, 2): the chunks below and above the cut."""

    places: list[CapPlace]
    handles: Integers
    height: int
    tables: BlockTables

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, part: slice) -> CapInputs:
        return replace(self, places=self.places[part], handles=self.handles[part])


class CapQueue(JobQueue):
    """Takes `WAITING` rows to `READY_TO_SWAP` in one job.

    Attributes:
        height: The height at which new jobs make caps. With None, none starts.
    """

    category, error_type = PoolCategory.MESH_BUILDING, MeshingFailed
    phases = Phase.WAITING, Phase.GENERATING

    def __init__(self, table: ChunkTable) -> None:
        super().__init__(table.world, table)
        self.sizer = BatchSizer(initial=32, maximum=64)  # the first cut must not wait for it to grow
        self._voxels = self.world.resource(RawVoxels)
        self.height: int | None = None

    def select(self) -> Rows:
        return NO_ROWS if self.height is None else self.table.select(Phase.WAITING)

    def snapshot(self, rows: Rows) -> CapInputs:
        assert self.height is not None
        coords, size = self.table.coords_of(rows).repeat(2, axis=0), self.world.chunk_size
        coords[::2, 2], coords[1::2, 2] = (self.height - 1) // size, self.height // size
        handles = find_many(self._voxels.map.slots, coords).reshape(-1, 2)
        return CapInputs(self.table.places(rows), handles, self.height, self.world.blocks.tables)

    def work(self, items: CapInputs) -> list[Mesh | None]:
        size, height = self.world.chunk_size, items.height
        cells = np.empty((len(items), size, size, 2), np.uint16)
        read_layers(items.handles, (height - 1) % size, cells)
        for index, (x, y, step) in enumerate(items.places):
            if step > 1:
                self._sample(cells[index], x * size * step, y * size * step, height, step)
        meshes = mesh_caps(cells, items.places, height, items.tables)
        self.table.presenter.prepare(meshes)
        return meshes

    def commit(self, results: JobResults) -> None:
        self.table.offer_meshes(results.rows, results.values, results.versions)

    def _sample(self, cells: Ids, x: int, y: int, height: int, step: int) -> None:
        """Fill (n, n, 2) cells from the generator, as a far tile has those at `height - 1` and `height`."""
        first, bounds = (x, y, (height - 1) // step * step), self.world.bounds
        self._voxels.generator.fill(cells, *first, step)
        for axis, ends in enumerate(zip(*bounds, strict=True)) if bounds else ():
            start, end = (max((side - first[axis] + step // 2) // step, 0) for side in ends)
            along = cells.swapaxes(0, axis)
            along[:start] = along[end:] = 0
        if height % step:
            cells[..., 1] = cells[..., 0]
