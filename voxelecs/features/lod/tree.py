"""`TileTree`: which tiles there are, and which nodes are in the scene while levels of detail change.

Every place is drawn exactly once. When a tile divides, or eight merge, the nodes that were there stay as its
fallback until all that replaces them is ready; then they change places in one step.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import ChunkTable, Layer, ScenePresenter
from voxelecs.checks import COORDINATE_LIMIT, Voxel
from voxelecs.components.far_tile import FarTile
from voxelecs.features.lod.tile import Tile, eighths, middle, place_of
from voxelecs.storage.boxes import overlap

_EVERYWHERE = (-COORDINATE_LIMIT,) * 3, (COORDINATE_LIMIT + 1,) * 3


class TileTree:
    """Main thread only, in the world's esper context.

    Args:
        layer: Its table gets a row for each leaf.
        top_step: The step of the roots.

    Attributes:
        incomplete: Divided tiles of step 2 of which only some chunks are wanted.
    """

    def __init__(self, layer: Layer, top_step: int) -> None:
        self._layer, self._world, self.top_step = layer, layer.world, top_step
        self._scene = layer.world.resource(ScenePresenter)
        self.roots: dict[FarTile, Tile] = {}
        self.incomplete: set[Tile] = set()
        self._in_the_way: set[Tile] = set()  # whose fallback has kept wanted chunks hidden, and may still

    def exists(self, place: FarTile) -> bool:
        return overlap(place.box(self._world.chunk_size), self._world.bounds or _EVERYWHERE) is not None

    def find(self, coord: Voxel) -> Tile | None:
        """The finest tile that holds a chunk."""
        tile = self.roots.get(place_of(coord, self.top_step))
        while tile is not None and tile.children is not None:
            tile = tile.children.get(place_of(coord, tile.place.step // 2))
        return tile

    def rows_of(self, tiles: Iterable[Tile | None]) -> NDArray[np.int64]:
        """The rows of those tiles that are leaves."""
        return self._layer.table.find(_array([middle(tile.place) for tile in tiles if tile and tile.is_leaf]))

    def awaited_by_chunks(self) -> Iterator[Tile]:
        """The unfinished leaves that keep near chunks from being shown."""
        self._in_the_way = {tile for tile in self._in_the_way if tile.fallback and tile.near}
        for tile in self._in_the_way:
            yield from (leaf for leaf in tile.downwards() if leaf.is_leaf and leaf.lacking)

    # Its shape

    def add_root(self, place: FarTile) -> Tile:
        root = self.roots[place] = Tile(place, None)
        self._make_leaves([root])
        return root

    def remove_root(self, root: Tile) -> None:
        del self.roots[root.place]
        for node in self._clear(root):
            self._scene.hide(node)

    def divide(self, tile: Tile) -> None:
        tile.fallback = self._clear(tile)
        step = tile.place.step // 2
        parts = [part for part in eighths(tile.place) if self.exists(FarTile(*part, step))]
        if step == 1:
            tile.chunks, tile.awaited, tile.orphans = set(), set(parts), {}
            self._count(tile, len(parts))
        else:
            tile.children = {place: Tile(place, tile) for place in (FarTile(*part, step) for part in parts)}
            self._make_leaves(list(tile.children.values()))

    def merge(self, tile: Tile) -> None:
        """Make a tile with no wanted chunk below it a leaf."""
        tile.fallback = self._clear(tile)
        self._make_leaves([tile])

    def drop_fallback(self, tile: Tile) -> None:
        """Take a tile's fallback nodes away, and show whatever is ready below it."""
        fallback, tile.fallback, below = tile.fallback, None, list(tile.downwards())
        chunks = self._world.chunks
        chunk_rows = chunks.find(_array([coord for each in below for coord in each.chunks or ()]))
        for node in [*_nodes(self._layer.table, self.rows_of(below)), *_nodes(chunks, chunk_rows)]:
            self._scene.show(node)
        for node in fallback or ():
            self._scene.hide(node)

    # What the presenters tell it

    def enter_leaf(self, place: FarTile, node: Any) -> None:
        """A leaf has a new node, or none."""
        leaf = self.find(middle(place))
        assert leaf is not None
        if not leaf.is_hidden:
            self._scene.show(node)
        if leaf.lacking:
            self._count(leaf, -1)
            self._replace_fallbacks(leaf)

    def expect_chunk(self, coord: Voxel) -> None:
        tile = self.find(coord) or self.add_root(place_of(coord, self.top_step))
        while tile.chunks is None:
            self.divide(tile)
            tile = self.find(coord) or tile
        tile.chunks.add(coord)
        for above in tile.upwards():
            above.near += 1
            if above.fallback and above.children:
                self._in_the_way.add(above)
        self._note_completeness(tile)

    def enter_chunk(self, coord: Voxel, node: Any) -> None:
        tile = self.find(coord)
        assert tile is not None and tile.awaited is not None and tile.orphans is not None  # noqa: PT018
        if node is not None and not tile.is_hidden:
            self._scene.show(node)
        self._scene.hide(tile.orphans.pop(coord, None))
        if coord in tile.awaited:
            tile.awaited.remove(coord)
            self._count(tile, -1)
            self._replace_fallbacks(tile)

    def leave_chunk(self, coord: Voxel, node: Any) -> None:
        tile = self.find(coord)
        assert tile is not None and tile.chunks and tile.awaited is not None and tile.orphans is not None  # noqa: PT018
        tile.chunks.remove(coord)
        if node is not None and not tile.is_hidden:
            tile.orphans[coord] = node
        else:
            self._scene.hide(node)
        if coord not in tile.awaited:
            tile.awaited.add(coord)
            self._count(tile, 1)
        for above in tile.upwards():
            above.near -= 1
        self._note_completeness(tile)
        if not tile.chunks:
            self.merge(tile)

    def _note_completeness(self, tile: Tile) -> None:
        if tile.chunks and not (tile.awaited or set()) <= tile.chunks:
            self.incomplete.add(tile)
        else:
            self.incomplete.discard(tile)

    def _make_leaves(self, tiles: list[Tile]) -> None:
        for tile in tiles:
            tile.is_leaf = True
            self._count(tile, 1)
        self._layer.add_rows(_array([middle(tile.place) for tile in tiles]), [tile.place for tile in tiles])

    def _clear(self, tile: Tile) -> list[Any]:
        """Empty a tile of everything at and below it. Returns those of its nodes that are in the scene."""
        table, below = self._layer.table, list(tile.downwards())
        rows = self.rows_of(below)
        nodes = _nodes(table, rows)
        table.remove(rows)
        for each in below:
            nodes += [*(each.fallback or ()), *(each.orphans or {}).values()]
            each.is_leaf = False
            each.children = each.chunks = each.awaited = each.orphans = each.fallback = None
        self._count(tile, -tile.lacking)
        for node in nodes:
            if not node.shown:
                self._scene.hide(node)
        return [node for node in nodes if node.shown]

    def _count(self, tile: Tile, change: int) -> None:
        for above in tile.upwards():
            above.lacking += change

    def _replace_fallbacks(self, tile: Tile) -> None:
        for above in tile.upwards():
            if above.lacking:
                return
            if above.fallback:
                self.drop_fallback(above)


def _array(coords: list[Voxel]) -> NDArray[np.int64]:
    return np.array(coords, np.int64).reshape(-1, 3)


def _nodes(table: ChunkTable, rows: NDArray[np.int64]) -> list[Any]:
    return list(filter(None, table.columns.nodes[rows].tolist()))
