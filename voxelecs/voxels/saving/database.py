"""A save's SQLite file: locking it, migrating it, and telling damage from temporary errors."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from voxelecs.errors import StorageError
from voxelecs.voxels.saving import files, format
from voxelecs.voxels.saving.migrations import MIGRATIONS

LOCKED = "another program has it open"
# SQLite's messages that do not mean damage, each with the cause that the user is told.
_TEMPORARY = {
    "database is locked": LOCKED,
    "database or disk is full": "the disk is full",
    "disk I/O error": "the disk reports an error, or has no room for it",
    "attempt to write a readonly database": "the file or its folder is read-only",
    "unable to open database file": "the system cannot open it, or its journal",
}
_DAMAGE = {"file is not a database", "database disk image is malformed"}
_PAGES_A_STEP = 256
_CONFIRMATIONS = 6  # further tries of a query that says "damaged", for a disk that fails only some reads


class DamagedFile(StorageError):
    """The file can be read, and is not what SQLite wrote. Any other `StorageError` may be temporary."""


class Database:
    """A connection that holds the file's only write lock until `close`. It is not thread-safe.

    An older file is migrated in a transaction that only `establish` commits, so a world that rejects the file
    after reading its header leaves it as it was.

    Args:
        path: The file, or None for a temporary one.
        read_only: Change nothing and create nothing. The lock then keeps out only writers.

    Attributes:
        is_new: Whether the file has no tables yet.
        version: The file's format version when it was opened.

    Raises:
        StorageError: If the file cannot be used. It is left as it was.
    """

    def __init__(self, path: Path | None, read_only: bool = False) -> None:
        self.name = "the temporary save" if path is None else f"the save {str(path)!r}"
        self._identity: object = None
        self._file: io.FileIO | None = None  # for `_checking_damage`; closing it drops SQLite's locks
        with explaining(f"open {self.name}"):
            self._path = None if path is None else Path(os.path.realpath(path))
            if self._path is not None and (problem := files.problem_with(self._path, read_only)):
                raise OSError(problem)
            # `rw`, since even a reader must be able to roll back the journal that a crash left.
            self.connection = files.connect(self._path, "rw" if read_only else "rwc")
            try:
                if self._path is not None and hasattr(os, "pread"):  # Windows needs no `_checking_damage`
                    self._file = io.FileIO(self._path)
                with self._checking_damage("open"):
                    self._lock(read_only)
                    self._recognise(read_only)
            except BaseException:
                self.close()
                raise

    def establish(self, fill: Callable[[sqlite3.Connection], object]) -> None:
        """Make the file this world's: create its tables and `fill` them, or keep its migration."""
        if self.is_new:
            with self.transaction("create") as connection:
                for statement in format.TABLES:
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {format.APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {format.VERSION}")
                fill(connection)
        elif self.connection.in_transaction:
            with explaining(f"upgrade {self.name}"):
                self.connection.execute("COMMIT")

    @contextlib.contextmanager
    def transaction(self, doing: str) -> Iterator[sqlite3.Connection]:
        with self._checking_damage(doing):
            try:
                self.connection.execute("BEGIN IMMEDIATE")
                yield self.connection
                self.connection.execute("COMMIT")
            except BaseException:
                if self.connection.in_transaction:  # after a full disk, SQLite has rolled back already
                    self.connection.execute("ROLLBACK")
                raise

    def rows(self, query: str, arguments: Sequence[Any] = ()) -> list[Any]:
        """Raises `DamagedFile` for damage, and a plain `StorageError` for anything else."""
        with contextlib.suppress(DamagedFile), self._checking_damage("read"):
            return self.connection.execute(query, arguments).fetchall()
        for _ in range(_CONFIRMATIONS):  # the disk may have recovered before the file was read through
            with contextlib.suppress(DamagedFile), explaining(f"read {self.name}"):
                return self.connection.execute(query, arguments).fetchall()
        with self._checking_damage("read"):
            return self.connection.execute(query, arguments).fetchall()

    def why_missing(self) -> str | None:
        """Why the path no longer leads to the open file, or None if it does. SQLite does not notice."""
        if self._path is None or self._identity is None:
            return None
        with explaining(f"find {self.name}"):
            try:
                return None if files.identity(self._path) == self._identity else "replaced by another file"
            except (FileNotFoundError, NotADirectoryError):
                return "moved or deleted"

    def notice_outside_changes(self) -> None:
        """Drop SQLite's cached pages, and its handle of a journal that has been deleted.

        SQLite keeps both, since it assumes that nothing else touches a locked file.
        """
        with explaining(f"read {self.name}"):
            self.connection.execute("PRAGMA shrink_memory")
            if self._path is not None and not os.path.exists(files.journal_of(self._path)):
                self._close_journal()
                self.connection.execute("PRAGMA journal_mode = DELETE")

    def copy_into(self, target: sqlite3.Connection, between_steps: Callable[[], None] = lambda: None) -> None:
        """Copy every page. `between_steps` may read, but not write."""

        def progress(status: int, remaining: int, total: int) -> None:
            if status == 5:  # SQLITE_BUSY, on which Python would try again for ever
                raise OSError(LOCKED)
            between_steps()

        self.connection.backup(target, pages=_PAGES_A_STEP, progress=progress)

    def close(self) -> None:
        with contextlib.suppress(StorageError, sqlite3.Error):
            if self.why_missing():  # closing deletes the journal by name, and that may now be another file's
                self._close_journal()
        self.connection.close()
        if self._file is not None:
            self._file.close()
        if files.claimed.get(self._identity) is self.connection:
            del files.claimed[self._identity]

    @contextlib.contextmanager
    def _checking_damage(self, doing: str) -> Iterator[None]:
        """Like `explaining`, but it raises `DamagedFile` only if the whole file can be read.

        SQLite also says "malformed" when a read fails with EIO.
        """
        try:
            with explaining(f"{doing} {self.name}"):
                yield
        except DamagedFile:
            with explaining(f"{doing} {self.name}"):
                for start in itertools.count(0, 2**20):
                    if self._file is None or not os.pread(self._file.fileno(), 2**20, start):
                        break
            raise

    def _close_journal(self) -> None:
        self.connection.execute("PRAGMA journal_mode = OFF")

    def _lock(self, read_only: bool) -> None:
        execute = self.connection.execute
        execute("PRAGMA locking_mode = EXCLUSIVE")  # a lock, once taken, is kept
        if read_only:
            execute("PRAGMA query_only = ON")
        elif self._path is None:
            execute("PRAGMA synchronous = OFF")
        else:
            files.sync_commits(self.connection)
            execute(f"PRAGMA journal_size_limit = {2**22}")  # a locked file keeps its journal between saves
            execute("BEGIN EXCLUSIVE")  # so that a second writer fails at once
            execute("ROLLBACK")
            self._identity = files.identity(self._path)
            files.claimed[self._identity] = self.connection

    def _recognise(self, read_only: bool) -> None:
        execute = self.connection.execute
        (application,), (version,), (pages,) = (
            execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version", "page_count")
        )
        self.is_new: bool = pages == 0 and not read_only
        self.version: int = format.VERSION if self.is_new else version
        if self.is_new:
            return
        if application != format.APPLICATION_ID or version < 1:
            raise OSError(files.FOREIGN)
        if version > format.VERSION:
            raise OSError(
                f"its format, version {version}, is newer than this release of voxelecs, "
                f"which reads up to version {format.VERSION}"
            )
        if execute("SELECT 1 FROM sqlite_master WHERE type IN ('view', 'trigger')").fetchall():
            raise OSError("it holds SQL views or triggers, which no save does")  # SQLite would run them
        if version < format.VERSION:
            self._migrate(read_only)

    def _migrate(self, on_a_copy: bool) -> None:
        if on_a_copy:
            with contextlib.closing(self.connection):
                self.copy_into(copy := files.connect(None))
                self.connection = copy
        with explaining(f"upgrade {'a temporary copy of ' if on_a_copy else ''}{self.name}"):
            self.connection.execute("BEGIN IMMEDIATE")
            for version in range(self.version, format.VERSION):
                MIGRATIONS[version](self.connection)
            self.connection.execute(f"PRAGMA user_version = {format.VERSION}")
            if on_a_copy:
                self.connection.execute("COMMIT")


@contextlib.contextmanager
def explaining(doing: str) -> Iterator[None]:
    """Turn the errors of SQLite and the system into a `StorageError` that names the action and the cause."""
    try:
        yield
    except (sqlite3.Error, OSError, UnicodeError) as error:
        text = str(error)
        is_damage = not (isinstance(error, OSError | sqlite3.ProgrammingError) or text in _TEMPORARY)
        cause = "the file is damaged" if text in _DAMAGE else _TEMPORARY.get(text, text)
        message = f"cannot {doing}: {getattr(error, 'strerror', None) or cause}"
        raise (DamagedFile if is_damage else StorageError)(message) from error
