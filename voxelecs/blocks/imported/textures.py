"""The textures of imported blocks. Most are grey and take a tint, so that many blocks share one picture."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from voxelecs.blocks import extra_textures, stock
from voxelecs.blocks import textures as paint
from voxelecs.blocks.images import Pixels
from voxelecs.blocks.imported.materials import Rgb, Substance
from voxelecs.blocks.looks import Arguments
from voxelecs.blocks.painting import COLUMN, ROW, SIZE, clouds, over, ramp, shaded, speckle

Faces = dict[str, Any]  # as `Blocks.add` takes a texture

CLEAR = np.zeros((SIZE, SIZE, 4), np.uint8)
# Of a grey picture. A tint can only darken, so this trades the whitest colour against the brightest detail.
_MEAN_GREY = 222
_RING = np.maximum(abs(ROW - 7.5), abs(COLUMN - 7.5))  # from 0.5 in the middle to 7.5 at the border
_STAINED_ALPHA = 96  # added to that of plain glass

# The stock block that looks like each of these, by its stem.
_STOCK = {
    **{
        name: name for name in ("stone", "dirt", "sand", "red_sand", "gravel", "clay", "cobblestone", "glass")
    },
    **{name: name for name in ("sandstone", "ice", "cactus", "brick", "coal_ore", "iron_ore", "gold_ore")},
    **{name: name for name in ("copper_ore", "diamond_ore", "snow", "water")},
    "bricks": "brick",
    "cobble": "cobblestone",
    "snow_block": "snow",
    "grass_block": "grass",
    "dirt_with_grass": "grass",
    "dirt_with_dry_grass": "dry_grass",
    "moss_block": "moss",
    "oak": "planks",
    "oak_planks": "planks",
    "oak_log": "log",
    "tree": "log",
    "birch_log": "birch_log",
    "oak_leaves": "leaves",
    "leaves": "leaves",
    "spruce_log": "pine_log",
    "lava": "lava",
}


class Pattern(NamedTuple):
    """How one kind of material is drawn.

    Attributes:
        picture: Paints it, in any colours if it is `tinted`.
        arguments: More arguments of `Blocks.add`, for a cube of it.
        tinted: Whether the picture is made grey and then tinted. If not, it is painted for a `Substance`.
    """

    picture: Callable[..., Any]
    arguments: Arguments
    tinted: bool = True


def material_arguments(substance: Substance, stem: str) -> Arguments:
    """The arguments of `Blocks.add` for a cube of a substance."""
    if stem in _STOCK:
        arguments = stock.arguments_of(_STOCK[stem])
        return arguments | {"texture": as_faces(arguments["texture"])}
    pattern = PATTERNS[substance.pattern]
    if not pattern.tinted:
        return pattern.arguments | {"texture": as_faces(pattern.picture(substance))}
    return pattern.arguments | {"texture": _grey_pattern(substance.pattern), "color": tint(substance.color)}


def as_faces(texture: Any) -> Faces:
    return dict(texture) if isinstance(texture, Mapping) else {"all": texture}


def tint(color: Rgb) -> tuple[float, ...]:
    """What gives a grey picture this mean colour."""
    return tuple(min(round(channel * 255 / _MEAN_GREY), 255) / 255 for channel in color)


def grey(texture: Any) -> Faces:
    """Some pictures without their colours, and with one mean brightness."""
    faces = as_faces(texture)
    levels = {key: image[..., :3] @ (0.3, 0.59, 0.11) for key, image in faces.items()}
    mean = np.concatenate([levels[key][image[..., 3] > 0] for key, image in faces.items()]).mean()
    result = {}
    for key, image in faces.items():
        level = np.minimum(np.rint(levels[key] * _MEAN_GREY / mean), 255)
        result[key] = np.dstack([level, level, level, image[..., 3]]).astype(np.uint8)
    return result


def colored(image: Pixels, color: tuple[float, ...] | None) -> Pixels:
    """A picture with its tint, for a block whose faces have different ones."""
    return image if color is None else np.rint(image * (*color, 1)).astype(np.uint8)


def digits(color: Rgb | None, factor: float = 1.0) -> str:
    """A colour, made darker or brighter, as the functions that paint take it."""
    return bytes(min(round(channel * factor), 255) for channel in color or (0, 0, 0)).hex()


@cache
def _grey_pattern(name: str) -> Faces:
    return grey(PATTERNS[name].picture())


def _fine(seed: int, dark: str = "d4d4d4") -> Pixels:
    return ramp(clouds(seed, 1.2, 1.2, 0.4), dark, "e4e4e4")


def _bevelled(image: Pixels, width: int, height: int, shift: int = 0) -> Pixels:
    """Blocks of so many pixels, with a dark joint below and to the right. Every other row is shifted."""
    row, column = ROW % height, (COLUMN + shift * (ROW // height % 2)) % width
    lit = shaded(image, (row == 0) | (column == 0), 1.07)
    return shaded(lit, (row == height - 1) | (column == width - 1), 0.7)


def _masonry(width: int, height: int, shift: int) -> Callable[[], Pixels]:
    return lambda: _bevelled(_fine(130, "b8b8b8"), width, height, shift)


def _rings(*dark: float) -> Callable[[], Pixels]:
    return lambda: shaded(_fine(131, "cccccc"), np.isin(_RING, dark), 0.8)


def _pillar() -> Faces:
    return {"all": _rings(2.5, 5.5, 7.5)(), "side": shaded(_fine(132, "c8c8c8"), COLUMN % 4 == 3, 0.84)}


def _glazed() -> Pixels:
    diamond = (abs(ROW - 7.5) + abs(COLUMN - 7.5)) // 2 % 3
    return shaded(shaded(_fine(133), diamond == 1, 0.72), diamond == 2, 1.12)


def _cloth() -> Pixels:
    return shaded(ramp(clouds(134, 0.7, 0.5, 0.5), "cccccc", "e4e4e4"), (ROW + COLUMN // 2) % 2 == 0, 0.96)


def _crate() -> Pixels:
    return shaded(paint.planks(), _RING > 6, 0.68)


def _shelf(substance: Substance) -> Faces:
    spines = np.array(
        [(150, 52, 44, 255), (52, 84, 140, 255), (64, 116, 60, 255), (190, 160, 80, 255)], np.uint8
    )
    draw = speckle(135, (2, SIZE))[ROW // 8, COLUMN // 2 * 2]
    inside = (ROW % 8 > 0) & (ROW % 8 < 7) & (abs(COLUMN - 7.5) < 7)
    books = shaded(spines[(draw * 97).astype(int) % 4], COLUMN % 2 == 1, 0.8)
    side = over(over(paint.planks(), inside, "2c2014"), inside & (2.6 * draw < ROW % 8), books)
    return {"all": paint.planks(), "side": side}


def _log(substance: Substance) -> Faces:
    bark, heart = substance.color, substance.second
    contrast = 0.1 if bark == heart or min(bark) > 160 else 0.26
    ends = digits(heart, 0.85), digits(heart, 1.1)
    marks = "45413a" if bark != heart and min(bark) > 160 else ""
    return paint.log(136, digits(bark, 1 - contrast), digits(bark, 1 + contrast), ends, marks)


def _ore(substance: Substance) -> Pixels:
    ore = paint.ore(137, digits(substance.second, 0.7), digits(substance.second, 1.25))
    rock = colored(_grey_pattern("stone")["all"], tint(substance.color))
    return over(rock, (ore != paint.stone()).any(axis=2), ore)


def _stained() -> Pixels:
    glass = paint.glass()
    glass[..., 3] = np.minimum(glass[..., 3], 255 - _STAINED_ALPHA) + _STAINED_ALPHA
    return glass


def _bars() -> Pixels:
    return over(CLEAR, np.isin(COLUMN, (2, 3, 7, 8, 12, 13)) | np.isin(ROW, (0, 8, 15)), _fine(138, "a0a0a0"))


def _rail() -> Pixels:
    sleepers = over(CLEAR, (ROW % 4 > 1) & (abs(COLUMN - 7.5) < 7), "808080")
    return over(sleepers, np.isin(COLUMN, (2, 3, 12, 13)), _fine(139))


def _dark_and_light(picture: Callable[[str, str], Any], spread: float) -> Callable[[Substance], Any]:
    return lambda substance: picture(digits(substance.color, 1 - spread), digits(substance.color, 1 + spread))


_ROCK, _SOFT, _WOOD = {"resistance": 2.0}, {"resistance": 0.5}, {"resistance": 1.0}
_GLASS = {"kind": "transparent", "resistance": 0.3}
_PLANT = {"sway": True, "variation": 0.5}

PATTERNS: Mapping[str, Pattern] = {
    "plain": Pattern(lambda: _fine(140), {}),
    "stone": Pattern(paint.stone, _ROCK | {"variation": 0.3}),
    "cobblestone": Pattern(lambda: stock.PLAIN["cobblestone"]()["texture"], _ROCK),
    "gravel": Pattern(lambda: stock.PLAIN["gravel"]()["texture"], _SOFT),
    "grains": Pattern(lambda: paint.grains(141, "b8b8b8", "e4e4e4"), _SOFT),
    "dirt": Pattern(paint.dirt, _SOFT),
    "turf": Pattern(_dark_and_light(lambda dark, light: paint.turf(40, dark, light), 0.15), _SOFT, False),
    "sandstone": Pattern(paint.sandstone, _ROCK),
    "brick": Pattern(lambda substance: paint.brick(), _ROCK, False),
    "bricks": Pattern(_masonry(8, 4, 4), _ROCK),
    "tiles": Pattern(_masonry(8, 8, 0), _ROCK),
    "polished": Pattern(_masonry(16, 16, 0), _ROCK),
    "chiseled": Pattern(_rings(1.5, 4.5, 7.5), _ROCK),
    "pillar": Pattern(_pillar, _WOOD),
    "glazed": Pattern(_glazed, _ROCK),
    "smooth": Pattern(lambda: _fine(140), _ROCK),
    "metal": Pattern(_rings(7.5), {"resistance": 3.0}),
    "ore": Pattern(_ore, {"resistance": 3.0}, False),
    "planks": Pattern(paint.planks, _WOOD),
    "log": Pattern(_log, {"resistance": 1.5}, False),
    "bark": Pattern(lambda substance: _log(substance)["side"], {"resistance": 1.5}, False),
    "crate": Pattern(_crate, _WOOD),
    "shelf": Pattern(_shelf, _WOOD, False),
    "cloth": Pattern(_cloth, _SOFT),
    "glass": Pattern(paint.glass, _GLASS),
    "stained": Pattern(_stained, _GLASS),
    "jelly": Pattern(paint.ice, _GLASS),
    "bars": Pattern(_bars, _ROCK),
    "rail": Pattern(_rail, {}),
    "lamp": Pattern(_dark_and_light(paint.lamp, 0.18), {"resistance": 0.3}, False),
    "water": Pattern(lambda substance: paint.water(), {"kind": "liquid"}, False),
    "lava": Pattern(lambda substance: extra_textures.lava(), {"kind": "liquid"}, False),
    "leaves": Pattern(
        lambda: paint.leaves(47, "707070", "e0e0e0"), _PLANT | {"kind": "foliage", "resistance": 0.2}
    ),
    "grass": Pattern(paint.tall_grass, _PLANT),
    "fern": Pattern(paint.fern, _PLANT),
    "twigs": Pattern(paint.dead_bush, {}),
    "reeds": Pattern(lambda: extra_textures.reeds().images[0], _PLANT),
    "wheat": Pattern(lambda: extra_textures.wheat(7), _PLANT),
    "mushroom": Pattern(paint.mushroom, {}),
    "flower": Pattern(
        _dark_and_light(lambda dark, light: paint.flower(dark, light, "c89020"), 0.12), _PLANT, False
    ),
}
