"""Step 3: gives `WAITING` rows their voxels, from the save, a chunk source or the generator."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

import numpy as np

import voxelecs
from voxelecs import Budget, ChunkFlag, ChunkTable, JobQueue, JobResults, Phase, PoolCategory, Resource
from voxelecs.checks import Voxel
from voxelecs.errors import ChunkError, GenerationFailed
from voxelecs.generation.bound import MIXED
from voxelecs.storage.chunk_map import Coords, find_many
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.storage.planes import MISSING
from voxelecs.storage.row_kernels import Rows
from voxelecs.storage.row_table import NO_ROWS
from voxelecs.streaming.budget import CHEAP_ROWS, Step
from voxelecs.streaming.flags import WorkFlag
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.systems.order import PipelineSystem, Stage
from voxelecs.voxels.saving.format import SaveRegion, region_of
from voxelecs.voxels.saving.store import Stored

_MAX_REPLAYING = 256  # rows; while more wait for their edits, no load starts
_NOTHING_STORED = Stored()


class GenerateSystem(PipelineSystem):
    """Loads or generates the chunks that have no voxels, replays their waiting edits, and announces them."""

    stage = Stage.GENERATE

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        lifecycle = world.resource(ChunkLifecycle)
        tables = lifecycle.shadow_casters, world.chunks  # in this order, since a nearer chunk waits for each
        loaders = world.resources(ChunkLoader) or [ChunkLoader(table) for table in tables]
        steps = [step for loader in loaders for step in loader.steps()]
        for layer in world.chunks.context.layers:
            steps += layer.generation.collect, layer.generation.dispatch
        budget.repeat(*steps, least=CHEAP_ROWS)
        lifecycle.unblock()


class ChunkLoader(Resource):
    """Takes the rows of one table through these flags, skipping those that a row does not need:

    NEW -> TO_READ -> TO_GENERATE -> TO_REPLAY -> TO_ANNOUNCE

    A read that finds no whole chunk sends the row back to `NEW`, to be generated. In a world with a
    `ChunkSource`, `TO_FETCH` takes the place of `TO_READ`.
    """

    def __init__(self, table: ChunkTable) -> None:
        super().__init__(table.world)
        self.table, self._lifecycle = table, self.world.resource(ChunkLifecycle)
        self.voxels = self._lifecycle.voxels
        self._reading, self._generating = ReadQueue(self), GenerationQueue(self)

    def steps(self) -> list[Step]:
        table, reading, generating = self.table, self._reading, self._generating
        if not (table.count(Phase.WAITING, Phase.GENERATING) or table.jobs_in_flight):
            return [self.announce] if table.count_flag(WorkFlag.TO_ANNOUNCE) else []
        sources = [reading.collect, self.choose_source, reading.dispatch]
        return [*sources, generating.collect, generating.dispatch, self.replay, self.announce]

    def choose_source(self, most: int) -> int:
        """A step: send `NEW` rows to the save or the generator. Those known to be uniform need neither."""
        table, voxels = self.table, self.voxels
        rows = self._next(WorkFlag.NEW, most)
        if not (count := len(rows)):
            return 0
        table.update(rows, off=WorkFlag.NEW)
        in_memory = find_many(voxels.resident.slots, table.coords_of(rows)) != MISSING
        table.update(rows[in_memory], on=WorkFlag.TO_ANNOUNCE)
        rows = (self._not_saved if voxels.source is None else self._not_supplied)(rows[~in_memory])
        blocks = voxels.generator.quick_survey(table.coords_of(rows) << voxels.shift, voxels.size)
        mixed = blocks == MIXED
        table.update(rows[mixed], on=WorkFlag.TO_GENERATE)
        self.install(rows[~mixed], list(map(PaletteChunk.uniform, blocks[~mixed].tolist())))
        return count

    def install(self, rows: Rows, generated: Sequence[PaletteChunk]) -> None:
        """Put generated voxels in the voxel map, unless edits must be replayed over them first."""
        table, voxels = self.table, self.voxels
        if voxels.edit_cache.knows_any or voxels.bounds is not None:
            plain = np.array(list(map(voxels.is_as_generated, table.places(rows))), np.bool_)
            for row, chunk in zip(rows[~plain].tolist(), compress(generated, ~plain), strict=True):
                self.begin_replay(row, table.columns.loads[row] or _NOTHING_STORED, chunk)
            rows, generated = rows[plain], list(compress(generated, plain))
        if len(rows):
            voxels.add_generated(table.places(rows), table.coords_of(rows), generated)
            table.update(rows, on=WorkFlag.TO_ANNOUNCE, off=WorkFlag.LOADING)

    def begin_replay(self, row: int, stored: Stored, generated: PaletteChunk | None) -> None:
        columns = self.table.columns
        columns.loads[row] = self.voxels.begin(columns.refs[row].place, stored, generated)
        self.table.update([row], on=WorkFlag.TO_REPLAY, off=WorkFlag.LOADING)

    def replay(self, most: int) -> int:
        """A step: apply waiting writes. After a chunk's last, the voxel map flags it `TO_ANNOUNCE`."""
        count = 0
        for replay in self.table.columns.loads[self._next(WorkFlag.TO_REPLAY, most)].tolist():
            done = False
            while not done:
                done, count = self.voxels.advance(replay), count + 1
                if count == most or self._context.budget.spent:  # one write can take far longer than another
                    return count
        return count

    def announce(self, most: int) -> int:
        """A step: move rows whose voxels are in memory on to `DIRTY`, or `CLEAN`, and tell the game."""
        table, world, lifecycle, stats = self.table, self.world, self._lifecycle, self._context.stats
        if table is not world.chunks:
            return len(self._mark_loaded(self._next(WorkFlag.TO_ANNOUNCE, most)))
        if (cap := self._context.settings.max_chunks_per_tick) and not self._context.budget.blocking:
            most = min(most, cap - stats.chunks_generated)
        count = 0
        for part in lifecycle.in_parts(self._next(WorkFlag.TO_ANNOUNCE, most), world.on_generated):
            first_time = table.filter(part, lacking=WorkFlag.ANNOUNCED)  # the others only have a new entity
            stats.chunks_generated += len(self._mark_loaded(part))
            lifecycle.publish(part, world.changes.arrived)
            lifecycle.publish(lifecycle.active(first_time), world.changes.activated)
            lifecycle.publish(part, world.on_generated)
            count += len(part)
        return count

    def _next(self, flag: int, most: int) -> Rows:
        rows = self.table.select(having=flag, lacking=ChunkFlag.LEAVING)
        return self.table.pick(rows, most) if len(rows) else rows

    def _mark_loaded(self, rows: Rows) -> Rows:
        """Returns those that were not loaded before."""
        table, columns = self.table, self.table.columns
        if not len(rows):
            return rows
        new, done = table.filter(rows, lacking=ChunkFlag.LOADED), WorkFlag.TO_ANNOUNCE | WorkFlag.LOADING
        table.update(rows, on=ChunkFlag.LOADED | WorkFlag.ANNOUNCED, off=done)
        table.update(new, off=ChunkFlag.URGENT)
        self._lifecycle.forget_failures(table, new)
        columns.voxel_versions[new] += 1
        columns.data_versions[new] += 1
        table.requeue(new)
        return new

    def _not_supplied(self, rows: Rows) -> Rows:
        """Send on the rows for the chunk source, and return those that it has left to the generator."""
        is_new = np.array([load is None for load in self.table.columns.loads[rows]], np.bool_)
        self.table.update(rows[is_new], on=WorkFlag.TO_FETCH)
        return rows[~is_new]

    def _not_saved(self, rows: Rows) -> Rows:
        """Send on the rows that the edit cache or the save may hold in full, and return the others."""
        table, edits = self.table, self.voxels.edit_cache
        if edits.knows_all and not edits.knows_any:
            return rows
        rest, to_read = list[int](), list[int]()
        for row, place in zip(rows.tolist(), table.places(rows), strict=True):
            if place in edits.saved_chunks:
                self.begin_replay(row, Stored(edits.saved_chunks[place]), None)
            elif table.columns.loads[row] is None and edits.may_be_on_disk(place):
                to_read.append(row)
            else:
                rest.append(row)
        table.update(to_read, on=WorkFlag.TO_READ)
        return np.array(rest, np.int64)


class _LoadQueue(JobQueue):
    phases, error_type = (Phase.WAITING, Phase.GENERATING), GenerationFailed
    flag: int  # the `WorkFlag` of the rows that wait for this queue

    def __init__(self, loader: ChunkLoader) -> None:
        super().__init__(loader.world, loader.table)
        self._loader, self._voxels = loader, loader.voxels

    def select(self) -> Rows:
        crowded = self.table.count_flag(WorkFlag.TO_REPLAY) > _MAX_REPLAYING
        return NO_ROWS if crowded else self.table.select(having=self.flag)


_Read = tuple[Stored, dict[SaveRegion, set[Voxel]]]


class ReadQueue(_LoadQueue):
    """Reads chunks' rows from the save, and with them which other chunks of their regions it holds."""

    category, flag = PoolCategory.FILE_IO, WorkFlag.TO_READ

    def snapshot(self, rows: Rows) -> list[tuple[Voxel, bool]]:
        return [(place, self._voxels.edit_cache.knows(region_of(place))) for place in self.table.places(rows)]

    def work(self, items: list[tuple[Voxel, bool]]) -> list[_Read | ChunkError]:
        edits = self._voxels.edit_cache
        regions = edits.read_regions({region_of(place) for place, known in items if not known})
        results: list[_Read | ChunkError] = []
        for place, _ in items:
            saved = regions.get(region_of(place))  # None if the region was known already
            may_be_saved = saved is None or place in saved
            try:
                results.append((edits.read(place) if may_be_saved else _NOTHING_STORED, regions))
            except ChunkError as error:
                results.append(error)
        return results

    def commit(self, results: JobResults) -> None:
        table, edits, regions = self.table, self._voxels.edit_cache, results.values[0][1]
        if not all(map(edits.knows, regions)):  # most rows that wait to be read may now need no read
            edits.learn(regions)
            waiting = table.select(Phase.WAITING, having=WorkFlag.TO_READ)
            table.update(waiting, on=WorkFlag.NEW, off=WorkFlag.TO_READ)
        table.update(results.rows, Phase.WAITING, on=WorkFlag.NEW, off=WorkFlag.TO_READ)
        for row, (stored, regions) in zip(results.rows.tolist(), results.values, strict=True):
            edits.learn(regions)
            table.columns.loads[row] = stored
            if stored.saved is not None:
                self._loader.begin_replay(row, stored, None)


class GenerationQueue(_LoadQueue):
    """Runs the generator."""

    category, flag, max_batch = PoolCategory.WORLD_GENERATION, WorkFlag.TO_GENERATE, 384

    def snapshot(self, rows: Rows) -> Coords:
        return self.table.coords_of(rows) << self._voxels.shift

    def work(self, items: Coords) -> list[PaletteChunk | Exception]:
        return self._voxels.generator.chunks(items, self._voxels.size)

    def commit(self, results: JobResults) -> None:
        self._context.stats.generation_ms_per_chunk = 1000 * (self.sizer.seconds_per_item or 0.0)
        self._loader.install(results.rows, results.values)
