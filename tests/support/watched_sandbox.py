"""The sandbox in a real window, and a test's way of asking it questions.

Each line of input is an expression. It is evaluated once a frame until it is true, and its value is then
printed as JSON; `null` means that it stayed false for too long.
"""

import json
import os
import queue
import sys
import threading
import time

PATIENCE = 60


def main(size="240 180", view_distance="32"):
    from panda3d.core import load_prc_file_data

    load_prc_file_data("", f"win-size {size}\nwin-origin 0 0\naudio-library-name null\ndepth-bits 24")
    from direct.showbase.ShowBase import ShowBase

    from voxelecs.samples import sandbox

    base = ShowBase()
    game = sandbox.start(base, view_distance=int(view_distance))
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
