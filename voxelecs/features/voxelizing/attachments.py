"""The files and images that a mesh file names."""

from __future__ import annotations

import io
import logging
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from voxelecs.features.voxelizing.limits import MAX_FILE_BYTES, MAX_TEXELS, check_limit

_log = logging.getLogger("voxelecs")

# Of Pillow's other formats, EPS is drawn by running a program.
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "DDS", "PPM", "TGA")


def read_beside(mesh: Path, name: str) -> bytes:
    """Return the contents of a file, by its name from the mesh's folder.

    Of an absolute path or a URL only the last part counts. It is from the artist's machine, or on a network.
    """
    named = PureWindowsPath(name.strip())  # which takes both kinds of slash
    beside = mesh.parent / PureWindowsPath(named.name).name
    is_relative = not named.anchor and ":" not in name
    for path in (mesh.parent.joinpath(*named.parts), beside) if is_relative else (beside,):
        if path.is_file():
            check_limit(path.stat().st_size, MAX_FILE_BYTES, "a file that it names has {} bytes")
            return path.read_bytes()
    raise FileNotFoundError(f"it names {name[:200]!r}, which is not beside it")


def open_image(data: bytes) -> Image.Image:
    """Read an image's header, if it is of a format that meshes use."""
    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        raise ValueError(f"a texture is not one of {', '.join(_FORMATS)}") from None
    except Image.DecompressionBombError as error:
        raise ValueError(f"a texture is too large: {error}") from None


def report_missing(mesh: Path, error: Exception) -> None:
    """Log that a texture or a file of materials is left out. The shape is still worth having."""
    _log.warning("%s will lack some colours: %s", mesh, error)


class Textures:
    """Decodes each of a mesh's images once, within the limit on their total size."""

    def __init__(self) -> None:
        self._decoded: dict[int, tuple[Image.Image, NDArray[np.uint8]]] = {}
        self._texels = 0

    def pixels(self, image: Image.Image) -> NDArray[np.uint8]:
        """Return RGBA with the bottom row first."""
        if id(image) not in self._decoded:
            self._texels += image.width * image.height
            check_limit(self._texels, MAX_TEXELS, "the mesh's textures have at least {} texels")
            # Pillow would clip 16-bit grey, and not scale it.
            shallow = Image.fromarray(np.uint8(np.asarray(image) >> 8)) if image.mode[0] == "I" else image
            self._decoded[id(image)] = image, np.asarray(shallow.convert("RGBA"))[::-1]
        return self._decoded[id(image)][1]
