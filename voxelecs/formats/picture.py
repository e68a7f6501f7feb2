"""Pictures of surfaces, drawn on the processor with no window and no driver. Any thread may call these."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from voxelecs import checks
from voxelecs.formats import picture_kernels as kernels
from voxelecs.formats.files import StrPath, checked_path, replacing
from voxelecs.formats.model import Model
from voxelecs.formats.picture_camera import (
    BACKGROUND,
    DEFAULT_ANGLE,
    FILL_LIGHT,
    KEY_LIGHT,
    TO_KEY_LIGHT,
    Angle,
    Camera,
    framing,
    outline,
)
from voxelecs.formats.picture_surfaces import TooManyFaces, surfaces_of_model
from voxelecs.formats.surfaces import Surface
from voxelecs.meshing.mesh import quad_triangles

Pixels = NDArray[np.uint8]

SUFFIXES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
MAX_SIDE = 8192
_DEFAULT_SIZE, _MIN_DEFAULT_SIDE = (800, 600), 200
_MAX_SAMPLES = 9_000_000  # smoothness of edges against memory: a sample takes 8 bytes, or 48 with blending
_WHITE, _BLACK = np.full((1, 1, 4), 255, np.uint8), np.zeros((1, 1, 3), np.uint8)


def checked_size(size: Any) -> tuple[int, int]:
    """Return a picture's width and height."""
    if not isinstance(size, tuple | list) or len(size) != 2:
        raise TypeError(f"size must be (width, height) in pixels, not {size!r}")
    width, height = (checks.integer(side, "each side of size", 16, MAX_SIDE) for side in size)
    return width, height


def picture_path(path: StrPath) -> Path:
    """Return the path of a picture to write, or raise ValueError if its suffix names no format."""
    checked = checked_path(path)
    if checked.suffix.lower() not in SUFFIXES:
        raise ValueError(f"path must end in .png or .jpg, not {str(checked)!r}")
    return checked


def picture_of(
    surfaces: Sequence[Surface],
    size: tuple[int, int] | None = None,
    angle: Angle = DEFAULT_ANGLE,
    zoom: float = 1.0,
) -> Pixels:
    """Draw at least one surface so that it fills the picture. With no `size`, the picture takes its shape."""
    size = size or _fitting_size(surfaces, angle)
    return draw(surfaces, framing(surfaces, angle, size).zoomed(zoom), size)


def draw(surfaces: Sequence[Surface], camera: Camera, size: tuple[int, int]) -> Pixels:
    """Return RGB bytes of shape (height, width, 3), top row first. No vertex may lie behind the eye."""
    width, height = size
    samples = min(max(math.isqrt(_MAX_SAMPLES // (width * height)), 1), 3)
    shape = height * samples, width * samples
    opaque = np.zeros(shape, kernels.OPAQUE_SAMPLE)
    blends = any(surface.style.blended for surface in surfaces)
    blended = np.zeros(shape if blends else (0, 0), kernels.BLENDED_SAMPLE)
    matrix, to_light = _projection(camera, *shape), (TO_KEY_LIGHT @ camera.axes).astype(np.float32)
    for surface in sorted(surfaces, key=lambda surface: surface.style.blended):
        style = surface.style
        flags = (
            kernels.BLENDED * style.blended
            | kernels.TWO_SIDED * style.two_sided
            | kernels.CUT_OUT * style.cut_out
        )
        kernels.draw_triangles(
            opaque,
            blended,
            matrix,
            _triangles(surface),
            np.ascontiguousarray(surface.positions),
            np.ascontiguousarray(surface.uvs),
            np.ascontiguousarray(surface.colors),
            _light(surface, to_light),
            _WHITE if surface.image is None else np.ascontiguousarray(surface.image),
            _BLACK if surface.emission is None else np.ascontiguousarray(surface.emission),
            flags,
        )
    pixels = np.empty((height, width, 3), np.uint8)
    kernels.resolve(opaque, blended, np.array(BACKGROUND, np.uint8), pixels)
    return pixels


def png_of(pixels: Pixels) -> bytes:
    """The bytes of a PNG file."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return stream.getvalue()


def write_picture(path: Path, pixels: Pixels) -> None:
    """Write a file that `picture_path` has passed, wholly or not at all."""
    with replacing(path) as file:
        Image.fromarray(pixels).save(file, SUFFIXES[path.suffix.lower()], quality=92)


def model_png(model: Model) -> bytes | None:
    """A model's picture for a notebook. None, so that its text is shown, if it is empty or too detailed."""
    try:
        surfaces = surfaces_of_model(model, None)
    except TooManyFaces:
        return None
    return png_of(picture_of(surfaces)) if surfaces else None


def _fitting_size(surfaces: Sequence[Surface], angle: Angle) -> tuple[int, int]:
    extents = np.maximum(outline(surfaces, angle), 1e-3)
    sides = np.rint(extents * np.min(_DEFAULT_SIZE / extents))
    return max(int(sides[0]), _MIN_DEFAULT_SIDE), max(int(sides[1]), _MIN_DEFAULT_SIDE)


def _projection(camera: Camera, height: int, width: int) -> NDArray[np.float64]:
    right, forward, up = camera.axes
    focal = min(width, height) / 2 / camera.spread
    rows = np.array([width / 2 * forward + focal * right, height / 2 * forward - focal * up, forward])
    return np.ascontiguousarray(np.column_stack([rows, -rows @ camera.eye]))


def _triangles(surface: Surface) -> NDArray[np.uint32]:
    return quad_triangles(len(surface.positions) // 4) if surface.triangles is None else surface.triangles


def _light(surface: Surface, to_light: NDArray[np.float32]) -> NDArray[np.float32]:
    if surface.style.glow:
        return np.ones(len(surface.positions), np.float32)
    facing = np.maximum(surface.normals @ to_light, 0)
    return np.asarray((FILL_LIGHT + KEY_LIGHT * facing) * surface.brightness, np.float32)
