"""Pixels of smooth ground. What needs a process or shaders of its own is a slow test."""

import itertools
import pickle
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from panda3d.core import Plane, PlaneNode, Shader

from tests.rendering.test_cameras import cover_window
from tests.rendering.test_other_engines import garden, with_simplepbr
from tests.support.graphics import pixels
from tests.support.studio import Studio, centre, is_magenta, run_on
from voxelecs import Animation, Blocks, Flat, RandomTexture, VoxelWorld, block_icon, mesh_voxels
from voxelecs.meshing.joining import join_meshes
from voxelecs.rendering.smooth.buffers import geom_of, move_to_geoms

RED, GREEN, BLUE = np.eye(3)
ABOVE = (8, 7.9, 16), (8, 8, 0)


@pytest.fixture(scope="module")
def studios():
    started = {}
    yield lambda driver: (started.get(driver) or started.setdefault(driver, Studio(driver))).require()
    for each in started.values():
        each.close()


def on(*ways):
    """Runs a test without shaders and, as slow tests, in some more ways. Compiling shaders takes the time."""
    slow = [pytest.param(way, marks=pytest.mark.slow) for way in ways]
    return pytest.mark.parametrize("run", ["no shaders", *slow], indirect=True)


on_every_driver = pytest.mark.parametrize(
    "run",
    [
        "shaders",
        "no shaders",
        *(pytest.param(way, marks=pytest.mark.slow) for way in ("core", "gl21", "software")),
    ],
    indirect=True,
)


@pytest.fixture
def run(request, studios):
    if "shaders" in request.param:
        return partial(run_on, request.getfixturevalue("gl_base"), shaders=request.param == "shaders")
    return studios(request.param).run


@pytest.fixture
def shaded(gl_base):
    return partial(run_on, gl_base)


def plain(color):
    return np.tile(np.asarray(color, float), (2, 2, 1))


@pytest.fixture
def blocks():
    blocks = Blocks()
    blocks.add("cube", color=(0.5, 0.5, 0.5))
    blocks.add("white", color=(1, 1, 1), smooth=True)
    blocks.add("flag", texture=(plain(RED), plain(GREEN), plain(BLUE)), smooth=True)
    for name, color in zip(("red", "green", "blue"), (RED, GREEN, BLUE), strict=True):
        blocks.add(name, color=tuple(color), smooth=True)
    return blocks


def ground(blocks, depth, block, corner=(0, 0, 0), size=16, step=1):
    """The mesh of a chunk. `depth` and `block` are functions of the voxels' centres, or `block` is a name."""
    x, y, z = (np.indices((size + 2,) * 3) - 0.5) * step + np.reshape(corner, (3, 1, 1, 1))
    depths = depth(x, y, z)
    ids = np.where(depths > 0, blocks[block] if isinstance(block, str) else block(x, y, z), 0)
    return mesh_voxels(ids, blocks, density=np.clip(depths / (2 * step), -1, 1))


def level(x, y, z):
    return 4.0 - z


def ball(x, y, z):
    return 6 - np.sqrt((x - 8) ** 2 + (y - 8) ** 2 + (z - 8) ** 2)


def shoot(stage, mesh, *views):
    stage.show(mesh)
    return [stage.look(*view) for view in views]


def differing(first, second):
    return (np.abs(first - second).max(axis=2) > 12).mean()


def count_pinholes(stage, meshes, start, count):
    for corner, mesh in meshes.items():
        stage.show(mesh, tuple(np.add(corner, start).tolist()))
    rng = np.random.default_rng(5)
    eyes = rng.uniform(11, 21, (count, 3)) + start
    return sum(int(is_magenta(stage.look(eye, eye + rng.normal(size=3))).sum()) for eye in eyes)


def sealed_cave(blocks):
    def depth(x, y, z):
        bumps = np.sin(0.9 * x) * np.cos(0.7 * y + z / 2)
        return np.sqrt((x - 16) ** 2 + (y - 16) ** 2 + (z - 16) ** 2) - 12.5 + bumps

    def block(x, y, z):
        is_cube = ((x // 3 + 2 * (y // 2) + 3 * (z // 3)) % 7 == 0) | (z < 7)
        return np.where(is_cube, blocks["cube"], np.where(x + y > 30, blocks["white"], blocks["green"]))

    return {corner: ground(blocks, depth, block, corner) for corner in itertools.product((0, 16), repeat=3)}


@on_every_driver
def test_a_sealed_cave_with_cubes_in_its_walls_has_no_pinholes(run, blocks, request):
    # The software renderer rounds corners to whole pixels, so away from the origin even cubes have cracks.
    start = (0, 0, 0) if "software" in request.node.name else (3952, -3984, 112)
    assert run(count_pinholes, blocks, sealed_cave(blocks), start, 40) == 0


@on_every_driver
def test_flat_ground_shows_the_top_a_cliff_the_side_and_a_ceiling_the_bottom(run, blocks):
    views = [(eye, (8, 8, 8)) for eye in ((8, 3, 24), (24, 8, 13), (8, -9, 3), (8, 3, -8))]
    pictures = run(shoot, blocks, ground(blocks, ball, "flag"), *views)
    for picture, channel in zip(pictures, (0, 1, 1, 2), strict=True):
        assert centre(picture)[channel] > 100
        assert np.delete(centre(picture), channel).max() < 10


def three_blocks(blocks):
    def block(x, y, z):
        return np.where(x < 8, blocks["red"], np.where(y < 8, blocks["green"], blocks["blue"]))

    return ground(blocks, level, block)


@on("shaders", "software")
def test_each_block_has_its_own_colour_and_their_borders_are_not_dark(run, blocks):
    (picture,) = run(shoot, blocks, three_blocks(blocks), ABOVE)
    assert [picture[at].argmax() for at in ((60, 50), (90, 110), (30, 110))] == [0, 1, 2]
    assert picture[20:100, 40:120].sum(axis=2).min() > 200


def test_with_shaders_a_border_is_crisp_and_ragged(shaded, blocks):
    (picture,) = shaded(shoot, blocks, three_blocks(blocks), ((8, 3.9, 8), (8, 4, 0)))
    is_mixed = picture[..., :2].min(axis=2) > 60
    assert 0 < is_mixed.sum(axis=1).mean() < 8  # a triangle is 26 pixels wide
    assert (picture[..., 0] > picture[..., 1]).sum(axis=1).std() > 1


def by_day_and_night(stage, meshes):
    colors = []
    for mesh, time in itertools.product(meshes, (0.5, 0.0)):
        node, stage.scene.sky.time_of_day = stage.show(mesh), time
        colors.append(centre(stage.look(*ABOVE)))
        stage.scene.hide(node)
    return np.reshape(colors, (-1, 2, 3))


@on("shaders", "software")
def test_level_ground_is_lit_like_cubes_and_only_a_lamp_shines_at_night(run, blocks):
    blocks.add("white_cube", color=(1, 1, 1))
    blocks.add("lava", color=(1, 1, 1), light=(15, 15, 15), smooth=True)
    meshes = [ground(blocks, level, name) for name in ("white", "white_cube", "lava")]
    smooth, cubes, lamp = run(by_day_and_night, blocks, meshes)
    assert np.abs(smooth - cubes).max() < 4
    assert smooth[1].max() < 0.5 * smooth[0].min()
    assert lamp.min() > 240


@pytest.fixture
def speckled(blocks):
    pictures = np.random.default_rng(1).random((3, 8, 8, 3)).repeat(4, axis=1).repeat(4, axis=2)
    blocks.add("speckled", texture=pictures[0], variation=1.0, smooth=True)
    blocks.add("random", texture=RandomTexture(list(pictures)), smooth=True)
    return blocks


def placed(stage, parts, origin=(0, 0, 0), shift=0):
    stage.frame.rebase(origin)
    for mesh, (x, y, z), step in parts:
        stage.show(mesh, (x + shift, y, z), step)
    return stage.look((shift + 16.2, 15.1, 14), (shift + 16, 16, 0))


@pytest.mark.parametrize("block", ["speckled", "random"])
@pytest.mark.slow
def test_the_picture_is_the_same_in_any_chunks_at_any_step_and_far_from_the_origin(shaded, speckled, block):
    corners = [(x, y, 0) for x in (0, 16) for y in (0, 16)]
    chunks = [(ground(speckled, level, block, corner), corner, 1) for corner in corners]
    merged = join_meshes([chunk[:2] for chunk in chunks], speckled.tables.color)
    expected = shaded(placed, speckled, chunks)
    assert expected.std(axis=(0, 1)).min() > 20
    for arguments in (
        ([(merged, (0, 0, 0), 1)],),
        ([(ground(speckled, level, block, step=2), (0, 0, 0), 2)],),
        (chunks, (2**30 - 4096 + 37, -101, 9), 2**30 - 4096),
    ):
        assert differing(shaded(placed, speckled, *arguments), expected) < 0.002


def test_without_shaders_each_repeat_of_a_picture_shows_one_variant(gl_base, blocks):
    pictures = [np.ones((32, 32, 3)), np.ones((32, 32, 3))]
    pictures[1][8:24, 8:24] = 0
    blocks.add("spotted", texture=RandomTexture(pictures), smooth=True)
    (picture,) = run_on(gl_base, shoot, blocks, ground(blocks, level, "spotted"), ABOVE, shaders=False)
    scale = 60 / (12 * np.tan(np.radians(30)))  # pixels in a voxel
    middles = np.arange(-5, 6, 2) * scale
    quarters = [
        picture[np.ix_(np.int_(60 + middles + i), np.int_(80 + middles + j))][..., 1] < 40
        for i, j in itertools.product((-2, 2), repeat=2)
    ]
    assert 8 < quarters[0].sum() < 28
    assert all(np.array_equal(each, quarters[0]) for each in quarters)


def playing(stage, mesh):
    stage.show(mesh)
    stage.scene.sky.time_of_day = 0.0
    stage.scene.update(0.25)
    first = stage.look(*ABOVE)
    stage.scene.update(0.5)
    return first, stage.look(*ABOVE)


@on("gl21", "software")
def test_an_animation_plays_and_a_mask_glows(run, blocks):
    frames, mask = Animation([plain(RED), plain(GREEN)], fps=2), np.indices((64, 64))[0] < 32
    blocks.add("embers", texture=frames, glow=mask, smooth=True)
    for channel, picture in enumerate(run(playing, blocks, ground(blocks, level, "embers"))):
        middle = picture[25:95, 45:115]
        assert 0.4 < (middle[..., channel] > 200).mean() < 0.6
        assert middle[..., 1 - channel].max() < 10


def added_and_redefined(stage):
    stage.look(*ABOVE)
    stage.blocks.add("late", texture=plain(RED), smooth=True)
    stage.show(ground(stage.blocks, level, "late"))
    first = centre(stage.look(*ABOVE))
    stage.blocks.redefine("late", texture=plain(BLUE))
    return first.argmax(), centre(stage.look(*ABOVE)).argmax(), stage.scene.rebuilds


@pytest.mark.slow
def test_the_first_smooth_block_can_be_added_and_redefined_with_no_upload(shaded):
    assert shaded(added_and_redefined, Blocks(), shadows=True, shadow_size=256) == (0, 2, 0)


def in_the_morning(stage, mesh):
    stage.scene.sky.time_of_day = 0.37
    stage.show(mesh)
    stage.look((16, 15.9, 40), (16, 16, 0))
    return stage.look((16, 15.9, 40), (16, 16, 0))


@pytest.mark.slow
def test_ground_casts_a_shadow_and_does_not_shade_its_sunny_side(shaded, blocks):
    mesh = ground(
        blocks, lambda x, y, z: np.maximum(level(x, y, z), ball(x - 12, y - 8, z)), "white", size=32
    )
    lit = shaded(in_the_morning, blocks, mesh)
    darker = (lit - shaded(in_the_morning, blocks, mesh, shadows=True, shadow_size=1024)).max(axis=2) > 8
    assert darker[:, :80].sum() > 200
    assert not darker[:, 92:].any()


def on_a_planet(stage, mesh):
    stage.show(mesh, (512, 0, 0))
    stage.scene.sky.time_of_day = 0.3
    return [centre(stage.look(eye, (520, 8, 8))).argmax() for eye in ((540, 8, 8), (520, 7, 28), (500, 8, 8))]


@on("shaders")
def test_on_a_planet_the_top_faces_away_from_the_centre(run, blocks):
    assert run(on_a_planet, blocks, ground(blocks, ball, "flag"), planet_radius=500) == [0, 1, 2]


def clipped(stage, mesh):
    node = stage.show(mesh)
    plane = stage.base.render.attach_new_node(PlaneNode("cut", Plane((1, 0, 0), (8.3, 0, 0))))
    stage.frame.root.set_clip_plane(plane)
    stage.look(*ABOVE)
    if stage.scene.rebuilds:
        stage.scene.hide(node)
        stage.show(mesh)
    return stage.look(*ABOVE)


@on("shaders", "core", "software")
def test_a_clip_plane_cuts_the_ground(run, blocks):
    gone = is_magenta(run(clipped, blocks, ground(blocks, level, "white")))[20:100]
    assert gone[:, :81].all()
    assert not gone[:, 84:130].any()


def under_a_plane(stage, mesh, height):
    plane = stage.base.render.attach_new_node(PlaneNode("cut", Plane((0, 0, -1), (0, 0, height))))
    stage.frame.root.set_clip_plane(plane)
    stage.look(*ABOVE)
    return is_magenta(centre(shoot(stage, mesh, ABOVE)[0]))


@pytest.mark.slow
def test_the_software_renderer_keeps_or_drops_ground_that_a_plane_does_not_cross(studios, blocks):
    mesh = ground(blocks, level, "white")
    assert [studios("software").run(under_a_plane, blocks, mesh, z) for z in (9, 1)] == [False, True]


def tumbled(stage, mesh):
    piece = stage.scene.moving.add(mesh, (0, 0, 0))
    piece.reparent_to(stage.frame.space)
    piece.set_pos_hpr((100.3, 0, 0), (0, 0, 90))  # its top now faces +x
    return centre(stage.look((130, 8, -8), (108, 8, -8)))


@on("shaders")
def test_a_moving_piece_keeps_its_top_as_it_turns(run, blocks):
    assert run(tumbled, blocks, ground(blocks, ball, "flag")).argmax() == 0


VERTEX = """#version 120
uniform mat4 p3d_ModelViewProjectionMatrix;
attribute vec4 voxel_position;
void main() { gl_Position = p3d_ModelViewProjectionMatrix * vec4(voxel_position.xyz / 256.0, 1.0); }"""
FRAGMENT = "#version 120\nvoid main() { gl_FragColor = vec4(0.0, 0.0, 1.0, 1.0); }"


def with_own_shader(stage, mesh, on_root):
    shader = Shader.make(Shader.SL_GLSL, VERTEX, FRAGMENT)
    if on_root:
        stage.frame.root.set_shader(shader, 100)
    else:
        stage.restart(shader=shader, shadows=True, shadow_size=256)
    return shoot(stage, mesh, ABOVE)[0]


@pytest.mark.parametrize("on_root", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_games_shader_draws_the_cubes_and_not_the_ground(shaded, blocks, on_root):
    mesh = ground(blocks, level, lambda x, y, z: np.where(x < 8, blocks["cube"], blocks["red"]))
    picture = shaded(with_own_shader, blocks, mesh, on_root)
    assert (picture[30:90, 40:76] == (0, 0, 255)).all()
    assert (picture[30:90, 84:120, 0] > 200).all()
    assert (picture[30:90, 84:120, 2] < 10).all()


@pytest.mark.slow
def test_a_y_up_left_handed_game_gets_the_same_picture(studios, speckled):
    mesh = ground(speckled, lambda x, y, z: np.maximum(-z + 1, ball(x, y, z + 8)), "speckled")
    with closing(Studio("core", "coordinate-system y-up-left")) as y_up:
        expected, found = (
            studio.run(garden, speckled, mesh, shadows=True, shadow_size=512, shadow_distance=20)
            for studio in (studios("core"), y_up.require())
        )
    assert (~is_magenta(expected)).mean() > 0.2
    assert differing(expected, found) < 0.01


@pytest.mark.slow
def test_simplepbr_gets_linear_colour_and_the_grounds_shadow(blocks):
    pytest.importorskip("simplepbr")
    blocks.add("grey", color=(0.3, 0.3, 0.3), smooth=True)
    roof = ground(blocks, lambda x, y, z: np.minimum(1 - abs(z - 5), ball(x, y, z) - 1), "grey")
    with closing(Studio("gl21")) as studio:
        plain, tone_mapped, shaded, sunny = studio.require().run(with_simplepbr, blocks, roof)
    assert tone_mapped == pytest.approx(plain, abs=12)
    assert shaded.max() < 30
    assert sunny.min() > 120


def under_water(stage):
    """The picture from a pool by the main camera, and then by a second one while the main one is dry."""
    base, pictures = stage.base, []
    stage.scene.close()
    with VoxelWorld(Flat(0, "smooth_sand"), chunk_size=16, view_distance=16) as world:
        world[-8:8, -8:8, 0:5] = "water"
        world.attach(base)
        for height in (2, 9):
            base.camera.set_pos_hpr((0.5, -6, height), (0, 0, 0))
            if pictures:
                world.add_viewer(cover_window(base, (0.5, -6, 2))[0])
            base.task_mgr.step()
            world.settle()
            base.task_mgr.step()
            pictures.append(pixels(base).astype(int)[90:])
    return pictures


@pytest.mark.slow
def test_a_second_camera_sees_the_ground_through_its_own_water(shaded, blocks):
    alone, second = shaded(under_water, blocks)
    assert alone[..., 2].mean() > alone[..., 0].mean()
    assert differing(alone, second) < 0.01


def test_a_mesh_shares_its_memory_with_its_geom_and_reads_the_same(blocks):
    mesh = ground(blocks, ball, "white").smooth
    vertices, indices = mesh.vertices.tobytes(), mesh.indices.copy()
    move_to_geoms([mesh])
    geom = geom_of(mesh)
    assert np.shares_memory(np.frombuffer(geom.get_vertex_data().get_array(0), np.uint8), mesh.vertices)
    assert list(geom.get_primitive(0).get_vertex_list()) == indices.ravel().tolist()
    geom.modify_vertex_data().set_num_rows(1)
    geom.modify_primitive(0).clear_vertices()
    del geom
    for each in (mesh, pickle.loads(pickle.dumps(mesh))):
        assert each.vertices.tobytes() == vertices
        assert np.array_equal(each.indices, indices)
        assert not each.vertices.flags.writeable


def test_an_icon_is_a_rounded_lump_with_its_top_and_its_sides(blocks):
    lump, cube = block_icon("flag", blocks), block_icon("cube", blocks)
    assert lump[12, 32, :3].argmax() == 0
    assert lump[44, 20, :3].argmax() == 1
    assert lump[16:48, 16:48, 3].min() == 255
    assert (lump[..., 3] != cube[..., 3]).mean() > 0.05
