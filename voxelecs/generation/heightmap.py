"""`Heightmap`: ground from an array or an image."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks.registry import Blocks
from voxelecs.errors import FormatError
from voxelecs.generation.bound import BoundGenerator
from voxelecs.generation.generator import Generator, checked_block
from voxelecs.generation.recipes.column_generator import BoundColumnGenerator, ColumnGenerator
from voxelecs.generation.recipes.settings import Biome, BlockName, Caves, Landform, Ore, listed
from voxelecs.generation.recipes.staged import StageKernel
from voxelecs.generation.recipes.structure import Structure
from voxelecs.generation.stages import plan as layout
from voxelecs.generation.stages import samples

_IMAGE_HEIGHT = 64.0
_MAX_SAMPLES = 2**26


class Heightmap(ColumnGenerator):
    """Ground whose height comes from samples, interpolated bilinearly. It is solid where `z < height`.

    Sample `[0, 0]` of an array, or the bottom left pixel of an image, is at x = y = 0.

    Args:
        source: An `[x, y]` array of heights, or an image (a path or a Pillow image) of 8 or 16 bits, whose
            brightness is read as 0 to 1. 16-bit colour is read to 8 bits; 16-bit grey is exact.
        scale: Voxels from one sample to the next.
        height: Multiplies the samples. By default 1 for an array and 64 for an image.
        base: Added after that. Heights must end within ±8192.
        layers: `(block, thickness)` pairs from the surface down, above `rock` and at most 64 deep in
            all. By default, grass on three of dirt.
        biomes: `Biome`s to use instead of `layers`, chosen by their `height` ranges.
        sea_level: Water fills the air below this z. By default there is no sea.
        repeat: Whether the samples tile the plane. Otherwise their edges continue outwards.

    The other arguments are `Terrain`'s, but there are no caves, ores or trees unless asked for.

    Raises:
        TypeError, ValueError: If an argument makes no sense.
        FormatError: If the file is not an image.
        OSError: If it cannot be opened.
    """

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
        version: int | None = None,
    ) -> None:
        if layers is not None and biomes is not None:
            raise ValueError("give layers or biomes, not both")
        super().__init__(
            version, biomes=[_layered(layers)] if biomes is None else biomes, caves=caves, ores=ores,
            trees=(), structures=structures, decorate=decorate, depth=depth, rock=rock, water=water,
            params=params,
        )  # fmt: skip
        self.scale = checks.number(scale, "scale", 1 / 64, 4096)
        self.repeat = checks.flag(repeat, "repeat")
        limit = layout.MAX_HEIGHT
        self.sea_level = None if sea_level is None else checks.integer(sea_level, "sea_level", -limit, limit)
        is_image = isinstance(source, str | os.PathLike) or hasattr(source, "getbands")
        factor = (_IMAGE_HEIGHT if is_image else 1.0) if height is None else checks.number(height, "height")
        heights = _checked_samples(_read_image(source) if is_image else source) * factor + checks.number(
            base, "base"
        )
        if np.abs(heights).max() > limit:
            raise ValueError(f"source, times height and plus base, must stay within ±{limit}")
        self._heights = np.ascontiguousarray(heights, np.float32)
        self._range = math.floor(self._heights.min()), math.ceil(self._heights.max())
        self.sky_top = max(256, self._range[1] + self._tallest, self.sea_level or 0)

    def _make_bound(self, blocks: Blocks, seed: int) -> BoundGenerator:
        sea = layout.NO_SEA if self.sea_level is None else self.sea_level
        recipe = self._plan(blocks, seed, Landform(overhangs=0), sea)
        plan = recipe.plans[0]
        plan["scale"], plan["repeat"] = self.scale, self.repeat
        recipe.tables = recipe.tables._replace(heights=self._heights)
        recipe.links[layout.LAND] = samples.interpolate_samples
        return BoundColumnGenerator(recipe, *self._range)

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


def _checked_samples(source: Any) -> NDArray[np.float64]:
    try:
        array = np.asarray(source)
    except ValueError:
        raise ValueError("source must be an [x, y] array, but its rows differ in length") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"source must be an array of numbers, a path or an image, not {type(source).__name__}"
        )
    if array.ndim != 2 or not 0 < array.size <= _MAX_SAMPLES:
        raise ValueError(f"source must be an [x, y] array of 1 to 2**26 samples, not of shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError("source must hold finite numbers")
    return array.astype(np.float64)


def _read_image(source: Any) -> NDArray[np.float64]:
    """Return brightness from 0 to 1, indexed [x, y] with y upwards."""
    from PIL import Image

    if isinstance(source, Image.Image):
        return _brightness(source)
    with open(source, "rb") as file:
        try:
            return _brightness(Image.open(file))
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise FormatError(f"{os.fspath(source)} is not a readable image: {error}") from error


def _brightness(image: Any) -> NDArray[np.float64]:
    if image.width * image.height > _MAX_SAMPLES:
        raise ValueError(f"source must have at most 2**26 pixels, not {image.width} by {image.height}")
    if image.mode == "F":
        values = np.asarray(image, np.float64)
    elif image.mode.startswith("I"):
        values = np.asarray(image, np.float64) / 65535
    else:
        rgb = np.asarray(image.convert("RGB"))
        values = (rgb[..., 0] * 299.0 + rgb[..., 1] * 587.0 + rgb[..., 2] * 114.0) / 255_000
    return values[::-1].T
