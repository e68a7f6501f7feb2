"""`Block`, the definition of one kind of block, and the checks on the arguments of `Blocks.add`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, SupportsIndex

import numpy as np

from voxelecs import checks
from voxelecs.blocks.shapes import MAX_QUADS, Shape
from voxelecs.blocks.tables import KIND_NAMES
from voxelecs.checks import Point, Voxel

BlockLike = SupportsIndex | str  # an id of any integer type, or a name
Boxes = tuple[tuple[Point, Point], ...]

MAX_COLLISION_HEIGHT = 1.5

_NAMED_SHAPES = ("cube", "slab", "stairs", "cross")
_DEFAULT_ALPHA = {"transparent": 0.5, "liquid": 0.7}


@dataclass(frozen=True, slots=True)
class Block:
    """What `Blocks.definition` tells about a kind of block.

    Attributes:
        name: Its name.
        kind: ``"air"``, ``"opaque"``, ``"foliage"``, ``"transparent"``, ``"liquid"`` or ``"model"``.
        color: RGBA from 0 to 1. It multiplies the textures.
        light: The red, green and blue light that it gives, 0 to 15.
        shape: A model's geometry, else ``None``.
        solid: Whether it stops bodies.
        sway: Whether it moves in the wind.
        height: The surface of its liquid above the voxel's floor, in voxels; 1 if it has none.
        variation: How much its colour drifts from place to place, from 0 to 1.
        family: The id of the block that it merges with, or ``None`` for itself alone.
        blended: Whether it is a model that is drawn like a transparent block.
        collision: The boxes that stop bodies, each `(lo, hi)`; ``None`` for those of its shape.
        climbable: Whether a body in its voxel can climb.
        friction: The grip of a body that stands on it: 1 is ordinary, and less is slippery.
        speed: What a body's pace on it is multiplied by.
        absorb: The levels of red, green and blue that light loses on entering it, beyond the usual one.
        liquid: The id of the liquid that this state of a model stands in, or ``None``.
        other_part: For a block of two voxels, the step `(x, y, z)` to the other one; else ``None``.
        resistance: How much of an explosion's strength it withstands and absorbs; infinite if unbreakable.
        smooth: Whether it is smooth ground, whose shape comes from the density.
    """

    name: str
    kind: str
    color: tuple[float, float, float, float]
    light: tuple[int, int, int] = (0, 0, 0)
    shape: Shape | None = None
    solid: bool = True
    sway: bool = False
    height: float = 1.0
    variation: float = 0.0
    family: int | None = None
    blended: bool = False
    collision: Boxes | None = None
    climbable: bool = False
    friction: float = 1.0
    speed: float = 1.0
    absorb: tuple[int, int, int] = (0, 0, 0)
    liquid: int | None = None
    other_part: Voxel | None = None
    resistance: float = 1.0
    smooth: bool = False


def checked_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {type(name).__name__}")
    if not name:
        raise ValueError("name must not be empty")
    return name


def checked_shape(shape: object, argument: str) -> Shape:
    if isinstance(shape, Shape):
        return shape
    if isinstance(shape, list | tuple):
        return Shape.from_boxes(shape)
    if not isinstance(shape, str):
        raise TypeError(
            f"{argument} must be a Shape, its name or a list of boxes, not {type(shape).__name__}"
        )
    if shape not in _NAMED_SHAPES:
        raise ValueError(f"{argument} must be a Shape or one of {', '.join(_NAMED_SHAPES)}, not {shape!r}")
    return _named_shape(shape)


def checked_kind(kind: object, shape: Shape | None) -> tuple[str, Shape | None, bool]:
    """The kind and the shape as a `Block` has them, and whether it is a blended model."""
    if not isinstance(kind, str) or kind not in KIND_NAMES[1:]:
        raise ValueError(f"kind must be one of {', '.join(KIND_NAMES[1:])}, not {kind!r}")
    if shape is None:
        return kind, _named_shape("cube") if kind == "model" else None, False
    if kind not in ("opaque", "model", "transparent"):
        raise ValueError(f"shape is for model and transparent blocks, and kind is {kind!r}")
    return "model", shape, kind == "transparent"


def checked_collision(collision: object) -> float | Boxes:
    """A height, or boxes. Either is rounded to 1/256 voxel, as shapes are."""
    if isinstance(collision, Real):
        return round(checks.number(collision, "collision", 1 / 256, MAX_COLLISION_HEIGHT) * 256) / 256
    try:
        given = collision.boxes.reshape(-1, 2, 3) if isinstance(collision, Shape) else collision
        corners = np.round(np.array(given, np.float64) * 256) / 256
    except (TypeError, ValueError):
        corners = np.empty(0)
    if corners.shape[1:] != (2, 3) or not 0 < len(corners) <= MAX_QUADS:
        raise ValueError(f"collision must be a height, or 1 to {MAX_QUADS} boxes (lo, hi), not {collision!r}")
    lo, hi = corners[:, 0], corners[:, 1]
    if not np.all((lo >= 0) & (lo < hi) & (lo < 1) & (hi <= (1, 1, MAX_COLLISION_HEIGHT))):
        raise ValueError(
            "collision boxes must each have lo below hi, start inside the voxel, and end within 1 in x and y "
            f"and {MAX_COLLISION_HEIGHT} in z"
        )
    return tuple((tuple(first), tuple(last)) for first, last in corners.tolist())


def checked_color(color: object, kind: str, textured: bool) -> tuple[float, float, float, float]:
    if color is None:
        color = (1.0, 1.0, 1.0) if textured else (0.7, 0.7, 0.7)
    values = css_color(color) if isinstance(color, str) else _numbers(color, "color", float, Real)
    if len(values) not in (3, 4) or not all(0 <= value <= 1 for value in values):
        hint = "; divide bytes by 255" if any(value > 1 for value in values) else ""
        raise ValueError(f"color must be 3 or 4 numbers from 0 to 1, not {color!r}{hint}")
    alpha = values[3] if len(values) == 4 else 1.0 if textured else _DEFAULT_ALPHA.get(kind, 1.0)
    return float(values[0]), float(values[1]), float(values[2]), float(alpha)


def checked_levels(light: object, argument: str) -> tuple[int, int, int]:
    is_level = isinstance(light, int | np.integer) and not isinstance(light, bool)
    values: Sequence[Any] = (light,) * 3 if is_level else _numbers(light, argument, int, Integral)
    if len(values) != 3 or min(values) < 0 or max(values) > 15:
        raise ValueError(f"{argument} must be 1 or 3 integers from 0 to 15, not {light!r}")
    return int(values[0]), int(values[1]), int(values[2])


def checked_axis(axis: object, name: str) -> int:
    if not isinstance(axis, str):
        return checks.integer(axis, name, 0, 2)
    if axis not in ("x", "y", "z"):
        raise ValueError(f"{name} must be 'x', 'y' or 'z', not {axis!r}")
    return "xyz".index(axis)


def checked_height(height: float | None, kind: str) -> float:
    if height is None:
        return 0.875 if kind == "liquid" else 1.0
    if kind != "liquid":
        raise ValueError(f"height is for liquids, and kind is {kind!r}; use Shape.slab for a low solid")
    return checks.number(height, "height", 1 / 256, 1)


def checked_resistance(resistance: object, is_plant: bool) -> float:
    if resistance is None:
        return 0.0 if is_plant else 1.0
    if isinstance(resistance, float | np.floating) and resistance == math.inf:
        return math.inf
    return checks.number(resistance, "resistance", 0)


def css_color(text: str) -> Sequence[float]:
    from PIL import ImageColor  # imported late: the stock blocks name no colour

    try:
        return [channel / 255 for channel in ImageColor.getrgb(text)]
    except ValueError:
        raise ValueError(f"color must be a CSS colour such as 'teal' or '#cc1133', not {text!r}") from None


def _numbers(values: Any, argument: str, common: type, accepted: type) -> Sequence[Any]:
    try:
        numbers = tuple(values)
    except TypeError:
        numbers = (None,)
    # The exact type is tried first, because an abstract base class is slow to test.
    if not all(type(number) is common or isinstance(number, accepted) for number in numbers):
        wanted = "integers from 0 to 15" if common is int else "numbers from 0 to 1"
        raise TypeError(f"{argument} must be a sequence of {wanted}, not {values!r}")
    return numbers


@cache
def _named_shape(name: str) -> Shape:
    shape: Shape = getattr(Shape, name)()
    return shape
