"""`Motion`: ties one piece's component, Bullet body and nodes together."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import LMatrix4, LPoint3, LVector3, TransformState

from voxelecs import Colliders, Persistent, Piece
from voxelecs.checks import COORDINATE_LIMIT, Point
from voxelecs.features.debris.contents import Contents
from voxelecs.features.debris.look import Look
from voxelecs.features.debris.rigid import Placement, Shape

STEP = 1 / 60  # seconds; Bullet's default
_SLACK = 2.0  # voxels that a piece moves before its terrain and its light are looked at again
# Terrain is built at once for where a piece can get in so many seconds. More is slower; less lets it tunnel.
_LEAD = 0.05
_MAX_LEAD = 16.0  # voxels
_MAX_HEAD_START = 0.5  # voxels that `start` may move a piece unchecked; an island has one free on every side
_MAX_SLIDE = 0.5  # voxels; a root that moves farther under a piece in one tick takes the piece along
_REST_SPEED = 0.15  # voxels a second; a piece is still while its fastest point is slower
REST_SECONDS = 0.25  # and is at rest once it has been still for so long
_TIPPED = 0.8  # the cosine of the turn beyond which a piece is shaded anew


class Motion:
    """Main thread only.

    Attributes:
        pose: The piece's, in `placement`, as of the last `read`.
        box: The box of the world for which it has terrain.
        is_started: Whether its body is in the Bullet world.
        is_lost: Whether it has reached the end of the coordinates, as when its simulation blows up.
        rested: For how many seconds it has lain still.
        is_stuck: Whether it has failed to become voxels, and nothing has changed since.
    """

    pose: LMatrix4
    _transform: TransformState  # the body's, from which `pose` was worked out
    _checked: LMatrix4  # the last pose that was compared with the next
    _kept_for: LMatrix4  # the pose for which it has terrain
    _kept_lead: float

    def __init__(
        self,
        piece: Piece,
        marker: Persistent,
        contents: Contents,
        shape: Shape,
        colliders: Colliders,
        placement: Placement,
        surface: tuple[float, Any],
    ) -> None:
        self.piece, self.marker, self.contents, self.shape = piece, marker, contents, shape
        self._colliders, self.placement = colliders, placement
        self.look = Look(colliders.world, contents, shape.center)
        self.is_started = self.is_stuck = self.is_lost = False
        self.rested = 0.0
        self._make_body(*surface)
        piece.node = self.look.node
        self._place()

    @property
    def rotation(self) -> NDArray[np.float64]:
        """A matrix for row vectors."""
        return np.array([list(self.pose.get_row3(row)) for row in range(3)])

    @property
    def has_tipped(self) -> bool:
        """Whether it has turned so far that the shade it was meshed with is on the wrong sides."""
        return min(self.pose.get_cell(axis, axis) for axis in range(3)) < _TIPPED

    def voxels(self) -> NDArray[np.int64]:
        """The (N, 3) voxels of the world that hold the centres of its own."""
        self.read()
        centres = (self.contents.cells + np.subtract(0.5, self.shape.center)) @ self.rotation
        voxels: NDArray[np.int64] = np.floor(centres + self.piece.position).astype(np.int64)
        return voxels

    def start(self, head_start: bool) -> None:
        """Put the body in the Bullet world, with its terrain up to date."""
        body, physics = self.piece.body, self._colliders.physics
        self.read()
        self._keep_terrain()
        physics.attach(body)
        self.is_started = True
        if self._colliders.held_velocity(body) is not None:
            body.set_active(False)
        elif head_start:
            # Bullet gives positions one step late, so without this the next frame would look the same.
            velocity = body.get_linear_velocity() + physics.get_gravity() * STEP
            seconds = min(STEP, _MAX_HEAD_START * self.placement.unit / (velocity.length() or 1))
            body.set_linear_velocity(velocity)
            body.set_transform(self._transform.set_pos(self._transform.get_pos() + velocity * seconds))
            self._read_at(self.pose)  # the next `read` finds the new position

    def follow(self, dt: float) -> bool:
        """Once a tick: move the node and the component after the body. Returns whether it has gone far."""
        piece, body = self.piece, self.piece.body
        if self.rested and not body.is_active() and body.get_transform() == self._transform:
            piece.velocity = piece.spin = (0.0, 0.0, 0.0)
            self.rested += dt
        else:
            self.read()
            speed = math.hypot(*piece.velocity) + math.hypot(*piece.spin) * self.shape.radius
            is_still = speed < _REST_SPEED and self._colliders.held_velocity(body) is None
            self.rested = self.rested + dt if is_still else 0.0
        piece.at_rest = self.rested >= REST_SECONDS
        self.is_stuck &= self.rested > 0
        if self.pose is self._checked or self.is_lost:
            return False
        self._checked = self.pose
        if self._distance(self.pose, self._kept_for) < _SLACK and self._lead() < 2 * self._kept_lead + _SLACK:
            return False
        self._keep_terrain()
        return True

    def read(self) -> None:
        """Take the body's pose and velocity."""
        transform = self.piece.body.get_transform()
        if transform != self._transform:
            self._transform, self.pose = transform, self.placement.pose_in_voxels(transform)
        self._read_at(self.pose)
        if not self.is_lost:
            self.look.node.set_mat(self.pose)

    def move_to(self, placement: Placement) -> bool:
        """Follow a world whose root or floating origin has moved. Returns whether it has a new body."""
        old, body = self.placement, self.piece.body
        self.read()
        is_resized = not math.isclose(placement.handedness, old.handedness, rel_tol=1e-4)
        self.placement, pose = placement, placement.pose_in_voxels(self._transform)
        is_near = placement.origin == old.origin and self._distance(pose, self.pose) < _MAX_SLIDE
        if self.is_started and is_near and not is_resized:
            # Setting a pose loses a step of motion, so under a root that glides it would never fall.
            self.pose = pose
            self.read()
            return False
        if is_resized:
            self._drop_body()
            self._make_body(body.get_friction(), body.get_into_collide_mask())
        if self._colliders.held_velocity(self.piece.body) is not None:  # that is in the old scene's axes
            self._colliders.release(self.piece.body)
        self._place()
        if is_resized and self.is_started:
            self.start(head_start=False)
        return is_resized and self.is_started

    def push(self, center: Point, radius: float, speed: float) -> None:
        """See `Debris.push`."""
        body, (x, y, z) = self.piece.body, center
        i, j, k = self.piece.position
        away = LVector3(i - x, j - y, k - z)
        if not 0 < (distance := away.length()) < radius or self._colliders.held_velocity(body) is not None:
            return
        # It acts at the point of the piece's box that is nearest to the centre, so that the piece turns too.
        turn, (low, high), to_scene = self.pose.get_upper_3(), self.shape.corners, self.placement.to_scene
        nearest = LPoint3(*(-away.dot(turn.get_row(axis)) for axis in range(3))).fmax(low).fmin(high)
        impulse = away * (speed * (1 - distance / radius) * body.get_mass() / distance)
        body.set_active(True)
        body.apply_impulse(to_scene.xform_vec(impulse), LPoint3(to_scene.xform_vec(turn.xform(nearest))))

    def wake(self) -> None:
        self.rested, self.is_stuck = 0.0, False
        if self._colliders.held_velocity(self.piece.body) is None:
            self.piece.body.set_active(True)

    def stop(self) -> None:
        """Take the body away for good. The look is left to the caller."""
        self._drop_body()
        self.piece.body = self.piece.node = None

    def _make_body(self, friction: float, mask: Any) -> None:
        body = self.piece.body = self.shape.new_body(self.placement, self.piece.mass)
        body.set_friction(friction)
        if mask is not None:
            body.set_into_collide_mask(mask)

    def _drop_body(self) -> None:
        self._colliders.release(self.piece.body)
        if self.is_started:
            self._colliders.physics.remove(self.piece.body)

    def _place(self) -> None:
        """Put the body and the node where the component says."""
        self.placement.place(self.piece.body, self.piece)
        self._transform = self.piece.body.get_transform()
        self.pose = self._checked = self.placement.pose_of(self.piece)
        self.look.node.set_mat(self.pose)
        self._keep_terrain()

    def _read_at(self, pose: LMatrix4) -> None:
        piece, body = self.piece, self.piece.body
        held = self._colliders.held_velocity(body)
        self.placement.read(piece, pose, *held or (body.get_linear_velocity(), body.get_angular_velocity()))
        piece.mass = body.get_mass() or piece.mass
        (x, y, z), end = piece.position, COORDINATE_LIMIT - 2 * (self.shape.radius + _MAX_LEAD)
        self.is_lost = not (abs(x) < end and abs(y) < end and abs(z) < end)

    def _lead(self) -> float:
        return min(_LEAD * math.hypot(*self.piece.velocity), _MAX_LEAD)

    def _keep_terrain(self) -> None:
        self._kept_for, self._kept_lead = self.pose, self._lead()
        self.box = self.shape.box_at(self.pose, self.placement.origin, _SLACK + self._kept_lead)
        self._colliders.keep_box(self.piece.body, *self.box)
        self.marker.position = self.piece.position  # near enough to choose the chunk that saves it

    def _distance(self, pose: LMatrix4, other: LMatrix4) -> float:
        """About how far the farthest point of the piece is between two poses."""
        change = LMatrix4(pose)
        change -= other
        turned = max(change.get_row3(0).length(), change.get_row3(1).length(), change.get_row3(2).length())
        return change.get_row3(3).length() + turned * self.shape.radius
