"""What the stages are given: the plan, the planes of per-column numbers, and the types of their calls.

A plan is one numpy record, so that a kernel passes all of a generator's settings as one pointer. A *plane* is
a 2D array of one number for each column, such as its height. A *glade* is a gap in the trees, where caves may
reach the surface. Stages call each other through the addresses in `plan.links`; an address of 0 switches a
stage off.
"""

from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.generation.region import PARAMS, REGION, VOXELS
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import caller

_T = TypeVar("_T")

MAX_BIOMES = 62
MAX_ORES = 32
MAX_STRUCTURES = 64
MAX_PLANTS = 6
MAX_SOIL = 64
MAX_STRATA = 8
MAX_HEIGHT = 8192
NO_SEA = -(2**30) * 4
ROOF = 5  # voxels of rock that caves leave under the surface, outside the glades where they may open

# Planes of per-column numbers. The first `LANDFORM_PLANES` are interpolated from the lattice.
HEIGHT, TEMPERATURE, MOISTURE, INLAND, GLADE, SLOPE, CAVE_ROOF, BIOME, TOP, PLANES = range(10)
LANDFORM_PLANES = GLADE + 1

# A structure cell's write mode: over anything, into air, or into air and water.
REPLACES, FILLS_AIR, FILLS_AIR_OR_WATER = range(3)

# Indices into `plan.links`.
(
    SAMPLE_NOISE,
    GRID_NOISE,
    LANDFORM,
    LAND,
    CHOOSE_BIOMES,
    COLUMNS,
    FILL,
    CAVES,
    ORES,
    DECORATE,
    GAME_HEIGHT,
    GAME_BIOMES,
    GAME_CAVES,
    GAME_ORES,
    GAME_DECORATE,
    SMOOTH_LAND,
    SMOOTH_GROUND,
    SMOOTH_CAVES,
    LINKS,
) = range(19)

_BIOME = np.dtype(
    [
        ("ranges", "f4", (4, 2)),  # (least, beyond) for HEIGHT, TEMPERATURE, MOISTURE and INLAND
        ("max_slope", "f8"),
        ("top", "i8"),
        ("bank", "i8"),
        ("soil", "u2", (MAX_SOIL,)),  # the block at each depth from 1
        ("soil_depth", "i8"),
        ("lid", "i8"),
        ("strata", "i8", (MAX_STRATA,)),
        ("strata_count", "i8"),
        ("plants", "i8", (MAX_PLANTS,)),
        ("plant_chances", "f8", (MAX_PLANTS,)),  # cumulative
    ],
    align=True,
)
_ORE = np.dtype(
    [("veins", "f8"), *((name, "i8") for name in ("block", "size", "least", "beyond"))], align=True
)
_STRUCTURE = np.dtype(
    [
        *((name, "f8") for name in ("density", "lowest", "highest", "max_slope", "cover")),
        *((name, "i8") for name in ("salt", "biomes", "spacing", "first_model", "models", "clearing")),
        *((name, "i8") for name in ("reach", "above", "below", "canopy")),
    ],
    align=True,
)
PLAN_DTYPE = np.dtype(
    [
        ("links", "i8", (LINKS,)),
        *((name, "i8") for name in ("seed", "sea", "rock", "water", "depth", "radius", "repeat")),
        *((name, "i8") for name in ("biome_count", "ore_count", "structure_count")),
        *((name, "i8") for name in ("margin", "above", "below")),  # how far structures reach, in voxels
        *((name, "f8") for name in ("scale", "relief", "land", "mountains", "rivers", "overhangs")),
        *((name, "f8") for name in ("warmth", "wetness", "tunnels", "caverns", "openings")),
        ("vista", "f8", (4,)),  # x and y of the mountains near the origin, then of the bay
        ("biomes", _BIOME, (MAX_BIOMES,)),
        ("ores", _ORE, (MAX_ORES,)),
        ("structures", _STRUCTURE, (MAX_STRUCTURES,)),
    ],
    align=True,
)


class Ground(NamedTuple):
    """What a cave, ore or decoration stage is told about each cell of `out`. All are indexed like `out`.

    Attributes:
        depth: Voxels below the surface: 0 in the ground's top voxel, -1 just above it. int16, saturating.
        roof: The least `depth` at which a cave neither floods nor undermines a tree. int16.
        biome: The index of the biome in the generator's `biomes`. uint8. On a planet it is known only
            for depths from -1 to 4, and is 0 elsewhere.
    """

    depth: NDArray[np.int16]
    roof: NDArray[np.int16]
    biome: NDArray[np.uint8]


class Climate(NamedTuple):
    """What a biome stage is told about each column. All are float32 and indexed `[x, y]`.

    Attributes:
        height: Of the ground, in voxels.
        temperature: About -1 (frozen) to 1 (hot). It falls with height.
        moisture: About -1 (arid) to 1 (wet).
    """

    height: NDArray[np.float32]
    temperature: NDArray[np.float32]
    moisture: NDArray[np.float32]


STATES = 5  # the first of the columns of `Tables.cells` that hold states


class Tables(NamedTuple):
    """The parts of a plan whose size varies."""

    # Rows of x, y, z from the anchor, block and mode. If any block has states, twelve more columns follow
    # from `STATES` on: its state for each face that can be up, on dry land and in water.
    cells: NDArray[np.int32]
    models: NDArray[np.int32]  # model m is cells[models[m] : models[m + 1]]
    heights: NDArray[np.float32]  # a Heightmap's samples
    params: NDArray[np.float64]


Floats = NDArray[np.float32]
Voxels = NDArray[np.uint16]
Place = tuple[int, int, int]  # x, y, step

PLAN = numba.from_dtype(PLAN_DTYPE)
PLANS = types.Array(PLAN, 1, "C")
FLOATS_1, FLOATS_2, FLOATS_3 = (types.Array(types.float32, n, "C") for n in (1, 2, 3))
POINTS = types.float64[:, ::1]
PLACE = types.UniTuple(types.int64, 3)
SPAN = types.UniTuple(types.int64, 2)
GROUND = types.NamedTuple((types.int16[:, :, ::1], types.int16[:, :, ::1], types.uint8[:, :, ::1]), Ground)
CLIMATE = types.NamedUniTuple(FLOATS_2, 3, Climate)
TABLES = types.NamedTuple((types.int32[:, ::1], types.int32[::1], FLOATS_2, PARAMS), Tables)

LANDFORM_ARGUMENTS = (PLAN, FLOATS_2, POINTS)
LAND_ARGUMENTS = (PLAN, TABLES, FLOATS_3, PLACE)
CHOOSE_ARGUMENTS = (PLAN, FLOATS_2)
FILL_ARGUMENTS = (PLAN, TABLES, VOXELS, REGION, GROUND, FLOATS_1)
UNDERGROUND_ARGUMENTS = (PLAN, VOXELS, REGION, GROUND, FLOATS_1, SPAN)
DECORATE_ARGUMENTS = (PLAN, TABLES, VOXELS, REGION, FLOATS_3)
GAME_HEIGHT_ARGUMENTS = (FLOATS_2, REGION)
GAME_BIOMES_ARGUMENTS = (types.uint8[:, ::1], REGION, CLIMATE)
GAME_STAGE_ARGUMENTS = (VOXELS, REGION, GROUND)

call_landform = caller(*LANDFORM_ARGUMENTS)
call_land = caller(*LAND_ARGUMENTS)
call_choose = caller(*CHOOSE_ARGUMENTS)
call_fill = caller(*FILL_ARGUMENTS)
call_underground = caller(*UNDERGROUND_ARGUMENTS)
call_decorate = caller(*DECORATE_ARGUMENTS)
call_game_height = caller(*GAME_HEIGHT_ARGUMENTS)
call_game_biomes = caller(*GAME_BIOMES_ARGUMENTS)
call_game_stage = caller(*GAME_STAGE_ARGUMENTS)


@inline
def clamp(value: Any, least: _T, most: _T) -> _T:
    """Keep a value within two others of its type. NaN gives `least`."""
    value = value if value > least else least
    return value if value < most else most


@inline
def smooth(start: float, end: float, value: float) -> float:
    """Ease from 0 at `start` to 1 at `end`, which may be the smaller."""
    t = clamp((value - start) / (end - start), 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t)


@inline
def cells_below(height: int, origin: int, step: int) -> int:
    """Return how many cells from `origin` have their middles below `height`. It may be negative."""
    return height - origin if step == 1 else -((origin + (step - 1) // 2 - height) // step)
