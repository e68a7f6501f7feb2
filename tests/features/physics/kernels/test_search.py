import math

import numpy as np
import pytest

from tests.support.terrain_queries import Terrain
from voxelecs.storage.palette_chunk import PaletteChunk


def rows(array):
    return sorted(map(tuple, array.tolist()))


@pytest.mark.parametrize("size", [16, 32, 64])
def test_searches_agree_with_numpy(size):
    rng = np.random.default_rng(size)
    terrain = Terrain.scattered(rng, ["stone", "dirt", "sand"], 100 / size**2, size)
    query, wanted = terrain.query, ["dirt", "sand"]
    everywhere = np.argwhere(np.isin(terrain.voxels, [terrain.blocks[name] for name in wanted])) - size
    for _ in range(15):
        lo, hi = np.sort(rng.integers(-size - 9, size + 9, (2, 3)), axis=0)
        inside = everywhere[((everywhere >= lo) & (everywhere < hi)).all(axis=1)]
        assert rows(query.find(wanted, lo, hi)) == rows(inside)
        assert query.count(wanted, lo, hi) == len(inside)

        center, radius = rng.integers(-2 * size, 2 * size, 3) / 2, int(rng.integers(size))
        near = everywhere[np.square(everywhere + 0.5 - center).sum(axis=1) <= radius**2]
        found = query.find_near(wanted, center, radius)
        assert rows(found) == rows(near)
        assert query.count_near(wanted, center, radius) == len(near)
        assert np.all(np.diff(np.square(found + 0.5 - center).sum(axis=1)) >= 0)


def test_uniform_chunks_are_searched_and_unloaded_or_outside_space_is_not():
    terrain = Terrain.of(((0, 0, 0), (32, 32, 32), "stone"))
    assert len(np.unique(terrain.query.find("stone", (-99,) * 3, (99,) * 3), axis=0)) == 32**3
    assert terrain.query.count("air", (-99,) * 3, (99,) * 3) == 64**3 - 32**3
    assert Terrain.of(bounds=((0, 0, 0), (3, 4, 5))).query.count("air", (-9,) * 3, (9,) * 3) == 60


def test_an_empty_box_of_any_extent_holds_nothing():
    assert Terrain.of().query.find("air", (-(2**30), -(2**30), 1), (2**30, 2**30, 1)).shape == (0, 3)


def test_a_search_on_the_pool_sees_the_world_as_it_was_at_the_call():
    terrain = Terrain.of(((1, 1, 1), (3, 2, 2), "lamp"))
    query, box, ball = terrain.query, ((0, 0, 0), (9, 9, 9)), ((3, 1, 1), 5)
    counts = query.count_async("lamp", *box), query.count_near_async("lamp", *ball)
    finds = query.find_async("lamp", *box), query.find_near_async("lamp", *ball)
    terrain.table.put((0, 0, 0), PaletteChunk.uniform(0))
    assert query.count("lamp", *box) == 0
    assert [job.result() for job in counts] == [2, 2]
    assert [job.result().tolist() for job in finds] == [[[1, 1, 1], [2, 1, 1]], [[2, 1, 1], [1, 1, 1]]]


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda q: q.count("stone", (1, 0, 0), (0, 1, 1)), "inverted"),
        (lambda q: q.find_async("stone", (0, 0, 0), (9999, 9999, 9999)), "limit"),
        (lambda q: q.find_near("stone", (0, 0, 0), 1e6), "radius"),
        (lambda q: q.count_near("stone", (0, math.nan, 0), 1), "center"),
    ],
)
def test_a_bad_search_is_refused_by_name(call, word):
    with pytest.raises(ValueError, match=word):
        call(Terrain.of().query)
