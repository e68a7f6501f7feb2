"""Animations, random variants and glow masks, from their sources to the texture table."""

import itertools

import numpy as np
import pytest
from PIL import Image

from voxelecs.blocks.face_texture import UNTEXTURED_FACE, Animation, RandomTexture, read_faces, with_glow
from voxelecs.blocks.registry import Blocks

COLORS = [(255, 0, 0, 255), (0, 255, 0, 255), (0, 0, 255, 255)]
FRAMES = [np.full((2, 2, 4), color, np.uint8) for color in COLORS]


def colors_of(pictures):
    return [tuple(image[0, 0].tolist()) for image in pictures.images]


def save_animated(path, **options):
    first, *rest = map(Image.fromarray, FRAMES)
    first.save(path, save_all=True, append_images=rest, lossless=True, **options)
    return path


def test_a_strip_a_file_of_one_and_a_list_give_the_same_animation(tmp_path):
    Image.fromarray(np.vstack(FRAMES)).save(tmp_path / "strip.png")
    listed = Animation(FRAMES, fps=4)
    assert (colors_of(listed), listed.durations) == (COLORS, (0.25,) * 3)
    assert Animation(np.vstack(FRAMES), 4) == Animation(tmp_path / "strip.png", 4) == listed
    assert Animation(FRAMES) != listed
    assert colors_of(Animation(np.vstack(FRAMES), frames=6)) == [color for color in COLORS for _ in range(2)]


def test_a_strip_may_be_higher_than_a_texture():
    assert len(Animation(np.zeros((8192, 32), np.uint8)).images) == 256


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animated_file_keeps_its_frame_times_and_as_a_plain_path_is_its_first_frame(tmp_path, suffix):
    path = save_animated(tmp_path / f"fire.{suffix}", duration=[50, 400, 10])
    animation = Animation(path)
    assert (colors_of(animation), animation.durations) == (COLORS, (0.05, 0.4, 0.1))
    assert Animation(path, fps=2).durations == (0.5,) * 3
    with Image.open(path) as image:
        assert (Animation(image), image.tell()) == (animation, 0)
    assert colors_of(read_faces(path, None, "fire")[0].pictures) == COLORS[:1]


def test_the_picture_that_an_apng_has_for_other_viewers_is_no_frame(tmp_path):
    assert colors_of(Animation(save_animated(tmp_path / "fire.png", default_image=True))) == COLORS[1:]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Animation(np.zeros((5, 2))), ValueError, "2 pixels wide and 5 high"),
        (lambda: Animation(np.zeros((6, 2)), frames=4), ValueError, "4 frames"),
        (lambda: Animation(np.zeros((257, 1))), ValueError, "256"),
        (lambda: Animation(FRAMES, frames=3), ValueError, "strip"),
        (lambda: Animation(FRAMES, fps=0), ValueError, "fps"),
        (lambda: Animation([]), ValueError, "not 0"),
        (lambda: Animation("missing.gif"), ValueError, "missing.gif"),
        (lambda: RandomTexture(FRAMES[0]), TypeError, "list"),
        (lambda: RandomTexture([Animation(FRAMES)]), TypeError, "not Animation"),
        (lambda: read_faces(None, {"front": FRAMES[0]}, "oven"), ValueError, "glow of block 'oven'.*front"),
        (lambda: read_faces(None, 3, "oven"), TypeError, "glow of block 'oven'"),
    ],
)
def test_a_bad_source_is_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_a_damaged_gif_is_named(tmp_path):
    path = save_animated(tmp_path / "cut.gif")
    path.write_bytes(path.read_bytes()[:-14])
    with pytest.raises(ValueError, match=r"cut\.gif"):
        Animation(path)


def test_a_mask_is_brightness_times_alpha_and_may_leave_faces_out():
    mask = np.array([[(0, 200, 0, 255), (255, 255, 255, 51), (0, 0, 0, 255)]], np.uint8)
    faces = read_faces(FRAMES[0], {"-y": mask}, "oven")
    assert [face.glow is not None for face in faces] == [face == 3 for face in range(6)]
    assert faces[3].glow.images[0][0, :, 0].tolist() == [200, 51, 0]
    assert read_faces(faces, None, "copy") == faces
    assert with_glow(faces, None, "cold") == read_faces(FRAMES[0], None, "cold") != faces
    assert read_faces(None, None, "plain") == [UNTEXTURED_FACE] * 6


@pytest.mark.parametrize("change", list(itertools.product([False, True], repeat=3)))
def test_a_transform_reaches_every_frame_and_the_mask(change):
    images = list(np.random.default_rng(0).integers(0, 256, (2, 2, 3, 4), np.uint8))
    face = read_faces(Animation(images), RandomTexture(images), "marked")[0]
    changed = face.transformed(*change)
    for before, after in ((face.pictures, changed.pictures), (face.glow, changed.glow)):
        assert before.durations == after.durations
        for image, found in zip(before.images, after.images, strict=True):
            expected = image.transpose(1, 0, 2) if change[0] else image
            expected = np.fliplr(expected) if change[1] else expected
            assert np.array_equal(found, np.flipud(expected) if change[2] else expected)


def test_the_table_shares_pictures_and_judges_a_face_by_all_of_them():
    blocks, clear = Blocks(), np.zeros((2, 2, 4), np.uint8)
    blink = blocks.add("blink", texture=Animation([FRAMES[0], FRAMES[2], clear]), kind="foliage")
    blocks.add("mixed", texture=RandomTexture([FRAMES[2], FRAMES[0]]))
    assert len(blocks.textures.images) == 4
    assert blocks.textures.is_cut_out(blink)
    assert blocks.tables.color[blink, 0, :3].tolist() == [128, 0, 128]
    assert np.array_equal(blocks.image(blink), FRAMES[0])
