"""Turns a `Heightmap`'s source into its samples, in the way of each of its versions."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.image_reader import ImageSizeError, is_image, read_image
from voxelecs.errors import FormatError

_IMAGE_HEIGHT = 64.0
_MAX_SAMPLES = 2**26


class HeightSamples(NamedTuple):
    """Finite samples, indexed [x, y] with y upwards, and what multiplies them if the game does not say.

    `quantum` is the step to which the samples were rounded, or 0 if they are floats.
    """

    values: NDArray[np.float64]
    default_height: float
    quantum: float


def read_samples(source: Any, version: int) -> HeightSamples:
    """The samples of an array, a path or a Pillow image."""
    if not is_image(source):
        values = _checked(source, with_mask=version > 1)
        return HeightSamples(values, 1.0, float(np.asarray(source).dtype.kind in "iu"))
    if version == 1:
        return HeightSamples(_checked(_version_1_image(source)[::-1].T), _IMAGE_HEIGHT, 0.0)
    samples, cut_to_bytes = read_image(source, _check_size)
    if cut_to_bytes:
        raise FormatError(f"cannot read {source} to more than 8 of its bits; save it as PNG or as grey TIFF")
    mask, samples = checks.mask_of(samples), np.asarray(samples)
    has_range = samples.dtype in (np.uint8, np.uint16)
    white = np.iinfo(samples.dtype).max if has_range else 1
    if samples.shape[2] >= 3:
        values = _brightness(samples) / (1000 * white)
    else:
        values = samples[..., 0].astype(np.float64) / white
    if mask is not None:
        values = np.ma.MaskedArray(values, mask[..., 0])
    quantum = 1 / white if samples.dtype.kind in "iu" else 0.0
    is_elevation = samples.dtype.kind in "iu" and not has_range
    return HeightSamples(_checked(values[::-1].T), 1.0 if is_elevation else _IMAGE_HEIGHT, quantum)


def _brightness(rgb: NDArray[Any]) -> NDArray[np.float64]:
    """A thousand times the luma of ITU-R BT.601."""
    red, green, blue = (rgb[..., channel].astype(np.float64) for channel in range(3))
    return red * 299 + green * 587 + blue * 114


def _check_size(width: int, height: int) -> None:
    if width * height > _MAX_SAMPLES:
        raise ImageSizeError(f"source must have at most 2**26 pixels, not {width} by {height}")


def _checked(source: Any, with_mask: bool = True) -> NDArray[np.float64]:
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
    if with_mask and (mask := checks.mask_of(source)) is not None:
        if mask.all():
            raise ValueError("source must have a sample that is not masked or marked as no data")
        array = np.where(mask, array[~mask].min(), array)
    if not np.isfinite(array).all():
        raise ValueError("source must hold finite numbers")
    return array.astype(np.float64, copy=False)


def _version_1_image(source: Any) -> NDArray[np.float64]:
    """Brightness as Pillow alone gives it, faults included. Saves depend on this, so it must not change."""
    from PIL import Image

    if isinstance(source, Image.Image):
        _check_size(*source.size)
        if source.mode == "F":
            return np.asarray(source, np.float64)
        if source.mode.startswith("I"):
            return np.asarray(source, np.float64) / 65535
        return _brightness(np.asarray(source.convert("RGB"))) / 255_000
    with open(source, "rb") as file:
        try:
            return _version_1_image(Image.open(file))
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise FormatError(f"{os.fspath(source)} is not a readable image: {error}") from error
