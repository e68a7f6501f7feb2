"""Gathers the density for a game's mesher that takes it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.jit.linking import linked
from voxelecs.jit.operations import get
from voxelecs.meshing.custom_kernel import FILL_TYPES
from voxelecs.meshing.greedy.masks import Cells
from voxelecs.meshing.greedy.workspace import tables_at
from voxelecs.meshing.smooth.magnitudes import MAGNITUDE_BYTES, fill_magnitudes
from voxelecs.storage.density import FULL, Magnitudes, level_of


@linked(*FILL_TYPES)
def fill_density(
    handles: NDArray[np.int64], given: Magnitudes, chunk: int, pinned_tables: int, padded: Cells,
    density: NDArray[np.float32],
) -> None:  # fmt: skip
    """Fills ``density`` for the ``padded`` ids, from a chunk's handles or the magnitudes ``given``."""
    tables, n, magnitudes = tables_at(pinned_tables), len(padded) - 2, np.empty(MAGNITUDE_BYTES, np.uint8)
    fill_magnitudes(handles, given, chunk, n, magnitudes)
    surfaces, flags, cell = tables.surface, tables.flags, 0
    for x in range(n + 2):
        for y in range(n + 2):
            for z in range(n + 2):
                block = get(padded, cell)
                surface = get(surfaces, block)
                level = level_of(surface == t.SMOOTH, get(magnitudes, cell))
                if surface == t.RIGID and get(flags, block) & t.IS_SOLID:
                    level = FULL
                density[x, y, z], cell = level / FULL, cell + 1
