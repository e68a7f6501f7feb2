"""Turning a body and a navigator's settings into the arguments of a search."""

from __future__ import annotations

import math
from typing import Any

from voxelecs import Blocks, Body, Navigator
from voxelecs.checks import Point
from voxelecs.components import body_state as state
from voxelecs.features.physics.filters import Filters
from voxelecs.features.physics.kernels.agent import Limits, slope_of
from voxelecs.features.physics.kernels.materials import Z_UP
from voxelecs.features.physics.kernels.routes import HEADROOM
from voxelecs.features.physics.tasks import PathRequest

_MAX_CACHED = 64  # combinations of doors and costs
_MAX_JUMP_HEIGHT, _MAX_GAP = 16.0, 16  # these bound the work for one place, when gravity is low


def gravity_of(body: Body) -> float:
    """Its gravity along -z; 0 if it has none, or it pulls another way."""
    row = body.storage.row
    x, y, z = row[state.GRAVITY : state.GRAVITY + 3].tolist()
    is_upright = not x and not y and row.item(state.UP) in (state.UNDECIDED, Z_UP)
    return max(float(row.item(state.PULL) - z), 0.0) if is_upright else 0.0


def swims(body: Body, navigator: Navigator) -> bool:
    return body.buoyancy >= 1 if navigator.swim is None else navigator.swim


def limits_of(body: Body, navigator: Navigator) -> Limits:
    """The body must have a `gravity_of`."""
    gravity, step, careful = gravity_of(body), body.step_height, body.careful
    jump_height = min(max(navigator.jump_speed**2 / (2 * gravity) - HEADROOM, 0.0), _MAX_JUMP_HEIGHT)
    reach = navigator.speed * 2 * math.sqrt(2 * jump_height / gravity)
    return Limits(
        body.width,
        body.height,
        step,
        max(step, jump_height),
        0 if careful else int(min(reach, _MAX_GAP)),
        min(navigator.drop, step) if careful else navigator.drop,
        diagonal=True,
        swim=swims(body, navigator),
        climb=body.climb_speed > 0,
        within=navigator.within,
        slope=slope_of(body.max_slope),
        speed=navigator.speed,
        gravity=gravity,
        jump_height=jump_height,
        careful=careful,
    )


class Requests:
    """Makes requests, and remembers the ids that the names in them stand for."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks, self._filters, self._revision = blocks, Filters(blocks), blocks.revision
        self._known: dict[Any, tuple[dict[int, float], dict[int, int]]] = {}

    def by_id(self, navigator: Navigator) -> tuple[dict[int, float], dict[int, int]]:
        """Its costs and its doors, which the caller must not change. Raises if it names an unknown block."""
        if self._revision != self._blocks.revision or len(self._known) > _MAX_CACHED:
            self._revision, self._known = self._blocks.revision, {}
        key = navigator.doors, *(navigator.costs or {}).items()
        if key not in self._known:
            self._known[key] = self._filters.costs(navigator.costs), self._filters.doors(navigator.doors)
        return self._known[key]

    def make(self, body: Body, navigator: Navigator, start: Point) -> PathRequest:
        assert navigator.goal is not None
        x, y, z = map(int, navigator.goal)
        limits, has_smooth = limits_of(body, navigator), self._blocks.catalog.builder.has_smooth
        return PathRequest(limits, *self.by_id(navigator), start, (x, y, z), navigator.limit, (), has_smooth)
