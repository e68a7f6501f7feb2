"""`@inline` helpers that reach their caller unoptimised.

numba optimises each function alone and turns it into machine code, even one that is only ever inlined.
That is nearly half of the compile time, and it packs tuples into short vectors, after which LLVM can no
longer vectorise the caller's loop.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.core import codegen, compiler

from voxelecs.native import jit

_F = TypeVar("_F", bound=Callable[..., Any])


class _NoEngine:
    """Stands in for the code generator where numba would publish a finished function's environment."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _LinkOnlyLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _LinkOnlyCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        engine = _NoEngine(self.state.targetctx.codegen())
        self.state.library = _LinkOnlyLibrary(engine, function.__qualname__)
        return super().compile_extra(function)


def inline(function: _F) -> _F:
    """A small helper that is always inlined. It counts no references, so it cannot make arrays."""
    compiled: Any = jit.inline(function)
    compiled._compiler.pipeline_class = _LinkOnlyCompiler
    return cast(_F, compiled)
