"""The ways in which voxelecs compiles a function.

`entry` makes a kernel that Python calls; `inline`, `helper`, `stage` and `routine` are for code that only
kernels call, which may hold no closure or comprehension. Division follows numpy: dividing by zero gives an
infinity or a NaN and does not raise.
"""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Callable
from types import ModuleType
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba

from voxelecs.errors import UsageError
from voxelecs.jit.cache import NotCached, awaits_caching, cache_for, is_cached, loader_for
from voxelecs.jit.interrupt_safety import compile_for, compile_on_this_thread

_P = ParamSpec("_P")
_R = TypeVar("_R")
_F = TypeVar("_F", bound=Callable[..., Any])

# Unless given, `fastmath` and `error_model` come from the first caller, which may be a game's function.
_COMMON = {"nogil": True, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}

if numba.config.DISABLE_JIT:
    raise UsageError(
        "voxelecs cannot run with NUMBA_DISABLE_JIT set: its kernels use SIMD instructions and raw memory, "
        "which exist only in compiled code. Unset it. To debug a @kernel of your own, call its `py_func`."
    )

try:
    import voxelecs.jit.compiling

    _LINKED_ONLY = {"pipeline_class": voxelecs.jit.compiling.LinkedOnlyCompiler}
    _KERNEL: dict[str, Any] = {"pipeline_class": voxelecs.jit.compiling.KernelCompiler}
except (ImportError, AttributeError):  # a numba whose internals have moved only compiles more slowly
    _LINKED_ONLY, _KERNEL = {}, {}


class Helper:
    """A function that only kernels call. numba learns of it when one does: most starts compile nothing."""

    def __init__(self, function: Callable[..., Any], options: dict[str, bool]) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self._options = function, options

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError(f"{self.py_func.__name__} can only be called from a kernel")

    @functools.cached_property
    def _numba_type_(self) -> Any:
        # Leaving out the Python wrapper saves a third of the compile time.
        compiled = numba.njit(no_cpython_wrapper=True, **_COMMON, **_LINKED_ONLY, **self._options)(
            self.py_func
        )

        def call_template(args: Any, kwargs: Any) -> Any:
            # numba would compile one copy for each literal argument that it meets.
            return general_template(tuple(map(numba.types.unliteral, args)), kwargs)

        general_template = compiled.get_call_template
        compiled.get_call_template = call_template
        self._dispatcher = compiled  # its type holds it only weakly
        return numba.types.Dispatcher(compiled)


def _for_kernels(function: _F, **options: bool) -> _F:
    return cast(_F, Helper(function, options))


def inline(function: _F) -> _F:
    """A small helper that LLVM always inlines. Reference counting is off, so it cannot allocate arrays."""
    return _for_kernels(function, forceinline=True, _nrt=False)


def helper(function: _F) -> _F:
    """A larger helper, which LLVM may inline. It cannot allocate arrays either."""
    return _for_kernels(function, _nrt=False)


def stage(function: _F) -> _F:
    """A `helper` with loops of its own, never inlined: one huge function is slower to compile and to run."""
    vars(function)["never_inlined"] = True
    return _for_kernels(function, forceinline=False, _nrt=False)


def routine(function: _F) -> _F:
    """A helper that may allocate and return arrays. A call costs two atomic operations for each array."""
    return _for_kernels(function)


class LibraryKernel:
    """A kernel with one signature, compiled on first use and cached on disk. It is a global of its module."""

    def __init__(
        self, function: Callable[..., Any], argument_types: tuple[Any, ...], **options: bool
    ) -> None:
        self.__doc__ = function.__doc__
        self.name = function.__name__
        self.function = function
        self._argument_types = argument_types
        self._options = _COMMON | _KERNEL | options
        self._compiled: Any = None

    @property
    def is_loaded(self) -> bool:
        return self._compiled is not None

    @property
    def is_cached(self) -> bool:
        return is_cached(self.function, self._argument_types)

    @property
    def is_cold(self) -> bool:
        """Whether `warm_up` would have to compile, and could then cache the result."""
        return self._compiled is None and awaits_caching(self.function, self._argument_types)

    def load(self) -> bool:
        """Load it from the cache if it is there, and say whether it is loaded."""
        if self._compiled is None:
            with contextlib.suppress(NotCached):
                self._build(loader_for(self.function), compile_on_this_thread)
        return self._compiled is not None

    def warm_up(self) -> Any:
        """Compile now, or load from the cache. Returns numba's dispatcher."""
        if not self.load():
            self._build(cache_for(self.function), compile_for)
        return self._compiled

    def _build(self, cache: Any, compile_: Callable[[Any, Any], None]) -> None:
        dispatcher = numba.njit(**self._options)(self.function)
        dispatcher._cache = cache  # noqa: SLF001
        collecting = gc.isenabled()
        try:
            if collecting:  # or else another thread may have disabled it, and be about to enable it
                gc.disable()  # collections would take a tenth of the time, and find little
            compile_(dispatcher, self._argument_types)
        finally:
            if collecting:
                gc.enable()
        dispatcher.disable_compile()
        if self._compiled is None:  # or else another thread was first, and its address may be in use
            self._compiled = dispatcher


class Entry(LibraryKernel, Generic[_P, _R]):
    """A kernel that Python calls."""

    def __init__(self, function: Callable[_P, _R], argument_types: tuple[Any, ...], nogil: bool) -> None:
        super().__init__(function, argument_types, nogil=nogil)

    def warm_up(self) -> Callable[_P, _R]:
        """Compile now, or load from the cache. Returns the compiled function, a little quicker to call."""
        return cast("Callable[_P, _R]", self._compiled or super().warm_up())

    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        return (self._compiled or self.warm_up())(*args, **kwargs)


def entry(*argument_types: Any, nogil: bool = True) -> Callable[[Callable[_P, _R]], Entry[_P, _R]]:
    """Make a function an `Entry` with these numba argument types.

    Pass `nogil=False` for a short kernel that the main thread calls: once it has let go of the GIL,
    it may have to wait milliseconds to get it back.
    """
    return lambda function: Entry(function, argument_types, nogil)


def kernels_in(*modules: ModuleType) -> list[LibraryKernel]:
    """Every `Entry` and `Linked` that some modules define or import."""
    return [
        value for module in modules for value in vars(module).values() if isinstance(value, LibraryKernel)
    ]


def warm_up_all(*modules: ModuleType) -> None:
    """Compile `kernels_in` some modules, or load them from the cache."""
    for kernel in kernels_in(*modules):
        kernel.warm_up()
