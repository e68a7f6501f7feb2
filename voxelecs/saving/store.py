"""`Store`: chunks, pending writes and notes in a save, with block ids translated by name."""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.editing.apply import NO_DATA, Data
from voxelecs.editing.writes import Write, ids_in
from voxelecs.errors import DamagedChunk, FormatError, StorageError
from voxelecs.formats.materials import color_block
from voxelecs.saving import bodies
from voxelecs.saving.database import Database
from voxelecs.saving.format import Region, row_key
from voxelecs.storage.packed import Packed

_AT = "rx = ? AND ry = ? AND x = ? AND y = ? AND z = ?"


class Whole(NamedTuple):
    """All that there is to know about a chunk."""

    packed: Packed
    data: Data = NO_DATA


class Stored(NamedTuple):
    """What a save holds for one chunk: the whole of it if that is known, then writes by save number."""

    whole: Whole | None = None
    pending: Sequence[tuple[int, list[Write]]] = ()


@dataclass
class Snapshot:
    """Everything that changed between two saves. It is written in one transaction, so no edit is torn."""

    number: int
    chunks: dict[Voxel, Whole] = field(default_factory=dict)
    pending: dict[Voxel, list[Write]] = field(default_factory=dict)
    notes: dict[str, str | None] = field(default_factory=dict)
    discarded: set[Voxel] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.chunks or self.pending or self.notes or self.discarded)


class Store:
    """A save, open for one world. Any thread may call it; calls take turns, and block on the disk.

    Attributes:
        meta: What the file says of its world; empty if it is new.
        notes: The file's notes when it was opened.
    """

    def __init__(self, path: Path | None, read_only: bool = False) -> None:
        self._database = Database(path, read_only)
        self._lock = threading.Lock()
        self.name = self._database.name
        self.is_new = self._database.is_new
        self.version = self._database.version
        self.meta: dict[str, Any] = {}
        self.notes: dict[str, str] = {}
        self.block_names: dict[int, str] = {}
        self._to_world = np.full(65536, -1, np.int32)
        self._to_file = np.full(65536, -1, np.int32)
        try:
            if not read_only:
                self._database.migrate()
            if not self.is_new:
                self._read_header()
        except BaseException:
            self.close()
            raise

    def start(self, meta: Mapping[str, Any], blocks: Blocks) -> None:
        """Tie the file to a world, on the main thread. Names that `blocks` lacks become placeholders."""
        self._size: int = meta["chunk_size"]
        self._name_of: Callable[[int], str] = blocks.name
        if self.is_new:
            with self._database.transaction("create") as connection:
                self._database.create()
                rows = [(key, json.dumps(value)) for key, value in {**meta, "saves": 0}.items()]
                connection.executemany("INSERT INTO meta VALUES (?, ?)", rows)
        for file_id, name in self.block_names.items():
            try:
                block = color_block(blocks, name) or blocks.placeholder(name)
            except ValueError as error:
                raise StorageError(f"cannot open {self.name}: its block {name!r}: {error}") from error
            self._to_world[file_id], self._to_file[block] = block, file_id

    def coords_in(self, regions: Iterable[Region]) -> dict[Region, set[Voxel]]:
        """The chunks that have rows, by region."""
        query = "SELECT x, y, z FROM {} WHERE rx = ?1 AND ry = ?2"
        both = f"{query.format('chunks')} UNION {query.format('pending')}"
        return {region: _coords(self._rows(both, region)) for region in regions}

    def all_coords(self, table: str) -> set[Voxel]:
        """Every chunk that has a row in `chunks`, or in `pending`. It reads the whole index."""
        return _coords(self._rows(f"SELECT x, y, z FROM {'chunks' if table == 'chunks' else 'pending'}"))

    def load(self, coord: Voxel) -> Stored:
        """Raises `DamagedChunk` if any of its rows cannot be read."""
        query = (
            f"SELECT NULL, checksum, body FROM chunks WHERE {_AT} UNION ALL "
            f"SELECT save, checksum, body FROM pending WHERE {_AT} ORDER BY 1"
        )
        whole, pending = None, []
        try:
            for number, checksum, body in self._rows(query, row_key(coord) * 2):
                if not isinstance(body, bytes) or bodies.checksum(coord, body) != checksum:
                    raise FormatError("its checksum is wrong")
                if number is None:
                    whole = Whole(*bodies.decode_chunk(coord, self._size, body, self._to_world))
                elif isinstance(number, int):
                    pending.append((number, bodies.decode_pending(coord, self._size, body, self._to_world)))
                else:
                    raise FormatError("its pending writes have no order")
        except (FormatError, StorageError) as error:
            raise DamagedChunk(coord, f"damaged in {self.name}: {error}") from error
        return Stored(whole, pending)

    def write(self, snapshots: Sequence[Snapshot]) -> None:
        """Write snapshots in order, all or none. One thread at a time may call it."""
        to_file, new_blocks = self._file_ids(snapshots)
        table = to_file.astype(np.uint16)
        statements: list[tuple[str, list[Any]]] = [("INSERT INTO blocks VALUES (?, ?)", new_blocks)]
        for snapshot in snapshots:  # compressed before the lock is taken, so that loads do not wait for it
            statements += _statements(snapshot, table)
        with self._lock:
            with self._database.transaction("write") as connection:
                for statement, rows in statements:
                    connection.executemany(statement, rows)
            self._to_file = to_file
            named = np.flatnonzero(to_file >= 0)
            self._to_world[to_file[named]] = named

    def backup(self, path: Path) -> None:
        """Copy the file as it is after the last write. `path` is replaced only by a complete copy."""
        with self._database.explaining(f"write the backup {str(path)!r} of"):
            if self._database.path is not None and path.exists() and path.samefile(self._database.path):
                raise OSError("it is the save itself")
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".voxelecs-") as folder:
                draft = Path(folder, "backup")
                with self._lock, contextlib.closing(sqlite3.connect(draft)) as copy:
                    self._database.connection.backup(copy)
                os.replace(draft, path)

    def problems(self) -> list[str]:
        """What SQLite's own check finds wrong with the file."""
        return [str(row[0]) for row in self._rows("PRAGMA quick_check") if row[0] != "ok"]

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _rows(self, query: str, arguments: Sequence[Any] = ()) -> list[Any]:
        with self._lock, self._database.explaining("read"):
            return self._database.connection.execute(query, arguments).fetchall()

    def _read_header(self) -> None:
        try:
            self.meta = {key: json.loads(value) for key, value in self._rows("SELECT key, value FROM meta")}
            self.notes = dict(self._rows("SELECT key, value FROM notes"))
            self.block_names = dict(self._rows("SELECT id, name FROM blocks"))
            for value in self.notes.values():
                json.loads(value)
            if not all(0 <= key <= 65535 and isinstance(name, str) for key, name in self.block_names.items()):
                raise ValueError("a block's id or name is out of range")
        except (ValueError, TypeError, RecursionError) as error:
            raise StorageError(f"cannot open {self.name}: its header is damaged ({error})") from error

    def _file_ids(self, snapshots: Sequence[Snapshot]) -> tuple[Any, list[tuple[int, str]]]:
        """The table from the world's ids to the file's, extended to the blocks that it now needs."""
        used = np.zeros(65536, np.bool_)
        for snapshot in snapshots:
            for whole in snapshot.chunks.values():
                used[whole.packed.listed_ids()] = True
            used[ids_in(write for writes in snapshot.pending.values() for write in writes)] = True
        to_file = self._to_file.copy()
        lacking = np.flatnonzero(used & (to_file < 0))
        to_file[lacking] = np.flatnonzero(self._to_world < 0)[: len(lacking)]
        return to_file, [(int(to_file[block]), self._name_of(block)) for block in lacking.tolist()]


def _coords(rows: list[Any]) -> set[Voxel]:
    return {row for row in rows if all(type(part) is int for part in row)}


def _statements(snapshot: Snapshot, to_file: Any) -> list[tuple[str, list[Any]]]:
    def row(coord: Voxel, body: bytes, *middle: int) -> tuple[Any, ...]:
        return (*row_key(coord), *middle, bodies.checksum(coord, body), body)

    discarded = [row_key(coord) for coord in snapshot.discarded]
    pending = [
        row(coord, bodies.encode_pending(writes, to_file), snapshot.number)
        for coord, writes in snapshot.pending.items()
        if coord not in snapshot.chunks
    ]
    chunks = [row(coord, bodies.encode_chunk(*whole, to_file)) for coord, whole in snapshot.chunks.items()]
    notes = snapshot.notes.items()
    return [
        (f"DELETE FROM chunks WHERE {_AT}", discarded),
        (f"DELETE FROM pending WHERE {_AT}", discarded + [row_key(coord) for coord in snapshot.chunks]),
        ("INSERT INTO pending VALUES (?, ?, ?, ?, ?, ?, ?, ?)", pending),
        ("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?)", chunks),
        ("INSERT OR REPLACE INTO notes VALUES (?, ?)", [note for note in notes if note[1] is not None]),
        ("DELETE FROM notes WHERE key = ?", [(key,) for key, value in notes if value is None]),
        ("UPDATE meta SET value = ? WHERE key = 'saves'", [(str(snapshot.number),)]),
    ]
