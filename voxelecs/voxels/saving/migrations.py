"""Turns saves of older formats into the current one. Each function is fixed once it has been released."""

from __future__ import annotations

import json
import secrets
import sqlite3
import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from voxelecs.checks import COORDINATE_LIMIT, Voxel
from voxelecs.voxels.saving.format import BLOBS_TABLE, blob_row, text_row

_EVENTS = ("tick", "neighbour", "placed", "flow")
_CHANGED_BOX = -1
_MAX_STEPS = 2**31

_Entry = tuple[Voxel, str | None, list[int]]  # its chunk, its block's name, and its row


def _add_blobs(connection: sqlite3.Connection) -> None:
    """Version 2 has a stamp, and blobs on chunks. The note of block updates is split into those."""
    connection.execute(BLOBS_TABLE)
    stamp = text_row("stamp", json.dumps(secrets.token_hex(8)))
    connection.execute("INSERT OR REPLACE INTO meta VALUES (?, ?, ?)", stamp)
    note = connection.execute("SELECT * FROM notes WHERE key = 'rules'").fetchone()
    if note is None or text_row(*note[:2]) != note:
        return
    try:
        (size,) = connection.execute("SELECT value FROM meta WHERE key = 'chunk_size'").fetchone()
        entries = list(_entries(json.loads(note[1]), int(size).bit_length() - 1))
    except (ValueError, TypeError, LookupError, RecursionError):
        return  # block updates report a note that they cannot read, and set it aside
    chunks: dict[Voxel, tuple[dict[str, int], list[list[int]]]] = defaultdict(lambda: ({}, []))
    for coord, name, row in entries:
        names, rows = chunks[coord]
        if name is not None:
            row[4] = names.setdefault(name, len(names))
        rows.append(row)
    for coord, (names, rows) in chunks.items():
        header = json.dumps(list(names)).encode()
        blob = struct.pack("<I", len(header)) + header + np.array(rows, "<i8").tobytes()
        connection.execute(
            "INSERT INTO blobs VALUES (?, ?, ?, ?, ?, ?)", blob_row("rules", coord, zlib.compress(blob))
        )
    clocks: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for _, name, row in entries:
        if row[0] != _CHANGED_BOX:
            clock = clocks[name or "" if row[0] == _EVENTS.index("tick") else ""]
            clock[1] = max(clock[1], row[5])
    note = text_row("rules", json.dumps({"version": 2, "start": 0, "clocks": clocks}))
    connection.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", note)


def _entries(note: Any, shift: int) -> Iterator[_Entry]:
    """The contents of version 1's note. It raises if the note breaks that version's rules."""
    if note["version"] != 1 or not isinstance(note["ticks"], list):
        raise ValueError
    for ticks in note["ticks"]:
        name, event, steps = ticks["block"], _EVENTS.index(ticks["event"]), ticks["steps"]
        if not (isinstance(name, str | None) and isinstance(steps, int) and 1 <= steps <= _MAX_STEPS):
            raise ValueError
        for x, y, z in _groups(ticks["voxels"], 3):
            yield (x >> shift, y >> shift, z >> shift), name, [event, x, y, z, -1, steps, 0]
    for box in _groups(note["changes"], 6):
        if any(lo >= hi or lo >> shift != (hi - 1) >> shift for lo, hi in zip(box[:3], box[3:], strict=True)):
            raise ValueError
        yield (box[0] >> shift, box[1] >> shift, box[2] >> shift), None, [_CHANGED_BOX, *box]


def _groups(numbers: Any, width: int) -> list[list[int]]:
    if not isinstance(numbers, list) or len(numbers) % width:
        raise ValueError
    if not all(type(number) is int and abs(number) <= COORDINATE_LIMIT + 1 for number in numbers):
        raise ValueError
    return [numbers[start : start + width] for start in range(0, len(numbers), width)]


# MIGRATIONS[v] turns a file of version v into one of version v + 1. They all run in one transaction.
MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {1: _add_blobs}
