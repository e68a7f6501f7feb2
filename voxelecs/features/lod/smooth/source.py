"""`SmoothCellSource`: cells with a density, from the generator and the edits. It runs on a worker."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import FOLIAGE, IS_OPAQUE, OPAQUE, RIGID, SMOOTH, SWAYS, BlockTables
from voxelecs.checks import Voxel
from voxelecs.features.lod.cells import Cells
from voxelecs.features.lod.reach import grown, scaled, shrunk, unit_box
from voxelecs.features.lod.smooth.edits import TALLY, Tallies, Voxels, apply_tallies, tally_edits
from voxelecs.features.lod.smooth.shares import SUBSAMPLES, add_subsample, take_subsamples
from voxelecs.features.lod.source import CellSource, generate
from voxelecs.generation.recipes.staged import BoundStaged
from voxelecs.generation.stages.stamping import CANOPY_STEP
from voxelecs.jit.scratch import scratch
from voxelecs.meshing.vertex import RenderPass
from voxelecs.storage.boxes import Box, around, moved, overlap, shape_of, window
from voxelecs.storage.density import FULL, LEVELS_PER_CELL, Magnitudes

# In eighths of a cell, from the lowest up: one in each octant, and one in each eighth of every axis.
_SUBSAMPLES = (0, 0, 0), (4, 3, 1), (2, 4, 2), (6, 7, 3), (1, 2, 4), (5, 1, 5), (3, 6, 6), (7, 5, 7)


def with_smooth_canopies(tables: BlockTables, step: int) -> BlockTables:
    """The tables for tiles of a generator with density, in which leaves do not pin the ground's vertices.

    Where trees are too small to be cells, their leaves count as ground, or wooded hills would be blocky.
    """
    leaves = np.flatnonzero(tables.kind == FOLIAGE)
    values: dict[str, Any] = {"surface": SMOOTH if step >= CANOPY_STEP else 0}
    if step >= CANOPY_STEP:
        flags = tables.flags[leaves] & ~np.uint8(SWAYS) | IS_OPAQUE
        values |= {"kind": OPAQUE, "flags": flags, "render_pass": RenderPass.OPAQUE}
    columns = {name: getattr(tables, name).copy() for name in values}
    for name, column in columns.items():
        column[leaves] = values[name]
    return tables._replace(**columns)


class SmoothCellSource(CellSource):
    """For a world that has smooth blocks.

    Attributes:
        tables: What its cells are meshed with.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        generator, _, tables, _ = self.ground
        self.tables = with_smooth_canopies(tables, self.step) if generator.has_density else tables

    def cells(self, box: Box, scratch_name: str) -> Cells:
        return self.voxels(box, scratch_name)[0]

    def voxels(self, box: Box, scratch_name: str) -> tuple[Cells, Magnitudes | None]:
        """`cells`, and their magnitudes unless none of them can be smooth."""
        generator, first, step = self.ground.generator, box[0], self.step
        cells = scratch(scratch_name, shape_of(*box), np.uint16)
        magnitudes = scratch(f"magnitudes of {scratch_name}", cells.shape, np.uint8)
        generator.fill(cells, *scaled(box, step)[0], step, magnitudes)
        is_smooth = generator.has_density or self._subsample(Voxels(cells, magnitudes), first)
        if is_smooth:
            self._clip_density(Voxels(cells, magnitudes), first)
        self._clip(cells, first)
        if coords := self.edits_under(box):
            is_smooth |= self._apply_all_edits(coords, Voxels(cells, magnitudes), box)
        self._submerge(cells)
        return cells, magnitudes if is_smooth else None

    def _subsample(self, cells: Voxels, first: Voxel) -> bool:
        """Gives a density to smooth blocks that came with none. Returns whether there are any."""
        generator, step = self.ground.generator, self.step
        flags, surface = self.tables.flags, self.tables.surface
        is_smooth = surface[: cells.ids.max().item() + 1] == SMOOTH
        if not is_smooth.any() or not (smooth := is_smooth[cells.ids]).any():
            return False
        # Only the layers in and beside which the ground begins or ends.
        somewhere, everywhere = smooth.any(axis=(0, 1)), smooth.all(axis=(0, 1))
        layers = np.flatnonzero(somewhere[:-1] & ~everywhere[1:] | somewhere[1:] & ~everywhere[:-1])
        if not len(layers):
            return True
        low, high = max(int(layers[0]) - 2, 0), min(int(layers[-1]) + 4, smooth.shape[2])
        shape = *smooth.shape[:2], high - low
        sample, solid, hollow = np.zeros((3, *shape), np.uint16)
        shares, corner = np.zeros(shape, np.float32), moved(first, (0, 0, low))
        # The built-in stages round the ground to the nearest cell, as if they sampled half a cell higher.
        lift = 0, 0, (step - 1) // 2 if isinstance(generator, BoundStaged) else 0
        for eighths in _SUBSAMPLES:
            x, y, z = (
                corner[axis] * step + (2 * eighths[axis] + 1) * step // (2 * SUBSAMPLES) - lift[axis]
                for axis in range(3)
            )
            generator.fill(sample, x, y, z, step)
            add_subsample(sample, flags, surface, shares, solid, hollow)
        take_subsamples(shares, solid, hollow, surface, *cells, low)
        return True

    def _clip_density(self, cells: Voxels, first: Voxel) -> None:
        """Makes the ground end at the world's bounds, and not at the nearest side of a cell."""
        for axis, (start, end) in enumerate(zip(*self.ground.bounds or (), strict=True)):
            middles = first[axis] + 0.5 + np.arange(cells.ids.shape[axis])
            within = np.minimum(middles - start / self.step, end / self.step - middles) * LEVELS_PER_CELL
            ids, magnitudes = (array.swapaxes(0, axis) for array in cells)
            magnitudes[within <= -FULL] = FULL
            for layer in np.flatnonzero(np.abs(within) < FULL):
                signs = np.where(self.tables.surface[ids[layer]] == SMOOTH, 1.0, -1.0)
                magnitudes[layer] = np.abs(np.minimum(signs * magnitudes[layer], within[layer])) + 0.5
            ids[within < 0] = 0  # so that the next axis sees the right signs

    def _apply_all_edits(self, coords: list[Voxel], cells: Voxels, box: Box) -> bool:
        """Returns whether any of them changed smooth ground."""
        n, step = self.ground.reach.size, self.step
        reached = overlap(grown(shrunk(scaled(around(map(unit_box, coords)), n), step), 2), box) or box
        generated = cells.ids[window(*reached, box[0])].copy()
        tallies = np.zeros(generated.shape, TALLY)
        changes = [self._apply_chunk(coord, cells.ids, box[0], tallies, reached) for coord in coords]
        if not any(changes):
            return False
        changed = overlap(grown(around(filter(None, changes)), 2), reached)
        assert changed is not None
        in_cells, in_tallies = window(*changed, box[0]), window(*changed, reached[0])
        part = Voxels(cells.ids[in_cells].copy(), cells.magnitudes[in_cells].copy())
        up = self.ground.reach.up_at(box[0])
        apply_tallies(
            part,
            np.ascontiguousarray(generated[in_tallies]),
            np.ascontiguousarray(tallies[in_tallies]),
            self.tables.flags,
            self.tables.surface,
            up,
            step,
            step <= n,
            *np.empty((3, *part.ids.shape), np.float32),
        )
        cells.ids[in_cells], cells.magnitudes[in_cells] = part
        return True

    def _apply_chunk(
        self, coord: Voxel, cells: Cells, first: Voxel, tallies: Tallies, box: Box
    ) -> Box | None:
        """Applies a chunk's edits of cubes, and adds those of the ground to the `tallies` of a box of cells.

        Returns the box of the cells that it added to, if there are any.
        """
        _, _, tables, reach = self.ground
        n, step, chunks = reach.size, self.step, (self.chunk(coord), generate(self.ground, coord))
        if not any(chunk.has_density or SMOOTH in tables.surface[chunk.listed_ids()] for chunk in chunks):
            self._apply_edits(coord, chunks[0].dense(n), chunks[1].dense(n), cells, first)
            return None
        edited, generated = (Voxels(chunk.dense(n), chunk.magnitudes(n)) for chunk in chunks)
        differing = np.flatnonzero(
            (edited.ids != generated.ids) | (edited.magnitudes != generated.magnitudes)
        )
        old, new = generated.ids.take(differing), edited.ids.take(differing)
        was, now = tables.surface[old], tables.surface[new]
        is_ground = (now == SMOOTH) | (now != RIGID) & ((was == SMOOTH) | (old == new))
        corner, changed = scaled(unit_box(coord), n)[0], None
        if is_ground.any():
            voxels = grown(_box_around(differing[is_ground], n), 1)
            voxels = scaled(shrunk(voxels, step), step) if step <= n else voxels
            inside = overlap((moved(voxels[0], corner), moved(voxels[1], corner)), scaled(unit_box(coord), n))
            if inside := inside and overlap(inside, scaled(box, step)):
                lo, hi = shape_of(corner, inside[0]), shape_of(corner, inside[1])
                offset, up = shape_of(scaled(box, step)[0], corner), reach.up_at(coord)
                tally_edits(
                    edited, generated, tables.flags, tables.surface, up, step, lo, hi, offset, tallies
                )
                changed = shrunk(inside, step)
        # What is left is cubes, plants and liquids.
        undone = is_ground & ((now == SMOOTH) | (new == 0))
        edited.ids.put(differing[undone], old[undone])
        if not undone.all():
            self._apply_edits(coord, edited.ids, generated.ids, cells, first)
        return changed


def _box_around(indices: NDArray[np.intp], n: int) -> Box:
    x, y, z = np.unravel_index(indices, (n, n, n))
    return (int(x.min()), int(y.min()), int(z.min())), (int(x.max()) + 1, int(y.max()) + 1, int(z.max()) + 1)
