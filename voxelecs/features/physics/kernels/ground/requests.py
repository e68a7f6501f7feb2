"""The uses of `mover` that only a world with smooth blocks has."""

from __future__ import annotations

from voxelecs.components import body_state as state
from voxelecs.features.physics.kernels.body_rows import EDGE, ROWS, Rows, box_at, clamped, read, up_of, write
from voxelecs.features.physics.kernels.grid import GRID, VECTOR, Grid, along, pick, sign_of
from voxelecs.features.physics.kernels.ground_link import FIND_CONTACT, IS_BODY, NO_GROUND, ask_ground
from voxelecs.features.physics.kernels.materials import Z_UP
from voxelecs.features.physics.kernels.sweep import TOUCH, examine
from voxelecs.jit.decorators import entry
from voxelecs.jit.references import by_reference
from voxelecs.jit.vectors import Vector, added, minus


@entry(GRID, VECTOR, VECTOR, VECTOR, nogil=False)
def free_motion(grid: Grid, lo: Vector, hi: Vector, motion: Vector) -> Vector:
    """The part of a straight motion that a box makes before it first meets something."""
    return ask_ground(by_reference(grid), FIND_CONTACT, lo, hi, motion, 0.0, Z_UP, 0.0).offset


@entry(GRID, ROWS, ROWS, nogil=False)
def follow_pushes(grid: Grid, rows: Rows, starts: Rows) -> None:
    """Have the bodies that others have pushed from `starts` follow the ground. Pushes run along the axes."""
    world = by_reference(grid)
    for i in range(len(rows)):
        feet, up, is_changed = read(starts, i, 0), up_of(rows, i), False
        push = minus(read(rows, i, state.POSITION), feet)
        for axis in range(3):
            if pick(push, axis) == 0:
                continue
            motion = along(axis, pick(push, axis))
            weight = along(up >> 1, -sign_of(up) * TOUCH * rows[i, state.ON_GROUND] * (axis != up >> 1))
            lo, hi = box_at(feet, rows[i, state.WIDTH], rows[i, state.HEIGHT], up)
            lo, hi, _, _ = examine(world, lo, hi)
            slope = rows[i, state.MAX_SLOPE]
            outcome, offset, _, _ = ask_ground(world, IS_BODY, lo, hi, added(motion, weight), 0.0, up, slope)
            is_changed |= outcome != NO_GROUND
            feet = added(feet, motion if outcome == NO_GROUND else offset)
        if is_changed:
            write(rows, i, state.POSITION, clamped(feet, EDGE))
