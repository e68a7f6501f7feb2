"""Runs the servers and clients of `voxelecs.net`."""

from voxelecs import Budget, Stage, VoxelSystem, VoxelWorld
from voxelecs.features.net.chunk_sender import ChunkSender
from voxelecs.features.net.client import Client


class ClientSystem(VoxelSystem):
    """Applies what the server has sent, and asks for the chunks that the viewers want."""

    stage = Stage.CLIENT

    def has_work(self, world: VoxelWorld) -> bool:
        return bool(world.resources(Client))

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        world.resource(Client).run(budget)


class ServerSystem(VoxelSystem):
    """Handles the clients' messages, and sends each client what this tick has changed near it."""

    stage = Stage.SERVER

    def has_work(self, world: VoxelWorld) -> bool:
        return bool(world.resources(ChunkSender))  # each server has one, whatever its own class

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        for sender in world.resources(ChunkSender):
            if not sender.closed:
                sender.server.run(budget)
