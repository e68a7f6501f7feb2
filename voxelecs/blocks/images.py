"""Reads a block's textures, however they are given, as RGBA bytes with the top row first."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

MAX_SIDE = 4096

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
    if isinstance(source, (str, os.PathLike)):
        return _from_file(os.fspath(source))
    if hasattr(source, "get_uncompressed_ram_image"):
        return _from_panda3d(source)
    if hasattr(source, "getbands"):
        return _from_pillow(source)
    raise TypeError(
        f"expected a path, a numpy array, a Panda3D Texture or a Pillow image, not {type(source).__name__}"
    )


def _from_file(path: str) -> Pixels:
    from PIL import Image  # imported late: the stock blocks read no file

    try:
        with Image.open(path) as image:
            return _from_pillow(image)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = str(getattr(error, "strerror", None) or error)
        if isinstance(error, FileNotFoundError) and not os.path.isabs(path):
            cause += f" (from {os.getcwd()}; to search Panda3D's model path, pass loader.load_texture(...))"
        raise ValueError(f"cannot read {path}: {cause}") from error


def _from_pillow(image: Any) -> Pixels:
    _check_size(*image.size)
    if not image.mode.startswith("I"):
        return _as_rgba(np.asarray(image.convert("RGBA")))
    # Pillow's own conversion clips 16-bit grey to white instead of scaling it.
    grey = np.asarray(image).astype(np.uint16)
    alpha = np.where(grey == image.info.get("transparency", -1), 0, 65535).astype(np.uint16)
    return _as_rgba(np.dstack([grey, alpha]))


def _from_panda3d(texture: Any) -> Pixels:
    data = bytes(texture.get_uncompressed_ram_image())
    dtype = {1: np.uint8, 2: np.uint16, 4: np.float32}[texture.get_component_width()]
    shape = (texture.get_y_size(), texture.get_x_size(), texture.get_num_components())
    if not data or len(data) != np.prod(shape) * texture.get_component_width():
        raise ValueError(f"Texture {texture.get_name()!r} holds no single 2-D image in memory")
    pixels = np.frombuffer(data, dtype).reshape(shape)[::-1]  # Panda3D keeps BGRA, bottom row first
    return _as_rgba(pixels[..., [2, 1, 0, 3][: shape[2]]] if shape[2] >= 3 else pixels)


def _as_rgba(array: NDArray[Any]) -> Pixels:
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4:
        raise ValueError(f"an array must be (height, width) or (height, width, 1 to 4), not {array.shape}")
    _check_size(array.shape[1], array.shape[0])
    channels = array.shape[2]
    rgba = np.full((*array.shape[:2], 4), 255, np.uint8)
    values = _as_bytes(array)
    rgba[..., :3] = values[..., : 3 if channels >= 3 else 1]
    if channels % 2 == 0:
        rgba[..., 3] = values[..., -1]
    rgba.flags.writeable = False
    return rgba


def _as_bytes(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype == np.uint16:
        return np.asarray(array >> 8)
    if array.dtype.kind not in "fbiu":
        raise TypeError(f"an array must hold real numbers, not {array.dtype}")
    top = 255 if array.dtype.kind in "iu" else 1
    if not (array.min() >= 0 and array.max() <= top):
        raise ValueError(f"an array of {array.dtype} must lie from 0 to {top}")
    return array if top == 255 else np.asarray(np.rint(array * 255.0))


def _check_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise ValueError(f"an image must be 1 to {MAX_SIDE} pixels a side, not {width} x {height}")
