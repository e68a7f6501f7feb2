"""Plays the sample in a source file, offscreen, and fails unless its world is drawn: `run_sample.py FILE`."""

import runpy
import sys

import numpy as np
from panda3d.core import ClockObject

from tests.support.graphics import open_offscreen, pixels

FRAMES = 10
VIEW_DISTANCE = 96
LEAST_COVERED = 0.05  # the share of the picture that the world must fill


def main(path):
    base = open_offscreen()
    base.clock.set_mode(ClockObject.M_non_real_time)  # the game's time follows frames, on any machine
    base.clock.set_dt(1 / 60)
    base.win.set_active(False)  # only the last frame needs drawing
    build = runpy.run_path(path)["build"]
    with build(base, view_distance=VIEW_DISTANCE) as world:
        for _ in range(FRAMES):
            base.task_mgr.step()
            world.settle()
        base.win.set_active(True)
        picture = pixels(base).astype(int)
        # The sky and a sample's text are drawn even when no chunk is.
        world.root.hide()
        covered = (np.abs(picture - pixels(base)).sum(axis=2) > 12).mean()
    print(f"the world fills {covered:.1%} of the picture")
    if covered < LEAST_COVERED:
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1])
