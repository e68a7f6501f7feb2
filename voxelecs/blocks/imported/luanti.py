"""What Luanti's names and `param2` mean, and what a turn or mirror does to them.

A file does not say what a node's `param2` is, so these rules follow Minetest Game's names, which most mods
copy. Its +z is our north, and its +y our up.
"""

from __future__ import annotations

import re

from voxelecs.blocks.imported import minecraft
from voxelecs.blocks.imported.reading import FRONT_TOWARDS, Reading, Texts, small_number
from voxelecs.blocks.symmetry import ALL, DOWN, EAST, IDENTITY, MIRRORS, NORTH, SOUTH, UP, WEST, Symmetry

_MODS = frozenset(
    "default stairs doors walls xpanes wool flowers farming beds vessels carts fire tnt bones".split()  # noqa: SIM905
)
# A facedir is 4 times the place here of the side that the node's top is on, plus that of its back.
_BACKS = {
    UP: (NORTH, EAST, SOUTH, WEST),
    NORTH: (DOWN, EAST, UP, WEST),
    SOUTH: (UP, EAST, DOWN, WEST),
    EAST: (NORTH, DOWN, SOUTH, UP),
    WEST: (NORTH, UP, SOUTH, DOWN),
    DOWN: (NORTH, WEST, SOUTH, EAST),
}
_TURNS = {(turn.y, turn.z): turn for turn in ALL if not turn.is_mirror}
_FACEDIRS = tuple(_TURNS[back, top] for top, backs in _BACKS.items() for back in backs)
_WALLS = (UP, DOWN, EAST, WEST, NORTH, SOUTH)  # by wallmounted value: the side that the node is fixed to
_FACEDIR_BITS, _WALL_BITS = 31, 7  # the rest of param2 may be a colour
_DIAGONAL = Symmetry(SOUTH, WEST, UP)  # the mirror that leaves a corner stair as it is

# The first pattern that matches a whole name gives its form and properties. Its group is the stem.
_RULES = [
    (re.compile(pattern), form, texts)
    for pattern, form, texts in (
        (r"stair_inner_(.+)|stair_(.+)_inner", "stairs", {"shape": "inner_left"}),
        (r"stair_outer_(.+)|stair_(.+)_outer", "stairs", {"shape": "outer_left"}),
        (r"stair_(.+)", "stairs", {}),
        (r"slab_(.+)_double", "cube", {}),
        (r"slab_(.+)_top", "slab", {"type": "top"}),
        (r"slab_(.+)", "slab", {}),
        (r"door_(.+)_[ad]", "door", {}),
        (r"door_(.+)_[bc]", "door", {"hinge": "right"}),
        (r"trapdoor_?(.*?)_?open", "trapdoor", {"open": "true"}),
        (r"trapdoor_?(.*)", "trapdoor", {}),
        (r"gate_(.+)_open", "gate", {"open": "true"}),
        (r"gate_(.+)_closed", "gate", {}),
        (r"fence_(?:rail_)?(.+)", "fence", {}),
        (r"(.*(?:pane|bar))_flat", "pane", {"east": "true", "west": "true"}),
        (r"(.*pane|bar)", "pane", {}),
        (r"(ladder.*)", "ladder", {}),
        (r"(torch)(?:_wall|_ceiling)?", "torch", {}),
        (r"sign_wall_?(.*)", "wall_sign", {}),
        (r"(.*chest)(?:_.*|\d*)", "chest", {}),
        (r"(furnace)_active", "furnace", {"lit": "true"}),
        (r"(.*bed)_top", "bed", {"part": "head"}),
        (r"(.*bed)_bottom", "bed", {}),
        (r"(.*(?:water|lava))_(?:source|flowing)", "liquid", {}),
        (r"(.*(?:grass|fern|wheat|cotton))_\d", "plant", {}),
        (r"(junglegrass|.*shrub|.*sapling|papyrus|.*bush_stem|mushroom_(?:red|brown)|.*_flame)", "plant", {}),
        (r"(waterlily).*", "litter", {}),
        (r"(apple)", "head", {}),
        (r"(.*rail)", "rail", {}),
    )
]
_FORM_OF_MOD = {"walls": "wall", "flowers": "plant", "vessels": "candle"}
_WALLMOUNTED = ("torch", "ladder", "wall_sign")
# Their param2 is no direction. Nor is it known to be one for a cube whose name has none of these words.
_UPRIGHT = ("plant", "liquid", "fence", "wall", "layer", "head", "rail", "candle", "carpet", "invisible")
_TURNING_CUBE = re.compile(r"tree$|log|trunk|wood$|shelf|pillar|furnace|cactus|brick$")


def is_luanti(mod: str, path: str, texts: Texts) -> bool:
    return "param2" in texts or mod in _MODS or mod.startswith("mcl_") or path.startswith(("stair_", "slab_"))


def needs_param2(mod: str, path: str) -> bool:
    """Whether a node's name must have `param2` even if that is 0, or it would be misread as Minecraft's."""
    if is_luanti(mod, path, {}):
        return False
    form, _, own = _form_of(mod, path, {})
    return form != "cube" or _has_facedir(form, path, own)


def read(mod: str, path: str, texts: Texts) -> Reading:
    form, stem, own = _form_of(mod, path, texts)
    param2 = small_number(texts, "param2", 0, 255)
    if path.endswith("_flowing"):  # its level runs up to 7, and Minecraft's down from 1
        own = {"level": str(8 if param2 & 8 else max(7 - (param2 & 7), 1))}
    elif form == "plant" and path[-1].isdigit():
        own = {"age": str(int(path[-1]) - 1)}
    pose = IDENTITY
    if form in _WALLMOUNTED:
        pose = FRONT_TOWARDS[_wall(param2) ^ 1]
    elif _has_facedir(form, path, own):
        pose = _facedir(param2)
    if own.get("hinge") == "right":
        pose = pose.after(MIRRORS[0])
    if own.get("type") == "top":
        pose = pose.after(MIRRORS[2])
    return Reading(form, stem, {**texts, **own}, pose)


def transformed(mod: str, path: str, texts: Texts, symmetry: Symmetry) -> tuple[str, dict[str, str]]:
    """The name and properties after a turn or mirror."""
    form, _, own = _form_of(mod, path, texts)
    old = new = small_number(texts, "param2", 0, 255)
    moved = minecraft.moved_properties(path, texts, symmetry)  # the sides of fences
    if form in _WALLMOUNTED:
        new = old & ~_WALL_BITS | _WALLS.index(symmetry.face(_wall(old)))
    elif _has_facedir(form, path, own):
        pose = symmetry.after(_facedir(old))
        if symmetry.is_mirror:  # a facedir is a turn, so the node's own mirror plane must take the rest
            pose = pose.after(_DIAGONAL if "shape" in own else MIRRORS[0])
            if "door" in texts:
                moved["door"] = _other_hinge(texts["door"])
            elif form == "door":
                path = _other_hinge(path)
        new = old & ~_FACEDIR_BITS | _FACEDIRS.index(pose)
    if new != old:
        moved["param2"] = str(new)
        if not new and not needs_param2(mod, path):
            del moved["param2"]
    return path, moved


def _form_of(mod: str, path: str, texts: Texts) -> tuple[str, str, Texts]:
    if "door" in texts:  # the hidden node above a door, which the reader has told about that door
        form, stem, own = _form_of(mod, texts["door"], {})
        return form, stem, {**own, "half": "upper"}
    for pattern, form, own in _RULES:
        if match := pattern.fullmatch(path):
            return form, next(filter(None, match.groups()), ""), own
    if mod == "wool":
        return "cube", f"{path}_wool", {}
    if path.startswith("dirt_with"):
        return "cube", path, {}
    form, stem, *_ = minecraft.read(path, {})
    return _FORM_OF_MOD.get(mod, form), stem, {}


def _has_facedir(form: str, path: str, own: Texts) -> bool:
    if form == "cube":
        return _TURNING_CUBE.search(path) is not None
    return bool(own) if form == "pane" else form not in _UPRIGHT


def _facedir(param2: int) -> Symmetry:
    return _FACEDIRS[(param2 & _FACEDIR_BITS) % 24]


def _wall(param2: int) -> int:
    return _WALLS[(param2 & _WALL_BITS) % 6]


def _other_hinge(door: str) -> str:
    return door[:-1] + door[-1:].translate(str.maketrans("abcd", "badc"))
