"""`LightProbe`: answers `light_at`, with or without meshes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import voxelecs
from voxelecs.checks import Voxel
from voxelecs.meshing.lighting.flood import light_chunk
from voxelecs.meshing.lighting.sky import SkyBatch
from voxelecs.storage.chunk_map import ChunkMap, new_slots
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.sky_columns import SkyColumns, new_cache
from voxelecs.voxels.dirty_tracker import VoxelWrite

_CACHED_BYTES = 24 * 2**20
_MAX_CACHED = 256


class LightProbe(Resource):
    """Lights a whole chunk on first asking, and keeps the last few until an edit can reach them."""

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._sky, self._lifecycle = world.resource(SkyColumns), world.resource(ChunkLifecycle)
        self._voxels = self._lifecycle.voxels
        self._lit: dict[Voxel, NDArray[np.uint8]] = {}
        self._most = min(_CACHED_BYTES // (4 * self._voxels.size**3), _MAX_CACHED)
        self._redefinitions = 0
        world.changes.written.connect(self._written)
        self._voxels.supplied.connect(self._forget_around)

    def at(self, voxel: Voxel, load: bool = True) -> tuple[int, int, int, int]:
        """Without `load`, it raises `LookupError` if it needs a chunk that is not in memory."""
        voxels = self._voxels
        if self._redefinitions != voxels.blocks.redefinitions:  # the feed tells of that only in the next tick
            self._redefinitions = voxels.blocks.redefinitions
            self._lit.clear()
        coord, last = voxels.coord_of(voxel), voxels.size - 1
        light = self._lit.pop(coord, None)
        if light is None:
            fetched, sky = self.surroundings(coord, load)
            light = light_chunk(fetched.neighbourhoods(sky.coords)[0], voxels.size, voxels.blocks.tables, sky)
            if len(self._lit) >= self._most:
                del self._lit[next(iter(self._lit))]
        self._lit[coord] = light
        sky, red, green, blue = light[voxel[0] & last, voxel[1] & last, voxel[2] & last].tolist()
        return sky, red, green, blue

    def surroundings(self, coord: Voxel, load: bool = True) -> tuple[ChunkMap, SkyBatch]:
        """The chunks that a chunk's light depends on, and its sky.

        They are in a map of their own: the world's may evict one chunk to take the next. A chunk that
        has not arrived from its source counts as air.
        """
        voxels, (x, y, z) = self._voxels, coord
        fetched, coords, cache = ChunkMap(voxels.size), np.array([coord], np.int64), new_cache(64)
        needed = list(itertools.product((x - 1, x, x + 1), (y - 1, y, y + 1), (z - 1, z, z + 1)))
        while needed:
            for other in needed:
                is_absent = other not in voxels.resident.chunks and voxels.in_bounds(other)
                if is_absent and not load:
                    raise LookupError(other)
                is_awaited = is_absent and voxels.source is not None
                fetched.put(other, PaletteChunk.uniform(0) if is_awaited else voxels.fetch(other))
            found = self._sky.survey(coords, (fetched.slots, new_slots(1), self._lifecycle.limits), cache)
            needed = [(i, j, k) for i, j, k, _ in found.absent.tolist()]
        return fetched, found.sky

    def _written(self, write: VoxelWrite) -> None:
        if write.light and self._lit:
            self._forget_around([write.coord])

    def _forget_around(self, coords: Sequence[Voxel]) -> None:
        radial = self._sky.radial
        for x, y, z in coords:
            for i, j, k in list(self._lit):
                if radial or (abs(i - x) <= 1 and abs(j - y) <= 1 and k <= z + 1):
                    del self._lit[i, j, k]
