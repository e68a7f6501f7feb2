"""Runs `voxelecs serve` in another process, on a free port of loopback."""

import contextlib
import os
import signal
import subprocess
import sys
import time

from voxelecs import tick

PATIENCE = 240  # a first start compiles

# The command, which then fails if it has imported Panda3D.
_START = """
import signal, sys
from voxelecs.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
code = main()
assert "panda3d" not in sys.modules
sys.exit(code)
"""


class Served:
    def __init__(self, process):
        self.process = process
        line = process.stdout.readline()
        assert line, process.stderr.read()
        self.url = line.split()[-1]

    def stop(self, number=signal.SIGTERM):
        """Signals the server, checks that it exits with 0, and returns its log."""
        self.process.send_signal(number)
        log = self.process.communicate(timeout=PATIENCE)[1]
        assert self.process.returncode == 0, log
        assert "Traceback" not in log, log
        return log


@contextlib.contextmanager
def serving(folder, *words, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "VOXELECS_PASSWORD"}
    command = [sys.executable, "-c", _START, "serve", "--port", "0", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=inherited | environment, **pipes) as process:
        try:
            yield Served(process)
        finally:
            process.kill()


def tick_until(condition, step=tick):
    """Ticks in real time, while sockets do their work."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never became true"
        step()
        time.sleep(0.002)
