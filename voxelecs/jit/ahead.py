"""Compiles kernels in other processes, so that a first start uses every core.

numba compiles one function at a time in a process, holding the GIL. A child that compiles the same kernels
leaves them in the disk cache, from which this process then loads them. If a child fails, this process
compiles the kernels itself.
"""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

from voxelecs.jit.decorators import Entry

_CHILD = """
import importlib, json, os, sys
sys.path[:] = json.loads(sys.argv[1])
getattr(importlib.import_module(sys.argv[2]), sys.argv[3])()
os._exit(0)
"""


@contextlib.contextmanager
def compiling_ahead(
    warm_up: Callable[[], object], sample: Entry[Any, Any], cores: int
) -> Iterator[Callable[[], object]]:
    """Run a module's `warm_up` function in a child, unless `sample`, one of its kernels, is cached.

    Yields a function that waits for the child. Leaving the `with` block kills the child.
    """
    child = None
    # In a frozen or embedded program, `sys.executable` is the game itself.
    is_python = "python" in os.path.basename(sys.executable or "").lower() and not hasattr(sys, "frozen")
    if cores > 1 and is_python and sample.is_cold:
        arguments = json.dumps([str(folder) for folder in sys.path]), warm_up.__module__, warm_up.__name__
        with contextlib.suppress(OSError):
            child = subprocess.Popen(
                [sys.executable, "-c", _CHILD, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
    try:
        yield (lambda: None) if child is None else child.wait
    finally:
        if child is not None:
            child.kill()
            child.wait()
