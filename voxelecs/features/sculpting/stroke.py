"""`Stroke`: the voxels around one use of a brush, as arrays."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np

from voxelecs import RawVoxels, VoxelWorld
from voxelecs.blocks.density import Ids, Mask, is_smooth, magnitudes_of, shaped
from voxelecs.blocks.structure import split_liquids
from voxelecs.blocks.tables import PLANT, RIGID
from voxelecs.checks import Point, Voxel
from voxelecs.features.sculpting.distances import Field, find_distances
from voxelecs.storage.boxes import Box, overlap, shape_of, window
from voxelecs.storage.density import FULL, REACH

# Voxels read beyond the radius: the density changes within `REACH`, and those voxels read their neighbours.
_MARGIN = REACH + 1.5


def _within(bounds: Box, lo: Voxel, hi: Voxel) -> Mask:
    mask = np.zeros(shape_of(lo, hi), np.bool_)
    if (inside := overlap(bounds, (lo, hi))) is not None:
        mask[window(*inside, lo)] = True
    return mask


class Stroke:
    """The arrays are indexed `[x, y, z]` from `lo`. A *depth* is in voxels, and is positive in the ground.

    Attributes:
        offsets: For each axis, the voxels' centres less the brush's, shaped to broadcast.
        inside: The depth of each voxel in the brush's ball.
        depths: Its depth in the smooth ground, as stored: at most `REACH` either way.
        changeable: The voxels that the brush may change.
    """

    def __init__(
        self, world: VoxelWorld, center: Point, radius: float, only: list[int] | None = None
    ) -> None:
        self._blocks, self._raw, self._radius = world.blocks, world.resource(RawVoxels), radius
        self.lo: Any = tuple(math.floor(part - radius - _MARGIN) for part in center)
        hi: Any = tuple(math.ceil(part + radius + _MARGIN) for part in center)
        self.ids, self._magnitudes = self._raw.read_ground(self.lo, hi)
        tables = self._blocks.tables  # only now: loading a chunk may add placeholders
        self.smooth, self.rigid = is_smooth(tables, self.ids), tables.surface[self.ids] == RIGID
        self.changeable = ~self.rigid
        if only is not None:
            self.changeable &= ~self.smooth | np.isin(self.ids, only)
        if world.bounds is not None:
            self.changeable &= _within(world.bounds, self.lo, hi)
        lines = (
            np.arange(b - a, dtype=np.float32) + (a + 0.5 - c)
            for a, b, c in zip(self.lo, hi, center, strict=True)
        )
        self.offsets = x, y, z = np.ix_(*lines)
        self.inside: Field = radius - np.sqrt(x * x + y * y + z * z)
        size = self._magnitudes * np.float32(REACH / FULL)
        self.depths: Field = np.where(self.smooth, np.maximum(size, np.float32(REACH / FULL)), -size)

    def weights(self, falloff: float) -> Field:
        """1 in the ball's middle, easing to 0 over the outer `falloff` of its radius, or over one voxel."""
        width = max(falloff * self._radius, min(self._radius, 1.0), 1e-6)
        part = np.clip(self.inside / np.float32(width), 0, 1)
        weights: Field = part * part * (3 - 2 * part)
        return weights

    def true_depths(self, most: float) -> Field:
        """`depths`, up to `most` either way."""
        out = np.empty_like(self.depths)
        find_distances(self.depths, self.rigid, most, out, np.empty_like(self.rigid))
        return np.where(self.smooth, np.maximum(out, np.float32(REACH / FULL)), -out)

    def reshape(self, depths: Field, block: int | None = None) -> dict[str, int]:
        """Make the edit that gives these depths. Returns the voxels of each type of ground gained or lost."""
        density = np.clip(depths / np.float32(REACH), -1, 1)
        chosen = self.changeable & (depths != self.depths)
        ids, magnitudes = shaped(self._blocks, self.ids, density, chosen, block), self._magnitudes.copy()
        magnitudes[chosen] = magnitudes_of(density[chosen])
        smooth = is_smooth(self._blocks.tables, ids)
        counts = self._count(self.ids, -1, self.smooth & ~smooth)
        counts.update(self._count(ids, 1, smooth & ~self.smooth))
        chosen |= self._remove_plants_above(self.smooth & ~smooth, ids)
        self._raw.write_ground(self.lo, ids, magnitudes, chosen)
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

    def _remove_plants_above(self, gone: Mask, ids: Ids) -> Mask:
        """Take the plants that stood on the marked voxels out of `ids`. Returns where they were."""
        is_plant, removed = self._blocks.tables.surface[ids] == PLANT, np.zeros_like(gone)
        while (gone := np.roll(gone, 1, 2) & is_plant & ~removed).any():
            removed |= gone
        if removed.any():
            ids[removed] = split_liquids(self._blocks, ids[removed])[1]
        return removed
