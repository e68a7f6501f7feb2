"""The tables of a save and its migrations. docs/save-format.md specifies them."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable

from voxelecs.checks import Voxel

APPLICATION_ID = int.from_bytes(b"VXCS", "big")
VERSION = 1
REGION_SHIFT = 3  # a region is 8 x 8 columns of chunks: the unit in which a world learns what is saved

TABLES = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE blocks (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    "CREATE TABLE chunks (rx INTEGER, ry INTEGER, x INTEGER, y INTEGER, z INTEGER,"
    " checksum INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (rx, ry, x, y, z))",
    "CREATE TABLE pending (rx INTEGER, ry INTEGER, x INTEGER, y INTEGER, z INTEGER, save INTEGER,"
    " checksum INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (rx, ry, x, y, z, save))",
)

# MIGRATIONS[v] turns a file of version v into one of version v + 1. They all run in one transaction.
MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {}

Region = tuple[int, int]


def region_of(coord: Voxel) -> Region:
    return coord[0] >> REGION_SHIFT, coord[1] >> REGION_SHIFT


def row_key(coord: Voxel) -> tuple[int, int, int, int, int]:
    return (*region_of(coord), *coord)
