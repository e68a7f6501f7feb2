"""Turns a compiled function into bytes that any other process can load, and back."""

from __future__ import annotations

import io
import pickle
import sys
from types import FunctionType
from typing import Any

from numba.core import compiler, dispatcher, environment

from voxelecs.jit import symbols
from voxelecs.jit.fingerprint import Uncacheable, is_library


def serialize(result: Any) -> bytes:
    """The bytes of one of numba's `CompileResult`s.

    Raises:
        Uncacheable: It refers to something that only this process has.
    """
    if result.lifted or result.library.has_dynamic_globals:
        raise Uncacheable("it holds an address, as of a large array or a ctypes function")
    result = result._replace(type_annotation="")  # it quotes the source, which a frozen game must not carry
    buffer = io.BytesIO()
    try:
        _Pickler(buffer).dump((symbols.published_calls(result), result._reduce()))  # noqa: SLF001
    except Uncacheable:
        raise
    except Exception as error:  # an object's `__reduce__` may raise anything
        raise Uncacheable(f"it cannot be pickled: {error}") from None
    return buffer.getvalue()


def deserialize(payload: bytes, target_context: Any) -> Any:
    """Load the code into this process, and return its `CompileResult`."""
    calls, parts = pickle.loads(payload)
    symbols.resolve(calls)
    return compiler.CompileResult._rebuild(target_context, *parts)  # noqa: SLF001


class _Pickler(pickle.Pickler):
    """Names no module of the game's. Loading would import it, and so run a script a second time."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, environment.Environment):  # only numba's object mode reads its globals
            return environment._rebuild_env, (__name__, value.consts, value.env_name)  # noqa: SLF001
        if isinstance(value, dispatcher.Dispatcher) or _is_the_games(value):
            raise Uncacheable(f"its arguments or its result refer to {value.__name__}")
        return NotImplemented


def _is_the_games(value: Any) -> bool:
    if not isinstance(value, type | FunctionType):
        return False
    return not is_library(value) and value.__module__.partition(".")[0] not in sys.stdlib_module_names
