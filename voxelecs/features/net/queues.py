"""What the transports share: the queues between the game and the network, their limits, and the reasons.

The game's thread and the network's take no locks. Each counter has one writer, and deques are thread-safe.
"""

import abc
from collections import deque

from voxelecs.features.net.connection import Connection, ConnectionLimits, Listener

MESSAGE_OVERHEAD = 64
"""Bytes counted for each unread message beside its length: about what Python needs to hold it."""

REASON_BYTES = 123
"""What WebSocket allows for the reason in a close frame."""

# Either end may read these, so they say "client" and "server" and never "you".
LOST = "the connection was lost"
FULL = "the server is full"
STOPPED = "the server has stopped"
NO_REASON = "the connection was closed with no reason given"


def printable_reason(reason: str) -> str:
    """Make a reason safe to show and to log, and cut it between characters to fit a close frame."""
    text = "".join(letter if letter.isprintable() else "?" for letter in reason[: REASON_BYTES + 1])
    encoded = text.encode()
    if len(encoded) > REASON_BYTES:
        return encoded[: REASON_BYTES - 3].decode(errors="ignore") + "..."
    return text.strip() or NO_REASON


class QueuedConnection(Connection):
    """A connection's two queues. A subclass moves messages from `_outbox`, and calls `_arrive`."""

    def __init__(self, address: str, limits: ConnectionLimits, listener: "QueuedListener | None") -> None:
        self.address = address
        self.limits = limits
        self.listener = listener
        self.is_listed_as_ready = True  # keeps it out of the listener's `ready` until it is accepted
        self._this_end, self._other_end = ("client", "server") if listener is None else ("server", "client")
        self._inbox: deque[bytes] = deque()
        self._outbox: deque[bytes] = deque()
        self._bytes_queued = self._bytes_read = 0  # written by the game
        self._bytes_sent = self._bytes_arrived = 0  # written by the network

    @property
    def unsent(self) -> int:
        return self._bytes_queued - self._bytes_sent

    @property
    def unread(self) -> int:
        """The bytes that wait for `receive`, with each message's overhead."""
        return self._bytes_arrived - self._bytes_read

    def send(self, data: bytes) -> None:
        if self.ended is not None:
            return
        if self.unsent + len(data) > self.limits.unsent_bytes:
            limit = self.limits.unsent_bytes
            self._drop(f"the {self._other_end} reads too slowly: over {limit} bytes wait to be sent")
            return
        self._bytes_queued += len(data)
        self._outbox.append(data)

    def receive(self) -> bytes | None:
        if not self._inbox:
            return None
        data = self._inbox.popleft()
        self._bytes_read += len(data) + MESSAGE_OVERHEAD
        return data

    @abc.abstractmethod
    def _drop(self, reason: str) -> None:
        """`close` because a limit was passed, without sending what is queued. Any thread may call it."""

    def _should_pause(self) -> bool:
        return self.limits.messages_per_second is None and self.unread > self.limits.unread_bytes

    def _arrive(self, data: bytes) -> None:
        limits, size = self.limits, len(data) + MESSAGE_OVERHEAD
        if self.ended is not None:
            return
        if len(data) > limits.message_bytes:
            self._drop(f"the {self._other_end} sent a message of over {limits.message_bytes} bytes")
        elif limits.messages_per_second is not None and self.unread + size > limits.unread_bytes:
            self._drop(
                f"the {self._other_end} sends faster than the {self._this_end} reads: "
                f"over {limits.unread_bytes} bytes wait to be read"
            )
        else:
            self._bytes_arrived += size
            self._inbox.append(data)
            self._list_as_ready()

    def _end(self, reason: str) -> None:
        """Set `ended`, unless it is set."""
        if self.ended is None:
            self.ended = reason
            self._list_as_ready()

    def _list_as_ready(self) -> None:
        if self.listener is not None and not self.is_listed_as_ready:
            self.is_listed_as_ready = True
            self.listener.ready.append(self)


class QueuedListener(Listener):
    """The queues of new connections and of those with news, which the network fills."""

    def __init__(self, limits: ConnectionLimits, max_connections: int) -> None:
        self.limits = limits
        self.max_connections = max_connections
        self.ready: deque[QueuedConnection] = deque()
        self._new: deque[QueuedConnection] = deque()
        self._open: list[QueuedConnection] = []

    def admit(self, connection: QueuedConnection) -> bool:
        """Queue a new connection for `accept`, or return False if the server is full."""
        self._open = [other for other in self._open if other.ended is None]
        if max(len(self._open), len(self._new)) >= self.max_connections:
            return False
        self._open.append(connection)
        self._new.append(connection)
        return True

    def accept(self) -> Connection | None:
        if not self._new:
            return None
        connection = self._new.popleft()
        connection.is_listed_as_ready = False
        if connection.unread or connection.ended is not None:
            connection.is_listed_as_ready = True
            self.ready.append(connection)
        return connection

    def take_ready(self) -> list[Connection]:
        taken: dict[Connection, None] = {}  # both threads may have listed a connection at the same moment
        for _ in range(len(self.ready)):
            connection = self.ready.popleft()
            connection.is_listed_as_ready = False
            taken[connection] = None
        return list(taken)
