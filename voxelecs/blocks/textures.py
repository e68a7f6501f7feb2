"""The stock blocks' textures, painted by code."""

from __future__ import annotations

from functools import cache

import numpy as np

from voxelecs.blocks.images import Pixels
from voxelecs.blocks.painting import COLUMN, ROW, SIZE, clouds, over, ramp, shaded, speckle, sprite, stones

_FROM_CENTRE = np.maximum(abs(ROW - 7.5), abs(COLUMN - 7.5))
_BORDER = _FROM_CENTRE > 7


def grains(seed: int, dark: str, light: str, grain: float = 0.45) -> Pixels:
    return ramp(clouds(seed, 0.9, 0.8, grain), dark, light)


@cache
def stone() -> Pixels:
    rock = ramp(clouds(1, 1.5, 0.6, 0.25), "78787a", "9c9b99")
    cracks = clouds(2, 1.3, 0.3) < 0.17
    return shaded(shaded(rock, np.roll(cracks, 1, axis=0), 1.07), cracks, 0.87)


@cache
def dirt() -> Pixels:
    soil, pebbles = grains(3, "6f4f36", "98724e"), speckle(4) > 0.965
    return over(shaded(soil, np.roll(pebbles, 1, axis=0), 0.8), pebbles, "9c8a74")


def turf(seed: int, dark: str, light: str) -> dict[str, Pixels]:
    """Dirt under a ragged cover."""
    top = ramp(clouds(seed, 0.3, 0.6, 0.35), dark, light)
    depth = 2.6 + 2.8 * speckle(seed + 1, (1, SIZE))
    side = over(shaded(dirt(), depth + 1 > ROW, 0.72), depth > ROW, top)
    return {"top": top, "side": side, "bottom": dirt()}


def pebbles(seed: int, count: int, dark: str, light: str, gap: float) -> Pixels:
    value, edge, lit = stones(seed, count)
    return ramp((0.4 + 0.35 * value + 0.3 * lit + 0.15 * speckle(seed + 1)) * (edge > gap), dark, light, 8)


def sandstone() -> dict[str, Pixels]:
    layers = 0.6 * clouds(11, 5, 0.5) + 0.4 * speckle(12) - 0.35 * (ROW % 8 == 7)
    return {"all": grains(13, "cdb57f", "dfca97"), "side": ramp(layers, "bda06a", "e3d09f")}


def log(seed: int, dark: str, light: str, heart: tuple[str, str], marks: str = "") -> dict[str, Pixels]:
    bark = ramp(clouds(seed, 0.35, 2.6, 0.18), dark, light)
    if marks:
        bark = over(bark, clouds(seed + 2, 1.3, 0.3) < 0.22, marks)
    radius = 0.6 * _FROM_CENTRE + 0.4 * np.hypot(ROW - 7.5, COLUMN - 7.5)
    rings = ramp(0.45 + 0.3 * np.cos(radius * 2.5) + 0.2 * speckle(seed + 1), *heart)
    return {"all": over(rings, _BORDER, bark), "side": bark}


def leaves(seed: int, dark: str, light: str, count: int = 5) -> Pixels:
    value, edge, lit = stones(seed, count)
    image = ramp(0.2 + 0.45 * value + 0.4 * lit + 0.2 * speckle(seed + 1), dark, light)
    image[(edge < 0.7) & (speckle(seed + 2) < 0.55), 3] = 0
    return image


@cache
def planks() -> Pixels:
    board = ROW // 4
    tone = 0.55 * clouds(20, 3, 0.3, 0.15) + 0.25 * speckle(21, (1, 4))[0][board] + 0.15 * (ROW % 4 == 0)
    wood = ramp(tone + 0.05, "94703f", "c9a268")
    return shaded(shaded(wood, np.array([3, 11, 6, 14])[board] == COLUMN, 0.82), ROW % 4 == 3, 0.72)


def brick() -> Pixels:
    shifted = (COLUMN + 4 * (ROW // 4 % 2)) % SIZE
    tone = 0.45 * speckle(22, (4, 2))[ROW // 4, shifted // 8] + 0.35 * speckle(23) + 0.25 * (ROW % 4 == 0)
    mortar = (ROW % 4 == 3) | (shifted % 8 == 7)
    return over(ramp(tone, "86402f", "bb6a4c"), mortar, grains(24, "9d9488", "bbb3a6"))


def ore(seed: int, dark: str, light: str) -> Pixels:
    value, edge, lit = stones(seed, 3)
    nuggets = (edge > 2.1) & (value > 0.2)
    rock = shaded(stone(), np.roll(nuggets, 1, axis=0), 0.75)
    return over(rock, nuggets, ramp(0.4 + 1.2 * lit + 0.25 * speckle(seed + 1), dark, light, 4))


def glass() -> Pixels:
    pane = ramp(1 - (ROW + COLUMN) / 30, "b4dcea20", "dcf2f838")
    glint = np.isin(ROW + COLUMN, (7, 10, 24)) & (_FROM_CENTRE < 6)
    return over(over(pane, glint, "ffffff90"), _BORDER, ramp(1 - ROW / 16, "9cc0cce0", "e4f4f8e0"))


def ice() -> Pixels:
    value, edge, lit = stones(30, 2)
    return over(ramp(0.3 + 0.3 * value + 0.5 * lit, "93bfeed8", "bcdcf8d8"), edge < 0.5, "d2e9fce4")


@cache
def water() -> Pixels:
    return ramp(clouds(31, 2.2, 0.9, 0.05), "1763a6c8", "237ab8c8")


def lamp(dark: str, light: str) -> Pixels:
    glow = ramp(1.15 - np.hypot(ROW - 7.5, COLUMN - 7.5) / 9 + 0.12 * speckle(32), dark, light, 7)
    bars = shaded(glow, np.isin(ROW, (5, 10)) | np.isin(COLUMN, (5, 10)), 0.88)
    return over(bars, _BORDER, grains(33, "3d3129", "5c4a3a"))


def crystal() -> Pixels:
    value, edge, lit = stones(34, 3)
    return over(ramp(0.15 + 0.5 * value + 0.6 * lit, "5a3cc4", "c0a8ff"), edge < 0.45, "dccfff")


def cactus() -> dict[str, Pixels]:
    ribs = ramp(np.array([0.0, 0.45, 0.75, 0.4])[COLUMN % 4] + 0.25 * speckle(35), "2c6630", "62a048")
    spines = (COLUMN % 4 == 2) & ((ROW + COLUMN // 4 * 2) % 5 == 0)
    top = ramp(0.9 - _FROM_CENTRE / 11 + 0.2 * speckle(36), "2c6630", "74ae54")
    return {"all": top, "side": over(ribs, spines, "e4e0b0")}


def tall_grass() -> Pixels:
    blades = sprite(
        """
        ......c.........
        ......c....c....
        ..c...b....c....
        ..c...b...cb....
        ...b..bc..b...c.
        ...b..bc..b..c..
        c..b..ab.cb..b..
        .b.ab.ab.ba.cb..
        .b..b.ab.ba.b..c
        ..b.a.aa.a..b.b.
        ..a.aa.a.a.ab.a.
        ..aa.a.aaa.a.a..
        """,
        a="4c8531",
        b="61a03c",
        c="80b94e",
    )
    return blades


def fern() -> Pixels:
    return sprite(
        """
        .......c........
        ......cbc.......
        .......b........
        .....cbabc......
        .c.....a.....c..
        .cb.cbbabbc.bc..
        ..bc...a...cb...
        .cbab.bab.babc..
        ...ba..a..ab....
        .cbbbababab.bc..
        ....b.aaa.bb....
        ..cbbb.a.bbbc...
        .......a........
        """,
        a="2f6330",
        b="40823c",
        c="5ea04c",
    )


def flower(dark: str, light: str, heart: str) -> Pixels:
    return sprite(
        """
        ...qq...
        .qqpqqp.
        .qphhpp.
        .pphhqp.
        ..pppp..
        ...a....
        ...a..b.
        b..a.bb.
        bb.abb..
        .bba....
        ...a....
        """,
        a="3f7a30",
        b="5a9c3c",
        p=dark,
        q=light,
        h=heart,
    )


def dead_bush() -> Pixels:
    return sprite(
        """
        ....b.....b...
        .b..b....b....
        ..b.a..b.a..b.
        ..ba...b.a.b..
        b..a...aa.ab..
        .b..a..a..a...
        ..aa.a.a.a..bb
        ....aa.aa.aa..
        ......aa.a....
        ......aaa.....
        ......aa......
        """,
        a="735231",
        b="9c7748",
    )


def mushroom() -> Pixels:
    return sprite(
        """
        ..qqqq..
        .qwqqqp.
        qqqqqwpp
        qwqppppp
        .pddddp.
        ...ws...
        ...ws...
        ...ws...
        """,
        q="d8483a",
        p="b0322c",
        d="7c2a26",
        w="f0e8d8",
        s="cbbfa8",
    )
