"""Runs the queue of each `ChunkJobs`."""

from voxelecs import Budget, Stage, VoxelSystem, VoxelWorld
from voxelecs.streaming.chunk_jobs import ChunkJobQueue


class ChunkJobSystem(VoxelSystem):
    """Dispatches and collects the jobs of each `ChunkJobs`."""

    stage, defers_worlds = Stage.CHUNK_JOBS, True

    def has_work(self, world: VoxelWorld) -> bool:
        return any(queue.busy for queue in world.resources(ChunkJobQueue))

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        queues = world.resources(ChunkJobQueue)
        budget.repeat(*[step for queue in queues for step in (queue.collect, queue.dispatch)])
