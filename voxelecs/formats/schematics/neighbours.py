"""Array operations for the properties that a file does not store because they follow a block's neighbours."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs.formats.cells import Cells, Indices
from voxelecs.formats.schematics.grids import CellFinder
from voxelecs.formats.schematics.names import Names

Rows = NDArray[np.intp]

SIDES = ("north", "east", "south", "west")  # clockwise
STEPS = np.array([(0, 1, 0), (1, 0, 0), (0, -1, 0), (-1, 0, 0)], np.int32)
UP, DOWN = (0, 0, 1), (0, 0, -1)
ALL_SIDES = 0b1111
"""A set of sides has bit i for `SIDES[i]`."""


class Neighbours:
    """Looks at the blocks beside others, and renames blocks by changing `numbers` in place."""

    def __init__(self, cells: Cells, numbers: Indices, names: Names) -> None:
        self._cells, self._numbers, self.names = cells, numbers, names

    @cached_property
    def finder(self) -> CellFinder:
        return CellFinder(self._cells)

    def table(self, function: Callable[[str], int]) -> NDArray[np.int64]:
        """Return a function of a name, by number. Air gets 0. A later `rename` makes it too short."""
        return np.array([0, *map(function, self.names.by_number[1:])], np.int64)

    def where(self, test: Callable[[str], bool]) -> Rows:
        """Return the rows of the cells whose names pass a test."""
        passes = self.table(test).astype(np.bool_)
        return np.flatnonzero(passes[self._numbers]) if passes.any() else np.empty(0, np.intp)

    def own(self, rows: Rows) -> Indices:
        """Return the numbers of some cells."""
        return self._numbers[rows]

    def beside(self, rows: Rows, step: ArrayLike) -> Indices:
        """Return the numbers of the cells a step away from some. There may be a step for each."""
        if len(rows) == 0:
            return np.empty(0, np.uint16)
        found = self.finder.rows(self._cells[rows] + np.asarray(step, np.int32))
        return np.where(found >= 0, self._numbers[found], 0)

    def joined_sides(self, rows: Rows, faces: Callable[[str], int]) -> NDArray[np.int64]:
        """Return each cell's set of sides on which it has a neighbour that it joins.

        `faces` gives, for a neighbour's name, the set of the neighbour's own sides that can be joined.
        """
        sides = np.zeros(len(rows), np.int64)
        if len(rows):
            offered = self.table(faces)
            for side, step in enumerate(STEPS):
                sides |= (offered[self.beside(rows, step)] >> (side ^ 2) & 1) << side
        return sides

    def rename(self, rows: Rows, codes: NDArray[Any], new_name: Callable[[str, int], str]) -> None:
        """Rename some cells by a function of the old name and a code from 0 to 2**32, once for each pair."""
        pairs, which = np.unique(self._numbers[rows].astype(np.int64) << 32 | codes, return_inverse=True)
        names = (new_name(self.names[pair >> 32], pair & 0xFFFFFFFF) for pair in pairs.tolist())
        self._numbers[rows] = np.array(list(map(self.names.number, names)), np.uint16)[which]


def side_properties(sides: int, joined: str = "true", apart: str = "false") -> dict[str, str]:
    """Return a set of sides as properties."""
    return {name: joined if sides >> side & 1 else apart for side, name in enumerate(SIDES)}
