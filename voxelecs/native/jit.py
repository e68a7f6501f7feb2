"""The three ways in which voxelecs compiles a function.

`entry` is a door from Python; `routine` and `inline` are for code that only kernels call.
Division follows numpy: dividing by zero gives an infinity or a NaN and does not raise.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba

from voxelecs.native.cache import cache_for

_P = ParamSpec("_P")
_R = TypeVar("_R")
_F = TypeVar("_F", bound=Callable[..., Any])

_COMMON = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def _for_kernels(function: _F, **options: bool) -> _F:
    # Leaving out the Python wrapper saves a third of the compile time.
    compiled = numba.njit(no_cpython_wrapper=True, **_COMMON, **options)(function)

    def refuse(*args: Any, **kwargs: Any) -> None:
        raise TypeError(f"{function.__name__} can only be called from a kernel")

    def call_template(args: Any, kwargs: Any) -> Any:
        # numba would compile one copy for each literal argument that it meets.
        return general_template(tuple(map(numba.types.unliteral, args)), kwargs)

    general_template = compiled.get_call_template
    compiled.get_call_template = call_template
    compiled._compile_for_args = refuse
    return cast(_F, compiled)


def inline(function: _F) -> _F:
    """A small helper that LLVM always inlines. It counts no references, so it cannot make arrays."""
    return _for_kernels(function, forceinline=True, _nrt=False)


def routine(function: _F) -> _F:
    """A larger helper, which may allocate and return arrays."""
    return _for_kernels(function)


class Entry(Generic[_P, _R]):
    """A kernel that Python calls: one signature, no GIL, compiled on first use and cached on disk."""

    def __init__(self, function: Callable[_P, _R], argument_types: tuple[Any, ...], nogil: bool) -> None:
        self.__doc__ = function.__doc__
        self.name = function.__name__
        self._function = function
        self._argument_types = argument_types
        self._nogil = nogil
        self._compiled: Callable[_P, _R] | None = None

    def warm_up(self) -> Callable[_P, _R]:
        """Compile now, or load from the cache. Returns the compiled function, a little quicker to call."""
        if self._compiled is None:
            dispatcher = numba.njit(**{**_COMMON, "nogil": self._nogil})(self._function)
            dispatcher._cache = cache_for(self._function)
            dispatcher.compile(self._argument_types)
            dispatcher.disable_compile()  # a sliced or transposed array is an error, not a second compile
            self._compiled = dispatcher
        return self._compiled

    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        return (self._compiled or self.warm_up())(*args, **kwargs)


def entry(*argument_types: Any, nogil: bool = True) -> Callable[[Callable[_P, _R]], Entry[_P, _R]]:
    """Make a function an `Entry` with these numba argument types.

    Pass `nogil=False` for a short kernel that the main thread calls: once it has let go of the GIL,
    it may have to wait milliseconds to get it back.
    """
    return lambda function: Entry(function, argument_types, nogil)
