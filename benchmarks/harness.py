"""What every benchmark shares: a row of results, and a stopwatch."""

from __future__ import annotations

import importlib
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Row:
    """One figure. `samples` are its repeated measurements; the median is reported, with their range."""

    name: str
    samples: Sequence[float]
    unit: str
    remark: str = ""

    @property
    def value(self) -> float:
        return statistics.median(self.samples)


def measure(work: Callable[[], object], repeats: int = 7, calls: int = 1) -> list[float]:
    """Seconds a call, for each of `repeats` runs of `calls` calls, after one call to warm up."""
    work()
    samples = []
    for _ in range(repeats):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        samples.append((time.perf_counter() - start) / calls)
    return samples


def ratios(over: Sequence[float], under: Sequence[float]) -> list[float]:
    """Each sample of one run divided by its counterpart in another."""
    return [first / second for first, second in zip(over, under, strict=True)]


def apart(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, *args).result()


def rows_of(area: str, quick: bool, library: str | None = None, cases: Sequence[str] = ()) -> list[Row]:
    """`library` is another checkout to import voxelecs from. It works only in a new process."""
    if library is not None:
        sys.path.insert(0, library)
    return list(importlib.import_module(f"benchmarks.{area}").rows(quick, *cases))
