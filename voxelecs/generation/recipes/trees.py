"""The shapes of the stock trees. They use only arithmetic, so they are the same on every machine."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Names = NDArray[np.str_]


def oak(variant: int) -> Names:
    trunk = 3 + variant % 3
    crown = (2.3, 2.9, 2.3, 1.1) if variant < 5 else (2.3, 3.3, 3.2, 2.5, 1.5)
    return _tree("log", "leaves", trunk, crown, variant)


def birch(variant: int) -> Names:
    return _tree("birch_log", "birch_leaves", 4 + variant % 4, (1.5, 2.3, 2.1, 1.5, 1.0), variant)


def pine(variant: int) -> Names:
    skirts = ((), (2.3, 1.0), (3.1, 1.5, 2.3, 1.0))[variant % 3]
    return _tree("pine_log", "pine_leaves", 2 + variant % 2, (*skirts, 2.3, 1.0, 1.5, 1.0, 0.0), variant, 1)


def jungle_tree(variant: int) -> Names:
    crown = (4.3, 3.3, 1.5) if variant % 2 else (3.3, 2.9, 1.5)
    return _tree("log", "jungle_leaves", (6, 13, 8, 16, 5, 11, 9, 14)[variant % 8], crown, variant)


def acacia(variant: int) -> Names:
    return _tree("log", "leaves", 4 + variant % 3, (3.3 + variant % 2, 2.3), variant, 1)


def cactus(variant: int) -> Names:
    shape = np.full((5, 5, 3 + variant % 3), "", "U16")
    shape[2, 2] = "cactus"
    if variant % 3 == 2:
        shape[:2, 2, 2] = shape[0, 2, 3] = shape[3:, 2, 1] = shape[4, 2, 2] = "cactus"
    return shape.swapaxes(0, 1) if variant % 2 else shape


def boulder(variant: int) -> Names:
    x, y, z = np.ogrid[-2:3, -2:3, -1:3]
    size = (x - variant % 2 / 2) ** 2 + (y - variant // 2 % 2 / 2) ** 2 + z * z * 1.5
    return np.where(size < 2.8 + 0.5 * variant, "stone", "")


def _tree(log: str, leaves: str, trunk: int, radii: Sequence[float], variant: int, cap: int = 2) -> Names:
    """Stack discs of leaves on a trunk, which ends `cap` layers below the top."""
    reach = int(max(radii))
    x, y = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    shape = np.full((2 * reach + 1, 2 * reach + 1, trunk + len(radii)), "", "U16")
    for layer, radius in enumerate(radii):
        # Leaving out different leaves on each side keeps the trees from looking identical.
        nibble = ((x * 7 + y * 13 + x * y * 5 + layer * 11 + variant * 17) % 5 == 0) * (radius > 2) * 1.5
        shape[:, :, trunk + layer][x * x + y * y + nibble <= radius * radius] = leaves
    shape[reach, reach, : trunk + len(radii) - cap] = log
    return shape
