import shutil
from pathlib import Path

import numpy as np
import pytest
from imagecodecs import jpeg2k_encode
from PIL import Image

from tests.support.image_files import height_sources, write_deep_png, write_tiff
from voxelecs.blocks.registry import Blocks
from voxelecs.errors import FormatError, StorageError
from voxelecs.generation.heightmap import Heightmap

BLOCKS = Blocks.default()


def test_columns_rise_to_their_samples_in_the_given_layers():
    samples = np.random.default_rng(0).integers(-5, 20, (9, 7))
    layers = [("snow", 2), ("sand", 1), ("clay", 3)]
    voxels = Heightmap(samples, layers=layers, sea_level=3).generate((0, 0, -16), (9, 7, 32), 0, BLOCKS)
    for (i, j), height in np.ndenumerate(samples):
        column = ["stone"] * (height + 10) + ["clay"] * 3 + ["sand"] + ["snow"] * 2 + ["water"] * (3 - height)
        assert [BLOCKS.name(block) for block in voxels[i, j]] == column + ["air"] * (48 - len(column))


def test_samples_are_scaled_interpolated_and_continued_or_repeated():
    settings = {"scale": 4, "height": 2, "base": 10}
    x = np.arange(-2, 10)
    assert Heightmap([[0], [4]], **settings).height_at(x, 99).tolist() == [10, 10, 10, 12, 14, 16] + [18] * 6
    repeated = Heightmap([[0], [4]], repeat=True, **settings).height_at(x, -99)
    assert repeated.tolist() == [14, 12, 10, 12, 14, 16, 18, 16, 14, 12, 10, 12]


@pytest.mark.parametrize("kind", ["grey", "16 bits", "colour", "palette"])
def test_an_image_is_read_as_brightness_with_its_top_towards_plus_y(kind, tmp_path):
    grey = np.array([[0, 51, 255], [102, 0, 0]], np.uint8)
    image = Image.fromarray(grey.astype(np.uint16) * 257 if kind == "16 bits" else grey)
    image = (
        image.convert({"colour": "RGBA", "palette": "P"}[kind]) if kind in ("colour", "palette") else image
    )
    image.save(tmp_path / "land.png")
    for source in (tmp_path / "land.png", image):
        assert Heightmap(source, height=100).height_at(*np.ogrid[:3, :2]).tolist() == [
            [40, 0],
            [0, 20],
            [0, 100],
        ]


def test_sixteen_bits_keep_their_precision():
    image = Image.fromarray(np.array([[1000, 1008]], np.uint16))
    assert Heightmap(image, height=65535 / 8).height_at([0, 1], 0).tolist() == [125, 126]


def test_the_identity_follows_the_samples_and_later_changes_to_the_array_do_nothing():
    samples = np.zeros((2, 2), np.float32)
    generator = Heightmap(samples)
    samples += 5
    assert generator.height_at(0, 0) == 0
    assert generator.identity() == Heightmap(samples, base=-5).identity() != Heightmap(samples).identity()


def test_a_file_that_is_no_image_is_a_format_error(tmp_path):
    (tmp_path / "land.png").write_text("not a picture")
    with pytest.raises(FormatError, match=r"land\.png"):
        Heightmap(tmp_path / "land.png")


@pytest.mark.parametrize(
    ("source", "settings", "word"),
    [
        ([1, 2], {}, "source"),
        ([[]], {}, "source"),
        (None, {}, "source"),
        ([[np.nan]], {}, "source"),
        ([[1e6]], {}, "source"),
        ([[1]], {"scale": 0}, "scale"),
        ([[1]], {"layers": ["grass"]}, "layers"),
        ([[1]], {"layers": [("grass", 0)]}, "layers"),
        ([[1]], {"sea_level": 0.5}, "sea_level"),
    ],
)
def test_nonsense_is_refused_by_name(source, settings, word):
    with pytest.raises((TypeError, ValueError), match=word):
        Heightmap(source, **settings)


def heights(generator, shape):
    return generator.height_at(*np.ogrid[: shape[0], : shape[1]]).tolist()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_16_bit_png_keeps_its_precision(tmp_path, channels):
    path = write_deep_png(tmp_path / "a.png", np.repeat([[[1000], [1008]]], channels, axis=2))
    with Image.open(path) as image:
        for source in (path, image, image):
            assert heights(Heightmap(source, height=65535 / 8), (2, 1)) == [[125], [126]]


@pytest.mark.parametrize("dtype", ["i2", "i4", "f4", "f8"])
def test_an_elevation_tiff_gives_its_numbers_upright_with_no_data_at_the_least(tmp_path, dtype):
    metres = np.array([[400, -9999, 7], [-30, 0, 5]], dtype)
    path = write_tiff(tmp_path / "a.tif", metres, 6, "-9999", byteorder=">", compression="lzw")
    height = 1 if dtype[0] == "f" else None
    assert heights(Heightmap(path, height=height), (2, 3)) == [[5, 0, -30], [7, -30, 400]]


def test_a_masked_sample_takes_the_least_of_the_rest():
    samples = np.ma.masked_invalid([[5.0, np.nan], [9, 7]])
    for source in (samples, list(samples)):
        assert heights(Heightmap(source), (2, 2)) == [[5, 5], [9, 7]]
    with pytest.raises(ValueError, match="masked"):
        Heightmap(np.ma.masked_invalid([[np.nan]]))


def test_colour_that_would_lose_bits_is_refused(tmp_path):
    (tmp_path / "a.ppm").write_bytes(b"P6 1 1 65535\n" + bytes(6))
    Image.new("L", (1, 1)).save(tmp_path / "a.sgi", bpc=2)
    (tmp_path / "a.jp2").write_bytes(jpeg2k_encode(np.zeros((8, 8, 3), np.uint16)))
    write_tiff(tmp_path / "a.tif", np.zeros((2, 2, 4), np.uint16), photometric="separated")
    for path in tmp_path.iterdir():
        with pytest.raises(FormatError, match="8 of its bits"):
            Heightmap(path, version=2)
    for name in ("b.ppm", "b.sgi", "b.jp2", "b.tif"):
        Image.new("RGB", (1, 1), "white").save(tmp_path / name)
        assert Heightmap(tmp_path / name, version=2).height_at(0, 0) == 64


# The digests that release 1.0 put in its saves.
VERSION_1 = {
    "array": "11de01149dffef1d",
    "grey": "328c228d3e9da23d",
    "float": "4d0f1d4b2be8a629",
    "turned": "328c228d3e9da23d",
    "16-bit colour": "a0876eb8796cd7cd",
    "metres": "623c3ae71336fdb8",
    "16 bits in 32": "9afd75498c9333a9",
    "no data": "4d0f1d4b2be8a629",
    "masked": "11de01149dffef1d",
}


@pytest.mark.parametrize("name", VERSION_1)
def test_a_save_of_version_1_gets_the_ground_that_it_had(tmp_path, name):
    source, settings = height_sources(tmp_path)[name]
    pinned, default = Heightmap(source, version=1, **settings), Heightmap(source, **settings)
    assert pinned.identity()["parameters"]["sha256"][:16] == VERSION_1[name]
    was_right = name in ("array", "grey", "float")
    assert default.version == (1 if was_right else 2)
    if name != "16 bits in 32":
        assert (heights(default, (8, 8)) == heights(pinned, (8, 8))) == was_right
    older = default.for_identity(pinned.identity())
    assert (older is default) == was_right
    assert (older.identity(), older.sky_top) == (pinned.identity(), pinned.sky_top)
    assert heights(older, (8, 8)) == heights(pinned, (8, 8))


def test_a_source_that_only_version_1_accepts_makes_no_new_world(tmp_path, make_world):
    source, settings = height_sources(tmp_path)["16 bits in 32"]
    with pytest.raises(ValueError, match=r"within ±8192.*height is 50.*version=1"):
        make_world(Heightmap(source, **settings), path=tmp_path / "new.db")
    assert not (tmp_path / "new.db").exists()


def test_a_save_of_the_first_release_keeps_its_unturned_ground(tmp_path, make_world):
    sources = height_sources(tmp_path)
    old = shutil.copy(Path(__file__).parents[1] / "saving" / "data" / "version-1-heightmap.db", tmp_path)
    turned, unturned = Heightmap(sources["turned"][0]), Heightmap(sources["grey"][0])
    for path, ground in [(old, unturned), (tmp_path / "new.db", turned)] * 2:
        with make_world(turned, path=path, light=False) as world:
            assert np.array_equal(world[0:8, 0:8, 0:64], ground.generate((0, 0, 0), (8, 8, 64)))
            assert world[1, 1, 70] == (world.blocks["brick"] if path is old else 0)
    for other in (Heightmap(sources["turned"][0], version=2), Heightmap(sources["turned"][0], base=1)):
        with pytest.raises(StorageError, match="made with generator"):
            make_world(other, path=old)


def test_a_save_of_a_pinned_version_opens_with_none_given(tmp_path, make_world):
    samples = np.full((2, 2), 5)
    make_world(Heightmap(samples, version=2), path=tmp_path / "a.db").close()
    world = make_world(Heightmap(samples), path=tmp_path / "a.db")
    assert (world.generator.version, world.generator.height_at(0, 0)) == (2, 5)
