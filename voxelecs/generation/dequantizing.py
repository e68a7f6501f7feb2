"""Recovering slopes from heights that were rounded to whole steps, as those of an 8-bit image are."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

# Each pass averages samples this far apart. The first sets the widest terrace that becomes an even slope.
_DISTANCES = (32, 16, 16, 8, 8, 4, 4, 2, 2, 1, 1, 1)
_MOST_MOVED = 0.49  # in steps


def dequantized(heights: NDArray[np.float32], quantum: float, repeat: bool) -> NDArray[np.float32]:
    """Smooth `heights`, but keep each within half a `quantum` of its own and within the range of them all.

    It only adds and halves, so every machine gets the same result.
    """
    slack = np.float32(_MOST_MOVED * quantum)
    least, most = np.maximum(heights - slack, heights.min()), np.minimum(heights + slack, heights.max())
    result = heights.copy()
    for distance in _DISTANCES:
        for axis, count in enumerate(heights.shape):
            # Near an edge both neighbours are taken from nearer, so that a slope is not bent there.
            here = np.arange(count)
            apart = distance if repeat else np.minimum(distance, np.minimum(here, count - 1 - here))
            beside = result.take((here - apart) % count, axis)
            beside += result.take((here + apart) % count, axis)
            beside *= np.float32(0.5)
            result += beside
            result *= np.float32(0.5)
        np.clip(result, least, most, out=result)
    return result
