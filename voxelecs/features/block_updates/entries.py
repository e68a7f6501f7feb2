"""A chunk's pending block updates as the blob that a save holds. Any thread may call these functions.

An *entry* is a row of seven integers, of one of three forms:

    event, x, y, z, block, step, 0      a call, and the step of its clock in which it is due
    BOX, x0, y0, z0, x1, y1, z1         a box that has changed, whose neighbours have yet to be told
    RESTATED, x0, y0, z0, x1, y1, z1    the same, where no block was placed: only states have changed

In a blob, `block` is a position in the blob's own list of names of types. Elsewhere it is the world's id.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import COORDINATE_LIMIT, Voxel
from voxelecs.features.block_updates.cells import ANY, BLOCK, EVENT, RANDOM, Rows
from voxelecs.features.block_updates.changes import BOX, MAX_BOXES, RESTATED

KIND, NAME, STEP, WIDTH = 0, 4, 5, 7
NO_ENTRIES: Rows = np.empty((0, WIDTH), np.int64)


class Entries(NamedTuple):
    """The contents of one blob."""

    names: list[str]
    rows: Rows


def from_calls(calls: Rows, step: int | NDArray[np.int64]) -> Rows:
    """Random ticks are left out: they are never saved."""
    rows = np.zeros((len(calls), WIDTH), np.int64)
    rows[:, KIND], rows[:, 1:4] = calls[:, EVENT], calls[:, :3]
    rows[:, NAME], rows[:, STEP] = calls[:, BLOCK], step
    return np.compress(rows[:, KIND] != RANDOM, rows, 0)


def boxes(rows: Rows) -> NDArray[np.bool_]:
    """Which entries are boxes."""
    return (rows[:, KIND] == BOX) | (rows[:, KIND] == RESTATED)  # type: ignore[no-any-return]


def to_calls(rows: Rows) -> Rows:
    return np.column_stack([rows[:, 1:4], rows[:, NAME], rows[:, KIND]])


def named(rows: Rows) -> NDArray[np.bool_]:
    """Which entries are calls for one block."""
    return ~boxes(rows) & (rows[:, NAME] != ANY)  # type: ignore[no-any-return]


def decode(blob: bytes | None, coord: Voxel, shift: int) -> Entries:
    """Raises `ValueError` unless the bytes are a blob of this chunk, which is `1 << shift` wide."""
    if blob is None:
        return Entries([], NO_ENTRIES)
    end = 4 + int.from_bytes(blob[:4], "little")
    try:
        names = json.loads(blob[4:end])
    except RecursionError:
        names = None
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise ValueError("it has no list of block names")
    rows = np.frombuffer(blob[end:], "<i8").astype(np.int64).reshape(-1, WIDTH)
    calls, changes = rows[~boxes(rows)], rows[boxes(rows)]
    lowest = 0, *[-COORDINATE_LIMIT] * 3, ANY, 0, 0
    highest = RANDOM - 1, *[COORDINATE_LIMIT + 1] * 3, len(names) - 1, 2**62, 0
    if (calls < lowest).any() or (calls > highest).any():
        raise ValueError("one of its calls has no such event, voxel, block or step")
    lo, last = changes[:, 1:4], changes[:, 4:] - 1
    if (lo > last).any() or (lo >> shift != coord).any() or (last >> shift != coord).any():
        raise ValueError("one of its boxes is empty, or lies outside the chunk")
    return Entries(names, rows)


def changed(old: Entries, removed: Rows, added: Rows, name_of: Callable[[int], str]) -> Entries:
    """`old` without `removed`, and then with `added`. Each entry is there once, and they are in order."""
    positions = {name: position for position, name in enumerate(old.names)}
    new = np.concatenate([removed, added])
    ids, which = np.unique(new[named(new), NAME], return_inverse=True)
    found = [positions.setdefault(name_of(block), len(positions)) for block in ids.tolist()]
    new[named(new), NAME] = np.array(found, np.int64)[which]
    rows = np.concatenate([old.rows, new])
    order = np.lexsort(rows.T)  # stable, so the last of equal rows decides
    rows, is_kept = rows[order], (order < len(old.rows)) | (order >= len(old.rows) + len(removed))
    is_kept[:-1] &= (rows[1:] != rows[:-1]).any(1)
    return Entries(list(positions), rows[is_kept])


def with_few_boxes(entries: Entries) -> Entries:
    """If there are very many boxes of a kind, they become the one box around them."""
    rows = entries.rows
    for kind in (BOX, RESTATED):
        if len(many := rows[rows[:, KIND] == kind]) > MAX_BOXES:
            rows = np.vstack([rows[rows[:, KIND] != kind], [kind, *many[:, 1:4].min(0), *many[:, 4:].max(0)]])
    return entries._replace(rows=rows)


def encode(entries: Entries) -> bytes | None:
    if not len(entries.rows):
        return None
    header = json.dumps(entries.names).encode()
    return struct.pack("<I", len(header)) + header + entries.rows.astype("<i8").tobytes()
