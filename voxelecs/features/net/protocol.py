"""Which messages each end may send, and reading them."""

from typing import Any

import msgspec

from voxelecs.features.net import messages as m
from voxelecs.features.net.blocks.messages import BlockMessage
from voxelecs.features.net.entities.messages import Entities, Move, Teleport
from voxelecs.features.net.game_messages import ToClient, ToServer
from voxelecs.features.net.wire import Message, ProtocolError

FromClient = m.Hello | m.Viewpoints | m.Want | m.Release | m.Acknowledge | m.Edit | Move | ToServer
FromServer = (
    m.Welcome
    | m.Generated
    | m.Chunk
    | m.Unavailable
    | m.Writes
    | m.Verdict
    | m.Time
    | BlockMessage
    | Entities
    | Teleport
    | ToClient
)


class _AnyHello(msgspec.Struct, array_like=True):
    """How a `Hello` begins in every version."""

    tag: int
    version: int


_from_client, _from_server = msgspec.msgpack.Decoder(FromClient), msgspec.msgpack.Decoder(FromServer)
_any_hello = msgspec.msgpack.Decoder(_AnyHello)


def read_hello(data: bytes) -> m.Hello:
    """A client's first message. Like the next two, it raises `ProtocolError` for any other bytes."""
    start = _read(_any_hello, data)
    if start.tag == 0 and start.version != m.VERSION:
        raise ProtocolError(f"the server has version {m.VERSION} of the protocol, not {start.version}")
    if not isinstance(hello := read_from_client(data), m.Hello):
        raise ProtocolError(f"the first message must be Hello, not {type(hello).__name__}")
    if not hello.name.isprintable():
        raise ProtocolError("a player's name must be printable text")
    return hello


def read_from_client(data: bytes) -> Message:
    message: Message = _read(_from_client, data)
    return message


def read_from_server(data: bytes) -> Message:
    message: Message = _read(_from_server, data)
    return message


def _read(decoder: msgspec.msgpack.Decoder[Any], data: bytes) -> Any:
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ProtocolError(f"a malformed message: {error}") from None
