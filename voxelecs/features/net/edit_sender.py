"""`EditSender`: sends a client's edits, and hears what became of them."""

from __future__ import annotations

import logging
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from voxelecs import EditRecord, FormatError
from voxelecs.features.net.edit_size import TOO_FAST, Refused, chunks_of, read_record
from voxelecs.features.net.limits import BURST_SECONDS
from voxelecs.features.net.messages import Edit, Verdict
from voxelecs.features.net.prediction import Prediction
from voxelecs.features.net.rate import TokenBucket
from voxelecs.features.net.wire import ProtocolError

if TYPE_CHECKING:
    from voxelecs.features.net.client_end import ClientEnd

log = logging.getLogger("voxelecs.net")

_MAX_UNANSWERED_BYTES = 2**21  # a server drops a client when twice as much waits to be read
_RATE_SLACK = 2  # times the server's rate of writes; it would drop a client that sent every edit beyond that


@dataclass(frozen=True, slots=True)
class Refusal:
    """One of a client's edits has been taken back.

    Attributes:
        record: The edit.
        reason: Why, in words for the player.
    """

    record: EditRecord
    reason: str


class _Unanswered(NamedTuple):
    number: int
    record: EditRecord
    nbytes: int  # as it was sent


class EditSender:
    """Edits are settled in order, so one that the client refuses itself waits for those before it.

    Attributes:
        made: The number of the last edit that `on_edit` has emitted.
    """

    def __init__(self, client: ClientEnd, prediction: Prediction) -> None:
        self._client, self._prediction = client, prediction
        self.made = 0
        self._unsettled: deque[_Unanswered] = deque()
        self._sent: deque[_Unanswered] = deque()  # those of them that wait for the server
        self._sent_bytes = 0
        self._rate: TokenBucket | None = None
        self._answers: dict[int, str | None] = {}  # for the others: the refusal, or None
        self._logged: str | None = None
        self._messages: deque[tuple[int, bytes]] = deque()  # the game's, each with the edit that it follows

    def __len__(self) -> int:
        return len(self._unsettled)

    def on_edit(self, record: EditRecord) -> None:
        self.made += 1
        self._prediction.made(self.made)
        try:
            data = self._encoded(record)
        except Refused as error:
            self._answers[self.made], data = str(error), b""
        self._unsettled.append(edit := _Unanswered(self.made, record, len(data)))
        if data:
            self._client.link.send(Edit(self.made, data))
            self._sent.append(edit)
            self._sent_bytes += len(data)
        self._send_messages()

    def send_after_edits(self, data: bytes) -> None:
        """Send a message once the game's edits so far have been sent, since it may speak of them."""
        self._messages.append((self._client.chunks.next_edit - 1, data))
        self._send_messages()

    def on_verdict(self, message: Verdict) -> None:
        if not self._sent or self._sent[0].number != message.number:
            raise ProtocolError(f"the server has answered edit {message.number} out of turn")
        self._sent_bytes -= self._sent.popleft().nbytes
        refusal = message.refusal
        self._answers[message.number] = refusal and "".join(filter(str.isprintable, refusal))

    def give_up(self) -> None:
        """The connection has ended, so no more verdicts will come."""
        reason = "the connection ended before the server answered"
        self._answers |= {edit.number: reason for edit in self._sent}
        self._sent.clear()
        self._messages.clear()
        self._sent_bytes, self._rate = 0, None

    def settle(self, most: int) -> int:
        """A step: stop predicting the oldest edits that have an answer, and tell the game of refusals."""
        count, signal = 0, self._client.on_refused
        while count < most and self._unsettled and self._unsettled[0].number in self._answers:
            (number, record, _), count = self._unsettled.popleft(), count + 1
            self._prediction.answer(number)
            if (reason := self._answers.pop(number)) is not None:
                if not signal.handlers and reason != self._logged:
                    log.warning("an edit was taken back: %s", reason)
                signal.emit(Refusal(record, reason))
            self._logged = reason
        return count

    def _send_messages(self) -> None:
        while self._messages and self._messages[0][0] <= self.made:
            self._client.link.send_bytes(self._messages.popleft()[1])

    def _encoded(self, record: EditRecord) -> bytes:
        """Raises `Refused` for an edit that must not be sent."""
        client, allowance = self._client, self._client.allowance
        if not client.connected:
            raise Refused("the client is not connected")
        if len(self._sent) >= allowance.unanswered_edits or self._sent_bytes > _MAX_UNANSWERED_BYTES:
            raise Refused(TOO_FAST)
        chunks = chunks_of(record := record.compacted(), allowance, client.world.chunk_size)
        try:
            read_record(data := record.to_bytes(), allowance)
        except FormatError as error:
            raise Refused(f"the edit is too large: {error}") from None
        burst = _RATE_SLACK * allowance.unanswered_edits
        self._rate = self._rate or TokenBucket(burst / BURST_SECONDS, burst)
        if not self._rate.take(1, client.clock.seconds):
            raise Refused(TOO_FAST)
        client.chunks.requests.hold(chunks)
        return data
