"""A game's own messages: dataclasses that travel under the names of their classes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import msgspec

from voxelecs.features.net.payloads import REPORT_AFTER, Name, PayloadTypes
from voxelecs.features.net.wire import Message, NetworkError, ProtocolError, encode

if TYPE_CHECKING:
    from voxelecs.features.net.client_end import ClientEnd
    from voxelecs.features.net.player import Player
    from voxelecs.features.net.server_end import ServerEnd

MAX_TO_SERVER = 2**14  # bytes; checking one is a single step of the server's tick
MAX_TO_CLIENT = 2**18
MAX_HELD, MAX_HELD_BYTES = 4096, 2**22  # of the messages that wait for a client's game to handle them


class ToServer(Message, tag=40):
    name: Name
    fields: Annotated[bytes, msgspec.Meta(max_length=MAX_TO_SERVER)]


class ToClient(Message, tag=41):
    name: Name
    fields: Annotated[bytes, msgspec.Meta(max_length=MAX_TO_CLIENT)]


class _Handlers:
    """The classes that one end sends, and those that it handles."""

    def __init__(self) -> None:
        self.types = PayloadTypes()
        self.by_name: dict[str, tuple[Callable[..., object], ...]] = {}

    def add(self, kind: type, handler: Callable[..., object]) -> None:
        if not callable(handler):
            raise TypeError(f"handler must be callable, not {handler!r}")
        name = self.types.add(kind).name
        if handler not in (others := self.by_name.get(name, ())):
            self.by_name[name] = (*others, handler)

    def encode(self, message: object, most: int) -> tuple[str, bytes]:
        if (known := self.types.by_kind.get(type(message))) is None:
            if not hasattr(type(message), "__dataclass_fields__"):
                raise TypeError(f"message must be an instance of a dataclass, not {message!r}")
            known = self.types.add(type(message))
        return known.name, known.encode(message, most)

    def decode(self, message: ToServer | ToClient) -> Any:
        try:
            return self.types.by_name[message.name].decode(message.fields)
        except ValueError as error:
            raise ProtocolError(f"an invalid {message.name}: {error}") from error


class ServerMessages:
    """What a server's game sends and handles. Main thread only."""

    def __init__(self, server: ServerEnd) -> None:
        self._server, self._handlers = server, _Handlers()
        self.add_handler = self._handlers.add

    def encode(self, message: object) -> bytes:
        """For `Link.send_bytes`."""
        return encode(ToClient(*self._handlers.encode(message, MAX_TO_CLIENT)))

    def receive(self, player: Player, message: ToServer) -> None:
        if message.name not in self._handlers.by_name:
            raise ProtocolError(f"the server has no handler for the message {message.name!r}")
        instance = self._handlers.decode(message)
        for handler in self._handlers.by_name[message.name]:
            self._server.call(handler, player, instance)


class _Held(NamedTuple):
    number: int  # counts arrivals
    time: float
    message: ToClient


class ClientMessages:
    """What a client's game sends and handles. A message is held until it has a handler. Main thread only."""

    def __init__(self, client: ClientEnd) -> None:
        self._client, self._handlers = client, _Handlers()
        self._unhandled: dict[str, list[_Held]] = {}  # by name
        self._ready: deque[_Held] = deque()  # these have a handler now, or came after one that has
        self._unreported: deque[_Held] = deque()  # the first of each name in `_unhandled`
        self._arrivals = self._count = self._bytes = 0

    def add_handler(self, kind: type, handler: Callable[..., object]) -> None:
        self._handlers.add(kind, handler)
        self._ready = deque(sorted([*self._ready, *self._unhandled.pop(kind.__name__, ())]))

    def encode(self, message: object) -> bytes:
        """For `Link.send_bytes`."""
        return encode(ToServer(*self._handlers.encode(message, MAX_TO_SERVER)))

    def receive(self, message: ToClient) -> None:
        has_handler = message.name in self._handlers.by_name
        if has_handler and not self._ready:
            self._deliver(message)
            return
        if has_handler:  # one leaves the queue for each that joins it, so that it does not grow
            self._deliver_oldest()
        if self._count >= MAX_HELD or self._bytes + len(message.fields) > MAX_HELD_BYTES:
            raise ProtocolError(f"too many messages wait for a handler; the last is a {message.name!r}")
        self._arrivals += 1
        self._count, self._bytes = self._count + 1, self._bytes + len(message.fields)
        held = _Held(self._arrivals, self._client.now, message)
        if not has_handler and message.name not in self._unhandled:
            self._unreported.append(held)
        (self._ready if has_handler else self._unhandled.setdefault(message.name, [])).append(held)

    def step(self, most: int) -> int:
        """Deliver held messages, and report those with no handler. Raises `ProtocolError`."""
        count = 0
        while self._ready and count < most:
            self._deliver_oldest()
            count += 1
        while (
            self._unreported and count < most and self._client.now > self._unreported[0].time + REPORT_AFTER
        ):
            count, name = count + 1, self._unreported.popleft().message.name
            if name in self._unhandled:
                problem = f"the server has sent the message {name!r}, which is kept until on_message names it"
                self._client.report(NetworkError(problem))
        return count

    def _deliver_oldest(self) -> None:
        message = self._ready.popleft().message
        self._count, self._bytes = self._count - 1, self._bytes - len(message.fields)
        self._deliver(message)

    def _deliver(self, message: ToClient) -> None:
        instance = self._handlers.decode(message)
        for handler in self._handlers.by_name[message.name]:
            self._client.call(handler, instance)
