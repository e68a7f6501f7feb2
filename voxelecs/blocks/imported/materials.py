"""Works out what an imported block is made of, from the words of its name. It paints nothing."""

from __future__ import annotations

import colorsys
import zlib
from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from voxelecs.blocks.imported import names, palette
from voxelecs.blocks.imported.reading import small_number

Rgb = tuple[int, int, int]

PLANT_PATTERNS = ("grass", "fern", "twigs", "reeds", "wheat", "mushroom", "flower")

_LOG_WORDS = {"log", "log2", "tree", "jungletree", "trunk", "stem"}
_BARK_ALL_ROUND = {"wood", "hyphae"}  # in Minecraft; Luanti's wood is planks
_TAKES_FINISH = ("stone", "grains", "sandstone", "smooth", "metal")
_FILLERS = {"wall", "block", "cut", "polished", "chiseled", "smooth", "cracked", "stained", "waxed"}
_LONGEST_PHRASE = 4  # words
_FULL_FORMS = ("cube", "furnace", "piston")
_WOODEN_FORMS = ("door", "trapdoor", "fence", "gate", "sign", "wall_sign", "chest", "button", "plate")
_MOSS, _CLAY, _WHITE_CLAY = (84, 116, 52), (120, 76, 58), (212, 182, 162)
_OPACITY = {"glass": 110, "jelly": 200, "water": 200}


class Substance(NamedTuple):
    """What a block looks as if it were made of.

    Attributes:
        pattern: A key of `textures.PATTERNS`.
        color: Its mean colour, in sRGB bytes.
        second: For a log, the colour of its ends; for an ore, that of the metal.
        is_known: Whether its name says so. If not, it is plain, and its colour is a hash of its name.
    """

    pattern: str
    color: Rgb
    second: Rgb | None = None
    is_known: bool = True


def substance_of(name: str) -> Substance:
    """For a whole name, with its properties."""
    kind, reading = name.partition("[")[0], names.read(name)
    return _substance(
        reading.form, reading.stem, kind, "axis" in reading.texts or kind.startswith("minecraft:")
    )


def is_known(name: str) -> bool:
    return substance_of(name).is_known


def is_full_cube(name: str) -> bool:
    """Whether a fence, a wall or a pane beside it joins it."""
    reading = names.read(name)
    is_cube = reading.form in _FULL_FORMS or (
        reading.form == "slab" and reading.texts.get("type") == "double"
    )
    return is_cube and substance_of(name).pattern != "leaves"


def color_of(name: str) -> tuple[int, int, int, int]:
    """Its mean colour and its opacity, as bytes."""
    substance = substance_of(name)
    return (
        *substance.color,
        1 if names.read(name).form == "invisible" else _OPACITY.get(substance.pattern, 255),
    )


def light_of(name: str) -> Rgb:
    """The red, green and blue light that it gives."""
    reading = names.read(name)
    words = _words(reading.stem)
    phrase = _longest_phrase(words, palette.LIGHTS)
    # The phrase must be what the block is: a fire coral gives no light, nor does light blue wool.
    if phrase is None or not ("_".join(words).endswith(phrase) or reading.form == "liquid"):
        return 0, 0, 0
    if reading.texts.get("lit", "false" if phrase in palette.LIT_ON_REQUEST else "true") != "true":
        return 0, 0, 0
    if phrase == "light":
        level = small_number(reading.texts, "level", 15, 15)
        return level, level, level
    return palette.LIGHTS[phrase]


@lru_cache(maxsize=4096)
def _substance(form: str, stem: str, kind: str, has_bark_blocks: bool) -> Substance:
    all_words, words = stem.replace("bricks", "brick").replace("tiles", "tile").split("_"), _words(stem)
    phrase, dye = _longest_phrase(words, palette.PHRASES), _longest_phrase(words, palette.DYE_COLORS)
    if form == "invisible":
        return Substance("plain", (255, 255, 255))
    if stem.endswith(("sapling", "propagule")):  # it is no piece of its wood
        phrase = "sapling"
    elif stem.startswith("dead_") and "coral" in words:
        phrase = "dead"
    elif "muddy" in words:
        phrase = "mud"
    if any(word.endswith(("leaves", "leaves2", "needles")) for word in words):
        leaf = _longest_phrase([word.removesuffix("leaves") for word in words], palette.LEAF_COLORS)
        return Substance("leaves", _rgb(palette.LEAF_COLORS[leaf] if leaf else palette.PHRASES["leaves"][1]))
    if form == "cube" and ("ore" in words or stem.startswith("stone_with")):
        return _ore(words)
    if phrase is None and (form in _WOODEN_FORMS or _LOG_WORDS & {*words} - {"stem"}):
        phrase = "planks"
    if phrase is None:
        color = _rgb(palette.DYE_COLORS[dye]) if dye else _hashed_color(kind)
        return Substance("fern" if form == "plant" else "plain", color, None, False)
    pattern, color = palette.PHRASES[phrase][0], _rgb(palette.PHRASES[phrase][1])
    if pattern == "planks" and form == "cube" and "planks" not in words:
        if _LOG_WORDS & {*words} or stem.endswith("bamboo_block"):
            return _log("log", phrase, color, "stripped" in words)
        if _BARK_ALL_ROUND & {*words} and has_bark_blocks:
            return _log("bark", phrase, color, "stripped" in words)
    if dye and phrase in palette.DYED:
        color = _rgb(palette.DYE_COLORS[dye])
        if phrase in ("terracotta", "hardened_clay") and "glazed" not in words:
            color = _WHITE_CLAY if dye == "white" else _mixed(color, _CLAY, 0.35 if dye == "black" else 0.5)
        pattern = "stained" if pattern == "glass" else pattern
    if pattern in _TAKES_FINISH:
        pattern = next((finish for word, finish in palette.FINISHES.items() if word in all_words), pattern)
    if form == "plant" and pattern not in PLANT_PATTERNS:  # such as a coral, which is also a cube
        pattern = "mushroom" if "mushroom" in words else "twigs"
    return Substance(pattern, _mixed(color, _MOSS, 0.3) if "mossy" in words else color)


def _log(pattern: str, wood: str, color: Rgb, is_stripped: bool) -> Substance:
    return Substance(
        pattern, color if is_stripped else _rgb(palette.BARK_COLORS.get(wood, palette.OAK_BARK)), color
    )


def _ore(words: list[str]) -> Substance:
    rock = "deepslate" if "deepslate" in words else "netherrack" if "nether" in words else "stone"
    metal = _longest_phrase([word for word in words if word not in (rock, "nether")], palette.PHRASES)
    return Substance("ore", _rgb(palette.PHRASES[rock][1]), _rgb(palette.PHRASES[metal or "iron"][1]))


def _words(stem: str) -> list[str]:
    words = stem.replace("bricks", "brick").split("_")
    return [word for word in words if word not in _FILLERS or stem == "grass_block"]


def _longest_phrase(words: list[str], phrases: Container[str]) -> str | None:
    """The phrase of the most words among these. Of several, the first."""
    for count in range(min(len(words), _LONGEST_PHRASE), 0, -1):
        for start in range(len(words) - count + 1):
            if (phrase := "_".join(words[start : start + count])) in phrases:
                return phrase
    return None


def _rgb(digits: str) -> Rgb:
    red, green, blue = bytes.fromhex(digits)
    return red, green, blue


def _mixed(first: Rgb, second: Rgb, share: float) -> Rgb:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(first, second, strict=True))
    return red, green, blue


def _hashed_color(kind: str) -> Rgb:
    """A muted colour, so that two unknown blocks can be told apart and neither stands out."""
    hue, value, *_ = zlib.crc32(kind.encode(errors="replace")).to_bytes(4, "little")
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue / 256, 0.2, 0.5 + value / 1024))
    return red, green, blue
