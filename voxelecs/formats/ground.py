"""Smooth ground as plain triangles for export: cut off flat at a box, and each with one face's texture."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import RIGID, SMOOTH
from voxelecs.checks import Voxel
from voxelecs.meshing.smooth.mesh import AO_MASK, POSITION_BIAS, SmoothMesh, own_blocks
from voxelecs.meshing.smooth.slopes import faces_of
from voxelecs.meshing.vertex import FACE_NORMALS, OPENNESS_BRIGHTNESS, POSITION_UNIT

Floats = NDArray[np.float32]

_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))  # of a cell
_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])


class Ground(NamedTuple):
    """Triangles over shared vertices.

    Attributes:
        positions: (V, 3), in voxels from the box's lowest corner.
        normals: (V, 3).
        brightness: (V,): ambient occlusion, 1 in the open.
        blocks: (V,): each vertex's material.
        triangles: (T, 3), counter-clockwise from outside.
    """

    positions: Floats
    normals: Floats
    brightness: Floats
    blocks: NDArray[np.uint16]
    triangles: NDArray[np.int64]

    def looks(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For each triangle, the block that most of its vertices have, and the face of it to show."""
        a, b, c = self.blocks[self.triangles].astype(np.int64).T
        return np.where(b == c, b, a), faces_of(_unit(self.normals[self.triangles].sum(axis=1)))


def continued(magnitudes: NDArray[np.uint8], corner: Voxel, size: Voxel) -> NDArray[np.uint8]:
    """A padded tile's magnitudes, with those at the box's sides repeated beyond it.

    That puts the surface between the box and the air around it on the box's sides.
    """
    steps = np.arange(len(magnitudes))
    inside = (np.clip(steps, 1 - at, length - at) for at, length in zip(corner, size, strict=True))
    return magnitudes[np.ix_(*inside)]


def ground_in_tile(
    mesh: SmoothMesh, kinds: NDArray[np.uint8], magnitudes: NDArray[np.uint8], corner: Voxel, size: Voxel
) -> Ground:
    """Unpack a tile's mesh. `kinds` has `BlockTables.surface` for each voxel of the padded tile.

    The mesher rounds off the edges of the box. Here each vertex at a side of the box is moved to where it
    would be if the voxels went on unchanged beyond it, so the cut is flat and its rim is sharp.
    """
    vertices = mesh.vertices
    positions = vertices["position"] / np.float32(POSITION_UNIT) - np.float32(POSITION_BIAS)
    first, end = np.negative(corner), np.subtract(size, corner)
    outer = np.flatnonzero(((positions < first + 0.5) | (positions > end - 0.5)).any(axis=1))
    cells = np.clip(np.rint(positions[outer]).astype(np.int64), 0, len(kinds) - 2)
    voxels = tuple(np.clip(cells[:, np.newaxis] + _CORNERS, first + 1, end).transpose(2, 0, 1))
    positions[outer] = np.clip(cells + _offsets(kinds[voxels], magnitudes[voxels]), first, end)
    positions[outer] = np.rint(positions[outer] * POSITION_UNIT) / POSITION_UNIT
    levels = np.linspace(0, AO_MASK, len(OPENNESS_BRIGHTNESS))
    return Ground(
        positions + np.array(corner, np.float32),
        _unit(vertices["normal"] - np.float32(128)),
        np.interp(vertices["shade"] & AO_MASK, levels, OPENNESS_BRIGHTNESS).astype(np.float32),
        own_blocks(vertices),
        mesh.indices.astype(np.int64),
    )


def joined(parts: Sequence[Ground], size: Voxel) -> Ground:
    """The tiles of a box as one. The triangles of the cut get vertices of their own, with its normal."""
    positions, normals, brightness, blocks, _ = map(np.concatenate, zip(*parts, strict=True))
    starts = np.cumsum([0, *(len(part.positions) for part in parts[:-1])])
    triangles = np.concatenate([part.triangles + start for part, start in zip(parts, starts, strict=True)])
    on_side = np.stack([positions == size, positions == 0], axis=2).reshape(-1, 6)  # by face
    in_side = on_side[triangles].all(axis=1)
    is_cut = in_side.any(axis=1)
    _continue_normals(positions, normals, triangles[~is_cut], np.asarray(on_side.any(axis=1)))
    keys = 6 * triangles[is_cut] + in_side[is_cut].argmax(axis=1)[:, np.newaxis]
    distinct, numbers = np.unique(keys.reshape(-1), return_inverse=True)
    triangles[is_cut] = len(positions) + numbers.reshape(-1, 3)
    copies, faces = np.divmod(distinct, 6)
    return Ground(
        np.concatenate([positions, positions[copies]]),
        np.concatenate([normals, np.array(FACE_NORMALS, np.float32)[faces]]),
        np.concatenate([brightness, np.ones(len(copies), np.float32)]),
        np.concatenate([blocks, blocks[copies]]),
        triangles,
    )


def _offsets(kinds: NDArray[np.uint8], magnitudes: NDArray[np.uint8]) -> NDArray[np.float64]:
    """From the middle of each cell to its vertex, given the (N, 8) voxels around it."""
    is_ground = kinds == SMOOTH
    levels = np.where(is_ground, np.maximum(magnitudes, 1), -magnitudes.astype(np.float64))
    a, b = _EDGES.T
    crosses = (is_ground[:, a] != is_ground[:, b]) & (kinds != RIGID).all(axis=1, keepdims=True)
    shares = levels[:, a] / np.where(crosses, levels[:, a] - levels[:, b], 1)
    points = _CORNERS[a] - 0.5 + shares[..., np.newaxis] * (_CORNERS[b] - _CORNERS[a])
    total = (points * crosses[..., np.newaxis]).sum(axis=1)
    return np.asarray(total / np.maximum(crosses.sum(axis=1, keepdims=True), 1))


def _continue_normals(
    positions: Floats, normals: Floats, triangles: NDArray[np.int64], on_rim: NDArray[np.bool_]
) -> None:
    """Give the rim the normals of the triangles that end there. The mesher's lean towards the cut."""
    beside = triangles[on_rim[triangles].any(axis=1)]
    a, b, c = positions[beside].swapaxes(0, 1)
    own = on_rim[beside]
    if own.any():
        places, numbers = np.unique(positions[beside[own]], axis=0, return_inverse=True)
        sums = np.zeros_like(places)
        np.add.at(sums, numbers.reshape(-1), np.cross(b - a, c - a)[np.nonzero(own)[0]])
        normals[beside[own]] = _unit(sums)[numbers.reshape(-1)]


def _unit(vectors: Floats) -> Floats:
    """+z for a vector of no length."""
    vectors = np.where(vectors.any(axis=1, keepdims=True), vectors, (0, 0, 1))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
