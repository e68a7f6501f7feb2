"""`Logins`: takes a new connection through its `Hello`, the game's hook and the block definitions."""

from __future__ import annotations

import itertools
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING

from voxelecs.features.net.blocks.sender import BlockLog
from voxelecs.features.net.connection import Connection
from voxelecs.features.net.link import Link
from voxelecs.features.net.player import Player, refusal_in
from voxelecs.features.net.protocol import read_hello
from voxelecs.features.net.queues import FULL
from voxelecs.features.net.wire import ProtocolError

if TYPE_CHECKING:
    from voxelecs.features.net.server_end import ServerEnd

_REFUSED = "the server has refused the login"
_MESSAGES_A_STEP = 32
_SPARE_LOGINS = 16  # beyond the players; the listener takes more, so that a newcomer gets this far


@dataclass(eq=False)
class _Login:
    player: Player
    is_greeted: bool = False
    answer: object = None  # the hook's
    is_accepted: bool = False
    blocks_sent: int = 0


class Logins:
    """The connections that are not yet players."""

    def __init__(self, server: ServerEnd, blocks: BlockLog) -> None:
        self._server, self._blocks = server, blocks
        self._logins: dict[Player, _Login] = {}
        self._ids = itertools.count(1)

    @property
    def players(self) -> list[Player]:
        return list(self._logins)

    def add(self, connection: Connection) -> None:
        player = Player(self._server, Link(connection), next(self._ids), self._server.public.spawn)
        self._logins[player] = _Login(player)
        server = self._server
        if len(self._logins) + len(server.players) > server.limits.players + _SPARE_LOGINS:
            # Drop a connection that has sent nothing, or such connections could keep everybody out.
            server.drop(next(each for each in self._logins.values() if not each.is_greeted).player, FULL)

    def discard(self, player: Player) -> None:
        self._logins.pop(player, None)

    def advance(self, most: int) -> int:
        """A step: take some logins a little further. They have turns."""
        count = 0
        for player in list(self._logins):
            if count < most and (login := self._logins.get(player)):
                try:
                    has_moved = self._advance(login)
                except ProtocolError as error:
                    self._server.drop(player, str(error))
                    has_moved = True
                if has_moved and player in self._logins:
                    self._logins[player] = self._logins.pop(player)
                count += has_moved
        return count

    def _advance(self, login: _Login) -> bool:
        server, player = self._server, login.player
        if (reason := player.link.connection.ended) is not None:
            raise ProtocolError(reason)
        allowed = server.limits.timeout if login.is_greeted else server.limits.login_timeout
        if server.clock.seconds - player.heard_at > allowed:
            raise ProtocolError(f"the login did not finish within {allowed:g} s")
        if not login.is_greeted:
            return self._greet(login)
        return self._send_blocks(login) if login.is_accepted else self._decide(login)

    def _greet(self, login: _Login) -> bool:
        player = login.player
        if (data := player.link.receive()) is None:
            return False
        hello, login.is_greeted = read_hello(data), True
        player.name, player.password = hello.name, hello.password
        self._refuse_if_full()
        login.answer = self._server.ask(self._server.public.check_login, player, may_wait=True)
        return True

    def _decide(self, login: _Login) -> bool:
        answer = login.answer
        if isinstance(answer, Future):
            if not answer.done():
                return False
            answer = not answer.cancelled() and self._server.ask(answer.result)
        login.player.password = ""
        if (reason := refusal_in(answer, _REFUSED)) is not None:
            raise ProtocolError(reason)
        name = login.player.name  # `check_login` may have set it, and other clients are sent it
        if not (isinstance(name, str) and 0 < len(name) <= 1024 and name.isprintable()):
            problem = f"player.name must be 1 to 1,024 printable characters, not {name!a:.80}"
            self._server.report(ValueError(problem))
            raise ProtocolError("the server has no name for this player")
        self._refuse_if_full()
        login.is_accepted = True
        return True

    def _send_blocks(self, login: _Login) -> bool:
        link, messages, before = login.player.link, self._blocks.messages, login.blocks_sent
        for message in messages[before : before + _MESSAGES_A_STEP]:
            if not link.is_congested:
                link.send_bytes(message)
                login.blocks_sent += 1
        if login.blocks_sent == len(messages) and not self._blocks.is_behind:
            del self._logins[login.player]
            self._server.admit(login.player)
            return True
        return login.blocks_sent > before

    def _refuse_if_full(self) -> None:
        accepted = sum(login.is_accepted for login in self._logins.values())
        if len(self._server.players) + accepted >= self._server.limits.players:
            raise ProtocolError(FULL)
