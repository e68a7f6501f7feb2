"""`Head`: where a player looks from and towards, in voxel axes."""

from __future__ import annotations

import math

from panda3d.core import LQuaterniond, LVector3d

from voxelecs.checks import Voxel
from voxelecs.components.player import PlayerState

MAX_PITCH = 89.9
EYE = 0.9  # the eye's share of the body's height

_EASE = 16.0  # the rate, per second, at which the eye catches up after a stair or a crouch
_ROLL = 5.0  # the same for the horizon, when up changes
_SLOPE_LAG = 0.1  # voxels; it evens out bumps, and more would take the eye through a falling tunnel's roof
_MAX_STAIR = 1.6  # voxels; a greater change of height is a teleport, and is not eased


class Head:
    """Smooths the view over the body's sudden changes: stairs, crouching and a new up direction.

    Attributes:
        eye: The smoothed position.
    """

    def __init__(self, state: PlayerState) -> None:
        self.eye = LVector3d()
        self._state = state
        self._feet: LVector3d | None = None
        self._height = 0.0
        self._lag, self._slope_lag = LVector3d(), 0.0
        self._tilt_axis = LVector3d(1, 0, 0)
        self._tilt = 0.0  # the degrees of a turn that the view has yet to make

    @property
    def up(self) -> LVector3d:
        return LVector3d(*self._state.up)

    def move(
        self, feet: LVector3d, height: float, side: Voxel, grounded: bool, gradient: float, dt: float
    ) -> None:
        """Follow a body that stands along `side`, and that can walk on slopes up to a gradient."""
        up, turned = LVector3d(*side), side != self._state.up
        target = feet + up * (height * EYE)
        step = LVector3d() if self._feet is None else target - self._feet - self.up * (self._height * EYE)
        if turned:
            self._stand_along(side)
        if self._feet is None:
            self._tilt = 0.0
        elif turned:
            if step.length() < 4 * _MAX_STAIR:
                self._lag -= step
        elif grounded and abs(step.dot(up)) < _MAX_STAIR:
            rise = step.dot(up)
            most = gradient * (step - up * rise).length()
            slope = min(max(rise, -most), most)
            self._lag -= up * (rise - slope)
            self._slope_lag = min(max(self._slope_lag - slope, -_SLOPE_LAG), _SLOPE_LAG)
        else:
            self._lag -= up * ((height - self._height) * EYE)
        self._lag *= math.exp(-_EASE * dt)
        self._slope_lag *= math.exp(-_EASE * dt)
        self._tilt *= math.exp(-_ROLL * dt)
        self._feet, self._height, self.eye = feet, height, target + self._lag + up * self._slope_lag

    def reset(self) -> None:
        """Make the next `move` jump to its target without smoothing."""
        self._feet, self._lag, self._slope_lag = None, LVector3d(), 0.0

    def level_axes(self) -> tuple[LVector3d, LVector3d]:
        """Forward and right along the ground."""
        angle, north, up = math.radians(self._state.heading), LVector3d(*self._state.north), self.up
        forward = north * math.cos(angle) + up.cross(north) * math.sin(angle)
        return forward, forward.cross(up)

    def view_axes(self) -> tuple[LVector3d, LVector3d]:
        """The camera's forward and up."""
        level, angle = self.level_axes()[0], math.radians(self._state.pitch)
        cos, sin = math.cos(angle), math.sin(angle)
        forward, up = level * cos + self.up * sin, self.up * cos - level * sin
        if abs(self._tilt) < 1e-4:
            return forward, up
        return _turned(forward, self._tilt_axis, self._tilt), _turned(up, self._tilt_axis, self._tilt)

    def face(self, way: LVector3d) -> None:
        """Look along a vector."""
        state, axis = self._state, LVector3d(*self._state.north)
        north, west = way.dot(axis), way.dot(self.up.cross(axis))
        if north or west:
            state.heading = math.degrees(math.atan2(west, north))
        pitch = math.degrees(math.atan2(way.dot(self.up), math.hypot(north, west)))
        state.pitch = min(max(pitch, -MAX_PITCH), MAX_PITCH)

    def _stand_along(self, side: Voxel) -> None:
        north = LVector3d(*self._state.north)
        axis, angle = self.up.cross(LVector3d(*side)), 90.0
        if not axis.normalize():
            axis, angle = north, 180.0
        x, y, z = map(round, _turned(north, axis, angle))
        self._state.north, self._state.up = (x, y, z), side
        self._tilt_axis, self._tilt = axis, -angle


def _turned(vector: LVector3d, axis: LVector3d, degrees: float) -> LVector3d:
    turn = LQuaterniond()
    turn.set_from_axis_angle(degrees, axis)
    return LVector3d(turn.xform(vector))
