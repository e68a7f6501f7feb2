"""The biomes, ores and trees of version 1. They are part of saved worlds, and must never change."""

from collections.abc import Callable

from voxelecs.generation.recipes import trees
from voxelecs.generation.recipes.settings import Biome, Ore
from voxelecs.generation.recipes.structure import Structure

_WET = (None, -0.5)  # the heights that round to below the sea's surface
_FROZEN = (None, -0.72)
_HOT = (0.4, None)
_BANDS = ("red_sand", "sandstone", "red_sand", "red_sand", "dirt", "red_sand", "sandstone")

BIOMES = (
    Biome("frozen_sea", "gravel", "gravel", lid="ice", height=_WET, temperature=(None, -0.85)),
    Biome(
        "swamp",
        "moss",
        "mud",
        plants={"fern": 0.03, "mushroom": 0.006},
        height=(-2.5, 4),
        temperature=(-0.3, None),
        moisture=(0.55, None),
        inland=(0.02, None),
    ),
    Biome("river", "sand", "clay", height=_WET, inland=(0.02, None)),
    Biome("ocean", "sand", "sand", height=_WET),
    Biome("peaks", "snow", ["snow"] * 2, max_slope=1.55, height=(70, None), temperature=_FROZEN),
    Biome("tundra", "snow", "dirt", temperature=_FROZEN),
    Biome("beach", "sand", "sand", height=(None, 2.5), inland=(None, 0.05)),
    Biome("taiga", bank="moss", plants={"fern": 0.02, "mushroom": 0.002}, temperature=(None, -0.3)),
    Biome(
        "badlands",
        "red_sand",
        ["red_sand"],
        strata=_BANDS,
        max_slope=0.7,
        plants={"dead_bush": 0.004},
        temperature=(0.25, None),
        moisture=(None, -0.45),
    ),
    Biome(
        "desert",
        "sand",
        "sand",
        strata=("sandstone",),
        plants={"dead_bush": 0.003},
        temperature=_HOT,
        moisture=(None, -0.08),
    ),
    Biome("savanna", "dry_grass", plants={"tall_grass": 0.02}, temperature=_HOT, moisture=(None, 0.28)),
    Biome("jungle", "moss", plants={"fern": 0.03, "flower_red": 0.003}, temperature=_HOT, max_slope=1.6),
    Biome(
        "forest",
        bank="moss",
        plants={"tall_grass": 0.015, "fern": 0.006, "mushroom": 0.001},
        moisture=(0.25, None),
    ),
    Biome(
        "birch_wood", bank="moss", plants={"tall_grass": 0.02, "flower_yellow": 0.006}, moisture=(0.02, None)
    ),
    Biome("meadow", bank="moss", plants={"tall_grass": 0.06, "flower_red": 0.007, "flower_yellow": 0.008}),
)

ORES = (
    Ore("coal_ore", (4, 72), veins=0.9, size=18),
    Ore("copper_ore", (10, 64), veins=0.5, size=12),
    Ore("iron_ore", (20, None), veins=0.6, size=11),
    Ore("gold_ore", (56, None), veins=0.25, size=8),
    Ore("diamond_ore", (96, None), veins=0.12, size=6),
)


def _scenery(
    shape: Callable[[int], trees.Names], density: float, spacing: int, *biomes: str, sink: int = 0
) -> Structure:
    return Structure(
        shape,
        density,
        spacing=spacing,
        biomes=biomes,
        max_slope=1.0,
        sink=sink,
        foundation=0,
        clearing=False,
        turn=False,
    )


TREES = (
    _scenery(trees.boulder, 0.25, 44, "meadow", "taiga", "tundra", sink=1),
    _scenery(trees.cactus, 0.45, 20, "desert", "badlands"),
    _scenery(trees.oak, 0.95, 8, "forest"),
    _scenery(trees.oak, 0.3, 26, "meadow", "birch_wood", "jungle", "swamp"),
    _scenery(trees.birch, 0.8, 9, "birch_wood"),
    _scenery(trees.pine, 0.9, 8, "taiga"),
    _scenery(trees.pine, 0.3, 20, "tundra"),
    _scenery(trees.jungle_tree, 1.0, 9, "jungle"),
    _scenery(trees.acacia, 0.5, 20, "savanna"),
    _scenery(trees.acacia, 0.7, 11, "swamp"),
)
