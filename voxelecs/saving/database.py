"""Opening a save's SQLite file: recognising it, locking it and migrating it."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from voxelecs.errors import StorageError
from voxelecs.saving import format

# Paths that this process has open. SQLite would notice too, but could not say who holds the file.
_open_paths: set[Path] = set()


class Database:
    """A connection that holds the file's only write lock until `close`. It is not thread-safe.

    Args:
        path: The file, or None for a temporary one that the system deletes even after a crash.
        read_only: Change nothing, create nothing and take no lasting lock.

    Attributes:
        is_new: Whether the file has no tables yet.
        version: The file's format version.

    Raises:
        StorageError: If the file cannot be used. It is left as it was.
    """

    def __init__(self, path: Path | None, read_only: bool = False) -> None:
        self.path = path
        self.name = "the temporary save" if path is None else f"the save {str(path)!r}"
        self._claim = None if path is None or read_only else _checked_path(path)
        if path is not None and read_only and not path.is_file():
            raise StorageError(f"{self.name} does not exist")
        with self.explaining("open"):
            # `rw`, since even a reader must be able to roll back the journal that a crash left.
            target = "" if path is None else f"{path.resolve().as_uri()}?mode={'rw' if read_only else 'rwc'}"
            self.connection = sqlite3.connect(
                target, timeout=0, isolation_level=None, check_same_thread=False, uri=True
            )
        try:
            with self.explaining("open"):
                self._prepare(read_only)
        except BaseException:
            self.connection.close()
            raise
        if self._claim is not None:
            _open_paths.add(self._claim)

    def create(self) -> None:
        """Make the tables. Call it inside a transaction."""
        for statement in format.TABLES:
            self.connection.execute(statement)
        self.connection.execute(f"PRAGMA application_id = {format.APPLICATION_ID}")
        self.connection.execute(f"PRAGMA user_version = {format.VERSION}")

    def migrate(self) -> None:
        """Bring an older file up to date, wholly or not at all."""
        if not self.is_new and self.version < format.VERSION:
            with self.transaction("upgrade"):
                for version in range(self.version, format.VERSION):
                    format.MIGRATIONS[version](self.connection)
                self.connection.execute(f"PRAGMA user_version = {format.VERSION}")
            self.version = format.VERSION

    @contextlib.contextmanager
    def transaction(self, doing: str) -> Iterator[sqlite3.Connection]:
        with self.explaining(doing):
            self.connection.execute("BEGIN IMMEDIATE")
            try:
                yield self.connection
                self.connection.execute("COMMIT")
            except BaseException:
                if self.connection.in_transaction:  # after a full disk, SQLite has rolled back already
                    self.connection.execute("ROLLBACK")
                raise

    @contextlib.contextmanager
    def explaining(self, doing: str) -> Iterator[None]:
        """Turn SQLite's errors into a `StorageError` that names the file and the cause."""
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            cause = {
                "database is locked": "another program or world has it open",
                "file is not a database": "it is another kind of file, not a voxelecs save",
                "database or disk is full": "the disk is full",
                "database disk image is malformed": "the file is damaged",
                "attempt to write a readonly database": "the file or its folder is read-only",
            }.get(str(error), str(error))
            raise StorageError(f"cannot {doing} {self.name}: {cause}") from error

    def close(self) -> None:
        self.connection.close()
        if self._claim is not None:
            _open_paths.discard(self._claim)
            self._claim = None

    def _prepare(self, read_only: bool) -> None:
        execute = self.connection.execute
        execute("PRAGMA trusted_schema = OFF")
        if read_only:
            execute("PRAGMA query_only = ON")
        else:
            # The lock of this empty transaction is kept, so a second writer fails at once.
            execute("PRAGMA locking_mode = EXCLUSIVE")
            execute(f"PRAGMA synchronous = {'OFF' if self.path is None else 'FULL'}")
            execute("BEGIN EXCLUSIVE")
            execute("ROLLBACK")
        (application,), (self.version,), (pages,) = (
            execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version", "page_count")
        )
        # SQLite takes a file of one byte for an empty one.
        self.is_new = pages == 0 and not read_only and (self.path is None or self.path.stat().st_size == 0)
        if self.is_new:
            return
        if application != format.APPLICATION_ID or self.version < 1:
            raise StorageError(f"cannot open {self.name}: it is another kind of file, not a voxelecs save")
        if self.version > format.VERSION:
            raise StorageError(
                f"cannot open {self.name}: its format, version {self.version}, is newer than this release "
                f"of voxelecs, which reads up to version {format.VERSION}"
            )


def _checked_path(path: Path) -> Path:
    full = path.resolve()
    if full in _open_paths:
        problem = "another world in this program has it open; close that one first"
    elif not os.path.isdir(full.parent):
        problem = f"the folder {str(full.parent)!r} does not exist"
    elif os.path.isdir(full):
        problem = "it is a folder"
    elif not os.access(full.parent, os.W_OK):  # the journal is made beside the file
        problem = f"the folder {str(full.parent)!r} is read-only"
    elif os.path.exists(full) and not os.access(full, os.W_OK):
        problem = "the file is read-only"
    else:
        return full
    raise StorageError(f"cannot open the save {str(path)!r}: {problem}")
