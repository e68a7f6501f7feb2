"""Density in the voxel map: reading, writing, undo, records, models, saves and the network."""

import zlib

import numpy as np
import pytest

from tests.support.network import Game, assert_equal
from tests.support.sculpted import BOX, HI, LO, NAMES, edit_at_random, lay_ground, state
from voxelecs import Blocks, EditRecord, Empty, FormatError, Model, OutOfBounds, RawVoxels, VoxelSnapshot
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.voxels.edits.apply import Traits
from voxelecs.voxels.edits.merging import merged
from voxelecs.voxels.edits.writes import BoxWrite, DataWrite, DensityWrite, PointWrite
from voxelecs.voxels.replay import EditReplay
from voxelecs.voxels.saving.rows import SavedChunk
from voxelecs.voxels.saving.store import Stored

STEP = 1 / 127


@pytest.fixture
def ground(make_world):
    return lay_ground(make_world(Empty()), slope=0.3)


def name_at(world, *voxel):
    return world.blocks.name(world[voxel])


@pytest.mark.parametrize("size", [16, 32, 64])
def test_a_chunk_keeps_any_magnitudes_and_stores_only_those_that_are_not_full(size):
    rng = np.random.default_rng(size)
    ids = rng.integers(3, 8, (size,) * 3).astype(np.uint16)
    full = np.full(ids.shape, 127, np.uint8)
    magnitudes = np.where(rng.random(ids.shape) < 0.1, rng.integers(0, 127, ids.shape), full).astype(np.uint8)
    chunk, plain = PaletteChunk.from_dense(ids, magnitudes), PaletteChunk.from_dense(ids)
    assert np.array_equal(chunk.dense(size), ids)
    assert np.array_equal(chunk.magnitudes(size), magnitudes)
    assert np.array_equal(chunk.magnitudes(size, (1, 2, 3), (4, 5, size - 3)), magnitudes[1:5, 2:7, 3:])
    assert chunk.nbytes - plain.nbytes < 0.35 * size**3
    assert PaletteChunk.from_dense(ids, full).nbytes == plain.nbytes
    assert PaletteChunk.from_dense(ids * 0 + 5, full).nbytes == 0


def test_density_reads_back_within_a_step_and_agrees_with_the_ids(make_world):
    world, values = make_world(Empty()), np.random.default_rng(0).uniform(-1, 1, (24, 24, 24))
    values[0, 0, :4] = 0, 1e-9, -1, 1
    world.density[BOX] = values
    assert np.abs(world.density[BOX] - values).max() <= STEP
    assert np.array_equal(world[BOX], (values > 0) * world.blocks["smooth_stone"])
    assert np.array_equal(world.density[BOX] > 0, values > 0)
    assert world.density[-12, -12, -9] == 1.0
    assert world.density[0, 0:3, 0:2].shape == (3, 2)


def test_a_block_written_with_no_density_is_full_and_keeps_the_shape_only_if_it_stays_as_smooth(ground):
    below, above = ground.density[0, 0, -1], ground.density[0, 0, 0]
    assert -0.5 < above < 0 < below < 0.5
    ground[0, 0, -1], ground[0, 0, 0] = "smooth_sand", "water"
    assert (ground.density[0, 0, -1], ground.density[0, 0, 0]) == (below, above)
    ground[0, 0, 0] = "brick"
    assert ground.density[0, 0, 0] == 1
    ground[0, 0, 0] = "air"
    assert ground.density[0, 0, 0] == above
    ground[0, 0, -1], ground[0, 0, 0] = "air", "smooth_sand"
    assert (ground.density[0, 0, -1], ground.density[0, 0, 0]) == (-1, 1)


def test_new_ground_takes_the_material_that_it_touches_and_leaves_blocks_alone(ground):
    ground[2, 0, 0], ground[2, 0, 3], ground[2, 0, 2] = "smooth_sand", "brick", "water"
    ground.density[2, 0, 1:5] = 0.5
    names = [name_at(ground, 2, 0, z) for z in range(1, 5)]
    assert names == ["smooth_sand", "smooth_sand", "brick", "smooth_dirt"]  # the last touches none
    ground.density[2, 0, 1:5] = np.ma.array([-1, -1, -1, -1], mask=[True, False, False, False])
    assert [name_at(ground, 2, 0, z) for z in range(1, 5)] == ["smooth_sand", "air", "brick", "air"]


def test_the_default_material_is_never_a_cube_that_has_its_name(make_world):
    blocks = Blocks()
    blocks.add("smooth_stone")
    world = make_world(Empty(), blocks=blocks)
    with pytest.raises(ValueError, match="needs a smooth block"):
        world.density[0, 0, 0] = 1
    clay = blocks.add("clay", smooth=True)
    world.density[0, 0, 0] = 1
    assert world[0, 0, 0] == clay


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (np.nan, ValueError, "NaN"),
        ([0.5, np.nan], ValueError, "NaN"),
        (1.01, ValueError, "from -1"),
        (-np.inf, ValueError, "from -1"),
        ([0, 0, 0], ValueError, "does not fit"),
        ("smooth_dirt", TypeError, "numbers"),
        (None, TypeError, "numbers"),
    ],
)
def test_a_bad_density_is_refused_and_changes_nothing(ground, value, error, text):
    before = state(ground)
    with pytest.raises(error, match=text):
        ground.density[0, 0, -1:1] = value
    assert state(ground) == before
    assert not ground.history.can_undo


@pytest.mark.parametrize("arguments", [{"kind": "liquid"}, {"shape": "slab"}, {"solid": False}])
def test_only_a_solid_opaque_block_can_be_smooth(arguments):
    with pytest.raises(ValueError, match="smooth is for"):
        Blocks().add("odd", smooth=True, **arguments)


def test_density_stays_within_the_bounds(make_world):
    world = make_world(Empty(), bounds=((0, 0, 0), (8, 8, 8)))
    with pytest.raises(OutOfBounds):
        world.density[6:10, 0, 0] = 1
    assert "smooth_stone" not in world.blocks
    assert world.sculpt.add((8, 4, 4), 3) == {"smooth_stone": np.count_nonzero(world[BOX])}
    assert (world.density[8:12, 0:8, 0:8] == -1).all()


@pytest.mark.parametrize("seed", range(3))
def test_undo_and_redo_pass_through_every_state(ground, seed):
    rng, states = np.random.default_rng(seed), [state(ground)]
    for _ in range(40):
        used = ground.history.nbytes
        edit_at_random(ground, rng)
        if ground.history.nbytes > used:
            states.append(state(ground))
    assert len(states) > 25
    for expected in states[-2::-1]:
        assert ground.undo()
        assert state(ground) == expected
    for expected in states[1:]:
        assert ground.redo()
        assert state(ground) == expected


def test_a_batch_that_fails_takes_its_sculpting_back(ground):
    before, rng = state(ground), np.random.default_rng(5)

    def sculpt_and_fail():
        with ground.batch():
            for _ in range(20):
                edit_at_random(ground, rng)
            raise KeyError

    with pytest.raises(KeyError):
        sculpt_and_fail()
    assert state(ground) == before


@pytest.mark.parametrize("size", [16, 64])
def test_records_give_the_same_ground_in_unloaded_chunks_and_after_a_save(make_world, tmp_path, size):
    world, records, rng = make_world(Empty()), [], np.random.default_rng(size)
    world.on_edit.connect(lambda record: records.append(record.compacted().to_bytes()))
    lay_ground(world, slope=0.3)
    for _ in range(60):
        edit_at_random(world, rng)
    world.undo()
    world.settle()

    def opened(name):
        blocks = Blocks.default()
        for each in reversed(NAMES):  # other ids than the first world's
            blocks.ensure(each)
        return make_world(Empty(), chunk_size=size, path=tmp_path / name, blocks=blocks)

    with opened("pending") as other:
        for record in records:
            other.apply(EditRecord.from_bytes(record))
    for _ in range(2):  # from pending writes, and then from whole chunks
        with opened("pending") as other:
            assert state(other) == state(world)
    late = opened("late")
    for record in world.edit.records():
        late.apply(record)
    assert state(late) == state(world)


def test_a_compacted_record_resets_the_density_of_ground_that_was_removed_and_put_back(ground, make_world):
    other, records = lay_ground(make_world(Empty()), slope=0.3), []
    ground.on_edit.connect(records.append)
    with ground.batch():
        for name in ("air", "smooth_dirt"):
            ground[0, 0, -1] = name
        for name in ("smooth_sand", "smooth_dirt"):
            ground[0, 1, -1] = name
    ground.settle()
    before = state(other)
    other.apply(records[0].compacted(), undoable=True)
    assert other.density[0, 1, -1] < other.density[0, 0, -1] == 1
    assert state(other) == state(ground)
    other.undo()
    assert state(other) == before


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"magnitudes": np.full((2, 2, 2), 128, np.uint8)}, "from 0 to 127"),
        ({"magnitudes": np.full((2, 2, 2), -1)}, "from 0 to 127"),
        ({"magnitudes": np.zeros((2, 2, 1), np.uint8)}, "one 3D shape"),
        ({"ids": np.full((2, 2, 2), 60000, np.uint16)}, "60000"),
    ],
)
def test_raw_ground_that_a_save_could_not_hold_is_refused(ground, changes, text):
    raw, before = ground.resource(RawVoxels), state(ground)
    ids, magnitudes = raw.read_ground((0, 0, 0), (2, 2, 2))
    arguments = {"ids": ids, "magnitudes": magnitudes, "mask": np.ones(ids.shape, bool)} | changes
    with pytest.raises(ValueError, match=text):
        raw.write_ground((0, 0, 0), **arguments)
    assert state(ground) == before


def test_saved_ground_is_smooth_before_the_game_has_added_its_blocks(make_world, tmp_path):
    with make_world(Empty(), path=tmp_path / "save") as world:
        world.sculpt.add((0, 0, 0), 3)
        world.sculpt.add((4, 0, 0), 3, world.blocks.add("ash", smooth=True))
        before, picture = state(world), world.blocks.image("smooth_stone")
    game = Game(Empty(), world_options={"path": tmp_path / "save"})
    for world in (game.world, game.join().world):
        assert state(world) == before
        assert np.array_equal(world.blocks.image("smooth_stone"), picture)
    for name in ("ash", "smooth_stone"):
        assert game.world.blocks[name] == game.world.blocks.add(name, smooth=True, color="red")
    assert state(game.world) == before


def test_merged_writes_leave_the_same_density():
    rng, blocks = np.random.default_rng(0), Blocks()
    for name in "abc":
        blocks.add(name, smooth=name != "c")
    traits = Traits(blocks.tables.flags, blocks.tables.type, blocks.tables.surface)

    def numbers(shape, end, dtype):
        return rng.integers(end, size=shape, dtype=dtype)

    def write():
        lo, kind = rng.integers(0, 2, 3), rng.integers(5)
        if kind == 0:
            return DataWrite(tuple(lo.tolist()), "1")
        shape = (4,) if kind == 1 else (2, 2, 2)
        ids, magnitudes = numbers(shape, 4, np.uint16), numbers(shape, 128, np.uint8)
        if kind == 1:
            return PointWrite(rng.integers(0, 3, (4, 3)), ids)
        box, mask = (tuple(lo.tolist()), tuple((lo + 2).tolist())), rng.random(shape) < 0.6
        return DensityWrite(*box, magnitudes, mask) if kind == 2 else BoxWrite(*box, ids, mask)

    for _ in range(60):
        writes, results = [write() for _ in range(rng.integers(1, 9))], []
        base = PaletteChunk.from_dense(numbers((16,) * 3, 4, np.uint16), numbers((16,) * 3, 128, np.uint8))
        for version in (writes, merged(writes, ((0, 0, 0), (16, 16, 16)), blocks.catalog)):
            replay = EditReplay((0, 0, 0), 16, SavedChunk(base, {}), Stored(None, [(1, version)]), None)
            while replay.apply_next(None, traits):
                pass
            packed, data = replay.chunk
            results.append((packed.dense(16).tobytes(), packed.magnitudes(16).tobytes(), dict(data)))
        assert results[0] == results[1]


def test_bytes_with_a_density_out_of_range_or_cut_short_are_refused(ground):
    write = DensityWrite((0, 0, 0), (1, 1, 1), np.full((1, 1, 1), 128, np.uint8))
    with pytest.raises(FormatError, match="density is out of range"):
        EditRecord.from_bytes(EditRecord([write], {}, "x").to_bytes())
    raw, ids = ground.resource(RawVoxels), np.arange(len(ground.blocks), dtype=np.int32)
    plain = zlib.decompress(raw.encode_chunk(raw.map.chunks[0, 0, 0], {}))
    for damaged, text in ((plain[:-1], "cut short"), (plain[:-1] + b"\xff", "out of range")):
        with pytest.raises(FormatError, match=text):
            raw.decode_chunk((0, 0, 0), zlib.compress(damaged), ids)


def test_a_job_keeps_the_density_that_it_was_given(ground):
    raw = ground.resource(RawVoxels)
    ground[1, 1, 9] = "brick"  # so that the chunk may be changed in place
    chunk, lease = raw.map.chunks[0, 0, 0], raw.map.lease()
    before = chunk.words.copy()
    ground.sculpt.dig((3, 3, 1), 2)
    ground[1, 1, 9] = "air"
    assert lease
    assert np.array_equal(chunk.words, before)


def test_a_job_queue_reads_the_density_around_its_chunk(ground):
    expected = ground.density[-1:17, -1:17, -17:1]
    snapshot = VoxelSnapshot(ground.resource(RawVoxels).map, np.array([(0, 0, -1)]), 1, ground.blocks.tables)
    ground.sculpt.dig((3, 3, 0), 3)
    assert np.array_equal(snapshot.density(0), expected)


def test_a_copy_pastes_with_its_density_turned_and_mirrored_into_another_world(ground, make_world):
    ground.sculpt.add((2, -3, 1), 3.3)
    model, density = ground.copy(LO, HI), ground.density[BOX]
    assert np.array_equal(model.to_density(ground.blocks), density)
    other = make_world(Empty())
    other.sculpt.add((0, 0, 0), 6)
    other.paste(model, LO, turns=1, mirror="x", air=True)
    assert np.array_equal(other.density[BOX], np.rot90(density[::-1]))
    assert name_at(other, 0, 0, -5) == "smooth_dirt"


def test_pasting_without_air_joins_the_two_grounds(ground, make_world):
    ball = make_world(Empty())
    ball.sculpt.add((0.3, 0, 1), 4.2)
    expected = np.maximum(ground.density[BOX], ball.density[BOX])
    ground.paste(ball.copy((-7, -7, -7), (8, 8, 8)), (-7, -7, -7))
    assert np.array_equal(ground.density[BOX], expected)


def test_a_model_is_made_from_an_array_of_density():
    blocks, density = Blocks(), np.linspace(-1, 1, 8).reshape(2, 2, 2)
    model = Model.from_array(np.zeros((2, 2, 2), int), blocks, density=density)
    assert list(model.names) == ["smooth_stone"] * 4
    assert np.abs(model.to_density(blocks) - density).max() <= STEP
    with pytest.raises(ValueError, match="shape"):
        Model.from_array(np.zeros((2, 2, 3), int), blocks, density=density)


@pytest.mark.parametrize("seed", range(2))
def test_clients_and_the_server_sculpt_one_ground(seed):
    game, rng = Game(Empty()), np.random.default_rng(seed)
    lay_ground(game.world, slope=0.3)
    game.world.blocks.add("own", smooth=True)
    clients = [game.join(), game.join()]
    assert clients[0].world.blocks.definition("own").smooth
    for _ in range(40):
        edit_at_random([game.world, *(client.world for client in clients)][rng.integers(3)], rng)
        game.tick(rng.integers(3), dt=0.2)
    clients.append(game.join())
    game.settle(*clients)
    for client in clients:
        assert not client.refusals
        assert_equal(client.world, game.world)
    assert not game.errors


def test_a_stroke_on_its_way_leaves_what_another_player_has_built_and_dug():
    game = Game(Empty())
    lay_ground(game.world)
    chest, slow = game.world.blocks.ensure("chest"), game.join()
    game.world[4, 4, 0], game.world.data[4, 4, 0], game.world[5, 4, -1] = chest, "gold", "air"
    slow.world.sculpt.add((4, 4, 0), 3, strength=0.05)
    game.settle(slow)
    assert (game.world[4, 4, 0], game.world.data[4, 4, 0], game.world[5, 4, -1]) == (chest, "gold", 0)
    assert game.world.density[3, 3, -1] > game.world.density[-9, -9, -1]
    assert_equal(slow.world, game.world)


def test_a_client_shows_its_own_dig_until_it_is_refused():
    game = Game(Empty(), check_edit=lambda player, record: False)
    lay_ground(game.world)
    client = game.join()
    client.world.sculpt.dig((4, 4, 0), 3, strength=0.2)  # only the density changes
    assert state(client.world) != state(game.world)
    game.settle(client)
    assert len(client.refusals) == 1
    assert state(client.world) == state(game.world)


def test_a_density_edit_has_the_chunks_around_it_meshed_again(ground):
    shown = []
    ground.add_viewer((0, 0, 0))
    ground.settle()
    ground.on_shown.connect(lambda event: shown.append(tuple(event.coord)))
    ground.density[0, 5, -1] = 0.9
    ground.settle()
    assert {(0, 0, -1), (-1, 0, -1)} <= set(shown)
