"""Runs a kernel that decodes palette indices, and puts its faults into words."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.errors import FormatError
from voxelecs.formats.cells import Cells, Indices
from voxelecs.formats.schematics import kernels, limits
from voxelecs.formats.schematics.grids import checked_volume, minecraft_cells
from voxelecs.formats.schematics.kernels import Bytes

Decoder = Callable[[Bytes, int, NDArray[np.int32], NDArray[np.int32], Indices], tuple[int, int]]

# With more cells than this, a first pass only counts them, so that the limit is checked before allocating.
_FIRST_CELLS = 1 << 21


def decoded_cells(
    decoder: Decoder, data: Bytes, palette: NDArray[np.int32], size: Voxel, earlier_cells: int = 0
) -> tuple[Cells, Indices]:
    """Return what `minecraft_cells` does. `palette` has a name's number for each index, or -1."""
    volume = checked_volume(size)
    room = min(volume, _FIRST_CELLS)
    while True:
        positions, numbers = np.empty(room, np.int32), np.empty(room, np.uint16)
        status, count = decoder(data, volume, palette, positions, numbers)
        if status != kernels.OK:
            faults = {
                kernels.CUT_SHORT: f"is too short for its {volume:,} positions",
                kernels.TOO_LONG: f"is too long for its {volume:,} positions",
                kernels.BAD_LENGTH: "has a varint of more than five bytes",
                kernels.BAD_INDEX: f"has the index {count:,}, which its palette lacks",
            }
            raise FormatError(f"its block data {faults[status]}")
        limits.check(earlier_cells + count, limits.MAX_CELLS, "blocks")
        if count <= room:
            return minecraft_cells(positions[:count], numbers[:count], size)
        room = count
