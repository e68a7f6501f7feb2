"""Reads a block's textures, however they are given, as RGBA bytes with the top row first."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.image_reader import ImageSizeError, is_image, read_image
from voxelecs.errors import FormatError

Pixels = NDArray[np.uint8]

MAX_SIDE = 4096

_PANDA3D_TYPES = {"unsigned_byte": "u1", "unsigned_short": "u2", "half_float": "f2", "float": "f4"}

# A later key overrides an earlier one.
_FACES_BY_KEY = {
    "all": (0, 1, 2, 3, 4, 5),
    "side": (0, 1, 2, 3),
    "top": (4,),
    "bottom": (5,),
    **{key: (face,) for face, key in enumerate(("+x", "-x", "+y", "-y", "+z", "-z"))},
}


def read_faces(texture: object, block: str) -> list[Pixels]:
    """The images of a block's six faces, from one source, three, six, or a mapping of them.

    Raises:
        TypeError: A source is of no known type.
        ValueError: A source cannot be read, or a face is left without one.
    """
    try:
        sources = _sources_by_face(texture)
        distinct = {id(source): source for source in sources}
        images = {key: _read(source) for key, source in distinct.items()}
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"texture of block {block!r}: {error}") from error.__cause__
    return [images[id(source)] for source in sources]


def mean_color(image: Pixels) -> NDArray[np.float64]:
    """The image's mean RGBA, from 0 to 1. Each pixel's colour is weighted by its alpha."""
    pixels = image.reshape(-1, 4) / 255
    alpha = pixels[:, 3]
    weights = alpha if alpha.any() else np.ones_like(alpha)
    return np.append(weights @ pixels[:, :3] / weights.sum(), alpha.mean())


def _sources_by_face(texture: object) -> list[object]:
    if isinstance(texture, Mapping):
        unknown = [key for key in texture if key not in _FACES_BY_KEY]
        if unknown:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(_FACES_BY_KEY)}")
        chosen = {f: texture[key] for key, faces in _FACES_BY_KEY.items() if key in texture for f in faces}
        if len(chosen) < 6:
            raise ValueError("every face needs an image: give top, side and bottom, or all")
        return [chosen[face] for face in range(6)]
    if not isinstance(texture, (tuple, list)):
        return [texture] * 6
    if len(texture) == 3:
        top, side, bottom = texture
        return [side, side, side, side, top, bottom]
    if len(texture) != 6:
        raise ValueError(f"give 3 images (top, side, bottom) or 6, not {len(texture)}")
    return list(texture)


def _read(source: Any) -> Pixels:
    if isinstance(source, np.ndarray):
        return _as_rgba(source)
    if is_image(source):
        return _from_image(source)
    if hasattr(source, "get_uncompressed_ram_image"):
        return _from_panda3d(source)
    raise TypeError(
        f"expected a path, a numpy array, a Panda3D Texture or a Pillow image, not {type(source).__name__}"
    )


def _from_image(source: Any) -> Pixels:
    name = os.fsdecode(source) if isinstance(source, str | os.PathLike) else "the image"
    try:
        samples = read_image(source, _check_size).samples
    except OSError as error:
        cause = str(error.strerror or error)
        if isinstance(error, FileNotFoundError) and not os.path.isabs(name):
            cause += f" (from {os.getcwd()}; to search Panda3D's model path, pass loader.load_texture(...))"
        raise ValueError(f"cannot read {name}: {cause}") from error
    except FormatError as error:
        raise ValueError(str(error)) from error
    except ImageSizeError as error:
        raise ValueError(f"cannot read {name}: {error}") from None
    return _as_rgba(_from_pillow_range(samples), name)


def _from_pillow_range(samples: NDArray[Any]) -> NDArray[Any]:
    """Rescales grey that can only have Pillow's range: floats up to 255, or 16 bits in wider integers."""
    if samples.shape[2] > 1 or samples.dtype in (np.uint8, np.uint16):
        return samples
    least, most = samples.min(), samples.max()
    if samples.dtype.kind == "f":  # a little above 1 is more likely to be an overshoot than nearly black
        return samples / 255 if least >= 0 and 2 <= most <= 255 else samples
    return samples.astype(np.uint16) if least >= 0 and 255 < most <= 65535 else samples


def _from_panda3d(texture: Any) -> Pixels:
    samples = _ram_image(texture)
    original = texture.get_orig_file_y_size(), texture.get_orig_file_x_size()
    # Panda3D scales a file to a power of two as it loads it, unless the game has said otherwise.
    if texture.has_fullpath() and all(original) and original != samples.shape[:2]:
        is_as_loaded = np.array_equal(samples, _read_again(texture, texture.get_auto_texture_scale()))
        if is_as_loaded:  # else the game has drawn on it
            samples = _read_again(texture, 0)  # ATS_none
    return _as_rgba(samples[..., [2, 1, 0, 3][: samples.shape[2]]] if samples.shape[2] >= 3 else samples)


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


def _as_rgba(array: NDArray[Any], name: str = "an array") -> Pixels:
    if array.ndim not in (2, 3) or not 1 <= np.atleast_3d(array).shape[2] <= 4:
        raise ValueError(f"an array must be (height, width) or (height, width, 1 to 4), not {array.shape}")
    _check_size(array.shape[1], array.shape[0])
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


def _check_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise ImageSizeError(f"an image must be 1 to {MAX_SIDE} pixels a side, not {width} x {height}")
