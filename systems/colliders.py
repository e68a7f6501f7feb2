"""Keeps Bullet shapes of the terrain near a game's rigid bodies."""

from __future__ import annotations

from voxelecs.streaming.budget import Budget
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.systems.base import WorldSystem


class ColliderSystem(WorldSystem):
    """Builds the cells that bodies have come near, and rebuilds those that edits have changed."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        for extension in world.extensions:
            # Found by name, so that a game with no colliders never imports their kernels.
            if (build_colliders := getattr(extension, "build_colliders", None)) is not None:
                build_colliders(budget)
