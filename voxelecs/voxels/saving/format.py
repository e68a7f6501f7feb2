"""The tables of a save, and its checksums. docs/save-format.md specifies them."""

from __future__ import annotations

import struct
import zlib

from voxelecs.checks import Voxel

APPLICATION_ID = int.from_bytes(b"VXCS", "big")
VERSION = 2
# A region is 8 x 8 columns of chunks: a world reads the list of saved chunks one region at a time.
REGION_SHIFT = 3
SAVED_CHUNK = 0  # in the column `part`: the row holds all of a chunk's voxels, not pending writes
GAME_NOTE = "game:"  # begins the key of each of the game's notes; the others are the library's
BLOB_LIMIT = 2**28  # bytes, decompressed

_PLACE = (
    "rx INTEGER NOT NULL, ry INTEGER NOT NULL, x INTEGER NOT NULL, y INTEGER NOT NULL, z INTEGER NOT NULL"
)
BLOBS_TABLE = (
    "CREATE TABLE blobs (name TEXT NOT NULL, x INTEGER NOT NULL, y INTEGER NOT NULL, z INTEGER NOT NULL,"
    " checksum INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (name, x, y, z))"
)
TABLES = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE blocks (id INTEGER PRIMARY KEY, name TEXT NOT NULL, checksum INTEGER NOT NULL)",
    f"CREATE TABLE chunks ({_PLACE}, save INTEGER NOT NULL, part INTEGER NOT NULL,"
    " checksum INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (rx, ry, x, y, z, save, part))",
    # A checksum cannot reveal a row that damage has made unreachable, so this lists the keys again.
    f"CREATE TABLE catalog ({_PLACE}, count INTEGER NOT NULL, PRIMARY KEY (rx, ry, x, y, z)) WITHOUT ROWID",
    BLOBS_TABLE,
)

SaveRegion = tuple[int, int]


def region_of(coord: Voxel) -> SaveRegion:
    return coord[0] >> REGION_SHIFT, coord[1] >> REGION_SHIFT


def row_key(coord: Voxel) -> tuple[int, int, int, int, int]:
    return (*region_of(coord), *coord)


def body_checksum(coord: Voxel, save: int, part: int, body: bytes) -> int:
    """It covers the row's key too, so that a body in the wrong place or order is noticed."""
    return zlib.crc32(body, zlib.crc32(struct.pack("<5q", *coord, save, part)))


def blob_row(name: str, coord: Voxel, body: bytes) -> tuple[str, int, int, int, int, bytes]:
    """A row of `blobs`, with a checksum that covers its key too."""
    return name, *coord, zlib.crc32(body, zlib.crc32(struct.pack("<3q", *coord) + name.encode())), body


def text_row(key: object, text: object) -> tuple[object, object, int]:
    """A row of `meta`, `notes` or `blocks`, with its checksum."""
    return key, text, zlib.crc32(f"{key}\0{text}".encode())
