import copy
import math

import esper
import pytest

from voxelecs import (
    Body,
    Flat,
    NavigationFailure,
    NavigationStatus,
    Navigator,
    Persistent,
    PoolCategory,
    ThreadPoolManager,
    tick,
)
from voxelecs.features.physics.navigation.planner import MAX_SEARCHES
from voxelecs.testing import ManualPool

IDLE, PLANNING, WAITING, MOVING, ARRIVED, FAILED = NavigationStatus
GOAL = (10, 0, 0)


@pytest.fixture
def world(make_world):
    return make_world(bounds=((-4, -8, -8), (16, 8, 12)), budget_ms=None)


def spawn(world, goal=GOAL, at=(0.5, 0.5, 0), body=(), **settings):
    parts = Body(world, at, **dict(body)), Navigator(goal, **settings)
    return (esper.create_entity(*parts), *parts)


def play(seconds, fps=60):
    for _ in range(round(seconds * fps)):
        tick(1 / fps)


def finish(navigator, seconds=30, fps=60, each_frame=lambda: None):
    """Returns the seconds that it took to arrive or fail."""
    for frame in range(seconds * fps):
        if navigator.status in (ARRIVED, FAILED):
            return frame / fps
        each_frame()
        tick(1 / fps)
    raise AssertionError(f"it is still {navigator.status}")


def heard(world):
    events = []
    world.navigation.on_arrived.connect(events.append)
    world.navigation.on_failed.connect(events.append)
    return events


def test_a_body_and_a_navigator_are_all_that_a_game_needs(world):
    _, body, navigator = spawn(world)
    play(1)
    assert navigator.status is MOVING
    assert navigator.path[-1] == GOAL
    assert body.velocity == pytest.approx((4, 0, 0))
    assert finish(navigator) < 1.8
    play(1)
    assert body.position == pytest.approx((10.5, 0.5, 0))
    assert (navigator.status, navigator.reason, navigator.path, body.walk) == (ARRIVED, None, [], (0, 0, 0))


@pytest.mark.parametrize("fps", [10, 37, 240])
def test_it_jumps_leaps_swims_climbs_and_drops_at_any_frame_rate(world, fps):
    world[2, -8:8, 0], world[4, -8:8, -8:0], world[6:9, -8:8, -4:0] = "stone", "air", "water"
    world[7, -8:8, -2:12], world[11:13, -8:8, 0:3] = "stone", "stone"
    world[10, 0, 0:3] = world.blocks.ensure("ladder")
    events, (entity, body, navigator) = heard(world), spawn(world, (14, 0, 0))
    assert finish(navigator, fps=fps) < 10
    assert events == [(entity, (14, 0, 0), None)]
    assert body.position == pytest.approx((14.5, 0.5, 0))


def test_it_opens_the_doors_that_it_may_outside_the_undo_history(world):
    world[5, -8:8, 0:4] = "stone"
    world.blocks.ensure("door")
    world[5, 3, 0] = "door[facing=west]"
    world[0, 7, 0] = "brick"
    events, (entity, _, navigator) = heard(world), spawn(world)
    finish(navigator)
    assert events == [(entity, GOAL, NavigationFailure.NO_PATH)]
    assert navigator.reason is NavigationFailure.NO_PATH
    navigator.doors, navigator.goal = "door", GOAL
    finish(navigator)
    assert navigator.status is ARRIVED
    assert world.undo()
    assert world[0, 7, 0] == 0
    assert [world.blocks.properties(block)["open"] for block in world[5, 3, 0:2].ravel()] == [True, True]


def test_it_turns_aside_from_a_new_wall_before_it_gets_there_and_fails_once_it_is_shut_in(world):
    _, body, navigator = spawn(world)
    play(0.3)
    world[8, -6:8, 0:3] = "stone"
    play(0.5)
    assert (8, -7, 0) in navigator.path
    assert body.position[0] < 4
    world[8, -8:-6, 0:3] = "stone"
    finish(navigator)
    assert navigator.reason is NavigationFailure.NO_PATH


def test_it_does_not_walk_into_a_new_pit_or_a_block_that_its_costs_bar(world):
    _, body, navigator = spawn(world, jump_speed=0, costs={"water": math.inf})
    play(0.5)
    world[5, -2:3, -8:0], world[8, -6:7, 0] = "air", "water"
    seen = set()
    finish(navigator, each_frame=lambda: seen.add((body.position[2], body.submerged)))
    assert navigator.status is ARRIVED
    assert seen == {(0, 0)}


def test_edits_that_change_only_the_look_of_the_way_cost_no_search(world):
    _, _, navigator = spawn(world)
    play(0.2)
    statuses, floors = set(), iter(["lamp", "brick"] * 200)

    def flicker():
        world[0:11, 0, -1] = next(floors)
        statuses.add(navigator.status)

    finish(navigator, each_frame=flicker)
    assert statuses == {MOVING}


def test_a_push_takes_its_course_and_a_teleport_is_noticed(world):
    _, body, navigator = spawn(world)
    play(0.5)
    body.velocity = (0, 8, 6)
    play(0.4)
    assert body.position[1] > 2.9
    assert navigator.status is PLANNING
    play(1)
    body.position = (14.5, -6.5, 2)
    finish(navigator)
    assert body.position == pytest.approx((10.5, 0.5, 0))


def test_it_waits_while_bodies_are_paused(world):
    _, body, navigator = spawn(world)
    play(1)
    world.bodies.paused, before = True, body.position
    play(12, fps=10)
    assert (body.position, navigator.status) == (before, MOVING)
    world.bodies.paused = False
    assert finish(navigator) < 1.8
    assert navigator.status is ARRIVED


def test_it_keeps_its_speed_while_its_goal_changes_in_every_frame_and_searches_are_slow(make_world):
    pool = ManualPool()
    world = make_world(pool=pool, budget_ms=None)
    _, body, navigator = spawn(world, None, at=(-15.5, 0.5, 0))
    speeds = []
    for frame in range(300):
        navigator.goal = (20, frame % 5 - 2, 0)
        tick(1 / 60)
        assert len(pool.pending(PoolCategory.COMPUTE)) <= 1
        if frame % 6 == 0:
            pool.run_all()
        speeds.append(math.hypot(*body.velocity))
    assert sum(speeds[30:]) / len(speeds[30:]) > 3.8
    assert body.position[0] > -3


def test_it_catches_a_body_that_walks_away(world):
    prey = Body(world, (4, 4, 0), walk=(1.5, -1, 0))
    esper.create_entity(prey)
    _, body, navigator = spawn(world, None, within=1.5)
    finish(navigator, each_frame=lambda: setattr(navigator, "goal", prey.position))
    assert navigator.status is ARRIVED
    assert math.dist(body.position, prey.position) < 2.5


@pytest.mark.parametrize("is_under_way", [False, True])
@pytest.mark.parametrize(
    "take_away",
    [
        lambda entity, navigator: esper.remove_component(entity, Navigator),
        lambda entity, navigator: esper.remove_component(entity, Body),
        lambda entity, navigator: esper.delete_entity(entity),
        lambda entity, navigator: esper.delete_entity(entity, immediate=True),
        lambda entity, navigator: setattr(navigator, "goal", None),
    ],
)
def test_taking_it_away_cancels_its_search_and_lets_go_of_the_body(make_world, take_away, is_under_way):
    pool = ManualPool()
    world = make_world(pool=pool, budget_ms=None)
    events, (entity, body, navigator), (other, _, _) = heard(world), spawn(world), spawn(world, (0, 9, 0))
    play(0.3)
    if is_under_way:
        pool.run_all()
        play(0.5)
        navigator.goal = (12, 0, 0)
        play(0.05)
    job = pool.pending(PoolCategory.COMPUTE)[0]
    take_away(entity, navigator)
    play(0.05)
    assert job.cancelled()
    assert body.walk == (0, 0, 0)
    assert navigator.path == []
    pool.run_all()
    play(4, fps=10)
    assert [event.entity for event in events] == [other]


def test_searches_are_bounded_in_number_and_started_within_the_budget(make_world):
    pool = ManualPool()
    world = make_world(pool=pool, budget_ms=0)
    navigators = [spawn(world)[2] for _ in range(2 * MAX_SEARCHES)]
    started = []
    for _ in range(3 * MAX_SEARCHES):
        tick(1 / 60)
        started.append(len(pool.pending(PoolCategory.COMPUTE)))
    assert started[-1] == MAX_SEARCHES
    assert max(map(int.__sub__, started[1:], started)) == 1
    for navigator in navigators:
        finish(navigator, each_frame=pool.run_all)
    assert {navigator.status for navigator in navigators} == {ARRIVED}


def test_it_works_on_real_threads(make_world):
    with ThreadPoolManager(1) as pool:
        world = make_world(pool=pool)
        _, _, navigator = spawn(world)
        finish(navigator, each_frame=lambda: pool.wait_until_idle(30))
        assert navigator.status is ARRIVED
        world.close()


def test_it_waits_for_its_own_chunk_for_its_goal_and_for_the_way_between(make_world):
    pool = ManualPool()
    world = make_world(Flat(4), pool=pool, at=None, budget_ms=None)
    _, body, navigator = spawn(world, (72, 8, 4), at=(8.5, 8.5, 4), speed=16)
    play(5, fps=10)
    assert navigator.status is WAITING
    boxes = [world.ready((x, 0, -1), (x + 1, 1, 1)) for x in (0, 72)]
    world.settle()
    boxes.append(world.ready((0, 0, -1), (80, 1, 1)))
    for _ in range(50):
        tick(1 / 10)
        pool.run_all(PoolCategory.COMPUTE)
    assert navigator.status is WAITING
    assert body.position == (8.5, 8.5, 4)
    finish(navigator, each_frame=pool.run_all)
    assert navigator.status is ARRIVED


def test_it_gives_up_on_a_goal_that_nothing_loads_or_that_unloads(make_world):
    world = make_world(at=None, budget_ms=None)
    world.add_viewer((0, 0, 0), 24, meshes=False)
    far = world.add_viewer((100, 0, 0), 80, meshes=False)
    world.settle()
    _, body, navigator = spawn(world, (150, 0, 0))
    play(1, fps=10)
    assert navigator.status is MOVING
    far.remove()
    world.settle()
    finish(navigator, fps=10)
    assert navigator.reason is NavigationFailure.UNLOADED
    assert not body.waiting


def test_it_goes_round_a_solid_body_and_fails_when_one_blocks_the_only_way(world):
    esper.create_entity(Body(world, (5.5, 0.5, 0), solid=True, mass=math.inf))
    _, _, navigator = spawn(world, body={"solid": True})
    assert finish(navigator) < 5
    assert navigator.status is ARRIVED
    world[5, -8:0, 0:4] = world[5, 1:8, 0:4] = "stone"
    navigator.goal = (0, 0, 0)
    finish(navigator)
    assert navigator.reason is NavigationFailure.STUCK


def test_solid_navigators_that_meet_head_on_pass_each_other(world):
    there = [spawn(world, (10, y, 0), (0.5, y + 0.5, 0), {"solid": True})[2] for y in range(-2, 3)]
    back = [spawn(world, (0, y, 0), (10.5, y + 0.5, 0), {"solid": True})[2] for y in range(-2, 3)]
    for navigator in there + back:
        finish(navigator)
    assert {navigator.status for navigator in there + back} == {ARRIVED}


@pytest.mark.parametrize("settings", [{"friction": 0}, {"bounce": 0.8}, {"air_control": 9}, {"drag": 0}])
def test_any_kind_of_body_arrives_over_ice_mud_and_a_current(world, settings):
    world[1:3, -8:8, -1] = world.blocks.add("glaze", friction=0.05)
    world[3:5, -8:8, -1] = world.blocks.add("tar", speed=0.3)
    world[5, -8:8, 0], world.bodies.current_speed = "stone", 2
    world[7:9, -3:4, 0] = [[f"water_{level}" for level in range(1, 8)]] * 2
    _, body, navigator = spawn(world, body=settings)
    assert 3.5 < finish(navigator) < 7
    assert body.position == pytest.approx((10.5, 0.5, 0))


def test_it_walks_out_of_a_block_that_was_put_in_its_place(world):
    world[0, 0, 0:2] = "stone"
    _, _, navigator = spawn(world)
    finish(navigator)
    assert navigator.status is ARRIVED


def test_it_is_as_exact_far_from_the_origin(make_world):
    x = 2**29
    world = make_world(at=(x, 0, 0), budget_ms=None)
    world[x + 4, -40:40, 0:4] = "stone"
    world[x + 4, 2, 0:2] = "air"
    _, body, navigator = spawn(world, (x + 8, 0, 0), (x + 0.3, 0.1, 0), {"width": 1, "height": 2})
    assert finish(navigator) < 4
    assert body.position == pytest.approx((x + 8.5, 0.5, 0), abs=1e-5, rel=0)


def test_handlers_may_set_a_new_goal_delete_entities_and_close_the_world(world):
    (first, _, navigator), (second, _, _), arrivals = spawn(world), spawn(world), []

    @world.navigation.on_arrived.connect
    def patrol(event):
        arrivals.append(event.entity)
        if len(arrivals) == 1:
            esper.delete_entity(second, immediate=True)
        if len(arrivals) == 3:
            world.close()
        navigator.goal = (10 - event.goal[0], 0, 0)

    play(12, fps=10)
    assert arrivals == [first] * 3
    assert world.closed


def test_each_world_steers_its_own_navigators(world, make_world):
    other = make_world(budget_ms=None)
    other[5, -40:40, 0:4] = "stone"
    here, there = spawn(world)[2], spawn(other)[2]
    finish(here)
    assert (here.status, there.status) == (ARRIVED, FAILED)


def test_it_goes_on_after_the_world_is_reopened(make_world, tmp_path):
    settings = {"speed": 3.0, "costs": {"water": math.inf}, "within": 1.0}
    with make_world(path=tmp_path / "save.db") as world:
        esper.add_component(spawn(world, **settings)[0], Persistent())
        play(1)
    with make_world(path=tmp_path / "save.db") as world:
        ((_, (body, navigator)),) = esper.get_components(Body, Navigator)
        assert vars(navigator).items() >= {"goal": GOAL, **settings}.items()
        finish(navigator)
        assert body.position == pytest.approx((9.5, 0.5, 0))


def test_it_fails_with_a_reason_when_it_cannot_plan(make_world):
    pool, errors = ManualPool(), []
    world = make_world(pool=pool, budget_ms=None)
    world.on_error.connect(lambda event: errors.append(str(event.error)))
    floating, misspelt, unlucky = spawn(world, body={"gravity": 0}), spawn(world, doors="dor"), spawn(world)
    play(0.3)
    pool.fail(PoolCategory.COMPUTE)
    play(0.1)
    assert floating[2].reason is NavigationFailure.GRAVITY
    assert misspelt[2].reason is unlucky[2].reason is NavigationFailure.ERROR
    assert len(errors) == 2
    assert "dor" in errors[0]


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("goal", (1, 2), (TypeError, ValueError)),
        ("goal", (0, 0, math.nan), ValueError),
        ("speed", 0, ValueError),
        ("jump_speed", -1, ValueError),
        ("doors", [3], TypeError),
        ("costs", {"sand": 0}, ValueError),
        ("costs", {4: 2}, TypeError),
        ("swim", "yes", TypeError),
        ("limit", 0, ValueError),
    ],
)
def test_a_bad_setting_is_refused_and_changes_nothing(name, value, error):
    with pytest.raises(error, match=name):
        Navigator(**{name: value})
    navigator = Navigator()
    with pytest.raises(error, match=name):
        setattr(navigator, name, value)
    assert getattr(navigator, name) == getattr(Navigator(), name)
    assert navigator.status is IDLE


def test_a_small_swimmer_crosses_a_pond_at_the_surface(world):
    world[2:9, -8:8, -4:0] = "water"
    _, body, navigator = spawn(world, body={"width": 0.3, "height": 0.4})
    heights = []
    finish(navigator, each_frame=lambda: heights.extend([body.box[1][2]] * (5 < body.position[0] < 6)))
    assert navigator.status is ARRIVED
    assert min(heights) > -0.2


def test_of_two_solid_navigators_in_one_doorway_one_gives_way(world):
    world[5, -8:0, 0:4] = world[5, 1:8, 0:4] = "stone"
    pair = spawn(world, body={"solid": True})[2], spawn(world, (0, 0, 0), (10.5, 0.5, 0), {"solid": True})[2]
    for navigator in pair:
        finish(navigator)
        assert navigator.status is ARRIVED


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_game_can_take_over_the_body_in_the_same_frame(world, is_removed):
    entity, body, navigator = spawn(world)
    play(0.5)
    if is_removed:
        esper.remove_component(entity, Navigator)
    else:
        navigator.goal = None
    body.walk = (0, 2, 0)
    play(1)
    assert body.velocity == pytest.approx((0, 2, 0), abs=1e-3)


def test_a_body_does_not_walk_on_while_its_navigator_waits(make_world):
    world = make_world(budget_ms=None)
    _, body, navigator = spawn(world, (500, 0, 0), body={"walk": (4, 0, 0)})
    play(1)
    assert navigator.status is WAITING
    assert body.position == (0.5, 0.5, 0)


def test_a_hopeless_goal_that_is_set_in_every_frame_is_searched_for_twice_a_second(world):
    events, (_, _, navigator) = heard(world), spawn(world)
    for _ in range(120):
        navigator.goal = (0, 0, 99)
        tick(1 / 60)
    assert 3 <= len(events) <= 4
    navigator.goal = GOAL
    play(0.1)
    assert navigator.status is MOVING


@pytest.mark.parametrize("goal", [GOAL, (0, 0, 99)])
def test_it_ends_although_its_speed_changes_in_every_frame(world, goal):
    _, _, navigator = spawn(world, goal)
    finish(navigator, 10, each_frame=lambda: setattr(navigator, "speed", navigator.speed + 0.001))
    assert navigator.status is (ARRIVED if goal == GOAL else FAILED)


def test_a_new_speed_takes_effect_also_during_a_search(world):
    _, body, navigator = spawn(world)
    tick(1 / 60)
    navigator.speed = 2
    play(1.5)
    assert body.velocity == pytest.approx((2, 0, 0))


def test_it_fails_when_its_body_falls_out_of_the_world(world):
    _, _, navigator = spawn(world, at=(-9.5, 0.5, 0))
    finish(navigator, fps=10)
    assert navigator.reason is NavigationFailure.NO_PATH


def test_it_gives_up_when_it_is_thrown_back_again_and_again(world):
    _, body, navigator = spawn(world)

    def throw_back():
        if body.position[0] > 3:
            body.position = (1.5, 0.5, 0)

    finish(navigator, 60, fps=20, each_frame=throw_back)
    assert navigator.reason is NavigationFailure.STUCK


def test_it_is_waiting_while_the_chunk_of_its_body_is_unloaded(make_world):
    world = make_world(at=None, budget_ms=None)
    viewer = world.add_viewer((0, 0, 0), 24, meshes=False)
    world.settle()
    _, body, navigator = spawn(world)
    play(0.5)
    viewer.remove()
    world.settle()
    play(0.5)
    assert (body.waiting, navigator.status) == (True, WAITING)
    world.add_viewer((0, 0, 0), 24, meshes=False)
    world.settle()
    finish(navigator)
    assert navigator.status is ARRIVED


def test_it_is_not_moving_once_it_has_no_body(world):
    entity, body, navigator = spawn(world)
    play(0.5)
    esper.remove_component(entity, Body)
    play(0.1)
    assert navigator.status is PLANNING
    esper.add_component(entity, body)
    finish(navigator)
    assert navigator.status is ARRIVED


def test_gravity_that_turns_over_at_a_ledge_leaves_the_body_sound(world):
    world[2:16, -8:8, 0] = "stone"
    _, body, navigator = spawn(world, (10, 0, 1))
    while not body.blocked[0]:
        tick(1 / 60)
    body.gravity = (0, 0, 28)
    tick(1 / 60)
    assert all(map(math.isfinite, body.position + body.velocity))
    finish(navigator)
    assert navigator.reason is NavigationFailure.GRAVITY


def test_the_least_gravity_is_enough_for_a_path(world):
    assert world.navigation.find_path(Body(world, (0.5, 0.5, 0), gravity=5e-324), GOAL).result()[-1] == GOAL


def test_an_entity_that_shares_the_body_of_another_steers_no_third_one(world):
    shared, bystander = Body(world, (0.5, 0.5, 0)), Body(world, (0.5, 0.5, 0))
    first = esper.create_entity(shared)
    esper.create_entity(shared, navigator := Navigator(GOAL))
    esper.create_entity(bystander)
    play(1)
    assert bystander.position == (0.5, 0.5, 0)
    esper.delete_entity(first)
    finish(navigator)
    assert shared.position == pytest.approx((10.5, 0.5, 0))


def test_other_entities_come_and_go_without_a_look_at_every_navigator(world, monkeypatch):
    other = esper.create_entity(Body(world, (0, 5, 0)))
    parts = [spawn(world) for _ in range(3)]
    play(0.5)
    monkeypatch.setattr(esper, "get_components", lambda *kinds: pytest.fail(f"listed all {kinds}"))
    esper.delete_entity(other, immediate=True)
    esper.create_entity(Body(world, (0, 5, 0)))
    for _, body, navigator in parts:
        finish(navigator)
        assert body.position == pytest.approx((10.5, 0.5, 0))
    monkeypatch.undo()


@pytest.mark.parametrize("goal", [GOAL, None])
def test_it_goes_on_after_its_entity_has_unloaded_and_returned_unless_the_game_stops_it(make_world, goal):
    world = make_world(at=None, budget_ms=None)
    viewer = world.add_viewer((0, 0, 0), 24, meshes=False)
    world.settle()
    events, saved = heard(world), Persistent()
    esper.add_component(spawn(world)[0], saved)
    play(1)
    viewer.remove()
    world.settle()
    play(1, fps=10)
    assert not esper.get_component(Navigator)
    world.entities.on_loaded.connect(
        lambda e: setattr(esper.component_for_entity(e, Navigator), "goal", goal)
    )
    world.add_viewer((0, 0, 0), 24, meshes=False)
    world.settle()
    play(4, fps=10)
    entity = world.entities.get(saved.id)
    assert events == ([(entity, GOAL, None)] if goal else [])
    assert esper.component_for_entity(entity, Body).position[0] == pytest.approx(
        10.5 if goal else 4.3, abs=0.3
    )


@pytest.mark.parametrize(("bodies", "searches"), [(500, 1), (2560, 9)])
def test_with_no_time_left_more_bodies_start_more_searches(make_world, bodies, searches):
    pool = ManualPool()
    world = make_world(pool=pool, budget_ms=0)
    for _ in range(MAX_SEARCHES):
        spawn(world)
    for _ in range(bodies - MAX_SEARCHES):
        esper.create_entity(Body(world, (0, 5, 0)))
    started = [0]
    for _ in range(8):
        tick(1 / 60)
        started.append(len(pool.pending(PoolCategory.COMPUTE)))
    assert max(map(int.__sub__, started[1:], started)) == searches


def test_a_long_queue_gets_through_one_door(make_world):
    world = make_world(bounds=((-8, -8, -8), (24, 8, 8)), view_distance=32, budget_ms=None)
    world[0, -8:8, 0:4], world[0, 0, 0:2] = "stone", "air"
    world.blocks.ensure("door")
    world[0, 0, 0] = "door[facing=east]"
    places = [(i // 8, i % 8) for i in range(40)]
    queue = [
        spawn(world, (22 - 3 * i, 2 * j - 7, 0), (-2.5 - i, j - 3.5, 0), {"solid": True}, doors="door")[2]
        for i, j in places
    ]
    for navigator in queue:
        finish(navigator, 120, fps=10)
    assert {navigator.status for navigator in queue} == {ARRIVED}


def test_a_queue_that_does_not_move_gives_up_although_another_body_keeps_passing(world):
    world[5, -8:0, 0:4] = world[5, 1:8, 0:4] = "stone"
    esper.create_entity(Body(world, (5.5, 0.5, 0), solid=True, mass=math.inf))
    queue = [spawn(world, at=(0.5, y + 0.5, 0), body={"solid": True})[2] for y in range(3)]
    passer = spawn(world, (7, 5, 0), (7.5, -4.5, 0), {"solid": True})[2]
    world.navigation.on_arrived.connect(lambda event: setattr(passer, "goal", (7, -event.goal[1], 0)))
    for navigator in queue:
        finish(navigator, 60, fps=10)
    assert {navigator.reason for navigator in queue} == {NavigationFailure.STUCK}


@pytest.mark.parametrize(
    ("depth", "jump_speed", "end"), [(1, 8.5, (10.5, 0.5, 0)), (1, 5, (0.5, 0.5, 0)), (2, 8.5, (0.5, 0.5, 0))]
)
def test_it_jumps_out_of_a_layer_of_sand_if_it_can(world, depth, jump_speed, end):
    world[-2:3, -2:3, 0:depth] = "sand"
    _, body, navigator = spawn(world, jump_speed=jump_speed)
    finish(navigator)
    assert body.position == pytest.approx(end)
    assert navigator.reason is (None if end[0] > 10 else NavigationFailure.NO_PATH)


def test_a_shared_navigator_is_reported_but_one_that_is_copied_or_handed_on_is_not(world):
    errors, (first, body, navigator) = [], spawn(world)
    world.on_error.connect(lambda event: errors.append(str(event.error)))
    second = esper.create_entity(sharer := Body(world, (0.5, 2.5, 0)), navigator)
    play(0.5)
    esper.create_entity(copier := Body(world, (0.5, 4.5, 0)), copy.copy(navigator))
    play(4, fps=10)
    assert [each.position[0] for each in (body, sharer, copier)] == pytest.approx([10.5, 0.5, 10.5])
    esper.add_component(second, esper.remove_component(first, Navigator))
    navigator.goal = (5, 2, 0)
    finish(navigator)
    assert sharer.position == pytest.approx((5.5, 2.5, 0))
    assert len(errors) == 1
    assert f"entity {second} will not move: its Navigator is that of entity {first}" in errors[0]


def test_a_misspelt_setting_is_refused():
    with pytest.raises(AttributeError, match="no setting 'target'; it has goal, "):
        Navigator().target = GOAL
