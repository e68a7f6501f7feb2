import pytest

from tests.support import world_model as m
from voxelecs import Flat, UsageError


def test_attach_makes_the_camera_a_viewer_and_close_takes_everything_back(manual_world, pool, base):
    def state():
        return set(base.task_mgr.getAllTasks()), list(base.render.get_children()), base.camLens.get_far()

    before, world = state(), manual_world(Flat(4))
    world.attach(base)
    with pytest.raises(UsageError, match="already"):
        world.attach(base)
    base.camera.set_pos(1000, 8, 8)
    for _ in range(30):
        base.task_mgr.step()
        pool.run_all()
    assert world.settled
    assert world.viewer.position == (1000, 8, 8)
    assert world.peek(1000, 8, 0) == m.STONE
    assert state() != before
    world.close()
    assert state() == before


def test_a_handler_can_close_an_attached_world_in_the_middle_of_a_frame(manual_world, pool, base):
    world = manual_world(Flat(4))
    world.attach(base)
    world.on_shown.connect(lambda event: event.mesh and world.close())
    for _ in range(10):
        base.task_mgr.step()
        pool.run_all()
    assert world.closed
    assert not base.task_mgr.hasTaskNamed("voxelecs")


def test_the_origin_floats_after_the_camera_without_moving_the_viewer(manual_world, base):
    world = manual_world(Flat(4))
    world.attach(base, floating_origin=100)
    events = m.record(world.on_rebase)
    base.camera.set_pos(90, 0, 8)
    base.task_mgr.step()
    assert not events
    base.camera.set_pos(5000.25, 0, 8)
    base.task_mgr.step()
    assert [(event.origin, tuple(event.shift)) for event in events] == [((5000, 0, 8), (-5000, 0, -8))]
    assert tuple(base.camera.get_pos()) == (0.25, 0, 0)
    assert world.viewer.position == (5000.25, 0, 8)


def test_a_viewer_can_be_given_another_node(manual_world, base):
    world = manual_world(Flat(4))
    viewer, node = world.add_viewer((0, 0, 0), 0), base.render.attach_new_node("player")
    assert viewer.node is None
    viewer.node = node
    node.set_x(500)
    world.settle(30)
    assert (viewer.node, world.peek(500, 0, 0)) == (node, m.STONE)
    with pytest.raises(TypeError, match="node must be a NodePath"):
        viewer.node = (1, 2, 3)
