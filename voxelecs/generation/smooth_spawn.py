"""The height of the smooth surface over a spawn point."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import RIGID, SMOOTH

_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_EDGES = [(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]


def surface_offset(surface: NDArray[np.uint8], magnitudes: NDArray[np.uint8]) -> float:
    """How far above a smooth voxel's top the mesh crosses its column's middle, from -0.5 to 0.5.

    The arrays are 3 by 3 by 2, with that voxel at `[1, 1, 0]`; `surface` has the values of its table. This
    needs no kernel, so a server with no meshes and no bodies compiles none.
    """
    levels = np.where(surface & SMOOTH, np.maximum(magnitudes, 1), -magnitudes.astype(np.int64))
    a, b, c, d = (
        _vertex(surface[i : i + 2, j : j + 2], levels[i : i + 2, j : j + 2]) + np.array([i - 1, j - 1, -0.5])
        for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))
    )
    if np.square(a - c).sum() > np.square(b - d).sum():
        a, b, c, d = b, c, d, a
    # The column is at x = y = 0. It crosses the triangle on its own side of the diagonal from a to c.
    third = b if _cross(c, a) > 0 else d
    weights = np.array([_cross(third, c), _cross(c, a), _cross(a, third)])
    heights = np.array([a[2], third[2], c[2]])
    return float(weights @ heights / weights.sum() if abs(weights.sum()) > 1e-9 else heights.max())


def _vertex(surface: NDArray[np.uint8], levels: NDArray[Any]) -> NDArray[np.float64]:
    """The surface-nets vertex of a cell of eight voxels, from the centre of the first, as it is meshed."""
    if (surface & RIGID).any():
        return np.full(3, 0.5)
    level = levels.ravel().tolist()
    crossings = [
        _CORNERS[a] + (_CORNERS[b] - _CORNERS[a]) * level[a] / (level[a] - level[b])
        for a, b in _EDGES
        if (level[a] > 0) != (level[b] > 0)
    ]
    vertex: NDArray[np.float64] = np.floor(np.mean(crossings, axis=0) * 256 + 0.5) / 256
    return vertex


def _cross(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    return float(a[0] * b[1] - a[1] * b[0])
