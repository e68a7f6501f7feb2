"""Keeps undo and redo from writing a copy of a block that has left the grid, or of its data.

Say that a door is opened, and then falls with its wall. Undoing the opening would write a closed door where
it stood. So the history skips each change to that door, back to the edit that put it there.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from voxelecs.checks import Voxel
from voxelecs.voxels.edits.writes import BoxWrite, DataWrite, DensityWrite, Ids, PointWrite, Write, without

_VOXEL_BYTES = 200


class Departure(NamedTuple):
    """A part of the step at the top of a history's stack. It applies to that step and to those below it.

    Attributes:
        types: The type of each block that has left, as in `BlockTables.type`, by the voxel that it was in.
    """

    types: dict[Voxel, int]

    @property
    def nbytes(self) -> int:
        return _VOXEL_BYTES * len(self.types)

    @staticmethod
    def of(step: Sequence[object]) -> Departure:
        """All those of a step, as a new one. Where two name a voxel, the earlier has the step's block."""
        types: dict[Voxel, int] = {}
        for part in reversed(step):
            if isinstance(part, Departure):
                types |= part.types
        return Departure(types)


def skip_departed(writes: Sequence[Write], departed: dict[Voxel, int], types: Ids) -> list[Write]:
    """The writes, less what only changes the state or the data of a departed block.

    A voxel that they give another type is taken out of `departed`: older steps are about another block.
    """
    rest = (_rest_of(write, departed, types) for write in writes)
    return [write for write in rest if write is not None]


def _rest_of(write: Write, departed: dict[Voxel, int], types: Ids) -> Write | None:
    if isinstance(write, DataWrite):
        return None if write.voxel in departed else write
    if isinstance(write, DensityWrite):
        return write
    skipped = []
    for voxel, block in _ids_at(write, departed):
        if types[block] == departed[voxel]:
            skipped.append(voxel)
        else:
            del departed[voxel]
    return without(write, np.array(skipped, np.int64)) if skipped else write


def _ids_at(write: BoxWrite | PointWrite, voxels: dict[Voxel, int]) -> list[tuple[Voxel, int]]:
    """What a write gives to each of these voxels that it covers."""
    if isinstance(write, PointWrite):
        written = dict(zip(map(tuple, write.positions.tolist()), write.values.tolist(), strict=True))
        return [(voxel, written[voxel]) for voxel in voxels.keys() & written.keys()]
    (x0, y0, z0), (x1, y1, z1), values, mask = write
    inside = [(x, y, z) for x, y, z in voxels if x0 <= x < x1 and y0 <= y < y1 and z0 <= z < z1]
    cells = {(x, y, z): (x - x0, y - y0, z - z0) for x, y, z in inside}
    return [
        (voxel, values if isinstance(values, int) else values.item(cell))
        for voxel, cell in cells.items()
        if mask is None or mask[cell]
    ]
