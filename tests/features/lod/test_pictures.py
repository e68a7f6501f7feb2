"""What far tiles, culling and merging put on the screen."""

import esper
import numpy as np
import pytest

import voxelecs
from tests.support.graphics import pixels
from voxelecs import FarTile, Flat, Terrain, ThreadPoolManager
from voxelecs.rendering.merging import QUIET_TICKS

BARE = {"sky": False, "fog": False}


def magenta(base):
    picture = pixels(base)
    return (picture == (255, 0, 255)).all(axis=2)


def geom_nodes(world):
    return len(world.root.find_all_matches("**/+GeomNode"))


def test_no_sky_shows_through_the_ground_at_level_borders_during_a_flight(make_world, gl_base):
    base = gl_base
    base.set_background_color(1, 0, 1)
    options = {"seed": 3, "view_distance": 32, "far_distance": 500, "light": False, "budget_ms": None}
    world = make_world(Terrain(trees=()), pool=ThreadPoolManager(0), **options)
    world.attach(base, **BARE)
    base.camLens.set_fov(70)
    for frame in range(24):
        y = 130 + 6 * frame  # into the mountains
        base.camera.set_pos(0, y, world.generator.height_at(0, y, 3) + 28)
        base.camera.set_hpr(37 * frame, -52, 0)  # all that is in view lies well within the far distance
        if frame == 0:
            world.settle()
        voxelecs.tick(0)
        assert not magenta(base).any(), f"frame {frame}"
    assert not world.settled or world.stats.meshes_swapped  # it was changing levels to the end
    base.camera.set_p(20)
    assert magenta(base).any()


def test_the_picture_is_the_same_with_culling_on_and_off(make_world, gl_base):
    base = gl_base
    world = make_world(Terrain(), seed=7, chunk_size=32, view_distance=240, light=False)
    base.camera.set_pos(0, 60, world.generator.height_at(0, 60, 7) + 12)
    world.attach(base, **BARE)
    world.settle()

    def views():
        for heading in range(0, 360, 120):
            base.camera.set_hpr(heading, -12, 0)
            yield pixels(base).copy()

    culled, triangles = list(views()), world.debug_info()["triangles"]
    world.cull_caves = False
    world.settle()
    assert world.debug_info()["triangles"] > 1.1 * triangles
    assert all(np.array_equal(on, off) for on, off in zip(culled, views(), strict=True))


def test_quiet_regions_merge_into_the_same_picture_and_come_apart_for_an_edit(make_world, gl_base):
    base = gl_base
    world = make_world(Flat(block="brick"), view_distance=48, budget_ms=None, light=False)
    world[0:40, 20, 0:20], world[5:9, 10, 0:3], world[20, 12, 0] = "planks", "leaves", "slab"
    base.camera.set_pos(10, -10, 12)
    base.camera.set_p(-25)
    world.attach(base, **BARE)
    world.settle()
    apart, nodes = pixels(base).astype(int), geom_nodes(world)
    for _ in range(QUIET_TICKS + 1):
        voxelecs.tick(0)
    merged = geom_nodes(world)
    assert merged <= nodes / 5
    assert (np.abs(pixels(base) - apart).max(axis=2) > 8).mean() < 0.002
    world[8:12, 4, 0:8] = "snow"
    world.settle()
    assert merged < geom_nodes(world) < nodes
    assert (np.abs(pixels(base) - apart).max(axis=2) > 8).mean() > 0.02
    world[8:12, 4, 0:8] = "air"
    world.settle()
    assert (np.abs(pixels(base) - apart).max(axis=2) > 8).mean() == pytest.approx(0, abs=0.002)


def village(world):
    world.blocks.ensure("torch")
    for x in (-28, 12):
        world[x : x + 16, 4:16, 0:8], world[x + 4 : x + 12, 8:12, 0:4] = "brick", "air"
        world[x + 8, 10, 0], world[x + 8, -2, 0] = "lamp", "torch"
    world[-1, -12, 0], world[-24, -20, 0] = "lamp_blue", "lamp_red"


def roof(world):
    world[-32:32, -8:28, 12:16], world[-32:32, 24:28, 0:12] = "planks", "brick"


def deep_water(world):
    world.blocks.redefine("water", absorb=(2, 1, 1))
    world[-32:32, -24:16, -8:0] = "water"


@pytest.mark.parametrize(
    ("build", "time_of_day"),
    [
        (village, 0),
        pytest.param(village, 0.76, marks=pytest.mark.slow),
        (roof, 0.5),
        pytest.param(deep_water, 0.5, marks=pytest.mark.slow),
    ],
)
def test_a_scene_looks_the_same_as_chunks_as_tiles_and_half_and_half(make_world, base, build, time_of_day):
    def pictures(light, *places):
        bounds = (-512, -64, -32), (64, 64, 32)
        with make_world(Flat(0), view_distance=64, far_distance=500, bounds=bounds, light=light) as world:
            build(world)
            viewer = world.add_viewer((0, 0, 8))
            world.attach(base, viewer=False, fog=False)
            world.sky.time_of_day = time_of_day
            for x, steps in places:
                viewer.position = x, 0, 8
                world.settle()
                base.task_mgr.step()
                tiles = [tile for _, tile in esper.get_component(FarTile)]
                assert {tile.step for tile in tiles if tile[:3] in ((-1, 0, 0), (0, 0, 0))} >= steps
                yield pixels(base).astype(int)

    base.camera.set_pos(0, -62, 16 if build is roof else 40)
    base.camera.look_at(0, 0, 0)
    base.camLens.set_fov(60)
    *tiles, chunks = pictures(True, (-200, {4}), (-72, {2}), (0, set()))
    (unlit,) = pictures(False, (0, set()))
    matters = np.abs(chunks - unlit).max(axis=2) > 12
    assert matters.mean() > 0.03
    for picture in tiles:
        assert np.abs(picture - chunks)[matters].mean() < 0.35 * np.abs(unlit - chunks)[matters].mean()
