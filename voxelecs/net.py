"""Multiplayer: a `Server` shares a world, and `connect` joins one. Sockets need the `net` extra."""

from voxelecs.components.replicated import Remote as Remote
from voxelecs.components.replicated import Replicated as Replicated
from voxelecs.features.net.client import Client as Client
from voxelecs.features.net.edit_sender import Refusal as Refusal
from voxelecs.features.net.entities.client_entities import ClientEntities as ClientEntities
from voxelecs.features.net.entities.server_entities import ServerEntities as ServerEntities
from voxelecs.features.net.joining import connect as connect
from voxelecs.features.net.limits import Limits as Limits
from voxelecs.features.net.memory import MemoryNetwork as MemoryNetwork
from voxelecs.features.net.player import Player as Player
from voxelecs.features.net.server import Server as Server
from voxelecs.features.net.wire import NetworkError as NetworkError
from voxelecs.features.net.wire import ProtocolError as ProtocolError
