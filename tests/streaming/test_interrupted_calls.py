"""Ctrl-C at every function entry of the calls that set a game up. Each takes effect wholly or not at all."""

import esper
import numpy as np
import pytest
from panda3d.bullet import BulletBoxShape, BulletRigidBodyNode, BulletWorld
from panda3d.core import NodePath

from tests.support.interruptions import at_entry, sweep
from voxelecs import (
    Blocks,
    Body,
    FirstPerson,
    JobQueue,
    Layer,
    Overlay,
    Resource,
    ThreadPoolManager,
    Viewers,
    tick,
)

pytestmark = pytest.mark.usefixtures("usual_sigint_handler")


@pytest.fixture
def world(make_world):
    return make_world(pool=ThreadPoolManager(0), budget_ms=None, light=False)


def test_a_viewer_follows_the_node_that_it_reports(world):
    def attempt(number):
        viewer, node = world.add_viewer((0, 0, 0), 0, meshes=False), NodePath("player")
        world.settle()
        was_interrupted = at_entry(number, lambda: setattr(viewer, "node", node))
        node.set_x(500)
        world.settle()
        assert (world.chunk_at((31, 0, 0)) is not None) == (viewer.node is not None)
        viewer.remove()
        world.settle()
        return was_interrupted

    assert sweep(attempt) > 5


def test_all_viewers_are_paired_or_none(make_world):
    def attempt(number):
        with make_world(pool=ThreadPoolManager(0), light=False) as world:
            for x in (8, 808):
                world.add_viewer((x, 8, 808), 0)
            world.settle()
            viewers = world.resource(Viewers)
            was_interrupted = at_entry(number, lambda: setattr(viewers, "paired", True))
            world.settle()
            counts[viewers.paired].add(len(world.chunks))
        return was_interrupted

    counts = {False: set(), True: set()}
    assert sweep(attempt) > 3
    assert len(counts[False]) == len(counts[True]) == 1
    assert counts[False] != counts[True]


@pytest.mark.parametrize(
    "query", [lambda world: len(world.bodies), lambda world: world.entities_near((0, 0, 5), 9)]
)
def test_every_body_moves_after_a_query_of_the_bodies(world, query):
    world.add_viewer((0, 0, 0), 16, meshes=False)
    world.settle()
    entities = [esper.create_entity(Body(world, (x, 0, 5))) for x in range(3)]

    def attempt(number):
        tick(0)
        esper.delete_entity(entities.pop(0), immediate=True)
        entities.append(esper.create_entity(Body(world, (0, 0, 5))))
        bodies = [esper.component_for_entity(entity, Body) for entity in entities]
        for x, body in enumerate(bodies):
            body.position, body.velocity = (x, 0, 5), (0, 0, 0)
        was_interrupted = at_entry(number, lambda: query(world))
        assert world.entities_near((0, 0, 5), 9) == entities
        tick(0.1)
        assert [body.position[0] for body in bodies if body.position[2] < 5] == [0, 1, 2]
        return was_interrupted

    assert sweep(attempt) > 10


class EmptyLayer(Layer):
    def __init__(self, world):
        super().__init__(world)
        self.generation, self.meshing = JobQueue(world, self.table), JobQueue(world, self.table)


@pytest.mark.parametrize(
    ("kind", "make"),
    [(Resource, Resource), (JobQueue, JobQueue), (EmptyLayer, lambda world: world.resource(EmptyLayer))],
)
def test_a_resource_is_open_or_gone(make_world, kind, make):
    def attempt(number):
        with make_world(pool=ThreadPoolManager(0), light=False) as world:
            viewer = world.add_viewer((0, 0, 0), 0, meshes=False)
            world.settle()
            columns = set(vars(world.chunks.columns))
            was_interrupted = at_entry(number, lambda: make(world).close())
            viewer.position = 99, 0, 0
            world.settle()
            for each in world.resources(kind):
                each.close()
            assert set(vars(world.chunks.columns)) == columns
            assert not world.resources(JobQueue)
        return was_interrupted

    assert sweep(attempt) > 3


class TrivialQueue(JobQueue):
    def work(self, items):
        return [1] * len(items)

    def commit(self, results):
        pass


@pytest.mark.parametrize(
    "call", [lambda queue: queue.submit(int, print), lambda queue: queue.run_now([0])], ids=["submit", "now"]
)
def test_a_job_queue_finishes_what_it_has_begun(world, call):
    world.add_viewer((0, 0, 0), 0, meshes=False)
    world.settle()
    queue = world.resource(TrivialQueue)

    def attempt(number):
        was_interrupted = at_entry(number, lambda: call(queue))
        world.pool.run_pending()
        queue.collect(99)
        assert not queue.busy
        assert not queue.is_pending([0])
        return was_interrupted

    assert sweep(attempt) > 10


def test_a_liquid_gets_all_its_levels_or_none(make_world):
    def attempt(number):
        with make_world(pool=ThreadPoolManager(0), light=False) as world:
            world.blocks.add("oil", kind="liquid", color=(0, 0, 0))
            was_interrupted = at_entry(number, lambda: world.rules.spreading("oil"))
            counts.add(sum(f"oil_{level}" in world.blocks for level in range(1, 8)))
        return was_interrupted

    counts = set()
    attempt(10**9)
    assert sweep(lambda number: attempt(97 * number)) > 10
    assert counts == {0, 7}


def test_closed_colliders_leave_no_shape(world):
    physics, crate = BulletWorld(), BulletRigidBodyNode("crate")
    crate.set_mass(1)
    crate.add_shape(BulletBoxShape((0.4, 0.4, 0.4)))
    physics.attach(crate)
    world.add_viewer((0, 0, 0), 16, meshes=False)

    def attempt(number):
        colliders = world.attach_bullet(physics)
        world.settle()
        assert physics.get_num_rigid_bodies() > 1
        was_interrupted = at_entry(number, colliders.close)
        colliders.close()
        assert physics.get_num_rigid_bodies() == 1
        return was_interrupted

    assert sweep(attempt) > 3


def test_a_closed_world_gives_back_what_its_player_took(make_world, base):
    def attempt(number):
        with make_world(pool=ThreadPoolManager(0), light=False) as world:
            was_interrupted = at_entry(number, lambda: FirstPerson(world, base, position=(0, 0, 0)).close())
        assert not esper.get_component(Body)
        assert base.camLens.get_min_fov() == pytest.approx(fov)
        assert set(base.messenger.get_events()) == events
        return was_interrupted

    fov, events = base.camLens.get_min_fov(), set(base.messenger.get_events())
    attempt(10**9)
    assert sweep(lambda number: attempt(3 * number)) > 30


def test_a_closed_overlay_leaves_no_task_or_node(world, base):
    def blink():
        overlay = Overlay(world, base)
        overlay.toggle()
        overlay.toggle()
        overlay.toggle()
        overlay.close()

    def attempt(number):
        was_interrupted = at_entry(number, blink)
        for overlay in world.resources(Overlay):
            overlay.close()
        assert not base.task_mgr.getTasksNamed("voxelecs-overlay")
        assert not base.render2d.find_all_matches("**/voxelecs-overlay")
        assert not base.messenger.who_accepts("f3")
        return was_interrupted

    attempt(10**9)
    assert sweep(lambda number: attempt(3 * number)) > 30


def test_a_type_is_added_mirrored_and_redefined_wholly_or_not_at_all():
    def change(blocks):
        blocks.add("shelf", shape="slab", states={"full": (False, True)})
        blocks.mirrored("shelf", "z")
        blocks.redefine("shelf", light=9)

    def attempt(number):
        blocks = Blocks()
        was_interrupted = at_entry(1 + 23 * (number - 1), lambda: change(blocks))
        assert blocks.tables.light[1 : len(blocks), 0].tolist() in ([], [0] * 2, [0] * 4, [9] * 4)
        assert len(blocks) == 1 or blocks.variants("shelf") == list(range(1, len(blocks)))
        return was_interrupted

    assert sweep(attempt) > 10


def test_a_door_and_the_fence_beside_it_change_together(world):
    blocks = world.blocks
    blocks.ensure("door"), blocks.ensure("fence")
    box = np.s_[0, -1:1, 15:17]

    def attempt(number):
        world[box] = "air"
        world[0, -1, 15] = "fence"
        before = world[box].tolist()
        was_interrupted = at_entry(1 + 3 * (number - 1), lambda: world.__setitem__((0, 0, 15), "door"))
        found = [[world.peek(0, y, z) for z in (15, 16)] for y in (-1, 0)]
        door = [blocks["door"], blocks["door[part=upper]"]]
        assert found in (before, [[blocks["fence[north=true]"], 0], door])
        return was_interrupted

    assert sweep(attempt) > 10
