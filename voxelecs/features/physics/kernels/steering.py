"""Steering every navigator's body along its route, in one call before each step of the bodies.

It sets a body's velocity, and `walk` to match, so that the body keeps exactly to the line between two
waypoints. That is what lets it pass wherever `moves` says that its box fits.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_LIQUID, IS_SOLID, SMOOTH
from voxelecs.components import body_state as state
from voxelecs.features.physics.kernels import routes
from voxelecs.features.physics.kernels.agent import ceil, is_wet, voxels_around
from voxelecs.features.physics.kernels.grid import GRID, Grid, block_at, floor
from voxelecs.features.physics.kernels.materials import MATERIALS, Z_UP, Materials, ground_under
from voxelecs.features.physics.kernels.routes import (
    FLOATS,
    HANGS,
    HEADROOM,
    IN_LIQUID,
    JUMPS,
    LEAPS,
    MAY_HOP,
    ON_LADDER,
    ON_SLOPE,
    OPENS,
    SWIMS,
)
from voxelecs.features.physics.kernels.sweep import TOUCH
from voxelecs.jit.bits import floats_at
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.references import by_reference
from voxelecs.jit.vectors import Vector

Row = NDArray[np.float64]

PROGRESS = np.dtype(
    [
        ("entity", np.int64),
        ("row", np.int64),  # of its body
        ("address", np.int64),  # of the route, which its owner keeps alive
        ("length", np.int64),  # the waypoints to follow; with 0 the body is left alone
        ("next", np.int64),  # the waypoint that it is heading for, from 1 to `length`
        ("checked", np.int64),  # the last waypoint whose move was checked against the world
        ("ground_checksum", np.int64),  # the address of the kernel with which the route was planned, or 0
        ("scratch", np.float64, (1,)),  # for that kernel
        ("events", np.int64),
        ("pace", np.float64),  # its speed on the level
        ("nearest", np.float64),  # the least distance to the next waypoint so far
        ("stalled", np.float64),  # the seconds since that fell
        ("x", np.float64),  # the position before the last step, and the velocity that it was given
        ("y", np.float64),
        ("vx", np.float64),
        ("vy", np.float64),
        ("walk_x", np.float64),  # the `walk` that it was given, to tell that from one that the game has set
        ("walk_y", np.float64),
        ("dodging", np.float64),  # the seconds for which it still counts as going round a body
        ("is_tracked", np.bool_),  # whether x, y, vx and vy are set
        ("is_final", np.bool_),  # whether the route ends at the goal
        ("has_begun", np.bool_),  # the move to the next waypoint
        ("has_jumped", np.bool_),
        ("is_closing", np.bool_),  # whether the last step was to end over the waypoint
    ],
    align=True,
)

# Bits of `events`. After the last two, `length` is 0.
ARRIVED, AT_DOOR, WAY_CHANGED, PUSHED, STUCK = 1, 2, 4, 8, 16

_CHECK_EVERY = 3  # steps, for the moves after the present one
_PATIENCE = 1.0  # seconds without getting nearer to a waypoint
_HOP_AFTER = 0.2  # and those after which it hops, where it may
_PUSH = 1.5  # voxels a second: a larger change of velocity did not come from the ground or a current
_SOLID_PUSH = 4.0  # the same for a solid body, which others bump into
_DODGE_TIME = 0.5  # seconds after it last touched a body in which it may pass waypoints at a distance
_OFF_COURSE = 0.75  # voxels from the line of a move
_JOSTLED = 0.25  # how far others may have moved a body off a waypoint that still counts as reached
_UNEVEN = 0.1  # how far above or below a waypoint on smooth ground a body may be
_LEAST_GRIP = 2.0  # per second; a body on ice still gets going
_AIR_GRIP = 14.0
_LIQUID_SPEED = 0.6  # of the speed on land
_SURFACE = 0.8  # of the room in its voxel: how high a low body swims
_SINKING = 2.0  # voxels a second, for a body that wades although it would float
_CLEARANCE = HEADROOM - 0.005  # how far a jump rises above its ledge
_NOT_PLAIN = JUMPS | LEAPS | OPENS | HANGS | IN_LIQUID | ON_LADDER


class Waypoint(NamedTuple):
    place: Vector
    peak: float
    move: int
    speed: float
    checksum: float


@inline
def _waypoint(progress: Any, index: int) -> Waypoint:
    route, i = floats_at(progress.address), index * routes.COLUMNS
    place = route[i + routes.X], route[i + routes.Y], route[i + routes.Z]
    move = floor(route[i + routes.MOVE])
    return Waypoint(place, route[i + routes.PEAK], move, route[i + routes.SPEED], route[i + routes.CHECKSUM])


@inline
def _feet(body: Row) -> Vector:
    return body[state.POSITION], body[state.POSITION + 1], body[state.POSITION + 2]


@inline
def _length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@stage
def _is_unchanged(grid: Grid, materials: Materials, progress: Any, body: Row, index: int) -> bool:
    """Whether the blocks around the move to a waypoint are as the search saw them."""
    before, after = _waypoint(progress, index - 1), _waypoint(progress, index)
    top = after.peak + body[state.HEIGHT]
    first, last = voxels_around(grid, before.place, after.place, body[state.WIDTH], top)
    # Doors count as they are, so the table of their open states is not read.
    now = routes.checksum(grid, materials.climbable, grid.shape, first, last, after.move & ~OPENS)
    now += routes.ground_checksum(grid, progress.ground_checksum, first, last, progress.scratch)
    return now == after.checksum


@stage
def _touches_liquid(grid: Grid, body: Row) -> bool:
    feet = _feet(body)
    first, last = voxels_around(grid, feet, feet, body[state.WIDTH], feet[2] + body[state.HEIGHT])
    for x in range(first[0], last[0] + 1):
        for y in range(first[1], last[1] + 1):
            for z in range(floor(feet[2] + TOUCH), last[2] + 1):
                if is_wet(grid, max(block_at(grid, x, y, z), 0)):
                    return True
    return False


@inline
def _was_pushed(progress: Any, body: Row, dt: float) -> bool:
    """Whether something else has set its position, or given it speed in a direction of its own."""
    x, y, _ = _feet(body)
    vx, vy = body[state.VELOCITY], body[state.VELOCITY + 1]
    moved = _length(x - progress.x - progress.vx * dt, y - progress.y - progress.vy * dt)
    speed, has_bounced = _length(vx, vy), body[state.BOUNCE] > 0 and floor(body[state.BLOCKED]) & 3 != 0
    is_on_ground = _waypoint(progress, progress.next - int(not progress.has_begun)).move & ON_SLOPE != 0
    has_bounced |= is_on_ground and floor(body[state.BLOCKED]) & 3 != 0  # a steep slope turns a fall aside
    least = _SOLID_PUSH if body[state.SOLID] else _PUSH
    gained = speed * speed - vx * progress.vx - vy * progress.vy > least * speed and not has_bounced
    return bool(progress.is_tracked and (moved > 1 or gained))


@stage
def _has_reached(progress: Any, body: Row, is_held: bool, dt: float) -> bool:
    before, here, (x, y, z) = (
        _waypoint(progress, progress.next - 1),
        _waypoint(progress, progress.next),
        _feet(body),
    )
    distance, above = _length(here.place[0] - x, here.place[1] - y), z - here.place[2]
    is_over = distance <= TOUCH or (progress.is_closing and distance < _JOSTLED)
    is_level = is_held and abs(above) < (_UNEVEN + 2 * distance if here.move & ON_SLOPE else 2 * TOUCH)
    if progress.next + 1 < progress.length:
        after = _waypoint(progress, progress.next + 1)
        ax, ay = here.place[0] - before.place[0], here.place[1] - before.place[1]
        bx, by = after.place[0] - here.place[0], after.place[1] - here.place[1]
        is_straight_on = ax == bx and ay == by and not after.move & (LEAPS | OPENS)
        if is_straight_on and not here.move & JUMPS:  # it need not make a short last step
            is_over |= distance < progress.pace * dt
        is_level |= here.move & after.move & FLOATS != 0 and 0 <= above < 1
        if progress.dodging > 0 and not (here.move | after.move) & (LEAPS | OPENS):  # a body may be on it
            is_over |= distance < 1.2 and (here.place[0] - x) * ax + (here.place[1] - y) * ay < 0.3
        # Down stairs it need not wait to land, unless it is so low that it could land on top of its way.
        is_tall = body[state.HEIGHT] > body[state.STEP_HEIGHT] + 0.65
        is_level |= is_tall and 0 <= above <= 0.6 and not (here.move | after.move) & _NOT_PLAIN
    return bool(is_over and is_level)


@inline
def _is_stuck(progress: Any, body: Row, is_held: bool, dt: float) -> bool:
    start, end, (x, y, z) = (
        _waypoint(progress, progress.next - 1).place,
        _waypoint(progress, progress.next),
        _feet(body),
    )
    dx, dy, dz = end.place[0] - x, end.place[1] - y, end.place[2] - z
    distance = _length(dx, dy) + abs(dz)
    if distance < progress.nearest - min(end.speed / 16, 0.1):
        progress.nearest, progress.stalled = distance, 0.0
    progress.stalled += dt if is_held else dt / 2
    detour = _length(dx, dy) + _length(start[0] - x, start[1] - y)
    is_aside = detour > _length(end.place[0] - start[0], end.place[1] - start[1]) + 2 * _OFF_COURSE
    return bool(
        progress.stalled > _PATIENCE or (is_held and (is_aside or z < min(start[2], end.place[2]) - 1.5))
    )


@stage
def _is_open_ground(grid: Grid, progress: Any, body: Row, dx: float, dy: float) -> bool:
    """Whether no block is in the way of a short step, and one is under the middle of the body after it.

    It looks from where the last step began, since that step may have slid off the block that stopped it.
    """
    x, y, z = _feet(body)
    first, last = voxels_around(
        grid,
        (progress.x + dx, progress.y + dy, z),
        (x + dx, y + dy, z),
        body[state.WIDTH],
        z + body[state.HEIGHT],
    )
    level = ceil(z - TOUCH)
    for i in range(first[0], last[0] + 1):
        for j in range(first[1], last[1] + 1):
            for k in range(level, last[2] + 1):
                block = block_at(grid, i, j, k)
                if block < 0 or grid.flags[block] & (IS_SOLID | IS_LIQUID):
                    return False
    i, j = floor(x + dx), floor(y + dy)
    if grid.flags[max(block_at(grid, i, j, level - 1), 0)] & IS_SOLID:
        return True
    return bool(grid.surface[max(block_at(grid, i, j, level - 2), 0)] & SMOOTH)  # it may bulge that far


@inline
def _dodged(grid: Grid, progress: Any, body: Row, dx: float, dy: float) -> tuple[float, float]:
    """A step that goes round the solid body in its way, by the right if it can; or else the step as it is.

    Two bodies that meet head on both keep right, and so pass. The step still leans on the other body, so
    that the next one learns whether that is still there.
    """
    blocked, stride = floor(body[state.BLOCKED]), _length(dx, dy)
    on_x = blocked & 1 != 0 and (blocked & 2 == 0 or abs(dx) > abs(dy))
    ex, ey = (np.sign(dx), 0.0) if on_x else (0.0, np.sign(dy))
    if (ex == 0 and ey == 0) or not _is_open_ground(grid, progress, body, ex / 16, ey / 16):
        return dx, dy
    for side in range(1, -2, -2):
        if _is_open_ground(grid, progress, body, side * ey / 4, -side * ex / 4):
            progress.dodging = _DODGE_TIME
            return stride * (0.28 * ex + 0.96 * side * ey), stride * (0.28 * ey - 0.96 * side * ex)
    return dx, dy


@stage
def _steer_level(
    grid: Grid, materials: Materials, progress: Any, body: Row, start: Vector, end: Waypoint, dt: float
) -> None:
    """Head for a waypoint. Getting back onto the line from `start` comes first."""
    (x, y, z), half = _feet(body), body[state.WIDTH] / 2
    grip, ground_speed = body[state.FRICTION] if body[state.ON_GROUND] else _AIR_GRIP, 1.0
    if materials.any_special_ground and body[state.ON_GROUND]:
        lo, hi = (x - half, y - half, z), (x + half, y + half, z + body[state.HEIGHT])
        step, slope = body[state.STEP_HEIGHT], body[state.MAX_SLOPE]
        friction, ground_speed = ground_under(grid, materials, lo, hi, Z_UP, step, slope)
        grip *= friction
    actual = _length(body[state.VELOCITY], body[state.VELOCITY + 1])
    # A careful body refuses a stride that would overshoot a narrow step, and must try a shorter one.
    if floor(body[state.BLOCKED]) & 3 or (body[state.CAREFUL] and actual == 0):
        progress.pace = min(progress.pace, actual)
    most = end.speed * ground_speed * (_LIQUID_SPEED if body[state.SUBMERGED] > 0 else 1.0)
    progress.pace = min(progress.pace + max(grip, _LEAST_GRIP) * end.speed * dt, most)
    if end.move & LEAPS and progress.has_jumped and body[state.VELOCITY + 2] != 0:
        progress.pace = end.speed
    dx, dy, stride = end.place[0] - x, end.place[1] - y, progress.pace * dt
    progress.is_closing = _length(dx, dy) <= stride
    if not progress.is_closing:
        ex, ey = end.place[0] - start[0], end.place[1] - start[1]
        ex, ey = (dx, dy) if ex == 0 and ey == 0 else (ex, ey)
        ex, ey = ex / _length(ex, ey), ey / _length(ex, ey)
        aside = min(max(dy * ex - dx * ey, -0.7 * stride), 0.7 * stride)
        room = math.sqrt(stride * stride - aside * aside)
        ahead = min(max(dx * ex + dy * ey, -room), room)
        # At the end of its route it pushes whoever stands there, since going round would never end.
        may_dodge = progress.has_begun and (progress.next + 1 < progress.length or _length(dx, dy) > 1)
        may_dodge = may_dodge and progress.is_tracked and not end.move & (JUMPS | LEAPS)
        dx, dy = ahead * ex - aside * ey, ahead * ey + aside * ex
        if may_dodge and body[state.SOLID] and body[state.ON_GROUND] and floor(body[state.BLOCKED]) & 3:
            dx, dy = _dodged(grid, progress, body, dx, dy)
    progress.dodging -= dt
    progress.x, progress.y, progress.vx, progress.vy, progress.is_tracked = x, y, dx / dt, dy / dt, True
    body[state.VELOCITY], body[state.VELOCITY + 1] = dx / dt, dy / dt
    scale = 1 / max(ground_speed, 1 / 16)  # the body multiplies `walk` by the ground's speed
    body[state.WALK] = progress.walk_x = dx / dt * scale
    body[state.WALK + 1] = progress.walk_y = dy / dt * scale


@stage
def _steer_upright(
    progress: Any, body: Row, start: Vector, end: Waypoint, is_in_liquid: bool, dt: float
) -> None:
    """Jump, climb, swim or sink, as the move needs."""
    x, y, z = _feet(body)
    gravity = max(body[state.PULL] - body[state.GRAVITY + 2], 0.0)  # the game may have turned it over
    on_ground = body[state.ON_GROUND] != 0
    weight, on_ladder = 1 - body[state.BUOYANCY] * body[state.SUBMERGED], body[state.CAN_CLIMB] != 0
    is_at_ledge = end.move & JUMPS != 0 and floor(body[state.BLOCKED]) & 3 != 0 and z < end.peak - TOUCH
    speed, walk = body[state.VELOCITY + 2], 0.0
    if end.move & LEAPS and not progress.has_jumped:
        speed, progress.has_jumped = math.sqrt(2 * gravity * max(end.peak - z, 0.0)), True
    elif is_at_ledge and (on_ground or on_ladder or is_in_liquid):
        speed = walk = math.sqrt(2 * gravity * (end.peak + _CLEARANCE - z))
    elif (
        end.move & MAY_HOP and on_ground and floor(body[state.BLOCKED]) & 3 and progress.stalled > _HOP_AFTER
    ):
        speed = walk = math.sqrt(2 * gravity * routes.HOP)
    elif on_ladder or (is_in_liquid and end.move & SWIMS):
        is_over = progress.is_closing or _length(end.place[0] - x, end.place[1] - y) <= TOUCH
        has_fallen = z < start[2] - 0.3 and end.place[2] < start[2]
        # A careful body is held back until it has ground under it.
        goes_down = has_fallen or (
            body[state.CAREFUL] != 0 and not end.move & HANGS and end.place[2] < start[2]
        )
        level = end.place[2] if is_over or goes_down else min(max(z, start[2]), end.peak)
        if end.move & FLOATS and progress.next + 1 < progress.length:  # or it would swim under the surface
            is_open = _waypoint(progress, progress.next + 1).move & FLOATS != 0
            level += _SURFACE * (1 - body[state.HEIGHT]) * is_open
        most = body[state.CLIMB_SPEED] if on_ladder else end.speed * _LIQUID_SPEED
        speed = min(max((level - z) / dt, -most), most)
        speed = walk = speed + (
            0.0 if on_ladder else gravity * weight * dt / 2
        )  # the step takes that off again
    elif is_in_liquid and weight < 0.3:
        speed = walk = -_SINKING
    elif on_ground and body[state.BOUNCE] > 0:
        speed = 0.0
    body[state.VELOCITY + 2] = min(max(speed, -state.MAX_SPEED), state.MAX_SPEED)
    body[state.WALK + 2] = min(max(walk, -state.MAX_SPEED), state.MAX_SPEED)


@inline
def _cut_route(progress: Any, length: int) -> int:
    progress.length, progress.is_final = length, False
    progress.has_begun = progress.has_begun and progress.next < length
    return WAY_CHANGED


@inline
def _check_ahead(grid: Grid, materials: Materials, progress: Any, body: Row) -> int:
    """Check one of the moves after the present one, each in its turn."""
    index = (
        progress.checked + 1 if progress.next <= progress.checked < progress.length - 1 else progress.next + 1
    )
    progress.checked = index
    if index >= progress.length or _waypoint(progress, index).move & OPENS:
        return 0
    return 0 if _is_unchanged(grid, materials, progress, body, index) else _cut_route(progress, index)


@stage
def _follow(grid: Grid, materials: Materials, progress: Any, body: Row, dt: float, looks_ahead: bool) -> int:
    """Steer one body for one step. Returns its events."""
    if _was_pushed(progress, body, dt):
        return PUSHED
    move = _waypoint(progress, progress.next - int(not progress.has_begun)).move
    is_in_liquid = body[state.SUBMERGED] > 0 or (
        move & (IN_LIQUID | SWIMS) != 0 and _touches_liquid(grid, body)
    )
    is_held = body[state.ON_GROUND] != 0 or body[state.CAN_CLIMB] != 0 or is_in_liquid
    if progress.has_begun and _has_reached(progress, body, is_held, dt):
        progress.next, progress.has_begun = progress.next + 1, False
    events = _check_ahead(grid, materials, progress, body) if looks_ahead else 0
    if progress.has_begun:
        if _is_stuck(progress, body, is_held, dt):
            return STUCK
    elif progress.next == progress.length:
        events |= ARRIVED * progress.is_final
    elif _is_unchanged(grid, materials, progress, body, progress.next):
        progress.has_begun, progress.has_jumped, progress.is_closing = True, False, False
        progress.nearest, progress.stalled = math.inf, 0.0
    else:
        opens = _waypoint(progress, progress.next).move & OPENS
        events |= AT_DOOR if opens else _cut_route(progress, progress.next)
    start = _waypoint(progress, progress.next - 1)
    if progress.has_begun:
        end = _waypoint(progress, progress.next)
    else:  # it waits at the last waypoint
        end = Waypoint(start.place, start.place[2], start.move & SWIMS, start.speed, 0.0)
    _steer_upright(progress, body, start.place, end, is_in_liquid, dt)
    _steer_level(grid, materials, progress, body, start.place, end, dt)
    if not progress.has_begun and progress.is_closing:
        progress.pace = min(progress.pace, _length(progress.vx, progress.vy))
    return events


@entry(
    GRID,
    MATERIALS,
    numba.from_dtype(PROGRESS)[::1],
    types.float64[:, ::1],
    types.float64,
    types.int64,
    types.int64[::1],
    nogil=False,
)
def steer(
    grid: Grid,
    materials: Materials,
    table: NDArray[Any],
    bodies: NDArray[np.float64],
    dt: float,
    step: int,
    out: NDArray[np.int64],
) -> int:
    """Steer for `dt` seconds. Lists in `out` the entries that gain events, and returns how many.

    `step` rises by one with each call.
    """
    world, blocks, count = by_reference(grid), by_reference(materials), 0
    for i in range(len(table)):
        progress = table[i]
        if progress.length == 0:
            continue
        body = bodies[progress.row]
        if body[state.WAITING]:
            events = WAY_CHANGED if progress.is_final else 0
            progress.is_tracked, progress.is_final = False, False
        else:
            events = _follow(world, blocks, progress, body, dt, (i + step) % _CHECK_EVERY == 0)
        if events & (PUSHED | STUCK):
            progress.length = 0
            body[state.WALK], body[state.WALK + 1], body[state.WALK + 2] = 0.0, 0.0, 0.0
        if events:
            progress.events |= events
            out[count], count = i, count + 1
    return count
