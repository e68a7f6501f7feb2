"""The budget, idle ticks and batches. Time is counted by a fake clock, or in lines of Python."""

import itertools
import logging
import sys

import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import Flat, Generator, PoolCategory, ThreadPoolManager
from voxelecs.streaming import budget, scheduler
from voxelecs.systems import mesh

HILLS = Generator(m.hills, sky_top=80)
READING = 0.00002


@pytest.fixture
def fake_clock(monkeypatch):
    """Each reading of the tick's clock takes 20 microseconds, and nothing else takes any time."""
    readings = itertools.count()
    for module in (budget, scheduler, mesh):
        monkeypatch.setattr(module, "perf_counter", lambda: READING * next(readings))


def lines_run(fn):
    """How many lines of Python a call runs."""
    lines, tracer = itertools.count(), sys.gettrace()

    def trace(frame, event, argument):
        next(lines)
        return trace

    sys.settrace(trace)
    try:
        fn()
    finally:
        sys.settrace(tracer)
    return next(lines)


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
    assert 1.5 < max(spent) < 2 + 1000 * READING * 2 * len(world.stats.system_ms)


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
            costs.append(lines_run(lambda: (voxelecs.tick(0), world.settled)))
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
