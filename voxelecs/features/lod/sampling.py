"""Samples the generator, and the edits, into the cells of LOD tiles. It runs on a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxelecs import DamagedChunk, FarTile
from voxelecs.blocks.tables import IS_OPAQUE, WATERLOGGED, BlockTables
from voxelecs.checks import Voxel
from voxelecs.features.lod.cells import Cells, apply_edits, cut_tiles
from voxelecs.generation.bound import MIXED, BoundGenerator
from voxelecs.jit.scratch import scratch
from voxelecs.storage.boxes import Box, around, shape_of


@dataclass(frozen=True, slots=True, eq=False)
class TileSampler:
    """Everything that a job reads, none of which changes under it."""

    generator: BoundGenerator
    size: int
    bounds: Box | None
    tables: BlockTables
    places: Sequence[FarTile]  # up to eight with one parent, generated in one call to do each column once
    edited: Mapping[Voxel, Any]  # for each edited chunk in or beside them, a function that gives its voxels

    def sample(self) -> dict[FarTile, Cells]:
        """The padded cube of cells of each tile that may have a face."""
        places = self.places if self.edited else self._may_have_faces(self.places)
        if not places:
            return {}
        n, step = self.size, places[0].step
        lo, hi = around((place[:3], (place.x + 1, place.y + 1, place.z + 1)) for place in places)
        first: Any = tuple(part * n - 1 for part in lo)  # in cells
        cells = scratch("far cells", tuple(side * n + 2 for side in shape_of(lo, hi)), np.uint16)
        self.generator.fill(cells, first[0] * step, first[1] * step, first[2] * step, step)
        self._clip(cells, first, step)
        for coord in self.edited:
            self._apply_edits(coord, cells, first, step)
        self._submerge(cells)
        corners = np.array([shape_of(lo, place[:3]) for place in places], np.int64) * n
        cubes = np.empty((len(places), n + 2, n + 2, n + 2), np.uint16)
        kept = np.empty(len(places), np.int64)
        count = cut_tiles(cells, corners, self.tables.flags, cubes, kept)
        return {places[index]: cube for index, cube in zip(kept[:count].tolist(), cubes, strict=False)}

    def _may_have_faces(self, places: Sequence[FarTile]) -> list[FarTile]:
        """The tiles left after dropping those known to be all air, or opaque along with their padding."""
        step = places[0].step
        origins = np.array([place[:3] for place in places], np.int64) * (self.size * step)
        own = self.generator.survey(origins, self.size * step, step).tolist()
        padded = self.generator.survey(origins - step, (self.size + 2) * step, step).tolist()
        flags = self.tables.flags
        buried = [not self.bounds and block != MIXED and flags[block] & IS_OPAQUE for block in padded]
        return [place for place, inside, skip in zip(places, own, buried, strict=True) if inside and not skip]

    def _clip(self, cells: Cells, first: Voxel, step: int) -> None:
        if self.bounds is None:
            return
        for axis, ends in enumerate(zip(*self.bounds, strict=True)):
            start, end = (max((side + step // 2) // step - first[axis], 0) for side in ends)
            along = cells.swapaxes(0, axis)
            along[:start] = along[end:] = 0

    def _submerge(self, cells: Cells) -> None:
        """Makes each waterlogged model its liquid, or a sea with plants in it would show them a cell tall."""
        is_wet = self.tables.flags[: cells.max().item() + 1] & WATERLOGGED != 0
        if is_wet.any():
            wet = is_wet[cells]
            cells[wet] = self.tables.liquid[cells[wet]]

    def _apply_edits(self, coord: Voxel, cells: Cells, first: Voxel, step: int) -> None:
        n = self.size
        try:
            edited = self.edited[coord]()
        except DamagedChunk:  # reported when a viewer loads it; until then, show the unedited terrain
            return
        (generated,) = self.generator.chunks(np.array([coord], np.int64) * n, n)
        if isinstance(generated, Exception):
            raise generated
        at = shape_of(first, (coord[0] * n // step, coord[1] * n // step, coord[2] * n // step))
        apply_edits(edited.handle, generated.handle, n, step, at, cells)
