"""The shapes of imported blocks. Each is described with its front towards the south (-y), in sixteenths."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cache, lru_cache

import numpy as np

from voxelecs.blocks import extra_textures, stock
from voxelecs.blocks import textures as paint
from voxelecs.blocks.block_type import ARM_TURNS
from voxelecs.blocks.face_texture import Animation
from voxelecs.blocks.imported import textures
from voxelecs.blocks.imported.materials import PLANT_PATTERNS, Substance
from voxelecs.blocks.imported.reading import Reading, small_number
from voxelecs.blocks.looks import Arguments
from voxelecs.blocks.orientation import DIRECTIONS
from voxelecs.blocks.painting import over
from voxelecs.blocks.shape_algebra import CORNERS, cornered, joined
from voxelecs.blocks.shapes import Shape
from voxelecs.blocks.symmetry import DOWN, NORTH, SOUTH, UP

Form = Callable[[Reading, Substance, Arguments], Arguments]
"""Given the arguments for a cube of the substance, it returns those that differ."""

# These forms never change. A box is its low corner and its high one.
_FIXED = {
    "carpet": "0 0 0 16 16 1",
    "path": "0 0 0 16 16 15",
    "head": "4 4 0 12 12 8",
    "wall_head": "4 8 4 12 16 12",
    "chain": "7 7 0 9 9 16",
    "rod": "7 0 7 9 15 9, 6 15 6 10 16 10",
    "post": "6 6 0 10 10 16",
    "candle": "7 7 0 9 9 6",
    "cauldron": "0 0 0 16 16 3, 0 0 3 2 16 16, 14 0 3 16 16 16, 2 0 3 14 2 16, 2 14 3 14 16 16",
    "anvil": "2 2 0 14 14 4, 6 4 4 10 12 10, 3 0 10 13 16 16",
    "stand": "2 2 0 14 14 2, 6 6 2 10 10 10, 3 3 10 13 13 14",
    "cake": "1 1 0 15 15 8",
    "low_table": "0 0 0 16 16 12",
    "sensor": "0 0 0 16 16 6",
    "diode": "0 0 0 16 16 2, 7 2 2 9 4 7, 7 10 2 9 12 7",
    "piston_head": "0 0 0 16 4 16, 6 4 6 10 16 10",
}
_FIXED_AND_PASSABLE = {
    "plate": "1 1 0 15 15 1",
    "button": "5 14 6 11 16 10",
    "lever": "5 13 4 11 16 12, 7 6 7 9 13 9",
    "wall_sign": "0 14 4 16 16 12",
    "wall_banner": "1 14 0 15 15 15, 0 13 15 16 16 16",
    "bud": "6 6 6 10 16 10, 3 11 7 13 16 9",
}
# These turn in sixteen steps.
_STANDING = {
    "sign": "7 7 0 9 9 8, 1 7 8 15 9 16",
    "hanging_sign": "1 7 0 15 9 10, 3 7 10 4 9 16, 12 7 10 13 9 16",
    "banner": "7 8 0 9 10 16, 2 7 2 14 8 16",
}
_JOINED = ("true", "low", "tall", "side", "up")
_SKIN = 1 / 32  # how far a flat picture lies from the block behind it


@lru_cache(maxsize=512)
def _boxes(text: str) -> Shape:
    return Shape.from_boxes(np.reshape(text.replace(",", " ").split(), (-1, 2, 3)).astype(np.float32) / 16)


@cache
def _stock(name: str) -> Arguments:
    return stock.arguments_of(name)


def _variant(name: str, *properties: object) -> Arguments:
    return dict(_stock(name)["variant"](*properties))


def _like_stock(arguments: Arguments, substance: Substance) -> Arguments:
    """A stock block's shape and pictures, in the colour of a substance."""
    return arguments | {
        "texture": textures.grey(arguments["texture"]),
        "color": textures.tint(substance.color),
    }


def _is(reading: Reading, key: str) -> bool:
    return reading.texts.get(key) == "true"


def _arms(reading: Reading, arm: Callable[[str], Shape]) -> list[Shape]:
    """For each side that is joined: its arm, given the property's value."""
    sides = {turn: reading.texts.get(side) for side, turn in ARM_TURNS.items()}
    return [arm(text).turned(turn) for turn, text in sides.items() if text in _JOINED]


def _stairs(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    corner = reading.texts.get("shape", "")
    return {
        "shape": cornered(
            _boxes("0 0 0 16 16 8, 0 8 8 16 16 16"), corner if corner in CORNERS else "straight"
        )
    }


def _slab(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    return {} if reading.texts.get("type") == "double" else {"shape": _boxes("0 0 0 16 16 8")}


def _door(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    part = "upper" if reading.texts.get("half") == "upper" else "lower"
    return _like_stock(_variant("door", _is(reading, "open"), part), substance)


def _trapdoor(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    return _like_stock(_variant("trapdoor", _is(reading, "open")), substance)


def _gate(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    return _variant("gate", _is(reading, "open"))


def _fence(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    fence = _stock("fence")
    return {"shape": joined(fence["shape"], *_arms(reading, lambda text: fence["arm"])), "collision": 1.5}


def _wall(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    def arm(text: str) -> Shape:
        return _boxes(f"5 {12 if has_post else 8} 0 11 16 {16 if text == 'tall' else 14}")

    is_alone = not any(reading.texts.get(side) in _JOINED for side in ARM_TURNS)
    has_post = is_alone or reading.texts.get("up") != "false"
    return {"shape": joined(*[_boxes("4 4 0 12 12 16")] * has_post, *_arms(reading, arm)), "collision": 1.5}


def _pane(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    pane = _stock("pane")
    return {"shape": joined(pane["shape"], *_arms(reading, lambda text: pane["arm"]))}


def _ladder(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    return {key: _stock("ladder")[key] for key in ("shape", "solid", "climbable")}


def _torch(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    texture = _stock("torch")["texture"]
    is_out = reading.texts.get("lit") == "false"
    if "soul" in reading.stem or "redstone" in reading.stem:
        flame = "58d8e8" if "soul" in reading.stem else "5c1410" if is_out else "f03020"
        texture = over(extra_textures.timber(), extra_textures.TORCH_FLAME, flame)
    return _variant("torch", DIRECTIONS[reading.pose.face(SOUTH)]) | {
        "texture": textures.as_faces(texture),
        "glow": None if is_out else extra_textures.TORCH_FLAME,
        "color": None,
        "solid": False,
        "resistance": 0.0,
    }


def _chest(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    """The left half of a large chest has the other half on its right, as the chest itself faces."""
    halves = {"left": "0 1 0 15 15 14, 0 0 7 1 1 11", "right": "1 1 0 16 15 14, 15 0 7 16 1 11"}
    half, chest = halves.get(reading.texts.get("type", "")), _stock("chest")
    own = {"shape": _boxes(half) if half else chest["shape"], "texture": chest["texture"], "color": None}
    return own if substance.pattern == "planks" else _like_stock(own, substance)


def _furnace(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    furnace = _variant("furnace", _is(reading, "lit"))
    return furnace | {"color": None} if _is(reading, "lit") else _like_stock(furnace, substance)


def _liquid(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    return {"kind": "liquid", "height": 7 / 8 * liquid_level(reading) / 8}


def liquid_level(reading: Reading) -> int:
    """From 1 to 8, a source. In Minecraft a source is 0, and 8 and up are falling."""
    level = small_number(reading.texts, "level", 0, 15)
    return 8 if level == 0 else 7 if level > 7 else 8 - level


def _plant(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    plant: Arguments = {"shape": "cross", "resistance": 0.0, "climbable": "vines" in reading.stem}
    if substance.pattern == "wheat":
        return plant | _variant("wheat", small_number(reading.texts, "age", 7, 7)) | {"color": None}
    if substance.pattern == "flower" and reading.texts.get("half") == "lower":
        return plant | {"texture": {"all": paint.fern()}}
    return plant


def _with_cross(base: Shape, width: float, bottom: float) -> Shape:
    """A shape that shows a side's texture all over, and crossed pictures that show the top's."""
    cross = Shape.cross().quads.copy()
    cross[..., :2] = 0.5 + (cross[..., :2] - 0.5) * width
    cross[..., 2] = bottom + cross[..., 2] * (1 - bottom)
    faces = [SOUTH] * len(base.quads) + [UP] * len(cross)
    return Shape(np.concatenate([base.quads, cross]), faces, base.boxes)


def _pot(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    pot, clay = _boxes("5 5 0 11 11 6"), paint.grains(142, "74402e", "8c5038")
    picture = textures.colored(cube["texture"]["all"], cube.get("color"))
    plant = picture if substance.pattern in PLANT_PATTERNS else paint.fern()
    look = {"texture": {"all": clay}, "color": None, "sway": False, "kind": "opaque", "shape": pot}
    if reading.stem.endswith("flower_pot"):
        return look
    return look | {"texture": {"all": clay, "top": plant}, "shape": _with_cross(pot, 0.8, 0.3)}


def _campfire(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    logs = _boxes("1 0 0 5 16 4, 11 0 0 15 16 4, 0 1 4 16 5 7, 0 11 4 16 15 7")
    if reading.texts.get("lit") == "false":
        return {"shape": logs}
    color = (0.3, 0.85, 0.9) if "soul" in reading.stem else (1.0, 0.65, 0.15)
    flame = textures.colored(textures.grey(paint.tall_grass())["all"], color)
    wood = textures.colored(cube["texture"]["all"], cube.get("color"))
    return {
        "shape": _with_cross(logs, 1, 0.1),
        "texture": {"all": wood, "top": Animation([flame, flame[:, ::-1]], 4)},
        "glow": {"top": np.ones((1, 1))},
        "color": None,
    }


def _flat(sides: list[int]) -> Shape:
    """Pictures that lie against some sides of the voxel, and are seen from both sides."""
    quads, boxes = [], []
    for side in sides:
        quad, box = Shape.cube().quads[side ^ 1].copy(), np.array([(0.0,) * 3, (1.0,) * 3])
        quad[:, side >> 1] = _SKIN if side & 1 else 1 - _SKIN
        box[side & 1, side >> 1] = 2 * _SKIN if side & 1 else 1 - 2 * _SKIN
        quads += [quad, quad[::-1]]
        boxes.append(box.ravel())
    return Shape(quads, [UP] * len(quads), boxes, solid=False)


def _vine(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    sides = [face for face, side in enumerate(DIRECTIONS) if _is(reading, side)]
    return {"shape": _flat(sides or [NORTH]), "sway": False, "climbable": reading.stem.endswith("vine")}


def _litter(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    return {"shape": _flat([DOWN]), "sway": False, "solid": "lily" in reading.stem}


def _rail(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    """A curve is drawn as its two arms."""
    flat, words = _flat([DOWN]), reading.texts.get("shape", "north_south").split("_")
    turns = [ARM_TURNS[word] for word in words if word in ARM_TURNS] or [0]
    quads = flat.quads.copy()
    if words[0] == "ascending":
        quads[..., 2] = np.maximum(quads[..., 1], _SKIN)
    elif (turns[0] - turns[-1]) % 2:
        quads[..., [1, 4]] = np.maximum(quads[..., [1, 4]], 0.5)
        arm = Shape(quads, flat.faces, flat.boxes, solid=False)
        raised = Shape(np.add(quads, (0, 0, 1 / 256, 0, 0)), flat.faces, flat.boxes, solid=False)
        return {"shape": joined(arm.turned(turns[0]), raised.turned(turns[-1]))}
    return {"shape": Shape(quads, flat.faces, flat.boxes, solid=False).turned(turns[0])}


def _wire(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    def arm(text: str) -> Shape:
        return _boxes("7 10 0 9 16 0.5" + ", 7 15.5 0.5 9 16 16" * (text == "up"))

    return {
        "shape": joined(_boxes("6 6 0 10 10 0.5"), *_arms(reading, arm)),
        "solid": False,
        "resistance": 0.0,
    }


def _layer(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    return {"shape": _boxes(f"0 0 0 16 16 {2 * max(small_number(reading.texts, 'layers', 1, 8), 1)}")}


def _bed(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    is_head = reading.texts.get("part") == "head"
    legs = "0 13 0 3 16 3, 13 13 0 16 16 3, 2 9 9 14 15 11" if is_head else "0 0 0 3 3 3, 13 0 0 16 3 3"
    return {"shape": _boxes(f"0 0 3 16 16 9, {legs}")}


def _lantern(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    is_hanging = _is(reading, "hanging")
    return {"shape": _boxes("5 5 2 11 11 9, 7 7 9 9 9 16" if is_hanging else "5 5 0 11 11 7, 6 6 7 10 10 9")}


def _hopper(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    spout = "6 6 0 10 10 4" if reading.texts.get("facing", "down") == "down" else "6 0 4 10 4 8"
    return {"shape": _boxes(f"0 0 10 16 16 16, 4 4 4 12 12 10, {spout}")}


def _piston(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    """Its front is of wood."""
    furnace, front = extra_textures.furnace(False)["all"], textures.tint(substance.color)
    look = {"texture": {"all": furnace, "-y": textures.colored(textures.grey(paint.planks())["all"], front)}}
    return (
        look
        | {"color": None}
        | ({"shape": _boxes("0 4 0 16 16 16, 6 0 6 10 4 10")} if _is(reading, "extended") else {})
    )


def _scaffolding(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    legs = ", ".join(f"{x} {y} 0 {x + 2} {y + 2} 14" for x in (0, 14) for y in (0, 14))
    return {"shape": _boxes(f"0 0 14 16 16 16, {legs}"), "solid": False, "climbable": True}


def _portal(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    return {
        "shape": _boxes("6 0 0 10 16 16" if reading.texts.get("axis") == "z" else "0 6 0 16 10 16"),
        "solid": False,
    }


def _invisible(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    is_solid = reading.stem == "barrier"
    shape = _boxes("0 0 0 16 16 16" if is_solid else "7 7 7 9 9 9")
    return {"texture": {"all": textures.CLEAR}, "shape": shape, "solid": is_solid}


def _standing(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    shape, turn = _boxes(_STANDING[reading.form]), small_number(reading.texts, "rotation", 0, 15)
    if turn % 4:  # clockwise from above
        cos, sin = (part(turn % 4 * math.pi / 8) for part in (math.cos, math.sin))
        quads = shape.quads.copy()
        quads[..., :2] = (quads[..., :2] - 0.5) @ np.array([(cos, -sin), (sin, cos)]) + 0.5
        shape = Shape(quads, shape.faces, np.divide([(4, 4, 0, 12, 12, 16)], 16))
    return {"shape": shape.turned(-(turn // 4)), "solid": False}


def _fixed(reading: Reading, substance: Substance, cube: Arguments) -> Arguments:
    return {"shape": _boxes((_FIXED | _FIXED_AND_PASSABLE)[reading.form]), "solid": reading.form in _FIXED}


FORMS: Mapping[str, Form] = {
    "cube": lambda reading, substance, cube: {},
    **dict.fromkeys(_FIXED | _FIXED_AND_PASSABLE, _fixed),
    **dict.fromkeys(_STANDING, _standing),
    "stairs": _stairs,
    "slab": _slab,
    "door": _door,
    "trapdoor": _trapdoor,
    "gate": _gate,
    "fence": _fence,
    "wall": _wall,
    "pane": _pane,
    "ladder": _ladder,
    "torch": _torch,
    "chest": _chest,
    "furnace": _furnace,
    "liquid": _liquid,
    "plant": _plant,
    "pot": _pot,
    "campfire": _campfire,
    "vine": _vine,
    "rail": _rail,
    "litter": _litter,
    "wire": _wire,
    "layer": _layer,
    "bed": _bed,
    "lantern": _lantern,
    "hopper": _hopper,
    "piston": _piston,
    "scaffolding": _scaffolding,
    "portal": _portal,
    "invisible": _invisible,
}
