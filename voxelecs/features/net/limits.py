"""`Limits`: what a server allows each client."""

import dataclasses
from dataclasses import dataclass

from voxelecs import checks
from voxelecs.features.net.connection import ConnectionLimits

BURST_SECONDS = 5  # a client may use this much of a rate at once
MAX_EDIT_BYTES = 2**24
_SERVER_MESSAGE_BYTES = 2**24  # a chunk with 8 MiB of voxel data fits
_TRANSPORT_TIMEOUT = 20.0

# What a client allows a server.
CLIENT_CONNECTION = ConnectionLimits(_SERVER_MESSAGE_BYTES, 2**25, 2**26, None, _TRANSPORT_TIMEOUT)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a server allows each client. Distances are in voxels.

    Attributes:
        players: How many may be connected.
        viewers: How many of a client's viewers, and boxes of `world.ready`, get chunks.
        view_distance: How far each gets them: at most 32 chunks.
        simulation_distance: How far from each the server loads chunks itself, so that block updates and saved
            entities run there.
        held_chunks: How many chunks a client may hold.
        unacknowledged_chunks: How many chunks' voxels may be on their way to it.
        entity_distance: How far from each viewer it gets replicated entities.
        entities_per_client: How many of those it gets, players and then the nearest first: at most 4,096.
        edit_volume: The voxels that one edit may cover.
        edit_writes: The boxes, lists of points and data values of one edit, counted once in each chunk.
        edit_bytes: What one edit may unpack to: 2 for a voxel of an array, 14 for a point, and its data. Its
            data and block names, as JSON, may take a sixteenth of this, or 16 KiB if that is more.
        writes_per_second: The rate of those writes, in bursts of up to five seconds' worth.
        voxels_per_second: Likewise, of those voxels.
        data_bytes_per_second: Likewise, of what its edits add to voxel data: the JSON, and 64 for a value.
        chunk_data_bytes: The voxel data, counted alike, up to which clients may fill a chunk: at most 4 MiB.
        messages_per_second: A client that sends more, for long, is dropped.
        unsent_bytes: So is one that leaves this much unread.
        login_timeout: And one that has not logged in after so many seconds.
        timeout: And one whose game has not ticked for so many.

    Raises:
        TypeError, ValueError: Unless each is a positive number.
    """

    players: int = 128
    viewers: int = 4
    view_distance: float = 256
    simulation_distance: float = 128
    held_chunks: int = 2**16
    unacknowledged_chunks: int = 64
    entity_distance: float = 96
    entities_per_client: int = 4096
    edit_volume: int = 2**16
    edit_writes: int = 64
    edit_bytes: int = 2**18
    writes_per_second: float = 200
    voxels_per_second: float = 2**17
    data_bytes_per_second: float = 2**14
    chunk_data_bytes: int = 2**20
    messages_per_second: float = 1000
    unsent_bytes: int = 2**25
    login_timeout: float = 10
    timeout: float = 120

    def __post_init__(self) -> None:
        highest = {"viewers": 64, "entities_per_client": 4096, "edit_bytes": MAX_EDIT_BYTES}
        highest["chunk_data_bytes"] = 2**22  # with twice as much, a chunk could not be sent
        for field in dataclasses.fields(self):
            value, name = getattr(self, field.name), field.name
            if field.type is int:
                value = checks.integer(value, name, 1, highest.get(name, 2**40))
            else:
                value = min(checks.positive(value, name), 2.0**30)
            object.__setattr__(self, name, value)


def for_connections(limits: Limits) -> ConnectionLimits:
    """The part that the transport keeps."""
    longest = max(limits.edit_bytes * 9 // 8, 2**18)  # what does not compress grows a little
    rate = limits.messages_per_second
    return ConnectionLimits(longest, 2**22 + 2 * longest, limits.unsent_bytes, rate, _TRANSPORT_TIMEOUT)
