"""Finds the way out for a Bullet body around which smooth ground has risen.

Triangles have no inside, so Bullet pushes a body to whichever side of them is nearer. It also takes many
steps to undo an overlap, and so falls behind ground that rises a little in each frame.
"""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.bullet import BulletBoxShape, BulletPlaneShape, BulletRigidBodyNode, BulletWorld
from panda3d.core import LMatrix4, LQuaternion, LVecBase3, LVector3, TransformState

from voxelecs import VoxelWorld
from voxelecs.blocks.tables import SMOOTH
from voxelecs.checks import Point

Points = NDArray[np.float64]

_INSET = 0.03  # voxels by which the points lie inside a shape, since a body at rest sinks in a little
_MOST_POINTS = 512  # of one body; more follow a large piece more closely, and take longer
_MOST_SWEEPS = 128  # the same, for the points that `_farthest_point` finds
_FIRST_REACH, _LAST_REACH = 0.5, 256.0  # voxels
_ASIDE = 0.5  # any other way is tried so much less far than up, so that a body on a slope rises with it

_AXES = np.concatenate([np.eye(3), -np.eye(3)])
_CUBE = np.concatenate([list(itertools.product((-1.0, 1.0), repeat=3)), _AXES])
_BALL = _CUBE / np.linalg.norm(_CUBE, axis=1, keepdims=True)


def outline_of(shapes: list[tuple[Any, LMatrix4]], unit: float) -> Points:
    """Points just inside a body's shapes, in its own coordinates, where a voxel is `unit` long.

    The first is the middle of the shape that is nearest to the middle of all. A mesh has only its middle.
    """
    matrices = np.array([np.array(placed) for _, placed in shapes], np.float64)
    centres = np.array([shape.get_shape_bounds().get_center() for shape, _ in shapes], np.float64)
    middles = (centres[:, None] @ matrices[:, :3, :3])[:, 0] + matrices[:, 3, :3]
    outwards, outlines = middles - middles.mean(axis=0), []
    for (shape, _), matrix, centre, middle, out in zip(
        shapes, matrices[:, :3, :3], centres, middles, outwards, strict=True
    ):
        spokes = np.zeros((1, 3))
        if isinstance(shape, BulletBoxShape):
            spokes = _CUBE * np.array(shape.get_half_extents_with_margin())
        elif shape.is_convex():
            ways = _BALL[np.argsort(-_BALL @ matrix @ out)[: max(_MOST_SWEEPS // len(shapes), 2)]]
            spokes = np.array([_farthest_point(shape, way) for way in ways]) - centre
        outlines.append(middle + np.sign(spokes) * np.maximum(abs(spokes) - _INSET * unit, 0) @ matrix)
    points = np.concatenate(outlines)
    kept = np.linspace(0, len(points) - 1, min(len(points), _MOST_POINTS)).astype(int)
    return np.concatenate([middles[None, np.linalg.norm(outwards, axis=1).argmin()], points[kept]])


@functools.cache
def _floor() -> BulletWorld:
    """A Bullet world with nothing but the plane z = 0."""
    physics, node = BulletWorld(), BulletRigidBodyNode("floor")
    node.add_shape(BulletPlaneShape(LVector3(0, 0, 1), 0))
    physics.attach(node)
    return physics


def _farthest_point(shape: Any, way: Points) -> LVecBase3:
    """The point of a convex shape that is farthest in a direction.

    Panda3D does not tell a hull's points, so the shape is turned and lowered onto a plane.
    """
    bounds, turn, one = shape.get_shape_bounds(), LQuaternion(), LVector3(1, 1, 1)
    x, y, z = way.tolist()
    turn.set(*((1 - z, -y, x, 0) if z < 1 else (0, 1, 0, 0)))  # takes the direction to straight down
    turn.normalize()
    top = 2 * (bounds.get_center().length() + bounds.get_radius())
    start, end = (TransformState.make_pos_quat_scale(LVector3(0, 0, at), turn, one) for at in (top, -top))
    hit = _floor().sweep_test_closest(shape, start, end)
    if not hit.has_hit():
        return LVector3(bounds.get_center())
    return turn.conjugate().xform(hit.get_hit_pos() - LVector3(0, 0, top * (1 - 2 * hit.get_hit_fraction())))


def way_out(world: VoxelWorld, points: Points, up: Points) -> tuple[Point, Point] | None:
    """If any of a body's points is in smooth ground, a short offset that frees them all, and its direction.

    A body whose middle is free goes no farther than its own size. If that is not enough, it is only squeezed,
    and stays where it is.
    """
    hits = world.query.raycast_many(points, up, _INSET, kinds="opaque")
    is_buried = (hits.distances == 0) & (world.blocks.tables.surface[hits.blocks] == SMOOTH)
    if not is_buried.any():
        return None
    reach, farthest = _FIRST_REACH, _LAST_REACH if is_buried[0] else np.ptp(points, axis=0).max()
    while True:
        found = _nearest_within(world, points, is_buried, up[None], reach)
        if found is None:
            ways = np.concatenate([_AXES, _AXES + up / 2])
            ways /= np.linalg.norm(ways, axis=1, keepdims=True)
            ways = ways[ways @ up > -0.5] if is_buried[0] else ways
            found = _nearest_within(world, points, is_buried, ways, reach * _ASIDE)
        if found is not None or reach >= farthest:
            return found
        reach *= 2


def _nearest_within(
    world: VoxelWorld, points: Points, is_buried: NDArray[np.bool_], ways: Points, reach: float
) -> tuple[Point, Point] | None:
    """The shortest move in one of some unit directions that leaves all the points outside opaque blocks."""
    buried, cast = points[is_buried], world.query.raycast_many
    origins = (buried + reach * ways[:, None]).reshape(-1, 3)
    gaps = cast(origins, np.repeat(-ways, len(buried), axis=0), reach, kinds="opaque").distances
    gaps = np.minimum(gaps.reshape(len(ways), -1).min(axis=1), reach)
    for index in np.argsort(-gaps)[: np.count_nonzero(gaps)]:
        offset = ways[index] * (reach - gaps[index] + _INSET)
        if cast(points + offset, ways[index], _INSET, kinds="opaque").distances.all():
            return tuple(offset.tolist()), tuple(ways[index].tolist())
    return None
