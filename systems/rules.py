"""Runs block updates."""

from voxelecs import Budget, Stage, VoxelSystem, VoxelWorld
from voxelecs.features.block_updates.ticker import BlockTicker


class RuleSystem(VoxelSystem):
    """Advances the clock of each world that has `rules`, and works on the steps that are due."""

    stage = Stage.RULES

    def has_work(self, world: VoxelWorld) -> bool:
        return bool(world.resources(BlockTicker))

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        ticker = world.resource(BlockTicker)
        ticker.advance_clock(budget.dt)
        while ticker.busy and ticker.work() and not budget.spent:
            pass
