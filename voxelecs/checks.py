"""Checks of public arguments. Each returns a plain value, or raises an error that names the argument."""

from __future__ import annotations

import itertools
import math
import numbers
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

Voxel = tuple[int, int, int]
Point = tuple[float, float, float]
# Panda3D's vectors and numpy's arrays are iterable, but to a type checker neither is a Sequence.
PointLike = Iterable[float]
VoxelLike = Iterable[SupportsIndex]

COORDINATE_LIMIT = 2**30
VOLUME_LIMIT = 2**28
CHUNK_SIZES = (16, 32, 64)


def integer(value: Any, name: str, least: int | None = None, most: int | None = None) -> int:
    """Any integer type but bool, within `least` and `most` inclusive."""
    if isinstance(value, np.ndarray):
        unmasked(value, name)
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__") or np.ndim(value):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    result = operator.index(value)
    _check_range(result, name, least, most)
    return result


def number(value: Any, name: str, least: float | None = None, most: float | None = None) -> float:
    """A finite real number, within `least` and `most` inclusive."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    try:
        result = float(value)
    except OverflowError:
        result = math.inf
    if not math.isfinite(result):
        raise ValueError(f"{name} must be finite, not {result}")
    _check_range(result, name, least, most)
    return result


def positive(value: Any, name: str, most: float | None = None) -> float:
    """A finite number above zero."""
    result = number(value, name, most=most)
    if result <= 0:
        raise ValueError(f"{name} must be above 0, not {value!r}")
    return result


def flag(value: Any, name: str) -> bool:
    """True or False, and nothing that merely converts to one."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def coordinate(value: Any, name: str) -> int:
    """One integer coordinate within the world's limit."""
    if type(value) is int and -COORDINATE_LIMIT <= value <= COORDINATE_LIMIT:
        return value
    result = integer(value, name)
    if abs(result) > COORDINATE_LIMIT:
        raise ValueError(f"{name} must be a coordinate within ±2**30, not {result}")
    return result


def voxel(value: Any, name: str) -> Voxel:
    """Three integer coordinates."""
    x, y, z = _three(value, name)
    return coordinate(x, name), coordinate(y, name), coordinate(z, name)


def point(value: Any, name: str) -> Point:
    """Three finite numbers within the world's limit: a position, a direction or a motion."""
    x, y, z = _three(value, name)
    limit = COORDINATE_LIMIT
    return number(x, name, -limit, limit), number(y, name, -limit, limit), number(z, name, -limit, limit)


def box(lo: Any, hi: Any, name: str = "the box", most: int | None = VOLUME_LIMIT) -> tuple[Voxel, Voxel]:
    """Two voxels with `lo <= hi` that enclose at most `most` voxels."""
    low, high = voxel(lo, f"lo of {name}"), voxel(hi, f"hi of {name}")
    if low[0] > high[0] or low[1] > high[1] or low[2] > high[2]:
        raise ValueError(f"{name} is inverted: lo {low} lies beyond hi {high}")
    volume = (high[0] - low[0]) * (high[1] - low[1]) * (high[2] - low[2])
    if most is not None and volume > most:
        raise ValueError(f"{name} holds {volume:,} voxels; the limit for one call is {most:,}")
    return low, high


def voxels(value: Any, name: str) -> NDArray[np.int64]:
    """A new C-ordered (N, 3) array of integer coordinates, none of them masked."""
    return filled_voxels(unmasked(value, name), name)


def filled_voxels(value: Any, name: str) -> NDArray[np.int64]:
    """`voxels`, for a caller that has dealt with any mask."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} must have shape (N, 3), but its rows differ in length") from None
    if array.size == 0:
        return np.empty((0, 3), np.int64)
    if array.ndim != 2 or array.shape[1] != 3:
        raise ValueError(f"{name} must have shape (N, 3), not {array.shape}")
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers within ±2**30, not {array.dtype}")
    if len(array) > VOLUME_LIMIT:
        raise ValueError(f"{name} holds {len(array):,} voxels; the limit for one call is {VOLUME_LIMIT:,}")
    if array.min() < -COORDINATE_LIMIT or array.max() > COORDINATE_LIMIT:
        raise ValueError(f"{name} must hold coordinates within ±2**30")
    return np.array(array, np.int64, order="C")


def mask_of(value: Any) -> NDArray[np.bool_] | None:
    """Which entries of a masked array, or of nested lists of them, are masked. None if none is.

    `np.asarray` drops a mask in silence, so whatever takes a game's array calls `unmasked` or `filled`.
    """
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.getmaskarray(value) if np.ma.is_masked(value) else None
    if not _holds_masked_array(value):
        return None
    masks = [mask_of(item) for item in value]
    shape = next((mask.shape for mask in masks if mask is not None), None)
    if shape is None:
        return None
    return np.array([np.zeros(shape, bool) if mask is None else mask for mask in masks])


def unmasked(value: Any, name: str) -> Any:
    """The value itself, where a masked entry would have no meaning."""
    if mask_of(value) is not None:
        raise ValueError(
            f"{name} has masked entries, but needs a value for each: fill them or leave them out"
        )
    return value


def filled(value: Any, number: int = 0, text: str = "") -> Any:
    """The value with `number` for each masked entry, or `text` in an array of names. Nothing else changes."""
    if isinstance(value, np.ma.MaskedArray):
        if not np.ma.is_masked(value):
            return value.data
        if value is np.ma.masked:
            return number
        blank = text if value.dtype.kind in "UO" else np.array(number, value.dtype)
        return np.where(value.mask, blank, value.data)
    return [filled(item, number, text) for item in value] if _holds_masked_array(value) else value


def masked_like(result: NDArray[Any], *masks: NDArray[np.bool_] | None) -> Any:
    """An answer for each entry of some arguments, masked where any of them was. A lone answer is a scalar."""
    given = [np.broadcast_to(mask, result.shape) for mask in masks if mask is not None]
    if not result.ndim:
        return np.ma.masked if given else result.item()
    return np.ma.MaskedArray(result, np.any(given, axis=0)) if given else result


def masked_rows(value: Any) -> NDArray[np.bool_] | None:
    """`mask_of` for vectors along the last axis: one with a masked entry is masked."""
    mask = mask_of(value)
    return None if mask is None else np.asarray(np.atleast_1d(mask).any(axis=-1))


def chunk_size(value: Any, name: str = "chunk_size") -> int:
    """One of the supported chunk sizes."""
    result = integer(value, name)
    if result not in CHUNK_SIZES:
        raise ValueError(f"{name} must be 16, 32 or 64, not {result}")
    return result


def _holds_masked_array(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else ()
    for _ in range(3):  # no argument has more axes, and a list may contain itself
        kinds = set(map(type, items))
        if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
            return True
        if not kinds & {list, tuple}:
            break
        if not kinds <= {list, tuple}:
            items = [item for item in items if isinstance(item, list | tuple)]
        items = list(itertools.chain.from_iterable(items))
    return False


def _three(value: Any, name: str) -> tuple[Any, Any, Any]:
    try:
        if isinstance(value, str | bytes | set | dict):
            raise TypeError
        x, y, z = value
    except TypeError:
        raise TypeError(f"{name} must be three numbers (x, y, z), not {value!r}") from None
    except ValueError:
        raise ValueError(f"{name} must be three numbers (x, y, z), not {value!r}") from None
    return x, y, z


def _check_range(value: float, name: str, least: float | None, most: float | None) -> None:
    if least is not None and value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    if most is not None and value > most:
        raise ValueError(f"{name} must be at most {most}, not {value}")
