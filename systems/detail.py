"""Changes shown chunks between their full and their simplified meshes."""

from __future__ import annotations

import voxelecs
from voxelecs import Budget, VoxelSystem
from voxelecs.streaming.detail import Detail
from voxelecs.systems.order import Stage


class DetailSystem(VoxelSystem):
    """As cameras and viewers move, gives chunks new nodes: simplified beyond `detail_distance`, else full."""

    stage, defers_worlds = Stage.DETAIL, True

    def has_work(self, world: voxelecs.VoxelWorld) -> bool:
        return any(detail.follow() for detail in world.resources(Detail))

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        detail = world.resource(Detail)
        budget.repeat(detail.review)
        detail.run(budget)
