"""Loads and unloads the entities that have a `Persistent`."""

from functools import partial

from voxelecs import Budget, Stage, VoxelSystem, VoxelWorld
from voxelecs.features.entities.loader import EntityLoader
from voxelecs.features.entities.store import EntityStore
from voxelecs.features.entities.unloader import EntityUnloader

# Entities in a step, however little time is left; each is some tenths of a millisecond. Many bodies can use
# up the whole budget, and with no such floor they would then pile up behind a travelling viewer.
_LEAST_LOADED, _LEAST_SEARCHED, _LEAST_UNLOADED = 16, 256, 48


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
        budget.repeat(world.resource(EntityStore).announce, loader.collect, loader.dispatch)
        if loader.has_found:
            budget.repeat(partial(loader.create, budget), least=_LEAST_LOADED)
        if unloader.busy:
            budget.repeat(unloader.search, least=_LEAST_SEARCHED)
            budget.repeat(unloader.unload, least=_LEAST_UNLOADED)
        world.resource(EntityStore).riders.release(loader.is_pending)
