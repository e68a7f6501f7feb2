"""`TileTree`: an octree whose leaves are far tiles and chunks. It decides which nodes are in the scene.

Every place is drawn exactly once. When a tile divides, or eight merge, the nodes that were there stay as its
fallback until all that replaces them is ready; then they change places in one step.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxelecs import ChunkFlag, ChunkTable, FarTile, Interest, Layer, Phase, ScenePresenter
from voxelecs.checks import COORDINATE_LIMIT, Voxel
from voxelecs.storage.boxes import overlap
from voxelecs.storage.row_kernels import Rows
from voxelecs.storage.row_table import distinct

_EVERYWHERE = (-COORDINATE_LIMIT,) * 3, (COORDINATE_LIMIT + 1,) * 3
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))


@dataclass(slots=True, eq=False)
class Tile:
    """A leaf of step 1 is a chunk. Any other leaf has a row in the layer's table."""

    place: FarTile
    parent: Tile | None
    children: dict[Voxel, Tile] | None = None
    node: Any = None  # a leaf's, if it has one
    lacking: int = 0  # the leaves at or below it that are not yet ready to be seen
    near: int = 0  # the chunks at or below it that are wanted with meshes; with any, it stays divided
    fallback: Sequence[Any] = ()  # nodes that are drawn in place of all of it, until nothing is lacking

    def upwards(self) -> Iterator[Tile]:
        tile: Tile | None = self
        while tile is not None:
            yield tile
            tile = tile.parent

    def downwards(self) -> Iterator[Tile]:
        yield self
        for child in (self.children or {}).values():
            yield from child.downwards()

    def unfinished(self) -> Iterator[Tile]:
        """The leaves at or below it, other than chunks, that are not yet ready to be seen."""
        if self.lacking and not self.children:
            yield self
        elif self.lacking and self.children and self.place.step > 2:
            for child in self.children.values():
                yield from child.unfinished()

    def add_lacking(self, change: int) -> None:
        for above in self.upwards():
            above.lacking += change


class TileTree(ScenePresenter):
    """The presenter of both the chunks and the layer. `top_step` is the step of its roots."""

    def __init__(self, layer: Layer, top_step: int) -> None:
        super().__init__(layer.world)
        self._layer, self.top_step = layer, top_step
        self.roots: dict[Voxel, Tile] = {}
        self.incomplete: set[Tile] = set()  # tiles of step 2 of which only some chunks are wanted
        self._in_the_way: set[Tile] = set()  # whose fallback has kept wanted chunks hidden, and may still
        self._chunks, self._usual_presenter = layer.world.chunks, layer.world.chunks.presenter
        self._to_insert = self._chunks.add_column(np.bool_)  # those that had meshes before the tree began
        self.has_begun, self.is_inserting = False, True
        self._dismantling: list[Tile] = []
        # The leaves that have come and gone since `update_rows`, since the table is far quicker in batches.
        self._new: dict[FarTile, None] = {}
        self._gone: list[FarTile] = []

    def exists(self, place: FarTile) -> bool:
        return overlap(place.box(self.world.chunk_size), self.world.bounds or _EVERYWHERE) is not None

    def find(self, coord: Sequence[int]) -> Tile | None:
        """The leaf that holds a chunk."""
        (x, y, z), step = coord, self.top_step
        tile = self.roots.get((x // step, y // step, z // step))
        while tile is not None and tile.children:
            step //= 2
            tile = tile.children.get((x // step, y // step, z // step))
        return tile

    def rows_of(self, tiles: Iterable[Tile | None]) -> Rows:
        """The rows of those tiles that have one."""
        places = [tile.place for tile in tiles if tile and not tile.children and tile.place.step > 1]
        return self._layer.table.find(keys_of(places))

    def awaited_by_chunks(self) -> Iterator[Tile]:
        """The unfinished tiles that keep near chunks from being shown."""
        self._in_the_way = {tile for tile in self._in_the_way if tile.fallback and tile.near}
        return (below for tile in self._in_the_way for below in tile.unfinished())

    def insert_existing(self, most: int) -> int:
        """A step: insert the next of the chunks that were wanted with meshes before there was a tree."""
        chunks = self._chunks
        if not self.has_begun:
            chunks.presenter, self.has_begun = self, True
            chunks.column(self._to_insert)[:] = chunks.levels == Interest.MESHED
        rows = chunks.where(self._to_insert)
        self._insert(rows[:most])
        self.is_inserting = len(rows) > most
        return min(len(rows), most)

    def dismantle(self, most: int) -> int:
        """A step: take the next tiles' nodes out of the scene, and show the chunks that they kept hidden."""
        chunks, tiles = self._chunks, self._dismantling
        if chunks.presenter is self:
            chunks.presenter = self._usual_presenter
        tiles += self.roots.values()
        self.roots, self.incomplete, self._in_the_way = {}, set(), set()
        count, hidden = 0, []
        while tiles and count < most:
            tile, count = tiles.pop(), count + 1
            tiles += (tile.children or {}).values()
            tile.children = None  # so that it is freed now, and not by a garbage collection
            for node in tile.fallback:
                self.hide(node)
            if tile.place.step > 1:
                self.hide(tile.node)
            elif tile.node is not None and not tile.node.shown:
                hidden.append(tile.place[:3])
        rows = chunks.find(np.array(hidden, np.int64).reshape(-1, 3))  # they may have newer nodes by now
        super().enter(chunks, rows[rows >= 0])
        return count

    @property
    def has_changed(self) -> bool:
        """Whether `update_rows` is due."""
        return bool(self._new or self._gone)

    def add_root(self, place: FarTile) -> Tile:
        root = self.roots[place[:3]] = Tile(place, None)
        self._make_leaves([root])
        return root

    def remove_root(self, root: Tile) -> None:
        del self.roots[root.place[:3]]
        self._clear(root)
        self.drop_fallback(root)

    def divide(self, tile: Tile) -> None:
        self._clear(tile)
        tile.children = {part[:3]: Tile(part, tile) for part in eighths(tile.place) if self.exists(part)}
        self._make_leaves(list(tile.children.values()))

    def merge(self, tile: Tile) -> None:
        """Make a tile with no wanted chunk below it a leaf that is not yet ready."""
        self._clear(tile)
        self._make_leaves([tile])

    def drop_fallback(self, tile: Tile) -> None:
        """Take a tile's fallback nodes away, and show whatever is ready below it."""
        fallback, tile.fallback = tile.fallback, ()
        for below in tile.downwards():
            self.show(below.node)
        for node in fallback:
            self.hide(node)

    def expect(self, table: ChunkTable, rows: Rows) -> None:
        top = self.top_step
        for x, y, z in table.coords_of(rows).tolist():
            tile = self.find((x, y, z)) or self.add_root(FarTile(x // top, y // top, z // top, top))
            while tile.place.step > 1:
                self.divide(tile)
                tile = self.find((x, y, z)) or tile
            self._add_near(tile, 1)
        self.update_rows()

    def enter(self, table: ChunkTable, rows: Rows) -> None:
        self._insert_around(table, rows)
        if self.roots:  # there are none once it is being dismantled
            self._enter(table, rows)

    def leave(self, table: ChunkTable, rows: Rows) -> None:
        """A chunk's node stays, as a fallback, until a tile replaces it."""
        self._insert_around(table, rows)
        for leaf in self._leaves(table, rows):
            self._add_near(leaf, -1)
            self.merge(leaf.parent if leaf.parent and not leaf.parent.near else leaf)
        self.update_rows()

    def update_rows(self) -> None:
        """Have the layer's table follow the tiles that were added, removed, divided or merged."""
        gone, new, self._gone, self._new = self._gone, list(self._new), [], {}
        if gone:
            self._layer.table.remove(self._layer.table.find(keys_of(gone)))
        if new:
            self._layer.add_rows(keys_of(new), new)

    def close(self) -> None:
        """Leave in the scene the nodes of all the chunks, and no others."""
        if not self.closed:
            super().close()
            self.dismantle(sys.maxsize)
            self._chunks.remove_column(self._to_insert)

    def _insert(self, rows: Rows) -> None:
        chunks = self._chunks
        chunks.column(self._to_insert)[rows] = False
        self.expect(chunks, rows)
        self._enter(chunks, chunks.filter(rows, having=ChunkFlag.SHOWN))
        unshown = ChunkFlag.SHOWN | ChunkFlag.TO_UPLOAD  # those that have failed, or were culled
        self._enter(chunks, chunks.filter(rows, Phase.CLEAN, Phase.FAILED, lacking=unshown))

    def _insert_around(self, table: ChunkTable, rows: Rows) -> None:
        """Chunks that change before their turn are inserted first, with their siblings in the tree."""
        if self.is_inserting and table is self._chunks:
            found = table.find(((table.coords_of(rows) & ~1)[:, None] + _CORNERS).reshape(-1, 3))
            found = distinct(found[found >= 0])
            self._insert(found[table.column(self._to_insert)[found]])

    def _enter(self, table: ChunkTable, rows: Rows) -> None:
        for leaf, node in zip(self._leaves(table, rows), table.columns.nodes[rows].tolist(), strict=True):
            leaf.node = node
            if node is not None and not any(above.fallback for above in leaf.upwards()):
                self.show(node)
            for above in leaf.upwards() if leaf.lacking else ():
                above.lacking -= 1
                if above.fallback and not above.lacking:
                    self.drop_fallback(above)

    def _leaves(self, table: ChunkTable, rows: Rows) -> list[Tile]:
        return [leaf for leaf in map(self.find, table.coords_of(rows).tolist()) if leaf]

    def _add_near(self, chunk: Tile, change: int) -> None:
        for tile in chunk.upwards():
            tile.near += change
            if tile.place.step == 2:
                self.incomplete.discard(tile)
                if 0 < tile.near < len(tile.children or ()):
                    self.incomplete.add(tile)
            elif tile.fallback and tile.children:
                self._in_the_way.add(tile)

    def _make_leaves(self, tiles: list[Tile]) -> None:
        for tile in tiles:
            tile.add_lacking(1)
        self._new.update({tile.place: None for tile in tiles if tile.place.step > 1})

    def _clear(self, tile: Tile) -> None:
        """Empty a tile of everything at and below it. The nodes that are in the scene become its fallback."""
        below = list(tile.downwards())
        for place in [each.place for each in below if not each.children and each.place.step > 1]:
            if place in self._new:
                del self._new[place]
            else:
                self._gone.append(place)
        nodes = [node for each in below for node in (each.node, *each.fallback) if node is not None]
        for each in below:
            each.children, each.node, each.fallback = None, None, ()
        tile.add_lacking(-tile.lacking)
        tile.fallback = [node for node in nodes if node.shown]
        for node in nodes:
            if not node.shown:
                self.hide(node)


def eighths(place: FarTile) -> list[FarTile]:
    x, y, z, step = place
    corners = itertools.product((2 * x, 2 * x + 1), (2 * y, 2 * y + 1), (2 * z, 2 * z + 1))
    return [FarTile(*corner, step // 2) for corner in corners]


def keys_of(places: Iterable[tuple[int, int, int, int]]) -> Rows:
    """The chunk at the middle of each tile. No two tiles share one, so it is a leaf's key in the table."""
    middles = [(x * s + s // 2, y * s + s // 2, z * s + s // 2) for x, y, z, s in places]
    return np.array(middles, np.int64).reshape(-1, 3)
