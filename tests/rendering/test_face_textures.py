"""Pictures of animations, glow masks, variants, flow and cut-outs, and of blocks that get new looks."""

import numpy as np
import pytest
from numpy import s_
from PIL import Image

from tests.support.graphics import pixels
from tests.support.studio import centre, is_magenta, mesh_of
from voxelecs import Flat
from voxelecs.blocks.face_texture import Animation, RandomTexture
from voxelecs.blocks.registry import Blocks
from voxelecs.rendering.playback import CYCLE, variants_at
from voxelecs.rendering.shaded.block_textures import BlockTextures

RED, GREEN, BLUE = range(3)
PLAIN = [np.full((2, 2, 3), color, np.uint8) for color in np.eye(3) * 255]
LEFT = np.array([[1.0, 0.0]])
FRONT = (8.5, 6.5, 8.5), (8.5, 8.5, 8.5)  # voxel (8, 8, 8) from -y, about 70 pixels wide


def at_times(stage, mesh, times, view=FRONT, time_of_day=0.5):
    stage.scene.sky.time_of_day, pictures = time_of_day, []
    stage.show(mesh)
    for step in np.diff([0, *times]).tolist():
        stage.scene.update(step)
        pictures.append(stage.look(*view))
    return pictures


@pytest.mark.parametrize("kind", ["opaque", "foliage", "transparent", "liquid", "model"])
def test_an_animation_plays_at_its_own_frame_times_and_through_the_end_of_the_cycle(studio, tmp_path, kind):
    first, *rest = map(Image.fromarray, PLAIN)
    first.save(tmp_path / "lights.gif", save_all=True, append_images=rest, duration=[100, 700, 200])
    blocks = Blocks()
    blocks.add("lights", texture=Animation(tmp_path / "lights.gif"), kind=kind)
    times = [0.05, 0.15, 0.75, 0.85, 1.05, CYCLE - 0.05, CYCLE + 0.05, 1000 * CYCLE + 0.5]
    pictures = studio.run(at_times, blocks, mesh_of(blocks, (s_[8, 8, 8], "lights")), times)
    assert [centre(picture).argmax() for picture in pictures] == [
        RED,
        GREEN,
        GREEN,
        BLUE,
        RED,
        BLUE,
        RED,
        GREEN,
    ]


def added_while_drawing(stage):
    """The frames are larger than the main array's layers, so they go to the second array."""
    stage.look(*FRONT)
    frames = [picture.repeat(32, axis=0).repeat(32, axis=1) for picture in PLAIN]
    stage.blocks.add("lights", texture=Animation(frames, fps=1))
    stage.scene.update(0.0)
    return at_times(stage, mesh_of(stage.blocks, (s_[8, 8, 8], "lights")), [0.5, 1.5, 2.5])


def test_the_first_animation_can_be_added_while_drawing(studio):
    pictures = studio.run(added_while_drawing, Blocks.default())
    assert [centre(picture).argmax() for picture in pictures] == [RED, GREEN, BLUE]


def test_an_animation_that_passes_the_layer_limit_has_no_frames_for_the_shader():
    blocks = Blocks()
    blocks.add("lights", texture=Animation(PLAIN), glow=LEFT)
    for limit, counts in ((3, [0, 0]), (4, [3, 0]), (5, [3, 1])):
        texture = BlockTextures(blocks, limit, 1).sequences.texture
        assert (
            np.frombuffer(texture.get_ram_image_as("R"), np.uint8).reshape(2, 2, -1)[1, :, 0].tolist()
            == counts
        )


def test_the_shadow_of_a_cut_out_animation_follows_its_frames(shader_studio):
    blocks = Blocks()
    blocks.add("floor", color="white")
    blocks.add("blind", texture=Animation([PLAIN[0], np.zeros((2, 2, 4))], fps=1), kind="foliage")
    mesh = mesh_of(blocks, (s_[:, :, 0], "floor"), (s_[:, :, 6], "blind"))
    view = (8, 9, 4), (8, 12, 1)
    _, shut, open_ = shader_studio.run(
        at_times, blocks, mesh, [0, 0.5, 1.5], view, shadows=True, shadow_size=256
    )
    assert centre(open_)[0] > centre(shut)[0] + 40


@pytest.mark.parametrize("options", [{}, {"kind": "model", "light": 15}])
def test_only_the_pixels_of_a_mask_glow_and_it_can_be_animated(run, options):
    blocks = Blocks()
    blocks.add("sign", color="yellow", glow={"-y": Animation([LEFT, 1 - LEFT], fps=1)}, **options)
    mesh = mesh_of(blocks, (s_[8, 8, 8], "sign"))
    mesh.vertices = mesh.vertices.copy()
    mesh.vertices["light"] = 0  # or the block's own light would fall on it
    first, second = run(at_times, blocks, mesh, [0.5, 1.5], FRONT, 0.0)
    assert min(*first[60, 62, :2], *second[60, 98, :2]) > 240
    assert max(first[60, 62, 2], *first[60, 98], *second[60, 62]) < 90
    (back,) = run(at_times, blocks, mesh, [0.5], ((8.5, 10.5, 8.5), FRONT[1]), 0.0)
    assert centre(back).max() < 90


def variants_seen(stage, mesh, corner, offset, origin):
    """The colours of the 8 x 8 voxels from `corner`, of a floor whose mesh begins `offset` before it."""
    stage.frame.rebase(origin)
    stage.show(mesh, tuple(np.subtract(corner, offset).tolist()))
    middle = np.add(corner, (4, 4, 1))
    picture = stage.look(np.add(middle, (0, 0, 4 / np.tan(np.pi / 6))), middle, up=(0, 1, 0))
    return picture[112::-15, 27:140:15].argmax(axis=2).T


@pytest.mark.parametrize("shape", [None, "cube"])
def test_a_voxel_shows_the_same_variant_wherever_its_chunk_and_the_origin_are(studio, shape):
    blocks, corner = Blocks(), (-100_020, 1020, 7)
    blocks.add("tiles", texture=RandomTexture(PLAIN), shape=shape)
    expected = variants_at(np.indices((8, 8, 1)).reshape(3, -1).T + corner, 3).reshape(8, 8)
    for offset, origin in (((0, 0, 0), (-100_000, 1000, 0)), ((5, 3, 9), (-99_123, 77, -300))):
        mesh = mesh_of(blocks, (s_[:, :, offset[2]], "tiles"))
        assert np.array_equal(studio.run(variants_seen, blocks, mesh, corner, offset, origin), expected)


@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_variants_are_equally_common_and_unrelated_to_their_neighbours(count):
    chosen = variants_at(np.indices((40, 40, 40)).reshape(3, -1).T - 20, count).reshape(40, 40, 40)
    assert np.bincount(chosen.ravel()) / chosen.size == pytest.approx(1 / count, rel=0.1)
    for step in [*np.eye(3, dtype=int), (1, 1, 0), (1, -1, 0)]:
        assert (chosen == np.roll(chosen, step, (0, 1, 2))).mean() == pytest.approx(1 / count, rel=0.1)


def test_a_liquids_texture_moves_with_its_velocity_and_never_jumps(shader_studio):
    blocks = Blocks()
    blocks.add("river", texture=np.random.default_rng(0).random((4, 4, 3)), kind="liquid", light=15)
    mesh = mesh_of(blocks, (s_[:, :, 0], "river"))
    mesh.vertices = mesh.vertices.copy()
    mesh.vertices["uv"] = np.array([40, -24], np.int8).view(np.uint8)
    view = (8, 7.999, 0.86 + 3 / np.tan(np.pi / 6)), (8, 8, 0)  # 20 pixels a voxel
    for start in (0.0, 1023.8):
        before, after = shader_studio.run(at_times, blocks, mesh, [start, start + 0.4], view)
        shifts = [(right, down) for right in range(-9, 10) for down in range(-9, 10)]
        errors = [np.abs(np.roll(before, shift, (1, 0)) - after)[20:-20, 20:-20].mean() for shift in shifts]
        assert shifts[np.argmin(errors)] == pytest.approx((5, 3), abs=1)


def test_a_glowing_liquid_does_not_reflect_the_sky(shader_studio):
    blues = []
    for light in (0, 15):
        blocks = Blocks()
        blocks.add("melt", color=(1, 0.3, 0, 1), kind="liquid", light=light)
        mesh = mesh_of(blocks, (s_[:, :, 0], "melt"))
        blues.append(centre(shader_studio.shoot(blocks, mesh, (8, 0, 2), (8, 9, 1), sky=True))[BLUE])
    assert blues[1] < 3 < 50 < blues[0]


def from_distances(stage, mesh, distances):
    """A wall of 16 x 16 faces, through a lens that makes it fill the picture or a part of it."""
    stage.show(mesh)
    middles = []
    for distance in distances:
        half = min(int(7 * 104 / distance), 55)
        picture = stage.look((8.1, -distance, 8.2), (8, 0, 8))
        middles.append(picture[60 - half : 60 + half, 80 - half : 80 + half])
    return middles


@pytest.mark.parametrize("coverage", [0.15, 0.4, 0.8])
def test_a_cut_out_covers_the_same_share_at_any_distance_and_has_no_dark_fringe(studio, coverage):
    image = np.zeros((16, 16, 4), np.uint8)
    image[..., 3] = 3
    image[np.random.default_rng(0).random((16, 16)) < coverage] = (0, 255, 0, 255)
    blocks = Blocks()
    blocks.add("net", texture={"all": np.zeros((1, 1, 4)), "-y": image}, kind="foliage")
    # The software renderer goes on to mipmaps of four texels and of one.
    distances, tolerance = ([3, 15, 27], 0.16) if studio.driver == "software" else ([3, 15, 27, 55], 0.1)
    near, *far = studio.run(from_distances, blocks, mesh_of(blocks, (s_[:, 0, :], "net")), distances)
    for picture in far:
        assert 1 - is_magenta(picture).mean() == pytest.approx(coverage, abs=tolerance)
        assert picture[~is_magenta(picture)][:, GREEN].min() > 0.9 * near[..., GREEN].max()


def test_a_model_whose_texture_is_evenly_translucent_gets_no_holes_from_afar(shader_studio):
    blocks = Blocks()
    blocks.add("frosted", texture=np.full((16, 16, 4), (0, 255, 0, 160)), kind="model")
    (far,) = shader_studio.run(from_distances, blocks, mesh_of(blocks, (s_[:, 0, :], "frosted")), [40])
    assert not is_magenta(far).any()


@pytest.mark.parametrize("shaders", [True, False])
def test_a_redefined_stock_block_shows_its_new_looks_near_and_in_far_tiles(make_world, base, shaders):
    world = make_world(Flat(0, "grass"), view_distance=32, far_distance=128)
    world.attach(base, sky=False, fog=False, shaders=shaders)
    base.camera.set_pos_hpr((0, 0, 20), (0, -25, 0))

    def near_and_far():
        for _ in range(3):
            base.task_mgr.step()
            world.settle()
        return pixels(base)[[115, 20], 80].argmax(axis=1).tolist()

    assert near_and_far() == [GREEN, GREEN]
    world.blocks.redefine("grass", texture=PLAIN[RED])
    assert near_and_far() == [RED, RED]
    world.blocks.redefine("grass", texture=Animation([PLAIN[BLUE], PLAIN[BLUE] // 2]), kind="transparent")
    assert near_and_far() == [BLUE, BLUE]
