"""`ChunkReceiver`: the chunk source of a client's world."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from voxelecs import ChunkError, ChunkSource, FormatError, RawVoxels
from voxelecs.checks import Point, Voxel
from voxelecs.features.net import messages as m
from voxelecs.features.net.chunk_requests import ChunkRequests
from voxelecs.features.net.edit_sender import EditSender
from voxelecs.features.net.land import NoGenerator
from voxelecs.features.net.prediction import Contents, Prediction
from voxelecs.features.net.wire import ProtocolError

if TYPE_CHECKING:
    from voxelecs.features.net.client_end import ClientEnd

_MAX_BYTES = 2**28  # of the voxel data in memory, and the writes that wait for the generator
_VALUE_BYTES = 200  # what a value takes besides its text
_MAX_WRITES = 1024  # in a message


class ChunkReceiver(ChunkSource):
    """Puts the server's chunks and writes into the world, under the client's own unanswered edits."""

    def __init__(self, client: ClientEnd) -> None:
        super().__init__(client.world)
        self._client, self._raw = client, client.world.resource(RawVoxels)
        self.can_generate = not isinstance(client.world.generator, NoGenerator)
        self.keeps_for_far_tiles = self.can_generate  # with no generator there are no far tiles
        self.requests, self.prediction = ChunkRequests(client, self), Prediction(self)
        self.edits = EditSender(client, self.prediction)
        self._generating: dict[Voxel, list[Any]] = {}  # with the writes that have come meanwhile
        self._changed: set[Voxel] = set()  # those in memory that may not be as generated
        self._sizes: dict[Voxel, int] = {}
        self._nbytes = 0
        self.to_acknowledge = 0
        self.connect(self.world.on_edit, self.edits.on_edit)

    @property
    def busy(self) -> bool:
        is_predicting = self.prediction.busy and not self._raw.in_batch  # no tick can end a batch
        return self.requests.busy or is_predicting or len(self.edits) > 0

    @property
    def next_edit(self) -> int:
        """The number of the edit under way, or of the game's next."""
        return self.edits.made + self.records_waiting + 1

    def has_changed(self, coord: Voxel) -> bool:
        return coord in self._changed

    def restart(self) -> None:
        """The connection has ended or begun."""
        for coord in self._generating:
            self._resize(coord, 0)
        self._generating, self.to_acknowledge = {}, 0
        self.requests.restart()
        self.edits.give_up()

    # What the world says

    def loaded(self, coords: Sequence[Voxel]) -> None:
        for coord in coords:
            if writes := self._generating.pop(coord, None):
                self._apply(coord, writes)

    def released(self, coords: Sequence[Voxel]) -> None:
        for coord in coords:
            self.requests.release(coord)
            self.prediction.forget(coord)
            self._generating.pop(coord, None)
            self._changed.discard(coord)
            self._resize(coord, 0)

    def edited(self, coord: Voxel, before: Contents, changed: list[tuple[Any, Any]]) -> None:
        self.prediction.note(self.next_edit, coord, before, changed)

    def spawn_point(self, x: int, y: int) -> Point | None:
        return self._client.spawn if (x, y) == (0, 0) else None

    # What the server says. A message about a chunk that is not held was sent before the server knew that.

    def on_generated(self, message: m.Generated) -> None:
        if not self.can_generate:
            raise ProtocolError("the server has left chunks to a generator that the client lacks")
        coords = [coord for coord in message.coords if coord in self.requests.unanswered]
        self.requests.unanswered.difference_update(coords)
        absent = [coord for coord in coords if self.contents(coord) is None]
        for coord in absent:
            self._generating[coord] = []
            self._resize(coord, 0)
        self.generate(absent)

    def on_chunk(self, message: m.Chunk) -> None:
        coord = message.coord
        self.to_acknowledge += 1
        if coord in self.requests.held:
            try:
                contents = self._raw.decode_chunk(coord, message.body, self._client.block_ids)
            except FormatError as error:
                raise ProtocolError(f"chunk {coord} cannot be read: {error}") from None
            self.requests.unanswered.discard(coord)
            self._generating.pop(coord, None)
            self._confirm(coord, contents, None, True)
            self._check_memory()

    def on_unavailable(self, message: m.Unavailable) -> None:
        coord, text = message.coord, f"the server cannot send it ({message.reason!r})"
        self.to_acknowledge += 1
        if coord in self.requests.held:
            if self.contents(coord) is not None:
                raise ProtocolError(f"chunk {coord} has changed, and {text}")
            if coord not in self.requests.unanswered and coord not in self._generating:
                return  # it has been reported
            self.requests.unanswered.discard(coord)
            self._generating.pop(coord, None)
            self.fail({coord: (error := ChunkError(coord, text))})
            self.report(error)

    def on_writes(self, message: m.Writes) -> None:
        requests, count = self.requests, 0
        for coord, body in message.parts:
            if coord not in requests.held or coord in requests.unanswered:
                continue
            try:
                writes = self._raw.decode_writes(coord, body, self._client.block_ids, m.MAX_WRITES_BYTES)
            except FormatError as error:
                raise ProtocolError(f"the writes to chunk {coord} cannot be read: {error}") from None
            if (count := count + len(writes)) > _MAX_WRITES:
                raise ProtocolError(f"the server has sent more than {_MAX_WRITES:,} writes in one message")
            if coord in self._generating:
                self._generating[coord] += writes
                self._resize(coord, self._sizes.get(coord, 0) + sum(write.nbytes for write in writes))
            elif writes:
                self._apply(coord, writes)
        self.end_change()
        self._check_memory()

    def _apply(self, coord: Voxel, writes: list[Any]) -> None:
        if (before := self.prediction.confirmed(coord)) is not None:  # or else it is unavailable
            contents, within = self.after(coord, before, writes)
            self._confirm(coord, contents, within, contents[1] is not before[1] or not contents[1])

    def _confirm(self, coord: Voxel, contents: Contents, within: Any, has_new_data: bool) -> None:
        self._changed.add(coord)
        if has_new_data:
            self._resize(coord, sum(map(len, contents[1].values())) + _VALUE_BYTES * len(contents[1]))
        self.prediction.confirm(coord, contents, within)

    def _resize(self, coord: Voxel, size: int) -> None:
        self._nbytes += size - self._sizes.pop(coord, 0)
        if size:
            self._sizes[coord] = size

    def _check_memory(self) -> None:
        if self._nbytes > _MAX_BYTES:
            raise ProtocolError(
                f"the server has sent more than {_MAX_BYTES >> 20} MiB of voxel data and writes"
            )
