"""`Client`: a world that follows a server's."""

from __future__ import annotations

import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import voxelecs
from voxelecs import Budget, RawVoxels, Resource, Signal, Sky, UsageError, Viewers, VoxelWorld
from voxelecs.features.net import messages as m
from voxelecs.features.net.blocks.messages import BlockMessage
from voxelecs.features.net.blocks.receiver import BlockReceiver
from voxelecs.features.net.chunk_receiver import ChunkReceiver
from voxelecs.features.net.clock import Clock
from voxelecs.features.net.day import Day
from voxelecs.features.net.edit_sender import Refusal
from voxelecs.features.net.entities.client_entities import ClientEntities
from voxelecs.features.net.entities.messages import Entities, Teleport
from voxelecs.features.net.entities.own_movement import OwnMovement
from voxelecs.features.net.game_messages import ClientMessages, ToClient
from voxelecs.features.net.link import Link
from voxelecs.features.net.protocol import read_from_server
from voxelecs.features.net.wire import NetworkError, ProtocolError
from voxelecs.interrupts import uninterrupted

log = logging.getLogger("voxelecs.net")

_T = TypeVar("_T")

_LEFT = "the client has left"


class Client(Resource):
    """A connection to a server, with a world that follows the server's. `connect` makes it.

    It works in the world's tick. It is a context manager, which closes it.

    Attributes:
        world: Its `VoxelWorld`. Chunks arrive around its viewers, and its edits go to the server.
        id: The `Player.id` that the server has given it.
        spawn: Where the server starts it. `world.spawn_point()` gives the same.
        reason: None while it is connected, and then why the connection has ended.
        entities: The replicated entities in its range, and the other players: see `ClientEntities`.
        on_teleport: The new position, when the server has moved its player or has put it back.
        on_refused: A `Refusal` for each of its edits that is taken back. With no handler, that is logged.
        on_disconnect: The `reason`, when the connection ends other than by `disconnect` or `close`.
    """

    def __init__(
        self, world: VoxelWorld, land: m.Land, timeout: float, rejoin: Callable[[Client], Future[Client]]
    ) -> None:
        super().__init__(world)
        self.land, self._timeout, self._rejoin = land, timeout, rejoin
        self.reason: str | None = "the client has not joined"
        self.on_refused: Signal[Refusal] = Signal(self.call)
        self.on_disconnect: Signal[str] = Signal(self.call)
        self.now, self._clock, self._day = 0.0, Clock(), Day(world)
        self._voxels, self._chunks = world.resource(RawVoxels), ChunkReceiver(self)
        self.entities, self._movement = ClientEntities(self), OwnMovement(self)
        self.on_teleport, self._messages = self._movement.on_teleport, ClientMessages(self)
        self._rejoining: Future[Client] | None = None
        self.handlers: dict[type, Callable[[Any], None]] = {
            m.Generated: self._chunks.on_generated,
            m.Chunk: self._chunks.on_chunk,
            m.Unavailable: self._chunks.on_unavailable,
            m.Writes: self._chunks.on_writes,
            m.Verdict: self._chunks.edits.on_verdict,
            m.Time: self._on_time,
            Entities: self.entities.receive,
            Teleport: self._movement.receive,
            ToClient: self._messages.receive,
        }
        self.connect(world.changes.closing, lambda _: self.disconnect())
        self.require_system(voxelecs.ClientSystem)

    @property
    def connected(self) -> bool:
        """Whether the connection is open, as far as the last tick knew."""
        return self.reason is None

    @property
    def unanswered_edits(self) -> int:
        """How many of its edits the server has yet to accept or refuse."""
        return len(self._chunks.edits) + self._chunks.records_waiting

    @property
    def sky(self) -> Sky:
        """The server's time of day. It is `world.sky`, once the world is attached."""
        return self._day.sky

    @property
    def entity(self) -> int | None:
        """The esper entity with its own player's replicated components. None while it is not connected."""
        return self.entities.own_entity

    def replicate(self, kind: type[_T], name: str | None = None) -> type[_T]:
        """Take a class of component that `Server.replicate` has under the same name. It returns the class.

        Entities that have already arrived get it at once.
        """
        self.check()
        with self.in_esper_context():
            try:
                self.entities.add_type(kind, name)
            except ProtocolError as error:
                self._fail(error)
        return kind

    def follow(self, target: Any) -> None:
        """Choose what it reports as its player's place, and what a teleport moves.

        Args:
            target: A NodePath, or anything with a `position` and perhaps a `heading`, such as a `Body`. With
                None, as at first, it is the world's `FirstPerson`, or else its first viewer.
        """
        self._movement.follow(target)

    def on_message(self, kind: type[_T], handler: Callable[[_T], object]) -> None:
        """Call `handler(message)` in the tick for each message of a dataclass, also those that have come."""
        self._messages.add_handler(kind, handler)

    def send(self, message: object) -> None:
        """Send the server an instance of a dataclass, for `Server.on_message`.

        Raises:
            TypeError: If a value does not fit its annotation.
            ValueError: If it takes over 16 KiB, or is nested over 32 deep.
            NetworkError: If the connection has ended.
        """
        self.check()
        data = self._messages.encode(message)
        if not self.connected:
            raise NetworkError(f"the message was not sent, since the connection has ended: {self.reason}")
        self.link.send_bytes(data)

    @uninterrupted
    def disconnect(self) -> None:
        """Send the last edits, and leave. The world stays open, and gets no more chunks."""
        if self._rejoining is not None:
            self._rejoining.cancel()
        if self.connected:
            if not self.world.closed:
                self.check()
                with self.in_esper_context():
                    self._chunks.emit_records()
            self._end(_LEFT)

    def reconnect(self) -> Future[Client]:
        """Join again, and keep the world. The future is like that of `connect`, and gives this client.

        Every chunk in memory is brought up to date. It fails if the server now has another world.
        """
        self.check()
        if self.connected:
            raise UsageError("the client is connected")
        if self._rejoining is None or self._rejoining.done():
            self._rejoining = self._rejoin(self)
        return self._rejoining

    def close(self) -> None:
        """Disconnect, and close the world. Closing the world does the same. Twice is harmless."""
        self.disconnect()
        self.world.close()
        super().close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # For its system and its parts

    @property
    def block_ids(self) -> NDArray[np.int32]:
        """By the server's id, this world's."""
        return self._blocks.to_client

    def begin(self, link: Link, blocks: BlockReceiver, welcome: m.Welcome) -> None:
        """Go on from a join."""
        self.link, self._blocks, self.reason = link, blocks, None
        self.id, self.spawn, self.allowance = welcome.player, welcome.spawn, welcome.allowance
        self._heard_at, self._owes_answer = self._clock.seconds, False
        self.world.resource(Viewers).max_distance = self.allowance.view_distance
        self._chunks.restart()
        self._movement.start()
        with self.in_esper_context():
            self.entities.start()

    def run(self, budget: Budget) -> None:
        """Read the server's messages, and send it the client's. `ClientSystem` calls it."""
        chunks = self._chunks
        self.now += budget.dt
        self._clock.advance(budget.dt)
        self._day.advance(budget.dt)
        if not self._voxels.in_batch:
            chunks.prediction.withdraw(chunks.next_edit)
        if self.connected:
            chunks.requests.follow_viewers()
        budget.repeat(self._read, chunks.edits.settle, self._request)
        budget.repeat(chunks.prediction.show)  # last, since one chunk may have had many messages
        chunks.end_change()
        budget.repeat(self._deliver_held, self.entities.step)
        self.entities.place_nodes()
        if self.connected:
            self._movement.report()
        self._day.follow()
        if self.connected and (chunks.to_acknowledge or self._owes_answer):
            self.link.send(m.Acknowledge(chunks.to_acknowledge))
            chunks.to_acknowledge, self._owes_answer = 0, False
        if self.connected and self._clock.seconds - self._heard_at > self._timeout:
            self.lose(f"the server has been silent for {self._timeout:g} s")
        self.link.connection.flush()

    def lose(self, reason: str) -> None:
        """End the connection, and tell the game."""
        self._end(reason)
        if not self.on_disconnect.handlers:
            log.warning("the connection has ended: %s", reason)
        self.on_disconnect.emit(reason)

    def _end(self, reason: str) -> None:
        self.reason = reason
        self.link.close(reason)
        if not self.world.closed:
            self._chunks.restart()
        with self.in_esper_context():
            self.entities.clear()

    def _deliver_held(self, most: int) -> int:
        try:
            return self._messages.step(most)
        except ProtocolError as error:
            self._fail(error)
            return 1

    def _request(self, most: int) -> int:
        # The server must hear of an edit before it hears that the edit's chunk has been released.
        return 0 if self._chunks.records_waiting else self._chunks.requests.send(most)

    def _read(self, most: int) -> int:
        """A step: handle the next messages."""
        count, budget = 0, self.world.chunks.context.budget
        while self.connected and count < most and not (count and budget.spent):
            ended, data = self.link.connection.ended, self.link.receive()
            if data is None and ended is None:
                break
            count, self._heard_at = count + 1, self._clock.seconds
            if data is not None:
                self._handle(data)
            elif ended is not None:
                self.lose(ended)
        return count

    def _handle(self, data: bytes) -> None:
        try:
            message = read_from_server(data)
            if isinstance(message, BlockMessage):
                self._blocks.apply(message)
            elif (handler := self.handlers.get(type(message))) is not None:
                handler(message)
            else:
                raise ProtocolError(f"the server has sent {type(message).__name__} out of turn")
        except NetworkError as error:
            self._fail(error)

    def _fail(self, error: NetworkError) -> None:
        """End the connection over something that the server has sent."""
        if not self.connected:
            self.report(error)
            return
        self._end(str(error))
        self.report(error, f"the connection has ended: {error}")
        self.on_disconnect.emit(str(error))

    def _on_time(self, message: m.Time) -> None:
        self._day.take(message)
        self._owes_answer = True
