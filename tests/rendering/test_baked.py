"""Drawing with no shaders, in an sRGB window and in a core profile."""

from contextlib import closing

import numpy as np
import pytest
from numpy import s_
from panda3d.core import CardMaker

from tests.support.graphics import missing
from tests.support.studio import Studio, centre, is_magenta, mesh_of
from voxelecs.blocks.registry import Blocks
from voxelecs.rendering.srgb import to_linear

BLOCKS = Blocks.default()
GARDEN = [
    (s_[:, :, 0], "grass"),
    (s_[9, 5, 1:6], "brick"),
    (s_[3:6, 3, 1:4], "leaves"),
    (s_[6:9, 1, 1], "fern"),
    (s_[12, 3, 1], "lamp"),
]


def garden(stage, mesh, time):
    stage.scene.sky.time_of_day = time
    stage.scene.set_view(22)
    stage.show(mesh)
    model = stage.base.render.attach_new_node(CardMaker("model").generate())
    model.set_pos(7, -1, 4)
    stage.scene.light_model(model, (11, 0, 0, 0))
    return stage.look((8, -5, 4), (8, 8, 2))


def is_srgb(stage):
    return stage.base.win.get_fb_properties().srgb_color


def against_grey(stage, mesh):
    stage.base.set_background_color(0.2, 0.2, 0.2)
    stage.scene.set_view(20)
    stage.show(mesh)
    return stage.look((8, -30, 8), (8, 8, 8))


@pytest.mark.slow
def test_an_srgb_window_shows_the_same_picture(studios):
    mesh = mesh_of(BLOCKS, *GARDEN)
    with closing(Studio("gl21", "framebuffer-srgb true")) as srgb:
        if not srgb.require().run(is_srgb, BLOCKS):
            missing("there is no sRGB framebuffer")
        for time in (0.5, 0.0):
            expected, found = (
                studio.run(garden, BLOCKS, mesh, time, sky=True, fog=True, shaders=False)
                for studio in (studios("gl21"), srgb)
            )
            assert np.abs(expected - found).mean() < 4
        for shaders in (True, False):  # the fog must match the background, which is linear there
            lost = srgb.run(
                against_grey, BLOCKS, mesh_of(BLOCKS, (s_[:, 0, :], "brick")), fog=True, shaders=shaders
            )
            assert np.ptp(lost) <= 2


def test_the_software_renderer_can_write_linear_colour(studios):
    mesh = mesh_of(BLOCKS, *GARDEN)
    plain, linear = (
        studios("software").run(garden, BLOCKS, mesh, 0.5, sky=True, linear_output=flag) / 255
        for flag in (False, True)
    )
    assert np.abs(to_linear(plain) - linear).mean() < 0.015


@pytest.mark.parametrize("sky", [True, False])
def test_a_core_profile_shows_the_same_cut_outs_and_fog(studios, sky):
    mesh = mesh_of(BLOCKS, *GARDEN)
    expected, found = (
        studios(driver).run(garden, BLOCKS, mesh, 0.4, sky=sky, fog=True, shaders=False)
        for driver in ("gl21", "core")
    )
    assert is_magenta(expected).any() != sky
    assert (np.abs(expected - found).max(axis=2) > 6).mean() < 0.002


def submerged(stage, mesh, liquid):
    stage.show(mesh)
    return centre(stage.look((8, 7.9, 25), (8, 8, 0), camera_block=liquid))


@pytest.mark.parametrize("driver", ["core", "gl21"])
def test_a_liquid_tints_the_view_with_no_sky_too(studios, driver):
    blocks = Blocks.default()
    slime, floor = (
        blocks.add("slime", kind="liquid", color=(0.1, 0.8, 0.1)),
        mesh_of(blocks, (s_[:, :, 0], "snow")),
    )
    red, green, _ = studios(driver).run(submerged, blocks, floor, slime, fog=True, shaders=False)
    assert green > 2 * red
