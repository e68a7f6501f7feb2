"""Fences, stairs and doors: after any edits, in any order, loaded or not, they are as the plain rules say."""

import contextlib
import itertools
import sqlite3

import numpy as np
import pytest

from tests.support.connections import connected, lone_parts
from voxelecs import Blocks, EditRecord, Empty, Flat, OutOfBounds, Structure, Terrain, VoxelWorld

BOX = np.s_[-8:8, -8:8, -6:6]  # around the corner of eight chunks


@pytest.fixture(scope="module")
def stock():
    blocks = Blocks.default()
    for name in ("fence", "gate", "wall", "pane", "plank_stairs", "door"):
        blocks.ensure(name)
    blocks.add("bed", shape="slab", orientation="facing4", extends="back")
    return blocks


@pytest.fixture
def make(stock):
    with contextlib.ExitStack() as stack:
        yield lambda generator=None, **options: stack.enter_context(
            VoxelWorld(generator or Empty(), **{"blocks": stock.copy(), "chunk_size": 16, **options})
        )


def sides(world, voxel):
    properties = world.blocks.properties(world[voxel])
    return {side for side in ("north", "east", "south", "west") if properties[side]}


def random_block(rng, blocks):
    name = rng.choice(
        ["air", "stone", "leaves", "fence", "fence", "gate", "wall", "pane", "door", "bed"]
        + ["plank_stairs"] * 3
    )
    return int(rng.choice(blocks.variants(str(name))))


def random_edit(rng, blocks):
    """A function that makes the same edit in any world, without reading it."""
    x, y, z = lo = rng.integers(-3, 2, 3).tolist()
    size = rng.integers(1, 3, 3).tolist()
    hi, block = np.add(lo, size).tolist(), random_block(rng, blocks)
    array = np.reshape([random_block(rng, blocks) for _ in range(np.prod(size))], size)
    points, ids = rng.integers(-3, 3, (5, 3)), [random_block(rng, blocks) for _ in range(5)]
    box = np.s_[x : hi[0], y : hi[1], z : hi[2]]
    return [
        lambda world: world.__setitem__((x, y, z), block),
        lambda world: world.__setitem__((x, y, z), block),
        lambda world: world.__setitem__(box, array),
        lambda world: world.edit.box(lo, hi, block),
        lambda world: world.set_many(points, ids),
        lambda world: world.edit.sphere(lo, 1.2, block),
        lambda world: world.data.__setitem__((x, y, z), block),
    ][rng.integers(7)]


def contents(world):
    return world[BOX].tobytes(), world.data.within((-8, -8, -6), (8, 8, 6))


@pytest.mark.parametrize("seed", range(4))
def test_connections_equal_a_plain_recomputation_after_random_edits_and_undos(make, seed):
    rng, world, copy = np.random.default_rng(seed), make(), make(chunk_size=32)
    world.on_edit.connect(lambda record: copy.apply(EditRecord.from_bytes(record.to_bytes())))
    past = [contents(world)]
    for _ in range(70):
        if len(past) > 1 and rng.random() < 0.25:
            after = past.pop()
            assert world.undo()
            assert contents(world) == past[-1]
            if rng.random() < 0.4:
                assert world.redo()
                assert contents(world) == after
                past.append(after)
        elif rng.random() < 0.1:
            with contextlib.suppress(KeyError), world.batch():
                for _ in range(3):
                    random_edit(rng, world.blocks)(world)
                raise KeyError
            assert contents(world) == past[-1]
        else:
            world.data[0, 0, 5] = len(past) + rng.random()  # so that the step is never empty
            past.append(contents(world))
            with world.batch():
                world.data[0, 0, 5] = rng.random()
                random_edit(rng, world.blocks)(world)
            past.append(contents(world))
        ids = world[BOX]
        assert np.array_equal(ids, connected(world.blocks, ids))
        assert not lone_parts(world.blocks, ids)
    world.settle()
    assert contents(copy) == contents(world)


@pytest.mark.parametrize("seed", range(8))
def test_edits_in_unloaded_space_come_to_the_same_through_a_save(make, tmp_path, seed):
    rng, loaded, unloaded = np.random.default_rng(seed), make(), make(path=tmp_path / "world.db")
    contents(loaded)
    for count in range(60):
        edit = random_edit(rng, loaded.blocks)
        edit(loaded), edit(unloaded)
        if count % 4 == 0:
            unloaded.save().result()
    assert unloaded.peek(0, 0, 0) is None
    unloaded.close()
    reopened = make(path=tmp_path / "world.db")
    if seed % 2:
        reopened.add_viewer((0, 0, 0), 24, meshes=False)
        reopened.settle()
        assert [reopened.peek(x, y, 0) for x in range(-4, 4) for y in range(-4, 4)] == loaded[
            -4:4, -4:4, 0
        ].ravel().tolist()
    else:  # each read sees only its own voxel right, so the order of loading differs
        for voxel in rng.integers(-3, 3, (20, 3)).tolist():
            assert reopened[voxel] == loaded[voxel]
    assert contents(reopened) == contents(loaded)


@pytest.mark.parametrize("seed", range(6))
def test_undo_of_edits_in_unloaded_space_goes_through_the_same_states(make, tmp_path, seed):
    rng, worlds = np.random.default_rng(seed), [make(chunk_size=32), make(path=tmp_path / "world.db")]
    contents(worlds[0])
    for edit in [random_edit(rng, worlds[0].blocks) for _ in range(40)]:
        edit(worlds[0]), edit(worlds[1])
    worlds[1].close()
    worlds[1] = make(path=tmp_path / "world.db")
    for step, edit in enumerate([random_edit(rng, worlds[0].blocks) for _ in range(12)]):
        for world in worlds:
            with world.batch():
                world.data[0, 0, 5] = step  # so that the step is never empty
                edit(world)
    for _ in range(12):
        assert all(world.undo() for world in worlds)
        assert contents(worlds[1]) == contents(worlds[0])


def test_merged_writes_of_doors_and_beds_come_to_the_same_and_stay_few(make, tmp_path):
    rng, loaded, unloaded = np.random.default_rng(0), make(), make(path=tmp_path / "world.db")
    contents(loaded)
    ids = [0, 0, 1, *(rng.choice(loaded.blocks.variants(name), 4).tolist() for name in ("door", "bed"))]
    ids = np.hstack(ids).tolist()
    for count in range(2000):
        voxel, block = tuple(rng.integers(-2, 2, 3).tolist()), int(rng.choice(ids))
        for world in (loaded, unloaded):
            world[voxel] = block
            if count % 50 == 0:
                world.data[voxel] = count
        if count % 10 == 0:
            unloaded.save().result()
    unloaded.close()
    with contextlib.closing(sqlite3.connect(tmp_path / "world.db")) as file:
        assert file.execute("SELECT count(*) FROM chunks").fetchone()[0] < 400
    assert contents(make(path=tmp_path / "world.db")) == contents(loaded)


def test_a_row_of_beds_across_borders_is_cleared_without_loading_it(make, tmp_path):
    world = make(path=tmp_path / "world.db")
    world.set_many([(16 * n, 0, 0) for n in range(1, 30)], "bed[facing=east]")
    assert np.count_nonzero(world[0:480, 0, 0]) == 58
    world.close()
    world = make(path=tmp_path / "world.db")
    world.set_many([(16 * n, 0, 0) for n in range(1, 30)], "air")
    assert world[15, 0, 0] == 0
    assert world.peek(16, 0, 0) is None
    assert not world[0:480, 0, 0].any()


def test_beyond_the_bounds_is_air(make):
    world = make(bounds=((0, 0, 0), (16, 16, 16)))
    world[15, 4, 0] = "fence[east=true]"
    world[15, 0:2, 0] = ["plank_stairs", "plank_stairs[facing=east]"]
    assert sides(world, (15, 4, 0)) == set()
    assert world.blocks.properties(world[15, 0, 0])["corner"] == "outer_left"


def test_connecting_on_arrival_is_a_write_but_no_edit(make):
    world, writes = make(Flat(4, "stone")), []
    assert world[0, 0, 3]
    world[0, 5, 3] = "fence"
    world.changes.written.connect(writes.append)
    assert world[-1, 5, 3]
    assert [(write.lo, write.is_edit) for write in writes] == [((0, 5, 3), False)]


def test_the_order_of_placing_makes_no_difference(make):
    pieces = [((-1, 0, 0), "fence"), ((0, 0, 0), "fence"), ((0, -1, 0), "stone"), ((-2, 0, 0), "gate")]
    world, results = make(), set()
    for order in itertools.permutations(pieces):
        world[BOX] = "air"
        for voxel, block in order:
            world[voxel] = block
        results.add(world[BOX].tobytes())
    assert len(results) == 1
    assert (sides(world, (-1, 0, 0)), sides(world, (0, 0, 0))) == ({"east", "west"}, {"west", "south"})


def test_a_write_beside_unloaded_space_loads_nothing_until_it_is_read(make):
    world = make(Flat(4, "stone"))
    assert world[0, 0, 3]
    world[0, 0, 3] = "fence"
    assert world.peek(-1, 0, 3) is None
    assert sides(world, (0, 0, 3)) == {"north", "east", "south", "west"}


def test_fences_that_loaded_as_placeholders_connect_once_their_type_is_added(make, tmp_path):
    world = make(path=tmp_path / "world.db")
    world[0:2, 0, 0] = "fence"
    world.close()
    world = make(path=tmp_path / "world.db", blocks=Blocks())
    world.add_viewer((0, 0, 0), 16, meshes=False)
    world.settle()
    world.blocks.ensure("fence")
    world.settle()
    assert world.peek(0, 0, 0) == world.blocks["fence[east=true]"]


def test_nobody_spawns_on_a_fence_or_in_reeds_under_water(make):
    world = make(Flat())
    world[-2:3, -2:3, 0] = "fence"
    world[-4:5, 3:5, 0] = world[3:5, -4:5, 0] = world.blocks.ensure("reeds[water=8]")
    x, y, z = world.spawn_point(2, 2)
    assert (world[int(x // 1), int(y // 1), 0], z) == (0, 0)


def test_following_a_neighbour_keeps_voxel_data_and_shows_in_the_same_edit(make):
    world = make()
    world[15, 0, 0] = "fence"
    world.data[15, 0, 0] = "a lead is tied here"
    world.add_viewer((16, 0, 0), 16)
    world.settle()
    edits = []
    world.changes.edited.connect(edits.append)
    world[16, 0, 0] = "fence"
    assert world.blocks.properties(world.peek(15, 0, 0))["east"]
    world.settle()
    assert [sorted(tuple(edit.coord) for edit in batch) for batch in edits] == [[(0, 0, 0), (1, 0, 0)]]
    assert world.data[15, 0, 0] == "a lead is tied here"


@pytest.mark.parametrize(("turns", "mirror"), [(1, None), (3, "x"), (0, "y"), (2, "z")])
def test_a_paste_needs_no_mending_and_joins_what_is_there(make, turns, mirror):
    rng, world = np.random.default_rng(turns), make()
    names = ["air", "fence", "wall", "pane", "gate", "plank_stairs", "plank_stairs", "plank_stairs"]
    world[40:46, 0:6, 0] = [
        [rng.choice(world.blocks.variants(str(rng.choice(names)))) for _ in range(6)] for _ in range(6)
    ]
    model = world.copy((40, 0, 0), (46, 6, 1))
    world.paste(model, (-3, -3, 0), turns=turns, mirror=mirror)
    assert np.array_equal(world[-3:3, -3:3, 0:1], model.oriented(turns, mirror).to_array(world.blocks))
    world[3, -3:3, 0] = "stone"
    assert np.array_equal(world[BOX], connected(world.blocks, world[BOX]))


def test_stairs_fill_their_corners(make):
    world, state = make(), Blocks.state
    world.add_viewer((0, 0, 0), 16, meshes=False)
    world.settle()
    world[0, 0, 0] = state(world.blocks, "plank_stairs", facing="south")
    world[0, 1, 0] = state(world.blocks, "plank_stairs", facing="east")  # behind it, and rising to the west

    def heights():
        return [[world.raycast((x, y, 2), (0, 0, -1)).point[2] for x in (0.25, 0.75)] for y in (0.75, 0.25)]

    assert heights() == [[1, 0.5], [0.5, 0.5]]
    world[0, -1, 0], world[0, 1, 0] = world[0, 1, 0], "air"
    assert heights() == [[1, 1], [1, 0.5]]


@pytest.mark.parametrize("z", [3, 15])
@pytest.mark.parametrize("is_loaded", [True, False])
def test_a_door_is_placed_changed_and_removed_as_one(make, tmp_path, z, is_loaded):
    world = make(path=tmp_path / "world.db")
    world[0, 0, z] = "door"
    world.set_state((0, 0, z + 1), open=True)
    world.data[0, 0, z] = "locked"
    door = [world.blocks.state("door", open=True, part=part) for part in ("lower", "upper")]
    assert world[0, 0, z : z + 2].tolist() == door
    if not is_loaded:
        world.close()
        world = make(path=tmp_path / "world.db")
    world[0, 0, z + 1] = "stone"
    assert world[0, 0, z] == 0
    assert (0, 0, z) not in world.data
    assert world.undo()
    assert world[0, 0, z : z + 2].tolist() == door
    assert world.data[0, 0, z] == "locked"


def test_a_slice_of_two_is_one_door_and_keeps_its_data(make):
    world = make()
    for _ in range(2):
        world[0, 0, 0:2] = "door"
        world.data[0, 0, 0] = world.data.get((0, 0, 0), 0) + 1
    assert [world.blocks.properties(block).get("part") for block in world[0, 0, 0:3]] == [
        "lower",
        "upper",
        None,
    ]
    assert world.data[0, 0, 0] == 2


def test_a_bed_that_is_turned_moves_its_other_part(make):
    world = make()
    world[0, 0, 0] = "bed"
    world.set_state((0, 0, 0), facing="east")
    assert np.argwhere(world[-1:2, -1:2, 0]).tolist() == [[0, 1], [1, 1]]


def test_a_door_with_no_room_for_its_top_is_refused(make):
    world = make(bounds=((0, 0, 0), (4, 4, 4)))
    with pytest.raises(OutOfBounds):
        world[0, 0, 3] = "door"
    assert world[0, 0, 3] == 0


def test_what_follows_neighbours_cannot_be_set(make):
    world = make()
    world[0, 0, 0], world[2, 0, 0] = "fence", "door"
    for voxel, change in (((0, 0, 0), {"north": True}), ((2, 0, 0), {"part": "upper"})):
        with pytest.raises(ValueError, match="depends on its neighbours"):
            world.set_state(voxel, **change)


def test_generated_structures_connect_at_any_chunk_size_and_are_no_edits(make):
    pen = np.full((7, 7, 2), "", object)
    pen[[0, -1], :, 0] = pen[:, [0, -1], 0] = "fence"
    pen[3, 0, 0], pen[2:5, 3, 0], pen[4, 4, 0] = "door", "plank_stairs", "plank_stairs[facing=east]"
    terrain = Terrain(
        structures=[Structure(pen, 1.0, spacing=12, max_slope=9, mirror=True, height=(-99, 99))], trees=[]
    )
    small, large = make(terrain), make(terrain, chunk_size=32)
    x, y, z = map(int, small.spawn_point())
    box = np.s_[x - 16 : x + 16, y - 16 : y + 16, z - 10 : z + 10]
    small.add_viewer((x, y, z), 40, meshes=False)
    small.settle()
    ids, inner = large[box], np.s_[1:-1, 1:-1]
    assert all(
        small.peek(x + i - 16, y + j - 16, z + k - 10) == ids[i, j, k] for i, j, k in np.argwhere(ids > 54)
    )
    assert np.isin(ids, large.blocks.matching("fence[east=true,north=true]")).any()
    assert np.isin(ids, large.blocks.matching("door[part=upper]")).any()
    assert np.array_equal(ids[inner], connected(large.blocks, ids)[inner])
    assert not [voxel for voxel in lone_parts(large.blocks, ids) if 0 < voxel[2] < 19]
    assert list(small.edit.records()) == []
