"""`Climbing`: how a player gets onto a ladder, moves on it and gets off it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable

from panda3d.core import LVector3d

from voxelecs.components.body import Body

_ON_LADDER = 0.5  # a multiple of the walking speed
_LOOK_AHEAD = 0.1  # seconds of walking, beyond this tick, after which the player must still hold on
_NUDGE = 0.01  # voxels; enough to tell whether something is in the way
_WALKING = frozenset(("forward", "back", "left", "right"))


class Climbing:
    """Chooses the upright part of a player's `walk` on a ladder. The body does the holding on."""

    def __init__(self, body: Body) -> None:
        self._body = body
        # The walking keys held on the ground, until they change. With them the player may walk off a ledge.
        self._from_ground: frozenset[str] = frozenset()

    def steer(self, held: set[str], walk: LVector3d, dt: float) -> LVector3d:
        """Jumping, or walking into the ladder or its wall, climbs. Crouching goes down.

        One who crouches, or has just walked onto the ladder from above, goes down and does not walk off.
        """
        body, up = self._body, LVector3d(*self._body.up)
        if body.on_ground:
            self._from_ground = _WALKING & held
        elif self._from_ground != _WALKING & held or up.dot(LVector3d(*body.velocity)) > 0:
            self._from_ground = frozenset()
        if not body.can_climb:
            return walk
        level = walk - up * walk.dot(up)
        pushing = max(abs(part) * is_blocked for part, is_blocked in zip(level, body.blocked, strict=True))
        is_pushing = pushing > level.length() / 2  # brushing along a ladder does not climb it
        rise = -1 if "crouch" in held else int("jump" in held or is_pushing)
        if body.climbing:
            level *= _ON_LADDER
            if rise < 0 or (not rise and self._from_ground):
                if not self._touches_ladder(level * (_LOOK_AHEAD + dt) - up * _NUDGE):
                    level, rise = LVector3d(), -1
                body.velocity = level + up * up.dot(LVector3d(*body.velocity))  # or a run would carry it off
            elif rise > 0 and is_pushing:
                self._hop_over_lip(level, up)
        return level + up * (rise * body.climb_speed)

    def is_over_ladder(self, walk: LVector3d, dt: float) -> bool:
        """Whether the player's middle is above a ladder's top, and will be after walking on for a tick."""
        body = self._body
        below = LVector3d(*body.position) - LVector3d(*body.up) * (body.step_height + _NUDGE)
        return body.climb_speed > 0 and all(
            self._is_climbable(map(math.floor, point)) for point in (below, below + walk * (2 * dt))
        )

    def _hop_over_lip(self, level: LVector3d, up: LVector3d) -> None:
        """A body steps up only from the ground, so a carpet or a slab at a ladder's top would stop it."""
        body = self._body
        if self._touches_ladder(LVector3d()) or up.dot(LVector3d(*body.velocity)) > _NUDGE:
            return
        (lo, hi), lift, ahead = body.box, up * body.step_height, level.normalized() * _NUDGE
        move = body.world.move_box
        if move(lo, hi, ahead).blocked and not move(lift + lo, lift + hi, ahead).blocked:
            gravity = body.gravity
            pull = math.hypot(*gravity) if isinstance(gravity, tuple) else gravity
            body.jump(min(math.sqrt(2 * pull * body.step_height), 500))

    def _touches_ladder(self, shift: LVector3d) -> bool:
        lo, hi = self._body.box
        spans = (
            range(math.floor(low + step), math.ceil(high + step))
            for low, high, step in zip(lo, hi, shift, strict=True)
        )
        return any(map(self._is_climbable, itertools.product(*spans)))

    def _is_climbable(self, voxel: Iterable[int]) -> bool:
        world = self._body.world
        block = world.peek(*voxel)
        return bool(block and world.blocks.definition(block).climbable)
