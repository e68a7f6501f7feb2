import numpy as np
import pytest

import voxelecs
from tests.support.graphics import pixels
from voxelecs import Empty, Overlay, Phase, UsageError
from voxelecs.features.overlay.drawing import _BACKGROUND, BUDGET_COLOR, FRAME_COLOR, TICK_COLOR, Graph
from voxelecs.features.overlay.overlay import PHASE_COLORS
from voxelecs.testing import ManualPool


def where(picture, color):
    return (abs(picture.astype(int) - color) < 12).all(-1)


def traces(base):
    tasks = base.task_mgr.getTasksNamed("voxelecs-overlay")
    nodes = base.render2d.find_all_matches("**/voxelecs-overlay")
    return len(tasks) + len(nodes) + len(base.render.find_all_matches("**/voxelecs-chunk-boxes"))


@pytest.fixture
def world(base, make_world):
    world = make_world(Empty())
    base.set_background_color(0, 0, 0)
    base.camera.set_pos(8, 2, 8)
    world.attach(base, sky=False)
    world.settle()
    return world


def test_the_key_shows_it_and_hidden_it_has_no_task_or_node(base, world):
    overlay, plain = Overlay(world, base), pixels(base)
    assert not overlay.visible
    assert traces(base) == 0
    base.messenger.send("f3")
    base.task_mgr.step()
    assert overlay.visible
    assert where(pixels(base), _BACKGROUND).sum() > 300  # the graph, whose lines depend on the frame's time
    assert where(pixels(base), PHASE_COLORS[Phase.CLEAN])[60:].any()
    base.messenger.send("f3")
    assert traces(base) == 0
    assert (pixels(base) == plain).all()


@pytest.mark.parametrize("closing", ["overlay", "world"])
def test_closing_leaves_nothing_behind(base, world, closing):
    overlay = Overlay(world, base)
    overlay.toggle()
    assert traces(base) == 3
    (overlay if closing == "overlay" else world).close()
    overlay.close()
    base.messenger.send("f3")
    assert traces(base) == 0
    with pytest.raises(UsageError, match="closed"):
        overlay.toggle()


def test_boxes_follow_a_moved_root_and_a_distant_floating_origin(base, world):
    Overlay(world, base).toggle()
    base.a2dTopRight.find("voxelecs-overlay").hide()
    near = where(pixels(base), PHASE_COLORS[Phase.CLEAN])
    world.rebase((5_000_000, -16_000, 0))
    world.root.set_pos_hpr((30, 5, -7), (40, 0, 0))
    base.camera.set_pos_hpr(world.root, (8, 2, 8), (0, 0, 0))
    world.settle()
    base.task_mgr.step()
    far = where(pixels(base), PHASE_COLORS[Phase.CLEAN])
    assert near.sum() > 100
    assert (near != far).sum() < near.sum() / 10


def test_a_box_has_the_colour_of_its_phase(base, make_world):
    def broken(out, region):
        raise RuntimeError("no terrain today")

    pool = ManualPool()
    world = make_world(broken, pool=pool)
    base.camera.set_pos(8, 2, 8)
    world.attach(base, sky=False)
    Overlay(world, base).toggle()
    base.a2dTopRight.find("voxelecs-overlay").hide()
    world.budget_ms = None
    for _ in range(3):
        base.task_mgr.step()
    assert where(pixels(base), PHASE_COLORS[Phase.GENERATING]).any()
    assert not where(pixels(base), PHASE_COLORS[Phase.FAILED]).any()
    with pytest.raises(voxelecs.GenerationFailed):
        world.settle()
    base.task_mgr.step()
    assert where(pixels(base), PHASE_COLORS[Phase.FAILED]).any()
    assert not where(pixels(base), PHASE_COLORS[Phase.GENERATING]).any()


def test_the_graph_draws_the_tick_within_the_frame_and_the_budget_across_it():
    graph = Graph()
    graph.record(15, 10)
    graph.record(10, 2.5)
    picture = graph.picture(budget_ms=5)
    assert graph.top_ms == 20
    assert where(picture, TICK_COLOR)[:, -1].sum() == 8
    assert where(picture, FRAME_COLOR)[:, -1].sum() == 32 - 8
    assert np.flatnonzero(where(picture, BUDGET_COLOR).any(1)).tolist() == [16]


def test_bad_arguments_are_named(base, world):
    for arguments, name in [((None, base), "world"), ((world, None), "base"), ((world, base, 3), "key")]:
        with pytest.raises(TypeError, match=name):
            Overlay(*arguments)
