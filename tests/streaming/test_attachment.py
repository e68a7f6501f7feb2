import pytest
from panda3d.core import Camera

from tests.support import world_model as m
from tests.support.interruptions import at_entry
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


def test_the_origin_takes_along_a_camera_that_does_not_hang_from_base_camera(manual_world, base):
    world = manual_world(Flat(4))
    world.attach(base, floating_origin=100)
    base.cam.reparent_to(base.render)
    try:
        base.cam.set_x(500)
        base.task_mgr.step()
        world.rebase((490, 0, 0))
        base.task_mgr.step()
        assert (world.origin, world.viewer.position) == ((490, 0, 0), (500, 0, 0))
    finally:
        base.cam.reparent_to(base.camera)
        base.cam.clear_transform()


@pytest.mark.usefixtures("usual_sigint_handler")
def test_a_frame_with_ctrl_c_in_it_moves_the_origin_and_the_camera_together(manual_world, base):
    world = manual_world(Flat(4), view_distance=0)
    world.attach(base, floating_origin=100)
    (task,) = base.task_mgr.getTasksNamed("voxelecs")
    for entry in range(1, 120):  # by then the tick has begun
        base.camera.set_x(base.camera.get_x() + 500)
        assert at_entry(entry, lambda: task.get_function()(task))
        assert world.to_voxel(base.camera.get_pos()) == (500 * entry, 0, 0)
    assert world.origin[0] == 500 * entry


def test_cameras_that_share_a_lens_keep_the_further_far_plane(manual_world, base):
    world = manual_world(Flat(4), view_distance=100)
    base.camLens.set_far(10)
    world.attach(base)
    region = base.win.make_display_region()
    try:
        region.set_camera(base.render.attach_new_node(Camera("second", base.camLens)))
        world.add_viewer(region.get_camera(), 20)
        base.task_mgr.step()
        assert base.camLens.get_far() >= 100
    finally:
        base.win.remove_display_region(region)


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
