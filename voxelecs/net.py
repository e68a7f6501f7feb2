"""Multiplayer: a `Server` shares a world, and `connect` joins one. Sockets need the `net` extra."""

from voxelecs.components.replicated import Remote, Replicated
from voxelecs.features.net.client import Client
from voxelecs.features.net.edit_sender import Refusal
from voxelecs.features.net.entities.views import ClientEntities, ServerEntities
from voxelecs.features.net.joining import connect
from voxelecs.features.net.limits import Limits
from voxelecs.features.net.memory import MemoryConnection, MemoryNetwork
from voxelecs.features.net.player import Player
from voxelecs.features.net.server import Server
from voxelecs.features.net.wire import NetworkError, ProtocolError

__all__ = [
    "Client",
    "ClientEntities",
    "Limits",
    "MemoryConnection",
    "MemoryNetwork",
    "NetworkError",
    "Player",
    "ProtocolError",
    "Refusal",
    "Remote",
    "Replicated",
    "Server",
    "ServerEntities",
    "connect",
]
