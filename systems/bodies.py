"""Moves the entities that have a `Body`."""

from __future__ import annotations

from voxelecs.streaming.budget import Budget
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.systems.base import WorldSystem


class BodySystem(WorldSystem):
    """Steps all of a world's bodies in one kernel call. Its one step is never put off for the budget."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        for extension in world.extensions:
            # Found by name, so that a game with no bodies never imports their kernels.
            if (move_bodies := getattr(extension, "move_bodies", None)) is not None:
                move_bodies(budget.dt)
                break
