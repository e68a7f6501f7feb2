"""Converts between densities as a game gives them, and the ids and magnitudes that are stored."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numpy.typing import ArrayLike, NDArray

from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.stock import DEFAULT_GROUND
from voxelecs.blocks.tables import IS_SOLID, RIGID, SMOOTH, BlockTables
from voxelecs.jit.decorators import entry
from voxelecs.storage.density import FULL, Magnitudes
from voxelecs.storage.palette_chunk import DENSE

Ids = NDArray[np.uint16]
Mask = NDArray[np.bool_]
Densities = NDArray[np.float32]


def checked_density(values: ArrayLike, name: str) -> Densities:
    """The values as float32, or `TypeError` or `ValueError` unless they are numbers from -1 to 1."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must hold numbers from -1 to 1, not {array.dtype}")
    check_range(array, name)
    return array.astype(np.float32, copy=False)


def check_range(density: NDArray[Any], name: str) -> None:
    """Raise `ValueError` for the first value that is NaN, or not from -1 to 1."""
    if not -1 <= density.min(initial=0) <= density.max(initial=0) <= 1:
        index = np.argwhere(~((density >= -1) & (density <= 1)))[0].tolist()
        value = density[tuple(index)]
        found = "NaN" if np.isnan(value) else f"{value}; numpy.clip brings it into range"
        raise ValueError(f"{name} must be from -1 to 1, but {name}{index or ''} is {found}")


def levels_of(smooth: Mask, magnitudes: Magnitudes) -> NDArray[np.int8]:
    """`storage.density.level_of` for arrays."""
    return np.where(smooth, np.maximum(magnitudes, 1).view(np.int8), -magnitudes.view(np.int8))


def density_of(tables: BlockTables, ids: Ids, magnitudes: Magnitudes) -> Densities:
    """Smooth ground is above 0, other solid blocks are 1, and the rest is 0 or less."""
    levels = levels_of(is_smooth(tables, ids), magnitudes)
    levels[(tables.surface[ids] & RIGID != 0) & (tables.flags[ids] & IS_SOLID != 0)] = FULL
    return np.divide(levels, FULL, dtype=np.float32)


def magnitudes_of(density: Densities) -> Magnitudes:
    """For densities from -1 to 1."""
    magnitudes: Magnitudes = (np.abs(density) * FULL + 0.5).astype(np.uint8)
    return np.maximum(magnitudes, density > 0, out=magnitudes)


def is_smooth(tables: BlockTables, ids: Ids) -> Mask:
    smooth: Mask = tables.surface[ids] & SMOOTH != 0
    return smooth


def blurred(field: Densities) -> Densities:
    """The mean of each 3³ box of a 3D array. It is wrong in the outer layer."""
    for axis in range(3):
        field = (np.roll(field, 1, axis) + field + np.roll(field, -1, axis)) * np.float32(1 / 3)
    return field


def shaped(blocks: Blocks, ids: Ids, density: Densities, chosen: Mask, block: int | None = None) -> Ids:
    """New ids for a 3D array, which agree with the density of its chosen voxels, none of them `RIGID`.

    Ground whose density is not positive becomes air. Air, liquid and plants whose density is positive become
    `block`; or else the nearest smooth material that the new ground touches; or else the default one.
    """
    smooth, positive = is_smooth(blocks.tables, ids), density > 0
    result, unfilled = np.array(ids, order="C"), np.ascontiguousarray(chosen & positive & ~smooth)
    if block is None and unfilled.any():
        _spread_materials(result, np.ascontiguousarray(smooth), unfilled)
    if unfilled.any():
        result[unfilled] = default_ground(blocks) if block is None else block
    result[chosen & smooth & ~positive] = 0
    return result


def default_ground(blocks: Blocks) -> int:
    """The registry's `smooth_stone`, or its first smooth block; with neither, the stock block is added."""
    smooth = np.flatnonzero(blocks.tables.surface[: len(blocks)] & SMOOTH).tolist()
    if DEFAULT_GROUND in blocks and blocks[DEFAULT_GROUND] in smooth:
        return blocks[DEFAULT_GROUND]
    if smooth:
        return int(smooth[0])
    if blocks.catalog.is_defined(DEFAULT_GROUND):
        raise ValueError(
            f"new ground needs a smooth block, and {DEFAULT_GROUND!r} is not one here; "
            "add one with blocks.add(name, smooth=True)"
        )
    return blocks.ensure(DEFAULT_GROUND)


_MASK = types.boolean[:, :, ::1]
# Where a voxel looks for its material: below first, so that raised ground keeps its turf.
_STEPS = (0, 0, -1), (-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, 1)


@entry(DENSE, _MASK, _MASK, nogil=False)
def _spread_materials(ids: Ids, smooth: Any, unfilled: Any) -> None:
    """Give the unfilled voxels the ids of the smooth ones, breadth first, and clear those that get one."""
    nx, ny, nz = ids.shape
    queue, count = np.empty(np.count_nonzero(unfilled), np.int64), 0
    for x in range(nx):
        for y in range(ny):
            for z in range(nz):
                for dx, dy, dz in _STEPS:
                    i, j, k = x + dx, y + dy, z + dz
                    if not unfilled[x, y, z]:
                        break
                    if 0 <= i < nx and 0 <= j < ny and 0 <= k < nz and smooth[i, j, k]:
                        ids[x, y, z], unfilled[x, y, z] = ids[i, j, k], False
                        queue[count], count = (x * ny + y) * nz + z, count + 1
    for index in range(len(queue)):
        if index == count:
            break
        x, y, z = queue[index] // (ny * nz), queue[index] // nz % ny, queue[index] % nz
        for dx, dy, dz in _STEPS:
            i, j, k = x - dx, y - dy, z - dz
            if 0 <= i < nx and 0 <= j < ny and 0 <= k < nz and unfilled[i, j, k]:
                ids[i, j, k], unfilled[i, j, k] = ids[x, y, z], False
                queue[count], count = (i * ny + j) * nz + k, count + 1
