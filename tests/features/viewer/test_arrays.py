"""The colours that plain arrays get."""

import numpy as np
import pytest

from voxelecs.formats import arrays
from voxelecs.formats.arrays import LABEL_COLORS, color_grid


@pytest.fixture(autouse=True)
def small_slabs(monkeypatch):
    monkeypatch.setattr(arrays, "_SLAB", 3)


def colors(row):
    """The RGBA of each voxel in a row along x, or None where it is empty."""
    model = color_grid(row[:, np.newaxis, np.newaxis]).to_model()
    assert model.size == (len(row), 1, 1)
    by_x = dict(zip(model.cells[:, 0].tolist(), map(tuple, model.colors.tolist()), strict=True))
    return [by_x.get(x) for x in range(len(row))]


@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "u2", "i4", "i8", "u8"])
def test_labels_of_any_type_get_a_colour_each(dtype):
    limits = np.iinfo(dtype)
    labels = [0, limits.max, limits.max - 1, limits.min or 9, 1, 64, 0, 1, limits.max]
    found = colors(np.array(labels, dtype))
    assert [color is None for color in found] == [label == 0 for label in labels]
    assert len(set(zip(labels, found, strict=True))) == len(set(found)) == len(set(labels))


def test_small_labels_all_differ_and_keep_their_colours_between_arrays():
    every = colors(np.arange(LABEL_COLORS + 1))
    assert len(set(every)) == LABEL_COLORS + 1
    assert colors(np.array([700, 3])) == [every[700], every[3]]
    assert colors(np.array([False, True])) == every[:2]


def test_more_labels_than_colours_share_them_evenly():
    found = colors(np.arange(-1000, 1000) * LABEL_COLORS)
    assert found.index(None) == 1000
    assert len(set(found)) > LABEL_COLORS * 0.7


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floats_grow_lighter_from_the_least_to_the_greatest(dtype):
    most = np.finfo(dtype).max
    found = colors(np.array([0, np.nan, np.inf, -most, -most / 2, 1, most], dtype))
    assert found[:3] == [None] * 3
    greens = [color[1] for color in found[3:]]
    assert greens == sorted(set(greens))
    assert colors(np.array([2, 2], dtype)) == [found[5]] * 2


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([(0, 0, 0), (0, 0, 1), (255, 9, 0)], [None, (0, 0, 1, 255), (255, 9, 0, 255)]),
        ([(9, 9, 9, 0), (0, 0, 0, 255), (1, 2, 3, 4)], [None, (0, 0, 0, 255), (1, 2, 3, 4)]),
        ([(1, np.nan, 1), (1.0001, 0.2, -0.0001)], [None, (255, 51, 0, 255)]),
        ([(True, False, True)], [(255, 0, 255, 255)]),
    ],
)
def test_colours_are_kept(row, expected):
    assert colors(np.array(row)) == expected


@pytest.mark.parametrize("row", [[True] * 2, [5, 10**9], [0.5, 1e9], [(1, 1, 1), (1, 999, 1)]])
def test_a_masked_voxel_is_empty_and_its_value_does_not_count(row):
    masked = np.ma.array(row)
    masked[(1,) * masked.ndim] = np.ma.masked
    assert colors(masked) == [*colors(np.array(row[:1])), None]


def test_a_model_of_too_many_colours_gets_near_ones():
    array = np.random.default_rng(0).integers(1, 256, (42, 42, 42, 3), np.uint8)
    model = color_grid(array).to_model()
    assert np.abs(model.colors[:, :3] - array.reshape(-1, 3).astype(int)).max() <= 4
    assert not model.glass.any()
