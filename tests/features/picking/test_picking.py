from types import SimpleNamespace

import numpy as np
import pytest
from panda3d.core import Camera, LPoint2, LPoint3, PerspectiveLens

from tests.support.graphics import pixels
from tests.support.staged_world import FAR, aim, look_down, photo, staged_world
from tests.support.studio import run_on
from voxelecs import Blocks, UsageError


@pytest.fixture
def staged(base):
    """Runs `test(world)` on ground whose top is at z = 0."""

    def script(stage, test):
        with staged_world(stage) as world:
            world[FAR - 12 : FAR + 12, -12:12, -6:0] = "stone"
            aim(base, world, (1, -9, 11), (0, 0, 0))
            world.settle(60)
            test(world)

    return lambda test: run_on(base, script, Blocks(), test)


def on_screen(camera, world, point):
    """Where a camera's lens draws a point, in voxels from (FAR, 0, 0)."""
    x, y, z = point
    seen = camera.get_relative_point(camera.get_top(), LPoint3(*world.to_scene((FAR + x, y, z))))
    film = LPoint2()
    assert camera.node().get_lens().project(seen, film)
    return tuple(film)


@pytest.mark.parametrize("orthographic", [False, True])
@pytest.mark.parametrize("cut", [None, -2])
def test_each_point_gives_the_block_that_is_drawn_there(base, staged, orthographic, cut):
    def test(world):
        random, colors = np.random.default_rng(1), ["red", "lime", "blue"]
        ids = [world.blocks.add(color, color=color) for color in colors]
        world[FAR - 12 : FAR + 12, -12:12, -6:3] = random.choice([0, *ids], (24, 24, 9))
        world[FAR - 12 : FAR + 12, -12:12, -6] = "red"
        world.cut_away, world.sky.cave_light = cut, 0.5
        if orthographic:
            look_down(base, world)
        aim(base, world, (1, -4, 11), (0, 0, 0))
        picture, agree = photo(base, world), []
        for row, column in random.integers(20, (100, 140), (200, 2)).tolist():
            hit = world.pick(((column + 0.5) / 80 - 1, 1 - (row + 0.5) / 60))
            agree.append(hit.name == colors[np.argmax(picture[row, column])])
        assert np.mean(agree) > 0.96

    staged(test)


def test_the_mouse_is_used_while_it_is_in_the_window(base, staged, monkeypatch):
    def test(world):
        assert world.pick() is None  # an offscreen buffer has no mouse
        at = on_screen(base.cam, world, (2.25, 1.75, 0))
        watcher = SimpleNamespace(has_mouse=lambda: True, get_mouse=lambda: LPoint2(*at))
        monkeypatch.setattr(base, "mouseWatcherNode", watcher, raising=False)
        hit = world.pick()
        assert (hit.voxel, hit.adjacent) == ((FAR + 2, 1, -1), (FAR + 2, 1, 0))
        assert hit.point == pytest.approx((FAR + 2.25, 1.75, 0), abs=1e-3, rel=0)
        assert world.pick(camera=base.camera) == hit
        assert world.pick(max_distance=hit.distance - 0.1) is None
        assert world.pick(ignore="stone") is None
        watcher.has_mouse = lambda: False
        assert world.pick() is None
        assert world.pick((1.01, 0)) is None

    staged(test)


def test_a_split_screen_picks_through_the_camera_at_the_point(base, staged):
    def test(world):
        second = base.render.attach_new_node(Camera("second", PerspectiveLens()))
        second.set_pos(*world.to_scene((FAR + 7.5, 7.5, 9)))
        second.set_p(-90)
        assert world.pick((0, 0), second).voxel == (FAR + 7, 7, -1)  # with no region, on its film
        region = base.win.make_display_region(0.5, 1, 0, 0.5)
        region.camera, region.sort = second, 5
        pixels(base)
        assert world.pick((0.5, -0.5)).voxel == world.pick((0.5, -0.5), second).voxel == (FAR + 7, 7, -1)
        assert world.pick((-0.5, 0), second) is None
        beneath = world.pick((0.5, -0.5), base.cam)
        assert beneath.voxel != (FAR + 7, 7, -1)
        region.active = False
        assert world.pick((0.5, -0.5)) == beneath

    staged(test)


def test_a_cap_is_hit_from_above_and_nothing_hidden_from_below(base, staged):
    def test(world):
        at = on_screen(base.cam, world, (2.25, 1.75, -3))
        world.cut_away = -3
        hit = world.pick(at)
        assert (hit.voxel, hit.normal, hit.adjacent) == ((FAR + 2, 1, -4), (0, 0, 1), (FAR + 2, 1, -3))
        assert hit.point == pytest.approx((FAR + 2.25, 1.75, -3), abs=1e-3, rel=0)
        assert hit.distance == pytest.approx(np.linalg.norm((1.25, 10.75, 14)), abs=0.2)
        assert world.pick(at, max_distance=15) is None
        world[FAR : FAR + 5, 0:5, -5:-3] = "air"
        aim(base, world, (2.5, 2.5, -4.5), (2.5, 2.6, 0))
        assert world.pick((0, 0)) is None
        world.cut_away = -2
        assert world.pick((0, 0)).voxel == (FAR + 2, 2, -3)

    staged(test)


def test_bad_arguments_are_named(base, staged, make_world):
    def test(world):
        for arguments, error, text in (
            ({"point": (0, 0, 0)}, TypeError, "point"),
            ({"point": (float("nan"), 0)}, ValueError, "point"),
            ({"camera": world.root}, TypeError, "camera"),
            ({"max_distance": -1}, ValueError, "max_distance"),
            ({"blocks": "stoen"}, ValueError, "stone"),
        ):
            with pytest.raises(error, match=text):
                world.pick(**arguments)

    staged(test)
    with pytest.raises(UsageError, match="attach"):
        make_world().pick()
