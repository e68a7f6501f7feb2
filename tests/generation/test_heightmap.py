import numpy as np
import pytest
from PIL import Image

from voxelecs.blocks.registry import Blocks
from voxelecs.errors import FormatError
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
