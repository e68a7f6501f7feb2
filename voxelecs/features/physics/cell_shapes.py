"""The cells into which colliders cut space, and the shapes that the terrain has in each."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from voxelecs import VoxelWorld
from voxelecs.blocks.tables import SMOOTH
from voxelecs.checks import Point, Voxel
from voxelecs.features.physics.kernels.grid import Grid
from voxelecs.features.physics.kernels.solids import SIDE, solid_boxes
from voxelecs.features.physics.unpacking import ids_in, magnitudes_in
from voxelecs.features.physics.world_grid import WorldGrid
from voxelecs.storage.boxes import Box, moved
from voxelecs.storage.packing import packed_chunks
from voxelecs.storage.planes import MISSING

if TYPE_CHECKING:
    from voxelecs.features.physics.bullet import Triangles

Span = tuple[int, int, int, int, int, int]  # the first and last cell on x, then y, then z


class CellShapes:
    """Works out the collision shapes of cells, in voxels from their corners. Main thread only."""

    def __init__(self, world: VoxelWorld) -> None:
        self._blocks, self._grid = world.blocks, world.resource(WorldGrid)
        self._columns, self._boxes = np.empty((SIDE, SIDE), np.int64), np.empty((256, 6), np.float32)
        solid_boxes.warm_up()
        if self._blocks.catalog.builder.has_smooth:
            from voxelecs.features.physics import ground_shapes

            ground_shapes.warm_up(world)

    def boxes_in(self, grid: Grid, cell: Voxel) -> NDArray[np.float32] | None:
        """A cell's boxes, valid until the next call; None if its chunk is not in the grid."""
        while (count := solid_boxes(grid, corner_of(cell), self._columns, self._boxes)) > len(self._boxes):
            self._boxes = np.empty((count, 6), np.float32)
        return None if count == MISSING else self._boxes[:count]

    def of_terrain(self, cell: Voxel) -> tuple[NDArray[np.float32] | None, Triangles | None, Voxel]:
        """A cell's boxes and its smooth ground; or no boxes, and a voxel that must load first."""
        grid, corner, tables = self._grid.current(), corner_of(cell), self._blocks.tables
        boxes = self.boxes_in(grid, cell)
        if boxes is None or not len(boxes) or not self._blocks.catalog.builder.has_smooth:
            return boxes, None, corner
        padded, missing = ids_in(grid, padded_box(cell))
        is_ground = tables.surface[padded] == SMOOTH
        if is_ground.all() or not is_ground[1:-1, 1:-1, 1:-1].any():
            return boxes, None, corner
        if missing:
            return None, None, missing[0][0]
        from voxelecs.features.physics.ground_shapes import ground_shapes

        ids, ground = ground_shapes(padded, magnitudes_in(grid, padded_box(cell)), tables)
        chunks = packed_chunks(ids, (0, 0, 0), 2 * SIDE)
        own = grid._replace(slots=chunks.slots, shift=chunks.shift, lo=(0, 0, 0), hi=(SIDE, SIDE, SIDE))
        return self.boxes_in(own, (0, 0, 0)) if ids.any() else boxes[:0], ground, corner


def span_of(lo: Point, hi: Point, margin: float, ahead: Sequence[float] = (0, 0, 0)) -> Span:
    """The cells within a margin of a box as it moves `ahead`."""
    ends: list[int] = []
    for a, b, way in zip(lo, hi, ahead, strict=True):
        ends += math.floor((a + min(way, 0) - margin) / SIDE), math.floor((b + max(way, 0) + margin) / SIDE)
    return ends[0], ends[1], ends[2], ends[3], ends[4], ends[5]


def cells_in(span: Span) -> Iterator[Voxel]:
    x0, x1, y0, y1, z0, z1 = span
    return itertools.product(range(x0, x1 + 1), range(y0, y1 + 1), range(z0, z1 + 1))


def padded_box(cell: Voxel) -> Box:
    return moved(corner_of(cell), (-1, -1, -1)), moved(corner_of(cell), (SIDE + 1, SIDE + 1, SIDE + 1))


def corner_of(cell: Voxel) -> Voxel:
    return cell[0] * SIDE, cell[1] * SIDE, cell[2] * SIDE
