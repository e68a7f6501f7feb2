"""Caves and ore veins. Both go by depth below the surface, so they serve flat worlds and planets alike."""

from typing import Any

import numpy as np
from numba import types

from voxelecs.generation.region import Region
from voxelecs.generation.stages.plan import (
    FLOATS_3,
    GRID_NOISE,
    UNDERGROUND_ARGUMENTS,
    Floats,
    Ground,
    Voxels,
    clamp,
)
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import caller, linked
from voxelecs.noise.hashing import as_int, fraction, hash_cell, stir
from voxelecs.noise.perlin import SUM

CAVE_FIELDS = 3
VEIN_CELL = 16  # a vein stays in its cube of this size, so no chunk needs a neighbour's veins

_F = np.float32
_WAVELENGTHS = (84.0, 116.0, 64.0)  # of the fields `sway`, `wall` and `swell`
LEVEL_SPACING = 46.0
WALL_WIDTH = _F(130.0)  # turns `wall` into about the distance from its zeros
GIRTH = _F(8.0)  # a tunnel's radius, squared
PINCH = _F(-0.15)
CAVERN, CAVERN_SPREAD = _F(0.46), _F(0.6)
SLAB = 16  # layers of x whose noise is made and used together, while it is in the cache

_fill_noise = caller(FLOATS_3, types.UniTuple(types.int64, 4), types.boolean, SUM)


@inline
def fill_cave_noise(plan: Any, fields: Floats, place: tuple[int, int, int, int]) -> None:
    for field in range(CAVE_FIELDS):
        settings = 1.0 / _WAVELENGTHS[field], stir(plan.seed, 200 + field), 1, 2.0, 0.5, False
        _fill_noise(plan.links[GRID_NOISE], (fields[field], place, False, settings))


@inline
def _is_hollow(sway: Any, wall: Any, swell: Any, depth: Any, room: Any, tunnels: Any, caverns: Any) -> Any:
    """Whether a voxel is in a cave. `room` is its distance to the roof or the floor, whichever is nearer.

    `sway`, `wall` and `swell` are noise values. Tunnels run where the surfaces `wall == 0` cross evenly
    spaced depths, which `sway` moves up and down. Shafts follow the same surfaces between those depths. Both
    close where `swell` is low, and caverns open where it is high.
    """
    level = (depth + sway * _F(46.0) - _F(4.0)) * _F(1.0 / LEVEL_SPACING)
    upright = (level - np.floor(level + _F(0.5))) * _F(LEVEL_SPACING * 1.15)
    across = wall * WALL_WIDTH
    taper = clamp((room + _F(1.0)) * _F(0.3), _F(0.0), _F(1.0))
    girth = clamp((swell - PINCH) * _F(90.0), _F(0.0), GIRTH) * taper * tunnels
    tunnel = upright * upright + across * across < girth
    sideways = sway * _F(100.0)
    shaft = sideways * sideways + across * across < girth * clamp(
        (swell - _F(0.15)) * _F(8.0), _F(0.0), _F(0.8)
    )
    buried = clamp((room - _F(10.0)) * _F(0.07), _F(0.0), _F(1.0))
    cavern = (swell - CAVERN_SPREAD * abs(wall)) * buried * caverns > CAVERN
    return tunnel | shaft | cavern


@inline
def _may_be_hollow(plan: Any, fields: Any, row: int, j: int) -> bool:
    """A cheap test that most rows fail: caves lie only where `wall` is near 0 or `swell` is high."""
    near, caverns, found = _F(plan.tunnels * 1.01 * np.sqrt(GIRTH) / WALL_WIDTH), _F(plan.caverns), False
    for n in range(fields.shape[3]):
        wall, swell = abs(fields[1, row, j, n]), fields[2, row, j, n]
        found |= ((wall < near) & (swell > PINCH)) | ((swell - CAVERN_SPREAD * wall) * caverns > CAVERN)
    return found


@inline
def _carve_row(
    plan: Any, out: Voxels, ground: Ground, i: int, j: int, first: int, fields: Any, row: int
) -> None:
    floor, tunnels, caverns = _F(plan.depth - 1), _F(plan.tunnels * plan.tunnels), _F(plan.caverns)
    depths, roofs = ground.depth, ground.roof
    for n in range(fields.shape[3]):
        k = np.uint64(first + n)
        depth = _F(depths[i, j, k])
        room = clamp(depth - _F(roofs[i, j, k]), _F(-9.0), floor - depth)
        sway, wall, swell = fields[0, row, j, n], fields[1, row, j, n], fields[2, row, j, n]
        hollow = _is_hollow(sway, wall, swell, depth, room, tunnels, caverns) & (depth >= _F(0.0))
        out[i, j, k] &= np.uint16(0) if hollow else np.uint16(0xFFFF)


@linked(*UNDERGROUND_ARGUMENTS)
def carve_caves(
    plan: Any, out: Voxels, region: Region, ground: Ground, work: Floats, span: tuple[int, int]
) -> None:
    """Hollow out tunnels, shafts and caverns between `ground.roof` and `plan.depth`."""
    nx, ny, _ = out.shape
    for start in range(0, nx, SLAB):
        rows, layers = clamp(nx - start, 1, SLAB), span[1] - span[0]
        fields = work[: CAVE_FIELDS * rows * ny * layers].reshape(CAVE_FIELDS, rows, ny, layers)
        fill_cave_noise(plan, fields, (region.x + start, region.y, region.z + span[0], 1))
        for row in range(rows):
            for j in range(ny):
                if _may_be_hollow(plan, fields, row, j):
                    _carve_row(plan, out, ground, start + row, j, span[0], fields, row)


@inline
def _grow_vein(
    plan: Any, ore: Any, out: Voxels, depths: Any, corner: tuple[int, int, int], bits: int
) -> None:
    """Walk at random within a cell, whose corner is given as an index into `out`."""
    x, y, z = bits & 15, (bits >> 4) & 15, (bits >> 8) & 15
    for _ in range(ore.size):
        i, j, k = corner[0] + x, corner[1] + y, corner[2] + z
        inside = (i >= 0) & (i < out.shape[0]) & (j >= 0) & (j < out.shape[1]) & (k >= 0) & (k < out.shape[2])
        if inside and out[i, j, k] == plan.rock and ore.least <= depths[i, j, k] < ore.beyond:
            out[i, j, k] = ore.block
        bits = stir(bits, 0)
        axis, move = ((bits & 0xFFFF) * 3) >> 16, (bits >> 15 & 2) - 1
        x, y = (
            clamp(x + move * (axis == 0), 0, VEIN_CELL - 1),
            clamp(y + move * (axis == 1), 0, VEIN_CELL - 1),
        )
        z = clamp(z + move * (axis == 2), 0, VEIN_CELL - 1)


@linked(*UNDERGROUND_ARGUMENTS)
def place_ores(
    plan: Any, out: Voxels, region: Region, ground: Ground, work: Floats, span: tuple[int, int]
) -> None:
    """Turn rock into ore, each voxel only within its ore's depths."""
    seed = stir(plan.seed, 300)
    for i in range(-(region.x % VEIN_CELL), out.shape[0], VEIN_CELL):
        for j in range(-(region.y % VEIN_CELL), out.shape[1], VEIN_CELL):
            for k in range(span[0] - (region.z + span[0]) % VEIN_CELL, span[1], VEIN_CELL):
                cell = hash_cell(seed, region.x + i, region.y + j, region.z + k)
                for index in range(plan.ore_count):
                    ore, bits = plan.ores[index], stir(cell, index)
                    for vein in range(as_int(ore.veins + fraction(bits, 0))):
                        _grow_vein(plan, ore, out, ground.depth, (i, j, k), stir(bits, vein))
