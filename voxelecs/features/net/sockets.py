"""The real transport: WebSockets on the pool's asyncio loop. Importing it needs the `net` extra."""

from __future__ import annotations

import asyncio
import ipaddress
import os
import socket
from typing import Any, cast
from urllib.parse import urlsplit

try:
    from ssl import PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER, SSLCertVerificationError, SSLContext, SSLError
except ImportError as error:  # websockets imports it even for a connection without TLS
    raise ImportError(f"multiplayer needs Python's ssl module: {error}", name="ssl") from error

try:
    from websockets.asyncio import client
    from websockets.exceptions import InvalidStatus, InvalidURI
    from websockets.uri import WebSocketURI, parse_uri
except ImportError as error:
    raise ImportError(
        'multiplayer needs the websockets library: pip install "voxelecs[net]"', name=error.name
    ) from error

from voxelecs.features.net.connection import Connection, ConnectionLimits, Listener
from voxelecs.features.net.queues import printable_reason
from voxelecs.features.net.socket_connection import SocketConnection
from voxelecs.features.net.socket_listener import SocketListener, join_host_and_port
from voxelecs.features.net.websocket import OPTIONS, ClientSocket
from voxelecs.features.net.wire import NetworkError
from voxelecs.jobs import PoolCategory, PoolError, ThreadPoolManager

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(
    pool: ThreadPoolManager,
    host: str,
    port: int,
    ssl: SSLContext | None,
    limits: ConnectionLimits,
    max_connections: int,
) -> Listener:
    """Bind a port, or any free one for 0, and listen on it.

    The host "" or "0.0.0.0" means every IPv4 interface, and "::" every interface. The listener's address
    then names the loopback one.

    Raises:
        NetworkError: The port cannot be bound, or the pool is closed.
    """
    _check_context(ssl)
    if ssl is not None and ssl.protocol == PROTOCOL_TLS_CLIENT:
        raise ValueError("ssl is a client's context; a server needs ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)")
    if not isinstance(host, str):
        raise TypeError(f"host must be a string, not {host!r}")
    if not isinstance(port, int) or not 0 <= port <= 65535:
        raise ValueError(f"port must be a whole number from 0 to 65535, not {port!r}")
    host = host.strip("[]") or "0.0.0.0"
    failure = f"could not listen on {join_host_and_port(host, port)}"
    try:
        family, address = _resolve(host, port)[0]
        is_dual = address[0] == "::" and socket.has_dualstack_ipv6()
        bound = socket.create_server(address, family=family, dualstack_ipv6=is_dual)
    except (OSError, UnicodeError) as error:
        raise NetworkError(f"{failure}: {_describe(error)}") from error
    place = join_host_and_port(_LOOPBACK_FOR.get(address[0], host), bound.getsockname()[1])
    url = f"ws://{place}" if ssl is None else f"wss://{place}"
    try:
        return SocketListener(pool, bound, url, ssl, limits, max_connections)
    except PoolError as error:
        bound.close()
        raise NetworkError(f"{failure}: {error}") from error


def connect(
    pool: ThreadPoolManager, url: str, ssl: SSLContext | None, limits: ConnectionLimits
) -> Connection:
    """Start to connect, and return at once. Messages queue until it is open, and a failure sets `ended`.

    A `wss://` URL with no `ssl` trusts the system's certificates. It uses no proxy, and follows no redirect
    to another host or port.

    Raises:
        ValueError: The URL is malformed, or is `ws://` although `ssl` is given.
    """
    _check_context(ssl)
    if ssl is not None and ssl.protocol == PROTOCOL_TLS_SERVER:
        raise ValueError("ssl is a server's context; a client needs ssl.create_default_context()")
    uri = _parse(url)
    if ssl is not None and not uri.secure:
        raise ValueError(f"ssl needs a wss:// URL, not {url!r}")
    connection = SocketConnection(url, limits, None, set())
    try:
        job = pool.spawn_async(_connect_and_run, pool, connection, uri, ssl)
    except PoolError:
        connection.stop_with_pool()
    else:
        job.add_done_callback(lambda _: connection.stop_with_pool())  # it may be cancelled before it opens
    return connection


async def _connect_and_run(
    pool: ThreadPoolManager, connection: SocketConnection, uri: WebSocketURI, ssl: SSLContext | None
) -> None:
    connection.loop = asyncio.get_running_loop()
    try:
        websocket = await _open(pool, connection, uri, ssl)
    except Exception as error:  # the library raises many kinds, depending on what the server has sent
        if isinstance(error, (asyncio.TimeoutError, TimeoutError)):
            cause = f"no answer in {connection.limits.timeout:g} s"
        else:
            cause = _describe(error)
        connection.fail_to_open(f"could not connect to {connection.address}: {cause}")
    else:
        await connection.run(websocket)


async def _open(
    pool: ThreadPoolManager, connection: SocketConnection, uri: WebSocketURI, ssl: SSLContext | None
) -> ClientSocket:
    """Try each of the host's addresses in turn."""

    def make_socket(*arguments: Any, **options: Any) -> ClientSocket:
        websocket = ClientSocket(*arguments, **options)
        websocket.receiver = connection
        return websocket

    async def open_at(host: str) -> ClientSocket:
        tls: dict[str, Any] = {"ssl": ssl or True, "server_hostname": uri.host} if uri.secure else {}
        websocket = await client.connect(
            connection.address,
            host=host,  # with these two, no redirect can lead elsewhere
            port=uri.port,
            proxy=None,
            create_connection=cast(type[ClientSocket], make_socket),
            user_agent_header=None,
            open_timeout=connection.limits.timeout,
            max_size=connection.limits.message_bytes,
            **tls,
            **OPTIONS,
        )
        return cast(ClientSocket, websocket)

    try:
        ipaddress.ip_address(uri.host)
    except ValueError:  # asyncio would look the name up on a thread of its own, outside the pool
        found = await pool.spawn_unlimited(PoolCategory.NETWORK, _resolve, uri.host, uri.port)
        hosts = [address[0] for _, address in found]
    else:
        hosts = [uri.host]
    for host in hosts[:-1]:
        try:
            return await open_at(host)
        except SSLError:
            raise
        except (OSError, asyncio.TimeoutError):
            continue
    return await open_at(hosts[-1])


def _resolve(host: str, port: int) -> list[tuple[socket.AddressFamily, Any]]:
    """A host's socket addresses, with IPv4 first, so that both ends take "localhost" for the same one."""
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return sorted(((entry[0], entry[4]) for entry in found), key=lambda pair: pair[0] != socket.AF_INET)


def _parse(url: str) -> WebSocketURI:
    if not isinstance(url, str):
        raise TypeError(f"url must be a string, not {url!r}")
    try:
        if not url.isprintable() or " " in url:
            raise ValueError("it holds a space or a control character")
        if urlsplit(url).port == 0:
            raise ValueError("the port is 0")
        return parse_uri(url)
    except (InvalidURI, ValueError) as error:
        cause = error.msg if isinstance(error, InvalidURI) else error
        raise ValueError(f"{url!r} is not a URL like ws://host:port or wss://host:port: {cause}") from None


def _check_context(ssl: object) -> None:
    if ssl is not None and not isinstance(ssl, SSLContext):
        raise TypeError(f"ssl must be an ssl.SSLContext or None, not {ssl!r}")


def _describe(error: Exception) -> str:
    """Why a socket could not be bound or opened, in plain words."""
    if isinstance(error, SSLCertVerificationError):
        return f"the server's certificate is not trusted: {error.verify_message}"
    if isinstance(error, SSLError):
        return f"the TLS handshake failed ({error.reason}); a server without TLS needs ws://"
    if isinstance(error, (socket.gaierror, UnicodeError)):
        return "the host's name was not found"
    if isinstance(error, ConnectionRefusedError):
        return "nobody listens there"
    if isinstance(error, ConnectionError):
        return "the server closed the connection in the handshake; check whether it needs ws:// or wss://"
    if isinstance(error, OSError):
        return os.strerror(error.errno) if error.errno and os.name == "posix" else str(error)
    if isinstance(error, InvalidStatus):
        return f"the server answered with HTTP status {error.response.status_code}"
    if isinstance(error, PoolError):
        return str(error)
    return (
        f"the WebSocket handshake failed ({printable_reason(str(error))}); "
        "check the port, and whether the server needs wss://"
    )
