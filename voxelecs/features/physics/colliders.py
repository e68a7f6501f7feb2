"""`Colliders`: keeps Bullet shapes of the terrain around a game's rigid bodies."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import UsageError, VoxelWorld, checks
from voxelecs.checks import Point, PointLike
from voxelecs.features.physics.arguments import point
from voxelecs.features.physics.cell_shapes import cells_in, corner_of
from voxelecs.features.physics.kernels.grid import make_grid
from voxelecs.features.physics.kernels.solids import SIDE
from voxelecs.features.physics.terrain_cells import TerrainCells
from voxelecs.storage.packing import packed_chunks


class Colliders:
    """What `world.attach_bullet` returns. Main thread only.

    Space is cut into cells of 8³ voxels. A cell near a moving body becomes one static rigid body named
    ``"voxel-terrain"``, of merged boxes: unlike triangles they are solid inside, and quick to build.
    Smooth ground is the triangles that are drawn, with boxes under them.

    Attributes:
        world: The `VoxelWorld`.
        physics: The `BulletWorld`.
        on_closing: A `Signal` of None, just before its shapes leave the Bullet world.
    """

    def __init__(self, world: VoxelWorld, physics: Any, margin: float, friction: float, mask: Any) -> None:
        self._cells = TerrainCells(world, physics, margin, friction, mask)
        self.world, self.physics = world, physics
        self.on_closing = self._cells.on_closing

    @property
    def pieces(self) -> int:
        """How many static bodies it has in the Bullet world."""
        return self._cells.body_count

    @property
    def closed(self) -> bool:
        """Whether it, or its world, has been closed."""
        return self._cells.closed

    def keep_box(self, body: Any, lo: PointLike, hi: PointLike) -> None:
        """Build the terrain in a box now, outside the budget, and keep it for a rigid body.

        The box, in voxels, stands for the body until the next such call or `release`. So call it again
        before the body leaves the box. The body need not be in the Bullet world yet.
        """
        self._check()
        if not hasattr(body, "get_linear_velocity"):
            raise TypeError(f"body must be a BulletRigidBodyNode, not {body!r}")
        self._cells.keep_box(body, *_checked_box(lo, hi))

    def release(self, body: Any) -> None:
        """End `keep_box` for a body."""
        self._cells.release(body.this)

    def refresh(self, lo: PointLike, hi: PointLike) -> None:
        """Bring the terrain that bodies are near in a box up to date now, and not in a coming tick."""
        self._check()
        self._cells.refresh(*_checked_box(lo, hi))

    def held_velocity(self, body: Any) -> tuple[Any, Any] | None:
        """For a body that sleeps until its terrain is there, its linear and angular velocity; else None."""
        return self._cells.held_velocity(body.this)

    def boxes_of(self, voxels: ArrayLike) -> NDArray[np.float32]:
        """The merged collision boxes of an `[x, y, z]` array of ids, as (N, 6) low and high corners.

        Smooth blocks count as cubes.
        """
        from voxelecs.formats.model import checked_grid

        ids, found = checked_grid(voxels, self.world.blocks), [np.empty((0, 6), np.float32)]
        chunks = packed_chunks(ids, (0, 0, 0), 2 * SIDE)
        grid = make_grid(chunks.slots, chunks.shift, None, self.world.blocks.tables)
        i, j, k = ((length - 1) // SIDE for length in ids.shape)  # the last cell
        for x, y, z in chunks.chunks:
            span = 2 * x, min(2 * x + 1, i), 2 * y, min(2 * y + 1, j), 2 * z, min(2 * z + 1, k)
            for cell in cells_in(span):
                if (boxes := self._cells.shapes.boxes_in(grid, cell)) is not None and len(boxes):
                    found.append(boxes + np.array(corner_of(cell) * 2, np.float32))
        return np.concatenate(found)

    def close(self) -> None:
        """Take the shapes out of the Bullet world. Twice is harmless, and closing the world does it."""
        self._cells.close()

    def _check(self) -> None:
        self._cells.check()
        if self.closed:
            raise UsageError("these colliders are closed")


def _checked_box(lo: Any, hi: Any) -> tuple[Point, Point]:
    low, high = point(lo, "lo"), point(hi, "hi")
    sides = [b - a for a, b in zip(low, high, strict=True)]
    if min(sides) < 0 or math.prod(side + SIDE for side in sides) > checks.VOLUME_LIMIT:
        raise ValueError(f"the box from {low} to {high} is inverted, or has more than 2**28 voxels")
    return low, high
