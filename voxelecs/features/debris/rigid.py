"""A piece's Bullet body, and the conversions between its pose in the scene and in voxels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from panda3d.bullet import BulletBoxShape, BulletConvexHullShape, BulletRigidBodyNode
from panda3d.core import LMatrix3, LMatrix4, LPoint3, LQuaternion, LVector3, PTA_LVecBase3f, TransformState

from voxelecs import Piece
from voxelecs.checks import Point, Voxel
from voxelecs.rendering.frame import Frame

NODE_NAME = "voxel-piece"
# Lengths are in voxels.
_CLEARANCE = 0.01  # taken off each side of each box, so that a piece slides through a gap of its own size
_MARGIN = 0.04  # Bullet's own, for a shape one unit across
_ROLLING_DAMPING = 0.4  # the share of its spin that smooth ground loses each second, or a ball would not stop
_SLEEP_SPEED = 0.3  # voxels a second
_SLEEP_SPIN = 0.1  # radians a second; at Bullet's own 1, a tower would stop as it began to topple


class Placement(NamedTuple):
    """Where a world lay in the scene at one moment. A *pose* is a matrix in voxels from `origin`.

    Attributes:
        shape: Takes a piece's voxels to its body's own coordinates. It mirrors them if `to_scene` does.
    """

    origin: Voxel
    unit: float
    to_scene: LMatrix4
    to_voxel: LMatrix4
    shape: LMatrix4

    @staticmethod
    def of(frame: Frame) -> Placement:
        to_scene, to_voxel = (
            LMatrix4(*(value for row in range(4) for value in matrix.get_row(row)))
            for matrix in (frame.matrix(), frame.inverse())
        )
        unit = frame.unit
        mirrored = math.copysign(unit, frame.matrix().get_upper_3().determinant())
        return Placement(frame.origin, unit, to_scene, to_voxel, LMatrix4.scale_mat(mirrored, unit, unit))

    @property
    def handedness(self) -> float:
        """The length of a voxel, negated if the scene is its mirror image. A spin changes by that sign."""
        return float(self.shape.get_cell(0, 0))

    def pose_of(self, piece: Piece) -> LMatrix4:
        turn = LMatrix3()
        LQuaternion(*piece.rotation).extract_to_matrix(turn)
        return LMatrix4(turn, LVector3(*(a - b for a, b in zip(piece.position, self.origin, strict=True))))

    def pose_in_voxels(self, transform: TransformState) -> LMatrix4:
        return self.shape * transform.get_mat() * self.to_voxel

    def place(self, body: BulletRigidBodyNode, piece: Piece) -> None:
        """Give a body a piece's pose and velocity."""
        inverse = LMatrix4.scale_mat(1 / self.handedness, 1 / self.unit, 1 / self.unit)
        placed, turn = inverse * self.pose_of(piece) * self.to_scene, LQuaternion()
        turn.set_from_matrix(placed.get_upper_3())
        turn.normalize()
        body.set_transform(TransformState.make_pos_quat_scale(placed.get_row3(3), turn, LVector3(1, 1, 1)))
        body.set_linear_velocity(self.to_scene.xform_vec(LVector3(*piece.velocity)))
        body.set_angular_velocity(self.to_scene.xform_vec(LVector3(*piece.spin)) / self.handedness)

    def read(self, piece: Piece, pose: LMatrix4, linear: LVector3, angular: LVector3) -> None:
        """Give a piece a pose, and the velocities of a body."""
        (x, y, z), (i, j, k), turn = pose.get_row3(3), self.origin, LQuaternion()
        turn.set_from_matrix(pose.get_upper_3())
        velocity, spin = self.to_voxel.xform_vec(linear), self.to_voxel.xform_vec(angular) * self.handedness
        piece.position, piece.rotation = (x + i, y + j, z + k), (turn[0], turn[1], turn[2], turn[3])
        piece.velocity, piece.spin = (velocity[0], velocity[1], velocity[2]), (spin[0], spin[1], spin[2])


class Hull(NamedTuple):
    """A convex part of a piece's smooth ground: (N, 3) points, and the centre and number of its voxels."""

    points: NDArray[np.float64]
    middle: NDArray[np.float64]
    volume: int


class Shape:
    """A piece's collision boxes and hulls, in voxels.

    Args:
        boxes: (N, 6), from the lowest corner of the piece's box. With no hull either, that whole box.
        size: That box's. Boxes that reach above it, as a fence's does, are cut off.
        hulls: From the same corner.

    Attributes:
        center: The centre of mass, from the same corner.
        volume: That of the boxes and the hulls.
        corners: The low and the high corner of the piece's box, from the centre.
        radius: The distance from the centre to its farthest corner.
    """

    def __init__(self, boxes: NDArray[np.float32], size: Voxel, hulls: Sequence[Hull] = ()) -> None:
        ends = np.minimum(boxes if len(boxes) or hulls else [(0, 0, 0, *size)], size * 2, dtype=np.float64)
        middles, halves = (ends[:, :3] + ends[:, 3:]) / 2, (ends[:, 3:] - ends[:, :3]) / 2
        self._halves = np.maximum(halves - _CLEARANCE, _CLEARANCE / 2)
        volumes = 8 * np.maximum(halves, _CLEARANCE / 2).prod(axis=1)
        self.volume = float(volumes.sum()) + sum(hull.volume for hull in hulls)
        center = (volumes @ middles + sum(hull.volume * hull.middle for hull in hulls)) / self.volume
        self._middles = middles - center
        self._hulls = [(hull.points - hull.middle, hull.middle - center) for hull in hulls]
        self.center: Point = tuple(center.tolist())
        self.corners = LPoint3(*-center), LPoint3(*(size - center))
        self.radius = math.hypot(*np.maximum(center, size - center))

    def new_body(self, placement: Placement, mass: float) -> BulletRigidBodyNode:
        body, unit, shapes = BulletRigidBodyNode(NODE_NAME), placement.unit, dict[Any, BulletBoxShape]()
        middles = (self._middles * (placement.handedness, unit, unit)).tolist()
        for middle, half in zip(middles, map(tuple, (self._halves * unit).tolist()), strict=True):
            if half not in shapes:
                shapes[half] = BulletBoxShape(LVector3(*half))
                shapes[half].set_margin(min(_MARGIN * unit, min(half) / 4))
            body.add_shape(shapes[half], TransformState.make_pos(LPoint3(*middle)))
        scale = placement.handedness, unit, unit
        for points, middle in self._hulls:
            hull, array = BulletConvexHullShape(), PTA_LVecBase3f()
            array.set_data((points * scale).astype(np.float32).tobytes())
            hull.add_array(array)
            hull.set_margin(_CLEARANCE * unit)
            body.add_shape(hull, TransformState.make_pos(LPoint3(*middle * scale)))
        body.set_mass(mass)
        body.set_angular_damping(_ROLLING_DAMPING if self._hulls else 0.0)
        body.set_linear_sleep_threshold(_SLEEP_SPEED * unit)
        body.set_angular_sleep_threshold(_SLEEP_SPIN)
        return body

    def box_at(self, pose: LMatrix4, origin: Voxel, margin: float) -> tuple[Point, Point]:
        """The box of the world that holds the piece in a pose, and a margin."""
        low, high = self.corners
        middle, (a, b, c) = pose.xform_point((low + high) / 2), (high - low) / 2
        lo, hi = [], []
        for axis in range(3):
            x, y, z = pose.get_col3(axis)
            half = a * abs(x) + b * abs(y) + c * abs(z) + margin
            lo.append(origin[axis] + middle[axis] - half)
            hi.append(origin[axis] + middle[axis] + half)
        return (lo[0], lo[1], lo[2]), (hi[0], hi[1], hi[2])
