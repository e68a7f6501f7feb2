"""`ServerEnd`: takes a server's players in and out, and runs its parts in each tick."""

from __future__ import annotations

import logging
import math
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import voxelecs
from voxelecs import Budget, RawVoxels, Resource, Signal, checks
from voxelecs.features.net import messages as m
from voxelecs.features.net.blocks.sender import BlockLog
from voxelecs.features.net.chunk_sender import ChunkSender
from voxelecs.features.net.clock import Clock
from voxelecs.features.net.connection import Connection, Listener
from voxelecs.features.net.day import Day
from voxelecs.features.net.edit_checker import EditChecker
from voxelecs.features.net.entities.messages import Move
from voxelecs.features.net.entities.sender import EntitySender
from voxelecs.features.net.game_messages import ServerMessages, ToServer
from voxelecs.features.net.limits import BURST_SECONDS, Limits
from voxelecs.features.net.logins import Logins
from voxelecs.features.net.player import Player, checked_answer
from voxelecs.features.net.protocol import read_from_client
from voxelecs.features.net.queues import STOPPED, printable_reason
from voxelecs.features.net.wire import Message, ProtocolError, encode
from voxelecs.interrupts import uninterrupted

if TYPE_CHECKING:
    from voxelecs.features.net.server import Server

log = logging.getLogger("voxelecs.net")

_READ_SHARE = 0.7  # the part of its time in which the server reads messages before it does anything else
_READS_A_CHECK = 2  # messages between looks at the clock
_TIME_SECONDS = 5.0  # between `Time` messages, whose answers show that a client's game still ticks
_LEAST_TIME_SECONDS = 0.1  # a game may set the time in every frame


class ServerEnd(Resource):
    """What a server's parts share.

    Attributes:
        public: The `Server` that the game has, with its hooks.
        now: The sum of the ticks' `dt`, by which entities move.
        clock: The time of rates and timeouts.
        is_behind: Whether its last run left work for lack of time.
    """

    def __init__(self, public: Server, listener: Listener, land: m.Land) -> None:
        super().__init__(world := public.world)
        self.public, self.limits, self.land, self._listener = public, public.limits, land, listener
        self.allowance, self._blocks = _allowance(self.limits, world.chunk_size), BlockLog(world.blocks)
        self.players: list[Player] = []
        self.on_join: Signal[Player] = Signal(self.call)
        self.on_leave: Signal[Player] = Signal(self.call)
        self.now, self.clock = 0.0, Clock()
        self._voxels, self.day, self._time_sent_at = world.resource(RawVoxels), Day(world), -math.inf
        self._logins, self._chunks = Logins(self, self._blocks), ChunkSender(self)
        self._edits = EditChecker(self, self._chunks)
        self.entities, self.messages = EntitySender(self), ServerMessages(self)
        self._by_connection: dict[Connection, Player] = {}
        self._readable: OrderedDict[Player, None] = OrderedDict()  # those that may have a message, in turn
        self._blocks_sent, self.is_behind = 0, False
        self.handlers: dict[type, Callable[[Player, Any], None]] = {
            m.Viewpoints: self._chunks.on_viewpoints,
            m.Want: self._chunks.on_want,
            m.Release: self._chunks.on_release,
            m.Acknowledge: self._chunks.on_acknowledge,
            m.Edit: self._edits.on_edit,
            Move: self.entities.receive,
            ToServer: self.messages.receive,
        }
        self.connect(world.changes.closing, lambda _: self.close())  # so that `on_leave` can still save
        self.require_system(voxelecs.ServerSystem)

    @uninterrupted
    def close(self, reason: str = STOPPED) -> None:
        if self.closed:
            return
        super().close()
        try:
            with self.in_esper_context():
                for player in (*self._logins.players, *self.players):
                    self.drop(player, reason)
        finally:
            with self.in_esper_context():
                self.entities.close()
            self._chunks.close()
            self._listener.close()

    def run(self, budget: Budget) -> None:
        """Read the clients' messages and send them what has changed. `ServerSystem` calls it."""
        self.now += budget.dt
        self.clock.advance(budget.dt)
        self.day.advance(budget.dt)
        if self._voxels.in_batch:  # a suspended task's; a client's edit would be rolled back with it
            return
        while (connection := self._listener.accept()) is not None:
            self._logins.add(connection)
        for connection in self._listener.take_ready():
            if (player := self._by_connection.get(connection)) is not None:
                self._readable[player] = None
        self._keep_time()
        self.entities.begin_tick()
        self._read_first(budget)
        self._send_changes(m.MAX_COORDS)
        encoder = self._chunks.encoder
        steps = (self._send_blocks, self._send_changes, self._logins.advance, self._send_chunks)
        budget.repeat(*steps, encoder.start, encoder.collect, self.entities.step, self._read)
        self.is_behind = budget.cut_short or bool(self._readable)
        self._listener.flush()

    def ask(self, hook: Callable[..., object] | None, *args: object, may_wait: bool = False) -> object:
        """A hook's answer: None if there is no hook, and False if it raises or gives no answer."""
        answers: list[object] = []
        if hook is not None:
            self.call(lambda: answers.append(checked_answer(hook(*args), may_wait)))
        return None if hook is None else next(iter(answers), False)

    def send_to_all(self, data: bytes) -> None:
        """Send every player an encoded message."""
        for player in self.players:
            player.link.send_bytes(data)

    def admit(self, player: Player) -> None:
        """Make a player of a login that has been sent every block."""
        try:
            player.position = checks.point(player.position, "player.position")
        except (TypeError, ValueError) as error:
            self.drop(player, "the server has no place for this player")
            self.report(error)
            return
        self._send_blocks(1)  # to the other players first, since this one has them all
        player.link.send(m.Welcome(player.id, player.position, self.land, self.allowance))
        player.link.send(self.day.now())
        player.heard_at = self.clock.seconds
        self.players = [*self.players, player]  # a new list, since a loop over the old one may kick
        self._by_connection[player.link.connection], self._readable[player] = player, None
        self._chunks.add(player)
        self._edits.add(player)
        self.entities.join(player)
        log.info("%r has joined", player)
        self.on_join.emit(player)

    @uninterrupted
    def drop(self, player: Player, reason: str) -> None:
        """End a player's connection, or a login's."""
        if player.reason is not None:
            return
        player.reason, player.password = reason, ""
        player.link.close(reason)
        self._logins.discard(player)
        log.info("%r has left: %s", player, printable_reason(reason))
        if self._by_connection.pop(player.link.connection, None) is None:
            return
        self.players = [other for other in self.players if other is not player]
        self._readable.pop(player, None)
        self._chunks.remove(player)
        self._edits.remove(player)
        if not self.world.closed:
            while player.viewers:
                player.viewers.pop().remove()
            with self.in_esper_context():
                try:
                    self.on_leave.emit(player)
                finally:  # a handler may close the world
                    self.entities.leave(player)

    def _read_first(self, budget: Budget) -> None:
        """Messages that are not read pile up, while entities' updates only become rarer."""
        kept = (1 - _READ_SHARE) * budget.left
        while kept < budget.left < math.inf and self._read(_READS_A_CHECK):
            pass

    def _read(self, most: int) -> int:
        """A step: handle one message from each of the next players."""
        count, budget = 0, self.world.chunks.context.budget
        while self._readable and count < most and not (count and budget.spent):
            player, _ = self._readable.popitem(last=False)
            ended, data = player.link.connection.ended, player.link.receive()
            if data is not None:
                self._readable[player], player.heard_at, count = None, self.clock.seconds, count + 1
                self._handle(player, data)
            elif ended is not None:
                self.drop(player, ended)
                count += 1
        return count

    def _handle(self, player: Player, data: bytes) -> None:
        try:
            message: Message = read_from_client(data)
            if (handler := self.handlers.get(type(message))) is None:
                raise ProtocolError(f"the client has sent {type(message).__name__} out of turn")
            handler(player, message)
        except ProtocolError as error:
            self.drop(player, str(error))

    def _send_blocks(self, most: int) -> int:
        """A step: describe new blocks, and send every player the descriptions."""
        blocks = self._blocks
        count = blocks.advance(1) if blocks.is_behind else 0
        for message in blocks.messages[self._blocks_sent :]:
            self.send_to_all(message)
        self._blocks_sent = len(blocks.messages)
        return count

    # Chunks and writes hold ids, so they wait until the clients have been sent every block.

    def _send_changes(self, most: int) -> int:
        return 0 if self._blocks.is_behind else self._chunks.flush(most) + self._edits.answer(most)

    def _send_chunks(self, most: int) -> int:
        return 0 if self._blocks.is_behind or self.closed else self._chunks.answer(most)

    def _keep_time(self) -> None:
        """Send the time of day when it is due, and drop the players that have stopped answering."""
        now, allowed = self.clock.seconds, self.limits.timeout
        gap = now - self._time_sent_at
        if gap >= min(_TIME_SECONDS, allowed / 4) or (gap >= _LEAST_TIME_SECONDS and self.day.has_changed):
            time, self._time_sent_at = self.day.now(), now
            self.day.take(time)
            self.send_to_all(encode(time))
            for player in self.players:
                if now - player.heard_at > allowed and player not in self._readable:
                    self.drop(player, f"the client has been silent for {allowed:g} s")


def _allowance(limits: Limits, size: int) -> m.Allowance:
    return m.Allowance(
        limits.viewers,
        min(limits.view_distance, 32.0 * size),
        limits.held_chunks,
        limits.edit_volume,
        limits.edit_writes,
        limits.edit_bytes,
        math.ceil(BURST_SECONDS * limits.writes_per_second),
    )
