"""`ClientEnd`: reads a server's messages, and runs a client's parts in each tick."""

from __future__ import annotations

import atexit
import contextlib
import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray

import voxelecs
from voxelecs import Budget, RawVoxels, Resource, Signal, UsageError, Viewers, VoxelWorld
from voxelecs.features.net import messages as m
from voxelecs.features.net.blocks.messages import BlockMessage
from voxelecs.features.net.blocks.receiver import BlockReceiver
from voxelecs.features.net.chunk_receiver import ChunkReceiver
from voxelecs.features.net.clock import Clock
from voxelecs.features.net.day import Day
from voxelecs.features.net.edit_sender import Refusal
from voxelecs.features.net.entities.messages import Entities, Teleport
from voxelecs.features.net.entities.own_movement import OwnMovement
from voxelecs.features.net.entities.receiver import EntityReceiver
from voxelecs.features.net.game_messages import ClientMessages, ToClient
from voxelecs.features.net.link import Link
from voxelecs.features.net.protocol import read_from_server
from voxelecs.features.net.wire import NetworkError, ProtocolError
from voxelecs.interrupts import uninterrupted

log = logging.getLogger("voxelecs.net")


class ClientEnd(Resource):
    """What a client's parts share. It lasts as long as its world, through any number of connections.

    Attributes:
        reason: None while it is connected.
        now: The sum of the ticks' `dt`, by which entities move.
        clock: The time of rates and timeouts.
        rejoining: The last join after the first, which leaving cancels.
    """

    def __init__(self, world: VoxelWorld, land: m.Land, timeout: float) -> None:
        super().__init__(world)
        self.land, self._timeout = land, timeout
        self.reason: str | None = "the client has not joined"
        self.on_refused: Signal[Refusal] = Signal(self.call)
        self.on_disconnect: Signal[str] = Signal(self.call)
        self.now, self.clock, self.day = 0.0, Clock(), Day(world)
        self._voxels, self.chunks = world.resource(RawVoxels), ChunkReceiver(self)
        self.entities, self.movement = EntityReceiver(self), OwnMovement(self)
        self.messages = ClientMessages(self)
        self.rejoining: Future[Any] | None = None
        self.handlers: dict[type, Callable[[Any], None]] = {
            m.Generated: self.chunks.on_generated,
            m.Chunk: self.chunks.on_chunk,
            m.Unavailable: self.chunks.on_unavailable,
            m.Writes: self.chunks.on_writes,
            m.Verdict: self.chunks.edits.on_verdict,
            m.Time: self._on_time,
            Entities: self.entities.receive,
            Teleport: self.movement.receive,
            ToClient: self.messages.receive,
        }
        self.connect(world.changes.closing, lambda _: self.disconnect())
        self.require_system(voxelecs.ClientSystem)
        atexit.register(self._leave_at_exit)  # later than the pool's hook, and so run before it

    @property
    def connected(self) -> bool:
        return self.reason is None

    @uninterrupted
    def disconnect(self) -> None:
        if self.rejoining is not None:
            self.rejoining.cancel()
        if self.connected:
            if not self.world.closed:
                self.check()
                with self.in_esper_context():
                    self.chunks.emit_records()
            self._end("the client has left")

    def close(self) -> None:
        atexit.unregister(self._leave_at_exit)
        self.disconnect()
        super().close()

    def _leave_at_exit(self) -> None:
        """The edits since the last tick have not been sent."""
        with contextlib.suppress(UsageError):  # the world is another thread's
            if not self.world.closed:  # as in a forked child
                self.disconnect()

    @property
    def block_ids(self) -> NDArray[np.int32]:
        """By the server's id, this world's."""
        return self._blocks.to_client

    @uninterrupted
    def begin(self, link: Link, blocks: BlockReceiver, welcome: m.Welcome) -> None:
        """Go on from a join, or raise `NetworkError`."""
        self.chunks.requests.check_room(welcome.allowance)
        self.link, self._blocks, self.reason = link, blocks, None
        self.id, self.spawn, self.allowance = welcome.player, welcome.spawn, welcome.allowance
        self._heard_at, self._owes_answer = self.clock.seconds, False
        self.world.resource(Viewers).max_distance = self.allowance.view_distance
        self.chunks.restart()
        self.movement.start()
        with self.in_esper_context():
            self.entities.start()

    def run(self, budget: Budget) -> None:
        """Read the server's messages, and send it the client's. `ClientSystem` calls it."""
        chunks = self.chunks
        self.now += budget.dt
        self.clock.advance(budget.dt)
        self.day.advance(budget.dt)
        if not self._voxels.in_batch:
            chunks.prediction.withdraw(chunks.next_edit)
        if self.connected:
            chunks.requests.follow_viewers()
        budget.repeat(self._read, chunks.edits.settle, chunks.requests.send)
        budget.repeat(chunks.prediction.show)  # last, since one chunk may have had many messages
        chunks.end_change()
        budget.repeat(self._deliver_held, self.entities.step)
        self.entities.place_nodes()
        if self.connected:
            self.movement.report()
        self.day.follow()
        if self.connected and (chunks.to_acknowledge or self._owes_answer):
            self.link.send(m.Acknowledge(chunks.to_acknowledge))
            chunks.to_acknowledge, self._owes_answer = 0, False
        if self.connected and self.clock.seconds - self._heard_at > self._timeout:
            self._lose(f"the server has been silent for {self._timeout:g} s")
        self.link.connection.flush()

    def _lose(self, reason: str) -> None:
        """End the connection, and tell the game."""
        self._end(reason)
        if not self.on_disconnect.handlers:
            log.warning("the connection has ended: %s", reason)
        self.on_disconnect.emit(reason)

    def _end(self, reason: str) -> None:
        self.reason = reason
        self.link.close(reason)
        if not self.world.closed:
            self.chunks.restart()
        with self.in_esper_context():
            self.entities.clear()

    def _deliver_held(self, most: int) -> int:
        try:
            return self.messages.step(most)
        except ProtocolError as error:
            self.fail(error)
            return 1

    def _read(self, most: int) -> int:
        """A step: handle the next messages."""
        count, budget = 0, self.world.chunks.context.budget
        while self.connected and count < most and not (count and budget.spent):
            ended, data = self.link.connection.ended, self.link.receive()
            if data is None and ended is None:
                break
            count, self._heard_at = count + 1, self.clock.seconds
            if data is not None:
                self._handle(data)
            elif ended is not None:
                self._lose(ended)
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
            self.fail(error)

    def fail(self, error: NetworkError) -> None:
        """End the connection over something that the server has sent."""
        if not self.connected:
            self.report(error)
            return
        self._end(str(error))
        self.report(error, f"the connection has ended: {error}")
        self.on_disconnect.emit(str(error))

    def _on_time(self, message: m.Time) -> None:
        self.day.take(message)
        self._owes_answer = True
