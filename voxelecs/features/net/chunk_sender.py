"""`ChunkSender`: answers the clients' requests for chunks, and keeps the chunks that they hold up to date.

What a client is sent about one chunk is always in order: its contents at some moment, and then each write
since. The writes that are made while the contents are being encoded wait for them. A change that is too large
to send as writes puts the chunk back in the client's queue, to be sent whole.
"""

from __future__ import annotations

import enum
import functools
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from voxelecs import ChunkError, GenerationFailed, PoolCategory, RawVoxels, Resource
from voxelecs.checks import Voxel
from voxelecs.features.net import messages as m
from voxelecs.features.net.chunk_encoder import ChunkEncoder, Snapshot
from voxelecs.features.net.holders import Holders
from voxelecs.features.net.land import in_range
from voxelecs.features.net.player import Player
from voxelecs.features.net.wire import ProtocolError, encode

if TYPE_CHECKING:
    from voxelecs.features.net.server_end import ServerEnd

_MAX_UNSENT = 2**17  # bytes of one chunk's writes, in memory: some 300 single voxels, or an array of 40³
_WRITES_A_MESSAGE = 128  # a client applies a message in one step
_MAX_BEHIND_SNAPSHOT = 64  # messages
_RETRY_SECONDS = 2.0
_BEHIND_SHARE = (
    8  # with this part of its `unsent_bytes` unread, a client gets chunks later in place of writes
)


class _State(enum.Enum):
    QUEUED = enum.auto()
    ENCODING = enum.auto()
    CURRENT = enum.auto()  # the client has been sent every write that has been flushed
    FAILED = enum.auto()


@dataclass(eq=False)
class _Stream:
    """One client's chunks.

    `queue` says of each whether it must be sent whole. `sent_at` has the moment of the last contents, for
    each chunk that changed too much while those were encoded.
    """

    player: Player
    viewers: list[m.Viewpoint] = field(default_factory=list)
    held: dict[Voxel, _State] = field(default_factory=dict)
    queue: OrderedDict[Voxel, bool] = field(default_factory=OrderedDict)
    sent_at: dict[Voxel, int] = field(default_factory=dict)
    encoding: int = 0
    unacknowledged: int = 0


@dataclass(eq=False)
class _Unsent:
    """The writes to one chunk since the last flush. With None, the chunk must be sent whole."""

    writes: list[Any] | None = field(default_factory=list)
    nbytes: int = 0


class ChunkSender(Resource):
    """The chunks of one server's clients."""

    def __init__(self, server: ServerEnd) -> None:
        super().__init__(server.world)
        self._server, self._voxels = server, self.world.resource(RawVoxels)
        self.encoder = ChunkEncoder(self.world, self._deliver)
        self._streams: dict[Player, _Stream] = {}
        self._holders = Holders[_Stream]()
        self._asking: OrderedDict[_Stream, None] = OrderedDict()  # those with a queue, in turn
        self._unsent: OrderedDict[Voxel, _Unsent] = OrderedDict()
        self._learn_index: Callable[[int], int] | None = None
        self._read_index_at = 0.0
        self._moment = 0  # counts the calls of `when_sent`
        self.connect(self._voxels.applied, self._on_write)

    @property
    def busy(self) -> bool:
        return bool(self._unsent) and not self._voxels.in_batch  # nothing is sent until a batch ends

    def close(self) -> None:
        super().close()
        self.encoder.close()

    def add(self, player: Player) -> None:
        self._streams[player] = _Stream(player)

    def remove(self, player: Player) -> None:
        stream = self._streams.pop(player)
        self._asking.pop(stream, None)
        self._holders.remove(stream)
        stream.held = {}

    def holds(self, player: Player, coord: Voxel) -> bool:
        return self._streams[player].held.get(coord, _State.FAILED) is not _State.FAILED

    def when_sent(self, player: Player, coords: Iterable[Voxel]) -> Callable[[], bool]:
        """A function that says whether a client has been sent some chunks as they are now."""
        stream, marks = self._streams[player], [(coord, self._unsent.get(coord)) for coord in coords]
        now = self._moment = self._moment + 1
        return lambda: (
            not any(
                (unsent is not None and self._unsent.get(coord) is unsent)
                or (
                    stream.held.get(coord) in (_State.QUEUED, _State.ENCODING)
                    and stream.sent_at.get(coord, 0) < now
                )
                for coord, unsent in marks
            )
        )

    # Messages

    def on_viewpoints(self, player: Player, message: m.Viewpoints) -> None:
        allowed, reach = self._server.allowance, self._server.limits.simulation_distance
        viewers = [(at, min(far, allowed.view_distance)) for at, far in message.viewers[: allowed.viewers]]
        self._streams[player].viewers, mirrored = viewers, player.viewers
        while len(mirrored) > len(viewers):
            mirrored.pop().remove()
        for index, (position, distance) in enumerate(viewers):
            if index == len(mirrored):
                mirrored.append(self.world.add_viewer(position, min(distance, reach), meshes=False))
            mirrored[index].position = position
            if mirrored[index].distance != min(distance, reach):
                mirrored[index].distance = min(distance, reach)

    def on_want(self, player: Player, message: m.Want) -> None:
        stream, limit = self._streams[player], self._server.limits.held_chunks
        if not in_range(self._server.land, stream.viewers, message.coords).all():
            raise ProtocolError("the client has asked for a chunk that is out of its viewers' range")
        self._holders.count(stream, {coord for coord in message.coords if coord not in stream.held}, 1)
        stream.held |= dict.fromkeys(message.coords, _State.QUEUED)
        stream.queue |= dict.fromkeys(message.coords, message.whole or self._server.land.generator is None)
        if len(stream.held) > limit:
            raise ProtocolError(f"the client holds more than the limit of {limit:,} chunks")
        self._asking[stream] = None

    def on_release(self, player: Player, message: m.Release) -> None:
        stream = self._streams[player]
        self._holders.count(stream, {coord for coord in message.coords if coord in stream.held}, -1)
        for coord in message.coords:
            stream.held.pop(coord, None)
            stream.queue.pop(coord, None)
            stream.sent_at.pop(coord, None)

    def on_acknowledge(self, player: Player, message: m.Acknowledge) -> None:
        stream = self._streams[player]
        if message.count > stream.unacknowledged:
            raise ProtocolError("the client has acknowledged more chunks than it was sent")
        stream.unacknowledged -= message.count

    # Steps

    def flush(self, most: int) -> int:
        """A step: send the writes to some chunks, in one message to each client that holds any."""
        coords, writes = list[Voxel](), 0
        for coord, unsent in self._unsent.items():
            if len(coords) == m.MAX_PARTS or writes >= _WRITES_A_MESSAGE:
                break
            coords.append(coord)
            writes += len(unsent.writes or ())
        self._flush(coords)
        return min(len(coords), 1)

    def answer(self, most: int) -> int:
        """A step: answer the next requests of the next client that can take more."""
        if not self._voxels.knows_all_edits:
            return self._read_index(most)
        for _ in range(len(self._asking)):
            stream, _ = self._asking.popitem(last=False)
            count = self._answer(stream, min(max(most, 16), m.MAX_COORDS))
            if stream.queue:
                self._asking[stream] = None
            if count:
                return count
        return 0

    def _answer(self, stream: _Stream, most: int) -> int:
        link, window = stream.player.link, self._server.limits.unacknowledged_chunks
        generated, count = [], 0
        while stream.queue and count < most and not (link.is_congested or self._is_behind(stream)):
            coord, whole = next(iter(stream.queue.items()))
            needs_voxels = whole or self._voxels.has_edits(coord)
            if needs_voxels and (stream.unacknowledged + stream.encoding >= window or self.encoder.is_full):
                break
            if coord in self._unsent:  # or this client would get those writes after contents that have them
                self._flush([coord])
            del stream.queue[coord]
            count += 1
            if needs_voxels:
                self._send_whole(stream, coord)
            else:
                generated.append(coord)
                stream.held[coord] = _State.CURRENT
        if generated:
            link.send(m.Generated(generated))
        return count

    def _is_behind(self, stream: _Stream) -> bool:
        return stream.player.link.connection.unsent > self._server.limits.unsent_bytes // _BEHIND_SHARE

    def _send_whole(self, stream: _Stream, coord: Voxel) -> None:
        if (message := self.encoder.cached.get(coord)) is not None:
            self._send_contents(stream, coord, message, _State.CURRENT)
            return
        snapshot = self.encoder.snapshots.get(coord) or self.encoder.take_snapshot(coord, self._moment)
        stream.encoding += stream not in snapshot.recipients
        stream.held[coord], snapshot.recipients[stream] = _State.ENCODING, snapshot.is_written_to

    def _send_contents(self, stream: _Stream, coord: Voxel, message: bytes, state: _State) -> None:
        stream.player.link.send_bytes(message)
        stream.held[coord] = state
        stream.sent_at.pop(coord, None)
        stream.unacknowledged += 1

    def _deliver(self, snapshot: Snapshot, result: bytes | BaseException) -> None:
        coord = snapshot.coord
        for stream in snapshot.recipients:
            stream.encoding -= 1
        recipients = [stream for stream in snapshot.recipients if stream.held.get(coord) is _State.ENCODING]
        if isinstance(result, BaseException):
            # The client is told only the kind of error. The message may name the server's files.
            error: ChunkError = self._voxels.error_for(GenerationFailed, coord, result)
            message = encode(m.Unavailable(coord, type(error).__name__))
            for stream in recipients:
                self._send_contents(stream, coord, message, _State.FAILED)
            self.report(error, f"a chunk cannot be sent to clients: {error}")
            return
        for stream in recipients:
            if snapshot.recipients[stream]:  # these contents could take back what it shows
                self._send_again(stream, coord)
                continue
            self._send_contents(stream, coord, result, _State.CURRENT)
            for message in snapshot.writes:
                stream.player.link.send_bytes(message)
            if snapshot.is_outdated:
                stream.sent_at[coord] = snapshot.moment
                self._send_again(stream, coord)

    def _send_again(self, stream: _Stream, coord: Voxel) -> None:
        stream.held[coord], stream.queue[coord], self._asking[stream] = _State.QUEUED, True, None
        stream.queue.move_to_end(coord, last=False)

    def _on_write(self, event: tuple[Voxel, Any]) -> None:
        coord, write = event
        if (unsent := self._unsent.get(coord)) is None:
            self.encoder.note_write(coord)
            is_held = any(coord in stream.held for stream in self._holders.near(coord))
            if not (is_held or coord in self.encoder.snapshots):
                return
            unsent = self._unsent[coord] = _Unsent()
        if unsent.writes is not None:
            unsent.writes.append(write)
            unsent.nbytes += _MAX_UNSENT if write is None else write.nbytes
            if unsent.nbytes >= _MAX_UNSENT:
                unsent.writes = None

    def _flush(self, coords: list[Voxel]) -> None:
        parts: defaultdict[_Stream, list[tuple[Voxel, bytes]]] = defaultdict(list)
        for coord in coords:
            writes, snapshot = self._unsent.pop(coord).writes, self.encoder.snapshots.get(coord)
            holders = [each for each in self._holders.near(coord) if each.held.get(coord) is _State.CURRENT]
            part = (coord, self._voxels.encode_writes(writes)) if writes and (holders or snapshot) else None
            if snapshot is not None and not snapshot.is_outdated:
                if part and len(snapshot.writes) < _MAX_BEHIND_SNAPSHOT:
                    snapshot.writes.append(encode(m.Writes([part])))
                else:
                    snapshot.is_outdated = True
            for stream in holders:
                if part and not self._is_behind(stream):
                    parts[stream].append(part)
                else:
                    self._send_again(stream, coord)
        encoded = functools.cache(lambda *some: encode(m.Writes(list(some))))  # a crowd gets the same
        for stream, some in parts.items():
            stream.player.link.send_bytes(encoded(*some))

    def _read_index(self, most: int) -> int:
        """No request is answered until it is known which chunks the save holds."""
        if self._learn_index is not None:
            return self._learn_index(most)
        if not self.encoder.in_flight and self._server.clock.seconds >= self._read_index_at:
            self.encoder.category = PoolCategory.FILE_IO
            self.encoder.submit(self._voxels.read_index, self._on_index)
        return 0

    def _on_index(self, result: Callable[[int], int] | BaseException) -> None:
        if not isinstance(result, BaseException):
            self._learn_index = result
        elif isinstance(result, Exception) and not isinstance(result, CancelledError):
            self._read_index_at = self._server.clock.seconds + _RETRY_SECONDS
            for player in list(self._streams):
                self._server.drop(player, "the server cannot read its save")
            self.report(result, f"no chunk can be sent to clients: {result}")
