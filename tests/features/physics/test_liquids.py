import math

import pytest

from tests.support.bodies import spawn, wait

POST = [((0.375, 0.375, 0), (0.625, 0.625, 1))]


@pytest.fixture
def world(make_world):
    world = make_world()
    world.blocks.add("weed", shape="cross", waterlogs=True, states={"age": (0, 1)})
    world.blocks.add("post", shape=POST, waterlogs=True)
    return world


def stream(world, name="water_{}"):
    """From a source at x = 0 towards +x, along y = 0."""
    world[0:8, 0, 0] = ["water", *(name.format(level) for level in range(7, 0, -1))]


def test_a_body_floats_among_weeds_as_in_open_water(world):
    world[0, 0, -6:0], world[3, 0, -6:0] = "water", "weed[water=8]"
    swimmers = [spawn(world, (x, 0.5, -6)) for x in (0.5, 3.5)]
    wait(6)
    assert swimmers[0].submerged == swimmers[1].submerged == pytest.approx(0.8, abs=0.02)


def test_a_ray_for_liquids_meets_the_whole_voxel_of_a_waterlogged_model(world):
    world[0:3, 0, 0] = ["post[water=8]", "post[water=3]", "post"]

    def hits(**filters):
        found = [world.raycast((x + 0.1, 0.1, 1.5), (0, 0, -1), 1, **filters) for x in range(3)]
        return [hit and hit.point[2] for hit in found]

    assert hits() == hits(blocks="post") == [None] * 3
    assert hits(kinds="liquid") == hits(kinds="liquid", ignore="post") == [1, 1, None]
    assert hits(blocks="water") == [1, None, None]
    assert hits(blocks="water_3") == hits(kinds="liquid", ignore="water") == [None, 1, None]
    assert world.raycast((0.5, 0.5, 2), (0, 0, -1), kinds="liquid").name == "post[water=8]"
    assert world.query.count("water", (0, 0, 0), (3, 1, 1)) == 0


def test_a_types_name_means_all_its_states_in_filters_also_those_that_come_later(world):
    world.blocks.add("bracket", shape=[((0, 0, 0), (0.75, 1, 0.75))], states={"lit": (False, True)})
    box = (0, 0, 0), (9, 1, 1)
    world[0:2, 0, 0] = ["bracket", "bracket[lit=true]"]
    assert [world.query.count(name, *box) for name in ("bracket", "bracket[lit=true]")] == [2, 1]
    assert world.query.count(world.blocks["bracket"], *box) == 1
    world.paste(world.copy((0, 0, 0), (2, 1, 1)), (4, 0, 0), mirror="z")
    assert world.query.count("bracket", *box) == len(world.query.find_async(["bracket"], *box).result()) == 4
    assert world.raycast((1.5, 0.5, 2), (0, 0, -1), ignore="bracket").name == "stone"


def test_paths_swim_through_waterlogged_plants_and_pay_for_their_liquid_or_type(world):
    world[2:4, -30:30, -6:0] = "weed[age=1,water=8]"
    ends = (0, 0, 0), (6, 0, 0)
    world[-9:9, -3, -6:3] = world[-9:9, 3, -6:3] = world[-9, -3:3, 0:3] = "brick"
    assert world.find_path(*ends).result() is None
    assert world.find_path(*ends, swim=True).result()
    for barred in ("water", "weed"):
        assert world.find_path(*ends, swim=True, costs={barred: math.inf}).result() is None


@pytest.mark.parametrize("name", ["water_{}", "weed[water={}]"])
def test_the_current_runs_downhill_and_down_a_waterfall(world, name):
    stream(world, name)
    current = world.query.current_at
    assert [current((x + 0.5, 0.5, 0.05)) for x in range(9)] == [(1, 0, 0)] * 8 + [(0, 0, 0)]
    assert current((5.5, 0.5, 0.5)) == (0, 0, 0)  # above the surface
    world[7, 0, -5:0], world[7, 1, -5] = name.format(7), name.format(6)
    assert current((7.5, 0.5, 0.05)) == pytest.approx((0.5**0.5, 0, -(0.5**0.5)))
    assert [current((7.5, 0.5, z)) for z in (-0.01, -3, -4.5)] == [(0, 0, -1), (0, 0, -1), (0, 1, 0)]


def test_a_lake_is_still_and_no_current_crosses_a_closed_side(world):
    world[0:4, 0:4, -3:0] = "water"
    assert world.query.current_at((0.5, 0.5, -0.5)) == (0, 0, 0)
    world.blocks.add("board", shape=[((0, 0, 0), (0.25, 1, 1))], waterlogs=True)
    world[0:2, 9, 0] = ["water", "board[water=2]"]
    assert world.query.current_at((0.5, 9.5, 0.1)) == (0, 0, 0)
    with pytest.raises(ValueError, match="point"):
        world.query.current_at((0, math.nan, 0))


def test_currents_carry_bodies_only_once_they_are_switched_on(world):
    stream(world)
    world[0, 5, -12:0] = "water_7"
    wader, swimmer = spawn(world, (1.5, 0.5, 0)), spawn(world, (0.5, 5.5, -4))
    dry = spawn(world, (1.5, 2.5, 0))
    wait(1)
    assert wader.position == (1.5, 0.5, 0)
    assert swimmer.position[2] > -4
    world.bodies.current_speed = 1.5
    wait(3)
    assert wader.velocity == (1.5, 0, 0)
    assert swimmer.velocity == pytest.approx((0, 0, -1.5), abs=0.01)
    assert dry.position == (1.5, 2.5, 0)
    with pytest.raises(ValueError, match="current_speed"):
        world.bodies.current_speed = -1
