"""`ChunkTable`: one row for each chunk, with its phase, flags, versions and meshes, in numpy columns.

Components are views of these rows. A chunk's voxels are in the `VoxelMap`, and its edits in the `EditCache`.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import esper
import numpy as np
from numpy.typing import ArrayLike, NDArray

import voxelecs
from voxelecs.components.chunk import ChunkOwner, components_of
from voxelecs.components.coord import ChunkCoord
from voxelecs.components.phase import Phase, check_transition
from voxelecs.components.row import CHUNK_COLUMNS, Columns, RowRef
from voxelecs.errors import ChunkError
from voxelecs.storage.chunk_map import find_many
from voxelecs.storage.row_kernels import Rows
from voxelecs.storage.row_table import RowTable
from voxelecs.streaming import interest
from voxelecs.streaming.events import FrameStats
from voxelecs.streaming.flags import ChunkFlag, Interest, WorkFlag
from voxelecs.streaming.presenter import ScenePresenter
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.viewers import Viewers
from voxelecs.voxels.voxel_map import VoxelMap

_UNFINISHED = Phase.WAITING, Phase.GENERATING, Phase.DIRTY, Phase.MESHING, Phase.READY_TO_SWAP
_MESH_PROGRESS = ChunkFlag.BLOCKED | WorkFlag.EXPOSED | WorkFlag.HELD
_MESHED = int(Interest.MESHED)
_MAX_RANKED = 4096  # rows that `pick` ranks, in about 50 microseconds


def _read_only(name: str, doc: str) -> NDArray[Any]:
    def view(table: ChunkTable) -> NDArray[Any]:
        column = table.column(name)
        column.flags.writeable = False
        return column

    return property(view, doc=doc)  # type: ignore[return-value]


class ChunkTable(RowTable, Resource):
    """A world's chunks, as `world.chunks`; `len` counts them. Main thread only.

    A system selects rows, does something to them, and moves them on. Rows are int64 arrays of indices into
    the columns. Unloading moves rows, and loading can replace the columns, so keep neither beyond the run of
    a system: keep coordinates or entities, or put your own state in a column with `add_column`.

    Args:
        world: The world. A feature makes a table of its own for a `Layer`.
        entities: Whether each row is an esper entity.

    Attributes:
        columns: The writable arrays behind the read-only ones, with `pending_meshes`, `pending_versions` and
            `nodes` too, for systems that replace the built-in ones. They are longer than the table.
        presenter: The `ScenePresenter` that puts its nodes in the scene.
    """

    coords = _read_only("coords", "(N, 3): each chunk's `ChunkCoord`.")
    entities = _read_only("entities", "Each chunk's esper entity.")
    phases = _read_only("phases", "Each chunk's `Phase`, as its number.")
    levels = _read_only("levels", "Each chunk's `Interest`, as its number.")
    flags = _read_only("flags", "Each chunk's `ChunkFlag` bits. The other bits are the built-in systems'.")
    voxel_versions = _read_only("voxel_versions", "Each chunk's `ChunkVersion.voxels`.")
    data_versions = _read_only("data_versions", "Each chunk's `ChunkVersion.data`.")
    mesh_versions = _read_only("mesh_versions", "Each chunk's `ChunkVersion.mesh`.")
    meshes = _read_only("meshes", "Each chunk's current `Mesh`, or None.")

    columns: Columns

    def __init__(self, world: voxelecs.VoxelWorld, *, entities: bool = True) -> None:
        Resource.__init__(self, world)
        self.context = self._context
        self._viewers, self._map = world.resource(Viewers), world.resource(VoxelMap).resident
        RowTable.__init__(self, Columns(self._map.chunks, self._map.size, self._move), CHUNK_COLUMNS)
        self.presenter, self._owner = world.resource(ScenePresenter), ChunkOwner(world) if entities else None
        self.queues: list[Any] = []  # each `JobQueue` over it

    @property
    def handles(self) -> NDArray[np.int64]:
        """Each chunk's voxels as a kernel knows them: -1 if absent, the id if uniform, else an address."""
        handles = find_many(self._map.slots, self.columns.coords[: len(self)])
        handles.flags.writeable = False
        return handles

    @property
    def busy(self) -> bool:
        """Whether any row has a step left to take."""
        flags = ChunkFlag.TO_UPLOAD | ChunkFlag.LEAVING | WorkFlag.TO_ANNOUNCE
        return bool(self._present & flags or self.count(*_UNFINISHED))

    @property
    def jobs_in_flight(self) -> int:
        """How many batches are in flight in its queues that have `phases`, such as loading and meshing."""
        return sum([queue.in_flight for queue in self.queues if queue.phases is not None])

    @property
    def stats(self) -> FrameStats:
        """The figures of the tick under way. Those of a layer's table are thrown away."""
        return FrameStats() if self in [layer.table for layer in self.context.layers] else self.context.stats

    def nearest(self, rows: ArrayLike, most: int | None = None) -> Rows:
        """The first `most` of some rows in the order of work: urgent ones, then those nearest to a viewer."""
        rows, c = self.checked_rows(rows), self.columns
        out = rows[: len(rows) if most is None else max(most, 0)].copy()
        if len(rows) > 1:
            state = c.coords, c.flags, c.stamps, self._clock, c.regions, self._viewers.regions
            interest.first_in_order(rows, state, np.empty((2, len(rows))), out)
        return out

    def pick(self, rows: ArrayLike, most: int) -> Rows:
        """`nearest` for a step that is taken again and again: of over 4,096 rows it ranks an even sample.

        Ranking a long backlog in full would take the time of every step, and leave none for the work.
        """
        rows = self.checked_rows(rows)
        stride = len(rows) // (_MAX_RANKED + 1) + 1
        return self.nearest(rows[self._clock % stride :: stride], most)

    def places(self, rows: ArrayLike) -> list[Any]:
        """Some rows' `ChunkCoord` components or, in a layer, what they have in place of those."""
        return [ref.place for ref in self.columns.refs[self.checked_rows(rows)].tolist()]

    def entity(self, row: int) -> int:
        """A row's entity. If the game has deleted it, it is made again and `on_generated` fires again."""
        if esper.current_world != self.context.name:
            with self.context.entered():
                return self.entity(row)
        entity, ref = self.column("entities").item(row), self.column("refs")[row]
        if self._owner is not None and not ref.entity_is_intact():
            self._delete_entities([entity], [ref])
            self.columns.entities[row] = entity = esper.create_entity(*components_of(ref, self._owner))
            # The game's own components went with the old entity.
            self.update(self.filter([row], having=WorkFlag.ANNOUNCED), on=WorkFlag.TO_ANNOUNCE)
        return int(entity)

    def move_to(self, rows: ArrayLike, phase: Phase) -> None:
        """Take a step of the pipeline for some rows. Their built-in jobs are dropped, and the systems go on.

        `DIRTY` or `WAITING` has a chunk meshed again, or loaded again if it has no voxels. `CLEAN` keeps the
        mesh that it has. `READY_TO_SWAP` offers its pending mesh. A row that is in the phase is left alone.

        Raises:
            ValueError: If the pipeline has no such step for one of the rows. None is moved.
        """
        phases = self.columns.phases[rows := self.checked_rows(rows)]
        for old in set(phases.tolist()):
            if Phase(old) is not phase:
                check_transition(Phase(old), phase)
        self._move(rows[phases != phase], phase)

    def mark_dirty(self, rows: ArrayLike, *, urgent: bool = False) -> None:
        """Raise some rows' data versions, to be meshed again. One that has a job gets another after it.

        Unlike `world.mark_dirty`, it does not emit `changes.touched`.
        """
        if len(rows := self.checked_rows(rows)):
            self.columns.data_versions[rows] += 1
            self.update(rows, on=urgent * ChunkFlag.URGENT)
            self.requeue(self.filter(rows, Phase.DIRTY, Phase.CLEAN, Phase.FAILED))

    def requeue(self, rows: ArrayLike) -> None:
        """Send rows with no job back to `DIRTY`: `WAITING` with no voxels, `CLEAN` if no mesh is wanted."""
        if not len(rows := self.checked_rows(rows)):
            return
        columns, absent = self.columns, self.filter(rows, lacking=ChunkFlag.LOADED)
        columns.errors[rows] = None
        if len(absent):
            columns.loads[absent], rows = None, self.filter(rows, having=ChunkFlag.LOADED)
            self.update(absent, Phase.WAITING, on=WorkFlag.NEW, off=WorkFlag.LOADING)
        meshed = columns.levels[rows] == _MESHED
        self.update(rows[meshed], Phase.DIRTY, off=_MESH_PROGRESS)
        self._finish(rows[~meshed])

    def offer_meshes(self, rows: ArrayLike, meshes: Sequence[Any] | None, versions: Any = None) -> None:
        """Give rows their pending meshes, and move them to `READY_TO_SWAP`.

        Args:
            rows: The rows.
            meshes: A `Mesh`, or None, for each. None in place of the list says that none has a face.
            versions: The data versions that the meshes were built from; by default, those of now.
        """
        if len(rows := self.checked_rows(rows)):
            columns = self.columns
            columns.pending_meshes[rows] = None if meshes is None else np.fromiter(meshes, object, len(rows))
            columns.pending_versions[rows] = columns.data_versions[rows] if versions is None else versions
            self.update(rows, Phase.READY_TO_SWAP, off=_MESH_PROGRESS)

    def request_upload(self, rows: ArrayLike) -> None:
        """Have `UploadSystem` put some rows' current meshes in the scene."""
        self.update(rows, on=ChunkFlag.TO_UPLOAD, off=WorkFlag.NODE_BUILT)

    def fail(self, row: int, error: ChunkError) -> None:
        """Move a row to `FAILED`. Its old mesh stays up. With no voxels, its neighbours take it for air."""
        rows, columns = self.checked_rows([row]), self.columns
        columns.errors[row], columns.loads[row] = error, None
        self.update(rows, Phase.FAILED, off=WorkFlag.LOADING | _MESH_PROGRESS)
        self.update(self.filter(rows, lacking=ChunkFlag.LOADED), on=WorkFlag.TAKEN_FOR_AIR)
        self.presenter.enter(self, rows[columns.levels[rows] == _MESHED])

    def add(self, coords: ArrayLike, places: Sequence[Any] | None = None) -> Rows:
        """Add a `WAITING` row for each of (N, 3) coordinates that has none, and return the new rows.

        Args:
            coords: The rows' keys, which also give their distance from the viewers.
            places: For new and distinct `coords`, what each entity has in place of `ChunkCoord`.
        """
        first, rows, columns, owner = len(self), self._append(coords), self.columns, self._owner
        new = slice(first, len(self))
        places = places or list(map(tuple.__new__, repeat(ChunkCoord), columns.coords[new].tolist()))
        refs = list(map(RowRef, repeat(columns), range(first, len(self)), places))
        columns.refs[new] = np.fromiter(refs, object, len(refs))
        columns.regions[new] = interest.kept_levels(self._viewers.regions, columns.coords[new], True)[1]
        if owner is not None:
            columns.entities[new] = [esper.create_entity(*components_of(ref, owner)) for ref in refs]
        self.update(rows, Phase.WAITING, on=WorkFlag.NEW)
        return rows

    def remove(self, rows: ArrayLike) -> None:
        """Delete distinct rows, with their jobs and entities. The last rows move into their places."""
        if len(set((rows := self.checked_rows(rows)).tolist())) < len(rows):
            raise ValueError("rows must be distinct")
        if len(rows):
            self.interrupt(rows)
            self._detach(rows)
            moved = self._delete(rows)
            for ref, row in zip(self.columns.refs[moved].tolist(), moved.tolist(), strict=True):
                ref.row = row

    def interrupt(self, rows: Rows) -> None:
        """Drop the jobs that some rows have in flight. Each queue asks again where one is needed."""
        for queue in self.queues:
            queue.interrupt(rows)

    def close(self) -> None:
        """Delete every row. The world does it as it closes."""
        super().close()
        self._detach(self.select())
        self._clear()

    def _update(self, rows: Rows, phase: int, on: int, off: int) -> None:
        self.context.has_work = True
        super()._update(rows, phase, on, off)

    def _finish(self, rows: Rows) -> None:
        """Make rows `CLEAN`, with the mesh that they have."""
        if len(rows):
            columns = self.columns
            columns.pending_meshes[rows], columns.mesh_versions[rows] = None, columns.data_versions[rows]
            self.update(rows, Phase.CLEAN, off=_MESH_PROGRESS | ChunkFlag.URGENT)

    def _move(self, given: ArrayLike, phase: Phase) -> None:
        self.check()
        rows, columns = self.checked_rows(given), self.columns
        for queue in self.queues:
            if queue.phases is not None:
                queue.interrupt(rows)
        loaded = (columns.flags[rows] & ChunkFlag.LOADED) != 0
        if phase is Phase.FAILED:
            for row in rows.tolist():
                coord = ChunkCoord(*columns.refs[row].corner_and_step()[0])
                self.fail(row, ChunkError(coord, "the game has moved it to FAILED"))
        elif phase in (Phase.WAITING, Phase.DIRTY):
            columns.data_versions[rows] += 1
            self.requeue(rows)
        else:  # a row for which the phase makes no sense is sent back
            fits = ~loaded if phase is Phase.GENERATING else loaded & (columns.levels[rows] == _MESHED)
            self.requeue(rows[~fits])
            self.update(rows := rows[fits], phase)
            if phase is Phase.READY_TO_SWAP:
                self.offer_meshes(rows, columns.pending_meshes[rows].tolist())
            elif phase is Phase.CLEAN:
                self._finish(rows)
                self.presenter.enter(self, self.filter(rows, lacking=ChunkFlag.TO_UPLOAD))

    def _detach(self, rows: Rows) -> None:
        """Delete some rows' entities, and leave their components with their last values."""
        refs, last_values = self.columns.refs[rows].tolist(), self.columns.detached(rows)
        self._delete_entities(self.columns.entities[rows].tolist(), refs)
        for index, ref in enumerate(refs):
            ref.columns, ref.row = last_values, index

    def _delete_entities(self, entities: list[int], refs: list[RowRef]) -> None:
        for entity, ref in zip(entities, refs, strict=True):
            if self._owner is None or not ref.is_entity(entity):
                continue
            if esper.entity_exists(entity):
                esper.delete_entity(entity, immediate=True)
            else:  # the game's deferred delete would raise if the entity were gone, so leave it an empty one
                for component in components_of(ref, self._owner):
                    if esper.has_component(entity, type(component)):
                        esper.remove_component(entity, type(component))
