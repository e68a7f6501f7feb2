"""Runs the queue of each `ChunkJobs`."""

from __future__ import annotations

import voxelecs
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.chunk_jobs import ChunkJobQueue
from voxelecs.streaming.scheduler import VoxelSystem
from voxelecs.systems.order import Stage


class ChunkJobSystem(VoxelSystem):
    """Dispatches and collects the jobs of each `ChunkJobs`."""

    stage, defers_worlds = Stage.CHUNK_JOBS, True

    def has_work(self, world: voxelecs.VoxelWorld) -> bool:
        return any(queue.busy for queue in world.resources(ChunkJobQueue))

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        queues = world.resources(ChunkJobQueue)
        budget.repeat(*[step for queue in queues for step in (queue.collect, queue.dispatch)])
