"""Samples the cells of LOD tiles, and their light. It runs on a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from voxelecs import FarTile
from voxelecs.blocks.tables import IS_OPAQUE
from voxelecs.checks import Voxel
from voxelecs.features.lod.cells import Cells, cut_tiles
from voxelecs.features.lod.lighting import TileLighting
from voxelecs.features.lod.reach import grown, scaled, unit_box
from voxelecs.features.lod.source import CellSource, Ground
from voxelecs.generation.bound import MIXED


class Sample(NamedTuple):
    """A tile's padded cubes of block ids and of light. There is no `light` where all is in daylight."""

    cells: Cells
    light: Cells | None


@dataclass(frozen=True, slots=True, eq=False)
class TileSampler:
    """Everything that a job reads, none of which changes under it."""

    ground: Ground
    places: Sequence[FarTile]  # up to eight with one parent, generated in one call to do each column once
    edited: Mapping[Voxel, Any]  # for each edited chunk that they depend on, a function that gives its voxels

    def sample(self) -> dict[FarTile, Sample]:
        """Those of the tiles that may have a face."""
        reach = self.ground.reach
        source, n = CellSource(self.ground, self.places[0].step, self.edited), reach.size
        if not (places := self._may_have_faces(source)):
            return {}
        box = reach.cell_box(places)
        cells = source.cells(box, "far cells")
        corners = np.array([place[:3] for place in places], np.int64) * n - 1 - box[0]
        cubes = np.empty((len(places), n + 2, n + 2, n + 2), np.uint16)
        kept = np.empty(len(places), np.int64)
        count = cut_tiles(cells, corners, source.skirted, cubes, kept)
        shown = {places[index]: cube for index, cube in zip(kept[:count].tolist(), cubes, strict=False)}
        if reach.sky_top is None or not shown:
            return {place: Sample(cube, None) for place, cube in shown.items()}
        lighting = TileLighting(source, places, cells, list(shown))
        return {place: Sample(cube, lighting.light_of(place, cube)) for place, cube in shown.items()}

    def _may_have_faces(self, source: CellSource) -> list[FarTile]:
        """The tiles left after dropping those known to be all air, or opaque along with their padding."""
        generator, bounds, tables, reach = self.ground
        n, step = reach.size, source.step
        origins = np.array([place[:3] for place in self.places], np.int64) * (n * step)
        own = generator.survey(origins, n * step, step).tolist()
        padded = generator.survey(origins - step, (n + 2) * step, step).tolist()
        buried = [not bounds and block != MIXED and tables.flags[block] & IS_OPAQUE for block in padded]
        return [
            place
            for place, inside, skip in zip(self.places, own, buried, strict=True)
            if (inside and not skip) or source.edits_under(grown(scaled(unit_box(place), n), 1))
        ]
