import json

import pytest

import voxelecs
from tests.support.block_updates import STEP, places, rules_world, run, run_until_asleep
from voxelecs import Blocks, StorageError
from voxelecs.voxels.editor import Editor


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
        assert json.loads(edit_cache_of(world).notes["rules"]) == {
            "version": 1,
            "ticks": [{"block": "crop", "event": "tick", "steps": 6, "voxels": [1, 2, 3]}],
            "changes": [],
        }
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
        assert "rules" not in edit_cache_of(world).notes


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


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        '{"version": 2, "ticks": [], "changes": []}',
        '{"version": 1, "ticks": [], "changes": [0, 0, 0, 99, 1, 1]}',
        note(voxels=[0, 0]),
        note(voxels=[0, 0, 1.5]),
        note(voxels=[0, 0, 2**70]),
        note(steps=0),
        note(event="random"),
        note(block=7),
    ],
)
def test_an_unreadable_note_is_reported_and_set_aside(text):
    world = rules_world()
    edit_cache_of(world).set_note("rules", text)
    world.rules.on_tick("stone", lambda x, y, z: 1 / 0)
    run(world, 2, errors=True)
    assert [type(error) for error in world.errors] == [StorageError]
    assert edit_cache_of(world).notes == {"rules:unreadable": text}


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
