"""Extends the stored density, which reaches two voxels from the surface, to a field of distances."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, inline

Field = NDArray[np.float32]

_FIELD, _MASK = types.float32[:, :, ::1], types.boolean[:, :, ::1]
_STEPS = (-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1)


@inline
def _beside_surface(depths: Field, rigid: Any, x: int, y: int, z: int) -> float:
    """The distance of a voxel that has the surface between it and a neighbour; infinite for any other."""
    own, nearest = np.float64(depths[x, y, z]), math.inf
    for dx, dy, dz in _STEPS:
        other = np.float64(depths[x + dx, y + dy, z + dz])
        if (own > 0) != (other > 0) and not rigid[x + dx, y + dy, z + dz]:
            # Ground that was written as blocks claims to be farther from the surface than the crossing is.
            nearest = min(nearest, abs(own), own / (own - other))
    return float(nearest)


@inline
def _from_neighbours(out: Field, x: int, y: int, z: int) -> float:
    """The distance that follows from the nearer neighbour on each axis: the eikonal equation's solution."""
    first = np.float64(min(out[x - 1, y, z], out[x + 1, y, z]))
    second = np.float64(min(out[x, y - 1, z], out[x, y + 1, z]))
    third = np.float64(min(out[x, y, z - 1], out[x, y, z + 1]))
    a, c = min(first, second, third), max(first, second, third)
    b = max(min(first, second), min(max(first, second), third))
    if a + 1 <= b:
        return float(a + 1)
    distance = (a + b + math.sqrt(2 - (a - b) ** 2)) / 2
    if distance > c:
        distance = (a + b + c + math.sqrt(max(3 - (a - b) ** 2 - (a - c) ** 2 - (b - c) ** 2, 0.0))) / 3
    return float(distance)


@entry(_FIELD, _MASK, types.float64, _FIELD, _MASK, nogil=False)
def find_distances(depths: Field, rigid: Any, most: float, out: Field, known: Any) -> None:
    """Fill `out` with each voxel's unsigned distance from the surface, up to `most`, by fast sweeping.

    `depths` is positive in the ground. The sides of `rigid` voxels are no surface. The outer layer of the
    arrays is only read, and gets `most`. `known` is scratch memory.
    """
    nx, ny, nz = depths.shape
    for x in range(nx):
        for y in range(ny):
            for z in range(nz):
                is_inner = 0 < x < nx - 1 and 0 < y < ny - 1 and 0 < z < nz - 1 and not rigid[x, y, z]
                distance = _beside_surface(depths, rigid, x, y, z) if is_inner else math.inf
                out[x, y, z], known[x, y, z] = min(distance, most), distance < most
    for sweep in range(8):
        for i in range(1, nx - 1):
            x = nx - 1 - i if sweep & 1 else i
            for j in range(1, ny - 1):
                y = ny - 1 - j if sweep & 2 else j
                for k in range(1, nz - 1):
                    z = nz - 1 - k if sweep & 4 else k
                    if not known[x, y, z]:
                        out[x, y, z] = min(out[x, y, z], _from_neighbours(out, x, y, z))
