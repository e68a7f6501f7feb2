"""`connect`: logs in to a server, takes its blocks, and makes the client's world."""

from __future__ import annotations

import math
import threading
import time
from concurrent import futures
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import esper

from voxelecs import Generator, ThreadPoolManager, add_system, checks, remove_system, tick
from voxelecs.features.net import messages as m
from voxelecs.features.net.blocks.messages import BlockMessage
from voxelecs.features.net.blocks.receiver import BlockReceiver, new_registry
from voxelecs.features.net.client import Client
from voxelecs.features.net.client_end import ClientEnd
from voxelecs.features.net.clock import Clock
from voxelecs.features.net.connection import Connection
from voxelecs.features.net.land import open_world
from voxelecs.features.net.limits import CLIENT_CONNECTION
from voxelecs.features.net.link import Link
from voxelecs.features.net.memory import MemoryNetwork
from voxelecs.features.net.protocol import read_from_server
from voxelecs.features.net.wire import NetworkError, ProtocolError
from voxelecs.generation.generator import as_generator
from voxelecs.jobs import AwaitableFuture

if TYPE_CHECKING:
    from ssl import SSLContext

_WORLD_OPTIONS = (
    "pool", "voxel_size", "view_distance", "far_distance", "budget_ms", "light", "ambient_occlusion", "mesher"
)  # fmt: skip
_SECONDS_A_TICK = 0.003
_WAIT = 0.001


@dataclass(frozen=True)
class _Request:
    """The arguments of `connect`, which are kept for joining again."""

    url: str
    hello: m.Hello
    ssl: SSLContext | None
    generator: Generator | None
    timeout: float
    network: MemoryNetwork | None
    options: dict[str, Any]

    def open(self) -> Connection:
        if self.network is not None:
            return self.network.connect(self.url, CLIENT_CONNECTION)
        from voxelecs.features.net import sockets

        return sockets.connect(self.options["pool"], self.url, self.ssl, CLIENT_CONNECTION)


def connect(
    url: str,
    *,
    name: str = "player",
    password: str = "",
    ssl: SSLContext | None = None,
    generator: Any = None,
    timeout: float = 60,
    network: MemoryNetwork | None = None,
    **options: Any,
) -> futures.Future[Client]:
    """Join a server. The future gives a `Client`, or raises `NetworkError` with the reason.

    It is done as the game ticks. A Panda3D task can `await` it, and its `result()` ticks until it is done.

    Args:
        url: The server's `address`, such as `"ws://localhost:30100"`, or `"wss://..."` for TLS.
        name: The player's name: 1 to 32 printable characters.
        password: Any text for the server's `check_login`. Without TLS it travels unencrypted.
        ssl: An `ssl.SSLContext` for `wss://`. By default, the system's certificates are trusted.
        generator: The game's own generator. If it is the server's, unedited chunks are made here.
        timeout: The seconds that the server may be silent, now or later.
        network: A `MemoryNetwork` to use in place of a socket.
        **options: For the client's `VoxelWorld`: `pool`, `voxel_size`, `view_distance`, `far_distance`,
            `budget_ms`, `light`, `ambient_occlusion` and `mesher`.

    Raises:
        ImportError: If the `net` extra is not installed.
    """
    for label, text, least, most in (
        ("url", url, 1, 2048),
        ("name", name, 1, m.MAX_NAME),
        ("password", password, 0, 1024),
    ):
        if not isinstance(text, str):
            raise TypeError(f"{label} must be a string, not {type(text).__name__}")
        if not (least <= len(text) <= most and text.isprintable()):
            raise ValueError(f"{label} must be {least} to {most} printable characters")
    for option in options.keys() - _WORLD_OPTIONS:
        raise TypeError(f"connect takes no {option!r}; its world's options are {', '.join(_WORLD_OPTIONS)}")
    options["pool"] = options.get("pool") or ThreadPoolManager.shared()
    own = None if generator is None else as_generator(generator)
    hello, seconds = m.Hello(m.VERSION, name, password), checks.positive(timeout, "timeout")
    return Joining(_Request(url, hello, ssl, own, seconds, network, options), None)


class Joining(AwaitableFuture[Client]):
    """A game that has no world yet may not tick, so asking whether this is done also takes it further."""

    def __init__(self, request: _Request, joined: tuple[ClientEnd, Client] | None) -> None:
        super().__init__()
        self._request, self._joined = request, joined
        self._blocks = BlockReceiver(registry := new_registry() if joined is None else joined[0].world.blocks)
        self._registry, self._clock, self._heard_at = registry, Clock(), 0.0
        self._owner = threading.get_ident(), esper.current_world
        self._is_advancing = False
        self._link = Link(request.open())
        self._link.send(request.hello)
        self._link.connection.flush()
        if not isinstance(system := esper.get_processor(JoinSystem), JoinSystem):
            add_system(system := JoinSystem())
        system.joins.append(self)

    def done(self) -> bool:
        if not (super().done() or self._is_advancing) and self._owner == (
            threading.get_ident(),
            esper.current_world,
        ):
            self._advance()
        return super().done()

    def cancel(self) -> bool:
        is_new = not super().done()
        if (is_cancelled := super().cancel()) and is_new:
            self._link.close("the client has given up joining")
            self.set_running_or_notify_cancel()
        return is_cancelled

    def result(self, timeout: float | None = None) -> Client:
        self._tick_until_done(timeout)
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._tick_until_done(timeout)
        return super().exception(timeout)

    def _tick_until_done(self, timeout: float | None) -> None:
        deadline = math.inf if timeout is None else time.monotonic() + checks.number(timeout, "timeout", 0)
        while self._owner[0] == threading.get_ident() and not self.done():
            if self._owner[1] != esper.current_world:
                raise RuntimeError(f"the join belongs to the esper context {self._owner[1]!r}; switch to it")
            if time.monotonic() > deadline:
                raise futures.TimeoutError(f"the join did not finish within {timeout} s")
            tick(0)  # the server may be in this program
            time.sleep(_WAIT)

    def _advance(self) -> None:
        self._is_advancing = True
        try:
            client = self._read()
        except Exception as error:
            self._link.close(
                str(error) if isinstance(error, NetworkError) else "the client has failed to join"
            )
            self.set_exception(error)
        except BaseException:  # Ctrl-C; the message that was being applied is lost
            self.cancel()
            raise
        else:
            if client is not None:
                self.set_result(client)
        finally:
            self._is_advancing = False

    def _read(self) -> Client | None:
        request, deadline = self._request, time.perf_counter() + _SECONDS_A_TICK
        if not request.options["pool"].threads:
            request.options["pool"].run_pending(0.0)
        self._clock.advance(0.0)
        while time.perf_counter() < deadline:
            ended, data = self._link.connection.ended, self._link.receive()
            if data is None:
                if ended is not None:
                    raise NetworkError(ended)
                if self._clock.seconds - self._heard_at > request.timeout:
                    raise NetworkError(f"the server has been silent for {request.timeout:g} s")
                break
            self._heard_at, message = self._clock.seconds, read_from_server(data)
            if isinstance(message, m.Welcome):
                return self._finish(message)
            if not isinstance(message, BlockMessage):
                raise ProtocolError(f"the server has sent {type(message).__name__} before Welcome")
            self._blocks.apply(message)
        return None

    def _finish(self, welcome: m.Welcome) -> Client:
        request = self._request
        if self._joined is None:
            options = dict(request.options)
            asked = checks.number(options.get("view_distance", 256), "view_distance", 0)
            options["view_distance"] = min(
                asked, welcome.allowance.view_distance, 32 * welcome.land.chunk_size
            )
            world = open_world(welcome.land, self._registry, request.generator, options)
            end = ClientEnd(world, welcome.land, request.timeout)
            client: Client = Client(end, lambda: Joining(request, (end, client)))
        else:
            end, client = self._joined
        if welcome.land != end.land:
            raise NetworkError("the server now has another world; net.connect makes a new client for it")
        end.begin(self._link, self._blocks, welcome)
        return client


class JoinSystem(esper.Processor):
    """Takes the joins of its esper context further in each tick. It is there only while there are some."""

    def __init__(self) -> None:
        self.joins: list[Joining] = []

    def process(self, *args: Any, **kwargs: Any) -> None:
        for join in tuple(self.joins):  # a future's callback may begin another
            if join.done():
                self.joins.remove(join)
        if not self.joins:
            remove_system(self)
