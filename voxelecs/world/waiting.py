"""The calls with which a game waits for a world: `settle` and `ready`."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from concurrent import futures

import numpy as np

import voxelecs
from voxelecs import Interest, JobQueue, OutOfBounds, Resource, Viewers, checks
from voxelecs.checks import VoxelLike
from voxelecs.jobs import AwaitableFuture
from voxelecs.storage.boxes import chunks_in, overlap
from voxelecs.streaming.ready import ReadyBoxes
from voxelecs.streaming.scheduler import Scheduler
from voxelecs.streaming.statistics import Statistics
from voxelecs.systems.schedule import Planner
from voxelecs.voxels.voxel_map import VoxelMap

_LONGEST_WAIT = 0.05  # so that `call_soon` from another thread, and Ctrl-C, are noticed
_SOURCE_WAIT = 0.001
_MAX_READY_CHUNKS = 2**17


class ReadyFuture(AwaitableFuture[None]):
    """Only ticks can finish it, so waiting for it on the main thread ticks."""

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__()
        self._world, self._thread = world, threading.get_ident()

    def result(self, timeout: float | None = None) -> None:
        self._tick_until_done(timeout)
        super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._tick_until_done(timeout)
        return super().exception(timeout)

    def _tick_until_done(self, timeout: float | None) -> None:
        can_tick = not self.done() and threading.get_ident() == self._thread
        if can_tick and not tick_until(self._world, self.done, timeout):
            raise futures.TimeoutError(f"the box was not ready within {timeout} s")


def tick_until(world: voxelecs.VoxelWorld, done: Callable[[], bool], timeout: float | None) -> bool:
    """Tick with no budget, sleeping while jobs run or the pool is full. False if the time ran out."""
    context, scheduler = world.chunks.context, world.resource(Scheduler)
    deadline = math.inf if timeout is None else time.monotonic() + checks.number(timeout, "timeout", 0)
    while True:
        scheduler.tick(0.0, blocking=True)
        if world.closed or done():
            return True
        left = deadline - time.monotonic()
        if left <= 0:
            return False
        queues, pool = context.all_resources(JobQueue), world.pool
        awaits_textures = context.scene is not None and context.scene.blocks_behind
        if awaits_textures or any(queue.in_flight or not pool.has_room(queue.category) for queue in queues):
            pool.wait_for_progress(min(left, _LONGEST_WAIT))
        elif context.editor.voxels.source is not None:  # nothing announces its answers
            time.sleep(_SOURCE_WAIT)


def settle(world: voxelecs.VoxelWorld, timeout: float | None) -> None:
    context, statistics = world.chunks.context, world.resource(Statistics)
    world.resource(Scheduler).refuse_in_tick()
    timeout = None if timeout is None else checks.number(timeout, "timeout", 0)
    context.first_error = None
    world.resource(Planner).left_to_audit = world.resource(Planner).entity_count
    settled = tick_until(world, lambda: world.settled, timeout)
    error, context.first_error = context.first_error, None
    if error is not None:
        raise error
    if not settled:
        queues = {name: size for name, size in statistics.queue_sizes().items() if size}
        busy = dict.fromkeys(type(each).__name__ for each in context.all_resources(Resource) if each.busy)
        raise TimeoutError(
            f"the world did not settle in {timeout} s: {statistics.unfinished} chunks are unfinished, "
            f"{world.stats.jobs_in_flight} jobs are in flight, the queues hold {queues or 'nothing'}, "
            f"and these are busy: {', '.join(busy)}"
        )


def ready(world: voxelecs.VoxelWorld, lo: VoxelLike, hi: VoxelLike, meshes: bool | None) -> ReadyFuture:
    voxels, viewers, asked = world.resource(VoxelMap), world.resource(Viewers), checks.box(lo, hi)
    if meshes is None:
        meshes = not viewers or bool(viewers.with_meshes)
    level = Interest.MESHED if checks.flag(meshes, "meshes") else Interest.ACTIVE
    future = ReadyFuture(world)
    box = overlap(asked, voxels.bounds or asked)
    if box is None and overlap(asked, asked) is not None:
        raise OutOfBounds(voxels.coord_of(asked[0]), f"the box {asked} is outside the bounds {voxels.bounds}")
    if box is None:
        future.set_result(None)
        return future
    coords = list(chunks_in(*box, voxels.shift))
    if len(coords) > _MAX_READY_CHUNKS:
        raise ValueError(f"the box touches {len(coords):,} chunks; ready can load {_MAX_READY_CHUNKS:,}")
    world.resource(ReadyBoxes).add(box, np.array(coords, np.int64), level, future)
    return future
