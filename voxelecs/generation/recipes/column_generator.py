"""What `Terrain` and `Heightmap` have in common: worlds of columns, in which up is +z."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.generation.bound import MAX_STEP, MIXED, NO_CEILING
from voxelecs.generation.recipes.staged import BoundStaged, Recipe, Staged
from voxelecs.generation.stages import columns, decoration, driver, flatland, soil
from voxelecs.generation.stages import plan as layout
from voxelecs.generation.stages.columns import BORDER
from voxelecs.jit.decorators import LibraryKernel

_COLUMN_LINKS = (
    layout.SAMPLE_NOISE,
    layout.LANDFORM,
    layout.LAND,
    layout.SMOOTH_LAND,
    layout.CHOOSE_BIOMES,
    layout.COLUMNS,
    layout.GAME_HEIGHT,
    layout.GAME_BIOMES,
)
_POINTS_A_CALL = 4096
_WIDEST_SURVEY = 128  # beyond this, bounding the heights would cost as much as generating the tile


class HeightRanges(Protocol):
    """A cheap way to bound heights, and the kernel that it runs."""

    kernel: LibraryKernel

    def of_squares(self, corners: NDArray[np.int64], width: int) -> NDArray[np.int64]:
        """Rows (lowest, highest) for the squares `[corner, corner + width]`."""


class ColumnGenerator(Staged):
    """A staged generator that can give a column's height and biome without generating its voxels."""

    sea_level: int | None = 0

    def height_at(self, x: ArrayLike, y: ArrayLike, seed: int = 0) -> Any:
        """Return the z just above the ground, or the sea bed, of a column. Caves and trees are left out.

        `x` and `y` are integers, or arrays of them, which give an array.
        """
        planes = self._bound_columns(seed).sample(checks.filled(x), checks.filled(y))
        return checks.masked_like(planes[layout.TOP].astype(np.int64), checks.mask_of(x), checks.mask_of(y))

    def biome_at(self, x: ArrayLike, y: ArrayLike, seed: int = 0) -> Any:
        """Return the name of a column's biome, or for arrays of `x` and `y` an array of names."""
        planes = self._bound_columns(seed).sample(checks.filled(x), checks.filled(y))
        names = np.array([biome.name for biome in self.biomes])[planes[layout.BIOME].astype(np.int64)]
        return checks.masked_like(names, checks.mask_of(x), checks.mask_of(y))

    def chart(
        self, x: int, y: int, shape: tuple[int, int], seed: int = 0, step: int = 1
    ) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
        """Return the unrounded heights and the indices into `biomes` of a grid of columns, for maps."""
        if not isinstance(shape, tuple | list) or len(shape) != 2:
            raise TypeError(f"shape must be two integers, not {shape!r}")
        nx, ny = (checks.integer(n, "shape", 1, 2048) for n in shape)
        x, y = checks.coordinate(x, "x"), checks.coordinate(y, "y")
        planes = self._bound_columns(seed).grid(x, y, nx, ny, checks.integer(step, "step", 1, MAX_STEP))
        return planes[layout.HEIGHT].copy(), planes[layout.BIOME].astype(np.uint8)

    def _bound_columns(self, seed: int) -> BoundColumnGenerator:
        bound = self._bound_for_queries(seed)
        assert isinstance(bound, BoundColumnGenerator)
        return bound


class BoundColumnGenerator(BoundStaged):
    """Runs a recipe whose ground lies between `lowest` and `highest`.

    `ranges` bounds the heights in a square more closely, if there is a cheap way to.
    """

    def __init__(self, recipe: Recipe, lowest: int, highest: int, ranges: HeightRanges | None = None) -> None:
        super().__init__(recipe)
        self._ranges = ranges
        recipe.links |= {
            layout.COLUMNS: columns.make_columns,
            layout.FILL: flatland.fill_flatland,
            layout.DECORATE: decoration.decorate_flatland,
        }
        plan, biomes = self._plan, self._plan["biomes"]
        self._range, self._reach = (lowest, highest), int(plan["structures"]["reach"].max())
        self._sea, self._rock = int(plan["sea"]), int(plan["rock"])
        self._above = max(int(plan["above"]), 1)
        dug = int(plan["depth"]) if recipe.links.keys() & {layout.CAVES, layout.ORES} else 0
        covered = int(biomes["soil_depth"].max()) + soil.STRATA_DEPTH
        self._below = max(dug, covered, int(plan["below"])) + (
            columns.DEEPEST_NOTCH if plan["overhangs"] else 0
        )
        self._lowest_footing = float(
            plan["structures"]["lowest"][: plan["structure_count"]].min(initial=self._sea)
        )
        # A game's stage may write anywhere; its biome stage only chooses among known blocks.
        self._predictable = not recipe.game_stages.keys() - {"pick_biome"}
        self.ceiling = max(highest + self._above, self._sea) if self._predictable else NO_CEILING

    def kernels(self) -> list[LibraryKernel]:
        return [*super().kernels(), driver.survey_columns, *([self._ranges.kernel] if self._ranges else [])]

    def spawn_hint(self, x: int, y: int) -> tuple[int, int, int] | None:
        for step in (1, 8, 64, 512):
            offsets = np.arange(-32, 33) * step
            planes = self.grid(x + int(offsets[0]), y + int(offsets[0]), 65, 65, step)
            good = (planes[layout.TOP] >= self._sea + 1) & (planes[layout.SLOPE] < 0.6)
            if good.any():
                distance = np.where(good, offsets[:, None] ** 2 + offsets**2, 2**62)
                i, j = np.unravel_index(distance.argmin(), distance.shape)
                return x + int(offsets[i]), y + int(offsets[j]), int(planes[layout.TOP, i, j])
        return x, y, int(planes[layout.TOP, 32, 32])

    def grid(self, x: int, y: int, nx: int, ny: int, step: int) -> NDArray[np.float32]:
        """Return all planes for a grid of columns."""
        planes = self._columns(np.array([[x, y]], np.int64), nx, ny, step)
        return planes[:, BORDER:-BORDER, BORDER:-BORDER]

    def sample(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float32]:
        """Return all planes for single columns, indexed `[plane, ...]`."""
        for name, array in (("x", np.asarray(x)), ("y", np.asarray(y))):
            if array.dtype.kind not in "iu":
                raise TypeError(f"{name} must be an integer or an array of integers, not {array.dtype}")
            if array.size and max(-int(array.min()), int(array.max())) > checks.COORDINATE_LIMIT:
                raise ValueError(f"{name} must be within ±2**30")
        xs, ys = np.broadcast_arrays(np.asarray(x, np.int64), np.asarray(y, np.int64))
        corners = np.column_stack([xs.ravel(), ys.ravel()])
        out = np.empty((len(corners), layout.PLANES), np.float32)
        for start in range(0, len(corners), _POINTS_A_CALL):
            planes = self._columns(corners[start : start + _POINTS_A_CALL], 1, 1, 1)
            out[start : start + _POINTS_A_CALL] = planes[:, BORDER, BORDER].reshape(-1, layout.PLANES)
        return out.T.reshape(layout.PLANES, *xs.shape)

    def _columns(self, corners: NDArray[np.int64], nx: int, ny: int, step: int) -> NDArray[np.float32]:
        self.recipe.link(*_COLUMN_LINKS)
        planes = np.zeros((len(corners) * layout.PLANES, nx + 2 * BORDER, ny + 2 * BORDER), np.float32)
        driver.survey_columns(self.recipe.plans, self.recipe.tables, planes, corners, step)
        return planes

    def _survey_margin(self, step: int) -> int:
        """How far outside a square the columns are whose heights can change its voxels."""
        return self._reach + step - 1

    def quick_survey(self, origins: NDArray[np.int64], extent: int) -> NDArray[np.int32]:
        if not self._predictable:
            return np.full(len(origins), MIXED, np.int32)
        return self._uniform_ids(origins[:, 2], extent, 1, *self._range)

    def _survey(self, origins: NDArray[np.int64], extent: int, step: int) -> NDArray[np.int32]:
        if not self._predictable:
            return np.full(len(origins), MIXED, np.int32)
        result = self._uniform_ids(origins[:, 2], extent, step, *self._range)
        doubtful = result == MIXED
        if self._ranges is not None and extent <= _WIDEST_SURVEY and doubtful.any():
            margin = self._survey_margin(step)
            ranges = self._ranges.of_squares(origins[doubtful, :2] - margin, max(extent - 1 + 2 * margin, 1))
            result[doubtful] = self._uniform_ids(
                origins[doubtful, 2], extent, step, ranges[:, 0], ranges[:, 1]
            )
        return result

    def _uniform_ids(
        self, z: NDArray[np.int64], extent: int, step: int, lowest: Any, highest: Any
    ) -> NDArray[np.int32]:
        # At step > 1, the ground and what stands on it are each rounded to whole cells.
        slack = 2 * (step - 1)
        sky = np.maximum(highest + (highest >= self._lowest_footing) * (self._above + slack), self._sea)
        result = np.full(len(z), MIXED, np.int32)
        result[z >= sky] = 0
        result[z + extent <= lowest - self._below - slack] = self._rock
        return result
