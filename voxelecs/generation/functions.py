"""Running a game's generator function, plain or compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.generation.bound import BoundGenerator, chunk_scratch
from voxelecs.generation.region import ORIGINS, PARAMS, REGION, VOXELS, Region
from voxelecs.jit.decorators import LibraryKernel, entry, inline, routine
from voxelecs.jit.user_kernels import compile_kernel
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.storage.planes import pack_words

if TYPE_CHECKING:
    from voxelecs.blocks.registry import Blocks

NO_PACKING = 0  # as the `block_count` of a batch kernel

# With an explicit function type, one cached kernel serves every game's function and passes on its exceptions.
_FILL = types.FunctionType(types.void(VOXELS, REGION))


class BoundFunction(BoundGenerator):
    """A Python function, called once a chunk with the GIL held."""

    _warm = False

    def __init__(
        self, function: Callable[..., object], params: NDArray[np.float64], blocks: Blocks, seed: int
    ) -> None:
        self._function = function
        self._params = params
        self._blocks = blocks
        self._seed = seed

    def warm_up(self) -> None:
        if not self._warm:
            super().warm_up()
            self._warm = True

    def _fill(self, out: NDArray[np.uint16], x: int, y: int, z: int, step: int) -> None:
        out.fill(0)
        check_filled(self._function(out, Region(x, y, z, step, self._seed, self._params)), out)
        check_registered(int(out.max()), len(self._blocks))


class BoundKernel(BoundFunction):
    """A `@kernel`, run for a whole batch in one call without the GIL."""

    has_own_kernels = True

    def kernels(self) -> list[LibraryKernel]:
        return [_run_batch]

    def compile_own_kernels(self) -> None:
        compile_kernel(self._function, (VOXELS, REGION))

    def _fill(self, out: NDArray[np.uint16], x: int, y: int, z: int, step: int) -> None:
        self.warm_up()
        origins = np.array([[x, y, z]], np.int64)
        _run_batch(self._function, out, origins, step, self._seed, self._params, NO_PACKING)
        check_registered(int(out.max()), len(self._blocks))

    def _chunks(self, origins: NDArray[np.int64], size: int, step: int) -> list[PaletteChunk | Exception]:
        try:
            self.warm_up()
        except TypeError as error:
            return [error] * len(origins)
        dense = chunk_scratch(size)
        words = _run_batch(self._function, dense, origins, step, self._seed, self._params, len(self._blocks))
        return self._collect(words, origins, size, step)


def check_filled(result: object, *given: NDArray[Any]) -> None:
    """Refuse the result of a function that returned a new array instead of filling the given ones."""
    if isinstance(result, np.ndarray) and not any(np.may_share_memory(result, array) for array in given):
        raise TypeError("a generator must fill `out`; the array that it returned would be ignored")


def check_registered(largest: int, block_count: int) -> None:
    """Refuse generated voxels whose largest id is not in the registry."""
    if largest >= block_count:
        raise ValueError(f"the generator wrote block id {largest}, but the registry has {block_count} blocks")


@inline
def largest_id(voxels: NDArray[np.uint16]) -> int:
    largest = np.uint16(0)
    for i in range(voxels.shape[0]):
        for j in range(voxels.shape[1]):
            for k in range(voxels.shape[2]):
                largest = max(largest, voxels[i, j, k])
    return largest  # type: ignore[return-value]


@inline
def _clear(voxels: NDArray[np.uint16]) -> None:
    for i in range(voxels.shape[0]):
        for j in range(voxels.shape[1]):
            for k in range(voxels.shape[2]):
                voxels[i, j, k] = 0


@routine
def raises(fill: Any, arguments: tuple[Any, ...]) -> bool:
    # A separate function, because on Python 3.14 numba's `try` catches only the first exception in a call.
    try:
        fill(*arguments)
    except Exception:
        return True
    return False


@entry(_FILL, VOXELS, ORIGINS, types.int64, types.int64, PARAMS, types.int64)
def _run_batch(
    fill: Any,
    out: NDArray[np.uint16],
    origins: NDArray[np.int64],
    step: int,
    seed: int,
    params: NDArray[np.float64],
    block_count: int,
) -> list[NDArray[np.uint64]]:
    """Fill and pack each chunk. One that fails gives an empty array.

    If `block_count` is `NO_PACKING`, it only fills `out`, and lets exceptions through.
    """
    results = []
    for b in range(len(origins)):
        region = Region(origins[b, 0], origins[b, 1], origins[b, 2], step, seed, params)
        _clear(out)
        if block_count == NO_PACKING:
            fill(out, region)
        elif raises(fill, (out, region)) or largest_id(out) >= block_count:
            results.append(np.empty(0, np.uint64))
        else:
            results.append(pack_words(out))
    return results
