"""The presenters through which the tile tree decides when the nodes of chunks and tiles are shown."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import ChunkTable, Mesh, ScenePresenter, VoxelWorld
from voxelecs.features.lod.tree import TileTree

Rows = NDArray[np.int64]


class _TreePresenter(ScenePresenter):
    def __init__(self, world: VoxelWorld, tree: TileTree) -> None:
        super().__init__(world)
        self._tree = tree


class ChunkPresenter(_TreePresenter):
    def expect(self, table: ChunkTable, rows: Rows) -> None:
        for coord, _ in _places_and_nodes(table, rows):
            self._tree.expect_chunk(coord)

    def enter(self, table: ChunkTable, rows: Rows) -> None:
        for coord, node in _places_and_nodes(table, rows):
            self._tree.enter_chunk(coord, node)

    def leave(self, table: ChunkTable, rows: Rows) -> None:
        for coord, node in _places_and_nodes(table, rows):
            self._tree.leave_chunk(coord, node)


class TilePresenter(_TreePresenter):
    def build(self, table: ChunkTable, row: int, mesh: Mesh) -> Any:
        place = table.columns.refs[row].place
        return self.build_at(mesh, place.box(self.world.chunk_size)[0], place.step)

    def enter(self, table: ChunkTable, rows: Rows) -> None:
        for place, node in _places_and_nodes(table, rows):
            self._tree.enter_leaf(place, node)


def _places_and_nodes(table: ChunkTable, rows: Rows) -> Iterator[tuple[Any, Any]]:
    return zip(table.places(rows), table.columns.nodes[rows].tolist(), strict=True)
