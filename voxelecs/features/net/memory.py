"""A transport with no sockets, threads or clock, on which a test decides when each message arrives."""

# The two ends of a link are one class, and use each other's private members.
# ruff: noqa: SLF001

from __future__ import annotations

from voxelecs.features.net.connection import ConnectionLimits
from voxelecs.features.net.queues import (
    FULL,
    LOST,
    STOPPED,
    QueuedConnection,
    QueuedListener,
    printable_reason,
)


class MemoryConnection(QueuedConnection):
    """One end of a link in a `MemoryNetwork`.

    Attributes:
        peer: The other end.
    """

    peer: MemoryConnection

    def __init__(self, address: str, limits: ConnectionLimits, listener: MemoryListener | None) -> None:
        super().__init__(address, limits, listener)
        self._paused = False
        self._unsent_reason: str | None = None  # arrives after everything in `_outbox`

    @property
    def paused(self) -> bool:
        """While True, what is sent to this end stays in transit, and counts as the sender's `unsent`."""
        return self._paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        self._paused = paused
        self._deliver_unless_paused()

    @property
    def in_transit(self) -> int:
        """How many messages are on their way to this end. The peer's `close` counts as one."""
        return len(self.peer._outbox) + (self.peer._unsent_reason is not None)

    def deliver(self, count: int | None = None) -> int:
        """Let `count` messages in transit arrive at this end, or all of them. Returns how many did."""
        delivered = 0
        while delivered != count and self.in_transit and not self._should_pause():
            self.peer._pass_one_to(self)
            delivered += 1
        return delivered

    def cut(self) -> None:
        """Lose the link, with what is in transit in both directions. Both ends notice at once."""
        for end in (self, self.peer):
            end._discard_unsent()
            end._end(LOST)

    def send(self, data: bytes) -> None:
        super().send(data)
        self.peer._deliver_unless_paused()

    def receive(self) -> bytes | None:
        data = super().receive()
        self._deliver_unless_paused()
        return data

    def flush(self) -> None:
        """Do nothing: messages leave when they are sent."""

    def close(self, reason: str) -> None:
        if self.ended is None:
            self._end(reason)
            self._unsent_reason = printable_reason(reason)
            self.peer._deliver_unless_paused()

    def _drop(self, reason: str) -> None:
        self._discard_unsent()
        self.close(reason)

    def _deliver_unless_paused(self) -> None:
        if not self._paused:
            self.deliver()

    def _discard_unsent(self) -> None:
        self._outbox.clear()
        self._bytes_sent = self._bytes_queued
        self._unsent_reason = None

    def _pass_one_to(self, peer: MemoryConnection) -> None:
        if self._outbox:
            data = self._outbox.popleft()
            self._bytes_sent += len(data)
            peer._arrive(data)
        elif (reason := self._unsent_reason) is not None:
            self._unsent_reason = None
            peer._discard_unsent()
            peer._end(reason)


class MemoryListener(QueuedListener):
    """Where clients of a `MemoryNetwork` connect."""

    def __init__(self, address: str, limits: ConnectionLimits, max_connections: int) -> None:
        super().__init__(limits, max_connections)
        self.address = address
        self.is_closed = False

    def flush(self) -> None:
        """Do nothing: messages leave when they are sent."""

    def close(self) -> None:
        self.is_closed = True
        for connection in self._open:
            connection.close(STOPPED)
        self._open.clear()


class MemoryNetwork:
    """A network inside one thread, for tests. Messages arrive at once, unless the receiving end is `paused`.

    It keeps the limits on bytes as real sockets do. It has no clock, so there are no timeouts or rate limits.

    Attributes:
        connections: The client's end of every link, oldest first. Its `peer` is the server's end.
    """

    def __init__(self) -> None:
        self.connections: list[MemoryConnection] = []
        self._listeners: dict[str, MemoryListener] = {}

    def listen(self, limits: ConnectionLimits, max_connections: int) -> MemoryListener:
        """Listen at a new address, such as `memory://1`."""
        listener = MemoryListener(f"memory://{len(self._listeners) + 1}", limits, max_connections)
        self._listeners[listener.address] = listener
        return listener

    def connect(self, url: str, limits: ConnectionLimits) -> MemoryConnection:
        """Connect to a listener's address. If nobody listens there, the connection has already ended."""
        listener = self._listeners.get(url)
        client = MemoryConnection(url, limits, None)
        self.connections.append(client)
        address = f"memory-client-{len(self.connections)}"
        if listener is None or listener.is_closed:
            server = MemoryConnection(address, limits, None)
            client.peer, server.peer = server, client
            server.close(f"could not connect to {url}: nobody listens there")
        else:
            server = MemoryConnection(address, listener.limits, listener)
            client.peer, server.peer = server, client
            if not listener.admit(server):
                server.close(FULL)
        return client
