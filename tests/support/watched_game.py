"""A game in a real window, and a test's way of asking it questions.

The game is a sample that has a `start`, or "flat" for a player on flat ground. Each line of input is an
expression. It is evaluated once a frame until it is true, and its value is then printed as JSON; `null` means
that it stayed false for too long.
"""

import contextlib
import importlib
import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

PATIENCE = 60


class Session:
    def __init__(self, process, environment):
        self.process, self.environment = process, environment

    def until(self, condition):
        """Waits for a frame in which an expression is true, and returns its value."""
        print(condition, file=self.process.stdin, flush=True)
        line = next((line for line in self.process.stdout if line.startswith("answer ")), None)
        assert line, "the game has exited"
        answer = json.loads(line.removeprefix("answer "))
        assert answer, f"never true: {condition}"
        return answer

    def run(self, code):
        self.until(f"exec({code!r}) or True")

    def send(self, command):
        subprocess.run(["xdotool", *command.split()], env=self.environment, check=True, timeout=30)


@contextlib.contextmanager
def watch(display, *arguments):
    """Starts a game on an X display, and gives a `Session` with it."""
    environment = {**os.environ, "DISPLAY": display}
    command = [sys.executable, "-m", "tests.support.watched_game", *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, cwd=Path(__file__).parents[2], **pipes) as process:
        try:
            yield Session(process, environment)
        finally:
            process.kill()


def start_flat(base, **options):
    from voxelecs import FirstPerson, Flat, VoxelWorld, tick

    world = VoxelWorld(Flat(), chunk_size=16, light=False, **options)
    base.task_mgr.add(lambda task: tick(base.clock.dt) or task.cont)
    return SimpleNamespace(world=world, player=FirstPerson(world, base, position=(0, 0, 0)))


def main(name, size="240 180", view_distance="32", path=None):
    from panda3d.core import load_prc_file_data

    load_prc_file_data("", f"win-size {size}\nwin-origin 0 0\naudio-library-name null\ndepth-bits 24")
    from direct.showbase.ShowBase import ShowBase

    base = ShowBase()
    start = start_flat if name == "flat" else importlib.import_module(f"voxelecs.samples.{name}").start
    game = start(base, view_distance=int(view_distance), path=path)
    names = {"base": base, "game": game, "world": game.world, "player": game.player}
    questions = queue.Queue()

    def listen():
        for line in sys.stdin:
            questions.put(line)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    question, deadline = None, 0
    while True:
        base.task_mgr.step()
        if question is None and not questions.empty():
            question, deadline = questions.get(), time.monotonic() + PATIENCE
        if question is not None and ((answer := eval(question, names)) or time.monotonic() > deadline):
            print("answer", json.dumps(answer or None), flush=True)
            question = None


if __name__ == "__main__":
    main(*sys.argv[1:])
