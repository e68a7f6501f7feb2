"""Plans for the entities that have a `Navigator`, and tells the game how they fare."""

from voxelecs import Budget, Stage, VoxelSystem, VoxelWorld
from voxelecs.features.physics.navigation.navigators import Navigators


class NavigationSystem(VoxelSystem):
    """Starts searches, takes in their paths, opens doors, and emits the signals of `world.navigation`.

    The steering itself is part of each step of `BodySystem`, so that it is the same at any frame rate.
    """

    stage = Stage.NAVIGATION

    def has_work(self, world: VoxelWorld) -> bool:
        return bool(world.resources(Navigators))

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        world.resource(Navigators).run(budget)
