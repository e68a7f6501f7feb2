"""The pending calls of `on_removed` rules, as the one blob that a save holds for them.

It is JSON: a list of `[block name, whether that is a state, voxel data as JSON text or null, voxels]`, where
the voxels are `[x, y, z, x, y, z, ...]`.
"""

from __future__ import annotations

import json
from typing import NamedTuple

import numpy as np

from voxelecs.blocks.definition import checked_name
from voxelecs.blocks.registry import Blocks
from voxelecs.checks import COORDINATE_LIMIT
from voxelecs.features.block_updates.cells import Rows

KEY = "rules:removed"
COORD = (0, 0, 0)  # the calls wait for no chunk, so all are kept under this one


class Removed(NamedTuple):
    """A block that has gone from (N, 3) voxels, N > 0, and the JSON text of its data."""

    block: int
    voxels: Rows
    text: str | None


def encode(calls: list[Removed], blocks: Blocks) -> bytes | None:
    """On any thread."""
    is_state = blocks.catalog.state_type_of
    rows = [
        [blocks.name(one), bool(is_state(one)), text, voxels.ravel().tolist()] for one, voxels, text in calls
    ]
    return json.dumps(rows, separators=(",", ":")).encode() if rows else None


def decode(blob: bytes, blocks: Blocks) -> list[Removed]:
    """Raises `ValueError` unless the bytes are such a blob. An unknown name becomes a placeholder."""
    try:
        rows = [
            (name, is_state, text, np.array(xyz, np.int64).reshape(-1, 3))
            for name, is_state, text, xyz in json.loads(blob)
        ]
        for _, _, text, voxels in rows:
            if text is not None:
                json.loads(text)
            if not len(voxels) or (voxels < -COORDINATE_LIMIT).any() or (voxels > COORDINATE_LIMIT).any():
                raise ValueError("one of them has no such voxel")
        return [
            Removed(blocks.catalog.saved_id(checked_name(name), bool(is_state)), voxels, text)
            for name, is_state, text, voxels in rows
        ]
    except (TypeError, OverflowError, RecursionError) as error:
        raise ValueError("it is not a list of blocks, data and voxels") from error
