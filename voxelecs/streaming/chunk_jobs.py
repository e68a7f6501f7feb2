"""`ChunkJobs`: a game's own per-chunk jobs as two functions: the easy form of a `JobQueue`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import voxelecs
from voxelecs import checks
from voxelecs.checks import VoxelLike
from voxelecs.components import ChunkCoord
from voxelecs.interrupts import uninterrupted
from voxelecs.jit.user_kernels import check_arity, is_compiled, kernel
from voxelecs.jobs import PoolCategory
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.flags import ChunkFlag, Interest
from voxelecs.streaming.job_queue import JobQueue, JobResults
from voxelecs.voxels import snapshots
from voxelecs.voxels.snapshots import VoxelSnapshot

Runner = Callable[[VoxelSnapshot], list[Any]]
_KERNEL_DTYPES = "?fd" + np.typecodes["AllInteger"]  # numba has no floats of other widths


@dataclass(frozen=True, slots=True)
class ChunkResult:
    """What a job of `ChunkJobs` made.

    Attributes:
        coord: The chunk.
        entity: Its entity, which exists.
        value: What the function returned, or the kernel's `out`.
        stale: Whether the chunk changed, or was requested, after the job read it. Another job then follows.
    """

    coord: ChunkCoord
    entity: int
    value: Any
    stale: bool


class ChunkJobs:
    """Runs a function over chunks' voxels on the pool, and hands each result back in the tick.

    Jobs go nearest first, one at a time for each chunk, once its neighbours are there. They are cancelled
    when it goes out of view, and no result is older than the one before it. An exception goes to `on_error`.

    Args:
        world: The world.
        fn: `fn(padded)`, which returns anything; or a `@kernel` `fn(padded, out)`, which fills `out` and
            runs in batches without the GIL. `padded` is uint16 `[x, y, z]`, with `padding` layers of the
            neighbours on each side.
        on_result: Called in the tick with a `ChunkResult`.
        padding: 0, or 1 for a layer of neighbours.
        shape: For a kernel, the shape of `out`, which starts as zeros.
        dtype: For a kernel, the type of `out`.
        automatic: Run for every chunk in view when it arrives and whenever it changes. Otherwise only
            on `request`.
        category: The pool's category for the jobs.

    Raises:
        TypeError, ValueError: If an argument makes no sense, or the kernel does not compile.
    """

    @uninterrupted
    def __init__(
        self,
        world: voxelecs.VoxelWorld,
        fn: Callable[..., Any],
        on_result: Callable[[ChunkResult], object],
        *,
        padding: int = 1,
        shape: int | Sequence[int] | None = None,
        dtype: DTypeLike = np.float32,
        automatic: bool = True,
        category: PoolCategory = PoolCategory.COMPUTE,
    ) -> None:
        check_arity(on_result, "on_result", ("result",))
        if not isinstance(category, PoolCategory):
            raise TypeError(f"category must be a PoolCategory, not {category!r}")
        padding, automatic = checks.integer(padding, "padding", 0, 1), checks.flag(automatic, "automatic")
        self._queue = ChunkJobQueue(world, _runner(fn, shape, dtype), on_result, automatic)
        self._queue.padding, self._queue.category = padding, category

    @uninterrupted
    def request(self, coord: VoxelLike) -> bool:
        """Have a chunk's job run, or run again. Returns False if no viewer has that chunk in view."""
        row = self._row_of(coord)
        if row is None or self._queue.table.columns.levels[row] < Interest.ACTIVE:
            return False
        self._queue.request([row])
        return True

    @uninterrupted
    def cancel(self, coord: VoxelLike) -> None:
        """Drop a chunk's job. Its result will not be delivered."""
        if (row := self._row_of(coord)) is not None:
            self._queue.cancel([row])

    @property
    def pending(self) -> int:
        """How many chunks wait for a result."""
        queue = self._queue
        return 0 if queue.closed else int(queue.is_pending(np.arange(len(queue.table))).sum())

    @uninterrupted
    def close(self) -> None:
        """Cancel everything and stop. Closing the world does it too, and twice is harmless."""
        if not self._queue.closed:
            self._queue.check()
            self._queue.close()

    def _row_of(self, coord: VoxelLike) -> int | None:
        self._queue.check()
        row = self._queue.table.row_of(coord)
        return None if self._queue.closed else row


def _runner(fn: Any, shape: Any, dtype: DTypeLike) -> Runner:
    if not is_compiled(fn):
        if shape is not None:
            raise TypeError("shape is for a @kernel; a plain function returns its result")
        check_arity(fn, "fn", ("padded",))
        snapshots.gather.warm_up()
        return functools.partial(snapshots.run_function, fn)
    check_arity(fn, "fn", ("padded", "out"))
    if shape is None:
        raise TypeError("shape is needed for a @kernel: it is the shape of `out`")
    sides = tuple(checks.integer(side, "shape", 1, 2**24) for side in np.atleast_1d(shape).tolist())
    if np.dtype(dtype).char not in _KERNEL_DTYPES or not sides:
        raise TypeError(f"out must be an array of numbers, not of dtype {dtype!r} and shape {shape!r}")
    return snapshots.KernelRunner(kernel(fn), sides, np.dtype(dtype))


class ChunkJobQueue(JobQueue):
    """The queue behind one `ChunkJobs`. It follows the change feed to know which chunks need a job."""

    one_by_one = True

    def __init__(
        self,
        world: voxelecs.VoxelWorld,
        run: Runner,
        on_result: Callable[[ChunkResult], object],
        automatic: bool,
    ) -> None:
        super().__init__(world)
        self._run, self._on_result, self._automatic = run, on_result, automatic
        self.require_system(voxelecs.ChunkJobSystem)
        self.connect(world.changes.activated, lambda batch: self._changed(batch.rows))
        self.connect(world.changes.touched, lambda batch: self._changed(batch.rows))
        self.connect(world.changes.deactivated, lambda batch: self.cancel(batch.rows))
        loaded = self.table.select(having=ChunkFlag.LOADED)
        self._changed(loaded[self.table.levels[loaded] >= Interest.ACTIVE])

    def ready(self, rows: Rows) -> Rows:
        in_view = self.table.columns.levels[rows] >= Interest.ACTIVE
        self.cancel(rows[~in_view])  # requested, and then out of view before it had arrived
        return super().ready(rows[in_view])

    def work(self, items: VoxelSnapshot) -> list[Any]:
        return self._run(items)

    def commit(self, results: JobResults) -> None:
        (row,), (returned,) = results.rows.tolist(), results.values
        coord, entity = self.table.columns.refs[row].place, self.table.entity(row)
        self.call(self._on_result, ChunkResult(coord, entity, returned.value, bool(results.stale[0])))

    def _changed(self, rows: Rows) -> None:
        self.request(rows if self._automatic else rows[self.is_pending(rows)])
