"""Unpacks vertices on the CPU, as terrain.vert does on the graphics card."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.meshing import vertex

Vertices = NDArray[np.void]

_OVERLAP = 1 / 512  # voxels


def _tables() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """By a vertex's face and corner flags: the direction out of its quad, and the position-to-uv matrix."""
    outwards, to_uv = np.zeros((32, 3), np.float32), np.zeros((32, 2, 3), np.float32)
    for face, (x, y, z) in enumerate(vertex.FACE_NORMALS):
        to_uv[face::8] = [(1, 0, 0), (0, z, 0)] if z else [(-y, x, 0), (0, 0, 1)]
        outwards[face::8, vertex.FACE_AXES[face]] = [(-1, -1), (1, -1), (-1, 1), (1, 1)]
    return outwards, to_uv


_OUTWARDS, TO_UV = _tables()


def positions_and_uvs(vertices: Vertices, overlapping: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Rows of x, y, z, u, v. The quads of `overlapping` vertices grow a little, to close pinholes."""
    corners = vertices["flags"] & (vertex.FACE_MASK | vertex.HIGH_U | vertex.HIGH_V)
    positions = vertices["position"] * np.float32(1 / vertex.POSITION_UNIT)
    nudge = _OUTWARDS.take(corners, axis=0) * (overlapping * np.float32(_OVERLAP))[:, None]
    result = np.empty((len(vertices), 5), np.float32)
    result[:, :3] = positions + nudge
    result[:, 3:] = np.einsum("nij,nj->ni", TO_UV.take(corners, axis=0), positions)
    models = np.flatnonzero(vertices["flags"] & vertex.MODEL)
    # Kept off the edge, where the texture's opposite side would show.
    result[models, 3:] = np.clip(vertices["uv"][models] / vertex.UV_UNIT, 0.004, 0.996)
    return result


def unit_faces(quads: Vertices, chosen: NDArray[np.bool_]) -> tuple[Vertices, NDArray[np.intp]]:
    """Splits the chosen of (Q, 4) quads back into their faces, if they are merged from whole ones.

    Returns the new quads, in the same order, and the index of the one that each comes from.
    """
    corners = quads["position"].astype(np.int32)
    edges = corners[:, [1, 3]] - corners[:, :1]
    lengths, rests = np.divmod(np.abs(edges).sum(axis=2), vertex.POSITION_UNIT)
    chosen = chosen & ~rests.any(axis=1) & (np.count_nonzero(edges, axis=2) == 1).all(axis=1)
    chosen &= (quads["flags"][:, 0] & vertex.MODEL == 0) & (lengths.max(axis=1) > 1)
    lengths[~chosen] = 1
    counts = lengths.prod(axis=1)
    owner = np.repeat(np.arange(len(quads)), counts)
    along, across = np.divmod(np.arange(len(owner)) - (counts.cumsum() - counts)[owner], lengths[owner, 0])
    step_across, step_along = (np.sign(edges) * vertex.POSITION_UNIT)[owner].transpose(1, 0, 2)
    first = corners[owner, 0] + across[:, None] * step_across + along[:, None] * step_along
    faces: Vertices = quads.view(np.uint64)[owner].view(vertex.VERTEX)
    split = np.stack(
        [first, first + step_across, first + step_across + step_along, first + step_along], axis=1
    )
    faces["position"][chosen[owner]] = split[chosen[owner]]
    return faces, owner
