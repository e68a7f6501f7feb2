"""Chooses how to show some voxels: in a window, in a notebook or in a file."""

from __future__ import annotations

import importlib
import itertools
import os
import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from voxelecs import checks
from voxelecs.blocks.registry import Blocks
from voxelecs.checks import VoxelLike
from voxelecs.formats.arrays import color_grid
from voxelecs.formats.files import StrPath
from voxelecs.formats.model import Model, checked_grid
from voxelecs.formats.picture import Pixels, checked_size, picture_of, picture_path, png_of, write_picture
from voxelecs.formats.picture_camera import DEFAULT_ANGLE, checked_angle, checked_zoom
from voxelecs.formats.picture_surfaces import surfaces_of_colors, surfaces_of_ids, surfaces_of_model
from voxelecs.formats.surfaces import Surface

if TYPE_CHECKING:
    from voxelecs import VoxelWorld

_WINDOW_SIZE = (960, 720)
_picture_numbers = itertools.count(1)


def show(
    what: ArrayLike | Model | StrPath | VoxelWorld,
    lo: VoxelLike | None = None,
    hi: VoxelLike | None = None,
    *,
    blocks: Blocks | None = None,
    path: StrPath | None = None,
    size: tuple[int, int] | None = None,
    angle: tuple[float, float] = DEFAULT_ANGLE,
    zoom: float = 1.0,
    as_array: bool = False,
) -> Pixels | None:
    """Show an array, a `Model`, a file that `load_model` reads, or a box of a world.

    It opens an orbiting window, and returns when that is closed. In a notebook it shows a picture instead.
    With no display it writes `voxelecs-show-N.png` in the working folder, and prints the path. Pictures need
    no graphics driver. A window, and a world, need the main thread.

    Args:
        what: An array is indexed `[x, y, z]`, with z up. It may hold booleans; integer labels, each in a
            colour of its own; floats, on a ramp from the least to the greatest; or, along a fourth axis, RGB
            or RGBA as integers to 255 or floats to 1. False, 0, NaN, black RGB, RGBA with no opacity and
            masked voxels are empty.
        lo: With a world, the box's lowest corner.
        hi: With a world, the box's highest corner, excluded.
        blocks: With an array, the registry whose ids it holds. With a model or a file, as for `model_node`.
        path: A `.png` or `.jpg` file to write in place of showing anything. Its path is printed.
        size: Width and height in pixels. By default a picture has the shape of its subject, within 800 x 600.
        angle: The camera's azimuth and elevation in degrees. (0, 0) looks along +y, (90, 0) along -x, and
            (0, 90) straight down.
        zoom: From 0.25 to 100. At 1 the subject just fits.
        as_array: Return the picture in place of showing it.

    Returns:
        With `as_array`, RGB bytes of shape (height, width, 3), top row first. Otherwise None.

    Raises:
        ValueError: Every voxel is empty, or there are more than 2**28 voxels or 2**23 faces.
        FormatError: The file cannot be read as a model.
        OSError: A file cannot be opened or written.
    """
    target = None if path is None else picture_path(path)
    size = None if size is None else checked_size(size)
    angle, zoom, as_array = checked_angle(angle), checked_zoom(zoom), checks.flag(as_array, "as_array")
    surfaces = _surfaces(what, lo, hi, blocks)
    if not surfaces:
        raise ValueError("there is nothing to show: every voxel is empty")
    if target is None and not as_array:
        if _in_notebook():
            display = importlib.import_module("IPython.display")
            display.display(display.Image(png_of(picture_of(surfaces, size, angle, zoom))))
            return None
        from voxelecs.features.viewer.window import show_window

        if show_window(surfaces, size or _WINDOW_SIZE, angle, zoom):
            return None
        target = picture_path(f"voxelecs-show-{next(_picture_numbers)}.png")
    pixels = picture_of(surfaces, size, angle, zoom)
    if target is not None:
        write_picture(target, pixels)
        print(f"Wrote {target.resolve()}")
    return pixels if as_array else None


def _in_notebook() -> bool:
    """Jupyter and Colab run an IPython shell that has a kernel. IPython in a terminal has none."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _surfaces(what: Any, lo: VoxelLike | None, hi: VoxelLike | None, blocks: Blocks | None) -> list[Surface]:
    if not isinstance(blocks, Blocks | None):
        raise TypeError(f"blocks must be a Blocks, not {type(blocks).__name__}")
    if not (isinstance(what, Model | str | os.PathLike | list | tuple) or hasattr(what, "__array__")):
        return _world_surfaces(what, lo, hi, blocks)
    if lo is not None or hi is not None:
        raise TypeError("lo and hi are only for a world; to show part of an array, slice it")
    if isinstance(what, str | os.PathLike):
        from voxelecs.formats.loading import load_model

        what = load_model(what)
    if isinstance(what, Model):
        return surfaces_of_model(what, blocks)
    if blocks is not None:
        return surfaces_of_ids(checked_grid(what, blocks), blocks)
    return surfaces_of_colors(
        color_grid(np.ma.asarray(what) if isinstance(what, list | tuple) else np.asanyarray(what))
    )


def _world_surfaces(
    world: Any, lo: VoxelLike | None, hi: VoxelLike | None, blocks: Blocks | None
) -> list[Surface]:
    from voxelecs import VoxelWorld

    if not isinstance(world, VoxelWorld):
        raise TypeError(f"what must be an array, a Model, a path or a VoxelWorld, not {type(world).__name__}")
    if lo is None or hi is None:
        raise TypeError("a world needs the corners of a box: show(world, lo, hi)")
    if blocks is not None:
        raise TypeError("blocks is not for a world, which has its own")
    (x0, y0, z0), (x1, y1, z1) = checks.box(lo, hi)
    ids, magnitudes = world[x0:x1, y0:y1, z0:z1], None
    if world.blocks.catalog.builder.has_smooth:
        from voxelecs.blocks.density import magnitudes_of

        magnitudes = magnitudes_of(world.density[x0:x1, y0:y1, z0:z1])
    return surfaces_of_ids(ids, world.blocks, magnitudes)
