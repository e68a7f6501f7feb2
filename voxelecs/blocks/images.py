"""Reads a block's textures, however they are given, as RGBA bytes with the top row first."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.image_reader import ImageSizeError, SizeCheck, is_image, read_frames, read_image
from voxelecs.errors import FormatError

Pixels = NDArray[np.uint8]

MAX_SIDE = 4096
ALPHA_CUTOFF = 0.45  # a cut-out pixel with less is not drawn

_CLEAR_ALPHA = 7  # of 255; soft erasers and lossy formats leave a little
_MEAN_PIXELS = 2**20  # averaged at a time, since each takes 32 bytes as floats
_PANDA3D_TYPES = {"unsigned_byte": "u1", "unsigned_short": "u2", "half_float": "f2", "float": "f4"}


def read_pixels(source: Any, max_height: int = MAX_SIDE) -> Pixels:
    """One image, read-only.

    Raises:
        TypeError: The source is of no known type.
        ValueError: It cannot be read.
    """
    check_size = partial(_check_size, max_height=max_height)
    if isinstance(source, np.ndarray):
        return _as_rgba(source, check_size)
    if is_image(source):
        with _reading(source) as name:
            samples = read_image(source, check_size).samples
        return _as_rgba(_from_pillow_range(samples), check_size, name)
    if hasattr(source, "get_uncompressed_ram_image"):
        return _as_rgba(_from_panda3d(source), check_size)
    raise TypeError(
        f"expected a path, a numpy array, a Panda3D Texture or a Pillow image, not {type(source).__name__}"
    )


def read_animated(source: object, max_frames: int) -> list[tuple[Pixels, float]]:
    """The frames of an animated file or Pillow image, each with its seconds; none for any other source.

    Raises:
        ValueError: It cannot be read.
    """
    if not is_image(source):
        return []
    with _reading(source) as name:
        frames = read_frames(source, _check_size, max_frames)
    return [(_as_rgba(samples, _check_size, name), seconds) for samples, seconds in frames]


def with_hidden_colors_filled(image: Pixels) -> Pixels:
    """Gives clear pixels the mean colour. Filtering would mix their own, often black, into every edge."""
    clear = image[..., 3] <= _CLEAR_ALPHA
    if not clear.any():
        return image
    image = image.copy()
    image[clear, :3] = np.rint(mean_color(image)[:3] * 255)
    return image


def picture_span(image: Pixels) -> int:
    """How many voxels of smooth ground a picture covers: 1 up to 16 pixels a side, 2 up to 32, and else 4."""
    side = max(image.shape[:2])
    return 1 if side <= 16 else 2 if side <= 32 else 4


def mean_color(image: NDArray[Any]) -> NDArray[np.float64]:
    """The image's mean RGBA, from 0 to 1. Each pixel's colour is weighted by its alpha."""
    pixels = image.reshape(-1, 4)
    if len(pixels) > _MEAN_PIXELS:
        parts = np.array_split(pixels, -(-len(pixels) // _MEAN_PIXELS))
        means, sizes = np.array([mean_color(part) for part in parts]), np.array([len(part) for part in parts])
        shares = means[:, 3] * sizes if means[:, 3].any() else sizes
        return np.append(shares @ means[:, :3] / shares.sum(), means[:, 3] @ sizes / len(pixels))
    pixels = pixels / 255
    alpha = pixels[:, 3]
    weights = alpha if alpha.any() else np.ones_like(alpha)
    return np.append(weights @ pixels[:, :3] / weights.sum(), alpha.mean())


@contextlib.contextmanager
def _reading(source: Any) -> Iterator[str]:
    """Gives the source's name, and turns the image reader's errors into a `ValueError` that has it."""
    name = os.fsdecode(source) if isinstance(source, str | os.PathLike) else "the image"
    try:
        yield name
    except OSError as error:
        cause = str(error.strerror or error)
        if isinstance(error, FileNotFoundError) and not os.path.isabs(name):
            cause += f" (from {os.getcwd()}; to search Panda3D's model path, pass loader.load_texture(...))"
        raise ValueError(f"cannot read {name}: {cause}") from error
    except FormatError as error:
        raise ValueError(str(error)) from error
    except ImageSizeError as error:
        raise ValueError(f"cannot read {name}: {error}") from None


def _from_pillow_range(samples: NDArray[Any]) -> NDArray[Any]:
    """Rescales grey that can only have Pillow's range: floats up to 255, or 16 bits in wider integers."""
    if samples.shape[2] > 1 or samples.dtype in (np.uint8, np.uint16):
        return samples
    least, most = samples.min(), samples.max()
    if samples.dtype.kind == "f":  # a little above 1 is more likely to be an overshoot than nearly black
        return samples / 255 if least >= 0 and 2 <= most <= 255 else samples
    return samples.astype(np.uint16) if least >= 0 and 255 < most <= 65535 else samples


def _from_panda3d(texture: Any) -> NDArray[Any]:
    samples = _ram_image(texture)
    original = texture.get_orig_file_y_size(), texture.get_orig_file_x_size()
    # Panda3D scales a file to a power of two as it loads it, unless the game has said otherwise.
    if texture.has_fullpath() and all(original) and original != samples.shape[:2]:
        is_as_loaded = np.array_equal(samples, _read_again(texture, texture.get_auto_texture_scale()))
        if is_as_loaded:  # else the game has drawn on it
            samples = _read_again(texture, 0)  # ATS_none
    return samples[..., [2, 1, 0, 3][: samples.shape[2]]] if samples.shape[2] >= 3 else samples


def _read_again(texture: Any, scaling: int) -> NDArray[Any]:
    """The samples of a texture's file, which Panda3D finds through its virtual file system."""
    twin = texture.make_copy()
    twin.set_auto_texture_scale(scaling)
    if not twin.reload():
        raise ValueError(
            f"Panda3D has rescaled Texture {texture.get_name()!r}, and cannot read {texture.get_fullpath()} "
            "again for the original; set textures-power-2 to none before loading it"
        )
    return _ram_image(twin)


def _ram_image(texture: Any) -> NDArray[Any]:
    """A texture's grey or BGR samples and alpha, top row first, without padding."""
    data = bytes(texture.get_uncompressed_ram_image())
    component = texture.format_component_type(texture.get_component_type())
    if component not in _PANDA3D_TYPES:
        raise ValueError(f"Texture {texture.get_name()!r} holds {component}, which is no kind of colour")
    height, width = texture.get_y_size(), texture.get_x_size()
    shape = height, width, texture.get_num_components()
    if not data or len(data) != np.prod(shape) * texture.get_component_width():
        raise ValueError(f"Texture {texture.get_name()!r} holds no single 2-D image in memory")
    samples = np.frombuffer(data, _PANDA3D_TYPES[component]).reshape(shape)
    return samples[: height - texture.get_pad_y_size(), : width - texture.get_pad_x_size()][::-1]


def _as_rgba(array: NDArray[Any], check_size: SizeCheck, name: str = "an array") -> Pixels:
    if array.ndim not in (2, 3) or not 1 <= np.atleast_3d(array).shape[2] <= 4:
        raise ValueError(f"an array must be (height, width) or (height, width, 1 to 4), not {array.shape}")
    check_size(array.shape[1], array.shape[0])
    if array.dtype.kind not in "fbiu":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    values = _as_bytes(np.atleast_3d(np.asarray(np.ma.filled(array, 0))), name)
    channels = values.shape[2]
    rgba = np.full((*array.shape[:2], 4), 255, np.uint8)
    rgba[..., :3] = values[..., : 3 if channels >= 3 else 1]
    if channels % 2 == 0:
        rgba[..., 3] = values[..., -1]
    if (mask := checks.mask_of(array)) is not None:
        rgba[np.atleast_3d(mask).any(axis=2), 3] = 0
    rgba.flags.writeable = False
    return rgba


def _as_bytes(array: NDArray[Any], name: str) -> NDArray[Any]:
    if array.dtype.type is np.uint16:  # in either byte order
        return np.asarray(array >> 8)
    top = 255 if array.dtype.kind in "iu" else 1
    least, most = array.min(), array.max()
    if not (least >= 0 and most <= top):
        raise ValueError(f"{name} of {array.dtype.name} must lie from 0 to {top}, not from {least} to {most}")
    return array if top == 255 else np.asarray(np.rint(array * np.float32(255)))


def _check_size(width: int, height: int, max_height: int = MAX_SIDE) -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= max_height):
        limit = "a side" if max_height == MAX_SIDE else f"wide and 1 to {max_height} high"
        raise ImageSizeError(f"an image must be 1 to {MAX_SIDE} pixels {limit}, not {width} x {height}")
