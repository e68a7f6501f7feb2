"""Checks the arrays of density that a game gives to the meshers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs.storage.density import FULL


def density_array(density: ArrayLike) -> NDArray[Any]:
    """An array of real numbers, in which masked samples are empty. Its values are not checked."""
    try:
        array = np.asarray(density)
    except ValueError:
        raise ValueError("density must be a 3-D array, but its rows differ in length") from None
    if array.dtype.kind not in "fi":
        raise TypeError(f"density must hold floats from -1 to 1, not {array.dtype}")
    return np.where(density.mask, -1, array) if hasattr(density, "mask") and np.ma.isMA(density) else array


def check_range(density: NDArray[Any]) -> None:
    """Raises ValueError for the first sample that is NaN, or not from -1 to 1."""
    if density.size and not -1 <= density.min() <= density.max() <= 1:
        index = np.argwhere(~((density >= -1) & (density <= 1)))[0].tolist()
        value = density[tuple(index)]
        hint = "" if np.isnan(value) else "; numpy.clip brings it into range"
        raise ValueError(f"density must be from -1 to 1, but density{index} is {value}{hint}")


def magnitudes_for(density: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """The magnitudes of a density that must have this shape."""
    array = density_array(density)
    if array.shape != shape:
        raise ValueError(f"density must have the shape of padded, {shape}, not {array.shape}")
    check_range(array)
    return (np.abs(array, dtype=np.float64) * FULL + 0.5).astype(np.uint8)
