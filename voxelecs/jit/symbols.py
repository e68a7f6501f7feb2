"""The names by which compiled code is linked, which must hold in every process that loads it."""

from __future__ import annotations

import importlib
import random
from typing import Any

from llvmlite import binding
from numba.core import bytecode

_PREFIX = "voxelecs:"

# numba tells functions of one name apart by a counter, which starts at 1 in each process. Two closures that
# were cached by different processes could then share a symbol, and one would run the other's code.
_random = random.SystemRandom()
bytecode.FunctionIdentity._unique_ids = iter(lambda: _random.getrandbits(48), None)  # noqa: SLF001


def code_address(dispatcher: Any, argument_types: tuple[Any, ...] | None = None) -> int:
    """Return the address of a compiled numba function, which must outlive every call to it."""
    result = dispatcher.overloads[argument_types or dispatcher.signatures[0]]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def publish(dispatcher: Any) -> str:
    """Give the compiled function of a module's `Entry` a symbol, by which cached code can call it."""
    symbol = f"{_PREFIX}{dispatcher.py_func.__module__}:{dispatcher.py_func.__name__}"
    binding.add_symbol(symbol, code_address(dispatcher))
    return symbol


def published_calls(result: Any) -> list[str]:
    """The symbols from `publish` that a newly compiled function calls."""
    functions = result.library._final_module.functions  # noqa: SLF001
    return [function.name for function in functions if function.name.startswith(_PREFIX)]


def resolve(symbols: list[str]) -> None:
    """Load the kernels that have these symbols. Loading their caller first would end the process."""
    for symbol in symbols:
        _, module, name = symbol.split(":")
        publish(getattr(importlib.import_module(module), name).warm_up())
