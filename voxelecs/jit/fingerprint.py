"""Describes what a game's kernel is compiled from: its code, the kernels that it calls, and its constants.

numba freezes the values of globals into the machine code, so a cache must compare those as well. A value of a
kind that is not known here makes the kernel uncacheable, never stale.
"""

from __future__ import annotations

import dis
import enum
import hashlib
import itertools
import sys
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import caching

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, slice, range)
# The packages whose functions numba compiles. The cache's key has their versions, or for voxelecs its source.
_LIBRARIES = {
    *("builtins", "cmath", "heapq", "_heapq", "math", "operator", "_operator", "random"),
    *("numba", "numpy", "voxelecs"),
}
_MAX_ARRAY_BYTES = 10**6  # numba does not freeze a larger array, but points at it
# What each function's compiled forms froze; None if that is unknown, or if they froze different things.
_compiled_from: weakref.WeakKeyDictionary[Any, str | None] = weakref.WeakKeyDictionary()


class Uncacheable(Exception):
    """Says why a kernel must be compiled in each run."""


class Fingerprint(NamedTuple):
    """What a kernel would be compiled from.

    Attributes:
        digest: A hash of its code and values. It does not depend on the names of the game's modules.
        modules: The modules of voxelecs whose code it uses, which the digest only names.
    """

    digest: str
    modules: tuple[str, ...]


def fingerprint(dispatcher: Any) -> Fingerprint:
    """That of a numba function, if it were compiled now.

    Raises:
        Uncacheable: It reads a value that cannot be compared between runs.
    """
    describer = _Describer()
    digest = describer.kernel(dispatcher)
    for each in describer.digests.items():
        _check_unchanged(*each)
    return Fingerprint(digest, tuple(sorted(describer.modules)))


def _check_unchanged(dispatcher: Any, digest: str) -> None:
    """A function that is compiled already is linked as it is, with the values that it froze then."""
    if not dispatcher.overloads:
        _compiled_from[dispatcher] = digest
    elif _compiled_from.get(dispatcher) != digest:
        _compiled_from[dispatcher] = None
        raise Uncacheable(f"{dispatcher.__name__} was compiled earlier, perhaps with other values")


def describe_types(value: Any) -> object:
    """A signature, with what its `repr` leaves out: the class and the fields of each named tuple."""
    if isinstance(value, numba.types.BaseNamedTuple):
        return repr(value), value.instance_class.__module__, value.fields, describe_types(value.types)
    if isinstance(value, tuple | numba.types.BaseTuple):
        return [describe_types(item) for item in value]
    return describe_types((value.return_type, value.args)) if hasattr(value, "return_type") else repr(value)


def is_library(value: Any) -> bool:
    """Whether a module, class or function is of Python, numpy, numba or voxelecs, and not the game's."""
    module = _module_of(value)
    return module.partition(".")[0] in _LIBRARIES and not module.startswith("voxelecs.samples")


def _module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, FunctionType):
        return value.__module__ or ""  # one from `exec` may have none
    # A ufunc, and a method of a random generator, may have no module of its own.
    return getattr(value, "__module__", None) or type(getattr(value, "__self__", value)).__module__


def _is_named_by_library(value: Any) -> bool:
    """Whether its name says what it is. That is not so for a library's wrapper around a game's function."""
    named = getattr(sys.modules.get(_module_of(value)), getattr(value, "__name__", ""), None)
    return is_library(value) and (named is value or isinstance(value, ModuleType))


class _Describer:
    """Turns values into nested tuples whose `repr` is the same in every run."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.digests: dict[Any, str] = {}
        self._begun: set[Any] = set()

    def kernel(self, dispatcher: Any) -> str:
        function = dispatcher.py_func
        if dispatcher in self.digests:
            return self.digests[dispatcher]
        if dispatcher in self._begun:  # numba links such calls after compiling, and not after loading
            raise Uncacheable(f"{function.__name__} is recursive")
        self._begun.add(dispatcher)
        if isinstance(dispatcher._cache, caching.Cache):  # noqa: SLF001
            raise Uncacheable(f"{function.__name__} has numba's own cache, which ignores frozen values")
        self.digests[dispatcher] = hashlib.sha256(repr(self._function(dispatcher)).encode()).hexdigest()
        return self.digests[dispatcher]

    def _function(self, dispatcher: Any) -> object:
        function = dispatcher.py_func
        if is_library(function):
            self._by_name(function)
        options = sorted(dispatcher.targetoptions.items()), sorted(dispatcher.locals.items())
        frozen = [self._value(value, name) for name, value in _frozen_values(function)]
        return function.__qualname__, options, self._code(function.__code__), frozen

    def _code(self, code: CodeType) -> object:
        steps = [
            (step.opname, self._value(code.co_consts[step.arg or 0], "a constant"))
            if step.opcode in dis.hasconst
            else (step.opname, step.arg)
            for step in dis.get_instructions(code)
        ]
        names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
        # The lines are in the tracebacks of its errors.
        return steps, names, list(dis.findlinestarts(code)), getattr(code, "co_exceptiontable", b"")

    def _value(self, value: Any, name: str) -> object:
        if type(value) in _PLAIN or isinstance(value, np.dtype | numba.types.Type):
            return repr(value)
        if isinstance(value, enum.Enum):  # a combination of flags may have no name
            return self._value(type(value), name), self._value(value.value, name)
        if isinstance(value, np.ndarray | np.generic):
            return _array(value, name)
        if isinstance(value, tuple):
            return self._value(type(value), name), [self._value(item, name) for item in value]
        if isinstance(value, frozenset):
            return sorted(repr(self._value(item, name)) for item in value)
        if isinstance(value, CodeType):
            return self._code(value)
        if _is_named_by_library(value):
            return self._by_name(value)
        if numba.extending.is_jitted(value):
            return self.kernel(value)
        if isinstance(value, type):
            return self._class(value, name)
        raise Uncacheable(f"it reads {name}, a {type(value).__name__}")

    def _class(self, value: Any, name: str) -> object:
        if issubclass(value, enum.Enum):
            members = [(key, self._value(each.value, name)) for key, each in value.__members__.items()]
            return value.__name__, issubclass(value, int), members
        if issubclass(value, tuple) and hasattr(value, "_fields"):
            return value.__name__, value._fields, self._value(tuple(value._field_defaults.items()), name)
        # An exception's class is pickled into the machine code, and would come back as a copy of itself.
        raise Uncacheable(f"it uses {name}, a class of the game's")

    def _by_name(self, value: Any) -> object:
        module = _module_of(value)
        if module.startswith("voxelecs"):
            self.modules.add(module)
        return module, value.__name__


def _array(value: Any, name: str) -> object:
    flags = value.flags
    if value.nbytes > _MAX_ARRAY_BYTES or not flags.forc or value.dtype.hasobject:
        raise Uncacheable(f"it reads {name}, an array that is not contiguous or is over a million bytes")
    layout = type(value).__name__, repr(value.dtype), value.shape, flags.c_contiguous
    return layout, hashlib.sha256(value.tobytes()).hexdigest()


def _frozen_values(function: Any) -> Iterator[tuple[str, Any]]:
    """The defaults, globals and enclosing variables that a function reads. `module.NAME` is one value."""
    yield "a default", (function.__defaults__, tuple((function.__kwdefaults__ or {}).items()))
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    scope = function.__builtins__ | function.__globals__
    for operation, name, attributes in _loads(function.__code__):
        if operation == "LOAD_DEREF" and name not in cells:
            continue  # a variable of the kernel's, read by a function inside it
        try:
            value = scope[name] if operation == "LOAD_GLOBAL" else cells[name].cell_contents
            while attributes and isinstance(value, ModuleType):
                name, value = f"{name}.{attributes[0]}", getattr(value, attributes.pop(0))
        except (KeyError, ValueError, AttributeError):
            raise Uncacheable(f"it reads {name}, which is not defined") from None
        yield name, value


def _loads(code: CodeType) -> Iterator[tuple[str, str, list[str]]]:
    """Each instruction that reads a variable from outside, the variable, and the attributes read from it."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            chain = itertools.takewhile(_reads_attribute, itertools.islice(steps, index + 1, None))
            yield step.opname, step.argval, [each.argval for each in chain]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _loads(constant)


def _reads_attribute(step: dis.Instruction) -> bool:
    # After a jump, as in `(a if wet else b).LEVEL`, the attribute may be that of another value too.
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD") and not step.is_jump_target
