"""Where a chunk is."""

from __future__ import annotations

import math
from typing import ClassVar, NamedTuple

from voxelecs import checks
from voxelecs.checks import PointLike, VoxelLike


class _Coord(NamedTuple):
    x: int
    y: int
    z: int


class ChunkCoord(_Coord):
    """A chunk's place, counted in chunks. It is a tuple, and equals the plain `(x, y, z)`."""

    __slots__ = ()

    ZERO: ClassVar[ChunkCoord]

    def neighbors(self) -> tuple[ChunkCoord, ...]:
        """The six chunks that share a face with it, in the order +x, -x, +y, -y, +z, -z."""
        x, y, z = self
        sides = (x + 1, y, z), (x - 1, y, z), (x, y + 1, z), (x, y - 1, z), (x, y, z + 1), (x, y, z - 1)
        return tuple(ChunkCoord(*side) for side in sides)

    def center(self, chunk_size: int) -> tuple[float, float, float]:
        """The point in its middle, in voxels."""
        size = checks.integer(chunk_size, "chunk_size", 1)
        return (self.x + 0.5) * size, (self.y + 0.5) * size, (self.z + 0.5) * size

    @classmethod
    def from_voxel(cls, voxel: VoxelLike, chunk_size: int) -> ChunkCoord:
        """The chunk that holds a voxel."""
        size = checks.integer(chunk_size, "chunk_size", 1)
        return cls(*(part // size for part in checks.voxel(voxel, "voxel")))

    @classmethod
    def from_world(cls, point: PointLike, chunk_size: int, voxel_size: float = 1.0) -> ChunkCoord:
        """The chunk that holds a point, given in units of which a voxel measures `voxel_size`."""
        scale = checks.positive(voxel_size, "voxel_size")
        return cls.from_voxel([math.floor(part / scale) for part in checks.point(point, "point")], chunk_size)


ChunkCoord.ZERO = ChunkCoord(0, 0, 0)
