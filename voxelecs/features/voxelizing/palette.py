"""Reduces many colours to a few."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry

# The eye notices green most. Opacity counts for more still, so that glass and walls are not merged.
_CHANNEL_SCALES = np.array([3, 4, 2, 8], np.int32)


def reduced(colors: NDArray[np.uint8], most: int) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
    """Return a palette of at most `most` distinct RGBA rows, and the index of each of `colors` in it.

    If there are no more than that to begin with, none changes.
    """
    packed, indices, counts = np.unique(colors.view(np.uint32)[:, 0], return_inverse=True, return_counts=True)
    distinct = packed.view(np.uint8).reshape(-1, 4)
    if len(distinct) <= most:
        return distinct, indices.astype(np.uint16)
    seeds, groups = np.empty(most, np.int64), np.zeros(len(distinct), np.int32)
    channels = np.ascontiguousarray((distinct * _CHANNEL_SCALES).T)
    # The root is between serving the large areas best, and keeping a small detail such as an eye.
    group_colors(channels, np.sqrt(counts).astype(np.float32), seeds, groups)
    totals = np.bincount(groups, counts)
    palette = distinct[seeds]
    is_mixed = 2 * counts[seeds] <= totals  # a colour that is most of its group is a material's, and stays
    for channel in range(3):
        means = np.bincount(groups, counts * distinct[:, channel]) / totals
        palette[is_mixed, channel] = np.rint(means[is_mixed])
    packed, merged = np.unique(palette.view(np.uint32)[:, 0], return_inverse=True)
    return packed.view(np.uint8).reshape(-1, 4), merged.astype(np.uint16)[groups][indices]


@entry(types.int32[:, ::1], types.float32[::1], types.int64[::1], types.int32[::1])
def group_colors(channels: Any, weights: Any, seeds: Any, groups: Any) -> None:
    """Choose `seeds` among more distinct colours, and give each colour the number of the nearest.

    Each new seed is the colour whose squared distance from the seeds so far, times its weight, is greatest.
    """
    errors, costs = np.empty(len(weights), np.int32), np.empty(len(weights), np.float32)
    for index in range(len(weights)):
        errors[index], costs[index] = 2**30, weights[index]
    # Positive floats are in the same order as their bits, and the maximum of integers is vectorised.
    ordered = costs.view(np.int32)
    reds, greens, blues, alphas = channels[0], channels[1], channels[2], channels[3]
    for group in range(len(seeds)):
        worst, seed = np.int32(0), 0
        for index in range(len(weights)):
            worst = max(worst, ordered[index])
        while ordered[seed] != worst:
            seed += 1
        seeds[group] = seed
        red, green, blue, alpha = reds[seed], greens[seed], blues[seed], alphas[seed]
        for index in range(len(weights)):
            r, g, b, a = reds[index] - red, greens[index] - green, blues[index] - blue, alphas[index] - alpha
            error = np.int32(r * r + g * g + b * b + a * a)
            groups[index] = np.int32(group) if error < errors[index] else groups[index]
            errors[index] = min(error, errors[index])
            costs[index] = np.float32(errors[index]) * weights[index]
