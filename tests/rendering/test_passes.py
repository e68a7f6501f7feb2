"""Pixels of each pass, under each driver."""

import numpy as np
import pytest
from numpy import s_

from tests.support.studio import centre, is_magenta, mesh_of
from voxelecs.blocks.registry import Blocks
from voxelecs.meshing.vertex import FACE_NORMALS

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
QUADRANTS = np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8).repeat(4, axis=0).repeat(4, axis=1)
LEFT_HALF = np.array([[(*GREEN, 255), (0, 0, 0, 0)]], np.uint8).repeat(8, axis=1)
FRONT = (8.5, 6.5, 8.5), (8.5, 8.5, 8.5)  # voxel (8, 8, 8) from -y, about 70 pixels wide


def hue(color):
    """Which channels are on, whatever the light."""
    return tuple(255 * int(channel > 0.5 * max(color)) for channel in color)


def look_at_faces(stage, mesh, middle, distance):
    stage.show(mesh)
    ups = [(0, 0, 1)] * 4 + [(0, 1, 0), (0, -1, 0)]
    eyes = [np.add(middle, np.multiply(normal, distance)) for normal in FACE_NORMALS]
    return [stage.look(eye, middle, up) for eye, up in zip(eyes, ups, strict=True)]


def test_an_opaque_block_hides_what_is_behind_it(studio):
    blocks = Blocks()
    blocks.add("near", color=(0, 1, 0, 0.1))
    blocks.add("far", color=(1, 0, 0))
    picture = studio.shoot(blocks, mesh_of(blocks, (s_[8, 8, 8], "near"), (s_[:, 12, :], "far")), *FRONT)
    assert centre(picture)[1] > 140
    assert centre(picture)[[0, 2]].max() < 3
    assert hue(picture[5, 5]) == RED


def test_foliage_is_cut_out_and_seen_from_behind(studio):
    blocks = Blocks()
    blocks.add("leaf", kind="foliage", texture={"all": np.zeros((1, 1, 4)), "-y": LEFT_HALF})
    _, _, behind, front, _, _ = studio.run(
        look_at_faces, blocks, mesh_of(blocks, (s_[8, 8, 8], "leaf")), (8.5,) * 3, 2
    )
    assert hue(front[60, 65]) == hue(behind[60, 90]) == GREEN
    assert is_magenta(front)[60, 95]
    assert is_magenta(behind)[60, 70]


def test_glass_blends_once_however_thick_it_is(studio):
    blocks = Blocks()
    blocks.add("glass", kind="transparent", color=(0, 1, 0, 0.5))
    thin, thick = (
        studio.shoot(blocks, mesh_of(blocks, (s_[8, 8:end, 8], "glass")), *FRONT)[60, 75] for end in (9, 13)
    )
    assert thin[[0, 2]] == pytest.approx(128, abs=4)
    assert thin[1] > 70
    assert thick == pytest.approx(thin, abs=2)


def test_a_liquids_surface_is_lowered_and_seen_from_both_sides(studio):
    blocks = Blocks()
    blocks.add("slime", kind="liquid", color=(0, 1, 0, 0.6), height=0.5)
    side = studio.shoot(blocks, mesh_of(blocks, (s_[8, 8, 8], "slime")), *FRONT)
    assert is_magenta(side)[45, 80]
    assert side[75, 80, 1] > 80
    pool = mesh_of(blocks, (s_[:, :, :8], "slime"))
    for height in (10, 5):
        seen = centre(studio.shoot(blocks, pool, (8, 7.5, height), (8, 8, 7.5)))
        assert seen[1] > 80
        assert 10 < seen[0] < 140


def test_a_window_stays_in_front_of_the_water_behind_it(studio):
    blocks = Blocks()
    blocks.add("glass", kind="transparent", color=(1, 0, 0, 0.9))
    blocks.add("slime", kind="liquid", color=(0, 1, 0, 0.9))
    mesh = mesh_of(blocks, (s_[8, 8, 8], "glass"), (s_[:, 11, :], "slime"))
    assert hue(centre(studio.shoot(blocks, mesh, *FRONT))) == RED


def test_stairs_and_their_turn_show_their_profiles(studio):
    blocks = Blocks()
    blocks.add("steps", shape="stairs", color=(0, 1, 0))
    for name, empty, full in (("steps@90", 100, 60), ("steps@270", 60, 100)):
        background = is_magenta(studio.shoot(blocks, mesh_of(blocks, (s_[8, 8, 8], name)), *FRONT))
        assert background[35, empty]
        assert not background[[35, 80, 80], [full, full, empty]].any()


def test_a_crossed_plant_stands_upright_from_every_side(studio):
    blocks = Blocks()
    blocks.add("plant", shape="cross", texture=np.rot90(LEFT_HALF))
    for picture in studio.run(look_at_faces, blocks, mesh_of(blocks, (s_[8, 8, 8], "plant")), (8.5,) * 3, 2)[
        :4
    ]:
        assert hue(picture[75, 70]) == hue(picture[75, 90]) == GREEN
        assert is_magenta(picture)[:58].all()


@pytest.mark.parametrize("kind", ["opaque", "model"])
def test_textures_are_upright_and_unmirrored_on_all_six_faces(studio, kind):
    blocks = Blocks()
    blocks.add("marked", texture=QUADRANTS, kind=kind)
    for picture in studio.run(look_at_faces, blocks, mesh_of(blocks, (s_[8, 8, 8], "marked")), (8.5,) * 3, 2):
        assert [hue(picture[row, column]) for row in (43, 77) for column in (63, 97)] == [
            RED,
            GREEN,
            BLUE,
            WHITE,
        ]


def test_each_face_takes_its_own_texture_whatever_its_size(studio):
    colors = [RED, GREEN, BLUE, (255, 255, 0), (0, 255, 255), WHITE]
    sizes = [(1, 1), (16, 16), (3, 5), (64, 32), (24, 24), (600, 2)]
    blocks = Blocks()
    blocks.add("die", texture=[np.full((*size, 3), color) for size, color in zip(sizes, colors, strict=True)])
    pictures = studio.run(look_at_faces, blocks, mesh_of(blocks, (s_[8, 8, 8], "die")), (8.5,) * 3, 2)
    assert [hue(centre(picture)) for picture in pictures] == colors


def test_a_texture_repeats_for_each_voxel_of_a_merged_quad(studio):
    blocks = Blocks()
    blocks.add("marked", texture=QUADRANTS)
    mesh = mesh_of(blocks, (s_[6:10, 8, 8], "marked"))
    assert mesh.quad_count == 6
    row = studio.shoot(blocks, mesh, (8, 4, 8.5), (8, 8, 8.5))[54]
    assert [hue(row[round(80 + 26 * (half - 3.5) / 2)]) for half in range(8)] == [RED, GREEN] * 4


def test_a_textures_opposite_edge_does_not_bleed_in(shader_studio):
    blocks = Blocks()
    blocks.add("turf", texture=np.array([[GREEN], [RED]], np.uint8))
    mesh = mesh_of(blocks, (s_[8, 8, 8], "turf"))
    for distance in np.linspace(1.5, 2.5, 7):
        picture = shader_studio.shoot(blocks, mesh, (8.5, 8 - distance, 8.5), (8.5, 8.5, 8.5))
        top = picture[:55][~is_magenta(picture[:55])]
        assert len(top) > 100
        assert top[:, 0].max() < 4


def test_a_distant_texture_is_its_mean_and_does_not_shimmer(shader_studio):
    blocks = Blocks()
    blocks.add("checks", texture=np.indices((16, 16)).sum(axis=0) % 2 * 255)
    picture = shader_studio.shoot(blocks, mesh_of(blocks, (s_[:, 8, :], "checks")), (8, -23.3, 8), (8, 8, 8))
    assert picture[45:75, 65:95, 1].std() < 2


def add_blocks_then_shoot(stage, mesh, count):
    for index in range(len(stage.blocks), count):
        stage.blocks.add(f"shade {index}", texture=np.array([[(index % 256, 255, index // 256)]], np.uint8))
    stage.show(mesh)
    return stage.look(*FRONT)


def test_a_texture_added_while_drawing_is_shown_even_past_the_layer_limit(studios):
    """Mesa holds 2,048 layers."""
    planned = Blocks()
    for index in range(1, 2100):
        planned.placeholder(str(index))
    for name in ("300", "2099"):
        picture = studios("core").run(
            add_blocks_then_shoot, Blocks(), mesh_of(planned, (s_[8, 8, 8], name)), 2100
        )
        assert hue(centre(picture)) == GREEN


def fill_registry_then_shoot(stage, mesh):
    for index in range(1, 65535):
        stage.blocks.placeholder(str(index))
    stage.blocks.add("last", color=(0, 1, 0))
    stage.show(mesh)
    return stage.look(*FRONT)


def test_the_last_of_65535_blocks_has_its_own_colour(studios):
    blocks = Blocks()
    blocks.add("any")
    mesh = mesh_of(blocks, (s_[8, 8, 8], "any"))
    mesh.vertices = mesh.vertices.copy()
    mesh.vertices["block"] = 65535
    assert hue(centre(studios("gl21").run(fill_registry_then_shoot, Blocks(), mesh))) == GREEN


def before_and_after(stage, mesh, eye, target):
    stage.show(mesh)
    before = stage.look(eye, target)
    stage.scene.update(1.3)
    return before, stage.look(eye, target)


@pytest.mark.parametrize(
    ("name", "moves"), [("leaves", True), ("fern", True), ("water", True), ("slab", False)]
)
def test_wind_and_waves_move_only_what_they_should(shader_studio, name, moves):
    blocks = Blocks.default()
    before, after = shader_studio.run(before_and_after, blocks, mesh_of(blocks, (s_[8, 8, 8], name)), *FRONT)
    assert (before != after).any() == moves
