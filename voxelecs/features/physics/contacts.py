"""`Contacts`: the memory that collisions between solid bodies work in, and the order of their kernels."""

from __future__ import annotations

import numpy as np

from voxelecs.features.physics.body_search import BodyIndex
from voxelecs.features.physics.kernels.body_index import SWEPT_SOLIDS
from voxelecs.features.physics.kernels.body_rows import Rows
from voxelecs.features.physics.kernels.contacts import LINK_COLUMNS, separate
from voxelecs.features.physics.kernels.grid import Grid
from voxelecs.features.physics.kernels.pairs import PAIR_COLUMNS, SOLID_COLUMNS, find_pairs
from voxelecs.features.physics.kernels.separation import EDGE, NODE


class Contacts:
    """Nothing in it lasts from one step to the next, so a saved body needs only its own row."""

    def __init__(self) -> None:
        self._index = BodyIndex()
        self._reserve_solids(0)
        self._reserve_pairs(0)

    def settle(self, grid: Grid, rows: Rows, dt: float) -> int:
        """Correct the step that the solid bodies have just made. Returns how many pairs of them touch."""
        count = self._index.build(rows, SWEPT_SOLIDS)
        if count > len(self._solids):
            self._reserve_solids(2 * count)
        index, found, solids = self._index.arrays, self._index.found, self._solids[:count]
        while (pairs := find_pairs(index, rows, solids, found, self._pairs)) > len(self._pairs):
            self._reserve_pairs(2 * pairs)
        if not pairs:
            return 0
        return separate(
            grid,
            rows,
            index.entries,
            solids,
            self._pairs[:pairs],
            self._links,
            self._nodes,
            self._edges,
            dt,
        )

    def _reserve_solids(self, count: int) -> None:
        self._solids = np.empty((count, SOLID_COLUMNS))
        self._links, self._nodes = np.empty((count, LINK_COLUMNS), np.uint32), np.empty(count, NODE)

    def _reserve_pairs(self, count: int) -> None:
        self._pairs, self._edges = np.empty((count, PAIR_COLUMNS), np.uint32), np.empty(count, EDGE)
