"""Finds repeated triangles. A ray would cross both copies, and so take the two sides for the same."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.features.voxelizing.fitting import STEPS, Fitted
from voxelecs.features.voxelizing.geometry import POINTS, TRIANGLES
from voxelecs.jit.bits import NONE, ONE
from voxelecs.jit.decorators import entry, inline

_ODD = np.uint64(0x9E37_79B9_7F4A_7C15)
_HALF = np.uint64(32)


def without_duplicates(mesh: Fitted) -> tuple[NDArray[np.int32], bool]:
    """Return the triangles, with one of each that comes again with the same corners and the same front.

    Two that face opposite ways are both kept, since they are where two solids touch. But if every triangle
    has such a twin, the mesh is two-sided, and one of each pair is kept.

    Also return whether they are closed: whether each edge has an even number of them.
    """
    keep = np.empty(len(mesh.triangles), np.bool_)
    keys = np.empty(len(mesh.points), np.uint64), np.empty(len(mesh.triangles), np.uint64)
    table = np.zeros(2 << len(mesh.triangles).bit_length(), np.uint64)
    find_first_copies(mesh.points, mesh.triangles, *keys, table, keep)
    triangles = mesh.triangles if keep.all() else mesh.triangles[keep]
    return triangles, edges_cancel(triangles, keys[0])


@inline
def _mixed(key: np.uint64) -> np.uint64:
    key = (key ^ key >> _HALF) * _ODD
    key = (key ^ key >> _HALF) * _ODD
    return key ^ key >> _HALF


@inline
def _key_of(point_keys: Any, first: int, second: int, third: int) -> np.uint64:
    """A hash of a triangle that is the same whichever corner comes first, and is never 0."""
    a, b, c = point_keys[first], point_keys[second], point_keys[third]
    return _mixed(a + b * _ODD) + _mixed(b + c * _ODD) + _mixed(c + a * _ODD) | ONE


@inline
def _slot_of(table: Any, key: np.uint64) -> int:
    slot = int(np.int64(key >> _HALF)) & (len(table) - 1)
    while table[slot] != NONE and table[slot] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@entry(POINTS, TRIANGLES, types.uint64[::1], types.uint64[::1], types.uint64[::1], types.boolean[::1])
def find_first_copies(points: Any, triangles: Any, point_keys: Any, keys: Any, table: Any, keep: Any) -> None:
    """Fill `keep`. `table` is an empty hash set, and the keys get the hashes of points and triangles."""
    for index in range(len(points)):
        key = ONE
        for axis in range(3):
            key = _mixed(key + np.uint64(np.int64(points[index, axis] * STEPS)))
        point_keys[index] = key
    for number in range(len(triangles)):
        keys[number] = _key_of(point_keys, triangles[number, 0], triangles[number, 1], triangles[number, 2])
    for number in range(len(triangles)):
        slot = _slot_of(table, keys[number])
        keep[number], table[slot] = table[slot] == NONE, keys[number]
    for is_two_sided in (False, True):  # the first round only looks for a triangle with no twin
        for number in range(len(triangles)):
            twin = _key_of(point_keys, triangles[number, 2], triangles[number, 1], triangles[number, 0])
            if is_two_sided:
                keep[number] &= keys[number] < twin
            elif table[_slot_of(table, twin)] == NONE:
                return


@entry(TRIANGLES, types.uint64[::1])
def edges_cancel(triangles: Any, point_keys: Any) -> bool:
    """Whether the exclusive or of the hashes of all edges is 0, as it is if they come in pairs."""
    total = NONE
    for number in range(len(triangles)):
        a, b, c = (
            point_keys[triangles[number, 0]],
            point_keys[triangles[number, 1]],
            point_keys[triangles[number, 2]],
        )
        total ^= _mixed(a + b) ^ _mixed(b + c) ^ _mixed(c + a)
    return bool(total == NONE)
