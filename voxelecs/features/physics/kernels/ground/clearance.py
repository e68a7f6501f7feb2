"""What an agent meets of smooth ground, for the search for paths. Z is up.

The agent has a body's shape: its box, with the bottom tapered to a point at the feet. Over a place, each
triangle bars the feet from a range of heights. A search meets the same triangles many times, so it keeps them
by *column*: the faces of `_TALL` voxels above one another.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import SMOOTH
from voxelecs.features.physics.kernels.agent import (
    BLOCK,
    CEILING,
    FLAGS,
    FLOOR,
    GROUND,
    GROUND_PROBE,
    ON_GROUND,
    STEEP,
    TOP,
    USED,
    Agent,
    ceil,
)
from voxelecs.features.physics.kernels.grid import Cell, Grid, block_at, common_chunk, floor, pick, replaced
from voxelecs.features.physics.kernels.ground.patch import taper_of
from voxelecs.features.physics.kernels.ground.surface import face_quad, height_over, sample_in, towards
from voxelecs.features.physics.kernels.routes import GROUND_CHECKSUM
from voxelecs.features.physics.kernels.sweep import TOUCH
from voxelecs.jit.bits import floats_at
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.linking import linked
from voxelecs.jit.vectors import Vector, cross

_TALL = 8
_COLUMNS, _TRIANGLES = 4096, 16_384  # that a search keeps; when the triangles run out it starts afresh
_X, _Y, _Z, _FIRST, _END = range(5)  # a row of `Agent.columns`; `_END` is 0 in an unused one
_ID = 9  # a row of `Agent.triangles` is three corners, from the column's lowest one, and the block
_STRIDE = 0.5  # voxels between the places that stand for a level move
_NEARLY = 0.02  # a gentle triangle so little below the feet still gives them a foothold


def new_cache() -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """`Agent.columns` and `Agent.triangles`."""
    return np.zeros((_COLUMNS, _END + 1), np.int64), np.empty((_TRIANGLES, _ID + 1), np.float32)


@inline
def _is_smooth(grid: Grid, block: int) -> bool:
    return bool(grid.surface[max(block, 0)] & SMOOTH)


@stage
def _gather(grid: Grid, agent: Agent, base: Cell, slot: int) -> None:
    """Keep a column's triangles. Faces that a cube hides count too, so that the surface is closed."""
    columns, triangles = agent.columns, agent.triangles
    if agent.notes[USED] + 12 * _TALL >= len(triangles):
        agent.notes[USED] = 0
        for row in range(len(columns)):
            columns[row, _END] = 0
    first = end = agent.notes[USED] + 1
    for z in range(base[2], base[2] + _TALL):
        voxel, block = (base[0], base[1], z), block_at(grid, base[0], base[1], z)
        for side in range(6 if _is_smooth(grid, block) else 0):
            i, j, k = replaced(voxel, side >> 1, pick(voxel, side >> 1) + 1 - 2 * (side & 1))
            if _is_smooth(grid, block_at(grid, i, j, k)):
                continue
            a, b, c, d = face_quad(grid, voxel, side, base)
            for axis in range(3):
                triangles[end, axis] = triangles[end + 1, axis] = pick(a, axis)
                triangles[end, 6 + axis] = triangles[end + 1, 3 + axis] = pick(c, axis)
                triangles[end, 3 + axis], triangles[end + 1, 6 + axis] = pick(b, axis), pick(d, axis)
            triangles[end, _ID] = triangles[end + 1, _ID] = block
            end += 2
    columns[slot, _X], columns[slot, _Y], columns[slot, _Z] = base
    columns[slot, _FIRST], columns[slot, _END], agent.notes[USED] = first, end, end - 1


@inline
def _column(grid: Grid, agent: Agent, base: Cell) -> tuple[int, int]:
    """The rows of `agent.triangles` of the column that begins at a voxel, valid until the next call."""
    columns, (x, y, z) = agent.columns, base
    slot = ((x & 63) << 6 | (y & 63)) ^ (z // _TALL * 0x514 & (_COLUMNS - 1))
    if columns[slot, _END] == 0 or (columns[slot, _X], columns[slot, _Y], columns[slot, _Z]) != base:
        _gather(grid, agent, base, slot)
    return columns[slot, _FIRST], columns[slot, _END]


@inline
def _corner(agent: Agent, row: int, first: int, x: float, y: float) -> Vector:
    triangles = agent.triangles
    return triangles[row, first] + x, triangles[row, first + 1] + y, np.float64(triangles[row, first + 2])


@stage
def _edge_range(a: Vector, b: Vector, half: float, taper: float) -> tuple[float, float]:
    """The lowest z of an edge within the footprint, and the highest z of feet that touch it."""
    way, enter, leave = towards(a, b), 0.0, 1.0
    for axis in range(2):
        start, length = pick(a, axis), pick(way, axis)
        if length != 0:
            one, other = (-half - start) / length, (half - start) / length
            enter, leave = max(enter, min(one, other)), min(leave, max(one, other))
        elif abs(start) > half:
            leave = -1.0
    low, high = math.inf, -math.inf
    for point in range(4 if enter <= leave else 0):  # its ends, and where it passes the taper's ridges
        sign = 1.0 if point & 1 else -1.0
        share = (sign * a[1] - a[0]) / (way[0] - sign * way[1]) if point & 2 else sign
        share = min(share, leave) if share > enter else enter
        z = a[2] + share * way[2]
        away = max(abs(a[0] + share * way[0]), abs(a[1] + share * way[1]))
        low, high = min(low, z), max(high, z - taper * away)
    return low, high


@inline
def _range(a: Vector, b: Vector, c: Vector, half: float, taper: float) -> tuple[float, float, float]:
    """`_edge_range` for a whole triangle, and its `height_over` the feet."""
    ab, bc, ca = (
        _edge_range(a, b, half, taper),
        _edge_range(b, c, half, taper),
        _edge_range(c, a, half, taper),
    )
    low, high = min(ab[0], min(bc[0], ca[0])), max(ab[1], max(bc[1], ca[1]))
    for corner in range(4):
        z = height_over(a, b, c, half if corner & 1 else -half, half if corner & 2 else -half)
        if not math.isnan(z):
            low, high = min(low, z), max(high, z - taper * half)
    middle = height_over(a, b, c, 0.0, 0.0)
    return low, high if math.isnan(middle) else max(high, middle), middle


@stage
def _probe_place(grid: Grid, agent: Agent, x: float, y: float, feet: float, height: float) -> None:
    """Add what is at one place to `agent.found`."""
    limits, out, head = agent.limits, agent.found, feet + height
    half, steepest = limits.width / 2 - TOUCH, limits.slope
    taper = taper_of(half, limits.height) / half  # as a gradient
    rests_on_point = taper > math.sqrt(2) * steepest  # so if anything else of it touches, it slides off
    foothold, nearest, is_buried, flags = -math.inf, math.inf, False, 0
    for i in range(floor(x - half - 0.5), floor(x + half + 0.5) + 1):
        for j in range(floor(y - half - 0.5), floor(y + half + 0.5) + 1):
            for k in range(floor(feet - 1.5) & -_TALL, floor(head + 0.5) + 1, _TALL):
                first, end = _column(grid, agent, (i, j, k))
                for row in range(first, end):
                    a, b = _corner(agent, row, 0, i - x, j - y), _corner(agent, row, 3, i - x, j - y)
                    c = _corner(agent, row, 6, i - x, j - y)
                    if min(a[0], min(b[0], c[0])) > half or max(a[0], max(b[0], c[0])) < -half:
                        continue
                    if min(a[1], min(b[1], c[1])) > half or max(a[1], max(b[1], c[1])) < -half:
                        continue
                    low, high, middle = _range(a, b, c, half, taper)
                    low, high, middle = low + k, high + k, middle + k
                    nx, ny, nz = cross(towards(a, b), towards(a, c))
                    gap = abs(middle - (feet + head) / 2)
                    if gap < nearest:
                        nearest, is_buried = gap, (nz > 0) == (middle > feet + TOUCH)
                    if high < feet - 1 - TOUCH or low >= head - TOUCH:
                        continue
                    flags = GROUND
                    if high > feet + TOUCH:
                        out[TOP], out[CEILING] = max(out[TOP], high), min(out[CEILING], low)
                        continue
                    if high > out[FLOOR]:
                        out[FLOOR], out[BLOCK] = high, agent.triangles[row, _ID]
                    hold = middle if rests_on_point else high
                    if nz > 0 and nx * nx + ny * ny <= (steepest * nz) ** 2 and hold > foothold:
                        foothold = hold
    if nearest == math.inf:
        is_buried = _is_smooth(grid, block_at(grid, floor(x), floor(y), floor((feet + head) / 2)))
    if is_buried and out[TOP] == -math.inf:
        out[TOP], out[CEILING], flags = head, feet, GROUND
    if out[FLOOR] >= feet - TOUCH:
        flags |= ON_GROUND | STEEP * (foothold < feet - _NEARLY)
    out[FLAGS] = floor(out[FLAGS]) | flags


@linked(*GROUND_PROBE)
def probe(grid: Grid, agent: Agent, a: Vector, b: Vector, height: float) -> None:
    """`agent.probe` for smooth ground alone. The answer is in `agent.found`."""
    out, dx, dy = agent.found, b[0] - a[0], b[1] - a[1]
    out[TOP], out[CEILING], out[FLOOR], out[FLAGS] = -math.inf, math.inf, -math.inf, 0
    strides = ceil(max(abs(dx), abs(dy)) / _STRIDE)
    for stride in range(strides + 1):
        share = stride / max(strides, 1)
        _probe_place(grid, agent, a[0] + share * dx, a[1] + share * dy, a[2], height)


@linked(*GROUND_CHECKSUM)
def checksum(grid: Grid, first: Cell, last: Cell, out: int) -> None:
    """Put a hash of all that shapes the ground in some voxels into the float at the address `out`."""
    lo, hi = (first[0] - 1, first[1] - 1, first[2] - 1), (last[0] + 1, last[1] + 1, last[2] + 1)
    handle, total, has_ground = common_chunk(grid, lo, hi), 0, False
    for x in range(lo[0], hi[0] + 1):
        for y in range(lo[1], hi[1] + 1):
            for z in range(lo[2], hi[2] + 1):
                sample = sample_in(grid, handle, (x, y, z))
                total, has_ground = (total + sample + 512) * 0x1E3779B97F4A7C15, has_ground or sample > 1
    floats_at(out)[0] = total >> 13 if has_ground else 0
