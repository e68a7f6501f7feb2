"""`JobQueue`: selects rows, takes a snapshot, runs a batch on the pool, and commits the results."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

import voxelecs
from voxelecs import checks
from voxelecs.components import ChunkCoord, Phase
from voxelecs.errors import ChunkError, QueueFull, UsageError
from voxelecs.interrupts import uninterrupted
from voxelecs.jobs import BatchSizer, Job, PoolCategory, PoolError
from voxelecs.storage.chunk_map import Coords
from voxelecs.storage.row_kernels import Rows, without_job
from voxelecs.storage.row_table import NO_ROWS
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.flags import ChunkFlag
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.raw_voxels import RawVoxels
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.table import ChunkTable
from voxelecs.voxels.snapshots import VoxelSnapshot

# A batch's ticket is its identity, and its priority on the pool.
_tickets = itertools.count(1)
_OVERTAKES = 64  # an urgent batch skips at most 64 queued batches, so streaming still progresses
_BATCHES_A_WORKER = 3  # enough to keep it busy through a slow frame
_SPARE_URGENT_BATCHES = 2
_CANCELLED = CancelledError()  # the result of a job that never ran, unlike one that `work` raises


class JobResults(NamedTuple):
    """What `JobQueue.commit` is given: an item for each chunk whose job succeeded and is still wanted.

    Attributes:
        rows: The chunks' rows, as they are now.
        values: What `work` returned for each.
        versions: Their data versions when the snapshot was taken.
        stale: Whether each has been requested again since then, so that another job will follow.
    """

    rows: Rows
    values: list[Any]
    versions: NDArray[np.int64]
    stale: NDArray[np.bool_]


@dataclass(eq=False)
class _Batch:
    """One job on the pool. `coords`, `versions` and `results` shrink from the front as it is committed."""

    coords: Coords
    versions: Rows
    wanted: int  # how many of its rows still have its ticket
    urgent: bool = False
    done: Callable[[Any], object] | None = None  # for a job that is about no row
    ticket: int = field(default_factory=_tickets.__next__)
    job: Job[list[Any]] | None = None
    results: list[Any] | None = None


class JobQueue(Resource):
    """Batched jobs over a table's rows. Subclass it with `work` and `commit`, and call `run` from a system.

    `request` queues rows, usually from a handler of `world.changes`. A step of the pipeline sets `phases` and
    overrides `select` instead. `submit` runs a job that is about no row. For one function of each chunk's
    voxels, `ChunkJobs` is simpler.

    Urgent rows go first, then the nearest. A row has one job of a queue at a time. Batches are sized by their
    measured time, and their number is bounded. A result is matched to its row by the batch's identity, so
    none is delivered after `cancel` or an unload. If `work` raises, each row is run alone, and only those
    that raise then are failed.

    Args:
        world: The world.
        table: The table whose rows it works on; `world.chunks` by default.

    Attributes:
        table: That table.
        sizer: The `BatchSizer`, which knows a worker's time for one row.
    """

    category = PoolCategory.COMPUTE
    """The pool's category for the next batch."""
    padding = 0
    """With 1, a job waits for the chunk's neighbours, which are loaded for it, and gets a layer of them.

    A row at the edge of the loaded area stays pending until a viewer is near enough to keep its neighbours.
    """
    max_batch = 128
    """The most rows in a batch."""
    phases: tuple[Phase, Phase] | None = None
    """For a step of the pipeline: the phase of a row that waits for its job, and that of one that has it."""
    error_type: type[ChunkError] = ChunkError
    """What a job's exception is reported as."""
    one_by_one = False
    """Whether `commit` gets one row at a time, with a look at the budget in between."""
    delays_ready = False
    """Whether `world.ready` waits for the rows of its box that are pending here."""

    @uninterrupted
    def __init__(self, world: voxelecs.VoxelWorld, table: ChunkTable | None = None) -> None:
        self.sizer = BatchSizer(maximum=checks.integer(self.max_batch, "max_batch", 1))
        super().__init__(world)
        self.table = world.chunks if table is None else table
        self._pool, self._map = world.pool, world.resource(RawVoxels).map
        self._tickets, self._requested = self.table.add_column(np.int64), self.table.add_column(np.bool_)
        self._any_requested = False
        self._batches: list[_Batch] = []
        self.table.queues.append(self)

    # What a subclass defines

    def select(self) -> Rows:
        """The rows that need a job, in any order. By default, the loaded ones that have been requested."""
        return self.table.filter(self._requested_rows(), having=ChunkFlag.LOADED)

    def ready(self, rows: Rows) -> Rows:
        """Those of the next batch's rows that can have their job now. By default, see `padding`.

        Those left out must drop out of `select`, or with `padding` be `BLOCKED`, or they come again.
        """
        return self.world.resource(ChunkLifecycle).require_neighbours(rows) if self.padding else rows

    def snapshot(self, rows: Rows) -> Any:
        """A sequence with the input for each row, which must not change. By default, a `VoxelSnapshot`."""
        return VoxelSnapshot(self._map, self.table.coords_of(rows), self.padding, self.world.blocks.tables)

    def work(self, items: Any) -> Sequence[Any]:
        """On a worker: a result for each item of a snapshot, or of a slice. An exception fails its row."""
        raise NotImplementedError(f"{type(self).__name__} must override work(items)")

    def commit(self, results: JobResults) -> None:
        """In the tick: use some results."""
        raise NotImplementedError(f"{type(self).__name__} must override commit(results)")

    def failed(self, row: int, cause: BaseException) -> None:
        """In the tick: a row's job has raised. By default it is reported, and with `phases` the row fails."""
        coord = ChunkCoord(*self.table.columns.refs[row].corner_and_step()[0])
        error = self.world.resource(RawVoxels).error_for(self.error_type, coord, cause)
        if self.phases is not None:
            self.table.fail(row, error)
        self.report(error)

    # Using it

    def request(self, rows: ArrayLike) -> None:
        """Have these rows' jobs run. One that has a job in flight gets another after it."""
        if self._requested not in vars(self.table.columns):
            raise UsageError(f"this {type(self).__name__} is closed")
        self.table.column(self._requested)[self.table.checked_rows(rows)] = self._any_requested = True

    @uninterrupted
    def cancel(self, rows: ArrayLike) -> None:
        """Drop these rows' requests and jobs. No result of those is delivered."""
        rows = self.table.checked_rows(rows)
        self.interrupt(rows)
        self.table.column(self._requested)[rows] = False

    def is_pending(self, rows: ArrayLike) -> NDArray[np.bool_]:
        """Whether each row has been requested, or has a job in flight."""
        table, rows = self.table, self.table.checked_rows(rows)
        return table.column(self._requested)[rows] | (table.column(self._tickets)[rows] != 0)  # type: ignore[no-any-return]

    @uninterrupted
    def submit(self, work: Callable[[], Any], done: Callable[[Any], object]) -> None:
        """Run one job that is about no row. `collect` calls `done` with its result, or with its exception."""
        self._start(_Batch(np.empty((1, 3), np.int64), NO_ROWS, 1, done=done), lambda: [work()])

    @property
    def in_flight(self) -> int:
        """How many batches are queued, running, or not yet committed."""
        return len(self._batches)

    @property
    def busy(self) -> bool:
        """Whether a batch is in flight, or a request waits that can still be served."""
        if self._batches:
            return True
        # A blocked row waits for a loading chunk, which keeps the table busy, or for one that is not kept.
        rows = self.table.filter(self._requested_rows(), lacking=self._blocked)
        return len(rows) > len(self.table.filter(rows, Phase.FAILED, lacking=ChunkFlag.LOADED))

    def run(self, budget: Budget) -> None:
        """Commit finished batches and dispatch new ones, within the budget."""
        budget.repeat(self.collect, self.dispatch)

    def collect(self, most: int) -> int:
        """A step for `Budget.repeat`: commit up to `most` urgent results, and as many of the others."""
        count = 0
        for urgent in (True, False) if self._batches else ():
            left = most
            for batch in [each for each in self._batches if each.urgent is urgent and self._is_done(each)]:
                while left and batch.results and batch in self._batches:
                    taken = self._commit(batch, batch.results, 1 if self.one_by_one else left)
                    count, left = count + taken, 0 if self._context.budget.spent else left - taken
        return count

    def dispatch(self, most: int) -> int:
        """A step for `Budget.repeat`: start a batch of urgent rows, and one of the others, if there is room.

        A batch is sized for the worker, whatever `most` is.
        """
        kinds = (True, False) if self.table.count_flag(ChunkFlag.URGENT) else (False,)
        return sum([self._dispatch(urgent) for urgent in kinds if self._has_room(urgent) and not self.closed])

    @uninterrupted
    def run_now(self, rows: ArrayLike) -> None:
        """Drop these rows' jobs, and do the work on this thread instead."""
        self.interrupt(rows := self.table.checked_rows(rows))
        if len(rows := self.ready(rows)):
            batch, work = self._prepare(rows, True)
            batch.results = results = work()
            self._batches.append(batch)  # so that `collect` goes on with it, if a commit raises
            while results and not self.closed:
                self._commit(batch, results, len(results))

    def interrupt(self, rows: Rows) -> None:
        """Drop these rows' jobs, but leave them in need of one. A batch that nobody wants is cancelled."""
        if not self._batches:
            return
        column = self.table.column(self._tickets)
        if not len(rows := rows[column[rows] != 0]):
            return
        tickets = list(dict(zip(rows.tolist(), column[rows].tolist(), strict=True)).values())
        self._send_back(rows)
        for batch in tuple(self._batches):
            batch.wanted -= tickets.count(batch.ticket)
            if not batch.wanted and batch.job is not None and batch.job.cancel():
                self._batches.remove(batch)

    def cancel_jobs(self) -> None:
        """Take every batch off the pool. As after `interrupt`, their rows still need a job."""
        for batch in self._batches:
            if batch.job is not None:
                batch.job.cancel()

    @uninterrupted
    def close(self) -> None:
        """Cancel everything, and stop. Twice is harmless."""
        if not self.closed:
            super().close()
            self.cancel_jobs()
            self._batches, self._any_requested = [], False
            self.table.queues = [queue for queue in self.table.queues if queue is not self]
            self.table.remove_column(self._tickets)
            self.table.remove_column(self._requested)

    @property
    def _blocked(self) -> int:
        """The flag of the rows that must wait. With no padding, what another queue waits for is no matter."""
        return ChunkFlag.BLOCKED if self.padding else 0

    def _requested_rows(self) -> Rows:
        rows = self.table.where(self._requested) if self._any_requested else NO_ROWS
        self._any_requested = len(rows) > 0
        return rows

    def _waiting(self, urgent: bool) -> Rows:
        """The selected rows, urgent or not, that have no job and could get one."""
        if not len(rows := self.table.checked_rows(self.select())):
            return rows
        columns, out = self.table.columns, np.empty(len(rows), np.int64)
        having, tested = urgent * ChunkFlag.URGENT, ChunkFlag.URGENT | ChunkFlag.LEAVING | self._blocked
        return out[: without_job(rows, columns.flags, having, tested, getattr(columns, self._tickets), out)]

    def _has_room(self, urgent: bool) -> bool:
        pool = self._pool
        if pool.closed:  # `_start` then fails the work, which would otherwise wait for ever
            return True
        threads = pool.threads
        most = threads + _SPARE_URGENT_BATCHES if urgent else _BATCHES_A_WORKER * threads + 1
        return [batch.urgent for batch in self._batches].count(urgent) < most and pool.has_room(self.category)

    def _dispatch(self, urgent: bool) -> int:
        if not len(rows := self._waiting(urgent)):
            return 0
        size, budget = self.sizer.size, self._context.budget
        if not self._pool.threads and budget.deadline < math.inf:  # the batch runs in this tick, and must fit
            cost = self.sizer.seconds_per_item
            size = max(1, min(size, int(budget.left / cost))) if cost else 1
        offered = self.table.pick(rows, size)
        if len(rows := self.table.checked_rows(self.ready(offered))):
            self._start(*self._prepare(rows, urgent))
        return len(rows) or len(offered) - int(np.isin(offered, self._waiting(urgent), kind="table").sum())

    def _prepare(self, rows: Rows, urgent: bool) -> tuple[_Batch, Callable[[], list[Any]]]:
        table, lease = self.table, self._map.lease()
        items = self.snapshot(rows)
        if len(items) != len(rows):
            raise ValueError(f"snapshot must give an item for each of {len(rows)} rows, not {len(items)}")
        batch = _Batch(table.coords_of(rows), table.columns.data_versions[rows], len(rows), urgent)
        table.column(self._tickets)[rows], table.column(self._requested)[rows] = batch.ticket, False
        if self.phases is not None:
            table.update(rows, self.phases[1])
        return batch, partial(self._work_on, items, lease)

    def _start(self, batch: _Batch, work: Callable[[], list[Any]]) -> None:
        self._batches.append(batch)
        try:
            priority = batch.ticket - _OVERTAKES * batch.urgent
            batch.job = self._pool.spawn(self.category, work, priority=priority)
        except (QueueFull, PoolError) as error:
            batch.results = [_CANCELLED if isinstance(error, QueueFull) else error] * len(batch.coords)
        if not self._pool.threads:
            self._pool.run_pending(0.0)

    def _is_done(self, batch: _Batch) -> bool:
        job = batch.job
        if batch.results is None and job is not None and job.done():
            error = _CANCELLED if job.cancelled() else job.exception()
            batch.results = job.result() if error is None else [error] * len(batch.coords)
            self.table.stats.jobs_completed += self.phases is not None
            if error is None and batch.done is None:
                self.sizer.record(len(batch.coords), job.run_seconds)
        return batch.results is not None

    def _commit(self, batch: _Batch, results: list[Any], most: int) -> int:
        """Take up to `most` successes from the front of a batch, or else one failure. Returns how many."""
        failures = [index for index, value in enumerate(results[:most]) if isinstance(value, BaseException)]
        count = max(min([most, len(results), *failures]), 1)
        values, coords, versions = results[:count], batch.coords[:count], batch.versions[:count]
        batch.coords, batch.versions = batch.coords[count:], batch.versions[count:]
        del results[:count]
        if not results:
            self._batches.remove(batch)
        if batch.done is not None:
            batch.done(values[0])
            return 1
        rows, tickets = self.table.find(coords), getattr(self.table.columns, self._tickets)
        live = (rows >= 0) & (tickets[rows] == batch.ticket)
        if len(rows := rows[live]):
            tickets[rows] = 0
            if isinstance(values[0], BaseException):
                self._fail(rows, values[0], versions[0])
            else:
                values, requested = list(itertools.compress(values, live)), self.table.column(self._requested)
                self.commit(JobResults(rows, values, versions[live], requested[rows]))
        return count

    def _fail(self, row: Rows, error: BaseException, version: int) -> None:
        if error is _CANCELLED:
            self._send_back(row)
            return
        self.failed(row.item(), error)
        if self.phases is not None and self.table.columns.data_versions[row] > version:  # edited since
            self.table.requeue(self.table.filter(row, Phase.FAILED))

    def _send_back(self, rows: Rows) -> None:
        self.table.column(self._tickets)[rows] = 0
        if self.phases is None:
            self.request(rows)
        else:
            self.table.update(rows, self.phases[0])

    def _work_on(self, items: Any, lease: object) -> list[Any]:
        """On a worker. The lease keeps the snapshot's voxels as they were."""
        try:
            if (returned := self.work(items)) is None:
                raise TypeError("work must return a result for each item, not None")
            if (count := len(results := list(returned))) != len(items):
                raise ValueError(f"work must give a result for each of {len(items)} items, not {count}")
            return results
        except Exception as error:
            if len(items) == 1:
                return [error]
        return [self._work_on(items[index : index + 1], lease)[0] for index in range(len(items))]
