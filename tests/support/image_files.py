"""Writes image files that Pillow cannot."""

import struct
import zlib

import numpy as np
import tifffile
from PIL import Image

ORIENTATION, NO_DATA = 274, 42113


def png_chunk(kind, data, checksum=None):
    checksum = zlib.crc32(kind + data) if checksum is None else checksum
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", checksum)


def write_deep_png(path, samples, before=b"", after=b""):
    """A 16-bit PNG of `[row, column, channel]`, with other chunks before and after its pixels."""
    height, width, channels = samples.shape
    header = struct.pack(">IIBBBBB", width, height, 16, (0, 4, 2, 6)[channels - 1], 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples))
    chunks = png_chunk(b"IHDR", header), before, png_chunk(b"IDAT", pixels), after, png_chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    return path


def write_tiff(path, samples, orientation=1, no_data=None, **options):
    tags = [(ORIENTATION, "H", 1, orientation, True)]
    tags += [] if no_data is None else [(NO_DATA, "s", 0, no_data, True)]
    options.setdefault("photometric", "minisblack" if samples.ndim == 2 else "rgb")
    tifffile.imwrite(path, samples, extratags=tags, **options)
    return path


def exif(orientation):
    block = Image.Exif()
    block[ORIENTATION] = orientation
    return block


def height_sources(folder):
    """By name, the arguments of a `Heightmap`. Version 1 reads the first three rightly, and no other."""
    ramp = np.arange(48).reshape(6, 8) ** 2 % 61
    Image.fromarray((ramp * 4).astype(np.uint8)).save(folder / "grey.png")
    Image.fromarray((ramp * 4).astype(np.uint8)).save(folder / "turned.png", exif=exif(6))
    color = np.dstack([ramp * 1000, ramp * 900, ramp * 777])
    return {
        "array": (ramp, {}),
        "grey": (folder / "grey.png", {}),
        "float": (write_tiff(folder / "float.tif", (ramp / 64).astype("f4")), {}),
        "turned": (folder / "turned.png", {}),
        "16-bit colour": (write_deep_png(folder / "color.png", color), {"height": 1000}),
        "metres": (write_tiff(folder / "metres.tif", ramp.astype("i4")), {"height": 1}),
        "16 bits in 32": (write_tiff(folder / "wide.tif", ramp.astype("i4") * 1000), {"height": 50}),
        "no data": (write_tiff(folder / "holes.tif", (ramp / 64).astype("f4"), no_data="0"), {}),
        "masked": (np.ma.masked_greater(ramp, 40), {}),
    }
