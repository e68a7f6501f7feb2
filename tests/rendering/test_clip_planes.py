import numpy as np
import pytest
from numpy import s_
from panda3d.core import Camera, CardMaker, ClipPlaneAttrib, Plane, PlaneNode, RenderState

from tests.support.graphics import pixels
from tests.support.studio import is_magenta, mesh_of
from voxelecs import Empty, VoxelWorld
from voxelecs.blocks.registry import Blocks
from voxelecs.rendering.baked.cutting import cut_quads

BLOCKS = Blocks.default()


def add_plane(node, parent, normal):
    plane = parent.attach_new_node(PlaneNode("cut", Plane(normal, (0, 0, 0))))
    node.set_clip_plane(plane)
    return plane


def cut_walls(stage):
    """What is drawn of a wall of five passes, uncut, cut by a plane, and after the plane has moved."""
    base, pictures = stage.base, []
    stage.scene.close()
    with VoxelWorld(Empty(), chunk_size=16, view_distance=24) as world:
        world.blocks.add("hedge", color="green", kind="foliage")
        for row, block in enumerate(["stone", "hedge", "glass", "water", "stairs"]):
            world[1000:1016, 0, 2 * row : 2 * row + 2] = block
        world.attach(base, sky=False, fog=False, shaders=stage.scene.options.shaders)
        world.rebase((1008, 0, 5))
        world.root.set_pos(0, 3, 0)
        base.camera.set_pos_hpr((0, -12, 0), (0, 0, 0))
        for x in (None, 0.0, -3.3):
            if x == 0:
                plane = add_plane(world.root, base.render, (-1, 0, 0))
            if x is not None:
                plane.set_x(x)
            base.task_mgr.step()
            world.settle()
            pictures.append(~is_magenta(pixels(base)))
    return pictures


def test_a_plane_cuts_through_every_pass_and_can_move(run):
    whole, *cut = run(cut_walls, BLOCKS)
    assert whole[30:90, 90:130].mean() > 0.8
    # The wall is 15 to 16 from the camera, where a voxel is about 6.7 pixels.
    for picture, column in zip(cut, (80, 57), strict=True):
        assert not picture[:, column + 3 :].any()
        assert (picture == whole)[:, : column - 2].mean() > 0.99


def cut_scene(stage, mesh):
    add_plane(stage.base.render, stage.base.render, (-1, 0, 0))
    stage.scene.update(0)
    sky = stage.look((0, -12, 8), (0, 0, 8))
    stage.show(mesh, (-8, 0, 0))
    return sky, stage.look((0, -12, 8), (0, 0, 8))


def test_a_plane_on_render_leaves_the_sky_whole(run):
    sky, picture = run(cut_scene, BLOCKS, mesh_of(BLOCKS, (s_[:, 0, :], "brick")), sky=True)
    assert not is_magenta(sky).any()
    assert (picture == sky)[:, 82:].all()
    assert np.abs(picture - sky)[:, 20:78].mean() > 50


def mirror_camera(stage, mesh):
    """The upper half is drawn by a second camera that has a plane of its own."""
    base = stage.base
    plane = base.render.attach_new_node(PlaneNode("cut", Plane((-1, 0, 0), (0, 0, 0))))
    camera = base.camera.attach_new_node(Camera("mirror", base.camLens))
    camera.node().set_initial_state(RenderState.make(ClipPlaneAttrib.make().add_on_plane(plane)))
    region = base.win.make_display_region(0, 1, 0.5, 1)
    region.camera, region.sort = camera, 5
    region.set_clear_depth_active(True)
    region.set_clear_color_active(True)
    region.set_clear_color(base.get_background_color())
    stage.scene.update(0)
    stage.show(mesh, (-8, 0, 0))
    return ~is_magenta(stage.look((0, -12, 8), (0, 0, 8)))


def test_a_plane_in_a_cameras_initial_state_cuts_only_its_picture(shader_studio):
    drawn = shader_studio.run(mirror_camera, BLOCKS, mesh_of(BLOCKS, (s_[:, 0, :], "brick")))
    assert drawn[np.ix_((30, 90), (60, 100))].tolist() == [[True, False], [True, True]]


def cut_models(stage):
    render, maker = stage.base.render, CardMaker("card")
    maker.set_frame(-4, 4, 0, 4)
    add_plane(render, render, (-1, 0, 0))
    cut, spared = (render.attach_new_node(maker.generate()) for _ in range(2))
    spared.set_z(-4)
    spared.set_clip_plane_off()
    for model in (cut, spared):
        stage.scene.light_model(model)
    return ~is_magenta(stage.look((0, -10, 0), (0, 0, 0)))


def test_a_lit_model_is_cut_unless_it_opts_out(shader_studio):
    drawn = shader_studio.run(cut_models, BLOCKS)
    assert drawn[np.ix_((40, 80), (60, 100))].tolist() == [[True, False], [True, True]]


@pytest.mark.parametrize("count", [1, 3])
def test_cut_quads_keep_the_area_that_lies_in_front(count):
    rng = np.random.default_rng(count)
    square = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], float)
    corners = square + rng.integers(-1, 1, (40, 1, 3))
    samples = corners[:, :1] + np.append(rng.random((20_000, 2)), np.zeros((20_000, 1)), axis=1)
    for _ in range(10):
        planes = rng.normal(size=(count, 4)) * (1, 1, 0.3, 0.3)
        sources, weights = cut_quads(corners, planes)
        parts = weights @ corners[sources]
        areas = np.cross(parts[:, 2] - parts[:, 0], parts[:, 3] - parts[:, 1])[:, 2] / 2
        expected = (samples @ planes[:, :3].T + planes[:, 3] >= 0).all(axis=2).mean(axis=1)
        assert np.bincount(sources, areas, len(corners)) == pytest.approx(expected, abs=0.02)
