"""The fog's distances, from the options and from the sky."""

import numpy as np
import pytest
from numpy import s_

from tests.support.graphics import pixels
from tests.support.studio import centre, mesh_of
from voxelecs import Empty
from voxelecs.blocks.registry import Blocks
from voxelecs.rendering.options import RenderOptions
from voxelecs.rendering.sky import Sky

BLOCKS = Blocks()
BLOCKS.add("wall", color="black")
SLIME = BLOCKS.add("slime", kind="liquid", color=(0, 1, 0))
MELT = BLOCKS.add("melt", kind="liquid", color=(0, 1, 0, 1), light=15)
WALL = mesh_of(BLOCKS, (s_[:, 0, :], "wall"))


def greens(stage, settings, distances, liquid=0, time_of_day=0.5):
    """How bright a black wall is from each distance, in a world at twice the scale."""
    stage.frame.root.set_scale(2)
    stage.scene.set_view(200)
    stage.show(WALL)
    stage.look((8, -1, 8), (8, 0, 8))
    for name, value in {"time_of_day": time_of_day, **settings}.items():
        setattr(stage.scene.sky, name, value)
    pictures = [stage.look((8, -distance, 8), (8, 0, 8), camera_block=liquid) for distance in distances]
    return [np.median(picture[54:66, 74:86, 1]) for picture in pictures]


def test_the_fog_lies_between_its_distances_and_the_sky_overrides_the_options(studio):
    options = {"sky": True, "fog": True, "fog_start": 10, "fog_end": 30}
    for settings, distances in (({}, [9, 20, 31]), ({"fog_start": 40, "fog_end": 60}, [39, 50, 61])):
        clear, half, lost = studio.run(greens, BLOCKS, settings, distances, **options)
        assert (clear < 3, lost > 190, half / lost) == (True, True, pytest.approx(0.5, abs=0.1))


def test_a_start_beyond_the_end_gives_a_sharp_edge(studio):
    clear, lost = studio.run(greens, BLOCKS, {"fog_start": 90, "fog_end": 30}, [28, 31], sky=True, fog=True)
    assert clear < 3 < 190 < lost


def test_how_far_one_sees_in_a_liquid_can_be_set_and_is_less_in_one_that_glows(studio):
    options = {"sky": True, "fog": True}
    (usual,) = studio.run(greens, BLOCKS, {}, [6], SLIME, **options)
    (murky,) = studio.run(greens, BLOCKS, {}, [6], SLIME, liquid_visibility=6, **options)
    (clear,) = studio.run(
        greens, BLOCKS, {"liquid_visibility": 300}, [6], SLIME, liquid_visibility=6, **options
    )
    assert 2 * clear < usual < murky / 2
    assert studio.run(greens, BLOCKS, {}, [3], MELT, 0.0, **options)[0] > 240


def test_a_camera_in_a_model_that_stands_in_a_liquid_is_in_the_liquid(make_world, base):
    world = make_world(Empty(), blocks=BLOCKS.copy())
    world.attach(base)
    world[0, 0, 0] = world.blocks.state(world.blocks.add("weed", shape="cross", waterlogs="slime"), water=8)
    reds = []
    for height in (0.5, 0.95):
        base.camera.set_pos(0.5, 0.8, height)
        for _ in range(2):
            world.settle()
            base.task_mgr.step()
        reds.append(centre(pixels(base))[0])
    assert reds[0] < 10 < 100 < reds[1]


@pytest.mark.parametrize(
    ("name", "value"), [("fog_start", -1), ("fog_end", 0), ("liquid_visibility", np.nan)]
)
def test_a_bad_distance_is_refused(name, value):
    with pytest.raises(ValueError, match=name):
        setattr(Sky(), name, value)
    with pytest.raises(ValueError, match=name):
        RenderOptions(**{name: value})
    with pytest.raises(ValueError, match="less than fog_end"):
        RenderOptions(fog_start=5, fog_end=5)
