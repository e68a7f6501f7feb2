import numpy as np
import pytest
from panda3d.core import (
    ATS_down,
    ATS_pad,
    ATS_up,
    Filename,
    Texture,
    VirtualFileMountRamdisk,
    VirtualFileSystem,
)
from PIL import Image

from tests.support.image_files import png_chunk, write_deep_png, write_tiff
from voxelecs.blocks.registry import Blocks

RGBA = np.array([[(255, 0, 0, 255), (0, 255, 0, 128)], [(0, 0, 255, 0), (40, 80, 120, 255)]], np.uint8)
GREY = np.array([[0, 64], [128, 255]], np.uint8)


def faces_of(texture):
    blocks = Blocks()
    block = blocks.add("thing", texture=texture)
    return [blocks.textures.images[index] for index in blocks.textures.face_images[block]]


def opaque(*channels):
    return np.dstack([*channels, np.full((2, 2), 255)])


def palette_image():
    image = Image.fromarray(np.array([[0, 1], [2, 3]], np.uint8))
    image.putpalette(RGBA.tobytes(), "RGBA")
    return image


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (Image.fromarray(RGBA), RGBA),
        (Image.fromarray(RGBA[..., :3]), opaque(RGBA[..., :3])),
        (palette_image(), RGBA),
        (Image.fromarray(GREY), opaque(GREY, GREY, GREY)),
        (Image.fromarray(np.dstack([GREY, GREY.T])), np.dstack([GREY, GREY, GREY, GREY.T])),
        (Image.fromarray(GREY.astype(np.uint16) * 257), opaque(GREY, GREY, GREY)),
        (Image.fromarray(GREY > 100), opaque(*[(GREY > 100) * 255] * 3)),
    ],
    ids=["rgba", "rgb", "palette", "grey", "grey and alpha", "16-bit grey", "1-bit"],
)
def test_a_png_reads_the_same_from_a_path_and_through_panda3d(tmp_path, image, expected):
    path = tmp_path / "thing.png"
    image.save(path)
    texture = Texture()
    assert texture.read(Filename.from_os_specific(str(path)))
    for source in (path, str(path), Filename.from_os_specific(str(path)), texture, image):
        assert (faces_of(source)[0] == expected).all(), source


def test_a_16_bit_colour_png_is_scaled_to_bytes(tmp_path):
    texture = Texture()
    texture.setup_2d_texture(2, 2, Texture.T_unsigned_short, Texture.F_rgba16)
    texture.set_ram_image(np.ascontiguousarray(RGBA[::-1, :, [2, 1, 0, 3]]).astype(np.uint16) * 257)
    texture.write(Filename.from_os_specific(str(tmp_path / "deep.png")))
    assert (tmp_path / "deep.png").read_bytes()[24] == 16
    assert (faces_of(tmp_path / "deep.png")[0] == RGBA).all()


@pytest.mark.parametrize("array", [RGBA, RGBA / 255, RGBA.astype(np.uint16) * 257, RGBA.astype(int)])
def test_an_array_may_hold_bytes_shorts_or_floats(array):
    assert (faces_of(array)[0] == RGBA).all()


def test_changing_an_array_later_does_not_change_the_block():
    array = RGBA.copy()
    faces = faces_of(array)
    array[:] = 0
    assert (faces[0] == RGBA).all()


def test_faces_are_given_as_three_six_or_by_name():
    a, b, c, d, e, f = (np.full((1, 1), value, np.uint8) for value in range(6))
    for texture, expected in [
        ((a, b, c), [1, 1, 1, 1, 0, 2]),
        ([a, b, c, d, e, f], [0, 1, 2, 3, 4, 5]),
        ({"-y": d, "top": b, "side": c, "all": a}, [2, 2, 2, 3, 1, 0]),
    ]:
        assert [image[0, 0, 0] for image in faces_of(texture)] == expected


def test_equal_pictures_share_a_layer_whatever_their_tint():
    blocks = Blocks()
    red = blocks.add("red", texture=np.full((2, 2), 0.5), color=(1, 0, 0))
    blocks.add("blue", texture=np.full((2, 2), 0.5), color=(0, 0, 1))
    assert len(blocks.textures.images) == 2
    assert blocks.tables.color[red, 0].tolist() == [128, 0, 0, 255]


def test_a_blocks_mean_colour_ignores_clear_pixels():
    blocks = Blocks()
    leaf = blocks.add(
        "leaf", kind="foliage", texture=np.array([[(0, 200, 0, 255), (255, 0, 0, 0)]], np.uint8)
    )
    assert blocks.tables.color[leaf, 0].tolist() == [0, 200, 0, 255]


@pytest.mark.parametrize("damage", ["missing", "text", "truncated", "folder"])
def test_an_unreadable_file_is_an_error_that_names_block_and_file(tmp_path, damage):
    path = tmp_path / "marble.png"
    if damage == "text":
        path.write_text("not a picture")
    elif damage == "folder":
        path.mkdir()
    elif damage == "truncated":
        Image.fromarray(np.random.default_rng(1).integers(0, 255, (64, 64), np.uint8)).save(path)
        path.write_bytes(path.read_bytes()[:900])
    blocks = Blocks()
    with pytest.raises(ValueError, match=r"'pillar'.*marble\.png"):
        blocks.add("pillar", texture=(RGBA, path, RGBA))
    assert (len(blocks), len(blocks.textures.images)) == (1, 1)


@pytest.mark.parametrize(
    "texture",
    [
        np.zeros(4),
        np.zeros((0, 4)),
        np.zeros((2, 2, 5)),
        np.full((2, 2), 255.0),
        np.full((2, 2), np.nan),
        (RGBA, RGBA),
        {"top": RGBA},
        {"all": RGBA, "front": RGBA},
        Texture("blank"),
    ],
)
def test_a_malformed_texture_is_refused(texture):
    with pytest.raises(ValueError, match="texture of block 'thing'"):
        faces_of(texture)


@pytest.mark.parametrize("dtype", [">u2", "<u2", ">f4", ">i4"])
def test_an_array_may_have_either_byte_order(dtype):
    array = RGBA * {"u": 256.9, "f": 1 / 255, "i": 1}[dtype[1]]
    assert (faces_of(array.astype(dtype))[0] == RGBA).all()


def test_a_masked_pixel_is_clear_whatever_lies_under_the_mask():
    pixels = faces_of(np.ma.masked_invalid([[0.2, np.nan]]))[0]
    assert (pixels[0, 0].tolist(), pixels[0, 1, 3]) == ([51, 51, 51, 255], 0)


def test_a_tiff_has_the_ranges_of_an_array(tmp_path):
    assert (faces_of(write_tiff(tmp_path / "a.tif", RGBA / 255, byteorder=">"))[0] == RGBA).all()
    with pytest.raises(ValueError, match=r"a\.tif of float32 must lie from 0 to 1, not from 400"):
        faces_of(write_tiff(tmp_path / "a.tif", np.full((2, 2), 400, np.float32)))


def test_a_file_that_is_too_large_is_refused_before_it_is_decoded(tmp_path):
    path = write_deep_png(tmp_path / "wide.png", np.zeros((1, 4097, 1)))
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(ValueError, match=r"wide\.png.*4097 x 1"):
        faces_of(path)


ODD = np.random.default_rng(2).integers(0, 256, (12, 24, 4), np.uint8)


def loaded_by_panda3d(path, scaling=ATS_down):
    texture = Texture()
    texture.set_auto_texture_scale(scaling)
    assert texture.read(path)
    assert (texture.get_x_size(), texture.get_y_size()) != (24, 12)
    return texture


@pytest.fixture
def odd_file(tmp_path):
    Image.fromarray(ODD).save(tmp_path / "odd.png")
    return Filename.from_os_specific(str(tmp_path / "odd.png"))


@pytest.mark.parametrize("scaling", [ATS_down, ATS_up, ATS_pad])
def test_a_texture_that_panda3d_fitted_to_a_power_of_two_has_its_files_pixels(odd_file, scaling):
    texture = loaded_by_panda3d(odd_file, scaling)
    before = bytes(texture.get_ram_image())
    assert np.array_equal(faces_of(texture)[0], ODD)
    assert bytes(texture.get_ram_image()) == before


def test_the_original_is_found_in_the_virtual_file_system_or_its_loss_is_an_error(odd_file):
    files, disk = VirtualFileSystem.get_global_ptr(), VirtualFileMountRamdisk()
    files.mount(disk, "/voxelecs-test", 0)
    try:
        files.copy_file(odd_file, "/voxelecs-test/odd.png")
        texture = loaded_by_panda3d("/voxelecs-test/odd.png")
        assert np.array_equal(faces_of(texture)[0], ODD)
    finally:
        files.unmount(disk)
    with pytest.raises(ValueError, match=r"rescaled.*odd\.png"):
        faces_of(texture)


def test_what_the_game_drew_on_a_rescaled_texture_is_kept(odd_file):
    texture = loaded_by_panda3d(odd_file)
    np.frombuffer(texture.modify_ram_image(), np.uint8)[:] = 77
    assert (faces_of(texture)[0] == 77).all()


def test_a_texture_of_half_floats_is_not_taken_for_shorts():
    texture = Texture()
    texture.setup_2d_texture(1, 1, Texture.T_half_float, Texture.F_luminance)
    texture.set_ram_image(np.float16(0.8).tobytes())
    assert faces_of(texture)[0].tolist() == [[[204, 204, 204, 255]]]


@pytest.mark.parametrize(("dtype", "unit"), [("f4", 1), ("i4", 257)])
def test_grey_may_have_the_range_that_pillow_gives_it(tmp_path, dtype, unit):
    grey = np.array([[0, 1, 128, 255]])
    image = Image.fromarray((grey * unit).astype(dtype))
    image.save(tmp_path / "a.tif")
    for source in (image, tmp_path / "a.tif"):
        assert np.array_equal(faces_of(source)[0][..., 0], grey)
    with pytest.raises(ValueError, match="from 0 to 1"):
        faces_of(Image.fromarray(np.full((2, 2), 1.1, "f4")))


def test_a_png_with_more_alphas_than_colours_keeps_its_clear_pixels(tmp_path):
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    image.putpalette([9, 9, 9, 7, 7, 7])
    image.save(path := tmp_path / "a.png", transparency=b"\0\xff")
    short, long = png_chunk(b"tRNS", b"\0\xff"), png_chunk(b"tRNS", b"\0" + b"\xff" * 255)
    assert short in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(short, long))
    assert faces_of(path)[0].tolist() == [[[9, 9, 9, 0], [7, 7, 7, 255]]]
