"""Moves the entities that have a `Body`."""

import esper

from voxelecs import Budget, Navigator, Stage, VoxelSystem, VoxelWorld
from voxelecs.features.physics.bodies import Simulation


class BodySystem(VoxelSystem):
    """Steps all of a world's bodies in compiled calls. Its one step is never put off for the budget."""

    stage = Stage.BODIES

    def has_work(self, world: VoxelWorld) -> bool:
        return bool(world.resources(Simulation))

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        bodies = world.resource(Simulation)
        bodies.refresh()
        if bodies.before_step is None and esper.get_component(Navigator):
            _ = world.navigation  # a world looks for navigators only once it has been asked for them
        for controller in tuple(bodies.controllers):
            controller.steer(budget.dt)
        bodies.step(budget.dt)
        bodies.place_nodes()
        for controller in tuple(bodies.controllers):
            controller.follow(budget.dt)
        bodies.overlaps.announce()
