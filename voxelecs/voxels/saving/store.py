"""`Store`: chunks, pending writes and notes in a save, with block ids translated by name."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.errors import DamagedChunk, FormatError, StorageError
from voxelecs.formats.materials import color_block
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.voxels.edits.apply import NO_DATA, Data
from voxelecs.voxels.edits.codec import parse_json
from voxelecs.voxels.edits.writes import Ids, Write, ids_in
from voxelecs.voxels.saving import bodies
from voxelecs.voxels.saving.database import Database
from voxelecs.voxels.saving.format import SAVED_CHUNK, SaveRegion, body_checksum, row_key, text_row

_AT = "rx = ?1 AND ry = ?2 AND x = ?3 AND y = ?4 AND z = ?5"
_COUNT_AT = f"SELECT count FROM catalog WHERE {_AT}"

_Statement = tuple[str, Sequence[Any]]


class SavedChunk(NamedTuple):
    """A chunk's voxels and its voxel data."""

    packed: PaletteChunk
    data: Data = NO_DATA


class Stored(NamedTuple):
    """What a save holds for one chunk: the saved chunk, if any, then pending writes by save number."""

    saved: SavedChunk | None = None
    pending: Sequence[tuple[int, list[Write]]] = ()
    saved_number: int = 0  # the save that wrote `saved`


@dataclass
class Snapshot:
    """Everything that changed between two saves. It is written in one transaction, so no edit is torn."""

    number: int
    chunks: dict[Voxel, SavedChunk] = field(default_factory=dict)
    pending: dict[Voxel, list[Write]] = field(default_factory=dict)
    notes: dict[str, str | None] = field(default_factory=dict)
    discarded: set[Voxel] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.chunks or self.pending or self.notes or self.discarded)


class Store:
    """A save, open for one world. Any thread may call it; calls run one at a time, and block on the disk.

    Attributes:
        meta: What the file says of its world; empty if it is new.
        notes: The file's undamaged notes when it was opened, as JSON text.
        damaged_notes: The keys of the others.
        block_names: The file's blocks when it was opened, by the file's ids.
    """

    def __init__(self, path: Path | None, read_only: bool = False) -> None:
        self._database = Database(path, read_only)
        self._lock = threading.Lock()
        self.name = self._database.name
        self.is_new = self._database.is_new
        self.version = self._database.version
        self.meta: dict[str, Any] = {}
        self.notes: dict[str, str] = {}
        self.damaged_notes: set[str] = set()
        self.block_names: dict[int, str] = {}
        # These two grow with the ids in use. A load on another thread may keep reading an older one.
        self._to_world = np.full(1, -1, np.int32)
        self._to_file = np.zeros(1, np.uint16)
        self._numbered: set[int] = set()  # the world's ids that have one in the file
        self._new_blocks: dict[int, str] = {}  # those that no transaction has recorded yet
        try:
            if not self.is_new:
                self._read_header()
        except BaseException:
            self.close()
            raise

    def start(self, meta: Mapping[str, Any], blocks: Blocks) -> None:
        """Tie the file to a world. Names that `blocks` lacks become placeholders."""
        self._size: int = meta["chunk_size"]
        self._name_of: Callable[[int], str] = blocks.name
        for file_id, name in self.block_names.items():
            try:
                self._pair(color_block(blocks, name) or blocks.placeholder(name), file_id)
            except ValueError as error:
                raise StorageError(f"cannot open {self.name}: its block {name!r}: {error}") from error
        rows = [text_row(key, json.dumps(value)) for key, value in {**meta, "saves": 0}.items()]
        self._database.establish(lambda new: new.executemany("INSERT INTO meta VALUES (?, ?, ?)", rows))

    def coords_in(self, regions: Iterable[SaveRegion]) -> dict[SaveRegion, set[Voxel]]:
        """The chunks that have rows, by region."""
        return {region: self._coords("WHERE rx = ? AND ry = ?", region) for region in regions}

    def all_coords(self) -> set[Voxel]:
        """Every chunk that has rows. It reads the whole index."""
        return self._coords("", ())

    def load(self, coord: Voxel) -> Stored:
        """Raises `DamagedChunk` if any of its rows is missing or cannot be read."""
        try:
            saved, number = None, 0
            pending: list[tuple[int, list[Write]]] = []
            for save, part, checksum, body in self._chunk_rows(coord):
                typed = isinstance(save, int) and isinstance(part, int) and isinstance(body, bytes)
                if not typed or body_checksum(coord, save, part, body) != checksum:
                    raise FormatError("its checksum is wrong")
                if part == SAVED_CHUNK:
                    if saved or pending:
                        raise FormatError("its rows are out of order")
                    number = save
                    saved = SavedChunk(*bodies.decode_chunk(coord, self._size, body, self._to_world))
                else:
                    pending.append((save, bodies.decode_pending(coord, self._size, body, self._to_world)))
        except (FormatError, StorageError) as error:
            raise DamagedChunk(coord, f"damaged in {self.name}: {error}") from error
        return Stored(saved, pending, number)

    def write(self, snapshots: Sequence[Snapshot]) -> None:
        """Write snapshots in order, all or none. One thread at a time may call it."""
        self._number_blocks(snapshots)
        # Compressed before the lock is taken, so that loads do not wait for it.
        work = [(snapshot.number, _statements(snapshot, self._to_file)) for snapshot in snapshots]
        blocks = [text_row(block, json.dumps(name)) for block, name in self._new_blocks.items()]
        with self._lock, self._database.transaction("write") as connection:
            (last,) = connection.execute("SELECT value FROM meta WHERE key = 'saves'").fetchone()
            connection.executemany("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?)", blocks)
            for number, statements in work:
                if number > int(last):  # an attempt that Ctrl-C cut short may have been committed
                    for statement, rows in statements:
                        if rows:
                            connection.executemany(statement, rows)
        self._new_blocks.clear()

    def backup(self, path: Path) -> None:
        """Copy the file. Loads go on meanwhile; `write` and `close` must not be called."""

        def let_others_read() -> None:
            self._lock.release()
            try:
                time.sleep(0)
            finally:
                self._lock.acquire()

        with self._lock:
            self._database.copy_to(path, let_others_read)

    def problems(self) -> list[str]:
        """What SQLite's own check finds wrong with the file."""
        try:
            return [str(row[0]) for row in self._rows("PRAGMA integrity_check(10)") if row[0] != "ok"]
        except StorageError as error:
            return [str(error)]

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _rows(self, query: str, arguments: Sequence[Any] = ()) -> list[Any]:
        with self._lock, self._database.explaining("read"):
            return self._database.connection.execute(query, arguments).fetchall()

    def _coords(self, where: str, arguments: Sequence[int]) -> set[Voxel]:
        """The chunks listed in either `catalog` or `chunks`, so that damage to one table hides none."""
        found: set[Voxel] = set()
        errors = []
        for table in ("catalog", "chunks"):
            try:
                rows = self._rows(f"SELECT DISTINCT x, y, z FROM {table} {where}", arguments)
                found.update(row for row in rows if all(type(part) is int for part in row))
            except StorageError as error:
                errors.append(error)
        if len(errors) == 2:
            raise errors[0]
        return found

    def _chunk_rows(self, coord: Voxel) -> list[Any]:
        query, key = (
            f"SELECT save, part, checksum, body FROM chunks WHERE {_AT} ORDER BY 1, 2",
            row_key(coord),
        )
        with self._lock:  # held over both, so that no save comes between them
            with self._database.explaining("read"):
                rows = self._database.connection.execute(query, key).fetchall()
            try:
                with self._database.explaining("read"):
                    counts = self._database.connection.execute(_COUNT_AT, key).fetchall()
            except StorageError:
                return rows  # they have checksums of their own
        if any(isinstance(count, int) and count > len(rows) for (count,) in counts):
            raise FormatError("a row of it is missing")
        return rows

    def _read_header(self) -> None:
        try:
            self.meta = self._checked_rows("meta")
            self.block_names = self._checked_rows("blocks")
            for block, name in self.block_names.items():
                if not (type(block) is int and 0 <= block <= 65535 and isinstance(name, str)):
                    raise FormatError("a block's id or name is out of range")
            if len(set(self.block_names.values())) < len(self.block_names):
                raise FormatError("two blocks have one name")
        except FormatError as error:
            raise StorageError(f"cannot open {self.name}: its header is damaged ({error})") from error
        for row in self._rows("SELECT * FROM notes"):
            try:
                parse_json(_checked_text(row))
                self.notes[str(row[0])] = row[1]
            except FormatError:
                self.damaged_notes.add(str(row[0]))

    def _checked_rows(self, table: str) -> dict[Any, Any]:
        return {row[0]: parse_json(_checked_text(row)) for row in self._rows(f"SELECT * FROM {table}")}

    def _pair(self, block: int, file_id: int) -> None:
        self._to_world = _long_enough(self._to_world, file_id, -1)
        self._to_file = _long_enough(self._to_file, block, 0)
        self._to_world[file_id], self._to_file[block] = block, file_id
        self._numbered.add(block)

    def _number_blocks(self, snapshots: Sequence[Snapshot]) -> None:
        """Give the file an id for each block that it now needs."""
        used: set[int] = set()
        for snapshot in snapshots:
            for saved in snapshot.chunks.values():
                used.update(saved.packed.listed_ids().tolist())
            used.update(ids_in(write for writes in snapshot.pending.values() for write in writes))
        if lacking := sorted(used - self._numbered):
            end = len(self._to_world)
            free = [*np.flatnonzero(self._to_world < 0).tolist(), *range(end, end + len(lacking))]
            for block, file_id in zip(lacking, free, strict=False):
                self._new_blocks[file_id] = self._name_of(block)
                self._pair(block, file_id)


def _long_enough(table: NDArray[Any], index: int, unset: int) -> NDArray[Any]:
    """The table if it has this index, or else a longer copy whose new entries are `unset`."""
    if index < len(table):
        return table
    return np.pad(table, (0, (1 << index.bit_length()) - len(table)), constant_values=unset)


def _checked_text(row: tuple[Any, ...]) -> str:
    if len(row) != 3 or not isinstance(row[1], str) or text_row(*row[:2]) != row:
        raise FormatError(f"the checksum of {row[0]!r:.80} is wrong")
    return row[1]


def _statements(snapshot: Snapshot, to_file: Ids) -> list[_Statement]:
    rows, counts = [], []

    def add(coord: Voxel, first: int, parts: list[bytes]) -> None:
        key, save = row_key(coord), snapshot.number
        counts.append((*key, len(parts)))
        for part, body in enumerate(parts, first):
            rows.append((*key, save, part, body_checksum(coord, save, part, body), body))

    for coord, saved in snapshot.chunks.items():
        add(coord, SAVED_CHUNK, bodies.encode_chunk(*saved, to_file))
    saved_chunks = len(counts)
    for coord, writes in snapshot.pending.items():
        # Otherwise the chunk was loaded later, and already includes these writes.
        if coord not in snapshot.chunks:
            add(coord, SAVED_CHUNK + 1, bodies.encode_pending(writes, to_file))
    discarded, notes = [row_key(coord) for coord in snapshot.discarded], snapshot.notes.items()
    count = "INSERT OR REPLACE INTO catalog VALUES (?1, ?2, ?3, ?4, ?5, ?6 + {})"
    return [
        (f"DELETE FROM chunks WHERE {_AT}", discarded + [row[:5] for row in counts[:saved_chunks]]),
        (f"DELETE FROM catalog WHERE {_AT}", discarded),
        ("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows),
        (count.format(0), counts[:saved_chunks]),
        (count.format(f"ifnull(({_COUNT_AT}), 0)"), counts[saved_chunks:]),
        ("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", [text_row(*n) for n in notes if n[1] is not None]),
        ("DELETE FROM notes WHERE key = ?", [(key,) for key, text in notes if text is None]),
        (
            "UPDATE meta SET value = ?2, checksum = ?3 WHERE key = ?1",
            [text_row("saves", str(snapshot.number))],
        ),
    ]
