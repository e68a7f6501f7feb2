"""Working memory that each thread keeps between jobs, so that kernels touch warm pages."""

from __future__ import annotations

import math
import threading
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_T = TypeVar("_T", bound=np.generic)
_buffers = threading.local()


def scratch(name: str, shape: int | tuple[int, ...], dtype: type[_T]) -> NDArray[_T]:
    """An uninitialised C-ordered array, valid until this thread next asks for the same name.

    A buffer that is short grows by at least half.
    """
    size = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    buffer: NDArray[np.uint8] | None = getattr(_buffers, name, None)
    if buffer is None or len(buffer) < size:
        buffer = np.empty(size if buffer is None else max(size, len(buffer) * 3 // 2), np.uint8)
        setattr(_buffers, name, buffer)
    return np.ndarray(shape, dtype, buffer)
