"""`LightProbe`: answers `light_at`, with or without meshes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.meshing.lighting.flood import light_chunk
from voxelecs.streaming.index import NEIGHBOUR_OFFSETS
from voxelecs.streaming.sky_columns import SkyGeometry

_CACHED_BYTES = 24 * 2**20
_MAX_CACHED = 256


class LightProbe:
    """Lights a whole chunk on first asking, and keeps the last few until an edit can reach them."""

    def __init__(self, geometry: SkyGeometry) -> None:
        self._geometry, self._voxels = geometry, geometry.voxels
        self._lit: dict[Voxel, NDArray[np.uint8]] = {}
        self._most = min(_CACHED_BYTES // (4 * geometry.voxels.size**3), _MAX_CACHED)
        self._redefinitions = 0

    def at(self, voxel: Voxel) -> tuple[int, int, int, int]:
        voxels = self._voxels
        if self._redefinitions != voxels.blocks.redefinitions:
            self._redefinitions = voxels.blocks.redefinitions
            self._lit.clear()
        coord, last = voxels.coord_of(voxel), voxels.size - 1
        light = self._lit.pop(coord, None)
        if light is None:
            light = self._light(coord)
            if len(self._lit) >= self._most:
                del self._lit[next(iter(self._lit))]
            if self._edited not in voxels.watchers:  # a world that never asks pays nothing for each write
                voxels.watchers.append(self._edited)
        self._lit[coord] = light
        sky, red, green, blue = light[voxel[0] & last, voxel[1] & last, voxel[2] & last].tolist()
        return sky, red, green, blue

    def _light(self, coord: Voxel) -> NDArray[np.uint8]:
        voxels, (x, y, z) = self._voxels, coord
        sky = self._geometry.batch([coord], [self._geometry.openings_now(coord)])
        around = [voxels.fetch((x + i, y + j, z + k)) for i, j, k in NEIGHBOUR_OFFSETS]  # kept alive here
        return light_chunk(
            np.array([packed.handle for packed in around]), voxels.size, voxels.blocks.tables, sky
        )

    def _edited(self, coord: Voxel, lo: Voxel, hi: Voxel, light: bool) -> None:
        if light and self._lit:
            x, y, z = coord
            radial = self._geometry.radial
            for near in [
                c for c in self._lit if radial or (abs(c[0] - x) < 2 > abs(c[1] - y) and c[2] <= z + 1)
            ]:
                del self._lit[near]
