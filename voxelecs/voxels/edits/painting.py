"""Kernels that write a masked box, or an array, into one chunk. Each returns the box that it changed."""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.bits import NONE, leading_zeros, trailing_zeros
from voxelecs.jit.decorators import entry
from voxelecs.storage.palette_chunk import DENSE, TRIPLE, Triple
from voxelecs.storage.planes import BITS, header, holding, planes_of

Changed = tuple[int, int, int, int, int, int]  # lo and hi within the chunk; hi is 0 if nothing changed
Mask = NDArray[np.bool_]

_MASK = types.boolean[:, :, ::1]
_I = types.int64


@entry(_I, _I, TRIPLE, _MASK, _I, nogil=False)
def paint_mask(handle: int, n: int, lo: Triple, mask: Mask, position: int) -> Changed:
    """Give a palette position to the marked voxels of a packed chunk, in place. The box must fit it."""
    bits = header(handle, BITS)
    x0, y0, x1, y1, heights = n, n, 0, 0, NONE
    for i in range(mask.shape[0]):
        for j in range(mask.shape[1]):
            run = NONE
            for k in range(mask.shape[2]):
                run |= np.uint64(mask[i, j, k]) << np.uint64(lo[2] + k)
            x, y = lo[0] + i, lo[1] + j
            index = (x * n + y) * n
            words, offset = planes_of(handle, index >> 6), np.uint64(index & 63)
            changed = (run << offset) & ~holding(words, bits, position)
            if changed:
                for plane in range(bits):
                    words[plane] = (
                        words[plane] | changed if (position >> plane) & 1 else words[plane] & ~changed
                    )
                x0, y0, x1, y1 = min(x0, x), min(y0, y), x + 1, max(y1, y + 1)
                heights |= changed >> offset
    return x0, y0, trailing_zeros(heights), x1, y1, 64 - leading_zeros(heights)


@entry(DENSE, TRIPLE, DENSE, nogil=False)
def overlay(dense: NDArray[np.uint16], lo: Triple, values: NDArray[np.uint16]) -> Changed:
    """Copy `values` into an unpacked chunk at `lo`. The box must fit the chunk."""
    x0, y0, x1, y1, heights = 64, 64, 0, 0, NONE
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            x, y, changed = lo[0] + i, lo[1] + j, NONE
            for k in range(values.shape[2]):
                z = np.uint64(lo[2] + k)  # unsigned, so that numba adds no test for a negative index
                changed |= np.uint64(dense[x, y, z] != values[i, j, k]) << z
                dense[x, y, z] = values[i, j, k]
            if changed:
                x0, y0, x1, y1 = min(x0, x), min(y0, y), x + 1, max(y1, y + 1)
                heights |= changed
    return x0, y0, trailing_zeros(heights), x1, y1, 64 - leading_zeros(heights)
