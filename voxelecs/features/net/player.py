"""`Player`: a client, as its server knows it."""

from __future__ import annotations

import inspect
from concurrent.futures import Future
from typing import TYPE_CHECKING

import numpy as np

from voxelecs import UsageError, Viewer, checks
from voxelecs.checks import Point, PointLike
from voxelecs.features.net.link import Link

if TYPE_CHECKING:
    from voxelecs.features.net.server_end import ServerEnd

Answer = str | bool | None  # of a hook: False, or the reason, refuses
LoginAnswer = Answer | Future[Answer]


class Player:
    """A client, as its server knows it. The game may put attributes of its own on it.

    Attributes:
        server: Its `Server`.
        id: A number that no other player of this server has had.
        name: What the client calls itself, unless `check_login` changes it. Several may have one name.
        password: What the client gave with it. It is empty once the login has been decided.
        address: Where it connects from.
        position: Where its feet are, as its client last reported. `check_login` may set it, to choose where
            it starts. After that, use `teleport`.
        heading: Which way it faces, in degrees to the left of +y.
        entity: Its esper entity, from `on_join` to `on_leave`. That has this object and a `Replicated`.
        viewers: The server's copies of the client's viewers, within the limits.
        source: The `source` of its edits' records in the server's `on_edit`.
        reason: None while it is connected, and then why it has left.
    """

    def __init__(self, server: ServerEnd, link: Link, id: int, position: Point) -> None:
        self._end, self.server, self.link = server, server.public, link
        self.id, self.position = id, position
        self.name = self.password = ""
        self.address = link.connection.address
        self.heading, self.entity = 0.0, 0
        self.viewers: list[Viewer] = []
        self.source = f"player {id}"
        self.reason: str | None = None
        self.heard_at = server.clock.seconds

    @property
    def bytes_sent(self) -> int:
        """The size of all messages to it so far."""
        return self.link.bytes_sent

    def send(self, message: object) -> None:
        """Send its client an instance of a dataclass, for `Client.on_message`. Once it has left, none goes.

        Raises:
            TypeError: If a value does not fit its annotation.
            ValueError: If it takes over 256 KiB, or is nested over 32 deep.
            UsageError: If it has not joined yet, as in `check_login`.
        """
        data = self._end.messages.encode(message)
        if self._is_playing():
            self.link.send_bytes(data)

    def teleport(self, position: PointLike, heading: float | None = None) -> None:
        """Move it, on its client too. Moves that the client sent before it heard of this are ignored.

        Raises:
            UsageError: If it has not joined yet. In `check_login`, set `position`.
        """
        place = checks.point(position, "position")
        heading = None if heading is None else checks.number(heading, "heading")
        if self._is_playing():
            with self._end.in_esper_context():
                self._end.entities.teleport(self, place, heading)

    def kick(self, reason: str = "the server has removed this player") -> None:
        """End its connection, and tell it why. Nothing more that it has sent is read."""
        if not isinstance(reason, str):
            raise TypeError(f"reason must be a string, not {reason!r}")
        if self.reason is None:
            self._end.check()
            self._end.drop(self, reason)

    def _is_playing(self) -> bool:
        if self.reason is None:
            self._end.check()
            if not self.entity:
                raise UsageError(f"{self!r} has not joined yet; wait for on_join")
        return self.reason is None

    def __repr__(self) -> str:
        return f"<Player {self.id}, {self.name!r}, at {self.address}>"


def checked_answer(answer: object, may_wait: bool) -> object:
    """Raises `TypeError` for what is no answer, such as a coroutine, which as a true value would accept."""
    if answer is None or isinstance(answer, str) or (may_wait and isinstance(answer, Future)):
        return answer
    if inspect.iscoroutine(answer):
        answer.close()
    if inspect.isawaitable(answer) or isinstance(answer, Future):
        raise TypeError(
            f"a hook has returned {answer!r}; only check_login may answer later, "
            "with a concurrent.futures.Future such as world.pool.spawn gives"
        )
    if not isinstance(answer, int | np.bool_):  # `(False, reason)` is true, for one
        raise TypeError(f"a hook must return None, True, False or a reason, not {answer!r:.200}")
    return bool(answer)


def refusal_in(answer: object, otherwise: str) -> str | None:
    """The reason in a hook's answer, or None if it accepts. Any false value but None refuses."""
    if isinstance(answer, str):
        return answer[:1024].encode(errors="replace").decode() or otherwise
    return None if answer is None or answer else otherwise
