"""The jobs of far tiles: one samples the generator into cells, and the next meshes those."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import (
    ChunkFlag,
    ChunkTable,
    GenerationFailed,
    JobQueue,
    JobResults,
    MeshingFailed,
    Phase,
    PoolCategory,
    RawVoxels,
)
from voxelecs.blocks.tables import BlockTables
from voxelecs.components.far_tile import FarTile
from voxelecs.features.lod.cells import Cells
from voxelecs.features.lod.sampling import Family, TileSampler, chunks_around
from voxelecs.features.lod.tile import eighths, middle
from voxelecs.meshing.batch import mesh_tiles
from voxelecs.meshing.mesh import Mesh

Rows = NDArray[np.int64]

_MAX_UNMESHED = 32  # tiles whose cells wait in memory, at up to 0.6 MB each
_MAX_UPLOADS = 64


class _TileQueue(JobQueue):
    max_batch = 32

    def failed(self, row: int, cause: BaseException) -> None:
        """It is reported for the chunk at the tile's corner."""
        x, y, z, step = self.table.columns.refs[row].place
        error = self.world.resource(RawVoxels).error_for(
            self.error_type, (x * step, y * step, z * step), cause
        )
        self.table.fail(row, error)
        self.report(error)


class TileGeneration(_TileQueue):
    """Samples the cells of the rows that `choose` gives, and keeps them in a column."""

    category, error_type = PoolCategory.WORLD_GENERATION, GenerationFailed
    phases = Phase.WAITING, Phase.GENERATING

    def __init__(self, table: ChunkTable, choose: Callable[[], Rows]) -> None:
        super().__init__(table.world, table)
        self._choose, self._voxels = choose, table.world.resource(RawVoxels)
        self.cells, self.cell_versions = table.add_column(object), table.add_column(np.int64)

    def select(self) -> Rows:
        table = self.table
        crowded = (
            table.count(Phase.DIRTY, Phase.MESHING) > _MAX_UNMESHED
            or table.count_flag(ChunkFlag.TO_UPLOAD) > _MAX_UPLOADS
        )
        if crowded or self.in_flight > self.world.pool.threads or not table.count(*self.phases):
            return np.empty(0, np.int64)
        return self._choose()

    def ready(self, rows: Rows) -> Rows:
        """Take each tile with its waiting siblings, unless the job must fit the tick."""
        taken: dict[int, None] = {}
        if not self.world.pool.threads and self.world.budget_ms is not None:
            return rows
        for row, (x, y, z, step) in zip(rows.tolist(), self.table.places(rows), strict=True):
            places = [FarTile(*part, step) for part in eighths(FarTile(x >> 1, y >> 1, z >> 1, 2 * step))]
            found = self.table.find(np.array([middle(place) for place in places], np.int64))
            siblings = self.table.filter(found[found >= 0], Phase.WAITING)
            alike = [
                other
                for other, place in zip(siblings.tolist(), self.table.places(siblings), strict=True)
                if place.step == step
            ]
            taken.update(dict.fromkeys([row, *alike]))
            if len(taken) >= len(rows):
                break
        return np.array(list(taken), np.int64)

    def snapshot(self, rows: Rows) -> list[tuple[TileSampler, Family, FarTile]]:
        world, voxels, items = self.world, self._voxels, []
        sampler = TileSampler(voxels.generator, world.chunk_size, world.bounds, world.blocks.tables)
        on_disk = False
        for _, siblings in itertools.groupby(self.table.places(rows), _parent_of):
            places = list(siblings)
            edited = {coord: voxels.capture(coord) for coord in voxels.edited_between(*chunks_around(places))}
            on_disk |= any(capture.needs_disk for capture in edited.values())
            family = Family(places, edited)
            items += [(sampler, family, place) for place in places]
        self.category = PoolCategory.FILE_IO if on_disk else PoolCategory.WORLD_GENERATION
        return items

    def work(self, items: list[tuple[TileSampler, Family, FarTile]]) -> list[Cells | Exception | None]:
        sampled: dict[FarTile, Cells | Exception | None] = {}
        for sampler, family, place in items:
            if place not in sampled:
                try:
                    sampled |= dict.fromkeys(family.places) | sampler.sample(family)
                except Exception as error:
                    sampled |= dict.fromkeys(family.places, error)
        return [sampled[place] for _, _, place in items]

    def commit(self, results: JobResults) -> None:
        table, rows = self.table, results.rows
        empty = np.array([cells is None for cells in results.values])
        table.offer_meshes(rows[empty], None, results.versions[empty])
        table.column(self.cells)[rows] = np.fromiter(results.values, object, len(rows))
        table.column(self.cell_versions)[rows] = results.versions
        table.update(rows[~empty], Phase.DIRTY, on=ChunkFlag.LOADED)


class TileMeshing(_TileQueue):
    """A tile gives up its cells once it is meshed, so an edit sends it back to `WAITING`."""

    category, error_type = PoolCategory.MESH_BUILDING, MeshingFailed
    phases = Phase.DIRTY, Phase.MESHING

    def __init__(self, generation: TileGeneration) -> None:
        super().__init__(generation.world, generation.table)
        self._cells, self._cell_versions = generation.cells, generation.cell_versions

    def select(self) -> Rows:
        return self.table.select(*self.phases)

    def snapshot(self, rows: Rows) -> list[tuple[BlockTables, int, Cells]]:
        tables, cells = self.world.blocks.tables, self.table.column(self._cells)[rows].tolist()
        return [
            (tables, place.step, cube) for place, cube in zip(self.table.places(rows), cells, strict=True)
        ]

    def work(self, items: list[tuple[BlockTables, int, Cells]]) -> list[Mesh | None]:
        meshes: list[Mesh | None] = []
        for step, alike in itertools.groupby(items, lambda item: item[1]):
            cubes, tables = np.stack([cube for _, _, cube in alike]), _tables_for(items[0][0], step)
            meshes += mesh_tiles(cubes, tables, ambient_occlusion=self.world.ambient_occlusion)
        return meshes

    def commit(self, results: JobResults) -> None:
        table, rows = self.table, results.rows
        table.offer_meshes(rows, results.values, table.column(self._cell_versions)[rows])
        table.column(self._cells)[rows] = None
        table.update(rows, off=ChunkFlag.LOADED)


def _parent_of(place: FarTile) -> tuple[Any, ...]:
    return place.x >> 1, place.y >> 1, place.z >> 1, place.step


def _tables_for(tables: BlockTables, step: int) -> BlockTables:
    """A liquid's surface lies as many voxels below its cell's top at every step, so that seas meet."""
    drop = (256 - tables.height.astype(np.int32)) // step
    return tables._replace(height=np.minimum(256 - drop, 255).astype(np.uint8))
