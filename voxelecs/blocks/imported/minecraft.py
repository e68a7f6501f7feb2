"""What Minecraft's names and properties mean, and what a turn or mirror does to them.

Its north, east and up are ours. Its y axis is our z, and its z axis our y.
"""

from __future__ import annotations

import re

from voxelecs.blocks.imported.reading import FRONT_TOWARDS, Reading, Texts, longest_ending, small_number
from voxelecs.blocks.orientation import DIRECTIONS, orientation_of
from voxelecs.blocks.symmetry import DOWN, EAST, IDENTITY, MIRRORS, NORTH, SOUTH, UP, WEST, Symmetry

# For each form, the endings of the names that have it. The longest ending decides. One that starts with "-"
# is no part of the stem.
ENDINGS = {
    "cube": "sea_lantern jack_o_lantern dried_kelp mangrove_roots powder_snow",
    "stairs": "-stairs",
    "slab": "-slab",
    "door": "-door",
    "trapdoor": "-trapdoor",
    "fence": "-fence",
    "gate": "-fence_gate",
    "wall": "-wall",
    "pane": "-pane bars",
    "ladder": "ladder",
    "torch": "torch",
    "chest": "chest",
    "furnace": "furnace smoker dispenser dropper observer crafter",
    "liquid": "water lava bubble_column",
    "plant": (
        "grass fern bush sapling propagule fungus roots sprouts mushroom coral coral_fan coral_wall_fan "
        "dandelion poppy orchid allium bluet tulip daisy cornflower lily_of_the_valley rose sunflower lilac "
        "peony torchflower eyeblossom flower plant blossom dripleaf dripleaf_stem sugar_cane kelp seagrass "
        "cobweb fire pointed_dripstone weeping_vines twisting_vines cave_vines hanging_moss bamboo_sapling "
        "wheat carrots potatoes beetroots nether_wart melon_stem pumpkin_stem crop"
    ),
    "bud": "amethyst_bud amethyst_cluster",
    "pot": "flower_pot",
    "vine": "vine lichen sculk_vein resin_clump",
    "layer": "snow",
    "carpet": "carpet",
    "litter": "lily_pad petals leaf_litter wildflowers frogspawn",
    "plate": "-pressure_plate",
    "path": "farmland path",
    "button": "-button",
    "lever": "lever tripwire_hook",
    "sign": "-sign",
    "wall_sign": "-wall_sign",
    "hanging_sign": "-hanging_sign -wall_hanging_sign",
    "banner": "banner",
    "wall_banner": "wall_banner",
    "head": "head skull conduit egg heavy_core cocoa dried_ghast",
    "wall_head": "wall_head wall_skull",
    "bed": "bed",
    "lantern": "lantern",
    "chain": "chain",
    "rod": "rod",
    "post": "bamboo",
    "candle": "candle sea_pickle",
    "cauldron": "cauldron composter",
    "hopper": "hopper",
    "anvil": "anvil grindstone",
    "stand": "lectern brewing_stand bell",
    "campfire": "campfire",
    "cake": "cake",
    "low_table": "enchanting_table stonecutter end_portal_frame",
    "sensor": "daylight_detector sensor shrieker",
    "diode": "repeater comparator",
    "wire": "redstone_wire tripwire",
    "rail": "rail",
    "piston": "piston",
    "piston_head": "piston_head",
    "scaffolding": "scaffolding",
    "portal": "nether_portal",
    "invisible": "barrier moving_piston",
}
_FORMS = {end.lstrip("-"): (form, end[0] == "-") for form, ends in ENDINGS.items() for end in ends.split()}
# Their `facing` is the way that the player looked, so their front is on the other side.
FACING_AWAY = ("stairs", "door", "gate", "bed")
# What a form's properties are if its name leaves them out.
_WET, _NORTH = {"waterlogged": "false"}, {"facing": "north"}
_APART = dict.fromkeys(DIRECTIONS[:4], "false") | _WET
_DEFAULTS = {
    "stairs": _NORTH | {"half": "bottom", "shape": "straight"} | _WET,
    "slab": {"type": "bottom"} | _WET,
    "door": _NORTH | {"half": "lower", "hinge": "left", "open": "false"},
    "trapdoor": _NORTH | {"half": "bottom", "open": "false"} | _WET,
    "gate": _NORTH | {"open": "false"},
    "wall": dict.fromkeys(DIRECTIONS[:4], "none") | {"up": "true"} | _WET,
    "bed": _NORTH | {"part": "foot"},
    "liquid": {"level": "0"},
    **dict.fromkeys(("fence", "pane"), _APART),
    **dict.fromkeys(("ladder", "chest", "furnace", "wall_sign", "wall_banner", "wall_head"), _NORTH),
}
_AXES = dict(zip("yxz", orientation_of("axis").poses.values(), strict=True))
TYPE_NAME = re.compile(r"minecraft:([a-z0-9_]{1,64})")
_DIRECTION = re.compile(rf"(?<![a-z])(?:{'|'.join(DIRECTIONS)})(?![a-z])")
_HAND = re.compile(r"(?<![a-z])(?:left|right)(?![a-z])")
_UPSIDE_DOWN = {
    "half": ("top", "bottom", "upper", "lower"),
    "type": ("top", "bottom"),
    "face": ("floor", "ceiling"),
    "attachment": ("floor", "ceiling"),
    "hanging": ("true", "false"),
}


def read(path: str, texts: Texts) -> Reading:
    """`path` is a name without its namespace or properties."""
    if path.startswith("potted_"):
        return Reading("pot", path.removeprefix("potted_"), texts)
    ending = longest_ending(path, _FORMS)
    form, is_cut = ("invisible", False) if path == "light" else _FORMS.get(ending or "", ("cube", False))
    if path == "grass" and "snowy" in texts:  # before 1.13, this was the name of the grass block
        return Reading("cube", "grass_block", texts)
    stem = path.removesuffix(ending or "").rstrip("_") if is_cut else path
    # Before 1.13, one name stood for all the woods or dyes.
    stem = "_".join(filter(None, (texts.get("color"), texts.get("variant"), stem)))
    return Reading(form, stem, texts, _pose(form, {**_defaults(form, path), **texts}))


def with_defaults(path: str, texts: Texts) -> dict[str, str]:
    """The properties, with those that decide the block's shape added if they are missing."""
    return {**_defaults(read(path, texts).form, path), **texts}


def _defaults(form: str, path: str) -> Texts:
    if path.endswith("wall_torch"):
        return _NORTH
    if path.endswith(("_log", "_wood", "_hyphae", "_pillar")):
        return {"axis": "y"}
    return {} if path == "bubble_column" else _DEFAULTS.get(form, {})


def _pose(form: str, texts: Texts) -> Symmetry:
    if texts.get("axis") in _AXES and form != "portal":
        return _AXES[texts["axis"]]
    pose = IDENTITY
    if (facing := texts.get("facing")) in DIRECTIONS:
        pose = FRONT_TOWARDS[DIRECTIONS.index(facing) ^ (form in FACING_AWAY)]
    elif form in ("torch", "rod", "bud"):
        pose = FRONT_TOWARDS[UP]
    if texts.get("face") in ("floor", "ceiling") and form in ("button", "lever"):
        pose = pose.after(FRONT_TOWARDS[UP if texts["face"] == "floor" else DOWN])
    elif "top" in (texts.get("half"), texts.get("type")) or texts.get("face") == "ceiling":
        pose = pose.after(MIRRORS[2])
    return pose.after(MIRRORS[0]) if texts.get("hinge") == "right" else pose


def transformed(path: str, texts: Texts, symmetry: Symmetry) -> dict[str, str]:
    """The properties after a turn or mirror. One that the name left out is added if it has changed."""
    if not symmetry.keeps_z_axis:  # only what has an axis can lie on its side
        pose = symmetry.after(_AXES.get(texts.get("axis", ""), IDENTITY))
        return {key: "xzy"[pose.z >> 1] if key == "axis" else text for key, text in texts.items()}
    whole = with_defaults(path, texts)
    moved = moved_properties(path, {**texts, **whole}, symmetry)
    return {key: text for key, text in moved.items() if key in texts or text != whole.get(key)}


def moved_properties(path: str, texts: Texts, symmetry: Symmetry) -> dict[str, str]:
    """The properties after a turn or mirror that keeps the z axis upright or turns it over.

    They go by the properties' own names, so they serve for the blocks of mods too. What Minecraft cannot have
    upside down, such as a hopper, stays upright.
    """
    is_over = symmetry.z == DOWN
    level = symmetry._replace(z=UP)
    moved = {}
    for key, text in texts.items():
        if key == "axis" and text in ("x", "z") and level.x >> 1:
            text = "z" if text == "x" else "x"
        elif key == "rotation" and (turn := small_number(texts, key, 16, 16)) < 16:
            text = str(_rotation(turn, level))
        elif key in ("facing", "vertical_direction"):
            text = _directions(text, level if path.endswith("hopper") else symmetry)
        elif key == "orientation":
            text = _directions(text, symmetry if text[:2] in ("up", "do") else level)
        elif key == "shape":
            text = _north_first(_directions(text, level))
        if level.is_mirror and key in ("shape", "hinge", "type", "side_chain"):
            text = _HAND.sub(lambda hand: "left" if hand[0] == "right" else "right", text)
        if is_over and text in (choices := _UPSIDE_DOWN.get(key, ())):
            text = choices[choices.index(text) ^ 1]
        has_both = "up" in texts and "down" in texts
        moved[_north_first(_directions(key, symmetry if has_both else level))] = text
    # The keys keep their order, if they are the same keys.
    return {key: moved[key] for key in texts if key in moved} | moved


def _directions(text: str, symmetry: Symmetry) -> str:
    return _DIRECTION.sub(lambda word: DIRECTIONS[symmetry.face(DIRECTIONS.index(word[0]))], text)


def _north_first(text: str) -> str:
    """Two directions as Minecraft spells them: ``north_south``, ``east_west``, ``south_east``."""
    words, order = text.split("_"), ("north", "south", "east", "west")
    return "_".join(sorted(words, key=order.index)) if set(words) <= set(order) else text


def _rotation(sixteenths: int, symmetry: Symmetry) -> int:
    """A sign's rotation, which starts at the south and runs clockwise."""
    south = 4 * (SOUTH, WEST, NORTH, EAST).index(symmetry.face(SOUTH))
    return (south + (-sixteenths if symmetry.is_mirror else sixteenths)) % 16
