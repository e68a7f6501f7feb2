"""Many viewers, as on a server."""

import itertools

import numpy as np
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import Empty, Interest

# How many chunks beyond a viewer's distance a chunk may stay active, or stay loaded as the neighbour of one.
MARGIN, WITH_NEIGHBOURS = 1.75, 1.75 + 3**0.5


@pytest.fixture
def server(manual_world):
    return lambda **options: manual_world(Empty(), light=False, **options)


def within(viewer, extra=0):
    """The chunks that come within a viewer's distance, and `extra` chunks more."""
    position, radius = np.divide(viewer.position, 16), viewer.distance / 16 + extra
    coords = np.array(
        list(itertools.product(*(range(int(p - radius) - 2, int(p + radius) + 2) for p in position)))
    )
    gaps = np.maximum(np.abs(coords + 0.5 - position) - 0.5, 0)
    return set(map(tuple, coords[np.linalg.norm(gaps, axis=1) <= radius].tolist()))


@pytest.mark.parametrize("seed", range(4))
def test_the_loaded_chunks_are_those_of_the_viewers_after_random_moves_with_no_budget(server, seed):
    world, rng, viewers = server(budget_ms=0), np.random.default_rng(seed), []
    for _ in range(4):
        for _ in range(40):
            action, place = rng.integers(5) if viewers else 0, rng.uniform(-90, 90, 3) * (1, 1, 0.1)
            chosen = rng.integers(len(viewers) or 1)
            if action == 0:
                viewers.append(world.add_viewer(place, rng.uniform(0, 16), meshes=False))
            elif action == 1 and rng.random() < 0.6:
                viewers.pop(chosen).remove()
            elif action == 2:
                viewers[chosen].distance = rng.uniform(0, 16)
            else:
                viewers[chosen].position = place if action == 3 else viewers[chosen].position + place / 8
            for _ in range(rng.integers(4)):
                voxelecs.tick(0)
        m.run_until(world, lambda: world.settled)
        loaded = set(m.coords_in(world.chunks))
        active = set(m.coords_in(world.chunks, world.chunks.levels == Interest.ACTIVE))
        assert set().union(*map(within, viewers)) <= active
        assert active <= set().union(*(within(viewer, MARGIN) for viewer in viewers))
        assert loaded <= set().union(*(within(viewer, WITH_NEIGHBOURS) for viewer in viewers))
        m.assert_nothing_leaked(world)
    for viewer in viewers:
        viewer.remove()
    m.run_until(world, lambda: world.settled)
    assert not len(world.chunks)


@pytest.mark.parametrize("budget", [None, 3, 0])
@pytest.mark.parametrize("count", [1, 150])
@pytest.mark.parametrize("how", ["replaced", "swapped round"])
def test_viewers_that_take_each_others_places_in_one_tick_reload_nothing(
    server, fake_clock, budget, count, how
):
    world, places = server(budget_ms=budget), [(8 + 160 * index, 8, 8) for index in range(count + 1)]
    viewers = [world.add_viewer(place, 0, meshes=False) for place in places]
    world.settle(30)
    unloaded = m.record(world.on_unloaded)
    if how == "replaced":
        for viewer in viewers:
            viewer.remove()
        for place in reversed(places):
            world.add_viewer(place, 0, meshes=False)
    else:
        for viewer, place in zip(viewers, reversed(places), strict=True):
            viewer.position = place
    m.run_until(world, lambda: world.settled)
    assert (len(unloaded), len(world.chunks)) == (0, len(places))


def crowd(world, count):
    viewers = [world.add_viewer((8 + 320 * index, 8, 8), 10, meshes=False) for index in range(count)]
    world.settle(30)
    voxelecs.tick(0)
    return viewers


def move(viewers, distance):
    for viewer in viewers:
        viewer.position = np.add(viewer.position, (0, distance, 0))


def test_viewers_that_stand_still_cost_a_tick_nothing(server):
    costs = []
    for count in (2, 100):
        with server(budget_ms=0) as world:
            viewers = crowd(world, count)
            idle = m.lines_run(lambda: voxelecs.tick(0))
            move(viewers[:1], 1000)
            costs.append((idle, max(m.lines_run(lambda: voxelecs.tick(0)) for _ in range(10))))
    assert costs[1][0] == costs[0][0]
    assert costs[1][1] < 1.1 * costs[0][1]


def test_a_ticks_work_does_not_grow_with_the_number_of_viewers_that_move(server):
    first, last = [], []
    for count in (150, 450):
        with server(budget_ms=0) as world:
            move(crowd(world, count), 16)
            first.append(m.lines_run(lambda: voxelecs.tick(0)))
            for _ in range(count):  # by then most of them are waiting for chunks
                voxelecs.tick(0)
            last.append(max(m.lines_run(lambda: voxelecs.tick(0)) for _ in range(5)))
    assert first[1] < 1.1 * first[0]
    assert last[1] < 1.1 * last[0]


def test_planning_for_viewers_that_never_stop_leaves_time_to_create_their_chunks(server, fake_clock):
    world = server(budget_ms=0.1)
    viewers = [world.add_viewer((8, 200 * index, 8), 16, meshes=False) for index in range(30)]
    world.settle(30)
    for step in range(200):
        for index, viewer in enumerate(viewers):
            viewer.position = (8 + step / 2, 200 * index, 8)
        voxelecs.tick(0)
    assert all(world.chunk_at(np.int64(viewer.position) >> 4) is not None for viewer in viewers)


def test_a_chunk_that_two_viewers_reach_in_one_tick_is_activated_once(manual_world):
    world, batches = manual_world(voxelecs.Flat(4), view_distance=32), []
    world.changes.activated.connect(lambda batch: batches.append(batch.rows.tolist()))
    viewers = [world.add_viewer((0, y, 8)) for y in (0, 4)]
    for x in range(0, 64, 16):
        viewers[0].position, viewers[1].position = (x, 0, 8), (x, 4, 8)
        world.settle(30)
    assert batches
    assert [len(set(rows)) for rows in batches] == list(map(len, batches))
