"""The `websockets` library's connections, changed to hand over each frame as it is parsed.

`recv` and `send` cost a task switch and a system call for each message, and `recv` does not show pings, which
have to be counted. Everything here runs on the asyncio loop.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import socket
import ssl
from typing import Any, Protocol, cast

from websockets.asyncio.client import ClientConnection
from websockets.asyncio.connection import Connection
from websockets.asyncio.server import ServerConnection
from websockets.frames import Frame
from websockets.protocol import SEND_EOF, Event, State

# Parsed between two looks at the limits. A read may hold 256 KiB, which can be 100,000 empty frames.
_SLICE_BYTES = 8192
_HANDSHAKE_BYTES = 32768

logger = logging.getLogger("voxelecs.net")

# The library logs a traceback for each bad handshake, and every message at the debug level.
_library_logger = logging.getLogger("voxelecs.net.websockets")
if _library_logger.level == logging.NOTSET:
    _library_logger.setLevel(logging.CRITICAL)

OPTIONS: dict[str, Any] = {"compression": None, "ping_interval": None, "logger": _library_logger}
"""For `serve` and `connect`. Payloads are packed already, and `SocketConnection` does the keep-alive."""


class Receiver(Protocol):
    """What a `WebSocket` reports to."""

    def on_frame(self, frame: Frame) -> None:
        """A frame of any kind has arrived."""

    def on_read(self, websocket: WebSocket, size: int) -> None:
        """`size` more bytes have been parsed, and their frames reported."""

    def pump(self) -> None:
        """There is room to write again."""


class WebSocket(Connection):
    """What the server's and the client's sockets have in common."""

    receiver: Receiver
    _handshake_bytes = 0

    def data_received(self, data: bytes) -> None:
        for start in range(0, len(data), _SLICE_BYTES):
            if self.is_closing():
                return
            part = data[start : start + _SLICE_BYTES]
            super().data_received(part)
            if self.protocol.state is not State.CONNECTING:
                self.receiver.on_read(self, len(part))
            else:
                self._handshake_bytes += len(part)
                if self._handshake_bytes > _HANDSHAKE_BYTES:
                    self.transport.abort()

    def process_event(self, event: Event) -> None:
        if not isinstance(event, Frame):
            super().process_event(event)
        elif self.protocol.state is State.CONNECTING:  # the client has not waited for the response
            self.transport.abort()
        else:
            self.receiver.on_frame(event)

    def send_data(self) -> None:
        """Write all waiting frames in one system call, as each call has to wait to get the GIL back."""
        protocol, transport = self.protocol, self.transport
        writes = protocol.data_to_send()
        if not writes or self.is_closing():
            return
        transport.write(b"".join(writes))
        if SEND_EOF not in writes:
            return
        if protocol.state is State.CONNECTING:
            transport.close()
        elif transport.can_write_eof():  # TLS cannot, and a full close could lose the reason to a reset
            try:
                transport.write_eof()
            except OSError:
                transport.abort()

    def resume_writing(self) -> None:
        super().resume_writing()
        self.loop.call_soon(self.receiver.pump)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if not self.transport.is_closing():  # Python 3.10 does not mark a lost TLS transport as closed
            self.transport.close()

    def is_closing(self) -> bool:
        """Whether the transport is past use. Python 3.10's TLS transport does not say so when it is lost."""
        return self.transport.is_closing() or self.transport.get_extra_info("socket") is None

    def abort(self) -> None:
        """Close the socket at once."""
        self.transport.abort()


class ClientSocket(WebSocket, ClientConnection):
    """A client's socket."""


class Registry(Protocol):
    """What keeps count of a server's sockets, from before their handshakes."""

    tls: ssl.SSLContext | None

    def add(self, websocket: ServerSocket) -> None:
        """A client has connected. This sets the socket's `receiver`, and may abort it or another."""

    def remove(self, websocket: ServerSocket) -> None:
        """A socket has closed."""


class ServerSocket(WebSocket, ServerConnection):
    """A server's socket. It starts TLS itself, since asyncio neither shows nor limits TLS handshakes.

    Attributes:
        host: The client's IP address.
        port: The client's port.
    """

    registry: Registry
    host: str
    port: int
    _tls_handshake: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._tcp = cast(asyncio.Transport, transport)
        host, self.port = (transport.get_extra_info("peername") or ("unknown", 0))[:2]
        self.host = host.removeprefix("::ffff:")  # an IPv4 client of a dual-stack socket
        # asyncio leaves Nagle's algorithm on for a socket that does not name its protocol, as on Windows.
        with contextlib.suppress(OSError):  # the client may have gone already
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._early_data = b""
        self.registry.add(self)
        if self.registry.tls is None:
            super().connection_made(transport)
        else:
            self._tls_handshake = self.loop.create_task(self._start_tls(self.registry.tls))
            self._tls_handshake.add_done_callback(self._after_tls)

    def data_received(self, data: bytes) -> None:
        if self._tls_handshake is None:
            super().data_received(data)
        else:
            self._early_data += data  # it came with the last bytes of the TLS handshake

    def is_closing(self) -> bool:
        return self._tcp.is_closing() or self.transport.is_closing()

    def eof_received(self) -> None:
        if self._tls_handshake is None:
            super().eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._tls_handshake is None:
            super().connection_lost(exc)
            self.registry.remove(self)
        else:
            self._tls_handshake.cancel()

    def abort(self) -> None:
        self._tcp.abort()
        if self._tls_handshake is not None:
            self._tls_handshake.cancel()

    async def _start_tls(self, context: ssl.SSLContext) -> None:
        if self._tcp.is_closing():
            return
        try:
            transport = await self.loop.start_tls(
                self._tcp, self, context, server_side=True, ssl_handshake_timeout=self.close_timeout
            )
        except OSError as error:
            logger.debug("the TLS handshake with %s failed: %s", self.host, error)
            return
        if transport is not None and not self._tcp.is_closing():
            self._tls_handshake = None
            super().connection_made(transport)
            self.data_received(self._early_data)
            self._early_data = b""

    def _after_tls(self, task: asyncio.Task[None]) -> None:
        if self._tls_handshake is not None:  # it failed or was cancelled
            self._tcp.abort()
            self.registry.remove(self)
