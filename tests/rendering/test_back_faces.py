"""Faces that point away are not sent to the driver, and no camera ever misses one."""

import copy
from collections import Counter
from contextlib import closing
from unittest import mock

import numpy as np
import pytest
from numpy import s_
from panda3d.core import (
    Camera,
    CullBinAttrib,
    CullFaceAttrib,
    GraphicsThreadingModel,
    LMatrix4,
    LPoint3,
    MatrixLens,
    OrthographicLens,
    PerspectiveLens,
    Plane,
    PlaneNode,
    RenderState,
    Shader,
    ShaderAttrib,
    Spotlight,
    Texture,
)

from tests.support.graphics import pixels
from tests.support.studio import Studio, is_magenta, mesh_of, run_on
from voxelecs import Flat, VoxelWorld, mesh_voxels
from voxelecs.blocks.registry import Blocks
from voxelecs.meshing.mesh import Mesh, quad_normals, stored_vertices
from voxelecs.meshing.vertex import FACE_NORMALS, MODEL, VERTEX, RenderPass
from voxelecs.rendering import host
from voxelecs.rendering.back_faces import skipper
from voxelecs.rendering.back_faces.grouping import OTHER, group_order
from voxelecs.rendering.back_faces.needs import KEPT_FRAMES
from voxelecs.rendering.driver import is_software
from voxelecs.rendering.geometry import first_quads, shared_size
from voxelecs.rendering.shaded import block_layers
from voxelecs.rendering.vertex_buffers import buffers_of, move_to_buffers

BLOCKS = Blocks.default()
CORNERS = [(x, y, z) for x in (-24, 8) for y in (-24, 8) for z in (-24, 8)]
WEST, EAST = (-50, -45, 40), (55, 48, -42)


def rubble(*names, seed=0):
    """Cubes that touch nowhere, so that no two faces tie in depth."""
    places = np.argwhere(np.random.default_rng(seed).random((8, 8, 8)) < 0.1 * len(names)) * 2
    return mesh_of(BLOCKS, *((tuple(places[i :: len(names)].T), name) for i, name in enumerate(names)))


def quads_sent(root):
    nodes = [path.node() for path in root.find_all_matches("**/+GeomNode")]
    return sum(part.get_num_faces() for node in nodes for g in node.get_geoms() for part in g.primitives) // 2


@pytest.fixture(autouse=True, scope="module")
def shaders_kept():
    """Compiling them again for each scene would take most of the time."""
    with mock.patch.object(host, "release_shaders") as release:
        yield
    if release.called:
        host.release_shaders()


@pytest.fixture
def small_worlds(monkeypatch):
    monkeypatch.setattr(skipper, "WORTH_SKIPPING", 0)


# Buffers


def direction_of(quad):
    corners = quad["position"].astype(np.float32)
    halves = [tuple(quad_normals(corners[None, [0, a, b, 0]])[0].tolist()) for a, b in ((1, 2), (2, 3))]
    is_plain = halves[0] == halves[1] and halves[0] in FACE_NORMALS and not quad["flags"][0] & MODEL
    return FACE_NORMALS.index(halves[0]) if is_plain else OTHER


@pytest.mark.parametrize("front", [0b1111111, 0b1010110, 0b1101001])
def test_a_buffer_is_grouped_by_where_the_corners_face_and_the_mesh_keeps_its_order(front):
    random = np.random.default_rng(front)
    quads = random.permutation(rubble("stone").vertices.reshape(-1, 4))
    quads[:20] = quads[:20, ::-1]  # turned over, while the face bits stay
    quads["position"][20:40, 0] += 7  # bent
    quads[40:50] = quads[40:50, [0, 1, 3, 2]]  # crossed
    quads["flags"][50:60] |= MODEL
    mesh = Mesh(
        quads.ravel().copy(), (len(quads), 0, 0, 0, 0), ((0, 0, 0), (16, 16, 16)), BLOCKS.tables.color
    )
    move_to_buffers([(mesh, (front, front))])
    buffers = stored_vertices(mesh)
    for first in (front, 0b1000011):
        buffer = buffers.passes[0] = (
            buffers.passes[0].rearranged(first) if first != front else buffers.passes[0]
        )
        held = np.frombuffer(buffer.data.get_array(0).get_handle().get_data(), VERTEX).reshape(-1, 4)
        expected = sorted(quads, key=lambda quad: group_order(first).index(direction_of(quad)))
        assert held[: len(quads)].tobytes() == np.array(expected).tobytes()
        assert len(set(held[len(quads) :].ravel().view("V16").tolist())) == 1
        assert buffers.unpack().tobytes() == quads.tobytes()
    assert Counter(map(direction_of, quads)) == dict(enumerate(buffer.sizes))


def test_shared_index_buffers_are_few_and_little_longer_than_asked():
    sizes = {count: shared_size(count) for count in range(20_000)}
    assert all(count <= size <= count * 17 / 16 and sizes[size] == size for count, size in sizes.items())
    assert 12 * sum({size for size in sizes.values() if size < 16384}) < 5e6
    data = buffers_of(rubble("stone")).passes[0].data
    assert first_quads(data, 129).get_primitive(0).this == first_quads(data, 136).get_primitive(0).this


def index_buffers_of_many_chunks(stage):
    objects = stage.base.win.get_gsg().get_prepared_objects()
    stage.look(WEST, (0, 0, 0))
    before = objects.get_num_prepared_index_buffers()
    for corner in CORNERS:
        stage.show(rubble("stone"), corner)
    stage.look(WEST, (0, 0, 0))
    return objects.get_num_prepared_index_buffers() - before


def test_the_driver_holds_one_index_buffer_for_chunks_of_one_size(gl_base):
    assert run_on(gl_base, index_buffers_of_many_chunks, BLOCKS) == 1


def checkerboard(stage):
    voxels = np.zeros((34, 34, 34), np.uint16)
    voxels[1:-1, 1:-1, 1:-1] = BLOCKS["stone"] * (np.indices((32, 32, 32)).sum(axis=0) % 2)

    stage.show(mesh_voxels(voxels, BLOCKS))
    pictures = [stage.look(eye, (16, 16, 16)) for eye in (WEST, WEST, WEST)]
    return pictures[0], pictures[-1], quads_sent(stage.frame.root)


def test_a_pass_too_large_for_short_indices_is_halved_too(gl_base):
    whole, halved, sent = run_on(gl_base, checkerboard, BLOCKS)
    assert sent == 3 * 32**3 // 2
    assert (whole != halved).any(axis=2).mean() < 0.01  # cubes that share an edge tie in depth along it


# Pictures, with the skipping on and off


def aim(stage, eye, camera=None):
    """Moves a camera, and does not tell the scene."""
    camera = camera or stage.base.camera
    camera.set_pos(*stage.frame.to_scene(eye))
    camera.look_at(LPoint3(*stage.frame.to_scene((1, 2, 3))))


def from_all_around(stage):
    for eye in np.random.default_rng(1).uniform(-1, 1, (12, 3)) ** 3 * 70 + (0.3, 0.2, 0.1):
        aim(stage, eye.tolist())
        yield pixels(stage.base)  # before the scene knows of the move
        stage.scene.update(0.0)
        yield pixels(stage.base)


def from_two_sides(stage):
    for eye in (WEST, EAST):  # the first shows what the change alone does
        aim(stage, eye)
        yield pixels(stage.base)
        stage.scene.update(0.0)
        yield pixels(stage.base)


def with_lens(lens):
    def shoot(stage):
        stage.base.camNode.set_lens(lens())
        yield from from_two_sides(stage)

    return shoot


def orthographic():
    lens = OrthographicLens()
    lens.set_film_size(80, 60)
    lens.set_near_far(-200, 200)
    return lens


def sheared():
    lens = MatrixLens()
    lens.set_user_mat(
        LMatrix4.scale_shear_mat((1, 1, 1), (0, 0.9, 0.7)) * orthographic().get_projection_mat()
    )
    return lens


def turned_aside():
    lens = PerspectiveLens(110, 90)
    lens.set_view_mat(LMatrix4.rotate_mat(20, (0, 0, 1)) * LMatrix4.translate_mat(60, 30, 0))
    return lens


def after(change):
    def shoot(stage):
        change(stage)
        yield from from_two_sides(stage)

    return shoot


def mirror(stage):
    stage.base.cam.set_sx(-1)
    stage.base.camNode.set_initial_state(RenderState.make(CullFaceAttrib.make_reverse()))


def two_sided_by_tag(stage):
    stage.frame.root.set_tag("look", "open")
    stage.base.camNode.set_tag_state_key("look")
    stage.base.camNode.set_tag_state("open", RenderState.make(CullFaceAttrib.make_reverse()))


def clipped(stage):
    stage.frame.root.set_clip_plane(stage.base.render.attach_new_node(PlaneNode("", Plane(0, 0, -1, 12))))


def bent_by_a_shader(stage):
    vertex = """#version 120
        uniform mat4 p3d_ModelViewProjectionMatrix; attribute vec4 voxel_position, voxel_face;
        varying float face;
        void main() {
            gl_Position = p3d_ModelViewProjectionMatrix * vec4(voxel_position.yzx / 256.0, 1.0);
            face = mod(voxel_face.x, 8.0);
        }"""
    fragment = "#version 120\nvarying float face; void main() { gl_FragColor = vec4(face / 6.0, 1, 0, 1); }"
    stage.frame.root.set_shader(Shader.make(Shader.SL_GLSL, vertex, fragment), 1)


def copied(stage):
    stage.frame.root.copy_to(stage.base.render).set_h(180)


def in_a_split_screen(stage):
    region = stage.base.win.make_display_region(0.5, 1, 0, 1)
    region.set_clear_depth_active(True)
    region.camera = stage.base.render.attach_new_node(Camera("second", stage.base.camLens))
    aim(stage, EAST, region.camera)
    yield pixels(stage.base)
    stage.scene.update(0.0)
    yield pixels(stage.base)


def in_stereo(stage):
    lens = PerspectiveLens(90, 70)
    lens.set_interocular_distance(70)
    region = stage.base.win.make_stereo_display_region()
    region.left_eye.set_dimensions(0, 0.5, 0, 1)
    region.right_eye.set_dimensions(0.5, 1, 0, 1)
    region.camera = stage.base.render.attach_new_node(Camera("pair", lens))
    aim(stage, (0, -70, 0), region.camera)
    yield pixels(stage.base)


def in_an_inverted_buffer(stage):
    buffer = stage.base.win.make_texture_buffer("mirror", 64, 64, picture := Texture(), to_ram=True)
    buffer.set_inverted(True)
    buffer.make_display_region().camera = stage.base.render.attach_new_node(Camera("", stage.base.camLens))
    aim(stage, EAST, buffer.get_display_region(1).camera)
    pixels(stage.base)
    yield np.frombuffer(bytes(picture.get_ram_image_as("RGB")), np.uint8).reshape(64, 64, 3)
    stage.base.graphics_engine.remove_window(buffer)


def from_a_games_light(stage):
    """A light draws the faces that point away from it."""
    light = stage.base.render.attach_new_node(Spotlight("spot"))
    light.node().set_lens(stage.base.camLens)
    light.node().set_active(True)
    light.node().set_initial_state(RenderState.make(CullFaceAttrib.make_reverse(), 1))
    region = stage.base.win.make_display_region()
    region.set_clear_depth_active(True)
    region.camera = light
    aim(stage, WEST, light)
    yield pixels(stage.base)


CASES = {
    "all around": from_all_around,
    "orthographic": with_lens(orthographic),
    "sheared": with_lens(sheared),
    "lens turned aside": with_lens(turned_aside),
    "placed root": after(
        lambda stage: stage.frame.root.set_pos_hpr_scale((9, 8, 7), (70, 150, 20), (1, 3, 2))
    ),
    "tiny root": after(lambda stage: stage.frame.root.set_scale(0.03)),
    "root inside out": after(lambda stage: stage.frame.root.set_sx(-1)),
    "other origin": after(lambda stage: stage.frame.rebase((500, -300, 100))),
    "two-sided": after(lambda stage: stage.base.render.set_two_sided(True)),
    "reversed by a tag": after(two_sided_by_tag),
    "wireframe": after(lambda stage: stage.frame.root.set_render_mode_wireframe()),
    "mirror": after(mirror),
    "clipped": after(clipped),
    "forced shader": after(bent_by_a_shader),
    "flattened": after(lambda stage: stage.base.render.flatten_strong()),
    "instanced": after(lambda stage: stage.frame.root.instance_under_node(stage.base.render, "").set_h(180)),
    "copied": after(copied),
    "split screen": in_a_split_screen,
    "stereo": in_stereo,
    "inverted buffer": in_an_inverted_buffer,
    "light": from_a_games_light,
}


def both_ways(stage, case):
    """The pictures of a case without skipping and with it, each begun at rest; and the quads sent at rest."""
    results, camera = [], stage.base.camNode
    mesh, lens, state = (
        rubble("stone", "brick", "leaves", "tall_grass"),
        camera.get_lens(),
        stage.base.render.get_state(),
    )
    regions, children = set(stage.base.win.get_display_regions()), set(stage.base.render.get_children())
    for skip in (False, True):
        with mock.patch.object(skipper, "WORTH_SKIPPING", 0):
            stage.frame = type(stage.frame)()
            stage.restart(skip_back_faces=skip, shaders=stage.scene.options.shaders)
            for corner in CORNERS:
                stage.show(copy.copy(mesh), corner)
        for _ in range(2):
            stage.look(WEST, (0, 0, 0))
        results.append((quads_sent(stage.frame.root), np.array(list(CASES[case](stage)))))
        camera.set_lens(lens)
        camera.set_initial_state(RenderState.make_empty())
        camera.set_tag_state_key("")
        stage.base.cam.clear_transform()
        stage.base.render.set_state(state)
        for region in set(stage.base.win.get_display_regions()) - regions:
            stage.base.win.remove_display_region(region)
        for child in set(stage.base.render.get_children()) - children:
            child.detach_node()
    return stage.scene.renderer, *results


def tied_pixels(first, second):
    """The most that differ in one picture. On a cube's edge two faces can tie in depth, and order decides."""
    return (first != second).any(axis=-1).sum(axis=(1, 2)).max()


def check(renderer, whole, skipping):
    assert skipping[0] < 0.85 * whole[0] if renderer != "baked" else skipping[0] == whole[0]
    assert (~is_magenta(whole[1])).mean() > 0.02
    assert (is_magenta(whole[1]) == is_magenta(skipping[1])).all()
    assert tied_pixels(whole[1], skipping[1]) <= 4


@pytest.mark.slow
def test_the_picture_is_the_same_from_all_around_on_every_driver(studio):
    check(*studio.run(both_ways, BLOCKS, "all around"))


@pytest.mark.parametrize("case", CASES)
def test_no_camera_misses_a_face_in_its_first_frame_or_later(gl_base, case):
    check(*run_on(gl_base, both_ways, BLOCKS, case))


@pytest.mark.slow
@pytest.mark.parametrize("case", ["orthographic", "mirror", "clipped", "split screen", "placed root"])
def test_nor_on_other_drivers(shader_studio, case):
    check(*shader_studio.run(both_ways, BLOCKS, case))


@pytest.mark.slow
def test_nor_with_ursinas_axes():
    with closing(Studio("core", "coordinate-system y-up-left")) as studio:
        for case in ("all around", "mirror", "two-sided"):
            check(*studio.require().run(both_ways, BLOCKS, case))


def test_nothing_is_skipped_when_panda_is_to_cull_on_a_thread_of_its_own(gl_base, small_worlds):
    engine = gl_base.graphics_engine
    engine.set_threading_model(GraphicsThreadingModel("Cull/Draw"))  # only new windows would take it
    try:
        counts, cubes = run_on(gl_base, sent_over_time, BLOCKS)
    finally:
        engine.set_threading_model(GraphicsThreadingModel(""))
    assert set(counts) == {shared_size(6 * cubes)}


def one_face_of(mesh, face):
    quads = mesh.vertices.reshape(-1, 4)
    kept = np.tile(quads[quads["flags"][:, 0] & 7 == face], (2, 1))  # twice, to be enough for grouping
    return Mesh(kept.ravel(), (len(kept), 0, 0, 0, 0), mesh.bounds, BLOCKS.tables.color)


def shadows_of_undersides(stage):
    stage.show(mesh_of(BLOCKS, (s_[:, :, 15], "snow")), (0, 0, -17))
    bare = stage.look((8, 0, 30), (8, 8, 0))
    stage.show(one_face_of(rubble("stone"), 5))
    return [(stage.look((8, 0, 30), (8, 8, 0)) < bare - 20).any(axis=2).sum() for _ in range(3)]


def test_shadows_are_cast_by_faces_that_point_away_from_both_camera_and_sun(gl_base, small_worlds):
    first, *later = run_on(
        gl_base, shadows_of_undersides, BLOCKS, shadows=True, shadow_size=256, shadow_distance=40
    )
    assert first > 100
    assert later == [first] * 2


# What is sent


def sent_over_time(stage):
    mesh = rubble("stone")
    stage.show(mesh)
    counts = []
    for eye, frames in ((WEST, 2), (EAST, 2), (EAST, KEPT_FRAMES + 1), ((8, 8, 60), KEPT_FRAMES + 3)):
        for _ in range(frames):
            stage.look(eye, (8, 8, 8), up=(0, 1, 0))
        counts.append(quads_sent(stage.frame.root))
    return counts, mesh.quad_count // 6


def test_a_direction_is_added_at_once_and_dropped_after_a_while(gl_base, small_worlds):
    counts, cubes = run_on(gl_base, sent_over_time, BLOCKS)
    assert counts == [shared_size(sides * cubes) for sides in (3, 6, 3, 5)]


def foliage_sent(stage, distance, fov, detail_distance):
    stage.scene.detail_distance = detail_distance
    stage.base.camLens.set_min_fov(fov)
    stage.show(mesh := rubble("leaves"))
    for _ in range(2):
        stage.look((-distance, -9, -9), (8, 8, 8))
    return quads_sent(stage.frame.root) / mesh.quad_counts[RenderPass.FOLIAGE]


@pytest.mark.parametrize(
    ("view", "share"), [((120, 60, 128), 1), ((140, 60, 128), 0.5), ((300, 2, 128), 1), ((140, 60, None), 1)]
)
def test_foliage_has_one_side_only_far_away_and_not_through_a_telescope(gl_base, small_worlds, view, share):
    assert run_on(gl_base, foliage_sent, BLOCKS, *view) == pytest.approx(share, rel=0.07)


def test_a_small_world_costs_no_callback(gl_base):
    counts, cubes = run_on(gl_base, sent_over_time, BLOCKS)
    assert set(counts) == {shared_size(6 * cubes)}


def test_chunks_and_merged_groups_of_a_world_come_with_their_visible_faces_first(gl_base, small_worlds):
    def play(skip):
        gl_base.camera.set_pos_hpr((-3, -3, 30), (-45, -35, 0))
        with VoxelWorld(Flat(), chunk_size=16, view_distance=48) as world:
            world.set_many([(x, y, 8) for x in range(0, 32, 2) for y in range(0, 32, 2)], "brick")
            world.attach(gl_base, sky=False, skip_back_faces=skip)
            world.settle()
            results = [(quads_sent(world.root), pixels(gl_base))]
            nodes = len(world.root.find_all_matches("**/+GeomNode"))
            with mock.patch("voxelecs.rendering.merging.QUIET_TICKS", 0):
                for _ in range(8):
                    gl_base.task_mgr.step()
            assert len(world.root.find_all_matches("**/+GeomNode")) < nodes
            results.append((quads_sent(world.root), pixels(gl_base)))
            gl_base.camera.set_pos_hpr((35, 35, 30), (135, -35, 0))
            return [*results, (0, pixels(gl_base))]

    for (whole, expected), (skipping, picture) in zip(play(False), play(True), strict=True):
        assert skipping <= 0.7 * whole
        assert (expected != picture).any(
            axis=2
        ).mean() < 0.002  # neighbouring quads overlap, and tie in depth


def into_the_fog(stage, skip):
    """Cubes before clouds: near, and then at the edge of the fog."""
    stage.restart(sky=True, fog=True, skip_back_faces=skip)
    stage.scene.sky.clouds = 0.6
    stage.scene.set_view(40)
    node = stage.show(rubble("stone", "leaves"), (0, 0, 0)).node
    pictures = [stage.look((8, -6, 0), (8, 8, 8)) for _ in range(3)]
    shaders = {
        state.get_attrib(ShaderAttrib).get_shader().get_text(Shader.ST_fragment)
        for state in node.get_geom_states()
    }
    aim(stage, (8, -26, -8))
    pictures.append(pixels(stage.base))
    return np.array(pictures), {"#define SHORT" in text for text in shaders}


def test_a_software_renderer_runs_a_shorter_shader_inside_the_fogs_edge(gl_base, small_worlds):
    (full, _), (short, are_short) = (run_on(gl_base, into_the_fog, BLOCKS, skip) for skip in (False, True))
    assert are_short == {is_software(gl_base.win.get_gsg())}
    assert (np.abs(full - short) > 1).any(axis=-1).sum() <= 8


def with_a_late_texture(stage):
    stage.look(WEST, (8, 8, 8))
    stage.blocks.add("late", texture=np.full((16, 16, 3), (0, 0, 255), np.uint8))
    places = np.zeros((16, 16, 16), bool)
    places[::2, ::2, ::2] = True
    stage.show(mesh_of(stage.blocks, (places, "late")))
    picture = [stage.look((-9, -8, 20), (8, 8, 8)) for _ in range(3)][-1]
    return stage.scene._backend._textures.layers.has_recent, picture[~is_magenta(picture)].max(axis=0)


def test_a_texture_that_is_added_later_gets_the_full_shader(gl_base, small_worlds, monkeypatch):
    monkeypatch.setattr(block_layers, "SMALL_BYTES", 4096)
    has_recent, (red, green, blue) = run_on(gl_base, with_a_late_texture, Blocks.default())
    assert has_recent
    assert max(red, green) < 20 < 150 < blue


def turned_round(stage):
    mesh = rubble("stone")
    stage.look(WEST, (0, 0, 0))
    stage.scene.prepare([mesh], [((0, 0, 0), 1)])
    assert stored_vertices(mesh).passes[0].front == 0b1011010
    stage.scene.moving.add(mesh, (0, 0, 0)).reparent_to(stage.frame.space)
    return quads_sent(stage.frame.root), mesh.quad_count


def test_a_moving_mesh_draws_every_direction_whatever_was_guessed(gl_base, small_worlds):
    sent, count = run_on(gl_base, turned_round, BLOCKS)
    assert sent == shared_size(count)


def only_a_floor(stage):
    """From below it draws nothing, and must still be found from above."""
    stage.show(one_face_of(rubble("stone"), 4))
    for _ in range(2):
        stage.look(EAST, (8, 8, 8))
    sent = quads_sent(stage.frame.root)
    aim(stage, WEST)
    return sent, is_magenta(pixels(stage.base)).all()


def test_a_node_that_draws_nothing_comes_back(gl_base, small_worlds):
    assert run_on(gl_base, only_a_floor, BLOCKS) == (0, False)


def a_copy_that_outlives_its_world(stage):
    with mock.patch.object(skipper, "WORTH_SKIPPING", 0):
        stage.show(rubble("stone"))
    for _ in range(2):
        stage.look(WEST, (8, 8, 8))
    root, sent = stage.frame.root.copy_to(stage.base.render), quads_sent(stage.frame.root)
    stage.scene.close()
    with mock.patch("sys.unraisablehook") as unraisable:
        for _ in range(2):
            pixels(stage.base)
    return quads_sent(root) > 1.5 * sent, unraisable.called


def test_a_copy_of_the_nodes_can_be_drawn_after_the_world_has_closed(gl_base):
    assert run_on(gl_base, a_copy_that_outlives_its_world, BLOCKS) == (True, False)


def interrupted(stage):
    stage.show(rubble("stone"))
    expected = stage.look(WEST, (8, 8, 8))
    with mock.patch.object(skipper, "find_needs", side_effect=KeyboardInterrupt):
        assert (pixels(stage.base) == expected).all()
    with pytest.raises(KeyboardInterrupt):
        stage.scene.update(0.0)
    return (stage.look(WEST, (8, 8, 8)) == expected).all()


def test_ctrl_c_during_a_cull_is_raised_by_the_next_update(gl_base, small_worlds):
    assert run_on(gl_base, interrupted, BLOCKS)


def bins(stage):
    stage.frame.root.set_bin("fixed", 3)
    node = stage.show(rubble("stone")).node
    return (
        stage.frame.space.get_net_state().compose(node.get_geom_state(0)).get_attrib(CullBinAttrib).bin_name
    )


def test_a_bin_that_the_game_sets_on_the_root_is_kept(gl_base):
    assert run_on(gl_base, bins, BLOCKS) == "fixed"
