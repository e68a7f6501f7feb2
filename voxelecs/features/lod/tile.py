"""`Tile`: a node of the far view's octree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from voxelecs.checks import Voxel
from voxelecs.components import ChunkMesh, ChunkOwner, ChunkState, ChunkVersion
from voxelecs.components.far_tile import FarTile
from voxelecs.streaming.index import Chunk, Entity

if TYPE_CHECKING:
    from voxelecs.rendering.merging import Piece


class Tile(Entity):
    """A leaf is an entity with a mesh of its own. A divided tile has `children` or, at step 2, `chunks`.

    Attributes:
        is_leaf: Whether it is an entity now.
        built: Whether a leaf's mesh, or its lack of one, is ready to be seen.
        lacking: How many leaves and chunks, at or below it, are not.
        near: How many chunks below it are wanted with meshes. It stays divided while there are any.
        stand_ins: Nodes of another detail level that fill its place in the scene until nothing is lacking.
            Everything below it is hidden meanwhile, so no place is drawn twice.
        awaited: The chunks of a divided tile that are lacking.
        orphans: The nodes, still in the scene, of its chunks that have been let go.
    """

    __slots__ = (
        "awaited", "built", "children", "chunks", "is_leaf", "lacking", "near", "node", "orphans", "owner",
        "parent", "pending_version", "place", "stand_ins", "version",
    )  # fmt: skip

    def __init__(self, place: FarTile, parent: Tile | None, owner: ChunkOwner) -> None:
        self.place, self.parent, self.owner = place, parent, owner
        self.is_leaf = self.built = False
        self.lacking = self.near = self.pending_version = 0
        self.node: Piece | None = None
        self.version = ChunkVersion()
        # Most tiles are leaves and need none of these.
        self.children: dict[FarTile, Tile] | None = None
        self.chunks: dict[Voxel, Chunk] | None = None
        self.awaited: set[Voxel] | None = None
        self.orphans: dict[Voxel, Piece] | None = None
        self.stand_ins: list[Piece] | None = None

    def components(self) -> tuple[Any, ...]:
        return self.place, self.state, self.version, self.mesh, self.owner

    def renew(self) -> None:
        """Give it the components of a new leaf."""
        self.state, self.mesh, self.version = ChunkState(), ChunkMesh(), ChunkVersion(data=1)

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
        """Whether stand-ins are drawn in its place."""
        return any(tile.stand_ins for tile in self.upwards())


def place_of(coord: Voxel, step: int) -> FarTile:
    """The tile of a step that holds a chunk."""
    return FarTile(coord[0] // step, coord[1] // step, coord[2] // step, step)


def eighths(place: FarTile) -> list[Voxel]:
    """The places of a tile's eight parts, counted in tiles, or chunks, of half its step."""
    x, y, z = 2 * place.x, 2 * place.y, 2 * place.z
    return [(x + i, y + j, z + k) for i in (0, 1) for j in (0, 1) for k in (0, 1)]
