"""Finding bodies: near a point, in a box, and along rays."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Point
from voxelecs.components.body_state import HEIGHT, POSITION, UNDECIDED, UP, WIDTH
from voxelecs.features.physics.body_table import BodyTable
from voxelecs.features.physics.kernels.body_index import BOXES, Integers, build_index, find_rows, make_index
from voxelecs.features.physics.kernels.body_rays import cast_at_bodies
from voxelecs.features.physics.kernels.body_rows import Rows
from voxelecs.features.physics.kernels.materials import Z_UP

MANY_BODIES = 256  # with fewer, the index saves too little to be worth compiling
_SCANS = 4  # building the index takes about as long as looking at every body so many times
_LARGEST = 64  # the farthest that a body reaches from its feet


class BodyIndex:
    """The arrays of a spatial index, which grow as they must.

    Attributes:
        found: Room for the results of a search.
    """

    def __init__(self) -> None:
        self.arrays, self.found = make_index(0), np.empty(1, np.int64)

    def build(self, rows: Rows, holds: int) -> int:
        """Returns the number of entries."""
        if len(rows) >= len(self.found):
            self.arrays, self.found = make_index(2 * len(rows)), np.empty(2 * len(rows) + 1, np.int64)
        return build_index(self.arrays, rows, holds)


class BodySearch:
    """Searches a table of bodies as it is now.

    Attributes:
        may_index: Whether the index's kernels are loaded. Until then, searches look at every body.
    """

    def __init__(self, table: BodyTable) -> None:
        self._table, self._index, self.may_index = table, BodyIndex(), False
        self._built_at = self._scanned_at = -1  # values of `shared.changes`
        self._scans = 0  # since the last change

    def near(self, center: Point, reach: float) -> list[int]:
        (x, y, z), wider = center, reach + 1e-6  # a box that is too small by rounding would lose a body
        rows = self._candidates((x - wider, y - wider, z - wider), (x + wider, y + wider, z + wider), 0)
        offsets = self._table.rows[rows, POSITION : POSITION + 3] - center
        squares = np.einsum("ij,ij->i", offsets, offsets)
        inside = squares <= reach * reach
        entities = self._table.entities[rows[inside]]
        nearest_first: list[int] = entities[np.lexsort((entities, squares[inside]))].tolist()
        return nearest_first

    def in_box(self, lo: Point, hi: Point, touching: bool) -> list[int]:
        rows = self._candidates(lo, hi, _LARGEST * touching)
        if touching:
            low, high = _boxes(self._table.rows[rows])
            inside = (low < hi) & (high > lo)
        else:
            feet = self._table.rows[rows, POSITION : POSITION + 3]
            inside = (feet >= lo) & (feet < hi)
        return sorted(self._table.entities[rows[inside.all(axis=1)]].tolist())

    def cast(
        self, which: int, skipped: Integers, origins: Rows, directions: Rows, distances: NDArray[np.float64]
    ) -> tuple[Integers, Integers]:
        """The normals and entities that rays hit, or zeros. See `cast_at_bodies`."""
        count, table = len(origins), self._table
        normals, entities = np.zeros((count, 3), np.int64), np.zeros(count, np.int64)
        if len(table):
            index = self._current_index()
            rays = origins, directions, distances, normals, entities
            cast_at_bodies(index.arrays, table.rows, table.entities, which, skipped, *rays, index.found)
        return normals, entities

    def _candidates(self, lo: Point, hi: Point, margin: float) -> Integers:
        """Rows, among which are all whose feet lie in a box or, given a `margin`, whose boxes meet it."""
        changes = self._table.shared.changes
        self._scans, self._scanned_at = 1 + self._scans * (changes == self._scanned_at), changes
        if self.may_index and (self._built_at == changes or self._scans > _SCANS):
            index = self._current_index()
            return index.found[: find_rows(index.arrays, lo, hi, index.found)]
        x = self._table.rows[:, POSITION]
        return ((x >= lo[0] - margin) & (x <= hi[0] + margin)).nonzero()[0]

    def _current_index(self) -> BodyIndex:
        if self._built_at != self._table.shared.changes:
            self._index.build(self._table.rows, BOXES)
            self._built_at = self._table.shared.changes
        return self._index


def _boxes(rows: Rows) -> tuple[Rows, Rows]:
    """The low and high corners of bodies."""
    up = np.where(rows[:, UP, None] == UNDECIDED, Z_UP, rows[:, UP, None])
    feet, half, height = rows[:, POSITION : POSITION + 3], rows[:, WIDTH, None] / 2, rows[:, HEIGHT, None]
    upright, crown = up // 2 == np.arange(3), feet + height * (1 - 2 * (up % 2))
    return (
        np.where(upright, np.minimum(feet, crown), feet - half),
        np.where(upright, np.maximum(feet, crown), feet + half),
    )
