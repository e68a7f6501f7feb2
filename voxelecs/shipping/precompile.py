"""Compiles the kernels that a frozen game carries: those of `warm_up()`, and those that the game asks for.

numba chooses its processor as it is imported, so the work is done by running this module in a new process.
"""

from __future__ import annotations

import logging
import os
import runpy
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import voxelecs
from voxelecs.errors import UsageError
from voxelecs.jit import bundle

SCRIPT = "voxelecs_kernels.py"  # beside the game's script


def precompile(folder: Path, games: Iterable[Path], optimize: int = 0, packages: Path | None = None) -> None:
    """Fill an empty folder with compiled kernels.

    Args:
        folder: Where they go.
        games: The games' scripts. The `voxelecs_kernels.py` beside each is run, if there is one.
        optimize: The level of Python's `-O` in the frozen game, which changes a kernel's code.
        packages: A folder with the libraries that the game will have; by default, the installed ones.

    Raises:
        UsageError: A script failed, or this processor cannot run what it would compile.
    """
    scripts = sorted(filter(Path.is_file, {game.resolve().with_name(SCRIPT) for game in games}))
    level = bundle.portable_level()
    if scripts and (missing := bundle.missing_features()):
        raise UsageError(
            f"{SCRIPT} would run {level.name} code, and this processor lacks {', '.join(missing)}"
        )
    environment = os.environ | level.environment() | {"PYTHONOPTIMIZE": str(optimize)}
    environment.pop("NUMBA_BOUNDSCHECK", None)  # it is in each kernel's key
    if packages is not None:
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(packages), os.getenv("PYTHONPATH")]))
    folder.mkdir(parents=True, exist_ok=True)
    for script in (None, *scripts):
        command = [sys.executable, "-m", __name__, str(folder.resolve()), *([str(script)] if script else [])]
        if subprocess.call(command, env=environment, cwd=script.parent if script else folder):
            raise UsageError(f"{script or 'compiling the kernels of voxelecs'} failed, with the error above")


def _main(folder: str, script: str | None = None) -> None:
    bundle.recording_into = Path(folder)
    logging.basicConfig(format="%(name)s: %(message)s")
    if script is None:
        logging.getLogger("voxelecs").setLevel(logging.INFO)  # which shows the progress
        voxelecs.warm_up()
    else:
        sys.argv = [script]
        runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    _main(*sys.argv[1:])
