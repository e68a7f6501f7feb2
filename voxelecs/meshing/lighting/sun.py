"""Finds the voxels that see the sky. `voxelecs.meshing.lighting.sky` gives the rule."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import bit_length, bit_of, clear, get, low_bits, lowest_bit, put, without_lowest
from voxelecs.jit.simd import LANES, chosen_lanes, load, splat, store, zero_lanes
from voxelecs.meshing.lighting.columns import COLUMNS, RUNS, SUN, Range, Triple, Work, column_index, moved
from voxelecs.meshing.lighting.filters import RUN_WORDS, Bytes, absorbed_by, beside

SkyMasks = NDArray[np.uint64]


@inline
def sky_mask_word(sky_masks: SkyMasks, direction: int, u: int, chunk_v: int, n: int) -> int:
    """Word ``u`` of the sky mask of one chunk along v. ``direction`` indexes the array's first axis."""
    return get(sky_masks, ((direction * 3 + u // n) * 3 + chunk_v) * 64 + (u & (n - 1)))


@stage
def sun_from_above(work: Work, n: int, sky_masks: SkyMasks, sky: int, xs: Range, ys: Range) -> None:
    """Replaces the voxels in COLUMNS that stop the sun by the sunlit ones. The sky begins at z ``sky``."""
    inside = splat(low_bits(n))
    for x in range(xs[0], xs[1]):
        for chunk in range(3):
            sky_mask = sky_mask_word(sky_masks, 0, x, chunk, n)
            for y in range(max(ys[0], chunk * n), min(ys[1], chunk * n + n), LANES):
                lit = chosen_lanes(sky_mask >> (y - chunk * n))
                for layer in range(2, -1, -1):
                    at = COLUMNS + column_index(x, y, layer)
                    shade = load(work, at) & splat(low_bits(sky - layer * n))
                    for doubling in range(6):
                        shade |= shade >> (1 << doubling)
                    store(work, at, lit & ~shade & inside)
                    lit &= zero_lanes(shade)


@inline
def _height(coordinate: int) -> int:
    """How many whole voxels lie between a voxel and the plane through the planet's centre."""
    return coordinate if coordinate >= 0 else ~coordinate


@inline
def _least_height(start: int, span: Range) -> int:
    return max(start + span[0], -start - span[1], 0)


@inline
def upward_directions(corner: Triple, xs: Range, ys: Range, zs: Range) -> int:
    """A bit for each direction that may be up somewhere in these ranges, on a planet."""
    least = max(_least_height(corner[0], xs), _least_height(corner[1], ys), _least_height(corner[2], zs))
    found = 0
    for axis in range(3):
        lo, hi = xs if axis == 0 else ys if axis == 1 else zs
        found |= ((corner[axis] + hi > least) + 2 * (-corner[axis] - lo > least)) << 2 * axis
    return found


@inline
def _where_up(direction: int, radial: bool, x: int, y: int, floor: int) -> int:
    """The voxels of the world's column (x, y), from z ``floor`` on, for which a direction is up."""
    if not radial:
        return -1
    farthest = max(_height(x), _height(y))
    above, below = ~low_bits(farthest - floor), low_bits(-farthest - floor)
    if direction >= 4:
        return below if direction & 1 else above
    sideways = int(x < 0) if _height(x) >= _height(y) else 2 + (y < 0)
    return ~(above | below) if direction == sideways else 0


@inline
def _under_sky(direction: int, x: int, y: int, floor: int, sky_top: int) -> int:
    """The voxels of a column, from z ``floor`` on, that lie below the sky when a direction is up."""
    if direction >= 4:
        return ~low_bits(-sky_top - floor) if direction & 1 else low_bits(sky_top - floor)
    return -int((x if direction < 2 else y) ^ -(direction & 1) < sky_top)


@inline
def _stop_sun(
    work: Work, n: int, direction: int, radial: bool, corner: Triple, at: Triple, bits: int
) -> None:
    """Adds to COLUMNS those of some voxels for which a direction is up. Their bit 0 is at ``at``."""
    x, y, z = at
    for layer in range(3 if min(x, y) >= 0 and max(x, y) < 3 * n else 0):
        part, column = moved(bits, z - layer * n) & low_bits(n), COLUMNS + column_index(x, y, layer)
        if part:
            part &= _where_up(direction, radial, corner[0] + x, corner[1] + y, corner[2] + layer * n)
            put(work, column, get(work, column) | part)


@stage
def shade_runs(
    work: Work, n: int, closed: Bytes, absorb: Bytes, origin: Triple, end: int, ups: int, radial: bool,
    corner: Triple, sky_top: int,
) -> None:  # fmt: skip
    """Adds to COLUMNS the first voxel that each filter in RUNS keeps the sun from. See `mark_runs`.

    That is the filter's own voxel or, if it closes only its lower side, the voxel below.
    """
    x, first_y, z = origin
    for run in range(RUNS, end, RUN_WORDS):
        y, block, left = first_y + get(work, run), get(work, run + 1), ups
        world = corner[0] + x, corner[1] + y, corner[2] + z
        while left:
            up, at, bits = lowest_bit(left), (x, y, z), get(work, run + 2)
            left = without_lowest(left)
            if not (absorbed_by(absorb, block) & 15 or bit_of(get(closed, block), up)):
                bits &= _where_up(up, radial, world[0], world[1], world[2])
                bits &= _under_sky(up, world[0], world[1], world[2], sky_top)
                at, bits = beside(x, y, z, up ^ 1), bits * bit_of(get(closed, block), up ^ 1)
            _stop_sun(work, n, up, radial, corner, at, bits)


@inline
def _sun_sideways(
    work: Work,
    n: int,
    sky_masks: SkyMasks,
    direction: int,
    corner: Triple,
    sky_top: int,
    xs: Range,
    ys: Range,
) -> None:
    axis, back = direction >> 1, direction & 1
    along, across = (ys, xs) if axis else (xs, ys)
    start, stop, step = (0, along[1], 1) if back else (3 * n - 1, along[0] - 1, -1)
    for layer in range(3):
        floor = corner[2] + layer * n
        for u in range(across[0], across[1]):
            lit = sky_mask_word(sky_masks, direction, u, layer, n) & low_bits(n)
            lowest = _height(corner[1 - axis] + u) + axis  # x wins a tie with y
            for position in range(start, stop, step):
                height = (corner[axis] + position) ^ -back
                if height < lowest or lit == 0:
                    break
                at = column_index(u, position, layer) if axis else column_index(position, u, layer)
                if height < sky_top:
                    lit &= ~get(work, COLUMNS + at)
                between = low_bits(height - floor) & ~low_bits(-height - floor)  # z wins every tie
                put(work, SUN + at, get(work, SUN + at) | lit & between)


@inline
def _sun_along_z(
    work: Work,
    n: int,
    sky_masks: SkyMasks,
    direction: int,
    corner: Triple,
    sky_top: int,
    xs: Range,
    ys: Range,
) -> None:
    for x in range(xs[0], xs[1]):
        for y in range(ys[0], ys[1]):
            if not bit_of(sky_mask_word(sky_masks, direction, x, y // n, n), y & (n - 1)):
                continue
            lowest = max(_height(corner[0] + x), _height(corner[1] + y))
            for inwards in range(3):
                layer = inwards if direction & 1 else 2 - inwards
                at, floor = column_index(x, y, layer), corner[2] + layer * n
                if direction & 1:
                    shade = get(work, COLUMNS + at) & ~low_bits(-sky_top - floor)
                    lit = low_bits(min(lowest_bit(shade), -lowest - floor))
                else:
                    shade = get(work, COLUMNS + at) & low_bits(sky_top - floor)
                    lit = ~low_bits(max(bit_length(shade), lowest - floor))
                put(work, SUN + at, get(work, SUN + at) | lit & low_bits(n))
                if shade:
                    break


@stage
def sun_from_around(
    work: Work,
    n: int,
    sky_masks: SkyMasks,
    directions: int,
    corner: Triple,
    sky_top: int,
    xs: Range,
    ys: Range,
) -> None:
    """Fills SUN for a planet. COLUMNS must reach the neighbourhood's edge in each of the directions."""
    for layer in range(3):
        for x in range(xs[0], xs[1]):
            clear(work, SUN + column_index(x, ys[0], layer), ys[1] - ys[0])
    for direction in range(6):
        if not bit_of(directions, direction):
            continue
        if direction < 4:
            _sun_sideways(work, n, sky_masks, direction, corner, sky_top, xs, ys)
        else:
            _sun_along_z(work, n, sky_masks, direction, corner, sky_top, xs, ys)
