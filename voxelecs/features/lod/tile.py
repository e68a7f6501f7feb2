"""`Tile`: a node of the octree of far tiles."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from voxelecs.checks import Voxel
from voxelecs.components.far_tile import FarTile


class Tile:
    """A leaf has a row in the layer's table. A divided tile has `children` or, at step 2, `chunks`.

    Attributes:
        is_leaf: Whether it has a row now.
        lacking: How many leaves and chunks, at or below it, are not yet ready to be seen.
        near: How many chunks below it are wanted with meshes. It stays divided while there are any.
        fallback: Nodes of another level of detail that fill its place in the scene until nothing is lacking.
            Everything below it is hidden meanwhile, so no place is drawn twice.
        chunks: Those of its eight chunks that are wanted with meshes.
        awaited: Those that are lacking.
        orphans: The nodes, still in the scene, of its chunks that are no longer wanted.
    """

    __slots__ = (
        "awaited",
        "children",
        "chunks",
        "fallback",
        "is_leaf",
        "lacking",
        "near",
        "orphans",
        "parent",
        "place",
    )

    def __init__(self, place: FarTile, parent: Tile | None) -> None:
        self.place, self.parent = place, parent
        self.is_leaf = False
        self.lacking = self.near = 0
        # Most tiles are leaves and need none of these.
        self.children: dict[FarTile, Tile] | None = None
        self.chunks: set[Voxel] | None = None
        self.awaited: set[Voxel] | None = None
        self.orphans: dict[Voxel, Any] | None = None
        self.fallback: list[Any] | None = None

    def upwards(self) -> Iterator[Tile]:
        """Itself, its parent, and so on."""
        tile: Tile | None = self
        while tile is not None:
            yield tile
            tile = tile.parent

    def downwards(self) -> Iterator[Tile]:
        """Itself and every tile below it."""
        yield self
        for child in (self.children or {}).values():
            yield from child.downwards()

    @property
    def is_hidden(self) -> bool:
        """Whether fallback nodes are drawn in its place."""
        return any(tile.fallback for tile in self.upwards())


def place_of(coord: Voxel, step: int) -> FarTile:
    """The tile of a step that holds a chunk."""
    return FarTile(coord[0] // step, coord[1] // step, coord[2] // step, step)


def middle(place: FarTile) -> Voxel:
    """The chunk at the middle of a tile. No two leaves share one, so it is a leaf's key in the table."""
    x, y, z, step = place
    return x * step + step // 2, y * step + step // 2, z * step + step // 2


def eighths(place: FarTile) -> list[Voxel]:
    """The places of a tile's eight parts, counted in tiles, or chunks, of half its step."""
    x, y, z = 2 * place.x, 2 * place.y, 2 * place.z
    return [(x + i, y + j, z + k) for i in (0, 1) for j in (0, 1) for k in (0, 1)]
