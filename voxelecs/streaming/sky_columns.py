"""`SkyColumns`: what may shade each chunk. See `sky_masks` for the terms.

The chunks above a mesh are loaded before it is built, as shadow casters if no viewer wants them. So shade
never depends on what a viewer happens to see.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import voxelecs
from voxelecs.meshing.lighting import sky_masks
from voxelecs.meshing.lighting.filters import sun_tables
from voxelecs.meshing.lighting.sky import SkyBatch, light_work
from voxelecs.storage.chunk_map import Coords
from voxelecs.storage.neighbours import Availability, keep_near_columns
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.flags import ChunkFlag, WorkFlag
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.resource import Resource
from voxelecs.voxels.saving.format import region_of

_MAX_ABSENT = 480  # chunks to ask for at once
_HIGHEST_SKY = 2**40
_SOURCE_REACH = 128  # chunks above a mesh that are fetched from a chunk source, where each costs memory
_MIN_CACHED, _MAX_CACHED = 16, 4096  # clear masks, at 544 bytes each


class SkySurvey(NamedTuple):
    """The result of `sky_masks.find_sky_masks`."""

    sky: SkyBatch
    blocked: NDArray[np.bool_]
    awaited: Coords
    absent: Rows


class SkyColumns(Resource):
    """It exists only in a world with light."""

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._lifecycle = world.resource(ChunkLifecycle)
        voxels = self._voxels = self._lifecycle.voxels
        self.radial = voxels.generator.radial
        self._sky_top = min(max(world.generator.sky_top, -_HIGHEST_SKY), _HIGHEST_SKY)
        first, end = self._lifecycle.limits.tolist()
        bounds = [~first[d >> 1] if d & 1 else end[d >> 1] - 1 for d in (range(6) if self.radial else [4])]
        # For each direction, the height of the last chunk that may cast shade: with edits, and without.
        self._tops = np.minimum(bounds, (self._sky_top - 1) >> voxels.shift)
        ceiling = self._tops if self.radial else (voxels.generator.ceiling - 1) >> voxels.shift
        self._generated_tops = np.minimum(self._tops, ceiling)
        self._cache = new_cache(_MIN_CACHED)

    def survey(self, coords: Coords, known: Availability, cache: Rows) -> SkySurvey:
        voxels, count = self._voxels, len(coords)
        masks = np.empty((count, len(self._tops), 3, 3, 64), np.int64)
        blocked, awaited = np.empty(count, np.bool_), np.empty((count, 3), np.int64)
        absent = np.empty((_MAX_ABSENT, 4), np.int64)
        world = voxels.size, sun_tables(voxels.blocks.tables), self._sky_top
        inputs = known, coords, self._tops_above(coords), *world, cache, light_work()
        found = sky_masks.find_sky_masks(*inputs, masks, awaited, blocked, absent)
        sky = SkyBatch(coords, masks.view(np.uint64), self._sky_top, self.radial)
        return SkySurvey(sky, blocked, awaited, absent[:found])

    def require(self, rows: Rows) -> tuple[Rows, SkyBatch]:
        """The rows for which all that may shade them is in memory, and their sky. The others wait for it."""
        chunks = self._lifecycle.chunks
        if len(self._cache) < min(len(chunks) // 2, _MAX_CACHED):
            self._cache = new_cache(min(1 << len(chunks).bit_length(), _MAX_CACHED))
        known = self._lifecycle.availability()
        sky, blocked, awaited, absent = self.survey(chunks.coords_of(rows), known, self._cache)
        if len(absent):
            self._lifecycle.require_shadow_casters(absent[:, :3].copy(), sky.coords[absent[:, 3]])
            last = absent.item(-1, 3)  # the list may have filled up here: later rows must ask again
            awaited[last] = absent[-1, :3]
            waiting = np.flatnonzero(blocked[: last + 1])
            chunks.columns.awaited[rows[waiting]] = awaited[waiting]
            chunks.update(rows[waiting], on=ChunkFlag.BLOCKED)
            rows, sky = rows[~blocked], sky._replace(coords=sky.coords[~blocked], masks=sky.masks[~blocked])
        chunks.update(rows, on=WorkFlag.LIT)
        return rows, sky

    def relit_by(self, boxes: Rows, coords: Coords) -> Rows:
        """The rows whose light some dirty boxes can reach. `coords` has each box's chunk."""
        chunks, voxels = self._lifecycle.chunks, self._voxels
        rows = chunks.select(having=WorkFlag.LIT)
        if len(rows) and not self.radial:  # or each box would be compared with every lit chunk
            rows = rows[: keep_near_columns(rows, chunks.columns.coords, coords)]
        tables = sun_tables(voxels.blocks.tables)
        world = voxels.resident.slots, voxels.shift, tables, self._sky_top, self.radial
        relit, scratch = np.zeros(len(rows), np.bool_), np.empty(len(rows), np.int64)
        sky_masks.find_relit(*world, self._cache, boxes, chunks.coords_of(rows), scratch, relit)
        return rows[relit]

    def reset(self) -> None:
        """Forget what is cached: which blocks stop the sun has changed, or some edits will not be marked."""
        self._cache = new_cache(_MIN_CACHED)

    def close(self) -> None:
        super().close()
        self.reset()

    def _tops_above(self, coords: Coords) -> Rows:
        """Above the generator's ceiling, only edits cast shade. A chunk source may have them anywhere."""
        tops = np.empty((len(coords), len(self._tops)), np.int64)
        if self._voxels.source is not None:
            heights = np.repeat(coords, 2, axis=1) ^ (0, -1) * 3 if self.radial else coords[:, 2:]
            tops[:] = np.minimum(self._tops, heights + _SOURCE_REACH)
            return tops
        tops[:] = self._generated_tops
        edited = self._voxels.edit_cache.index.tops
        generated, top = self._generated_tops.item(0), self._tops.item(0)
        for index, (x, y, _) in enumerate(coords.tolist() if edited and generated < top else ()):
            corners = itertools.product((x - 1, x + 1), (y - 1, y + 1), (0,))
            highest = max([edited.get(region_of(corner), generated) for corner in corners])
            tops[index] = min(max(highest, generated), top)
        return tops


def new_cache(size: int) -> Rows:
    return np.zeros((size, sky_masks.CACHE_WIDTH), np.int64)
