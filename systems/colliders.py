"""Keeps Bullet shapes of the terrain near a game's rigid bodies."""

from functools import partial

from voxelecs import Budget, Stage, VoxelSystem, VoxelWorld
from voxelecs.features.physics.terrain_cells import TerrainCells


class ColliderSystem(VoxelSystem):
    """Builds the cells that bodies have come near, and rebuilds those that edits have changed."""

    stage = Stage.COLLIDERS

    def has_work(self, world: VoxelWorld) -> bool:
        return bool(world.resources(TerrainCells))

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        for cells in world.resources(TerrainCells):
            cells.begin_tick()
            budget.repeat(partial(cells.advance, budget))
