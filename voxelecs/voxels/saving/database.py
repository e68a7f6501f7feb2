"""A save's SQLite file: recognising it, locking it, migrating it and copying it."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import tempfile
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

from voxelecs.errors import StorageError
from voxelecs.voxels.saving import format

_FOREIGN = "it is another kind of file, not a voxelecs save"
_LOCKED = "another program has it open"
_CAUSES = {
    "database is locked": _LOCKED,
    "file is not a database": "the file is damaged",
    "database disk image is malformed": "the file is damaged",
    "database or disk is full": "the disk is full",
    "disk I/O error": "the disk reports an error, or has no room for it",
    "attempt to write a readonly database": "the file or its folder is read-only",
}
_PAGES_A_STEP = 256

# The files that this process writes, by device and inode. They are looked up before a file is even opened to
# read, because on POSIX closing any descriptor of a file drops all the locks that the process has on it.
_claimed: weakref.WeakValueDictionary[object, Database] = weakref.WeakValueDictionary()


class Database:
    """A connection that holds the file's only write lock until `close`. It is not thread-safe.

    An older file is migrated in a transaction that only `establish` commits, so a world that rejects the file
    after reading its header leaves it as it was.

    Args:
        path: The file, or None for a temporary one that the system deletes even after a crash.
        read_only: Change nothing and create nothing. The lock then keeps out only writers.

    Attributes:
        is_new: Whether the file has no tables yet.
        version: The file's format version when it was opened.

    Raises:
        StorageError: If the file cannot be used. It is left as it was.
    """

    def __init__(self, path: Path | None, read_only: bool = False) -> None:
        self.name = "the temporary save" if path is None else f"the save {str(path)!r}"
        self._claim: object = None
        with self.explaining("open"):
            self._path = None if path is None else Path(os.path.realpath(path))
            if self._path is not None and (problem := _problem_with(self._path, read_only)):
                raise OSError(problem)
            # `rw`, since even a reader must be able to roll back the journal that a crash left.
            mode = "rw" if read_only else "rwc"
            self.connection = _connect("" if self._path is None else f"{self._path.as_uri()}?mode={mode}")
            try:
                self._prepare(read_only)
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
            with self.explaining("upgrade"):
                self.connection.execute("COMMIT")

    @contextlib.contextmanager
    def transaction(self, doing: str) -> Iterator[sqlite3.Connection]:
        with self.explaining(doing):
            try:
                self.connection.execute("BEGIN IMMEDIATE")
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
            cause = getattr(error, "strerror", None) or _CAUSES.get(str(error), str(error))
            raise StorageError(f"cannot {doing} {self.name}: {cause}") from error

    def copy_to(self, path: Path, between_steps: Callable[[], None]) -> None:
        """Replace `path` by a complete copy, or leave it. `between_steps` may read, but not write."""
        with self.explaining(f"write the backup {str(path)!r} of"):
            path = Path(os.path.realpath(path))
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".voxelecs-") as folder:
                draft = Path(folder, "backup")
                with contextlib.closing(sqlite3.connect(draft)) as copy:
                    _copy(self.connection, copy, between_steps)
                _prepare_to_replace(path)
                os.replace(draft, path)
            _sync_folder(path.parent)

    def close(self) -> None:
        self.connection.close()
        if self._claim is not None:
            del _claimed[self._claim]
            self._claim = None

    def _prepare(self, read_only: bool) -> None:
        execute = self.connection.execute
        execute("PRAGMA locking_mode = EXCLUSIVE")  # a lock, once taken, is kept
        if read_only:
            execute("PRAGMA query_only = ON")
        else:
            execute(f"PRAGMA synchronous = {'OFF' if self._path is None else 'FULL'}")
            execute("PRAGMA fullfsync = ON")  # on macOS, plain fsync stops at the drive's cache
            execute(f"PRAGMA journal_size_limit = {2**22}")  # a locked file keeps its journal between saves
            execute("BEGIN EXCLUSIVE")  # so that a second writer fails at once
            execute("ROLLBACK")
            if self._path is not None:
                self._claim = _identity(self._path)
                _claimed[self._claim] = self
        (application,), (version,), (pages,) = (
            execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version", "page_count")
        )
        self.is_new: bool = pages == 0 and not read_only
        self.version: int = format.VERSION if self.is_new else version
        if self.is_new:
            return
        if application != format.APPLICATION_ID or version < 1:
            raise OSError(_FOREIGN)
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
            with contextlib.closing(self.connection) as original:
                self.connection = _connect("")
                _copy(original, self.connection, lambda: None)
        with self.explaining("upgrade"):
            self.connection.execute("BEGIN IMMEDIATE")
            for version in range(self.version, format.VERSION):
                format.MIGRATIONS[version](self.connection)
            self.connection.execute(f"PRAGMA user_version = {format.VERSION}")
            if on_a_copy:
                self.connection.execute("COMMIT")


def is_save(path: Path) -> bool:
    """Whether a file begins as a save does. No world of this process may have it open."""
    with open(path, "rb") as file:
        header = file.read(100)
    return header.startswith(b"SQLite format 3\0") and header[68:72] == format.APPLICATION_ID.to_bytes(
        4, "big"
    )


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True)
    connection.text_factory = lambda text: text.decode(errors="replace")  # the checksum catches bad text
    for setting in ("trusted_schema = OFF", "cell_size_check = ON"):  # as SQLite advises for untrusted files
        connection.execute(f"PRAGMA {setting}")
    return connection


def _copy(source: sqlite3.Connection, target: sqlite3.Connection, between_steps: Callable[[], None]) -> None:
    def progress(status: int, remaining: int, total: int) -> None:
        if status == 5:  # SQLITE_BUSY, on which Python would try again for ever
            raise OSError(_LOCKED)
        between_steps()

    source.backup(target, pages=_PAGES_A_STEP, progress=progress)


def _identity(path: Path) -> object:
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path  # some file systems have no inodes


def _journal(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")


def _problem_with(path: Path, read_only: bool) -> str | None:
    """Why a file cannot be opened, as far as can be told before SQLite, which may write, has touched it."""
    if not path.parent.is_dir():
        return f"the folder {str(path.parent)!r} does not exist"
    if path.exists():
        if not path.is_file():
            return "it is a folder" if path.is_dir() else _FOREIGN
        if _identity(path) in _claimed:
            return "another world in this program has it open; close that one first"
        if path.stat().st_size and not is_save(path) and not _is_half_created(path):
            return _FOREIGN
        if not read_only and not os.access(path, os.W_OK):
            return "the file is read-only"
    elif read_only:
        return "it does not exist"
    if not read_only and not os.access(path.parent, os.W_OK):  # the journal is made beside the file
        return f"the folder {str(path.parent)!r} is read-only"
    return None


def _is_half_created(path: Path) -> bool:
    """Whether the power failed as a save was created, leaving zeros and a journal that will empty it."""
    with open(path, "rb") as file:
        return not any(file.read(100)) and _journal(path).exists()


def _prepare_to_replace(path: Path) -> None:
    """Refuse to replace a save that is in use, and remove a journal that SQLite would apply to the copy."""
    if path.is_file():
        if _identity(path) in _claimed:
            raise OSError("a world has that file open")
        if is_save(path):
            with contextlib.closing(_connect(f"{path.as_uri()}?mode=rw")) as probe:
                try:
                    probe.execute("BEGIN EXCLUSIVE")
                except sqlite3.Error as error:  # a damaged save may be replaced
                    if _CAUSES.get(str(error)) == _LOCKED:
                        raise
    _journal(path).unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Windows cannot open a folder, and some file systems refuse
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
