"""Which frame of an animation, and which random variant, a face shows. glsl/sequences.glsl does the same."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# Seconds. Time starts again after this, so that single precision can hold it. Every animation fits it a whole
# number of times, and so none jumps.
CYCLE = 3600.0
VARIANT_PERIOD = 1024  # voxels along each axis, after which the choice of variants repeats
GROUND_PERIOD = 256  # the same for smooth ground, whose noise repeats with them
VARIANT_PRIME = 2039  # its square is exact in single precision


def loops_per_cycle(durations: Sequence[float]) -> int:
    return max(round(CYCLE / sum(durations)), 1)


def frame_ends(durations: Sequence[float]) -> NDArray[np.float64]:
    """The share of the loop at which each frame ends."""
    return np.asarray(np.cumsum(durations) / sum(durations))


def cycle_share(seconds: float) -> float:
    return seconds % CYCLE / CYCLE


def variants_at(voxels: NDArray[np.int64], count: NDArray[np.int64] | int) -> NDArray[np.int64]:
    """For each of `(N, 3)` voxels, which of `count` variants it shows."""
    x, y, z = (voxels % VARIANT_PERIOD).T
    value = np.zeros_like(x)
    for term in (37 * x + 11, 59 * y, 83 * z, x + y + z):
        value = (value + term) % VARIANT_PRIME
        value = (value * value + term) % VARIANT_PRIME
    return np.asarray(value % count)
