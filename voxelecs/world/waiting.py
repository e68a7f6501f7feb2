"""The calls with which a game waits for a world: `settle` and `ready`."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable
from concurrent.futures import Future

from voxelecs import checks
from voxelecs.checks import VoxelLike
from voxelecs.errors import OutOfBounds
from voxelecs.streaming import statistics
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.streaming.ready import ReadyBox, ReadyFuture
from voxelecs.streaming.zones import Level
from voxelecs.systems.runner import Runner
from voxelecs.voxels.edits.writes import chunks_in, overlap

_LONGEST_WAIT = 0.05  # so that `call_soon` from another thread, and Ctrl-C, are noticed
_MAX_READY_CHUNKS = 2**17


def tick_until(world: Pipeline, done: Callable[[], bool], timeout: float | None) -> bool:
    """Tick with no budget, sleeping while only workers can progress. False if the time ran out."""
    world.check()
    deadline = math.inf if timeout is None else time.monotonic() + checks.number(timeout, "timeout", 0)
    runner = Runner.of(world.context)
    while True:
        runner.tick(0.0, blocking=True)
        if done() or world.thread is None:
            return True
        left = deadline - time.monotonic()
        if left <= 0:
            return False
        if _waits_for_pool(world):
            world.pool.wait_for_progress(min(left, _LONGEST_WAIT))


def _waits_for_pool(world: Pipeline) -> bool:
    """Whether the world has jobs there, or may be kept out by other users' jobs."""
    return (
        world.last_stats.jobs_in_flight > 0
        or any(extension.busy for extension in world.extensions)
        or not all(world.pool.has_room(lane.category) for lane in world.lanes)
    )


def settle(world: Pipeline, timeout: float | None) -> None:
    world.check()
    Runner.of(world.context).refuse_in_tick()
    timeout = None if timeout is None else checks.number(timeout, "timeout", 0)
    world.first_error = None
    world.plan.suspect()
    settled = tick_until(world, lambda: world.settled, timeout)
    error, world.first_error = world.first_error, None
    if error is not None:
        raise error
    if not settled:
        queues = {name: size for name, size in statistics.queue_sizes(world).items() if size}
        raise TimeoutError(
            f"the world did not settle in {timeout} s: {world.index.unfinished} chunks are unfinished, "
            f"{world.last_stats.jobs_in_flight} jobs are in flight, and the queues hold {queues or 'nothing'}"
        )


def ready(world: Pipeline, lo: VoxelLike, hi: VoxelLike, meshes: bool | None) -> Future[None]:
    world.check()
    voxels, viewers, asked = world.voxels, world.viewers, checks.box(lo, hi)
    if meshes is None:
        meshes = not viewers.viewers or any(viewer.meshes for viewer in viewers.viewers)
    level = Level.MESHED if checks.flag(meshes, "meshes") else Level.ACTIVE
    future = ReadyFuture(functools.partial(tick_until, world))
    box = overlap(asked, voxels.bounds or asked)
    if box is None and overlap(asked, asked) is not None:
        raise OutOfBounds(voxels.coord_of(asked[0]), f"the box {asked} is outside the bounds {voxels.bounds}")
    if box is None:
        future.set_result(None)
        return future
    coords = list(chunks_in(*box, voxels.shift))
    if len(coords) > _MAX_READY_CHUNKS:
        raise ValueError(f"the box touches {len(coords):,} chunks; ready can load {_MAX_READY_CHUNKS:,}")
    viewers.boxes.append(ReadyBox(box, coords, level, future))
    viewers.changed = True
    return future
