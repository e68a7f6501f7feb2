"""`Snapshot`, and the SQL that writes one into a save."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from voxelecs.blocks.catalog import Catalog
from voxelecs.checks import Voxel
from voxelecs.errors import FormatError
from voxelecs.storage.boxes import chunk_box
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.voxels.edits.apply import NO_DATA, Data
from voxelecs.voxels.edits.merging import merged
from voxelecs.voxels.edits.writes import Ids, Write
from voxelecs.voxels.saving import bodies
from voxelecs.voxels.saving.format import SAVED_CHUNK, blob_row, body_checksum, row_key, text_row

AT = "rx = ? AND ry = ? AND x = ? AND y = ? AND z = ?"
BLOB_AT = "name = ? AND x = ? AND y = ? AND z = ?"
COUNT_AT = f"SELECT count FROM catalog WHERE {AT}"
ROWS_AT = f"SELECT save, part, checksum, body FROM chunks WHERE {AT}"
_INSERT_ROW = "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_SET_COUNT = "INSERT OR REPLACE INTO catalog VALUES (?, ?, ?, ?, ?, ?)"

# A chunk's pending writes are merged once it has more rows than this, or one save has more writes for it.
# Lower limits keep the file smaller, and make saves read and rewrite more.
_MAX_ROWS, _MAX_WRITES = 8, 256

Blobs = dict[tuple[str, Voxel], bytes | None]  # by name and chunk; None deletes one
Decoder = Callable[[Voxel, bytes], list[Write]]


class SavedChunk(NamedTuple):
    """A chunk's voxels and its voxel data."""

    packed: PaletteChunk
    data: Data = NO_DATA


class NewWrites(NamedTuple):
    """One save's writes to an unloaded chunk, and two ranges of the chunk's rows that may each be merged.

    Attributes:
        first: The rows of saves before this one may become one row. Memory no longer has their writes.
        group: The rows of this save and later ones may become another. See `Pending` for the reason.
    """

    writes: list[Write]
    first: int
    group: int


@dataclass
class Snapshot:
    """Everything that changed between two saves. It is written in one transaction, so no edit is torn."""

    number: int
    chunks: dict[Voxel, SavedChunk] = field(default_factory=dict)
    pending: dict[Voxel, NewWrites] = field(default_factory=dict)
    notes: dict[str, str | None] = field(default_factory=dict)
    discarded: set[Voxel] = field(default_factory=set)
    blobs: Blobs = field(default_factory=dict)  # filled off the main thread, by its `blob_updates`
    blob_updates: int = 0

    def __bool__(self) -> bool:
        return bool(self.chunks or self.pending or self.notes or self.discarded or self.blob_updates)


class EncodedSnapshot:
    """A snapshot's rows. They are compressed before the save is locked, so that loads do not wait."""

    def __init__(
        self, snapshot: Snapshot, to_file: Ids, decode: Decoder, catalog: Catalog, shift: int
    ) -> None:
        self._catalog, self._shift = catalog, shift
        self.number, self._snapshot, self._to_file, self._decode = snapshot.number, snapshot, to_file, decode
        self._whole = {
            coord: bodies.encode_chunk(*saved, to_file) for coord, saved in snapshot.chunks.items()
        }
        self._pending = {
            coord: bodies.encode_pending(
                merged(writes, chunk_box(coord, shift), catalog) if len(writes) > _MAX_WRITES else writes,
                to_file,
            )
            for coord, (writes, _, _) in snapshot.pending.items()
            if coord not in snapshot.chunks  # or else it was loaded later, and includes these writes
        }
        self._blobs = [
            blob_row(name, coord, zlib.compress(blob, bodies.LEVEL))
            for (name, coord), blob in snapshot.blobs.items()
            if blob is not None
        ]

    def write(self, connection: sqlite3.Connection) -> None:
        snapshot, whole, notes = self._snapshot, self._whole.items(), self._snapshot.notes.items()
        discarded = [row_key(coord) for coord in snapshot.discarded]
        deleted_blobs = [(name, *coord) for (name, coord), blob in snapshot.blobs.items() if blob is None]
        statements: list[tuple[str, Sequence[Any]]] = [
            (f"DELETE FROM chunks WHERE {AT}", discarded + [row_key(coord) for coord, _ in whole]),
            (f"DELETE FROM catalog WHERE {AT}", discarded),
            (_INSERT_ROW, [row for at, parts in whole for row in _rows(at, self.number, SAVED_CHUNK, parts)]),
            (_SET_COUNT, [(*row_key(coord), len(parts)) for coord, parts in whole]),
            (
                "INSERT OR REPLACE INTO notes VALUES (?, ?, ?)",
                [text_row(*n) for n in notes if n[1] is not None],
            ),
            ("DELETE FROM notes WHERE key = ?", [(key,) for key, text in notes if text is None]),
            ("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?, ?, ?, ?)", self._blobs),
            (f"DELETE FROM blobs WHERE {BLOB_AT}", deleted_blobs),
        ]
        for statement, rows in statements:
            if rows:
                connection.executemany(statement, rows)
        for coord, parts in self._pending.items():
            self._append(connection, coord, parts)
        set_meta(connection, "saves", self.number)

    def _append(self, connection: sqlite3.Connection, coord: Voxel, parts: list[bytes]) -> None:
        key, (_, first, group) = row_key(coord), self._snapshot.pending[coord]
        connection.executemany(_INSERT_ROW, _rows(coord, self.number, SAVED_CHUNK + 1, parts))
        count = len(parts) + sum(n for (n,) in connection.execute(COUNT_AT, key) if isinstance(n, int))
        if count > _MAX_ROWS:
            count -= self._merge(connection, coord, 0, first - 1)
            count -= self._merge(connection, coord, group, self.number)
        connection.execute(_SET_COUNT, (*key, count))

    def _merge(self, connection: sqlite3.Connection, coord: Voxel, first: int, last: int) -> int:
        """Merge a chunk's rows of writes from some saves. Returns by how many its rows are fewer."""
        where, values = "AND part > 0 AND save BETWEEN ? AND ?", (*row_key(coord), first, last)
        old = connection.execute(f"{ROWS_AT} {where} ORDER BY 1, 2", values).fetchall()
        if len(old) < 2:
            return 0
        try:
            writes = [write for row in old for write in self._decode(coord, checked_body(coord, row))]
        except FormatError:  # a damaged chunk's rows stay as they are
            return 0
        parts = bodies.encode_pending(
            merged(writes, chunk_box(coord, self._shift), self._catalog) if writes else (), self._to_file
        )
        connection.execute(f"DELETE FROM chunks WHERE {AT} {where}", values)
        connection.executemany(_INSERT_ROW, _rows(coord, old[0][0], SAVED_CHUNK + 1, parts))
        return len(old) - len(parts)


def checked_body(coord: Voxel, row: Sequence[Any]) -> bytes:
    """The body of a row from `ROWS_AT`. Raises `FormatError` if its checksum is wrong."""
    save, part, checksum, body = row
    typed = isinstance(save, int) and isinstance(part, int)
    if not (typed and isinstance(body, bytes)) or body_checksum(coord, save, part, body) != checksum:
        raise FormatError("its checksum is wrong")
    return body


def set_meta(connection: sqlite3.Connection, key: str, value: object) -> None:
    connection.execute("INSERT OR REPLACE INTO meta VALUES (?, ?, ?)", text_row(key, json.dumps(value)))


def _rows(coord: Voxel, save: int, first: int, parts: Iterable[bytes]) -> list[tuple[Any, ...]]:
    key = row_key(coord)
    return [
        (*key, save, part, body_checksum(coord, save, part, body), body)
        for part, body in enumerate(parts, first)
    ]
