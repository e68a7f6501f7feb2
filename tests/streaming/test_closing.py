"""`close` tells the game of every chunk that had arrived, and saves what its handlers edit."""

import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import Flat, Generator, StorageError
from voxelecs.voxels.saving.store import Store


class Game:
    """Leaves a brick in each chunk that unloads, as a game might store the entities that stood there."""

    def __init__(self, manual_world, path):
        self.open = lambda: manual_world(Flat(4), path=path, light=False)
        world = self.world = self.open()
        self.arrived, self.unloaded = m.record(world.on_generated), m.record(world.on_unloaded)
        world.on_unloaded.connect(self.leave_brick)
        self.viewer = world.add_viewer((8, 8, 8), 0)
        world.settle(30)

    def leave_brick(self, event):
        self.world[tuple(16 * part for part in event.coord)] = "brick"

    def bricks(self):
        """For each chunk that arrived, whether the save has its brick."""
        with self.open() as world:
            return {
                world[tuple(16 * c for c in event.coord)] == world.blocks["brick"] for event in self.arrived
            }

    def assert_all_unloaded_and_saved(self):
        assert self.world.closed
        assert coords(self.unloaded) == coords(self.arrived)
        assert self.bricks() == {True}


def coords(events):
    return sorted(event.coord for event in events)


@pytest.fixture
def game(manual_world, tmp_path):
    return Game(manual_world, tmp_path / "w.db")


@pytest.mark.parametrize("budget", [None, 0])
def test_each_chunk_unloads_once_and_the_handlers_edits_are_saved(game, budget):
    game.world.budget_ms = budget
    game.viewer.position = (1000, 8, 8)
    for _ in range(4 * (budget == 0)):  # some have gone, some are about to, and some have yet to arrive
        voxelecs.tick(0)
    game.world.close()
    game.assert_all_unloaded_and_saved()


def test_closing_without_saving_still_tells_the_game(game):
    game.world.close(save=False)
    assert coords(game.unloaded) == coords(game.arrived)
    assert game.bricks() == {False}


def test_a_chunk_that_had_not_arrived_or_had_failed_does_not_unload(manual_world, pool):
    world = manual_world(Generator(m.hills, sky_top=0))
    arrived, batches = m.record(world.on_generated), m.record(world.changes.unloading)
    world.add_viewer((0, 0, 0), 0)
    voxelecs.tick(0)
    pool.run(), pool.fail(), pool.run()
    voxelecs.tick(0)
    world.close()
    assert sorted(tuple(coord) for batch in batches for coord in batch.coords) == coords(arrived)
    assert len(arrived) == 2


def test_a_handler_can_still_read_its_chunk_and_its_components(game):
    world, seen = game.world, []
    world.on_unloaded.connect(
        lambda event: seen.append(m.component(world, event.coord, voxelecs.ChunkVoxels).palette)
    )
    world.close()
    assert [world.blocks["brick"] in palette for palette in seen] == [True] * len(game.arrived)


def test_a_handler_that_raises_stops_neither_the_others_nor_the_save(game, caplog):
    errors = m.record(game.world.on_error)
    game.world.on_unloaded.disconnect(game.leave_brick)
    game.world.on_unloaded.connect(lambda event: 1 / 0)
    game.world.on_unloaded.connect(game.leave_brick)
    game.world.close()
    assert len(errors) == len(game.arrived)
    game.assert_all_unloaded_and_saved()


@pytest.mark.parametrize("cause", ["close", "viewer"])
@pytest.mark.parametrize("handler", ["last", "first", "of the feed"])
def test_a_handler_that_closes_the_world_robs_no_other_of_a_chunk(game, cause, handler):
    world = game.world
    signal = world.changes.unloading if handler == "of the feed" else world.on_unloaded
    signal.connect(lambda event: world.close())
    if handler == "first":
        signal.disconnect(game.leave_brick)
        signal.connect(game.leave_brick)
    if cause == "close":
        world.close()
    else:
        game.viewer.remove()
        voxelecs.tick(0)
    game.assert_all_unloaded_and_saved()


@pytest.mark.parametrize("fails", ["at once", "after the handlers"])
def test_if_the_save_fails_the_world_goes_on_and_each_arrival_still_has_one_unloading(
    game, monkeypatch, caplog, fails
):
    world, write, count = game.world, Store.write, len(game.arrived)

    def full_disk(store, snapshots):
        if fails == "at once" or game.unloaded:
            raise OSError("the disk is full")
        write(store, snapshots)

    world[3, 3, 9] = "dirt"
    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", full_disk)
        with pytest.raises(StorageError, match="still open"):
            world.close()
    assert len(game.unloaded) == (0 if fails == "at once" else count)
    world.settle(30)
    assert len(game.arrived) - len(game.unloaded) == count
    world.close()
    game.assert_all_unloaded_and_saved()
    assert game.open()[3, 3, 9] == m.DIRT


@pytest.mark.parametrize("ending", ["close", "give up"])
def test_a_batch_that_spans_ticks_is_never_saved_by_halves(game, ending):
    world = game.world
    world.saves.interval = 0
    with world.batch():
        world[3, 3, 9] = "dirt"
        for _ in range(3):
            voxelecs.tick(0)
            world.pool.run_all()
        world.close(save=ending == "close")
    assert game.open()[3, 3, 9] == 0


def test_a_handler_cannot_tick_while_the_world_closes(shown_world, caplog):
    world, _, viewer = shown_world()
    errors, count = [], len(world.chunks)
    world.on_error.connect(lambda event: errors.append(type(event.error)))
    world.on_unloaded.connect(lambda event: (viewer.remove(), world.settle(30)))
    world.close()
    assert errors == [voxelecs.UsageError] * count
    assert world.closed
