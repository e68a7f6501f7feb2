"""Runs living blocks."""

from __future__ import annotations

from voxelecs.streaming.budget import Budget
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.systems.base import WorldSystem


class RuleSystem(WorldSystem):
    """Advances the steps of each world whose game has used `world.rules`."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        for extension in world.extensions:
            # Found by name, so that a game with no rules never imports them.
            if (run_rules := getattr(extension, "run_rules", None)) is not None:
                run_rules(budget)
                break
