import contextlib
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def path(tmp_path):
    """Its name has what a URI or SQL must escape. Windows allows no `?` in a name."""
    return tmp_path / ("an island's #1%20é.db" if os.name == "nt" else "an island's #1?%20.db")


@pytest.fixture
def sql(path):
    """Runs a statement on the closed save, as another program might."""

    def run(statement, *arguments):
        with contextlib.closing(sqlite3.connect(path)) as connection, connection:
            return connection.execute(statement, arguments).fetchall()

    return run


@pytest.fixture
def python():
    """Runs another Python with these arguments, and returns how it ended."""

    def run(*arguments):
        command = [sys.executable, *map(os.fspath, arguments)]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=240, check=False)

    return run
