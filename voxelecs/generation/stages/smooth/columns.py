"""The values of each column of smooth ground. Unlike the blocky ones, all but `TOP` are continuous."""

from typing import Any

import numpy as np

from voxelecs.generation.stages.columns import (
    BORDER,
    NOTCH_DRIFT,
    NOTCH_SPACING,
    cave_opening,
    lowest_neighbour,
    notch_size,
    run_biome_stage,
    run_height_stage,
    slope_at,
)
from voxelecs.generation.stages.plan import (
    CAVE_ROOF,
    CHOOSE_BIOMES,
    GAME_BIOMES,
    GAME_HEIGHT,
    GLADE,
    HEIGHT,
    LAND,
    LAND_ARGUMENTS,
    PLANES,
    ROOF,
    SLOPE,
    SMOOTH_LAND,
    TOP,
    Floats,
    Place,
    Tables,
    call_choose,
    call_land,
    clamp,
)
from voxelecs.generation.stages.smooth.splines import LATTICE
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import linked
from voxelecs.noise.hashing import as_int

BANK = 0.8  # the most by which a shore is raised, or the bed beside it lowered, in voxels
_BANK_WIDTH = 1.0  # the distance from the shoreline at which it has that height
_BANK_FADE = 2.0  # the height above or below the shoreline from which the ground is left as it is


@inline
def notch_share(glade: float, z: int) -> tuple[float, float]:
    """Return the share of a notch's size that is cut at z, and its derivative with respect to z."""
    phase = z * (1.0 / NOTCH_SPACING) + NOTCH_DRIFT * glade
    side = phase - np.floor(phase) - 0.5
    wave, dry = 1.0 - 2.0 * abs(side), clamp((z - 2.0) * 0.25, 0.0, 1.0)
    rise = (12.0 / NOTCH_SPACING) * wave * (1.0 - wave) * dry
    return wave * wave * (3.0 - 2.0 * wave) * dry, -rise if side > 0.0 else rise


@inline
def _with_bank(above_shore: float, slope: float) -> float:
    """Steepen the ground at the shoreline.

    A voxel is ground from half full, but water fills 7/8 of one. Ground between those two heights is dry and
    yet lower than the water, so it must be narrow enough for the water's mesh to reach over it.
    """
    near = clamp(1.0 - abs(above_shore) * (1.0 / _BANK_FADE), 0.0, 1.0)
    return above_shore + BANK * near * near * clamp(above_shore / (_BANK_WIDTH * slope + 1e-6), -1.0, 1.0)


@inline
def _measure_column(plan: Any, planes: Floats, i: int, j: int, step: int) -> None:
    height, slope = np.float64(planes[HEIGHT, i, j]), np.float64(np.float32(slope_at(planes, i, j, step)))
    roof = ROOF - cave_opening(plan, np.float64(planes[GLADE, i, j]), slope, height - plan.sea)
    beside = lowest_neighbour(planes, i, j)
    # Keep a wall between caves and adjacent water. The need for it fades with the height above the sea.
    wall = height - beside + 2.0 + 2.0 * BANK - 3.0 * clamp(beside - plan.sea, 0.0, 1e6)
    planes[SLOPE, i, j], planes[CAVE_ROOF, i, j] = slope, wall if wall > roof else roof


@inline
def _set_top(plan: Any, planes: Floats, i: int, j: int, step: int) -> None:
    slope, shore = np.float64(planes[SLOPE, i, j]), plan.sea - 0.5
    if step == 1 and abs(planes[HEIGHT, i, j] - shore) < _BANK_FADE:
        planes[HEIGHT, i, j] = shore + _with_bank(planes[HEIGHT, i, j] - shore, slope)
    height, size = np.float64(planes[HEIGHT, i, j]), notch_size(plan, slope) if step == 1 else 0.0
    top = as_int(np.floor(height + 0.5))
    while (
        size > 0.0 and height - (top - 0.5) < size * notch_share(np.float64(planes[GLADE, i, j]), top - 1)[0]
    ):
        top -= 1
    planes[TOP, i, j] = top


@inline
def _copy_plane(planes: Floats, source: int, target: int) -> None:
    for i in range(planes.shape[1]):
        for j in range(planes.shape[2]):
            planes[target, i, j] = planes[source, i, j]


@linked(*LAND_ARGUMENTS)
def make_smooth_columns(plan: Any, tables: Tables, planes: Floats, place: Place) -> None:
    """`make_columns` for smooth ground. Unless the game changes the heights, the biomes are the same."""
    (_, nx, ny), step = planes.shape, place[2]
    # Columns as far apart as the lattice's nodes show no creases, and a spline would cost many more nodes.
    is_splined = step < LATTICE or not plan.links[LAND]
    call_land(plan.links[SMOOTH_LAND if is_splined else LAND], (plan, tables, planes, place))
    if plan.links[GAME_HEIGHT]:
        _copy_plane(planes, TOP if is_splined else HEIGHT, HEIGHT)
        run_height_stage(plan, tables, planes, place)
    call_choose(plan.links[CHOOSE_BIOMES], (plan, planes.reshape(PLANES, nx * ny)))
    if is_splined and not plan.links[GAME_HEIGHT]:
        _copy_plane(planes, TOP, HEIGHT)
    for i in range(BORDER, nx - BORDER):
        for j in range(BORDER, ny - BORDER):
            _measure_column(plan, planes, i, j, step)
    if plan.links[GAME_BIOMES]:
        run_biome_stage(plan, tables, planes, place, np.empty((nx, ny), np.uint8))
    for i in range(BORDER, nx - BORDER):
        for j in range(BORDER, ny - BORDER):
            _set_top(plan, planes, i, j, step)
