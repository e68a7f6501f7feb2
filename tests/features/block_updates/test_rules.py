import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import voxelecs
from tests.support.block_updates import STEP, places, rules_world, run
from voxelecs import Empty, Flat, OutOfBounds, PoolCategory, UsageError

FACES = [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)]


def beside(*voxels):
    return {(x + i, y + j, z + k) for x, y, z in voxels for i, j, k in FACES}


def listen(register, block, **options):
    calls = []
    register(block, lambda x, y, z: calls.append((x, y, z)), **options)
    return calls


def test_a_scheduled_tick_comes_once_at_its_step():
    world = rules_world()
    calls = listen(world.rules.on_tick, "stone")
    world.rules.schedule((1, 2, -3), 3)
    world.rules.schedule((1, 2, -3), 3)
    run(world, 2)
    assert calls == []
    run(world)
    assert calls == [(1, 2, -3)]
    run(world, 5)
    assert len(calls) == 1
    assert world.rules.asleep


def test_a_scheduled_tick_is_dropped_when_its_block_is_replaced():
    world = rules_world()
    calls = listen(world.rules.on_tick, ["stone", "dirt"])
    world.rules.schedule((0, 0, -1), 2)
    world[0, 0, -1] = "dirt"
    run(world, 3)
    assert calls == []


@pytest.mark.parametrize("fps", [7, 60, 144])
def test_steps_keep_their_rate_at_any_frame_rate(fps):
    world = rules_world()
    calls = []
    world.rules.on_tick("stone", lambda *voxel: (calls.append(voxel), world.rules.schedule(voxel)))
    world.rules.schedule((0, 0, -1))
    for _ in range(2 * fps):
        voxelecs.tick(1 / fps)
    assert len(calls) == world.rules.steps == 40


def test_catching_up_is_bounded_and_pausing_stops_the_clock():
    world = rules_world()
    rules = world.rules
    voxelecs.tick(1000)
    assert rules.steps == 5
    rules.paused = True
    run(world, 4)
    assert rules.steps == 5
    rules.paused, rules.rate = False, 40
    run(world)
    assert rules.steps == 7


def test_a_spent_budget_delays_calls_and_loses_none():
    world = rules_world()
    calls = listen(world.rules.on_tick, "stone")
    for x in range(10):
        world.rules.schedule((x, 0, -1))
    world.budget_ms = 1e-6
    voxelecs.tick(STEP)
    for _ in range(30):
        before = len(calls)
        voxelecs.tick(0)
        assert len(calls) - before <= 1
    assert calls == [(x, 0, -1) for x in range(10)]


@pytest.mark.parametrize("voxel", [(3, 4, -5), (0, 0, -16), (-1, 15, -17)])
def test_one_write_calls_exactly_its_six_neighbours(voxel):
    world = rules_world(distance=40)
    calls = listen(world.rules.on_neighbor_changed, "stone")
    placed = listen(world.rules.on_placed, "dirt")
    world[voxel] = "dirt"
    world[9, 9, -9] = "stone"  # no edit
    run(world, 3)
    assert sorted(calls) == sorted(beside(voxel))
    assert placed == [voxel]


@pytest.mark.parametrize("seed", range(4))
def test_large_writes_call_the_neighbours_of_what_differs_and_no_others(seed):
    world, rng = rules_world(distance=40), np.random.default_rng(seed)
    calls = listen(world.rules.on_neighbor_changed, "stone")
    world.set_many(rng.integers(-14, 14, (30, 3)), "dirt")
    array = world[-12:12, -12:12, -12:12]
    array[rng.random(array.shape) < 0.002] = world.blocks["dirt"]
    world[-12:12, -12:12, -12:12] = array
    world[1:3, 1:3, -4:-2] = "dirt"
    run(world, 2)
    dirt = places(world, "dirt")
    assert sorted(calls) == sorted(voxel for voxel in beside(*dirt) - dirt if voxel[2] < 0)


def test_changes_in_unloaded_space_call_rules_when_it_loads():
    world = rules_world()
    calls = listen(world.rules.on_neighbor_changed, "stone")
    world.set_many([(500, 1, -9), (508, 9, -3)], "dirt")
    run(world, 2)
    assert calls == []
    world.eye.position = (500, 0, 0)
    run(world, 2)
    assert sorted(calls) == sorted(beside((500, 1, -9), (508, 9, -3)))


def test_a_scheduled_tick_waits_while_its_chunk_is_unloaded():
    world = rules_world()
    calls = listen(world.rules.on_tick, "stone")
    world.rules.schedule((0, 0, -1), 3)
    world.eye.position = (900, 0, 0)
    run(world, 10)
    assert calls == []
    assert world.rules.asleep
    world.eye.position = (0, 0, 0)
    run(world, 4)
    assert calls == [(0, 0, -1)]


def test_random_ticks_come_at_their_rate_and_alike_at_every_chunk_size():
    heard = []
    for size in (16, 64):
        with rules_world(Empty(), 40, chunk_size=size, seed=5) as world:
            world[-20:20, -20:20, 0] = "grass"
            world[-20:20, -20:20, 1] = "moss"
            grass = listen(world.rules.on_random_tick, "grass", every=1)
            moss = listen(world.rules.on_random_tick, "moss", every=4)
            run(world, 40)
            heard.append((grass, moss))
    assert heard[0] == heard[1]
    assert len(grass) == pytest.approx(1600 * 2, rel=0.08)
    assert len(moss) == pytest.approx(1600 / 2, rel=0.15)
    assert len(Counter(grass)) == pytest.approx(1600 * (1 - np.exp(-2)), rel=0.05)


def test_nothing_is_sent_to_the_pool_until_a_palette_holds_the_block():
    world = rules_world(distance=40)
    calls = listen(world.rules.on_random_tick, "moss", every=STEP)
    world.rules.falling("sand")
    for _ in range(5):
        voxelecs.tick(STEP)
        assert not world.pool.pending(PoolCategory.PHYSICS)
    world[3, 3, 3] = "moss"
    run(world, 3)
    assert calls == [(3, 3, 3)] * 3


def test_a_rules_edit_reaches_on_edit_and_cannot_be_undone():
    world = rules_world()
    records = []
    world.on_edit.connect(records.append)
    world.rules.on_placed("lamp", lambda x, y, z: world.set_many([(x, y, z + 1)], "glass"))
    world[0, 0, 0] = "lamp"
    run(world, 2)
    assert [record.block_names for record in records] == [["lamp"], ["glass"]]
    assert world.undo()
    assert not world.undo()
    assert world[0, 0, 0:2].tolist() == [0, world.blocks["glass"]]


def test_a_rule_that_raises_is_rolled_back_and_reported_and_the_rest_run():
    world = rules_world()

    def grow(x, y, z):
        world[x, y, z + 1] = "moss"
        if x == 1:
            raise RuntimeError("blight")

    world.rules.on_tick("stone", grow)
    for x in range(3):
        world.rules.schedule((x, 0, -1))
    run(world, errors=True)
    assert [str(error) for error in world.errors] == ["blight"]
    assert places(world, "moss") == {(0, 0, 0), (2, 0, 0)}


def test_rules_wait_for_the_end_of_the_games_batch():
    world = rules_world()
    calls = listen(world.rules.on_placed, "lamp")
    with world.batch():
        world[0, 0, 0] = "lamp"
        run(world)
        assert calls == []
    run(world)
    assert calls == [(0, 0, 0)]


def test_a_rule_may_close_the_world():
    world = rules_world()
    rules = world.rules
    rules.on_tick("stone", lambda x, y, z: world.close())
    rules.schedule((0, 0, -1))
    rules.schedule((1, 0, -1))
    voxelecs.tick(STEP)
    assert world.closed
    assert not world.errors
    with pytest.raises(UsageError, match="closed"):
        rules.schedule((0, 0, -1))


def test_a_removed_rule_is_not_called_and_the_others_are():
    world = rules_world()
    stone, lamp = listen(world.rules.on_tick, "stone"), listen(world.rules.on_placed, "lamp")
    world.rules.schedule((0, 0, -1))
    world[0, 0, 0] = "lamp"
    world.rules.remove("stone")
    run(world)
    assert (stone, lamp) == ([], [(0, 0, 0)])


def test_bad_arguments_are_refused_at_the_call():
    rules = rules_world(Flat(), bounds=((-8, -8, -8), (8, 8, 8))).rules
    rules.on_tick("stone", lambda x, y, z: None)
    for error, match, call in [
        (ValueError, "did you mean 'stone'", lambda: rules.on_placed("stoen", print)),
        (ValueError, "already has a tick rule", lambda: rules.on_tick(["dirt", "stone"], print)),
        (
            TypeError,
            r"rule must be a function of \(x, y, z\)",
            lambda: rules.on_tick("dirt", lambda voxel: 0),
        ),
        (ValueError, "every", lambda: rules.on_random_tick("dirt", print, every=0)),
        (ValueError, "reach", lambda: rules.on_tick("dirt", print, reach=9)),
        (ValueError, "no on_tick rule", lambda: rules.schedule((0, 0, 3))),
        (ValueError, "steps", lambda: rules.schedule((0, 0, -1), 0)),
        (OutOfBounds, "outside", lambda: rules.schedule((0, 0, -9))),
        (ValueError, "solid", lambda: rules.falling("water")),
        (ValueError, "liquid", lambda: rules.spreading("sand")),
        (ValueError, "rate", lambda: setattr(rules, "rate", float("nan"))),
    ]:
        with pytest.raises(error, match=match):
            call()
    rules.on_tick("dirt", lambda x, y, z: None)  # none of them has claimed it


def test_a_world_without_rules_does_not_import_them():
    program = "import sys, voxelecs.world.voxel_world; assert 'block_updates' not in str(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_fill_notifies_neighbours_outside_a_chunk_that_has_no_rules():
    world = rules_world(Empty(), 40)
    outside = [(-1, 5, 5), (16, 5, 5), (5, 5, 16), (5, -1, 5)]
    world.set_many([*outside, (17, 9, 9)], "moss")
    calls = listen(world.rules.on_neighbor_changed, "moss")
    world[0:16, 0:16, 0:16] = "brick"
    run(world)
    assert sorted(calls) == sorted(outside)


def test_a_few_points_written_in_place_notify_exactly_their_neighbours():
    world = rules_world(distance=40)
    calls = listen(world.rules.on_neighbor_changed, "stone")
    for z, last in ((-3, "dirt"), (-7, "moss"), (-11, "clay")):  # a new block outgrows the palette midway
        voxels = [(2, 2, z), (5, 13, z), (13, 5, z), (9, 9, z)]
        world[voxels[0]] = "dirt"
        world.set_many(voxels[1:], ["dirt", "dirt", last])
        run(world, 2)
        assert sorted(calls) == sorted(beside(*voxels))
        calls.clear()


def test_a_misspelt_setting_raises(make_world):
    with pytest.raises(AttributeError, match="pause"):
        make_world().rules.pause = True
