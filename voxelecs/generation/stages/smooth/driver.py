"""The entry point from Python into the smooth stages."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import RIGID, SMOOTH
from voxelecs.generation.region import ORIGINS, SURFACE, VOXELS, Region
from voxelecs.generation.stages.columns import BORDER
from voxelecs.generation.stages.flatland import describe_column
from voxelecs.generation.stages.plan import (
    COLUMNS,
    DECORATE,
    FLOATS_1,
    GAME_DECORATE,
    GROUND,
    HEIGHT,
    PLANES,
    PLANS,
    SMOOTH_CAVES,
    SMOOTH_GROUND,
    TABLES,
    Floats,
    Ground,
    Tables,
    Voxels,
    call_decorate,
    call_game_stage,
    call_land,
    clamp,
)
from voxelecs.generation.stages.smooth.caves import CAVE_REACH
from voxelecs.generation.stages.smooth.ground import NEIGHBOURS
from voxelecs.generation.stages.smooth.levels import Levels, call_carve, call_shape
from voxelecs.generation.stages.soil import dig, has_game_stage
from voxelecs.jit.bits import ONE, address_of, bytes_at, ids_at, trailing_zeros
from voxelecs.jit.decorators import entry, inline
from voxelecs.jit.mesher_simd import row_holds
from voxelecs.noise.hashing import as_int
from voxelecs.storage.density import FULL, MAGNITUDES, REACH, Magnitudes, with_magnitudes
from voxelecs.storage.planes import pack_words


@inline
def _span(plan: Any, planes: Floats, z: int, nz: int) -> tuple[int, int]:
    """The layers whose ids or levels caves and ores can change, widened to whole vectors."""
    lowest = highest = planes[HEIGHT, BORDER, BORDER]
    for i in range(BORDER, planes.shape[1] - BORDER):
        for j in range(BORDER, planes.shape[2] - BORDER):
            height = planes[HEIGHT, i, j]
            lowest, highest = height if height < lowest else lowest, height if height > highest else highest
    first, end = as_int(lowest) - plan.depth - CAVE_REACH - 2, as_int(highest + REACH) + 2
    return clamp((first - z) & -16, 0, nz), clamp((end - z + 15) & -16, 0, nz)


@inline
def _settle(ids: Any, levels: Any, n: int, surface: NDArray[np.uint8]) -> None:
    """Make a level full if a later stage has turned its voxel from ground to air, or back."""
    kind = surface[ids[n]]
    if not kind & RIGID and (kind & SMOOTH != 0) != (np.int8(levels[n]) > 0):
        levels[n] = FULL


@inline
def _to_magnitudes(out: Voxels, magnitudes: Magnitudes, surface: NDArray[np.uint8]) -> None:
    """Turn the levels that `magnitudes` holds into magnitudes."""
    ids, levels, whole = ids_at(address_of(out)), bytes_at(address_of(magnitudes)), out.size & -64
    for start in range(0, whole, 64):
        left = ~np.uint64(row_holds(magnitudes, start, FULL) | row_holds(magnitudes, start, 256 - FULL))
        while left:
            _settle(ids, levels, start + trailing_zeros(left), surface)
            left &= left - ONE
    for n in range(whole, out.size):
        _settle(ids, levels, n, surface)
    for n in range(out.size):
        levels[n] = abs(np.int8(levels[n]))


@entry(
    PLANS, TABLES, VOXELS, MAGNITUDES, SURFACE, GROUND, FLOATS_1,
    ORIGINS, types.int64, types.int32[::1], types.boolean,
)  # fmt: skip
def run_smooth_batch(
    plans: Any,
    tables: Tables,
    out: Voxels,
    magnitudes: Magnitudes,
    surface: NDArray[np.uint8],
    ground: Ground,
    work: Floats,
    origins: NDArray[np.int64],
    step: int,
    known: NDArray[np.int32],
    pack: bool,
) -> list[NDArray[np.uint64]]:
    """`run_batch` with density, for boxes of at most 64³ cells. `surface` is the registry's table."""
    plan, results, (nx, ny, nz) = plans[0], [], out.shape
    levels: Levels = magnitudes.view(np.int8)
    pad = BORDER + clamp((plan.margin + step - 1) // step, NEIGHBOURS, 2**31)
    planes = np.empty((PLANES, nx + 2 * pad, ny + 2 * pad), np.float32)
    for b in range(len(origins)):
        if known[b] >= 0:
            continue
        region = Region(origins[b, 0], origins[b, 1], origins[b, 2], step, plan.seed, tables.params)
        back = pad * step - step // 2  # a cell's column is the one through its middle
        call_land(plan.links[COLUMNS], (plan, tables, planes, (region.x - back, region.y - back, step)))
        call_shape(plan.links[SMOOTH_GROUND], (plan, out, levels, region, planes))
        span = _span(plan, planes, region.z, nz) if step == 1 else (0, 0)
        if plan.links[SMOOTH_CAVES] and span[0] < span[1]:
            call_carve(plan.links[SMOOTH_CAVES], (plan, out, levels, region, planes, work, span))
        if has_game_stage(plan) or span[0] < span[1]:
            for i in range(nx):
                for j in range(ny):
                    describe_column(ground, i, j, region.z, step, planes, pad)
            dig(plan, out, region, ground, work, span)
        call_decorate(plan.links[DECORATE], (plan, tables, out, region, planes))
        if plan.links[GAME_DECORATE]:
            call_game_stage(plan.links[GAME_DECORATE], (out, region, ground))
        _to_magnitudes(out, magnitudes, surface)
        if pack:
            results.append(with_magnitudes(pack_words(out), magnitudes))
    return results
