"""The rules that flat worlds and planets share once the depth of a voxel is known."""

from typing import Any

from voxelecs.generation.region import Region
from voxelecs.generation.stages.plan import (
    CAVES,
    GAME_CAVES,
    GAME_DECORATE,
    GAME_ORES,
    Floats,
    Ground,
    Voxels,
    call_game_stage,
    call_underground,
)
from voxelecs.jit.decorators import inline
from voxelecs.noise.hashing import as_int

BANK_SLOPE = 0.55
STRATA_DEPTH = 32
MAX_DEPTH = 30000  # `Ground.depth` saturates here


@inline
def covered_depth(plan: Any, biome: Any) -> int:
    """Return the depth from which the ground of a biome is plain rock."""
    layered = biome.strata_count > 1 or biome.strata[0] != plan.rock
    return int(biome.soil_depth + (STRATA_DEPTH if layered else 1))


@inline
def soil_block(biome: Any, depth: int, altitude: int, slope: float) -> int:
    """Return the block at a depth less than `covered_depth`."""
    if slope > biome.max_slope or depth > biome.soil_depth:
        return int(biome.strata[(altitude // 3) % biome.strata_count])
    if depth:
        return as_int(biome.soil[depth - 1])
    return int(biome.bank if slope > BANK_SLOPE else biome.top)


@inline
def dig(plan: Any, out: Voxels, region: Region, ground: Ground, work: Floats, span: tuple[int, int]) -> None:
    """Run the cave and ore stages. Built-in ones look only at the layers `span` of `out`."""
    for stage in range(2):
        if plan.links[CAVES + stage] and region.step == 1 and span[0] < span[1]:
            call_underground(plan.links[CAVES + stage], (plan, out, region, ground, work, span))
        if plan.links[GAME_CAVES + stage]:
            call_game_stage(plan.links[GAME_CAVES + stage], (out, region, ground))


@inline
def has_game_stage(plan: Any) -> bool:
    return bool(plan.links[GAME_CAVES] | plan.links[GAME_ORES] | plan.links[GAME_DECORATE])
