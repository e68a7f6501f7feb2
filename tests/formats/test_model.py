"""Models: making, turning, and becoming blocks."""

import itertools

import numpy as np
import pytest

from voxelecs.blocks.registry import Blocks
from voxelecs.formats import materials
from voxelecs.formats.materials import Material, color_block
from voxelecs.formats.model import Model, assemble_model

RED, GLASS, AMBER = (255, 0, 0, 255), (0, 0, 255, 100), (250, 125, 0, 255)


@pytest.fixture
def blocks():
    return Blocks.default()


@pytest.fixture
def lantern():
    return Model([(-2, 5, 1), (0, 5, 1), (0, 6, 4)], [RED, GLASS, AMBER], glow=[0, 0, 12])


@pytest.fixture
def house(blocks):
    choices = [0, 0, *(blocks[name] for name in ("stone", "water_3", "lamp", "stairs", "stairs@90"))]
    voxels = np.zeros((5, 7, 4), np.uint16)
    voxels[1:4, :5, :3] = np.random.default_rng(1).choice(choices, (3, 5, 3))
    return voxels


def test_a_model_keeps_the_last_of_repeated_cells_and_cannot_be_changed():
    cells = np.array([(3, 0, 0), (1, 2, 3), (3, 0, 0)])
    model = Model(cells, [(1, 1, 1), (2, 2, 2), (3, 3, 3)])
    cells[:] = 0
    assert model.cells.tolist() == [[1, 2, 3], [3, 0, 0]]
    assert model.colors.tolist() == [[2, 2, 2, 255], [3, 3, 3, 255]]
    assert (len(model), len(model.palette.materials), model.lo, model.hi) == (2, 2, (1, 0, 0), (4, 3, 4))
    for array in (model.cells, model.colors, model.palette.indices, model.turned().cells):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_a_copy_comes_back_exactly_with_its_air(blocks, house):
    model, count = Model.from_array(house, blocks), len(blocks)
    assert (model.size, len(model)) == (house.shape, np.count_nonzero(house))
    assert list(model.names) == [blocks.name(block) for block in house[house != 0]]
    assert np.array_equal(model.to_array(blocks), house)
    assert np.array_equal(model.palette.cell_ids(blocks), house[house != 0])
    assert len(blocks) == count


def test_a_copy_finds_its_blocks_by_name_in_another_registry(blocks, house):
    house[0, 0, 0] = blocks.add("jade", color=(0, 1, 0.2), light=(0, 5, 0))
    other = Blocks()
    other.add("lamp", color=(1, 1, 1))
    pasted = Model.from_array(house, blocks).to_array(other)
    names = [other.name(block) for block in pasted.ravel()]
    assert names == ["#00ff33*5"] + [blocks.name(block) for block in house.ravel()[1:]]


def test_turns_and_mirrors_in_any_order_match_the_array_with_its_stairs(blocks, house):
    def turn(voxels):
        return np.vectorize(blocks.turned)(np.rot90(voxels))

    def mirror(axis):
        return lambda voxels: np.vectorize(lambda block: blocks.mirrored(block, axis))(np.flip(voxels, axis))

    steps = [(Model.turned, turn)] + [(lambda m, a=a: m.mirrored(a), mirror("xyz".index(a))) for a in "xyz"]
    for sequence in itertools.product(steps, repeat=3):
        model, voxels = Model.from_array(house, blocks), house
        for on_model, on_array in sequence:
            model, voxels = on_model(model), on_array(voxels)
        assert np.array_equal(model.to_array(blocks), voxels)


def test_orienting_mirrors_first_and_keeps_the_lowest_corner(lantern):
    turned = lantern.oriented(turns=-3, mirror="x")
    assert (turned.lo, turned.size) == (lantern.lo, (2, 3, 4))
    assert turned.cells.tolist() == [[-1, 7, 1], [-1, 5, 1], [-2, 5, 4]]
    assert turned.glow.tolist() == [0, 0, 12]


def test_colours_become_blocks_once_with_their_glass_and_glow(blocks, lantern):
    count = len(blocks)
    ids = lantern.palette.cell_ids(blocks)
    assert [blocks.name(block) for block in ids] == ["#ff0000", "#0000ff64", "#fa7d00*12"]
    assert [blocks.definition(block).kind for block in ids] == ["opaque", "transparent", "opaque"]
    assert blocks.definition(ids[2]).light == (12, 6, 0)
    assert np.array_equal(lantern.palette.cell_ids(blocks), ids)
    assert len(blocks) == count + 3
    assert np.array_equal(Model.from_array(lantern.to_array(blocks), blocks).colors, lantern.colors)


def test_a_colour_block_is_rebuilt_from_its_name_alone(blocks):
    placeholder = blocks.placeholder("#102030*4")
    assert color_block(blocks, "#102030*4") == placeholder
    assert blocks.tables.color[placeholder, 0].tolist() == [16, 32, 48, 255]
    assert [color_block(blocks, name) for name in ("stone", "#12345", "#102030*16")] == [None] * 3


@pytest.mark.parametrize("key", [7, (255, 0, 0), RED, "#FF0000", "jade"])
def test_a_mapping_goes_by_index_colour_or_name(blocks, key):
    kinds = [Material(RED, name="jade", slot=7), Material(AMBER)]
    model = assemble_model(np.eye(3, dtype=np.int32)[:2], np.arange(2, dtype=np.uint8), kinds.__getitem__)
    ids = model.palette.cell_ids(blocks, mapping={key: "brick", 200: "sand"})
    assert [blocks.name(block) for block in ids] == ["brick", "#fa7d00"]


def test_a_mapping_can_be_a_function_and_mapped_blocks_turn(blocks, lantern):
    ids = lantern.turned().palette.cell_ids(
        blocks, mapping=lambda material: "stairs" if material.glass else None
    )
    assert [blocks.name(block) for block in ids] == ["#ff0000", "stairs@90", "#fa7d00*12"]


def test_an_empty_model_works_everywhere(blocks):
    model = Model([], [], box=((0, 0, 0), (2, 1, 1))).oriented(1, "y")
    assert model.palette.cell_ids(blocks).shape == (0,)
    assert model.to_array(blocks).tolist() == [[[0], [0]]]
    assert Model.from_array(np.zeros((0, 4, 4), int), blocks).size == (0, 4, 4)


def test_a_full_registry_gains_nothing(blocks, lantern, monkeypatch):
    count = len(blocks)
    monkeypatch.setattr(materials, "ID_COUNT", count + 2)
    with pytest.raises(ValueError, match="3 new blocks"):
        lantern.palette.cell_ids(blocks)
    assert len(blocks) == count


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m, b: m.to_array(b, mapping={"#0000ff": "stome"}), ValueError, "mapping.*stone"),
        (lambda m, b: m.to_array(b, mapping=lambda it: 9999 if it.glow else None), ValueError, "mapping"),
        (lambda m, b: m.to_array(b, mapping={(1.0, 0.0, 0.0): "stone"}), TypeError, "mapping"),
        (lambda m, b: m.to_array(b, mapping=["stone"]), TypeError, "mapping"),
        (lambda m, b: m.to_array(None), TypeError, "blocks"),
        (lambda m, b: m.oriented(turns=0.5), TypeError, "turns"),
        (lambda m, b: m.oriented(mirror="w"), ValueError, "mirror"),
        (lambda m, b: m.oriented(mirror=True), TypeError, "mirror"),
        (lambda m, b: Model([(0, 0, 0), (999, 999, 999)], RED).to_array(b), ValueError, "limit"),
        (lambda m, b: Model([(0, 2**30, 0), (9, 2**30, 0)], RED).turned(), ValueError, "far corner"),
        (lambda m, b: Model([(0, 0, 0)], (1.0, 0.5, 0.0)), TypeError, "colors"),
        (lambda m, b: Model([(0, 0, 0)], [RED, RED]), ValueError, "colors"),
        (lambda m, b: Model([(0, 0, 0)], RED, glow=16), ValueError, "glow"),
        (lambda m, b: Model([(0, 0, 0)], RED, box=((1, 1, 1), (2, 2, 2))), ValueError, "box"),
        (lambda m, b: Model.from_array(np.full((1, 1, 1), 9999), b), ValueError, "voxels"),
        (lambda m, b: Model.from_array(np.zeros((2, 2), int), b), ValueError, "voxels"),
    ],
)
def test_a_bad_argument_is_named_and_adds_no_block(blocks, lantern, call, error, words):
    revision = blocks.revision
    with pytest.raises(error, match=words):
        call(lantern, blocks)
    assert blocks.revision == revision
