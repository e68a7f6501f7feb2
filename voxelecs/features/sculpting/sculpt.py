"""`Sculpt`: the brushes for smooth ground."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

import numpy as np

import voxelecs
from voxelecs import checks
from voxelecs.blocks.definition import BlockLike
from voxelecs.blocks.density import blurred
from voxelecs.blocks.registry import matching_any
from voxelecs.checks import PointLike
from voxelecs.features.sculpting.distances import Field
from voxelecs.features.sculpting.stroke import Stroke
from voxelecs.storage.density import REACH

MAX_RADIUS = 64
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # the fractions of its multiples are spread the most evenly
Only = BlockLike | Iterable[BlockLike] | None


class Sculpt:
    """The brushes for smooth ground, as `world.sculpt`. Each call is one edit, cut off at the world's bounds.

    A brush is a ball: a `center` in voxels, such as a hit's point, and a `radius` of at most 64. `falloff`,
    from 0 to 1, is the outer part of the radius over which its effect fades to nothing. Brushes change smooth
    ground, air, liquids and plants, and leave all other blocks. A plant goes with the ground under it.

    They read the voxels, and so block on unloaded space. A bad argument raises `ValueError` or `TypeError`,
    and nothing is changed. Amounts are in whole voxels, by the name of the block's type.
    """

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        self._world, self._strokes = world, itertools.count()

    def add(
        self,
        center: PointLike,
        radius: float,
        block: BlockLike | None = None,
        *,
        strength: float | None = None,
        falloff: float | None = None,
    ) -> dict[str, int]:
        """Add ground, and return how much of each material.

        Args:
            center: The brush's centre.
            radius: Its radius.
            block: The smooth block of the new ground. By default, the nearest that it touches.
            strength: How far to raise the surface, in voxels. By default the whole ball is filled.
            falloff: By default 1 with a `strength`, and 0 without.
        """
        material = self._material(block)
        strength, falloff = _checked_push(strength, falloff)
        stroke = self._stroke(center, radius)
        return stroke.reshape(_pushed(stroke, 1, strength, falloff), material, self._rounding(strength))

    def dig(
        self,
        center: PointLike,
        radius: float,
        *,
        strength: float | None = None,
        falloff: float | None = None,
        only: Only = None,
    ) -> dict[str, int]:
        """Remove ground, and return how much of each material, as in `{"smooth_dirt": 31}`.

        Args:
            center: The brush's centre.
            radius: Its radius.
            strength: How far to lower the surface, in voxels. By default the whole ball is emptied.
            falloff: By default 1 with a `strength`, and 0 without.
            only: The materials that it can remove.
        """
        strength, falloff = _checked_push(strength, falloff)
        stroke = self._stroke(center, radius, only)
        changes = stroke.reshape(_pushed(stroke, -1, strength, falloff), None, self._rounding(strength))
        return {name: -count for name, count in changes.items()}

    def smooth(
        self, center: PointLike, radius: float, *, strength: float = 1.0, falloff: float = 0.5
    ) -> dict[str, int]:
        """Wear down bumps and fill dents. Returns how much of each material was gained, or lost if negative.

        `strength`, from 0 to 1, scales the effect. Repeat it for more.
        """
        strength, falloff = _fraction(strength, "strength"), _fraction(falloff, "falloff")
        stroke = self._stroke(center, radius)
        # Blocks have no weight in the mean, so that ground neither creeps up a wall nor sinks beside it.
        weights = (~stroke.rigid).astype(np.float32)
        mean = blurred(stroke.true_depths(2 * REACH) * weights) / blurred(weights).clip(1e-6)
        depths = _blended(stroke.depths, mean, strength * stroke.weights(falloff))
        return stroke.reshape(depths, None, self._rounding(strength))

    def flatten(
        self,
        center: PointLike,
        radius: float,
        normal: PointLike = (0, 0, 1),
        *,
        block: BlockLike | None = None,
        strength: float = 1.0,
        falloff: float = 0.5,
    ) -> dict[str, int]:
        """Cut and fill the ground to the plane through `center`. It returns what `smooth` does.

        Args:
            center: The brush's centre.
            radius: Its radius.
            normal: The plane's direction, away from the ground. By default it is level.
            block: As for `add`.
            strength: From 0 to 1: how much of the way to the plane the surface moves.
            falloff: As for the other brushes.
        """
        direction, material = np.array(checks.point(normal, "normal")), self._material(block)
        if not direction.any():
            raise ValueError("normal must not be (0, 0, 0)")
        direction /= np.abs(direction).max()  # or the squares of tiny numbers would be 0
        nx, ny, nz = (direction / np.linalg.norm(direction)).tolist()
        strength, falloff = _fraction(strength, "strength"), _fraction(falloff, "falloff")
        stroke = self._stroke(center, radius)
        (x, y, z), weights = stroke.offsets, strength * stroke.weights(falloff)
        depths = stroke.true_depths(stroke.radius + REACH)
        moves = (-(nx * x + ny * y + nz * z) - depths) * weights
        return stroke.reshape(_moved(stroke, depths, moves, weights), material, self._rounding(strength))

    def paint(
        self, center: PointLike, radius: float, block: BlockLike, *, falloff: float = 0.0, only: Only = None
    ) -> int:
        """Give the ground in a ball another smooth block, with the same shape. Returns the voxels changed.

        Within the `falloff`, ever fewer voxels are painted. `only` lists the materials that it can replace.
        """
        material, falloff = self._material(block), _fraction(falloff, "falloff")
        if material is None:
            raise TypeError("block must be a block's id or name, not None")
        stroke = self._stroke(center, radius, only)
        chosen = stroke.weights(falloff) > _dither(stroke) if falloff else stroke.inside >= 0
        return stroke.recolor(chosen, material)

    def _stroke(self, center: PointLike, radius: float, only: Only = None) -> Stroke:
        middle, size = checks.point(center, "center"), checks.number(radius, "radius", 0, MAX_RADIUS)
        allowed = None if only is None else matching_any(self._world.blocks, only, "only")
        return Stroke(self._world, middle, size, allowed)

    def _rounding(self, strength: float | None) -> float:
        """The `rounding` for `Stroke.reshape`.

        A light stroke may move the surface by less than one step of the stored density. Rounding to the
        nearest would lose it, so the threshold is dithered from stroke to stroke, and such moves add up.
        """
        if strength is None or strength >= 1:
            return 0.5
        return 0.001 + 0.998 * ((0.5 + next(self._strokes) * _GOLDEN_RATIO) % 1)

    def _material(self, block: BlockLike | None) -> int | None:
        blocks = self._world.blocks
        if block is None:
            return None
        if not blocks.definition(found := blocks.id_of(block)).smooth:
            raise ValueError(
                f"block must be smooth, and {blocks.name(found)!r} is not; world.edit has the brushes for it"
            )
        return found


def _fraction(value: float, name: str) -> float:
    return checks.number(value, name, 0, 1)


def _checked_push(strength: float | None, falloff: float | None) -> tuple[float | None, float]:
    """The `strength` and `falloff` of `add` and `dig`."""
    fading = float(strength is not None) if falloff is None else _fraction(falloff, "falloff")
    return None if strength is None else checks.number(strength, "strength", 0, 2 * MAX_RADIUS), fading


def _pushed(stroke: Stroke, sign: int, strength: float | None, falloff: float) -> Field:
    """The depths after the surface has moved outwards (`sign` 1) or inwards (-1), but not out of the ball."""
    if not (radius := stroke.radius):
        return stroke.depths
    if strength is None and not falloff:
        whole: Field = sign * np.maximum(sign * stroke.depths, stroke.inside)
        return whole
    # With no surface in reach, a limited strength does nothing, and an unlimited one still makes a ball.
    most, strength = (radius, 2 * radius) if strength is None else (strength + REACH, strength)
    depths, weights = stroke.true_depths(max(most, REACH)), stroke.weights(falloff)
    moves = sign * np.clip(stroke.inside - sign * depths, 0, strength * weights)
    return _moved(stroke, depths, moves, np.abs(moves))


def _moved(stroke: Stroke, true_depths: Field, moves: Field, amounts: Field) -> Field:
    """The depths after the surface has moved outwards by `moves`.

    The true depths replace the stored ones only as far as the brush acts, so that its rim leaves no step.
    `amounts` says how far that is, from 0 to 1.
    """
    stored = stroke.depths
    stored = np.where(np.minimum(np.abs(stored), np.abs(true_depths)) >= REACH, true_depths, stored)
    depths: Field = _blended(stored, true_depths, np.minimum(np.maximum(amounts, np.abs(moves)), 1)) + moves
    return depths


def _blended(old: Field, new: Field, weights: Field) -> Field:
    blend: Field = old + (new - old) * weights
    return blend


def _dither(stroke: Stroke) -> Field:
    """A number from 0 to 1 for each voxel, which depends only on where it is in the world."""
    x, y, z = np.ix_(
        *(np.arange(start, start + count) for start, count in zip(stroke.lo, stroke.ids.shape, strict=True))
    )
    bits = (x * 73856093 ^ y * 19349663 ^ z * 83492791).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers: Field = (bits >> np.uint64(48)).astype(np.float32) / 65536
    return numbers
