"""`Stroke`: the voxels around one use of a brush, as arrays."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np

from voxelecs import RawVoxels, VoxelWorld
from voxelecs.blocks.density import Ids, Mask, is_smooth, levels_of, magnitudes_of, shaped
from voxelecs.blocks.structure import split_liquids
from voxelecs.blocks.tables import PLANT, RIGID
from voxelecs.checks import Point, Voxel
from voxelecs.features.sculpting.distances import Field, find_distances
from voxelecs.storage.boxes import EVERYWHERE, Box, moved, overlap, shape_of, window
from voxelecs.storage.density import FULL, LEVELS_PER_CELL, REACH, Magnitudes

# Voxels read beyond the radius: the density changes within `REACH`, and those voxels read their neighbours.
_MARGIN = REACH + 1.5
_TALLEST_PLANT = 32  # how much higher a stack of plants is followed, when the ground under it goes
_ONE_LEVEL = np.float32(1 / LEVELS_PER_CELL)  # in voxels


def _within(bounds: Box, lo: Voxel, hi: Voxel) -> Mask:
    mask = np.zeros(shape_of(lo, hi), np.bool_)
    if (inside := overlap(bounds, (lo, hi))) is not None:
        mask[window(*inside, lo)] = True
    return mask


class Stroke:
    """The arrays are indexed `[x, y, z]` from `lo`. A *depth* is in voxels, and is positive in the ground.

    Attributes:
        radius: The brush's.
        smooth, rigid: The voxels whose blocks have that `BlockTables.surface`.
        offsets: For each axis, the voxels' centres less the brush's, shaped to broadcast.
        inside: The depth of each voxel in the brush's ball.
        depths: Its depth in the smooth ground, as stored: at most `REACH` either way.
        changeable: The voxels that the brush may change.
    """

    def __init__(
        self, world: VoxelWorld, center: Point, radius: float, only: list[int] | None = None
    ) -> None:
        self._blocks, self._raw, self.radius = world.blocks, world.resource(RawVoxels), radius
        self.lo: Any = tuple(math.floor(part - radius - _MARGIN) for part in center)
        hi: Any = tuple(math.ceil(part + radius + _MARGIN) for part in center)
        self.ids, self._magnitudes = self._raw.read_ground(self.lo, hi)
        tables = self._blocks.tables  # only now: loading a chunk may add placeholders
        self.smooth, self.rigid = is_smooth(tables, self.ids), tables.surface[self.ids] == RIGID
        self.changeable = ~self.rigid & _within(world.bounds or EVERYWHERE, self.lo, hi)
        if only is not None:
            self.changeable &= ~self.smooth | np.isin(self.ids, only)
        lines = (
            np.arange(b - a, dtype=np.float32) + (a + 0.5 - c)
            for a, b, c in zip(self.lo, hi, center, strict=True)
        )
        self.offsets = x, y, z = np.ix_(*lines)
        self.inside: Field = radius - np.sqrt(x * x + y * y + z * z)
        self.depths: Field = levels_of(self.smooth, self._magnitudes) * _ONE_LEVEL

    def weights(self, falloff: float) -> Field:
        """1 in the ball's middle, easing to 0 over the outer `falloff` of its radius, or over one voxel."""
        width = max(falloff * self.radius, min(self.radius, 1.0), 1e-6)
        part = np.clip(self.inside / np.float32(width), 0, 1)
        weights: Field = part * part * (3 - 2 * part)
        return weights

    def true_depths(self, most: float) -> Field:
        """Signed distances from the surface. Unlike `depths` they go beyond `REACH`, up to `most`."""
        out = np.empty_like(self.depths)
        find_distances(self.depths, self.rigid, most, out, np.empty_like(self.rigid))
        return np.where(self.smooth, np.maximum(out, _ONE_LEVEL), -out)

    def reshape(self, depths: Field, block: int | None, rounding: float) -> dict[str, int]:
        """Make the edit that gives these depths. Returns the voxels of each type of ground gained or lost.

        Depths are stored in steps of 1/127 of `REACH`. `rounding` is the fraction of a step that is added
        before each is rounded down, so 0.5 rounds to the nearest.
        """
        levels = np.floor(depths / _ONE_LEVEL + np.float32(rounding))
        density = np.clip(levels / FULL, -1, 1, dtype=np.float32)
        chosen = self.changeable & (depths != self.depths)
        ids, magnitudes = shaped(self._blocks, self.ids, density, chosen, block), self._magnitudes.copy()
        magnitudes[chosen] = magnitudes_of(density[chosen])
        smooth = is_smooth(self._blocks.tables, ids)
        counts = self._count(self.ids, -1, gone := self.smooth & ~smooth)
        counts.update(self._count(ids, 1, smooth & ~self.smooth))
        self._write(ids, magnitudes, chosen, gone)
        return {name: count for name, count in sorted(counts.items()) if count}

    def recolor(self, chosen: Mask, block: int) -> int:
        """Make the edit that gives some of the ground another material. Returns how many voxels changed."""
        chosen = chosen & self.smooth & self.changeable & (self.ids != block)
        self._raw.write_ground(self.lo, np.full_like(self.ids, block), self._magnitudes, chosen)
        return int(np.count_nonzero(chosen))

    def _count(self, ids: Ids, sign: int, chosen: Mask) -> Counter[str]:
        counts, amounts = Counter[str](), np.bincount(ids[chosen])
        for block in np.flatnonzero(amounts).tolist():
            counts[self._blocks.type_of(block)] += sign * amounts.item(block)
        return counts

    def _write(self, ids: Ids, magnitudes: Magnitudes, chosen: Mask, gone: Mask) -> None:
        """Write the chosen voxels, and remove the plants that stood on the ground that is `gone`."""
        plants = self._plants_on(gone, ids)
        if plants[..., -1].any():
            width, depth, height = ids.shape
            top = moved(self.lo, (0, 0, height))
            higher = self._raw.read_ground(top, moved(top, (width, depth, _TALLEST_PLANT)))
            ids, magnitudes = np.dstack((ids, higher[0])), np.dstack((magnitudes, higher[1]))
            chosen, gone = (np.pad(mask, ((0, 0), (0, 0), (0, _TALLEST_PLANT))) for mask in (chosen, gone))
            plants = self._plants_on(gone, ids)
        if plants.any():
            ids[plants] = split_liquids(self._blocks, ids[plants])[1]
        self._raw.write_ground(self.lo, ids, magnitudes, chosen | plants)

    def _plants_on(self, ground: Mask, ids: Ids) -> Mask:
        """The plants that stand on the marked voxels, and those that are stacked on them."""
        is_plant, found = self._blocks.tables.surface[ids[..., 1:]] == PLANT, np.zeros_like(ground)
        while (next_up := (ground | found)[..., :-1] & is_plant & ~found[..., 1:]).any():
            found[..., 1:] |= next_up
        return found
