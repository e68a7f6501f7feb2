"""Boxes of voxels, as `(lo, hi)` with `hi` excluded, and the chunks that they touch."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from voxelecs.checks import COORDINATE_LIMIT, Voxel

Box = tuple[Voxel, Voxel]

_LAST = COORDINATE_LIMIT
EVERYWHERE: Box = (-_LAST, -_LAST, -_LAST), (_LAST + 1, _LAST + 1, _LAST + 1)  # where a write may lie
CHUNK_LIMIT = 2**21  # a long, thin box is within the volume limit, yet has a piece in millions of chunks


def shape_of(lo: Voxel, hi: Voxel) -> Voxel:
    return hi[0] - lo[0], hi[1] - lo[1], hi[2] - lo[2]


def moved(voxel: Voxel, by: Voxel) -> Voxel:
    return voxel[0] + by[0], voxel[1] + by[1], voxel[2] + by[2]


def window(lo: Voxel, hi: Voxel, origin: Voxel) -> tuple[slice, slice, slice]:
    """The slices that pick a box out of an array whose first cell is at `origin`."""
    x, y, z = origin
    return slice(lo[0] - x, hi[0] - x), slice(lo[1] - y, hi[1] - y), slice(lo[2] - z, hi[2] - z)


def overlap(first: Box, second: Box) -> Box | None:
    """The box that two boxes share, or None."""
    (a, b), (c, d) = first, second
    lo = max(a[0], c[0]), max(a[1], c[1]), max(a[2], c[2])
    hi = min(b[0], d[0]), min(b[1], d[1]), min(b[2], d[2])
    return (lo, hi) if lo[0] < hi[0] and lo[1] < hi[1] and lo[2] < hi[2] else None


def outside(box: Box, bounds: Box) -> Iterator[Box]:
    """Up to six boxes, which may overlap, that cover the part of `box` beyond `bounds`."""
    (lo, hi), (first, last) = box, bounds
    for axis in range(3):
        for side in ((lo, replaced(hi, axis, first[axis])), (replaced(lo, axis, last[axis]), hi)):
            if (part := overlap(side, box)) is not None:
                yield part


def replaced(voxel: Voxel, axis: int, value: int) -> Voxel:
    """A voxel with another coordinate on one axis."""
    x, y, z = (value if i == axis else part for i, part in enumerate(voxel))
    return x, y, z


def around(boxes: Iterable[Box]) -> Box:
    """The smallest box that holds one or more boxes."""
    lows, highs = zip(*boxes, strict=True)
    lo: Any = tuple(map(min, zip(*lows, strict=True)))
    hi: Any = tuple(map(max, zip(*highs, strict=True)))
    return lo, hi


def chunk_box(coord: Voxel, shift: int) -> Box:
    x, y, z = coord
    return (x << shift, y << shift, z << shift), ((x + 1) << shift, (y + 1) << shift, (z + 1) << shift)


def chunks_in(lo: Voxel, hi: Voxel, shift: int) -> Iterator[Voxel]:
    """The chunks that a box touches.

    Raises:
        ValueError: At once, if they are more than `CHUNK_LIMIT`.
    """
    if 0 in shape_of(lo, hi):
        return iter(())
    xs, ys, zs = (range(a >> shift, ((b - 1) >> shift) + 1) for a, b in zip(lo, hi, strict=True))
    if (count := len(xs) * len(ys) * len(zs)) > CHUNK_LIMIT:
        raise ValueError(f"the box touches {count:,} chunks; the limit for one call is {CHUNK_LIMIT:,}")
    return itertools.product(xs, ys, zs)
