"""Reads numpy's `.npy` files. Nothing in them is unpickled."""

from __future__ import annotations

import math
import tokenize
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from voxelecs.errors import FormatError
from voxelecs.formats.arrays import ColorGrid, color_grid, kind_of


def read(path: Path) -> ColorGrid:
    """The file's array, coloured as `show` does it.

    Raises:
        FormatError: It is damaged, too large, or not an array of voxels.
    """
    return _read(path)[1]


def describe(path: Path) -> dict[str, str]:
    """Labelled facts in the order to print them. It raises as `read` does."""
    array, grid = _read(path)
    filled = grid.values if grid.palette is not None else grid.values[..., 3]
    return {
        "format": "NumPy array",
        "bytes": f"{path.stat().st_size:,}",
        "holds": f"{kind_of(array.shape, array.dtype)}, as {array.dtype.name}",
        "voxels": f"{np.count_nonzero(filled):,}",
        "size": " x ".join(map(str, filled.shape)),
    }


def _read(path: Path) -> tuple[NDArray[Any], ColorGrid]:
    try:
        array = _mapped(path)
        return array, color_grid(array)
    except (ValueError, TypeError) as error:
        raise FormatError(f"cannot read {path}: {error}") from None
    except (SyntaxError, tokenize.TokenError, RecursionError):  # numpy parses the header as a Python literal
        raise FormatError(f"cannot read {path}: its header is damaged") from None


def _mapped(path: Path) -> NDArray[Any]:
    """The array, mapped into memory once its header has been checked."""
    with open(path, "rb") as file:
        is_first_version = npy_format.read_magic(file) == (1, 0)
        read_header = (
            npy_format.read_array_header_1_0 if is_first_version else npy_format.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
        held = path.stat().st_size - file.tell()
    kind_of(shape, dtype)
    if min(shape) < 1:
        raise ValueError(f"its shape, {shape}, holds no voxels")
    if held < (needed := math.prod(shape) * dtype.itemsize):
        raise ValueError(f"it is truncated: its shape needs {needed:,} bytes, and it has {held:,}")
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
