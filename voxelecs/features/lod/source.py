"""`CellSource`: the generator's cells at one step, with the edits applied. It runs on a worker."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from voxelecs import DamagedChunk
from voxelecs.blocks.tables import FILTERS_LIGHT, FOLIAGE, IS_OPAQUE, WATERLOGGED, BlockTables
from voxelecs.checks import Voxel
from voxelecs.features.lod.cells import Cells, apply_edits
from voxelecs.features.lod.reach import Reach, scaled, unit_box
from voxelecs.generation.bound import BoundGenerator
from voxelecs.jit.scratch import scratch
from voxelecs.storage.boxes import Box, moved, overlap, shape_of
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.storage.row_kernels import Bytes

_CHUNKS_KEPT = 256  # at about 100 KB each; lighting a lamp reads its neighbours' chunks again


class Ground(NamedTuple):
    """What a job reads of its world, apart from the edits."""

    generator: BoundGenerator
    bounds: Box | None
    tables: BlockTables
    reach: Reach


@dataclass(eq=False)
class CellSource:
    """It lives for one job.

    Attributes:
        edited: For each edited chunk that matters, a function that gives its voxels.
        lamp_boxes: For each chunk that `cells` has read, the box around the lamps that were placed in it.
    """

    ground: Ground
    step: int
    edited: Mapping[Voxel, Any]

    def __post_init__(self) -> None:
        self.lamp_boxes: dict[Voxel, Box] = {}
        self.chunk = functools.lru_cache(_CHUNKS_KEPT)(functools.partial(_read, self.ground, self.edited))

    @functools.cached_property
    def skirted(self) -> Bytes:
        """The blocks' flags, with `IS_OPAQUE` for all that get a skirt at a tile's side.

        Leaves that cast shade do, or the dark inside of a canopy would show where the next tile has none.
        """
        _, _, tables, reach = self.ground
        shading = (tables.kind == FOLIAGE) & (tables.flags & FILTERS_LIGHT != 0) & (reach.sky_top is not None)
        flags: Bytes = tables.flags | shading * np.uint8(IS_OPAQUE)
        return flags

    def edits_under(self, box: Box) -> list[Voxel]:
        """The edited chunks that can change some cells, sorted, so that the order of edits cannot matter."""
        (x0, y0, z0), (x1, y1, z1) = self.ground.reach.chunks_under(box, self.step)
        return sorted((x, y, z) for x, y, z in self.edited if x0 <= x < x1 and y0 <= y < y1 and z0 <= z < z1)

    def cells(self, box: Box, scratch_name: str) -> Cells:
        """The cells of a box, in this thread's scratch array of that name."""
        first, step = box[0], self.step
        cells = scratch(scratch_name, shape_of(*box), np.uint16)
        self.ground.generator.fill(cells, first[0] * step, first[1] * step, first[2] * step, step)
        self._clip(cells, first)
        for coord in self.edits_under(box):
            n = self.ground.reach.size
            edited, generated = self.chunk(coord).dense(n), generate(self.ground, coord).dense(n)
            self._apply_edits(coord, edited, generated, cells, first)
        self._submerge(cells)
        return cells

    def _clip(self, cells: Cells, first: Voxel) -> None:
        for axis, ends in enumerate(zip(*self.ground.bounds or (), strict=True)):
            start, end = (max((side + self.step // 2) // self.step - first[axis], 0) for side in ends)
            along = cells.swapaxes(0, axis)
            along[:start] = along[end:] = 0

    def _submerge(self, cells: Cells) -> None:
        """Makes each waterlogged model its liquid, or a sea with plants in it would show them a cell tall."""
        tables = self.ground.tables
        is_wet = tables.flags[: cells.max().item() + 1] & WATERLOGGED != 0
        if is_wet.any():
            wet = is_wet[cells]
            cells[wet] = tables.liquid[cells[wet]]

    def _apply_edits(self, coord: Voxel, edited: Cells, generated: Cells, cells: Cells, first: Voxel) -> None:
        _, _, tables, reach = self.ground
        n, step = reach.size, self.step
        corner = coord[0] * n, coord[1] * n, coord[2] * n
        at = shape_of(first, (corner[0] // step, corner[1] // step, corner[2] // step))
        lo, hi = apply_edits(edited, generated, tables.flags, reach.up_at(coord), step, at, cells)
        if lo[0] < hi[0]:
            self.lamp_boxes[coord] = moved(lo, corner), moved(hi, corner)


def _read(ground: Ground, edited: Mapping[Voxel, Any], coord: Voxel) -> PaletteChunk:
    """A chunk at full detail, with its edits."""
    if ground.bounds and not overlap(scaled(unit_box(coord), ground.reach.size), ground.bounds):
        return PaletteChunk.uniform(0)
    try:
        return edited[coord]() if coord in edited else generate(ground, coord)
    except DamagedChunk:  # reported when a viewer loads it; until then, show the unedited terrain
        return generate(ground, coord)


def generate(ground: Ground, coord: Voxel) -> PaletteChunk:
    """A chunk at full detail, without its edits."""
    (chunk,) = ground.generator.chunks(np.array([coord], np.int64) * ground.reach.size, ground.reach.size)
    if isinstance(chunk, Exception):
        raise chunk
    return chunk
