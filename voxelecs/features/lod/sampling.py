"""Samples the cells of LOD tiles, and their light. It runs on a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs import FarTile
from voxelecs.blocks.tables import IS_OPAQUE
from voxelecs.checks import Voxel
from voxelecs.features.lod.cells import Cells, cut_tiles
from voxelecs.features.lod.lighting import TileLighting
from voxelecs.features.lod.reach import grown, scaled, unit_box
from voxelecs.features.lod.source import CellSource, Ground
from voxelecs.generation.bound import MIXED
from voxelecs.storage.row_kernels import Bytes


class Sample(NamedTuple):
    """A tile's padded cubes of block ids, of light and of density.

    There is no `light` where all is in daylight, and there are no `magnitudes` where no cell is smooth.
    """

    cells: Cells
    light: Cells | None = None
    magnitudes: NDArray[np.uint8] | None = None


@dataclass(frozen=True, slots=True, eq=False)
class TileSampler:
    """Everything that a job reads, none of which changes under it."""

    ground: Ground
    places: Sequence[FarTile]  # up to eight with one parent, generated in one call to do each column once
    edited: Mapping[Voxel, Any]  # for each edited chunk that they depend on, a function that gives its voxels

    def sample(self) -> dict[FarTile, Sample]:
        """Those of the tiles that may have a face."""
        source = CellSource(self.ground, self.places[0].step, self.edited)
        if not (places := self._may_have_faces(source, 0, 1)):
            return {}
        box = self.ground.reach.cell_box(places)
        cells = source.cells(box, "far cells")
        cubes = self._cut(places, cells, box[0], source.skirted)
        return self._lit(source, places, cells, {place: Sample(cube) for place, cube in cubes.items()})

    def _cut(self, places: list[FarTile], cells: Cells, first: Voxel, flags: Bytes) -> dict[FarTile, Cells]:
        n = self.ground.reach.size
        corners = np.array([place[:3] for place in places], np.int64) * n - 1 - first
        cubes = np.empty((len(places), n + 2, n + 2, n + 2), np.uint16)
        kept = np.empty(len(places), np.int64)
        count = cut_tiles(cells, corners, flags, cubes, kept)
        return {places[index]: cube for index, cube in zip(kept[:count].tolist(), cubes, strict=False)}

    def _lit(
        self, source: CellSource, places: list[FarTile], cells: Cells, shown: dict[FarTile, Sample]
    ) -> dict[FarTile, Sample]:
        if self.ground.reach.sky_top is None or not shown:
            return shown
        lighting = TileLighting(source, places, cells, list(shown))
        return {
            place: sample._replace(light=lighting.light_of(place, sample.cells))
            for place, sample in shown.items()
        }

    def _may_have_faces(self, source: CellSource, air: int, ground: int) -> list[FarTile]:
        """The tiles left after dropping those known to be all air, or opaque.

        That must hold for `air` or `ground` cells around a tile as well.
        """
        generator, bounds, tables, reach = self.ground
        n, step = reach.size, source.step
        origins = np.array([place[:3] for place in self.places], np.int64) * (n * step)
        own, padded = (
            generator.survey(origins - extra * step, (n + 2 * extra) * step, step).tolist()
            for extra in (air, ground)
        )
        buried = [not bounds and block != MIXED and tables.flags[block] & IS_OPAQUE for block in padded]
        return [
            place
            for place, inside, skip in zip(self.places, own, buried, strict=True)
            if (inside and not skip) or source.edits_under(grown(scaled(unit_box(place), n), ground))
        ]
