"""Finding bodies by place and by ray, against looking at every one."""

import math
import random

import esper
import numpy as np
import pytest

from tests.support.bodies import spawn, wait
from voxelecs import Body, BodyHit, Empty, Hit, tick
from voxelecs.features.physics import body_search
from voxelecs.features.physics.kernels import body_index

GRAVITIES = [(0, 0, -1), (0, 0, 1), (1, 0, 0), (0, -1, 0)]


def scatter(world, rng, count, spread=30, center=(0, 0, 0)):
    """Bodies of every size, standing along several axes, by entity."""
    bodies = {}
    for _ in range(count):
        width, height = np.minimum(
            2
            ** (
                rng.choice([-6, -2, 0, 0, 0, 1, 5], p=[0.2, 0.2, 0.2, 0.2, 0.1, 0.09, 0.01])
                + rng.uniform(0, 1.2, 2)
            ),
            64,
        )
        place = np.round(rng.uniform(-spread, spread, 3) * 2) / 2 + center
        body = Body(world, place, width=width, height=height, gravity=GRAVITIES[rng.integers(4)])
        bodies[esper.create_entity(body)] = body
    tick(1 / 60)  # nothing is loaded, so they only turn
    return bodies


@pytest.mark.parametrize(
    ("count", "center"), [(40, (0, 0, 0)), (700, (0, 0, 0)), (300, (2**30 - 999, 0, -(2**29)))]
)
def test_searches_find_what_looking_at_every_body_finds(make_world, count, center):
    world, rng, found = make_world(Empty(), at=None), np.random.default_rng(count), 0
    bodies = scatter(world, rng, count, center=center)
    entities, feet = np.array(list(bodies)), np.array([body.position for body in bodies.values()])
    low, high = np.array([body.box for body in bodies.values()]).transpose(1, 0, 2)
    for _ in range(150):
        lo = rng.integers(-35, 25, 3) + np.array(center)
        hi, radius = lo + rng.integers(0, rng.choice([4, 20, 70]), 3), rng.choice([0.5, 6, 25])
        inside = entities[((feet >= lo) & (feet < hi)).all(axis=1)].tolist()
        assert world.entities_in(lo, hi) == inside
        assert (
            world.bodies.in_box(lo, hi, touching=True)
            == entities[((low < hi) & (high > lo)).all(axis=1)].tolist()
        )
        assert world.entities_in_chunk(lo // 16) == entities[(feet // 16 == lo // 16).all(axis=1)].tolist()
        squares = sorted(zip(np.square(feet - lo).sum(axis=1).tolist(), bodies, strict=True))
        assert world.entities_near(lo, radius) == [
            entity for square, entity in squares if square <= radius**2
        ]
        found += len(inside)
    assert found > count / 2


def test_searches_are_right_straight_after_any_change(make_world, monkeypatch):
    world, builds = make_world(Empty()), []
    monkeypatch.setattr(
        body_search, "build_index", lambda *args: builds.append(body_index.build_index(*args))
    )
    for x in range(300):
        spawn(world, (x / 20, -9, 0), gravity=0)

    def here():
        """Asked often enough that the later answers come from the index."""
        answers = [world.bodies.in_box((0, 0, 0), (4, 4, 4), touching=True) for _ in range(8)]
        assert answers == answers[:1] * 8
        hit = world.raycast((2, 2, 9), (0, 0, -1), bodies=True)
        assert ([hit.entity] if hit else []) == answers[0]
        return answers[0]

    assert here() == []
    body = Body(world, (2, 2, 0), gravity=0)
    entity = esper.create_entity(body)
    assert here() == [entity]
    body.position = (6, 2, 0)
    assert here() == []
    body.width = 9
    assert here() == [entity]
    body.velocity = (100, 0, 0)
    wait(0.1)
    assert here() == []
    esper.add_component(entity, Body(world, (2, 2, 1)))
    assert here() == [entity]
    esper.delete_entity(entity)
    assert here() == []
    assert len(builds) == 7


def test_the_table_follows_esper_whatever_a_game_does(make_world):
    worlds, rng = [make_world(at=None), make_world(at=None)], random.Random(0)
    made = [Body(rng.choice(worlds), (x, 0, 0)) for x in range(40)]
    for _ in range(1500):
        held = dict(esper.get_component(Body))
        free = [body for body in made if body not in held.values()]
        first, second = rng.sample(list(held), 2) if len(held) > 4 else (None, None)
        action = rng.choice(
            ["create"] * 4 + ["delete", "defer", "remove", "replace", "swap", "move", "process"]
        )
        if free and (first is None or action == "create"):
            esper.create_entity(rng.choice(free))
        elif action in ("delete", "defer") and esper.entity_exists(first):
            esper.delete_entity(first, immediate=action == "delete")
        elif action == "remove":
            esper.remove_component(first, Body)
        elif action == "replace" and free:
            esper.add_component(first, rng.choice(free))
        elif action == "swap":
            esper.add_component(first, held[second])
            esper.add_component(second, held[first])
        elif action == "move":
            esper.create_entity(esper.remove_component(first, Body))
        else:
            (esper.clear_database if rng.random() < 0.05 else esper.clear_dead_entities)()
        for world in worlds if rng.random() < 0.5 else ():
            alive = [
                (e, b) for e, b in esper.get_component(Body) if b.world is world and esper.entity_exists(e)
            ]
            listed = zip(world.bodies.entities.tolist(), world.bodies.positions[:, 0].tolist(), strict=True)
            assert dict(listed) == {entity: made.index(body) for entity, body in alive}
    assert [body.position[0] for body in made] == list(range(40))


def test_a_body_that_two_entities_share_moves_once_and_outlives_the_first(make_world):
    world = make_world()
    body = Body(world, (0, 0, 5), gravity=0, velocity=(1, 0, 0))
    first, second = esper.create_entity(body), esper.create_entity(body)
    wait(1)
    esper.delete_entity(first)
    wait(1)
    assert (body.position[0], world.entities_near((0, 0, 5), 9)) == (pytest.approx(2), [second])


def slow_cast(boxes, origin, way, reach):
    """The distance and entity of the first box, from the planes of its six faces."""
    hits = [(math.inf, 0)]
    for entity, (lo, hi) in boxes.items():
        if all(a < part < b for a, part, b in zip(lo, origin, hi, strict=True)):
            hits.append((0, entity))
        for axis in range(3):
            for plane in (lo[axis], hi[axis]):
                t = (plane - origin[axis]) / way[axis]
                if 0 <= t <= reach and all(
                    lo[k] <= origin[k] + way[k] * t <= hi[k] for k in range(3) if k != axis
                ):
                    hits.append((t, entity))
    return min(hits)


def test_rays_hit_the_body_that_looking_at_every_face_finds(make_world):
    world, rng = make_world(Empty(), at=None), np.random.default_rng(0)
    boxes = {
        entity: body.box
        for entity, body in scatter(world, rng, 300, spread=40).items()
        if body.width < 9 or esper.delete_entity(entity)
    }
    origins, reach = rng.uniform(-50, 50, (150, 3)), rng.uniform(10, 200, 150)
    ways = np.array([lo for lo, _ in boxes.values()])[:150] + rng.normal(0.3, 0.3, (150, 3)) - origins
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    hits = world.query.raycast_many(origins, ways * 7, reach, bodies=True)
    expected = [slow_cast(boxes, *ray) for ray in zip(origins.tolist(), ways.tolist(), reach, strict=True)]
    assert hits.entities.tolist() == [entity for _, entity in expected]
    assert hits.distances == pytest.approx([distance for distance, _ in expected])
    assert 20 < hits.hit.sum() < 140
    for i in hits.hit.nonzero()[0]:
        hit = world.raycast(origins[i], ways[i] * 7, reach[i], bodies=True)
        assert hit == (hits.entities[i], tuple(hits.points[i]), tuple(hits.normals[i]), hits.distances[i])


@pytest.fixture
def lineup(make_world):
    """Along +x from the origin: the caster, a trigger, a ghost, a solid sensor, a wall and a body."""
    world = make_world()
    world[10, -2:2, 0:4] = "brick"
    kinds = {0: {}, 2: {"sensor": True}, 4: {}, 6: {"solid": True, "sensor": True}, 12: {"solid": True}}
    return world, [esper.create_entity(Body(world, (x, 0, 0), width=1, **kind)) for x, kind in kinds.items()]


def test_a_ray_hits_the_bodies_that_it_is_asked_to(lineup):
    world, (caster, trigger, ghost, guard, _) = lineup
    ray = (0, 0, 1), (2, 0, 0)
    assert world.raycast(*ray).name == "brick"
    assert world.raycast(*ray, bodies=True) == BodyHit(caster, (0, 0, 1), (0, 0, 0), 0)
    assert world.raycast(*ray, bodies=True, skip=caster) == BodyHit(ghost, (3.5, 0, 1), (-1, 0, 0), 3.5)
    assert world.raycast(*ray, bodies="all", skip=caster).entity == trigger
    assert world.raycast(*ray, bodies="solid").entity == guard
    assert world.raycast(*ray, 5.5, bodies="solid").entity == guard
    assert world.raycast(*ray, 5.4, bodies="solid") is None
    assert isinstance(world.raycast(*ray, bodies=True, skip={caster, ghost, guard}), Hit)
    assert (
        world.raycast((0.5, 0, 1), (1, 0, 0), bodies=True).entity == ghost
    )  # it starts on the caster's face


def test_a_batch_of_rays_mixes_blocks_bodies_and_misses(lineup):
    world, (caster, _, ghost, guard, _) = lineup
    origins = np.ma.masked_array([(0, 0, 1), (4, 0, 1), (6, 0, 1), (0, 0, 9), (0, 0, 1)])
    origins[4] = np.ma.masked
    hits = world.query.raycast_many(origins, (1, 0, 0), 20, bodies=True, skip=[caster, ghost, guard, 0, 0])
    assert hits.entities.tolist() == [ghost, guard, 0, 0, 0]
    assert hits.distances.tolist() == [3.5, 1.5, 4, math.inf, math.inf]
    assert hits.blocks.tolist() == [0, 0, world.blocks["brick"], 0, 0]
    assert hits.voxels[:, 0].tolist() == [0, 0, 10, 0, 0]
    assert world.query.raycast_many(origins, (1, 0, 0)).entities is None


def test_bodies_block_a_line_of_sight_on_request(lineup):
    world, (caster, _, ghost, guard, _) = lineup
    see = world.query.line_of_sight
    assert see((0, 0, 1), (6, 0, 1))
    assert see((0, 0, 1), (4, 0, 1), bodies=True, skip=(caster, ghost))
    assert not see((6, 0, 1), (0, 0, 1), bodies=True, skip=(caster, guard))


@pytest.mark.parametrize("cut", [None, 1, 5])
def test_picking_finds_a_body_on_request(lineup, base, cut):
    world, (_, _, ghost, _, _) = lineup
    world.attach(base)
    world.cut_away = cut
    base.camera.set_pos_hpr((4, 0, 9), (0, -90, 0))
    hit, top = world.pick((0, 0), bodies=True), min(cut or 9, 1.8)
    assert (hit.entity, hit.normal, hit.point) == (ghost, (0, 0, 1), pytest.approx((4, 0, top), abs=1e-4))
    assert world.pick((0, 0)).voxel[2] == -1


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda w: w.raycast((0, 0, 1), (1, 0, 0), bodies="some"), ValueError, "bodies"),
        (lambda w: w.raycast((0, 0, 1), (1, 0, 0), bodies=1), TypeError, "bodies"),
        (lambda w: w.raycast((0, 0, 1), (1, 0, 0), skip=3), ValueError, "bodies=True"),
        (lambda w: w.raycast((0, 0, 1), (1, 0, 0), bodies=True, skip=Body(w, (0, 0, 0))), TypeError, "skip"),
        (
            lambda w: w.query.raycast_many([(0, 0, 1)] * 3, (1, 0, 0), bodies=True, skip=[1, 2]),
            ValueError,
            "3 rays",
        ),
        (lambda w: w.entities_in((0, 0, 2), (1, 1, 1)), ValueError, "inverted"),
        (lambda w: w.entities_in((0, 0, math.nan), (1, 1, 1)), ValueError, "lo"),
        (lambda w: w.entities_in_chunk((0.5, 0, 0)), TypeError, "coord"),
    ],
)
def test_bad_arguments_are_refused_by_name(make_world, call, error, words):
    with pytest.raises(error, match=words):
        call(make_world(at=None))


def test_a_few_bodies_at_a_time_never_compile_the_index(make_world, monkeypatch):
    world, asked = make_world(Empty()), set()
    monkeypatch.setattr(type(world.query), "warm_up", lambda self, *names: asked.update(names))
    for _ in range(4):
        shots = [esper.create_entity(Body(world, (0, 0, 0))) for _ in range(100)]
        tick(1 / 60)
        for shot in shots:
            esper.delete_entity(shot, immediate=True)
    assert asked == {"bodies"}
    for _ in range(body_search.MANY_BODIES):
        spawn(world, (0, 0, 0))
    assert asked == {"bodies", "many_bodies"}
