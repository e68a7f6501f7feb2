"""The kernel behind `ground_link.ask_ground`: it moves a box in a world that has smooth blocks."""

from __future__ import annotations

import math

import numpy as np

from voxelecs.features.physics.kernels.grid import Grid, floor, pick, replaced, voxel_of
from voxelecs.features.physics.kernels.ground.footing import holds, is_buried, way_out
from voxelecs.features.physics.kernels.ground.impact import ZERO, meet, meet_ground
from voxelecs.features.physics.kernels.ground.patch import (
    COUNT,
    FACE_COLUMNS,
    MOST_FACES,
    MOST_VERTICES,
    TILE_ENTRIES,
    Hull,
    Patch,
    cells_of,
    load_tile,
    swept_bounds,
    taper_of,
    to_local,
    to_world,
)
from voxelecs.features.physics.kernels.ground.sliding import LANDED, UP, farthest_drop, slide
from voxelecs.features.physics.kernels.ground.surface import towards
from voxelecs.features.physics.kernels.ground_link import (
    ARGUMENTS,
    BRUSHED,
    FIND_CONTACT,
    FIND_SUPPORT,
    IS_BODY,
    IS_STANDING,
    NO_GROUND,
    Answer,
)
from voxelecs.features.physics.kernels.sweep import PROBE
from voxelecs.jit.bits import floats_at
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.linking import linked
from voxelecs.jit.references import by_reference
from voxelecs.jit.vectors import Vector, added, scaled

_LEVEL_ENOUGH = 1e-9  # keeps rounding from making flat ground too steep for a `max_slope` of 0


@inline
def _parts(hull: Hull, motion: Vector) -> int:
    """Into how many parts a motion is cut, so that each sweeps little more than the hull's own volume."""
    stretch = max(1.0, min(hull.height, 2 * min(hull.half_x, hull.half_y)))
    return floor(max(abs(motion[0]), max(abs(motion[1]), abs(motion[2]))) / stretch) + 1


@stage
def _is_ground_near(grid: Grid, patch: Patch, motion: Vector, step: float) -> bool:
    """False only if no surface is within reach of a motion, with its steps up and down."""
    if _parts(patch.hull, motion) > 2:
        return True
    lo, hi = swept_bounds(patch.hull, ZERO, motion)
    drop = farthest_drop(patch, motion) + min(step, patch.hull.taper)
    first, last, tiles = cells_of(patch, added(lo, (0.0, 0.0, -drop)), added(hi, (0.0, 0.0, step)))
    tile = 0
    while tile < tiles and not load_tile(grid, patch, first, last, tile):
        tile += 1
    return tile < tiles


@inline
def _in_world_axes(blocked: int, up: int) -> int:
    """Turn an outcome's two sets of three bits from local axes to the world's. Times 9 repeats a set."""
    first = ((up >> 1) + 1) % 3
    stopped, brushed = (blocked & 7) * 9 << first >> 3 & 7, (blocked >> BRUSHED) * 9 << first >> 3 & 7
    return stopped | brushed << BRUSHED


@stage
def _move(grid: Grid, patch: Patch, request: int, motion: Vector, step: float) -> Answer:
    is_body, is_near = request & IS_BODY != 0, _is_ground_near(grid, patch, motion, step)
    if not (is_near or (is_body and is_buried(grid, patch, ZERO))):
        return Answer(NO_GROUND, ZERO, ZERO, ZERO)
    at, probe, blocked, normal = ZERO, (0.0, 0.0, -PROBE), 0, ZERO
    under, parts = meet(grid, patch, at, probe), _parts(patch.hull, motion)
    pace, clings = scaled(motion, 1 / parts), is_body or step > 0
    if is_body and (under.overlaps or (under.ground == 0 and is_buried(grid, patch, at))):
        at, is_held = way_out(grid, patch)
        if is_held:
            pace, blocked = (pace[0], pace[1], 0.0), LANDED
    for part in range(parts):
        stands_on = UP if request & IS_STANDING and pace[2] <= 0 else ZERO
        if clings and pace[2] <= 0:
            under = meet(grid, patch, at, probe) if part or at != ZERO else under
            if holds(grid, patch, at, probe, under, step):
                at = added(at, scaled(probe, under.time)) if pace[2] < 0 else at
                stands_on = under.normal if under.normal[2] >= patch.least_rise else UP
        made = slide(grid, patch, at, pace, stands_on, step, clings)
        at, pace, blocked = made.at, made.pace, blocked | made.blocked
        normal = normal if made.normal == ZERO else made.normal
        if pace[0] == 0 and pace[1] == 0 and (pace[2] == 0 or made.blocked & LANDED):
            break
    change = ZERO if normal == ZERO else towards(motion, scaled(pace, float(parts)))
    return Answer(_in_world_axes(blocked, patch.up), at, change, normal)


@stage
def _answer(grid: Grid, patch: Patch, request: int, motion: Vector, step: float) -> Answer:
    if request & FIND_SUPPORT:
        impact = meet_ground(grid, patch, ZERO, motion)
        ground = impact.ground if holds(grid, patch, ZERO, motion, impact, step) else NO_GROUND
        return Answer(ground, ZERO, ZERO, ZERO)
    if request & FIND_CONTACT:
        parts = _parts(patch.hull, motion)
        for part in range(parts):
            time = meet(grid, patch, scaled(motion, part / parts), scaled(motion, 1 / parts)).time
            if time <= 1:
                return Answer(0, scaled(motion, (part + time) / parts), ZERO, ZERO)
        return Answer(NO_GROUND, motion, ZERO, ZERO)
    return _move(grid, patch, request, motion, step)


@linked(*ARGUMENTS)
def move_over_ground(
    grid: Grid,
    request: int,
    lo: Vector,
    hi: Vector,
    motion: Vector,
    step: float,
    up: int,
    slope: float,
    address: int,
) -> None:
    """Write the `Answer` to a request at an address."""
    base, size = voxel_of(lo), towards(lo, hi)
    middle = added((lo[0] - base[0], lo[1] - base[1], lo[2] - base[2]), scaled(size, 0.5))
    feet = replaced(middle, up >> 1, pick(hi if up & 1 else lo, up >> 1) - pick(base, up >> 1))
    x, y, z = to_local(size, up)
    taper = taper_of(abs(x) / 2, abs(z)) if request & IS_BODY else 0.0
    hull, rise = Hull(abs(x) / 2, abs(y) / 2, abs(z), taper), math.cos(math.radians(slope)) - _LEVEL_ENOUGH
    faces, vertices = np.empty((MOST_FACES, FACE_COLUMNS)), np.empty((MOST_VERTICES, 3))
    patch = Patch(lo, hi, up, base, feet, hull, rise, faces, vertices, np.empty(TILE_ENTRIES, np.int64))
    patch.tile[COUNT] = -1
    answer, out = _answer(grid, by_reference(patch), request, to_local(motion, up), step), floats_at(address)
    patch.tile[COUNT] = -1  # numba frees the arrays after the last use of `patch` by name
    out[0] = answer.outcome
    out[1], out[2], out[3] = to_world(answer.offset, up)
    out[4], out[5], out[6] = to_world(answer.change, up)
    out[7], out[8], out[9] = to_world(answer.normal, up)
