import math

import numpy as np
import pytest

from tests.support.smooth_ground import Ground, ball, lumps, plane
from voxelecs import Body

FAR = (2**30 - 512, -(2**30) + 512, 2**29)


def standing(ground, x, y, top=12, **options):
    hit = ground.query.raycast(np.add(ground.shift, (x, y, top)), (0, 0, -1))
    body = Body(ground, np.add(hit.point, (0, 0, 0.05)), **options)
    ground.run(body, 8)
    return body


def joined(*depths):
    return lambda x, y, z: np.max([depth(x, y, z) for depth in depths], axis=0)


def bank(degrees, height):
    """Level at 0.2 up to x = 0, then a slope up to a level top."""
    top = plane(0, height=0.2 + height)
    return joined(plane(0), lambda x, y, z: np.minimum(plane(degrees)(x, y, z), top(x, y, z)))


@pytest.mark.parametrize(
    ("degrees", "heading", "shift"), [(0, 0, (0, 0, 0)), (20, 0, FAR), (35, 110, (0, 0, 0)), (46, 45, FAR)]
)
def test_a_body_walks_on_the_surface_of_a_slope_at_its_own_speed(degrees, heading, shift):
    ground = Ground(plane(degrees, heading), shift=shift)
    for walk in ((4, 0, 0), (-4, 0, 0), (3, 3, 0), (1, -6, 0)):
        body = standing(ground, 0, 0, walk=walk, friction=1e6)
        track, on_ground = ground.run(body, 80)
        assert on_ground.all()
        assert body.blocked == (False, False, True)
        assert body.velocity == walk
        assert abs(np.diff(track[:, :2], axis=0) * 60 - walk[:2]).max() < 1e-4
        assert abs(track[:, 2] - ground.heights(track)).max() < 1e-5
        assert abs(np.diff(track[:, 2], 2)).max() < 0.005  # no jitter, beyond the density's own rounding


def test_a_body_walks_over_a_ball_without_jitter():
    ground = Ground(ball(12))
    track, on_ground = ground.run(standing(ground, -7, 0.3, top=15, walk=(4.5, 0, 0), friction=1e6), 170)
    assert on_ground.all()
    assert track[-1, 0] > 6
    assert abs(np.diff(track[:, 2], 2)).max() < 0.02


def test_a_body_rests_on_a_gentle_slope_and_slides_down_one_beyond_its_limit():
    ground = Ground(plane(40, 30))
    track, on_ground = ground.run(standing(ground, 1, 1), 200)
    assert on_ground.all()
    assert abs(track - (1, 1, track[0, 2])).max() < 1e-9
    track, on_ground = ground.run(standing(ground, 1, 1, max_slope=30), 40)
    assert not on_ground.any()
    assert (np.diff(track[:, 2], 2) < 0).mean() > 0.8
    assert track[-1, 2] < -2
    assert abs(track[:, 2] - ground.heights(track)).max() < 0.02
    with pytest.raises(ValueError, match="max_slope"):
        Body(ground, (0, 0, 0), max_slope=90)


@pytest.mark.parametrize("degrees", [54, 65, 90])
def test_a_steep_slope_cannot_be_walked_or_jumped_up(degrees):
    ground = Ground(bank(degrees, 10))
    body = standing(ground, -3, -9, walk=(7, 2, 0), air_control=3)
    track, on_ground = ground.run(body, 120)
    assert on_ground.all()
    assert track[:, 2].max() < 1.3
    assert body.blocked == (True, False, True)
    assert track[-1, 1] > -5.5
    assert abs(body.velocity[0]) < 0.1
    assert abs(np.diff(track[-40:, 2])).max() < 1e-3
    for _ in range(300):
        if body.on_ground:
            body.jump()
        assert ground.run(body, 1)[0][0, 2] < 2.5
    climber = standing(ground, -3, 0, walk=(2, 0, 0), max_slope=70)
    assert (ground.run(climber, 240)[0][-1, 2] > 6) == (degrees < 70)


def test_a_careful_body_stops_at_a_cliff_and_walks_down_a_slope():
    ground = Ground(bank(80, 6))
    body = standing(ground, 5, 0, walk=(-2, 0.5, 0), careful=True)
    track, on_ground = ground.run(body, 400)
    assert on_ground.all()
    assert track[:, 2].min() > 5
    assert track[-1, 0] < 2
    assert track[-1, 1] > 3
    body.walk = 2, 0, 0
    assert ground.run(body, 60)[0][-1, 0] > 2.5
    ground = Ground(bank(40, 6))
    assert ground.run(standing(ground, 9, 0, walk=(-4, 0, 0), careful=True), 180)[0][-1, 2] < 0.3


@pytest.mark.parametrize("degrees", [0, 15, 30])
@pytest.mark.parametrize("height", [-0.2, 0])
def test_a_body_walks_in_and_out_of_a_doorway_in_a_hillside(degrees, height):
    slope = plane(degrees, 0, height)
    ground = Ground(
        lambda x, y, z: slope(np.minimum(x, 0) + np.maximum(x - 5, 0), y, z),
        ((0, -3, -1), (5, 4, 3), "brick"),
        ((0, 0, 0), (5, 1, 2), "air"),
    )
    for start, speed in ((-4, 4), (9, -4)):
        track, on_ground = ground.run(standing(ground, start, 0.5, walk=(speed, 0, 0), friction=1e6), 180)
        assert abs(track[-1, 0] - start) > 12
        assert on_ground.all()


def test_a_slab_is_a_step_and_a_cube_is_a_wall():
    ground = Ground(plane(0, height=-0.3), ((2, 0, 0), (4, 2, 1), "brick"), ((2, 4, 0), (4, 6, 1), "slab"))
    body = standing(ground, -2, 1, walk=(4, 0, 0))
    ground.run(body, 90)
    assert body.position[0] == pytest.approx(1.7)
    assert body.blocked == (True, False, True)
    track, on_ground = ground.run(standing(ground, -2, 5, walk=(4, 0, 0)), 120)
    assert on_ground.all()
    assert track[:, 2].max() == pytest.approx(0.5)
    assert track[-1, 0] > 5


def test_a_body_walks_through_a_tunnel_and_stops_at_its_end_and_its_ceiling():
    ground = Ground(lambda x, y, z: np.hypot(np.hypot(y, z - x / 4), np.maximum(x - 8, 0)) - 1.6)
    body = standing(ground, -10, 0, top=-2.5, walk=(4, 0, 0))
    track, on_ground = ground.run(body, 400)
    assert on_ground.all()
    assert 8 < track[-1, 0] < 9.5
    assert body.blocked[0]
    body = standing(ground, 0, 0, top=0)
    body.jump(30)
    assert -1 < ground.run(body, 30)[0][:, 2].max() < 1.6 - 1.8


def test_a_body_wedged_between_steep_slopes_stands():
    ground = Ground(joined(plane(70, 0), plane(70, 180)))
    body = Body(ground, (1, 0, 8))
    ground.run(body, 90)
    body.walk = 0, 2, 0
    track, on_ground = ground.run(body, 60)
    assert on_ground.all()
    assert track[-1, 1] > 1.5


def test_a_swimmer_wades_out_onto_a_shore():
    ground = Ground(plane(25), ((-16, -16, -16), (16, 16, 0), "water"))
    body = Body(ground, (-9, 0, -1.5), walk=(3, 0, 0))
    ground.run(body, 330)
    assert body.on_ground
    assert body.submerged == 0
    assert body.position[0] > 2


def test_the_ground_s_block_sets_the_speed_and_its_normal_a_bounce():
    ground = Ground(plane(20), block="bog")
    body = standing(ground, 0, 0, walk=(4, 0, 0))
    ground.run(body, 60)
    assert body.velocity[0] == pytest.approx(2, abs=1e-3)
    body = Body(ground, (0, 0, 0.4), velocity=(0, 0, -30), gravity=0, bounce=1)
    ground.run(body, 1)
    assert body.velocity == pytest.approx((-30 * math.sin(0.698), 0, 30 * math.cos(0.698)), abs=1)


@pytest.mark.parametrize("side", range(6))
def test_a_body_walks_on_every_side_of_a_planet(side):
    ground, up = Ground(ball(10)), np.eye(3)[side // 2] * (-1) ** side
    body = Body(ground, up * 10.5, walk=np.roll(up, 1) * 2 + np.roll(up, 2))
    ground.run(body, 20, radial=True)
    track, on_ground = ground.run(body, 100, radial=True)
    assert on_ground.all()
    assert abs(np.linalg.norm(track, axis=1) - 10).max() < 0.08
    assert np.linalg.norm(track[-1] - track[0]) > 3


@pytest.mark.parametrize("depth", [0.001, 0.3, 1.5, 9])
@pytest.mark.parametrize("size", [0.1, 1.8, 4])
def test_a_buried_body_is_lifted_onto_the_ground(depth, size):
    ground = Ground(plane(10))
    body = Body(ground, (0, 0, 0.2 - depth), width=size / 3, height=size)
    ground.run(body, 10)
    assert body.on_ground
    assert body.position == pytest.approx((0, 0, 0.2), abs=0.02)


@pytest.mark.parametrize(("width", "height"), [(1 / 64, 1 / 64), (0.6, 1.8), (6, 0.1), (5, 5)])
def test_nothing_falls_through_thin_ground(width, height):
    ground, rng = Ground(lambda x, y, z: 0.55 - abs(z - x / 3)), np.random.default_rng(2)
    for speed in (1, 60, 1024):
        for x, y in ((0, 0), (0.5, 0.5), *rng.uniform(-6, 6, (3, 2))):
            body = Body(ground, (x, y, 8), width=width, height=height, velocity=(0, 0, -speed))
            track, _ = ground.run(body, 50)
            assert body.on_ground
            assert 0 < track[-1, 2] - track[-1, 0] / 3 < 1.7


def wander(seed, shift, steps):
    """Throw and walk bodies of all sizes about rough ground with blocks in it. None may enter the ground."""
    rng = np.random.default_rng(seed)
    names = rng.choice(["brick", "glass", "slab", "torch"], 40)
    boxes = [(at, at + 1, str(name)) for at, name in zip(rng.integers(-9, 9, (40, 3)), names, strict=True)]
    ground = Ground(lumps(seed, rng.choice([1, 2, 4])), *boxes, shift=shift)
    for width, height in ((0.6, 1.8), (0.05, 0.05), (0.9, 0.4), (2, 3)):
        body = Body(ground, np.add(shift, (0, 0, 12.5)), width=width, height=height, air_control=3)
        body.bounce, body.careful = rng.choice([0, 0, 0.7]), rng.random() < 0.2
        for _ in range(steps // 20):
            body.walk = (*rng.normal(0, 4, 2) - np.subtract(body.position, shift)[:2] / 3, 0)
            if rng.random() < 0.3:
                body.velocity = rng.uniform(-1, 1, 3) * rng.choice([10, 100, 1000])
            track = ground.run(body, 20)[0] + shift
            for part in ((0, 0, 1e-3), (0, 0, height * 0.999), (width * 0.49, -width * 0.49, height * 0.6)):
                inside = ground.query.raycast_many(track + part, (0, 0, 1), 0, blocks="soil").hit
                assert not inside.any(), (seed, width, part, track[inside][0])


@pytest.mark.parametrize(("seed", "shift"), [(0, (0, 0, 0)), (1, FAR)])
def test_random_walks_and_throws_never_enter_the_ground(seed, shift):
    wander(seed, shift, 400)


@pytest.mark.slow
def test_many_random_walks_and_throws_never_enter_the_ground():
    for seed in range(2, 10):
        wander(seed, FAR if seed % 2 else (0, 0, 0), 1000)


def test_a_box_rests_on_its_edge_and_follows_a_slope():
    ground = Ground(plane(30))
    query = ground.query
    lo, hi = np.array([-0.5, -0.5, 4]), np.array([0.5, 0.5, 5])
    offset, blocked, on_ground = query.move_box(lo, hi, (0, 0, -15))
    assert offset == pytest.approx((0, 0, 0.2 + 0.5 * math.tan(math.pi / 6) - 4), abs=0.02)
    assert on_ground
    assert blocked == (False, False, True)
    for way in (3, -3):
        move = query.move_box(lo + offset, hi + offset, (way, 1, -0.01), 0.6)
        assert move.on_ground
        assert move.offset == pytest.approx((way, 1, way * math.tan(math.pi / 6)), abs=0.03)
    assert query.move_box(lo + offset, hi + offset, (-3, 0, 0)) == ((-3, 0, 0), (False, False, False), False)
    assert not query.move_box(*Body(ground, (0, 0, 0.21)).box, (0, 0, 1)).blocked  # a corner is in the ground
