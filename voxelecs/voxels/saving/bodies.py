"""Encodes the `body` column of a save: a saved chunk, or pending writes to a chunk that was not loaded."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterable, Iterator

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.errors import FormatError
from voxelecs.jit.decorators import entry
from voxelecs.storage import planes
from voxelecs.storage.boxes import chunk_box, moved, overlap
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.voxels.edits.apply import NO_DATA, Data
from voxelecs.voxels.edits.codec import (
    CHUNK_DENSITY,
    TEXT_LIMIT,
    Reader,
    decode_writes,
    encode_write,
    inflate,
)
from voxelecs.voxels.edits.writes import (
    BlockWrite,
    DataWrite,
    Ids,
    Magnitudes,
    PointWrite,
    Write,
    extent,
    ids_in,
    translated,
)

BODY_LIMIT = 2**25  # bytes, decompressed; a reader refuses a larger body
# Bytes after which a writer starts another row. No single write can take a body from here to BODY_LIMIT.
FULL_BODY = 2**23
CHUNK_LIMIT = FULL_BODY + 2 * TEXT_LIMIT  # no first body of `encode_chunk` is larger
_MAX_POINTS = 2**18
LEVEL = 1  # of zlib

ToWorld = NDArray[np.int32]  # by the file's id: the world's id, or -1; an id past the end is unknown too
Words = NDArray[np.uint64]


def encode_chunk(packed: PaletteChunk, data: Data, to_file: Ids) -> list[bytes]:
    """The body of a saved chunk, then bodies of writes for any voxel data that does not fit in it."""
    palette, density = to_file[packed.listed_ids()].astype("<u2"), _encode_density(packed)
    if len(set(palette.tolist())) < len(palette):
        packed = _translated(packed, to_file)
        palette = packed.listed_ids().astype("<u2")
    parts = [struct.pack("<I", len(palette)), palette.tobytes()]
    if packed.words is not None and len(palette) > 1:
        start, count, bits = (packed.words.item(field) for field in (planes.START, planes.ROWS, planes.BITS))
        rows = packed.words[start : start + count * bits].reshape(count, bits)
        # Plane after plane: similar words lie together, and compress better.
        parts.append(rows.T[: _bits(len(palette))].astype("<u8", copy=False).tobytes())
    return _bodies([*parts, density], (DataWrite(voxel, text) for voxel, text in data.items()))


def decode_chunk(
    coord: Voxel, size: int, body: bytes, to_world: ToWorld, limit: int = BODY_LIMIT
) -> tuple[PaletteChunk, Data]:
    """Raises `FormatError` unless the body is a chunk of this size at this place."""
    reader = Reader(inflate(body, limit))
    (count,) = reader.fields("<I")
    if not 0 < count <= planes.LAST_ID + 1:
        raise FormatError(f"its palette claims {count} blocks")
    stored = reader.array("<u2", count)
    palette = _known(stored, to_world).tolist()
    if len(set(palette)) == count:
        packed = PaletteChunk.uniform(palette[0]) if count == 1 else _packed(palette, reader, size**3 // 64)
    elif len(set(stored.tolist())) == count:
        packed = _translated(_packed(stored.tolist(), reader, size**3 // 64), to_world)
    else:
        raise FormatError("its palette lists a block twice")
    if reader.skips(CHUNK_DENSITY):
        packed = packed.with_magnitudes(_decode_density(reader, size))
    data = {}
    for write in _inside(coord, size, decode_writes(reader, size**3)):
        if not isinstance(write, DataWrite) or write.text is None:
            raise FormatError("its voxel data is damaged")
        data[write.voxel] = write.text
    return packed, data or NO_DATA


def encode_pending(writes: Iterable[Write], to_file: Ids) -> list[bytes]:
    """One body, or as many as the writes need."""
    return _bodies([], (piece for write in writes for piece in _pieces(translated(write, to_file))))


def decode_pending(
    coord: Voxel, size: int, body: bytes, to_world: ToWorld, limit: int = BODY_LIMIT
) -> list[Write]:
    """Raises `FormatError` unless the body is writes inside this chunk, or its rims."""
    writes = _inside(coord, size, decode_writes(Reader(inflate(body, limit))))
    _known(np.array(ids_in(writes), np.uint16), to_world)
    return [translated(write, to_world) for write in writes]


def _bodies(parts: list[bytes], writes: Iterable[Write]) -> list[bytes]:
    bodies, length = [], 0
    for write in writes:
        if length >= FULL_BODY:
            bodies.append(zlib.compress(b"".join(parts), LEVEL))
            parts, length = [], 0
        parts.append(encode_write(write))
        length += len(parts[-1])
    return [*bodies, zlib.compress(b"".join(parts), LEVEL)]


def _pieces(write: Write) -> Iterator[Write]:
    """Split a long `PointWrite`. Points may repeat, so it is the only write that can outgrow a body."""
    if not isinstance(write, PointWrite):
        yield write
        return
    for start in range(0, len(write.values), _MAX_POINTS):
        part = slice(start, start + _MAX_POINTS)
        yield PointWrite(write.positions[part], write.values[part])


def _encode_density(packed: PaletteChunk) -> bytes:
    """The masks and the values, as memory holds them."""
    if packed.words is None or not packed.has_density:
        return b""
    start, rows = packed.words.item(planes.DENSITY), packed.words.item(planes.ROWS)
    masks = packed.words[start : start + rows].astype("<u8", copy=False).tobytes()
    values = packed.words[start:].view(np.uint8)[12 * rows :][: int.from_bytes(masks, "little").bit_count()]
    return bytes([CHUNK_DENSITY]) + masks + values.tobytes()


def _decode_density(reader: Reader, size: int) -> Magnitudes:
    is_stored = np.unpackbits(reader.array("u1", size**3 // 8), bitorder="little").view(np.bool_)
    magnitudes = PaletteChunk.uniform(0).magnitudes(size)
    magnitudes.reshape(-1)[is_stored] = reader.magnitudes(int(np.count_nonzero(is_stored)))
    return magnitudes


def _bits(count: int) -> int:
    return (count - 1).bit_length()


def _known(ids: Ids, to_world: ToWorld) -> NDArray[np.int32]:
    if int(ids.max(initial=0)) >= len(to_world) or (to_world[ids] < 0).any():
        raise FormatError("it uses a block that the save's block table lacks")
    return to_world[ids]


def _inside(coord: Voxel, size: int, writes: list[Write]) -> list[Write]:
    box = chunk_box(coord, size.bit_length() - 1)
    around = moved(box[0], (-1, -1, -1)), moved(box[1], (1, 1, 1))
    for write in writes:
        part = extent(write)
        if (shared := overlap(part, box)) != part:
            is_rim = shared is None and overlap(part, around) == part and isinstance(write, BlockWrite)
            if not is_rim:
                raise FormatError("it holds a write outside the chunk")
    return writes


def _translated(packed: PaletteChunk, table: Ids | ToWorld) -> PaletteChunk:
    """For a table that gives two of the chunk's blocks one id, as after a property is dropped."""
    assert packed.words is not None
    size = round((64 * int(packed.words[planes.ROWS])) ** (1 / 3))
    return PaletteChunk.from_dense(table[packed.dense(size)].astype(np.uint16))


def _packed(palette: list[int], reader: Reader, rows: int) -> PaletteChunk:
    """The stored planes are the ones that memory holds, so only the palette is translated."""
    count, bits = len(palette), _bits(len(palette))
    stored = reader.array("<u8", bits * rows).astype(np.uint64).reshape(bits, rows)
    start = planes.PALETTE + ((1 << bits) + 3) // 4
    words = np.zeros(start + rows * bits, np.uint64)
    words[[planes.BITS, planes.COUNT, planes.START, planes.ROWS]] = bits, count, start, rows
    words[planes.PALETTE :].view(np.uint16)[:count] = palette
    if not _interleave(stored, count - 1, words[start:]):
        raise FormatError("a voxel points past its palette")
    return PaletteChunk.from_words(words)


@entry(types.uint64[:, ::1], types.int64, types.uint64[::1], nogil=False)
def _interleave(stored: Words, last: int, out: Words) -> bool:
    """Reorder the planes row by row. Returns False if any voxel's position is above `last`."""
    bits, rows = stored.shape
    for row in range(rows):
        above = np.uint64(0)  # compared from the lowest plane up, so that the highest differing plane decides
        for plane in range(bits):
            word = stored[plane, row]
            out[row * bits + plane] = word
            above = above & word if (last >> plane) & 1 else above | word
        if above:
            return False
    return True
