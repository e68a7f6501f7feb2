"""`Client`: a connection to a server, with a world that follows the server's."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from voxelecs import Sky, UsageError
from voxelecs.checks import Point
from voxelecs.features.net.client_end import ClientEnd
from voxelecs.features.net.entities.views import ClientEntities
from voxelecs.features.net.wire import NetworkError, ProtocolError

_T = TypeVar("_T")


class Client:
    """A connection to a server, with a world that follows the server's. `connect` makes it.

    It works in the world's tick. It is a context manager, which closes it.

    Attributes:
        world: Its `VoxelWorld`. Chunks arrive around its viewers, and its edits go to the server.
        entities: The replicated entities in its range, and the other players: see `ClientEntities`.
        on_teleport: The new position, when the server has moved its player or has put it back.
        on_refused: A `Refusal` for each of its edits that is taken back. With no handler, that is logged.
        on_disconnect: The `reason`, when the connection ends other than by `disconnect` or `close`.
    """

    def __init__(self, end: ClientEnd, rejoin: Callable[[], Future[Client]]) -> None:
        self._end, self._rejoin, self.world, self.entities = end, rejoin, end.world, ClientEntities(end)
        self.on_refused, self.on_disconnect = end.on_refused, end.on_disconnect
        self.on_teleport = end.movement.on_teleport

    @property
    def id(self) -> int:
        """The `Player.id` that the server has given it."""
        return self._end.id

    @property
    def spawn(self) -> Point:
        """Where the server starts it. `world.spawn_point()` gives the same."""
        return self._end.spawn

    @property
    def reason(self) -> str | None:
        """None while it is connected, and then why the connection has ended."""
        return self._end.reason

    @property
    def connected(self) -> bool:
        """Whether the connection is open, as far as the last tick knew."""
        return self._end.reason is None

    @property
    def unanswered_edits(self) -> int:
        """How many of its edits the server has yet to accept or refuse."""
        return len(self._end.chunks.edits) + self._end.chunks.records_waiting

    @property
    def sky(self) -> Sky:
        """The server's time of day. It is `world.sky`, once the world is attached."""
        return self._end.day.sky

    @property
    def entity(self) -> int | None:
        """The esper entity with its own player's replicated components. None while it is not connected."""
        return self._end.entities.own_entity

    def replicate(self, kind: type[_T], name: str | None = None) -> type[_T]:
        """Take a class of component that `Server.replicate` has under the same name. It returns the class.

        Entities that have already arrived get it at once.
        """
        self._end.check()
        with self._end.in_esper_context():
            try:
                self._end.entities.add_type(kind, name)
            except ProtocolError as error:
                self._end.fail(error)
        return kind

    def follow(self, target: Any) -> None:
        """Choose what it reports as its player's place, and what a teleport moves.

        Args:
            target: A NodePath, or anything with a `position` and perhaps a `heading`, such as a `Body`. With
                None, as at first, it is the world's `FirstPerson`, or else its first viewer.
        """
        self._end.movement.follow(target)

    def on_message(self, kind: type[_T], handler: Callable[[_T], object]) -> None:
        """Call `handler(message)` in the tick for each message of a dataclass, also those that have come."""
        self._end.messages.add_handler(kind, handler)

    def send(self, message: object) -> None:
        """Send the server an instance of a dataclass, for `Server.on_message`.

        Raises:
            TypeError: If a value does not fit its annotation.
            ValueError: If it takes over 16 KiB, or is nested over 32 deep.
            NetworkError: If the connection has ended.
        """
        self._end.check()
        data = self._end.messages.encode(message)
        if not self.connected:
            raise NetworkError(
                f"the message was not sent, since the connection has ended: {self._end.reason}"
            )
        self._end.chunks.edits.send_after_edits(data)

    def disconnect(self) -> None:
        """Send the last edits, and leave. The world stays open, and gets no more chunks."""
        self._end.disconnect()

    def reconnect(self) -> Future[Client]:
        """Join again, and keep the world. The future is like that of `connect`, and gives this client.

        Every chunk in memory is brought up to date. It fails if the server now has another world.
        """
        self._end.check()
        if self.connected:
            raise UsageError("the client is connected")
        if self._end.rejoining is None or self._end.rejoining.done():
            self._end.rejoining = self._rejoin()
        return self._end.rejoining

    def close(self) -> None:
        """Disconnect, and close the world. Closing the world does the same. Twice is harmless."""
        self.disconnect()
        self.world.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
