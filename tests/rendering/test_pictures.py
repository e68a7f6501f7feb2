"""Pixels of whole scenes: light, air, shadows, and faults that other engines have shipped."""

import numpy as np
import pytest
from numpy import s_
from panda3d.core import CardMaker, Shader

from tests.support.studio import centre, is_magenta, mesh_of
from voxelecs.blocks.registry import Blocks
from voxelecs.meshing.voxels import mesh_voxels

ABOVE = (8, 7.9, 12), (8, 8, 0)


@pytest.fixture
def blocks():
    blocks = Blocks.default()
    blocks.add("white", color=(1, 1, 1))
    return blocks


@pytest.fixture
def floor(blocks):
    return mesh_of(blocks, (s_[:, :, 0], "white"))


def lit(blocks, levels):
    """A white floor in this light."""
    mesh = mesh_of(blocks, (s_[:, :, 0], "white"))
    mesh.vertices = mesh.vertices.copy()
    mesh.vertices["light"] = np.multiply(levels, 17)
    return mesh


def count_pinholes(stage, meshes):
    for corner, mesh in meshes.items():
        stage.show(mesh, corner)
    rng = np.random.default_rng(5)
    eyes = rng.uniform(6, 26, (100, 3))
    return sum(int(is_magenta(stage.look(eye, eye + rng.normal(size=3))).sum()) for eye in eyes)


def test_a_sealed_room_of_large_and_small_quads_has_no_pinholes(studio, blocks):
    rng = np.random.default_rng(4)
    rock = np.where(rng.random((34, 34, 34)) < 0.12, blocks["dirt"], blocks["stone"]).astype(np.uint16)
    rock[3:31, 3:31, 3:31] = 0
    meshes = {
        (x, y, z): mesh_voxels(rock[x : x + 18, y : y + 18, z : z + 18], blocks)
        for x in (0, 16)
        for y in (0, 16)
        for z in (0, 16)
    }
    assert studio.run(count_pinholes, blocks, meshes) == 0


def shoot_at(stage, mesh, x):
    stage.show(mesh, (x, 0, 0))
    stage.frame.rebase((x, 0, 0))
    stage.scene.set_view(40)
    return stage.look((x + 2.01, -3.3, 7.7), (x + 8, 8, 2))


def test_five_million_voxels_from_the_origin_the_picture_is_the_same(studio, blocks):
    fills = [
        (s_[:, :, 0], "grass"),
        (s_[2:6, 2:9, 1], "water"),
        (s_[9, 5, 1:4], "leaves"),
        (s_[7, 3, 1], "fern"),
    ]
    near, far = (
        studio.run(shoot_at, blocks, mesh_of(blocks, *fills), x, sky=True, fog=True) for x in (0, 5_000_000)
    )
    assert near.std() > 30
    assert np.abs(near - far).mean() < 0.05


def through_the_day(stage, mesh, times):
    stage.show(mesh)
    colors = []
    for stage.scene.sky.time_of_day in times:
        colors.append(centre(stage.look(*ABOVE)))
    return colors


def test_daylight_is_white_at_noon_warm_at_sunset_and_dim_blue_at_night(studio, blocks, floor):
    noon, sunset, night = studio.run(through_the_day, blocks, floor, (0.5, 0.72, 0.0))
    assert noon.min() > 230
    assert sunset[0] > sunset[2] + 20
    assert 30 < night[0] < night[2] < 120


def test_lamp_light_keeps_its_colour_at_night_and_a_cave_is_dark_at_noon(studio, blocks):
    _, lamp = studio.run(through_the_day, blocks, lit(blocks, (15, 15, 0, 0)), (0.5, 0.0))
    assert lamp[0] > 240
    assert lamp[1] < 80
    (cave,) = studio.run(through_the_day, blocks, lit(blocks, (0, 0, 0, 0)), (0.5,))
    assert 5 < cave.min() <= cave.max() < 25


def test_a_lamp_glows_at_night(studio, blocks):
    noon, night = studio.run(through_the_day, blocks, mesh_of(blocks, (s_[:, :, 0], "lamp")), (0.5, 0.0))
    assert night == pytest.approx(noon, abs=3)


def with_and_without(stage, mesh, distance):
    stage.scene.set_view(distance)
    view = (8, -30, 4), (8, 8, 8)
    empty = stage.look(*view)
    stage.show(mesh)
    return empty, stage.look(*view)


def test_terrain_at_the_view_distance_is_lost_in_the_sky(studio, blocks):
    wall = mesh_of(blocks, (s_[:, 0, :6], "brick"))
    sky, hidden = studio.run(with_and_without, blocks, wall, 29.5, sky=True, fog=True)
    assert not is_magenta(sky).any()
    assert np.abs(sky - hidden)[58:].max() <= 12
    sky, clear = studio.run(with_and_without, blocks, wall, 200, sky=True, fog=True)
    assert np.abs(sky - clear)[58:].max() > 100


def test_with_no_sky_the_fog_takes_the_backgrounds_colour(studios, blocks):
    wall = mesh_of(blocks, (s_[:, 0, :], "brick"))
    for driver in ("core", "baked"):
        assert is_magenta(studios(driver).run(with_and_without, blocks, wall, 28, fog=True)[1]).all()


def in_air_and_liquid(stage, mesh, liquid):
    stage.show(mesh)
    return [centre(stage.look((8, 7.9, 25), (8, 8, 0), camera_block=block)) for block in (0, liquid, 0)]


def test_inside_a_liquid_the_distance_takes_its_colour(studio, blocks, floor):
    slime = blocks.add("slime", kind="liquid", color=(0.1, 0.8, 0.1))
    air, under, out_again = studio.run(in_air_and_liquid, blocks, floor, slime, sky=True, fog=True)
    assert air.min() > 230
    assert under[1] > 2 * under[0]
    assert out_again == pytest.approx(air)


def far_tiles(stage, ground, lake):
    stage.scene.set_view(8192)
    stage.show(ground, (-256, 4096, 0), 32)
    stage.show(lake, (-256, 4096, 0), 32)
    stage.base.camLens.set_min_fov(0.5)
    return [stage.look((x, 0, 600), (0, 4352, 60)) for x in range(0, 50, 10)]


def test_far_tiles_four_kilometres_away_do_not_z_fight(shader_studio, blocks):
    blocks.add("ink", kind="liquid", color=(0, 0, 0, 1), height=0.25)
    ground, lake = mesh_of(blocks, (s_[:, :, :2], "white")), mesh_of(blocks, (s_[:, :, 2], "ink"))
    for picture in shader_studio.run(far_tiles, blocks, ground, lake):
        assert picture[..., 0].max() < 150


def card(stage, height):
    maker = CardMaker("card")
    maker.set_frame(-2, 2, -2, 2)
    maker.set_has_normals(True)
    model = stage.base.render.attach_new_node(maker.generate())
    model.set_pos_hpr(8, 8, height, 0, -90, 0)
    return model


def shadow_scene(stage, meshes, card_height):
    for mesh in meshes:
        stage.show(mesh)
    if card_height:
        stage.scene.light_model(card(stage, card_height))
    # The noon sun stands towards -y, so what is 4 above (8, 8) shades (8, 10.5).
    stage.look((8, 8, 3), (8, 9.5, 1))
    return centre(stage.look((8, 8, 3), (8, 9.5, 1)))[0]


def test_terrain_and_the_games_models_shade_each_other(shader_studio, blocks, floor):
    def brightness(*meshes, card=None, shadows=True):
        return shader_studio.run(
            shadow_scene, blocks, meshes, card, shadows=shadows, shadow_size=512, shadow_distance=20
        )

    roof, skylight = (mesh_of(blocks, (s_[6:10, 6:10, 5], name)) for name in ("stone", "glass"))
    assert min(brightness(floor), brightness(card=1), brightness(floor, skylight)) > 240
    assert brightness(floor, roof, shadows=False) > 240
    for shaded in (brightness(floor, roof), brightness(floor, card=5), brightness(roof, card=1)):
        assert 120 < shaded < 180


def model_in_light(stage, levels):
    stage.scene.light_model(card(stage, 1), levels)
    return centre(stage.look(*ABOVE))


@pytest.mark.parametrize("levels", [(15, 0, 0, 0), (0, 12, 0, 6), (0, 0, 0, 0)])
def test_a_games_model_matches_the_terrain_in_the_same_light(studio, blocks, levels):
    terrain = centre(studio.shoot(blocks, lit(blocks, levels), *ABOVE))
    assert studio.run(model_in_light, blocks, levels) == pytest.approx(terrain, abs=6)


def around_a_planet(stage, mesh):
    stage.show(mesh, (-8, -8, -8))
    stage.scene.sky.time_of_day = 0.25  # the sun is towards +x
    return [stage.look((x, 0, 0), (0, 0, 0)) for x in (60, -60)]


def test_a_planet_has_a_day_side_and_a_night_side_in_black_space(studio, blocks):
    cube = mesh_of(blocks, (s_[:, :, :], "white"))
    day, night = studio.run(around_a_planet, blocks, cube, sky=True, planet_radius=8)
    assert centre(day).min() > 200
    assert centre(night).max() < 120
    assert np.median(day[:15]) < 12


def test_linear_output_is_the_picture_before_gamma(shader_studio, blocks):
    mesh = lit(blocks, (11, 0, 0, 0))
    plain, linear = (
        centre(shader_studio.shoot(blocks, mesh, *ABOVE, linear_output=flag)) / 255 for flag in (False, True)
    )
    assert linear == pytest.approx(plain**2.2, abs=0.01)


def own_shader():
    vertex = """#version 150
        uniform mat4 p3d_ModelViewProjectionMatrix;
        in vec4 voxel_position, voxel_light, voxel_face;
        out vec3 seen;
        void main() {
            gl_Position = p3d_ModelViewProjectionMatrix * vec4(voxel_position.xyz / 256.0, 1.0);
            seen = vec3(voxel_position.w, voxel_light.y, int(voxel_face.x) & 7) / 255.0;
        }"""
    fragment = """#version 150
        in vec3 seen;
        uniform float gain;
        out vec4 color;
        void main() { color = vec4(seen * vec3(1.0, 1.0, gain), 1.0); }"""
    return Shader.make(Shader.SL_GLSL, vertex, fragment)


def draw_with_own_shader(stage, mesh):
    stage.restart(shader=own_shader())
    stage.frame.root.set_shader_input("gain", 10.0)
    stage.show(mesh)
    return centre(stage.look(*ABOVE))


def test_a_games_own_shader_reads_the_documented_vertex_and_its_own_inputs(studios, blocks):
    seen = studios("core").run(draw_with_own_shader, blocks, lit(blocks, (0, 7, 0, 0)))
    assert seen.tolist() == [blocks["white"], 7 * 17, 40]


def draw_with_broken_shader(stage):
    stage.restart(shader=Shader.make(Shader.SL_GLSL, "#version 150\nnonsense", "#version 150\nnonsense"))


def test_a_games_shader_that_does_not_compile_is_an_error(studios):
    with pytest.raises(ValueError, match="shader does not compile"):
        studios("core").run(draw_with_broken_shader, Blocks())


def flatten_and_shoot(stage, mesh):
    stage.show(mesh, (16, 0, 0))
    stage.frame.root.set_pos_hpr_scale((3, 4, 5), (90, 0, 0), (0.5, 0.5, 0.5))
    before = stage.look((24, 7, 30), (24, 8, 0))
    stage.base.render.flatten_strong()
    return before, stage.look((24, 7, 30), (24, 8, 0))


def test_a_moved_world_is_drawn_where_its_frame_says_and_survives_flattening(studio, blocks, floor):
    before, after = studio.run(flatten_and_shoot, blocks, floor, sky=True)
    assert centre(before).min() > 230
    assert (before == after).all()


def tinted(stage, mesh):
    stage.show(mesh)
    stage.frame.root.set_color_scale(0, 1, 0, 1)
    return centre(stage.look(*ABOVE))


def test_the_roots_colour_scale_tints_the_world(studio, blocks, floor):
    assert studio.run(tinted, blocks, floor) == pytest.approx([0, 250, 0], abs=10)


def checkerboard_pixels(stage, mesh):
    stage.show(mesh)
    return stage.look((39.5, 45, 39.5), (39.5, 0, 39.5))


def test_a_mesh_too_large_for_16_bit_indices_is_drawn_to_its_last_quad(studio, blocks):
    voxels = np.zeros((42, 42, 42), np.uint16)
    voxels[1:20, 1:-1, 1:-1] = np.indices((19, 40, 40)).sum(axis=0) % 2 * blocks["white"]
    voxels[40, 40, 40] = blocks.add("green", color=(0, 1, 0), shape="cube")
    mesh = mesh_voxels(voxels, blocks)
    assert mesh.vertex_count > 2**16
    red, green, _ = centre(studio.run(checkerboard_pixels, blocks, mesh))
    assert red < 5 < 100 < green


def before_and_after_rebase(stage, mesh):
    stage.show(mesh)
    before = stage.look(*ABOVE)
    stage.frame.rebase((1000, -77, 13))
    return before, stage.look(*ABOVE)


def test_variation_mottles_a_field_and_stays_put_when_the_origin_moves(shader_studio, blocks, floor):
    blocks.add("meadow", color=(0.5, 0.5, 0.5), variation=1)
    before, after = shader_studio.run(
        before_and_after_rebase, blocks, mesh_of(blocks, (s_[:, :, 0], "meadow"))
    )
    assert before[:, 20:140, 1].std() > 2
    assert np.abs(before - after).max() <= 2
    assert shader_studio.shoot(blocks, floor, *ABOVE)[:, 20:140, 1].std() < 1
