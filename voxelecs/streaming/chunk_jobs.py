"""`ChunkJobs`: a game's own per-chunk jobs, on the same queues and lanes as meshing."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from voxelecs import checks
from voxelecs.checks import Voxel, VoxelLike
from voxelecs.components import ChunkCoord
from voxelecs.errors import ChunkError
from voxelecs.jit.user_kernels import check_arity, is_compiled, kernel
from voxelecs.jobs import PoolCategory
from voxelecs.streaming import snapshots
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.index import Chunk
from voxelecs.streaming.lane import Lane, one_by_one_on_failure
from voxelecs.streaming.pipeline import Extension, Pipeline
from voxelecs.streaming.rebuild_queue import RebuildQueue
from voxelecs.streaming.zones import Level
from voxelecs.voxels.voxel_map import chunk_error

if TYPE_CHECKING:
    from voxelecs.world.voxel_world import VoxelWorld

_KERNEL_DTYPES = "?fd" + np.typecodes["AllInteger"]  # numba has no floats of other widths


@dataclass(frozen=True, slots=True)
class ChunkResult:
    """What a job of `ChunkJobs` made.

    Attributes:
        coord: The chunk.
        entity: Its entity, which exists.
        value: What the function returned, or the kernel's `out`.
        stale: Whether the chunk changed after the job read it. Another job is then on its way.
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

    def __init__(
        self,
        world: VoxelWorld,
        fn: Callable[..., Any],
        on_result: Callable[[ChunkResult], object],
        *,
        padding: int = 1,
        shape: int | Sequence[int] | None = None,
        dtype: DTypeLike = np.float32,
        automatic: bool = True,
        category: PoolCategory = PoolCategory.COMPUTE,
    ) -> None:
        pipeline = pipeline_of(world)
        check_arity(on_result, "on_result", ("result",))
        if not isinstance(category, PoolCategory):
            raise TypeError(f"category must be a PoolCategory, not {category!r}")
        padding, automatic = checks.integer(padding, "padding", 0, 1), checks.flag(automatic, "automatic")
        run = functools.partial(_runner(fn, shape, dtype), pipeline.voxels.size, padding)
        self._world = pipeline
        self._work = ChunkWork(pipeline, run, on_result, bool(padding), automatic, category)
        pipeline.extensions.append(self._work)
        for chunk in pipeline.index.listed:
            if chunk.arrived and chunk.level >= Level.ACTIVE:
                self._work.chunk_changed(chunk)

    def request(self, coord: VoxelLike) -> bool:
        """Have a chunk's job run, or run again. Returns False if no viewer has that chunk in view."""
        self._world.check()
        chunk = self._world.index.chunks.get(checks.voxel(coord, "coord"))
        if chunk is None or chunk.level < Level.ACTIVE or self._work not in self._world.extensions:
            return False
        self._work.request(chunk)
        return True

    def cancel(self, coord: VoxelLike) -> None:
        """Drop a chunk's job. Its result will not be delivered."""
        self._world.check()
        if (chunk := self._world.index.chunks.get(checks.voxel(coord, "coord"))) is not None:
            self._work.chunk_left(chunk)

    @property
    def pending(self) -> int:
        """How many chunks wait for a result."""
        return len(self._work.wanted)

    def close(self) -> None:
        """Cancel everything and stop. Closing the world does it too, and twice is harmless."""
        if self._work in self._world.extensions:
            self._world.check()
            self._world.extensions.remove(self._work)
            self._work.close()


def pipeline_of(world: object) -> Pipeline:
    """The pipeline of a `VoxelWorld` that a game has passed as `world`."""
    pipeline = getattr(world, "_pipeline", None)
    if not isinstance(pipeline, Pipeline):
        raise TypeError(f"world must be a VoxelWorld, not {world!r}")
    pipeline.check()
    return pipeline


def _runner(fn: Any, shape: Any, dtype: DTypeLike) -> Callable[[int, int, snapshots.Handles], list[Any]]:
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


class ChunkWork(Extension):
    """The queue and the lane behind one `ChunkJobs`.

    Attributes:
        wanted: The chunks that are owed a result.
    """

    def __init__(
        self,
        world: Pipeline,
        run: Callable[[snapshots.Handles], list[Any]],
        on_result: Callable[[ChunkResult], object],
        padded: bool,
        automatic: bool,
        category: PoolCategory,
    ) -> None:
        self._world, self._run, self._on_result = world, run, on_result
        self._padded, self._automatic = padded, automatic
        self._queue = RebuildQueue(world.viewers)
        self._lane: Lane[Voxel] = Lane(world.pool, category)
        self._overtaken: set[Chunk] = set()
        self.wanted: set[Chunk] = set()

    @property
    def busy(self) -> bool:
        return any(chunk.arrived or chunk.error is None for chunk in self.wanted)

    def request(self, chunk: Chunk) -> None:
        self.wanted.add(chunk)
        if chunk.coord in self._lane.running:
            self._overtaken.add(chunk)
        else:
            self._enqueue(chunk)

    def chunk_changed(self, chunk: Chunk) -> None:
        if self._automatic or chunk in self.wanted:
            self.request(chunk)

    def chunk_left(self, chunk: Chunk) -> None:
        self.wanted.discard(chunk)
        self._overtaken.discard(chunk)
        self._queue.discard(chunk.coord)
        self._lane.cancel(chunk.coord)

    def close(self) -> None:
        for chunk in list(self.wanted):
            self.chunk_left(chunk)
        self._lane.close()

    def pump(self, budget: Budget) -> None:
        if self.wanted or self._lane.is_active:
            self._lane.pump(budget, lambda: self._dispatch(budget), self._receive)

    def _enqueue(self, chunk: Chunk) -> None:
        if chunk in self.wanted and chunk.arrived and chunk.coord not in self._lane.running:
            self._queue.push(chunk.coord)

    def _dispatch(self, budget: Budget) -> bool:
        world, lane = self._world, self._lane
        coords = self._queue.take(lane.batch_size(budget)) if lane.has_room() else []
        chunks = [world.index.chunks[coord] for coord in coords]
        if self._padded:
            chunks = [chunk for chunk in chunks if not world.chunks.await_neighbours(chunk, self._enqueue)]
        if chunks:
            ready: list[Voxel] = [chunk.coord for chunk in chunks]
            handles = world.voxels.table.neighbourhoods(np.array(ready, np.int64))

            def work(part: slice, lease: object = world.voxels.table.lease()) -> list[Any]:
                return self._run(handles[part])

            lane.submit(ready, chunks, functools.partial(one_by_one_on_failure, len(ready), work))
        return bool(coords)

    def _receive(self, coord: Voxel, chunk: Chunk, result: snapshots.Returned | BaseException) -> None:
        world = self._world
        stale = chunk in self._overtaken
        self._overtaken.discard(chunk)
        if stale or isinstance(result, CancelledError):
            self._enqueue(chunk)
        else:
            self.wanted.remove(chunk)
        if isinstance(result, snapshots.Returned):
            outcome = ChunkResult(chunk.coord, world.chunks.entity(chunk), result.value, stale)
            world.signals.call(self._on_result, outcome)
        elif not isinstance(result, CancelledError):
            world.chunks.report(coord, chunk_error(ChunkError, coord, world.voxels.size, result))
