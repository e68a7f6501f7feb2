"""The budget, idle ticks and batches. Time is counted by a fake clock, or in lines of Python."""

import logging
import tracemalloc

import numpy as np
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import Flat, Generator, PoolCategory, Stage, ThreadPoolManager
from voxelecs.streaming import budget
from voxelecs.systems import mesh

HILLS = Generator(m.hills, sky_top=80)


def test_a_tick_never_waits_for_a_job(make_world):
    pool = m.steady_pool(strict=True)
    world = make_world(HILLS, pool=pool, budget_ms=None)
    world.add_viewer((0, 0, 0), 0)
    for _ in range(5):
        voxelecs.tick(0)
    assert pool.pending()
    m.run_until(world, lambda: world.settled)
    assert world.debug_info()["triangles"]


def test_with_no_budget_at_all_each_stage_takes_one_step_and_the_world_still_loads(manual_world):
    world, stats = manual_world(HILLS, budget_ms=0), []
    world.add_viewer((0, 0, 0), 0)
    m.run_until(world, lambda: stats.append(world.stats) or world.settled)
    for name in ("chunks_generated", "chunks_rebuilt", "meshes_swapped", "meshes_uploaded"):
        assert max(getattr(each, name) for each in stats) == 1, name
    assert world.stats.budget_exceeded


def test_a_tick_keeps_to_its_budget_and_uses_it(make_world, fake_clock):
    world = make_world(HILLS, pool=m.steady_pool(0.001), budget_ms=2)
    viewer, spent = world.add_viewer((0, 0, 0), 25), []
    for x in (0, 3000):
        viewer.position = (x, 0, 0)
        m.run_until(world, lambda: spent.append(world.stats.elapsed_ms) or world.settled)
    assert 1.5 < max(spent) < 2 + 1000 * m.READING * 2 * len(world.stats.system_ms)


def test_worlds_of_one_context_share_the_largest_budget(make_world, fake_clock):
    pool = m.steady_pool(0.001)
    worlds, spent = [make_world(HILLS, pool=pool, budget_ms=ms) for ms in (0.1, 3)], []
    for world in worlds:
        world.add_viewer((0, 0, 0), 60)
    for _ in range(20):
        pool.run_all()
        voxelecs.tick(0)
        spent.append(sum(world.stats.elapsed_ms for world in worlds))
    assert 2 < max(spent) < 4.2
    assert all(world.debug_info()["chunks_in_memory"] for world in worlds)


def test_a_small_edit_shows_in_the_same_tick_only_if_it_fits(shown_world, fake_clock):
    world, scene, _ = shown_world(Flat(4))
    world.mesh_edits_in_tick = True
    for world.budget_ms, name in [(3, "stone"), (0, "dirt")]:
        old = scene.node((0, 0, 0))
        world[8, 8, 4] = name
        voxelecs.tick(0)
        assert (scene.node((0, 0, 0)) is not old) == bool(world.budget_ms)


def test_an_overrun_is_logged_with_the_slowest_system_only_on_request(manual_world, fake_clock, caplog):
    world = manual_world(budget_ms=3)
    caplog.clear()
    for world.log_overruns in (False, True):
        voxelecs.tick(0)
        assert not world.stats.budget_exceeded
        assert not caplog.records
        world.call_soon(lambda: [budget.perf_counter() for _ in range(500)])
        voxelecs.tick(0)
        assert world.stats.budget_exceeded
    (record,) = caplog.records
    assert record.levelno == logging.WARNING
    assert "of 3.00; DirtySystem took 10." in record.getMessage()


def test_jobs_in_flight_are_bounded_and_a_full_queue_defers_work(make_world):
    for limits, most in [({}, 13), ({"max_queued": 2}, 2)]:
        pool = m.steady_pool(**limits)
        with make_world(HILLS, pool=pool, budget_ms=None, light=False) as world:
            world.add_viewer((0, 0, 0), 15)
            for _ in range(20):
                voxelecs.tick(0)
            assert len(pool.pending()) == world.stats.jobs_in_flight == most
            world.settle(30)


def test_settle_waits_its_turn_when_other_jobs_fill_the_queue(make_world):
    pool = m.steady_pool(max_queued=1)
    world = make_world(HILLS, pool=pool)
    other = pool.spawn(PoolCategory.WORLD_GENERATION, int)
    world.add_viewer((8, 8, 8), 0)
    world.settle(5)
    assert other.done()


def test_an_idle_tick_costs_the_same_at_any_size(manual_world):
    costs = []
    for distance in (0, 50):
        with manual_world(light=False) as world:
            world.add_viewer((0, 0, 0), distance)
            world.settle(30)
            voxelecs.tick(0)
            costs.append(m.lines_run(lambda: (voxelecs.tick(0), world.settled)))
    assert costs[0] == costs[1]


@pytest.mark.parametrize("category", [PoolCategory.WORLD_GENERATION, PoolCategory.MESH_BUILDING])
def test_short_jobs_travel_in_batches(make_world, monkeypatch, category):
    pool, calls, mesh_batch = m.steady_pool(0.0001, threads=1), [], mesh.mesh_batch
    monkeypatch.setattr(mesh, "mesh_batch", lambda *args, **kw: calls.append(1) or mesh_batch(*args, **kw))
    world = make_world(HILLS, pool=pool, light=False)
    world.add_viewer((0, 0, 0), 110, vertical_distance=1)
    world.settle(30)
    assert world.debug_info()["meshes"] > 8 * pool.metrics()[category].submitted
    assert len(calls) == pool.metrics()[PoolCategory.MESH_BUILDING].submitted


def test_with_no_threads_jobs_run_in_the_tick_a_few_at_a_time(make_world):
    calls = []
    with ThreadPoolManager(0) as pool:
        generator = Generator(lambda out, region: calls.append(1) or m.hills(out, region), sky_top=0)
        world = make_world(generator, pool=pool, budget_ms=0)
        world.add_viewer((0, 0, 0), 0)
        for _ in range(2000):
            before = len(calls)
            voxelecs.tick(0)
            assert len(calls) - before <= 2
            if world.settled:
                break
        assert world.settled


# How the budget is shared


def worker(log, seconds=1.0):
    """A system that works for `seconds` or until its time is up, and logs the milliseconds that it took."""

    def run(world, given):
        steps = 1
        while not given.spent and steps * m.READING < seconds:  # each look at the clock is a step
            steps += 1
        log.append(1000 * steps * m.READING)

    return m.system(run)


@pytest.mark.parametrize("priority", [Stage.DIRTY + 1, Stage.MESH + 1, 0])
def test_a_system_that_never_finishes_neither_overruns_nor_starves_loading(make_world, fake_clock, priority):
    ticks, spent = [], []
    for hog in (False, True):
        with make_world(HILLS, pool=m.steady_pool(0.001), budget_ms=3, light=False) as world:
            if hog:
                voxelecs.add_system(worker([]), priority)
            world.add_viewer((0, 0, 0), 30)
            ticks.append(m.run_until(world, lambda: spent.append(world.stats.elapsed_ms) or world.settled))
    assert ticks[1] <= 2 * ticks[0]
    assert max(spent) < 3 * 1.3


def test_systems_that_never_finish_get_equal_shares(manual_world, fake_clock):
    manual_world(budget_ms=12)
    logs = [], [], []
    for log, priority in zip(logs, (Stage.DIRTY + 1, Stage.MESH + 1, 0), strict=True):
        voxelecs.add_system(worker(log), priority)
    for _ in range(4):
        voxelecs.tick(0)
    assert [log[-1] for log in logs] == pytest.approx([4] * 3, abs=0.3)


@pytest.mark.parametrize("hog_first", [False, True])
def test_a_system_that_finishes_gets_what_it_needs_and_the_rest_passes_on(
    manual_world, fake_clock, hog_first
):
    world, hog, modest = manual_world(budget_ms=12), [], []
    voxelecs.add_system(worker(hog), 2 if hog_first else 1)
    voxelecs.add_system(worker(modest, 0.002), 1 if hog_first else 2)
    for _ in range(6):
        voxelecs.tick(0)
    assert modest[-3:] == pytest.approx([2] * 3, abs=0.05)
    assert min(hog[-3:]) > 9
    assert world.stats.elapsed_ms < 12.2


def test_each_world_gets_its_turn_at_a_system_that_never_finishes(manual_world, fake_clock):
    worlds, steps = [manual_world(budget_ms=3) for _ in range(3)], []

    def run(world, given):
        while not given.spent:
            steps.append(world)

    voxelecs.add_system(m.system(run))
    for _ in range(9):
        voxelecs.tick(0)
    assert [steps.count(world) for world in worlds] == pytest.approx([len(steps) / 3] * 3, rel=0.1)


@pytest.mark.parametrize(("ms", "fewest", "most"), [(0, 1, 1), (6, 40, 61), (None, 1000, 1000)])
def test_repeat_sizes_each_step_to_the_time_left(manual_world, fake_clock, ms, fewest, most):
    manual_world(budget_ms=ms)
    left, idle_calls = [1000], []

    def step(allowed):
        count = min(allowed, left[0])
        left[0] -= count
        for _ in range(5 * count):  # a tenth of a millisecond an item
            budget.perf_counter()
        return count

    voxelecs.add_system(m.system(lambda _, given: given.repeat(step, lambda most: idle_calls.append(1) or 0)))
    voxelecs.tick(0)
    assert fewest <= 1000 - left[0] <= most
    voxelecs.tick(0)  # it resumes with the step that had no turn
    assert idle_calls


# Idle worlds, and work that comes all at once


def test_no_built_in_system_runs_for_an_idle_world(shown_world):
    idle, busy, served = shown_world(Flat(4))[0], shown_world(Flat(4))[0], set()
    voxelecs.tick(0)
    for name in ("Dirty", "Schedule", "Generate", "Mesh", "Swap", "Save"):  # a scene always has `Upload` look
        kind = getattr(voxelecs, f"{name}System")
        voxelecs.replace_system(kind, m.system(lambda world, given: served.add(world), kind))
    busy[8, 8, 4] = "dirt"
    busy.settle(30)
    assert served == {busy}
    served.clear()
    idle.mark_dirty((0, 0, 0))
    idle.settle(30)
    assert served == {idle}


def test_an_idle_world_of_one_chunk_takes_little_memory_and_few_lines(manual_world):
    blocks = voxelecs.Blocks.default()

    def add_ships(count):
        for _ in range(count):
            ship = manual_world(Flat(4), bounds=((0, 0, 0), (16, 16, 16)), blocks=blocks)
            ship.add_viewer((8, 8, 8), 0)
            ship.settle(30)
        voxelecs.tick(0)

    add_ships(1)
    one = m.lines_run(lambda: voxelecs.tick(0))
    tracemalloc.start()
    try:
        add_ships(10)
        memory = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert memory / 10 < 500_000
    assert (m.lines_run(lambda: voxelecs.tick(0)) - one) / 10 < 400


def worst_tick(world):
    """The most lines of Python that one tick runs, until the world has settled."""
    lines = []
    while not world.settled:
        assert len(lines) < 5000
        world.pool.run_all()
        lines.append(m.lines_run(lambda: voxelecs.tick(0)))
    return max(lines)


@pytest.mark.parametrize("loaded", [False, True])
def test_a_wide_edit_is_spread_over_ticks(manual_world, loaded):
    worst = []
    for side in (4, 14):
        with manual_world(Flat(4), budget_ms=0, light=False, pool=m.steady_pool()) as world:
            if loaded:
                box = world.ready((0, 0, 0), (16 * side, 16 * side, 16), meshes=False)
                box.result(30)
            world.changes.edited.connect(len)
            world[0 : 16 * side, 0 : 16 * side, 9] = "brick"
            world.saves.interval = None
            worst.append(worst_tick(world))
    assert worst[1] < 1.2 * worst[0]


def test_a_large_saves_index_is_taken_in_over_many_ticks(manual_world, tmp_path):
    worst = []
    for count in (10, 400):
        with manual_world(path=tmp_path / f"{count}.db") as world:
            world.set_many(np.outer(np.arange(count), (1000, 0, 0)), "brick")
        with manual_world(path=tmp_path / f"{count}.db", budget_ms=0, far_distance=40) as world:
            worst.append(worst_tick(world))
            assert len(world.resource(voxelecs.RawVoxels).edited_between((0, 0, 0), (10**5, 0, 0))) == count
    assert worst[1] < 1.2 * worst[0]


@pytest.mark.parametrize(("ms", "in_tick"), [(0, False), (None, False), (0.5, True)])
def test_near_chunks_edited_in_every_tick_do_not_starve_a_far_edit(shown_world, fake_clock, ms, in_tick):
    world, scene, _ = shown_world(Flat(4), (8, 8, 8), 50, light=False, pool=m.steady_pool(threads=1))
    world.budget_ms, world.mesh_edits_in_tick, far = ms, in_tick, (3, 0, 0)
    old = scene.node(far)
    for count in range(400):
        for x, y in np.ndindex(3, 3):
            world[16 * x - 8, 16 * y - 8, 4] = ("dirt", "stone")[count % 2]
        if count == 20:
            world[56, 8, 4] = "brick"
        for job in world.pool.pending()[:1]:
            world.pool.run(job)
        voxelecs.tick(0)
        if scene.node(far) is not old:
            break
    assert scene.node(far) is not old


def test_one_method_is_sized_apart_for_a_cheap_object_and_a_costly_one(manual_world, fake_clock):
    class Backlog:
        def __init__(self, readings):
            self.readings, self.sizes = readings, []

        def step(self, most):
            self.sizes.append(most)
            for _ in range(most * self.readings):
                budget.perf_counter()
            return most

    manual_world(budget_ms=3)
    cheap, costly = Backlog(0), Backlog(10)
    voxelecs.add_system(m.system(lambda world, time: time.repeat(cheap.step, costly.step)))
    for _ in range(20):
        voxelecs.tick(0)
    assert max(costly.sizes) <= 6
    assert max(cheap.sizes) > 100


@pytest.mark.parametrize("returned", [None, -1])
@pytest.mark.parametrize("ms", [3, None])
def test_a_step_that_returns_no_count_is_named(manual_world, returned, ms):
    def careless(most):
        return returned

    manual_world(budget_ms=ms)
    voxelecs.add_system(m.system(lambda world, time: time.repeat(careless)))
    with pytest.raises(TypeError, match=r"careless.*how many items"):
        voxelecs.tick(0)


def test_a_small_edit_waits_only_one_tick_for_earlier_systems_that_overrun(shown_world, fake_clock):
    world, _, _ = shown_world(Flat(4), light=False)
    world.budget_ms, world.mesh_edits_in_tick = 3, True
    voxelecs.add_system(m.system(lambda *_: [budget.perf_counter() for _ in range(200)]), Stage.MESH + 1)
    shown = m.record(world.on_shown)
    world[8, 8, 4] = "brick"
    voxelecs.tick(0)
    assert not shown
    voxelecs.tick(0)
    assert [event.coord for event in shown] == [(0, 0, 0)]


@pytest.mark.parametrize(("least", "period"), [(1, 2), (8, 5)])
def test_streaming_that_finds_the_time_gone_waits_a_bounded_time(manual_world, fake_clock, least, period):
    """It waits one tick behind urgent work, which has no `least`, and four behind other streaming."""
    served = []

    def slow(most):
        return len([budget.perf_counter() for _ in range(200)]) and most

    def late(most):
        served.append(tick)
        return len([budget.perf_counter() for _ in range(50)]) and most

    manual_world(budget_ms=3)
    voxelecs.add_system(m.system(lambda world, time: time.repeat(slow, least=least), name="Slow"), 20)
    voxelecs.add_system(m.system(lambda world, time: time.repeat(late, least=8), name="Late"), 10)
    for tick in range(21):  # noqa: B007
        voxelecs.tick(0)
    assert set(np.diff(served)) == {period}
