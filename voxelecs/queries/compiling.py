"""How the query kernels' helpers are compiled.

numba optimises every function together with all that it calls, and generates machine code for it, even
if only other kernels will ever call it. Query kernels nest six deep, so most of that work is done six
times over. These decorators leave it to the `entry` that finally links the helpers in.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from numba.core import codegen, compiler

from voxelecs.native.jit import _for_kernels

_F = TypeVar("_F", bound=Callable[..., Any])


def inline(function: _F) -> _F:
    """A small helper that LLVM always inlines. It cannot make arrays."""
    return _for_kernels(function, forceinline=True, **_OPTIONS)


def helper(function: _F) -> _F:
    """A larger one. Counting references to a grid's arrays would cost it 14 atomic operations a call."""
    return _for_kernels(function, **_OPTIONS)


class _LinkOnlyLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return _NoEnvironment(self._codegen)


class _NoEnvironment:
    """With no machine code there is no variable in which to store the function's Python environment."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def set_env(self, name: str, environment: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class _LinkOnlyCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, typing_context: Any, target_context: Any, library: Any, *rest: Any) -> None:
        library = _LinkOnlyLibrary(target_context.codegen(), "helper")
        super().__init__(typing_context, target_context, library, *rest)


_OPTIONS: dict[str, Any] = {"_nrt": False, "pipeline_class": _LinkOnlyCompiler}
