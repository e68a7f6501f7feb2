"""`VoxelSnapshot`: chunks' voxels as a job reads them, and the running of a game's kernel over them."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterator
from typing import Any, overload

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import entry
from voxelecs.jit.scratch import scratch
from voxelecs.jit.user_kernels import compile_adapter, compile_kernel
from voxelecs.storage.chunk_map import ChunkMap, Coords
from voxelecs.storage.palette_chunk import DENSE
from voxelecs.storage.planes import gather_padded

Handles = NDArray[np.int64]


@entry(types.int64[::1], types.int64, types.int64, DENSE)
def gather(handles: Handles, n: int, pad: int, out: NDArray[np.uint16]) -> None:
    gather_padded(handles, n, pad, out)


class VoxelSnapshot:
    """The voxels of some chunks as they were at one moment. Any thread may read it; `len` counts the chunks.

    Indexing or iterating unpacks a chunk into a new uint16 `[x, y, z]` array, with `padding` layers of its
    neighbours on each side. A slice is another snapshot. Taking one copies no voxels.

    Attributes:
        coords: (N, 3): the chunks.
        size: The length of their sides, without padding.
        padding: 0 or 1.
    """

    def __init__(self, chunks: ChunkMap, coords: Coords, padding: int, tables: BlockTables) -> None:
        self.coords, self.size, self.padding = coords, chunks.size, checks.integer(padding, "padding", 0, 1)
        self._lease, self._tables = chunks.lease(), tables
        self.handles = chunks.neighbourhoods(coords)

    def __len__(self) -> int:
        return len(self.coords)

    def __iter__(self) -> Iterator[NDArray[np.uint16]]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> NDArray[np.uint16]: ...
    @overload
    def __getitem__(self, index: slice) -> VoxelSnapshot: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            part = copy.copy(self)
            part.coords, part.handles = self.coords[index], self.handles[index].copy()
            return part
        voxels = np.empty((self.size + 2 * self.padding,) * 3, np.uint16)
        gather(self.handles[index], self.size, self.padding, voxels)
        return voxels

    def density(self, index: int) -> NDArray[np.float32]:
        """A new array of one chunk's density, with the same padding, as `world.density` reads it."""
        from voxelecs.blocks.density import density_of
        from voxelecs.storage.density import unpack_magnitudes

        ids, n, pad = self[index], self.size, self.padding
        magnitudes = np.empty(ids.shape, np.uint8)
        spans = itertools.product(((n - pad, pad, 0), (0, n, pad), (0, pad, pad + n)), repeat=3)
        for handle, span in zip(self.handles[index].tolist(), spans, strict=True):
            lo, shape, at = zip(*span, strict=True)
            unpack_magnitudes(handle, n, lo, shape, magnitudes, at)
        return density_of(self._tables, ids, magnitudes)


def run_function(fn: Callable[[Any], Any], chunks: VoxelSnapshot) -> list[Any]:
    """Each call gets an array of its own, which it may keep."""
    results: list[Any] = []
    for padded in chunks:
        try:
            results.append(Returned(fn(padded)))
        except Exception as error:
            results.append(error)
    return results


class Returned:
    """Tells an exception that a function returned from one that it raised."""

    def __init__(self, value: object) -> None:
        self.value = value


class KernelRunner:
    """Calls a game's `kernel(padded, out)` for a whole batch without the GIL."""

    def __init__(self, kernel: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._shape, self._dtype = shape, dtype
        out_type = types.Array(numba.from_dtype(dtype), len(shape), "C")
        compile_kernel(kernel, (DENSE, out_type))
        batch_type = out_type.copy(ndim=len(shape) + 1)

        def run(handles: Handles, n: int, pad: int, padded: Any, outs: Any) -> None:
            for i in range(len(handles)):
                gather_padded(handles[i], n, pad, padded)
                kernel(padded, outs[i])

        signature = (types.int64[:, ::1], types.int64, types.int64, DENSE, batch_type)
        self._run = compile_adapter(run, signature)

    def __call__(self, chunks: VoxelSnapshot) -> list[Any]:
        size, pad, handles = chunks.size, chunks.padding, chunks.handles
        outs = np.zeros((len(handles), *self._shape), self._dtype)
        self._run(handles, size, pad, scratch("padded snapshot", (size + 2 * pad,) * 3, np.uint16), outs)
        return [Returned(out.copy()) for out in outs]
