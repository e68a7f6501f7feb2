"""`Link`: messages over a connection."""

from voxelecs.features.net.connection import Connection
from voxelecs.features.net.wire import Message, encode

_CONGESTED = 2**18  # unsent bytes; with more, an edit's answer would wait too long behind chunks


class Link:
    """Main thread only.

    Attributes:
        bytes_sent: The size of all messages so far, without the transport's framing.
    """

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.bytes_sent = 0

    @property
    def is_congested(self) -> bool:
        """Whether to hold back what can be sent later."""
        return self.connection.unsent > _CONGESTED

    def send(self, message: Message) -> None:
        self.send_bytes(encode(message))

    def send_bytes(self, data: bytes) -> None:
        """Send a message that has been encoded once for many."""
        self.bytes_sent += len(data)
        self.connection.send(data)

    def receive(self) -> bytes | None:
        return self.connection.receive()

    def close(self, reason: str) -> None:
        self.connection.close(reason)
