"""A `Body` as the list of numbers that a save holds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.components import body_state as state
from voxelecs.components.body import Body

Rows = NDArray[np.float64]

# The save's order, so add only at the end: a shorter list leaves the later settings at their defaults.
_VECTORS = {
    "position": state.POSITION,
    "velocity": state.VELOCITY,
    "walk": state.WALK,
    "gravity": state.GRAVITY,
}
_STATE = [state.PULL, state.UP, state.ON_GROUND]
_ON_A_BODY = 2  # saved for `ON_GROUND`, in place of 1
_SETTINGS: dict[str, tuple[int, type]] = {
    "width": (state.WIDTH, float),
    "height": (state.HEIGHT, float),
    "step_height": (state.STEP_HEIGHT, float),
    "friction": (state.FRICTION, float),
    "air_control": (state.AIR_CONTROL, float),
    "drag": (state.DRAG, float),
    "buoyancy": (state.BUOYANCY, float),
    "bounce": (state.BOUNCE, float),
    "careful": (state.CAREFUL, bool),
    "climb_speed": (state.CLIMB_SPEED, float),
    "solid": (state.SOLID, bool),
    "mass": (state.MASS, float),
    "sensor": (state.SENSOR, bool),
    "max_slope": (state.MAX_SLOPE, float),
}
_COLUMNS = [first + axis for first in _VECTORS.values() for axis in range(3)] + _STATE
_FIRST_SETTING = len(_COLUMNS)
_COLUMNS += [column for column, _ in _SETTINGS.values()]


def rows_of(data: bytes) -> Rows:
    """Bodies' rows, from their bytes."""
    return np.frombuffer(data, np.float64).reshape(-1, state.COLUMNS)


def as_numbers(rows: Rows) -> Iterator[list[float]]:
    """On any thread: what to save of each row."""
    numbers = rows[:, _COLUMNS]
    numbers[rows[:, state.CARRIER] == state.A_BODY, _COLUMNS.index(state.ON_GROUND)] *= _ON_A_BODY
    return map(np.ndarray.tolist, numbers)


def restore(world: Any, numbers: list[float]) -> Body:
    """Raises `ValueError` for a number out of range, which the kernel must never see."""
    if len(numbers) < _FIRST_SETTING:
        raise ValueError(f"a body has at least {_FIRST_SETTING} numbers, not {len(numbers)}")
    options: dict[str, Any] = {name: numbers[3 * i : 3 * i + 3] for i, name in enumerate(_VECTORS)}
    pull, up, on_ground = numbers[_FIRST_SETTING - len(_STATE) : _FIRST_SETTING]
    options["gravity"] = options["gravity"] if any(options["gravity"]) else pull
    for (name, (_, kind)), value in zip(_SETTINGS.items(), numbers[_FIRST_SETTING:], strict=False):
        options[name] = kind(value)
    body = Body(world, **options)
    # Near a planet's edge, deciding again which way is up could put the box into the ground.
    body.storage.row[state.UP] = int(checks.number(up, "up", state.UNDECIDED, 5))
    body.storage.row[state.ON_GROUND] = bool(on_ground)
    if on_ground == _ON_A_BODY:
        body.storage.row[state.CARRIER], body.storage.row[state.HELD] = state.A_BODY, True  # see `Riders`
    return body
