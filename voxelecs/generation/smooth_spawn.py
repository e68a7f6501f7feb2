"""The height of the smooth surface over a spawn point."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.density import levels_of
from voxelecs.blocks.tables import RIGID, SMOOTH
from voxelecs.storage.surface_nets import cell_vertex


def surface_offset(surface: NDArray[np.uint8], magnitudes: NDArray[np.uint8]) -> float:
    """How far above a smooth voxel's top the mesh crosses its column's middle, from -0.5 to 0.5.

    The arrays are 3 by 3 by 2, with that voxel at `[1, 1, 0]`; `surface` has the values of its table. This
    needs no kernel, so a server with no meshes and no bodies compiles none.
    """
    levels = levels_of(surface == SMOOTH, magnitudes)
    a, b, c, d = (
        _vertex(surface[i : i + 2, j : j + 2], levels[i : i + 2, j : j + 2]) + np.array([i - 0.5, j - 0.5, 0])
        for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))
    )
    if np.square(a - c).sum() > np.square(b - d).sum():
        a, b, c, d = b, c, d, a
    # The column is at x = y = 0. It crosses the triangle on its own side of the diagonal from a to c.
    third = b if _cross(c, a) > 0 else d
    weights = np.array([_cross(third, c), _cross(c, a), _cross(a, third)])
    heights = np.array([a[2], third[2], c[2]])
    return float(weights @ heights / weights.sum() if abs(weights.sum()) > 1e-9 else heights.max())


def _vertex(surface: NDArray[np.uint8], levels: NDArray[np.int8]) -> NDArray[np.float64]:
    """The vertex of a cell of eight voxels, from its middle."""
    word = 0 if (surface == RIGID).any() else int.from_bytes(levels.tobytes(), "little")
    offset: tuple[int, int, int] = cell_vertex.py_func(word)  # type: ignore[attr-defined]
    return np.array(offset, np.float64) / 256


def _cross(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    return float(a[0] * b[1] - a[1] * b[0])
