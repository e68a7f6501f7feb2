"""Decides which voxels have their centres inside a mesh, without trusting its normals or that it is closed.

A ray goes from each centre along each of the six directions. The voxel is inside if at least four of them
cross the surface an odd number of times, so a hole that one or two rays leave by does no harm. Where parts
overlap or nest the counts are even, so a voxel is also inside if it cannot be reached from outside the box.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.features.voxelizing.bit_grids import GRID, Grid, bit_in_word, new_grid, shifted, strides_of
from voxelecs.features.voxelizing.duplicates import without_duplicates
from voxelecs.features.voxelizing.fitting import Fitted
from voxelecs.features.voxelizing.flood import WALLS, flood
from voxelecs.features.voxelizing.geometry import (
    NARROW,
    POINTS,
    TRIANGLES,
    TRIPLE,
    axis_last,
    bounds_along,
    corners_of,
    span_in_strip,
)
from voxelecs.features.voxelizing.ties import settle_ties
from voxelecs.jit.bits import NONE, popcount
from voxelecs.jit.decorators import entry, inline
from voxelecs.jit.vectors import Vector, minus

# Rays pass this point of each voxel. It is off the centre by much less than a step of `fitting.STEPS`, and by
# unrelated amounts, so that no ray meets an edge or a corner of a triangle.
CENTER = 0.5 + 1e-5 * math.sqrt(2), 0.5 + 1e-5 * math.sqrt(3), 0.5 + 1e-5 * math.sqrt(5)


def find_inside(mesh: Fitted, shell: Grid | None = None, has_cut_outs: bool = False) -> Grid:
    """Return the voxels whose centres are inside; or with a `shell`, those and all that it encloses too."""
    outside = new_grid(mesh.shape)
    walls = np.zeros((3, *outside.shape), np.uint64)
    triangles, is_closed = without_duplicates(mesh)
    if shell is None:
        inside = _voted_inside(mesh, triangles, walls)
    elif is_closed and not has_cut_outs:
        inside = shell  # it is watertight, so the rays would add nothing to the flood
    else:
        inside = _voted_inside(mesh, triangles, walls) | shell
    outside[0] = ~NONE
    flood(outside, inside, walls)
    return np.invert(outside, out=outside)


def find_pierced(mesh: Fitted, inside: Grid) -> Grid:
    """Return the neighbours that are both outside, though the surface passes between their centres."""
    walls, flips = np.zeros((2, 3, *inside.shape), np.uint64)
    cast_rays(mesh.points, mesh.triangles, strides_of(inside), walls.reshape(3, -1), flips.reshape(3, -1))
    pierced = np.zeros_like(inside)
    for axis in range(3):
        upper = walls[axis] & ~inside & ~shifted(inside, axis, 1)
        pierced |= upper | shifted(upper, axis, -1)
    return pierced


def _voted_inside(mesh: Fitted, triangles: NDArray[np.int32], walls: Grid) -> Grid:
    """The voxels that the rays put inside. It fills in `walls`, as `flood` takes them."""
    inside, flips = new_grid(mesh.shape), np.zeros(walls.shape, np.uint64)
    cast_rays(mesh.points, triangles, strides_of(inside), walls.reshape(3, -1), flips.reshape(3, -1))
    if not count_votes(flips, inside):
        return inside
    settle_ties(inside, flips[2], flips[0], flips[1])
    del flips
    # Rays that leave by different holes can agree on a voxel in the open air.
    attached: Grid = inside & np.bitwise_or.reduce(walls)
    flood(attached, ~inside, walls)
    return attached


@inline
def _record_crossings(a: Vector, b: Vector, c: Vector, strides: Voxel, walls: Any, flips: Any) -> None:
    """Record where the rays along w cross a triangle. It is moved so that rays are at whole coordinates."""
    (u0, u1), (v0, v1) = bounds_along(a, b, c, 0), bounds_along(a, b, c, 1)
    first, last = math.ceil(v0), math.ceil(v1)
    for u in range(math.ceil(u0), math.ceil(u1)):
        if v1 - v0 > NARROW:
            low, high = span_in_strip(a, b, c, u, u)
            first, last = math.ceil(max(v0, low - 1e-6)), math.ceil(min(v1, high + 1e-6))
        for v in range(first, last):
            # Two triangles get exactly opposite values for an edge that they share, so a ray meets just one.
            of_a = (b[0] - u) * (c[1] - v) - (b[1] - v) * (c[0] - u)
            of_b = (c[0] - u) * (a[1] - v) - (c[1] - v) * (a[0] - u)
            of_c = (a[0] - u) * (b[1] - v) - (a[1] - v) * (b[0] - u)
            if min(of_a, of_b, of_c) > 0 or max(of_a, of_b, of_c) < 0:
                w = math.ceil((of_a * a[2] + of_b * b[2] + of_c * c[2]) / (of_a + of_b + of_c))
                index = (u + 1) * strides[0] + (v + 1) * strides[1] + (w + 1) * strides[2]
                walls[np.uint64(index >> 6)] |= bit_in_word(index)
                flips[np.uint64(index >> 6)] ^= bit_in_word(index)


@entry(POINTS, TRIANGLES, TRIPLE, types.uint64[:, ::1], types.uint64[:, ::1])
def cast_rays(points: Any, triangles: Any, strides: Voxel, walls: Any, flips: Any) -> None:
    """Fill three flattened grids of each kind, one for each axis.

    A voxel is set in `walls` if the surface passes between its centre and the one before, and in `flips` if
    it does so an odd number of times.
    """
    for number in range(len(triangles)):
        a, b, c = corners_of(points, triangles, number)
        a, b, c = minus(a, CENTER), minus(b, CENTER), minus(c, CENTER)
        for axis in range(3):
            p, q, r = axis_last(a, axis), axis_last(b, axis), axis_last(c, axis)
            _record_crossings(p, q, r, axis_last(strides, axis), walls[axis], flips[axis])


@inline
def _running_parity(word: np.uint64) -> np.uint64:
    for power in range(6):
        word ^= word << np.uint64(1 << power)
    return word


@entry(WALLS, GRID)
def count_votes(flips: Any, inside: Any) -> bool:
    """Set the voxels that have four odd rays, and return whether any line is odd.

    It overwrites `flips`, and leaves the voxels whose three lines are all odd in the last grid.
    """
    nx, ny, words = inside.shape
    for x in range(1, nx):
        for y in range(1, ny):
            for word in range(words):
                flips[0, x, y, word] ^= flips[0, x - 1, y, word]
                flips[1, x, y, word] ^= flips[1, x, y - 1, word]
    odd_lines = NONE
    for x in range(nx):
        for y in range(ny):
            # Of the two rays on a line with an odd total, exactly one is odd. Otherwise they agree.
            odd_z, carry = NONE, NONE
            for word in range(words):
                odd_z ^= NONE - np.uint64(popcount(flips[2, x, y, word]) & 1)
            for word in range(words):
                odd_x, odd_y = flips[0, nx - 1, y, word], flips[1, x, ny - 1, word]
                before = _running_parity(flips[2, x, y, word]) ^ carry
                carry = NONE - (before >> np.uint64(63))
                in_x, in_y, in_z = (
                    flips[0, x, y, word] & ~odd_x,
                    flips[1, x, y, word] & ~odd_y,
                    before & ~odd_z,
                )
                two_lines = in_x & in_y | in_y & in_z | in_z & in_x
                one_line = in_x & odd_y & odd_z | odd_x & in_y & odd_z | odd_x & odd_y & in_z
                inside[x, y, word], flips[2, x, y, word] = two_lines | one_line, odd_x & odd_y & odd_z
                odd_lines |= odd_x | odd_y | odd_z
    return bool(odd_lines != NONE)
