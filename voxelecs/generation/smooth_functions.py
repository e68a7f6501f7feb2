"""Running a game's generator function that writes density, plain or compiled.

The function fills a box one cell larger on every side than the one that is wanted. So a cell that has
density but no material finds its neighbours' the same way, wherever the box ends.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import RIGID, SMOOTH
from voxelecs.generation.bound import chunk_scratch, magnitude_scratch
from voxelecs.generation.functions import (
    NO_PACKING,
    BoundFunction,
    check_filled,
    check_registered,
    largest_id,
    raises,
)
from voxelecs.generation.region import ORIGINS, PARAMS, REGION, SURFACE, VOXELS, Region
from voxelecs.jit.decorators import LibraryKernel, entry, helper, inline
from voxelecs.jit.scratch import scratch
from voxelecs.jit.user_kernels import compile_kernel
from voxelecs.storage.density import FULL, MAGNITUDES, Magnitudes, attach, with_magnitudes
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.storage.planes import pack_words

if TYPE_CHECKING:
    from voxelecs.blocks.registry import Blocks

Ids = NDArray[np.uint16]
Density = NDArray[np.float32]
Surface = NDArray[np.uint8]

UNWRITTEN = -np.inf  # below every density, so that a function can unite shapes with `maximum`

_DENSITY = types.float32[:, :, ::1]
_FILL = types.FunctionType(types.void(VOXELS, REGION, _DENSITY))


class BoundSmoothFunction(BoundFunction):
    """A Python function, called once a chunk with the GIL held. `material` is the default smooth block."""

    has_density = True

    def __init__(
        self,
        function: Callable[..., object],
        params: NDArray[np.float64],
        blocks: Blocks,
        seed: int,
        material: int,
    ) -> None:
        super().__init__(function, params, blocks, seed)
        self._material = material

    def kernels(self) -> list[LibraryKernel]:
        return [_reconcile_box, attach]

    def _fill(self, out: Ids, x: int, y: int, z: int, step: int) -> None:
        self._fill_with_density(out, np.empty(out.shape, np.uint8), x, y, z, step)

    def _fill_with_density(self, out: Ids, magnitudes: Magnitudes, x: int, y: int, z: int, step: int) -> None:
        # Not the thread's scratch arrays: the function may keep them, or call another generator.
        padded = [n + 2 for n in out.shape]
        ids, density = np.zeros(padded, np.uint16), np.full(padded, UNWRITTEN, np.float32)
        if not self._run(ids, density, out, magnitudes, (x, y, z), step):
            i, j, k = np.argwhere(np.isnan(density[1:-1, 1:-1, 1:-1]))[0].tolist()
            voxel = tuple(at + n * step + step // 2 for at, n in ((x, i), (y, j), (z, k)))
            raise ValueError(f"the generator wrote a density that is NaN, for the voxel {voxel}")
        check_registered(int(out.max()), len(self._blocks))

    def _run(
        self, ids: Ids, density: Density, out: Ids, magnitudes: Magnitudes, origin: tuple[int, ...], step: int
    ) -> bool:
        """Call the function on the padded arrays, and fill the others. Returns False for a NaN."""
        x, y, z = (at + step // 2 - step for at in origin)
        result = self._function(ids, Region(x, y, z, step, self._seed, self._params), density)
        check_filled(result, ids, density)
        surface = self._blocks.catalog.builder.surface
        return _reconcile_box(ids, density, out, magnitudes, surface, self._material, step)


class BoundSmoothKernel(BoundSmoothFunction):
    """A `@kernel`, run for a whole batch in one call without the GIL."""

    has_own_kernels = True

    def kernels(self) -> list[LibraryKernel]:
        return [_run_smooth_batch, attach]

    def compile_own_kernels(self) -> None:
        compile_kernel(self._function, (VOXELS, REGION, _DENSITY))

    def _run(
        self, ids: Ids, density: Density, out: Ids, magnitudes: Magnitudes, origin: tuple[int, ...], step: int
    ) -> bool:
        self.warm_up()
        return not self._batch(ids, density, out, magnitudes, np.array([origin], np.int64), step, NO_PACKING)

    def _chunks(self, origins: NDArray[np.int64], size: int, step: int) -> list[PaletteChunk | Exception]:
        try:
            self.warm_up()
        except TypeError as error:
            return [error] * len(origins)
        out, padded = chunk_scratch(size), (size + 2,) * 3
        ids, density = (
            scratch("written_ids", padded, np.uint16),
            scratch("written_density", padded, np.float32),
        )
        words = self._batch(ids, density, out, magnitude_scratch(out.shape), origins, step, len(self._blocks))
        return self._collect(words, origins, size, step)

    def _batch(
        self,
        ids: Ids,
        density: Density,
        out: Ids,
        magnitudes: Magnitudes,
        origins: NDArray[np.int64],
        step: int,
        block_count: int,
    ) -> list[NDArray[np.uint64]]:
        return _run_smooth_batch(
            self._function, ids, density, out, magnitudes, self._blocks.catalog.builder.surface,
            self._material, origins, step, self._seed, self._params, block_count,
        )  # fmt: skip


@inline
def _material_beside(ids: Ids, i: int, j: int, k: int, surface: Surface, material: int) -> int:
    """The first smooth block among a cell's six neighbours, starting below, or else `material`."""
    for block in (
        ids[i, j, k - 1], ids[i - 1, j, k], ids[i + 1, j, k], ids[i, j - 1, k], ids[i, j + 1, k],
        ids[i, j, k + 1],
    ):  # fmt: skip
        if surface[block] & SMOOTH:
            return int(np.int64(block))
    return material


@helper
def _reconcile(
    ids: Ids, density: Density, out: Ids, magnitudes: Magnitudes, surface: Surface, material: int, step: int
) -> bool:
    """Fill `out` and `magnitudes` from the padded arrays, so that they agree. Returns False for a NaN."""
    per_cell, has_nan = np.float32(FULL / step), False
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            values, blocks = density[i + 1, j + 1], ids[i + 1, j + 1]
            # In 32 bits, and with no branch, so that it vectorises.
            for k in range(out.shape[2]):
                value = values[np.uint64(k + 1)]
                has_nan |= value != value
                size = abs(value) * per_cell + np.float32(0.5)
                magnitudes[i, j, k] = np.int32(size if size < np.float32(FULL) else np.float32(FULL))
                out[i, j, k] = blocks[np.uint64(k + 1)]
            for k in range(out.shape[2]):
                block, value = out[i, j, k], values[np.uint64(k + 1)]
                if block == 0 and value <= 0.0:
                    continue
                if surface[block] & SMOOTH:
                    if UNWRITTEN < value <= 0.0:
                        out[i, j, k] = 0
                elif value > 0.0 and not surface[block] & RIGID:
                    out[i, j, k] = _material_beside(ids, i + 1, j + 1, k + 1, surface, material)
    return not has_nan


@entry(VOXELS, _DENSITY, VOXELS, MAGNITUDES, SURFACE, types.int64, types.int64)
def _reconcile_box(
    ids: Ids, density: Density, out: Ids, magnitudes: Magnitudes, surface: Surface, material: int, step: int
) -> bool:
    return _reconcile(ids, density, out, magnitudes, surface, material, step)


@inline
def _clear(ids: Ids, density: Density) -> None:
    for i in range(ids.shape[0]):
        for j in range(ids.shape[1]):
            for k in range(ids.shape[2]):
                ids[i, j, k], density[i, j, k] = 0, UNWRITTEN


@entry(
    _FILL, VOXELS, _DENSITY, VOXELS, MAGNITUDES, SURFACE, types.int64, ORIGINS, types.int64, types.int64,
    PARAMS, types.int64,
)  # fmt: skip
def _run_smooth_batch(
    fill: Any,
    ids: Ids,
    density: Density,
    out: Ids,
    magnitudes: Magnitudes,
    surface: Surface,
    material: int,
    origins: NDArray[np.int64],
    step: int,
    seed: int,
    params: NDArray[np.float64],
    block_count: int,
) -> list[NDArray[np.uint64]]:
    """Fill and pack each chunk. One that fails gives an empty array.

    If `block_count` is `NO_PACKING`, it lets exceptions through, and gives only the empty array of a NaN.
    """
    results, shift, packs = [], step // 2 - step, block_count != NO_PACKING
    for b in range(len(origins)):
        region = Region(
            origins[b, 0] + shift, origins[b, 1] + shift, origins[b, 2] + shift, step, seed, params
        )
        _clear(ids, density)
        if not packs:
            fill(ids, region, density)
        if (
            (packs and raises(fill, (ids, region, density)))
            or not _reconcile(ids, density, out, magnitudes, surface, material, step)
            or (packs and largest_id(out) >= block_count)
        ):
            results.append(np.empty(0, np.uint64))
        elif packs:
            results.append(with_magnitudes(pack_words(out), magnitudes))
    return results
