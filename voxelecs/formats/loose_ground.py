"""The density of the air around a piece of smooth ground: what the piece takes along, and what it leaves."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.storage.density import FULL

MARGIN = 2  # voxels around a piece in which the air's density may be due to it
Mask = NDArray[np.bool_]

_ONE_VOXEL = (FULL + 1) // 2  # the magnitude at that distance from the surface


def taken_along(piece: Mask, others: Mask) -> Mask:
    """The voxels whose magnitudes belong to a piece, given its smooth voxels and all the other ones.

    Those beside it give it its shape. Those one farther count unless they are beside other ground.
    """
    beside = _grown(piece)
    return (beside | (_grown(beside) & ~_grown(others))) & ~others


def left_behind(piece: Mask, others: Mask, magnitudes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The magnitudes once a piece has gone. The other ground keeps its shape."""
    beside = _grown(others)
    least = np.where(_grown(beside), _ONE_VOXEL, FULL).astype(np.uint8)
    return np.where(_grown(_grown(piece)) & ~beside, np.maximum(magnitudes, least), magnitudes)


def _grown(mask: Mask) -> Mask:
    """With the 26 neighbours of each voxel."""
    mask = mask.copy()
    for axis in range(3):
        view = mask.swapaxes(0, axis)
        view[1:] |= view[:-1]
        view[:-1] |= view[1:]
    return mask
