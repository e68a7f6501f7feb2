"""Finds the Minecraft block that is most like one of ours."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.block_type import CORNER, PART, SIDES, WATER
from voxelecs.blocks.imported import materials, minecraft, names, palette
from voxelecs.blocks.names import split_level, text_of
from voxelecs.blocks.orientation import DIRECTIONS, FRONT
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.symmetry import DOWN, UP
from voxelecs.blocks.tables import PLANT, SOURCE_LEVEL

# Each stock block, and after a colon its name in Minecraft if that differs.
_STOCK_NAMES = """
    stone dirt sand gravel sandstone red_sand clay ice glass cobblestone cactus fern dead_bush coal_ore
    copper_ore iron_ore gold_ore diamond_ore birch_log birch_leaves jungle_leaves ladder torch chest furnace
    wheat mud grass:grass_block dry_grass:grass_block snow:snow_block moss:moss_block planks:oak_planks
    brick:bricks log:oak_log pine_log:spruce_log trunk:oak_log birch_trunk:birch_log pine_trunk:spruce_log
    leaves:oak_leaves pine_leaves:spruce_leaves tall_grass:fern flower_red:poppy flower_yellow:dandelion
    mushroom:red_mushroom reeds:sugar_cane lamp:glowstone lamp_red:shroomlight lamp_green:sea_lantern
    lamp_blue:sea_lantern crystal:amethyst_block slab:oak_slab plank_slab:oak_slab stairs:oak_stairs
    plank_stairs:oak_stairs door:oak_door trapdoor:oak_trapdoor gate:oak_fence_gate fence:oak_fence
    wall:cobblestone_wall pane:glass_pane
"""
_STOCK = {ours: theirs or ours for ours, _, theirs in (word.partition(":") for word in _STOCK_NAMES.split())}
_DYES = [
    dye for dye in palette.DYE_COLORS if dye not in ("silver", "grey", "dark_grey", "dark_green", "violet")
]
# Plain cubes that neither fall nor burn out, by what they stand for.
_OPAQUE = (
    *(f"{dye}_{material}" for material in ("concrete", "terracotta") for dye in _DYES),
    *("terracotta", "stone", "sandstone", "oak_planks", "spruce_planks", "birch_planks", "dark_oak_planks"),
    *("prismarine", "packed_ice", "purpur_block", "diorite", "snow_block", "emerald_block", "diamond_block"),
)
_GLASS = tuple(f"{dye}_stained_glass" for dye in _DYES)
_LAMPS = ("glowstone", "sea_lantern", "shroomlight")
_WEIGHTS = np.array([3, 4, 2])  # roughly how much the eye notices each channel


def minecraft_name(blocks: Blocks, block: int) -> str:
    """A block's name in a `.schem` file. That of an imported block is its own."""
    definition, kind = blocks.definition(block), blocks.catalog.type_of(block)
    if kind is not None and kind.imported:
        return kind.name
    if definition.kind == "air":
        return "minecraft:air"
    if definition.kind == "liquid":
        level = SOURCE_LEVEL - (split_level(definition.name)[1] or SOURCE_LEVEL)
        return f"minecraft:{'lava' if any(definition.light) else 'water'}[level={level}]"
    path = _of_like_name(blocks, block) or _of_like_shape(blocks, block)
    if path is None:
        *color, alpha = blocks.tables.color[block, UP].tolist()
        return nearest_name((*color, alpha), any(definition.light))
    path, texts = _with_properties(path, blocks, block)
    return names.joined(f"minecraft:{path}", dict(sorted(texts.items())))


def nearest_name(color: tuple[int, ...], is_lit: bool) -> str:
    """The cube that is nearest in colour."""
    paths = _LAMPS if is_lit else _GLASS if color[3] < 255 else _OPAQUE
    return f"minecraft:{paths[(np.square(_colors(paths) - color[:3]) @ _WEIGHTS).argmin()]}"


@cache
def _colors(paths: tuple[str, ...]) -> NDArray[np.int64]:
    return np.array([materials.color_of(f"minecraft:{path}")[:3] for path in paths], np.int64)


def _of_like_name(blocks: Blocks, block: int) -> str | None:
    """For a stock block, or a game's own that it has named after one of Minecraft's."""
    kind = blocks.catalog.type_of(block)
    if kind is None:
        return None
    if match := minecraft.TYPE_NAME.fullmatch(kind.name):
        return match[1]
    path = _STOCK.get(kind.name.removeprefix("smooth_"))
    is_cube = blocks.definition(block).shape is None  # a game's own wall or door may be one
    return path if path and is_cube == (names.read(f"minecraft:{path}").form in ("cube", "furnace")) else None


def _of_like_shape(blocks: Blocks, block: int) -> str | None:
    """For a game's own block that behaves like a door, a fence, stairs, leaves or a plant."""
    definition, kind = blocks.definition(block), blocks.catalog.type_of(block)
    if kind is None:
        return None
    if kind.corners:
        return "oak_stairs"
    if kind.has_sides:
        return "glass_pane" if definition.blended else "oak_fence"
    if kind.extends == "up" and "open" in kind.properties:
        return "oak_door"
    if definition.kind == "foliage":
        return "oak_leaves"
    return "fern" if blocks.tables.surface[block] == PLANT else None


def _with_properties(path: str, blocks: Blocks, block: int) -> tuple[str, dict[str, str]]:
    """A Minecraft block, turned and joined as one of ours is."""
    state = blocks.catalog.states[block]
    assert state is not None
    kind = blocks.catalog.types[state.type]
    pose, values = kind.pose(state.values, state.extra), state.values
    form, front, is_over = names.read(f"minecraft:{path}").form, pose.face(FRONT), pose.z == DOWN
    own = {key: text_of(value) for key, value in values.items()}
    texts: dict[str, str] = {}
    if form in ("stairs", "door", "gate", "trapdoor", "ladder", "chest", "furnace") and front < UP:
        texts["facing"] = DIRECTIONS[front ^ (form in minecraft.FACING_AWAY)]
    if form in ("stairs", "trapdoor", "slab"):
        texts["type" if form == "slab" else "half"] = "top" if is_over else "bottom"
    if form in ("door", "trapdoor", "gate"):
        texts["open"] = "true" if values.get("open") is True else "false"
    if form in ("fence", "pane", "wall"):
        joined, apart = ("low", "none") if form == "wall" else ("true", "false")
        texts |= {side: joined if values.get(side) else apart for side in SIDES}
    if form == "wall":
        is_straight = texts["north"] == texts["south"] != texts["east"] == texts["west"]
        texts["up"] = text_of(not is_straight)
    elif form == "stairs":
        texts["shape"] = own.get(CORNER, "straight") if kind.corners else "straight"
    elif form == "door":
        texts["half"] = "upper" if (values.get(PART) == "upper") != is_over else "lower"
        texts["hinge"] = "right" if pose.is_mirror != is_over else "left"
    elif form == "torch" and front < UP and "facing" in values:
        return "wall_torch", {"facing": DIRECTIONS[front]}
    elif form == "furnace":
        texts["lit"] = "true" if values.get("lit") is True else "false"
    elif path == "wheat":
        texts["age"] = own["age"] if own.get("age") in tuple("01234567") else "7"
    elif path.endswith("_log"):
        texts["axis"] = "xzy"[pose.z >> 1]
    elif path.endswith("_leaves"):
        texts["persistent"] = "true"  # or else they decay
    if form in ("stairs", "slab", "trapdoor", "fence", "pane", "wall", "ladder", "chest"):
        texts["waterlogged"] = text_of(bool(kind.liquid and values[WATER]))
    return path, texts
