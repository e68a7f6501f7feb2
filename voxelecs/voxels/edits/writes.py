"""The four kinds of write that every edit is made of. They use world coordinates and never change."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.storage.boxes import (
    Box,
    chunk_box,
    chunks_in,
    moved,
    overlap,
    shape_of,
    window,
)

Ids = NDArray[np.uint16]
Magnitudes = NDArray[np.uint8]  # of density: see `storage.density`

_OVERHEAD = 400  # bytes: a write's tuples and numbers, and its place in a list


class BoxWrite(NamedTuple):
    """One id, or an array of them, over a box; with a `mask`, only where that is true."""

    lo: Voxel
    hi: Voxel
    values: int | Ids
    mask: NDArray[np.bool_] | None = None

    @property
    def nbytes(self) -> int:
        """Roughly the memory that it keeps alive. The other writes have the same property."""
        _, _, values, mask = self
        return (
            _OVERHEAD
            + (0 if isinstance(values, int) else values.nbytes)
            + (0 if mask is None else mask.nbytes)
        )


class PointWrite(NamedTuple):
    """An id for each of (N, 3) positions, N > 0. The last for a voxel wins."""

    positions: NDArray[np.int64]
    values: Ids

    @property
    def nbytes(self) -> int:
        return 2 * _OVERHEAD + self.positions.nbytes + self.values.nbytes


class DensityWrite(NamedTuple):
    """The magnitudes of the density over a box; with a `mask`, only where that is true.

    It has no ids, so a record of sculpting leaves what another player has meanwhile put beside the ground.
    A write of ids keeps a voxel's magnitude, unless the voxel becomes or stops being smooth. Then it gets the
    default, so a `DensityWrite` comes after the ids that it goes with.
    """

    lo: Voxel
    hi: Voxel
    values: Magnitudes
    mask: NDArray[np.bool_] | None = None

    @property
    def nbytes(self) -> int:
        return _OVERHEAD + self.values.nbytes + (0 if self.mask is None else self.mask.nbytes)


class DataWrite(NamedTuple):
    """JSON text for a voxel, or None to remove it."""

    voxel: Voxel
    text: str | None

    @property
    def nbytes(self) -> int:
        return _OVERHEAD + len(self.text or "")


BlockWrite = BoxWrite | PointWrite
Write = BlockWrite | DensityWrite | DataWrite
_Boxed = TypeVar("_Boxed", BoxWrite, DensityWrite)


def extent(write: Write) -> Box:
    """The box around the voxels that a write names."""
    if isinstance(write, PointWrite):
        return tuple(write.positions.min(0).tolist()), tuple((write.positions.max(0) + 1).tolist())
    if isinstance(write, DataWrite):
        return write.voxel, moved(write.voxel, (1, 1, 1))
    return write.lo, write.hi


def volume(write: Write) -> int:
    """How many voxels a write covers, masked or not."""
    return len(write.values) if isinstance(write, PointWrite) else math.prod(shape_of(*extent(write)))


def as_points(write: BoxWrite | PointWrite) -> PointWrite:
    """The same write as distinct points."""
    if isinstance(write, PointWrite):
        positions, last = np.unique(write.positions[::-1], axis=0, return_index=True)
        return PointWrite(positions, write.values[::-1][last])
    shape = shape_of(write.lo, write.hi)
    mask = np.ones(shape, np.bool_) if write.mask is None else write.mask
    return PointWrite(np.argwhere(mask) + write.lo, np.broadcast_to(np.uint16(write.values), shape)[mask])


def cells_of(write: BlockWrite | DensityWrite, corner: Voxel) -> tuple[Any, Any]:
    """A write's voxels in an array that starts at `corner`: a numpy index, and a mask for that or True."""
    if isinstance(write, PointWrite):
        return tuple((write.positions - corner).T), True
    return window(write.lo, write.hi, corner), True if write.mask is None else write.mask


def is_rim(write: Write, chunk: Box) -> bool:
    """Whether one of a chunk's writes lies just outside it: see `rims`."""
    first = write.positions[0].tolist() if isinstance(write, PointWrite) else write[0]
    return not all(low <= at < high for low, at, high in zip(chunk[0], first, chunk[1], strict=True))


def marked_box(mask: NDArray[np.bool_], origin: Voxel) -> Box | None:
    """The box around the true cells of an array whose first cell is at `origin`, or None if it has none."""
    plane: NDArray[np.bool_] = np.logical_or.reduce(mask, 0)  # reducing short rows one by one is far slower
    if not plane.any():
        return None
    xs, ys, zs = (np.flatnonzero(line) for line in (mask.any((1, 2)), plane.any(1), plane.any(0)))
    first, last = (int(xs[0]), int(ys[0]), int(zs[0])), (int(xs[-1]) + 1, int(ys[-1]) + 1, int(zs[-1]) + 1)
    return moved(origin, first), moved(origin, last)


def clipped(write: _Boxed, box: Box) -> _Boxed | None:
    """The part of a write inside a box, or None if it has none. Its arrays are views."""
    shared = overlap((write.lo, write.hi), box)
    if shared is None:
        return None
    part = window(*shared, write.lo)
    values: Any = write.values if isinstance(write.values, int) else write.values[part]
    mask = None if write.mask is None else write.mask[part]
    if mask is not None and not mask.any():
        return None
    return type(write)(*shared, values, None if mask is None or mask.all() else mask)


def without(write: BoxWrite | PointWrite, voxels: NDArray[np.int64]) -> BoxWrite | PointWrite | None:
    """A write less some voxels, or None if nothing is left of it."""
    if isinstance(write, PointWrite):
        written, unwanted = (
            np.ascontiguousarray(array).view("V24")[:, 0] for array in (write.positions, voxels)
        )
        kept = ~np.isin(written, unwanted)
        return PointWrite(write.positions[kept], write.values[kept]) if kept.any() else None
    inside = voxels[((voxels >= write.lo) & (voxels < write.hi)).all(1)]
    if not len(inside):
        return write
    mask = np.ones(shape_of(write.lo, write.hi), np.bool_) if write.mask is None else write.mask.copy()
    mask[tuple((inside - write.lo).T)] = False
    return write._replace(mask=mask) if mask.any() else None


def split(write: Write, shift: int) -> Iterator[tuple[Voxel, Write]]:
    """A write's piece in each chunk that it touches."""
    if isinstance(write, DataWrite):
        x, y, z = write.voxel
        yield (x >> shift, y >> shift, z >> shift), write
    elif not isinstance(write, PointWrite):
        (x, y, z), (i, j, k) = write.lo, write.hi
        if (i - x, j - y, k - z) == (1, 1, 1) and write.mask is None:  # the commonest, in a tenth of the time
            yield (x >> shift, y >> shift, z >> shift), write
            return
        for coord in chunks_in(write.lo, write.hi, shift):
            if (piece := clipped(cast(BoxWrite, write), chunk_box(coord, shift))) is not None:
                yield coord, piece
    else:
        coords = write.positions >> shift
        order = np.lexsort(coords.T)  # stable, so the last write to a voxel stays last
        coords = coords[order]
        starts = [0, *(np.flatnonzero((coords[1:] != coords[:-1]).any(1)) + 1).tolist(), len(order)]
        for start, end in itertools.pairwise(starts):
            chosen = order[start:end]
            yield tuple(coords[start].tolist()), PointWrite(write.positions[chosen], write.values[chosen])


def ids_in(writes: Iterable[Write]) -> list[int]:
    """The distinct ids that writes mention, in order."""
    found: set[int] = set()
    for write in writes:
        if not isinstance(write, BlockWrite):
            continue
        if isinstance(write.values, int):
            found.add(write.values)
        elif write.values.size < 512:
            found.update(write.values.ravel().tolist())
        else:
            seen = np.zeros(65536, np.bool_)
            seen[write.values] = True
            found.update(np.flatnonzero(seen).tolist())
    return sorted(found)


def translated(write: Write, table: NDArray[np.integer[Any]]) -> Write:
    """The same write with each id replaced by `table[id]`."""
    if not isinstance(write, BlockWrite):
        return write
    if isinstance(write, PointWrite):
        return PointWrite(write.positions, table[write.values].astype(np.uint16, copy=False))
    lo, hi, values, mask = write
    if isinstance(values, int):
        return BoxWrite(lo, hi, table.item(values), mask)
    return BoxWrite(lo, hi, table[values].astype(np.uint16, copy=False), mask)
