"""What `Terrain`, `Planet` and `Heightmap` have in common: their stage settings, and running a plan."""

from __future__ import annotations

import dataclasses
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.stock import DEFAULT_GROUND, SMOOTH_TWINS
from voxelecs.checks import Voxel
from voxelecs.generation.bound import MIXED, BoundGenerator, chunk_scratch, magnitude_scratch
from voxelecs.generation.functions import check_registered
from voxelecs.generation.generator import BuiltIn, Generator, checked_block, checked_params, resolve_block
from voxelecs.generation.recipes import planning
from voxelecs.generation.recipes.settings import Biome, BlockName, Caves, Landform, Ore, listed
from voxelecs.generation.recipes.structure import Structure, describe_structure
from voxelecs.generation.stages import columns, driver, underground
from voxelecs.generation.stages import plan as layout
from voxelecs.generation.stages.plan import Ground, Tables
from voxelecs.jit.decorators import LibraryKernel
from voxelecs.jit.scratch import scratch
from voxelecs.jit.symbols import code_address
from voxelecs.jit.user_kernels import check_arity, compile_kernel, kernel
from voxelecs.noise.grids import fill_perlin
from voxelecs.noise.hashing import fold_seed
from voxelecs.storage.palette_chunk import PaletteChunk

StageKernel = Callable[..., None]

_TILE = 64
_GAME_STAGES = {
    "height": (layout.GAME_HEIGHT, layout.GAME_HEIGHT_ARGUMENTS, ("out", "region")),
    "pick_biome": (layout.GAME_BIOMES, layout.GAME_BIOMES_ARGUMENTS, ("out", "region", "climate")),
    "caves": (layout.GAME_CAVES, layout.GAME_STAGE_ARGUMENTS, ("out", "region", "ground")),
    "ores": (layout.GAME_ORES, layout.GAME_STAGE_ARGUMENTS, ("out", "region", "ground")),
    "decorate": (layout.GAME_DECORATE, layout.GAME_STAGE_ARGUMENTS, ("out", "region", "ground")),
}


class Staged(BuiltIn):
    """A generator made of the shared stages. `Terrain` documents the settings."""

    def __init__(
        self,
        version: int | None,
        *,
        biomes: Sequence[Biome],
        caves: Caves | StageKernel | None,
        ores: Sequence[Ore] | StageKernel,
        trees: Sequence[Structure],
        structures: Sequence[Structure],
        decorate: StageKernel | None,
        depth: int,
        rock: BlockName,
        water: BlockName,
        params: ArrayLike | None,
        smooth: bool = False,
    ) -> None:
        super().__init__(version, sky_top=256)
        self._smooth_material = DEFAULT_GROUND if checks.flag(smooth, "smooth") else None
        self._game_stages: dict[str, StageKernel] = {}
        self._query_bound: tuple[int, BoundGenerator] | None = None
        self.biomes: tuple[Biome, ...] = listed(biomes, "biomes", layout.MAX_BIOMES, Biome)
        if not self.biomes:
            raise ValueError("biomes must hold at least one Biome")
        self.caves = (
            caves if caves is None or isinstance(caves, Caves) else self._stage("caves", caves, "Caves")
        )
        self.ores = (
            self._stage("ores", ores) if callable(ores) else listed(ores, "ores", layout.MAX_ORES, Ore)
        )
        self.trees = listed(trees, "trees", layout.MAX_STRUCTURES // 2, Structure)
        self.structures = listed(structures, "structures", layout.MAX_STRUCTURES // 2, Structure)
        self.decorate = None if decorate is None else self._stage("decorate", decorate)
        self.depth = checks.integer(depth, "depth", 0, layout.MAX_HEIGHT)
        self.rock, self.water = checked_block(rock, "rock"), checked_block(water, "water")
        self.params = checked_params(params)
        names = [biome.name for biome in self.biomes]
        for name in (name for structure in self.structures for name in structure.biomes or ()):
            if name not in names:
                raise ValueError(f"structures name the biome {name!r}, which is not one of {names}")

    @property
    def _tallest(self) -> int:
        shapes = (shape for kind in self.trees + self.structures for shape in kind.shapes)
        return max((int(shape.shape[2]) for shape in shapes), default=1)

    def _stage(self, argument: str, function: Any, alternative: str = "") -> StageKernel:
        """Take a game's function as a stage."""
        if alternative and (not callable(function) or isinstance(function, type)):
            raise TypeError(f"{argument} must be a {alternative}() or a function, not {function!r}")
        check_arity(function, argument, _GAME_STAGES[argument][2])
        self._game_stages[argument] = kernel(function)
        return self._game_stages[argument]

    def _plan(self, blocks: Blocks, seed: int, land: Landform, sea: int = 0, roots: int = 0) -> Recipe:
        """Translate the settings for one registry and seed."""
        plans = np.zeros(1, layout.PLAN_DTYPE)
        plan = plans[0]

        def block_id(block: BlockName) -> int:
            return resolve_block(blocks, block, f"a block of {self.name.partition('.')[2]}")

        def natural_id(block: BlockName) -> int:
            """For the blocks of the land itself, which have smooth twins."""
            return block_id(smooth_twin(blocks, block) if self._smooth_material else block)

        plan["seed"], plan["sea"], plan["depth"] = seed, sea, self.depth
        plan["rock"] = natural_id(self.rock)
        plan["water"] = 0 if sea == layout.NO_SEA else block_id(self.water)
        for settings in (land, self.caves) if isinstance(self.caves, Caves) else (land,):
            for name, value in dataclasses.asdict(settings).items():
                plan[name] = value
        planning.write_biomes(plan, self.biomes, natural_id, block_id)
        planning.write_ores(plan, self.ores if isinstance(self.ores, tuple) else (), natural_id)
        salted = [(salt, kind, block_id) for salt, kind in enumerate(self.structures, 2000)]
        salted += [(salt, kind, natural_id) for salt, kind in enumerate(self.trees, 1000)]
        cells, models = planning.write_structures(plan, salted, self.biomes, blocks, roots, self.radial)
        links: dict[int, Any] = {layout.CHOOSE_BIOMES: columns.choose_biomes}
        if isinstance(self.caves, Caves):
            links |= {layout.CAVES: underground.carve_caves, layout.GRID_NOISE: fill_perlin}
        if plan["ore_count"]:
            links[layout.ORES] = underground.place_ores
        tables = Tables(cells, models, np.zeros((1, 1), np.float32), self.params)
        return Recipe(plans, tables, links, self._game_stages, blocks)

    def _bound_for_queries(self, seed: int) -> BoundGenerator:
        """Bind to a dummy registry, for queries such as `height_at` whose answers involve no block ids."""
        seed, latest = fold_seed(seed), self._query_bound
        if latest is None or latest[0] != seed:
            latest = self._query_bound = seed, self._make_bound(_AnyBlocks(), seed)
        return latest[1]

    def _defaults(self) -> dict[str, Any]:
        built_in = next(kind for kind in type(self).__mro__ if self.name == f"voxelecs.{kind.__name__}")
        defaults = vars(built_in)["__init__"].__kwdefaults__
        return {name: value for name, value in defaults.items() if name not in ("version", "params")}

    def _changes(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that differ from their defaults, as JSON data. The version fixes the defaults."""
        names = [name for name in defaults if name != "smooth"]  # a game's subclass may use that attribute
        changed = {name: getattr(self, name) for name in names if getattr(self, name) != defaults[name]}
        if self._smooth_material:
            changed["smooth"] = True
        if len(self.params):
            changed["params"] = self.params.tolist()
        return dict(json.loads(json.dumps(changed, default=_describe)))

    @classmethod
    def _rebuild(cls, version: int, parameters: dict[str, Any]) -> Generator | None:
        if any(
            isinstance(value, dict) and value.keys() & {"kernel", "sha256"} for value in parameters.values()
        ):
            return None
        if parameters.get("trees") or parameters.get("structures"):
            return None
        for name, kind in (("height", Landform), ("caves", Caves), ("biomes", Biome), ("ores", Ore)):
            value = parameters.get(name)
            if value is not None:
                parameters[name] = (
                    [kind(**item) for item in value] if isinstance(value, list) else kind(**value)
                )
        return super()._rebuild(version, parameters)


def smooth_twin(blocks: Blocks, block: BlockName) -> BlockName:
    """The name of the smooth block that stands for a stock cube, given by name or id. Others stay."""
    name = block if isinstance(block, str) or not 0 <= block < len(blocks) else blocks.name(block)
    return SMOOTH_TWINS.get(name, block) if isinstance(name, str) else block


class _AnyBlocks(Blocks):
    """A registry in which every block is air, so that a game's own names need not be known."""

    def __contains__(self, name: object) -> bool:
        return True

    def is_placeholder(self, block: object) -> bool:
        return False

    def id_of(self, block: object, argument: str = "block") -> int:
        return 0


def _describe(value: Any) -> Any:
    if isinstance(value, Structure):
        return describe_structure(value)
    return {"kernel": value.__name__} if callable(value) else dataclasses.asdict(value)


@dataclasses.dataclass
class Recipe:
    """A plan, with the stages whose addresses `link` writes into it once they are compiled."""

    plans: NDArray[Any]
    tables: Tables
    links: dict[int, Any]
    game_stages: Mapping[str, StageKernel]
    blocks: Blocks

    def link(self, *only: int) -> None:
        """Compile or load stages, all by default, and write their addresses into the plan."""
        addresses = self.plans[0]["links"]
        for name, function in self.game_stages.items():
            index, argument_types, _ = _GAME_STAGES[name]
            if not addresses[index] and (not only or index in only):
                compile_kernel(function, argument_types)
                addresses[index] = code_address(function, argument_types)
        for index, stage in self.links.items():
            if not addresses[index] and (not only or index in only):
                addresses[index] = code_address(stage.warm_up())


class BoundStaged(BoundGenerator):
    """Runs a recipe. Subclasses add what they know about where the ground is."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self._plan = recipe.plans[0]
        self.has_own_kernels = bool(recipe.game_stages)
        self._warm = False

    def kernels(self) -> list[LibraryKernel]:
        return [*self.recipe.links.values(), driver.run_batch]

    def compile_own_kernels(self) -> None:
        for name in self.recipe.game_stages:
            self.recipe.link(_GAME_STAGES[name][0])

    def warm_up(self) -> None:
        if not self._warm:
            super().warm_up()
            self.recipe.link()
            self._warm = True

    def _fill(self, out: NDArray[np.uint16], x: int, y: int, z: int, step: int) -> None:
        self._fill_tiles(out, None, (x, y, z), step)

    def _fill_tiles(
        self, out: NDArray[np.uint16], magnitudes: NDArray[np.uint8] | None, origin: Voxel, step: int
    ) -> None:
        """Fill `out`, and those `magnitudes` that are in tiles of more than one id or with density."""
        self.warm_up()
        corners = np.array(list(itertools.product(*(range(0, n, _TILE) for n in out.shape))), np.int64)
        origins = corners * step + origin
        known = self._survey(origins, min(max(out.shape), _TILE) * step, step)
        for n, (i, j, k) in enumerate(corners.tolist()):
            tile = np.s_[i : i + _TILE, j : j + _TILE, k : k + _TILE]
            part = out[tile]
            if known[n] != MIXED:
                part.fill(known[n])
                continue
            dense = part if part.flags.c_contiguous else scratch("generated_voxels", part.shape, np.uint16)
            self._run(dense, origins[n : n + 1], step, known[n : n + 1], pack=False)
            if dense is not part:
                part[...] = dense
            if magnitudes is not None:
                magnitudes[tile] = magnitude_scratch(part.shape)
        if self.recipe.game_stages:
            check_registered(int(out.max()), len(self.recipe.blocks))

    def _chunks(self, origins: NDArray[np.int64], size: int, step: int) -> list[PaletteChunk | Exception]:
        try:
            self.warm_up()
            known = self._survey(origins, size * step, step)
            words = iter(self._run(chunk_scratch(size), origins, step, known, pack=True))
            results = [
                PaletteChunk.from_words(next(words)) if b == MIXED else PaletteChunk.uniform(b)
                for b in known.tolist()
            ]
            for packed in results if self.recipe.game_stages else ():
                check_registered(int(packed.listed_ids().max()), len(self.recipe.blocks))
        except Exception as error:
            if not self._warm:
                return [error] * len(origins)
            # A game's stage failed somewhere in the batch. Retry one chunk at a time, so that only the bad
            # one fails.
            return [self._chunk(origin, size, step) for origin in origins.tolist()]
        return list(results)

    def _run(
        self,
        out: NDArray[np.uint16],
        origins: NDArray[np.int64],
        step: int,
        known: NDArray[np.int32],
        pack: bool,
    ) -> list[NDArray[np.uint64]]:
        return driver.run_batch(
            self.recipe.plans, self.recipe.tables, out, *stage_scratch(out), origins, step, known, pack
        )


def stage_scratch(out: NDArray[np.uint16]) -> tuple[Ground, NDArray[np.float32]]:
    """This thread's arrays for the stages that fill `out`: its `Ground`, and room for the caves' noise."""
    ground = Ground(
        scratch("ground_depth", out.shape, np.int16),
        scratch("ground_roof", out.shape, np.int16),
        scratch("ground_biome", out.shape, np.uint8),
    )
    return ground, scratch("cave_noise", underground.CAVE_FIELDS * out.size, np.float32)
