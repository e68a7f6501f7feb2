"""A careful body never leaves a ledge."""

import math

import numpy as np
import pytest

from tests.support.bodies import positions, spawn, wait
from voxelecs import Empty, tick

SPEEDS = (0.5, 3, 12, 60, 300, 1024)


@pytest.mark.parametrize("bounce", [0, 0.9])
def test_it_stops_on_the_last_step_of_stairs_that_end_in_the_air(make_world, bounce):
    world = make_world()
    world[0, -3:0, 6], world[0, 0, 6], world[0, 1, 5] = "stone", "stairs@180", "stairs@180"
    bodies = [spawn(world, (0.5, -2.5, 7), careful=True, bounce=bounce, walk=(0, v, 0)) for v in SPEEDS[1:]]
    wait(4)
    assert positions(bodies)[:, 2].tolist() == [5.5] * len(bodies)
    assert ((positions(bodies)[:, 1] > 2.1) & (positions(bodies)[:, 1] < 2.3)).all()


def test_no_speed_takes_it_over_a_gap_even_in_its_first_step(make_world):
    world = make_world()
    world[-4:0, 0, 3] = world[1:24, 0, 3] = "stone"
    bodies = [spawn(world, (-2, 0.5, 4), careful=True, velocity=(v, 0, 0), friction=0) for v in SPEEDS[1:]]
    wait(2)
    assert all(body.position[2] == 4 and 0.1 < body.position[0] < 0.3 for body in bodies)


def test_it_may_still_jump_off(make_world):
    world = make_world()
    world[0, 0, 3] = "stone"
    body = spawn(world, (0.5, 0.5, 4), careful=True, walk=(3, 0, 0), air_control=3)
    wait(1)
    body.jump()
    wait(2)
    assert body.position[2] == 0


def test_it_still_bounces_after_a_fall(make_world):
    world = make_world()
    careful, plain = (spawn(world, (0, 0, 4), bounce=0.5, careful=care) for care in (True, False))
    wait(0.8)
    assert careful.position == plain.position == pytest.approx((0, 0, 1), abs=0.1)


def random_ledges(world, rng):
    """Blocks, slabs, stairs and walls at heights from 0 to 3, with gaps. Returns places to start from."""
    names = ["stone", "stone", "slab", "stairs", "stairs@90", "stairs@180", "stairs@270"]
    starts = []
    for x, y in (np.argwhere(rng.random((16, 16)) < 0.7) - 8).tolist():
        z = int(rng.choice([0, 1, 1, 1, 2]))
        world[x, y, z] = rng.choice(names).item()
        if rng.random() < 0.06:
            world[x, y, z : z + 4] = "stone"
        elif world[x, y, z] == world.blocks["stone"]:
            starts.append((x + 0.5, y + 0.5, z + 1))
    return starts


@pytest.mark.parametrize(("seed", "solid"), [(0, False), (1, False), (2, True), (3, True)])
def test_over_random_ledges_it_always_has_ground_within_its_step_height(make_world, seed, solid):
    world, rng = make_world(Empty()), np.random.default_rng(seed)
    bodies = [
        spawn(
            world,
            start,
            careful=True,
            solid=solid,
            mass=rng.choice([0.01, 1, 50, math.inf]),
            height=4,  # so that none stands on another
            width=rng.choice([1 / 64, 0.3, 0.6, 0.9]),
            step_height=rng.choice([0, 0.6, 0.6, 1.1]),
            friction=rng.choice([0.5, 14, 1e6]),
            air_control=rng.choice([0, 100]),
            bounce=rng.choice([0, 0, 0.8]),
        )
        for start in random_ledges(world, rng) * (3 if solid else 1)
    ]
    start, heights = positions(bodies), set()
    for number in range(200):
        for body in bodies[number % 8 :: 8]:
            speed, angle = rng.choice(SPEEDS), rng.choice([rng.uniform(0, 7), rng.integers(8) * math.pi / 4])
            body.walk = (speed * math.cos(angle), speed * math.sin(angle), 0)
        tick(1 / 60)
        for body in bodies:
            assert world.move_box(*body.box, (0, 0, -body.step_height - 0.001)).blocked.z
            heights.add(body.position[2])
    assert np.linalg.norm(positions(bodies) - start, axis=1).mean() > 0.5
    assert heights >= {0.5, 1, 1.5, 2, 2.5}


@pytest.mark.parametrize("speed", [4, 200])
def test_it_is_not_pushed_off_a_ledge_and_holds_the_pusher_back(make_world, speed):
    world = make_world()
    world[-6:0, -4:4, 3] = "stone"
    careful, careless = (spawn(world, (-1, y, 4), solid=True, careful=y > 0) for y in (2, -2))
    pushers = [spawn(world, (-3, y, 4), solid=True, mass=100, walk=(speed, 0, 0)) for y in (2, -2)]
    wait(2)
    assert (careful.position[2], pushers[0].position[2]) == (4, 4)
    assert careful.position[0] - pushers[0].position[0] == pytest.approx(0.6)
    assert careless.position[2] < 4


@pytest.mark.parametrize("speed", [3, 1024])
def test_it_walks_along_the_tops_of_bodies_and_not_off_them(make_world, speed):
    world = make_world(distance=40)
    for x in range(3):
        spawn(world, (x + 0.5, 0.5, 0), solid=True, width=1, height=2, mass=math.inf)
    body = spawn(world, (0.5, 0.5, 2), solid=True, careful=True)
    wait(0.1)
    body.walk = (speed, speed / 3, 0)
    wait(3)
    assert body.position == pytest.approx((3.3, 1.3, 2), abs=0.01)
