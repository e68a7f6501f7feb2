"""Solid bodies push each other, and never into blocks."""

import math

import esper
import numpy as np
import pytest

from tests.support.bodies import entity_of, is_in_a_block, overlap_depths, positions, spawn, wait
from voxelecs import Body, Empty, Persistent, Planet, tick
from voxelecs.features.physics import contacts

SKIN = 1e-3  # an overlap this thin counts as touching
DRIFTING = {"gravity": 0, "width": 1, "height": 1}


def solid(world, position, **options):
    return spawn(world, position, solid=True, **options)


def steps(count):
    for number in range(count):
        tick(1 / 60)
        yield number


def dig_pit(world, width, length):
    world[-1 : width + 1, -1 : length + 1, 0:8] = "stone"
    world[0:width, 0:length, 0:8] = "air"


def movement(bodies, count=30):
    """The farthest that any body gets from where it is now, in some steps."""
    start = positions(bodies)
    return max(abs(positions(bodies) - start).max() for _ in steps(count))


def test_only_two_solid_bodies_collide(make_world):
    world, ends = make_world(), {}
    for y, flags in enumerate([(True, True), (True, False), (False, False)]):
        left = spawn(world, (-2, 2 * y, 0), walk=(3, 0, 0), solid=flags[0])
        ends[flags] = left, spawn(world, (2, 2 * y, 0), walk=(-3, 0, 0), solid=flags[1])
    wait(1.5)
    left, right = ends[True, True]
    assert (left.position[0], right.position[0]) == pytest.approx((-0.3, 0.3))
    assert (left.velocity, left.blocked, world.bodies.contacts) == ((0, 0, 0), (True, False, True), 1)
    assert ends[True, False][0].position[0] == ends[False, False][0].position[0] > 2
    left.solid = False
    wait(1)
    assert (left.position[0] > 2, world.bodies.contacts) == (True, 0)


def test_a_solid_body_that_touches_none_moves_like_any_other(make_world):
    world = make_world()
    world[3, -4:4, 0], world[5, -4:4, 0:3] = "slab", "stone"
    solid(world, (-9, 0, 0))
    plain, hard = (spawn(world, (0, 0, 2), walk=(4, 1, 0), bounce=0.4, solid=flag) for flag in (False, True))
    for _ in steps(150):
        assert (hard.position, hard.velocity) == (plain.position, plain.velocity)


@pytest.mark.parametrize("mass", [0.01, 1, 3, 1000, math.inf])
def test_a_collision_keeps_momentum_and_shares_it_by_mass(make_world, mass):
    world = make_world(Empty())
    bullet = solid(world, (-3, 0, 0), velocity=(8, 0, 0), **DRIFTING)
    target = solid(world, (0, 0, 0), mass=mass, **DRIFTING)
    wait(1)
    speed = 8 / (1 + mass)
    assert (bullet.velocity[0], target.velocity[0]) == pytest.approx((speed, speed))
    assert (bullet.position[0], target.position[0]) == pytest.approx((0.75 * speed - 1, 0.75 * speed))


def test_bouncy_bodies_rebound_from_each_other(make_world):
    world = make_world(Empty())
    cue, ball = (solid(world, (x, 0, 0), bounce=1, **DRIFTING) for x in (-3, 0))
    rubber = solid(world, (-3, 4, 0), bounce=0.5, **DRIFTING)
    solid(world, (0, 4, 0), mass=math.inf, **DRIFTING)
    cue.velocity = rubber.velocity = (6, 0, 0)
    wait(1)
    assert [body.velocity[0] for body in (cue, ball, rubber)] == pytest.approx([0, 6, -3])


@pytest.mark.parametrize(("mass", "most"), [(math.inf, 0), (1e5, 0.02)])
def test_a_crowd_does_not_shove_heavy_bodies(make_world, mass, most):
    world, rng = make_world(), np.random.default_rng(0)
    statues = [solid(world, (x, 0, 0), width=1.5, mass=mass) for x in (-1.5, 1.5)]
    crowd = [solid(world, (x, y, 0)) for x in range(-5, 6) for y in (-4, -3, -2, 2, 3)]
    for body in crowd:
        body.walk = np.multiply(body.position, -0.8) + rng.normal(size=3)
    assert movement(statues, 180) <= most
    assert overlap_depths(statues + crowd)[:2].max() == pytest.approx(0, abs=SKIN)


def test_a_wall_holds_a_whole_queue_with_no_overlap_and_no_jitter(make_world):
    world = make_world(distance=32)
    dig_pit(world, 1, 24)
    queue = [solid(world, (0.5, 0.4 + 0.75 * i, 0), walk=(0, -6, 0)) for i in range(30)]
    for _ in steps(120):
        assert overlap_depths(queue).max() < SKIN
    assert positions(queue)[:, 1] == pytest.approx(0.3 + 0.6 * np.arange(30))
    assert movement(queue) == 0
    assert {body.velocity for body in queue} == {(0, 0, 0)}


def test_an_immovable_body_is_stopped_rather_than_crush_another_into_a_wall(make_world):
    world = make_world()
    world[3, -2:2, 0:3] = "stone"
    ram, victim = solid(world, (0, 0, 0), walk=(4, 0, 0), mass=math.inf), solid(world, (1, 0, 0))
    wait(2)
    assert (ram.position[0], victim.position[0]) == pytest.approx((2.1, 2.7))


@pytest.mark.parametrize("count", [2, 5, 60])
def test_bodies_made_at_one_point_spread_out_gently_and_stop(make_world, count):
    world = make_world()
    heap = [solid(world, (0.5, 0.5, 0)) for _ in range(count)]
    for _ in range(240):
        assert movement(heap, 1) < 4.01 / 60
    assert {(body.velocity, body.position[2]) for body in heap} == {((0, 0, 0), 0)}
    assert overlap_depths(heap).max() < SKIN
    assert movement(heap) == 0


def test_two_bodies_at_one_point_of_a_corridor_part_along_it(make_world):
    world = make_world()
    dig_pit(world, 1, 8)
    pairs = [solid(world, (0.5, y, 0)) for y in (2, 2, 6, 6)]
    wait(1)
    assert overlap_depths(pairs).max() < SKIN


@pytest.mark.parametrize("count", [12, 40])
def test_a_full_or_overfull_pit_settles_and_throws_nobody_out(make_world, count):
    world, rng = make_world(), np.random.default_rng(count)
    dig_pit(world, 3, 3)
    crowd = [solid(world, (*rng.uniform(0.3, 2.7, 2), 0)) for _ in range(count)]
    wait(10)
    assert movement(crowd) < 1e-3
    assert not any(is_in_a_block(world, body.box) or body.position[2] for body in crowd)


@pytest.mark.parametrize("widths", [(0.6, 0.6), (0.4, 0.7)])
def test_a_crowd_that_presses_towards_one_point_comes_to_rest_and_can_leave(make_world, widths):
    world, rng = make_world(), np.random.default_rng(1)
    places = [
        (x + rng.uniform(0, 0.3), y + rng.uniform(0, 0.3), 0) for x in range(-4, 4) for y in range(-4, 4)
    ]
    crowd = [solid(world, place, width=rng.uniform(*widths)) for place in places]
    for _ in range(120):
        for body, place in zip(crowd, positions(crowd), strict=True):
            body.walk = place * -0.7
        tick(0.1)
    assert movement(crowd) < 1e-3
    assert overlap_depths(crowd).max() < SKIN
    assert world.bodies.contacts > len(crowd) / 2
    leaving = max(crowd, key=lambda body: body.position[0])
    leaving.walk = (1, 0, 0)
    wait(1)
    assert leaving.velocity[0] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_collisions_in_a_cloud_of_all_sizes_keep_its_momentum_and_add_no_energy(make_world, seed):
    world, rng, cloud = make_world(Empty(), distance=48), np.random.default_rng(seed), []
    for place in (np.argwhere(np.ones((5, 5, 5))) - 2) * 2.1:
        width, height = 2 ** rng.choice([-6, -2, 0, 0.5, 1], 2)
        options = {"width": width, "height": height, "mass": rng.uniform(1, 8), "gravity": 0, "friction": 0}
        cloud.append(solid(world, place, velocity=rng.normal(0, 0.3, 3) - place * 0.5, **options))
    masses, velocities = np.array([body.mass for body in cloud]), np.array([body.velocity for body in cloud])
    momentum, energies = masses @ velocities, [masses @ np.square(velocities).sum(axis=1)]
    for _ in steps(100):
        velocities = np.array([body.velocity for body in cloud])
        energies.append(masses @ np.square(velocities).sum(axis=1))
        assert masses @ velocities == pytest.approx(momentum, abs=0.01)  # a crawl is rounded to rest
        assert overlap_depths(cloud).max() < 0.04
    assert np.diff(energies).max() < 1e-6
    assert energies[-1] < energies[0] / 2


def test_bodies_stack_and_the_top_one_can_jump(make_world):
    world = make_world()
    stack = [solid(world, (0.1 * (i % 2), 0, 1.2 * i), width=1, height=1, mass=1 + i**3) for i in range(10)]
    wait(2)
    assert positions(stack)[:, 2] == pytest.approx(np.arange(10))
    assert all(body.on_ground and body.velocity == (0, 0, 0) for body in stack)
    assert movement(stack) == 0
    stack[-1].jump()
    wait(0.3)
    assert (stack[-1].position[2], stack[-1].on_ground) == (pytest.approx(10.29), False)
    esper.delete_entity(entity_of(stack.pop(0)))
    wait(2)
    assert positions(stack)[:, 2] == pytest.approx(np.arange(9))


def test_a_body_walks_over_a_row_of_crates_and_steps_from_them_onto_a_ledge(make_world):
    world = make_world()
    world[4:12, -2:2, 0], world[4:12, -2:2, 1] = "stone", "slab"
    for x in range(4):
        solid(world, (x + 0.5, 0, 0), width=1, height=1)
    walker = solid(world, (0.5, 0, 1), walk=(3, 0, 0), velocity=(3, 0, 0))
    assert all(walker.on_ground for _ in steps(120))
    assert walker.position == pytest.approx((6.5, 0, 1.5))


def test_a_moving_body_carries_the_one_on_top(make_world):
    world = make_world()
    lift = solid(world, (0, 0, 1), width=3, height=0.5, gravity=0, mass=math.inf)
    rider = solid(world, (0, 0, 1.5))
    wait(0.2)
    lift.velocity = (2, 0, 1)
    wait(3)
    assert lift.position == pytest.approx((6, 0, 4))
    assert (rider.position, rider.on_ground) == (pytest.approx((6, 0, 4.5), abs=0.2), True)
    rider.jump(5)
    assert rider.velocity == pytest.approx((2, 0, 6))


def test_a_body_that_is_pushed_back_off_a_step_does_not_hop(make_world):
    world = make_world()
    world[2:5, -1:2, 0] = "slab"
    solid(world, (2.299, 0, 0.5), mass=math.inf)
    walker = solid(world, (0, 0, 0), walk=(4, 0, 0))
    assert {walker.position[2] for _ in steps(90)} == {0}
    assert walker.position[0] == pytest.approx(1.699)


@pytest.mark.parametrize("way", [(1, 0, 0), (0, 0, -1), (1, 1, 0), (1, -0.6, 0.3)])
@pytest.mark.parametrize(("speed", "size"), [(5, 1), (60, 0.25), (1024, 1 / 64)])
def test_fast_bodies_do_not_pass_through_each_other(make_world, way, speed, size):
    world, way = make_world(Empty(), distance=32), np.array(way)
    options = {"gravity": 0, "width": size, "height": size}
    first, second = (solid(world, way * -3.1 * s, velocity=way * speed * s, **options) for s in (1, -1))
    passing = solid(world, (-6, 9, 0), velocity=(speed, speed, 0), **options)
    bystander = solid(world, (-3.75, 9, 0), **options)
    for _ in steps(max(240 // speed, 1)):
        pass
    assert (np.subtract(second.position, first.position) * way).max() > size * 0.29
    assert (passing.velocity[0], bystander.position) == (speed, (-3.75, 9, 0))


def test_the_smallest_body_stands_on_the_largest(make_world):
    world = make_world(at=(0, 0, 32), distance=80, chunk_size=32)
    giant = solid(world, (0, 0, 0), width=64, height=64)
    mites = [solid(world, (x, 3, 65), width=1 / 64, height=1 / 64) for x in (-31.9, 0, 0, 31.9)]
    walker = solid(world, (33, 0, 0), walk=(-2, 0, 0), mass=1e-6)
    wait(0.6)
    assert [mite.position[2] for mite in mites] == pytest.approx([64] * 4)
    assert walker.position[0] == pytest.approx(32.3, abs=1e-4)
    assert overlap_depths([giant, *mites]).max() < SKIN


def test_a_waiting_body_is_an_obstacle_and_nobody_is_pushed_into_unloaded_space(make_world):
    world = make_world(at=None)
    world.ready((0, 0, -16), (16, 16, 16), meshes=False).result()
    edge = next(x for x in range(200) if world.peek(x, 8, 0) is None)
    waiting, pushed = solid(world, (edge, 4, 0), velocity=(-5, 0, 0)), solid(world, (edge - 1, 8, 0))
    pushers = [solid(world, (edge - 2, y, 0), walk=(4, 0, 0), mass=50) for y in (4, 8)]
    world.add_viewer((8, 8, 0), 0, meshes=False)
    world.ready((0, 0, -16), (16, 16, 16), meshes=False)
    wait(1)
    assert (waiting.waiting, waiting.position, pushed.waiting) == (True, (edge, 4, 0), False)
    assert (waiting.velocity, pushers[0].velocity) == ((-5, 0, 0), (0, 0, 0))
    assert positions([pushed, *pushers])[:, 0] - edge == pytest.approx([-0.3, -0.6, -0.9])


@pytest.mark.parametrize("up", [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)])
def test_bodies_stack_and_spread_on_each_side_of_a_planet(make_world, up):
    world, up = make_world(Planet(radius=64), at=None, bounds=((-8, -8, -8), (8, 8, 8))), np.array(up)
    world[-8:8, -8:8, -8:8] = "stone"
    world.add_viewer((0, 0, 0), 16, meshes=False)
    world.settle()
    stack = [solid(world, up * height) for height in (8, 11)]
    twins = [solid(world, up * 8 + np.roll(up, 1) * 3) for _ in range(2)]
    wait(1)
    assert positions(stack + twins) @ up == pytest.approx([8, 9.8, 8, 8])
    assert all(body.on_ground for body in stack + twins)
    assert overlap_depths(twins).max() < SKIN


def melee(world, seed, corner=(0, 0, 0)):
    """Bodies of mixed sizes and masses, apart from each other, in a room with pillars."""
    rng, (i, j, _) = np.random.default_rng(seed), corner
    room = np.where(rng.random((12, 12, 1)) < 0.12, world.blocks["stone"], 0).repeat(6, axis=2)
    room[[0, -1]] = room[:, [0, -1]] = world.blocks["stone"]
    world[i : i + 12, j : j + 12, 0:6] = room
    bodies = []
    for x, y in np.argwhere(room[:, :, 0] == 0)[::2].tolist():
        size = {"width": rng.uniform(0.2, 0.95), "height": rng.uniform(0.2, 2)}
        bodies.append(
            solid(world, (i + x + 0.5, j + y + 0.5, rng.uniform(0, 3)), mass=10 ** rng.uniform(-1, 2), **size)
        )
        bodies[-1].walk = (*rng.normal(0, 2, 2) + 0.4 * (6 - np.array([x, y])), 0)
    return bodies


@pytest.mark.parametrize(
    ("seed", "corner"), [(0, (0, 0, 0)), (1, (0, 0, 0)), (2, (2**30 - 512, -(2**29), 0))]
)
def test_in_a_melee_nobody_enters_a_block_or_another_body(make_world, seed, corner):
    world = make_world(at=corner, distance=32)
    bodies, contacts = melee(world, seed, corner), 0
    for number in steps(150):
        bodies[number % len(bodies)].jump(5)
        contacts += world.bodies.contacts
        assert overlap_depths(bodies).max() < 0.03
        assert number % 5 or not any(is_in_a_block(world, body.box) for body in bodies)
    assert contacts > 1000


def test_a_melee_ends_the_same_at_any_frame_rate_and_chunk_size(make_world):
    ends = []
    for rate, size in ((60, 16), (60, 16), (10, 32), (144, 16)):
        with make_world(distance=32, chunk_size=size) as world:
            bodies = melee(world, 3)
            for _ in range(2 * rate):
                tick(1 / rate)
            ends.append(positions(bodies).tolist())
    assert ends == ends[:1] * 4


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("solid", 1, TypeError),
        ("sensor", "yes", TypeError),
        ("mass", 0, ValueError),
        ("mass", -math.inf, ValueError),
        ("mass", math.nan, ValueError),
        ("mass", "heavy", TypeError),
    ],
)
def test_a_bad_setting_is_refused_by_name_and_changes_nothing(make_world, name, value, error):
    body = Body(make_world(at=None), (1, 2, 3))
    before = getattr(body, name)
    with pytest.raises(error, match=name):
        setattr(body, name, value)
    assert getattr(body, name) == before


def test_a_saved_stack_stands_as_it_did(make_world, tmp_path):
    with make_world(path=tmp_path / "stack.db") as world:
        for z, mass in enumerate([math.inf, 3]):
            body = Body(world, (0, 0, z), width=1, height=1, solid=True, mass=mass, sensor=bool(z))
            esper.create_entity(body, Persistent())
        wait(0.2)
    with make_world(path=tmp_path / "stack.db"):
        wait(0.5)
        found = sorted((body.position[2], body.mass, body.sensor) for _, body in esper.get_component(Body))
    assert found == [(0, math.inf, False), (1, 3, True)]


@pytest.mark.parametrize("always_loaded", [False, True])
def test_a_saved_rider_waits_for_the_body_that_it_stood_on(make_world, tmp_path, always_loaded):
    """The rafts are in the chunks under their riders', which a viewer above loads later."""
    options = {"path": tmp_path / "rafts.db", "chunk_size": 16}
    with make_world(**options) as world:
        for x in range(-12, 12, 3):
            raft = Body(world, (x, 0, 15.5), **DRIFTING, solid=True, mass=math.inf)
            esper.create_entity(raft, Persistent())
            esper.create_entity(
                Body(world, (x, 0, 16.5), solid=True), Persistent(always_loaded=always_loaded)
            )
        wait(0.2)
    with make_world(at=None, **options):  # always-loaded riders are saved again while they wait
        wait(0.2)
    with make_world(at=None, budget_ms=0, **options) as world:
        world.add_viewer((0, 0, 30), 32, meshes=False)
        while not world.settled:
            tick(0.1)
        wait(0.2)
        assert sorted(world.bodies.positions[:, 2]) == pytest.approx([15.5] * 8 + [16.5] * 8)
        assert not any(body.waiting for _, body in esper.get_component(Body))


def test_a_saved_rider_falls_if_the_body_under_it_was_not_saved(make_world, tmp_path):
    with make_world(path=tmp_path / "rider.db") as world:
        crate = solid(world, (0, 0, 0), width=1, height=1)
        esper.create_entity(Body(world, (0, 0, 1), solid=True), Persistent())
        wait(0.2)
        esper.delete_entity(entity_of(crate), immediate=True)
    with make_world(path=tmp_path / "rider.db") as world:
        wait(0.5)
        assert world.bodies.positions.tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("mass", [1, math.inf])
def test_a_body_that_is_sunk_in_a_crate_rises_and_walks_on_to_the_next(make_world, mass):
    world = make_world()
    for x in range(3):
        solid(world, (x, 0, 0), width=1, height=1, mass=mass)
    walker = solid(world, (0, 0, 0.9))
    wait(0.5)
    walker.walk = (2, 0, 0)
    wait(1)
    assert walker.on_ground
    assert walker.position[0] > 1.5
    assert walker.position[2] == pytest.approx(1, abs=SKIN)


def test_heaps_of_bodies_make_pairs_in_proportion_to_their_number(make_world, monkeypatch):
    world, counts, find_pairs = make_world(), [], contacts.find_pairs
    monkeypatch.setattr(contacts, "find_pairs", lambda *args: counts.append(find_pairs(*args)) or counts[-1])
    for number in range(2000):  # two heaps, which touch
        solid(world, (0.6 * (number % 2), 0, 0))
    wait(0.2)
    assert 2000 < max(counts) <= 64 * 2000


def test_a_body_holds_up_any_number_that_do_not_overlap(make_world):
    """They are of one size class, so the first one's search must find all the rest."""
    world = make_world()
    solid(world, (0, 0, 2), width=2, height=0.1, gravity=0, mass=math.inf)
    poles = [
        solid(world, (x / 7, y / 7, 2.1), width=0.05, height=2) for x in range(-6, 7) for y in range(-6, 7)
    ]
    wait(0.3)
    assert positions(poles)[:, 2] == pytest.approx(2.1)
