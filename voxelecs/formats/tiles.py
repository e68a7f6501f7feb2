"""Cuts an array or a model into the padded cubes that the mesher takes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import CHUNK_SIZES, Voxel
from voxelecs.formats.cells import group_by_tile
from voxelecs.formats.materials import BlockMapping
from voxelecs.formats.model import Model

# Voxels. A model whose box is no larger is meshed from a dense array. A larger one is mostly empty, so its
# cells are sorted into tiles.
_DENSE_VOLUME = 1 << 26

FULL = 127  # `density.FULL`, whose module a game with no smooth block does not import


class Tile(NamedTuple):
    """A cube of voxels with a border of one. `done` is the fraction of the work that is done with it."""

    corner: Voxel
    ids: NDArray[np.uint16]
    magnitudes: NDArray[np.uint8] | None
    done: float


def model_tiles(model: Model, blocks: Blocks, mapping: BlockMapping | None) -> Iterator[Tile]:
    """It adds the blocks that the registry lacks, at the call."""
    if math.prod(model.size) > _DENSE_VOLUME:
        return _scattered_tiles(model, model.palette.cell_ids(blocks, mapping))
    magnitudes = None if model.magnitudes is None else model.magnitudes.dense((model.lo, model.hi))
    return grid_tiles(model.to_array(blocks, mapping=mapping), magnitudes)


def grid_tiles(voxels: NDArray[np.uint16], magnitudes: NDArray[np.uint8] | None) -> Iterator[Tile]:
    side = next((size for size in CHUNK_SIZES if size >= max(voxels.shape)), CHUNK_SIZES[-1])
    starts = [range(0, length, side) for length in voxels.shape]
    total = math.prod(map(len, starts))
    for done, (x, y, z) in enumerate(itertools.product(*starts), 1):
        if (ids := _padded(voxels, (x, y, z), side, 0)).any():
            own = None if magnitudes is None else _padded(magnitudes, (x, y, z), side, FULL)
            yield Tile((x, y, z), ids, own, done / total)


def _padded(array: NDArray[Any], corner: Voxel, side: int, outside: int) -> NDArray[Any]:
    part = array[tuple(slice(max(0, start - 1), start + side + 1) for start in corner)]
    padded, (x, y, z) = np.full((side + 2,) * 3, outside, array.dtype), corner
    padded[int(x == 0) :, int(y == 0) :, int(z == 0) :][tuple(map(slice, part.shape))] = part
    return padded


def _scattered_tiles(model: Model, ids: NDArray[np.uint16]) -> Iterator[Tile]:
    magnitudes = {}
    if model.magnitudes is not None:
        magnitudes = {at: cube for at, cube, _ in _scattered(model.lo, *model.magnitudes, FULL)}
    for corner, padded, done in _scattered(model.lo, model.cells, ids, 0):
        yield Tile(corner, padded, magnitudes.get(corner), done)


def _scattered(
    lo: Voxel, places: NDArray[np.int32], values: NDArray[Any], elsewhere: int
) -> Iterator[tuple[Voxel, NDArray[Any], float]]:
    """The corner of each tile that has any of some cells, its padded values, and the fraction done."""
    side, cells = CHUNK_SIZES[1], np.subtract(places, lo, dtype=np.int64)
    tiles = cells // side
    for axis in range(3):  # A cell on a tile's edge also lies in its neighbour's border.
        inner = cells[:, axis] % side
        edge = np.flatnonzero((inner == 0) | (inner == side - 1))
        neighbours = tiles[edge]
        neighbours[:, axis] += np.where(inner[edge] == 0, -1, 1)
        tiles = np.concatenate([tiles, neighbours])
        cells, values = np.concatenate([cells, cells[edge]]), np.concatenate([values, values[edge]])
    done = 0
    for (i, j, k), rows in group_by_tile(tiles):
        corner = i * side, j * side, k * side
        padded = np.full((side + 2,) * 3, elsewhere, values.dtype)
        padded[tuple((cells[rows] - corner + 1).T)] = values[rows]
        done += len(rows)
        yield corner, padded, done / len(cells)
