import numpy as np
import pytest
from panda3d.core import CardMaker, RenderState, TextNode, Texture, TextureAttrib

from tests.support.studio import is_magenta
from voxelecs.blocks.registry import Blocks

AHEAD = (0, -8, 0), (0, 0, 0)


def texture(layout, color):
    result = Texture()
    result.setup_2d_texture(1, 1, Texture.T_unsigned_byte, layout)
    result.set_ram_image_as(bytes(color), "RGB")
    return result


def add_card(model, left):
    maker = CardMaker("card")
    maker.set_frame(left, left + 2, -1, 1)
    return model.attach_new_node(maker.generate())


def three_textures(stage, color):
    """One model with a plain texture, an inherited sRGB one, and an sRGB one on a Geom, as glTF has."""
    model = stage.base.render.attach_new_node("model")
    model.set_texture(texture(Texture.F_srgb, color))
    plain, _, on_geom = (add_card(model, left) for left in (-3, -1, 1))
    plain.set_texture(texture(Texture.F_rgb8, color))
    on_geom.node().set_geom_state(0, RenderState.make(TextureAttrib.make(texture(Texture.F_srgb, color))))
    stage.scene.light_model(model)
    first = stage.look(*AHEAD)[60, [54, 80, 106]]
    model.set_texture(texture(Texture.F_rgb8, color))
    stage.scene.light_model(model)
    return np.concatenate([first, stage.look(*AHEAD)[60, [80]]])


def test_srgb_and_plain_textures_of_one_model_are_shaded_alike(shader_studio):
    colors = shader_studio.run(three_textures, Blocks(), (200, 110, 12))
    assert colors[0, 0] > colors[0, 1] > 80
    assert np.ptp(colors, axis=0).max() <= 2


def name_tag(stage):
    tag = TextNode("tag")
    tag.text, tag.text_color = "HH", (0, 1, 0, 1)
    mob = stage.base.render.attach_new_node("mob")
    mob.attach_new_node(tag).set_scale(4)
    mob.set_x(-3)
    stage.scene.light_model(mob)
    return stage.look(*AHEAD)


def test_text_keeps_its_colour(run):
    picture = run(name_tag, Blocks())
    assert ((picture[..., 1] > 200) & (picture[..., 0] < 30)).sum() > 100
    assert is_magenta(picture).mean() > 0.8


@pytest.mark.parametrize("options", [{"shadows": True, "shadow_size": 64}, {"shaders": False}])
def test_closing_takes_its_light_off_the_models_that_it_lit_last(make_world, gl_base, options):
    old, new = make_world(), make_world()
    kept, passed_on = (add_card(gl_base.render, 0) for _ in range(2))
    kept.set_texture(texture(Texture.F_srgb, (9, 9, 9)))
    before = kept.node().get_geom_state(0)
    for world, models in ((old, [kept, passed_on]), (new, [passed_on])):
        world.attach(gl_base, **options)
        world.sky.time_of_day = 0
        for model in models:
            world.light_model(model)
    lit = passed_on.get_state()
    old.close()
    assert (kept.get_shader(), tuple(kept.get_color_scale())) == (None, (1, 1, 1, 1))
    assert (kept.node().get_geom_state(0), list(kept.get_tag_keys()), kept.has_light_off()) == (
        before,
        [],
        False,
    )
    assert passed_on.get_state() == lit
