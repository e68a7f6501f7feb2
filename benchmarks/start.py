"""The README's game, from the start of its process to the end of the first frame with terrain in it."""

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

# It uses only names of release 1.0, so that `--against` can run it there.
_GAME = """
import os
from panda3d.core import load_prc_file_data
load_prc_file_data("", "window-type offscreen\\naudio-library-name null\\nwin-size 640 360")

from direct.showbase.ShowBase import ShowBase
from voxelecs import FirstPerson, VoxelWorld

base = ShowBase()
world = VoxelWorld(seed=7, path="island.db")
world.attach(base)
FirstPerson(world, base)
world.on_shown.connect(lambda event: base.task_mgr.add(lambda task: os._exit(0), sort=100))
base.run()
"""


def rows(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        for name, runs in (("nothing compiled", 1), ("from the cache", 2 if quick else 7)):
            wall, processor = zip(*(_start(cache) for _ in range(runs)), strict=True)
            yield Row(f"start to first terrain, {name}", list(wall), "s")
            if any(processor):  # Windows does not count a child's
                yield Row("  processor time, of all its processes", list(processor), "s")


def _start(cache: str) -> tuple[float, float]:
    environment = {**os.environ, "NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    environment["PYTHONPATH"] = str(Path(voxelecs.__file__).parents[1])  # the checkout that is being measured
    command = [sys.executable, "-X", "faulthandler", "-c", _GAME]
    with tempfile.TemporaryDirectory() as folder:
        start, used = time.perf_counter(), _processor_seconds()
        done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start, _processor_seconds() - used
    if done.returncode:
        raise RuntimeError(f"the game ended with {done.returncode}:\n{done.stderr}")
    return seconds


def _processor_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
