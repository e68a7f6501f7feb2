"""`EditRecord`: an edit that can be kept, sent and replayed."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from voxelecs import checks
from voxelecs.blocks.names import ImportedName, parse_name
from voxelecs.blocks.registry import Blocks, in_place_of
from voxelecs.checks import Voxel
from voxelecs.errors import FormatError
from voxelecs.formats.materials import color_block
from voxelecs.storage.boxes import around, shape_of
from voxelecs.voxels.edits.codec import Reader, canonical_json, decode_writes, deflate, encode_write, inflate
from voxelecs.voxels.edits.writes import (
    BoxWrite,
    DataWrite,
    PointWrite,
    Write,
    extent,
    ids_in,
    split,
    translated,
    volume,
)

_MAGIC = b"VXE\x01"


class RecordContents(NamedTuple):
    """A record's writes, and the name of the block that each id in them stands for."""

    writes: tuple[Write, ...]
    names: Mapping[int, str]


class EditRecord:
    """One edit, or one batch of them, as `on_edit` gives it. `world.apply(record)` replays it.

    It names blocks, so it means the same in a world with other ids or another chunk size. It never
    changes, and any thread may use it. Worlds and `from_bytes` make records.
    """

    __slots__ = ("_source", "contents")

    def __init__(self, writes: Sequence[Write], names: Mapping[int, str], source: str) -> None:
        self.contents = RecordContents(tuple(writes), names)  # for `writes_of`, not for games
        self._source = source

    @property
    def source(self) -> str:
        """The `source` of the world in which the edit was first made."""
        return self._source

    def with_source(self, source: str) -> EditRecord:
        """The same edit under another source: a server passes a client's edit on as its own."""
        if not isinstance(source, str):
            raise TypeError(f"source must be a string, not {source!r}")
        return EditRecord(self.contents.writes, self.contents.names, source)

    @property
    def box(self) -> tuple[Voxel, Voxel]:
        """`(lo, hi)` around everything that it writes."""
        return around(map(extent, self.contents.writes))

    @property
    def volume(self) -> int:
        """How many voxels its writes cover. A server can refuse a record that asks for too much."""
        return sum(map(volume, self.contents.writes))

    @property
    def block_names(self) -> list[str]:
        """The blocks that it writes."""
        return list(map(str, self.contents.names.values()))

    @property
    def write_count(self) -> int:
        """How many boxes, lists of points and data values it writes. Each takes time to apply."""
        return len(self.contents.writes)

    @property
    def data_lengths(self) -> dict[Voxel, int]:
        """For each voxel whose data it writes, the bytes of the last value as JSON; 0 if it deletes that."""
        return {w.voxel: len(w.text or "") for w in self.contents.writes if isinstance(w, DataWrite)}

    def count(self, names: Collection[str]) -> int:
        """How many voxels it writes one of these `block_names` to. A voxel may count several times."""
        ids, total = [block for block, name in self.contents.names.items() if name in names], 0
        for write in self.contents.writes if ids else ():
            if isinstance(write, PointWrite):
                total += int(np.isin(write.values, ids).sum())
            elif isinstance(write, BoxWrite):
                chosen = np.broadcast_to(np.isin(write.values, ids), shape_of(write.lo, write.hi))
                total += int(np.count_nonzero(chosen if write.mask is None else chosen & write.mask))
        return total

    def chunks(self, size: int) -> Iterator[Voxel]:
        """The chunks of a size that its writes lie in. One may come several times."""
        shift = checks.chunk_size(size, "size").bit_length() - 1
        return (coord for write in self.contents.writes for coord, _ in split(write, shift))

    def compacted(self) -> EditRecord:
        """The same edit, with one write for each run of single voxels, such as a loop in a batch makes."""
        writes: list[Write] = []
        for are_single, group in itertools.groupby(self.contents.writes, _is_one_voxel):
            run: list[Any] = list(group)
            if are_single and len(run) > 1:
                positions, ids = [write.lo for write in run], [write.values for write in run]
                run = [PointWrite(np.array(positions, np.int64), np.array(ids, np.uint16))]
            writes += run
        return EditRecord(writes, self.contents.names, self.source)

    def to_bytes(self) -> bytes:
        """A compact form, with a checksum, that holds no code."""
        names = self.contents.names
        fields: dict[str, object] = {"source": self.source, "blocks": list(names.items())}
        if imported := [block for block, name in names.items() if isinstance(name, ImportedName)]:
            fields["imported"] = imported
        header = canonical_json(fields).encode()
        parts = [struct.pack("<I", len(header)), header, *map(encode_write, self.contents.writes)]
        return _MAGIC + deflate(b"".join(parts))

    @classmethod
    def from_bytes(
        cls,
        data: bytes | bytearray | memoryview,
        max_bytes: int = 2**26,
        *,
        max_writes: int | None = None,
        max_json: int | None = None,
    ) -> EditRecord:
        """Read what `to_bytes` made. It is safe on untrusted bytes.

        Args:
            data: The bytes.
            max_bytes: The most that they may unpack to: about two bytes for each voxel of an array.
            max_writes: The largest `write_count`.
            max_json: The most bytes of voxel data, block names and source, which are slow to read.

        Raises:
            FormatError: If the bytes are not a record, are damaged, or unpack to too much.
        """
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"data must be bytes, not {type(data).__name__}")
        data = bytes(data)
        if not data.startswith(_MAGIC):
            raise FormatError("these bytes are not an edit record of a version that this release reads")
        plain = inflate(data[len(_MAGIC) :], checks.integer(max_bytes, "max_bytes", 0, 2**40))
        reader = Reader(plain, None if max_json is None else checks.integer(max_json, "max_json", 0))
        source, names = _checked_header(reader.json(*reader.fields("<I")))
        most = None if max_writes is None else checks.integer(max_writes, "max_writes", 0)
        writes = decode_writes(reader, most)
        if not writes or ids_in(writes) != sorted(names):
            raise FormatError("the edit record is empty, or its blocks are not the ones that it names")
        return cls(writes, names, source)

    def __repr__(self) -> str:
        lo, hi = self.box
        return f"<EditRecord of {self.volume:,} voxels in {lo}..{hi} from {self.source!r}>"


def record_of(writes: Sequence[Write], blocks: Blocks, source: str) -> EditRecord:
    """The record of writes whose ids are those of `blocks`."""
    return EditRecord(writes, {block: blocks.catalog.marked_name(block) for block in ids_in(writes)}, source)


def writes_of(record: EditRecord, blocks: Blocks) -> list[Write]:
    """A record's writes with the ids of `blocks`. Raises `ValueError` for a name that it lacks."""
    if not isinstance(record, EditRecord):
        raise TypeError(
            f"record must be an EditRecord, not {type(record).__name__}; see EditRecord.from_bytes"
        )
    names = record.contents.names
    if lacking := [
        name for name in names.values() if not isinstance(name, ImportedName) and name not in blocks
    ]:
        trial = Blocks()  # a dry run, so that a refused record adds no colour block to `blocks`
        for name in lacking:
            if color_block(trial, name) is None and not blocks.catalog.can_derive(name):
                blocks.id_of(name, "record")
    table = np.zeros(max(names, default=0) + 1, np.uint16)
    for block, name in names.items():
        if isinstance(name, ImportedName) and blocks.catalog.imports(name):
            table[block] = blocks.catalog.imported_id(name)
        elif isinstance(name, ImportedName):  # this game has a type of that name
            table[block] = in_place_of(blocks, name, parse_name(name)[-1].type)
        else:
            table[block] = color_block(blocks, name) or (
                blocks[name] if name in blocks else blocks.ensure(name)
            )
    return [translated(write, table) for write in record.contents.writes]


def _is_one_voxel(write: Write) -> bool:
    is_fill = isinstance(write, BoxWrite) and isinstance(write.values, int) and write.mask is None
    return is_fill and volume(write) == 1


def _checked_header(header: object) -> tuple[str, dict[int, str]]:
    match header:
        case {"source": str(source), "blocks": list(pairs), **more}:
            imported: Any = more.get("imported", [])
            is_sound = isinstance(imported, list) and all(type(block) is int for block in imported)
            if is_sound and all(
                isinstance(pair, list) and list(map(type, pair)) == [int, str] for pair in pairs
            ):
                marked = set(imported)
                return source, {
                    block: ImportedName(name) if block in marked and name else name for block, name in pairs
                }
    raise FormatError("the edit record's header is damaged")
