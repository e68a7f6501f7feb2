"""Turns a piece's blocks to the nearest of the 24 orientations of the grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs import Blocks
from voxelecs.blocks.structure import structure_tables
from voxelecs.blocks.symmetry import ALL, QUARTER_TURNS, Symmetry
from voxelecs.features.debris.contents import Cells, Contents, Ids

_ANY_WAY_UP = ("facing6", "axis", "rotation24")  # the orientations whose states can lie on their sides


def _matrix(turn: Symmetry) -> NDArray[np.int64]:
    """For row vectors."""
    return np.array([turn.step(axis) for axis in ((1, 0, 0), (0, 1, 0), (0, 0, 1))])


_MATRICES = {turn: _matrix(turn) for turn in ALL if not turn.is_mirror}


class Turned(NamedTuple):
    """The cells of some `Contents`, in the same order, after a turn about their cell (0, 0, 0).

    Attributes:
        matrix: The turn, for row vectors.
        partners: For each cell, the index of its other part; its own if it has none.
        has_room: False for the parts of a door that could not be stood up again.
    """

    matrix: NDArray[np.int64]
    cells: Cells
    ids: Ids
    partners: NDArray[np.intp]
    has_room: NDArray[np.bool_]


def turned(contents: Contents, rotation: NDArray[np.float64], blocks: Blocks) -> Turned:
    """`rotation` is a matrix for row vectors. A block that cannot lie on its side stays upright."""
    turn, upright = _nearest(list(_MATRICES), rotation), _nearest(QUARTER_TURNS, rotation)
    used, inverse = np.unique(contents.ids, return_inverse=True)
    images, is_level = [], _MATRICES[turn][2, 2] != 0  # upright or upside down
    for block in used.tolist():
        kind = blocks.catalog.type_of(block)
        # A fence stays upright too: the hundreds of states of its mirror image would stall a tick to add.
        can_follow = kind is None or kind.orientation.name in _ANY_WAY_UP or (is_level and not kind.has_sides)
        can_follow |= bool(kind and kind.imported and "axis" in blocks.properties(block))
        images.append(blocks.catalog.transformed(block, turn if can_follow else upright))
    ids, partners = np.array(images, np.uint16)[inverse], _partners(contents, blocks)
    result = Turned(
        _MATRICES[turn], contents.cells @ _MATRICES[turn], ids, partners, np.ones(len(ids), np.bool_)
    )
    _stand_up_pairs(result, blocks)
    return result


def _nearest(turns: Sequence[Symmetry], rotation: NDArray[np.float64]) -> Symmetry:
    return turns[int(np.einsum("nij,ij->n", [_MATRICES[turn] for turn in turns], rotation).argmax())]


def _partners(contents: Contents, blocks: Blocks) -> NDArray[np.intp]:
    steps, partners = structure_tables(blocks).other_part[contents.ids], np.arange(len(contents.ids))
    parts = np.flatnonzero(steps.any(axis=1)).tolist()
    index_at = {tuple(contents.cells[index]): index for index in parts}
    for index in parts:
        partners[index] = index_at.get(tuple(contents.cells[index] + steps[index]), index)
    return partners


def _stand_up_pairs(result: Turned, blocks: Blocks) -> None:
    """Move the parts of each block of two voxels that has stayed upright, so that they join again."""
    tables, cells, partners = structure_tables(blocks), result.cells, result.partners
    steps, taken = tables.other_part[result.ids], None
    for first in np.flatnonzero(steps.any(axis=1)).tolist():
        second, step = partners[first], steps[first]
        if second == first:  # writing it would add its other part, wherever that falls
            result.has_room[first] = False
        elif not tables.is_second_part[result.ids[first]] and (cells[first] + step != cells[second]).any():
            taken = (taken or set(map(tuple, cells.tolist()))) - {tuple(cells[first]), tuple(cells[second])}
            starts = cells[first], cells[second], cells[first] - step, cells[second] - step
            start = next((at for at in starts if taken.isdisjoint([tuple(at), tuple(at + step)])), None)
            if start is None:
                result.has_room[[first, second]] = False
            else:
                cells[[first, second]] = np.array([start, start + step])
                taken |= {tuple(cells[first]), tuple(cells[second])}
