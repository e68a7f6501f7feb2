"""The sRGB transfer function."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray


def to_linear(colors: ArrayLike) -> NDArray[np.float32]:
    """The linear values that an sRGB framebuffer shows as these, from 0 to 1."""
    shown = np.asarray(colors, np.float32)
    return np.where(shown <= 0.04045, shown / 12.92, ((shown + 0.055) / 1.055) ** 2.4).astype(np.float32)


def as_output(color: ArrayLike, linear: bool) -> tuple[float, float, float]:
    """An sRGB colour as a framebuffer takes it."""
    red, green, blue = (to_linear(color) if linear else np.asarray(color)).tolist()
    return red, green, blue
