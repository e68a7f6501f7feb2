"""Checks of the arguments that only queries and bodies take."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.checks import COORDINATE_LIMIT, Point, PointLike, Voxel
from voxelecs.features.physics.kernels.search import SearchArea

PointsLike = ArrayLike | PointLike | Sequence[PointLike]

MAX_DISTANCE = 2**20
MAX_RADIUS = 320  # the sphere's box is just within the limit for one call
THINNEST = 1e-4
MAX_SWEPT = 2**26
_PLAIN = (float, int)
DIRECTIONS = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1))


def point(value: Any, name: str) -> Point:
    """`checks.point`, five times as quick for the plain tuples that games pass in loops."""
    if type(value) is tuple and len(value) == 3:
        x, y, z = value
        plain = type(x) in _PLAIN and type(y) in _PLAIN and type(z) in _PLAIN
        if plain and abs(x) <= COORDINATE_LIMIT and abs(y) <= COORDINATE_LIMIT and abs(z) <= COORDINATE_LIMIT:
            return float(x), float(y), float(z)
    return checks.point(value, name)


def direction(value: Any, name: str) -> Point:
    result = point(value, name)
    if not any(result):
        raise ValueError(f"{name} must not be zero")
    return result


def side(value: Any, name: str) -> int:
    """The number of the face that a unit vector along an axis points at."""
    vector = point(value, name)
    if vector not in DIRECTIONS:
        raise ValueError(f"{name} must be a unit vector along an axis, such as (0, 0, 1), not {value!r}")
    return DIRECTIONS.index(vector)


def swept_box(lo: Any, hi: Any, motion: Any, step: float) -> tuple[Point, Point, Point]:
    """Check a box and its motion, and that the volume that they sweep is within `MAX_SWEPT`."""
    low, high, moved = point(lo, "lo"), point(hi, "hi"), point(motion, "motion")
    thin, middle, long = sorted((high[0] - low[0], high[1] - low[1], high[2] - low[2]))
    if thin <= 0:
        raise ValueError(f"the box is inverted or empty: lo {low} must lie below hi {high} on every axis")
    if thin < THINNEST:  # it could slip between two blocks, touching both
        raise ValueError(f"the box from lo to hi must be at least {THINNEST} thick, not {thin}")
    volume = (middle + 2) * (long + 2) * (thin + 2 + step + max(map(abs, moved)))
    if volume > MAX_SWEPT:
        raise ValueError(f"the box sweeps {volume:,.0f} voxels in this motion; the limit is {MAX_SWEPT:,}")
    return low, high, moved


def rays(origins: Any, directions: Any, max_distance: Any) -> tuple[NDArray[np.float64], ...]:
    """New arrays of N origins, directions and distances; any of the three may be given once for all.

    A ray with anything masked gets a negative distance, within which it hits nothing.
    """
    starts, ways = _vectors(origins, "origins"), _vectors(directions, "directions")
    reach = _numbers(max_distance, "max_distance", 0, MAX_DISTANCE)
    if reach.ndim > 1:
        raise ValueError(f"max_distance must be one number or N, not shape {reach.shape}")
    zero = (ways[:, 0] == 0) & (ways[:, 1] == 0) & (ways[:, 2] == 0)
    if zero.any():
        raise ValueError(f"directions must not be zero, but row {int(zero.argmax())} is")
    try:
        (count,) = np.broadcast_shapes((len(starts),), (len(ways),), reach.shape)
    except ValueError:
        raise ValueError(
            f"origins, directions and max_distance differ in length: {len(starts)}, {len(ways)}, {reach.size}"
        ) from None
    shaped = (
        np.broadcast_to(starts, (count, 3)),
        np.broadcast_to(ways, (count, 3)),
        np.broadcast_to(reach, count),
    )
    starts, ways, reach = (np.array(array, np.float64, order="C") for array in shaped)
    for mask in (checks.masked_rows(origins), checks.masked_rows(directions), checks.mask_of(max_distance)):
        if mask is not None:
            np.copyto(reach, -1.0, where=mask)
    return starts, ways, reach


def search_box(lo: Any, hi: Any, bounds: tuple[Voxel, Voxel] | None) -> SearchArea:
    return _clipped(SearchArea(*checks.box(lo, hi), (0.0, 0.0, 0.0), math.inf), bounds)


def search_sphere(center: Any, radius: Any, bounds: tuple[Voxel, Voxel] | None) -> SearchArea:
    middle, reach = point(center, "center"), checks.number(radius, "radius", 0, MAX_RADIUS)
    x0, y0, z0 = (math.floor(value - reach) for value in middle)
    x1, y1, z1 = (math.floor(value + reach) + 1 for value in middle)
    return _clipped(SearchArea((x0, y0, z0), (x1, y1, z1), middle, reach), bounds)


def _clipped(area: SearchArea, bounds: tuple[Voxel, Voxel] | None) -> SearchArea:
    x0, y0, z0 = area.lo if bounds is None else map(max, area.lo, bounds[0])
    x1, y1, z1 = area.hi if bounds is None else map(min, area.hi, bounds[1])
    if x0 >= x1 or y0 >= y1 or z0 >= z1:  # an empty box may be of any size on its other axes
        return area._replace(lo=(0, 0, 0), hi=(0, 0, 0))
    return area._replace(lo=(x0, y0, z0), hi=(x1, y1, z1))


def _vectors(value: Any, name: str) -> NDArray[Any]:
    array = _numbers(value, name, -COORDINATE_LIMIT, COORDINATE_LIMIT)
    if array.shape != (0,) and (array.ndim not in (1, 2) or array.shape[-1] != 3):
        raise ValueError(f"{name} must have shape (N, 3) or (3,), not {array.shape}")
    return array.reshape(-1, 3)


def _numbers(value: Any, name: str, least: int, most: int) -> NDArray[Any]:
    try:
        array = np.asarray(checks.filled(value, 1))
    except ValueError:
        raise ValueError(f"{name} must be an array, but its rows differ in length") from None
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must hold numbers, not {array.dtype}")
    if array.size and not (float(array.min()) >= least and float(array.max()) <= most):
        raise ValueError(f"{name} must hold finite numbers from {least:,} to {most:,}")
    return array
