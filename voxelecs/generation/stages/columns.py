"""The values computed once for each column: height, slope, biome and the least depth of caves."""

from typing import Any

import numpy as np

from voxelecs.generation.region import Region
from voxelecs.generation.stages.landform import GLADE_EDGE
from voxelecs.generation.stages.plan import (
    BIOME,
    CAVE_ROOF,
    CHOOSE_ARGUMENTS,
    CHOOSE_BIOMES,
    GAME_BIOMES,
    GAME_HEIGHT,
    GLADE,
    HEIGHT,
    LAND,
    LAND_ARGUMENTS,
    MAX_HEIGHT,
    MOISTURE,
    PLANES,
    ROOF,
    SLOPE,
    TEMPERATURE,
    TOP,
    Climate,
    Floats,
    Place,
    Tables,
    call_choose,
    call_game_biomes,
    call_game_height,
    call_land,
    clamp,
)
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import linked
from voxelecs.noise.hashing import as_int

BORDER = 2  # columns at each edge of a grid that serve only as neighbours
DEEPEST_NOTCH = 26
NOTCH_SPACING = 15.0  # voxels of height from one notch to the next
NOTCH_DRIFT = 1.6  # spacings by which the glade field moves them up and down
_CLIFF = 1.7  # the slope above which a cliff gets notches: horizontal cuts that leave overhangs


@inline
def notch_size(plan: Any, slope: float) -> float:
    return clamp((slope - _CLIFF) * 6.0 * plan.overhangs, 0.0, float(DEEPEST_NOTCH))


@inline
def is_notched(size: float, height: float, glade: float, z: int) -> bool:
    """Whether a voxel is cut out of a cliff, in one of the horizontal bands that leave overhangs."""
    phase = z * (1.0 / NOTCH_SPACING) + NOTCH_DRIFT * glade
    wave = 1.0 - 2.0 * abs(phase - np.floor(phase) - 0.5)
    return bool((z > 2) & (height - z < size * wave * wave * (3.0 - 2.0 * wave)))


@inline
def cave_opening(plan: Any, glade: float, slope: float, above_sea: float) -> float:
    """Return by how much caves may come nearer to the surface than `ROOF`."""
    opening = clamp((glade - GLADE_EDGE) * 150.0, 0.0, 10.0) + clamp((slope - 1.3) * 12.0, 0.0, 10.0)
    return float(opening * plan.openings * clamp((above_sea - 5.0) * 0.25, 0.0, 1.0))


@inline
def cave_roof(plan: Any, glade: float, slope: float, above_sea: float) -> float:
    """Return the least depth of caves. It is negative where they may open: in glades and on dry cliffs."""
    return float(np.floor(ROOF - cave_opening(plan, glade, slope, above_sea)))


@linked(*CHOOSE_ARGUMENTS)
def choose_biomes(plan: Any, planes: Floats) -> None:
    """Set `planes[BIOME, n]` to the first biome whose ranges hold point n, or else to the last."""
    last = np.float32(plan.biome_count - 1)
    for n in range(planes.shape[1]):
        planes[BIOME, n] = last
    for index in range(plan.biome_count - 1):
        r = plan.biomes[index].ranges
        low, high = (r[0, 0], r[1, 0], r[2, 0], r[3, 0]), (r[0, 1], r[1, 1], r[2, 1], r[3, 1])
        for n in range(planes.shape[1]):
            inside = (low[0] <= planes[0, n]) & (planes[0, n] < high[0])
            inside &= (low[1] <= planes[1, n]) & (planes[1, n] < high[1])
            inside &= (low[2] <= planes[2, n]) & (planes[2, n] < high[2])
            inside &= (low[3] <= planes[3, n]) & (planes[3, n] < high[3])
            # As arithmetic, because a conditional store is slow in vector form.
            offer, held = np.float32(index) + last * np.float32(not inside), planes[BIOME, n]
            planes[BIOME, n] = offer if offer < held else held


@inline
def slope_at(planes: Floats, i: int, j: int, step: int) -> float:
    span = BORDER if step == 1 else 1
    along_x = planes[HEIGHT, i + span, j] - planes[HEIGHT, i - span, j]
    along_y = planes[HEIGHT, i, j + span] - planes[HEIGHT, i, j - span]
    return float(np.sqrt(np.float64(along_x * along_x + along_y * along_y)) / (2 * span * step))


@inline
def lowest_neighbour(planes: Floats, i: int, j: int) -> float:
    lowest = clamp(planes[HEIGHT, i - 1, j], np.float32(-MAX_HEIGHT), planes[HEIGHT, i + 1, j])
    lowest = clamp(lowest, np.float32(-MAX_HEIGHT), planes[HEIGHT, i, j - 1])
    return float(clamp(lowest, np.float32(-MAX_HEIGHT), planes[HEIGHT, i, j + 1]))


@inline
def _finish_column(plan: Any, planes: Floats, i: int, j: int, step: int) -> None:
    height, glade = np.float64(planes[HEIGHT, i, j]), np.float64(planes[GLADE, i, j])
    slope = np.float64(np.float32(slope_at(planes, i, j, step)))
    top, size = as_int(np.floor(height + 0.5)), notch_size(plan, slope)
    while step == 1 and size > 0.0 and is_notched(size, height, glade, top - 1):
        top -= 1
    roof = cave_roof(plan, glade, slope, np.float64(top - plan.sea))
    beside = lowest_neighbour(planes, i, j)
    if beside < plan.sea and top - beside + 2.0 > roof:  # keep a wall between caves and adjacent water
        roof = np.floor(top - beside + 2.0)
    planes[SLOPE, i, j], planes[TOP, i, j], planes[CAVE_ROOF, i, j] = slope, top, roof


@inline
def run_height_stage(plan: Any, tables: Tables, planes: Floats, place: Place) -> None:
    region = Region(place[0], place[1], 0, place[2], plan.seed, tables.params)
    call_game_height(plan.links[GAME_HEIGHT], (planes[HEIGHT], region))
    for i in range(planes.shape[1]):
        for j in range(planes.shape[2]):
            if not abs(planes[HEIGHT, i, j]) <= MAX_HEIGHT:
                raise ValueError("the height stage must give heights from -8192 to 8192")


@inline
def run_biome_stage(plan: Any, tables: Tables, planes: Floats, place: Place, biomes: Any) -> None:
    """`biomes` is a uint8 array like a plane, for the game's function to change."""
    _, nx, ny = planes.shape
    for i in range(nx):
        for j in range(ny):
            biomes[i, j] = planes[BIOME, i, j]
    region = Region(place[0], place[1], 0, place[2], plan.seed, tables.params)
    climate = Climate(planes[HEIGHT], planes[TEMPERATURE], planes[MOISTURE])
    call_game_biomes(plan.links[GAME_BIOMES], (biomes, region, climate))
    for i in range(nx):
        for j in range(ny):
            if biomes[i, j] >= plan.biome_count:
                raise ValueError("the biome stage must give indices into the generator's biomes")
            planes[BIOME, i, j] = biomes[i, j]


@linked(*LAND_ARGUMENTS)
def make_columns(plan: Any, tables: Tables, planes: Floats, place: Place) -> None:
    """Fill all planes of a grid of columns, except within `BORDER` of its edges."""
    _, nx, ny = planes.shape
    call_land(plan.links[LAND], (plan, tables, planes, place))
    if plan.links[GAME_HEIGHT]:
        run_height_stage(plan, tables, planes, place)
    call_choose(plan.links[CHOOSE_BIOMES], (plan, planes.reshape(PLANES, nx * ny)))
    for i in range(BORDER, nx - BORDER):
        for j in range(BORDER, ny - BORDER):
            _finish_column(plan, planes, i, j, place[2])
    if plan.links[GAME_BIOMES]:
        run_biome_stage(plan, tables, planes, place, np.empty((nx, ny), np.uint8))
