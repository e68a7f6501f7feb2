"""Runs a game's function or kernel over chunks' padded voxels, on a worker."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry
from voxelecs.jit.scratch import scratch
from voxelecs.jit.user_kernels import compile_kernel
from voxelecs.storage.palette_chunk import DENSE
from voxelecs.storage.planes import gather_padded

Handles = NDArray[np.int64]


@entry(types.int64[::1], types.int64, types.int64, DENSE)
def gather(handles: Handles, n: int, pad: int, out: NDArray[np.uint16]) -> None:
    gather_padded(handles, n, pad, out)


def run_function(fn: Callable[[Any], Any], size: int, pad: int, handles: Handles) -> list[Any]:
    """Each call gets an array of its own, which it may keep."""
    results: list[Any] = []
    for neighbourhood in handles:
        padded = np.empty((size + 2 * pad,) * 3, np.uint16)
        gather(neighbourhood, size, pad, padded)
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
        self._run = numba.njit(signature, nogil=True)(run)

    def __call__(self, size: int, pad: int, handles: Handles) -> list[Any]:
        outs = np.zeros((len(handles), *self._shape), self._dtype)
        self._run(handles, size, pad, scratch("padded snapshot", (size + 2 * pad,) * 3, np.uint16), outs)
        return [Returned(out.copy()) for out in outs]
