"""Runs a module in a new interpreter, as a game would be run."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python(folder, *arguments):
    """Runs Python in a folder, where it finds the tests' helpers but not the checkout's `systems`."""
    start = f"import runpy, sys; sys.path.append({str(ROOT)!r}); "
    start += "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
    environment = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    command = [sys.executable, "-c", start, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done
