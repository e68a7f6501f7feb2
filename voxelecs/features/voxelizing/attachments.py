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


def _open_image(data: bytes) -> Image.Image:
    """Read an image's header, if it is of a format that meshes use."""
    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        raise ValueError(f"a texture is not one of {', '.join(_FORMATS)}") from None
    except Image.DecompressionBombError as error:
        raise ValueError(f"a texture is too large: {error}") from None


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


class Attachments:
    """Reads what one mesh file names or holds. The limit is on the total, since items can repeat."""

    def __init__(self, mesh: Path) -> None:
        self._mesh, self._textures, self._bytes = mesh, Textures(), 0
        self._images: dict[str, NDArray[np.uint8] | None] = {}

    def read(self, name: str) -> bytes:
        """Return the contents of a file, by its name from the mesh's folder.

        Of an absolute path or a URL only the last part counts. It is from the artist's machine, or a network.
        """
        named, folder = PureWindowsPath(name.strip()), self._mesh.parent  # it takes both kinds of slash
        beside = folder / PureWindowsPath(named.name).name
        is_relative = not named.anchor and ":" not in name
        for path in (folder.joinpath(*named.parts), beside) if is_relative else (beside,):
            if path.is_file():
                self.count(path.stat().st_size)
                return path.read_bytes()
        raise FileNotFoundError(f"it names {name[:200]!r}, which is not beside it")

    def optional(self, name: str) -> bytes | None:
        """Return a texture or a file of materials, or log that it is missing. The shape is still of use."""
        try:
            return self.read(name)
        except OSError as error:
            self._report(error)
            return None

    def image(self, name: str) -> NDArray[np.uint8] | None:
        """Return the `pixels` of a file."""
        if name not in self._images:
            data = self.optional(name)
            self._images[name] = None if data is None else self.pixels(data)
        return self._images[name]

    def pixels(self, data: bytes) -> NDArray[np.uint8] | None:
        """Return RGBA with the bottom row first, or log that the image is of an unknown kind."""
        return self._textures.pixels(_open_image(data)) if self.is_image(data) else None

    def is_image(self, data: bytes) -> bool:
        """Say whether it is an image of a known kind, and log it if not."""
        try:
            _open_image(data)
        except (OSError, ValueError) as error:
            self._report(error)
            return False
        return True

    def count(self, size: int) -> None:
        """Raise ValueError if this many more bytes are too many."""
        self._bytes += size
        check_limit(self._bytes, MAX_FILE_BYTES, "its buffers and images have at least {} bytes")

    def _report(self, error: Exception) -> None:
        _log.warning("%s will lack some colours: %s", self._mesh, error)
