"""A driver may reject one shader and accept the rest."""

import pytest
from panda3d.core import CardMaker, Shader

from tests.support.graphics import pixels
from tests.support.studio import centre
from voxelecs import Flat
from voxelecs.rendering.shaded import programs


@pytest.fixture
def reject(monkeypatch, request):
    """Spoils the shaders of one name that have a macro defined."""
    make = programs._shader
    text = f"#version 120\nnonsense // {request.node.name}"  # Panda3D remembers a failure by the source

    def reject(spoilt, macro):
        def shader(name, version, defines):
            if name == spoilt and macro in (None, *defines):
                return Shader.make(Shader.SL_GLSL, text, text)
            return make(name, version, defines)

        monkeypatch.setattr(programs, "_shader", shader)

    return reject


def ground_colour(base, world):
    base.camera.set_pos_hpr((0, 0, 4), (0, -90, 0))
    base.task_mgr.step()
    world.settle()
    return centre(pixels(base))


@pytest.mark.parametrize(
    ("name", "macro"),
    [
        *(("terrain", macro) for macro in ("OPAQUE", "CUT_OUT", "BLENDED", "LIQUID", "DEPTH_ONLY")),
        ("model", "SHADOWS"),
        ("model", "DEPTH_ONLY"),
        ("sky", None),
    ],
)
def test_any_one_rejected_shader_makes_the_world_baked(make_world, gl_base, reject, caplog, name, macro):
    reject(name, macro)
    world = make_world(Flat(0, "grass"))
    world.attach(gl_base, shadows=True, shadow_size=64)
    assert (world.renderer, world.sun) == ("baked", None)
    assert caplog.text.count("cannot compile") == 1
    red, green, blue = ground_colour(gl_base, world)
    assert green > max(red, blue) + 20


def test_a_shader_rejected_after_attach_has_the_world_and_its_models_baked(
    make_world, gl_base, reject, monkeypatch
):
    reject("terrain", "OPAQUE")
    world = make_world(Flat(0, "grass"))
    with monkeypatch.context() as minimised:  # such a window compiles nothing until it draws
        minimised.setattr(programs, "compiles", lambda shaders, window: True)
        world.attach(gl_base)
    world.sky.time_of_day = 0.7
    model = gl_base.render.attach_new_node(CardMaker("model").generate())
    model.set_z(9)
    world.light_model(model)
    assert world.renderer != "baked"
    ground_colour(gl_base, world)
    red, green, blue = ground_colour(gl_base, world)
    assert world.renderer == "baked"
    assert green > max(red, blue) + 10
    assert model.get_shader() is None
    assert tuple(model.get_color_scale())[:3] == pytest.approx(world.sky.tint((15, 0, 0, 0)), abs=0.01)
