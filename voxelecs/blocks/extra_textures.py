"""The textures of the stock blocks that come only through `Blocks.ensure`, painted by code.

Those of blocks with a front are the same on the left and the right, so a mirrored paste needs no new states.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from voxelecs.blocks import textures
from voxelecs.blocks.face_texture import Animation, RandomTexture
from voxelecs.blocks.images import Pixels
from voxelecs.blocks.painting import COLUMN, ROW, SIZE, clouds, over, ramp, shaded, speckle

_ACROSS = abs(COLUMN - 7.5)  # from the middle
_CLEAR = np.zeros((SIZE, SIZE, 4), np.uint8)
_FRAMES = 8
FURNACE_MOUTH = (ROW >= 8) & (ROW <= 13) & (np.minimum(ROW - 5, 5) > _ACROSS)
TORCH_FLAME = (ROW >= 6) & (ROW <= 8)


def symmetric(image: Pixels) -> Pixels:
    """The left half, and its mirror image."""
    return over(image, COLUMN >= SIZE // 2, image[:, ::-1])


@cache
def boards() -> Pixels:
    return symmetric(textures.planks())


@cache
def timber() -> Pixels:
    """Wood whose grain runs upwards."""
    return symmetric(ramp(clouds(100, 0.4, 3, 0.15), "86622f", "b68e52"))


def door(part: str) -> Pixels:
    """Its hinge is on the left."""
    is_upper = part == "upper"
    rows = (ROW >= 3) & (ROW <= 11) & (ROW != 7) if is_upper else (ROW >= 3) & (ROW <= 12)
    panels = rows & (_ACROSS > 1) & (_ACROSS < 5)
    wood = shaded(timber(), (_ACROSS > 7) | ((0 if is_upper else 15) == ROW), 0.75)
    wood = shaded(wood, np.roll(panels, (1, 1), (0, 1)) & ~panels, 1.15)
    wood = over(wood, panels, _CLEAR) if is_upper else shaded(wood, panels, 0.8)
    hinge = (COLUMN < 2) & np.isin(ROW, (3, 4) if is_upper else (11, 12))
    handle = (COLUMN >= 12) & (COLUMN <= 14) & (ROW == 14) & is_upper
    return over(wood, hinge | handle, "4a4a52")


def trapdoor() -> Pixels:
    inside = np.maximum(_ACROSS, abs(ROW - 7.5))
    holes = (inside < 5) & (_ACROSS > 1) & (abs(ROW - 7.5) > 1)
    return over(shaded(timber(), inside > 7, 0.75), holes, _CLEAR)


def chest() -> dict[str, Pixels]:
    wood = symmetric(ramp(clouds(102, 3, 0.4, 0.15), "8a5a24", "c08a3c"))
    side = over(wood, (_ACROSS > 6) | np.isin(ROW, (2, 6, 15)), "43301c")
    latch = (_ACROSS < 1) & (ROW >= 5) & (ROW <= 8)
    lid = over(wood, np.maximum(_ACROSS, abs(ROW - 7.5)) > 6, "43301c")
    return {"all": lid, "side": side, "-y": over(side, latch, "d5d7dc")}


def furnace(lit: bool) -> dict[str, Pixels | Animation]:
    stone = shaded(symmetric(textures.pebbles(104, 3, "55565b", "96979b", 0.6)), _ACROSS > 7, 0.8)
    vent = np.isin(ROW, (3, 4)) & (_ACROSS < 4)
    front = over(
        shaded(stone, np.roll(FURNACE_MOUTH | vent, 1, axis=0), 1.25), FURNACE_MOUTH | vent, "1b1817"
    )
    if not lit:
        return {"all": stone, "-y": front}
    frames = []
    for frame in range(_FRAMES):
        heat = (ROW - 8) / 6 + 0.8 * (np.roll(clouds(105, 0.6, 1), -2 * frame, axis=0) - 0.5)
        frames.append(symmetric(over(front, FURNACE_MOUTH & (heat > 0.15), ramp(heat, "d2380c", "ffe27a"))))
    return {"all": stone, "-y": Animation(frames, 10)}


def torch() -> Animation:
    """Only the two middle columns are seen. The flame's rows also cover the middle, which its top shows."""
    heats = (1.1 - (ROW - 6) / 4 - 0.4 * speckle(106 + frame) for frame in range(4))
    return Animation([over(timber(), TORCH_FLAME, ramp(heat, "f0701c", "fff3b0")) for heat in heats], 6)


def lava() -> Animation:
    """Two patterns that fade into each other, with opposite signs in the second half of the loop."""
    first, second = clouds(110, 1.2, 1.2) - 0.5, clouds(111, 1.2, 1.2) - 0.5
    angles = np.arange(2 * _FRAMES) * np.pi / _FRAMES
    return Animation(
        [ramp(0.45 + first * np.cos(a) + second * np.sin(a), "b8260a", "ffb52e", 8) for a in angles], 5
    )


def wheat(age: int) -> Pixels:
    """From 0, just sown, to 7, ripe."""
    ripeness = max(age - 3, 0) / 4
    height = (2.5 + 1.8 * age) * (0.75 + 0.25 * speckle(112, (1, SIZE)))
    stalks = (COLUMN % 3 == 2) & (height >= SIZE - ROW)
    tips = stalks & (height - 5 < SIZE - ROW) & (age > 4)
    ears = tips | (np.roll(tips, 1, axis=1) & (ROW % 2 == 0)) | (np.roll(tips, -1, axis=1) & (ROW % 2 == 1))
    tone = speckle(113) * 0.6 + 0.4 * ears
    color = ramp(tone, "3f8a2c", "86c24a") * (1 - ripeness) + ramp(tone, "a98a34", "efd271") * ripeness
    return over(_CLEAR, stalks | ears, color.astype(np.uint8))


def reeds() -> RandomTexture:
    variants = []
    for seed in (114, 116, 118):
        height = 9 + 7 * speckle(seed, (1, SIZE))
        stalks = ((COLUMN + seed // 2) % 3 == 0) & (_ACROSS < 7) & (height >= SIZE - ROW)
        heads = stalks & (height - 3 < SIZE - ROW) & (height > 12.5)
        variants.append(
            over(over(_CLEAR, stalks, ramp(speckle(seed + 1), "47803a", "8ab85a")), heads, "6b4526")
        )
    return RandomTexture(variants)
