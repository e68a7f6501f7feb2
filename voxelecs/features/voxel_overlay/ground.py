"""Fits an overlay to smooth ground, or to a plant that stands on it."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs import RawVoxels, VoxelWorld
from voxelecs.blocks import tables as t
from voxelecs.blocks.shapes import Shape
from voxelecs.checks import Voxel
from voxelecs.jit.decorators import entry
from voxelecs.meshing.greedy.gather import HIGH
from voxelecs.meshing.greedy.masks import cell_index
from voxelecs.meshing.mesh import quad_normals
from voxelecs.meshing.smooth.corners import Bytes, set_block, vertex_offset
from voxelecs.meshing.vertex import FACE_NORMALS, POSITION_UNIT
from voxelecs.storage.chunk_map import SLOTS_TYPE, Slots, find_chunk
from voxelecs.storage.density import magnitude_at
from voxelecs.storage.palette_chunk import TRIPLE
from voxelecs.storage.planes import voxel_at

Floats = NDArray[np.float32]

_MARGIN = 0.008  # in voxels, outside the ground
_CUBE = Shape.cube()


class OnPlant(NamedTuple):
    """Moves the geometry of a plant by `rise` voxels along z."""

    rise: float

    def faces(self, quads: Floats) -> Floats:
        return quads + np.array((0, 0, self.rise, 0, 0), np.float32)

    def edges(self, ends: Floats) -> Floats:
        return ends + np.array((0, 0, self.rise), np.float32)


class OnGround(NamedTuple):
    """Replaces the geometry of a cube with the quads that the mesher makes for a smooth voxel.

    Attributes:
        offsets: Of the vertices from the voxel's eight corners, flat, in 1/256 voxel.
        shown: The faces that have a quad.
    """

    offsets: tuple[int, ...]
    shown: tuple[int, ...]

    def faces(self, quads: Floats) -> Floats:
        result = _CUBE.quads[np.isin(_CUBE.faces, self.shown)]
        corners = result[..., :3].astype(np.intp)
        points = corners * POSITION_UNIT + np.reshape(self.offsets, (8, 3))[corners @ (4, 2, 1)]
        first, second = (((points[:, k] - points[:, k + 2]) ** 2).sum(axis=1) for k in range(2))
        starts_lowest = corners.sum(axis=2).argmin(axis=1) % 2 == 0
        result[..., :3] = points / POSITION_UNIT
        result[..., :3] += _MARGIN * quad_normals(result[..., :3])[:, None]
        turned = (second < first) | (second == first) & ~starts_lowest  # to fold as the ground's quad does
        result[turned] = np.roll(result[turned], 1, axis=1)
        return result

    def edges(self, ends: Floats) -> Floats:
        points = self.faces(ends)[..., :3]
        return np.stack([points, np.roll(points, 1, axis=1)], axis=2).reshape(-1, 2, 3)


Fit = OnPlant | OnGround


@entry(SLOTS_TYPE, types.int64, TRIPLE, types.uint8[::1], types.uint16[:, :, ::1], nogil=False)
def read_corners(
    slots: Slots, n: int, voxel: Voxel, surface: Bytes, ids: NDArray[np.uint16]
) -> NDArray[np.int64]:
    """Fills `ids` with the 3 x 3 x 3 voxels around one. Returns the `vertex_offset` of its eight corners."""
    voxels, magnitudes = np.empty(HIGH + 27, np.uint8), np.empty(27, np.uint8)
    for cell in range(27):
        i, j, k = cell // 9, cell // 3 % 3, cell % 3
        x, y, z = voxel[0] + i - 1, voxel[1] + j - 1, voxel[2] + k - 1
        handle, index = find_chunk(slots, x // n, y // n, z // n), (x % n * n + y % n) * n + z % n
        ids[i, j, k], magnitudes[cell] = voxel_at(handle, index), magnitude_at(handle, index)
        set_block(voxels, cell, ids[i, j, k])
    offsets = np.empty((8, 3), np.int64)
    for corner in range(8):
        cell = cell_index(corner >> 2, corner >> 1 & 1, corner & 1, 1)
        offsets[corner, 0], offsets[corner, 1], offsets[corner, 2] = vertex_offset(
            surface, voxels, magnitudes, 1, cell
        )
    return offsets


def fit_to_ground(world: VoxelWorld, voxel: Voxel) -> Fit | None:
    """How smooth ground changes the look of the block at a voxel; None if it does not."""
    tables, chunks, ids = world.blocks.tables, world.resource(RawVoxels).map, np.empty((3, 3, 3), np.uint16)
    offsets = read_corners(chunks.slots, chunks.size, voxel, tables.surface, ids)
    below, own, above = tables.surface[ids[1, 1]].tolist()
    if own == t.SMOOTH:
        beside = ids[tuple(1 + np.transpose(FACE_NORMALS))]
        shown = itertools.compress(range(6), tables.flags[beside] & t.IS_OPAQUE == 0)
        return OnGround(tuple(offsets.ravel().tolist()), tuple(shown))
    if own == t.PLANT and below == t.SMOOTH:
        rise = int(offsets[::2, 2].min())
        return OnPlant((min(rise, 0) if above == t.PLANT else rise) / POSITION_UNIT)
    return None
