"""`TileTree`: which tiles there are, and which nodes are in the scene while detail levels change.

Every place is drawn exactly once. When a tile divides, or eight merge, the nodes that were there stay as its
stand-ins until all that replaces them is ready; then they change places in one step.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import esper

from voxelecs.checks import Voxel
from voxelecs.components import ChunkOwner
from voxelecs.components.far_tile import FarTile
from voxelecs.features.lod.tile import Tile, eighths, place_of
from voxelecs.streaming.index import Chunk
from voxelecs.streaming.presenter import Stagehand
from voxelecs.voxels.edits.writes import Box, overlap

if TYPE_CHECKING:
    from voxelecs.rendering.merging import Piece


class TileTree(Stagehand):
    """Main thread only, in the world's esper context.

    Args:
        top_step: The step of the roots.
        request: Told of each new leaf.
        cancel: Told of each leaf that goes.

    Attributes:
        incomplete: Divided tiles of step 2 of which only some chunks are wanted.
        in_the_way: Tiles whose stand-ins have kept wanted chunks hidden, and may still.
    """

    def __init__(
        self,
        top_step: int,
        size: int,
        bounds: Box,
        owner: ChunkOwner,
        request: Callable[[Tile], None],
        cancel: Callable[[Tile], None],
    ) -> None:
        super().__init__()
        self.top_step, self._size, self._bounds, self._owner = top_step, size, bounds, owner
        self._request, self._cancel = request, cancel
        self.roots: dict[FarTile, Tile] = {}
        self.incomplete: set[Tile] = set()
        self.in_the_way: set[Tile] = set()

    def exists(self, place: FarTile) -> bool:
        return overlap(place.box(self._size), self._bounds) is not None

    def tiles(self) -> Iterator[Tile]:
        for root in self.roots.values():
            yield from root.downwards()

    def find(self, coord: Voxel) -> Tile | None:
        """The finest tile that holds a chunk."""
        tile = self.roots.get(place_of(coord, self.top_step))
        while tile is not None and tile.children is not None:
            tile = tile.children.get(place_of(coord, tile.place.step // 2))
        return tile

    def awaited_by_chunks(self) -> Iterator[Tile]:
        """The unbuilt leaves that keep near chunks from being shown."""
        self.in_the_way = {tile for tile in self.in_the_way if tile.stand_ins and tile.near}
        for tile in self.in_the_way:
            yield from (leaf for leaf in tile.downwards() if leaf.is_leaf and not leaf.built)

    def plant(self, place: FarTile) -> Tile:
        root = self.roots[place] = Tile(place, None, self._owner)
        self._make_leaf(root)
        return root

    def uproot(self, root: Tile) -> None:
        del self.roots[root.place]
        for node in self._clear(root):
            self.hide(node)

    def divide(self, tile: Tile) -> None:
        tile.stand_ins = self._clear(tile)
        step = tile.place.step // 2
        parts = [part for part in eighths(tile.place) if self.exists(FarTile(*part, step))]
        if step == 1:
            tile.chunks, tile.awaited, tile.orphans = {}, set(parts), {}
            self._count(tile, len(parts))
        else:
            tile.children = {
                place: Tile(place, tile, self._owner) for place in (FarTile(*p, step) for p in parts)
            }
            for child in tile.children.values():
                self._make_leaf(child)

    def merge(self, tile: Tile) -> None:
        """Make a tile with no wanted chunk below it a leaf."""
        tile.stand_ins = self._clear(tile)
        self._make_leaf(tile)

    def finish(self, leaf: Tile, node: Piece | None) -> None:
        """A leaf has a new node, or none."""
        old, leaf.node = leaf.node, node
        if not leaf.is_hidden:
            self.show(node)
        self.hide(old)
        if not leaf.built:
            leaf.built = True
            self._count(leaf, -1)
            self._replace_stand_ins(leaf)

    def give_way(self, tile: Tile) -> None:
        """Take a tile's stand-ins away, and show whatever is ready below it."""
        stand_ins, tile.stand_ins = tile.stand_ins, None
        for below in tile.downwards():
            self.show(below.node)
            for chunk in (below.chunks or {}).values():
                self.show(chunk.node)
        for node in stand_ins or ():
            self.hide(node)

    def expect(self, chunk: Chunk) -> None:
        tile = self.find(chunk.coord) or self.plant(place_of(chunk.coord, self.top_step))
        while tile.chunks is None:
            self.divide(tile)
            tile = self.find(chunk.coord) or tile
        tile.chunks[chunk.coord] = chunk
        for above in tile.upwards():
            above.near += 1
            if above.stand_ins and above.children:
                self.in_the_way.add(above)
        self._note_completeness(tile)
        if chunk.shown or chunk.error is not None:
            self.enter(chunk)

    def enter(self, chunk: Chunk) -> None:
        tile = self.find(chunk.coord)
        assert tile is not None and tile.awaited is not None and tile.orphans is not None  # noqa: PT018
        if not tile.is_hidden:
            self.show(chunk.node)
        self.hide(tile.orphans.pop(chunk.coord, None))
        if chunk.coord in tile.awaited:
            tile.awaited.remove(chunk.coord)
            self._count(tile, -1)
            self._replace_stand_ins(tile)

    def leave(self, chunk: Chunk) -> None:
        tile = self.find(chunk.coord)
        assert tile is not None and tile.chunks and tile.awaited is not None and tile.orphans is not None  # noqa: PT018
        del tile.chunks[chunk.coord]
        if chunk.node is not None and not tile.is_hidden:
            tile.orphans[chunk.coord] = chunk.node
        else:
            self.hide(chunk.node)
        if chunk.coord not in tile.awaited:
            tile.awaited.add(chunk.coord)
            self._count(tile, 1)
        for above in tile.upwards():
            above.near -= 1
        self._note_completeness(tile)
        if not tile.chunks:
            self.merge(tile)

    def _note_completeness(self, tile: Tile) -> None:
        if tile.chunks and not (tile.awaited or set()) <= tile.chunks.keys():
            self.incomplete.add(tile)
        else:
            self.incomplete.discard(tile)

    def _make_leaf(self, tile: Tile) -> None:
        tile.renew()
        tile.is_leaf, tile.entity = True, esper.create_entity(*tile.components())
        self._count(tile, 1)
        self._request(tile)

    def _clear(self, tile: Tile) -> list[Piece]:
        """Empty a tile of everything at and below it. Returns those of its nodes that are in the scene."""
        nodes: list[Piece] = []
        for below in list(tile.downwards()):
            nodes += [*(below.stand_ins or ()), *(below.orphans or {}).values()]
            if below.node is not None:
                nodes.append(below.node)
            if below.is_leaf:
                self._cancel(below)
                below.delete()
                below.mesh.current = below.mesh.pending = None
            below.is_leaf = below.built = False
            below.node = below.children = below.chunks = below.awaited = below.orphans = below.stand_ins = (
                None
            )
        self._count(tile, -tile.lacking)
        for node in nodes:
            if not node.shown:
                self.hide(node)
        return [node for node in nodes if node.shown]

    def _count(self, tile: Tile, change: int) -> None:
        for above in tile.upwards():
            above.lacking += change

    def _replace_stand_ins(self, tile: Tile) -> None:
        for above in tile.upwards():
            if above.lacking:
                return
            if above.stand_ins:
                self.give_way(above)
