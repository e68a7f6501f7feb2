"""Running the recipe of a `Terrain` or a `Heightmap` with the smooth stages."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.generation.bound import MIXED, NO_CEILING, magnitude_scratch
from voxelecs.generation.recipes.column_generator import BoundColumnGenerator, HeightRanges
from voxelecs.generation.recipes.staged import Recipe, stage_scratch
from voxelecs.generation.stages import plan as layout
from voxelecs.generation.stages.driver import run_batch
from voxelecs.generation.stages.smooth.caves import CAVE_REACH, carve_smooth_caves
from voxelecs.generation.stages.smooth.columns import BANK, make_smooth_columns
from voxelecs.generation.stages.smooth.driver import run_smooth_batch
from voxelecs.generation.stages.smooth.ground import NEIGHBOURS, shape_ground
from voxelecs.generation.stages.smooth.splines import LATTICE
from voxelecs.jit.decorators import LibraryKernel
from voxelecs.storage.density import FULL, REACH


class BoundSmoothColumns(BoundColumnGenerator):
    """A `BoundColumnGenerator` with density. Its recipe must have a `SMOOTH_LAND` stage."""

    has_density = True

    def __init__(self, recipe: Recipe, lowest: int, highest: int, ranges: HeightRanges | None = None) -> None:
        super().__init__(recipe, lowest, highest + 1, ranges)
        del recipe.links[layout.FILL]
        recipe.links |= {layout.COLUMNS: make_smooth_columns, layout.SMOOTH_GROUND: shape_ground}
        if recipe.links.pop(layout.CAVES, None):
            recipe.links[layout.SMOOTH_CAVES] = carve_smooth_caves
        if self.ceiling != NO_CEILING:
            self.ceiling = max(self.ceiling, highest + math.ceil(REACH + BANK))

    def kernels(self) -> list[LibraryKernel]:
        return [run_smooth_batch if kernel is run_batch else kernel for kernel in super().kernels()]

    def _fill_with_density(
        self, out: NDArray[np.uint16], magnitudes: NDArray[np.uint8], x: int, y: int, z: int, step: int
    ) -> None:
        magnitudes.fill(FULL)
        self._fill_tiles(out, magnitudes, (x, y, z), step)

    def _run(
        self,
        out: NDArray[np.uint16],
        origins: NDArray[np.int64],
        step: int,
        known: NDArray[np.int32],
        pack: bool,
    ) -> list[NDArray[np.uint64]]:
        recipe, surface = self.recipe, self.recipe.blocks.catalog.builder.surface
        return run_smooth_batch(
            recipe.plans, recipe.tables, out, magnitude_scratch(out.shape), surface,
            *stage_scratch(out), origins, step, known, pack,
        )  # fmt: skip

    def _survey_margin(self, step: int) -> int:
        # The spline reads one more node on each side.
        return max(super()._survey_margin(step), NEIGHBOURS * step) + step // 2 + LATTICE

    def _uniform_ids(
        self, z: NDArray[np.int64], extent: int, step: int, lowest: Any, highest: Any
    ) -> NDArray[np.int32]:
        # Density reaches beyond the ground, and at a step a sea's bed may be lowered by over a cell.
        reach = math.ceil(REACH * step + BANK)
        result = super()._uniform_ids(z, extent, step, lowest - CAVE_REACH - 2 * reach, highest + 1)
        result[(result == 0) & (z < highest + reach)] = MIXED
        return result
