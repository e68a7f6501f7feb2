import numpy as np
import pytest
from panda3d.core import CS_yup_left, LPoint3, NodePath

from voxelecs.rendering.frame import Frame


@pytest.mark.parametrize("seed", range(5))
def test_conversions_agree_with_the_scene_graph_and_undo_each_other(seed):
    rng = np.random.default_rng(seed)
    render = NodePath("render")
    frame = Frame(rng.choice([0.001, 0.25, 3]))
    frame.root.reparent_to(render.attach_new_node("ship"))
    frame.root.get_parent().set_pos_hpr(*rng.uniform(-50, 50, 6))
    frame.root.set_scale(rng.uniform(0.01, 2))
    frame.rebase(rng.integers(-100, 100, 3))
    point = rng.uniform(-100, 100, 3)
    drawn_at = render.get_relative_point(frame.space, LPoint3(*(point - frame.origin)))
    assert frame.to_scene(point) == pytest.approx(tuple(drawn_at), abs=1e-3)
    assert frame.to_voxel(frame.to_scene(point)) == pytest.approx(point, abs=1e-6)


def test_a_hundredth_of_a_voxel_survives_far_from_the_origin():
    frame, camera = Frame(), NodePath("camera")
    frame.rebase((5_000_000, 0, 0))
    camera.set_pos(*frame.to_scene((5_000_000.01, 2, 3)))
    assert frame.locate(camera) == pytest.approx((5_000_000.01, 2, 3), abs=1e-6)


def test_anchored_nodes_move_with_the_origin_at_once():
    frame, node = Frame(2.0), NodePath("region")
    frame.anchor(node, (2**30 - 128, 0, 0))
    frame.rebase((2**30 - 131, 1, 0))
    assert tuple(node.get_pos(frame.root)) == (6, -2, 0)


def test_conversions_follow_the_root_as_it_turns():
    frame, camera = Frame(), NodePath("camera")
    camera.set_pos(0, 5, 0)
    assert frame.forward(camera) == (0, 1, 0)
    frame.root.set_h(90)
    assert frame.locate(camera) == pytest.approx((5, 0, 0), abs=1e-5)
    assert frame.forward(camera) == pytest.approx((1, 0, 0), abs=1e-6)


def test_voxel_z_is_up_in_a_y_up_left_handed_game():
    frame = Frame()
    frame.enter(NodePath(), CS_yup_left)
    assert frame.to_scene((1, 2, 3)) == (1, 3, 2)
    assert frame.forward(NodePath("camera")) == (0, 1, 0)


def test_a_root_scaled_to_nothing_keeps_its_last_conversion():
    frame = Frame()
    frame.root.set_scale(2)
    assert frame.to_voxel((2, 2, 2)) == (1, 1, 1)
    frame.root.set_scale(0)
    assert frame.to_voxel((2, 2, 2)) == (1, 1, 1)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="voxel_size"):
        Frame(0)
    with pytest.raises(TypeError, match="origin"):
        Frame().rebase((0.5, 0, 0))
    with pytest.raises(ValueError, match="point"):
        Frame().to_scene((0, float("nan"), 0))
