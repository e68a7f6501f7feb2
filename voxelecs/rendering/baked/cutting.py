"""Cuts quads by clip planes, where the driver cannot."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def cut_quads(corners: Floats, planes: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The parts of (Q, 4, 3) quads that lie in front of all of (P, 4) planes, as quads.

    Returns, in the quads' order, the quad that each part comes from, and its (4, 4) weights: each row gives
    one of the part's corners as a mix of that quad's. A triangle repeats a corner.
    """
    sources, weights = np.arange(len(corners)), np.tile(np.eye(4), (len(corners), 1, 1))
    for plane in planes:
        heights = (weights @ (corners[sources] @ plane[:3] + plane[3])[..., None])[..., 0]
        whole = (heights >= 0).all(axis=1)
        crossing = np.flatnonzero(~whole & (heights > 0).any(axis=1))
        outlines = _outlines(heights[crossing]) @ weights[crossing]
        weights = np.concatenate([weights[whole], outlines[:, :4], outlines[:, [0, 3, 4, 4]]])
        sources = np.concatenate([sources[whole], sources[crossing], sources[crossing]])
    order = np.argsort(sources, kind="stable")
    return sources[order], weights[order]


def mixed(values: NDArray[Any], weights: Floats) -> NDArray[Any]:
    """A value for each vertex of the parts that `cut_quads` made, from the (Q, 4, ...) of their quads."""
    sums = weights @ (values if values.ndim == 3 else values[..., None])
    rounded = sums + 0.5 if values.dtype == np.uint8 else sums
    result: NDArray[Any] = rounded.astype(values.dtype).reshape(-1, *values.shape[2:])
    return result


def _outlines(heights: Floats) -> Floats:
    """(Q, 5, 4): the corners of what is left of each quad, as weights. The last one fills up the five."""
    here, following = np.eye(4), np.roll(np.eye(4), 1, axis=1)
    next_heights = np.roll(heights, -1, axis=1)
    crosses = (heights > 0) != (next_heights > 0)
    share = np.divide(heights, heights - next_heights, out=np.zeros_like(heights), where=crosses)[..., None]
    # Going round the quad: a corner, the point where its edge meets the plane, the next corner, and so on.
    points = np.stack(np.broadcast_arrays(here, here + share * (following - here)), axis=2).reshape(-1, 8, 4)
    kept = np.stack([heights > 0, crosses], axis=2).reshape(-1, 8)
    ranks = np.minimum(np.arange(5), kept.sum(axis=1, keepdims=True) - 1)
    chosen = np.take_along_axis(np.argsort(~kept, axis=1, kind="stable"), ranks, axis=1)
    return np.take_along_axis(points, chosen[..., None], axis=1)
