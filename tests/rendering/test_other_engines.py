"""Beside simplepbr, and in Ursina's coordinate system. Neither can be undone, so each gets a process."""

from contextlib import closing

import numpy as np
import pytest
from numpy import s_
from panda3d.core import CardMaker, DirectionalLight

from tests.support.studio import Studio, centre, mesh_of
from voxelecs.blocks.registry import Blocks

BLOCKS = Blocks.default()


def garden(stage, mesh):
    stage.scene.sky.time_of_day = 0.35
    stage.scene.set_view(60)
    stage.show(mesh, (16, 32, 0))
    stage.look((20, 26, 7), (24, 40, 2))  # the first frame makes the shadow map
    return stage.look((20, 26, 7), (24, 40, 2))


def test_a_y_up_left_handed_game_gets_the_same_picture(studios):
    fills = [
        (s_[:, :, 0], "grass"),
        (s_[2:6, 2:9, 1], "water"),
        (s_[9, 5, 1:6], "brick"),
        (s_[7, 3, 1], "stairs"),
    ]
    mesh = mesh_of(BLOCKS, *fills)
    with closing(Studio("core", "coordinate-system y-up-left")) as y_up:
        for options in ({"shadows": True, "shadow_size": 512, "shadow_distance": 20}, {"shaders": False}):
            expected, found = (
                studio.require().run(garden, BLOCKS, mesh, sky=True, fog=True, **options)
                for studio in (studios("core"), y_up)
            )
            assert expected.std() > 30
            # Clouds and stars are laid out in the scene's axes, so only the ground is compared.
            assert np.abs(expected - found)[50:].mean() < 1


def with_simplepbr(stage, roof):
    import simplepbr

    base = stage.base
    roof_node = stage.show(roof)
    view = (8, 8, 9), (8, 8.1, 6)
    plain = centre(stage.look(*view))

    # Mesa's llvmpipe crashes while compiling simplepbr's shadow code for several lights.
    simplepbr.init(msaa_samples=0, max_lights=1)
    base.task_mgr.step()
    tone_mapped = centre(stage.look(*view))

    maker = CardMaker("ground")
    maker.set_frame(-8, 8, -8, 8)
    maker.set_has_normals(True)
    base.render.attach_new_node(maker.generate()).set_pos_hpr(8, 8, 0, 0, -90, 0)
    light = base.render.attach_new_node(DirectionalLight("the game's sun"))
    light.node().set_shadow_caster(True, 128, 128)
    light.node().get_lens().set_film_size(20, 20)
    light.node().get_lens().set_near_far(1, 30)
    light.set_pos_hpr(8, 8, 20, 0, -90, 0)
    base.render.set_light(light)

    def ground():
        for _ in range(2):
            base.task_mgr.step()
        return centre(stage.look((8, 7.9, 3), (8, 8, 0)))

    shaded = ground()
    stage.scene.hide(roof_node)
    return plain, tone_mapped, shaded, ground()


def test_simplepbr_gets_linear_colour_and_the_terrains_shadow():
    pytest.importorskip("simplepbr")
    blocks = Blocks()
    blocks.add("grey", color=(0.3, 0.3, 0.3))
    with closing(Studio("gl21")) as studio:
        roof = mesh_of(blocks, (s_[6:10, 6:10, 5], "grey"))
        plain, tone_mapped, shaded, sunny = studio.require().run(with_simplepbr, blocks, roof)
    assert tone_mapped == pytest.approx(plain, abs=12)
    assert shaded.max() < 30
    assert sunny.min() > 120
