"""Puts a new save in a file's place, wholly or not at all: for backups, and for restoring them."""

from __future__ import annotations

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from pathlib import Path

from voxelecs.voxels.saving import files
from voxelecs.voxels.saving.database import LOCKED


def replace_with(path: Path, fill: Callable[[sqlite3.Connection], None]) -> None:
    """Have `fill` write a database, sync it, and rename it to `path`."""
    path = Path(os.path.realpath(path))
    # Not `TemporaryDirectory`, which a forked child would delete as it exits.
    folder = tempfile.mkdtemp(dir=path.parent, prefix=".voxelecs-")
    try:
        draft = Path(folder, "draft")
        with contextlib.closing(files.connect(draft)) as connection:
            files.sync_commits(connection)
            fill(connection)
        _prepare_to_replace(path)
        if path.is_file():
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    files.sync_folder(path.parent)


def _prepare_to_replace(path: Path) -> None:
    """Refuse to replace a save that is in use, and remove a journal that SQLite would apply to the new file.

    Opening the old save plays its journal back, so it is sound if the power fails before the rename.
    """
    if path.is_file():
        if files.user_of(path):
            raise OSError("a world has that file open")
        if files.is_save(path):
            with contextlib.closing(files.connect(path, "rw")) as probe:
                try:
                    probe.execute("BEGIN EXCLUSIVE")
                except sqlite3.Error as error:  # a damaged save may be replaced
                    if str(error) == "database is locked":
                        raise OSError(LOCKED) from error
    files.journal_of(path).unlink(missing_ok=True)
    files.sync_folder(path.parent)
