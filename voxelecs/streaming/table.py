"""`ChunkTable`: one row for each chunk, in numpy columns. It is the only record of a chunk's state."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from voxelecs import checks
from voxelecs.checks import VoxelLike
from voxelecs.components import ChunkCoord, ChunkOwner, Phase
from voxelecs.components.phase import check_transition
from voxelecs.components.row import BUILT_IN_COLUMNS, Columns, RowRef
from voxelecs.errors import ChunkError
from voxelecs.storage import chunk_map
from voxelecs.storage.chunk_map import Coords
from voxelecs.streaming import table_kernels as kernels
from voxelecs.streaming.entities import RowEntities, is_intact
from voxelecs.streaming.flags import ALL_FLAGS, ChunkFlag, Interest, WorkFlag
from voxelecs.streaming.interest import Rows, kept_levels
from voxelecs.streaming.presenter import ScenePresenter
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.table_kernels import KEEP_PHASE, PHASE_COUNTS
from voxelecs.streaming.viewers import RegionSet
from voxelecs.voxels.voxel_map import VoxelMap

if TYPE_CHECKING:
    from voxelecs.world import VoxelWorld

NO_ROWS: Rows = np.empty(0, np.int64)
_ALL_PHASES = sum(1 << phase for phase in Phase)
_UNFINISHED = (_ALL_PHASES ^ 1 << Phase.CLEAN ^ 1 << Phase.FAILED) << PHASE_COUNTS
_WORK = _UNFINISHED | ChunkFlag.TO_UPLOAD | ChunkFlag.LEAVING | WorkFlag.TO_ANNOUNCE
_MESH_PROGRESS = ChunkFlag.BLOCKED | WorkFlag.EXPOSED | WorkFlag.HELD
_MESHED = int(Interest.MESHED)
_column_numbers = itertools.count()


class RowJobs(Protocol):
    """What a table needs of a `JobQueue`."""

    phases: Any

    def interrupt(self, rows: Rows) -> None: ...


class _Column:
    """A read-only view of one column."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, table: ChunkTable | None, owner: type | None = None) -> NDArray[Any]:
        if table is None:
            return self  # type: ignore[return-value]
        view = table.column(self._name)
        view.flags.writeable = False
        return view


class ChunkTable(Resource):
    """A world's chunks, as `world.chunks`; `len` counts them. Main thread only.

    A system selects rows, does something to them, and moves them on. Rows are int64 arrays of indices into
    the columns. Unloading moves rows, and loading can replace the columns, so keep neither beyond the run of
    a system: keep coordinates or entities, or put your own state in a column with `add_column`.

    Args:
        world: The world. A feature makes a table of its own for a `Layer`.
        entities: Whether each row is an esper entity.

    Attributes:
        columns: The writable arrays behind the read-only ones, for systems that replace the built-in ones.
        presenter: The `ScenePresenter` that puts its nodes in the scene.
    """

    coords = _Column()
    """(N, 3): each chunk's `ChunkCoord`."""
    entities = _Column()
    """Each chunk's esper entity."""
    phases = _Column()
    """Each chunk's `Phase`, as its number."""
    levels = _Column()
    """Each chunk's `Interest`, as its number."""
    flags = _Column()
    """Each chunk's `ChunkFlag` bits. The other bits are the built-in systems' own."""
    voxel_versions = _Column()
    """Each chunk's `ChunkVersion.voxels`."""
    data_versions = _Column()
    """Each chunk's `ChunkVersion.data`."""
    mesh_versions = _Column()
    """Each chunk's `ChunkVersion.mesh`."""
    meshes = _Column()
    """Each chunk's current `Mesh`, or None."""

    def __init__(self, world: VoxelWorld, *, entities: bool = True) -> None:
        super().__init__(world)
        self._regions, self._map = world.resource(RegionSet), world.resource(VoxelMap).table
        self.presenter = world.resource(ScenePresenter)
        self.columns = Columns(self._map.chunks, self._map.size, self._move_row)
        self.slots = chunk_map.new_slots()  # from a coordinate to its row
        self.queues: list[RowJobs] = []
        self.jobs_in_flight = self.jobs_completed = 0  # batches of the queues that have `phases`
        self.owner = RowEntities(ChunkOwner(world)) if entities else None
        self._dtypes: dict[str, Any] = {}
        self._count, self._capacity = 0, 8
        self._counts = np.zeros(kernels.COUNTS, np.int64)
        self._present = self._clock = 0  # a bit for each of `_counts` that is not zero; see `phase_stamps`
        for name, dtype in BUILT_IN_COLUMNS.items():
            self._allocate(name, dtype)

    def __len__(self) -> int:
        return self._count

    # Reading

    @property
    def handles(self) -> NDArray[np.int64]:
        """Each chunk's voxels as a kernel knows them: -1 if absent, the id if uniform, else an address."""
        handles = chunk_map.find_many(self._map.slots, self.column("coords"))
        handles.flags.writeable = False
        return handles

    @property
    def busy(self) -> bool:
        """Whether any row has a step left to take."""
        return bool(self._present & _WORK)

    def count(self, *phases: Phase) -> int:
        """How many chunks are in any of these phases, or in all if none is given. It scans nothing."""
        if not phases:
            return self._count
        return sum([self._counts.item(PHASE_COUNTS + phase) for phase in _checked_phases(phases)])

    def count_flag(self, flag: int) -> int:
        """How many chunks have one `ChunkFlag`. It scans nothing."""
        return self._counts.item(flag.bit_length() - 1) if self._present & flag else 0

    def select(self, *phases: Phase, having: int = 0, lacking: int = 0) -> Rows:
        """The rows in any of these phases (by default, in any), with all of some flags and none of others."""
        mask = _mask_of(phases)
        if self._present & having != having or not self._present >> PHASE_COUNTS & mask:
            return NO_ROWS
        out = np.empty(self.count_flag(having & -having) if having else self.count(*phases), np.int64)
        columns = self.columns
        return out[: kernels.select(columns.phases, columns.flags, self._count, mask, having, lacking, out)]

    def filter(self, rows: ArrayLike, *phases: Phase, having: int = 0, lacking: int = 0) -> Rows:
        """Those of some rows that `select` would give, in the same order."""
        if not len(rows := self.checked_rows(rows)):
            return rows
        out, columns = np.empty(len(rows), np.int64), self.columns
        return out[
            : kernels.keep_matching(
                rows, columns.phases, columns.flags, _mask_of(phases), having, lacking, out
            )
        ]

    def where(self, name: str) -> Rows:
        """The rows for which a bool column from `add_column` is true."""
        out = np.empty(self._count, np.int64)
        return out[: kernels.true_rows(getattr(self.columns, name), self._count, out)]

    def nearest(self, rows: ArrayLike, most: int | None = None) -> Rows:
        """The first `most` of some rows in the order of work: urgent ones, then those nearest to a viewer."""
        rows, c = self.checked_rows(rows), self.columns
        if len(rows) < 2 and most != 0:
            return rows
        out = np.empty(len(rows) if most is None else min(most, len(rows)), np.int64)
        work = np.empty(len(rows)), np.empty(len(rows), np.int64)
        state = c.coords, c.flags, c.phase_stamps, self._clock, c.regions, self._regions.regions
        kernels.first_in_order(rows, *state, *work, out)
        return out

    def find(self, coords: ArrayLike) -> Rows:
        """The row of each of (N, 3) chunk coordinates, or -1."""
        return chunk_map.find_many(self.slots, _checked_coords(coords))

    def row_of(self, coord: VoxelLike) -> int | None:
        """The row of one chunk, or None."""
        row = chunk_map.find_one(self.slots, *checks.voxel(coord, "coord"))
        return None if row < 0 else row

    def coords_of(self, rows: ArrayLike) -> Coords:
        """A new (N, 3) array of some rows' coordinates. Unlike `coords[rows]`, it never releases the GIL."""
        rows = self.checked_rows(rows)
        out = np.empty((len(rows), 3), np.int64)
        kernels.gather_coords(self.columns.coords, rows, out)
        return out

    def places(self, rows: ArrayLike) -> list[Any]:
        """Some rows' `ChunkCoord` components or, in a layer, what they have in place of those."""
        return [ref.place for ref in self.columns.refs[self.checked_rows(rows)].tolist()]

    def entity(self, row: int) -> int:
        """A row's entity. If the game has deleted it, it is made again and `on_generated` fires again."""
        (row,) = self.checked_rows([row]).tolist()
        entity, ref = self.columns.entities.item(row), self.columns.refs[row]
        if self.owner is not None and not is_intact(entity, ref):
            self.owner.delete([entity], [ref])
            (entity,) = self.owner.create([ref])
            self.columns.entities[row] = entity
            if self.columns.flags[row] & WorkFlag.ANNOUNCED:  # the game's components went with the entity
                self.update([row], on=WorkFlag.TO_ANNOUNCE)
        return int(entity)

    # Your own columns

    def add_column(self, dtype: DTypeLike) -> str:
        """Add a column that moves with the rows. A new row has zero or None in it. Returns its name."""
        name = f"column_{next(_column_numbers)}"
        self._allocate(name, dtype)
        return name

    def column(self, name: str) -> NDArray[Any]:
        """A writable view of a column, with an item for each row."""
        return getattr(self.columns, name)[: self._count]  # type: ignore[no-any-return]

    def remove_column(self, name: str) -> None:
        """Undo `add_column`."""
        if name in BUILT_IN_COLUMNS:
            raise ValueError(f"name must come from add_column, and {name!r} is built in")
        del self._dtypes[name]
        delattr(self.columns, name)

    # Moving rows on

    def move_to(self, rows: ArrayLike, phase: Phase) -> None:
        """Take a step of the pipeline for some rows. Their built-in jobs are dropped, and the systems go on.

        `DIRTY` or `WAITING` has a chunk meshed again, or loaded again if it has no voxels. `CLEAN` keeps the
        mesh that it has. `READY_TO_SWAP` offers its pending mesh.

        Raises:
            ValueError: If the pipeline has no such step for one of the rows. None is moved.
        """
        self.check()
        rows = self.checked_rows(rows)
        for old in set(self.columns.phases[rows].tolist()):
            check_transition(Phase(old), phase)
        self._move(rows, phase)

    def mark_dirty(self, rows: ArrayLike, *, urgent: bool = False) -> None:
        """Raise some rows' data versions, to be meshed again. One that has a job gets another after it."""
        rows, columns = self.checked_rows(rows), self.columns
        if not len(rows):
            return
        columns.data_versions[rows] += 1
        if urgent:
            self.update(rows, on=ChunkFlag.URGENT)
        self.requeue(self.filter(rows, Phase.DIRTY, Phase.CLEAN, Phase.FAILED))

    def requeue(self, rows: ArrayLike) -> None:
        """Send rows with no job back to `DIRTY`: `WAITING` with no voxels, `CLEAN` if no mesh is wanted."""
        rows, columns = self.checked_rows(rows), self.columns
        if not len(rows):
            return
        columns.errors[rows] = None
        loaded = (columns.flags[rows] & ChunkFlag.LOADED) != 0
        if len(absent := rows[~loaded]):
            columns.loads[absent], rows = None, rows[loaded]
            self.update(absent, Phase.WAITING, on=WorkFlag.NEW, off=WorkFlag.LOADING)
        meshed = columns.levels[rows] == _MESHED
        self.update(rows[meshed], Phase.DIRTY, off=_MESH_PROGRESS)
        if len(rows := rows[~meshed]):
            columns.mesh_versions[rows] = columns.data_versions[rows]
            self.update(rows, Phase.CLEAN, off=_MESH_PROGRESS | ChunkFlag.URGENT)

    def offer_meshes(
        self, rows: ArrayLike, meshes: Sequence[Any] | None, versions: ArrayLike | None = None
    ) -> None:
        """Give rows their pending meshes, and move them to `READY_TO_SWAP`.

        Args:
            rows: The rows.
            meshes: A `Mesh`, or None, for each. None in place of the list says that none has a face.
            versions: The data versions that the meshes were built from; by default, those of now.
        """
        rows, columns = self.checked_rows(rows), self.columns
        if not len(rows):
            return
        columns.pending_meshes[rows] = None if meshes is None else np.fromiter(meshes, object, len(rows))
        columns.pending_versions[rows] = columns.data_versions[rows] if versions is None else versions
        self.update(rows, Phase.READY_TO_SWAP, off=_MESH_PROGRESS)

    def fail(self, row: int, error: ChunkError) -> None:
        """Move a row to `FAILED`. Its old mesh stays up. With no voxels, its neighbours take it for air."""
        rows, columns = self.checked_rows([row]), self.columns
        columns.errors[row], columns.loads[row] = error, None
        missing = 0 if columns.flags[row] & ChunkFlag.LOADED else WorkFlag.TAKEN_FOR_AIR
        self.update(rows, Phase.FAILED, on=missing, off=WorkFlag.LOADING | _MESH_PROGRESS)
        if columns.levels[row] == _MESHED:
            self.presenter.enter(self, rows)

    def update(self, rows: ArrayLike, phase: Phase | None = None, *, on: int = 0, off: int = 0) -> None:
        """Set some rows' phase, clear the flags `off` and then set those `on`, with no check and no effect.

        It is what the other methods are made of. A wrong step can leave a chunk unfinished for good.
        """
        if phase is not None and type(phase) is not Phase:
            raise TypeError(f"phase must be a Phase, not {phase!r}")
        self._update(self.checked_rows(rows), KEEP_PHASE if phase is None else int(phase), on, off)

    # Adding and removing rows

    def add(self, coords: ArrayLike, places: Sequence[Any] | None = None) -> Rows:
        """Add a `WAITING` row for each of (N, 3) coordinates that has none, in a table of your own.

        Args:
            coords: The rows' keys, which also give their distance from the viewers.
            places: For new and distinct `coords`, what each entity has in place of `ChunkCoord`.

        Returns:
            The new rows.
        """
        coords, first = _checked_coords(coords), self._count
        self._reserve(first + len(coords))
        columns = self.columns
        self._count = end = kernels.append_new(self.slots, coords, columns.coords, first)
        rows, added = np.arange(first, end), columns.coords[first:end]
        if places is None:
            places = list(map(tuple.__new__, itertools.repeat(ChunkCoord), added.tolist()))
        refs = list(map(RowRef, itertools.repeat(columns), range(first, end), places))
        columns.refs[first:end] = np.fromiter(refs, object, len(refs))
        columns.regions[first:end] = kept_levels(self._regions.regions, added, anywhere=True)[1]
        if self.owner is not None:
            columns.entities[first:end] = self.owner.create(refs)
        self._update(rows, int(Phase.WAITING), WorkFlag.NEW, 0)
        return rows

    def remove(self, rows: ArrayLike) -> None:
        """Delete distinct rows, with their jobs and entities. The last rows move into their places."""
        rows, columns = self.checked_rows(rows), self.columns
        if not len(rows):
            return
        if len(set(rows.tolist())) < len(rows):
            raise ValueError("rows must be distinct")
        self.interrupt(rows)
        self.update(self.select(having=ChunkFlag.BLOCKED), off=ChunkFlag.BLOCKED)  # they may wait for these
        for node in filter(None, columns.next_nodes[rows].tolist()):
            self.presenter.hide(node)
        self._detach(rows)
        self._update(rows, 0, 0, ALL_FLAGS)
        holes, movers = np.empty((2, len(rows)), np.int64)
        pairs = kernels.plan_removal(
            self.slots, rows, columns.coords, columns.phases, self._count, holes, movers
        )
        holes, movers, end = holes[:pairs], movers[:pairs], self._count
        self._count -= len(rows)
        for name in self._dtypes.keys() - {"coords", "awaited"}:
            column = getattr(columns, name)
            column[holes] = column[movers]
            column[self._count : end] = None if column.dtype == object else 0
        for ref, row in zip(columns.refs[holes].tolist(), holes.tolist(), strict=True):
            ref.row = row

    def interrupt(self, rows: Rows) -> None:
        """Drop the jobs that some rows have in flight. Each queue asks again where one is needed."""
        for queue in self.queues:
            queue.interrupt(rows)

    def close(self) -> None:
        """Delete every row. The world does it as it closes."""
        super().close()
        self._detach(np.arange(self._count))
        self._count = self._present = self._counts[:] = 0
        self._capacity, self.slots = 8, chunk_map.new_slots()
        for name, dtype in self._dtypes.items():
            self._allocate(name, dtype)

    def _update(self, rows: Rows, phase: int, on: int, off: int) -> None:
        if len(rows):
            columns = self.columns
            self._clock += 1
            self._context.active = True
            state = columns.phases, columns.flags, columns.phase_stamps, self._clock, self._counts
            self._present = kernels.update(rows, phase, on & ALL_FLAGS, off, *state)

    def _move_row(self, row: int, phase: Phase) -> None:
        self.check()
        self._move(np.array([row]), Phase(phase))

    def _move(self, rows: Rows, phase: Phase) -> None:
        columns = self.columns
        for queue in self.queues:
            if queue.phases is not None:
                queue.interrupt(rows)
        if phase is Phase.FAILED:
            for row, coord in zip(rows.tolist(), self.coords_of(rows).tolist(), strict=True):
                self.fail(row, ChunkError(ChunkCoord(*coord), "the game has moved it to FAILED"))
            return
        loaded = (columns.flags[rows] & ChunkFlag.LOADED) != 0
        if phase in (Phase.WAITING, Phase.DIRTY):
            columns.data_versions[rows] += 1
            possible = np.zeros_like(loaded)
        else:
            possible = ~loaded if phase is Phase.GENERATING else loaded & (columns.levels[rows] == _MESHED)
        self.requeue(rows[~possible])
        rows = rows[possible]
        if phase is Phase.READY_TO_SWAP:
            self.offer_meshes(rows, columns.pending_meshes[rows])
        elif phase is Phase.CLEAN:
            columns.pending_meshes[rows], columns.mesh_versions[rows] = None, columns.data_versions[rows]
            self.update(rows, phase, off=_MESH_PROGRESS | ChunkFlag.URGENT)
            self.presenter.enter(self, rows[(columns.flags[rows] & ChunkFlag.TO_UPLOAD) == 0])
        else:
            self.update(rows, phase)

    def _detach(self, rows: Rows) -> None:
        """Delete some rows' entities, and leave their components with their last values."""
        refs, last_values = self.columns.refs[rows].tolist(), self.columns.detached(rows)
        if self.owner is not None:
            self.owner.delete(self.columns.entities[rows].tolist(), refs)
        for index, ref in enumerate(refs):
            ref.columns, ref.row = last_values, index

    def _allocate(self, name: str, dtype: DTypeLike) -> None:
        make = np.empty if np.dtype(dtype) == object else np.zeros
        setattr(self.columns, name, make(self._capacity, dtype))
        self._dtypes[name] = dtype

    def _reserve(self, count: int) -> None:
        self.slots = chunk_map.with_room(self.slots, count)
        if count > self._capacity:
            self._capacity = max(2 * self._capacity, count)
            for name, dtype in self._dtypes.items():
                old = self.column(name)
                self._allocate(name, dtype)
                getattr(self.columns, name)[: self._count] = old

    def checked_rows(self, rows: Any) -> Rows:
        """Rows as the int64 array that kernels take. Raises `IndexError` if one is not in the table."""
        if type(rows) is not np.ndarray or rows.dtype != np.int64 or not rows.flags.carray:
            array = np.asarray(rows)
            if array.size and array.dtype.kind not in "iu":
                raise TypeError(f"rows must be integers, as from select or np.flatnonzero, not {array.dtype}")
            rows = np.array(array, np.int64, ndmin=1)
        if rows.ndim != 1 or (len(rows) and not kernels.all_below(rows, self._count)):
            raise IndexError(f"rows must be a list of indices below {self._count}; they last for one run")
        return rows  # type: ignore[no-any-return]


def _checked_phases(phases: tuple[Phase, ...]) -> tuple[Phase, ...]:
    for phase in phases:
        if type(phase) is not Phase:
            raise TypeError(f"phase must be a Phase, not {phase!r}")
    return phases


def _mask_of(phases: tuple[Phase, ...]) -> int:
    return sum({1 << phase for phase in _checked_phases(phases)}) if phases else _ALL_PHASES


def _checked_coords(coords: Any) -> Coords:
    if (
        type(coords) is np.ndarray
        and coords.dtype == np.int64
        and coords.flags.carray
        and coords.shape[1:] == (3,)
    ):
        return coords
    return np.array(checks.voxels(coords, "coords"), np.int64, order="C")
