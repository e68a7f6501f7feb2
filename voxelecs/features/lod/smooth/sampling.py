"""`SmoothTileSampler`: samples the tiles of a world that has smooth blocks. It runs on a worker."""

import numpy as np

from voxelecs import FarTile
from voxelecs.blocks.tables import SMOOTH
from voxelecs.features.lod.cells import Cells
from voxelecs.features.lod.reach import grown, scaled, unit_box
from voxelecs.features.lod.sampling import Sample, TileSampler
from voxelecs.features.lod.smooth.source import SmoothCellSource
from voxelecs.storage.boxes import window
from voxelecs.storage.density import FULL

# For each side of a padded cube, its padding and the layer within that.
_LAYERS = [
    tuple(tuple(index if other == axis else slice(1, -1) for other in range(3)) for index in pair)
    for axis in range(3)
    for pair in ((0, 1), (-1, -2))
]


class SmoothTileSampler(TileSampler):
    """A tile with no face of its own may still need a skirt, if the surface is near its side."""

    __slots__ = ()

    def sample(self) -> dict[FarTile, Sample]:
        reach = self.ground.reach
        source = SmoothCellSource(self.ground, self.places[0].step, self.edited)
        if not (places := self._may_have_faces(source, 1, 3)):
            return {}
        box = reach.cell_box(places)
        cells, magnitudes = source.voxels(box, "far cells")
        cubes = self._cut(places, cells, box[0], source.skirted | source.tables.flags)
        if magnitudes is None:
            return self._lit(source, places, cells, {place: Sample(cube) for place, cube in cubes.items()})
        samples = {}
        for place in places:
            padded = window(*grown(scaled(unit_box(place), reach.size), 1), box[0])
            if place in cubes:
                _close_ground(cubes[place], cells[padded], source)
            elif cells[padded][0, 0, 0] and magnitudes[padded].min() < FULL:
                cubes[place] = cells[padded].copy()
            else:
                continue
            samples[place] = Sample(cubes[place], None, np.maximum(magnitudes[padded], 1))
        return self._lit(source, places, cells, samples)


def _close_ground(cube: Cells, uncut: Cells, source: SmoothCellSource) -> None:
    """Puts back the padding that `cut_tiles` took from beside smooth cells, which have their own skirt."""
    for outer, inner in _LAYERS:
        np.copyto(cube[outer], uncut[outer], where=source.tables.surface.take(cube[inner]) == SMOOTH)
