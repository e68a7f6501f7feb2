"""What a chunk holds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.meshing.mesh import Mesh
from voxelecs.storage.palette_chunk import PaletteChunk

if TYPE_CHECKING:
    from voxelecs.world.voxel_world import VoxelWorld


@dataclass(slots=True)
class ChunkVersion:
    """Counters that only rise while a chunk stays loaded.

    Attributes:
        voxels: Rises when the chunk's own voxels change.
        data: Rises when anything that its mesh reads changes.
        mesh: The `data` that the current mesh was built from.
    """

    voxels: int = 0
    data: int = 0
    mesh: int = 0


@dataclass(slots=True)
class ChunkMesh:
    """A chunk's meshes. Each is None when there is no face to draw.

    Attributes:
        current: The mesh that is shown, or is about to be.
        pending: A newer one that has yet to be swapped in.
    """

    current: Mesh | None = None
    pending: Mesh | None = None


class ChunkVoxels:
    """A view of a chunk's voxels as they are now. Writes go through the world."""

    __slots__ = ("_chunks", "_coord", "_size")

    def __init__(self, chunks: Mapping[Voxel, PaletteChunk], coord: Voxel, size: int) -> None:
        self._chunks, self._coord, self._size = chunks, coord, size

    def array(self) -> NDArray[np.uint16] | None:
        """A read-only `[x, y, z]` array that later edits leave alone, or None until it is generated."""
        packed = self._chunks.get(self._coord)
        if packed is None:
            return None
        if packed.words is None:
            return np.broadcast_to(np.uint16(packed.handle), (self._size,) * 3)
        dense = packed.dense(self._size)
        dense.flags.writeable = False
        return dense

    @property
    def palette(self) -> tuple[int, ...]:
        """The ids in use, in order; none until it is generated."""
        packed = self._chunks.get(self._coord)
        return () if packed is None else tuple(packed.used_ids().tolist())

    @property
    def nbytes(self) -> int:
        """The memory that the packed voxels take: 0 for a uniform chunk."""
        packed = self._chunks.get(self._coord)
        return 0 if packed is None else packed.nbytes


@dataclass(slots=True)
class ChunkOwner:
    """The world that a chunk or a far tile belongs to."""

    world: VoxelWorld
