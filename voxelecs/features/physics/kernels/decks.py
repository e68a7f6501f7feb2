"""Bodies on a moving world, here called the ship. The bodies' own world is the land.

A body stays in the land's frame. Before a step, one that stands on deck takes on the deck's velocity under
its feet. After the step, its motion is seen from the ship and swept again, against the ship's blocks. There
its box is square to the ship's axes, so it keeps the same distance from a wall however the ship turns.
"""

from __future__ import annotations

from numba import types

from voxelecs.components import body_state as state
from voxelecs.features.physics.kernels.body_rows import (
    EDGE,
    ROWS,
    Rows,
    box_at,
    box_of,
    clamped,
    dominant,
    is_wary,
    lower,
    mark_blocked,
    read,
    rebound,
    set_carrier,
    up_of,
    upper,
    write,
)
from voxelecs.features.physics.kernels.grid import GRID, Grid, along, pick, replaced, sign_of
from voxelecs.features.physics.kernels.ground_link import blocked_axes
from voxelecs.features.physics.kernels.ledges import has_foothold, is_over_ground, move
from voxelecs.features.physics.kernels.sweep import examine
from voxelecs.jit.decorators import entry, helper, inline, stage
from voxelecs.jit.references import by_reference
from voxelecs.jit.vectors import Vector, added, minus, scaled

# The rows of a (7, 3) pose: the ship's axes and its origin on land, and the land's axes on the ship.
TO_LAND, ORIGIN, TO_SHIP = 0, 3, 4
LARGEST = 128  # a body that is longer, in the ship's voxels, passes through: a sweep would take too long
# Voxels of the land in one step. Only a distant body, seen from a ship that spins, seems to go farther.
_LONGEST_MOTION = 256.0
_NEGLIGIBLE = 1e-9  # voxels; a motion this small is rounding from the change of frame


@inline
def _turned(pose: Rows, way: int, vector: Vector) -> Vector:
    x, y = scaled(read(pose, way, 0), vector[0]), scaled(read(pose, way + 1, 0), vector[1])
    return added(added(x, y), scaled(read(pose, way + 2, 0), vector[2]))


@inline
def _square(vector: Vector) -> float:
    return vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2]


@inline
def _on_ship(pose: Rows, point: Vector) -> Vector:
    return _turned(pose, TO_SHIP, minus(point, read(pose, ORIGIN, 0)))


@inline
def _on_land(pose: Rows, point: Vector) -> Vector:
    return added(_turned(pose, TO_LAND, point), read(pose, ORIGIN, 0))


@inline
def _deck_velocity(before: Rows, after: Rows, point: Vector, dt: float) -> Vector:
    """The velocity on land of a point of the ship."""
    return clamped(scaled(minus(_on_land(after, point), _on_land(before, point)), 1 / dt), state.MAX_SPEED)


@inline
def _is_near(ship: Grid, rows: Rows, i: int, start: Vector, end: Vector, scale: float) -> bool:
    """Whether a body whose feet go from `start` to `end`, on the ship, can meet it."""
    size = max(rows[i, state.WIDTH], rows[i, state.HEIGHT]) / scale
    reach = size + rows[i, state.STEP_HEIGHT] / scale + 1
    lo, hi, is_near = lower(start, end), upper(start, end), size <= LARGEST
    for axis in range(3):
        least, most = pick(lo, axis), pick(hi, axis)
        is_near &= least - reach < pick(ship.hi, axis) and most + reach > pick(ship.lo, axis)
        is_near &= (most - least) * scale <= _LONGEST_MOTION
    return bool(is_near)


@inline
def _up_on_ship(pose: Rows, up: int) -> int:
    return dominant(_turned(pose, TO_SHIP, along(up >> 1, sign_of(up))))


@helper
def _box_on_ship(
    ship: Grid, rows: Rows, i: int, feet: Vector, up: int, scale: float
) -> tuple[Vector, Vector, bool, bool]:
    lo, hi = box_at(feet, rows[i, state.WIDTH] / scale, rows[i, state.HEIGHT] / scale, up)
    return examine(ship, lo, hi)


@inline
def _as_if_level(pose: Rows, vector: Vector, up: int, scale: float) -> Vector:
    """A vector from the land, as the ship would see it if it did not tilt. Gravity then slides nobody."""
    deck_up, rise = _up_on_ship(pose, up), pick(vector, up >> 1) * sign_of(up)
    level = _turned(pose, TO_SHIP, replaced(vector, up >> 1, 0.0))
    return replaced(level, deck_up >> 1, rise * sign_of(deck_up) / scale)


@inline
def _stop(rows: Rows, i: int, pose: Rows, deck: Vector, blocked: int, at_ledge: int, scale: float) -> None:
    """End a body's velocity, relative to the deck's, on those of the ship's axes on which it was stopped."""
    up, relative = up_of(rows, i), minus(read(rows, i, state.VELOCITY), deck)
    on_ship, upright = _as_if_level(pose, relative, up, scale), _up_on_ship(pose, up) >> 1
    for axis in range(3):
        if (blocked | at_ledge) >> axis & 1:
            way = scaled(read(pose, TO_LAND + axis, 0), 1 / scale)
            side = dominant(way)
            way = along(side >> 1, sign_of(side)) if axis == upright else replaced(way, up >> 1, 0.0)
            change = -pick(on_ship, axis) * scale
            if blocked >> axis & 1:
                change += rebound(rows, i, side >> 1, change)
                mark_blocked(rows, i, side >> 1)
            relative = added(relative, scaled(way, change))
    write(rows, i, state.VELOCITY, clamped(added(relative, deck), state.MAX_SPEED))


@stage
def _shift_on_land(land: Grid, rows: Rows, i: int, shift: Vector, wary: bool) -> None:
    (lo, hi), up, drop = box_of(rows, i, state.POSITION), up_of(rows, i), rows[i, state.STEP_HEIGHT]
    lo, hi, _, _ = examine(land, lo, hi)
    offset = move(
        land, lo, hi, shift, 0.0, up, False, drop if wary else -1.0, rows[i, state.MAX_SLOPE]
    ).offset
    write(rows, i, state.POSITION, clamped(added(read(rows, i, state.POSITION), offset), EDGE))


@entry(GRID, ROWS, ROWS, ROWS, types.float64, types.int64, types.float64, nogil=False)
def carry_riders(
    ship_grid: Grid, rows: Rows, before: Rows, after: Rows, scale: float, number: int, dt: float
) -> None:
    """Before a step in which a ship goes from one pose to another: set `CARRY` and `OVER_DECK`.

    `scale` is the length of the ship's voxel in the land's, and `number` its number in `CARRIER`.
    """
    ship = by_reference(ship_grid)
    for i in range(len(rows)):
        feet = _on_ship(before, read(rows, i, state.POSITION))
        if rows[i, state.CARRIER] == number and rows[i, state.ON_GROUND]:
            deck = _deck_velocity(before, after, feet, dt)
            velocity = read(rows, i, state.VELOCITY)
            relative = minus(velocity, read(rows, i, state.CARRY))
            # A body that lands during a jolt does not share it, and must not be flung when the jolt ends.
            if _square(relative) <= _square(minus(velocity, deck)):
                write(rows, i, state.VELOCITY, clamped(added(relative, deck), state.MAX_SPEED))
            write(rows, i, state.CARRY, deck)
            rows[i, state.OVER_DECK] = number
        elif rows[i, state.CAREFUL] and _is_near(ship, rows, i, feet, feet, scale):
            up = _up_on_ship(before, up_of(rows, i))
            lo, hi, _, _ = _box_on_ship(ship, rows, i, feet, up, scale)
            step = rows[i, state.STEP_HEIGHT] / scale
            if is_over_ground(ship, lo, hi, up, step, step, rows[i, state.MAX_SLOPE]):
                rows[i, state.OVER_DECK] = number


@entry(
    GRID, GRID, ROWS, ROWS, types.boolean, ROWS, ROWS, types.float64, types.int64, types.float64, nogil=False
)
def meet_ship(
    land_grid: Grid,
    ship_grid: Grid,
    rows: Rows,
    starts: Rows,
    pushed: bool,
    before: Rows,
    after: Rows,
    scale: float,
    number: int,
    dt: float,
) -> None:
    """Correct the bodies' motion from `starts` for the ship's blocks. Where they disagree, the land's win.

    That motion is the step or, with `pushed`, what solid bodies then did to each other.
    """
    land, ship = by_reference(land_grid), by_reference(ship_grid)
    for i in range(len(rows)):
        feet, up = read(rows, i, state.POSITION), up_of(rows, i)
        start, end = _on_ship(after if pushed else before, read(starts, i, 0)), _on_ship(after, feet)
        if (
            rows[i, state.WAITING]
            or (pushed and start == end)
            or not _is_near(ship, rows, i, start, end, scale)
        ):
            continue
        motion, deck_up = minus(end, start), _up_on_ship(after, up)
        if rows[i, state.OVER_DECK] == number:
            motion = _as_if_level(after, _turned(after, TO_LAND, motion), up, scale)
        lo, hi, _, missing = _box_on_ship(ship, rows, i, start, deck_up, scale)
        step, is_ashore, wary = rows[i, state.STEP_HEIGHT], False, is_wary(rows, i)
        slope = rows[i, state.MAX_SLOPE]
        if wary:
            low, high = box_of(rows, i, state.POSITION)
            is_ashore = has_foothold(land, low, high, up, step, step, slope)
            wary = is_over_ground(ship, lo, hi, deck_up, step / scale, step / scale, slope)
        offset, blocked, at_ledge = (0.0, 0.0, 0.0), 7, 0
        if not missing:
            drop, standing = step / scale if wary and not is_ashore else -1.0, rows[i, state.ON_GROUND] != 0
            climb = 0.0 if pushed else step / scale
            offset, blocked, at_ledge, _, _ = move(
                ship, lo, hi, motion, climb, deck_up, standing, drop, slope
            )
            blocked = blocked_axes(blocked)
        shift = _turned(after, TO_LAND, minus(added(start, offset), end))
        if max(abs(shift[0]), max(abs(shift[1]), abs(shift[2]))) > _NEGLIGIBLE:
            _shift_on_land(land, rows, i, shift, is_ashore and not wary)
        if blocked | at_ledge:
            deck = _deck_velocity(before, after, start, dt)
            _stop(rows, i, after, deck, blocked, at_ledge, scale)
            if blocked >> (deck_up >> 1) & 1 and pick(motion, deck_up >> 1) * sign_of(deck_up) < -_NEGLIGIBLE:
                rows[i, state.ON_GROUND], rows[i, state.CLIMBING] = True, False
                set_carrier(rows, i, number, deck)
        rows[i, state.WAITING] = missing
