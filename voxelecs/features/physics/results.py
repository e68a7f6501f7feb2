"""What queries return. Everything is in voxels, in the world's own frame."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Point, Voxel


class Hit(NamedTuple):
    """Where a ray met a block.

    Attributes:
        voxel: The block's voxel. On smooth ground, `point` may lie outside it.
        normal: The outward direction of the face that was hit; zero if the ray began inside the block. It is
            three ints, or on smooth ground the floats of the surface's unit normal.
        adjacent: The voxel across that face, where a block placed against it goes. On all but smooth ground
            it is `voxel + normal`.
        point: The exact place.
        distance: From the ray's origin to `point`.
        block: The block's id.
        name: The block's name.
    """

    voxel: Voxel
    normal: tuple[Any, Any, Any]
    adjacent: Voxel
    point: Point
    distance: float
    block: int
    name: str


class BodyHit(NamedTuple):
    """Where a ray met a `Body`.

    Attributes:
        entity: The entity that has the body.
        point: The exact place on its box.
        normal: The outward direction of the face that was hit; zero if the ray began inside the box.
        distance: From the ray's origin to `point`.
    """

    entity: int
    point: Point
    normal: Voxel
    distance: float


class Overlap(NamedTuple):
    """Two bodies that have met or parted.

    Attributes:
        entity: The entity whose body is a sensor.
        other: The other body's entity.
    """

    entity: int
    other: int


@dataclass(frozen=True, eq=False)
class Hits:
    """The answers to N rays, as arrays that the caller owns.

    Attributes:
        voxels: (N, 3); zero for a miss.
        normals: (N, 3); zero for a miss, and for a ray that began inside a block. They are integers, or
            floats if the world has any smooth block.
        points: (N, 3); NaN for a miss.
        distances: (N,); infinite for a miss.
        blocks: (N,) ids; air for a miss.
        entities: None unless bodies were asked for. Then (N,): the entity whose body was hit, or 0. Such a
            ray's voxel is zero, and its block air.
        steps: None unless the world has any smooth block. Then (N, 3) ints: `Hit.adjacent` less the voxel.
    """

    voxels: NDArray[np.int64]
    normals: NDArray[Any]
    points: NDArray[np.float64]
    distances: NDArray[np.float64]
    blocks: NDArray[np.uint16]
    entities: NDArray[np.int64] | None = None
    steps: NDArray[np.int64] | None = None

    @property
    def hit(self) -> NDArray[np.bool_]:
        """(N,): whether each ray hit anything."""
        return np.isfinite(self.distances)

    def __len__(self) -> int:
        return len(self.distances)


class Blocked(NamedTuple):
    """The axes on which a box was stopped. It is true if any is."""

    x: bool
    y: bool
    z: bool

    def __bool__(self) -> bool:
        return self.x or self.y or self.z


BLOCKED = tuple(Blocked(bool(bits & 1), bool(bits & 2), bool(bits & 4)) for bits in range(8))


class Move(NamedTuple):
    """How far a box got.

    Attributes:
        offset: What to add to its position.
        blocked: Whether it was stopped on x, y and z.
        on_ground: Whether it ends resting on something.
    """

    offset: Point
    blocked: Blocked
    on_ground: bool
