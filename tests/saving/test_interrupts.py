"""Ctrl-C at every function entry in turn, which is where CPython runs signal handlers."""

import itertools
import signal
import sys

import esper
import numpy as np
import pytest

from tests.support.interruptions import AWAY, Game, at_entry, sweep
from voxelecs import Flat, Phase, PoolCategory, ThreadPoolManager, VoxelWorld, interrupts, tick
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.testing import ManualPool

pytestmark = pytest.mark.usefixtures("usual_sigint_handler")


@pytest.fixture
def game(path):
    game = Game(path, 0, ThreadPoolManager(0))
    for _ in range(40):  # so that no kernel is compiled under the trace
        game.plain.edit(game.world, game.rng)
    game.check()
    return game


@pytest.mark.parametrize(
    ("seed", "edits", "loaded"),
    [(11, 1, True), (2, 1, False), (3, 3, True), pytest.param(4, 3, False, marks=pytest.mark.slow)],
)
def test_an_edit_or_a_batch_is_whole_or_absent(game, seed, edits, loaded):
    outcomes, start = set(), game.plain.state()

    def attempt(number):
        if not loaded:
            game.reopen()
        game.rng = np.random.default_rng(seed)
        edit, after = game.plan(edits)
        game.world.history.clear()
        was_interrupted = at_entry(number, edit)
        outcomes.add(has_changed := game.expect_either(after))
        game.check()
        assert game.world.undo() == has_changed or edits > 1  # a batch may change voxels and change them back
        game.plain.restore(start)
        game.check()
        return was_interrupted

    assert sweep(attempt) > 10
    assert outcomes == {False, True}


@pytest.mark.parametrize("back", [True, False])
def test_undo_and_redo_are_whole_or_absent(game, back):
    edit, after = game.plan(3)
    before, world = game.plain.state(), game.world
    edit()
    if not back:
        world.undo()
    here, there = (after, before) if back else (before, after)
    go, come_back = (world.undo, world.redo) if back else (world.redo, world.undo)

    def attempt(number):
        game.plain.restore(here)
        game.check()
        was_interrupted = at_entry(number, go)
        if game.expect_either(there):
            game.check()
            assert come_back()
        return was_interrupted

    assert sweep(attempt) > 50


@pytest.mark.parametrize("ending", ["save", "close"])
def test_a_save_or_a_close_loses_no_finished_edit(path, ending):
    def opened():
        return VoxelWorld(Flat(), chunk_size=16, path=path, pool=ThreadPoolManager(0), light=False)

    world = opened()

    def attempt(number):
        nonlocal world
        block = 1 + number % 7
        world[0, 0, 0]
        world[0, 0, 0] = world[40, 0, 0] = world.notes["block"] = block
        was_interrupted = at_entry(
            number, world.close if ending == "close" else lambda: world.save().result()
        )
        world.close()
        world = opened()
        assert world[0, 0, 0] == world[40, 0, 0] == world.notes["block"] == block
        return was_interrupted

    assert sweep(attempt) > 100


def test_opening_leaves_the_file_free(path):
    def opened():
        return VoxelWorld(Flat(), chunk_size=16, path=path, pool=pool, blocks=blocks, light=False)

    pool, blocks, returned = ThreadPoolManager(0), None, []
    with opened() as world:
        world[0, 0, 0], blocks = "lamp", world.blocks
    for number in itertools.count(1, 7):
        returned.clear()
        was_interrupted = at_entry(number, lambda: returned.append(opened()))
        for world in returned:
            world.close()
        if not was_interrupted:
            break
        with opened() as world:
            assert world[0, 0, 0] == blocks["lamp"]
    assert number > 100


@pytest.mark.parametrize("ticking", [lambda: tick(0), lambda: esper.process(0)], ids=["tick", "esper"])
def test_a_tick_leaves_a_world_that_settles_and_tells_of_each_chunk_once(make_world, ticking):
    world, present = make_world(pool=ThreadPoolManager(0), budget_ms=None, light=False), set()
    world.on_generated.connect(lambda event: present.symmetric_difference_update([event.coord]))
    world.on_unloaded.connect(lambda event: present.symmetric_difference_update([event.coord]))
    viewer = world.add_viewer((8, 8, -8), 1)

    def attempt(number):
        viewer.position = 8 + 16 * (number % 2), 8, -8
        world[16, 8, -1] = 1 + number % 2
        was_interrupted = at_entry(number, ticking)
        world.settle(timeout=60)
        assert world.chunks.count(Phase.CLEAN) == len(world.chunks) == len(present)
        assert world.peek(16, 8, -1) == 1 + number % 2
        return was_interrupted

    attempt(10**9)
    assert sweep(attempt) > 300


def test_the_calls_around_ticks_leave_a_world_that_settles(make_world):
    pool = ThreadPoolManager(1)
    world = make_world(pool=pool, light=False)
    viewer = world.add_viewer((0, 0, 0), 1, meshes=False)
    world.settle()

    def calls():
        viewer.position = AWAY if viewer.position[0] == 0 else (0, 0, 0)
        world[5000, 0, 0]
        world.mark_dirty((0, 0, 0))
        assert pool.spawn(PoolCategory.PHYSICS, abs, -1).result() == 1

    def attempt(number):
        was_interrupted = at_entry(number, calls)
        world.settle(timeout=60)
        assert pool.wait_until_idle(60)
        assert world.peek(*map(int, viewer.position)) == 0
        return was_interrupted

    assert sweep(attempt) > 40


def test_a_handler_finishes_first_unless_it_is_stuck(make_world, monkeypatch):
    world, progress = make_world(pool=ManualPool()), []

    def stuck():
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        progress.append("two in quick succession")
        monkeypatch.setattr(interrupts, "STUCK_SECONDS", 0)
        signal.raise_signal(signal.SIGINT)
        progress.append("never")

    monkeypatch.setattr(interrupts, "STUCK_SECONDS", 1e9)
    world.budget_ms = None
    world.call_soon(stuck)
    world.call_soon(progress.append, "the rest of the tick")
    with pytest.raises(KeyboardInterrupt):
        tick(0)
    assert progress == ["two in quick succession", "the rest of the tick"]
    tick(0)


def test_a_second_signal_ends_a_handlers_loop_of_edits(make_world, monkeypatch):
    world, heights = make_world(pool=ManualPool()), []
    monkeypatch.setattr(interrupts, "STUCK_SECONDS", 0)
    world.changes.written.connect(lambda write: signal.raise_signal(signal.SIGINT))

    def tower():
        for z in range(9):
            heights.append(z)
            world[0, 0, z] = "lamp"

    world.call_soon(tower)
    with pytest.raises(KeyboardInterrupt):
        tick(0)
    assert heights == [0, 1]
    assert world[0, 0, 0:3].astype(bool).tolist() == [True, True, False]


def test_no_number_of_signals_breaks_into_the_built_in_systems(make_world, monkeypatch):
    world, finished = make_world(pool=ManualPool()), []
    world.add_viewer((0, 0, 0), 1)
    monkeypatch.setattr(interrupts, "STUCK_SECONDS", 0)
    want = ChunkLifecycle.want

    def slow(*arguments):
        for _ in range(3):
            signal.raise_signal(signal.SIGINT)
        finished.append(want(*arguments))

    monkeypatch.setattr(ChunkLifecycle, "want", slow)
    with pytest.raises(KeyboardInterrupt):
        tick(0)
    assert finished


def test_a_job_that_runs_on_the_caller_is_interrupted_at_once():
    def job():
        signal.raise_signal(signal.SIGINT)
        reached.append("the end")

    pool, reached = ThreadPoolManager(0), []
    with pytest.raises(KeyboardInterrupt):
        pool.execute(PoolCategory.COMPUTE, job)
    assert reached == []
    assert pool.wait_until_idle(0)


def test_signals_wait_again_after_an_interruptible_part_that_has_made_an_edit(make_world):
    @interrupts.uninterrupted
    def work():
        interrupts.interruptibly(world.set_many, [(0, 0, 0)], "lamp")
        signal.raise_signal(signal.SIGINT)
        reached.append("the end")

    world, reached = make_world(), []
    with pytest.raises(KeyboardInterrupt):
        work()
    assert reached == ["the end"]


def test_no_number_of_signals_breaks_into_an_edit(make_world, monkeypatch):
    world = make_world()
    monkeypatch.setattr(interrupts, "STUCK_SECONDS", 0)
    world.changes.written.connect(lambda write: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        world[0:64, 0, 0] = "lamp"
    assert (world[0:64, 0, 0] == world.blocks["lamp"]).all()


def test_the_body_of_a_batch_is_interrupted_at_once(make_world):
    world = make_world()

    def build():
        with world.batch():
            world[0, 0, 0] = "lamp"
            signal.raise_signal(signal.SIGINT)
            pytest.fail("the signal waited")

    with pytest.raises(KeyboardInterrupt):
        build()
    assert world[0, 0, 0] == 0


def test_a_games_own_handlers_wait_too_and_are_left_in_place(make_world, path):
    def leave(number, frame):
        sys.exit(number)

    before = signal.signal(signal.SIGTERM, leave)
    try:
        world = make_world(path=path)
        world.changes.written.connect(lambda write: signal.raise_signal(signal.SIGTERM))
        with pytest.raises(SystemExit):
            world[0:64, 0, 0] = "lamp"
        assert (world[0:64, 0, 0] == world.blocks["lamp"]).all()
        assert signal.getsignal(signal.SIGTERM) is leave
        world.call_soon(signal.signal, signal.SIGTERM, signal.SIG_IGN)
        tick(0)
        assert signal.getsignal(signal.SIGTERM) is signal.SIG_IGN
    finally:
        signal.signal(signal.SIGTERM, before)


def test_real_signals_at_random_moments_tear_nothing(tmp_path, python):
    result = python("-m", "tests.support.interruptions", tmp_path, "25")
    assert "'signals': 25" in result.stdout, result.stderr
