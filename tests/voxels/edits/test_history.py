import numpy as np
import pytest

from tests.support.editing import PlainWorld, reordered_blocks, unload
from voxelecs import EditRecord, Empty, UsageError, tick
from voxelecs.voxels.editor import Editor


class Stop(Exception):
    pass


def edit_in_batches(world, plain, rng, depth=0):
    """A batch of edits and of other batches, any of which may be rolled back."""
    state = plain.state()
    try:
        with world.batch():
            for _ in range(rng.integers(1, 4)):
                if depth < 2 and rng.random() < 0.3:
                    edit_in_batches(world, plain, rng, depth + 1)
                else:
                    plain.edit(world, rng)
                if rng.random() < 0.1:
                    world[tuple(rng.integers(40, size=3) + plain.lo)]
            if rng.random() < 0.4:
                raise Stop
    except Stop:
        plain.restore(state)


@pytest.mark.parametrize("seed", range(8))
def test_any_sequence_can_be_undone_redone_and_replayed(layered, tmp_path, seed):
    world = layered(path=tmp_path / "w.db" if seed % 2 else None)
    world.history.limit = 2**30
    plain, rng, records = PlainWorld((-20, -21, -19)), np.random.default_rng(seed), []
    world.on_edit.connect(records.append)
    past, future = [], []
    for _ in range(70):
        choice, state, count = rng.random(), plain.state(), len(records)
        if choice < 0.55:
            plain.edit(world, rng) if choice < 0.35 else edit_in_batches(world, plain, rng)
            world.settle()
            assert len(records) - count <= 1
            if len(records) > count:
                past, future = [*past, state], []
        elif choice < 0.8:
            travel, source, target = (
                (world.undo, past, future) if choice < 0.7 else (world.redo, future, past)
            )
            assert travel() == bool(source)
            if source:
                target.append(state)
                plain.restore(source.pop())
        elif choice < 0.92:
            world.save().result()
        elif choice < 0.96:
            unload(world, plain.lo, plain.hi)
        else:
            plain.check(world)
        world.settle()

    twin, joiner = layered(reordered_blocks(), chunk_size=32), layered(reordered_blocks(), chunk_size=64)
    for record in records:
        twin.apply(EditRecord.from_bytes(record.to_bytes()))
    plain.check(twin)
    if seed < 4:
        for record in world.edit.records():
            joiner.apply(EditRecord.from_bytes(record.to_bytes()))
        plain.check(joiner)
    last = plain.state()
    for _ in past:
        assert world.undo()
    assert not world.undo()
    PlainWorld(plain.lo).check(world)
    for _ in past:
        assert world.redo()
    plain.restore(last)
    plain.check(world)
    if seed % 2:
        world.close()
        plain.check(layered(reordered_blocks(), path=tmp_path / "w.db"))


@pytest.mark.parametrize("seed", range(4))
def test_unloaded_edits_survive_a_short_history_and_many_saves(layered, seed):
    world, plain, rng = layered(), PlainWorld((-4, -4, -4), 20), np.random.default_rng(seed)
    world.history.limit = 60_000
    states = []
    for _ in range(150):
        states.append(plain.state())
        with world.batch():
            world[500, 0, 0] = "dirt"  # so that every step counts
            plain.edit(world, rng)
        if rng.random() < 0.5:
            world.save().result()
        assert world.history.nbytes <= 60_000
    while world.undo():
        plain.restore(states.pop())
    assert 100 < len(states) < 150
    plain.check(world)


def test_a_step_too_large_to_keep_takes_the_older_ones_with_it(make_world):
    world = make_world(Empty())
    world.history.limit = 10_000
    world[0, 0, 0] = "stone"
    assert world.history.can_undo
    world[0:32, 0:32, 0:32] = np.ones((32, 32, 32), int) * 2
    assert not world.undo()
    assert world.history.nbytes == 0


def test_a_batch_that_is_not_undoable_leaves_the_history_alone(make_world):
    world = make_world(Empty())
    world[0, 0, 0] = "stone"
    with world.batch(undoable=False):
        world[1, 0, 0] = "dirt"
    assert world.undo()
    assert world[0:2, 0, 0].tolist() == [0, world.blocks["dirt"]]
    world.history.clear()
    assert not world.history.can_redo


def test_a_batch_refuses_what_would_outlive_its_rollback(make_world, tmp_path):
    world = make_world()
    with world.batch():
        for call in (world.undo, world.redo, world.save, lambda: world.saves.backup(tmp_path / "b.db")):
            with pytest.raises(UsageError, match="batch"):
                call()


def test_neither_a_tick_nor_closing_saves_half_a_batch(make_world, tmp_path, caplog):
    world = make_world(Empty(), path=tmp_path / "w.db")
    world.saves.interval = 0
    world[0, 0, 0] = "stone"
    with world.batch():
        world[1, 0, 0] = "stone"
        tick(0)
        world.close()
    assert "rolled back" in caplog.text
    assert make_world(Empty(), path=tmp_path / "w.db")[0:2, 0, 0].tolist() == [1, 0]


def test_ctrl_c_in_a_large_edit_leaves_none_of_it(make_world):
    world, seen = make_world(Empty()), []
    assert not world[0:32, 0, 0].any()
    voxels = world.resource(Editor).voxels
    write = voxels.write

    def interrupted(coord, piece):
        seen.append(coord)
        if len(seen) == 4:
            raise KeyboardInterrupt
        return write(coord, piece)

    voxels.write = interrupted
    with pytest.raises(KeyboardInterrupt):
        world[0:100, 0, 0] = "stone"
    assert not world[0:100, 0, 0].any()
