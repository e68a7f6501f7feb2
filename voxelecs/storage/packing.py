"""Packs an array that belongs to no world into chunks, for the kernels that read those."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.storage.boxes import chunk_box, chunks_in, moved, overlap, window
from voxelecs.storage.chunk_map import ChunkMap
from voxelecs.storage.palette_chunk import PaletteChunk


def packed_chunks(
    ids: NDArray[np.uint16], corner: Voxel, size: int, magnitudes: NDArray[np.uint8] | None = None
) -> ChunkMap:
    """The chunks that hold anything but plain air of an `[x, y, z]` array whose first voxel is `corner`."""
    chunks, box = ChunkMap(size), (corner, moved(corner, ids.shape))
    for coord in chunks_in(*box, chunks.shift):
        whole = chunk_box(coord, chunks.shift)
        part = overlap(whole, box) or whole
        own, stored = ids[window(*part, corner)], None
        if magnitudes is not None:
            from voxelecs.storage.density import FULL

            if (magnitudes[window(*part, corner)] != FULL).any():
                stored = np.full((size, size, size), FULL, np.uint8)
                stored[window(*part, whole[0])] = magnitudes[window(*part, corner)]
        if stored is not None or own.any():
            dense = np.zeros((size, size, size), np.uint16)
            dense[window(*part, whole[0])] = own
            chunks.put(coord, PaletteChunk.from_dense(dense, stored))
    return chunks
