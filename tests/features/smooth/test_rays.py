import numpy as np
import pytest

from tests.support.smooth_ground import Ground, ball, lumps, plane, slow_ray

DOWN = (0, 0, -1)


@pytest.mark.parametrize("shift", [(0, 0, 0), (2**30 - 32, -(2**30) + 32, 2**29)])
def test_rays_hit_the_triangles_of_the_slow_surface(shift):
    ground, rng = Ground(lumps(1, 2), shift=shift), np.random.default_rng(0)
    triangles, voxels = ground.triangles()
    origins, ways = np.round(rng.uniform(-6, 6, (120, 3)) * 1024) / 1024, rng.normal(size=(120, 3))
    ways /= np.linalg.norm(ways, axis=1)[:, None]
    hits, outside = ground.query.raycast_many(origins + shift, ways, 8), 0
    for i, (origin, way) in enumerate(zip(origins, ways, strict=True)):
        distance, normal, triangle = slow_ray(triangles, origin, way)
        hit = ground.query.raycast(origin + shift, way, 8)
        assert hits.distances[i] == (hit.distance if hit else np.inf)
        if distance < np.inf and normal @ way > 0:
            assert (hit.distance, hit.normal, hit.name) == (0, (0, 0, 0), "soil")
        elif distance <= 8:
            outside += 1
            assert hit.distance == pytest.approx(distance, abs=1e-9)
            assert hit.normal == pytest.approx(normal, abs=1e-9) == tuple(hits.normals[i])
            assert hit.point == pytest.approx(origin + shift + way * distance, abs=1e-6, rel=0)
            assert hit.voxel == tuple(voxels[triangle] + shift) == tuple(hits.voxels[i])
            assert hit.adjacent == tuple(hits.voxels[i] + hits.steps[i])
            assert ground.ids[tuple(np.subtract(hit.adjacent, shift) + 16)] == 0
        else:
            assert hit is None or hit.distance == 0
    assert outside > 25


def test_no_ray_slips_through_a_vertex_or_an_edge():
    ground = Ground(lambda x, y, z: -ball(7.3)(x, y, z))
    triangles, _ = ground.triangles()
    targets = np.concatenate([triangles[:, 0], triangles[:, :2].mean(1), triangles[:, 1:].mean(1)])
    for origin in ((0, 0, 0), (0.5, 0.5, 0.5), (1.3, -2.1, 0.7)):
        hits = ground.query.raycast_many(origin, targets - origin)
        assert abs(hits.points - targets).max() < 1e-9
        assert hits.normals.any(axis=1).all()


@pytest.mark.parametrize("height", [-0.3, 0.0, 0.3, 0.5])
def test_a_ray_hits_ground_that_bulges_into_the_next_voxel_or_chunk(height):
    query = Ground(plane(0, height=height)).query
    for x in (0, 0.5, 0.25):
        hit = query.raycast((x, x, 9), DOWN)
        assert hit.point[2] == pytest.approx(height, abs=0.01)
        assert (hit.voxel[2], hit.adjacent[2], hit.normal) == (-1, 0, (0, 0, 1))
    assert query.raycast(hit.point, (1, 0, 1)) is None
    assert query.raycast(hit.point, (1, 0, -1)).normal == (0, 0, 1)
    assert query.raycast((0, 0, height - 0.05), (0, 0, 1), 0.01).distance == 0
    assert query.line_of_sight((-9, 0, height + 0.02), (9, 3, height + 0.02))
    assert query.line_of_sight((-9, 0, 5), hit.point)
    assert not query.line_of_sight((-9, 0, height + 0.02), (9, 3, height - 0.02))


def test_blocks_keep_their_integer_normals_and_filters_choose_among_both():
    ground = Ground(plane(0, height=0.3), ((4, 0, 0), (5, 1, 1), "brick"), ((0, 0, -5), (1, 1, -4), "ore"))
    query = ground.query
    hit = query.raycast((0, 0.5, 0.8), (1, 0, 0))
    assert (hit.name, hit.normal, hit.adjacent) == ("brick", (-1, 0, 0), (3, 0, 0))
    assert all(type(part) is int for part in hit.normal)
    hits = query.raycast_many_async([(4.5, 0.5, 5), (-4, 0, 5), (0, 0, 20)], DOWN, 9).result()
    assert hits.blocks.tolist() == [ground.blocks["brick"], ground.blocks["soil"], 0]
    assert hits.normals.tolist() == hits.steps.tolist() == [[0, 0, 1], [0, 0, 1], [0, 0, 0]]
    for choice in ({"blocks": "ore"}, {"ignore": "soil"}):
        assert query.raycast((0.5, 0.5, 5), DOWN, **choice)[:4] == (
            (0, 0, -5), (0, 0, 1), (0, 0, -4), (0.5, 0.5, -4)
        )  # fmt: skip
    assert query.raycast((-4, 0, 5), DOWN, blocks="brick") is None


def test_a_long_ray_leaps_to_distant_ground():
    hit = Ground(ball(5)).query.raycast((-(2**20) + 9, 0, 0), (1, 0, 0), 2**20)
    assert hit.point == pytest.approx((-5, 0, 0), abs=0.1)
    assert hit.normal == pytest.approx((-1, 0, 0), abs=0.15)
