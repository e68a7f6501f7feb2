"""Paths and navigators on smooth ground."""

import math

import esper
import numpy as np
import pytest

from tests.support.ground_courses import (
    BOX,
    Walk,
    follow,
    ground_world,
    lay,
    sculpted_round,
    terrain_round,
)
from tests.support.smooth_ground import Ground, lumps
from voxelecs import Body, tick


@pytest.fixture
def world():
    with ground_world() as world:
        yield world


def ramp(degrees, height=6):
    """Level ground at 0.2 up to x = -4, then a slope up to a plateau."""
    rise = math.tan(math.radians(degrees))
    return lambda x, y, z: (np.clip((x + 4) * rise, 0, height) + 0.2 - z) / max(rise, 1)


def standing(world, x, y, **options):
    return Body(world, world.raycast((x, y, 15), (0, 0, -1)).point, **options)


def above(world, x, y):
    return world.raycast((x + 0.5, y + 0.5, 15), (0, 0, -1)).adjacent


def test_the_feet_rest_where_a_slow_search_of_the_triangles_puts_them():
    ground, found = Ground(lumps(1, 6.0)), 0
    triangles = ground.triangles()[0]
    weights = np.array([(i, j, 12 - i - j) for i in range(13) for j in range(13 - i)]) / 12
    points = (weights @ triangles).reshape(-1, 3)
    for x, y in np.random.default_rng(0).integers(-10, 10, (12, 2)).tolist():
        away = np.abs(points[:, :2] - (x + 0.5, y + 0.5)).max(axis=1)
        feet = (points[:, 2] - math.sqrt(3) * away)[away < 0.3].max()
        path = ground.query.find_path(
            (x, y, 14), (x, y, round(feet)), 0.6, 1.8, drop=30, max_slope=90
        ).result()
        if abs(feet % 1 - 0.5) > 0.15:
            assert path == [(x, y, round(feet))]
            found += 1
    assert found > 5


@pytest.mark.parametrize("degrees", [20, 47])
def test_a_slope_is_walked_up_and_down_without_leaving_the_ground(world, degrees):
    lay(world, ramp(degrees, 5))
    up, down = (
        Walk(standing(world, -8.2, -3.7), above(world, 13, 4)),
        Walk(standing(world, 13, 3), (-8, 0, 0)),
    )
    for walk in follow([up, down], dt=1 / 60):
        assert (walk.has_arrived, walk.searches) == (True, 1)
        assert walk.airborne <= 1


def test_a_steep_slope_is_avoided_unless_the_body_can_walk_it(world):
    lay(world, ramp(62))
    body, goal = standing(world, -8.5, 0.5), above(world, 8, 0)
    assert world.navigation.find_path(body, goal).result() is None
    assert world.find_path((-8, 0, 0), goal).result() is None
    assert world.find_path((-8, 0, 0), goal, max_slope=70).result()[-1] == goal
    body.max_slope = 70
    assert follow([Walk(body, goal)])[0].has_arrived

    lay(world, lambda x, y, z: np.where(y > 8, ramp(30)(x, y, z), ramp(62)(x - 6, y, z)))
    body = standing(world, -8.5, 0.5)
    assert max(y for _, y, _ in world.navigation.find_path(body, above(world, 12, 0)).result()) >= 8
    assert follow([Walk(body, above(world, 12, 0))])[0].has_arrived
    with pytest.raises(ValueError, match="max_slope"):
        world.find_path((0, 0, 0), goal, max_slope=math.nan)


@pytest.mark.parametrize("height", [-0.4, 0, 0.45])
def test_a_goal_may_be_the_top_voxel_of_the_ground_or_the_one_above(world, height):
    lay(world, lambda x, y, z: height - z)
    for z in (-1, 0):
        assert world.find_path((0, 0, z), (3, 0, z)).result() == [(x, 0, 0) for x in range(4)]
    assert world.find_path((0, 0, 0), (3, 0, -3)).result() is None
    assert world.find_path((0, 0, 0), (3, 0, 3)).result() is None


def test_headroom_in_a_tunnel_is_that_of_the_surface(world):
    def tunnel(roof):
        lay(
            world,
            lambda x, y, z: np.maximum(-0.3 - z, np.minimum(np.maximum(z - roof, abs(y) - 6), 3 - abs(x))),
        )
        return world[BOX], Body(world, (-8.5, 0.5, -0.3), height=2.1)

    low, body = tunnel(1.7)
    assert world.navigation.find_path(body, (8, 0, 0)).result() is None
    high, body = tunnel(1.95)
    assert np.array_equal(low, high)
    assert follow([Walk(body, (8, 0, 0))])[0].has_arrived


def test_a_navigator_goes_from_a_slope_through_a_door_and_costs_count(world):
    lay(world, lambda x, y, z: np.minimum(0.3 * x, 0) - z)
    world[4:9, -2:3, 0:3], world[5:8, -1:2, 0:2], world[4, 0, 0:2] = "brick", "air", "air"
    world[4, 0, 0] = world.blocks.state(world.blocks.ensure("door"), facing="west")
    (walk,) = follow([Walk(standing(world, -9, 5), (6, 0, 0), {"doors": "door"})])
    assert walk.has_arrived
    world.sculpt.paint((-5, 0, -1.5), 3, world.blocks.ensure("smooth_mud"))
    path = world.find_path(above(world, -12, 0), (1, 0, 0), costs={"smooth_mud": math.inf}).result()
    assert max(abs(y) for _, y, _ in path) >= 2


def house_on(world, along, across, height):
    """Ground that slopes past an open door at (0, 0, z). Returns the places outside and inside it."""
    lay(world, lambda x, y, z: (along * x + across * y + height - z) / math.hypot(1, along, across))
    z = above(world, 0, 0)[2]
    world[0:7, -3:4, z - 4 : z + 4], world[1:6, -2:3, z : z + 3], world[0, 0, z : z + 2] = "brick", 0, 0
    world[0, 0, z] = world.blocks.state(world.blocks.ensure("door"), facing="west", open=True)
    return world.raycast((-3.5, 0.5, 15), (0, 0, -1)).point, (3.5, 0.5, z)


@pytest.mark.parametrize(
    ("slope", "fits"),
    [
        ((-0.2, 0, 0.2), True),
        ((0, 0.4, 0.2), True),
        ((-0.171, 0.072, 0.322), False),  # the ground rises too soon behind the lintel
        ((-0.5, 0.2, 0.2), False),  # a bank fills the lower half of the doorway
    ],
)
def test_a_door_on_a_slope_has_a_path_just_where_a_body_walks_through(world, slope, fits):
    outside, inside = house_on(world, *slope)
    for start, end in ((outside, inside), (inside, outside)):
        body = Body(world, start, walk=(math.copysign(3, end[0]), 0, 0))
        entity = esper.create_entity(body)
        for _ in range(25):
            tick(0.1)
        esper.delete_entity(entity, immediate=True)
        assert (body.position[0] * math.copysign(1, end[0]) > 1) == fits
        goal = math.floor(end[0]), 0, round(end[2])
        assert bool(world.navigation.find_path(Body(world, start), goal).result()) == fits
        assert follow([Walk(Body(world, start), goal)])[0].has_arrived == fits


def test_an_edit_of_density_alone_under_a_route_is_noticed(world):
    def roof(at):
        return lambda x, y, z: np.maximum(
            -0.3 - z, np.minimum(np.minimum(z - at, 3 - abs(x - 6)), 4 - abs(y))
        )

    lay(world, roof(1.95))
    walk, ids, ticks = Walk(Body(world, (-12.5, 0.5, -0.3), height=2.1), (12, 0, 0)), world[BOX], []

    def lower_the_roof():
        ticks.append(walk.navigator.path)
        if len(ticks) == 5:
            x, y, z = np.ix_(*[np.arange(-16, 16) + 0.5] * 3)
            world.density[BOX] = np.clip(roof(1.6)(x, y, z) / 2, -1, 1)

    follow([walk], each_tick=lower_the_roof)
    assert np.array_equal(world[BOX], ids)
    assert walk.has_arrived
    assert max(abs(y) for _, y, _ in ticks[4]) == 0
    assert max(abs(y) for _, y, _ in ticks[45]) >= 4  # before it has reached the roof


def test_navigators_arrive_on_sculpted_ground_with_blocks():
    walks, _ = sculpted_round(0)
    assert len(walks) > 10
    assert all(walk.has_arrived for walk in walks)


@pytest.mark.slow
@pytest.mark.parametrize("run", [sculpted_round, terrain_round])
def test_nearly_all_navigators_that_have_a_path_arrive(run):
    walks = [walk for seed in range(1, 7) for walk in run(seed)[0]]
    assert sum(walk.has_arrived for walk in walks) >= 0.98 * len(walks) > 60
