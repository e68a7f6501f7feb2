"""A `Listener` on a TCP port: admitting clients, limiting the sockets that are not in play, and stopping."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections import deque
from concurrent import futures
from ssl import SSLContext
from typing import Any, cast

from websockets.asyncio.server import ServerConnection, serve
from websockets.frames import CloseCode
from websockets.protocol import State

from voxelecs.features.net.connection import ConnectionLimits
from voxelecs.features.net.queues import FULL, STOPPED, QueuedListener
from voxelecs.features.net.socket_connection import SocketConnection
from voxelecs.features.net.websocket import OPTIONS, ServerSocket
from voxelecs.jobs import PoolError, ThreadPoolManager

SPARE_SOCKETS = 128
"""Sockets allowed beyond `max_connections`, for handshakes and for connections that are closing."""

_CLOSE_SECONDS = 0.25  # how long `close` waits for the clients to answer; the loop then waits without it
_POLL_SECONDS, _IDLE_POLLS = 0.004, 8  # the most that this delays a message; enough to last to the next tick
_STALL_SECONDS = 5.0  # how long `close` waits for a loop that some other coroutine holds up


def join_host_and_port(host: str, port: int) -> str:
    """`host:port`, with brackets around an IPv6 address."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class SocketListener(QueuedListener):
    """Serves and owns a bound socket. `Listener`'s methods are the game's, and the others are the loop's.

    Raises:
        PoolError: The pool is closed.
    """

    def __init__(
        self,
        pool: ThreadPoolManager,
        bound: socket.socket,
        address: str,
        tls: SSLContext | None,
        limits: ConnectionLimits,
        max_connections: int,
    ) -> None:
        super().__init__(limits, max_connections)
        self.address = address
        self.tls = tls
        self._pool = pool
        self._loop: asyncio.AbstractEventLoop | None = None
        self._unflushed: set[SocketConnection] = set()
        self._flushed: deque[SocketConnection] = deque()
        self._is_polling = False
        self._sockets: dict[ServerSocket, SocketConnection] = {}  # oldest first
        self._is_closed = False
        self._stopping, self._port_is_free, self._all_closed = (asyncio.Event() for _ in range(3))
        self._job = pool.spawn_async(self._serve, bound)
        self._job.add_done_callback(lambda _: bound.close())  # it may be cancelled before it starts

    def flush(self) -> None:
        if self._unflushed and self._loop is not None:
            self._flushed.extend(self._unflushed)
            self._unflushed.clear()
            if not self._is_polling:
                self._is_polling = True
                with contextlib.suppress(RuntimeError):  # the pool has closed
                    self._loop.call_soon_threadsafe(self._poll, 0)

    def close(self) -> None:
        """Free the port and close every connection, waiting a moment for the clients to answer."""
        if self._is_closed or self._job.done():
            return
        self._is_closed = True
        with contextlib.suppress(PoolError, futures.CancelledError, futures.TimeoutError):
            self._pool.spawn_async(self._stop).result(_STALL_SECONDS)

    def add(self, websocket: ServerSocket) -> None:
        """Count a new socket, and make room for it."""
        address = join_host_and_port(websocket.host, websocket.port)
        connection = SocketConnection(address, self.limits, self, self._unflushed)
        connection.loop = self._loop
        websocket.receiver = self._sockets[websocket] = connection
        if self._stopping.is_set():
            websocket.abort()
        elif len(self._sockets) > self.max_connections + SPARE_SOCKETS:
            self._evict()

    def remove(self, websocket: ServerSocket) -> None:
        """Forget a socket that has closed."""
        self._sockets.pop(websocket, None)
        if self._stopping.is_set() and not self._sockets:
            self._all_closed.set()

    def _poll(self, idle: int) -> None:
        """Write what has been flushed, and look again soon. `idle` counts the looks that found nothing.

        Waking the loop hands it the GIL in mid-tick, so a busy server's loop looks by itself.
        """
        assert self._loop is not None
        idle = 0 if self._flushed else idle + 1
        if idle >= _IDLE_POLLS:
            self._is_polling = False  # before the last look, so that no flush falls between the two
        else:
            self._loop.call_later(_POLL_SECONDS, self._poll, idle)
        for _ in range(len(self._flushed)):
            self._flushed.popleft().pump()

    def _evict(self) -> None:
        """Abort the oldest spare socket of the host that has the most, so that a flood displaces itself."""
        by_host: dict[str, list[ServerSocket]] = {}
        for websocket, connection in self._sockets.items():
            if websocket.state is not State.OPEN or connection.ended is not None:
                by_host.setdefault(websocket.host, []).append(websocket)
        oldest = max(by_host.values(), key=len)[0]
        del self._sockets[oldest]
        oldest.abort()

    def _make_socket(self, *arguments: Any, **options: Any) -> ServerSocket:
        websocket = ServerSocket(*arguments, **options)
        websocket.registry = self
        return websocket

    async def _handle(self, opened: ServerConnection) -> None:
        websocket = cast(ServerSocket, opened)
        connection = cast(SocketConnection, websocket.receiver)
        if not self.admit(connection):
            connection.stop(CloseCode.TRY_AGAIN_LATER, FULL)
        await connection.run(websocket)

    async def _serve(self, bound: socket.socket) -> None:
        self._loop = asyncio.get_running_loop()
        server = await serve(
            self._handle,
            sock=bound,
            create_connection=cast(type[ServerConnection], self._make_socket),
            origins=[None],  # browsers always send an Origin, so no web page can join
            server_header=None,
            open_timeout=self.limits.timeout,
            close_timeout=self.limits.timeout,
            max_size=self.limits.message_bytes,
            **OPTIONS,
        )
        try:
            await self._stopping.wait()
            for connection in self._sockets.values():
                connection.stop(CloseCode.GOING_AWAY, STOPPED)
        finally:  # if the pool is closing instead, each connection's task has been cancelled too
            self._stopping.set()
            server.server.close()
            self._port_is_free.set()
            for websocket in self._sockets:
                if websocket.state is State.CONNECTING:
                    websocket.abort()
            if not self._sockets:
                self._all_closed.set()
            await self._all_closed.wait()

    async def _stop(self) -> None:
        self._stopping.set()
        await self._port_is_free.wait()
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._all_closed.wait(), _CLOSE_SECONDS)
