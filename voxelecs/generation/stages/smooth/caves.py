"""The caves of `underground`, as distances from their walls.

Each test `a < b` there becomes `a - b`, divided by an estimate of its gradient. The estimate only scales the
distance, so it does not move the wall.
"""

from typing import Any

import numpy as np

from voxelecs.generation.region import Region
from voxelecs.generation.stages.plan import CAVE_ROOF, HEIGHT, SLOPE, Floats, Voxels, clamp
from voxelecs.generation.stages.smooth.levels import CARVE_ARGUMENTS, Levels, rounded_level
from voxelecs.generation.stages.underground import (
    CAVE_FIELDS,
    CAVERN,
    CAVERN_SPREAD,
    GIRTH,
    LEVEL_SPACING,
    PINCH,
    SLAB,
    WALL_WIDTH,
    fill_cave_noise,
)
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import linked
from voxelecs.noise.hashing import as_int
from voxelecs.storage.density import FULL, LEVELS_PER_CELL, REACH

CAVE_REACH = 5  # voxels beyond their floor and roof from which caves leave the levels as they are

_F = np.float32
_ZERO, _ONE = _F(0.0), _F(1.0)
_TUNNEL_GRADIENT = _F(1.3)  # of the distance from a tunnel's axis, as the noise gives it, under level ground
_SWELL_GRADIENT = _F(0.02)
_CLOSING = _F(3.0)  # how fast the distance grows along a tunnel's axis beyond its end
_LIP = _F(1.0 * LEVELS_PER_CELL)  # over which the edge of a cave's mouth is rounded


@inline
def _both(a: Any, b: Any) -> Any:
    """The product of two shares from 0 to 1, which goes on falling where either is negative."""
    below = (a if a < _ZERO else _ZERO) + (b if b < _ZERO else _ZERO)
    return clamp(a, _ZERO, _ONE) * clamp(b, _ZERO, _ONE) + _CLOSING * below


@inline
def _girth_at(width: Any, girth: Any) -> Any:
    """Beyond its end, a narrow tunnel recedes as fast as a usual one, so it leaves no dent in the ground."""
    return width * (girth if (width > _ZERO) | (girth > GIRTH) else GIRTH)


@inline
def _from_tunnels(sway: Any, wall: Any, swell: Any, depth: Any, room: Any, girth: Any, slope: Any) -> Any:
    """The distance from the nearest tunnel or shaft. `girth` is the square of their greatest radius."""
    level = (depth + sway * _F(46.0) - _F(4.0)) * _F(1.0 / LEVEL_SPACING)
    upright = (level - np.floor(level + _F(0.5))) * _F(LEVEL_SPACING * 1.15)
    across, sideways = wall * WALL_WIDTH, sway * _F(100.0)
    width = _both((swell - PINCH) * _F(90.0 / GIRTH), (room + _ONE) * _F(0.3))
    tunnel = upright * upright - _girth_at(width, girth)
    shaft = sideways * sideways - _F(0.8) * _girth_at(_both(width, (swell - _F(0.15)) * _F(10.0)), girth)
    square = clamp(across * across + girth + (tunnel if tunnel < shaft else shaft), _F(0.01), _F(1e6))
    # Tunnels follow the ground above them, and so are flattened where it is steep.
    tilt = upright * slope if tunnel < shaft else _ZERO
    flattening = np.sqrt((square + _ONE) / (square + _ONE + tilt * tilt))
    return (np.sqrt(square) - np.sqrt(girth)) * flattening * (_ONE / _TUNNEL_GRADIENT)


@inline
def _from_caverns(wall: Any, swell: Any, room: Any, caverns: Any, near_roof: Any) -> Any:
    """The distance from the nearest cavern. `near_roof` is its scale where the roof or floor shapes it."""
    buried = (room - _F(10.0)) * _F(0.07)
    excess = CAVERN - (swell - CAVERN_SPREAD * abs(wall)) * clamp(buried, _ZERO, _ONE) * caverns
    share = clamp((_F(1.3) - buried) * _F(2.0), _ZERO, _ONE)
    return excess * (near_roof * share + (_ONE - share) * (_ONE / _SWELL_GRADIENT))


@inline
def _is_near(wall: Any, swell: Any, beside: Any, caverns: Any) -> Any:
    """Whether a cave can be within `REACH`. `beside` is the greatest such `wall` for a tunnel."""
    cavern = (swell - CAVERN_SPREAD * abs(wall)) * caverns > CAVERN - _F(REACH) * _SWELL_GRADIENT
    return ((abs(wall) < beside) & (swell > PINCH - _F(0.07))) | cavern


@inline
def _rounded_minimum(ground: Any, cave: Any) -> Any:
    """The lesser of two levels, lowered where they are alike and neither is nearly full."""
    least, most = (ground, cave) if ground < cave else (cave, ground)
    alike = clamp(_LIP - (most - least), _ZERO, _LIP)
    return least - alike * alike * clamp(_F(FULL) - most, _ZERO, _LIP) * _F(0.25 / (_LIP * _LIP))


@inline
def _layers_near(fields: Floats, row: int, j: int, beside: Any, caverns: Any) -> tuple[int, int]:
    """The range of a column's layers that holds all those near a cave. Most columns have none."""
    first, end = np.int32(fields.shape[3]), np.int32(0)
    for n in range(fields.shape[3]):
        is_near = _is_near(fields[1, row, j, n], fields[2, row, j, n], beside, caverns)
        first = min(first, np.int32(n) if is_near else np.int32(fields.shape[3]))
        end = max(end, np.int32(n + 1) if is_near else np.int32(0))
    return np.int64(first), np.int64(end)  # type: ignore[return-value]


@linked(*CARVE_ARGUMENTS)
def carve_smooth_caves(
    plan: Any,
    out: Voxels,
    levels: Levels,
    region: Region,
    planes: Floats,
    work: Floats,
    span: tuple[int, int],
) -> None:
    """Hollow out the layers `span` of `out`, and lower `levels` near the caves."""
    (nx, ny, _), layers = out.shape, span[1] - span[0]
    pad, z = (planes.shape[1] - nx) // 2, region.z + span[0]
    floor, caverns, girth = _F(plan.depth - 1), _F(plan.caverns), _F(plan.tunnels * plan.tunnels) * GIRTH
    beside = (np.sqrt(girth) + _F(REACH) * _TUNNEL_GRADIENT) / WALL_WIDTH if girth else _ZERO
    for start in range(0, nx, SLAB):
        rows = clamp(nx - start, 1, SLAB)
        fields = work[: CAVE_FIELDS * rows * ny * layers].reshape(CAVE_FIELDS, rows, ny, layers)
        fill_cave_noise(plan, fields, (region.x + start, region.y, z, 1))
        for row in range(rows):
            for j in range(ny):
                i, (first, end) = start + row, _layers_near(fields, row, j, beside, caverns)
                if first >= end:
                    continue
                height, slope = planes[HEIGHT, i + pad, j + pad], planes[SLOPE, i + pad, j + pad]
                # The blocky roof is rounded down, by half a voxel on average.
                roof = planes[CAVE_ROOF, i + pad, j + pad] - _F(0.5)
                near_roof = _ONE / (_SWELL_GRADIENT + _F(0.025) * np.sqrt(_ONE + slope * slope))
                lowest = as_int(np.floor(height)) - plan.depth - CAVE_REACH - z
                beyond = as_int(np.floor(height - roof)) + CAVE_REACH - z
                first, end = clamp(lowest, first, end), clamp(beyond, first, end)
                # Widened to whole vectors; `counts` keeps that from changing the result.
                for each in range(first & -8, clamp((end + 7) & -8, 0, layers)):
                    n, k = np.uint64(each), np.uint64(span[0] + each)
                    sway, wall, swell = fields[0, row, j, n], fields[1, row, j, n], fields[2, row, j, n]
                    depth = height - _F(np.int32(z + each)) - _ONE
                    room = clamp(depth - roof, _F(-9.0), floor - depth)
                    tunnel = _from_tunnels(sway, wall, swell, depth, room, girth, slope) if girth else _F(9.0)
                    cavern = _from_caverns(wall, swell, room, caverns, near_roof)
                    cave = (tunnel if tunnel < cavern else cavern) * _F(LEVELS_PER_CELL)
                    held = levels[i, j, k]
                    level = _rounded_minimum(_F(held), cave)
                    counts = (np.int32(each) >= np.int32(first)) & (np.int32(each) < np.int32(end))
                    counts &= _is_near(wall, swell, beside, caverns)
                    levels[i, j, k] = rounded_level(level, level > _ZERO) if counts else held
                    is_hollow = counts & (held > 0) & (level <= _ZERO)
                    out[i, j, k] &= np.uint16(0) if is_hollow else np.uint16(0xFFFF)
