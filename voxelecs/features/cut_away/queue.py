"""The job of a cap: it reads the two layers at the cut, and meshes the lower one's top faces."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from voxelecs import BatchSizer, ChunkTable, JobQueue, JobResults, Mesh, Phase, PoolCategory, RawVoxels
from voxelecs.blocks.tables import BlockTables
from voxelecs.checks import Voxel
from voxelecs.errors import MeshingFailed
from voxelecs.features.cut_away.caps import mesh_caps
from voxelecs.features.cut_away.columns import SLAB_MARGIN, CapPlace, slab_chunks
from voxelecs.features.cut_away.kernels import Ids, Integers, read_layers
from voxelecs.storage.chunk_map import find_many
from voxelecs.storage.row_kernels import Rows
from voxelecs.storage.row_table import NO_ROWS


@dataclass(frozen=True, slots=True)
class CapInputs:
    """All that a batch reads. `handles` is (B, 2): the chunks below and above the cut.

    In a world with smooth ground it is (B, 18), for the `slab_chunks`.
    """

    places: list[CapPlace]
    handles: Integers
    height: int
    tables: BlockTables
    has_smooth: bool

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
        keys, size, blocks = self.table.coords_of(rows), self.world.chunk_size, self.world.blocks
        if has_smooth := blocks.catalog.builder.has_smooth:
            coords = slab_chunks(keys, self.height, size).reshape(-1, 3)
        else:
            coords = keys.repeat(2, axis=0)
            coords[::2, 2], coords[1::2, 2] = (self.height - 1) // size, self.height // size
        handles = find_many(self._voxels.map.slots, coords).reshape(len(rows), -1)
        return CapInputs(self.table.places(rows), handles, self.height, blocks.tables, has_smooth)

    def work(self, items: CapInputs) -> list[Mesh | None]:
        meshes = self._smooth_caps(items) if items.has_smooth else self._cube_caps(items)
        self.table.presenter.prepare(meshes)
        return meshes

    def commit(self, results: JobResults) -> None:
        self.table.offer_meshes(results.rows, results.values, results.versions)

    def _cube_caps(self, items: CapInputs) -> list[Mesh | None]:
        size, height = self.world.chunk_size, items.height
        cells = np.empty((len(items), size, size, 2), np.uint16)
        read_layers(items.handles, (height - 1) % size, cells)
        for index, (x, y, step) in enumerate(items.places):
            if step > 1:
                first = x * size * step, y * size * step, (height - 1) // step * step
                self._voxels.generator.fill(cells[index], *first, step)
                self._clip(cells[index], first, step)
        return mesh_caps(cells, items.places, height, items.tables)

    def _smooth_caps(self, items: CapInputs) -> list[Mesh | None]:
        from voxelecs.features.cut_away.ground import mesh_smooth_caps
        from voxelecs.features.cut_away.slices import LAYERS, read_slabs

        size, height = self.world.chunk_size, items.height
        slabs = np.empty((len(items), size + 2, size + 2, LAYERS), np.uint16)
        magnitudes = np.empty(slabs.shape, np.uint8)
        read_slabs(items.handles, (height - 1 - SLAB_MARGIN) % size, slabs, magnitudes)
        for index, (x, y, step) in enumerate(items.places):
            if step > 1:
                first = (
                    (x * size - 1) * step,
                    (y * size - 1) * step,
                    ((height - 1) // step - SLAB_MARGIN) * step,
                )
                self._voxels.generator.fill(slabs[index], *first, step, magnitudes[index])
                self._clip(slabs[index], first, step)
        return mesh_smooth_caps(slabs, magnitudes, items.places, height, items.tables)

    def _clip(self, cells: Ids, first: Voxel, step: int) -> None:
        """Empty the cells that lie outside the world's bounds, as a far tile does."""
        bounds = self.world.bounds
        for axis, ends in enumerate(zip(*bounds, strict=True)) if bounds else ():
            start, end = (max((side - first[axis] + step // 2) // step, 0) for side in ends)
            along = cells.swapaxes(0, axis)
            along[:start] = along[end:] = 0
