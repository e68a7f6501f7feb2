"""The figures that a world reports: at the end of each tick, and on request."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from voxelecs.streaming.pipeline import Pipeline
from voxelecs.streaming.signals import log
from voxelecs.streaming.stats import FrameStats

_NOTABLE_LOAD = 64  # chunks; a moving viewer finishes a smaller load every few frames


def close(worlds: Sequence[Pipeline], budget_seconds: float, over: bool) -> None:
    """End a tick: complete each world's stats, and log what is worth a line."""
    if over and any(world.settings.log_overruns for world in worlds):
        spent: Counter[str] = Counter()
        for world in worlds:
            spent.update(world.stats.system_ms)
        ((name, most),) = spent.most_common(1)
        log.warning(
            "tick took %.2f ms of %.2f; %s took %.2f", spent.total(), 1000 * budget_seconds, name, most
        )
    for world in worlds:
        stats, plan = world.stats, world.plan
        for lane in world.lanes:
            stats.jobs_in_flight += lane.in_flight
            stats.jobs_completed += lane.completed
            lane.completed = 0
        stats.generation_ms_per_chunk = 1000 * (world.loader.generation.lane.sizer.seconds_per_item or 0.0)
        stats.queue_remaining = world.index.unfinished + plan.to_create
        stats.budget_exceeded = over
        world.last_stats, world.stats = stats, FrameStats()
        if plan.began is not None:
            plan.arrivals += stats.chunks_generated
            if not stats.queue_remaining and not world.meshes.uploads:
                level = (
                    logging.INFO
                    if plan.arrivals >= min(_NOTABLE_LOAD, len(world.index.chunks))
                    else logging.DEBUG
                )
                elapsed = 1000 * (time.perf_counter() - plan.began)
                log.log(
                    level,
                    "loaded %d chunks in %.0f ms with %d workers",
                    plan.arrivals,
                    elapsed,
                    world.pool.threads,
                )
                plan.began = None


def progress(world: Pipeline) -> float:
    """The fraction of the wanted chunks that are done. It falls only when the viewers ask for more."""
    if world.settled:
        return 1.0
    if world.viewers.outdated:
        return 0.0
    plan, total = world.plan, len(world.index.chunks)
    done = total - world.index.unfinished - len(world.meshes.uploads) - len(plan.lowering)
    plan.progress = max(plan.progress, min(done / max(total + plan.to_create, 1), 0.999))
    return plan.progress


def debug_info(world: Pipeline) -> dict[str, Any]:
    """See `VoxelWorld.debug_info`. It looks at every chunk."""
    edit_cache = world.voxels.edit_cache
    current = [chunk.mesh.current for chunk in world.index.listed if chunk.mesh.current is not None]
    voxel_bytes = sum(packed.nbytes for packed in world.voxels.table.chunks.values())
    mesh_bytes = sum(mesh.nbytes for mesh in current)
    return {
        "chunks": len(world.index.chunks),
        "phases": {phase.name: count for phase, count in world.index.phases.items()},
        "queues": queue_sizes(world),
        "jobs_in_flight": sum(lane.in_flight for lane in world.lanes),
        "chunks_in_memory": len(world.voxels.table.chunks),
        "unsaved_chunks": len(edit_cache.saved_chunks) + len(edit_cache.pending),
        "meshes": len(current),
        "triangles": sum(mesh.triangle_count for mesh in current),
        "vertices": sum(mesh.vertex_count for mesh in current),
        "voxel_bytes": voxel_bytes,
        "mesh_bytes": mesh_bytes,
        "bytes": voxel_bytes + mesh_bytes,
    }


def queue_sizes(world: Pipeline) -> dict[str, int]:
    loader, meshes = world.loader, world.meshes
    return {
        "create": world.plan.to_create,
        "unload": len(world.plan.lowering),
        "load": len(loader.disk),
        "generate": len(loader.generation) + len(loader.unsurveyed),
        "mesh": len(meshes.edited) + len(meshes.streaming),
        "swap": len(meshes.built_edits) + len(meshes.built),
        "upload": len(meshes.units) + len(meshes.uploads),
    }
