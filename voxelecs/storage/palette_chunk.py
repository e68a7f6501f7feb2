"""`PaletteChunk`: one chunk's voxels, as Python holds them."""

from __future__ import annotations

import functools

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.bits import ALL, address_of, trailing_zeros
from voxelecs.jit.decorators import entry
from voxelecs.storage import planes
from voxelecs.storage.planes import BITS, COUNT, DENSITY, PALETTE, ROWS

Triple = tuple[int, int, int]
TRIPLE = types.UniTuple(types.int64, 3)
DENSE = types.uint16[:, :, ::1]


class PaletteChunk:
    """A palette and bit planes (see `voxelecs.storage.planes`), or one id.

    It does not change once a job, a save or the undo history can see it; `ChunkMap.writable`
    decides that.

    Attributes:
        words: The packed words, or None when the chunk is uniform.
        handle: What a kernel is given: the id, or the address of `words`.
        has_density: Whether it stores any density. If not, every voxel's magnitude is `density.FULL`.
        private_to: The `ChunkMap`'s lease count when only the main thread could see this chunk. It may be
            changed in place only while the count is still that.
    """

    __slots__ = ("handle", "has_density", "private_to", "words")

    def __init__(self, words: NDArray[np.uint64] | None, handle: int) -> None:
        self.words = words
        self.handle = handle
        self.has_density = words is not None and words.item(DENSITY) != 0
        self.private_to = -1

    @staticmethod
    @functools.cache
    def uniform(block: int) -> PaletteChunk:
        """The chunk that holds nothing but `block`. All such chunks share one object."""
        return PaletteChunk(None, block)

    @staticmethod
    def from_words(words: NDArray[np.uint64]) -> PaletteChunk:
        """Take over what `pack_words` returned."""
        return (
            PaletteChunk.uniform(int(words[0]))
            if len(words) == 1
            else PaletteChunk(words, words_address(words))
        )

    @staticmethod
    def from_dense(dense: NDArray[np.uint16], magnitudes: NDArray[np.uint8] | None = None) -> PaletteChunk:
        """Pack an n³ array of ids, and perhaps the magnitudes of their density."""
        if dense.ndim != 3 or dense.size % 64:
            raise ValueError(f"dense must be a chunk-sized cube, not {dense.shape}")
        if magnitudes is not None and magnitudes.shape != dense.shape:
            raise ValueError(f"magnitudes must have the shape {dense.shape}, not {magnitudes.shape}")
        chunk = PaletteChunk.from_words(pack(np.require(dense, np.uint16, ["C", "A", "W"])))
        return chunk if magnitudes is None else chunk.with_magnitudes(magnitudes)

    @property
    def nbytes(self) -> int:
        return 0 if self.words is None else self.words.nbytes

    def dense(self, size: int, lo: Triple = (0, 0, 0), shape: Triple | None = None) -> NDArray[np.uint16]:
        """A new [x, y, z] array of the ids of a chunk of this size, or of a box that must lie within it."""
        if self.words is not None and self.words[ROWS] * 64 != size**3:
            raise ValueError(f"size {size} is not this chunk's")
        out = np.empty(shape := shape or (size, size, size), np.uint16)
        unpack(self.handle, size, lo, shape, out, (0, 0, 0))
        return out

    def magnitudes(self, size: int, lo: Triple = (0, 0, 0), shape: Triple | None = None) -> NDArray[np.uint8]:
        """Likewise for the magnitudes of its density: see `density`."""
        from voxelecs.storage.density import unpack_magnitudes

        out = np.empty(shape := shape or (size, size, size), np.uint8)
        unpack_magnitudes(self.handle, size, lo, shape, out, (0, 0, 0))
        return out

    def _id_words(self) -> NDArray[np.uint64]:
        """What `pack_words` would give: `words` with no density, or a uniform chunk's one word."""
        if self.words is None:
            return np.array([self.handle], np.uint64)
        if not self.has_density:
            return self.words
        words = self.words[: self.words.item(DENSITY)].copy()
        words[DENSITY] = 0
        return words

    def with_magnitudes(self, magnitudes: NDArray[np.uint8]) -> PaletteChunk:
        """A chunk with the same ids and these n³ magnitudes. It may share this one's words."""
        from voxelecs.storage.density import attach

        return PaletteChunk.from_words(
            attach(self._id_words(), np.require(magnitudes, np.uint8, ["C", "A", "W"]))
        )

    def with_density_of(self, other: PaletteChunk, size: int) -> PaletteChunk:
        """The same for another chunk's magnitudes. This one must have no density."""
        if self.words is None or other.words is None or not other.has_density:
            return self.with_magnitudes(other.magnitudes(size))
        words = np.concatenate((self.words, other.words[other.words.item(DENSITY) :]))
        words[DENSITY] = len(self.words)
        return PaletteChunk.from_words(words)

    def stores_magnitude(self, index: int) -> bool:
        """Whether the voxel at an index of a chunk that `has_density` has other than the default."""
        assert self.words is not None
        return bool(self.words.item(self.words.item(DENSITY) + (index >> 6)) >> (index & 63) & 1)

    def listed_ids(self) -> NDArray[np.uint16]:
        """The palette as stored: a view of every id in use, and perhaps of some that no longer are."""
        if self.words is None:
            return np.array([self.handle], np.uint16)
        return self.words[PALETTE:].view(np.uint16)[: int(self.words[COUNT])]

    def used_ids(self) -> NDArray[np.uint16]:
        """Exactly the ids in use, sorted."""
        listed = self.listed_ids()
        if self.words is None:
            return listed
        used = np.zeros(len(listed), np.bool_)
        _mark_used(self.handle, used)
        return np.sort(listed[used])


@entry(types.uint64[::1], nogil=False)
def words_address(words: NDArray[np.uint64]) -> int:
    """The array's address, five times as quickly as `words.ctypes.data`."""
    return int(address_of(words))


@entry(DENSE, nogil=False)
def pack(dense: NDArray[np.uint16]) -> NDArray[np.uint64]:
    return planes.pack_words(dense)


@entry(types.int64, types.int64, TRIPLE, TRIPLE, DENSE, TRIPLE, nogil=False)
def unpack(handle: int, n: int, lo: Triple, shape: Triple, out: NDArray[np.uint16], at: Triple) -> None:
    planes.unpack_box(handle, n, lo, shape, out, at)


@entry(types.int64, types.int64, nogil=False)
def read_voxel(handle: int, index: int) -> int:
    return planes.voxel_at(handle, index)


@entry(types.int64, types.boolean[::1], nogil=False)
def _mark_used(handle: int, used: NDArray[np.bool_]) -> None:
    bits = planes.header(handle, BITS)
    for row in range(planes.header(handle, ROWS)):
        words = planes.planes_of(handle, row)
        left = ALL
        while left:
            position = planes.position_at(words, bits, trailing_zeros(left))
            left &= ~planes.holding(words, bits, position)
            used[position] = True


def block_at(chunk: PaletteChunk, voxel: Triple, size: int) -> int:
    """The id at a voxel of a chunk, which is given in the world's coordinates."""
    return read_voxel(chunk.handle, (voxel[0] % size * size + voxel[1] % size) * size + voxel[2] % size)
