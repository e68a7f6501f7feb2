"""Finds the culled caves that have come into sight."""

from voxelecs import Budget, ChunkFlag, Phase, Stage, VoxelSystem, VoxelWorld
from voxelecs.features.culling.occlusion import OcclusionCulling

_MIN_AGE, _MAX_AGE = 15, 90  # ticks between sweeps
_EVERY = 5  # an idle tick need not look each time


class CullingSystem(VoxelSystem):
    """Sweeps out from the viewers when one is due, and has the chunks that a sweep reaches meshed."""

    stage, defers_worlds = Stage.CULLING, True

    def has_work(self, world: VoxelWorld) -> bool:
        return any(culling.any_culled for culling in world.resources(OcclusionCulling))

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        culling = world.resource(OcclusionCulling)
        culling.age += 1
        if not culling.in_flight and not len(culling.revealed) and _is_due(culling, budget):
            culling.start_sweep()
        if culling.in_flight or len(culling.revealed):
            budget.repeat(culling.collect, culling.reveal)


def _is_due(culling: OcclusionCulling, budget: Budget) -> bool:
    """A chunk that has not arrived hides nothing, so it pays to wait for a lull in loading."""
    if not budget.blocking and (culling.age < _MIN_AGE or culling.age % _EVERY):
        return False
    chunks = culling.table
    loading = culling.viewers.busy or chunks.count(Phase.WAITING, Phase.GENERATING)
    loading = loading or len(chunks.select(Phase.DIRTY, lacking=ChunkFlag.URGENT))
    overdue = not budget.blocking and (culling.age >= _MAX_AGE or culling.is_outrun())
    return (overdue or not loading) and culling.is_outdated()
