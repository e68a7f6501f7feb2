"""`Statistics`: the figures that a world reports, at the end of each tick and on request."""

from __future__ import annotations

import logging
import time
from typing import Any

import voxelecs
from voxelecs.components import Phase
from voxelecs.meshing.detail import held_bytes
from voxelecs.signals import log
from voxelecs.streaming.events import FrameStats
from voxelecs.streaming.flags import ChunkFlag, WorkFlag
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.table import ChunkTable
from voxelecs.streaming.viewers import Viewers

_NOTABLE_LOAD = 64  # chunks; a moving viewer finishes a smaller load every few frames


class Statistics(Resource):
    """Far tiles are in none of the figures."""

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._lifecycle, self._viewers = world.resource(ChunkLifecycle), world.resource(Viewers)
        self._chunks = world.chunks
        self._context.end_tick = self._end_tick
        self._arrivals, self._load_began = 0, 0.0  # of the load under way
        self._best_progress = 0.0  # the highest since the viewers last asked for more
        self._entries_seen = 0  # their `entries_written` then

    @property
    def unfinished(self) -> int:
        return len(self._chunks) - self._chunks.count(Phase.CLEAN, Phase.FAILED)

    def _end_tick(self) -> None:
        """Complete the tick's `FrameStats`, and begin the next."""
        context = self._context
        stats = context.last_stats = context.stats
        context.stats = FrameStats(generation_ms_per_chunk=stats.generation_ms_per_chunk)
        context.had_work = context.has_work
        if not context.has_work:
            return
        stats.jobs_in_flight = sum([table.jobs_in_flight for table in self._lifecycle.tables])
        stats.queue_remaining = self.unfinished + self._viewers.backlog
        context.has_work = any(table.busy or table.jobs_in_flight for table in context.resources[ChunkTable])
        if not self._load_began and (stats.chunks_generated or self._chunks.count(Phase.WAITING)):
            self._load_began = time.perf_counter() - stats.elapsed_ms / 1000
        self._arrivals += stats.chunks_generated
        if self._load_began and not stats.queue_remaining and not self._uploads:
            level = logging.INFO if self._arrivals >= min(_NOTABLE_LOAD, len(self._chunks)) else logging.DEBUG
            ms, workers = 1000 * (time.perf_counter() - self._load_began), self.world.pool.threads
            log.log(level, "loaded %d chunks in %.0f ms with %d workers", self._arrivals, ms, workers)
            self._arrivals, self._load_began = 0, 0.0

    def progress(self) -> float:
        """The fraction of the wanted chunks that are done. It falls only when the viewers ask for more."""
        if self.world.settled:
            return 1.0
        if self._viewers.outdated or self._viewers.to_plan:
            return 0.0
        total, leaving = len(self._chunks), self._chunks.count_flag(ChunkFlag.LEAVING)
        done = (total - self.unfinished - self._uploads - leaving) / max(total + self._viewers.backlog, 1)
        if self._entries_seen != self._viewers.entries_written:
            self._entries_seen, self._best_progress = self._viewers.entries_written, 0.0
        self._best_progress = max(self._best_progress, min(done, 0.999))
        return self._best_progress

    def queue_sizes(self) -> dict[str, int]:
        chunks, tables = self._chunks, self._lifecycle.tables
        to_read = sum(len(table.select(Phase.WAITING, having=WorkFlag.TO_READ)) for table in tables)
        return {
            "create": self._viewers.backlog,
            "unload": chunks.count_flag(ChunkFlag.LEAVING),
            "load": to_read,
            "generate": sum(table.count(Phase.WAITING) for table in tables) - to_read,
            "mesh": chunks.count(Phase.DIRTY),
            "swap": chunks.count(Phase.READY_TO_SWAP),
            "upload": self._uploads,
        }

    def debug_info(self, quick: bool) -> dict[str, Any]:
        """See `VoxelWorld.debug_info`."""
        chunks, voxels = self._chunks, self._lifecycle.voxels
        info = {
            "chunks": len(chunks),
            "phases": {phase.name: chunks.count(phase) for phase in Phase},
            "queues": self.queue_sizes(),
            "jobs_in_flight": sum(table.jobs_in_flight for table in self._lifecycle.tables),
            "chunks_in_memory": len(voxels.resident.chunks),
            "unsaved_chunks": len(voxels.edit_cache.saved_chunks) + len(voxels.edit_cache.pending),
        }
        if quick:
            return info
        meshes = [mesh for mesh in chunks.meshes.tolist() if mesh is not None]
        voxel_bytes = sum(chunk.nbytes for chunk in voxels.resident.chunks.values())
        mesh_bytes = sum(map(held_bytes, meshes))
        return info | {
            "meshes": len(meshes),
            "triangles": sum(mesh.triangle_count for mesh in meshes),
            "vertices": sum(mesh.vertex_count for mesh in meshes),
            "voxel_bytes": voxel_bytes,
            "mesh_bytes": mesh_bytes,
            "bytes": voxel_bytes + mesh_bytes,
        }

    @property
    def _uploads(self) -> int:
        return self._chunks.count_flag(ChunkFlag.TO_UPLOAD)
