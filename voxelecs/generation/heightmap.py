"""`Heightmap`: ground from an array or an image."""

from __future__ import annotations

import contextlib
import copy
import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks.image_reader import file_or_image
from voxelecs.blocks.registry import Blocks
from voxelecs.errors import FormatError
from voxelecs.generation.bound import BoundGenerator
from voxelecs.generation.generator import Generator, checked_block
from voxelecs.generation.height_samples import read_samples
from voxelecs.generation.recipes.column_generator import BoundColumnGenerator, ColumnGenerator
from voxelecs.generation.recipes.settings import Biome, BlockName, Caves, Landform, Ore, listed
from voxelecs.generation.recipes.staged import StageKernel
from voxelecs.generation.recipes.structure import Structure
from voxelecs.generation.stages import plan as layout
from voxelecs.generation.stages import samples


class Heightmap(ColumnGenerator):
    """Ground whose height comes from samples, interpolated bilinearly. It is solid where `z < height`.

    Sample `[0, 0]` of an array, or the bottom left pixel of an image, is at x = y = 0.

    Args:
        source: An `[x, y]` array of heights, or an image: a path or a Pillow image. Brightness of 8 or 16
            bits is read as 0 to 1; floats, and signed or 32-bit integers, as they are. A masked sample, or
            one that a GeoTIFF marks as no data, takes the least value of the rest.
        scale: Voxels from one sample to the next.
        height: Multiplies the samples. By default 1 for an array or an image of signed or 32-bit integers,
            and 64 for other images.
        base: Added after that. Heights must end within ±8192.
        layers: `(block, thickness)` pairs from the surface down, above `rock` and at most 64 deep in
            all. By default, grass on three of dirt.
        biomes: `Biome`s to use instead of `layers`, chosen by their `height` ranges.
        sea_level: Water fills the air below this z. By default there is no sea.
        repeat: Whether the samples tile the plane. Otherwise their edges continue outwards.
        smooth: Whether the ground is smooth, as for `Terrain`. It then follows a curve through the samples.
            Samples that are whole numbers, as in an 8-bit image, may each move by under half of one, so that
            gentle slopes have no terraces. It needs version 2.
        version: How the source is read. Version 1 ignores masks and EXIF rotation, cuts 16-bit colour to 8
            bits, and divides signed and 32-bit integers by 65,535. By default it is 1 where that gives the
            same heights, and otherwise 2; and a save gets the version that it was made with.

    The other arguments are `Terrain`'s, but there are no caves, ores or trees unless asked for.

    Raises:
        TypeError, ValueError: If an argument makes no sense.
        FormatError: If the file is not an image, or cannot be read exactly.
        OSError: If it cannot be opened.

    If only version 1 can use the source, the error is raised when the generator is first used for anything
    but a save of that version.
    """

    VERSIONS = (1, 2)

    def __init__(
        self,
        source: Any,
        *,
        scale: float = 1.0,
        height: float | None = None,
        base: float = 0.0,
        layers: Sequence[tuple[BlockName, int]] | None = None,
        biomes: Sequence[Biome] | None = None,
        sea_level: int | None = None,
        repeat: bool = False,
        caves: Caves | StageKernel | None = None,
        ores: Sequence[Ore] | StageKernel = (),
        structures: Sequence[Structure] = (),
        decorate: StageKernel | None = None,
        depth: int = 128,
        rock: BlockName = "stone",
        water: BlockName = "water",
        params: ArrayLike | None = None,
        smooth: bool = False,
        version: int | None = None,
    ) -> None:
        if layers is not None and biomes is not None:
            raise ValueError("give layers or biomes, not both")
        super().__init__(
            version, biomes=[_layered(layers)] if biomes is None else biomes, caves=caves, ores=ores,
            trees=(), structures=structures, decorate=decorate, depth=depth, rock=rock, water=water,
            params=params, smooth=smooth,
        )  # fmt: skip
        if self._smooth_material and self.version == 1:
            raise ValueError("smooth=True needs version 2 of Heightmap")
        self.scale = checks.number(scale, "scale", 1 / 64, 4096)
        self.repeat = checks.flag(repeat, "repeat")
        limit = layout.MAX_HEIGHT
        self.sea_level = None if sea_level is None else checks.integer(sea_level, "sea_level", -limit, limit)
        factor = None if height is None else checks.number(height, "height")
        reading = file_or_image(source), factor, checks.number(base, "base")
        # Which version a save needs is not known until it is opened, so by default both are kept.
        self._readings: dict[int, NDArray[np.float32]] = {}
        self._refusal: Exception | None = None
        if version is None and not self._smooth_material:
            # If version 1 fails, no save depends on it, and version 2 tells what is wrong.
            with contextlib.suppress(Exception), np.errstate(all="ignore"):
                self._readings[1] = _read_heights(*reading, 1)[0]
        try:
            self._readings[self.version], quantum = _read_heights(*reading, self.version)
        except (ValueError, FormatError) as error:
            if not self._readings:
                raise
            self._refusal = error
            return
        if self._smooth_material and quantum:
            from voxelecs.generation.dequantizing import dequantized

            self._readings[self.version] = dequantized(self._heights, quantum, self.repeat)
        if len(self._readings) == 2 and np.array_equal(self._readings[1], self._readings[2]):
            self._readings[2] = self._readings[1]
            self.version = 1
        self._use_version(self.version)

    def for_identity(self, identity: Mapping[str, Any]) -> Generator:
        version = next((each for each in self._readings if each == identity.get("version")), self.version)
        if version == self.version:
            return self
        twin: Heightmap = copy.copy(self)
        twin._readings, twin._refusal = {version: self._readings[version]}, None
        twin._query_bound = twin._latest = None
        twin._use_version(version)
        return twin

    def _use_version(self, version: int) -> None:
        self.version = version
        self._range = math.floor(self._heights.min()), math.ceil(self._heights.max())
        self.sky_top = max(256, self._range[1] + self._tallest, self.sea_level or 0)

    @property
    def _heights(self) -> NDArray[np.float32]:
        if self._refusal is not None:
            raise type(self._refusal)(f"{self._refusal} (only version=1 of Heightmap accepts this source)")
        return self._readings[self.version]

    def _make_bound(self, blocks: Blocks, seed: int) -> BoundGenerator:
        sea = layout.NO_SEA if self.sea_level is None else self.sea_level
        recipe = self._plan(blocks, seed, Landform(overhangs=0), sea)
        plan = recipe.plans[0]
        plan["scale"], plan["repeat"] = self.scale, self.repeat
        recipe.tables = recipe.tables._replace(heights=self._heights)
        if not self._smooth_material:
            recipe.links[layout.LAND] = samples.interpolate_samples
            return BoundColumnGenerator(recipe, *self._range)
        from voxelecs.generation.recipes.smooth_columns import BoundSmoothColumns
        from voxelecs.generation.stages.smooth.splines import spline_samples

        recipe.links[layout.SMOOTH_LAND] = spline_samples
        return BoundSmoothColumns(recipe, *self._range)

    def _parameters(self) -> dict[str, Any]:
        digest = hashlib.sha256(self._heights.astype("<f4").tobytes()).hexdigest()
        defaults = {
            name: value
            for name, value in self._defaults().items()
            if name not in ("height", "base", "layers")
        }
        return {"sha256": digest, "shape": list(self._heights.shape), **self._changes(defaults)}

    @classmethod
    def _rebuild(cls, version: int, parameters: dict[str, Any]) -> Generator | None:
        return None  # a save holds the samples' digest, not the samples


def _read_heights(
    source: Any, factor: float | None, base: float, version: int
) -> tuple[NDArray[np.float32], float]:
    """The heights, and the step to which they were rounded."""
    values, default, quantum = read_samples(source, version)
    factor = default if factor is None else factor
    heights = values * factor + base
    if np.abs(heights).max() > layout.MAX_HEIGHT:
        raise ValueError(
            f"source, times height and plus base, must stay within ±{layout.MAX_HEIGHT}: its samples run "
            f"from {values.min():g} to {values.max():g}, and height is {factor:g}"
        )
    return np.ascontiguousarray(heights, np.float32), abs(quantum * factor)


def _layered(layers: Any) -> Biome:
    """Return the one biome that has these layers on every slope."""
    blocks: list[BlockName] = []
    for layer in listed((("grass", 1), ("dirt", 3)) if layers is None else layers, "layers", layout.MAX_SOIL):
        if not isinstance(layer, list | tuple) or len(layer) != 2:
            raise TypeError(f"layers must be (block, thickness) pairs, not {layer!r}")
        thickness = checks.integer(layer[1], "a thickness in layers", 1, layout.MAX_SOIL)
        blocks += [checked_block(layer[0], "a block in layers")] * thickness
    if not 1 <= len(blocks) <= layout.MAX_SOIL:
        raise ValueError(f"layers must be 1 to {layout.MAX_SOIL} voxels deep in all, not {len(blocks)}")
    return Biome("land", blocks[0], blocks[1:], max_slope=1e9)
