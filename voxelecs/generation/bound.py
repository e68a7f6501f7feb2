"""`BoundGenerator`: a generator tied to one seed and one block registry, ready for workers."""

from __future__ import annotations

import abc
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.jit.decorators import LibraryKernel
from voxelecs.jit.scratch import scratch
from voxelecs.storage.palette_chunk import PaletteChunk

NO_CEILING = 2**31
MIXED = -1
MAX_STEP = 4096
# Wider than the world, because a chunk or an LOD tile at its edge may start outside it.
_ORIGIN_LIMIT = 2**31


class BoundGenerator(abc.ABC):
    """What `Generator.bound_to` returns. It never changes, and any thread may call it.

    Attributes:
        ceiling: Everything at `z >= ceiling` is air. `NO_CEILING` if that is not known.
        radial: Whether up is away from the origin rather than +z.
        has_own_kernels: Whether it runs any `@kernel` of the game's.
        has_density: Whether it gives smooth ground a shape. If not, every magnitude is full.
    """

    ceiling: int = NO_CEILING
    radial: bool = False
    has_own_kernels: bool = False
    has_density: bool = False

    def kernels(self) -> list[LibraryKernel]:
        """The library's kernels that it runs."""
        return []

    def compile_own_kernels(self) -> None:  # noqa: B027
        """The part of `warm_up` that is for the game's kernels."""

    def warm_up(self) -> None:
        """Compile, or load from the cache, everything that the other methods need.

        Raises:
            TypeError: If a game's kernel does not compile.
        """
        self.compile_own_kernels()
        for kernel in self.kernels():
            kernel.warm_up()

    def fill(
        self,
        out: NDArray[np.uint16],
        x: int,
        y: int,
        z: int,
        step: int = 1,
        magnitudes: NDArray[np.uint8] | None = None,
    ) -> None:
        """Overwrite `out[i, j, k]` with the voxel at `(x + i * step, y + j * step, z + k * step)`.

        `magnitudes`, a uint8 array like `out`, gets the size of each cell's density: from 0 if its middle is
        on the smooth surface, to 127 at two cells from it.
        """
        if not isinstance(out, np.ndarray) or out.dtype != np.uint16 or out.ndim != 3:
            raise TypeError("out must be a three-dimensional uint16 array")
        if not out.flags.writeable:
            raise ValueError("out must be writable")
        x, y, z = (
            checks.integer(value, name, -_ORIGIN_LIMIT, _ORIGIN_LIMIT)
            for value, name in ((x, "x"), (y, "y"), (z, "z"))
        )
        step = checks.integer(step, "step", 1, MAX_STEP)
        if magnitudes is not None:
            if not isinstance(magnitudes, np.ndarray) or magnitudes.dtype != np.uint8:
                raise TypeError("magnitudes must be a uint8 array")
            if magnitudes.shape != out.shape or not magnitudes.flags.writeable:
                raise ValueError(f"magnitudes must be writable, and of the shape of out, {out.shape}")
        if out.size == 0:
            return
        dense = out if out.flags.c_contiguous and out.flags.aligned else np.empty(out.shape, np.uint16)
        if magnitudes is None:
            self._fill(dense, x, y, z, step)
        else:
            sizes = magnitudes if magnitudes.flags.c_contiguous else np.empty(out.shape, np.uint8)
            self._fill_with_density(dense, sizes, x, y, z, step)
            if sizes is not magnitudes:
                magnitudes[...] = sizes
        if dense is not out:
            out[...] = dense

    def chunks(self, origins: NDArray[np.int64], size: int, step: int = 1) -> list[PaletteChunk | Exception]:
        """Generate and pack the `size`³ chunks whose first voxels are the (B, 3) `origins`.

        A chunk whose generator raises gets that exception in place of its voxels.
        """
        size = checks.chunk_size(size, "size")
        return self._chunks(_origins(origins), size, checks.integer(step, "step", 1, MAX_STEP))

    def survey(self, origins: NDArray[np.int64], extent: int, step: int = 1) -> NDArray[np.int32]:
        """For each cube `[origin, origin + extent)`, the id that must fill it, or `MIXED` if in doubt.

        The answer is for the cube as generated at `step`.
        """
        extent = checks.integer(extent, "extent", 1, 2**30)
        return self._survey(_origins(origins), extent, checks.integer(step, "step", 1, MAX_STEP))

    def quick_survey(self, origins: NDArray[np.int64], extent: int) -> NDArray[np.int32]:
        """`survey` at step 1 with no look at the terrain, and so with more doubt: for the main thread."""
        return self._survey(origins, extent, 1)

    def spawn_hint(self, x: int, y: int) -> tuple[int, int, int] | None:
        """A voxel just above dry ground near `(x, y)`, or None if the generator cannot tell."""
        return None

    @abc.abstractmethod
    def _fill(self, out: NDArray[np.uint16], x: int, y: int, z: int, step: int) -> None:
        """`fill`, for a C-ordered array that is not empty."""

    def _fill_with_density(
        self, out: NDArray[np.uint16], magnitudes: NDArray[np.uint8], x: int, y: int, z: int, step: int
    ) -> None:
        """`_fill`, and the C-ordered `magnitudes` too."""
        from voxelecs.storage.density import FULL

        self._fill(out, x, y, z, step)
        magnitudes.fill(FULL)

    def _survey(self, origins: NDArray[np.int64], extent: int, step: int) -> NDArray[np.int32]:
        return np.where(origins[:, 2] >= self.ceiling, 0, MIXED).astype(np.int32)

    def _chunks(self, origins: NDArray[np.int64], size: int, step: int) -> list[PaletteChunk | Exception]:
        known = self._survey(origins, size * step, step).tolist()
        return [
            self._chunk(origin, size, step) if block == MIXED else PaletteChunk.uniform(block)
            for origin, block in zip(origins.tolist(), known, strict=True)
        ]

    def _chunk(self, origin: list[int], size: int, step: int) -> PaletteChunk | Exception:
        # Not the thread's scratch array: a game's function may keep it, or call another generator.
        dense = np.empty((size, size, size), np.uint16)
        try:
            if self.has_density:
                magnitudes = np.empty(dense.shape, np.uint8)
                self._fill_with_density(dense, magnitudes, origin[0], origin[1], origin[2], step)
                return PaletteChunk.from_dense(dense, magnitudes)
            self._fill(dense, origin[0], origin[1], origin[2], step)
            return PaletteChunk.from_dense(dense)
        except Exception as error:
            return error

    def _collect(
        self, words: list[NDArray[np.uint64]], origins: NDArray[np.int64], size: int, step: int
    ) -> list[PaletteChunk | Exception]:
        """Wrap a batch kernel's results. An empty one failed, and is run again alone to learn why."""
        return [
            PaletteChunk.from_words(packed)
            if len(packed)
            else self._chunk(origins[index].tolist(), size, step)
            for index, packed in enumerate(words)
        ]


def chunk_scratch(size: int) -> NDArray[np.uint16]:
    """This thread's array for a batch kernel to fill."""
    return scratch("generated_voxels", (size, size, size), np.uint16)


def magnitude_scratch(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """This thread's array for the magnitudes of what a batch kernel fills."""
    return scratch("generated_magnitudes", shape, np.uint8)


def _origins(origins: Any) -> NDArray[np.int64]:
    array = np.asarray(checks.unmasked(origins, "origins"))
    if array.size == 0:
        return np.empty((0, 3), np.int64)
    if array.ndim != 2 or array.shape[1] != 3 or array.dtype.kind not in "iu":
        raise ValueError(f"origins must be an (N, 3) array of integers, not {array.dtype} {array.shape}")
    return np.require(array, np.int64, ["C", "A", "W"])
