"""Any turn or mirror of a block is the same turn or mirror of its boxes and its pictures."""

import itertools

import numpy as np
import pytest

from voxelecs import Blocks, Model, Shape
from voxelecs.blocks import stock

SIDE = 8  # of the pictures, and of the grid on which boxes are compared
LOPSIDED = [((0, 0, 0), (1, 0.5, 0.25)), ((0, 0, 0.25), (0.25, 0.25, 0.875))]
FLAT = [((0, 0, 0), (1, 1, 0.25))]
TRANSFORMS = list(itertools.product(range(4), ((), (0,), (1,), (2,), (0, 2))))


def moved(array, turns, axes):
    return np.rot90(np.flip(array, axes), turns)


def transformed(blocks, block, turns, axes):
    for axis in axes:
        block = blocks.mirrored(block, axis)
    return blocks.turned(block, turns)


def filled(boxes):
    grid = np.zeros((16,) * 3, bool)
    for lo, hi in np.rint(np.reshape(boxes, (-1, 2, 3)) * 16).astype(int):
        grid[tuple(map(slice, lo, hi))] = True
    return grid


def painted(blocks, block):
    """The colour at points just outside each quad, on a grid so fine that no two quads share one."""
    shape, grid = (
        blocks.definition(block).shape or Shape.cube(),
        np.zeros((4 * SIDE + 3,) * 3 + (4,), np.uint8),
    )
    for quad, face in zip(shape.quads, shape.faces, strict=True):
        across, up = quad[1] - quad[0], quad[3] - quad[0]
        normal = np.sign(np.cross(across[:3], up[:3]))
        counts = [round(np.abs(edge[:3]).sum() * SIDE) for edge in (across, up)]
        for i, j in np.ndindex(*counts):
            *point, u, v = quad[0] + across * (i + 0.5) / counts[0] + up * (j + 0.5) / counts[1]
            at = np.rint(np.multiply(point, 4 * SIDE) + normal + 1).astype(int)
            grid[tuple(at)] = blocks.image(block, face)[int((1 - v) * SIDE), int(u * SIDE)]
    return grid


def pictures(seed=0):
    return list(np.random.default_rng(seed).integers(0, 256, (6, SIDE, SIDE, 3)))


@pytest.mark.parametrize("shape", [None, LOPSIDED, FLAT], ids=["cube", "lopsided", "flat"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"orientation": "facing4"},
        {"orientation": "facing4", "halves": True, "hinged": True},
        {"orientation": "facing6"},
        {"orientation": "axis"},
        {"orientation": "rotation24"},
    ],
    ids=lambda arguments: "-".join(map(str, arguments.values())),
)
def test_boxes_and_pictures_turn_and_mirror_with_an_oriented_block(arguments, shape):
    blocks, rng = Blocks(), np.random.default_rng(1)
    blocks.add("thing", shape=shape, texture=pictures(), collision=LOPSIDED, **arguments)
    for _ in range(12):  # each may add mirror images, which later rounds start from
        block, (turns, axes) = int(rng.choice(blocks.variants("thing"))), TRANSFORMS[rng.integers(20)]
        image = transformed(blocks, block, turns, axes)
        assert blocks.type_of(image) == "thing"
        assert np.array_equal(painted(blocks, image), moved(painted(blocks, block), turns, axes))
        collisions = [filled(blocks.definition(one).collision) for one in (block, image)]
        assert np.array_equal(collisions[1], moved(collisions[0], turns, axes))


def test_every_state_is_the_first_one_turned_so_that_its_front_faces_as_it_says():
    blocks, faces = Blocks(), pictures()
    blocks.add("die", texture=faces, orientation="rotation24")
    first = painted(blocks, blocks["die"])
    turns = {
        np.rot90(np.rot90(np.rot90(first, a, (0, 1)), b, (1, 2)), c, (0, 2)).tobytes()
        for a, b, c in np.ndindex(4, 4, 4)
    }
    assert {painted(blocks, one).tobytes() for one in blocks.variants("die")} == turns
    for face, facing in enumerate(("east", "west", "north", "south", "up", "down")):
        assert (
            blocks.image(blocks.state("die", facing=facing, roll=90), face)[..., :3].sum() == faces[3].sum()
        )
    assert np.array_equal(blocks.image("die[roll=90]")[..., :3], np.rot90(faces[3]))


@pytest.mark.parametrize(
    "name", [name for name in stock.EXTRA_NAMES if name not in ("wheat", "reeds", "lava")]
)
def test_stock_blocks_turn_and_mirror_and_need_new_states_only_upside_down(name):
    blocks, rng = Blocks(), np.random.default_rng(2)
    blocks.ensure(name)
    states = blocks.variants(name)
    for turns, axes in sorted(TRANSFORMS, key=lambda transform: 2 in transform[1]):
        for block in rng.choice(states, 4).tolist():
            image = transformed(blocks, block, turns, axes)
            old, new = ((blocks.definition(one).shape or Shape.cube()).boxes for one in (block, image))
            assert np.array_equal(filled(new), moved(filled(old), turns, axes))
            assert image in states or 2 in axes
            assert blocks.properties(image).get("water") == blocks.properties(block).get("water")


@pytest.mark.parametrize(
    "shape", ["slab", "stairs", LOPSIDED, [*FLAT, ((0, 0.5, 0.25), (1, 1, 1)), ((0.5, 0, 0.25), (1, 0.5, 1))]]
)
def test_a_plain_model_is_mirrored_exactly_and_back(shape):
    blocks = Blocks()
    first = blocks.add("model", shape=shape)
    for block, (turns, axes) in itertools.product((first, blocks.turned(first)), TRANSFORMS):
        old, new = (
            blocks.definition(one).shape.boxes for one in (block, transformed(blocks, block, turns, axes))
        )
        assert np.array_equal(filled(new), moved(filled(old), turns, axes))
        assert transformed(blocks, block, 0, axes + axes) == block


def test_a_plain_cubes_turns_turn_its_top_and_bottom_and_mirroring_adds_nothing():
    blocks = Blocks.default()
    block = blocks.add("arrow", texture=pictures(), turns=True)
    count = len(blocks)
    for turns in range(4):
        assert np.array_equal(
            painted(blocks, blocks.turned(block, turns)), moved(painted(blocks, block), turns, ())
        )
    assert [blocks.name(blocks.mirrored("arrow@90", axis)) for axis in "xyz"] == [
        "arrow@270",
        "arrow@90",
        "arrow@90",
    ]
    assert [blocks.mirrored(name, "z") for name in ("grass", "fern")] == [blocks["grass"], blocks["fern"]]
    assert len(blocks) == count


def test_a_mirrored_mesh_still_faces_outwards():
    corners = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 0.5)]
    blocks = Blocks()
    blocks.add("spike", shape=Shape.from_mesh(corners, [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)]))
    quads = blocks.definition(blocks.mirrored("spike", "z")).shape.quads[..., :3]
    assert quads[..., 2].min() == 0.5
    assert np.linalg.det(quads[:, :3]).sum() == pytest.approx(0.5)  # six times its volume


def test_a_model_brings_its_states_and_mirror_images_to_another_registry():
    source, target = Blocks.default(), Blocks()
    ids = [source.mirrored("stairs@90", "z"), source.mirrored(source.ensure("chest[facing=east]"), "z")]
    pasted = Model.from_array(np.reshape(ids, (2, 1, 1)), source).to_array(target)
    assert list(map(target.name, pasted.ravel())) == ["stairs@90@+x+y-z", "chest[facing=east,water=0]@+x+y-z"]
