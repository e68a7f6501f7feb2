"""The JSON note in which a save keeps pending block updates: scheduled ticks and unhandled changes.

    {"version": 1,
     "ticks": [{"block": "sand", "event": "flow", "steps": 1, "voxels": [x, y, z, ...]}, ...],
     "changes": [x0, y0, z0, x1, y1, z1, ...]}

A `block` of null stands for whatever is there. Each box of `changes` lies in one chunk.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from voxelecs.checks import COORDINATE_LIMIT
from voxelecs.features.block_updates.cells import EVENT_NAMES, RANDOM, Rows
from voxelecs.features.block_updates.proposals import MAX_STEPS

KEY = "rules"
UNREADABLE_KEY = "rules:unreadable"
VERSION = 1


class Ticks(NamedTuple):
    """(N, 3) voxels that share a block, an event and the number of steps until they are due."""

    block: str | None
    event: int
    steps: int
    voxels: Rows


def write_note(ticks: Sequence[Ticks], boxes: Sequence[Rows]) -> str | None:
    """The note's text, or None if there is nothing to keep."""
    changes = [number for part in boxes for number in part.reshape(-1).tolist()]
    if not ticks and not changes:
        return None
    groups = [
        {"block": block, "event": EVENT_NAMES[event], "steps": steps, "voxels": voxels.reshape(-1).tolist()}
        for block, event, steps, voxels in ticks
    ]
    return json.dumps({"version": VERSION, "ticks": groups, "changes": changes}, separators=(",", ":"))


def read_note(text: str, shift: int) -> tuple[list[Ticks], Rows]:
    """The ticks and the (N, 6) boxes of a note, in a world whose chunks are `1 << shift` wide.

    Raises:
        ValueError: If it is not such a note.
    """
    try:
        note = json.loads(text)
    except (RecursionError, TypeError):
        note = None
    match note:
        case {"version": version} if version != VERSION:
            raise ValueError(f"it has version {version!r}, and this release reads {VERSION}")
        case {"version": _, "ticks": list(groups), "changes": changes}:
            boxes = _coordinates(changes, 6)
            lo, last = boxes[:, :3], boxes[:, 3:] - 1
            if (lo > last).any() or (lo >> shift != last >> shift).any():
                raise ValueError("a box of its changes is empty, or lies in more than one chunk")
            return [_ticks(group) for group in groups], boxes
    raise ValueError("it lacks a version, ticks or changes")


def _ticks(group: object) -> Ticks:
    match group:
        case {"block": str() | None as block, "event": str(event), "steps": int(steps), "voxels": voxels}:
            if event in EVENT_NAMES[:RANDOM] and 1 <= steps <= MAX_STEPS:
                return Ticks(block, EVENT_NAMES.index(event), int(steps), _coordinates(voxels, 3))
    raise ValueError("one of its ticks lacks a block, a known event, steps or voxels")


def _coordinates(numbers: object, width: int) -> Rows:
    if not isinstance(numbers, list) or len(numbers) % width or not set(map(type, numbers)) <= {int}:
        raise ValueError(f"it has coordinates that are not integers in groups of {width}")
    if numbers and (min(numbers) < -COORDINATE_LIMIT or max(numbers) > COORDINATE_LIMIT + 1):
        raise ValueError("it has coordinates beyond the limit")
    return np.array(numbers, np.int64).reshape(-1, width)
