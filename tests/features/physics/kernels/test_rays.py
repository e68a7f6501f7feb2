import math

import numpy as np
import pytest

from tests.support.terrain_queries import Terrain, slow_ray

NAMES = ["stone", "glass", "water", "slab", "stairs@90", "tall_grass"]


def agree(terrain, origin, direction, reach):
    wanted = {terrain.blocks[name] for name in NAMES if name != "water"}
    expected = slow_ray(terrain, origin, direction, reach, wanted)
    hit = terrain.query.raycast(origin, direction, reach)
    assert (hit and (hit.voxel, hit.normal)) == (expected and expected[:2]), (origin, direction)
    if hit:
        assert hit.distance == pytest.approx(expected[2], abs=1e-9)
        unit = np.divide(direction, math.hypot(*direction))
        assert hit.point == pytest.approx(origin + unit * hit.distance, abs=1e-6, rel=0)
        assert hit.block == terrain.at(hit.voxel)
    return hit is not None


@pytest.mark.parametrize(("size", "shift"), [(16, 0), (32, 5_000_000 // 32 * 32), (64, 128 - 2**30)])
def test_random_rays_agree_with_exact_stepping(size, shift):
    rng = np.random.default_rng(size)
    terrain = Terrain.scattered(rng, NAMES, 0.05, size, (shift, -shift, 0))
    origins = rng.uniform(-size - 3, size + 3, (150, 3)) + np.array([shift, -shift, 0])
    hits = sum(agree(terrain, origin, rng.normal(size=3), 30) for origin in origins)
    assert 20 < hits < 140


def test_rays_along_edges_and_through_corners_agree_with_exact_stepping():
    rng = np.random.default_rng(1)
    terrain = Terrain.scattered(rng, NAMES, 0.1)
    for _ in range(700):
        direction = rng.choice([-2.0, -1.0, -1.0, -0.0, 0.0, 1.0, 1.0, 2.0], 3)
        if direction.any():
            agree(terrain, rng.integers(-36, 36, 3) / 2, direction, 20.1)


def test_no_ray_slips_between_blocks_that_share_an_edge():
    terrain = Terrain.of(((1, 0, 0), (2, 1, 1), "stone"), ((0, 1, 0), (1, 2, 1), "stone"))
    assert terrain.query.raycast((0.5, 0.5, 0.5), (1, 1, 0)).distance == pytest.approx(math.sqrt(0.5))


def test_a_ray_from_a_face_hits_that_block_only_if_it_heads_in():
    query = Terrain.of(((0, 0, 0), (1, 1, 1), "stone")).query
    for x, outward in ((0, -1), (1, 1)):
        assert query.raycast((x, 0.5, 0.5), (outward, 0, 0)) is None
        hit = query.raycast((x, 0.5, 0.5), (-outward, 0, 0))
        assert (hit.distance, hit.normal, hit.adjacent) == (0, (outward, 0, 0), (outward, 0, 0))


def test_a_ray_from_inside_a_block_hits_it_at_once():
    hit = Terrain.of(((0, 0, 0), (16, 16, 16), "dirt")).query.raycast((3.5, 2.25, 1.5), (0, 1, 0))
    assert hit[:5] == ((3, 2, 1), (0, 0, 0), (3, 2, 1), (3.5, 2.25, 1.5), 0)
    assert hit.name == "dirt"


def test_a_hit_at_exactly_the_reach_counts_however_short_the_direction():
    query = Terrain.of(((16, 0, 0), (32, 16, 16), "stone")).query
    assert query.raycast((0, 0.5, 0.5), (1e-320, 0, 0), 16).point == (16, 0.5, 0.5)
    assert query.raycast((0, 0.5, 0.5), (1, 0, 0), 15.999) is None
    assert query.raycast((-1e6, 0.5, 0.5), (1, 1e-320, -1e-320), 2**20).voxel == (16, 0, 0)


def test_filters_choose_what_a_ray_hits():
    row = ["water", "tall_grass", "glass", "leaves", "stone"]
    terrain = Terrain.of(*(((x, 0, 0), (x + 1, 1, 1), name) for x, name in enumerate(row)))

    def first(**options):
        hit = terrain.query.raycast((-1, 0.5, 0.5), (1, 0, 0), **options)
        return hit and hit.name

    assert first() == "tall_grass"
    assert first(kinds="liquid") == "water"
    assert first(kinds=["opaque", "foliage"]) == "leaves"
    assert first(blocks=terrain.blocks["stone"]) == "stone"
    assert first(blocks="stone", kinds="transparent") == "glass"
    assert first(ignore={"tall_grass", "glass"}) == "leaves"
    assert first(blocks=[]) is None


def test_a_block_added_after_the_first_ray_gets_its_own_shape_and_kind():
    terrain = Terrain.of()
    new = len(terrain.blocks)
    terrain.voxels[32, 32, 32:34] = new, new + 1
    terrain = Terrain(terrain.voxels, terrain.corner)
    assert terrain.query.raycast_many((0.5, 0.5, 5), (0, 0, -1)).distances[0] == 3
    terrain.blocks.add("step", shape="slab")
    terrain.blocks.add("oil", kind="liquid")
    assert terrain.query.raycast((0.5, 0.5, 5), (0, 0, -1)).distance == 4.5


def test_batched_rays_equal_single_ones():
    rng = np.random.default_rng(2)
    query = Terrain.scattered(rng, NAMES, 0.05).query
    origins, directions = rng.uniform(-16, 16, (17_000, 3)), rng.normal(size=(3, 17_000)).T
    reaches = rng.uniform(0, 30, 17_000)
    hits = query.raycast_many(origins, directions, reaches)
    for i in range(0, 17_000, 50):
        hit = query.raycast(origins[i], directions[i], reaches[i])
        assert hits.hit[i] == (hit is not None)
        if hit:
            row = (tuple(hits.voxels[i]), tuple(hits.normals[i]), tuple(hits.points[i]), hits.blocks[i])
            assert row == (hit.voxel, hit.normal, hit.point, hit.block)
    later = query.raycast_many_async(origins, directions, reaches)
    origins[:] = 0
    assert np.array_equal(later.result().distances, hits.distances)
    assert len(query.raycast_many((0, 0, 0), [])) == 0


def test_sight_passes_glass_water_and_plants_but_not_leaves():
    for name, clear in {"glass": True, "water": True, "fern": True, "leaves": False, "slab": False}.items():
        query = Terrain.of(((2, 0, 0), (3, 1, 1), name)).query
        assert query.line_of_sight((0, 0.5, 0.25), (5, 0.5, 0.25)) is clear
        assert query.line_of_sight((0, 0.5, 0.25), (2, 0.5, 0.25))


def test_sight_is_the_same_both_ways_round():
    rng = np.random.default_rng(3)
    query = Terrain.scattered(rng, ["stone"], 0.1).query
    pairs = rng.integers(-4, 4, (300, 2, 3)) + 0.5
    there = [query.line_of_sight(a, b) for a, b in pairs]
    assert there == [query.line_of_sight(b, a) for a, b in pairs]
    assert 30 < sum(there) < 270


@pytest.mark.parametrize(
    ("call", "error", "word"),
    [
        (lambda q: q.raycast((0, 0, 0), (0, -0.0, 0)), ValueError, "direction"),
        (lambda q: q.raycast((0, math.nan, 0), (1, 0, 0)), ValueError, "origin"),
        (lambda q: q.raycast((0, 0, 0), (1, 0, 0), math.inf), ValueError, "max_distance"),
        (lambda q: q.raycast((0, 0, 0), (1, 0, 0), -1), ValueError, "max_distance"),
        (lambda q: q.raycast((0, 0, 0), (1, 0, 0), blocks="stoen"), ValueError, "stone"),
        (lambda q: q.raycast((0, 0, 0), (1, 0, 0), blocks="air"), ValueError, "air"),
        (lambda q: q.raycast((0, 0, 0), (1, 0, 0), kinds="wet"), ValueError, "kinds"),
        (lambda q: q.raycast((0, 0, 0), (1, 0, 0), ignore=1.5), TypeError, "ignore"),
        (lambda q: q.raycast_many((0, 0, 0), [(1, 0, 0), (0, 0, 0)]), ValueError, "row 1"),
        (lambda q: q.raycast_many([(0, 0, math.nan)], (1, 0, 0)), ValueError, "origins"),
        (lambda q: q.raycast_many(np.zeros((2, 3)), np.ones((3, 3))), ValueError, "length"),
        (lambda q: q.raycast_many(np.zeros((2, 2)), (1, 0, 0)), ValueError, "origins"),
        (lambda q: q.line_of_sight((0, 0, 0), (2**29, 0, 0)), ValueError, "apart"),
    ],
)
def test_a_bad_ray_is_refused_by_name(call, error, word):
    with pytest.raises(error, match=word):
        call(Terrain.of().query)
