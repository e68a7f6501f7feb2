"""Runs the per-chunk jobs of a game's own systems."""

from __future__ import annotations

from voxelecs.streaming.budget import Budget
from voxelecs.streaming.chunk_jobs import ChunkWork
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.systems.base import WorldSystem


class ChunkJobSystem(WorldSystem):
    """Dispatches and collects the jobs of each `ChunkJobs`."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        for extension in tuple(world.extensions):
            if isinstance(extension, ChunkWork):
                extension.pump(budget)
