"""`EditChecker`: applies or refuses the clients' edits, and tells each client which."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from voxelecs import Blocks, ChunkError, EditRecord, FormatError, OutOfBounds, RawVoxels, StorageError
from voxelecs.blocks.names import ImportedName
from voxelecs.checks import Voxel
from voxelecs.features.net.chunk_sender import ChunkSender
from voxelecs.features.net.edit_size import TOO_FAST, Refused, chunks_of, read_record
from voxelecs.features.net.limits import BURST_SECONDS
from voxelecs.features.net.messages import Edit, Verdict
from voxelecs.features.net.player import Player, refusal_in
from voxelecs.features.net.rate import TokenBucket
from voxelecs.features.net.wire import ProtocolError

if TYPE_CHECKING:
    from voxelecs.features.net.server_end import ServerEnd

_VALUE_BYTES = 64  # counted for each value of voxel data, beside its text
_PAUSE = 0.25  # seconds in which a client that is too fast is refused unread, since parsing takes time too
_NEW_STATES_PER_SECOND = 16  # more than a player opens doors, and a few percent of the server's time
_PART_VOXELS = 32  # what half of a block of two voxels counts as; each takes microseconds to pair


@dataclass(eq=False)
class _Builder:
    """Each verdict waits until its function says that the client has been sent what the edit did."""

    writes: TokenBucket
    voxels: TokenBucket
    data: TokenBucket
    states: TokenBucket  # imported ones that the server lacks
    verdicts: deque[tuple[Verdict, Callable[[], bool]]] = field(default_factory=deque)
    paused_until: float = 0.0


class EditChecker:
    def __init__(self, server: ServerEnd, chunks: ChunkSender) -> None:
        self._server, self._chunks, self._world = server, chunks, server.world
        self._builders: dict[Player, _Builder] = {}
        self._vacated: list[_Builder] = []  # newcomers take these over, so that rejoining gives no new burst
        self._waiting: dict[Player, None] = {}  # those with verdicts, in turn

    def add(self, player: Player) -> None:
        limits = self._server.limits
        writes, voxels = limits.writes_per_second, limits.voxels_per_second
        data = limits.data_bytes_per_second
        self._builders[player] = (
            self._vacated.pop()
            if self._vacated
            else _Builder(
                TokenBucket(writes, max(BURST_SECONDS * writes, limits.edit_writes)),
                TokenBucket(voxels, max(BURST_SECONDS * voxels, limits.edit_volume)),
                TokenBucket(data, BURST_SECONDS * data),
                TokenBucket(_NEW_STATES_PER_SECOND, limits.edit_writes),
            )
        )

    def remove(self, player: Player) -> None:
        self._vacated.append(builder := self._builders.pop(player))
        builder.verdicts.clear()
        self._waiting.pop(player, None)

    def on_edit(self, player: Player, message: Edit) -> None:
        builder, allowance = self._builders[player], self._server.allowance
        if len(builder.verdicts) >= allowance.unanswered_edits:
            raise ProtocolError(f"the client has more than {allowance.unanswered_edits:,} unanswered edits")
        chunks: list[Voxel] = []
        refusal: str | None = TOO_FAST
        if (now := self._server.clock.seconds) >= builder.paused_until:
            try:
                record = read_record(message.record, allowance).with_source(player.source)
                chunks = chunks_of(record, allowance, self._world.chunk_size)
            except FormatError as error:
                raise ProtocolError(f"a malformed edit: {error}") from None
            except Refused as error:  # a client checks this before it sends
                raise ProtocolError(str(error)) from None
            refusal = self._refusal(player, record, chunks) or self._apply(record)
            if refusal == TOO_FAST:
                builder.paused_until = now + _PAUSE
        if player.reason is None:  # the hook may have kicked it
            is_sent = self._chunks.when_sent(player, () if refusal else set(chunks))
            builder.verdicts.append((Verdict(message.number, refusal), is_sent))
            self._waiting[player] = None

    def answer(self, most: int) -> int:
        """A step: send the verdicts that no longer wait."""
        count = 0
        for player in list(self._waiting):
            verdicts = self._builders[player].verdicts
            while verdicts and count < most and verdicts[0][1]():
                player.link.send(verdicts.popleft()[0])
                count += 1
            del self._waiting[player]
            if verdicts:
                self._waiting[player] = None
            if count == most:
                break
        return count

    def _refusal(self, player: Player, record: EditRecord, chunks: list[Voxel]) -> str | None:
        server, builder = self._server, self._builders[player]
        now = server.clock.seconds
        if not (builder.writes.take(max(len(chunks), 1), now) and builder.voxels.take(record.volume, now)):
            return TOO_FAST
        if not all(self._chunks.holds(player, coord) for coord in chunks):
            return "the edit lies in a chunk that the client does not hold"
        if (
            refusal := self._names_refusal(builder, record)
            or self._parts_refusal(builder, record)
            or self._data_refusal(builder, record)
        ) is not None:
            return refusal
        answer = server.ask(server.public.check_edit, player, record)
        return player.reason or refusal_in(answer, "the server has refused the edit")

    def _names_refusal(self, builder: _Builder, record: EditRecord) -> str | None:
        """Refuses names that a client has invented, since `apply` would add a block for each."""
        blocks, most = self._world.blocks, self._server.limits.edit_writes
        catalog = blocks.catalog
        imported, others = dict[str, None](), list[str]()  # the names that the server lacks
        for name in record.contents.names.values():
            if catalog.imports(name):
                if not catalog.is_defined(name):
                    imported[name] = None
            elif isinstance(name, ImportedName):
                return f"the server has a block of its own in place of {name!r:.200}"
            elif name not in blocks:
                others.append(name)
        # Each of these takes a millisecond or more to check and to add.
        if len(imported) > most:
            return f"the edit has {len(imported):,} imported states that are new, and the limit is {most:,}"
        if not builder.states.take(len(imported), self._server.clock.seconds):
            return TOO_FAST
        unknown = next((name for name in (*others, *imported) if not catalog.can_derive(name)), None)
        return None if unknown is None else f"the server has no block {unknown!r:.200}"

    def _parts_refusal(self, builder: _Builder, record: EditRecord) -> str | None:
        blocks, most = self._world.blocks, max(self._server.limits.edit_volume // _PART_VOXELS, 2)
        if not (parts := record.count({name for name in record.block_names if _has_two_parts(blocks, name)})):
            return None
        if parts > most:
            return f"the edit places {parts:,} parts of blocks of two voxels, and the limit is {most:,}"
        return (
            None if builder.voxels.take(parts * (_PART_VOXELS - 1), self._server.clock.seconds) else TOO_FAST
        )

    def _data_refusal(self, builder: _Builder, record: EditRecord) -> str | None:
        """Voxel data is bounded, since it stays in the memory of the server and of every client near it."""
        voxels, limit = self._world.resource(RawVoxels), self._server.limits.chunk_data_bytes
        lengths = {voxel: length for voxel, length in record.data_lengths.items() if length}
        try:
            before = {coord: voxels.data_in(coord) for coord in set(map(voxels.coord_of, lengths))}
        except (ChunkError, StorageError):
            return "the edit lies in a chunk that the server cannot read"
        growth: Counter[Voxel] = Counter()
        for voxel, length in lengths.items():
            old = before[coord := voxels.coord_of(voxel)].get(voxel)
            growth[coord] += max(length + _VALUE_BYTES if old is None else length - len(old), 0)
        amount = min(growth.total(), builder.data.burst)  # or a large edit could never pass
        if not builder.data.take(amount, self._server.clock.seconds):
            return "voxel data is being added faster than the server allows"
        for coord, added in (+growth).items():
            if sum(map(len, before[coord].values())) + _VALUE_BYTES * len(before[coord]) + added > limit:
                return f"the chunk would have more than the limit of {limit:,} bytes of voxel data"
        return None

    def _apply(self, record: EditRecord) -> str | None:
        try:
            self._world.apply(record)
        except OutOfBounds:
            return "the edit lies outside the world's bounds"
        except ValueError as error:  # the registry is full
            return str(error)[:1024]
        return None


def _has_two_parts(blocks: Blocks, name: str) -> bool:
    """For a name that `blocks` has, or can derive."""
    catalog = blocks.catalog
    state = catalog.states[blocks[name]] if name in blocks else catalog.state_named(name)
    return state is not None and catalog.types[state.type].extends is not None
