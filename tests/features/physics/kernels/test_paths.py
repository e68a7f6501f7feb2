import itertools
import math
import threading

import numpy as np
import pytest

from tests.support.terrain_queries import SlowWalker, Terrain
from voxelecs.blocks.registry import Blocks
from voxelecs.features.physics.kernels import paths
from voxelecs.jobs import ThreadPoolManager
from voxelecs.storage.palette_chunk import PaletteChunk

FLOOR = ((-32, -32, -9), (32, 32, 0), "stone")


def rough_ground(rng):
    blocks, voxels = Blocks.default(), np.zeros((16, 16, 16), np.uint16)
    heights = rng.choice([1, 3, 4, 4, 4, 4, 5, 6], (8, 8)).repeat(2, 0).repeat(2, 1)
    ground = rng.choice([blocks[name] for name in ("stone", "stone", "sand", "planks", "mud")], voxels.shape)
    voxels[:, :, :4] = blocks["water"]
    solid = (np.arange(16) < heights[..., None]) | (rng.random(voxels.shape) < 0.015)
    voxels[solid] = ground[solid]
    return Terrain(voxels, (-16, 0, -16), blocks=blocks)


@pytest.mark.parametrize("seed", range(10))
def test_paths_are_legal_and_as_cheap_as_dijkstras(seed):
    rng = np.random.default_rng(seed)
    terrain = rough_ground(rng)
    rules = {
        "width": 1 + seed % 3,
        "height": int(rng.integers(1, 4)),
        "step": int(rng.integers(1, 4)),
        "jump": int(rng.integers(3)),
        "drop": int(rng.integers(1, 4)),
        "costs": [{}, {"sand": 3, "planks": 0.5, "water": 2}, {"water": math.inf, "mud": 9}][rng.integers(3)],
        "diagonal": bool(seed & 1),
        "swim": bool(seed & 2),
    }
    walker = SlowWalker(terrain, **rules)
    places = itertools.product(range(-14, -2), range(2, 14), range(-14, -9))
    places = [place for place in places if walker.footing(*place) not in (None, math.inf)]
    start = places[len(places) // 2]
    cheapest = walker.cheapest_from(start)
    for goal in places[::7]:
        path = terrain.query.find_path(start, goal, **rules).result()
        assert (path is not None) == (goal in cheapest)
        if path:
            assert (path[0], path[-1]) == (start, goal)
            cost = sum(walker.moves(*a)[b] for a, b in itertools.pairwise(path))
            assert cost == pytest.approx(cheapest[goal])


def test_a_doorway_admits_only_those_who_fit():
    query = Terrain.of(FLOOR, ((0, -32, 0), (1, 32, 9), "stone"), ((0, 0, 0), (1, 2, 3), "air")).query
    passes = {
        size: bool(query.find_path((-5, 5, 0), (5, 5, 0), *size).result())
        for size in [(2, 3), (2.1, 3), (2, 4)]
    }
    assert passes == {(2, 3): True, (2.1, 3): False, (2, 4): False}


def test_steps_jumps_and_drops_have_limits():
    ledge = Terrain.of(FLOOR, ((0, -32, 0), (32, 32, 4), "stone")).query
    low, high = (-1, 0, 0), (0, 0, 4)
    assert ledge.find_path(low, high, step=3).result() is None
    assert ledge.find_path(low, high, step=4).result() == [low, high]
    assert ledge.find_path(high, low).result() is None
    assert ledge.find_path(high, low, drop=4).result() == [high, low]
    chasm = Terrain.of(FLOOR, ((0, -32, -9), (2, 32, 0), "air")).query
    assert chasm.find_path(low, (2, 0, 0), jump=1).result() is None
    assert chasm.find_path(low, (2, 0, 0), jump=2).result() == [low, (2, 0, 0)]


def test_a_path_may_begin_in_the_air_or_on_a_slab_but_must_end_on_the_ground():
    query = Terrain.of(FLOOR, ((1, 0, 0), (2, 1, 1), "slab")).query
    assert query.find_path((0, 0, 2), (1, 0, 0)).result() == [(0, 0, 0), (1, 0, 1)]
    assert query.find_path((1, 0, 0), (1, 0, 1)).result() == [(1, 0, 1)]
    for start, goal in [((0, 0, 0), (5, 5, 5)), ((0, 0, -3), (5, 5, 0)), ((0, 0, 0), (99, 0, 0))]:
        assert query.find_path(start, goal).result() is None


def test_the_search_gives_up_at_its_limit():
    query = Terrain.of(FLOOR).query
    assert query.find_path((-30, 0, 0), (30, 0, 0), limit=50).result() is None
    assert len(query.find_path((-30, 0, 0), (30, 0, 0), limit=200).result()) == 61


def test_a_path_is_found_in_the_world_as_it_was_at_the_call():
    terrain = Terrain.of(FLOOR)
    path = terrain.query.find_path((1, 1, 0), (4, 1, 0))
    terrain.table.put((0, 0, -1), PaletteChunk.uniform(0))
    assert len(path.result()) == 4


@pytest.mark.parametrize(
    "stop", [lambda job, query: job.cancel(), lambda job, query: query._spawn.__self__.close()]
)
def test_cancelling_stops_a_search_that_has_begun(monkeypatch, stop):
    begun, cancelled, slices = threading.Event(), threading.Event(), []
    advance = paths.advance

    def one_place_at_a_time(*arguments):
        begun.set()
        cancelled.wait(30)
        slices.append(advance(*arguments[:-1], 1))
        return slices[-1]

    monkeypatch.setattr(paths, "advance", one_place_at_a_time)
    with ThreadPoolManager(1) as pool:
        query = Terrain.of(FLOOR, pool=pool).query
        job = query.find_path((-30, 0, 0), (30, 0, 0))
        assert begun.wait(30)
        stop(job, query)
        cancelled.set()
        assert pool.wait_until_idle(60)
    assert job.cancelled()
    assert [outcome for outcome, _ in slices] == [paths.SEARCHING]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"width": 0}, ValueError),
        ({"height": 1000}, ValueError),
        ({"step": "high"}, TypeError),
        ({"doors": "stone"}, ValueError),
        ({"within": -1}, ValueError),
        ({"climb": 2}, TypeError),
        ({"drop": -1}, ValueError),
        ({"limit": 0}, ValueError),
        ({"costs": {"sand": math.nan}}, ValueError),
        ({"costs": {"sand": 0}}, ValueError),
        ({"costs": ["sand"]}, TypeError),
        ({"swim": "yes"}, TypeError),
    ],
)
def test_a_bad_request_is_refused_at_the_call(options, error):
    with pytest.raises(error, match=next(iter(options))):
        Terrain.of().query.find_path((0, 0, 0), (1, 0, 0), **options)
