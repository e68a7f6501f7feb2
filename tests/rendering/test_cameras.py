"""Split screen, and lenses other than the usual one."""

import numpy as np
import pytest
from numpy import s_
from panda3d.core import Camera, CardMaker, OrthographicLens

from tests.support.graphics import pixels
from tests.support.studio import centre, is_magenta, mesh_of
from voxelecs import Empty, Flat, VoxelWorld
from voxelecs.blocks.registry import Blocks

BLOCKS = Blocks.default()
BLOCKS.add("white", color=(1, 1, 1))

IN_WATER, IN_AIR, ELSEWHERE = (0.5, -6, 2), (0.5, -6, 9), (300.5, 0, 9)


def cover_window(base, position):
    """A second camera, whose display region covers the first's while it is active."""
    camera = base.render.attach_new_node(Camera("second", base.camLens.make_copy()))
    camera.set_pos(position)
    region = base.win.make_display_region()
    region.camera, region.sort = camera, 5
    region.set_clear_depth_active(True)
    region.set_clear_color_active(True)
    region.set_clear_color(base.get_background_color())
    return camera, region


def as_first_and_as_second(stage, here, there, options, key):
    """The pictures from two places by the main camera alone, and then by two cameras at once."""
    base = stage.base
    stage.scene.close()

    def picture():
        base.task_mgr.step()
        world.settle()
        base.task_mgr.step()
        return pixels(base).astype(int)

    with VoxelWorld(Flat(0, "sand"), chunk_size=16, view_distance=24) as world:
        world[-8:8, -8:8, 0:5] = "water"
        world[0, 3, 0:12] = world[300, 9, 0:12] = "brick"
        world.attach(base, **{"shaders": stage.scene.options.shaders, **options})
        maker = CardMaker("mob")
        maker.set_frame(-3, -1, 1, 11)
        world.light_model(base.render.attach_new_node(maker.generate()))
        alone = []
        for place in (there, here):
            base.camera.set_pos_hpr(place, (0, 0, 0))
            alone.insert(0, picture())
        camera, region = cover_window(base, there)
        camera.node().set_tag_state_key(key)
        world.add_viewer(camera)
        second = picture()
        region.sort = -5  # now the main camera's region is drawn over it
        first_region = base.camNode.get_display_region(0)
        first_region.set_clear_color(base.get_background_color())
        for clears in (True, False):
            first_region.set_clear_depth_active(clears)
            first_region.set_clear_color_active(clears)
            if clears:
                first = picture()
    assert camera.node().get_tag_state_key() == key
    return alone, [first, second]


@pytest.mark.parametrize(
    ("here", "there", "options", "key"),
    [
        (IN_AIR, IN_WATER, {}, ""),
        (IN_WATER, ELSEWHERE, {}, "the game's own"),
        (ELSEWHERE, IN_WATER, {"sky": False}, ""),
    ],
)
def test_each_of_two_cameras_sees_what_it_would_see_alone(run, here, there, options, key):
    alone, together = run(as_first_and_as_second, BLOCKS, here, there, options, key)
    assert np.abs(alone[0] - alone[1]).mean() > 15
    for expected, found in zip(alone, together, strict=True):
        assert np.abs(expected - found).mean() < 1.5  # waves and clouds move a little


def test_a_cameras_own_viewer_sets_its_fog_and_its_lens(make_world, gl_base):
    base, world = gl_base, make_world(Flat(0, "sand"))
    base.set_background_color(1, 0, 1)
    base.camLens.set_near_far(2, 30)
    camera, region = cover_window(base, (0, 0, 30))
    camera.set_p(-90)
    lens = camera.node().get_lens()
    try:
        world.attach(base, sky=False)
        world.settle()
        base.task_mgr.step()
        assert is_magenta(pixels(base)).all()
        assert (lens.get_near(), lens.get_far()) == (2, 30)
        world.add_viewer(camera, 64)
        world.settle()
        base.task_mgr.step()
        assert centre(pixels(base))[1] > 120
        assert (lens.get_near(), lens.get_far()) == pytest.approx((0.1, 70.4))
        world.close()
        assert (lens.get_near(), lens.get_far()) == (2, 30)
    finally:
        base.win.remove_display_region(region)


def orthographic(stage, mesh, near):
    lens = OrthographicLens()
    lens.set_film_size(120, 90)
    lens.set_near_far(near, 500)
    stage.base.camNode.set_lens(lens)
    stage.scene.set_view(50)
    for x in range(-64, 64, 16):
        stage.show(mesh, (x, 0, 0))
    return stage.look((0, 7.9, 15), (0, 8, 0))


@pytest.mark.parametrize("near", [1, -100])
def test_an_orthographic_lens_gets_sky_to_its_corners_and_fog_by_distance(run, near):
    picture = run(orthographic, BLOCKS, mesh_of(BLOCKS, (s_[:, :, 0], "white")), near, sky=True, fog=True)
    sky = picture[5, 5]
    assert sky[2] > sky[1] > sky[0] > 50
    assert np.abs(picture[:40] - sky).max() <= 4
    assert centre(picture).min() > 235
    row = picture[60, 80:]  # a pixel is 0.75 voxels, and the floor is 14 below the camera
    assert np.abs(row[66:] - sky).max() <= 4
    assert sky[0] + 10 < row[52, 0] < row[0, 0] - 10


def bricks_under_water(stage):
    """Their colour as part of the sea's world, as part of a ship, and in that ship once the sea is gone."""
    base = stage.base
    stage.scene.close()

    def picture(*worlds):
        for _ in range(2):
            for each in worlds:
                each.settle()
            base.task_mgr.step()
        return pixels(base).astype(int)

    options = {"chunk_size": 16, "view_distance": 24, "light": False}
    with VoxelWorld(Flat(0, "sand"), **options) as world, VoxelWorld(Empty(), **options) as ship:
        world[-8:8, -8:8, 0:5] = "water"
        for each in (ship, world):
            each.attach(base, shaders=stage.scene.options.shaders, sky=each is world)
        base.camera.set_pos_hpr(IN_WATER, (0, 0, 0))
        colors = []
        for each in (world, ship):
            each[-1:2, 3, 1:4] = "brick"
            colors.append(centre(picture(world, ship)))
            each[-1:2, 3, 1:4] = "water" if each is world else "air"
        ship[-1:2, 3, 1:4] = "brick"
        world.close()
        return np.array([*colors, centre(picture(ship))], int)


def test_a_ship_under_water_is_tinted_as_the_world_around_it_is(run):
    in_sea, in_ship, dry = run(bricks_under_water, BLOCKS)
    assert np.abs(in_sea - in_ship).max() <= 3
    assert np.abs(dry - in_ship).max() > 20
