"""`Planet`: a round world about the origin."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Point, PointLike
from voxelecs.generation.bound import MIXED, NO_CEILING, BoundGenerator
from voxelecs.generation.recipes import stock
from voxelecs.generation.recipes.settings import Biome, BlockName, Caves, Landform, Ore
from voxelecs.generation.recipes.staged import BoundStaged, Recipe, Staged, StageKernel
from voxelecs.generation.recipes.structure import Structure
from voxelecs.generation.stages import landform, sphere, sphere_decoration
from voxelecs.generation.stages import plan as layout
from voxelecs.jit.decorators import LibraryKernel
from voxelecs.noise.scattered import sample_perlin3

_CAVES = Caves()
# Voxels by which trunks extend downwards, since the ground is interpolated and a tree's base is not.
_ROOTS = 7
# Grass has an earthy underside, which on a planet would face the sky.
_TURFS = {"grass": "turf", "dry_grass": "dry_turf"}
_BIOMES = tuple(
    dataclasses.replace(biome, top=_TURFS.get(str(biome.top), biome.top), bank=None, plants=())
    for biome in stock.BIOMES
)


class Planet(Staged):
    """A ball of `Terrain`'s land, seas, biomes, caves and ores, with no seams or poles.

    The voxel grid stays Cartesian. Structures stand along the axis nearest to `up_at`, the same one that
    sky light falls along. There are no small plants and no overhangs.

    Args:
        radius: From the origin to the surface of the sea, a whole number from 16 to 2**20.
        height: A `Landform`. By default, one scaled to the radius.
        depth: How far below the surface caves and ores reach. By default 128, or half the radius if less.

    The other arguments are `Terrain`'s.

    Raises:
        TypeError, ValueError: If an argument makes no sense.
    """

    radial = True
    BIOMES = _BIOMES

    def __init__(
        self,
        radius: float = 256,
        *,
        height: Landform | None = None,
        biomes: Sequence[Biome] = BIOMES,
        caves: Caves | StageKernel | None = _CAVES,
        ores: Sequence[Ore] | StageKernel = stock.ORES,
        trees: Sequence[Structure] = stock.TREES,
        structures: Sequence[Structure] = (),
        decorate: StageKernel | None = None,
        depth: int | None = None,
        rock: BlockName = "stone",
        water: BlockName = "water",
        params: ArrayLike | None = None,
        version: int | None = None,
    ) -> None:
        whole = isinstance(radius, float) and radius.is_integer()
        self.radius = checks.integer(int(radius) if whole else radius, "radius", 16, 2**20)
        self._fitted = {"height": _fitted_landform(self.radius), "depth": min(128, self.radius // 2)}
        super().__init__(
            version, biomes=biomes, caves=caves, ores=ores, trees=trees, structures=structures,
            decorate=decorate, depth=min(128, self.radius // 2) if depth is None else depth,
            rock=rock, water=water, params=params,
        )  # fmt: skip
        if height is not None and not isinstance(height, Landform):
            raise TypeError(f"height must be a Landform, not {height!r}")
        self.height = height or _fitted_landform(self.radius)
        if -landform.LOWEST * self.height.relief > self.radius / 2:
            raise ValueError(f"height has too much relief for a radius of {self.radius}")
        self.sky_top = self.radius + math.ceil(landform.HIGHEST * self.height.relief) + self._reach

    def up_at(self, point: PointLike) -> Point:
        """Return the unit vector away from the centre. At the centre itself it is +z."""
        x, y, z = checks.point(point, "point")
        size = math.hypot(x, y, z)
        return (x / size, y / size, z / size) if size else (0.0, 0.0, 1.0)

    def height_at(self, direction: ArrayLike, seed: int = 0) -> Any:
        """Return the ground's height above the sea in a direction, or in each of an (..., 3) array of them.

        The voxels smooth this a little, so their surface may differ by a voxel or two, and more on cliffs.
        """
        return checks.masked_like(self._sample(direction, seed)[layout.HEIGHT], checks.masked_rows(direction))

    def biome_at(self, direction: ArrayLike, seed: int = 0) -> Any:
        """Return the name of the biome in a direction, or for an (..., 3) array an array of names."""
        names = np.array([biome.name for biome in self.biomes])[
            self._sample(direction, seed)[layout.BIOME].astype(int)
        ]
        return checks.masked_like(names, checks.masked_rows(direction))

    @property
    def _reach(self) -> int:
        """How far a leaning structure can reach above the ground at its foot."""
        return self._tallest + 2 * max((kind.reach for kind in self.trees + self.structures), default=0) + 2

    def _sample(self, direction: ArrayLike, seed: int) -> NDArray[np.float32]:
        vectors = np.asarray(checks.filled(direction, 1))
        if vectors.dtype.kind not in "iuf" or vectors.shape[-1:] != (3,):
            raise TypeError(f"direction must be three numbers or an (..., 3) array, not {direction!r}")
        if not (np.isfinite(vectors).all() and vectors.any(axis=-1).all()):
            raise ValueError("direction must be finite and not zero")
        bound = self._bound_for_queries(seed)
        assert isinstance(bound, _BoundPlanet)
        return bound.sample(vectors.reshape(-1, 3).astype(np.float64)).reshape(
            layout.PLANES, *vectors.shape[:-1]
        )

    def _make_bound(self, blocks: Blocks, seed: int) -> BoundGenerator:
        for source, name in _TURFS.items():
            if any(biome.top == name for biome in self.biomes) and (
                name not in blocks or blocks.is_placeholder(name)
            ):
                grass = blocks.ensure(source)
                blocks.add(name, texture=blocks.image(grass, 4))
        recipe = self._plan(blocks, seed, self.height, roots=_ROOTS)
        recipe.plans[0]["radius"] = self.radius
        return _BoundPlanet(
            recipe,
            self.radius + math.floor(landform.LOWEST * self.height.relief - landform.SHORE),
            self.sky_top,
        )

    def _parameters(self) -> dict[str, Any]:
        return {"radius": self.radius, **self._changes({**self._defaults(), **self._fitted})}


def _fitted_landform(radius: int) -> Landform:
    """Shrink the land so that a small planet still has several continents, and mountains in proportion."""
    scale = min(max(radius / 1500, 0.02), 1.0)
    return Landform(
        scale=scale,
        relief=min(1.4 * scale, 1.0),
        land=0.0,
        warmth=0.12,
        rivers=min(2.0, 1 / math.sqrt(scale)),
    )


class _BoundPlanet(BoundStaged):
    radial = True

    def __init__(self, recipe: Recipe, lowest: int, highest: int) -> None:
        super().__init__(recipe)
        recipe.links |= {
            layout.SAMPLE_NOISE: sample_perlin3,
            layout.LANDFORM: landform.shape_land,
            layout.FILL: sphere.fill_sphere,
            layout.DECORATE: sphere_decoration.decorate_sphere,
        }
        self._radius, self._lowest, self._highest = int(self._plan["radius"]), lowest, highest
        self.ceiling = NO_CEILING if recipe.game_stages else highest

    def kernels(self) -> list[LibraryKernel]:
        return [*super().kernels(), sphere.sample_sphere]

    def sample(self, directions: NDArray[np.float64]) -> NDArray[np.float32]:
        """Return the landform planes and the biome for (N, 3) directions."""
        self.recipe.link(layout.SAMPLE_NOISE, layout.LANDFORM, layout.CHOOSE_BIOMES)
        directions = directions / np.abs(directions).max(axis=1, keepdims=True)
        points = directions * (self._radius / np.linalg.norm(directions, axis=1, keepdims=True))
        planes = np.zeros((layout.PLANES, len(points)), np.float32)
        sphere.sample_sphere(self.recipe.plans, planes, np.ascontiguousarray(points.T))
        return planes

    def spawn_hint(self, x: int, y: int) -> tuple[int, int, int] | None:
        """The dry land nearest to (x, y) on the upper half, where down is about -z."""
        u, v = np.mgrid[-40:41, -40:41].reshape(2, -1) / 41
        on_ball = u * u + v * v < 0.8
        directions = np.column_stack([u[on_ball], v[on_ball], np.sqrt(1 - (u * u + v * v)[on_ball])])
        heights = self.sample(directions)[layout.HEIGHT]
        places = directions * (self._radius + heights)[:, None]
        distance = np.hypot(places[:, 0] - x, places[:, 1] - y) + 1e10 * (heights < 1.5)
        i, j, k = np.floor(places[distance.argmin()]).astype(int).tolist()
        return i, j, k

    def _survey(self, origins: NDArray[np.int64], extent: int, step: int) -> NDArray[np.int32]:
        result = np.full(len(origins), MIXED, np.int32)
        if not self.recipe.game_stages:
            low, high = origins.astype(np.float64), origins + float(extent)
            nearest = np.linalg.norm(np.clip(0, low, high), axis=1)
            farthest = np.linalg.norm(np.maximum(-low, high), axis=1)
            dug = int(self._plan["depth"]) if step == 1 else 0
            sunk = int(self._plan["below"] + 2 * self._plan["margin"])
            result[nearest >= self._highest + 3 * (step - 1)] = 0
            result[farthest <= self._lowest - max(dug, sunk + (sphere.CRUST + 1) * step) - 1] = self._plan[
                "rock"
            ]
        return result
