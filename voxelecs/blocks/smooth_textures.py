"""The pictures of the stock smooth blocks. Each spans four voxels, with pixels as large as a cube's."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from voxelecs.blocks.images import Pixels
from voxelecs.blocks.painting import Field, clouds, over, ramp, shaded, speckle, stones

SIZE = 64
_SHAPE = SIZE, SIZE
_ROW, _COLUMN = np.indices(_SHAPE)

Faces = dict[str, Pixels]


def _clouds(seed: int, across: float, down: float, grain: float = 0.0) -> Field:
    return clouds(seed, across, down, grain, SIZE)


def _grains(seed: int, dark: str, light: str, grain: float = 0.45) -> Pixels:
    return ramp(0.75 * _clouds(seed, 0.9, 0.8, grain) + 0.25 * _clouds(seed + 1, 2.5, 2.5), dark, light, 8)


def _warped(field: Field, seed: int, reach: float) -> Field:
    """Moves each pixel by up to about half of `reach`, so that straight lines wander."""
    down, across = (np.rint(reach * (_clouds(seed + k, 2, 2) - 0.5)).astype(np.intp) for k in range(2))
    return field[(_ROW + down) % SIZE, (_COLUMN + across) % SIZE]


def _strewn(ground: Pixels, seed: int, count: int, share: float, edge: float, *colors: str) -> Pixels:
    """Stones on a ground, in a `share` of `count` x `count` places. A greater `edge` makes them smaller."""
    value, inside, lit = stones(seed, count, SIZE)
    mask = (inside > edge) & (value < share)
    tone = 0.4 + 1.3 * lit + 0.25 * speckle(seed + 1, _SHAPE)
    return over(shaded(ground, np.roll(mask, 1, axis=0), 0.8), mask, ramp(tone, colors[0], colors[1], 5))


def _rock(seed: int, count: int, dark: str, light: str, relief: float) -> Pixels:
    """Slabs that are lighter towards their tops, with cracks between some of them."""
    value, edge, lit = (_warped(field, seed + 1, 5) for field in stones(seed, count, SIZE))
    tone = 0.5 + relief * (0.3 * (value - 0.5) + 0.3 * lit) + 0.5 * (_clouds(seed + 3, 1.6, 0.6, 0.25) - 0.5)
    cracks = (edge < 0.8) & (_clouds(seed + 4, 3, 3) > 0.75 - 0.3 * relief)
    return shaded(shaded(ramp(tone, dark, light, 9), np.roll(cracks, 1, axis=0), 1.06), cracks, 0.84)


@cache
def _stone() -> Faces:
    return {"all": _rock(100, 4, "707073", "a4a3a0", 0.6), "side": _rock(110, 5, "6c6c70", "a6a4a0", 1.0)}


@cache
def _dirt() -> Faces:
    soil = _strewn(_grains(120, "6a4b33", "9d7752"), 122, 12, 0.16, 2.4, "7d6a55", "a89680")
    bank = ramp(0.6 * _clouds(124, 0.9, 0.7, 0.4) + 0.4 * _clouds(125, 4, 1.1), "634630", "9d7954", 8)
    return {"all": soil, "side": _strewn(bank, 126, 9, 0.24, 2.8, "75685a", "a39886")}


def _turf(seed: int, dark: str, light: str) -> Faces:
    """Blades in tufts on top, and bare earth where it is too steep for them."""
    tone = 0.72 * _clouds(seed, 0.3, 0.7, 0.25) + 0.28 * _clouds(seed + 1, 2, 2)
    tufts = speckle(seed + 2, _SHAPE) > 0.975
    top = shaded(ramp(tone, dark, light, 8), np.roll(tufts, 1, axis=0), 0.88)
    return _dirt() | {"top": shaded(top, tufts | np.roll(tufts, -1, axis=0), 1.1)}


def _drift(seed: int, dark: str, light: str, ripples: float) -> Faces:
    """Grains that the wind has rippled on top."""
    phase = (6 * _ROW + 2 * _COLUMN) / SIZE + 1.1 * _clouds(seed, 5, 5)
    tone = 0.5 + ripples * np.sin(2 * np.pi * phase) + 0.65 * (_clouds(seed + 1, 0.8, 0.8, 0.6) - 0.5)
    return {"all": _grains(seed + 2, dark, light, 0.6), "top": ramp(tone, dark, light, 8)}


def _gravel() -> Pixels:
    value, edge, lit = stones(160, 16, SIZE)
    tone = 0.3 + 0.4 * value + 0.35 * lit + 0.15 * speckle(161, _SHAPE)
    return ramp(tone * np.where(edge > 0.4, 1, 0.35), "635e5b", "aaa39c", 8)


def _layered(seed: int, dark: str, light: str) -> Faces:
    layers = 0.55 * _warped(_clouds(seed, 12, 0.8), seed + 1, 3) + 0.45 * _clouds(seed + 3, 1.5, 0.5, 0.4)
    return {"all": _rock(seed + 4, 4, dark, light, 0.35), "side": ramp(layers, dark, light, 9)}


def _ore(seed: int, dark: str, light: str) -> Pixels:
    return _strewn(_stone()["side"], seed, 10, 0.7, 2.2, dark, light)


def _crystal() -> Pixels:
    value, edge, lit = stones(200, 8, SIZE)
    return over(ramp(0.15 + 0.5 * value + 0.6 * lit, "5a3cc4", "c0a8ff"), edge < 0.45, "dccfff")


# By the name of the cube that the smooth block stands for.
_TEXTURES: dict[str, Callable[[], Pixels | Faces]] = {
    "stone": _stone,
    "dirt": _dirt,
    "grass": lambda: _turf(130, "487e31", "7fb04f"),
    "dry_grass": lambda: _turf(135, "8f913c", "c2bb62"),
    "sand": lambda: _drift(140, "cdb782", "ecdcac", 0.15),
    "red_sand": lambda: _drift(145, "ae5a2d", "d4824a", 0.15),
    "snow": lambda: _drift(150, "c9d6e8", "f1f5fb", 0.09),
    "gravel": _gravel,
    "sandstone": lambda: _layered(165, "b99b66", "e7d5a5"),
    "clay": lambda: _layered(175, "8b92a0", "adb3bf"),
    "mud": lambda: _grains(185, "3b2e25", "614e3c", 0.2),
    "moss": lambda: _grains(187, "365f28", "68953f"),
    "coal_ore": lambda: _ore(190, "17171b", "42424a"),
    "copper_ore": lambda: _ore(192, "3f9a80", "e8894c"),
    "iron_ore": lambda: _ore(194, "a5714f", "ecc6a6"),
    "gold_ore": lambda: _ore(196, "c48c14", "fff08a"),
    "diamond_ore": lambda: _ore(198, "1fa5b5", "d2fffa"),
    "crystal": _crystal,
}
# Variation also roughens smooth ground, so these have more than their cubes.
_VARIATIONS = {"stone": 0.8, "snow": 0.3, "sandstone": 0.5} | {
    name: 0.8 for name in _TEXTURES if name.endswith("_ore")
}


def smooth_looks(cube: str) -> dict[str, Any]:
    """The arguments of `Blocks.add` in which the smooth block looks different from a cube of this name."""
    return {"texture": _TEXTURES[cube]()} | ({"variation": _VARIATIONS[cube]} if cube in _VARIATIONS else {})
