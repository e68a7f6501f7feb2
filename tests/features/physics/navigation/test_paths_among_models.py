import math

import pytest

from voxelecs import Body, Shape

BEYOND = (0, 6, 0)


@pytest.fixture
def world(make_world):
    world = make_world(bounds=((-8, -8, -8), (8, 8, 12)))
    world.blocks.add("rug", shape=Shape.slab(1 / 16))
    for name in ("door", "gate", "trapdoor", "fence", "ladder", "plank_stairs"):
        world.blocks.ensure(name)
    return world


def wall_with(world, block):
    world[-8:8, 3, 0:8] = "stone"
    world[0, 3, 0:2] = "air"
    world[0, 3, 0] = block


def test_a_rug_takes_its_own_height_from_a_corridor(world):
    wall_with(world, "rug")
    assert (0, 3, 1) in world.find_path((0, 0, 0), BEYOND, height=1.9).result()
    assert world.find_path((0, 0, 0), BEYOND, height=1.95).result() is None
    assert world.find_path((0, 0, 0), BEYOND, height=1.9, step=0).result() is None
    assert world.find_path((0, 0, 0), BEYOND, height=1.9, costs={"rug": math.inf}).result() is None


def test_stairs_are_two_steps_from_the_front_and_one_ledge_from_behind(world):
    world[-8:8, 3, 0] = "plank_stairs[facing=south]"
    assert world.find_path((0, 2, 0), (0, 3, 0), 0.6, step=0.5).result() == [(0, 2, 0), (0, 3, 1)]
    assert world.find_path((0, 4, 0), (0, 3, 0), 0.6, step=0.5).result() is None
    assert world.find_path((0, 4, 0), (0, 3, 0), 0.6, step=1).result()


@pytest.mark.parametrize(("width", "fits"), [(0.6, True), (0.78, True), (0.82, False), (1, False)])
def test_an_open_door_admits_whoever_fits_beside_its_leaf(world, width, fits):
    wall_with(world, "door[open=true]")
    path = world.find_path((0, 0, 0), BEYOND, width).result()
    assert path == ([(0, y, 0) for y in range(7)] if fits else None)


@pytest.mark.parametrize("name", ["door", "gate"])
def test_only_the_doors_that_are_named_may_be_opened(world, name):
    wall_with(world, name)
    for doors, passes in ((None, False), ("trapdoor", False), (name, True), (["trapdoor", name], True)):
        assert bool(world.find_path((0, 0, 0), BEYOND, 0.6, doors=doors).result()) == passes
    assert not world.blocks.properties(world[0, 3, 0])["open"]


def test_a_closed_trapdoor_is_a_bridge_even_to_those_who_may_open_it(world):
    world[-8:8, 3, -8:0] = "air"
    world[0, 3, -1] = "trapdoor[half=top]"
    assert len(world.find_path((0, 0, 0), BEYOND, 0.6, doors="trapdoor").result()) == 7


def test_ladders_lead_up_and_down_for_those_who_climb(world):
    world[-8:8, 3:8, 0:6] = "stone"
    world[0, 2, 0:6] = "ladder"
    up = world.find_path((0, 1, 0), (0, 3, 6)).result()
    assert up[0] == (0, 1, 0)
    assert up[-3:] == [(0, 2, 4), (0, 2, 5), (0, 3, 6)]
    assert world.find_path((0, 3, 6), (0, 1, 0), drop=0).result()
    assert world.find_path((0, 1, 0), (0, 3, 6), climb=False).result() is None


def test_a_swimmer_dives_under_a_wall_and_comes_up_behind_it(world):
    world[0, 1:6, -7:0] = "water"
    world[-8:8, 3, -5:8] = "stone"
    path = world.find_path((0, 0, 0), BEYOND, swim=True).result()
    assert (0, 3, -7) in path
    assert world.find_path((0, 0, 0), BEYOND, drop=8).result() is None


def test_a_path_can_end_near_a_goal_that_is_solid(world):
    world[5, 0, 0] = "stone"
    assert world.find_path((0, 0, 0), (5, 0, 0)).result() is None
    assert world.find_path((0, 0, 0), (5, 0, 0), within=2).result()[-1] == (3, 0, 0)


def test_a_body_gives_the_limits(world):
    def reaches(body_settings=(), **settings):
        body = Body(world, (0.5, 0.5, 0), **dict(body_settings))
        return bool(world.navigation.find_path(body, goal, **settings).result())

    world[-8:8, 3, 0], goal = "stone", BEYOND
    assert reaches()
    assert reaches({"step_height": 1}, jump_speed=0)
    assert not reaches(jump_speed=7)
    assert not reaches({"gravity": 40})
    assert not reaches({"careful": True})
    world[-8:8, 2:5, -8:1] = "air"
    assert reaches(speed=6)
    assert not reaches(speed=4)
    world[-8:8, 2:5, -8:0] = "water"
    assert reaches()
    assert reaches({"buoyancy": 0.5}, swim=True)
    assert not reaches({"buoyancy": 0.5})
    world[-8:8, 2:5, -8:0], world[-8:8, 3:8, 0:6], world[0, 2, 0:6], goal = (
        "stone",
        "stone",
        "ladder",
        (0, 3, 6),
    )
    assert reaches()
    assert not reaches({"climb_speed": 0})


def test_a_body_that_is_pressed_against_a_fence_finds_its_way_on_its_own_side(world):
    world[-8:8, 3, 0] = "fence"
    body = Body(world, (0.5, 3.05, 0))
    assert world.navigation.find_path(body, (0, 0, 0)).result() == [(0, y, 0) for y in (3, 2, 1, 0)]
    assert world.navigation.find_path(body, BEYOND).result() is None


def test_a_path_for_a_body_refuses_what_it_cannot_plan_for(world, make_world):
    for body, error, text in (
        ((0, 0, 0), TypeError, "must be a Body"),
        (Body(make_world(), (0, 0, 0)), ValueError, "another world"),
        (Body(world, (0, 0, 0), gravity=0), ValueError, "gravity"),
        (Body(world, (0, 0, 0), gravity=(9, 0, 0)), ValueError, "gravity"),
    ):
        with pytest.raises(error, match=text):
            world.navigation.find_path(body, BEYOND)


def test_no_path_comes_back_to_stand_on_a_hatch_that_it_has_opened(world):
    world[-8:8, -8:8, 0:8] = "stone"
    world.blocks.add("hatch", states={"open": (False, True)}, variant=lambda open: {"solid": not open})
    world[0:3, 0, 3:7], world[0, 0, 0:2], world[0, 0, 2] = "air", "ladder", "hatch"
    body = Body(world, (0.5, 0.5, 0))
    assert world.navigation.find_path(body, (2, 0, 3), doors="hatch").result()
    assert world.navigation.find_path(body, (0, 0, 3), doors="hatch").result() is None
