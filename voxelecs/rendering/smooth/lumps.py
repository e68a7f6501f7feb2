"""A smooth block as an item: a cube with its edges and corners rounded off."""

from __future__ import annotations

import numpy as np

from voxelecs.blocks.images import picture_span
from voxelecs.formats.surfaces import Surface

_CUTS = 8  # quads along each side of a face
_SQUARENESS = 3.0  # 2 would give a ball


def rounded(cube: Surface) -> Surface:
    """Some faces of the unit cube, cut into small quads and moved onto the lump."""
    starts = np.indices((_CUTS, _CUTS)).reshape(2, -1, 1)
    u, v = (starts + np.array([[[0, 1, 1, 0]], [[0, 0, 1, 1]]])).reshape(2, -1) / _CUTS
    weights = np.column_stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v]).astype(np.float32)
    points = (weights @ cube.positions.reshape(-1, 4, 3)).reshape(-1, 3) - np.float32(0.5)
    points /= 2 * np.linalg.norm(points, _SQUARENESS, axis=1, keepdims=True)
    normals = np.sign(points) * np.abs(points) ** np.float32(_SQUARENESS - 1)
    span = 1 if cube.image is None else picture_span(cube.image)
    return cube._replace(
        positions=points + np.float32(0.5),
        normals=normals / np.linalg.norm(normals, axis=1, keepdims=True),
        uvs=(weights @ cube.uvs.reshape(-1, 4, 2)).reshape(-1, 2) / np.float32(span),
        colors=np.repeat(cube.colors[::4], len(weights), axis=0),
        brightness=np.ones(len(points), np.float32),
    )
