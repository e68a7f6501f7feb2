"""Moves the entities that have a `Body`."""

from voxelecs import Budget, Stage, VoxelSystem, VoxelWorld
from voxelecs.features.physics.bodies import Simulation


class BodySystem(VoxelSystem):
    """Steps all of a world's bodies in compiled calls. Its one step is never put off for the budget."""

    stage = Stage.BODIES

    def has_work(self, world: VoxelWorld) -> bool:
        return bool(world.resources(Simulation))

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        bodies = world.resource(Simulation)
        bodies.refresh()
        for controller in tuple(bodies.controllers):
            controller.steer(budget.dt)
        bodies.step(budget.dt)
        bodies.place_nodes()
        for controller in tuple(bodies.controllers):
            controller.follow(budget.dt)
        bodies.overlaps.announce()
