import numpy as np
import pytest

from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.shapes import Shape, side_masks

RAMP = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (1, 1, 1), (0, 1, 1)]
RAMP_FACES = [(3, 2, 1, 0), (0, 1, 4, 5), (2, 3, 5, 4), (1, 2, 4), (0, 5, 3)]


def cells(mask):
    return np.unpackbits(mask.view(np.uint8), bitorder="little").reshape(16, 16).astype(bool)


def volume(shape):
    """By the divergence theorem, which gives the true volume only for a closed, outward surface."""
    a, b, c, d = shape.quads[..., :3].astype(float).transpose(1, 0, 2)
    return ((a * np.cross(b, c)).sum() + (a * np.cross(c, d)).sum()) / 6


def occupied(blocks, block):
    """Which of a 4 x 4 x 4 grid's cells lie in the block's boxes."""
    grid = np.zeros((4, 4, 4), bool)
    for x0, y0, z0, x1, y1, z1 in (blocks.definition(block).shape.boxes * 4).astype(int):
        grid[x0:x1, y0:y1, z0:z1] = True
    return grid


@pytest.mark.parametrize("quarters", range(4))
def test_faces_wind_outwards(quarters):
    assert volume(Shape.slab(0.25).turned(quarters)) == pytest.approx(0.25)
    assert volume(Shape.from_mesh(RAMP, RAMP_FACES).turned(quarters)) == pytest.approx(0.5)


def test_a_slab_covers_its_floor_and_the_lower_half_of_its_sides():
    cover = side_masks(Shape.slab())[2]
    assert cells(cover[5]).all()
    assert not cells(cover[4]).any()
    for side in range(4):
        assert cells(cover[side])[:, :8].all()
        assert not cells(cover[side])[:, 8:].any()


def test_a_triangle_covers_only_the_cells_wholly_inside_it():
    y, z = np.indices((16, 16))
    assert (cells(side_masks(Shape.from_mesh(RAMP, RAMP_FACES))[2][0]) == (z < y)).all()


def test_a_cut_out_texture_hides_no_neighbour():
    blocks, holed = Blocks(), np.ones((2, 2, 4))
    holed[0, 0, 3] = 0
    plain, grate = blocks.add("plain", shape="slab"), blocks.add("grate", shape="slab", texture=holed)
    assert blocks.tables.cover[blocks.tables.shape[plain]].any()
    assert not blocks.tables.cover[blocks.tables.shape[grate]].any()


def test_a_face_against_another_box_is_left_out():
    assert len(Shape.stairs().quads) == 11


@pytest.mark.parametrize(
    "shape",
    [Shape.stairs(), Shape.stairs().turned(), Shape.from_boxes([((0, 0, 0), (0.25, 0.25, 1))])],
    ids=["stairs", "sideways stairs", "corner post"],
)
def test_turning_and_mirroring_a_block_agree_with_doing_so_to_its_volume(shape):
    blocks = Blocks()
    first = blocks.add("thing", shape=shape)
    for block in range(first, first + 4):
        grid = occupied(blocks, block)
        for quarters in range(-2, 6):
            assert (occupied(blocks, blocks.turned(block, quarters)) == np.rot90(grid, quarters)).all()
        for axis in (0, 1):
            assert (occupied(blocks, blocks.mirrored(block, axis)) == np.flip(grid, axis)).all()


def test_blocks_that_look_the_same_turned_have_one_id():
    blocks = Blocks.default()
    for name in ("stone", "slab", "tall_grass"):
        assert blocks.turned(name, 1) == blocks.mirrored(name, 0) == blocks[name]


def test_a_cubes_front_follows_its_turns():
    blocks = Blocks()
    oven = blocks.add("oven", texture={"all": np.zeros((1, 1)), "+x": np.ones((1, 1))}, turns=True)
    fronts = [blocks.tables.color[blocks.turned(oven, quarters), :, 0].argmax() for quarters in range(4)]
    assert fronts == [0, 2, 1, 3]


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: Shape.slab(0), "height"),
        (lambda: Shape.from_boxes([]), "boxes"),
        (lambda: Shape.from_boxes([((0, 0, 0), (1, 1, 2))]), "boxes"),
        (lambda: Shape.from_boxes([((0, 0, 1), (1, 1, 0))]), "boxes"),
        (lambda: Shape.from_mesh([(0, 0, np.nan)] * 3, [(0, 1, 2)]), "positions"),
        (lambda: Shape.from_mesh(RAMP, [(0, 1, 6)]), "polygons"),
        (lambda: Shape.from_mesh(RAMP, []), "polygons"),
        (lambda: Shape.from_mesh(RAMP, [(0, 1, 2)] * 257), "256"),
        (lambda: Shape.from_mesh(RAMP, RAMP_FACES, [(0, 0)]), "uvs"),
        (lambda: Shape(np.full((1, 4, 5), 9), [0], [(0, 0, 0, 1, 1, 1)]), "quads"),
        (lambda: Shape(np.zeros((1, 4, 5)), [6], [(0, 0, 0, 1, 1, 1)]), "faces"),
    ],
)
def test_bad_geometry_is_refused(make, named):
    with pytest.raises(ValueError, match=named):
        make()
