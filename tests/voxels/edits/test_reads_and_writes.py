import contextlib

import numpy as np
import pytest

from tests.support.editing import NAMES, PlainWorld, unload
from voxelecs import Empty, OutOfBounds, tick

LIMIT = 2**30


@pytest.mark.parametrize("loaded", [True, False])
@pytest.mark.parametrize(
    ("lo", "size"), [((-20, -21, -19), 16), ((-7, 50, -70), 32), ((LIMIT - 40, -LIMIT, 40), 64)]
)
def test_random_edits_match_a_plain_array(layered, lo, size, loaded):
    world, plain, rng = layered(chunk_size=size), PlainWorld(lo), np.random.default_rng(size)
    for _ in range(60):
        if loaded:
            plain.check(world)
        plain.edit(world, rng)
    plain.check(world)
    for local in rng.integers(40, size=(100, 3)):
        voxel = (local + lo).tolist()
        assert world[voxel] == world.peek(*voxel) == world.blocks[NAMES[plain.voxels[tuple(local)]]]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_last_voxel_can_be_written_and_saved(make_world, tmp_path, sign):
    edge = sign * LIMIT
    with make_world(Empty(), path=tmp_path / "w.db") as world:
        world[edge, edge, edge] = "stone"
        world.set_many([(edge, -edge, edge), (-edge, edge, -edge)], "dirt")
        with pytest.raises(ValueError, match="2\\*\\*30"):
            world[edge + sign, 0, 0] = "stone"
        with pytest.raises(ValueError, match="2\\*\\*30"):
            world[0, 0, edge + sign]
    world, twin = make_world(Empty(), path=tmp_path / "w.db"), make_world(Empty(), chunk_size=32)
    for record in world.edit.records():
        twin.apply(type(record).from_bytes(record.to_bytes()))
    for each in (world, twin):
        assert each[edge, edge, edge] == each.blocks["stone"]
        assert each[edge, -edge, edge] == each[-edge, edge, -edge] == each.blocks["dirt"]


def test_slices_have_numpys_shapes_and_broadcast(make_world):
    world = make_world(Empty())
    world[-1:2, 3, 14:18] = [1, 2, 3, 4]
    assert world[-1:2, 3, 14:18].tolist() == [[1, 2, 3, 4]] * 3
    assert world[0, 3, 14:16].tolist() == [1, 2]
    assert world[0:0, 0:5, 0].shape == (0, 5)
    world[0, 0:2, 0] = ["glass", 1]
    assert world[np.array([0, 0, 0])] == world.blocks["glass"]
    assert type(world[np.int16(0), 1, 0]) is int


def test_arrays_are_copied_both_ways(make_world):
    world, values, places = make_world(Empty()), np.ones((2, 2, 2), np.uint16), np.array([[40, 0, 0]])
    world[0:2, 0:2, 0:2] = values
    world.set_many(places, values[0, 0, :1])
    values[:], places[:] = 2, 0
    world[0:2, 0:2, 0:2][:] = 3
    assert (world[0:2, 0:2, 0:2] == 1).all()
    assert world[40, 0, 0] == 1


def test_a_write_to_unloaded_space_generates_nothing(make_world):
    calls = []
    world = make_world(lambda out, region: calls.append(region.x))
    calls.clear()
    world[500:540, 0:3, 0] = "stone"
    world.data[500, 0, 0] = 1
    with contextlib.suppress(KeyError), world.batch():
        world[900, 0, 0] = "dirt"
        raise KeyError
    assert not calls
    assert world.peek(500, 0, 0) is None
    assert (world[500, 0, 0], world[900, 0, 0]) == (world.blocks["stone"], 0)


def test_writing_what_is_there_is_no_edit(make_world):
    world, records = make_world(), []
    world.on_edit.connect(records.append)
    ground = world[0:20, 0:20, -5:5]
    world[0:20, 0:20, -5:5] = ground
    world[0:16, 0:16, -16:0] = world[3, 3, -1] = "stone"
    world.set_many([(1, 1, 1), (1, 1, 1)], ["dirt", "air"])
    world.edit.replace((0, 0, -5), (20, 20, 5), "glass", "dirt")
    tick(0)
    assert not records
    assert not world.history.can_undo
    assert not world.saves.unsaved


def test_a_chunk_holds_thousands_of_kinds(make_world, tmp_path):
    with make_world(Empty(), path=tmp_path / "w.db") as world:
        ids = np.array([world.blocks.add(f"kind {i}") for i in range(4096)]).reshape(16, 16, 16)
        assert world[0, 0, 0] == 0
        for voxel in np.ndindex(2, 16, 16):
            world[voxel] = ids[voxel]
        world[2:16, 0:16, 0:16] = ids[2:]
        np.testing.assert_array_equal(world[0:16, 0:16, 0:16], ids)
    world = make_world(Empty(), path=tmp_path / "w.db")
    assert [world.blocks.name(i) for i in world[0:16, 0:16, 0:16].flat] == [f"kind {i}" for i in range(4096)]


def test_outside_the_bounds_is_air_and_cannot_be_written(make_world):
    world = make_world(bounds=((-3, -3, -5), (20, 4, 5)))
    expected = np.zeros((40, 20, 20), np.uint16)
    expected[7:30, 7:14, 5:10] = world.blocks["stone"]
    for write in (
        lambda: world.__setitem__((20, 0, 0), "dirt"),
        lambda: world.__setitem__((slice(0, 21), 0, 0), "dirt"),
        lambda: world.set_many([(0, 0, 0), (0, -4, 0)], "dirt"),
        lambda: world.data.__setitem__((0, 0, 5), 1),
    ):
        with pytest.raises(OutOfBounds):
            write()
    np.testing.assert_array_equal(world[-10:30, -10:10, -10:10], expected)
    world.edit.sphere((0, 0, 0), 40, "dirt")
    assert (world[-10:30, -10:10, -10:10] != 0).sum() == 23 * 7 * 10


def deep(levels):
    value = []
    for _ in range(levels - 1):
        value = [value]
    return value


BAD_CALLS = """
w[0, 0]
w["abc"]
w[0.0, 0, 0]
w[True, 0, 0]
w[:5, 0, 0]
w[0:5:2, 0, 0]
w[5:0, 0, 0]
w[0:2**10, 0:2**10, 0:2**10]
w[0:2**28, 0, 0] = 1
w[0, 0, 0] = "stoen"
w[0, 0, 0] = 60000
w[0, 0, 0] = -1
w[0, 0, 0] = 1.0
w[0, 0, 0] = True
w[0, 0, 0] = None
w[0, 0, 0] = np.array([1, 2])
w[0:2, 0, 0] = [1, 2, 3]
w[0:2, 0, 0] = [1, 65537]
w[0:2, 0, 0] = [1.0, 2.0]
w[0:2, 0, 0] = ["dirt", "stoen"]
w[0:2, 0:2, 0] = [[1], [1, 2]]
w.set_many([(0, 0)], 1)
w.set_many([(0, 0, 0.5)], 1)
w.set_many([(0, 0, 0), (2**31, 0, 0)], 1)
w.set_many([(0, 0, 0), (1, 0, 0)], [1])
w.edit.box((2, 0, 0), (0, 1, 1), 1)
w.edit.box((0, 0, 0), (2, 1, 1), 1, only="stoen")
w.edit.sphere((0, 0, 0), 1e6, 1)
w.edit.sphere((0, 0, 0), 1e308, 1)
w.edit.sphere((0, 0, 0), -1, 1)
w.edit.sphere((0, 0, float("nan")), 1, 1)
w.edit.cylinder((0, 0, 0), (0, 0, 0), 2, 1)
w.edit.line((0, 0, 0), (2**29, 0, 0), 1)
w.edit.line((0, 0, 0), (3, 0, 0), 1, radius=float("inf"))
w.edit.replace((0, 0, 0), (2, 2, 2), None, 1)
w.edit.flood_fill((0, 0, 0), 1, limit=10)
w.edit.flood_fill((0, 0, 0), 1, radius=10**12)
w.data[0, 0, 0] = {1, 2}
w.data[0, 0, 0] = float("nan")
w.data[0, 0, 0] = "x" * 2**20
w.data[0, 0, 0] = deep(101)
w.data[0, 0, 0] = deep(5000)
w.notes[1] = 1
w.notes["\\ud800"] = 1
w.notes["a"] = b"bytes"
w.paste("model", (0, 0, 0))
w.paste(w.copy((0, 0, -1), (2, 2, 1)), (0, 0, 0), mirror="w")
w.paste(w.copy((0, 0, -1), (2, 2, 1)), (2**30, 0, 0))
w.apply(b"bytes")
w.history.limit = -1
w.saves.interval = "often"
w.saves.backup(3)
w.saves.discard((0, 0, 0))
""".strip().splitlines()


@pytest.mark.parametrize("call", BAD_CALLS)
def test_bad_input_raises_and_changes_nothing(make_world, call):
    world = make_world()
    with pytest.raises((TypeError, ValueError)):
        exec(call, {"w": world, "np": np, "deep": deep})
    assert not world.saves.unsaved
    assert not world.history.can_undo


def test_data_goes_with_its_block_and_follows_undo_and_unloading(make_world):
    world = make_world(light=False)
    world[1, 2, 3] = "planks"
    world.data[1, 2, 3] = chest = {"items": ["pick", None], "nested": deep(99), "text": '[{\\"' * 200}
    world.data[1, 2, 3]["items"].clear()
    world[1, 2, 3] = "planks"
    world[0:4, 0:4, 0:3] = "dirt"
    unload(world, (0, 0, 0), (8, 8, 8))
    world.save().result()
    assert world.data[1, 2, 3] == chest
    world[1, 2, 3] = "air"
    assert (1, 2, 3) not in world.data
    assert world.data.get((1, 2, 3), "gone") == "gone"
    with pytest.raises(KeyError):
        del world.data[1, 2, 3]
    world.undo()
    assert world.data.within((0, 0, 0), (2, 3, 4)) == {(1, 2, 3): chest}
    assert world.data.within((0, 0, 0), (2, 3, 3)) == {}
