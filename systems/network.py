"""Runs the servers and clients of `voxelecs.net`."""

from voxelecs import Budget, Stage, VoxelSystem, VoxelWorld
from voxelecs.features.net.client_end import ClientEnd
from voxelecs.features.net.server_end import ServerEnd


class ClientSystem(VoxelSystem):
    """Applies what the server has sent, and asks for the chunks that the viewers want."""

    stage = Stage.CLIENT

    def has_work(self, world: VoxelWorld) -> bool:
        return bool(world.resources(ClientEnd))

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        world.resource(ClientEnd).run(budget)


class ServerSystem(VoxelSystem):
    """Handles the clients' messages, and sends each client what this tick has changed near it."""

    stage = Stage.SERVER

    def has_work(self, world: VoxelWorld) -> bool:
        return bool(world.resources(ServerEnd))

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        for server in world.resources(ServerEnd):
            if not server.closed:  # an earlier one's hook may have closed it
                server.run(budget)
