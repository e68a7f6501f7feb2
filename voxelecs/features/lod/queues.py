"""The jobs of far tiles: one samples the generator into cells, and the next meshes those."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError

import numpy as np

from voxelecs import (
    ChunkEdit,
    ChunkFlag,
    ChunkTable,
    FarTile,
    JobQueue,
    JobResults,
    Mesh,
    Phase,
    RawVoxels,
    Viewers,
    VoxelWorld,
)
from voxelecs.blocks.tables import BlockTables
from voxelecs.errors import GenerationFailed, MeshingFailed, ReadFailed, StorageError
from voxelecs.features.lod.capturing import MAX_CAPTURED, EditCapture
from voxelecs.features.lod.reach import Reach
from voxelecs.features.lod.sampling import Sample, TileSampler
from voxelecs.features.lod.source import Ground
from voxelecs.features.lod.tree import TileTree, eighths, keys_of
from voxelecs.jobs import PoolCategory
from voxelecs.meshing.batch import mesh_lit_tile, mesh_tiles
from voxelecs.storage.row_kernels import Rows
from voxelecs.storage.row_table import NO_ROWS

_MAX_UNMESHED = 32  # tiles whose cells and light wait in memory, at up to 1.2 MB each
_MAX_UPLOADS = 64


class TileGeneration(JobQueue):
    """Samples tiles' cells into a column. Tiles show the whole save's edits, so it first reads the index."""

    phases, error_type, max_batch = (Phase.WAITING, Phase.GENERATING), GenerationFailed, 32

    def __init__(self, table: ChunkTable, tree: TileTree, reach: Reach) -> None:
        super().__init__(table.world, table)
        self._tree, self._reach, self._voxels = tree, reach, self.world.resource(RawVoxels)
        self.cells, self.cell_versions = table.add_column(object), table.add_column(np.int64)
        self._learn_index: Callable[[int], int] | None = None
        self._captured: list[EditCapture] = []  # from `ready`, for `snapshot`
        self._unfinished: EditCapture | None = None
        self.connect(self.world.changes.edited, self._on_edits)

    @property
    def reach(self) -> Reach:
        """It grows when the world gets its first smooth block."""
        if self.world.blocks.catalog.builder.has_smooth and not self._reach.has_smooth:
            self._reach, self._unfinished = dataclasses.replace(self._reach, has_smooth=True), None
        return self._reach

    @property
    def has_index(self) -> bool:
        return self._voxels.knows_all_edits

    def read_index(self, most: int) -> int:
        """A step: have the index read, and then take it in."""
        if not (self.has_index or self._learn_index or self.in_flight):
            self.category = PoolCategory.FILE_IO
            self.submit(self._voxels.read_index, self._on_index)
        return 0 if self.has_index or self._learn_index is None else self._learn_index(most)

    def select(self) -> Rows:
        """The leaves that near chunks wait for or, while no near chunk has work left, all that wait."""
        table, chunks = self.table, self.world.chunks
        if not (table.count(*self.phases) and self.has_index) or self.in_flight > self.world.pool.threads:
            return NO_ROWS
        unmeshed, uploads = table.count(*TileMeshing.phases), table.count_flag(ChunkFlag.TO_UPLOAD)
        if unmeshed > _MAX_UNMESHED or uploads > _MAX_UPLOADS or self._tree.is_inserting:
            return NO_ROWS
        awaited = table.filter(self._tree.rows_of(self._tree.awaited_by_chunks()), Phase.WAITING)
        if len(awaited) or self.world.resource(Viewers).busy or chunks.count(*self.phases):
            return awaited
        streaming = chunks.select(Phase.DIRTY, lacking=ChunkFlag.URGENT)
        return NO_ROWS if len(streaming) else table.select(*self.phases)

    def ready(self, rows: Rows) -> Rows:
        """Take tiles once their edits are captured. Those whose capture is under way go first."""
        reach = self.reach
        unfinished, self._unfinished, self._captured = self._unfinished, None, []
        if unfinished is not None and len(self._still_waiting(unfinished.places)) == len(unfinished.places):
            captures: Iterable[EditCapture] = [unfinished]
        else:
            captures = (EditCapture(self._voxels, reach, places) for places in self._with_siblings(rows))
        taken = count = 0
        for capture in captures:
            if not capture.advance():
                self._unfinished = capture
                break
            self._captured.append(capture)
            taken, count = taken + len(capture.places), count + len(capture.edited)
            if taken >= len(rows) or count >= MAX_CAPTURED:
                break
        return self._still_waiting([place for capture in self._captured for place in capture.places])

    def snapshot(self, rows: Rows) -> list[tuple[TileSampler, FarTile]]:
        world, captured, self._captured = self.world, self._captured, []
        needs_disk = any(capture.needs_disk for capture in captured)
        self.category = PoolCategory.FILE_IO if needs_disk else PoolCategory.WORLD_GENERATION
        ground = Ground(self._voxels.generator, world.bounds, world.blocks.tables, self._reach)
        kind = _smooth_sampler() if self._reach.has_smooth else TileSampler
        samplers = [kind(ground, capture.places, capture.edited) for capture in captured]
        return [(sampler, place) for sampler in samplers for place in sampler.places]

    def work(self, items: list[tuple[TileSampler, FarTile]]) -> list[Sample | Exception | None]:
        sampled: dict[FarTile, Sample | Exception | None] = {}
        for sampler in dict.fromkeys(sampler for sampler, _ in items):
            try:
                sampled |= sampler.sample()
            except Exception as error:  # left to the queue, it would be sampled again for each sibling
                sampled |= dict.fromkeys(sampler.places, error)
        return [sampled.get(place) for _, place in items]

    def commit(self, results: JobResults) -> None:
        table, rows = self.table, results.rows
        empty = np.array([cells is None for cells in results.values])
        table.offer_meshes(rows[empty], None, results.versions[empty])
        table.column(self.cells)[rows] = np.fromiter(results.values, object, len(rows))
        table.column(self.cell_versions)[rows] = results.versions
        table.update(rows[~empty], Phase.DIRTY, on=ChunkFlag.LOADED)

    def _with_siblings(self, rows: Rows) -> Iterator[list[FarTile]]:
        """Tiles by parent, with their waiting siblings unless the job must fit the tick."""
        places = self.table.places(rows)
        must_fit = not self.world.pool.threads and self.world.budget_ms is not None
        for parent in dict.fromkeys(map(_parent_of, places)):
            siblings = [place for place in eighths(parent) if not must_fit or place in places]
            yield self.table.places(self._still_waiting(siblings))

    def _still_waiting(self, places: Sequence[FarTile]) -> Rows:
        found = self.table.find(keys_of(places))
        waiting = self.table.filter(found[found >= 0], *self.phases)
        return waiting[~self.is_pending(waiting)]

    def _on_edits(self, edits: list[ChunkEdit]) -> None:
        if self._unfinished is not None:
            for edit in edits:
                self._unfinished.capture_again(edit.coord)

    def _on_index(self, result: Callable[[int], int] | BaseException) -> None:
        if not isinstance(result, BaseException):
            self._learn_index = result
        elif isinstance(result, Exception) and not isinstance(result, CancelledError):
            distance, self.world.far_distance = self.world.far_distance, 0  # or every tick would ask again
            if type(result) is StorageError:  # it is no damage, so a retry will come
                _resume_on_retry(self.world, distance)
                result = ReadFailed((0, 0, 0), f"the index of the save: {result}")
            self.report(result, f"the far tiles are off: {result}")


def _smooth_sampler() -> type[TileSampler]:
    from voxelecs.features.lod.smooth.sampling import SmoothTileSampler

    return SmoothTileSampler


def _resume_on_retry(world: VoxelWorld, distance: float) -> None:
    def resume(coord: object) -> None:
        world.changes.retried.disconnect(resume)
        world.far_distance = world.far_distance or distance

    world.changes.retried.connect(resume)


class TileMeshing(JobQueue):
    """A tile gives up its cells once it is meshed, so an edit sends it back to `WAITING`."""

    category = PoolCategory.MESH_BUILDING
    phases, error_type, max_batch = (Phase.DIRTY, Phase.MESHING), MeshingFailed, 32

    def __init__(self, generation: TileGeneration) -> None:
        super().__init__(generation.world, generation.table)
        self._cells, self._cell_versions = generation.cells, generation.cell_versions
        self._reach, self._generator = generation.reach, self.world.resource(RawVoxels).generator

    def select(self) -> Rows:
        return self.table.select(*self.phases)

    def snapshot(self, rows: Rows) -> list[tuple[BlockTables, FarTile, Sample]]:
        tables, cells = self.world.blocks.tables, self.table.column(self._cells)[rows].tolist()
        return list(zip(itertools.repeat(tables), self.table.places(rows), cells))

    def work(self, items: list[tuple[BlockTables, FarTile, Sample]]) -> list[Mesh | None]:
        meshes: list[Mesh | None] = []
        occlusion = self.world.ambient_occlusion
        for (step, is_smooth, in_daylight), alike in itertools.groupby(items, _kind_of):
            samples, tables = {place: sample for _, place, sample in alike}, _tables_for(items[0][0], step)
            if is_smooth:
                from voxelecs.features.lod.smooth.meshing import mesh_smooth_tiles

                meshes += mesh_smooth_tiles(samples, tables, self._generator, self._reach, occlusion)
            elif in_daylight:
                cubes = np.stack([sample.cells for sample in samples.values()])
                meshes += mesh_tiles(cubes, tables, ambient_occlusion=occlusion)
            else:
                meshes += [
                    mesh_lit_tile(cells, light, tables, ambient_occlusion=occlusion)
                    for cells, light, _ in samples.values()
                    if light is not None
                ]
        size = self.world.chunk_size
        self.table.presenter.prepare(meshes, [(place.box(size)[0], place.step) for _, place, _ in items])
        return meshes

    def commit(self, results: JobResults) -> None:
        table, rows = self.table, results.rows
        table.offer_meshes(rows, results.values, table.column(self._cell_versions)[rows])
        table.column(self._cells)[rows] = None
        table.update(rows, off=ChunkFlag.LOADED)


def _kind_of(item: tuple[BlockTables, FarTile, Sample]) -> tuple[int, bool, bool]:
    _, place, sample = item
    return place.step, sample.magnitudes is not None, sample.light is None


def _parent_of(place: FarTile) -> FarTile:
    return FarTile(place.x >> 1, place.y >> 1, place.z >> 1, 2 * place.step)


def _tables_for(tables: BlockTables, step: int) -> BlockTables:
    """A liquid's surface lies as many voxels below its cell's top at every step, so that seas meet."""
    drop = (256 - tables.height.astype(np.int32)) // step
    return tables._replace(height=np.minimum(256 - drop, 255).astype(np.uint8))
