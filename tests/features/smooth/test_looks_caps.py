"""Pixels of the cut-away view's caps on smooth ground."""

import numpy as np
import pytest

from tests.support.graphics import pixels
from tests.support.studio import MAGENTA, is_magenta
from voxelecs import Blocks, Empty

SIDE = 40


@pytest.fixture(params=[False, pytest.param(True, marks=pytest.mark.slow)], ids=["no shaders", "shaders"])
def hill(request, make_world, gl_base):
    """A round hill on level ground at z = -2, and a function that gives a picture of it."""
    blocks, stripes = Blocks(), np.zeros((64, 64, 3))
    stripes[:, :32, 0] = stripes[:, 32:, 1] = 1
    blocks.add("striped", texture=stripes, smooth=True)
    world = make_world(Empty(), blocks=blocks, light=False, view_distance=32)
    x, y, z = np.indices((SIDE, SIDE, 12)) + 0.5 - np.reshape((SIDE // 2, SIDE // 2, 6), (3, 1, 1, 1))
    depths = np.maximum(2 - 0.3 * np.hypot(x, y), -2) - z
    box = np.s_[-SIDE // 2 : SIDE // 2, -SIDE // 2 : SIDE // 2, -6:6]
    world[box] = (depths > 0) * blocks["striped"]
    world.density[box] = np.clip(depths / 2, -1, 1)
    gl_base.set_background_color(*MAGENTA)
    gl_base.camLens.set_min_fov(60)
    gl_base.camLens.set_near(0.1)
    world.attach(gl_base, sky=False, fog=False, shaders=request.param)
    world.cut_away = 0

    def look(eye, target):
        gl_base.camera.set_pos(*world.to_scene(eye))
        gl_base.camera.look_at(*world.to_scene(target))
        world.settle()
        return pixels(gl_base).astype(int)

    return look


def test_no_sky_shows_at_the_rim_of_a_cap(hill):
    for angle in np.arange(0.1, 6, 0.7):
        way = np.array((np.cos(angle), np.sin(angle), 0))
        assert not is_magenta(hill(5.5 * way + (0, 0, 1.5), 6.6 * way)).any()


def test_a_cap_lays_a_picture_as_the_ground_does(hill):
    for x in np.arange(-9.5, 10):  # it is capped to 6.6 from the middle
        colors = hill((x, 0.4, 0.5), (x, 0.5, -1))[50:70, 75:85].mean(axis=(0, 1))
        assert colors[:2].argmax() == x % 4 // 2
