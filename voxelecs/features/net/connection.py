"""What the server and the client need of a transport. The main thread makes every call.

None blocks but `Listener.close`, for a moment.
"""

import abc
from dataclasses import dataclass


@dataclass(frozen=True)
class ConnectionLimits:
    """What one end allows the other. A transport ends the connection, with a reason, when one is passed.

    Attributes:
        message_bytes: The longest message that it reads.
        unread_bytes: What may have arrived and wait for `receive`, counting some overhead for each message.
        unsent_bytes: What may wait to be sent.
        messages_per_second: The most that may arrive, in bursts of up to ten seconds' worth. With None there
            is no limit, and passing `unread_bytes` pauses reading instead of ending the connection.
        timeout: Seconds for a handshake, and for the answer to a keep-alive ping.
    """

    message_bytes: int
    unread_bytes: int
    unsent_bytes: int
    messages_per_second: float | None
    timeout: float


class Connection(abc.ABC):
    """One end of a reliable, ordered stream of byte strings.

    Attributes:
        address: The other end, for logs and bans.
        ended: None at first, and then why the connection has ended: the reason that either end gave to
            `close`, or what went wrong. What arrived before that can still be received.
    """

    address: str
    ended: str | None = None

    @property
    @abc.abstractmethod
    def unsent(self) -> int:
        """The bytes that `send` has taken and the network has not."""

    @abc.abstractmethod
    def send(self, data: bytes) -> None:
        """Queue a message, to leave by the next `flush`. After the end it does nothing."""

    @abc.abstractmethod
    def receive(self) -> bytes | None:
        """The next message, or None if none has arrived."""

    @abc.abstractmethod
    def flush(self) -> None:
        """Start to send what is queued."""

    @abc.abstractmethod
    def close(self, reason: str) -> None:
        """Set `ended`, send what is queued if that is quick, and tell the other end the reason."""


class Listener(abc.ABC):
    """Where clients connect.

    Attributes:
        address: Its URL.
    """

    address: str

    @abc.abstractmethod
    def accept(self) -> Connection | None:
        """The next new connection, or None."""

    @abc.abstractmethod
    def take_ready(self) -> list[Connection]:
        """The accepted connections that have had a message, or have ended, since the last call."""

    @abc.abstractmethod
    def flush(self) -> None:
        """`Connection.flush` for all its connections, at the cost of one."""

    @abc.abstractmethod
    def close(self) -> None:
        """Stop listening, and close every connection. Those already closed still get to say why."""
