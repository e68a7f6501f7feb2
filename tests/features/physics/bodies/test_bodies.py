import math
import random
import threading

import esper
import numpy as np
import pytest

from tests.support.bodies import spawn, wait
from voxelecs import Body, Empty, Planet, VoxelError, tick


def test_a_fall_is_the_same_at_any_frame_rate(make_world):
    world = make_world()
    for rate in (10, 60, 144):
        body = spawn(world, (0, 0, 15), gravity=10)
        for _ in range(rate):
            tick(1 / rate)
        assert body.position[2] == pytest.approx(15 - 10 / 2)


def test_the_games_own_process_call_moves_bodies(make_world):
    body = spawn(make_world(), (0, 0, 1))
    for _ in range(30):
        esper.process(1 / 60)
    assert (body.position, body.velocity, body.on_ground) == ((0, 0, 0), (0, 0, 0), True)


def test_a_body_walks_up_stairs_and_needs_a_jump_for_a_block(make_world):
    world = make_world()
    world[0, 2, 0], world[0, 3:20, 0], world[0, 6:20, 1] = "stairs", "stone", "stone"
    body = spawn(world, (0.5, 0.5, 0), walk=(0, 4, 0), air_control=3)
    wait(2)
    assert body.position == pytest.approx((0.5, 5.7, 1))
    assert body.blocked == (False, True, True)
    body.jump()
    wait(1)
    assert body.position[2] == 2


def test_friction_stops_a_body_and_bounce_returns_it(make_world):
    world = make_world()
    rough, icy = (spawn(world, (0, 0, 0), velocity=(3, 0, 0), friction=friction) for friction in (14, 0))
    ball = spawn(world, (0, 0, 4), bounce=0.5)
    wait(0.8)
    assert ball.position[2] == pytest.approx(1, abs=0.1)
    wait(2)
    assert (rough.velocity, icy.velocity, ball.velocity) == ((0, 0, 0), (3, 0, 0), (0, 0, 0))


def test_buoyancy_decides_how_deep_a_body_floats(make_world):
    world = make_world()
    world[-3:3, -3:3, -8:0] = "water"
    cork, swimmer, anvil = (spawn(world, (0, 0, -4), height=1, buoyancy=lift) for lift in (4, 1.25, 0.3))
    wait(8)
    assert cork.position[2] == pytest.approx(-1 / 8 - 0.25, abs=0.02)
    assert swimmer.submerged == pytest.approx(0.8, abs=0.02)
    assert (anvil.position[2], anvil.submerged) == (-8, 1)


def test_a_careful_body_stops_at_a_ledge(make_world):
    world = make_world()
    world[0, 0, 0:2] = "stone"
    careful, careless = (spawn(world, (0.5, 0.5, 2), walk=(2, 1, 0), careful=care) for care in (True, False))
    wait(2)
    assert careful.position == pytest.approx((1.3, 1.3, 2), abs=0.05)
    assert careless.position[2] == 0


@pytest.mark.parametrize("up", [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)])
def test_a_body_stands_and_jumps_against_gravity_along_any_axis(make_world, up):
    world = make_world(Empty())
    world[-2:2, -2:2, -2:2] = "stone"
    up = np.array(up)
    body = spawn(world, up * 6, gravity=up * -20)
    wait(1)
    assert (body.position, body.up, body.on_ground) == (tuple(up * 2), tuple(up), True)
    assert np.subtract(*body.box[::-1]) == pytest.approx(0.6 + 1.2 * abs(up))
    body.jump(5)
    assert body.velocity == tuple(up * 5)


def test_a_body_can_walk_over_the_edge_of_a_planet(make_world):
    world = make_world(Planet(radius=64), at=None, bounds=((-8, -8, -8), (8, 8, 8)))
    world[-8:8, -8:8, -8:8] = "stone"
    world.add_viewer((0, 0, 0), 16, meshes=False)
    world.settle()
    body, ups = spawn(world, (0, 0, 9), air_control=3), []
    for _ in range(240):
        body.walk = np.cross((0, 4, 0), body.up)
        tick(0.1)
        ups += [body.up] if body.on_ground and ups[-1:] != [body.up] else []
        assert max(map(abs, body.position)) >= 8
    assert ups[:5] == [(0, 0, 1), (1, 0, 0), (0, 0, -1), (-1, 0, 0), (0, 0, 1)]


def test_bodies_keep_their_own_state_as_entities_come_and_go(make_world):
    world, rng, alive, dead = make_world(), random.Random(0), {}, {}
    for number in range(300):
        body = Body(world, (0, 0, 5), gravity=0, velocity=(number / 1000, 0, 0))
        alive[esper.create_entity(body)] = body, number
        if rng.random() < 0.45:
            entity = rng.choice(list(alive))
            gone = alive.pop(entity)[0]
            dead[gone] = gone.position
            rng.choice([esper.delete_entity, lambda e: esper.delete_entity(e, True), remove_body])(entity)
        tick(1 / 60)
    assert len(world.bodies) == len(alive)
    for body, number in alive.values():
        assert body.position[0] == pytest.approx(number / 1000 * (300 - number) / 60)
    assert all(body.position == position for body, position in dead.items())


def remove_body(entity):
    esper.remove_component(entity, Body)


def test_clearing_the_database_leaves_bodies_where_they_were(make_world):
    world = make_world()
    body = spawn(world, (0, 0, 9))
    wait(0.2)
    esper.clear_database()
    before, successor = body.position, spawn(world, (0, 0, 1))
    world.settle()
    wait(1)
    assert (body.position, successor.on_ground, len(world.bodies)) == (before, True, 1)


def test_each_body_moves_in_its_own_world_and_not_while_paused(make_world):
    worlds = make_world(), make_world()
    worlds[1][0, 0, 0] = "stone"
    bodies = [spawn(world, (0.5, 0.5, 3)) for world in worlds]
    worlds[1].bodies.paused = True
    wait(1)
    assert [body.position[2] for body in bodies] == [0, 3]
    worlds[1].bodies.paused = False
    wait(1)
    assert [body.position[2] for body in bodies] == [0, 1]


def test_entities_near_a_point_come_nearest_first(make_world):
    world, rng = make_world(), np.random.default_rng(0)
    places = {esper.create_entity(Body(world, place)): place for place in rng.uniform(-9, 9, (200, 3))}
    expected = sorted((math.dist(place, (1, 2, 3)), entity) for entity, place in places.items())
    expected = [entity for distance, entity in expected if distance <= 6]
    assert world.entities_near((1, 2, 3), 6) == expected
    esper.delete_entity(expected[0])
    assert world.entities_near((1, 2, 3), 6) == expected[1:]


def test_a_node_follows_its_body_smoothly_in_the_scene(make_world, base):
    world = make_world(voxel_size=0.5)
    world.attach(base)
    world.root.set_pos_hpr((10, 0, 0), (90, 0, 0))
    node, loose = base.render.attach_new_node("follower"), type(base.render)("no parent")
    spawn(world, (0, 0, 5), gravity=0, velocity=(6, 0, 0), node=node)
    spawn(world, (2, 0, 5), gravity=0, node=loose)
    tick(1 / 60)
    for frame in range(1, 9):
        tick(1 / 240)
        assert tuple(node.get_pos()) == pytest.approx((10, 3 * frame / 240, 2.5), abs=1e-5)
    assert tuple(loose.get_pos()) == pytest.approx((10, 1, 2.5), abs=1e-5)
    node.remove_node()
    tick(1 / 60)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("position", (0, math.nan, 0), ValueError),
        ("velocity", (1e9, 0, 0), ValueError),
        ("walk", "north", TypeError),
        ("width", 0, ValueError),
        ("height", 1e6, ValueError),
        ("gravity", -9.8, ValueError),
        ("bounce", 2, ValueError),
        ("careful", 1, TypeError),
        ("node", "ball", TypeError),
    ],
)
def test_a_bad_value_is_refused_by_name_and_changes_nothing(make_world, name, value, error):
    body = Body(make_world(at=None), (1, 2, 3))
    before = getattr(body, name)
    with pytest.raises(error, match=name):
        setattr(body, name, value)
    assert getattr(body, name) == before


def test_queries_refuse_other_threads_and_closed_worlds(make_world):
    world, refused = make_world(), []
    calls = [
        lambda: world.raycast((0, 0, 1), (0, 0, -1)),
        lambda: world.move_box((0, 0, 0), (1, 1, 1), (1, 0, 0)),
        lambda: world.find_path((0, 0, 0), (1, 0, 0)),
        lambda: world.entities_near((0, 0, 0), 1),
    ]

    def try_all():
        for call in calls:
            with pytest.raises(VoxelError):
                call()
            refused.append(call)

    thread = threading.Thread(target=try_all)
    thread.start()
    thread.join()
    path = world.find_path((0, 0, 0), (5, 0, 0))
    world.close()
    try_all()
    assert refused == calls * 2
    assert path.cancelled()


def test_a_misspelt_setting_of_the_bodies_raises(make_world):
    with pytest.raises(AttributeError, match="pause"):
        make_world().bodies.pause = True


def test_a_search_among_many_bodies_does_not_ask_esper_about_each(make_world, monkeypatch):
    world, asked, exists = make_world(), [], esper.entity_exists
    entities = [esper.create_entity(Body(world, (x, 0, 0))) for x in range(100)]
    assert world.entities_near((50.2, 0, 0), 1.5) == [entities[50], entities[51], entities[49]]
    esper.delete_entity(entities[51])
    monkeypatch.setattr(esper, "entity_exists", lambda entity: (asked.append(entity), exists(entity))[1])
    assert world.entities_near((50.2, 0, 0), 1.5) == [entities[50], entities[49]]
    assert len(asked) <= 3
