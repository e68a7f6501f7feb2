"""Finds the directions of each pass that a camera can see."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

from voxelecs.checks import Point
from voxelecs.jit.decorators import entry, helper
from voxelecs.rendering.back_faces.grouping import EVERY_DIRECTION, OTHER

# Beside the directions, a pass may need its full shader and not the short one. That is the next bit of a set.
FULL_SHADER = EVERY_DIRECTION + 1
EVERYTHING = EVERY_DIRECTION | FULL_SHADER
_NEEDS = EVERYTHING.bit_length()
# Beyond the detail distance, foliage is drawn from one side where a voxel spans fewer pixels than this. Its
# holes are then smaller than a pixel, so the far side of a tree cannot be made out through them.
FOLIAGE_PIXELS = 8.0

# One pass of a shown node. Sets of directions hold only those that have quads.
ROW = np.dtype(
    [
        ("lo", np.float64, 3),  # its box, in voxels of the world
        ("hi", np.float64, 3),
        ("is_foliage", np.int64),
        ("present", np.int64),
        ("drawn", np.int64),
        ("wanted", np.int64),  # what some camera has needed lately
        ("asked", np.int64, _NEEDS),  # the last frame in which one needed each bit
    ]
)
UNASKED = (-(2**62),) * _NEEDS
# A direction is drawn for this many frames after it was last needed. Otherwise a camera that draws only now
# and then, as for a reflection, would have buffers rearranged each time.
KEPT_FRAMES = 30

# The rows of `find_needs`' scratch. The first four are the columns of the matrix to clip space.
_X, _Y, _Z, _W, _EYE, _LO, _HI = range(7)
SCRATCH_SHAPE = 7, 4
_SLACK = 1e-4  # radians, for the rounding of single precision


def facing(eye: Point, lo: Point, hi: Point) -> int:
    """The directions in which a face in a box can point towards an eye."""
    (x, y, z), (x0, y0, z0), (x1, y1, z1) = eye, lo, hi
    sides = (x > x0) | (x < x1) << 1 | (y > y0) << 2 | (y < y1) << 3
    return sides | (z > z0) << 4 | (z < z1) << 5 | 1 << OTHER


@helper
def _find_eye(scratch: NDArray[np.float64], winding: float) -> None:
    """The eye in homogeneous coordinates, signed so that it lies in front of the faces that are drawn.

    A triangle's area on the screen has the sign of its plane times the cross product of the x, y and w
    columns. That holds for every linear lens, and through a mirroring transform.
    """
    for axis in range(4):
        minor = 0.0
        for first in range(3):
            i, j, k = (
                (axis + 1 + first) % 4,
                (axis + 1 + (first + 1) % 3) % 4,
                (axis + 1 + (first + 2) % 3) % 4,
            )
            minor += scratch[_X, i] * (scratch[_Y, j] * scratch[_W, k] - scratch[_Y, k] * scratch[_W, j])
        scratch[_EYE, axis] = winding * minor * (1 - 2 * (axis & 1))


@helper
def _is_in_view(scratch: NDArray[np.float64]) -> bool:
    """A perspective lens is not tested for depth, since rounding leaves little of its far plane."""
    for plane in range(6 if scratch[_EYE, 3] == 0 else 4):
        column, sign = plane >> 1, 1 - 2 * (plane & 1)
        reach = scratch[_W, 3] + sign * scratch[column, 3]
        for axis in range(3):
            slope = scratch[_W, axis] + sign * scratch[column, axis]
            low, high = slope * scratch[_LO, axis], slope * scratch[_HI, axis]
            reach += max(low, high) + _SLACK * abs(low)
        if reach < 0:
            return False
    return True


@helper
def _needed(scratch: NDArray[np.float64], two_sided_within: float, short_within: float) -> int:
    weight, needed, size = scratch[_EYE, 3], 1 << OTHER, 0.0
    nearest = furthest = 0.0  # squared, and times the weight
    for axis in range(3):
        size += abs(scratch[_EYE, axis] - weight * scratch[_LO, axis])
    for axis in range(3):
        past_lo = scratch[_EYE, axis] - weight * scratch[_LO, axis]
        past_hi = scratch[_EYE, axis] - weight * scratch[_HI, axis]
        needed |= (max(past_lo, past_hi) >= -_SLACK * size) << 2 * axis
        needed |= (min(past_lo, past_hi) <= _SLACK * size) << 2 * axis + 1
        gap, reach = max(-past_lo, past_hi, 0.0), max(past_lo, -past_hi)
        nearest, furthest = nearest + gap * gap, furthest + reach * reach
    if two_sided_within > 0 and not (weight > 0 and np.sqrt(nearest) > two_sided_within * weight):
        needed = EVERY_DIRECTION
    if not (weight > 0 and np.sqrt(furthest) < short_within * weight):
        needed |= FULL_SHADER
    return needed if size > 0 else EVERYTHING


@entry(
    from_dtype(ROW)[::1],
    types.float32[::1],
    types.UniTuple(types.float64, 3),
    types.float64,
    types.float64,
    types.float64,
    types.int64,
    types.float64[:, ::1],
    types.int64[::1],
    nogil=False,
)
def find_needs(
    rows: NDArray[Any],
    to_clip: NDArray[np.float32],
    origin: Point,
    winding: float,
    foliage_distance: float,
    short_distance: float,
    frame: int,
    scratch: NDArray[np.float64],
    lacking: NDArray[np.int64],
) -> tuple[int, bool]:
    """Adds a camera's needs to what the rows in its view want.

    Args:
        rows: The passes.
        to_clip: The matrix from voxels beyond `origin` to the camera's clip space, row by row.
        origin: The frame's origin.
        winding: 1 if counter-clockwise triangles are drawn, -1 if clockwise ones are, and 0 for both.
        foliage_distance: Nearer than this, foliage needs all its directions.
        short_distance: Nearer than this, the short shader will do.
        frame: The frame's number.
        scratch: Of `SCRATCH_SHAPE`.
        lacking: Takes the rows that want a direction that they do not draw.

    Returns:
        The number of those, and whether any row in view draws other directions than it wants.
    """
    for column in range(4):
        for part in range(4):
            scratch[column, part] = to_clip[4 * part + column]
    _find_eye(scratch, winding if winding else 1.0)
    count, differs = 0, False
    for index in range(len(rows)):
        row = rows[index]
        for axis in range(3):
            scratch[_LO, axis] = row["lo"][axis] - origin[axis]
            scratch[_HI, axis] = row["hi"][axis] - origin[axis]
        if not _is_in_view(scratch):
            continue
        two_sided_within = foliage_distance if row["is_foliage"] else 0.0
        wanted = _needed(scratch, two_sided_within, short_distance) if winding else EVERYTHING
        for bit in range(_NEEDS):
            if wanted >> bit & 1:
                row["asked"][bit] = frame
            elif abs(frame - row["asked"][bit]) <= KEPT_FRAMES:
                wanted |= 1 << bit
        wanted &= row["present"]
        row["wanted"] = wanted
        differs |= wanted != row["drawn"]
        if wanted & ~row["drawn"]:
            lacking[count] = index
            count += 1
    return count, differs
