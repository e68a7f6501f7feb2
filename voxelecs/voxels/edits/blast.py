"""The kernel of an explosion: which voxels of a box its blast gets through."""

from __future__ import annotations

import math

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.checks import Point, Voxel
from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.storage.palette_chunk import DENSE

Ids = NDArray[np.uint16]
Mask = NDArray[np.bool_]


@inline
def _outwards(turn: int, middle: int, length: int) -> int:
    """The indices of an axis from `middle` up to the end, and then from just below `middle` down."""
    return middle + turn if middle + turn < length else length - 1 - turn


@inline
def _start(center: float, target: int) -> tuple[int, int]:
    """On one axis: the voxel in which the line to a target begins, and the way that it goes."""
    if target + 0.5 < center:
        return math.ceil(center) - 1, -1
    return math.floor(center), 1


@inline
def _leaves(center: float, voxel: int, step: int, target: int) -> float:
    """On one axis: the share of the line after which it leaves a voxel. It never leaves the target's."""
    return math.inf if voxel == target else (voxel + (step > 0) - center) / (target + 0.5 - center)


@inline
def _has_gap(passed: Mask, x: int, y: int, z: int, i: int, j: int, k: int) -> bool:
    """Whether a step through an edge or a corner can be made face by face, through voxels that are passed."""
    along_x, along_y, along_z = passed[x + i, y, z], passed[x, y + j, z], passed[x, y, z + k]
    if i == 0 or j == 0 or k == 0:
        return bool((i != 0 and along_x) or (j != 0 and along_y) or (k != 0 and along_z))
    return bool(
        (passed[x + i, y + j, z] and (along_x or along_y))
        or (passed[x + i, y, z + k] and (along_x or along_z))
        or (passed[x, y + j, z + k] and (along_y or along_z))
    )


@helper
def _reaches(
    ids: Ids,
    resistance: NDArray[np.float64],
    passed: Mask,
    center: Point,
    target: Voxel,
    distance: float,
    strength: float,
) -> bool:
    """Whether the line to a voxel's centre is open, and its blocks leave some of `strength`."""
    (cx, cy, cz), (tx, ty, tz) = center, target
    (x, sx), (y, sy), (z, sz) = _start(cx, tx), _start(cy, ty), _start(cz, tz)
    nx, ny, nz, done = _leaves(cx, x, sx, tx), _leaves(cy, y, sy, ty), _leaves(cz, z, sz, tz), 0.0
    while x != tx or y != ty or z != tz:
        if not passed[x, y, z]:
            return False
        share = min(nx, ny, nz)
        strength -= resistance[ids[x, y, z]] * (share - done) * distance
        i, j, k = sx * (nx == share), sy * (ny == share), sz * (nz == share)
        if strength <= 0 or (abs(i) + abs(j) + abs(k) > 1 and not _has_gap(passed, x, y, z, i, j, k)):
            return False
        x, y, z, done = x + i, y + j, z + k, share
        if i:
            nx = _leaves(cx, x, sx, tx)
        if j:
            ny = _leaves(cy, y, sy, ty)
        if k:
            nz = _leaves(cz, z, sz, tz)
    return True


@entry(
    DENSE,
    types.float64[::1],
    types.UniTuple(types.float64, 3),
    types.float64,
    types.float64,
    types.boolean[:, :, ::1],
    nogil=False,
)
def blast(
    ids: Ids, resistance: NDArray[np.float64], center: Point, radius: float, power: float, passed: Mask
) -> None:
    """Mark, in a clear mask, the voxels that the blast is strong enough for. `center` lies inside the box.

    Voxels are taken from the centre outwards, so all those on the line to one are decided before it. Air is
    always passed, since only a block can shield.
    """
    cx, cy, cz = center
    width, depth, height = ids.shape
    for i in range(width):
        x = _outwards(i, math.floor(cx), width)
        for j in range(depth):
            y = _outwards(j, math.floor(cy), depth)
            for k in range(height):
                z = _outwards(k, math.floor(cz), height)
                if ids[x, y, z] == 0:
                    passed[x, y, z] = True
                    continue
                a, b, c = x + 0.5 - cx, y + 0.5 - cy, z + 0.5 - cz
                distance = math.sqrt(a * a + b * b + c * c)
                spare = power * (1 - distance / radius) - resistance[ids[x, y, z]]
                if spare > 0:
                    passed[x, y, z] = _reaches(ids, resistance, passed, center, (x, y, z), distance, spare)
