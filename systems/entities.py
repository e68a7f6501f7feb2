"""Loads and unloads the entities that have a `Persistent`."""

from functools import partial

from voxelecs import Budget, Stage, VoxelSystem, VoxelWorld
from voxelecs.features.entities.loader import EntityLoader
from voxelecs.features.entities.store import EntityStore
from voxelecs.features.entities.unloader import EntityUnloader


class EntitySystem(VoxelSystem):
    """Loads the saved entities of chunks that have arrived, and unloads those of chunks that have gone."""

    stage, defers_worlds = Stage.ENTITIES, True

    def has_work(self, world: VoxelWorld) -> bool:
        for loader in world.resources(EntityLoader):
            return (
                loader.busy or world.resource(EntityUnloader).busy or world.resource(EntityStore).needs_tick
            )
        return False

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        loader, unloader = world.resource(EntityLoader), world.resource(EntityUnloader)
        loader.begin_tick()
        loading = loader.collect, loader.dispatch, partial(loader.create, budget)
        budget.repeat(world.resource(EntityStore).announce, *loading, unloader.search, unloader.unload)
        world.resource(EntityStore).riders.release(loader.is_pending)
