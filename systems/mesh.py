"""Step 4: builds meshes, with their light."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.components import Phase
from voxelecs.errors import MeshingFailed
from voxelecs.meshing.batch import mesh_batch
from voxelecs.meshing.mesh import Mesh
from voxelecs.storage.chunk_map import Lease
from voxelecs.storage.planes import LAST_ID
from voxelecs.streaming import triage
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.index import Chunk
from voxelecs.streaming.lane import one_by_one_on_failure
from voxelecs.streaming.meshes import MAX_IN_TICK
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.streaming.rebuild_queue import RebuildQueue
from voxelecs.systems.base import WorldSystem
from voxelecs.systems.dirty import mark_edits
from voxelecs.voxels.voxel_map import chunk_error

_FEW_TOUCHES = 16
_TRIAGED_AT_ONCE = 8
_MAX_UNITS, _MAX_UPLOADS = 64, 512

_Ready = tuple[Chunk, NDArray[np.int64], bytes]  # with its neighbourhood's handles and its sky openings


class MeshSystem(WorldSystem):
    """Dispatches and collects mesh jobs for chunks whose neighbours are there. Edits go first."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        meshes = world.meshes
        if world.marking is None and world.dirty.touched:
            _mark_late_edits(world, budget)
        if world.marking is not None:
            meshes.lane.collect(budget, functools.partial(_receive, world))
            return
        meshes.dispatch_waited = False
        if meshes.reshaped:
            meshes.lane.collect(budget, functools.partial(_receive, world))
            _mesh_in_tick(world, budget)
        if meshes.lane.is_active or len(meshes.edited) or len(meshes.streaming):
            meshes.lane.pump(
                budget, lambda: _dispatch_both(world, budget), functools.partial(_receive, world)
            )


def _mark_late_edits(world: Pipeline, budget: Budget) -> None:
    """The game has edited since step 1. A job that saw that unmarked would show half of it, in stale light.

    A large edit may take this turn to mark, but never two running: then no job would ever start.
    """
    if len(world.dirty.touched) <= _FEW_TOUCHES:
        mark_edits(world, Budget())
    elif not world.meshes.dispatch_waited:
        world.meshes.dispatch_waited = True
        mark_edits(world, budget)


def _mesh_in_tick(world: Pipeline, budget: Budget) -> None:
    """Mesh a small edit here and now, as far as the budget goes: a worker must finish its batch first.

    What is left goes to the pool as well, and is taken back in the next tick if no worker has done it.
    """
    meshes = world.meshes
    chunks = [c for c in dict.fromkeys(meshes.reshaped) if c.shown and c.pending_version < c.version.data]
    meshes.reshaped = []
    if not world.settings.may_mesh_in_tick or len(chunks) > MAX_IN_TICK or len(meshes.units) > _MAX_UNITS:
        return
    for chunk in chunks:
        if chunk.state.phase is Phase.READY_TO_SWAP:  # with an older mesh, which must be swapped first
            meshes.reshaped.append(chunk)
        elif meshes.seconds_in_tick > 2 * budget.left_in_tick:  # a step may overrun, by half of itself
            meshes.seconds_in_tick *= 0.99  # so that slow runs do not rule it out for good
            meshes.reshaped.append(chunk)
        elif chunk.state.phase in (Phase.DIRTY, Phase.MESHING):
            meshes.redo(chunk)
            _mesh_now(world, chunk)


def _mesh_now(world: Pipeline, chunk: Chunk) -> None:
    lease = world.voxels.table.lease()
    if ready := _triage(world, [chunk], Budget()):
        start, usual = perf_counter(), world.meshes.seconds_in_tick
        (result,) = _job(world, ready, lease)()
        world.meshes.seconds_in_tick += 0.3 * (min(perf_counter() - start, 3 * usual) - usual)
        _receive(world, chunk.coord, chunk.version.data, result)


def _dispatch_both(world: Pipeline, budget: Budget) -> bool:
    """A batch of each kind, so that endless edits cannot starve streaming."""
    meshes = world.meshes
    edited = len(meshes.units) <= _MAX_UNITS and _dispatch(world, meshes.edited, budget, True)
    return (
        len(meshes.uploads) <= _MAX_UPLOADS and _dispatch(world, meshes.streaming, budget, False)
    ) or edited


def _dispatch(world: Pipeline, queue: RebuildQueue, budget: Budget, urgent: bool) -> bool:
    lane = world.meshes.lane
    if not len(queue) or not lane.has_room(urgent):
        return False
    size, lease = lane.batch_size(budget), world.voxels.table.lease()
    ready: list[_Ready] = []
    took = False
    while coords := queue.take(min(size - len(ready), _TRIAGED_AT_ONCE)):
        took = True
        ready += _triage(world, [world.index.chunks[coord] for coord in coords], budget)
        if budget.spent:
            break
    if ready:
        chunks = [chunk for chunk, _, _ in ready]
        lane.submit(
            [c.coord for c in chunks], [c.version.data for c in chunks], _job(world, ready, lease), urgent
        )
    return took


def _triage(world: Pipeline, chunks: list[Chunk], budget: Budget) -> list[_Ready]:
    """Of some dirty chunks, finish those with no face, have those wait that must, and return the rest."""
    table, tables, meshes = world.voxels.table, world.voxels.blocks.tables, world.meshes
    handles = table.neighbourhoods(np.array([chunk.coord for chunk in chunks], np.int64))
    verdicts = np.empty(len(chunks), np.int64)
    triage.triage(handles, table.size, tables.flags, tables.kind, verdicts)
    ready = []
    for row, (chunk, verdict) in enumerate(zip(chunks, verdicts.tolist(), strict=True)):
        if row and budget.spent:  # reading the sky for one chunk is step enough
            meshes.enqueue(chunk)
            continue
        meshes.dequeue(chunk)  # an old wait of its own may end, and queue it again, while the sky is read
        lacking = verdict & triage.LACKS_NEIGHBOURS
        is_rock = lacking and handles[row, 13] <= LAST_ID  # deep down: not worth loading neighbours for
        if is_rock and _is_deferred(world, chunk, handles[row]):
            continue
        if lacking and world.chunks.await_neighbours(chunk, meshes.enqueue):
            continue
        if not verdict & triage.EXPOSED:
            meshes.offer(chunk, None, chunk.version.data)
            continue
        if _is_deferred(world, chunk, handles[row]):
            continue
        absent: list[Voxel] = []
        openings = b"" if world.sky is None else world.sky.openings(chunk, absent)
        if absent:
            world.loader.wait_for(absent, functools.partial(meshes.enqueue, chunk))
        else:
            meshes.dequeue(chunk)
            world.index.set_phase(chunk, Phase.MESHING)
            ready.append((chunk, handles[row], openings))
    return ready


def _is_deferred(world: Pipeline, chunk: Chunk, handles: NDArray[np.int64]) -> bool:
    if not chunk.shown and chunk.mesh.current is None:
        for extension in world.extensions:
            if extension.defers(chunk, handles):
                return True
    return False


def _job(world: Pipeline, ready: list[_Ready], lease: Lease) -> Callable[[], Sequence[Any]]:
    """The work for a batch, over inputs that cannot change under it.

    The lease must be older than the handles: reading the sky in `_triage` can unload a neighbour.
    """
    table, tables, settings = world.voxels.table, world.voxels.blocks.tables, world.settings
    handles = np.array([row for _, row, _ in ready])
    coords, openings = [chunk.coord for chunk, _, _ in ready], [opening for _, _, opening in ready]
    sky = None if world.sky is None else world.sky.geometry.batch(coords, openings)
    mesh = functools.partial(mesh_batch, ambient_occlusion=settings.ambient_occlusion, mesher=settings.mesher)

    def work(part: slice, lease: Lease = lease) -> list[Mesh | None]:
        lit = sky._replace(coords=sky.coords[part], openings=sky.openings[part]) if sky else None
        return mesh(handles[part], table.size, tables, sky=lit)

    return functools.partial(one_by_one_on_failure, len(ready), work)


def _receive(world: Pipeline, coord: Voxel, version: int, result: Mesh | BaseException | None) -> None:
    chunk = world.index.chunks[coord]
    if isinstance(result, CancelledError):
        world.meshes.redo(chunk)
    elif isinstance(result, BaseException):
        world.chunks.fail(coord, chunk_error(MeshingFailed, coord, world.voxels.size, result))
        if chunk.version.data > version:  # edited since, which is a reason to try again
            world.chunks.retry(coord)
    else:
        world.stats.chunks_rebuilt += 1
        world.stats.triangles += 0 if result is None else result.triangle_count
        world.meshes.offer(chunk, result, version)
