"""`Server`: shares a world with the clients that connect to it."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from voxelecs import EditRecord, RawVoxels, Sky, VoxelWorld, checks, tick
from voxelecs.checks import Point, PointLike
from voxelecs.errors import ChunkError, StorageError, VoxelError
from voxelecs.features.net.connection import Listener
from voxelecs.features.net.entities.views import ServerEntities
from voxelecs.features.net.land import describe
from voxelecs.features.net.limits import Limits, for_connections
from voxelecs.features.net.memory import MemoryNetwork
from voxelecs.features.net.player import Answer, LoginAnswer, Player
from voxelecs.features.net.server_end import ServerEnd
from voxelecs.interrupts import uninterrupted

if TYPE_CHECKING:
    from ssl import SSLContext

log = logging.getLogger("voxelecs.net")

_T = TypeVar("_T")

_SHORTEST_REST = 0.003  # seconds between ticks, in which the sockets and the workers have the GIL
_SPARE_CONNECTIONS = 32  # beyond the players, for logins under way


class Server:
    """Shares a world with the clients that connect to it. It works in the world's tick.

    It is a context manager, which closes it.

    Args:
        world: The world. It needs no viewer and no window.
        host: The address to listen on. `"0.0.0.0"` lets other machines join.
        port: The port; with 0, any free one.
        ssl: An `ssl.SSLContext` with the server's certificate, for TLS.
        secret_seed: Send every chunk whole, and neither the seed nor the generator.
        check_login: Called as `check_login(player)`. Returning False, or a reason, refuses the login. It may
            return a future of that.
        check_edit: Called as `check_edit(player, record)` for an edit that is within the limits, and answers
            likewise, but at once. A hook that raises refuses.
        check_move: Called as `check_move(player, position)` before `player.position` changes, and answers
            likewise. A client whose move is refused is put back.
        limits: What each client is allowed: see `Limits`.
        network: A `MemoryNetwork` to listen on in place of a socket.

    Attributes:
        address: The URL to connect to.
        world: As given.
        limits: As given.
        check_login: As given. It can be changed.
        check_edit: Likewise.
        check_move: Likewise.
        entities: Its replicated entities: see `ServerEntities`.
        on_join: A `Player` that has logged in.
        on_leave: A `Player` that has gone. Its `reason` says why.

    Raises:
        NetworkError: If it cannot listen there.
        ImportError: If the `net` extra is not installed.
    """

    @uninterrupted
    def __init__(
        self,
        world: VoxelWorld,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        ssl: SSLContext | None = None,
        secret_seed: bool = False,
        check_login: Callable[[Player], LoginAnswer] | None = None,
        check_edit: Callable[[Player, EditRecord], Answer] | None = None,
        check_move: Callable[[Player, Point], Answer] | None = None,
        limits: Limits | None = None,
        network: MemoryNetwork | None = None,
    ) -> None:
        if not isinstance(world, VoxelWorld):
            raise TypeError(f"world must be a VoxelWorld, not {world!r}")
        if world.resource(RawVoxels).has_source:
            raise ValueError("world is a client's, and has only the chunks near its own viewers")
        if not isinstance(limits, Limits | None):
            raise TypeError(f"limits must be a Limits, not {limits!r}")
        hooks = {"check_login": check_login, "check_edit": check_edit, "check_move": check_move}
        for name, hook in hooks.items():
            if hook is not None and not callable(hook):
                raise TypeError(f"{name} must be callable, not {hook!r}")
        self.check_login, self.check_edit, self.check_move = check_login, check_edit, check_move
        self.world, self.limits, self._spawn = world, limits or Limits(), _default_spawn(world)
        land = describe(world, checks.flag(secret_seed, "secret_seed"))
        listener = _listen(world, host, port, ssl, self.limits, network)
        end = self._end = ServerEnd(self, listener, land)
        self.address, self.entities = listener.address, ServerEntities(end)
        self.on_join, self.on_leave = end.on_join, end.on_leave

    @property
    def players(self) -> list[Player]:
        """A new list of the `Player`s, in the order of joining."""
        return list(self._end.players)

    @property
    def closed(self) -> bool:
        """Whether it, or its world, has been closed."""
        return self._end.closed

    @property
    def spawn(self) -> Point:
        """Where new players start; `world.spawn_point()` at first. Settable."""
        return self._spawn

    @spawn.setter
    def spawn(self, point: PointLike) -> None:
        self._spawn = checks.point(point, "spawn")

    @property
    def sky(self) -> Sky:
        """The `time_of_day`, `day_length` and `clouds` that clients get: `world.sky`, if that is attached."""
        return self._end.day.sky

    def replicate(self, kind: type[_T], name: str | None = None, *, private: bool = False) -> type[_T]:
        """Send a class of component with each entity that has a `Replicated`. It returns the class.

        Args:
            kind: A dataclass. Its values are checked against its annotations.
            name: What `Client.replicate` calls it; by default, the class's name.
            private: Send it only with a player's own entity, to that player.
        """
        self._end.check()
        self._end.entities.add_type(kind, name, private)
        return kind

    def on_message(self, kind: type[_T], handler: Callable[[Player, _T], object]) -> None:
        """Call `handler(player, message)` in the tick for each message of a dataclass that a client sends.

        A client that sends one with no handler, or one that does not fit its class, is dropped.
        """
        self._end.messages.add_handler(kind, handler)

    def broadcast(self, message: object, to: Iterable[Player] | None = None) -> None:
        """`Player.send` for every player, or for those in `to`. The message is encoded once."""
        self._end.check()
        data, chosen = self._end.messages.encode(message), None if to is None else set(to)
        for player in self._end.players:
            if chosen is None or player in chosen:
                player.link.send_bytes(data)

    def run(self, seconds: float | None = None, *, rate: float = 60) -> None:
        """Tick `rate` times a second, until it is closed or `seconds` have passed.

        It ticks more often while `budget_ms` is too little for its clients. It is for a server with no
        window: a game with a loop of its own needs only to tick.
        """
        end = math.inf if seconds is None else time.monotonic() + checks.number(seconds, "seconds", 0)
        gap, due = 1 / checks.positive(rate, "rate"), time.monotonic()
        while not self.closed and due < end:
            with self._end.in_esper_context():
                tick()
            now = time.monotonic()
            due = min(max(due + gap, now), now + _SHORTEST_REST if self._end.is_behind else math.inf)
            time.sleep(due - now)

    def close(self, reason: str = "the server has stopped") -> None:
        """Stop listening, and tell every client the reason. The world stays open. Twice is harmless."""
        if not isinstance(reason, str):
            raise TypeError(f"reason must be a string, not {reason!r}")
        if not self.closed:
            self._end.check()
            self._end.close(reason)

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _default_spawn(world: VoxelWorld) -> Point:
    try:
        return world.spawn_point()
    except (ChunkError, StorageError) as error:
        log.warning("the players start at the origin, since the ground there cannot be read: %s", error)
    except VoxelError:  # there is no ground
        pass
    return 0.5, 0.5, 0.0


def _listen(
    world: VoxelWorld,
    host: str,
    port: int,
    ssl: SSLContext | None,
    limits: Limits,
    network: MemoryNetwork | None,
) -> Listener:
    most = limits.players + _SPARE_CONNECTIONS
    if network is not None:
        return network.listen(for_connections(limits), most)
    from voxelecs.features.net import sockets

    return sockets.listen(world.pool, host, port, ssl, for_connections(limits), most)
