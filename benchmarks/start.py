"""From the command to the first frame with terrain in it."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import voxelecs
from benchmarks.harness import Row

# The real command, which leaves at the end of the first frame that has drawn a chunk.
_COMMAND = """
import builtins, os, sys
from voxelecs.cli import display
from voxelecs.cli.main import main
from voxelecs.rendering.scene import Scene

def show(scene, node, show=Scene.show):
    show(scene, node)
    builtins.base.task_mgr.add(lambda task: os._exit(0), sort=100)

Scene.show = show
display._photograph = lambda base, *unused: base.run()  # with no display, it would load all first
main(["run", "sandbox", "--frames", "100000", "--size", "640x360", "--no-antialias"])
sys.exit("no terrain was shown")
"""


def rows(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield Row("command to first terrain, nothing compiled", [_start(folder)], "s")
        warm = [_start(folder) for _ in range(1 if quick else 5)]
        yield Row("command to first terrain, from the cache", warm, "s")


def _start(folder: str) -> float:
    environment = {**os.environ, "NUMBA_CACHE_DIR": folder, "PYTHONDONTWRITEBYTECODE": ""}
    environment["PYTHONPATH"] = str(Path(voxelecs.__file__).parents[1])  # the checkout that is being measured
    start = time.perf_counter()
    command = [sys.executable, "-X", "faulthandler", "-c", _COMMAND]
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"the command ended with {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - start
