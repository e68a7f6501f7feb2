"""A `Connection` over a WebSocket: sending, the limits on what arrives, keep-alive and closing."""

from __future__ import annotations

import asyncio
import contextlib

from websockets.frames import Close, CloseCode, Frame, Opcode
from websockets.protocol import State

from voxelecs.features.net.connection import ConnectionLimits
from voxelecs.features.net.queues import LOST, QueuedConnection, QueuedListener, printable_reason
from voxelecs.features.net.rate import TokenBucket
from voxelecs.features.net.websocket import WebSocket

SHUTDOWN_SECONDS = 0.7
"""How long a closing pool waits for a peer. The pool gives a cancelled task one second."""

_BURST_SECONDS = 10
_PINGS_PER_SECOND = 50  # pings and pongs together
_PINGS_PER_TIMEOUT = 2
_MAX_FRAGMENTS = 1024
_WRITE_BYTES = 65536  # taken from the queue for one system call
_PONG_BYTES = 2**20  # what unread pongs may add to `unsent_bytes`
_BYTES_AFTER_END = 2**22  # read and discarded, to reach the peer's close frame

_BAD_FRAME_CODES = (CloseCode.PROTOCOL_ERROR, CloseCode.INVALID_DATA, CloseCode.MESSAGE_TOO_BIG)


class SocketConnection(QueuedConnection):
    """One end of a WebSocket. `Connection`'s methods are the game's, and the others run on the asyncio loop.

    Args:
        unflushed: Where it puts itself from `send` until `flush`. A listener's connections share one.
    """

    def __init__(
        self,
        address: str,
        limits: ConnectionLimits,
        listener: QueuedListener | None,
        unflushed: set[SocketConnection],
    ) -> None:
        super().__init__(address, limits, listener)
        self.loop: asyncio.AbstractEventLoop | None = None
        self._unflushed = unflushed
        self._websocket: WebSocket | None = None  # set while `run` runs
        self._close_code = CloseCode.NORMAL_CLOSURE
        self._is_opening = listener is None
        self._is_dropped = False
        self._wants_room = False  # reading is paused, and `receive` is to wake the loop
        self._is_reading = True
        self._bytes_written = self._bytes_after_end = self._silent_pings = 0
        self._fragments: list[bytes] = []
        rate = limits.messages_per_second
        self._messages = None if rate is None else TokenBucket(rate, max(1, rate * _BURST_SECONDS))
        self._pings = TokenBucket(_PINGS_PER_SECOND, _PINGS_PER_SECOND * _BURST_SECONDS)
        self._timer: asyncio.TimerHandle | None = None  # for the next ping, and after the end for the abort
        self._is_closing = False

    def send(self, data: bytes) -> None:
        super().send(data)
        if self.ended is None:
            self._unflushed.add(self)

    def receive(self) -> bytes | None:
        if self._is_opening and self.ended is None:
            return None  # until `run` has started, an answer would be lost if the process then exited
        data = super().receive()
        if self._wants_room and self._has_room():
            self._wants_room = False
            self._wake()
        return data

    def flush(self) -> None:
        if self in self._unflushed:
            self._unflushed.discard(self)
            self._wake()

    def close(self, reason: str) -> None:
        self._unflushed.discard(self)
        self.stop(CloseCode.NORMAL_CLOSURE, reason)

    def stop(self, code: CloseCode, reason: str) -> None:
        """`close` with a close code. Any thread may call it."""
        if self.ended is None:
            self._close_code = code
            self._end(reason)
            self._wake()

    def stop_with_pool(self) -> None:
        """`close` because the pool has closed, or the process is exiting."""
        self.stop(CloseCode.GOING_AWAY, f"the {self._this_end} has stopped: its thread pool has closed")

    def fail_to_open(self, reason: str) -> None:
        """End a connection whose socket never opened."""
        self._end(reason)
        self._discard_unsent()

    async def run(self, websocket: WebSocket) -> None:
        """Serve an open WebSocket until it has closed."""
        self._websocket = websocket
        self._is_opening = False
        self._ping_later(websocket)
        try:
            self.pump()
            await websocket.wait_closed()
        except asyncio.CancelledError:
            self.stop_with_pool()
            self._abort_later(websocket, SHUTDOWN_SECONDS)
            self.pump()
            await websocket.wait_closed()
            raise
        finally:
            self._end(LOST)
            self._websocket = None
            self._discard_unsent()
            self._fragments.clear()
            if self._timer is not None:
                self._timer.cancel()

    def pump(self) -> None:
        """Act on what the game has done: write its messages, and resume reading or close."""
        if (websocket := self._websocket) is None:
            return
        protocol = websocket.protocol
        ended = self.ended  # read first, so that every message sent before the end is in the queue
        if ended is not None and self._is_dropped:
            self._discard_unsent()
            if protocol.state is not State.CLOSED:
                protocol.fail(self._close_code, printable_reason(ended))  # and parse nothing more
        self._write(websocket)
        if ended is not None:
            if not self._is_closing:
                self._abort_later(websocket, self.limits.timeout)
            if protocol.state is State.OPEN and not self._outbox:
                protocol.send_close(self._close_code, printable_reason(ended))
            websocket.send_data()
            if protocol.close_rcvd is not None and not websocket.is_closing():
                websocket.transport.close()
        self._pause_or_resume(websocket)

    def on_frame(self, frame: Frame) -> None:
        """Count a frame against the limits, and queue the message that it completes."""
        opcode, peer = frame.opcode, self._other_end
        if self._is_dropped or opcode is Opcode.CLOSE:
            return
        assert self.loop is not None
        if opcode is Opcode.PING or opcode is Opcode.PONG:
            if not self._pings.take(1, self.loop.time()):
                self._drop(f"the {peer} sent over {_PINGS_PER_SECOND} pings a second")
        elif opcode is Opcode.TEXT:
            self._drop(f"the {peer} sent a text message, and only binary ones are allowed")
        elif self._messages is not None and not self._messages.take(1, self.loop.time()):
            self._drop(f"the {peer} sent over {self._messages.per_second:g} messages a second")
        elif frame.fin and not self._fragments:
            self._arrive(bytes(frame.data))
        elif len(self._fragments) >= _MAX_FRAGMENTS:
            self._drop(f"the {peer} sent a message in over {_MAX_FRAGMENTS} fragments")
        else:
            self._fragments.append(bytes(frame.data))
            if frame.fin:
                self._arrive(b"".join(self._fragments))
                self._fragments.clear()

    def on_read(self, websocket: WebSocket, size: int) -> None:
        """Note that the peer is alive, and see whether its bytes have closed the connection."""
        self._silent_pings = 0
        protocol = websocket.protocol
        if self.ended is not None:
            self._bytes_after_end += size
        elif protocol.close_rcvd is not None:
            self._end(_explain(protocol.close_rcvd, recipient=self._this_end))
        elif protocol.close_sent is not None:  # the library has refused a frame
            self._end(_explain(protocol.close_sent, recipient=self._other_end))
        elif not self._should_pause():
            return
        self.pump()

    def _drop(self, reason: str) -> None:
        self._is_dropped = True
        self.stop(CloseCode.POLICY_VIOLATION, reason)

    def _wake(self) -> None:
        if self.loop is not None:  # otherwise `run` has yet to start, and it will look
            with contextlib.suppress(RuntimeError):  # the pool has closed
                self.loop.call_soon_threadsafe(self.pump)

    def _write(self, websocket: WebSocket) -> None:
        outbox, protocol = self._outbox, websocket.protocol
        while outbox and protocol.state is State.OPEN and not websocket.paused and not websocket.is_closing():
            enough = self._bytes_written + _WRITE_BYTES
            while outbox and self._bytes_written < enough:
                data = outbox.popleft()
                self._bytes_written += len(data)
                protocol.send_binary(data)
            websocket.send_data()
        if not websocket.paused:
            self._bytes_sent = self._bytes_written

    def _discard_unsent(self) -> None:
        self._outbox.clear()
        self._bytes_sent = self._bytes_written = self._bytes_queued

    def _has_room(self) -> bool:
        return self.unread <= self.limits.unread_bytes // 2

    def _pause_or_resume(self, websocket: WebSocket) -> None:
        if self.ended is not None:
            should_read = self._bytes_after_end < _BYTES_AFTER_END
        elif self._is_reading and not self._should_pause():
            return
        else:
            self._wants_room = True  # set before looking, so that `receive` cannot miss it
            should_read = self._has_room()
        if should_read != self._is_reading and not websocket.is_closing():
            self._is_reading = should_read
            if should_read:
                websocket.transport.resume_reading()
            else:
                websocket.transport.pause_reading()

    def _keep_alive(self, websocket: WebSocket) -> None:
        """Send a ping, and drop a peer that has sent nothing at all since the last few.

        The library's keep-alive wants the pong itself, which may be behind a long download or unread because
        reading is paused. Counting pings, not seconds, means that a stall of this loop is not the peer's.
        """
        limits, peer = self.limits, self._other_end
        if websocket.is_closing():
            self.stop(CloseCode.GOING_AWAY, LOST)
        elif self._silent_pings >= _PINGS_PER_TIMEOUT:
            self._drop(f"the {peer} has not answered for {limits.timeout:g} s")
        elif websocket.transport.get_write_buffer_size() > limits.unsent_bytes + _PONG_BYTES:
            self._drop(f"the {peer} sends pings and does not read the answers")
        elif websocket.protocol.state is State.OPEN:
            self._silent_pings += self._is_reading
            websocket.protocol.send_ping(b"")
            websocket.send_data()
        self._ping_later(websocket)

    def _ping_later(self, websocket: WebSocket) -> None:
        interval = self.limits.timeout / _PINGS_PER_TIMEOUT
        self._timer = websocket.loop.call_later(interval, self._keep_alive, websocket)

    def _abort_later(self, websocket: WebSocket, seconds: float) -> None:
        """Stop the keep-alive, and abort the socket unless it closes in time."""
        self._is_closing = True
        if self._timer is not None:
            self._timer.cancel()
        self._timer = websocket.loop.call_later(seconds, websocket.abort)


def _explain(close: Close, recipient: str) -> str:
    """The reason in a close frame. `recipient` is "client" or "server"."""
    reason = printable_reason(close.reason)
    return f"the {recipient} sent a bad message: {reason}" if close.code in _BAD_FRAME_CODES else reason
