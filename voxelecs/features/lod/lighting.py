"""`TileLighting`: the light of some tiles with one parent. It runs on a worker.

Cells are packed as chunks, and flooded by the kernel that lights chunks; the result is then scaled so that
light falls by a level a voxel. That gives the sky's light, and that of lamps that are cells. A lamp that an
edit placed is seldom a cell, so the chunks around it are lit at full detail, and that light is averaged.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from voxelecs import FarTile
from voxelecs.blocks.tables import EMITS, IS_OPAQUE, BlockTables
from voxelecs.checks import Voxel
from voxelecs.features.lod import light_kernels as kernels
from voxelecs.features.lod.cells import Cells
from voxelecs.features.lod.reach import (
    UP_Z,
    grown,
    heights_of,
    places_in,
    scaled,
    shrunk,
    unit_box,
    with_heights,
)
from voxelecs.features.lod.source import CellSource
from voxelecs.generation.bound import chunk_scratch
from voxelecs.jit.scratch import scratch
from voxelecs.meshing.lighting.columns import BRIGHTEST, REACH
from voxelecs.meshing.lighting.filters import sun_tables
from voxelecs.meshing.lighting.flood import DAYLIT, MIXED, light_padded
from voxelecs.meshing.lighting.sun import SkyMasks
from voxelecs.storage.boxes import Box, around, overlap, replaced, shape_of, window
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.storage.row_kernels import Bytes

MAX_LAMP_STEP = 8  # beyond it, a lamp's light does not fill one cell
_NO_LAMPS = np.zeros((65536, 3), np.uint8)
_AIR = PaletteChunk.uniform(0)
_T = TypeVar("_T")


class TileLighting:
    """`cells` were sampled for `places`, of which those that are `shown` will be asked for."""

    def __init__(
        self, source: CellSource, places: Sequence[FarTile], cells: Cells, shown: Sequence[FarTile]
    ) -> None:
        self._source, self._cells, self._step = source, cells, source.step
        _, _, self._tables, self._reach = source.ground
        self._n, self._box = self._reach.size, self._reach.cell_box(places)
        self._placed = self._light_placed_lamps(shown) if self._step <= MAX_LAMP_STEP else None
        above = self._reach.above(places)
        self._shade = {up: self._shade_from(above.get(up), up, shown) for up in self._reach.ups(self._box)}
        # Most terrain has neither shade nor lamps at a coarse step, and finding that out is cheap.
        self._is_daylit = (
            self._placed is None
            and not self._reach.radial
            and kernels.is_daylit(cells, sun_tables(self._tables), self._shade[UP_Z])
        )
        self._packed = {} if self._is_daylit else self._pack(shown)
        self._lamp_kinds = self._find_lamp_kinds()

    def light_of(self, place: FarTile, cube: Cells) -> Cells | None:
        """The light of a tile's padded `cube`, or None if all of it is in daylight and no lamp is near."""
        if self._is_daylit:
            return None
        n, step, coord, flags = self._n, self._step, place[:3], self._tables.flags
        handles = np.array([self._packed[other].handle for other in _neighbours(coord)], np.int64)
        masks, sky = self._sky_masks(coord), self._reach.sky_cell(step)
        found, flood = light_padded(handles, n, self._tables._replace(light=_NO_LAMPS), coord, masks, sky)
        if found == DAYLIT and not self._lamp_kinds and self._placed is None:
            return None
        padded = grown(scaled(unit_box(coord), n), 1)
        light = np.zeros(cube.shape, np.uint16)
        if found == MIXED:
            kernels.add_flood(flood, 0, BRIGHTEST, step, light)
        elif found == DAYLIT:
            light[flags[self._cells[window(*padded, self._box[0])]] & IS_OPAQUE == 0] = BRIGHTEST
        for levels, tables in self._lamp_kinds.items():
            if light_padded(handles, n, tables, coord, np.zeros_like(masks), sky)[0] == MIXED:
                for channel, level in enumerate(levels):
                    kernels.add_flood(flood, 4 + 4 * channel, level, step, light)
        corner, up = shape_of(self._box[0], padded[0]), self._reach.up_at(coord)
        if self._placed is not None:
            upwards = self._cells.strides[up >> 1] // 2 * (-1 if up & 1 else 1)
            kernels.add_lamps(self._placed, self._cells, flags, corner, upwards, light)
        if found == DAYLIT and light.max() <= BRIGHTEST:
            return None
        kernels.light_skirts(
            cube, self._cells, self._source.skirted, corner, up, self._reach.margin(step) - 1, light
        )
        return light

    def _pack(self, shown: Sequence[FarTile]) -> dict[Voxel, PaletteChunk]:
        """The tiles and their neighbours as chunks, with air beyond the margin, where it cannot matter."""
        coords = list({other for place in shown for other in _neighbours(place)})
        corners = np.array(coords, np.int64) * self._n - self._box[0]
        words = kernels.pack_cubes(self._cells, corners, chunk_scratch(self._n))
        return dict(zip(coords, map(PaletteChunk.from_words, words), strict=True))

    def _find_lamp_kinds(self) -> dict[tuple[int, ...], BlockTables]:
        """For each colour of lamp among the cells, tables in which only those lamps shine, at level 15."""
        ids = {block for chunk in self._packed.values() for block in chunk.listed_ids().tolist()}
        kinds: dict[tuple[int, ...], Bytes] = defaultdict(lambda: np.zeros(_NO_LAMPS.shape, np.uint8))
        for block in (block for block in ids if self._tables.flags[block] & EMITS):
            kinds[tuple(self._tables.light[block].tolist())][block] = BRIGHTEST
        return {levels: self._tables._replace(light=light) for levels, light in kinds.items()}

    # The sky

    def _shade_from(self, above: Box | None, up: int, shown: Sequence[FarTile]) -> Bytes:
        """The lines through the sampled box, along `up`, on which the cells `above` it stop the sun.

        Only the lines that can matter are followed, and the rest count as shaded.
        """
        if above is None:
            return np.zeros(_across(self._cells.shape, up), np.uint8)
        (start, end), axes = heights_of(above, up), _across(range(3), up)
        shaded = 1 - self._open_lines(up, shown).astype(np.uint8)
        for height in range(start, end, self._n):
            if shaded.all():
                break
            (lo, hi), lines = with_heights(above, up, height, min(height + self._n, end)), []
            for axis, used in zip(axes, np.nonzero(shaded == 0), strict=True):
                lines.append(part := slice(int(used.min()), int(used.max()) + 1))
                lo, hi = replaced(lo, axis, lo[axis] + part.start), replaced(hi, axis, lo[axis] + part.stop)
            if not self._is_air((lo, hi)):
                cells, marks = (
                    self._source.cells((lo, hi), "cells above far cells"),
                    shaded[tuple(lines)].copy(),
                )
                kernels.mark_shade(cells, sun_tables(self._tables), up, marks)
                shaded[tuple(lines)] = marks
        return shaded

    def _open_lines(self, up: int, shown: Sequence[FarTile]) -> NDArray[np.bool_]:
        """The lines that leave the sampled box through an open cell, going up.

        On a planet, only those near the `shown` tiles, and only where that direction is up.
        """
        last = self._cells.take(0 if up & 1 else -1, up >> 1)
        is_open: NDArray[np.bool_] = self._tables.flags[last] & IS_OPAQUE == 0
        if self._reach.radial:
            near, top = np.zeros_like(is_open), heights_of(self._box, up)[1]
            for place in shown:
                near[_across(window(*self._reach.cell_box([place]), self._box[0]), up)] = True
            spans = _across(list(zip(*self._box, strict=True)), up)
            u, v = (np.abs(np.arange(*span) + 0.5) < top for span in spans)
            is_open &= near & u[:, np.newaxis] & v
        return is_open

    def _is_air(self, box: Box) -> bool:
        if self._source.edits_under(box):
            return False
        corners = itertools.product(*(range(start, end, self._n) for start, end in zip(*box, strict=True)))
        origins, extent = np.array(list(corners)) * self._step, self._n * self._step
        return not self._source.ground.generator.survey(origins, extent, self._step).any()

    def _sky_masks(self, coord: Voxel) -> SkyMasks:
        """A tile's, as `SkyBatch.masks` has them for a chunk."""
        n, first = self._n, self._box[0]
        masks = np.zeros((6 if self._reach.radial else 1, 3, 3, 64), np.uint64)
        neighbours = scaled(grown(unit_box(coord), 1), n)
        sampled = overlap(neighbours, self._box)
        assert sampled is not None
        for up, shaded in self._shade.items():
            start = heights_of(neighbours, up)[1]
            end = min(heights_of(self._box, up)[1], self._reach.sky_cell(self._step))
            if start < end:  # the margin above the tile's upper neighbour
                margin = self._cells[window(*with_heights(self._box, up, start, end), first)]
                kernels.mark_shade(margin.copy(), sun_tables(self._tables), up, shaded := shaded.copy())
            clear = np.ones((3 * n, 3 * n), np.bool_)
            lines = shaded[_across(window(*sampled, first), up)]
            clear[_across(window(*sampled, neighbours[0]), up)] = lines == 0
            bits = np.packbits(clear.reshape(3, n, 3, n), axis=-1, bitorder="little").view(f"<u{n // 8}")
            masks[up if self._reach.radial else 0, :, :, :n] = bits[..., 0].swapaxes(1, 2)
        return masks

    # Lamps that edits placed

    def _light_placed_lamps(self, shown: Sequence[FarTile]) -> Cells | None:
        """For each sampled cell near such a lamp, the result of `average_lamps`; None if there is none."""
        step, first, side = self._step, self._box[0], self._n // self._step
        wanted = grown(scaled(around(map(unit_box, shown)), self._n), 2)  # `add_lamps` looks past the padding
        parts: dict[Voxel, list[Box]] = defaultdict(list)
        for lamps in self._source.lamp_boxes.values():
            lit = overlap(shrunk(grown(lamps, REACH), step), wanted)
            for coord in places_in(shrunk(lit, side)) if lit else ():
                part = lit and overlap(lit, scaled(unit_box(coord), side))
                if part and not (self._tables.flags[self._cells[window(*part, first)]] & IS_OPAQUE).all():
                    parts[coord].append(part)
        if not parts:
            return None
        placed = scratch("far lamps", self._cells.shape, np.uint16)
        placed.fill(kernels.OUTDOORS)
        for coord in sorted(parts):
            averages, corner = self._average_chunk(coord, parts[coord]), scaled(unit_box(coord), side)[0]
            for part in parts[coord]:
                placed[window(*part, first)] = averages[window(*part, corner)]
        return placed

    def _average_chunk(self, coord: Voxel, parts: list[Box]) -> Cells:
        """The results of `average_lamps` for a chunk's cells, which hold within these `parts` of it.

        Its sky light only tells outdoors from indoors, so nothing above its neighbours is read.
        """
        n, reach = self._n, self._reach
        assert reach.sky_top is not None
        near = shrunk(grown(scaled(around(parts), self._step), REACH), n)
        read = set(places_in(near))
        for up in reach.ups(near):
            start, end = heights_of(near, up)
            read.update(places_in(with_heights(near, up, start, end + 2)))
        chunks = [self._source.chunk(other) if other in read else _AIR for other in _neighbours(coord)]
        handles = np.array([chunk.handle for chunk in chunks], np.int64)
        masks = np.zeros((6 if reach.radial else 1, 3, 3, 64), np.uint64)
        masks[..., :n] = 2**n - 1
        found, voxels = light_padded(handles, n, self._tables, coord, masks, reach.sky_top)
        averages = np.full((n // self._step,) * 3, kernels.OUTDOORS if found == DAYLIT else 0, np.uint16)
        if found == MIXED:
            kernels.average_lamps(voxels, self._step, averages)
        return averages


def _neighbours(coord: Sequence[int]) -> list[Voxel]:
    return list(places_in(grown(unit_box(coord), 1)))


def _across(triple: Sequence[_T], up: int) -> tuple[_T, ...]:
    """The two items for the axes other than that of `up`."""
    return tuple(item for axis, item in enumerate(triple) if axis != up >> 1)
