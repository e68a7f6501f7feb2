import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy import s_
from panda3d.core import (
    BitMask32,
    CollisionHandlerQueue,
    CollisionNode,
    CollisionRay,
    CollisionTraverser,
    GeomVertexArrayData,
    NodePath,
)

from tests.support.graphics import uploaded_vertices
from tests.support.studio import mesh_of
from voxelecs.blocks.registry import Blocks
from voxelecs.meshing.mesh import Mesh, stored_vertices
from voxelecs.rendering.frame import Frame
from voxelecs.rendering.scene import Scene
from voxelecs.rendering.sky import Sky, advance_day

BLOCKS = Blocks.default()


@pytest.fixture
def attach(base):
    scenes = []

    def attach(frame=None, **options):
        scenes.append(Scene(frame or Frame(), BLOCKS, base, **options))
        return scenes[-1]

    yield attach
    for scene in scenes:
        scene.close()


def snapshot(base):
    return (
        sorted(str(node) for node in base.render.find_all_matches("**;+s")),
        base.render.get_state(),
        (base.camLens.get_near(), base.camLens.get_far()),
        tuple(base.get_background_color()),
        sorted(task.name for task in base.task_mgr.getAllTasks()),
    )


def skies(base):
    return len(base.render.find_all_matches("voxel-sky"))


@pytest.mark.parametrize("options", [{}, {"shaders": False}, {"shadows": True, "sun_light": True}])
def test_close_restores_all_that_was_changed(base, attach, options):
    base.camLens.set_near_far(2, 100)
    before, windows = snapshot(base), base.graphics_engine.get_num_windows()
    scene = attach(**options)
    scene.set_view(500)
    scene.show(scene.build(mesh_of(BLOCKS, (s_[0, 0, 0], "stone")), (0, 10, 0)))
    scene.update(0.1)
    base.graphics_engine.render_frame()
    assert base.camLens.get_near() == pytest.approx(0.1)
    assert base.camLens.get_far() >= 500
    scene.close()
    scene.close()
    base.graphics_engine.render_frame()
    assert snapshot(base) == before
    assert base.graphics_engine.get_num_windows() == windows


def test_with_every_option_off_only_the_root_is_added(base, attach):
    base.camLens.set_near_far(2, 100)
    nodes, *rest = snapshot(base)
    attach(sky=False, near_plane=None, far_plane=False).set_view(500)
    nodes_now, *rest_now = snapshot(base)
    assert rest_now == rest
    assert set(nodes_now) - set(nodes) == {
        f"render/voxel-world{below}" for below in ("", "/voxels", "/voxels/chunks")
    }


@pytest.mark.parametrize("first", [0, 1])
def test_two_worlds_share_one_sky_and_close_in_any_order(base, attach, first):
    base.camLens.set_near_far(2, 100)
    before = snapshot(base)
    scenes = [attach(), attach()]
    scenes[0].set_view(1000)
    scenes[1].set_view(300)
    scenes[0].sky.time_of_day, scenes[0].sky.day_length = 0.0, 10
    for scene in scenes:
        scene.update(1.0)
    assert skies(base) == 1
    assert scenes[1].sky.time_of_day == pytest.approx(0.1)

    scenes.pop(first).close()
    scenes[0].update(1.0)
    assert skies(base) == 1
    assert scenes[0].sky.time_of_day == pytest.approx(0.2)
    assert base.camLens.get_far() == pytest.approx(1.1 * (300, 1000)[first])
    scenes[0].close()
    assert snapshot(base) == before


def test_a_plane_that_the_game_sets_after_attach_outlasts_the_world(base, attach):
    scene = attach()
    base.camLens.set_near(0.5)
    scene.set_view(64)
    assert base.camLens.get_near() == 0.5
    scene.close()
    assert base.camLens.get_near() == 0.5


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"shadow": True}, TypeError, "'shadow'.*shadows"),
        ({"sky": "blue"}, TypeError, "sky"),
        ({"near_plane": 0}, ValueError, "near_plane"),
        ({"shadow_size": 10**6}, ValueError, "shadow_size"),
        ({"shader": "mine.glsl"}, TypeError, "shader"),
        ({"parent": NodePath()}, TypeError, "parent"),
    ],
)
def test_a_bad_option_is_named_and_changes_nothing(base, attach, options, error, message):
    before = snapshot(base)
    with pytest.raises(error, match=message):
        attach(**options)
    assert snapshot(base) == before


def test_only_passes_with_quads_get_a_geom(gl_base, attach):
    scene = attach()
    mesh = mesh_of(BLOCKS, (s_[0, 0, 0], "stone"), (s_[5, 5, 5], "glass"))
    assert scene.build(mesh, (0, 0, 0)).node.get_num_geoms() == 2
    assert scene.build(Mesh.empty(), (0, 0, 0)).node.get_num_geoms() == 0


def test_an_uploaded_mesh_gives_up_its_copy_and_outlives_its_node(gl_base, attach):
    scene, mesh = attach(), mesh_of(BLOCKS, (s_[::2, ::2, 0], "stone"))
    expected, own = mesh.vertices.tobytes(), weakref.ref(mesh.vertices)
    chunk = scene.build(mesh, (0, 0, 0))
    assert own() is None
    scene.hide(chunk)
    del chunk
    gc.collect()
    litter = [scene.build(mesh_of(BLOCKS, (s_[::2, ::2, 1], "dirt")), (0, 0, 0)) for _ in range(4)]
    assert litter
    assert mesh.vertices.tobytes() == expected
    assert mesh.vertices is mesh.vertices
    assert not mesh.vertices.flags.writeable
    assert pickle.loads(pickle.dumps(mesh)).vertices.tobytes() == expected


def sorted_quads(vertices):
    return sorted(quad.tobytes() for quad in vertices.reshape(-1, 4))


def test_a_node_draws_the_very_buffer_that_a_worker_prepared(gl_base, attach):
    scene = attach()
    meshes = [mesh_of(BLOCKS, (where, "stone")) for where in (s_[::2, ::2, 0], s_[0, 0, 0], s_[::2, 0, ::2])]
    expected = [sorted_quads(mesh.vertices) for mesh in meshes]
    with ThreadPoolExecutor(1) as worker:
        worker.submit(scene.prepare, [None, *meshes]).result()
    prepared = [stored_vertices(mesh).passes[0].data for mesh in meshes]
    nodes = [scene.build(mesh, (0, 0, 0)).node for mesh in meshes]
    assert [sorted_quads(uploaded_vertices(node)) for node in nodes] == expected
    assert [node.get_geom(0).get_vertex_data().this for node in nodes] == [data.this for data in prepared]


def test_a_mesh_with_fewer_vertices_than_it_counts_is_refused(gl_base, attach):
    mesh = mesh_of(BLOCKS, (s_[0, 0, 0], "stone"))
    mesh.vertices = mesh.vertices[:-4]
    with pytest.raises(ValueError, match="20 vertices"):
        attach().build(mesh, (0, 0, 0))


def test_a_games_mesh_whose_vertices_are_a_strided_view_is_uploaded_as_it_reads(gl_base, attach):
    scene, mesh = attach(), mesh_of(BLOCKS, (s_[::2, ::2, 0], "stone"))
    expected, mesh.vertices = mesh.vertices.tobytes(), np.repeat(mesh.vertices, 2)[::2]
    scene.prepare([mesh])
    assert mesh.vertices.tobytes() == expected
    assert sorted_quads(uploaded_vertices(scene.build(mesh, (0, 0, 0)).node)) == sorted_quads(mesh.vertices)


def test_a_mesh_keeps_its_own_vertices_where_panda_may_page_them_out(gl_base, attach):
    scene, mesh = attach(), mesh_of(BLOCKS, (s_[::2, ::2, 0], "stone"))
    own, lru = mesh.vertices, GeomVertexArrayData.get_independent_lru()
    limit = lru.get_max_size()
    lru.set_max_size(2**30)
    try:
        scene.prepare([mesh])
        assert sorted_quads(uploaded_vertices(scene.build(mesh, (0, 0, 0)).node)) == sorted_quads(own)
    finally:
        lru.set_max_size(limit)
    assert mesh.vertices is own


@pytest.mark.parametrize("shaders", [True, False])
def test_travelling_leaves_no_nodes_behind(attach, shaders):
    frame = Frame()
    scene, mesh = attach(frame, shaders=shaders), mesh_of(BLOCKS, (s_[0, 0, 0], "lamp"))
    behind = None
    for x in range(-1600, 1600, 16):
        ahead = scene.build(mesh, (x, 0, 0))
        scene.show(ahead)
        if behind:
            scene.hide(behind)
        behind = ahead
    (region,) = frame.space.find("chunks").get_children()
    (chunk,) = region.get_children()
    assert tuple(chunk.get_pos(frame.root)) == (1584, 0, 0)
    scene.hide(behind)
    scene.hide(behind)
    assert frame.space.find("chunks").get_num_children() == 0


def test_a_games_collision_ray_passes_over_chunks_and_sky(base, attach):
    scene = attach()
    scene.show(scene.build(mesh_of(BLOCKS, (s_[:, :, :], "stone")), (-8, 8, -8)))
    ray = base.render.attach_new_node(CollisionNode("ray"))
    ray.node().add_solid(CollisionRay(0, 0, 0, 0, 1, 0))
    ray.node().set_from_collide_mask(BitMask32.all_on())
    traverser, hits = CollisionTraverser(), CollisionHandlerQueue()
    traverser.add_collider(ray, hits)
    traverser.traverse(base.render)
    assert hits.get_num_entries() == 0


def test_sun_light_follows_the_day(base, attach):
    scene = attach(sun_light=True)
    assert base.render.has_light(scene.sun)
    for scene.sky.time_of_day, sign in ((0.3, -1), (0.7, 1)):
        scene.update(0)
        shines = scene.sun.get_quat().get_forward()
        assert np.sign(shines.x) == sign
        assert shines.z < 0


def test_the_day_wraps_and_stands_still_by_default():
    sky = Sky(time_of_day=0.9)
    advance_day(sky, 100)
    assert sky.time_of_day == 0.9
    sky.day_length = 10
    advance_day(sky, 2)
    assert sky.time_of_day == pytest.approx(0.1)


def test_the_skys_colours_never_jump():
    palettes = np.array([Sky(time).palette() for time in np.linspace(0, 1, 2001)])
    assert np.abs(np.diff(palettes, axis=0)).max() < 0.05
    assert np.ptp(palettes, axis=0).min() > 0.2


@pytest.mark.parametrize(("name", "value"), [("time_of_day", float("nan")), ("day_length", 0), ("clouds", 2)])
def test_a_bad_sky_setting_is_refused(name, value):
    with pytest.raises(ValueError, match=name):
        setattr(Sky(), name, value)


@pytest.mark.parametrize("light", [(15, 0, 0), (16, 0, 0, 0), None])
def test_a_bad_light_is_refused(light):
    with pytest.raises(ValueError, match="light"):
        Sky().tint(light)


def test_a_misspelt_setting_of_the_sky_raises():
    with pytest.raises(AttributeError, match="time"):
        Sky().time = 0.5
