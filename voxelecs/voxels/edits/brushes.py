"""The voxels that a brush covers. A voxel is inside a round brush when its centre is."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.checks import COORDINATE_LIMIT, VOLUME_LIMIT, Point, Voxel
from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.storage.boxes import CHUNK_LIMIT, Box, overlap, shape_of
from voxelecs.storage.palette_chunk import TRIPLE
from voxelecs.voxels.edits.pieces import Mask, is_small

LINE_LIMIT = 2**20

_OUTSIDE, _ACROSS, _INSIDE = range(3)  # where a box lies
_MARGIN = 0.01  # voxels: far above any rounding error, so a box that is called inside or outside is so
_LARGEST_RADIUS = 2.0**33  # reaches every voxel from anywhere
_COLUMN = 8  # the width of the columns that are tested whole, before any single voxel is
# One voxel in each cube of this side tells a rod's volume to within 0.4% at the limit. With the allowance,
# no rod that is within the limit is refused.
_CUBE, _ALLOWANCE = 16, 1.03
_BOXES_A_CALL = 1024
_STACK = 128  # boxes: halving three sides of 2**31 leaves at most 94 to come back to


class _Rod(NamedTuple):
    """A cylinder or, with round ends, a capsule; which is a sphere if its ends coincide."""

    origin: Voxel  # a corner of its box, which keeps the numbers small
    start: Point  # from the centre of the voxel at `origin`
    axis: Point  # from `start` to the other end
    direction: Point  # of the axis: a unit vector, or zero
    length: float
    radius: float
    round_ends: bool


_POINT = types.UniTuple(types.float64, 3)
_ROD = types.NamedTuple((TRIPLE, _POINT, _POINT, _POINT, types.float64, types.float64, types.boolean), _Rod)


def rod(
    start: Point, end: Point, radius: float, round_ends: bool, bounds: Box | None, shift: int, name: str
) -> Iterator[tuple[Voxel, Mask]]:
    """The corner and the mask of a rod's part in each chunk that it may touch within the bounds.

    Raises:
        ValueError: At once, if it covers too many voxels or chunks. The message calls it `name`.
    """
    radius = min(radius, _LARGEST_RADIUS)
    origin: Any = tuple(
        max(math.floor(min(a, b) - radius), -COORDINATE_LIMIT) for a, b in zip(start, end, strict=True)
    )
    first: Any = tuple(a - corner - 0.5 for a, corner in zip(start, origin, strict=True))
    axis: Any = tuple(b - a for a, b in zip(start, end, strict=True))
    length = math.hypot(*axis) if any(part * part for part in axis) else 0.0
    direction: Any = tuple(part / length if length else 0.0 for part in axis)
    shape = _Rod(origin, first, axis, direction, length, radius, round_ends or not length)
    whole = _box_around(shape, start, end)
    if (box := overlap(whole, bounds or whole)) is None:
        return iter(())
    checks.box(*box, name, None)
    if is_small(box):
        return iter([_marked(shape, *box)])
    _check_size(shape, box, shift, name)
    return _parts(shape, box, shift)


def _box_around(shape: _Rod, start: Point, end: Point) -> Box:
    ux, uy, uz = shape.direction
    shares = (1, 1, 1) if shape.round_ends else (math.hypot(uy, uz), math.hypot(ux, uz), math.hypot(ux, uy))
    sides = [(a, b, shape.radius * share + _MARGIN) for a, b, share in zip(start, end, shares, strict=True)]
    lo: Any = tuple(math.ceil(min(a, b) - reach - 0.5) for a, b, reach in sides)
    hi: Any = tuple(math.floor(max(a, b) + reach + 0.5) for a, b, reach in sides)
    return lo, hi


def _check_size(shape: _Rod, box: Box, shift: int, name: str) -> None:
    chunks = 0
    for boxes in _touched(shape, box, shift):
        if (chunks := chunks + len(boxes)) > CHUNK_LIMIT:
            raise ValueError(f"{name} touches more than {CHUNK_LIMIT:,} chunks, the limit for one call")
    if chunks << 3 * shift <= VOLUME_LIMIT:
        return
    covered, seed = 0, 1
    for boxes in _touched(shape, box, shift):
        more, seed = _sample(shape, boxes, seed)
        if (covered := covered + more) > _ALLOWANCE * VOLUME_LIMIT:
            raise ValueError(f"{name} covers more than {VOLUME_LIMIT:,} voxels, the limit for one call")


def _parts(shape: _Rod, box: Box, shift: int) -> Iterator[tuple[Voxel, Mask]]:
    for boxes in _touched(shape, box, shift):
        for lo, hi in boxes.tolist():
            yield _marked(shape, tuple(lo), tuple(hi))


def _touched(shape: _Rod, box: Box, shift: int) -> Iterator[NDArray[np.int64]]:
    """Batches of (N, 2, 3) boxes: the parts of `box`, one for each chunk, that the rod may touch."""
    stack, depth = np.empty((_STACK, 2, 3), np.int64), 1
    stack[0] = box
    while depth:
        boxes = np.empty((_BOXES_A_CALL, 2, 3), np.int64)
        count, depth = _halve(shape, stack, depth, shift, boxes)
        yield boxes[:count]


def _marked(shape: _Rod, lo: Voxel, hi: Voxel) -> tuple[Voxel, Mask]:
    mask = np.zeros(shape_of(lo, hi), np.bool_)
    _mark(shape, lo, mask)
    return lo, mask


@inline
def _covers(shape: _Rod, voxel: Voxel) -> bool:
    origin, start, (ax, ay, az) = shape.origin, shape.start, shape.axis
    x, y, z = (
        voxel[0] - origin[0] - start[0],
        voxel[1] - origin[1] - start[1],
        voxel[2] - origin[2] - start[2],
    )
    squared = ax * ax + ay * ay + az * az
    along = (x * ax + y * ay + z * az) / squared if squared > 0 else 0.0
    t = min(max(along, 0.0), 1.0)
    x, y, z = x - t * ax, y - t * ay, z - t * az
    return x * x + y * y + z * z <= shape.radius * shape.radius and (shape.round_ends or t == along)


@helper
def _side_of(shape: _Rod, lo: Voxel, hi: Voxel) -> int:
    """Whether the centres of a box's voxels are all outside the rod, or all inside. If in doubt, across."""
    hx, hy, hz = (hi[0] - lo[0] - 1) / 2, (hi[1] - lo[1] - 1) / 2, (hi[2] - lo[2] - 1) / 2
    origin, start, (ux, uy, uz) = shape.origin, shape.start, shape.direction
    x = lo[0] - origin[0] - start[0] + hx
    y = lo[1] - origin[1] - start[1] + hy
    z = lo[2] - origin[2] - start[2] + hz
    along, between_ends = x * ux + y * uy + z * uz, True
    if shape.round_ends:
        along = min(max(along, 0.0), shape.length)
    else:
        spread = hx * abs(ux) + hy * abs(uy) + hz * abs(uz) + _MARGIN
        if along + spread < 0 or along - spread > shape.length:
            return _OUTSIDE
        between_ends = spread < along < shape.length - spread
    x, y, z = x - along * ux, y - along * uy, z - along * uz  # from the axis to the box's middle
    distance, reach = math.sqrt(x * x + y * y + z * z), shape.radius + _MARGIN
    # The plane that touches the rod on the side of the box's middle has the whole box beyond it.
    if distance > reach and distance - (hx * abs(x) + hy * abs(y) + hz * abs(z)) / distance > reach:
        return _OUTSIDE
    farthest = distance + math.sqrt(hx * hx + hy * hy + hz * hz)
    return _INSIDE if between_ends and farthest < shape.radius - _MARGIN else _ACROSS


@entry(_ROD, types.int64[:, :, ::1], types.int64, types.int64, types.int64[:, :, ::1], nogil=False)
def _halve(
    shape: _Rod, stack: NDArray[np.int64], depth: int, shift: int, out: NDArray[np.int64]
) -> tuple[int, int]:
    """Halve the stack's boxes down to chunks, dropping those outside the rod, until `out` is full.

    Returns the number of boxes in `out`, and the number left on the stack.
    """
    count = 0
    while depth and count < len(out):
        depth -= 1
        lo = stack[depth, 0, 0], stack[depth, 0, 1], stack[depth, 0, 2]
        hi = stack[depth, 1, 0], stack[depth, 1, 1], stack[depth, 1, 2]
        if _side_of(shape, lo, hi) == _OUTSIDE:
            continue
        longest, borders = 0, 0
        for axis in range(3):
            out[count, 0, axis] = stack[depth + 1, 0, axis] = lo[axis]
            out[count, 1, axis] = stack[depth + 1, 1, axis] = hi[axis]
            crossed = ((hi[axis] - 1) >> shift) - (lo[axis] >> shift)
            if crossed > borders:
                longest, borders = axis, crossed
        if borders == 0:
            count += 1
        else:
            middle = ((lo[longest] >> shift) + (borders + 1) // 2) << shift
            stack[depth, 0, longest] = stack[depth + 1, 1, longest] = middle
            depth += 2
    return count, depth


@entry(_ROD, types.int64[:, :, ::1], types.int64, nogil=False)
def _sample(shape: _Rod, boxes: NDArray[np.int64], seed: int) -> tuple[int, int]:
    """Estimate how many voxels of the boxes the rod covers, from a random one in each cube.

    Returns the estimate, and the seed to go on with.
    """
    covered = 0
    for box in range(len(boxes)):
        x1, y1, z1 = boxes[box, 1, 0], boxes[box, 1, 1], boxes[box, 1, 2]
        for x in range(boxes[box, 0, 0], x1, _CUBE):
            for y in range(boxes[box, 0, 1], y1, _CUBE):
                for z in range(boxes[box, 0, 2], z1, _CUBE):
                    seed = seed * 48271 % 2147483647  # Lehmer's generator
                    i, j, k = x + seed % _CUBE, y + (seed >> 8) % _CUBE, z + (seed >> 16) % _CUBE
                    if i < x1 and j < y1 and k < z1 and _covers(shape, (i, j, k)):
                        covered += _CUBE**3
    return covered, seed


@entry(_ROD, TRIPLE, types.boolean[:, :, ::1], nogil=False)
def _mark(shape: _Rod, corner: Voxel, mask: Mask) -> None:
    """Set the rod's voxels in a clear mask that starts at `corner`."""
    (x0, y0, z0), (width, depth, height) = corner, mask.shape
    if _side_of(shape, corner, (x0 + width, y0 + depth, z0 + height)) == _INSIDE:
        mask.fill(True)
        return
    for i in range(0, width, _COLUMN):
        for j in range(0, depth, _COLUMN):
            i1, j1 = min(i + _COLUMN, width), min(j + _COLUMN, depth)
            if _side_of(shape, (x0 + i, y0 + j, z0), (x0 + i1, y0 + j1, z0 + height)) != _OUTSIDE:
                for x in range(i, i1):
                    for y in range(j, j1):
                        row = mask[x, y]
                        for z in range(height):  # whole rows, so that this compiles to SIMD
                            row[z] = _covers(shape, (x0 + x, y0 + y, z0 + z))


def thin_line(start: Point, end: Point, bounds: Box | None) -> NDArray[np.int64]:
    """The (N, 3) voxels from the one that holds `start` to the one that holds `end`, one for each step.

    Those outside the bounds are left out.
    """
    first, last = np.floor(start).astype(np.int64), np.floor(end).astype(np.int64)
    span = last - first
    steps = int(np.abs(span).max())
    taken = range(steps + 1)
    if bounds is not None:
        for at, moves, low, high in zip(first.tolist(), span.tolist(), *bounds, strict=True):
            if moves:  # the steps at which the line is within a voxel of the bounds on this axis
                enters, leaves = sorted((side - at) * steps // moves for side in (low - 1, high))
                taken = range(max(taken.start, enters), min(taken.stop, leaves + 1))
    if len(taken) - 1 > LINE_LIMIT:
        raise ValueError(f"the line is {len(taken) - 1:,} voxels long; the limit is {LINE_LIMIT:,}")
    whole, rest = np.divmod(np.arange(taken.start, taken.stop, dtype=np.int64)[:, None] * span, max(steps, 1))
    voxels: NDArray[np.int64] = first + whole + (2 * rest >= max(steps, 1))
    return voxels if bounds is None else voxels[((voxels >= bounds[0]) & (voxels < bounds[1])).all(1)]
