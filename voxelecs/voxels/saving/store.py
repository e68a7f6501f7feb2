"""`Store`: chunks, pending writes, blobs and notes in a save, with block ids translated by name."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import secrets
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.definition import checked_name
from voxelecs.blocks.names import parse_name
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import ID_COUNT
from voxelecs.checks import Voxel
from voxelecs.errors import DamagedChunk, FormatError, ReadFailed, StorageError
from voxelecs.formats.materials import color_block
from voxelecs.interrupts import uninterrupted
from voxelecs.voxels.edits.codec import inflate, parse_json
from voxelecs.voxels.edits.writes import Write, ids_in
from voxelecs.voxels.saving import bodies, copies, rows
from voxelecs.voxels.saving.database import DamagedFile, Database, explaining
from voxelecs.voxels.saving.format import BLOB_LIMIT, SAVED_CHUNK, SaveRegion, blob_row, row_key, text_row
from voxelecs.voxels.saving.rows import EncodedSnapshot, SavedChunk, Snapshot

_READ_PAUSES = 0.002, 0.02  # seconds before each further try of a read that the disk has failed
_KEYS_A_QUERY = 256
_OVERWRITTEN = "another program has written over it while it was open"

_stores: weakref.WeakSet[Store] = weakref.WeakSet()
_held_for_fork: dict[int, contextlib.ExitStack] = {}  # by the thread that forks


class Stored(NamedTuple):
    """What a save holds for one chunk: the saved chunk, if any, then pending writes by save number."""

    saved: SavedChunk | None = None
    pending: Sequence[tuple[int, list[Write]]] = ()
    saved_number: int = 0  # the save that wrote `saved`


class Store:
    """A save, open for one world. Any thread may call it; calls run one at a time, and block on the disk.

    Attributes:
        lock: Held over each use of the file.
        meta: What the file says of its world; empty if it is new.
        notes: The file's undamaged notes when it was opened, as JSON text.
        damaged_notes: The keys of the others.
        block_names: The file's blocks when it was opened, by the file's ids.
    """

    def __init__(self, path: Path | None, read_only: bool = False) -> None:
        self._database = Database(path, read_only)
        self.lock = threading.Lock()
        _stores.add(self)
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
        self._file_ids: dict[str, int] = {}  # by name
        self._types: set[str] = set()  # the types whose states are among those names
        self._smooth: set[str] = set()  # those of the names that have been saved as smooth blocks
        self._imported: set[str] = set()  # the types from Minecraft and Luanti files that it may name
        self._new_blocks: dict[int, str] = {}  # those that no transaction has recorded yet
        # Each transaction leaves a random stamp. These are the last that is known to be in the file, and
        # those of failed commits since, which may be there all the same.
        self._stamps: set[str] = set()
        self._is_overwritten = False
        try:
            if not self.is_new:
                self._read_header()
        except BaseException:
            self.close()
            raise

    @property
    def has_smooth(self) -> bool:
        """Whether it has any smooth block."""
        return bool(self._smooth)

    def start(self, meta: Mapping[str, Any], blocks: Blocks) -> None:
        """Tie the file to a world. Names that `blocks` lacks become placeholders."""
        self._size: int = meta["chunk_size"]
        self._catalog = blocks.catalog
        for kind in sorted(self._imported):
            blocks.catalog.imported.setdefault(kind, ())
        for file_id, name in self.block_names.items():
            try:
                parts = parse_name(name)[-1]
                was_state = bool(parts.texts) and parts.type in self._types
                block = color_block(blocks, name) or blocks.catalog.saved_id(
                    checked_name(name), was_state, name in self._smooth
                )
                self._pair(block, file_id)
                self._file_ids[name] = file_id
            except ValueError as error:
                raise StorageError(f"cannot open {self.name}: its block {name!r}: {error}") from error

        def fill(connection: sqlite3.Connection) -> None:
            for key, value in {**meta, "saves": 0, "stamp": self._new_stamp()}.items():
                rows.set_meta(connection, key, value)

        self._database.establish(fill)

    def coords_in(self, regions: Iterable[SaveRegion]) -> dict[SaveRegion, set[Voxel]]:
        """The chunks that have rows, by region."""
        return {region: self._coords("WHERE rx = ? AND ry = ?", region) for region in regions}

    def all_coords(self) -> set[Voxel]:
        """Every chunk that has rows. It reads the whole index."""
        return self._coords("", ())

    def load(self, coord: Voxel) -> Stored:
        """Raises `DamagedChunk` if a row is missing or wrong, and `ReadFailed` if the disk does not tell."""
        try:
            saved, number = None, 0
            pending: list[tuple[int, list[Write]]] = []
            for row in self._chunk_rows(coord):
                body, (save, part) = rows.checked_body(coord, row), row[:2]
                if part == SAVED_CHUNK:
                    if saved or pending:
                        raise FormatError("its rows are out of order")
                    number = save
                    saved = SavedChunk(*bodies.decode_chunk(coord, self._size, body, self._world_ids()))
                else:
                    pending.append((save, self._decode(coord, body)))
        except (FormatError, DamagedFile) as error:
            raise DamagedChunk(coord, f"damaged in {self.name}: {error}") from error
        except StorageError as error:
            raise ReadFailed(coord, str(error)) from error
        return Stored(saved, pending, number)

    def load_blob(self, name: str, coord: Voxel) -> bytes | None:
        """Raises `FormatError` if it is damaged, and `StorageError` if the disk does not tell."""
        try:
            found = self._rows(f"SELECT * FROM blobs WHERE {rows.BLOB_AT}", (name, *coord))
        except DamagedFile as error:
            raise FormatError(str(error)) from error
        for row in found:
            if not isinstance(row[-1], bytes) or blob_row(name, coord, row[-1]) != row:
                raise FormatError("its checksum is wrong")
            return inflate(row[-1], BLOB_LIMIT)
        return None

    def may_have_blobs(self, name: str, coords: Sequence[Voxel]) -> set[Voxel]:
        """Those of some chunks that have a blob of this name, or all of them if damage hides that."""
        found: set[Voxel] = set()
        # Many in one query, since each query must get the GIL back from a busy main thread.
        for start in range(0, len(coords), _KEYS_A_QUERY):
            part = coords[start : start + _KEYS_A_QUERY]
            wanted = f"WITH wanted (x, y, z) AS (VALUES {', '.join(['(?, ?, ?)'] * len(part))})"
            query = f"{wanted} SELECT x, y, z FROM wanted CROSS JOIN blobs USING (x, y, z) WHERE name = ?"
            try:
                found.update(self._rows(query, [*(int(number) for coord in part for number in coord), name]))
            except DamagedFile:
                found.update(part)
        return found

    def blob_keys(self) -> list[tuple[str, Voxel]]:
        return [(name, (x, y, z)) for name, x, y, z in self._rows("SELECT name, x, y, z FROM blobs")]

    def write(self, snapshots: Sequence[Snapshot]) -> None:
        """Write snapshots in order, all or none. One thread at a time may call it.

        Even with none, it raises `StorageError` unless the path still leads to all that was written before.
        """
        write = self._encoded(snapshots)
        with self.lock:
            self._check_place()
            self._check_contents()
            if snapshots:
                with self._database.transaction("write") as connection:
                    write(connection, stamp := self._new_stamp())
                self._stamps = {stamp}
                self._new_blocks.clear()
                self._check_place()

    def backup(self, path: Path, unwritten: Sequence[Snapshot] = ()) -> None:
        """Copy the file, wherever it now is, and add to the copy the snapshots that it lacks.

        Loads go on meanwhile; `write` and `close` must not be called.
        """
        write = self._encoded(unwritten)

        def let_others_read() -> None:
            self.lock.release()
            try:
                time.sleep(0)
            finally:
                self.lock.acquire()

        def fill(copy: sqlite3.Connection) -> None:
            self._database.copy_into(copy, let_others_read)
            self._check_contents()
            if unwritten:
                copy.execute("BEGIN")
                write(copy, secrets.token_hex(8))
                copy.execute("COMMIT")

        with self.lock, explaining(f"write {str(path)!r} from {self.name}"):
            self._check_contents()
            copies.replace_with(path, fill)

    def problems(self) -> list[str]:
        """What SQLite's own check finds wrong with the file."""
        try:
            return [str(row[0]) for row in self._rows("PRAGMA integrity_check(10)") if row[0] != "ok"]
        except DamagedFile as error:
            return [str(error)]

    def close(self) -> None:
        with self.lock:
            self._database.close()

    def _encoded(self, snapshots: Sequence[Snapshot]) -> Callable[[sqlite3.Connection, str], None]:
        """A function that writes snapshots, with a stamp, in a transaction of the file or of its copy."""
        self._number_blocks(snapshots)
        encoded = [
            EncodedSnapshot(snapshot, self._to_file, self._decode, self._catalog, self._size.bit_length() - 1)
            for snapshot in snapshots
        ]
        blocks = [text_row(block, json.dumps(name)) for block, name in self._new_blocks.items()]
        lists = {
            "types": sorted(self._types),
            "smooth": sorted(self._smooth),
            "imported": sorted(self._imported),
        }

        def write(connection: sqlite3.Connection, stamp: str) -> None:
            (last,) = connection.execute("SELECT value FROM meta WHERE key = 'saves'").fetchone()
            connection.executemany("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?)", blocks)
            for key, names in lists.items():
                if names:
                    rows.set_meta(connection, key, names)
            for snapshot in encoded:
                if snapshot.number > int(last):  # an attempt that failed may have been committed
                    snapshot.write(connection)
            rows.set_meta(connection, "stamp", stamp)

        return write

    def _decode(self, coord: Voxel, body: bytes) -> list[Write]:
        return bodies.decode_pending(coord, self._size, body, self._world_ids())

    def _world_ids(self) -> NDArray[np.int32]:
        """By the file's id. Placeholders that have become the same state give its one proper id."""
        table, aliases = self._to_world, self._catalog.aliases.copy()
        return np.array([aliases.get(one, one) for one in table.tolist()], np.int32) if aliases else table

    def _new_stamp(self) -> str:
        self._stamps.add(stamp := secrets.token_hex(8))
        return stamp

    def _check_place(self) -> None:
        if why := self._database.why_missing():
            raise StorageError(
                f"cannot write {self.name}: it was {why} while open. Move it back, or write the whole world "
                "to another file with world.saves.backup(path) and then call close(save=False)"
            )

    def _check_contents(self) -> None:
        """A file that is copied over this one keeps its identity, but has another stamp."""
        self._database.notice_outside_changes()
        try:
            found = self._database.rows("SELECT value FROM meta WHERE key = 'stamp'")
        except DamagedFile:
            found = []
        self._is_overwritten = not any((json.dumps(stamp),) in found for stamp in self._stamps)
        if self._is_overwritten:
            raise StorageError(f"cannot use {self.name}: {_OVERWRITTEN}")

    @uninterrupted
    def _rows(self, query: str, arguments: Sequence[Any] = ()) -> list[Any]:
        with self.lock:
            return self._read(query, arguments)

    def _read(self, query: str, arguments: Sequence[Any]) -> list[Any]:
        if self._is_overwritten:
            raise StorageError(f"cannot read {self.name}: {_OVERWRITTEN}")
        for pause in _READ_PAUSES:
            try:
                return self._database.rows(query, arguments)
            except DamagedFile:
                raise
            except StorageError:
                time.sleep(pause)
        return self._database.rows(query, arguments)

    def _coords(self, where: str, arguments: Sequence[int]) -> set[Voxel]:
        """The chunks listed in either `catalog` or `chunks`, so that damage to one table hides none."""
        found: set[Voxel] = set()
        errors = []
        for table in ("catalog", "chunks"):
            try:
                listed = self._rows(f"SELECT DISTINCT x, y, z FROM {table} {where}", arguments)
                found.update(row for row in listed if all(type(part) is int for part in row))
            except DamagedFile as error:
                errors.append(error)
        if len(errors) == 2:
            raise errors[0]
        return found

    @uninterrupted
    def _chunk_rows(self, coord: Voxel) -> list[Any]:
        with self.lock:  # held over both, so that no save comes between them
            found = self._read(f"{rows.ROWS_AT} ORDER BY 1, 2", row_key(coord))
            try:
                counts = self._read(rows.COUNT_AT, row_key(coord))
            except DamagedFile:
                return found  # they have checksums of their own
        if any(isinstance(count, int) and count > len(found) for (count,) in counts):
            raise FormatError("a row of it is missing")
        return found

    def _read_header(self) -> None:
        try:
            self.meta = self._checked_rows("meta")
            self.block_names = self._checked_rows("blocks")
            if not isinstance(stamp := self.meta.pop("stamp", None), str):
                raise FormatError("it has no stamp")
            self._stamps = {stamp}
            self._types, self._smooth = self._take_names("types"), self._take_names("smooth")
            self._imported = self._take_names("imported")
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

    def _take_names(self, key: str) -> set[str]:
        names = self.meta.pop(key, [])
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise FormatError(f"its {key} are not a list of names")
        return set(names)

    def _checked_rows(self, table: str) -> dict[Any, Any]:
        return {row[0]: parse_json(_checked_text(row)) for row in self._rows(f"SELECT * FROM {table}")}

    def _pair(self, block: int, file_id: int) -> None:
        self._to_world = _long_enough(self._to_world, file_id, -1)
        self._to_file = _long_enough(self._to_file, block, 0)
        self._to_world[file_id], self._to_file[block] = block, file_id

    def _number_blocks(self, snapshots: Sequence[Snapshot]) -> None:
        """Give the file an id for each block that it now needs."""
        used: set[int] = set()
        for snapshot in snapshots:
            self._imported.update(self._catalog.imported)  # all, since blobs may name blocks too
            for saved in snapshot.chunks.values():
                used.update(saved.packed.listed_ids().tolist())
            used.update(ids_in(write for new in snapshot.pending.values() for write in new.writes))
        # By name and not by id: a state that was read under an older name is saved under its present one.
        names = {block: self._catalog.blocks[block].name for block in sorted(used)}
        free = itertools.chain(
            np.flatnonzero(self._to_world < 0).tolist(), range(len(self._to_world), ID_COUNT)
        )
        for block, name in names.items():
            if name not in self._file_ids:
                if (file_id := next(free, None)) is None:
                    raise StorageError(f"cannot write {self.name}: it has no id left for the block {name!r}")
                self._new_blocks[file_id], self._file_ids[name] = name, file_id
            self._pair(block, self._file_ids[name])
            self._types.update(filter(None, [self._catalog.state_type_of(block)]))
            if self._catalog.blocks[block].smooth:
                self._smooth.add(name)


def _long_enough(table: NDArray[Any], index: int, unset: int) -> NDArray[Any]:
    """The table if it has this index, or else a longer copy whose new entries are `unset`."""
    if index < len(table):
        return table
    return np.pad(table, (0, (1 << index.bit_length()) - len(table)), constant_values=unset)


def _checked_text(row: tuple[Any, ...]) -> str:
    if len(row) != 3 or not isinstance(row[1], str) or text_row(*row[:2]) != row:
        raise FormatError(f"the checksum of {row[0]!r:.80} is wrong")
    return row[1]


def _before_fork() -> None:
    """A thread that is inside SQLite may hold one of its global locks, which the child would never get."""
    held = _held_for_fork[threading.get_ident()] = contextlib.ExitStack()
    for store in sorted(_stores, key=id):  # one order, since two threads may fork at once
        held.enter_context(store.lock)


def _after_fork() -> None:
    _held_for_fork.pop(threading.get_ident()).close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
