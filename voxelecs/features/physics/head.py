"""`Head`: where a first-person player looks from and towards, in voxel axes."""

from __future__ import annotations

import math

from panda3d.core import LQuaterniond, LVector3d

_EASE = 16.0  # the rate, per second, at which the eye catches up after a stair or a crouch
_ROLL = 5.0  # the same for the horizon, when up changes
_MAX_STAIR = 1.6  # voxels; a greater change of height is a teleport, and is not eased


class Head:
    """Smooths the camera over the body's sudden changes: stairs, crouching and a new up direction.

    Attributes:
        heading: Degrees to the left of north, which starts as +y and is rotated whenever up changes.
        pitch: Degrees above the horizon.
        eye: The smoothed position.
        up: The body's up.
    """

    def __init__(self) -> None:
        self.heading = self.pitch = 0.0
        self.eye = LVector3d()
        self.up = LVector3d(0, 0, 1)
        self._north = LVector3d(0, 1, 0)
        self._target: LVector3d | None = None
        self._lag = LVector3d()
        self._tilt_axis, self._tilt = (
            LVector3d(1, 0, 0),
            0.0,
        )  # the part of a turn that the view has yet to make

    def move(self, target: LVector3d, up: LVector3d, grounded: bool, dt: float) -> None:
        """Follow the body, whose eye is at `target`."""
        step = LVector3d() if self._target is None else target - self._target
        if up != self.up:
            self._stand_along(up)
            if self._target is None:
                self._tilt = 0.0
            elif step.length() < 4 * _MAX_STAIR:
                self._lag -= step
        elif grounded and abs(step.dot(up)) < _MAX_STAIR:
            self._lag -= up * step.dot(up)
        self._lag *= math.exp(-_EASE * dt)
        self._tilt *= math.exp(-_ROLL * dt)
        self._target, self.eye = target, target + self._lag

    def reset(self) -> None:
        """Make the next `move` jump to its target without smoothing."""
        self._target, self._lag = None, LVector3d()

    def level_axes(self) -> tuple[LVector3d, LVector3d]:
        """Forward and right along the ground."""
        angle = math.radians(self.heading)
        forward = self._north * math.cos(angle) + self.up.cross(self._north) * math.sin(angle)
        return forward, forward.cross(self.up)

    def view_axes(self) -> tuple[LVector3d, LVector3d]:
        """The camera's forward and up."""
        level, angle = self.level_axes()[0], math.radians(self.pitch)
        cos, sin = math.cos(angle), math.sin(angle)
        forward, up = level * cos + self.up * sin, self.up * cos - level * sin
        if abs(self._tilt) < 1e-4:
            return forward, up
        return _turned(forward, self._tilt_axis, self._tilt), _turned(up, self._tilt_axis, self._tilt)

    def face(self, way: LVector3d) -> None:
        north, west = way.dot(self._north), way.dot(self.up.cross(self._north))
        if north or west:
            self.heading = math.degrees(math.atan2(west, north))
        self.pitch = math.degrees(math.atan2(way.dot(self.up), math.hypot(north, west)))

    def _stand_along(self, up: LVector3d) -> None:
        axis, angle = self.up.cross(up), 90.0
        if not axis.normalize():
            axis, angle = self._north, 180.0
        self._north = LVector3d(*map(round, _turned(self._north, axis, angle)))
        self._tilt_axis, self._tilt, self.up = axis, -angle, up


def _turned(vector: LVector3d, axis: LVector3d, degrees: float) -> LVector3d:
    turn = LQuaterniond()
    turn.set_from_axis_angle(degrees, axis)
    return LVector3d(turn.xform(vector))
