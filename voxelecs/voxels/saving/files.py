"""What this process knows of save files apart from their contents: who has them open, and their journals."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sqlite3
import weakref
from pathlib import Path
from urllib.parse import quote

from voxelecs.voxels.saving import format

FOREIGN = "it is another kind of file, not a voxelecs save"

# The files that this process writes, by `identity`. They are looked up before a file is even opened to read,
# because on POSIX closing any descriptor of a file drops all the locks that the process has on it.
claimed: weakref.WeakValueDictionary[object, Connection] = weakref.WeakValueDictionary()
_connections: weakref.WeakSet[Connection] = weakref.WeakSet()


class Connection(sqlite3.Connection):
    """A connection that a forked child leaves alone.

    Attributes:
        is_inherited: Whether it was opened by the process from which this one was forked.
    """

    is_inherited = False


def connect(path: Path | None, mode: str = "rwc") -> Connection:
    """Connect to a file or, with None, to a temporary one that the system deletes even after a crash."""
    uri = "" if path is None else uri_of(path, mode)
    connection = sqlite3.connect(
        uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True, factory=Connection
    )
    _connections.add(connection)
    connection.text_factory = lambda text: text.decode(errors="replace")  # the checksum catches bad text
    for setting in ("trusted_schema = OFF", "cell_size_check = ON"):  # as SQLite advises for untrusted files
        connection.execute(f"PRAGMA {setting}")
    return connection


def uri_of(path: os.PathLike[str], mode: str) -> str:
    """Not `Path.as_uri`, which takes the start of a Windows network or extended path for a host."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"


def sync_commits(connection: Connection) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # on macOS, plain fsync stops at the drive's cache


def sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Windows cannot open a folder, and some file systems refuse
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def identity(path: Path) -> object:
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path  # some file systems have no inodes


def journal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")


def is_save(path: Path) -> bool:
    """Whether a file begins as a save does. No world of this process may have it open."""
    with open(path, "rb") as file:
        header = file.read(100)
    return header[:16] == b"SQLite format 3\0" and header[68:72] == format.APPLICATION_ID.to_bytes(4, "big")


def user_of(path: Path) -> str | None:
    """Who in this process has an existing file open, as a sentence."""
    connection = claimed.get(identity(path))
    if connection is None:
        return None
    if connection.is_inherited:  # SQLite counts that connection's lock for as long as this process lives
        return "it was open when this process was forked; fork before opening it, or start processes by spawn"
    return "another world in this program has it open; close that one first"


def problem_with(path: Path, read_only: bool) -> str | None:
    """Why a file cannot be opened, as far as can be told before SQLite, which may write, has touched it."""
    if not path.parent.is_dir():
        return f"the folder {str(path.parent)!r} does not exist"
    if path.exists():
        if not path.is_file():
            return "it is a folder" if path.is_dir() else FOREIGN
        if user := user_of(path):
            return user
        if path.stat().st_size and not is_save(path) and not _is_half_created(path):
            return FOREIGN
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
        return not any(file.read(100)) and journal_of(path).exists()


def _disown_connections() -> None:
    """Even closing one would roll back the parent's transaction and delete its journal, so none is freed."""
    for connection in _connections:
        connection.is_inherited = True
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(connection))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_connections)
