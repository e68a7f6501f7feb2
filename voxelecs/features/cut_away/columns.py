"""Finds the chunks and far tiles that a cut runs through. Each gets one row in the table of caps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs import ChunkFlag, ChunkTable, FarTile, Interest, Layer, Phase, RawVoxels, VoxelWorld
from voxelecs.storage.chunk_map import Coords, find_many
from voxelecs.storage.planes import MISSING

# The cap of smooth ground is made from a *slab*: the layer below the cut, so many more on each side, and one
# cell of the neighbouring squares.
SLAB_MARGIN = 2


class CapPlace(NamedTuple):
    """What the entity of a cap carries in place of `ChunkCoord`: as `FarTile`, but with no z."""

    x: int
    y: int
    step: int

    @staticmethod
    def of_key(x: int, y: int, level: int) -> CapPlace:
        return CapPlace(x >> level, y >> level, 1 << level)


class CutColumns(NamedTuple):
    """The squares that need caps.

    Attributes:
        keys: (N, 3): x and y of the chunk at the square's middle, and log2 of its step. They hold at any
            height, and put the nearest square first in the order of work.
        ready: Whether what a cap is made from has loaded.
        versions: A number above 0 that changes whenever a cap may be outdated.
    """

    keys: Coords
    ready: NDArray[np.bool_]
    versions: NDArray[np.int64]


def cut_columns(world: VoxelWorld, height: int) -> CutColumns:
    """The squares of all chunks and far tiles that are wanted with meshes and hold z = `height - 1`."""
    layer = (height - 1) // world.chunk_size
    tables = [each.table for each in world.chunks.context.layers if _has_far_tiles(each)]
    found = [_of_chunks(world, layer, height), *[_of_far_tiles(table, layer) for table in tables]]
    return CutColumns(*map(np.concatenate, zip(*found, strict=True)))


def overlaps(key: Coords, others: Coords) -> bool:
    """Whether the square of one key overlaps that of any of (N, 3) others."""
    level = np.maximum(others[:, 2:], key[2])
    return bool((others[:, :2] >> level == key[:2] >> level).all(axis=1).any())


def _of_chunks(world: VoxelWorld, layer: int, height: int) -> CutColumns:
    chunks = world.chunks
    rows = np.flatnonzero(chunks.coords[:, 2] == layer)
    rows = rows[(chunks.levels[rows] == Interest.MESHED)]
    ready = chunks.flags[rows] & ChunkFlag.LOADED != 0
    has_voxels_or_will = ready | (chunks.phases[rows] != Phase.FAILED)
    rows, ready = rows[has_voxels_or_will], ready[has_voxels_or_will]
    keys, versions = chunks.coords_of(rows), 2 * chunks.data_versions[rows] + 1
    if world.blocks.catalog.builder.has_smooth:
        versions = _slab_versions(world, keys, height)
    elif height % world.chunk_size == 0:  # the cap of a liquid then depends on the chunk above
        keys[:, 2] = layer + 1
        versions += find_many(world.resource(RawVoxels).map.slots, keys) != MISSING
    keys[:, 2] = 0
    return CutColumns(keys, ready, versions)


def slab_chunks(keys: Coords, height: int, size: int) -> Coords:
    """(N, 3, 3, 2, 3): the chunks around each square that hold the lowest and highest layer of its slab."""
    ends = (height - 1 - SLAB_MARGIN) // size, (height - 1 + SLAB_MARGIN) // size
    around = np.stack(np.meshgrid((-1, 0, 1), (-1, 0, 1), ends, indexing="ij"), axis=-1)
    coords: Coords = (keys * (1, 1, 0))[:, None, None, None] + around
    return coords


def _slab_versions(world: VoxelWorld, keys: Coords, height: int) -> NDArray[np.int64]:
    """An edit beside a chunk raises its version too, so of the neighbours only the arrivals count."""
    coords, chunks = slab_chunks(keys, height, world.chunk_size), world.chunks
    handles = find_many(world.resource(RawVoxels).map.slots, coords.reshape(-1, 3)).reshape(-1, 18)
    rows = chunks.find(coords[:, 1, 1].reshape(-1, 3))
    edits = np.where(rows >= 0, chunks.data_versions[rows], 0).reshape(-1, 2).sum(axis=1)
    versions: NDArray[np.int64] = 32 * edits + (handles != MISSING).sum(axis=1) + 1
    return versions


def _has_far_tiles(layer: Layer) -> bool:
    return len(layer.table) > 0 and isinstance(layer.table.places([0])[0], FarTile)


def _of_far_tiles(table: ChunkTable, layer: int) -> CutColumns:
    """A tile's key is the chunk at its middle, whose lowest set bit is half the step."""
    z = table.coords[:, 2]
    half = z & -z
    rows = np.flatnonzero((z - half <= layer) & (layer < z + half) & (table.phases != Phase.FAILED))
    keys = table.coords_of(rows)
    keys[:, 2] = np.log2(2 * half[rows])
    version = table.world.blocks.redefinitions + 1  # edits do not show in far caps
    return CutColumns(keys, table.flags[rows] & ChunkFlag.SHOWN != 0, np.full(len(rows), version))
