"""What the block update kernels share: calls, read access to the world, and a hash table of voxels.

A *call* is a row of five integers, `x, y, z, block, event`. It asks for the block's rule for that event
to be run at that voxel, provided that the voxel still holds the block, in any of its states.
"""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.decorators import inline
from voxelecs.storage.chunk_map import SLOTS_TYPE, Slots, find_chunk
from voxelecs.storage.planes import MISSING, voxel_at

Rows = NDArray[np.int64]
ROWS = types.int64[:, ::1]
INTS = types.int64[::1]

BLOCK, EVENT, CALL_WIDTH = 3, 4, 5
# FLOW is for a block that falls or spreads, and WET_FLOW for the liquid that a model stands in, since the
# model may fall as well. DISPLACED has no rules: see `displaced`. Saves hold the numbers before RANDOM.
TICK, NEIGHBOUR, PLACED, FLOW, WET_FLOW, DISPLACED, RANDOM, REMOVED = range(8)
EVENT_NAMES = ("tick", "neighbour", "placed", "flow", "flow", "displaced", "random", "removal")
ON_CHANGE = NEIGHBOUR, PLACED, FLOW, WET_FLOW
ANY = -1  # as a call's block: whatever is there

UNLOADED = -2  # in place of an id: the chunk is out of every viewer's range, or has not loaded yet
OUTSIDE = -1  # in place of an id: beyond the world's bounds
UNREAD = -4  # in place of an id: the rule did not need this voxel, so it was not read

# The world as kernels read it: the table of chunk handles, a table with an entry for each active chunk, and
# seven integers: log2 of the chunk size, then the low and high corners of the world's bounds.
View = tuple[Slots, Slots, NDArray[np.int64]]
VIEW = types.Tuple((SLOTS_TYPE, SLOTS_TYPE, INTS))

# What falling and spreading read around a voxel: itself, below, above, four sides, and below those.
SELF, BELOW, ABOVE, SIDES, SIDES_BELOW = 0, 1, 2, 3, 7
_RING = [(1, 0), (0, 1), (-1, 0), (0, -1)]
FLOW_OFFSETS = np.array(
    [(0, 0, 0), (0, 0, -1), (0, 0, 1), *[(x, y, z) for z in (0, -1) for x, y in _RING]], np.int64
)

UNMARKED = -3


@inline
def active_chunk(view: View, x: int, y: int, z: int) -> int:
    """The handle of the chunk around a voxel, or `MISSING` if rules do not run there."""
    slots, active, space = view
    x, y, z = x >> space[0], y >> space[0], z >> space[0]
    return find_chunk(slots, x, y, z) if find_chunk(active, x, y, z) != MISSING else MISSING


@inline
def block_in(view: View, handle: int, x: int, y: int, z: int) -> int:
    """The id of a voxel whose chunk has this handle, or `UNLOADED` or `OUTSIDE`."""
    space = view[2]
    if x < space[1] or y < space[2] or z < space[3] or x >= space[4] or y >= space[5] or z >= space[6]:
        return OUTSIDE
    if handle == MISSING:
        return UNLOADED
    shift = space[0]
    last = (1 << shift) - 1
    return voxel_at(handle, ((((x & last) << shift) | (y & last)) << shift) | (z & last))


@inline
def block_beside(view: View, home: int, x: int, y: int, z: int, offsets: Rows, k: int) -> int:
    """The id at `offsets[k]` from a voxel. `home` is the handle of the voxel's own chunk."""
    a, b, c = x + offsets[k, 0], y + offsets[k, 1], z + offsets[k, 2]
    if ((a ^ x) | (b ^ y) | (c ^ z)) >> view[2][0]:
        home = active_chunk(view, a, b, c)
    return block_in(view, home, a, b, c)


@inline
def hash_voxel(salt: int, x: int, y: int, z: int) -> int:
    """A hash of a salt and a voxel's coordinates, from 0 to 2**31 - 1."""
    mixed = salt ^ (x * 0x1E3779B97F4A7C15 + y * 0x42B2AE3D27D4EB4F + z * 0x165667B19E3779F9)
    mixed = (mixed ^ ((mixed >> 32) & 0xFFFFFFFF)) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ ((mixed >> 32) & 0xFFFFFFFF)) * 0x369DEA0F31A53F85
    return (mixed >> 33) & 0x7FFFFFFF


def new_marks(most: int) -> NDArray[np.int32]:
    """An empty hash table of *marks*, rows of `x, y, z, value`, with room for `most` voxels."""
    return np.full((2 << most.bit_length(), 4), UNMARKED, np.int32)


MARKS = types.int32[:, ::1]


@inline
def mark_slot(marks: NDArray[np.int32], x: int, y: int, z: int) -> int:
    """The voxel's row in a table of marks. Its value is `UNMARKED` if it has none."""
    last = len(marks) - 1
    slot = ((x * 0x1E3779B97F4A7C15 + y * 0x42B2AE3D27D4EB4F + z * 0x165667B19E3779F9) >> 33) & last
    while marks[slot, 3] != UNMARKED and (marks[slot, 0] != x or marks[slot, 1] != y or marks[slot, 2] != z):
        slot = (slot + 1) & last
    return slot


@inline
def set_mark(marks: NDArray[np.int32], x: int, y: int, z: int, value: int) -> None:
    slot = mark_slot(marks, x, y, z)
    marks[slot, 0], marks[slot, 1], marks[slot, 2], marks[slot, 3] = x, y, z, value


@inline
def set_call(calls: Rows, i: int, x: int, y: int, z: int, block: int, event: int) -> None:
    calls[i, 0], calls[i, 1], calls[i, 2], calls[i, BLOCK], calls[i, EVENT] = x, y, z, block, event
