"""Writes as bytes, for records and saves. docs/save-format.md specifies the layout."""

from __future__ import annotations

import json
import math
import re
import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import COORDINATE_LIMIT, VOLUME_LIMIT
from voxelecs.errors import FormatError
from voxelecs.storage.boxes import shape_of
from voxelecs.voxels.edits.writes import BoxWrite, DataWrite, DensityWrite, Magnitudes, PointWrite, Write

TEXT_LIMIT = 2**20  # of one JSON value that a game stores
# The deepest nesting of JSON. Python's own limit depends on its version and on the stack, so it could
# write a value that it later fails to read.
DEPTH_LIMIT = 100

_HAS_ARRAY, _HAS_MASK = 1, 2  # the tags of a box are 0 to 3
_POINTS, _DATA = 4, 5
_DENSITY = 8  # added to the tag of a box with an array
CHUNK_DENSITY = 6  # no write: it marks that part of a saved chunk
_LARGEST_MAGNITUDE = 127
# A server reads and writes hundreds of tiny edits a second, and its tick would wait for the GIL after each.
_STORED, _MAX_STORED = b"\x78\x01\x01", 128  # zlib's header and that of a last, stored block; bytes
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_DEPTH_STEPS = bytes(1 if byte in b"[{" else 255 if byte in b"]}" else 0 for byte in range(256))  # as int8


def encode_write(write: Write) -> bytes:
    """One write, not compressed."""
    if isinstance(write, DataWrite):
        text = (write.text or "").encode()
        return struct.pack("<B3iI", _DATA, *write.voxel, len(text)) + text
    if isinstance(write, PointWrite):
        steps = np.diff(write.positions, axis=0, prepend=0)  # small steps compress well
        head = struct.pack("<BI", _POINTS, len(steps))
        return head + steps.T.astype("<i4").tobytes() + write.values.astype("<u2").tobytes()
    lo, hi, values, mask = write
    tag, tail = (0, b"") if mask is None else (_HAS_MASK, np.packbits(mask).tobytes())
    if isinstance(write, DensityWrite):
        return struct.pack("<B6i", tag | _HAS_ARRAY | _DENSITY, *lo, *hi) + write.values.tobytes() + tail
    if isinstance(values, int):
        return struct.pack("<B6iH", tag, *lo, *hi, values) + tail
    return struct.pack("<B6i", tag | _HAS_ARRAY, *lo, *hi) + np.asarray(values, "<u2").tobytes() + tail


def decode_writes(reader: Reader, most: int | None = None) -> list[Write]:
    """Read writes to the end.

    Raises:
        FormatError: If the bytes are not writes within the world's limits, or are more than `most`.
    """
    writes: list[Write] = []
    while reader.left:
        if len(writes) == most:
            raise FormatError(f"the data holds more than the limit of {most:,} writes")
        (tag,) = reader.fields("<B")
        if tag == _DATA:
            writes.append(_data(reader))
        elif tag == _POINTS:
            writes.append(_points(reader))
        elif tag & ~_HAS_MASK in (0, _HAS_ARRAY, _HAS_ARRAY | _DENSITY):
            writes.append(_box(reader, tag))
        else:
            raise FormatError(f"unknown kind of write {tag}")
    return writes


def canonical_json(value: object) -> str:
    """A JSON value as compact ASCII. Raises `TypeError`, `ValueError` or `RecursionError` if it is none."""
    text = json.dumps(value, allow_nan=False, separators=(",", ":"), default=_plain)
    _check_depth(text)
    return text


def _plain(value: Any) -> Any:
    """numpy's numbers and arrays, and Panda3D's vectors, as JSON's."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return value.astype(np.float64).tolist() if value.dtype.kind == "f" else value.tolist()
    if hasattr(value, "get_num_components") and hasattr(value, "get_cell"):
        return list(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def parse_json(text: str) -> Any:
    """The value of JSON text from a file or another untrusted source, or `FormatError`."""
    try:
        _check_depth(text)
        return _decode_json(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"the data holds text that is not JSON ({error})") from None


def deflate(plain: bytes, level: int = zlib.Z_DEFAULT_COMPRESSION) -> bytes:
    """A zlib stream. A few bytes go in one stored block, which takes no call that releases the GIL."""
    if len(plain) > _MAX_STORED:
        return zlib.compress(plain, level)
    return (
        _STORED + struct.pack("<Hh", len(plain), ~len(plain)) + plain + zlib.adler32(plain).to_bytes(4, "big")
    )


def inflate(data: bytes, limit: int) -> bytes:
    """Decompress a whole zlib stream of at most `limit` bytes, or raise `FormatError`."""
    if (
        data.startswith(_STORED)
        and len(plain := data[7:-4]) <= min(limit, _MAX_STORED)
        and deflate(plain) == data
    ):
        return plain
    stream = zlib.decompressobj()
    try:
        plain = stream.decompress(data, limit + 1)
    except zlib.error as error:
        raise FormatError(f"the compressed data is damaged ({error})") from None
    if len(plain) > limit:
        raise FormatError(f"the data unpacks to more than the limit of {limit:,} bytes")
    if not stream.eof or stream.unused_data:
        raise FormatError("the compressed data is cut short, or has bytes after its end")
    return plain


class Reader:
    """Takes values off the front of a byte string, and raises `FormatError` when it runs out.

    `max_json` bounds the bytes of all its JSON, which is much the slowest part to read.
    """

    def __init__(self, data: bytes, max_json: int | None = None) -> None:
        self._view, self._max_json, self._json_bytes = memoryview(data), max_json, 0

    @property
    def left(self) -> int:
        return len(self._view)

    def take(self, length: int) -> memoryview:
        if length > len(self._view):
            raise FormatError(f"the data is cut short: {length:,} bytes wanted, {len(self._view):,} left")
        part, self._view = self._view[:length], self._view[length:]
        return part

    def fields(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def array(self, dtype: str, count: int) -> NDArray[Any]:
        return np.frombuffer(self.take(count * np.dtype(dtype).itemsize), dtype)

    def magnitudes(self, count: int) -> Magnitudes:
        values = self.array("u1", count)
        if values.max(initial=0) > _LARGEST_MAGNITUDE:
            raise FormatError("a density is out of range")
        return values.copy()

    def skips(self, tag: int) -> bool:
        """Whether the next byte is this one, which is then taken."""
        return bool(self._view) and self._view[0] == tag and bool(self.take(1))

    def json(self, length: int) -> Any:
        self._json_bytes += length
        if self._max_json is not None and self._json_bytes > self._max_json:
            raise FormatError(
                f"its voxel data and names take more than the limit of {self._max_json:,} bytes"
            )
        try:
            return parse_json(str(self.take(length), "utf-8"))
        except UnicodeDecodeError:
            raise FormatError("the data holds text that is not UTF-8") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text:.20} is not a finite number")
    return number


_decode_json = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode


def _check_depth(text: str) -> None:
    if text.count("[") + text.count("{") <= DEPTH_LIMIT:
        return
    outside_strings = "".join(_ESCAPE.sub("", text).split('"')[::2]).encode("ascii", "ignore")
    steps = np.frombuffer(outside_strings.translate(_DEPTH_STEPS), np.int8)
    if steps.cumsum(dtype=np.int32).max(initial=0) > DEPTH_LIMIT:
        raise ValueError(f"it is nested more than {DEPTH_LIMIT} deep")


def _check_coordinates(least: int, most: int) -> None:
    if least < -COORDINATE_LIMIT or most > COORDINATE_LIMIT:
        raise FormatError("a write lies beyond ±2**30")


def _data(reader: Reader) -> DataWrite:
    x, y, z, length = reader.fields("<3iI")
    _check_coordinates(min(x, y, z), max(x, y, z))
    if length == 0:
        return DataWrite((x, y, z), None)
    # Encoding the value again can lengthen it, so it is also measured in the form that will be saved.
    if length > TEXT_LIMIT or len(text := canonical_json(reader.json(length))) > TEXT_LIMIT:
        raise FormatError(f"a voxel's data is longer than the limit of {TEXT_LIMIT:,} bytes")
    return DataWrite((x, y, z), text)


def _points(reader: Reader) -> PointWrite:
    (count,) = reader.fields("<I")
    if count == 0:
        raise FormatError("a write of points holds none")
    steps = reader.array("<i4", 3 * count).reshape(3, count).T
    positions = np.cumsum(steps, axis=0, dtype=np.int32).astype(np.int64, order="C")  # a step may wrap
    _check_coordinates(positions.min(), positions.max())
    return PointWrite(positions, reader.array("<u2", count).astype(np.uint16))


def _box(reader: Reader, tag: int) -> BoxWrite | DensityWrite:
    x0, y0, z0, x1, y1, z1 = reader.fields("<6i")
    lo, hi = (x0, y0, z0), (x1, y1, z1)
    _check_coordinates(min(lo), max(hi) - 1)
    shape = shape_of(lo, hi)
    count = math.prod(shape)
    if min(shape) <= 0 or count > VOLUME_LIMIT:
        raise FormatError(f"a write's box from {lo} to {hi} is empty or too large")
    values: Any
    if tag & _DENSITY:
        values = reader.magnitudes(count).reshape(shape)
    elif tag & _HAS_ARRAY:
        values = reader.array("<u2", count).astype(np.uint16).reshape(shape)
    else:
        (values,) = reader.fields("<H")
    kind = DensityWrite if tag & _DENSITY else BoxWrite
    if not tag & _HAS_MASK:
        return kind(lo, hi, values)
    mask = np.unpackbits(reader.array("u1", (count + 7) // 8), count=count).view(np.bool_).reshape(shape)
    return kind(lo, hi, values, mask)
