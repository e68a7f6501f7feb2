"""Reads Luanti's schematics (`.mts`), versions 1 to 4.

A file is `MTSM`, its version and three sides, from version 3 a byte for each layer, a count of names and the
names, and then one zlib stream: every node's id, every `param1`, every `param2`. Numbers are big-endian and
of 16 bits, except the two parameters, which are bytes.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.imported.luanti import needs_param2
from voxelecs.blocks.imported.names import joined
from voxelecs.errors import FormatError
from voxelecs.formats.files import Progress
from voxelecs.formats.schematics import limits
from voxelecs.formats.schematics.building import Building
from voxelecs.formats.schematics.grids import PIECE, checked_volume, luanti_cells
from voxelecs.formats.schematics.inflating import Inflater
from voxelecs.formats.schematics.mts_neighbours import join_nodes
from voxelecs.formats.schematics.names import Names, checked_type
from voxelecs.formats.schematics.neighbours import Neighbours

_LAST_VERSION = 4
_EMPTY = ("air", "ignore")


def read_mts(file: BinaryIO, progress: Progress) -> Building:
    """Read every node that can be placed, however unlikely. `progress` is told how much has been unpacked."""
    _, version, width, height, length = struct.unpack(">4s4H", _exactly(file, 12))
    if not 1 <= version <= _LAST_VERSION:
        raise FormatError(
            f"it is a Luanti schematic of version {version}; those known are 1 to {_LAST_VERSION}"
        )
    volume = checked_volume(size := (width, height, length))
    if version >= 3:
        _exactly(file, height)  # the probability of each layer
    types = [_read_name(file) for _ in range(_read_short(file))]
    stream = Inflater(file, progress)
    positions, ids = _read_ids(stream, volume, types)
    placed = _can_be_placed(_read_parameter(stream, volume, positions), version)
    param2 = _read_parameter(stream, volume, positions)
    if stream.read(1):
        raise FormatError(f"its node data is too long for its {volume:,} positions")
    names = Names()
    numbers = names.of_codes(
        ids[placed].astype(np.int32) << 8 | param2[placed],
        lambda code: _node_name(checked_type(types[code >> 8]), code & 255),
    )
    cells, numbers = luanti_cells(positions[placed][numbers != 0], numbers[numbers != 0], size)
    join_nodes(Neighbours(cells, numbers, names))
    return Building(f"Luanti schematic, version {version}", cells, numbers, names)


def _node_name(node: str, param2: int) -> str:
    """A name with no mod is an alias. It gets one, so that it cannot be taken for a game's own block."""
    mod, _, path = node.rpartition(":")
    has_param2 = param2 or needs_param2(mod, path)
    return joined(node if mod else f"luanti:{path}", {"param2": param2} if has_param2 else {})


def _exactly(file: BinaryIO, count: int) -> bytes:
    data = file.read(count)
    if len(data) < count:
        raise FormatError("it is cut short in its header")
    return data


def _read_short(file: BinaryIO) -> int:
    return int.from_bytes(_exactly(file, 2), "big")


def _read_name(file: BinaryIO) -> str:
    length = _read_short(file)
    limits.check(length, limits.MAX_NAME_LENGTH, "bytes in a node's name")
    return _exactly(file, length).decode(errors="replace")


def _pieces(stream: Inflater, volume: int, dtype: str) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield an array of one value a node in pieces, each after the position of its first node."""
    for start in range(0, volume, PIECE):
        length = min(PIECE, volume - start) * np.dtype(dtype).itemsize
        data = stream.read(length)
        if len(data) < length:
            raise FormatError(f"its node data is too short for its {volume:,} positions")
        yield start, np.frombuffer(data, dtype)


def _read_ids(stream: Inflater, volume: int, types: list[str]) -> tuple[NDArray[np.int32], NDArray[Any]]:
    """Return the positions of the nodes that are not empty, in order, and their ids."""
    is_filled = np.array([name not in _EMPTY for name in types], np.bool_)
    positions, ids, count = [np.empty(0, np.int32)], [np.empty(0, np.uint16)], 0
    for start, piece in _pieces(stream, volume, ">u2"):
        if (highest := int(piece.max())) >= len(types):
            raise FormatError(f"a node has the id {highest:,}, and it lists {len(types):,} names")
        filled = np.flatnonzero(is_filled[piece])
        limits.check(count := count + len(filled), limits.MAX_CELLS, "blocks")
        positions.append((filled + start).astype(np.int32))
        ids.append(piece[filled].astype(np.uint16))
    return np.concatenate(positions), np.concatenate(ids)


def _read_parameter(stream: Inflater, volume: int, positions: NDArray[np.int32]) -> NDArray[np.uint8]:
    values = np.empty(len(positions), np.uint8)
    for start, piece in _pieces(stream, volume, "u1"):
        first, last = np.searchsorted(positions, np.array([start, start + len(piece)], np.int32))
        values[first:last] = piece[positions[first:last] - start]
    return values


def _can_be_placed(param1: NDArray[np.uint8], version: int) -> NDArray[np.bool_]:
    """Say which probabilities are above 0. From version 4 they have 7 bits; the engine halves older ones."""
    placed: NDArray[np.bool_] = (param1 & 0x7F if version == 4 else param1 >> 1) != 0
    if version == 1:
        placed |= param1 == 0  # which then meant always
    return placed
