"""From a file's array of palette indices to cells, with memory only for those that are not air."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.errors import FormatError
from voxelecs.formats.cells import Cells, Indices, extent, flat_index, tight_box
from voxelecs.formats.schematics import limits

PIECE = 1 << 20
"""Positions handled at a time. More would need more memory for temporary arrays, and be no faster."""

_NUMBER_BITS = 16


def checked_volume(size: Voxel) -> int:
    """Return the volume of a box that a file declares."""
    volume = math.prod(size)
    if max(volume, *size) > limits.MAX_VOLUME:
        sides = " x ".join(f"{side:,}" for side in size)
        raise FormatError(f"it declares a box of {sides}; the limit is {limits.MAX_VOLUME:,} positions")
    return volume


def from_minecraft_axes(positions: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return (N, 3) positions with z up and north as +y."""
    return np.stack([positions[:, 0], -positions[:, 2], positions[:, 1]], axis=1)


def minecraft_cells(positions: NDArray[Any], numbers: NDArray[Any], size: Voxel) -> tuple[Cells, Indices]:
    """Return the sorted cells and their numbers, for places in a Minecraft array whose box is `size`.

    The file's (x, y, z) becomes (x, -z, y), so no y is positive.
    """
    width, height, length = size

    def turn(places: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        row, x = np.divmod(places, width)
        y, z = np.divmod(row, length)
        return x, length - 1 - z, y

    cells, numbers = _sorted_cells(positions, numbers, turn, (width, length, height))
    cells[:, 1] -= length - 1
    return cells, numbers


def luanti_cells(positions: NDArray[Any], numbers: NDArray[Any], size: Voxel) -> tuple[Cells, Indices]:
    """As `minecraft_cells`, for Luanti's order. The file's (x, y, z) becomes (x, z, y)."""
    width, height, length = size

    def turn(places: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        row, x = np.divmod(places, width)
        return x, *np.divmod(row, height)

    return _sorted_cells(positions, numbers, turn, (width, length, height))


def _sorted_cells(
    positions: NDArray[Any],
    numbers: NDArray[Any],
    turn: Callable[[NDArray[Any]], tuple[NDArray[Any], ...]],
    size: Voxel,
) -> tuple[Cells, Indices]:
    # Sorting cells with their numbers in the low bits is several times faster than `argsort`.
    keys = np.empty(len(positions), np.int64)
    pieces = [slice(start, start + PIECE) for start in range(0, len(keys), PIECE)]
    for piece in pieces:
        x, y, z = turn(positions[piece])
        keys[piece] = ((x * size[1] + y) * size[2] + z).astype(np.int64) << _NUMBER_BITS | numbers[piece]
    keys.sort()
    cells = np.empty((len(keys), 3), np.int32)
    for piece in pieces:
        column, cells[piece, 2] = np.divmod((keys[piece] >> _NUMBER_BITS).astype(np.int32), size[2])
        cells[piece, 0], cells[piece, 1] = np.divmod(column, size[1])
    return cells, keys.astype(np.uint16)


class CellFinder:
    """Looks cells up among sorted, distinct ones, whose box holds fewer than 2**62 positions."""

    def __init__(self, cells: Cells) -> None:
        self._lo, self._hi = tight_box(cells)
        self._size = extent(self._lo, self._hi)
        self._keys = flat_index(cells, self._lo, self._size)

    def rows(self, cells: NDArray[Any]) -> NDArray[np.intp]:
        """Return the row of each of some (N, 3) cells, or -1."""
        inside = np.flatnonzero(((cells >= self._lo) & (cells < self._hi)).all(axis=1))
        keys = flat_index(cells[inside], self._lo, self._size)
        places = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        rows = np.full(len(cells), -1, np.intp)
        rows[inside] = np.where(self._keys[places] == keys, places, -1)
        return rows
