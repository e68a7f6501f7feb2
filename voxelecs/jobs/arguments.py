"""Checks on the pool's arguments."""

import numbers
import operator
from collections.abc import Mapping
from typing import Any

from voxelecs.jobs.categories import PoolCategory

MAX_THREADS = 1024


def check_count(value: Any, argument: str, least: int, most: int | None = None) -> int:
    """Return `value` as an int from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{argument} must be an integer, not {value!r}")
    count = operator.index(value)
    if count < least or (most is not None and count > most):
        wanted = f"at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{argument} must be {wanted}, not {count}")
    return count


def check_number(value: Any, argument: str) -> float:
    """Return `value` as a number that can be ordered. NaN cannot, and would corrupt a heap."""
    number: float
    if type(value) is int or type(value) is float:
        number = value
    elif isinstance(value, numbers.Real):
        number = int(value) if isinstance(value, numbers.Integral) else float(value)
    else:
        raise TypeError(f"{argument} must be a number, not {value!r}")
    if number != number:
        raise ValueError(f"{argument} must not be NaN")
    return number


def check_seconds(value: Any, argument: str) -> float:
    """Return `value` as a duration."""
    seconds = check_number(value, argument)
    if seconds < 0:
        raise ValueError(f"{argument} must not be negative, not {seconds}")
    return seconds


def check_category(value: Any, argument: str = "category") -> PoolCategory:
    """Return `value` if it is a category."""
    if type(value) is not PoolCategory:
        raise TypeError(f"{argument} must be a PoolCategory, not {value!r}")
    return value


def check_limits(value: Any, argument: str) -> dict[PoolCategory, int]:
    """Return a positive limit by category, from a mapping, one number for all, or None."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        return dict.fromkeys(PoolCategory, check_count(value, argument, 1))
    return {
        check_category(category, f"each key of {argument}"): check_count(limit, f"{argument}[{category}]", 1)
        for category, limit in value.items()
    }
