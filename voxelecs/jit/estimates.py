"""Guesses how long kernels take to compile, to share them out evenly and to report steady progress."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from voxelecs.jit.decorators import Helper

Function = Callable[..., Any]

# A rough fit on one machine. Only the ratio of the two matters, since the pace is measured as they compile.
_SECONDS_A_KERNEL = 0.12
_SECONDS_A_BYTE = 1.6e-4  # of bytecode


def functions_of(function: Function) -> set[Function]:
    """A kernel's Python function, and those of the helpers that it calls, directly or not."""
    found, waiting = {function}, [function]
    while waiting:
        caller = waiting.pop()
        names = caller.__code__.co_names
        values: list[Any] = [caller.__globals__.get(name) for name in names]
        modules = [vars(value) for value in values if isinstance(value, ModuleType)]
        values += [module.get(name) for module in modules for name in names]
        for value in values:
            if isinstance(value, Helper) and value.py_func not in found:
                found.add(value.py_func)
                waiting.append(value.py_func)
    return found


def seconds_for(functions: Iterable[Function]) -> float:
    """To compile a kernel with these functions."""
    return _SECONDS_A_KERNEL + _SECONDS_A_BYTE * sum(len(each.__code__.co_code) for each in functions)


class SteadyProgress:
    """Rises from 0 towards 1, as the share of the time that has passed. It never stands still or jumps."""

    def __init__(self) -> None:
        self._value = 0.0
        self._began = self._time = time.perf_counter()

    def advance(self, seconds_left: float) -> float:
        before, self._time = self._time, time.perf_counter()
        passed = self._time - before
        step = (1 - self._value) * passed / (passed + seconds_left)  # arrives just as the estimate runs out
        share = (self._time - self._began) / (self._time - self._began + seconds_left)
        if self._value > share:  # an earlier estimate was too short, so let the time catch up
            step *= (share / self._value) ** 2
        self._value += step
        return self._value
