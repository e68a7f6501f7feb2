"""`Sampler`: turns looks at a moving thing into timed updates, and recognises rest and teleports."""

from __future__ import annotations

import math

from voxelecs import Body
from voxelecs.checks import Point
from voxelecs.components.body_state import MAX_SPEED
from voxelecs.features.net.entities.messages import MAX_MOVING, TIME_WRAP

# A move is a teleport if it is this many voxels longer than twice what the thing's speed explains. With less,
# a sudden dash would be one too.
JUMP = 4.0
ORIGIN: Point = (0.0, 0.0, 0.0)


class Sampler:
    """At each look, call `move` if the position or the heading differs, and otherwise set `seen_at`.

    Attributes:
        position: As of the last look. None for a thing with no place.
        heading: The same.
        seen_at: The time of the last look, in seconds on any one clock.
    """

    __slots__ = ("_moved_at", "_rested_at", "_speed", "heading", "position", "seen_at")

    def __init__(self, time: float, position: Point | None, heading: float) -> None:
        self.position, self.heading, self._speed = position, heading, 0.0
        self.seen_at = self._moved_at = self._rested_at = time

    def move(
        self, time: float, position: Point | None, heading: float, body: Body | None
    ) -> tuple[int, int, bool]:
        """Returns the time and the time since it last rested, as they travel, and whether it teleported."""
        if self.seen_at != self._moved_at:
            self._rested_at, self._speed = self.seen_at, 0.0
        elapsed, distance = time - self.seen_at, math.dist(position or ORIGIN, self.position or ORIGIN)
        jumped = distance > JUMP and distance > JUMP + 2 * elapsed * max(
            self._speed, math.hypot(*body.velocity) if body else 0.0
        )
        self._speed = distance / elapsed if distance < 2 * MAX_SPEED * elapsed else 0.0
        self.position, self.heading, self.seen_at, self._moved_at = position, heading, time, time
        stamp = round(time * 1000)
        moving = stamp - round(self._rested_at * 1000)
        return stamp % TIME_WRAP, moving if 0 <= moving < MAX_MOVING else MAX_MOVING, jumped
