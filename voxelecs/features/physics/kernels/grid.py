"""`Grid`: all that a query kernel knows about a world, and the small helpers that they share."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline
from voxelecs.jit.vectors import Vector
from voxelecs.storage.chunk_map import SLOTS_TYPE, Slots, find_chunk
from voxelecs.storage.planes import MISSING, voxel_at

Cell = tuple[int, int, int]
VECTOR = types.UniTuple(types.float64, 3)
CELL = types.UniTuple(types.int64, 3)
WANTED = types.uint8[::1]  # 65,536 entries: 1 for each id that a query is after
MANY_CHUNKS = -2  # in place of a handle: the voxels lie in several chunks, or out of bounds

_T = TypeVar("_T", int, float)
_FAR = 2**62


class Grid(NamedTuple):
    """The chunk map, the world's bounds, and those of the block tables that queries read.

    Attributes:
        overhang: The farthest that any block's collision boxes reach above its voxel; 0 in most worlds.
        ground_mover: The address of the kernel that moves boxes over smooth ground. While it is 0, they meet
            smooth blocks as cubes.
    """

    slots: Slots
    shift: int
    lo: Cell
    hi: Cell
    flags: NDArray[np.uint8]
    shape: NDArray[np.uint16]
    collision: NDArray[np.uint16]
    box_start: NDArray[np.int32]
    boxes: NDArray[np.float32]
    overhang: float
    surface: NDArray[np.uint8]
    ground_mover: int


GRID = types.NamedTuple(
    (
        SLOTS_TYPE,
        types.int64,
        CELL,
        CELL,
        types.uint8[::1],
        types.uint16[::1],
        types.uint16[::1],
        types.int32[::1],
        types.float32[:, ::1],
        types.float64,
        types.uint8[::1],
        types.int64,
    ),
    Grid,
)


def make_grid(slots: Slots, shift: int, bounds: tuple[Cell, Cell] | None, tables: BlockTables) -> Grid:
    lo, hi = bounds or ((-_FAR, -_FAR, -_FAR), (_FAR, _FAR, _FAR))
    columns = tables.flags, tables.shape, tables.collision, tables.box_start, tables.boxes
    return Grid(slots, shift, lo, hi, *columns, float(tables.boxes[:, 5].max()) - 1, tables.surface, 0)


@inline
def common_chunk(grid: Grid, first: Cell, last: Cell) -> int:
    """The handle of the chunk that holds all the voxels from `first` to `last`, or `MANY_CHUNKS`."""
    shift = grid.shift
    apart = ((first[0] ^ last[0]) | (first[1] ^ last[1]) | (first[2] ^ last[2])) >> shift
    if apart or not (_in_bounds(grid, first) and _in_bounds(grid, last)):
        return MANY_CHUNKS
    return find_chunk(grid.slots, first[0] >> shift, first[1] >> shift, first[2] >> shift)


@inline
def block_in(grid: Grid, handle: int, x: int, y: int, z: int) -> int:
    """`block_at`, with no lookup for a voxel whose `common_chunk` is known."""
    shift = grid.shift
    if handle == MANY_CHUNKS:
        handle = (
            find_chunk(grid.slots, x >> shift, y >> shift, z >> shift) if _in_bounds(grid, (x, y, z)) else 0
        )
    if handle == MISSING:
        return MISSING
    last = (1 << shift) - 1
    return voxel_at(handle, ((((x & last) << shift) | (y & last)) << shift) | (z & last))


@inline
def block_at(grid: Grid, x: int, y: int, z: int) -> int:
    """The id of a voxel: air outside the bounds, and `MISSING` where nothing is loaded."""
    return block_in(grid, MANY_CHUNKS, x, y, z)


@inline
def _in_bounds(grid: Grid, voxel: Cell) -> bool:
    lo, hi, (x, y, z) = grid.lo, grid.hi, voxel
    return (x - lo[0]) | (y - lo[1]) | (z - lo[2]) | (hi[0] - 1 - x) | (hi[1] - 1 - y) | (hi[2] - 1 - z) >= 0


@inline
def voxel_of(point: Vector) -> Cell:
    return floor(point[0]), floor(point[1]), floor(point[2])


@inline
def floor(value: float) -> int:
    return int(np.int64(np.floor(value)))


@inline
def wide(value: Any) -> int:
    """As an int64. numba's `int` keeps a narrower type, and compiles each callee again for it."""
    return int(np.int64(value))


@inline
def pick(triple: tuple[_T, _T, _T], axis: int) -> _T:
    """`triple[axis]`, with no branch and no way to raise."""
    return triple[0] if axis == 0 else (triple[1] if axis == 1 else triple[2])


@inline
def replaced(triple: tuple[_T, _T, _T], axis: int, value: _T) -> tuple[_T, _T, _T]:
    return (
        value if axis == 0 else triple[0],
        value if axis == 1 else triple[1],
        value if axis == 2 else triple[2],
    )


@inline
def along(axis: int, length: float) -> Vector:
    return replaced((0.0, 0.0, 0.0), axis, length)


@inline
def sign_of(side: int) -> float:
    """+1 or -1 for a direction numbered as faces are."""
    return 1.0 - 2.0 * (side & 1)
