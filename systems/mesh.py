"""Step 4: gives `DIRTY` rows pending meshes, with their light."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import compress
from time import perf_counter

import numpy as np

import voxelecs
from voxelecs import Budget, ChunkFlag, JobQueue, JobResults, Mesh, MeshingFailed, Phase, PoolCategory
from voxelecs.blocks.tables import BlockTables
from voxelecs.checks import Voxel
from voxelecs.meshing import triage
from voxelecs.meshing.batch import mesh_batch
from voxelecs.meshing.detail import DetailedMesh, drawn_form, simplify
from voxelecs.meshing.lighting.sky import SkyBatch
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.budget import CHEAP_ROWS, Step
from voxelecs.streaming.detail import Detail
from voxelecs.streaming.flags import WorkFlag, by_urgency
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.sky_columns import SkyColumns
from voxelecs.systems.dirty import FEW_BOXES, EditMarker
from voxelecs.systems.order import PipelineSystem, Stage

_MAX_UPLOADS = 512  # rows; while more wait to be uploaded, only edits are meshed
_TRIAGED_PART = 512  # a step triages at least one in so many of the rows that wait
_TRIAGED = WorkFlag.EXPOSED | ChunkFlag.BLOCKED | ChunkFlag.LEAVING


class MeshSystem(PipelineSystem):
    """Meshes the dirty chunks whose neighbours are there. Edits go first."""

    stage = Stage.MESH

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        queue = world.resource(MeshQueue)
        if not queue.mark_late_edits(budget):
            budget.repeat(queue.collect)
            return
        if world.chunks.count_flag(WorkFlag.JUST_EDITED):
            queue.mesh_small_edit(budget)
        if len(world.chunks.select(Phase.DIRTY, Phase.MESHING, having=ChunkFlag.URGENT)):
            for step in (queue.collect, partial(queue.triage, True), queue.dispatch):
                budget.repeat(step)  # each by itself, so that edits wait for no turn
        steps: list[Step] = [queue.collect, partial(queue.triage, False), queue.dispatch]
        for layer in world.chunks.context.layers:
            steps += layer.meshing.collect, layer.meshing.dispatch
        budget.repeat(*steps, least=CHEAP_ROWS)


@dataclass(frozen=True, slots=True)
class MeshInputs:
    """All that a batch reads: each chunk's 27 handles, sky masks and corner, and whether to simplify it."""

    handles: Rows
    tables: BlockTables
    sky: SkyBatch | None
    distant: list[bool]
    corners: list[Voxel]

    def __len__(self) -> int:
        return len(self.handles)

    def __getitem__(self, part: slice) -> MeshInputs:
        sky = self.sky and self.sky._replace(coords=self.sky.coords[part], masks=self.sky.masks[part])
        return MeshInputs(self.handles[part], self.tables, sky, self.distant[part], self.corners[part])


class MeshQueue(JobQueue):
    """A dirty row is first triaged. Only one that may have a face is flagged `EXPOSED`, and gets a job."""

    category, error_type = PoolCategory.MESH_BUILDING, MeshingFailed
    phases, padding = (Phase.DIRTY, Phase.MESHING), 1

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._lifecycle, self._marker = world.resource(ChunkLifecycle), world.resource(EditMarker)
        self._sky = next(iter(world.resources(SkyColumns)), None)
        self._sky_batch: SkyBatch | None = None  # from `ready`, for `snapshot`
        self._waited_for_marking = False

    def triage(self, urgent: bool, most: int) -> int:
        """A step: triage the first dirty rows, among the urgent ones or the others."""
        having, lacking = by_urgency(urgent, ChunkFlag.LOADED, _TRIAGED)
        rows = self.table.select(*self.phases, having=having, lacking=lacking)
        # Selecting from a long backlog can take the time of a step, which must not shrink to a row for that.
        return len(rows) and self._triage_rows(self.table.pick(rows, max(most, len(rows) // _TRIAGED_PART)))

    def select(self) -> Rows:
        crowded = self.table.count_flag(ChunkFlag.TO_UPLOAD) > _MAX_UPLOADS
        return self.table.select(*self.phases, having=WorkFlag.EXPOSED | (ChunkFlag.URGENT if crowded else 0))

    def ready(self, rows: Rows) -> Rows:
        rows = super().ready(rows)
        if self._sky is not None and len(rows):
            rows, self._sky_batch = self._sky.require(rows)
        return rows

    def snapshot(self, rows: Rows) -> MeshInputs:
        sky, self._sky_batch = self._sky_batch, None
        handles = self._map.neighbourhoods(coords := self.table.coords_of(rows))
        detail = next(iter(self.world.resources(Detail)), None)
        distant = [False] * len(rows) if detail is None else detail.is_distant(rows).tolist()
        return MeshInputs(handles, self.world.blocks.tables, sky, distant, (coords * self._map.size).tolist())

    def work(self, items: MeshInputs) -> list[Mesh | None]:
        occlusion, mesher = self._context.settings.ambient_occlusion, self._context.settings.mesher
        size, tables = self._map.size, items.tables
        meshes = mesh_batch(
            items.handles, size, tables, sky=items.sky, ambient_occlusion=occlusion, mesher=mesher
        )
        distant = [mesh for mesh in compress(meshes, items.distant) if isinstance(mesh, DetailedMesh)]
        for mesh, simplified in zip(distant, simplify(distant, tables), strict=True):
            mesh.use(simplified)
        places = [(corner, 1) for corner in items.corners]
        self.table.presenter.prepare([mesh and drawn_form(mesh) for mesh in meshes], places)
        return meshes

    def commit(self, results: JobResults) -> None:
        stats = self._context.stats
        stats.chunks_rebuilt += len(results.rows)
        stats.triangles += sum([mesh.triangle_count for mesh in results.values if mesh is not None])
        self.table.offer_meshes(results.rows, results.values, results.versions)

    def mark_late_edits(self, budget: Budget) -> bool:
        """Mark what the game has edited since step 1: a job that saw it unmarked would show half of it.

        Marking a large edit may delay dispatch by one tick, but not by two in a row. Returns whether jobs may
        start.
        """
        marker, boxes = self._marker, len(self._context.dirty.boxes)
        if not marker.in_round and 0 < boxes <= FEW_BOXES:
            marker.begin_round()
            while marker.mark(FEW_BOXES):
                pass
        elif not marker.in_round and boxes and not self._waited_for_marking:
            self._waited_for_marking = True
            marker.begin_round()
            budget.repeat(marker.mark)
        self._waited_for_marking &= marker.in_round
        return not marker.in_round

    def mesh_small_edit(self, budget: Budget) -> None:
        """Mesh a small edit on this thread, as far as the budget goes: a worker must finish its batch first.

        What is left goes to the pool as well, and is taken back in the next tick if no worker has done it.
        """
        table, columns, marker = self.table, self.table.columns, self._marker
        rows = table.select(having=WorkFlag.JUST_EDITED)
        if not marker.chunks_to_mesh_now:
            table.update(rows, off=WorkFlag.JUST_EDITED)
            return
        self.collect(len(rows))
        outdated = columns.pending_versions[rows] < columns.data_versions[rows]
        table.update(rows[~outdated | (columns.phases[rows] >= int(Phase.CLEAN))], off=WorkFlag.JUST_EDITED)
        began = perf_counter()
        for row in table.filter(rows, *self.phases, having=WorkFlag.JUST_EDITED).reshape(-1, 1):
            room = 2 * (budget.left + budget.reserved)  # it may overrun by half
            if columns.phases[row] == Phase.MESHING:  # it has waited a tick, so earlier systems do not count
                room = max(room, budget.total - (perf_counter() - began))
            if marker.seconds_to_mesh > room:
                marker.seconds_to_mesh *= 0.99  # so that slow runs do not rule it out for good
                continue
            self._mesh_now(row)

    def _mesh_now(self, row: Rows) -> None:
        self.interrupt(row)
        self.table.update(row, off=WorkFlag.JUST_EDITED | WorkFlag.EXPOSED | ChunkFlag.BLOCKED)
        self._triage_rows(row)
        if self.table.columns.flags[row] & WorkFlag.EXPOSED:
            start, usual = perf_counter(), self._marker.seconds_to_mesh
            self.run_now(row)
            self._marker.seconds_to_mesh += 0.3 * (min(perf_counter() - start, 3 * usual) - usual)

    def _triage_rows(self, rows: Rows) -> int:
        """Finish the rows that can have no face, block those that lack neighbours, and flag the rest."""
        table, tables, lifecycle = self.table, self.world.blocks.tables, self._lifecycle
        verdicts, scratch = np.empty(len(rows), np.uint8), np.empty(27, np.int64)
        mesher = self._context.settings.mesher
        world = self._map.size, tables.flags, tables.kind, mesher is not None and mesher.density
        triage.triage(lifecycle.availability(), table.coords_of(rows), *world, scratch, verdicts)
        table.offer_meshes(rows[verdicts == triage.EMPTY], None)
        # A handler may skip rock deep down too, which is then not worth loading neighbours for.
        offered = rows[(verdicts & (triage.EXPOSED | triage.UNIFORM)) != 0]
        lifecycle.publish(offered, self.world.changes.meshing)
        table.update(table.filter(rows[verdicts == triage.EXPOSED], *self.phases), on=WorkFlag.EXPOSED)
        lifecycle.require_neighbours(table.filter(rows[verdicts >= triage.INCOMPLETE], *self.phases))
        return len(rows)
