"""Rays, exact on the grid.

A ray is first mirrored so that its direction is positive on every axis. Mirrored voxel `m` is voxel `m ^
flip`, where `flip` is 0 or -1. The distance to a grid plane is always computed afresh from its integer
coordinate, never summed, so leaping over a chunk arrives exactly where stepping would. Planes that are
crossed at the same distance count as crossed in the order x, y, z: no ray slips between blocks that share an
edge.

Inside a chunk the ray walks columns, not voxels. A column is one word in each bit plane, so all the voxels
that the ray passes in it are tested at once.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.features.physics.kernels.grid import (
    GRID,
    VECTOR,
    WANTED,
    Cell,
    Grid,
    floor,
    pick,
    replaced,
    wide,
)
from voxelecs.jit.bits import ALL, NONE, ONE, leading_zeros, trailing_zeros
from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.jit.vectors import Vector
from voxelecs.storage.chunk_map import find_chunk
from voxelecs.storage.planes import BITS, header, holding, is_packed, palette_of, planes_of, position_at

MISS = -1  # in place of a block id
WHOLE_VOXEL = 2  # in place of a 1 in `wanted`: a model is hit as the liquid that it stands in
INSIDE = 3  # in place of the axis of the face that was hit: the ray began within the block

# Block id, distance, axis, and the voxel. Inside this module the voxel is a mirrored one.
Found = tuple[int, float, int, Cell]
Walk = tuple[int, int, int, int, bool]  # the next column's x, y, lowest z and index; whether none is left
Column = tuple[int, int, int, np.uint64]  # x, y, index, and a bit for each voxel to look at
_SLACK = 1e-5  # far more than a position's rounding error at the edge of the world


class Ray(NamedTuple):
    origin: Vector
    direction: Vector
    inverse: Vector
    flip: Cell


@inline
def _mirrored(origin: Vector, direction: Vector) -> Ray:
    x, y, z = abs(direction[0]), abs(direction[1]), abs(direction[2])
    largest = max(x, max(y, z))  # dividing by it first keeps the squares from underflowing
    x, y, z = x / largest, y / largest, z / largest
    length = math.sqrt(x * x + y * y + z * z)
    flip = (-int(direction[0] < 0), -int(direction[1] < 0), -int(direction[2] < 0))
    start = (origin[0] * (flip[0] | 1), origin[1] * (flip[1] | 1), origin[2] * (flip[2] | 1))
    return Ray(start, (x / length, y / length, z / length), (length / x, length / y, length / z), flip)


@inline
def _crossing(ray: Ray, axis: int, plane: float) -> float:
    """How far along the ray a plane lies. NaN if the ray lies in it, which every comparison rejects."""
    return (plane - pick(ray.origin, axis)) * pick(ray.inverse, axis)


@inline
def _crossed(ray: Ray, axis: int, plane: int, distance: float, entered: int) -> bool:
    """Whether a plane is behind the ray once it has crossed one of axis `entered` at `distance`."""
    crossing = _crossing(ray, axis, float(plane))
    return not (crossing > distance or (crossing == distance and axis > entered))


@inline
def _cell_at(ray: Ray, axis: int, distance: float, entered: int) -> int:
    cell = floor(pick(ray.origin, axis) + pick(ray.direction, axis) * distance + _SLACK)
    return cell - int(not _crossed(ray, axis, cell, distance, entered))


@inline
def _leave(ray: Ray, cube: Cell, shift: int) -> tuple[float, int]:
    """Where the ray leaves a cube of side `1 << shift`, and on which axis."""
    end, leaving = math.inf, 0
    for axis in range(3):
        crossing = _crossing(ray, axis, float((pick(cube, axis) + 1) << shift))
        if crossing < end:
            end, leaving = crossing, axis
    return end, leaving


@inline
def _enter_box(ray: Ray, lo: Vector, hi: Vector) -> tuple[float, int]:
    """Where the ray enters a mirrored box, and on which axis; infinity if it does not."""
    near, far, entered = -math.inf, math.inf, INSIDE
    for axis in range(3):
        first, last = _crossing(ray, axis, pick(lo, axis)), _crossing(ray, axis, pick(hi, axis))
        if first >= near:
            near, entered = first, axis
        far = min(far, last) if last > 0 else -math.inf
    if near > far or far <= 0:
        return math.inf, INSIDE
    return (near, entered) if near >= 0 else (0.0, INSIDE)


@inline
def _mirror_span(cell: int, flip: int, lo: float, hi: float) -> tuple[float, float]:
    return (cell + 1.0 - hi, cell + 1.0 - lo) if flip else (cell + lo, cell + hi)


@helper
def _enter_block(grid: Grid, ray: Ray, wanted: NDArray[np.uint8], block: int, cell: Cell) -> Found:
    """The nearest of a block's boxes that the ray meets."""
    nearest, entered = math.inf, INSIDE
    boxes, shape = grid.boxes, 0 if wanted[block] == WHOLE_VOXEL else wide(grid.shape[block])
    for i in range(grid.box_start[shape], grid.box_start[shape + 1]):
        x0, x1 = _mirror_span(cell[0], ray.flip[0], boxes[i, 0], boxes[i, 3])
        y0, y1 = _mirror_span(cell[1], ray.flip[1], boxes[i, 1], boxes[i, 4])
        z0, z1 = _mirror_span(cell[2], ray.flip[2], boxes[i, 2], boxes[i, 5])
        distance, axis = _enter_box(ray, (x0, y0, z0), (x1, y1, z1))
        if distance < nearest or (distance == nearest and axis == INSIDE):
            nearest, entered = distance, axis
    return (block if nearest < math.inf else MISS), nearest, entered, cell


@inline
def _passes_through(ray: Ray, cell: Cell) -> bool:
    """Whether the voxel's layer and column overlap along the ray; z loses ties."""
    column_in = max(0.0, _latest(_crossing(ray, 0, float(cell[0])), _crossing(ray, 1, float(cell[1]))))
    column_out = min(_crossing(ray, 0, cell[0] + 1.0), _crossing(ray, 1, cell[1] + 1.0))
    layer_out = _crossing(ray, 2, cell[2] + 1.0)
    return layer_out >= column_in and layer_out > 0 and not _crossing(ray, 2, float(cell[2])) >= column_out


@inline
def _latest(a: float, b: float) -> float:
    """The larger, ignoring NaN."""
    latest = a if a > -math.inf else -math.inf
    return b if b > latest else latest


@inline
def other_voxels(planes: Any, bits: int, position: int) -> np.uint64:
    """`~holding(...)`, with no loop for the palettes of up to 16 ids that nearly all chunks have."""
    if bits > 4:
        return ~holding(planes, bits, position)
    word = NONE
    for i in range(4):
        plane = min(i, bits - 1)
        word |= planes[plane] ^ np.uint64(-((position >> plane) & 1))
    return word


@inline
def _span(low: int, high: int, flip: int, last: int) -> np.uint64:
    """The bits of a column from mirrored layer `low` to `high`."""
    return (ALL >> np.uint64(63 - (high - low))) << np.uint64(last - high if flip else low)


@inline
def _next_column(
    ray: Ray, shift: int, handle: int, empty: int, walk: Walk, end: float
) -> tuple[Walk, Column]:
    """Walk up to a column in which the ray may pass something other than palette position `empty`.

    Returns the walk after that column, and the column, which has no bits if the chunk ended.
    This is the loop in which rays spend their time.
    """
    x, y, low, index, ended = walk
    last, flip, bits = (1 << shift) - 1, ray.flip, header(handle, BITS)
    height, span, column = ray.origin[2] - (low & ~last), NONE, (x, y, index)
    bottom, low = low & ~last, low & last
    x_stride, y_stride = (flip[0] | 1) << (2 * shift), (flip[1] | 1) << shift
    while not (ended or span):
        next_x, next_y = _crossing(ray, 0, float(x + 1)), _crossing(ray, 1, float(y + 1))
        distance = min(next_x, next_y)
        level = height + ray.direction[2] * min(distance, end)
        span = _span(low, min(int(level + _SLACK), last), flip[2], last) << np.uint64(index & 63)
        if empty >= 0:
            span &= other_voxels(planes_of(handle, index >> 6), bits, empty)
        column, low = (x, y, index), min(int(level - _SLACK), last)
        along_x = -int(next_x <= next_y)  # a mask, because no predictor could learn this branch
        x, y, index = x - along_x, y + 1 + along_x, index + y_stride + ((x_stride - y_stride) & along_x)
        ended = (distance > end) | (((x & along_x) | (y & ~along_x)) & last == 0)
    return (x, y, bottom + low, index, ended), (column[0], column[1], column[2], span)


@inline
def _walk_chunk(
    grid: Grid, ray: Ray, wanted: NDArray[np.uint8], handle: int, start: Cell, end: float
) -> Found:
    """Follow the ray through a packed chunk, from voxel `start` as far as `end`."""
    shift, flip = grid.shift, ray.flip
    last = (1 << shift) - 1
    index = ((((start[0] ^ flip[0]) & last) << shift) | ((start[1] ^ flip[1]) & last)) << shift
    walk = (start[0], start[1], start[2], index, False)
    empty = -1  # the last palette position that was not wanted: nearly always air's
    while not walk[4]:
        walk, (x, y, index, span) = _next_column(ray, shift, handle, empty, walk, end)
        planes, bits = planes_of(handle, index >> 6), header(handle, BITS)
        while span:
            bit = 63 - leading_zeros(span) if flip[2] else trailing_zeros(span)
            position = position_at(planes, bits, bit)
            block = wide(palette_of(handle)[0][position])
            if not wanted[block]:
                empty, span = position, span & other_voxels(planes, bits, position)
                continue
            cell = (x, y, (start[2] & ~last) + ((bit ^ flip[2]) & last))
            if _passes_through(ray, cell):
                found = _enter_block(grid, ray, wanted, block, cell)
                if found[0] != MISS:
                    return found
            span ^= ONE << np.uint64(bit)
    return MISS, 0.0, 0, start


@inline
def _walk_uniform(
    grid: Grid, ray: Ray, wanted: NDArray[np.uint8], block: int, cell: Cell, end: float
) -> Found:
    """The same for a chunk that is full of a wanted block. Only a model can let the ray past a voxel."""
    chunk = (cell[0] >> grid.shift, cell[1] >> grid.shift, cell[2] >> grid.shift)
    while True:
        found = _enter_block(grid, ray, wanted, block, cell)
        distance, axis = _leave(ray, cell, 0)
        cell = replaced(cell, axis, pick(cell, axis) + 1)
        if found[0] != MISS or distance > end or pick(cell, axis) >> grid.shift != pick(chunk, axis):
            return found


@helper
def trace(grid: Grid, wanted: NDArray[np.uint8], origin: Vector, direction: Vector, reach: float) -> Found:
    """The first wanted block within `reach`. Chunks that are not loaded are passed through."""
    ray = _mirrored(origin, direction)
    shift, flip = grid.shift, ray.flip
    chunk = (floor(ray.origin[0]) >> shift, floor(ray.origin[1]) >> shift, floor(ray.origin[2]) >> shift)
    distance, entered = 0.0, INSIDE
    while distance <= reach:
        end, leaving = _leave(ray, chunk, shift)
        handle = find_chunk(grid.slots, chunk[0] ^ flip[0], chunk[1] ^ flip[1], chunk[2] ^ flip[2])
        if is_packed(handle) or wanted[max(handle, 0)]:
            start = chunk
            for axis in range(3):
                corner = pick(chunk, axis) << shift
                cell = min(max(_cell_at(ray, axis, distance, entered), corner), corner + (1 << shift) - 1)
                start = replaced(start, axis, cell)
            if is_packed(handle):
                block, at, axis, hit = _walk_chunk(grid, ray, wanted, handle, start, min(end, reach))
            else:
                block, at, axis, hit = _walk_uniform(grid, ray, wanted, handle, start, min(end, reach))
            if block != MISS and at <= reach:
                return block, at + 0.0, axis, (hit[0] ^ flip[0], hit[1] ^ flip[1], hit[2] ^ flip[2])
        distance, entered = end, leaving
        chunk = replaced(chunk, leaving, pick(chunk, leaving) + 1)
    return MISS, math.inf, INSIDE, (0, 0, 0)


@inline
def _surface(origin: Vector, direction: Vector, distance: float, axis: int) -> tuple[Vector, Cell]:
    """The point of a hit and its normal."""
    ray = _mirrored(origin, direction)
    point = origin
    for i in range(3):
        value = pick(origin, i) + pick(ray.direction, i) * (pick(ray.flip, i) | 1) * distance
        if i == axis:  # every face lies on a multiple of 1/256, so the rounding error can be removed
            value = floor(value * 256 + 0.5) / 256
        point = replaced(point, i, value)
    return point, replaced((0, 0, 0), axis, -(pick(ray.flip, axis) | 1))


@entry(GRID, WANTED, VECTOR, VECTOR, types.float64, nogil=False)
def cast_ray(
    grid: Grid, wanted: NDArray[np.uint8], origin: Vector, direction: Vector, reach: float
) -> tuple[int, float, Cell, Cell, Vector]:
    """The block (or `MISS`), distance, voxel, normal and point."""
    block, distance, axis, voxel = trace(grid, wanted, origin, direction, reach)
    point, normal = _surface(origin, direction, 0.0 if block == MISS else distance, axis)
    return block, distance, voxel, normal, point


_FLOATS, _INTEGERS = types.float64[:, ::1], types.int64[:, ::1]


@entry(GRID, WANTED, _FLOATS, _FLOATS, types.float64[::1], types.uint16[::1], _INTEGERS, _INTEGERS)
def cast_rays(
    grid: Grid,
    wanted: NDArray[np.uint8],
    points: NDArray[np.float64],
    directions: NDArray[np.float64],
    distances: NDArray[np.float64],
    blocks: NDArray[np.uint16],
    voxels: NDArray[np.int64],
    normals: NDArray[np.int64],
) -> None:
    """Cast a ray from each of `points` as far as each of `distances`; both are overwritten by the hits."""
    for i in range(len(points)):
        origin = (points[i, 0], points[i, 1], points[i, 2])
        direction = (directions[i, 0], directions[i, 1], directions[i, 2])
        block, distance, axis, voxel = trace(grid, wanted, origin, direction, distances[i])
        point, normal = (math.nan, math.nan, math.nan), (0, 0, 0)
        if block != MISS:
            point, normal = _surface(origin, direction, distance, axis)
        blocks[i], distances[i] = max(block, 0), distance
        for k in range(3):
            points[i, k], voxels[i, k], normals[i, k] = pick(point, k), pick(voxel, k), pick(normal, k)
