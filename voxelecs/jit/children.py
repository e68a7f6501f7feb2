"""Other processes that compile the library's kernels into the disk cache.

numba compiles one function at a time in a process, so this is the only way to use more cores.
"""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys

from voxelecs.installation import is_frozen

# It reads "module name" lines, and answers each with `_DONE`. It ends as soon as its input does, so it never
# outlives the game. The pipe is moved off standard input, where on Windows a read would block loading a DLL.
# It seldom collects garbage, which would take a twentieth of its time.
_CHILD = """
import sys
sys.path[:] = sys.argv[2:]  # before any import, since `-c` searches the current folder first
import gc, importlib, os, queue, threading
gc.disable()
requests, pipe = queue.SimpleQueue(), os.fdopen(os.dup(0))
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

def read():
    for line in pipe:
        requests.put(line.split())
    os._exit(0)

threading.Thread(target=read, daemon=True).start()
try:
    while True:
        module, name = requests.get()
        getattr(importlib.import_module(module), name).warm_up()
        print(sys.argv[1], flush=True)
        if gc.get_count()[0] > 3_000_000:
            gc.collect(0)
finally:
    os._exit(1)
"""
_DONE = "voxelecs: compiled"


def has_python() -> bool:
    """In a frozen or embedded program, `sys.executable` is the game itself."""
    return "python" in os.path.basename(sys.executable or "").lower() and not is_frozen()


class Child:
    """It runs none of the game's code.

    Raises:
        OSError: It could not be started.
    """

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _CHILD, _DONE, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def compile(self, module: str, name: str) -> None:
        """Returns when the kernel is compiled, or the child has ended."""
        assert self._process.stdin
        assert self._process.stdout
        with contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(f"{module} {name}\n".encode())
            for line in self._process.stdout:
                if line.strip().endswith(_DONE.encode()):
                    return

    def close(self) -> None:
        """End it at once. Any thread may call this, and more than once."""
        self._process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            assert pipe
            with contextlib.suppress(OSError):
                pipe.close()
