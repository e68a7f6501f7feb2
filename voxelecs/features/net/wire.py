"""What all messages have in common. docs/protocol.md specifies them."""

from typing import Annotated

import msgspec

from voxelecs.checks import COORDINATE_LIMIT
from voxelecs.errors import VoxelError

Coordinate = Annotated[int, msgspec.Meta(ge=-COORDINATE_LIMIT, le=COORDINATE_LIMIT)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Real = Annotated[float, msgspec.Meta(ge=-COORDINATE_LIMIT, le=COORDINATE_LIMIT)]  # NaN fails these too
Text = Annotated[str, msgspec.Meta(max_length=1024)]
Coord = tuple[Coordinate, Coordinate, Coordinate]
Position = tuple[Real, Real, Real]

encode = msgspec.msgpack.Encoder().encode


class NetworkError(VoxelError):
    """A server could not listen, a join failed or was refused, or a connection has ended."""


class ProtocolError(NetworkError):
    """The other end has sent what the protocol forbids, or what cannot be applied. The connection ends."""


class Message(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    """One WebSocket message: a MessagePack array of the subclass's integer `tag`, and then its fields."""
