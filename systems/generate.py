"""Step 3: gives `WAITING` rows their voxels, from the save or the generator."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

import voxelecs
from voxelecs.checks import Voxel
from voxelecs.components import Phase
from voxelecs.errors import ChunkError, GenerationFailed
from voxelecs.generation.bound import MIXED
from voxelecs.jobs import PoolCategory
from voxelecs.storage.chunk_map import Coords, find_many
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.storage.planes import MISSING
from voxelecs.storage.row_kernels import Rows
from voxelecs.storage.row_table import NO_ROWS
from voxelecs.streaming.budget import CHEAP_ROWS, Budget, Step
from voxelecs.streaming.changes import publish
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.flags import ChunkFlag, Interest, WorkFlag
from voxelecs.streaming.job_queue import JobQueue, JobResults
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.table import ChunkTable
from voxelecs.systems.base import PipelineSystem
from voxelecs.systems.order import Stage
from voxelecs.voxels.saving.format import SaveRegion, region_of
from voxelecs.voxels.saving.store import Stored
from voxelecs.voxels.voxel_map import VoxelMap

_MAX_REPLAYING = 256  # rows; while more wait for their edits, no load starts
_NOTHING_STORED = Stored()


class GenerateSystem(PipelineSystem):
    """Loads or generates the chunks that have no voxels, replays their waiting edits, and announces them."""

    stage = Stage.GENERATE

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        loaders = world.resources(ChunkLoader) or ChunkLoader.for_each_table(world)
        steps = [step for loader in loaders for step in loader.steps()]
        for layer in world.resource(WorldContext).layers:
            steps += layer.generation.collect, layer.generation.dispatch
        budget.repeat(*steps, least=CHEAP_ROWS)
        world.resource(ChunkLifecycle).unblock()


class ChunkLoader(Resource):
    """Takes the rows of one table through these flags, skipping those that a row does not need:

    NEW -> TO_READ -> TO_GENERATE -> TO_REPLAY -> TO_ANNOUNCE

    A read that finds no whole chunk sends the row back to `NEW`, to be generated.
    """

    def __init__(self, world: voxelecs.VoxelWorld, table: ChunkTable) -> None:
        super().__init__(world)
        self.table, self.voxels = table, world.resource(VoxelMap)
        self._lifecycle = world.resource(ChunkLifecycle)
        self._reading, self._generating = ReadQueue(self), GenerationQueue(self)

    @staticmethod
    def for_each_table(world: voxelecs.VoxelWorld) -> list[ChunkLoader]:
        """Shadow casters come first, since a nearer chunk waits for each."""
        return [
            ChunkLoader(world, table)
            for table in (world.resource(ChunkLifecycle).shadow_casters, world.chunks)
        ]

    def steps(self) -> list[Step]:
        table, reading, generating = self.table, self._reading, self._generating
        if not (table.count(Phase.WAITING, Phase.GENERATING) or table.jobs_in_flight):
            return [self.announce] if table.count_flag(WorkFlag.TO_ANNOUNCE) else []
        generation = [generating.collect, generating.dispatch, self.replay, self.announce]
        may_read = self.voxels.edit_cache.knows_any or not self.voxels.edit_cache.knows_all
        if not (may_read or reading.in_flight or table.count_flag(WorkFlag.TO_READ)):
            return [self.choose_source, *generation]
        return [reading.collect, self.choose_source, reading.dispatch, *generation]

    def choose_source(self, most: int) -> int:
        """A step: send `NEW` rows to the save or the generator. Those known to be uniform need neither."""
        table, voxels = self.table, self.voxels
        rows = self._next(WorkFlag.NEW, most)
        if not (count := len(rows)):
            return 0
        table.update(rows, off=WorkFlag.NEW)
        in_memory = find_many(voxels.resident.slots, table.coords_of(rows)) != MISSING
        table.update(rows[in_memory], on=WorkFlag.TO_ANNOUNCE)
        rows = self._not_saved(rows[~in_memory])
        blocks = voxels.generator.quick_survey(table.coords_of(rows) << voxels.shift, voxels.size)
        mixed = blocks == MIXED
        table.update(rows[mixed], on=WorkFlag.TO_GENERATE)
        self.install(rows[~mixed], list(map(PaletteChunk.uniform, blocks[~mixed].tolist())))
        return count

    def install(self, rows: Rows, generated: Sequence[PaletteChunk]) -> None:
        """Put generated voxels in the voxel map, unless edits must be replayed over them first."""
        table, voxels, places = self.table, self.voxels, self.table.places(rows)
        if voxels.edit_cache.knows_any or voxels.bounds is not None:
            plain = [voxels.is_as_generated(place) for place in places]
            for index in [index for index, is_plain in enumerate(plain) if not is_plain]:
                row = rows.item(index)
                self.begin_replay(row, table.columns.loads[row] or _NOTHING_STORED, generated[index])
            generated = [chunk for chunk, is_plain in zip(generated, plain, strict=True) if is_plain]
            rows = rows[np.array(plain, np.bool_)]
            places = table.places(rows)
        if len(rows):
            voxels.resident.add_many(places, table.coords_of(rows), generated)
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
        table, world, context = self.table, self.world, self._context
        cap = None if context.budget.blocking else context.settings.max_chunks_per_tick
        if table is not world.chunks:
            return len(self._mark_loaded(self._next(WorkFlag.TO_ANNOUNCE, most)))
        count = 0
        rows = self._next(
            WorkFlag.TO_ANNOUNCE, most if cap is None else min(most, cap - context.stats.chunks_generated)
        )
        for part in self._lifecycle.in_parts(rows, world.on_generated):
            first_time = table.filter(part, lacking=WorkFlag.ANNOUNCED)  # the others only have a new entity
            context.stats.chunks_generated += len(self._mark_loaded(part))
            count += len(part)
            publish(world.changes.arrived, table, part)
            publish(
                world.changes.activated,
                table,
                first_time[table.columns.levels[first_time] >= int(Interest.ACTIVE)],
            )
            self._lifecycle.emit(world.on_generated, part)
        return count

    def waiting_for_job(self, flag: int) -> Rows:
        crowded = self.table.count_flag(WorkFlag.TO_REPLAY) > _MAX_REPLAYING
        return NO_ROWS if crowded else self.table.select(having=flag)

    def _next(self, flag: int, most: int) -> Rows:
        if most <= 0 or not self.table.count_flag(flag):
            return NO_ROWS
        return self.table.nearest(self.table.select(having=flag, lacking=ChunkFlag.LEAVING), most)

    def _mark_loaded(self, rows: Rows) -> Rows:
        """Returns those that were not loaded before: the others only have a new entity to announce."""
        table, columns = self.table, self.table.columns
        new = table.filter(rows, lacking=ChunkFlag.LOADED)
        table.update(
            rows, on=ChunkFlag.LOADED | WorkFlag.ANNOUNCED, off=WorkFlag.TO_ANNOUNCE | WorkFlag.LOADING
        )
        table.update(new, off=ChunkFlag.URGENT)
        self._lifecycle.forget_failures(table, new)
        columns.voxel_versions[new] += 1
        columns.data_versions[new] += 1
        table.requeue(new)
        return new

    def _not_saved(self, rows: Rows) -> Rows:
        """Send on the rows that the edit cache or the save may hold in full, and return the others."""
        table, edits = self.table, self.voxels.edit_cache
        if edits.knows_all and not edits.knows_any:
            return rows
        rest, to_read = list[int](), list[int]()
        for row, place, read in zip(
            rows.tolist(), table.places(rows), table.columns.loads[rows].tolist(), strict=True
        ):
            if place in edits.saved_chunks:
                self.begin_replay(row, Stored(edits.saved_chunks[place]), None)
            else:
                (to_read if read is None and edits.may_be_on_disk(place) else rest).append(row)
        table.update(to_read, on=WorkFlag.TO_READ)
        return np.array(rest, np.int64)


class _LoadQueue(JobQueue):
    phases, error_type = (Phase.WAITING, Phase.GENERATING), GenerationFailed

    def __init__(self, loader: ChunkLoader) -> None:
        super().__init__(loader.world, loader.table)
        self._loader, self._voxels = loader, loader.voxels


_Read = tuple[Stored, dict[SaveRegion, set[Voxel]]]


class ReadQueue(_LoadQueue):
    """Reads chunks' rows from the save, and with them which other chunks of their regions it holds."""

    category = PoolCategory.FILE_IO

    def select(self) -> Rows:
        return self._loader.waiting_for_job(WorkFlag.TO_READ)

    def snapshot(self, rows: Rows) -> list[tuple[Voxel, bool]]:
        return [(place, self._voxels.edit_cache.knows(region_of(place))) for place in self.table.places(rows)]

    def work(self, items: list[tuple[Voxel, bool]]) -> list[_Read | ChunkError]:
        edits = self._voxels.edit_cache
        regions = edits.read_regions({region_of(place) for place, known in items if not known})
        results: list[_Read | ChunkError] = []
        for place, _ in items:
            saved = regions.get(region_of(place))
            try:
                results.append(
                    (edits.read(place) if saved is None or place in saved else _NOTHING_STORED, regions)
                )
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

    category, max_batch = PoolCategory.WORLD_GENERATION, 384

    def select(self) -> Rows:
        return self._loader.waiting_for_job(WorkFlag.TO_GENERATE)

    def snapshot(self, rows: Rows) -> Coords:
        return self.table.coords_of(rows) << self._voxels.shift

    def work(self, items: Coords) -> list[PaletteChunk | Exception]:
        return self._voxels.generator.chunks(items, self._voxels.size)

    def commit(self, results: JobResults) -> None:
        self._context.generation_seconds = self.sizer.seconds_per_item or 0.0
        self._loader.install(results.rows, results.values)
