"""`Terrain`: the default world."""

from __future__ import annotations

import hashlib
import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks.registry import Blocks
from voxelecs.generation.bound import BoundGenerator
from voxelecs.generation.recipes import stock
from voxelecs.generation.recipes.column_generator import BoundColumnGenerator, ColumnGenerator
from voxelecs.generation.recipes.settings import Biome, BlockName, Caves, Landform, Ore
from voxelecs.generation.recipes.staged import Recipe, StageKernel
from voxelecs.generation.recipes.structure import Structure
from voxelecs.generation.stages import landform, lattice
from voxelecs.generation.stages import plan as layout
from voxelecs.jit.decorators import LibraryKernel
from voxelecs.noise.scattered import sample_perlin2

_LANDFORM = Landform()
_CAVES = Caves()


class Terrain(ColumnGenerator):
    """Endless land and sea, with rivers, mountains, fifteen biomes, caves, ores and trees.

    The sea's surface is at z = 0, and the origin is on open land. Each stage is set by data or given as a
    function, which is compiled as a `@kernel`; `out` then arrives holding the work of the stages before it.

    Args:
        height: A `Landform`, or a function `(out, region)` that changes the float32 heights `out[x, y]`.
        biomes: The `Biome`s, in order of precedence.
        pick_biome: A function `(out, region, climate)` that changes `out[x, y]`, the indices into `biomes`.
        caves: A `Caves`, None, or a function `(out, region, ground)` that carves instead.
        ores: The `Ore`s, or a function `(out, region, ground)` that places them instead.
        trees: The natural `Structure`s, such as trees and boulders. Those whose biomes do not exist are left
            out.
        structures: The game's own `Structure`s.
        decorate: A function `(out, region, ground)` that runs last.
        depth: How far below the surface caves and ores reach. Below that is plain rock.
        rock: The block of the deep ground.
        water: The block of seas and rivers.
        params: Numbers for the functions, as `region.params`.
        sky_top: Where sky light starts. By default, above the highest tree and at least 256.
        smooth: Whether the ground is smooth. Stock cubes in `biomes`, `ores`, `trees` and `rock` then become
            their smooth twins: `"stone"` becomes `"smooth_stone"`. Other blocks stay as they are.
        version: Of the algorithm and its stock data. By default, the latest.

    Attributes:
        BIOMES: The stock biomes, to build a list on; likewise `ORES` and `TREES`.

    Raises:
        TypeError, ValueError: If an argument makes no sense.
    """

    BIOMES = stock.BIOMES
    ORES = stock.ORES
    TREES = stock.TREES

    def __init__(
        self,
        *,
        height: Landform | StageKernel = _LANDFORM,
        biomes: Sequence[Biome] = BIOMES,
        pick_biome: StageKernel | None = None,
        caves: Caves | StageKernel | None = _CAVES,
        ores: Sequence[Ore] | StageKernel = ORES,
        trees: Sequence[Structure] = TREES,
        structures: Sequence[Structure] = (),
        decorate: StageKernel | None = None,
        depth: int = 128,
        rock: BlockName = "stone",
        water: BlockName = "water",
        params: ArrayLike | None = None,
        sky_top: int | None = None,
        smooth: bool = False,
        version: int | None = None,
    ) -> None:
        super().__init__(
            version, biomes=biomes, caves=caves, ores=ores, trees=trees, structures=structures,
            decorate=decorate, depth=depth, rock=rock, water=water, params=params, smooth=smooth,
        )  # fmt: skip
        self.height = height if isinstance(height, Landform) else self._stage("height", height, "Landform")
        self.pick_biome = None if pick_biome is None else self._stage("pick_biome", pick_biome)
        self._land = height if isinstance(height, Landform) else _LANDFORM
        self._natural_sky_top = max(256, math.ceil(landform.HIGHEST * self._land.relief) + self._tallest)
        self.sky_top = self._natural_sky_top if sky_top is None else checks.coordinate(sky_top, "sky_top")

    def _make_bound(self, blocks: Blocks, seed: int) -> BoundGenerator:
        recipe = self._plan(blocks, seed, self._land)
        recipe.plans[0]["vista"] = _vista(seed)
        recipe.links |= {
            layout.SAMPLE_NOISE: sample_perlin2,
            layout.LANDFORM: landform.shape_land,
            layout.LAND: lattice.interpolate_land,
        }
        relief = self._land.relief
        lowest, highest = math.floor(landform.LOWEST * relief), math.ceil(landform.HIGHEST * relief)
        if not self._smooth_material:
            return BoundColumnGenerator(recipe, lowest, highest, _NodeRanges(recipe))
        from voxelecs.generation.recipes.smooth_columns import BoundSmoothColumns
        from voxelecs.generation.stages.smooth.splines import spline_land

        recipe.links[layout.SMOOTH_LAND] = spline_land
        return BoundSmoothColumns(recipe, lowest, highest, _NodeRanges(recipe))

    def _parameters(self) -> dict[str, Any]:
        return self._changes({**self._defaults(), "sky_top": self._natural_sky_top})


def _vista(seed: int) -> tuple[int, int, int, int]:
    """Place mountains ahead of a camera that looks along +y from the origin, and a bay to one side."""
    dice = hashlib.sha256(str(seed).encode()).digest()
    side = 1 if dice[0] & 1 else -1
    return side * (30 + dice[1] // 2), 300 + dice[2] // 4, -side * (210 + dice[3] // 3), dice[4] // 3 + 30


class _NodeRanges:
    """Bounds the heights in a square by those of the lattice's nodes."""

    kernel: LibraryKernel = lattice.height_ranges

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._per_thread = threading.local()

    def of_squares(self, corners: NDArray[np.int64], width: int) -> NDArray[np.int64]:
        if not hasattr(self._per_thread, "known"):
            self._recipe.link(layout.SAMPLE_NOISE, layout.LANDFORM)
            self._per_thread.known = np.zeros((4096, 5), np.int64)
        ranges = np.empty((len(corners), 2), np.int64)
        lattice.height_ranges(self._recipe.plans, corners, width, self._per_thread.known, ranges)
        return ranges
