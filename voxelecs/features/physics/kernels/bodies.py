"""Stepping every body of a world in one call. A body is a row of floats; see `body_state`."""

from __future__ import annotations

import math

from numba import types

from voxelecs.components import body_state as state
from voxelecs.features.physics.kernels.body_rows import (
    EDGE,
    ROWS,
    Rows,
    box_at,
    clamped,
    dominant,
    read,
    rebound,
    set_carrier,
    write,
)
from voxelecs.features.physics.kernels.grid import GRID, Grid, along, floor, pick, replaced, sign_of
from voxelecs.features.physics.kernels.ground_link import blocked_axes
from voxelecs.features.physics.kernels.ledges import Moved, is_over_ground, move
from voxelecs.features.physics.kernels.materials import (
    MATERIALS,
    Z_UP,
    Materials,
    ground_under,
    immersion,
    touches_climbable,
)
from voxelecs.features.physics.kernels.sweep import examine
from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.jit.references import by_reference
from voxelecs.jit.vectors import Vector, added, scaled

# How far past a planet's edge a body goes before it turns, so that its up cannot flip back and forth.
_LEAN = 1.0
_STILL = 1e-4  # voxels a second; a slowing body would otherwise creep for ever
# How far above a ladder's top a climber still holds on. Without that grip it could not step onto the ledge.
_ABOVE_LADDER = 0.25
_BRAKE = 30.0  # per second: how fast a ladder stops a fall. From 30 voxels a second that takes one voxel.


@inline
def _wanted_up(rows: Rows, i: int, up: int, radial: bool) -> int:
    gravity = read(rows, i, state.GRAVITY)
    if gravity[0] != 0 or gravity[1] != 0 or gravity[2] != 0:
        return dominant(scaled(gravity, -1.0))
    if not radial:
        return Z_UP if up == state.UNDECIDED or rows[i, state.PULL] > 0 else up
    feet = read(rows, i, state.POSITION)
    if up == state.UNDECIDED:
        return dominant(feet)
    return dominant(added(feet, along(up >> 1, sign_of(up) * (rows[i, state.HEIGHT] + _LEAN))))


@helper
def _turn(grid: Grid, rows: Rows, i: int, old: int, new: int) -> int:
    """Turn a body about its middle, lifting it clear if need be. Without room it stays as it is."""
    width, height = rows[i, state.WIDTH], rows[i, state.HEIGHT]
    was, now = along(old >> 1, sign_of(old)), along(new >> 1, sign_of(new))
    feet = added(read(rows, i, state.POSITION), scaled(added(was, scaled(now, -1.0)), height / 2))
    for attempt in range(25):
        lift = added(scaled(was, attempt % 5 * height / 4), scaled(now, attempt // 5 * height / 4))
        lo, hi = box_at(added(feet, lift), width, height, new)
        if not examine(grid, lo, hi)[2]:
            write(rows, i, state.POSITION, added(feet, lift))
            return new
    return old


@inline
def _is_above_ladder(
    grid: Grid, materials: Materials, rows: Rows, i: int, lo: Vector, hi: Vector, up: int
) -> bool:
    """Whether a body has climbed to just above the top of a ladder."""
    lower = along(up >> 1, -sign_of(up) * _ABOVE_LADDER)
    return bool(rows[i, state.CLIMBING]) and touches_climbable(
        grid, materials, added(lo, lower), added(hi, lower)
    )


@inline
def _holds_on(grid: Grid, rows: Rows, i: int, lo: Vector, hi: Vector, up: int) -> bool:
    """Whether a body is climbing. One that stands at the foot of a ladder is not, until it tries to go up."""
    is_rising = pick(read(rows, i, state.WALK), up >> 1) * sign_of(up) > 0
    step, slope = rows[i, state.STEP_HEIGHT], rows[i, state.MAX_SLOPE]
    return bool(rows[i, state.CAN_CLIMB]) and (
        is_rising or not is_over_ground(grid, lo, hi, up, 0.0, step, slope)
    )


@inline
def _steered(rows: Rows, i: int, up: int, weightless: bool, grip: float, aim: Vector, dt: float) -> Vector:
    """The velocity after it has been drawn towards `aim`, by the liquid and at the rate `grip`."""
    drag = rows[i, state.DRAG] * math.sqrt(rows[i, state.SUBMERGED])  # the root damps bodies that float high
    sideways = math.exp(-(grip + drag) * dt)
    upright = sideways if weightless else math.exp(-drag * dt)
    velocity = read(rows, i, state.VELOCITY)
    for axis in range(3):
        excess = (pick(velocity, axis) - pick(aim, axis)) * (upright if axis == up >> 1 else sideways)
        velocity = replaced(velocity, axis, pick(aim, axis) + (excess if abs(excess) > _STILL else 0.0))
    return velocity


@inline
def _climb_velocity(rows: Rows, i: int, up: int, gravity: Vector, at_top: bool, dt: float) -> float:
    """A climbing body's velocity on its upright axis. Gravity ends a jump, and its grip ends a fall."""
    axis, sign, most = up >> 1, sign_of(up), rows[i, state.CLIMB_SPEED]
    wanted = min(max(pick(read(rows, i, state.WALK), axis) * sign, -most), 0.0 if at_top else most)
    excess = pick(read(rows, i, state.VELOCITY), axis) * sign - wanted
    excess = (
        max(excess - abs(pick(gravity, axis)) * dt, 0.0) if excess > 0 else excess * math.exp(-_BRAKE * dt)
    )
    return (wanted + (excess if abs(excess) > _STILL else 0.0)) * sign + 0.0


@inline
def _kicked(rows: Rows, i: int, velocity: Vector, gravity: Vector, current: Vector, dt: float) -> Vector:
    weight = 1 - rows[i, state.BUOYANCY] * rows[i, state.SUBMERGED]
    if current[2] < 0:  # or a body that floats would rise through a waterfall
        weight = max(weight, 0.0)
    return clamped(added(velocity, scaled(gravity, weight * dt)), state.MAX_SPEED)


@helper
def _deflected(rows: Rows, i: int, velocity: Vector, moved: Moved, up: int, dt: float) -> tuple[Vector, int]:
    """The velocity after running into smooth ground, and the axes on which it has yet to be stopped."""
    normal = moved.normal
    speed = max(-velocity[0] * normal[0] - velocity[1] * normal[1] - velocity[2] * normal[2], 0.0)
    extra = rebound(rows, i, dominant(normal) >> 1, speed)
    if extra:
        velocity, stopped = added(velocity, scaled(normal, speed + extra)), moved.blocked & ~(1 << (up >> 1))
    else:
        velocity, stopped = added(velocity, scaled(moved.change, 1 / dt)), moved.blocked
    return clamped(velocity, state.MAX_SPEED), stopped


@inline
def _step(grid: Grid, materials: Materials, rows: Rows, i: int, radial: bool, flow: float, dt: float) -> None:
    up = floor(rows[i, state.UP])
    wanted = _wanted_up(rows, i, up, radial)
    up = wanted if up in (state.UNDECIDED, wanted) else _turn(grid, rows, i, up, wanted)
    rows[i, state.UP] = up
    feet = read(rows, i, state.POSITION)
    write(rows, i, state.PREVIOUS, feet)
    lo, hi = box_at(feet, rows[i, state.WIDTH], rows[i, state.HEIGHT], up)
    lo, hi, _, missing = examine(grid, lo, hi)
    rows[i, state.WAITING] = missing or rows[i, state.HELD] != 0
    if rows[i, state.WAITING]:
        return

    gravity = added(read(rows, i, state.GRAVITY), along(up >> 1, -sign_of(up) * rows[i, state.PULL]))
    weightless = gravity[0] == 0 and gravity[1] == 0 and gravity[2] == 0
    may_climb = materials.any_climbable and rows[i, state.CLIMB_SPEED] > 0
    on_ladder = may_climb and touches_climbable(grid, materials, lo, hi)
    at_top = may_climb and not on_ladder and _is_above_ladder(grid, materials, rows, i, lo, hi, up)
    rows[i, state.CAN_CLIMB] = on_ladder or at_top
    climbing = not weightless and _holds_on(grid, rows, i, lo, hi, up)
    aim, step, slope = read(rows, i, state.WALK), rows[i, state.STEP_HEIGHT], rows[i, state.MAX_SLOPE]
    grip = rows[i, state.FRICTION if rows[i, state.ON_GROUND] or climbing else state.AIR_CONTROL]
    if materials.any_special_ground and rows[i, state.ON_GROUND]:
        friction, speed = ground_under(grid, materials, lo, hi, up, step, slope)
        grip, aim = grip * friction, replaced(scaled(aim, speed), up >> 1, pick(aim, up >> 1))
    current = (0.0, 0.0, 0.0)
    if flow > 0 and rows[i, state.SUBMERGED] > 0 and rows[i, state.DRAG] > 0 and not climbing:
        current = scaled(immersion(grid, materials, lo, hi, up, True)[1], flow)
    aim = added(added(aim, current), read(rows, i, state.CARRY))
    velocity = _steered(rows, i, up, weightless, grip, aim, dt)
    if climbing:
        velocity = replaced(velocity, up >> 1, _climb_velocity(rows, i, up, gravity, at_top, dt))
        gravity = (0.0, 0.0, 0.0)
    velocity = _kicked(rows, i, velocity, gravity, current, dt / 2)
    motion = scaled(velocity, dt)
    falling = pick(motion, up >> 1) * sign_of(up) < 0
    was_on_ground = rows[i, state.ON_GROUND] != 0
    standing, over_deck = (
        was_on_ground and rows[i, state.CARRIER] != state.LAND,
        rows[i, state.OVER_DECK] != 0,
    )
    wary = rows[i, state.CAREFUL] != 0 and falling and (was_on_ground or not weightless)
    wary = wary and not over_deck and is_over_ground(grid, lo, hi, up, step, step, slope)
    was_airborne = rows[i, state.AIRBORNE] != 0 and not was_on_ground
    rows[i, state.AIRBORNE] = was_airborne or not (wary or over_deck or (standing and falling))
    moved = move(grid, lo, hi, motion, step, up, standing, step if wary else -1.0, slope)
    offset, blocked, at_ledge, stopped = moved.offset, moved.blocked, moved.at_ledge, moved.blocked

    # The second half step of gravity uses the buoyancy at the new position. Otherwise a floating body would
    # bob ever higher.
    rows[i, state.SUBMERGED] = immersion(grid, materials, added(lo, offset), added(hi, offset), up, False)[0]
    velocity = _kicked(rows, i, velocity, gravity, current, dt / 2)
    if moved.normal != (0.0, 0.0, 0.0):
        velocity, stopped = _deflected(rows, i, velocity, moved, up, dt)
    for axis in range(3):
        if at_ledge >> axis & 1:
            velocity = replaced(velocity, axis, 0.0)
        elif stopped >> axis & 1:
            velocity = replaced(velocity, axis, rebound(rows, i, axis, -pick(velocity, axis)))
    write(rows, i, state.POSITION, clamped(added(feet, offset), EDGE))
    write(rows, i, state.VELOCITY, velocity)
    rows[i, state.BLOCKED] = blocked_axes(blocked)
    rows[i, state.ON_GROUND] = falling and blocked >> (up >> 1) & 1 == 1
    rows[i, state.CLIMBING] = climbing and not rows[i, state.ON_GROUND]
    if rows[i, state.ON_GROUND] or rows[i, state.SUBMERGED] > 0 or climbing or weightless:
        set_carrier(rows, i, state.LAND, (0.0, 0.0, 0.0))


@entry(
    GRID,
    MATERIALS,
    ROWS,
    types.boolean,
    types.float64,
    types.float64,
    types.int64,
    nogil=False,
)
def step_bodies(
    grid: Grid, materials: Materials, rows: Rows, radial: bool, flow: float, dt: float, steps: int
) -> None:
    """Advance every row by `steps` steps of `dt` seconds.

    `radial` makes the world's down its centre. `flow` is the speed at which currents carry a body.
    """
    world, blocks = by_reference(grid), by_reference(materials)
    for i in range(len(rows)):
        for _ in range(steps):
            _step(world, blocks, rows, i, radial, flow, dt)
