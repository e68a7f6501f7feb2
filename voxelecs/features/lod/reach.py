"""`Reach`: how far around a tile the world matters to it, and so which tiles an edit can change."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from voxelecs import FarTile
from voxelecs.checks import Voxel
from voxelecs.meshing.lighting.columns import REACH
from voxelecs.storage.boxes import Box, around, replaced

UP_Z = 4  # directions are numbered as faces are, from 0 (+x) to 5 (-z)
# In voxels above a tile's parent. Each tile is sampled up to here, so a higher sky costs no more time.
MAX_SHADE_HEIGHT = 512
_SMOOTH_MARGIN = 3  # the padding, and the two cells beyond it whose edits can change its density


@dataclass(frozen=True, slots=True)
class Reach:
    """A *height* is a coordinate along a direction: x for +x, and -1 - x for -x.

    Attributes:
        size: The chunk size.
        sky_top: The height at which the sky begins, or None in a world without light.
        radial: Whether the world is a planet.
        has_smooth: Whether the world has smooth blocks.
    """

    size: int
    sky_top: int | None
    radial: bool
    has_smooth: bool = False

    def margin(self, step: int) -> int:
        """The cells that are sampled around a tile: its padding, and those whose light reaches that."""
        lit = 1 if self.sky_top is None else 1 + (REACH + step // 2) // step
        return max(lit, _SMOOTH_MARGIN) if self.has_smooth else lit

    def cell_box(self, places: Sequence[FarTile]) -> Box:
        """The cells that are sampled for some tiles of one step."""
        box = grown(scaled(around(map(unit_box, places)), self.size), self.margin(places[0].step))
        if self.sky_top is None or self.radial:
            return box
        # A generator works in cubes, and a thin one costs nearly as much as a whole one. The cells that fill
        # the top one would otherwise be generated again, for their shade.
        start, end = heights_of(box, UP_Z)
        filled = min(end + (start - end) % self.size, self._shade_end(places[0], UP_Z))
        return with_heights(box, UP_Z, start, max(end, filled))

    def chunks_under(self, cells: Box, step: int) -> Box:
        """The chunks whose edits can change some cells. A lamp's cell may lie beside the lamp's voxel."""
        return shrunk(scaled(grown(cells, 1), step), self.size)

    def ups(self, box: Box) -> list[int]:
        """The directions that are up somewhere in a box, in any unit."""
        if not self.radial:
            return [UP_Z]
        lo, hi = box
        least = max(max(a, -b, 0) for a, b in zip(lo, hi, strict=True))
        return [direction for direction in range(6) if heights_of(box, direction)[1] > least]

    def up_at(self, coord: Sequence[int]) -> int:
        """The direction that is up in most of a chunk or a tile."""
        if not self.radial:
            return UP_Z
        axis = max((2, 0, 1), key=lambda axis: abs(coord[axis] + 0.5))
        return 2 * axis + (coord[axis] < 0)

    def sky_cell(self, step: int) -> int:
        """The height of the first cell that casts no shade."""
        assert self.sky_top is not None
        return -(-self.sky_top // step)

    def above(self, places: Sequence[FarTile]) -> dict[int, Box]:
        """For each direction that is up, the cells beyond `cell_box` that may shade it, if there are any."""
        if self.sky_top is None:
            return {}
        box, found = self.cell_box(places), {}
        for up in self.ups(grown(box, 1)):
            if (start := heights_of(box, up)[1]) < (end := self._shade_end(places[0], up)):
                found[up] = with_heights(box, up, start, end)
        return found

    def chunk_boxes(self, places: Sequence[FarTile]) -> list[Box]:
        """Boxes of all the chunks whose edits can change some tiles with one parent. They do not overlap."""
        step = places[0].step
        boxes = [self.chunks_under(self.cell_box(places), step)]
        for up, cells in self.above(places).items():
            start, end = heights_of(boxes[0], up)[1], heights_of(self.chunks_under(cells, step), up)[1]
            if start < end:
                boxes.append(with_heights(boxes[0], up, start, end))
        return boxes

    def tiles_near(self, chunks: Iterable[Voxel], step: int) -> set[Box]:
        """Boxes of the places of the tiles of a step whose sampled cells some chunks can change."""
        r = -(-(self.margin(step) + 1) * step // self.size)
        return {
            (
                ((x - r) // step, (y - r) // step, (z - r) // step),
                ((x + r) // step + 1, (y + r) // step + 1, (z + r) // step + 1),
            )
            for x, y, z in chunks
        }

    def tiles_below(self, near: Box, step: int) -> list[Box]:
        """Boxes of the other places that may be shaded from a box of `tiles_near`."""
        below = []
        for up in [] if self.sky_top is None else self.ups(near):
            if (start := heights_of(near, up)[0]) * self.size <= self.sky_cell(step):
                lowest = (start + -MAX_SHADE_HEIGHT // (step * self.size)) & -2
                below.append(with_heights(near, up, lowest, start))
        return below

    def _shade_end(self, place: FarTile, up: int) -> int:
        """The height of the first cell that casts no shade on a tile, or on any other with its parent."""
        parent_top = heights_of(shrunk(unit_box(place), 2), up)[1] * 2 * self.size
        return min(parent_top - (-MAX_SHADE_HEIGHT // place.step), self.sky_cell(place.step))


def heights_of(box: Box, direction: int) -> tuple[int, int]:
    """A box's first height along a direction, and the end of its heights."""
    start, end = box[0][direction >> 1], box[1][direction >> 1]
    return (-end, -start) if direction & 1 else (start, end)


def with_heights(box: Box, direction: int, start: int, end: int) -> Box:
    start, end = (-end, -start) if direction & 1 else (start, end)
    return replaced(box[0], direction >> 1, start), replaced(box[1], direction >> 1, end)


def grown(box: Box, by: int) -> Box:
    (x0, y0, z0), (x1, y1, z1) = box
    return (x0 - by, y0 - by, z0 - by), (x1 + by, y1 + by, z1 + by)


def scaled(box: Box, by: int) -> Box:
    (x0, y0, z0), (x1, y1, z1) = box
    return (x0 * by, y0 * by, z0 * by), (x1 * by, y1 * by, z1 * by)


def shrunk(box: Box, by: int) -> Box:
    """The box in a unit that is `by` times as large, rounded outwards."""
    (x0, y0, z0), (x1, y1, z1) = box
    return (x0 // by, y0 // by, z0 // by), (-(-x1 // by), -(-y1 // by), -(-z1 // by))


def unit_box(coord: Sequence[int]) -> Box:
    x, y, z = coord[:3]
    return (x, y, z), (x + 1, y + 1, z + 1)


def places_in(box: Box) -> Iterator[Voxel]:
    (x0, y0, z0), (x1, y1, z1) = box
    return itertools.product(range(x0, x1), range(y0, y1), range(z0, z1))
