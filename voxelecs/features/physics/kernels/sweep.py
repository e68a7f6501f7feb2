"""Moving a box through the voxels: swept along its true line, sliding on what it meets, stepping up.

Space that is not loaded is solid. A box is never pushed: it ignores a block that it already overlaps,
so that it can walk out of one.

Collision boxes may reach above their voxel, so every search starts `grid.overhang` lower than the box. Space
that is not loaded may hold such a block, and is solid to that height too.
"""

from __future__ import annotations

import math

from numba import types

from voxelecs.blocks.tables import IS_SOLID, SMOOTH
from voxelecs.components.body_state import DEFAULT_SLOPE
from voxelecs.features.physics.kernels.grid import (
    GRID,
    VECTOR,
    Cell,
    Grid,
    along,
    block_in,
    common_chunk,
    floor,
    pick,
    replaced,
    sign_of,
    voxel_of,
    wide,
)
from voxelecs.features.physics.kernels.ground_link import FIND_SUPPORT, NO_GROUND, ask_ground, blocked_axes
from voxelecs.jit.decorators import entry, helper, inline, stage
from voxelecs.jit.references import by_reference
from voxelecs.jit.vectors import Vector, added, scaled
from voxelecs.storage.planes import MISSING

TOUCH = 2.0**-20  # faces this close are touching; four times a double's spacing at the edge of the world
PROBE = 2.0**-12  # how far from a box the ground or a wall is looked for
SHALLOW = 2.0**-7  # an overlap this thin is taken for rounding, as from Panda3D's float32 positions
FREE = -1  # in place of an axis: nothing was met

# The share of the motion made, the axis, the plane that was met, and the upper face of what it belongs to.
Contact = tuple[float, int, float, float]


@inline
def solid_rows(grid: Grid, block: int) -> tuple[int, int]:
    """The rows of `grid.boxes` that a block collides as."""
    if block != MISSING and not grid.flags[block] & IS_SOLID:
        return 0, 0
    shape = grid.collision[max(block, 0)]  # air has shape 0, the cube, which suits missing space
    return wide(grid.box_start[shape]), wide(grid.box_start[shape + 1])


@inline
def box_rows(grid: Grid, block: int) -> tuple[int, int]:
    """`solid_rows`, but none for smooth ground if the grid's `ground_mover` sees to that."""
    start, end = solid_rows(grid, block)
    is_ground = start != end and grid.ground_mover != 0 and grid.surface[max(block, 0)] & SMOOTH != 0
    return start, start if is_ground else end


@inline
def box_corner(grid: Grid, row: int, column: int, x: int, y: int, z: int) -> Vector:
    boxes = grid.boxes
    return float(x) + boxes[row, column], float(y) + boxes[row, column + 1], float(z) + boxes[row, column + 2]


@inline
def _solid_box(grid: Grid, block: int, row: int, x: int, y: int, z: int) -> tuple[Vector, Vector]:
    """The corners of one of a block's `solid_rows`."""
    high = box_corner(grid, row, 3, x, y, z)
    top = high[2] + grid.overhang if block == MISSING else high[2]
    return box_corner(grid, row, 0, x, y, z), (high[0], high[1], top)


@inline
def lowest_voxel(grid: Grid, lo: Vector) -> Cell:
    """The first voxel whose collision boxes can touch a box with this low corner."""
    return voxel_of((lo[0], lo[1], lo[2] - grid.overhang))


@inline
def _impact(
    lo: Vector, hi: Vector, motion: Vector, low: Vector, high: Vector, up: int
) -> tuple[float, int, int]:
    """When the box `lo, hi` meets the box `low, high`, on which axis, and the contact's rank.

    Of simultaneous contacts the lowest rank wins: a face before an edge, or the box would catch
    on the seams of a flat floor; and at an edge, landing before being stopped from the side.
    """
    enter, leave, met, edges = -1.0, math.inf, FREE, 0
    for axis in range(3):
        speed = abs(pick(motion, axis))
        gap, through = pick(low, axis) - pick(hi, axis), pick(high, axis) - pick(lo, axis)
        if pick(motion, axis) < 0:
            gap, through = -through, -gap
        if through <= TOUCH or (speed == 0 and gap >= -TOUCH):
            return math.inf, FREE, 0
        leave = min(leave, (through - TOUCH) / speed)
        if gap >= -TOUCH:
            time = max(gap, 0.0) / speed
            if time > enter or (time == enter and axis == up >> 1):
                enter, met = time, axis
    if met == FREE or enter >= leave:
        return math.inf, FREE, 0
    for axis in range(3):
        shift = pick(motion, axis) * enter
        overlap = min(pick(hi, axis) + shift - pick(low, axis), pick(high, axis) - pick(lo, axis) - shift)
        edges += int(overlap <= TOUCH)
    return enter, met, 2 * edges + int(met != up >> 1)


@stage
def first_contact(grid: Grid, lo: Vector, hi: Vector, motion: Vector, up: int) -> Contact:
    """What the box meets first. A long motion is searched one segment at a time."""
    stretch = max(1.0, min(hi[0] - lo[0], min(hi[1] - lo[1], hi[2] - lo[2])))
    stretches = floor(max(abs(motion[0]), max(abs(motion[1]), abs(motion[2]))) / stretch) + 1
    contact, least = (1.0, FREE, 0.0, 0.0), -1
    for part in range(stretches):
        a, b = scaled(motion, part / stretches), scaled(motion, (part + 1) / stretches)
        first = lowest_voxel(grid, added(lo, (min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2]))))
        last = voxel_of(added(hi, (max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2]))))
        handle = common_chunk(grid, first, last)
        for x in range(first[0], last[0] + 1):
            for y in range(first[1], last[1] + 1):
                for z in range(first[2], last[2] + 1):
                    block = block_in(grid, handle, x, y, z)
                    start, end = box_rows(grid, block)
                    for row in range(start, end):
                        low, high = _solid_box(grid, block, row, x, y, z)
                        time, axis, reluctance = _impact(lo, hi, motion, low, high, up)
                        if time < contact[0] or (time == contact[0] and reluctance < least):
                            plane = pick(low if pick(motion, axis) > 0 else high, axis)
                            top = pick(low if up & 1 else high, up >> 1)
                            contact, least = (time, axis, plane, top), reluctance
        if contact[0] < (part + 1) / stretches:
            break
    return contact


@helper
def supported(grid: Grid, lo: Vector, hi: Vector, up: int, depth: float) -> bool:
    """Whether the box would meet something within `depth` below it."""
    return first_contact(grid, lo, hi, along(up >> 1, -sign_of(up) * depth), up)[1] != FREE


@inline
def step_up(grid: Grid, lo: Vector, hi: Vector, nudge: Vector, up: int, most: float, standing: bool) -> float:
    """The least lift, up to `most`, that lets a standing box move on by `nudge`; or 0."""
    feet, lift, rise = pick(hi if up & 1 else lo, up >> 1), (0.0, 0.0, 0.0), 0.0
    while True:
        _, axis, _, top = first_contact(grid, added(lo, lift), added(hi, lift), nudge, up)
        if axis == FREE:
            break
        rise = abs(top - feet)
        if rise > most + TOUCH:
            return 0.0
        lift = along(up >> 1, top - feet)
    headroom = first_contact(grid, lo, hi, lift, up)[0] * rise
    return rise if headroom >= rise - TOUCH and (standing or supported(grid, lo, hi, up, PROBE)) else 0.0


@helper
def slide_from(
    grid: Grid, lo: Vector, hi: Vector, motion: Vector, step: float, up: int, standing: bool
) -> tuple[Vector, int]:
    """The offset that the box can make, and a bit for each axis on which it was stopped.

    With `standing`, the box may step up from something that is not in the grid.
    """
    offset, left, blocked = (0.0, 0.0, 0.0), motion, 0
    while left[0] != 0 or left[1] != 0 or left[2] != 0:
        time, axis, plane, _ = first_contact(grid, added(lo, offset), added(hi, offset), left, up)
        if axis == FREE:
            for i in range(3):
                if pick(left, i) != 0:  # not the sum of its parts, which would be rounded
                    offset = replaced(offset, i, pick(motion, i))
            break
        forward = pick(left, axis) > 0
        reached = plane - pick(hi if forward else lo, axis)
        before = pick(offset, axis)
        offset = added(offset, scaled(left, time))
        offset = replaced(offset, axis, max(reached, before) if forward else min(reached, before))
        left = scaled(left, 1.0 - time)
        if step > 0 and axis != up >> 1 and pick(left, up >> 1) * sign_of(up) <= 0:
            nudge = along(axis, PROBE if forward else -PROBE)
            rise = step_up(grid, added(lo, offset), added(hi, offset), nudge, up, step, standing)
            if rise > 0:
                offset, step = added(offset, along(up >> 1, sign_of(up) * rise)), step - rise
                blocked |= int(pick(left, up >> 1) != 0) << (up >> 1)
                left = replaced(left, up >> 1, 0.0)
                continue
        blocked |= 1 << axis
        left = replaced(left, axis, 0.0)
    return offset, blocked


@stage
def examine(grid: Grid, lo: Vector, hi: Vector) -> tuple[Vector, Vector, bool, bool]:
    """Look at what a box overlaps.

    Returns the box less its shallow overlaps, whether it has a deep one, and whether it reaches into
    space that is not loaded.
    """
    buried = missing = False
    first, last = lowest_voxel(grid, lo), voxel_of(hi)
    handle = common_chunk(grid, first, last)
    for x in range(first[0], last[0] + 1):
        for y in range(first[1], last[1] + 1):
            for z in range(first[2], last[2] + 1):
                block = block_in(grid, handle, x, y, z)
                start, end = box_rows(grid, block)
                for row in range(start, end):
                    low, high = _solid_box(grid, block, row, x, y, z)
                    depth, side = math.inf, 0
                    for axis in range(3):
                        above, below = pick(hi, axis) - pick(low, axis), pick(high, axis) - pick(lo, axis)
                        if min(above, below) < depth:
                            depth, side = min(above, below), 2 * axis + int(below < above)
                    axis = side >> 1
                    if depth > min(SHALLOW, (pick(hi, axis) - pick(lo, axis)) / 2) + TOUCH:
                        buried, missing = True, missing or block == MISSING
                    elif depth > TOUCH and side & 1:
                        lo = replaced(lo, axis, pick(high, axis))
                    elif depth > TOUCH:
                        hi = replaced(hi, axis, pick(low, axis))
    return lo, hi, buried, missing


@entry(GRID, VECTOR, VECTOR, VECTOR, types.float64, types.int64, nogil=False)
def move_box(
    grid: Grid, lo: Vector, hi: Vector, motion: Vector, step: float, up: int
) -> tuple[Vector, int, bool]:
    """The offset, a bit for each blocked axis, and whether the box ends standing on something."""
    world = by_reference(grid)
    lo, hi, _, missing = examine(world, lo, hi)
    if missing:
        return (
            (0.0, 0.0, 0.0),
            int(motion[0] != 0) | int(motion[1] != 0) << 1 | int(motion[2] != 0) << 2,
            True,
        )
    blocked, offset = NO_GROUND, motion
    if grid.ground_mover:
        blocked, offset, _, _ = ask_ground(world, 0, lo, hi, motion, step, up, DEFAULT_SLOPE)
    if blocked == NO_GROUND:
        offset, blocked = slide_from(world, lo, hi, motion, step, up, False)
    lo, hi, probe = added(lo, offset), added(hi, offset), along(up >> 1, -sign_of(up) * PROBE)
    stands = supported(world, lo, hi, up, PROBE)
    if grid.ground_mover and not stands:
        stands = ask_ground(world, FIND_SUPPORT, lo, hi, probe, step, up, DEFAULT_SLOPE).outcome != NO_GROUND
    return offset, blocked_axes(blocked), stands
