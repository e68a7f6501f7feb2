"""Reading and writing a body's row in a kernel. `body_state` names its columns."""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.components import body_state as state
from voxelecs.features.physics.kernels.grid import floor, pick, replaced, sign_of
from voxelecs.features.physics.kernels.materials import Z_UP
from voxelecs.jit.decorators import inline
from voxelecs.jit.vectors import Vector, added, minus

Rows = NDArray[np.float64]
ROWS = types.float64[:, ::1]

EDGE = 2.0**30 - 256  # a body stops here, so that its box and its eye are still valid coordinates
_LEAST_BOUNCE = 1.0  # voxels a second; anything slower comes to rest
_LEAST_JUMP = 1e-6  # voxels a second; anything slower is rounding


@inline
def read(rows: Rows, i: int, column: int) -> Vector:
    return rows[i, column], rows[i, column + 1], rows[i, column + 2]


@inline
def write(rows: Rows, i: int, column: int, value: Vector) -> None:
    rows[i, column], rows[i, column + 1], rows[i, column + 2] = value


@inline
def lesser(a: float, b: float) -> float:
    """`min` in one instruction. numba's own takes several, to deal with NaN."""
    return a if a < b else b


@inline
def greater(a: float, b: float) -> float:
    return a if a > b else b


@inline
def clamped(value: Vector, most: float) -> Vector:
    return min(max(value[0], -most), most), min(max(value[1], -most), most), min(max(value[2], -most), most)


@inline
def lower(a: Vector, b: Vector) -> Vector:
    return lesser(a[0], b[0]), lesser(a[1], b[1]), lesser(a[2], b[2])


@inline
def upper(a: Vector, b: Vector) -> Vector:
    return greater(a[0], b[0]), greater(a[1], b[1]), greater(a[2], b[2])


@inline
def dominant(vector: Vector) -> int:
    """The direction along an axis that is nearest to a vector, numbered as faces are."""
    x, y, z = abs(vector[0]), abs(vector[1]), abs(vector[2])
    axis = 2 if z >= max(x, y) else int(y > x)
    return 2 * axis + int(pick(vector, axis) < 0)


@inline
def box_at(feet: Vector, width: float, height: float, up: int) -> tuple[Vector, Vector]:
    half, axis = width / 2, up >> 1
    sole, crown = pick(feet, axis), pick(feet, axis) + sign_of(up) * height
    lo, hi = added(feet, (-half, -half, -half)), added(feet, (half, half, half))
    return replaced(lo, axis, min(sole, crown)), replaced(hi, axis, max(sole, crown))


@inline
def up_of(rows: Rows, i: int) -> int:
    return Z_UP if rows[i, state.UP] == state.UNDECIDED else floor(rows[i, state.UP])


@inline
def box_of(rows: Rows, i: int, column: int) -> tuple[Vector, Vector]:
    """A body's box at its `POSITION`, or at its `PREVIOUS` one."""
    return box_at(read(rows, i, column), rows[i, state.WIDTH], rows[i, state.HEIGHT], up_of(rows, i))


@inline
def motion_of(rows: Rows, i: int) -> Vector:
    """How far its last step took it."""
    return minus(read(rows, i, state.POSITION), read(rows, i, state.PREVIOUS))


@inline
def is_wary(rows: Rows, i: int) -> bool:
    """Whether a body is careful, and has not jumped."""
    up = up_of(rows, i)
    rise = (rows[i, state.VELOCITY + (up >> 1)] - rows[i, state.CARRY + (up >> 1)]) * sign_of(up)
    return bool(rows[i, state.CAREFUL] != 0 and rise <= _LEAST_JUMP)


@inline
def rebound(rows: Rows, i: int, axis: int, change: float) -> float:
    """The velocity that a body's bounce adds to a `change` that a collision has made on an axis."""
    if rows[i, state.CAREFUL] and not rows[i, state.AIRBORNE] and axis == up_of(rows, i) >> 1:
        return 0.0  # a bounce after a step down would carry it over the next ledge
    extra = change * rows[i, state.BOUNCE]
    return extra if abs(extra) > _LEAST_BOUNCE else 0.0


@inline
def set_carrier(rows: Rows, i: int, carrier: int, velocity: Vector) -> None:
    rows[i, state.CARRIER] = carrier
    write(rows, i, state.CARRY, velocity)


@inline
def mark_blocked(rows: Rows, i: int, axis: int) -> None:
    rows[i, state.BLOCKED] = floor(rows[i, state.BLOCKED]) | 1 << axis
