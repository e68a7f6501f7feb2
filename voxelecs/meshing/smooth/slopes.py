"""Which of a block's six textures smooth ground shows, by its slope."""

from __future__ import annotations

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

FLAT_RISE: Final = 0.66  # ground shows its top where its normal rises more than this: up to 49 degrees


def faces_of(
    normals: NDArray[np.floating[Any]], rises: NDArray[np.floating[Any]] | None = None
) -> NDArray[np.intp]:
    """The face for each of (N, 3) unit normals. `rises` are their upward parts, where up is not +z."""
    x, y, z = normals.T
    rises = z if rises is None else rises
    sides = np.where(np.abs(x) > np.abs(y), x < 0, 2 + (y < 0))
    return np.where(np.abs(rises) > FLAT_RISE, 4 + (rises < 0), sides)
