import numpy as np
import pytest

from tests.support.chunk_box import ChunkBox, patches
from voxelecs.blocks.registry import Blocks
from voxelecs.meshing.lighting.flood import light_chunk

SIZES = [16, 32, 64]


@pytest.fixture(scope="module")
def blocks():
    blocks = Blocks.default()
    blocks.add("ember", light=(3, 1, 0))
    blocks.add("wisp", kind="transparent", light=(2, 9, 9))
    return blocks


def caves(rng, shape, blocks):
    """Rock with hollows, some of them open to the sky, and scattered lamps."""
    hollows = patches(rng, shape, [1, 1, 1, 2, 3], count=int(np.prod(shape)) // 500, largest=14)
    voxels = np.array([blocks[name] for name in ("stone", "air", "water", "leaves")], np.uint16)[hollows]
    for name in ("lamp", "lamp_red", "lamp_blue", "crystal", "ember", "wisp") * 4:
        voxels[tuple(rng.integers(0, shape))] = blocks[name]
    return voxels


@pytest.mark.parametrize(
    ("shape", "corner", "sky_top", "radial"),
    [
        ((30, 28, 150), (-15, -13, -10), 131, False),
        ((70, 70, 30), (-3, -3, -20), 256, False),
        ((30, 30, 40), (2**30 - 40, -(2**30), -80), -60, False),
        ((60, 60, 60), (-30, -30, -30), 28, True),
        ((110, 24, 24), (-140, -12, -12), 135, True),
        ((24, 110, 24), (20, 25, -40), 200, True),
    ],
)
def test_light_equals_a_plain_flood_fill_at_every_chunk_size(blocks, shape, corner, sky_top, radial):
    voxels = caves(np.random.default_rng(sum(shape)), shape, blocks)
    boxes = [ChunkBox(voxels, corner, size, blocks, sky_top, radial) for size in SIZES]
    expected = boxes[0].expected_light()
    assert len(np.unique(expected[..., 0])) >= 14
    for box in boxes:
        np.testing.assert_array_equal(box.all_light(), expected)


@pytest.mark.parametrize("see_through", [3, 40])
def test_large_palettes_give_the_same_light(see_through):
    blocks = Blocks()
    for index in range(100):
        blocks.add(
            f"block_{index}",
            kind="transparent" if index < see_through else "opaque",
            light=(index // 99 * 9, 0, 0),
        )
    rng = np.random.default_rng(see_through)
    voxels = rng.integers(0, 101, (20, 20, 20)) * (rng.random((20, 20, 20)) < 0.6)
    for size in SIZES:
        box = ChunkBox(voxels, (-3, -3, -3), size, blocks)
        np.testing.assert_array_equal(box.all_light(), box.expected_light())


def rock(blocks, shape=(48, 48, 48)):
    return np.full(shape, blocks["stone"], np.uint16)


def test_a_sealed_shaft_is_dark_all_along(blocks):
    voxels = rock(blocks)
    voxels[24, 24, 26:37] = 0
    box = ChunkBox(voxels, (-16, -16, -16), 16, blocks)
    assert {box.light_at(8, 8, z) for z in range(10, 21)} == {(0, 0, 0, 0)}


def test_an_open_shaft_is_sunlit_all_the_way_down_until_it_is_capped_far_above(blocks):
    voxels = rock(blocks, (3, 3, 200))
    voxels[1, 1, 1:] = 0
    assert ChunkBox(voxels, (0, 0, 0), 16, blocks).light_at(1, 1, 1) == (15, 0, 0, 0)
    voxels[1, 1, 199] = blocks["stone"]
    assert ChunkBox(voxels, (0, 0, 0), 16, blocks).light_at(1, 1, 1) == (0, 0, 0, 0)
    assert ChunkBox(voxels, (0, 0, 0), 16, blocks, sky_top=199).light_at(1, 1, 1) == (15, 0, 0, 0)


def test_light_crosses_a_border(blocks):
    voxels = rock(blocks)
    voxels[2:-2, 2:-2, 2:-2] = 0
    voxels[31, 24:26, 24] = blocks["lamp"]
    box = ChunkBox(voxels, (-16, -16, -16), 16, blocks)
    assert [box.light_at(x, 8, 8)[1] for x in (15, 16, 20, 29)] == [15, 14, 10, 1]
    assert box.light_at(20, 8, 8) == (0, 10, 10, 10)


def test_a_wrong_number_of_handles_or_sky_masks_is_refused(blocks):
    box = ChunkBox(rock(blocks, (4, 4, 4)), (0, 0, 0), 16, blocks)
    handles, sky = box.handles([(0, 0, 0)])[0], box.sky([(0, 0, 0)])
    with pytest.raises(ValueError, match="handles"):
        light_chunk(handles[:26], 16, blocks.tables, sky)
    with pytest.raises(ValueError, match=r"sky\.masks"):
        light_chunk(handles, 16, blocks.tables, sky._replace(radial=True))
    with pytest.raises(ValueError, match="size"):
        light_chunk(handles, 48, blocks.tables, sky)
