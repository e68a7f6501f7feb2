"""`Movement`: turns the actions that a player holds into the motion of a `Body`."""

from __future__ import annotations

from panda3d.core import LVector3d

from voxelecs.components.body import Body
from voxelecs.components.player import PlayerState
from voxelecs.features.physics.player.climbing import Climbing
from voxelecs.features.physics.player.head import Head

AIR_CONTROL = 3.0

_CROUCH = 0.8  # a share of the height
_LEAST_HEIGHT = 1 / 64  # of any body
_RUN, _SNEAK, _SWIM, _FLY = 1.6, 0.35, 0.9, 2.5  # multiples of the speed
_FLIGHT_CONTROL = 8.0
_DEEP = 0.5  # the share under water from which the player swims
_GRACE = 0.12  # seconds by which a jump may come before landing, or after leaving a ledge


class Movement:
    """Walks, jumps, swims, crouches and flies. The last two change the body, and note its own settings."""

    def __init__(self, body: Body, state: PlayerState, head: Head) -> None:
        self._body, self._state, self._head = body, state, head
        self._climbing = Climbing(body)
        self._jump_buffer = self._coyote_time = 0.0  # seconds left of `_GRACE`

    @property
    def flying(self) -> bool:
        return self._state.before_flying is not None

    @property
    def crouching(self) -> bool:
        return self._state.before_crouching is not None

    def steer(self, held: set[str], speed: float, jump_speed: float, dt: float) -> None:
        """Set the body's `walk`, and jump if it is time to."""
        body = self._body
        afloat = self.flying or body.submerged > _DEEP
        self.crouch("crouch" in held and not (afloat or body.climbing))
        walk = self._walk_velocity(held, speed, afloat)
        if self.crouching:
            body.careful = not self._climbing.is_over_ladder(walk, dt)
        body.walk = walk if self.flying else self._climbing.steer(held, walk, dt)
        self._jump("jump" in held, jump_speed, afloat, dt)

    def jump_soon(self) -> None:
        """Jump now, or on landing if that is within a moment."""
        self._jump_buffer = _GRACE * (not self.flying)

    def fly(self, wanted: bool) -> None:
        body, state = self._body, self._state
        if wanted and state.before_flying is None:
            state.before_flying = body.gravity, body.air_control
            body.gravity, body.air_control = 0, _FLIGHT_CONTROL
        elif not wanted and state.before_flying is not None:
            (body.gravity, body.air_control), state.before_flying = state.before_flying, None

    def crouch(self, wanted: bool) -> None:
        """Crouch, or stand up if there is room."""
        body, state = self._body, self._state
        if wanted and state.before_crouching is None:
            state.before_crouching = body.height, body.careful
            body.height, body.careful = max(body.height * _CROUCH, _LEAST_HEIGHT), True
        elif not wanted and state.before_crouching is not None:
            rise = self._head.up * (state.before_crouching[0] - body.height)
            if not body.world.move_box(*body.box, rise).blocked:
                (body.height, body.careful), state.before_crouching = state.before_crouching, None

    def _walk_velocity(self, held: set[str], speed: float, afloat: bool) -> LVector3d:
        forward, right = self._head.level_axes()
        if not self.flying and afloat and (self._state.pitch < -20 or self._body.submerged == 1):
            forward = self._head.view_axes()[0]
        way = forward * (("forward" in held) - ("back" in held))
        way += right * (("right" in held) - ("left" in held))
        way.normalize()
        if afloat:
            rising = "jump" in held and (self.flying or self._body.submerged > 0.85)  # no walking on water
            way += self._head.up * (rising - ("crouch" in held))
        pace = _FLY if self.flying else _SWIM if afloat else _SNEAK if self.crouching else 1.0
        return way * min(speed * pace * (_RUN if "run" in held and not self.crouching else 1.0), 500)

    def _jump(self, held: bool, jump_speed: float, afloat: bool, dt: float) -> None:
        body = self._body
        if self.flying or not dt:
            return
        if body.on_ground and not afloat:
            self._coyote_time = _GRACE
        at_a_bank = (
            body.submerged > 0
            and not body.climbing
            and any(b and not up for b, up in zip(body.blocked, body.up, strict=True))
        )
        if (held or self._jump_buffer > 0) and (self._coyote_time > 0 or at_a_bank):
            body.jump(jump_speed)
            self._jump_buffer = self._coyote_time = 0.0
        self._jump_buffer -= dt
        self._coyote_time -= dt
