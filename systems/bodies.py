"""Moves the entities that have a `Body`."""

from __future__ import annotations

from voxelecs.pipeline.pipeline import Pipeline
from voxelecs.pipeline.tick.budget import Budget
from voxelecs.systems.base import WorldSystem


class BodySystem(WorldSystem):
    """Steps all of a world's bodies in one kernel call. Its one step is never put off for the budget."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        if world.extensions:  # a game with no bodies does not even import their kernels
            from voxelecs.play.bodies import Bodies

            if (bodies := world.extension(Bodies)) is not None:
                bodies.advance(budget.dt)
