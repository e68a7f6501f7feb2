"""Reads an image file or a Pillow image as its samples, upright. Textures and heightmaps both use it.

Pillow reads most formats. It cuts 16-bit colour to 8 bits, rejects a PNG for a wrong checksum on any chunk,
and garbles compressed big-endian TIFFs of floats or signed integers. So libpng, through imagecodecs, reads
PNGs, and tifffile reads TIFFs of anything but bytes. Each is imported only for a file of its format.
"""

from __future__ import annotations

import contextlib
import io
import os
import struct
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.errors import FormatError

Samples = NDArray[Any]
SizeCheck = Callable[[int, int], None]

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_CHUNKS_READ = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"eXIf")
_PNG_COLOR_TYPE = 25  # its place in the file; 3 means a palette
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ORIENTATION_TAG, _NO_DATA_TAG = 274, 42113
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")  # in other formats, several images are pages


class ImageSizeError(ValueError):
    """What a `SizeCheck` raises."""


class Picture(NamedTuple):
    """A decoded image.

    Attributes:
        samples: ``[row, column, channel]``, top row first: grey or RGB, then alpha if there is any. uint8 and
            uint16 span their type's range; other types hold the numbers that were stored. It is a masked
            array if the file marks samples as missing.
        cut_to_bytes: Whether the file has more bits than could be read.
    """

    samples: Samples
    cut_to_bytes: bool = False


def is_image(source: object) -> bool:
    """Whether `read_image` takes it."""
    return isinstance(source, str | os.PathLike) or hasattr(source, "getbands")


def file_or_image(source: Any) -> Any:
    """The path of a PNG or TIFF that Pillow has opened and not yet decoded; any other source as it is."""
    is_unread = getattr(source, "format", None) in ("PNG", "TIFF") and source.tile and not source.tell()
    return source.filename if is_unread and os.path.isfile(source.filename) else source


def read_image(source: Any, check_size: SizeCheck) -> Picture:
    """Reads a path or a Pillow image. `check_size(width, height)` may refuse it before it is decoded.

    Raises:
        OSError: The file cannot be opened.
        FormatError: It is no image, is damaged, or holds what cannot be read exactly.
        ImageSizeError: `check_size` refuses it.
    """
    source = file_or_image(source)
    data = None
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            data = file.read()
    try:
        if data is None:
            return Picture(_from_pillow(source, check_size))
        if data.startswith(_PNG_SIGNATURE):
            return _read_png(data, check_size)
        if data.startswith(_TIFF_SIGNATURES):
            return _read_tiff(data, check_size)
        return _read_other(data, check_size)
    except ImageSizeError:
        raise
    except Exception as error:  # on a damaged file, the decoders raise almost any type
        name = "the image" if data is None else os.fsdecode(source)
        raise FormatError(f"cannot read {name}: {str(error) or type(error).__name__}") from error


def read_frames(source: Any, check_size: SizeCheck, max_frames: int) -> list[tuple[Samples, float]]:
    """Each frame of an animated path or Pillow image as RGBA, with its seconds. A still image has none.

    It raises what `read_image` does.
    """
    from PIL import Image

    name, image = "the image", source
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            name, data = os.fsdecode(source), file.read()
        try:
            image = Image.open(io.BytesIO(data))
        except Exception:  # `read_image` reads more still images than Pillow, and explains the rest
            return []
    try:
        if image.format not in _ANIMATED_FORMATS or getattr(image, "n_frames", 1) == 1:
            return []
        return _frames_of(image, check_size, max_frames)
    except ImageSizeError:
        raise
    except Exception as error:
        raise FormatError(f"cannot read {name}: {str(error) or type(error).__name__}") from error


def _frames_of(image: Any, check_size: SizeCheck, max_frames: int) -> list[tuple[Samples, float]]:
    first = int(getattr(image, "default_image", False))  # an APNG's picture for viewers that cannot play it
    if image.n_frames - first > max_frames:
        raise ImageSizeError(f"it has {image.n_frames - first} frames, and the limit is {max_frames}")
    frames, position = [], image.tell()
    for index in range(first, image.n_frames):
        image.seek(index)
        samples = _from_pillow(image, check_size)
        milliseconds = image.info.get("duration") or 0
        frames.append((samples, milliseconds / 1000 if milliseconds > 10 else 0.1))  # as browsers play them
    image.seek(position)
    return frames


def _read_png(data: bytes, check_size: SizeCheck) -> Picture:
    from imagecodecs import png_decode

    # Chunks that decide no pixel are left out, so that a faulty colour profile is not even warned of.
    kept: list[bytes | memoryview] = [_PNG_SIGNATURE]
    start, orientation, colors = len(_PNG_SIGNATURE), 1, 0
    while start + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, start)
        chunk = memoryview(data)[start : start + length + 12]
        start += length + 12
        if kind == b"IEND":
            break
        if kind not in _PNG_CHUNKS_READ:
            continue
        if start > len(data):
            raise ValueError("the file is truncated")
        if zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:], "big"):
            raise ValueError(f"its {kind.decode()} chunk has a wrong checksum")
        if kind == b"IHDR":
            check_size(*struct.unpack_from(">II", chunk, 8))
        if kind == b"PLTE" and data[_PNG_COLOR_TYPE] == 3:
            colors = length // 3
        if kind == b"eXIf":
            orientation = _exif_orientation(bytes(chunk[8:-4]))
        elif kind == b"tRNS" and 0 < colors < length:  # libpng would drop all of it
            kept.append(_png_chunk(kind, bytes(chunk[8 : 8 + colors])))
        else:
            kept.append(chunk)
    return Picture(_upright(png_decode(b"".join([*kept, _png_chunk(b"IEND", b"")])), orientation))


def _png_chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def _read_tiff(data: bytes, check_size: SizeCheck) -> Picture:
    from tifffile import PHOTOMETRIC, TiffFile

    with TiffFile(io.BytesIO(data)) as file:
        if not file.pages:
            raise ValueError("it holds no image")
        page = file.pages.first
        check_size(page.imagewidth, page.imagelength)
        is_deep = page.dtype not in (np.uint8, np.bool_) and not isinstance(page.bitspersample, tuple)
        if is_deep and page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB):
            if np.add(page.dataoffsets, page.databytecounts).max() > len(data):
                raise ValueError("the file is truncated")
            samples = _upright(_tiff_samples(page), page.tags.valueof(_ORIENTATION_TAG, 1))
        else:  # tifffile leaves palettes, CMYK and the like unconverted
            samples = _read_other(data, check_size).samples
        no_data = page.tags.valueof(_NO_DATA_TAG)
    if no_data is not None:
        samples = _mask_no_data(samples, no_data)
    return Picture(samples, is_deep and samples.dtype == np.uint8)


def _tiff_samples(page: Any) -> Samples:
    from tifffile import EXTRASAMPLE, PHOTOMETRIC

    colors = 3 if page.photometric == PHOTOMETRIC.RGB else 1
    extra = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED
    has_alpha = extra != EXTRASAMPLE.UNSPECIFIED or (page.samplesperpixel == 4 and not page.extrasamples)
    if colors == 1 and page.samplesperpixel > 1 + has_alpha:
        raise ValueError(f"it has {page.samplesperpixel} bands that are not colours; save one alone")
    if page.dtype is None or page.dtype.kind not in "iuf" or page.imagedepth != 1:
        raise ValueError("it is not a flat image of real numbers")
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # [plane, row, column, channel]
    samples: Samples = np.concatenate(planes, axis=2)[..., : colors + has_alpha]
    is_short = samples.dtype == np.uint16
    if is_short and page.bitspersample < 16:
        samples = np.rint(samples * (65535 / (2**page.bitspersample - 1))).astype(np.uint16)
    if page.photometric == PHOTOMETRIC.MINISWHITE and is_short:
        samples[..., 0] ^= 65535
    if extra == EXTRASAMPLE.ASSOCALPHA:
        top, alpha = 65535 if is_short else 1, samples[..., -1:]
        straight = np.minimum(samples[..., :-1] / np.where(alpha > 0, alpha, top) * top, top)
        samples[..., :-1] = np.rint(straight) if is_short else straight
    return samples


def _mask_no_data(samples: Samples, text: str) -> Samples:
    """Masks the pixels that hold a GeoTIFF's no-data value, which the file gives as text."""
    value, colors = float(text.replace(",", ".")), samples[..., : 3 if samples.shape[2] >= 3 else 1]
    if samples.dtype.kind == "f" and np.isfinite(value):
        limit = float(np.finfo(samples.dtype).max)
        value = min(max(value, -limit), limit)  # the text of the least float32 is often rounded beyond it
    missing = (np.isnan(colors) if np.isnan(value) else colors == value).all(axis=2, keepdims=True)
    return np.ma.MaskedArray(samples, np.broadcast_to(missing, samples.shape))


def _read_other(data: bytes, check_size: SizeCheck) -> Picture:
    from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise ValueError("it is not an image of a known format") from None
    with image:
        is_deep = _has_deep_samples(image, data)
        samples = _from_pillow(image, check_size)
    return Picture(samples, is_deep and samples.dtype == np.uint8)


def _has_deep_samples(image: Any, data: bytes) -> bool:
    """Whether the header of a lossless format gives more than 8 bits a sample. Pillow does not say."""
    if image.format == "PPM":
        arguments = image.tile[0][3]
        return image.mode == "RGB" and isinstance(arguments, tuple) and arguments[-1] > 255
    if image.format == "SGI":
        return data[3] > 1
    return bool(image.format == "JPEG2000" and data[data.index(b"\xff\x4f\xff\x51") + 42] & 127 > 7)


def _from_pillow(image: Any, check_size: SizeCheck) -> Samples:
    check_size(*image.size)
    if image.mode == "F" or (image.mode == "I" and "compression" in image.info):  # only TIFFs have that key
        samples = np.asarray(image)
    elif image.mode.startswith("I"):  # Pillow keeps some 16-bit files, and their copies, in 32 bits
        grey = np.asarray(image)
        if grey.min() < 0 or grey.max() > 65535:
            raise ValueError("mode I is read as 16 bits, from 0 to 65535; pass other numbers as an array")
        alpha = np.where(grey == image.info.get("transparency", -1), 0, 65535)
        samples = np.dstack([grey, alpha]).astype(np.uint16)
    else:
        samples = np.asarray(image.convert("RGBA"))
    # Asked after decoding, since Pillow turns a TIFF itself and then drops the tag.
    orientation = 1
    with contextlib.suppress(SyntaxError, ValueError, struct.error):
        orientation = image.getexif().get(_ORIENTATION_TAG, 1)
    return _upright(samples, orientation)


def _exif_orientation(block: bytes) -> int:
    """The orientation in an EXIF block. Viewers ignore a block that they cannot parse, and so does this."""
    from PIL import Image

    exif = Image.Exif()
    with contextlib.suppress(SyntaxError, ValueError, struct.error):
        exif.load(block)
    orientation: int = exif.get(_ORIENTATION_TAG, 1)
    return orientation


def _upright(samples: Samples, orientation: int) -> Samples:
    """Applies an EXIF orientation, from 1 to 8, and gives grey its channel axis."""
    samples = np.atleast_3d(samples)
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    return samples[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
