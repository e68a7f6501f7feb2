"""The bodies of a save's rows: a whole chunk, or writes that wait for one."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.editing.apply import NO_DATA, Data
from voxelecs.editing.codec import Reader, decode_writes, encode_writes, inflate
from voxelecs.editing.writes import (
    DataWrite,
    Ids,
    Write,
    chunk_box,
    extent,
    ids_in,
    overlap,
    translated,
)
from voxelecs.errors import FormatError
from voxelecs.native.bits import address_of, ids_at
from voxelecs.native.jit import entry
from voxelecs.native.scratch import scratch
from voxelecs.storage import planes
from voxelecs.storage.packed import DENSE, Packed

_BODY_LIMIT = 10**9  # SQLite's own limit for a value
_LEVEL = 1

ToWorld = NDArray[np.int32]  # by the file's id: the world's id, or -1 where the file names none


def checksum(coord: Voxel, body: bytes) -> int:
    """It covers the coordinate too, so that a body in the wrong row is noticed."""
    return zlib.crc32(body, zlib.crc32(struct.pack("<3q", *coord)))


def encode_chunk(packed: Packed, data: Data, to_file: Ids) -> bytes:
    palette = to_file[packed.listed_ids()].astype("<u2")
    parts = [struct.pack("<I", len(palette)), palette.tobytes()]
    if packed.words is not None and len(palette) > 1:
        rows = packed.words[int(packed.words[planes.START]) :].reshape(int(packed.words[planes.ROWS]), -1)
        # Plane after plane: like words lie together, and compress better.
        parts.append(rows.T[: _bits(len(palette))].astype("<u8").tobytes())
    parts.append(encode_writes(DataWrite(voxel, text) for voxel, text in data.items()))
    return zlib.compress(b"".join(parts), _LEVEL)


def decode_chunk(coord: Voxel, size: int, body: bytes, to_world: ToWorld) -> tuple[Packed, Data]:
    """Raises `FormatError` unless the body is a chunk of this size at this place."""
    reader = Reader(inflate(body, _BODY_LIMIT))
    (count,) = reader.fields("<I")
    if not 0 < count <= planes.LAST_ID + 1:
        raise FormatError(f"its palette claims {count} blocks")
    palette = _known(reader.array("<u2", count), to_world).astype(np.uint16)
    if count == 1:
        packed = Packed.uniform(int(palette[0]))
    else:
        words = reader.array("<u8", _bits(count) * size**3 // 64).astype(np.uint64).reshape(_bits(count), -1)
        repacked = _repack(palette, words, scratch("loaded_voxels", (size, size, size), np.uint16))
        if len(repacked) == 0:
            raise FormatError("a voxel points past its palette")
        packed = Packed.from_words(repacked)
    data = {}
    for write in _inside(coord, size, decode_writes(reader)):
        if not isinstance(write, DataWrite) or write.text is None:
            raise FormatError("its voxel data is damaged")
        data[write.voxel] = write.text
    return packed, data or NO_DATA


def encode_pending(writes: Sequence[Write], to_file: Ids) -> bytes:
    return zlib.compress(encode_writes(translated(write, to_file) for write in writes), _LEVEL)


def decode_pending(coord: Voxel, size: int, body: bytes, to_world: ToWorld) -> list[Write]:
    """Raises `FormatError` unless the body is writes inside this chunk."""
    writes = _inside(coord, size, decode_writes(Reader(inflate(body, _BODY_LIMIT))))
    _known(np.array(ids_in(writes), np.uint16), to_world)
    table = to_world.astype(np.uint16)
    return [translated(write, table) for write in writes]


def _bits(count: int) -> int:
    return (count - 1).bit_length()


def _known(ids: Ids, to_world: ToWorld) -> NDArray[np.int32]:
    found = to_world[ids]
    if (found < 0).any():
        raise FormatError("it uses a block that the save's block table lacks")
    return found


def _inside(coord: Voxel, size: int, writes: list[Write]) -> list[Write]:
    box = chunk_box(coord, size.bit_length() - 1)
    if any(overlap(part, box) != part for part in map(extent, writes)):
        raise FormatError("it holds a write outside the chunk")
    return writes


@entry(types.uint16[::1], types.uint64[:, ::1], DENSE)
def _repack(palette: Ids, stored: NDArray[np.uint64], dense: Ids) -> NDArray[np.uint64]:
    """Pack afresh, which drops unused and repeated entries. Empty if a position is out of range."""
    bits, rows = stored.shape
    words = planes.new_words(len(palette), rows)
    handle = address_of(words)
    for position in range(1 << bits):
        ids_at(handle + 8 * planes.PALETTE)[position] = position
    for row in range(rows):
        for plane in range(bits):
            planes.planes_of(handle, row)[plane] = stored[plane, row]
        planes.unpack_row(handle, row, address_of(dense) + 128 * row)
    voxels = ids_at(address_of(dense))
    for index in range(dense.size):
        if voxels[index] >= len(palette):
            return words[:0]  # this use also keeps `words` alive while it is read by address
        voxels[index] = palette[voxels[index]]
    return planes.pack_words(dense)


def warm_up() -> None:
    _repack.warm_up()
