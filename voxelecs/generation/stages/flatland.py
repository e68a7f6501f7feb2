"""Turning columns into voxels, for worlds in which up is +z."""

from typing import Any

import numpy as np

from voxelecs.generation.region import Region
from voxelecs.generation.stages.columns import BORDER, is_notched, notch_size
from voxelecs.generation.stages.plan import (
    BIOME,
    CAVE_ROOF,
    COLUMNS,
    DECORATE,
    FILL_ARGUMENTS,
    GAME_DECORATE,
    GLADE,
    HEIGHT,
    PLANES,
    SLOPE,
    TOP,
    Floats,
    Ground,
    Tables,
    Voxels,
    call_decorate,
    call_game_stage,
    call_land,
    cells_below,
    clamp,
)
from voxelecs.generation.stages.soil import MAX_DEPTH, covered_depth, dig, has_game_stage, soil_block
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import linked
from voxelecs.noise.hashing import as_int


@inline
def _fill_column(plan: Any, out: Voxels, i: int, j: int, z: int, step: int, planes: Floats, pad: int) -> None:
    nz, top, slope = out.shape[2], as_int(planes[TOP, i + pad, j + pad]), planes[SLOPE, i + pad, j + pad]
    biome = plan.biomes[as_int(planes[BIOME, i + pad, j + pad])]
    solid, wet = cells_below(top, z, step), cells_below(plan.sea, z, step)
    if top < plan.sea and solid >= wet:  # a sea shallower than one LOD cell still gets a cell of water
        solid = wet - 1
    rock, water = np.uint16(plan.rock), np.uint16(plan.water)
    rock_end, water_end = np.int16(clamp(solid, 0, nz)), np.int16(clamp(wet, 0, nz))
    for k in range(nz):
        above = water if np.int16(k) < water_end else np.uint16(0)
        out[i, j, k] = rock if np.int16(k) < rock_end else above
    if biome.lid and solid < wet and 0 < wet <= nz:
        out[i, j, wet - 1] = biome.lid
    layers = covered_depth(plan, biome)
    layers = layers if step == 1 else (layers + step - 1) // step
    for k in range(clamp(solid - layers, 0, nz), clamp(solid, 0, nz)):
        out[i, j, k] = soil_block(biome, (solid - 1 - k) * step, z + k * step, np.float64(slope))
    size = notch_size(plan, np.float64(slope))
    if step == 1 and size > 0.0:
        height, glade = (
            np.float64(planes[HEIGHT, i + pad, j + pad]),
            np.float64(planes[GLADE, i + pad, j + pad]),
        )
        for k in range(clamp(solid - as_int(size) - 1, 0, nz), clamp(solid, 0, nz)):
            if is_notched(size, height, glade, z + k):
                out[i, j, k] = 0


@inline
def describe_column(ground: Ground, i: int, j: int, z: int, step: int, planes: Floats, pad: int) -> None:
    depth = (cells_below(as_int(planes[TOP, i + pad, j + pad]), z, step) - 1) * step
    # In 32 bits, which vectorises well: a row is at most 64 cells of 4096 voxels.
    first, stride = np.int32(clamp(depth, -(2**20), 2**20)), np.int32(step)
    roof, biome = np.int16(planes[CAVE_ROOF, i + pad, j + pad]), np.uint8(planes[BIOME, i + pad, j + pad])
    depths, roofs, biomes = ground
    for k in range(depths.shape[2]):
        depths[i, j, k] = clamp(np.int32(first - k * stride), np.int32(-MAX_DEPTH), np.int32(MAX_DEPTH))
    for k in range(depths.shape[2]):
        roofs[i, j, k] = roof
    for k in range(depths.shape[2]):
        biomes[i, j, k] = biome


@linked(*FILL_ARGUMENTS)
def fill_flatland(
    plan: Any, tables: Tables, out: Voxels, region: Region, ground: Ground, work: Floats
) -> None:
    """Run every stage for a box of at most 64³ cells."""
    nx, ny, nz = out.shape
    z, step = region.z, region.step
    pad = BORDER + (plan.margin + step - 1) // step
    planes = np.empty((PLANES, nx + 2 * pad, ny + 2 * pad), np.float32)
    call_land(
        plan.links[COLUMNS], (plan, tables, planes, (region.x - pad * step, region.y - pad * step, step))
    )
    lowest = highest = as_int(planes[TOP, pad, pad])
    for i in range(nx):
        for j in range(ny):
            _fill_column(plan, out, i, j, z, step, planes, pad)
            top = as_int(planes[TOP, i + pad, j + pad])
            lowest, highest = top if top < lowest else lowest, top if top > highest else highest
    # The layers that caves and ores can reach, widened to whole vectors.
    span = clamp((lowest - plan.depth - z) & -16, 0, nz), clamp((highest - z + 15) & -16, 0, nz)
    if has_game_stage(plan) or (step == 1 and span[0] < span[1]):
        for i in range(nx):
            for j in range(ny):
                describe_column(ground, i, j, z, step, planes, pad)
        dig(plan, out, region, ground, work, span)
    call_decorate(plan.links[DECORATE], (plan, tables, out, region, planes))
    if plan.links[GAME_DECORATE]:
        call_game_stage(plan.links[GAME_DECORATE], (out, region, ground))
