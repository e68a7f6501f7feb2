"""The place of a far tile: a chunk at a coarser level of detail."""

from __future__ import annotations

from typing import NamedTuple


class FarTile(NamedTuple):
    """What a far tile carries in place of `ChunkCoord`. It has a chunk's number of cells, each `step` wide.

    Attributes:
        x: Its place, counted in tiles of this step. So too `y` and `z`.
        step: The width of a cell in voxels: 2, 4, 8 and so on.
    """

    x: int
    y: int
    z: int
    step: int

    def box(self, chunk_size: int) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
        """`(lo, hi)` of the voxels that it stands for."""
        side = self.step * chunk_size
        x, y, z = self.x * side, self.y * side, self.z * side
        return (x, y, z), (x + side, y + side, z + side)
