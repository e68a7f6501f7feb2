"""The files of the kernel cache. Each appears whole or not at all, and a damaged one is never run.

A file starts with a checksum of its name and of the rest. numba's own cache keeps an index apart from
numbered data files, so a failed write or a second process can leave the index pointing at other code.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
import uuid
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# A file that nothing has loaded for this long goes: it is of another numba or processor, or half written.
# A shorter time would make a game that is seldom played compile again.
_UNUSED_SECONDS = 60 * 24 * 3600
# A kernel that freezes a new value in each run keeps only its latest files.
MAX_FILES_OF_A_KERNEL = 256


def read(path: Path) -> bytes | None:
    """What was written; None if the file is missing, unreadable or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    payload = content[_CHECKSUM_BYTES:]
    return payload if content[:_CHECKSUM_BYTES] == _checksum(path, payload) else None


def write(path: Path, payload: bytes) -> None:
    """Raises OSError if the folder is full or read-only."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{uuid.uuid4().hex[:16]}.nbt")
    try:
        partial.write_bytes(_checksum(path, payload) + payload)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(path)


def remove_stale(beside: Path, *, numbas_too: bool) -> None:
    """Make room for `<module>.<function>.<key>.<stamp>.nbc`.

    What its module left under another stamp goes, and so does whatever has long been unused. The files of
    numba's own cache, which have a hyphen in their names, are left from release 1.0 in the library's folders.
    In a game's they are in use.
    """
    module, function, _, stamp, _ = beside.name.rsplit(".", 4)
    siblings = []
    for path in beside.parent.glob("*.nb[cit]"):
        if "-" in path.name and not numbas_too:
            continue
        with contextlib.suppress(OSError):  # another process may be removing or reading it
            used = path.stat().st_mtime
            outdated = path.name.startswith(f"{module}.") and not path.stem.endswith(stamp)
            if outdated or time.time() - used > _UNUSED_SECONDS:
                path.unlink()
            elif path.name.startswith(f"{module}.{function}."):
                siblings.append((used, path))
    for _, path in sorted(siblings, reverse=True)[MAX_FILES_OF_A_KERNEL - 1 :]:
        with contextlib.suppress(OSError):
            path.unlink()


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()
