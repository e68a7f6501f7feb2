"""The smooth ground of a collider's cell: the triangles that are drawn, and the voxels wholly under them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import VoxelWorld
from voxelecs.blocks.tables import RIGID, SMOOTH, BlockTables
from voxelecs.checks import Point
from voxelecs.features.physics.bullet import Triangles
from voxelecs.meshing.batch import mesh_tiles
from voxelecs.meshing.smooth.mesh import POSITION_BIAS
from voxelecs.meshing.vertex import POSITION_UNIT
from voxelecs.storage.density import FULL, unpack_magnitudes

# A triangle that is narrower than this, in voxels, has no reliable normal. The gap that it leaves is far
# narrower than the collision margin of its neighbours.
_SLIVER = 1 / 256
_FLAT = 1 / 64  # voxels; a quad whose diagonals pass closer than this can be split along either
_FAST = 0.05  # voxels between two looks at a body. Bullet stops a slower one at the surface by itself.
_CLEAR = 0.05  # how far outside the surface a body's centre is put back
_BURIED = 8 * 13  # the sum of the levels around a corner that lies a fifth of a voxel under the surface


def ground_shapes(
    padded: NDArray[np.uint16], magnitudes: NDArray[np.uint8], tables: BlockTables
) -> tuple[NDArray[np.uint16], Triangles | None]:
    """For a cube with a border of one: the ids that collide as boxes, without the border; and the triangles.

    A smooth voxel stays a box if all its corners are buried, so that the ground is solid inside.
    """
    kinds = tables.surface[padded]
    is_ground = kinds == SMOOTH
    levels = np.where(is_ground, 1, -1) * magnitudes
    is_buried = (_of_eight(np.add, levels) >= _BURIED) | _of_eight(np.logical_or, kinds == RIGID)
    inner = (slice(1, -1),) * 3
    ids = padded[inner] * (_of_eight(np.logical_and, is_buried) | ~is_ground[inner])
    (mesh,) = mesh_tiles(padded[None], tables, ambient_occlusion=False, magnitudes=magnitudes[None])
    if mesh is None or mesh.smooth is None:
        return ids, None
    points = mesh.smooth.vertices["position"] / np.float32(POSITION_UNIT) - np.float32(POSITION_BIAS)
    indices = _with_alternate_diagonals(points, mesh.smooth.indices)
    corners = points[indices]
    sides = corners[:, (1, 2, 0)] - corners
    squares = np.square(sides).sum(axis=2)
    twice_area = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    indices = indices[twice_area > _SLIVER * np.sqrt(squares.max(axis=1))]
    return ids, Triangles(points, indices.astype(np.int32)) if len(indices) else None


def warm_up(world: VoxelWorld) -> None:
    """Compile all that colliders on smooth ground need, or load it from the cache."""
    world.query.warm_up("raycast", "raycast_many")
    unpack_magnitudes.warm_up()
    tables, padded = world.blocks.tables, np.zeros((3, 3, 3), np.uint16)
    padded[1, 1, 1] = np.argmax(tables.surface == SMOOTH)
    ground_shapes(padded, np.full(padded.shape, FULL, np.uint8), tables)


def way_back(world: VoxelWorld, before: Point, heading: Point, now: Point) -> tuple[Point, Point] | None:
    """If a body's centre has passed into smooth ground, the offset that takes it out again, and the normal.

    Triangles have no inside, so Bullet would push it on through. `heading` is where it was going. A jump
    that is longer than that is the game's own doing, and is left alone.
    """
    if not _FAST < (length := math.dist(before, now)) <= math.dist(before, heading):
        return None
    hit = world.query.raycast(before, np.subtract(now, before).tolist(), length, kinds="opaque")
    if hit is None or hit.distance == 0 or world.blocks.tables.surface[hit.block] != SMOOTH:
        return None
    normal = hit.normal
    x, y, z = (np.add(hit.point, np.multiply(normal, _CLEAR)) - now).tolist()
    return (x, y, z), normal


def _with_alternate_diagonals(points: NDArray[np.float32], indices: NDArray[Any]) -> NDArray[Any]:
    """The mesher's triangles, with the flat quads split one way and the other like a chessboard.

    Bullet nudges a rolling body at each edge between triangles, even on a plane. Were all diagonals parallel,
    as the mesher's are there, the nudges would add up and steer it.
    """
    pairs = indices.reshape(-1, 6)
    quads = pairs[:, (0, 1, 4, 5)]  # see `meshing.smooth.triangles.split_quad`
    corners = points[quads]
    sides = corners[:, (1, 2, 3, 0)] - corners
    turns = np.cross(sides, sides[:, (1, 2, 3, 0)])
    normals = turns[:, 0] + turns[:, 2]
    is_flat = np.abs((sides[:, 0] * normals).sum(axis=1)) < _FLAT * np.linalg.norm(normals, axis=1)
    is_convex = (turns @ normals[..., None] > 0).all(axis=(1, 2))
    is_odd = np.rint(corners[:, 0]).sum(axis=1, keepdims=True) % 2 == 1
    alternate = np.where(is_odd, quads[:, (0, 1, 3, 1, 2, 3)], quads[:, (0, 1, 2, 0, 2, 3)])
    return np.where((is_flat & is_convex)[:, None], alternate, pairs).reshape(-1, 3)


def _of_eight(combine: Callable[[Any, Any], Any], values: NDArray[Any]) -> NDArray[Any]:
    """Combine each 2 x 2 x 2 block of neighbours."""
    values = combine(values[1:], values[:-1])
    values = combine(values[:, 1:], values[:, :-1])
    return np.asarray(combine(values[:, :, 1:], values[:, :, :-1]))
