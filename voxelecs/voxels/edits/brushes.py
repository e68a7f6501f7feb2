"""The voxels that a brush covers. A voxel is inside a round brush when its centre is."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.checks import Point, Voxel
from voxelecs.jit.decorators import entry
from voxelecs.storage.boxes import shape_of
from voxelecs.storage.palette_chunk import TRIPLE

Mask = NDArray[np.bool_]
Stroke = tuple[Voxel, Voxel, Mask]
LINE_LIMIT = 2**20

_POINT = types.UniTuple(types.float64, 3)


def rod(start: Point, end: Point, radius: float, round_ends: bool, name: str) -> Stroke:
    """A cylinder or, with round ends, a capsule; which is a sphere if its ends coincide."""
    lo: Any = tuple(math.floor(min(a, b) - radius) for a, b in zip(start, end, strict=True))
    hi: Any = tuple(math.ceil(max(a, b) + radius) for a, b in zip(start, end, strict=True))
    checks.box(lo, hi, name)
    mask = np.empty(shape_of(lo, hi), np.bool_)
    first: Any = tuple(a - corner - 0.5 for a, corner in zip(start, lo, strict=True))
    axis: Any = tuple(b - a for a, b in zip(start, end, strict=True))
    _mark_rod(mask, first, axis, radius, round_ends)
    return lo, hi, mask


@entry(types.boolean[:, :, ::1], _POINT, _POINT, types.float64, types.boolean, nogil=False)
def _mark_rod(mask: Mask, start: Point, axis: Point, radius: float, round_ends: bool) -> None:
    ax, ay, az = axis
    squared = ax * ax + ay * ay + az * az
    for i in range(mask.shape[0]):
        for j in range(mask.shape[1]):
            for k in range(mask.shape[2]):
                x, y, z = i - start[0], j - start[1], k - start[2]
                along = (x * ax + y * ay + z * az) / squared if squared > 0 else 0.0
                t = min(max(along, 0.0), 1.0)
                x, y, z = x - t * ax, y - t * ay, z - t * az
                mask[i, j, k] = x * x + y * y + z * z <= radius * radius and (round_ends or t == along)


def thin_line(start: Point, end: Point) -> NDArray[np.int64]:
    """The (N, 3) voxels from the one that holds `start` to the one that holds `end`, one for each step."""
    first, last = np.floor(start).astype(np.int64), np.floor(end).astype(np.int64)
    steps = int(np.abs(last - first).max())
    if steps > LINE_LIMIT:
        raise ValueError(f"the line is {steps:,} voxels long; the limit is {LINE_LIMIT:,}")
    offsets = np.arange(steps + 1)[:, None] * (last - first)
    voxels: NDArray[np.int64] = first + (2 * offsets + steps) // max(2 * steps, 1)
    return voxels


def connected(voxels: NDArray[np.uint16], start: Voxel, limit: int) -> Mask | None:
    """The cells joined to `start` through faces that hold its id, or None if they are over `limit`."""
    mask = np.zeros(voxels.shape, np.bool_)
    return mask if _flood(voxels, start, mask, np.empty(min(limit, voxels.size), np.int32)) else None


@entry(types.uint16[:, :, ::1], TRIPLE, types.boolean[:, :, ::1], types.int32[::1], nogil=False)
def _flood(voxels: NDArray[np.uint16], start: Voxel, mask: Mask, queue: NDArray[np.int32]) -> bool:
    width, depth, height = voxels.shape
    block = voxels[start]
    mask[start] = True
    queue[0] = (start[0] * depth + start[1]) * height + start[2]
    head, tail = 0, 1
    while head < tail:
        cell = queue[head]
        head += 1
        for face in range(6):
            step = 1 - 2 * (face & 1)
            x = cell // (depth * height) + step * (face >> 1 == 0)
            y = cell // height % depth + step * (face >> 1 == 1)
            z = cell % height + step * (face >> 1 == 2)
            inside = 0 <= x < width and 0 <= y < depth and 0 <= z < height
            if inside and voxels[x, y, z] == block and not mask[x, y, z]:
                if tail == len(queue):
                    return False
                mask[x, y, z] = True
                queue[tail] = (x * depth + y) * height + z
                tail += 1
    return True
