"""Runs the queue of each `ChunkJobs`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from voxelecs.streaming.budget import Budget
from voxelecs.streaming.chunk_jobs import ChunkJobQueue
from voxelecs.streaming.scheduler import VoxelSystem
from voxelecs.systems.order import Stage

if TYPE_CHECKING:
    from voxelecs.world import VoxelWorld


class ChunkJobSystem(VoxelSystem):
    """Dispatches and collects the jobs of each `ChunkJobs`."""

    stage, skips_worlds = Stage.CHUNK_JOBS, True

    def has_work(self, world: VoxelWorld) -> bool:
        return any(queue.busy for queue in world.resources(ChunkJobQueue))

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        queues = world.resources(ChunkJobQueue)
        budget.repeat(*[step for queue in queues for step in (queue.collect, queue.dispatch)])
