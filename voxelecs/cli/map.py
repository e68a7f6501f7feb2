"""Draw a shaded map of a seed's biomes and heights."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from voxelecs import checks

if TYPE_CHECKING:
    from voxelecs.generation.recipes.column_generator import ColumnGenerator

_COLORS = {
    "frozen_sea": (176, 205, 226),
    "river": (72, 140, 200),
    "ocean": (66, 136, 192),
    "peaks": (246, 248, 252),
    "tundra": (214, 224, 226),
    "beach": (230, 215, 165),
    "taiga": (62, 110, 88),
    "badlands": (194, 112, 62),
    "desert": (226, 200, 136),
    "savanna": (176, 170, 84),
    "jungle": (34, 122, 50),
    "swamp": (84, 106, 66),
    "forest": (66, 128, 56),
    "birch_wood": (112, 158, 70),
    "meadow": (138, 182, 88),
}
_ROCK = (138, 132, 126)
_DEEP_WATER = (22, 54, 112)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `voxelecs map`."""
    parser.add_argument("file", metavar="FILE.png", help="where to write the picture")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the world's seed (default: 0)")
    parser.add_argument("--size", type=int, default=1024, metavar="N", help="pixels a side (default: 1024)")
    parser.add_argument("--step", type=int, default=4, metavar="N", help="voxels a pixel (default: 4)")
    parser.add_argument(
        "--center", type=int, nargs=2, default=(0, 0), metavar=("X", "Y"), help="(default: 0 0)"
    )


def run(args: argparse.Namespace) -> None:
    """Run `voxelecs map`."""
    draw_map(args.file, args.seed, size=args.size, step=args.step, center=args.center)
    print(f"Wrote {args.file}: seed {args.seed}, {args.size * args.step} voxels a side, +y at the top")


def draw_map(
    path: str | os.PathLike[str],
    seed: int = 0,
    *,
    size: int = 1024,
    step: int = 4,
    center: tuple[int, int] = (0, 0),
    generator: ColumnGenerator | None = None,
    legend: bool = True,
) -> None:
    """Write a PNG of `size`² pixels, each `step` voxels wide, with +y at the top and a ring on `center`.

    `generator` is a `Terrain` (the default) or a `Heightmap`.

    Raises:
        TypeError, ValueError: If an argument makes no sense.
        OSError: If the file cannot be written.
    """
    from voxelecs.generation.recipes.column_generator import ColumnGenerator
    from voxelecs.generation.terrain import Terrain

    if Path(path).suffix.lower() != ".png":
        raise ValueError(f"path must end in .png, not {os.fspath(path)!r}")
    size, step = checks.integer(size, "size", 16, 2048), checks.integer(step, "step", 1, 4096)
    if not isinstance(center, tuple | list) or len(center) != 2:
        raise TypeError(f"center must be two integers, not {center!r}")
    x, y = (checks.coordinate(value, "center") - size // 2 * step for value in center)
    generator = Terrain() if generator is None else generator
    if not isinstance(generator, ColumnGenerator):
        raise TypeError(f"generator must be a Terrain or a Heightmap, not {generator!r}")
    heights, biomes = generator.chart(x, y, (size, size), seed, step)
    palette = _palette(generator)
    pixels = _shade(heights, biomes, palette, step, generator)
    image = Image.fromarray(np.rot90(pixels))
    if legend:
        _annotate(image, {generator.biomes[n].name: palette[n] for n in np.unique(biomes)}, step)
    image.save(path)


def _palette(generator: ColumnGenerator) -> NDArray[np.float64]:
    """Stock biomes have their own colours; a game's take that of their top block, if it is a stock one."""
    from voxelecs.blocks.registry import Blocks
    from voxelecs.blocks.stock import SMOOTH_TWINS

    blocks = Blocks.default()
    cubes = {twin: name for name, twin in SMOOTH_TWINS.items()}
    colors = []
    for biome in generator.biomes:
        top = cubes.get(biome.top, biome.top) if isinstance(biome.top, str) else None
        fallback = blocks.tables.color[blocks.id_of(top), 4, :3] if top in blocks else _ROCK
        colors.append(_COLORS.get(biome.name, fallback))
    return np.array(colors, np.float64)


def _shade(
    heights: NDArray[np.float32],
    biomes: NDArray[np.uint8],
    palette: NDArray[np.float64],
    step: int,
    generator: ColumnGenerator,
) -> NDArray[np.uint8]:
    """Light the land from the north-west, bare its cliffs and darken the sea with depth."""
    east, north = np.gradient(heights.astype(np.float64), step)
    slope = np.hypot(east, north)
    colors = palette[biomes]
    colors[slope > np.array([np.inf if b.strata else b.max_slope for b in generator.biomes])[biomes]] = _ROCK
    light = (0.55 * (east - north) + 0.63) / np.sqrt(1 + slope**2) / 0.63
    colors *= (0.5 + 0.5 * np.clip(light, -0.1, 1.35))[..., None]
    if generator.sea_level is not None:
        wet = heights < generator.sea_level - 0.5
        depth = np.clip((generator.sea_level - heights[wet]) / 45, 0, 1)[:, None]
        iced = np.array([biome.lid is not None for biome in generator.biomes])[biomes[wet]]
        shallows = np.where(iced[:, None], _COLORS["frozen_sea"], _COLORS["ocean"])
        colors[wet] = shallows + (np.array(_DEEP_WATER) - shallows) * depth * np.where(iced, 0.2, 1)[:, None]
    return np.clip(colors, 0, 255).astype(np.uint8)


def _annotate(image: Image.Image, legend: dict[str, NDArray[np.float64]], step: int) -> None:
    draw = ImageDraw.Draw(image, "RGBA")
    middle = image.width // 2
    draw.ellipse((middle - 5, middle - 5, middle + 5, middle + 5), outline=(220, 30, 30), width=2)
    if image.height < 16 * len(legend) + 160:
        return
    draw.rectangle((6, 6, 118, 42 + 16 * len(legend)), fill=(16, 20, 28, 185))
    for row, (name, color) in enumerate(legend.items()):
        draw.rectangle((12, 13 + 16 * row, 22, 23 + 16 * row), fill=tuple(color.astype(int)))
        draw.text((28, 12 + 16 * row), name.replace("_", " "))
    bar = 18 + 16 * len(legend)
    draw.line((12, bar, 112, bar), width=2)
    draw.text((12, bar + 5), f"{100 * step} voxels")
