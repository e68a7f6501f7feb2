"""The signals of sensors."""

import esper
import numpy as np
import pytest

from tests.support.bodies import overlap_depths, wait
from voxelecs import Body, Empty, Persistent, tick


@pytest.fixture
def world(make_world):
    return make_world()


def listen(world):
    events = []
    world.bodies.on_overlap.connect(lambda event: events.append(("overlap", *event)))
    world.bodies.on_separate.connect(lambda event: events.append(("separate", event.entity, event.other)))
    return events


def make(world, position, **options):
    return esper.create_entity(Body(world, position, **options))


def body_of(entity):
    return esper.component_for_entity(entity, Body)


def test_a_sensor_reports_a_visit_once_and_stops_nobody(world):
    events, zone = listen(world), make(world, (3, 0, 0), width=2, sensor=True)
    walker = make(world, (0, 0, 0), velocity=(3, 0, 0), friction=0, solid=True)
    make(world, (0, 0, 0))
    wait(1)
    assert (events, world.bodies.overlapping(zone)) == ([("overlap", zone, walker)], [walker])
    wait(1)
    assert (events[1:], world.bodies.overlapping(zone)) == ([("separate", zone, walker)], [])
    assert body_of(walker).position[0] == pytest.approx(6)


def test_a_body_that_crosses_within_one_step_is_reported_and_one_that_teleports_over_is_not(world):
    events, wire = listen(world), make(world, (0, 0, 1), width=0.1, height=0.1, gravity=0, sensor=True)
    bullet = make(world, (-5, -5, 0), velocity=(600, 600, 0), gravity=0)
    make(world, (-5, -3, 0), velocity=(600, 600, 0), gravity=0)
    tick(1 / 60)
    assert events == [("overlap", wire, bullet), ("separate", wire, bullet)]
    body_of(bullet).position, body_of(bullet).velocity = (-5, -5, 0), (0, 0, 0)
    tick(1 / 60)
    assert len(events) == 2


def test_solid_bodies_overlap_while_they_touch(world):
    events, cactus = listen(world), make(world, (2, 0, 0), solid=True, sensor=True, mass=np.inf)
    walker = make(world, (0, 0, 0), walk=(3, 0, 0), solid=True, sensor=True)
    wait(2)
    assert events == [("overlap", cactus, walker), ("overlap", walker, cactus)]
    body_of(walker).walk = (-3, 0, 0)
    wait(0.1)
    assert events[2:] == [("separate", cactus, walker), ("separate", walker, cactus)]


ENDINGS = {
    "delete the other": lambda sensor, other: esper.delete_entity(other),
    "delete the sensor": lambda sensor, other: esper.delete_entity(sensor, immediate=True),
    "remove the body": lambda sensor, other: esper.remove_component(other, Body),
    "clear the database": lambda sensor, other: esper.clear_database(),
    "teleport": lambda sensor, other: setattr(body_of(other), "position", (9, 0, 0)),
    "switch off": lambda sensor, other: setattr(body_of(sensor), "sensor", False),
}


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize("ending", ENDINGS)
def test_an_overlap_ends_in_the_next_tick_however_it_is_ended(world, ending, paused):
    events, pair = listen(world), (make(world, (0, 0, 0), sensor=True), make(world, (0, 0, 0)))
    world.bodies.paused = paused
    tick(1 / 60)
    ENDINGS[ending](*pair)
    tick(1 / 60)
    assert events == [("overlap", *pair), ("separate", *pair)]


def test_a_new_body_for_the_same_entity_begins_a_new_overlap(world):
    events, pair = listen(world), (make(world, (0, 0, 0), sensor=True), make(world, (0, 0, 0)))
    tick(1 / 60)
    esper.add_component(pair[1], Body(world, (0, 0, 0)))
    tick(1 / 60)
    assert events == [("overlap", *pair), ("separate", *pair), ("overlap", *pair)]


@pytest.mark.parametrize("immediate", [False, True])
def test_a_pickup_that_its_handler_deletes_is_taken_only_once(world, immediate):
    events, coin = listen(world), make(world, (0, 0, 0), sensor=True)
    first, _ = make(world, (0, 0, 0)), make(world, (0, 0, 0))
    world.bodies.on_overlap.connect(lambda event: esper.delete_entity(event.entity, immediate))
    wait(0.3)
    assert events == [("overlap", coin, first), ("separate", coin, first)]


def test_a_handler_may_close_the_world(world):
    events, zone = listen(world), make(world, (0, 0, 0), sensor=True)
    first, _ = make(world, (0, 0, 0)), make(world, (0, 0, 0))
    world.bodies.on_overlap.connect(lambda event: world.close())
    wait(0.3)
    assert (events, world.closed) == ([("overlap", zone, first)], True)


def test_what_a_handler_raises_goes_to_on_error_and_the_rest_is_delivered(world):
    errors = []
    world.on_error.connect(lambda event: errors.append(type(event.error)))
    world.bodies.on_overlap.connect(lambda event: 1 / 0)
    events = listen(world)
    for _ in range(2):
        make(world, (0, 0, 0), sensor=True)
    tick(0.1)
    assert (errors, len(events)) == ([ZeroDivisionError] * 2, 2)


def test_the_signals_add_up_to_the_overlaps_that_there_are(make_world):
    world, rng, open_pairs, bodies, total = make_world(Empty()), np.random.default_rng(0), set(), {}, 0
    events = listen(world)
    for _ in range(100):
        while len(bodies) < 60:
            size = {"width": 2 ** rng.uniform(-4, 2), "height": 2 ** rng.uniform(-4, 2)}
            body = Body(world, rng.uniform(-4, 4, 3), velocity=rng.normal(0, 4, 3), gravity=0, **size)
            body.sensor = bool(rng.random() < 0.4)
            bodies[esper.create_entity(body)] = body
        for entity in rng.choice(list(bodies), 4, replace=False).tolist():
            esper.delete_entity(entity)
            del bodies[entity]
        tick(rng.choice([0, 1 / 200, 1 / 60, 0.1]))
        for kind, *pair in events:
            assert (tuple(pair) in open_pairs) == (kind == "separate")
            open_pairs ^= {tuple(pair)}
        total += len(events)
        events.clear()
        overlapping = np.array(list(bodies))[np.argwhere(overlap_depths(bodies.values()) > 0)].tolist()
        assert open_pairs == {(a, b) for a, b in overlapping if bodies[a].sensor}
    assert total > 300


def test_answers_are_right_while_another_esper_context_is_current(world):
    zone, visitor, leaver = (
        make(world, (0, 0, 0), sensor=True),
        make(world, (0, 0, 0)),
        make(world, (0, 0, 0)),
    )
    tick(1 / 60)
    esper.delete_entity(leaver)
    newcomer, home = make(world, (5, 0, 0)), esper.current_world
    esper.switch_world("menu")
    answers = world.bodies.overlapping(zone), world.entities_near((5, 0, 0), 1), esper.current_world
    esper.switch_world(home)
    esper.delete_world("menu")
    assert answers == ([visitor], [newcomer], "menu")


def test_a_saved_sensor_separates_as_it_unloads_and_overlaps_again_as_it_returns(make_world):
    world = make_world(at=None)
    events, viewer = listen(world), world.add_viewer((0, 0, 0), 16, meshes=False)
    visitor = make(world, (1, 1, 0))
    esper.create_entity(Body(world, (1, 1, 0), sensor=True), Persistent())
    for x in (0, 500, 0):
        viewer.position = (x, 0, 0)
        world.settle()
        wait(0.2)
    assert [kind for kind, _, other in events if other == visitor] == ["overlap", "separate", "overlap"]
