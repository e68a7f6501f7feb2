"""Functions that both Python and a game's kernels can call."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba.core import errors
from numba.extending import overload, register_jitable

_F = TypeVar("_F", bound=Callable[..., Any])

TypingError: type[Exception] = errors.TypingError
"""What a `kernel_form` raises to refuse the types of its arguments."""


def also_in_kernels(function: _F) -> _F:
    """Leave a Python function as it is, and let kernels call a compiled copy of it."""
    register_jitable(function)
    return function


def kernel_form(function: Callable[..., Any]) -> Callable[[_F], _F]:
    """Decorate a function that takes numba types and returns what kernels run in place of `function`."""
    return overload(function)  # type: ignore[no-any-return]
