import contextlib
import itertools
import json
import random
import signal
import sqlite3

import numpy as np
import pytest

import voxelecs
from tests.support.block_updates import STEP, places, rules_world, run, run_until_asleep
from tests.support.old_saves import downgrade_to_version_1
from voxelecs import Blocks, RawVoxels, StorageError, interrupts
from voxelecs.features.block_updates import entries
from voxelecs.features.block_updates.ticker import BlockTicker
from voxelecs.voxels import saver
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.saving.store import Store


def edit_cache_of(world):
    return world.resource(Editor).voxels.edit_cache


@pytest.fixture
def path(tmp_path):
    return tmp_path / "world.db"


def with_crop(path, padding=0):
    blocks = Blocks.default()
    for number in range(padding):
        blocks.add(f"other {number}")
    blocks.add("crop")
    world, calls = rules_world(path=path, blocks=blocks), []
    world.rules.on_tick("crop", lambda *voxel: calls.append((voxel, world.rules.steps)))
    return world, calls


def test_ticks_are_saved_by_name_and_outlive_runs_that_do_not_use_them(path):
    world, _ = with_crop(path)
    world[1, 2, 3] = "crop"
    world.rules.schedule((1, 2, 3), 10)
    run(world, 4)
    world.close()
    with rules_world(path=path) as world:
        assert not list(world.notes)
        world[0, 0, 0] = "brick"
        run(world, 20)
    with rules_world(path=path) as world:
        world.rules.falling("sand")
        world[5, 5, 2] = "sand"
        run(world, 20)
    world, calls = with_crop(path, padding=3)
    run(world, 20)
    assert calls == [((1, 2, 3), 6)]
    world.close()
    with rules_world(path=path) as world:
        assert world.resource(RawVoxels).read_blobs("rules", [(0, 0, 0)]) == {}


def test_a_save_in_the_middle_of_a_step_repeats_and_loses_no_call(path):
    world, first = with_crop(path)
    world[0:6, 0, 0] = "crop"
    for x in range(6):
        world.rules.schedule((x, 0, 0))
    world.budget_ms = 1e-6
    while len(first) < 2:
        voxelecs.tick(STEP)
    world.close()
    world, second = with_crop(path)
    run(world, 3)
    assert [x for (x, _, _), _ in first + second] == list(range(6))


@pytest.mark.usefixtures("usual_sigint_handler")
@pytest.mark.parametrize("reopen", [False, True])
def test_a_rule_that_ctrl_c_breaks_into_runs_again_in_a_later_tick(path, monkeypatch, reopen):
    def stuck(*voxel):
        world[voxel] = "log"
        attempts.append(voxel)
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(interrupts, "STUCK_SECONDS", 0)
    world, attempts = rules_world(path=path), []
    world.rules.on_tick("brick", stuck)
    world[1, 2, 3], world.budget_ms = "brick", None
    world.rules.schedule((1, 2, 3))
    world.save().result()
    with pytest.raises(KeyboardInterrupt):
        voxelecs.tick(4 * STEP)
    assert (attempts, world[1, 2, 3]) == ([(1, 2, 3)], world.blocks["brick"])
    if reopen:
        world.close()
        world = rules_world(path=path)
    world.rules.remove("brick")
    world.rules.on_tick("brick", lambda *voxel: attempts.append(voxel))
    run(world, 5)
    assert attempts == [(1, 2, 3)] * 2


def test_a_rule_that_closes_the_world_does_not_run_again(path):
    world, _ = with_crop(path)
    world.rules.remove("crop")
    world.rules.on_tick("crop", lambda *voxel: world.close())
    world[1, 2, 3] = "crop"
    world.rules.schedule((1, 2, 3))
    world.save().result()
    voxelecs.tick(STEP)
    assert world.closed
    world, calls = with_crop(path)
    run(world, 5)
    assert calls == []


def test_a_save_that_a_rules_own_edit_starts_does_not_hold_that_call(path, monkeypatch):
    world, _ = with_crop(path)
    world.rules.remove("crop")
    world.rules.on_tick("crop", lambda x, y, z: world.set_many([(x, 9, z)], "log"))
    world[0:2, 0, 0] = "crop"
    for x in range(2):
        world.rules.schedule((x, 0, 0))
    world.budget_ms = 1e-6
    while not world[0, 9, 0]:
        voxelecs.tick(STEP)
    world.save().result()
    monkeypatch.setattr(saver, "_MAX_UNSAVED", 0)
    while not world[1, 9, 0]:
        voxelecs.tick(STEP)
    edit_cache_of(world).writer.drain()
    world.close(save=False)
    world, calls = with_crop(path)
    run(world, 5)
    assert (world[1, 9, 0], calls) == (world.blocks["log"], [])


@pytest.mark.parametrize("ticks", [0, 1, 3, 5, 8, 13, 40])
def test_sand_goes_on_falling_after_a_save_at_any_moment(path, ticks):
    with rules_world(path=path) as world:
        world.rules.falling("sand")
        world[-6:6, -6:6, 8:13] = "sand"
        world[700, 0, 9] = "sand"
        world.budget_ms = 1e-6
        for _ in range(ticks):
            world.pool.run_all()
            voxelecs.tick(STEP)
    with rules_world(path=path) as world:
        world.rules.falling("sand")
        world.add_viewer((700, 0, 0), 16, meshes=False)
        run_until_asleep(world)
        assert places(world, "sand") == {
            (x, y, z) for x in range(-6, 6) for y in range(-6, 6) for z in range(5)
        }
        assert world[700, 0, 0] == world.blocks["sand"]


def test_a_world_at_rest_has_nothing_to_save(path):
    world, _ = with_crop(path)
    world.save().result()
    run(world, 3)
    world.changes.saving.emit(None)
    assert not world.saves.unsaved


def note(**changes):
    tick = {"block": "stone", "event": "tick", "steps": 1, "voxels": [0, 0, -1], **changes}
    return json.dumps({"version": 1, "ticks": [tick], "changes": []})


def save_as_version_1(path, text):
    rules_world(path=path).close()
    downgrade_to_version_1(path, text)


def test_the_note_of_version_1_becomes_blobs_that_mean_the_same(path):
    ticks = [
        {"block": "stone", "event": "tick", "steps": 5, "voxels": [0, 0, -1, -17, 3, -2]},
        {"block": "stone", "event": "tick", "steps": 2, "voxels": [1, 0, -1]},
        {"block": "unknown", "event": "tick", "steps": 1, "voxels": [2, 0, -1]},
        {"block": None, "event": "neighbour", "steps": 3, "voxels": [4, 4, -1]},
    ]
    save_as_version_1(path, json.dumps({"version": 1, "ticks": ticks, "changes": [-9, 0, -1, -7, 1, 0]}))
    with rules_world(path=path) as world:
        calls = []

        def rule(event):
            return lambda *voxel: calls.append((world.rules.steps, event, voxel))

        world.rules.on_tick("stone", rule("tick"))
        world.rules.on_placed("stone", rule("placed"))
        world.rules.on_neighbor_changed("stone", rule("neighbour"))
        run(world, 9)
    assert sorted(call for call in calls if call[:2] != (1, "neighbour")) == [
        (1, "placed", (-9, 0, -1)),
        (1, "placed", (-8, 0, -1)),
        (2, "tick", (1, 0, -1)),
        (3, "neighbour", (4, 4, -1)),
        (5, "tick", (-17, 3, -2)),
        (5, "tick", (0, 0, -1)),
    ]
    with rules_world(path=path) as world:
        (left,) = (
            world.resource(RawVoxels).read_blobs("rules", [(0, 0, -1), (-1, 0, -1), (-2, 0, -1)]).values()
        )
        names, rows = entries.decode(left, (0, 0, -1), 4)
        assert [names[row[entries.NAME]] for row in rows] == ["unknown"]


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        '{"version": 2, "ticks": [], "changes": []}',
        '{"version": 2, "start": 0, "clocks": {"": [5, 4]}}',
        '{"version": 1, "ticks": [], "changes": [0, 0, 0, 99, 1, 1]}',
        note(voxels=[0, 0]),
        note(voxels=[0, 0, 1.5]),
        note(voxels=[0, 0, 2**70]),
        note(steps=0),
        note(event="random"),
        note(block=7),
    ],
)
def test_an_unreadable_note_is_reported_and_set_aside(path, text):
    save_as_version_1(path, text)
    world = rules_world(path=path)
    world.saves.interval = None
    world.rules.on_tick("stone", lambda x, y, z: 1 / 0)
    run(world, 2, errors=True)
    assert [type(error) for error in world.errors] == [StorageError]
    assert edit_cache_of(world).notes == {"rules:unreadable": text}


@pytest.mark.parametrize(
    "row", [[9, 0, 0, 0, -1, 1, 0], [0, 0, 0, 0, 3, 1, 0], [-1, 0, 0, 0, 99, 1, 1], [1, 2]]
)
def test_an_unreadable_blob_is_reported_and_the_rest_go_on(path, row):
    world, _ = with_crop(path)
    world[-1, 2, 3] = "crop"
    world.rules.schedule((-1, 2, 3), 2)
    blob = b"\2\0\0\0[]" + np.array(row, "<i8").tobytes()
    world.resource(RawVoxels).update_blobs("rules", lambda read: {(0, 0, 0): blob})
    world.close()
    world, calls = with_crop(path)
    run(world, 3, errors=True)
    assert ["(0, 0, 0)" in str(error) for error in world.errors] == [True]
    assert calls == [((-1, 2, 3), 2)]


@pytest.mark.parametrize("seed", range(4))
def test_each_tick_comes_once_and_on_time_however_chunks_and_runs_come_and_go(path, seed):
    rng, homes = random.Random(seed), (0, 400, 800)
    due, clock, fresh = {}, 0, iter(itertools.product(range(8), repeat=3))
    for _ in range(4):
        (world, calls), home = with_crop(path, padding=rng.randrange(3)), 0
        world.eye.distance = 8
        for _ in range(60):
            match rng.randrange(6):
                case 0 | 1:
                    x, y, z = next(fresh)
                    voxel, steps = (x + rng.choice(homes), y, z), rng.randint(1, 25)
                    world[voxel] = "crop"
                    world.rules.schedule(voxel, steps)
                    due[voxel] = clock + steps
                case 2:
                    world.eye.position = (home := rng.choice(homes)), 0, 0
                    world.settle()
                case 3:
                    world.save()
                case _:
                    run(world)
                    clock += 1
                    expected = sorted(v for v, step in due.items() if step <= clock and 0 <= v[0] - home < 8)
                    assert sorted(voxel for voxel, _ in calls) == expected
                    calls.clear()
                    due = {voxel: step for voxel, step in due.items() if voxel not in expected}
        world.close()
    assert due


def test_a_save_rewrites_only_the_chunks_whose_updates_have_changed(path, monkeypatch):
    world, _ = with_crop(path)
    world.rules.falling("sand")
    world[-24:24, 0, 0] = "crop"
    for x in range(-24, 24):
        world.rules.schedule((x, 0, 0), 1000 + x)
    world.set_many([(1000 + 16 * i, 0, 5) for i in range(200)], "sand")
    run(world)
    world.save().result()
    rewritten, encode = [], entries.encode
    monkeypatch.setattr(entries, "encode", lambda saved: rewritten.append(len(saved.rows)) or encode(saved))
    run(world, 3)
    world.rules.schedule((0, 0, 0), 77)
    world.save()
    assert rewritten == []  # nothing is encoded on the main thread
    world.pool.run_all()
    assert rewritten == [17]


def test_edits_far_away_do_not_pile_up_in_memory_and_are_told_when_their_chunks_load(path):
    with rules_world(path=path) as world:
        world.rules.falling("sand")
        for i in range(3000):
            world[1000 + 16 * (i % 50), 16 * (i // 50), 5] = "sand"
        assert len(world.resource(BlockTicker).stepper.changes.inactive) < 1100
        world.eye.position = 1000, 0, 0
        run_until_asleep(world)
        assert [world[1000, 0, z] for z in (0, 5)] == [world.blocks["sand"], 0]


def test_ticks_come_at_once_if_their_clocks_are_damaged(path):
    world, _ = with_crop(path)
    world[1, 2, 3] = "crop"
    run(world, 50)
    world.rules.schedule((1, 2, 3), 30)
    world.close()
    with contextlib.closing(sqlite3.connect(path)) as file, file:
        file.execute("UPDATE notes SET checksum = 0")
    with rules_world(path=path) as world:  # a run that lacks the rule writes the new clocks
        world.rules.falling("sand")
        run(world, errors=True)
        assert ["damaged" in str(error) for error in world.errors] == [True]
    world, calls = with_crop(path)
    run(world, 2)
    assert calls == [((1, 2, 3), 1)]


def test_a_chunk_that_comes_and_goes_queues_and_rewrites_its_ticks_once(path):
    world, _ = with_crop(path)
    world[1, 2, 3] = "crop"
    world.rules.schedule((1, 2, 3), 30)
    world.close()
    world, _ = with_crop(path)
    for x in (500, 0) * 3:
        world.eye.position = x, 0, 0
        world.settle()
    assert [len(calls) for calls in world.resource(BlockTicker).stepper.tick_queue.due[30].arrays()] == [1]
    world.changes.saving.emit(None)
    assert not world.saves.unsaved


def test_updates_that_the_disk_fails_to_read_come_later(path, monkeypatch):
    world, _ = with_crop(path)
    world[1, 2, 3] = "crop"
    world.rules.schedule((1, 2, 3))
    world.close()

    def failing(*arguments):
        raise StorageError("the disk reports an error")

    monkeypatch.setattr(Store, "may_have_blobs", failing)
    world, calls = with_crop(path)
    run(world, 100, errors=True)
    assert (len(world.errors), calls) == (1, [])
    monkeypatch.undo()
    run(world, 45, errors=True)
    assert [voxel for voxel, _ in calls] == [(1, 2, 3)]


def test_changes_that_no_step_has_seen_are_saved_exactly(path):
    lamps = [(2, 2, z) for z in (-2, -1, 0, 1, 3)] + [(2, 3, 4), (9, 9, 9)]
    with rules_world(path=path) as world:
        world[5, 5, 5] = "lamp"
        world.rules.on_placed("lamp", lambda x, y, z: None)
        for lamp in lamps[:4]:
            world[lamp] = "lamp"
        world.set_many(lamps[4:], "lamp")
    with rules_world(path=path) as world:
        calls = []
        world.rules.on_placed("lamp", lambda *voxel: calls.append(voxel))
        run(world, 2)
        assert sorted(calls) == lamps
