"""Makes saves of an older format, for tests of the migration."""

import contextlib
import sqlite3

from voxelecs.voxels.saving.format import text_row


def downgrade_to_version_1(path, rules_note):
    """Turn a closed save into one of version 1, with that text as its note of block updates."""
    with contextlib.closing(sqlite3.connect(path)) as file, file:
        file.executescript(
            "DROP TABLE blobs; DELETE FROM meta WHERE key = 'stamp'; PRAGMA user_version = 1; VACUUM"
        )
        file.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", text_row("rules", rules_note))
