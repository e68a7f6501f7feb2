"""Keeps Bullet shapes of the terrain near a game's rigid bodies."""

from __future__ import annotations

from voxelecs.pipeline.pipeline import Pipeline
from voxelecs.pipeline.tick.budget import Budget
from voxelecs.systems.base import WorldSystem


class ColliderSystem(WorldSystem):
    """Builds the cells that bodies have come near, and rebuilds those that edits have changed."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        for extension in world.extensions:
            from voxelecs.play.colliders import Colliders  # a game with none does not import their kernels

            if isinstance(extension, Colliders):
                extension.update(budget)
