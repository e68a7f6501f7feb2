"""`EditIndex`: which chunks hold edits, in eight bytes for each."""

from __future__ import annotations

import bisect
import itertools
from array import array
from collections.abc import Iterable

from voxelecs.checks import Voxel
from voxelecs.voxels.saving.format import REGION_SHIFT, SaveRegion, region_of

_LAST = (1 << REGION_SHIFT) - 1


class EditIndex:
    """Main thread only. Each region of the save has a sorted array of its chunks' keys.

    Attributes:
        tops: For each region with edits, the z of its highest edited chunk.
    """

    def __init__(self) -> None:
        self.tops: dict[SaveRegion, int] = {}
        self._keys: dict[SaveRegion, array[int]] = {}

    def __contains__(self, coord: Voxel) -> bool:
        keys = self._keys.get(region_of(coord))
        return keys is not None and _find(keys, _key(coord))[1]

    def add(self, coord: Voxel) -> None:
        region, key = region_of(coord), _key(coord)
        keys = self._keys.get(region)
        if keys is None:
            keys = self._keys[region] = array("q")
        place, found = _find(keys, key)
        if not found:
            keys.insert(place, key)
            self.tops[region] = keys[-1] >> 2 * REGION_SHIFT

    def add_region(self, region: SaveRegion, coords: Iterable[Voxel]) -> None:
        if keys := sorted({*self._keys.get(region, ()), *map(_key, coords)}):
            self._keys[region], self.tops[region] = array("q", keys), keys[-1] >> 2 * REGION_SHIFT

    def discard(self, coord: Voxel) -> None:
        if coord in self:
            self._keys[region_of(coord)].remove(_key(coord))

    def all(self) -> list[Voxel]:
        return sorted(itertools.chain.from_iterable(map(self._coords_in, self._keys)))

    def between(self, first: Voxel, last: Voxel) -> list[Voxel]:
        """The chunks from `first` to `last` inclusive."""
        (x0, y0, z0), (x1, y1, z1) = first, last
        xs, ys = (range(a, b + 1) for a, b in zip(region_of(first), region_of(last), strict=True))
        if len(xs) * len(ys) <= len(self._keys):
            regions = [region for region in itertools.product(xs, ys) if region in self._keys]
        else:
            regions = [region for region in self._keys if region[0] in xs and region[1] in ys]
        return [
            (x, y, z)
            for region in regions
            for x, y, z in self._coords_in(region)
            if x0 <= x <= x1 and y0 <= y <= y1 and z0 <= z <= z1
        ]

    def clear(self) -> None:
        self.tops.clear()
        self._keys.clear()

    def _coords_in(self, region: SaveRegion) -> list[Voxel]:
        x, y = region[0] << REGION_SHIFT, region[1] << REGION_SHIFT
        return [
            (x | key >> REGION_SHIFT & _LAST, y | key & _LAST, key >> 2 * REGION_SHIFT)
            for key in self._keys[region]
        ]


def _key(coord: Voxel) -> int:
    """From the highest bits down: z, then x and y within the region."""
    return (coord[2] << REGION_SHIFT | coord[0] & _LAST) << REGION_SHIFT | coord[1] & _LAST


def _find(keys: array[int], key: int) -> tuple[int, bool]:
    place = bisect.bisect_left(keys, key)
    return place, place < len(keys) and keys[place] == key
