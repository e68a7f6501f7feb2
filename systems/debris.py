"""Moves the nodes of pieces after their Bullet bodies, and takes pieces into and out of the grid."""

from voxelecs import Budget, Stage, VoxelSystem, VoxelWorld
from voxelecs.features.debris.simulation import PieceSimulation


class DebrisSystem(VoxelSystem):
    """It runs after `UploadSystem`, so that a piece shows in the tick in which its chunks lose it."""

    stage = Stage.DEBRIS

    def has_work(self, world: VoxelWorld) -> bool:
        return any(pieces.has_work for pieces in world.resources(PieceSimulation))

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        for pieces in world.resources(PieceSimulation):
            pieces.follow_frame()
            pieces.follow_bodies(budget.dt)
            pieces.follow_chunks()
            budget.repeat(pieces.restore, pieces.draw, pieces.solidify_next)
