"""Brings the magnitudes of a chunk and its padding into a padded cube of bytes, like that of its voxels."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.net_simd import count_bits
from voxelecs.jit.operations import bit_of, get, low_bits, lowest_bit, put, shift_down, word_at
from voxelecs.jit.simd import load, load_at, splat, store
from voxelecs.storage.density import FULL, Magnitudes, has_density, stored_row

MAGNITUDE_BYTES = 66**3 + 128  # rows are written in whole vectors
_ALL_FULL = FULL * 0x0101_0101_0101_0101


@inline
def _locate(at: int, n: int) -> tuple[int, int]:
    """For a padded coordinate: neighbour 0, 1 or 2 along that axis, and the coordinate in that chunk."""
    return (at > 0) + (at > n), (at - 1) & (n - 1)


@inline
def _stored_from(handle: int, index: int) -> tuple[int, int]:
    """The mask of a row's stored magnitudes from a voxel's index on, and the address of the first."""
    if not has_density(handle):
        return 0, 0
    word, values = stored_row(handle, index >> 6)
    mask = int(np.int64(word))
    return shift_down(mask, index & 63), values + count_bits(mask & low_bits(index & 63))


@inline
def _one(handle: int, index: int) -> int:
    mask, values = _stored_from(handle, index)
    return word_at(values) if bit_of(mask, 0) else FULL


@inline
def _fill(out: Magnitudes, at: int) -> None:
    store(out, at, splat(_ALL_FULL))
    store(out, at + 32, splat(_ALL_FULL))


@inline
def _expand(mask: int, values: int, out: Magnitudes, start: int) -> None:
    """Writes a row, a run of stored values at a time. Up to 64 bytes after it are overwritten."""
    _fill(out, start)
    while mask:
        first = lowest_bit(mask)
        end = lowest_bit(~(mask | low_bits(first)))
        store(out, start + first, load_at(values))
        store(out, start + first + 32, load_at(values + 32))
        _fill(out, start + end)
        mask, values = mask & ~low_bits(end), values + end - first


@stage
def _gather(handles: NDArray[np.int64], chunk: int, n: int, out: Magnitudes) -> None:
    """Fills the cube from row ``chunk`` of some (B, 27) handles."""
    start = 0
    for x in range(n + 2):
        a, i = _locate(x, n)
        for y in range(n + 2):
            b, j = _locate(y, n)
            below, index = 27 * chunk + 9 * a + 3 * b, (i * n + j) * n
            put(out, start, _one(get(handles, below), index + n - 1))
            mask, values = _stored_from(get(handles, below + 1), index)
            _expand(mask & low_bits(n), values, out, start + 1)
            put(out, start + n + 1, _one(get(handles, below + 2), index))
            start += n + 2


@stage
def _copy_cube(given: Magnitudes, chunk: int, n: int, out: Magnitudes) -> None:
    """Fills the cube from one of several that are given, or with `FULL` if there are none."""
    count = (n + 2) * (n + 2) * (n + 2)
    whole = count & -32 if len(given) else count
    for at in range(0, whole, 32):
        store(out, at, load(given, chunk * count + at) if len(given) else splat(_ALL_FULL))
    for at in range(whole, count):
        put(out, at, get(given, chunk * count + at))


@inline
def fill_magnitudes(
    handles: NDArray[np.int64], given: Magnitudes, chunk: int, n: int, out: Magnitudes
) -> None:
    """Fills the cube for one chunk of a batch: from its handles or, with none, from the cubes ``given``."""
    if len(handles):
        _gather(handles, chunk, n, out)
    else:
        _copy_cube(given, chunk, n, out)
