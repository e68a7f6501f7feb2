"""A smooth curve through given points that never overshoots them."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, inline


@inline
def check_knots(xs: Any, ys: Any) -> None:
    if len(xs) < 2 or len(xs) != len(ys):
        raise ValueError("xs and ys must have the same length, at least 2")
    for n in range(1, len(xs)):
        if not xs[n - 1] < xs[n]:
            raise ValueError("xs must rise strictly")


@inline
def _secant(xs: Any, ys: Any, n: int) -> float:
    n = min(max(n, 0), len(xs) - 2)
    return float(ys[n + 1] - ys[n]) / float(xs[n + 1] - xs[n])


@inline
def _tangent(before: float, after: float) -> float:
    """The harmonic mean is small enough to keep a cubic monotone, and zero at a turning point."""
    return 2.0 * before * after / (before + after) if before * after > 0.0 else 0.0


@inline
def curve(value: float, xs: Any, ys: Any) -> float:
    """Evaluate the spline, whose knots have passed `check_knots`."""
    last = len(xs) - 1
    if value <= xs[0] or value >= xs[last]:
        return float(ys[0 if value <= xs[0] else last])
    n = 0
    while n < last - 1 and value >= xs[n + 1]:
        n += 1
    slope, width = _secant(xs, ys, n), float(xs[n + 1] - xs[n])
    start, end = _tangent(_secant(xs, ys, n - 1), slope), _tangent(slope, _secant(xs, ys, n + 1))
    t = (value - xs[n]) / width
    bend = 3.0 * slope - 2.0 * start - end + t * (start + end - 2.0 * slope)
    return float(ys[n] + width * t * (start + t * bend))


@entry(types.float64[::1], types.float64[::1], types.float64[::1])
def remap_values(values: NDArray[np.float64], xs: NDArray[np.float64], ys: NDArray[np.float64]) -> None:
    check_knots(xs, ys)
    for n in range(len(values)):
        values[n] = curve(values[n], xs, ys)
