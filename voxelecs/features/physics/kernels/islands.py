"""Finds the groups of blocks in a box that nothing supports."""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.structure import ATTACHED, FLUID, SOLID, UNBREAKABLE
from voxelecs.jit.decorators import entry, helper, inline

# A voxel's mark is the role of its block, or one of these. A group that has support is marked unbreakable.
UNLOADED = 3
_QUEUED = 4
_EDGE = 16  # added to the mark of each voxel in the outermost layer of the box

Marks = NDArray[np.uint8]
Indices = NDArray[np.int32]


@inline
def _step(face: int, depth: int, height: int) -> int:
    stride = depth * height if face < 2 else height if face < 4 else 1
    return -stride if face & 1 else stride


@helper
def _flood(marks: Marks, depth: int, height: int, limit: int, queue: Indices, first: int) -> int:
    """Gather the group of the voxel at `queue[first]` behind it. Returns its end, negated if it has support.

    It stops at the first support that it meets. What it has not reached lies beside what it has, and so is
    soon found to have support too.
    """
    taken, end = first, first + 1
    while taken < end:
        index = np.int64(queue[taken])
        is_solid = marks[index] == _QUEUED
        taken += 1
        for face in range(6):
            other = index + _step(face, depth, height)
            role = marks[other] & ~_EDGE
            joins = (is_solid and role == SOLID) or role == ATTACHED + (face ^ 1)
            if role == UNLOADED or (is_solid and role == UNBREAKABLE):
                return -end
            if joins and (marks[other] & _EDGE or end - first == limit):
                return -end
            if joins:
                marks[other], queue[end] = _QUEUED if role == SOLID else FLUID, other
                end += 1
    return end


@entry(
    types.uint16[::1],
    types.uint8[::1],
    types.uint8[::1],
    types.UniTuple(types.int64, 3),
    types.int64,
    types.int32[::1],
    types.int32[::1],
)
def find_islands(
    ids: NDArray[np.uint16],
    roles: Marks,
    marks: Marks,
    shape: tuple[int, int, int],
    limit: int,
    found: Indices,
    ends: Indices,
) -> int:
    """List the voxels of each island in `found`, and where each list ends in `ends`. Returns how many.

    All the arrays but `roles` have an item for each voxel of the box, in C order. `marks` comes as zero, or
    `UNLOADED` where the id is air for want of a chunk, and is used up.
    """
    width, depth, height = shape
    for x in range(width):
        for y in range(depth):
            row = (x * depth + y) * height
            edge = _EDGE if x == 0 or y == 0 or x == width - 1 or y == depth - 1 else 0
            for z in range(height):
                index = np.uint64(row + z)  # unsigned, so that numba adds no test for a negative index
                marks[index] |= roles[ids[index]] | edge
            marks[row] |= _EDGE
            marks[row + height - 1] |= _EDGE
    count = first = 0
    for start in range(len(marks)):
        if marks[start] != SOLID:
            continue
        if marks[start - 1] == UNBREAKABLE:  # as for most of the ground
            marks[start] = UNBREAKABLE
            continue
        marks[start], found[first] = _QUEUED, start
        end = _flood(marks, depth, height, limit, found, first)
        if end > 0:
            ends[count] = first = end
            count += 1
        for place in range(first, -end):
            if marks[found[place]] == _QUEUED:
                marks[found[place]] = UNBREAKABLE
    return count
