"""Blended faces are drawn from back to front, within a node and among nodes."""

import itertools

import numpy as np
import pytest
from numpy import s_
from panda3d.core import OrthographicLens, Plane, PlaneNode, Shader

from tests.support.graphics import pixels
from tests.support.studio import centre, mesh_of
from voxelecs import Empty
from voxelecs.blocks.registry import Blocks
from voxelecs.meshing.mesh import quad_normals
from voxelecs.rendering.blending import draw_order
from voxelecs.rendering.blending.bsp import Tree
from voxelecs.rendering.blending.geoms import BlendedGeoms
from voxelecs.rendering.frame import Frame
from voxelecs.rendering.merging import QUIET_TICKS, MergedScene
from voxelecs.rendering.scene import Scene

RED, GREEN, BLUE = range(3)
BLOCKS = Blocks()
BLOCKS.add("red", kind="transparent", color=(1, 0, 0, 0.8))
BLOCKS.add("blue", kind="transparent", color=(0, 0, 1, 0.8))
BLOCKS.add("blue_slab", kind="transparent", shape="slab", color=(0, 0, 1, 0.8))
BLOCKS.add("slime", kind="liquid", color=(0, 1, 0, 0.8))


def hits(corners, eye, direction):
    """Where a ray meets each axis-aligned rectangle, or infinity."""
    lo, hi = corners.min(axis=1), corners.max(axis=1)
    axis = (lo == hi).argmax(axis=1)
    reach = (lo[np.arange(len(lo)), axis] - eye[axis]) / direction[axis]
    points = eye + reach[:, None] * direction
    return np.where((reach > 0) & ((points > lo - 1e-9) & (points < hi + 1e-9)).all(axis=1), reach, np.inf)


@pytest.mark.parametrize("seed", range(6))
def test_every_ray_meets_a_trees_pieces_from_far_to_near_and_meets_what_it_did_before_they_were_cut(seed):
    random = np.random.default_rng(seed)
    boxes = [
        tuple(slice(lo, lo + size) for lo, size in zip(*random.integers(1, 9, (2, 3)), strict=True))
        for _ in range(14)
    ]
    mesh = mesh_of(BLOCKS, *zip(boxes, itertools.cycle(["slime", "red", "blue", "blue_slab"])))
    quads = mesh.vertices.reshape(-1, 4)
    tree = Tree(quads, mesh.quad_counts[2])
    assert len(tree.quads) > len(quads)
    whole, pieces = quads["position"] / 256, tree.quads["position"] / 256
    normals, layered = quad_normals(pieces.astype(np.float32)), 0
    for eye in random.uniform(-6, 22, (10, 3)):
        order, (lo, hi) = tree.order(eye)
        assert np.array_equal(np.sort(order), np.arange(len(pieces)))
        assert np.array_equal(tree.order(random.uniform(np.maximum(lo, -99), np.minimum(hi, 99)))[0], order)
        for direction in random.uniform(2, 14, (20, 3)) - eye:
            reach, expected = hits(pieces, eye, direction), hits(whole, eye, direction)
            assert np.sort(reach[reach < np.inf]) == pytest.approx(np.sort(expected[expected < np.inf]))
            drawn = reach[order][
                ((reach < np.inf) & ((normals @ direction < 0) | (tree.two_sided > 0)))[order]
            ]
            assert (np.diff(drawn) < 1e-9).all()
            layered += len(drawn) > 2
    assert layered > 50


def test_a_cut_keeps_the_light_along_a_quad():
    quads = mesh_of(BLOCKS, (s_[2:14, 2:14, 4], "slime"), (s_[7, 15, 1:9], "red"), (s_[15, 5, 1:9], "blue"))
    quads = quads.vertices.reshape(-1, 4).copy()
    quads["light"][..., 0] = quads["position"][..., :2].sum(axis=2) // 64
    pieces = Tree(quads, 0).quads
    assert len(pieces) > len(quads)
    assert np.array_equal(pieces["light"][..., 0], pieces["position"][..., :2].sum(axis=2) // 64)


def test_every_ray_meets_nodes_of_mixed_sizes_in_the_order_of_their_places():
    random, cubes = (
        np.random.default_rng(0),
        [(np.array(corner), 256) for corner in itertools.product((-256, 0), repeat=3)],
    )
    for _ in range(40):
        corner, side = cubes.pop(random.choice([i for i, (_, side) in enumerate(cubes) if side > 16]))
        cubes += [(corner + step, side // 2) for step in itertools.product((0, side // 2), repeat=3)]
    far_away = np.array([1 << 24, 0, -4096])
    rows = np.zeros(len(cubes), draw_order.ROW)
    rows["corner"] = lo = np.array([corner for corner, _ in cubes]) + far_away
    hi = lo + np.array([side for _, side in cubes])[:, None]
    for eye in random.uniform(-300, 300, (30, 3)) + far_away:
        draw_order.find_stale(rows, np.array([[eye, eye]]), np.empty(len(rows), np.int64))
        for direction in random.normal(size=(20, 3)):
            near, far = np.sort([(lo - eye) / direction, (hi - eye) / direction], axis=0)
            met = np.flatnonzero(np.maximum(near.max(axis=1), 0) < far.min(axis=1))
            assert (np.diff(rows["wanted_place"][met[np.argsort(far.min(axis=1)[met])]]) > 0).all()


def strongest(stage, parts, views):
    for mesh, corner in parts:
        stage.show(mesh, corner)
    return [int(centre(stage.look(*view)).argmax()) for view in views]


def along_y(x=8.3, z=8.3):
    return [((x, -4, z), (x, 8, z)), ((x, 36, z), (x, 8, z))]


@pytest.mark.parametrize(("other", "color"), [("blue", BLUE), ("blue_slab", BLUE), ("slime", GREEN)])
def test_the_nearer_block_gives_the_colour_from_both_sides_in_one_chunk_or_two(studio, other, color):
    pane, behind = (s_[4:12, 3, 4:12], "red"), (s_[4:12, 9, 4:12], other)
    together = [(mesh_of(BLOCKS, pane, behind), (0, 0, 0))]
    apart = [(mesh_of(BLOCKS, pane), (0, 0, 0)), (mesh_of(BLOCKS, behind), (0, 16, 0))]
    for parts in (together, apart):
        assert studio.run(strongest, BLOCKS, parts, along_y()) == [RED, color]


def test_glass_that_stands_in_a_liquid_is_behind_its_surface_and_before_it(studio):
    pool = mesh_of(BLOCKS, (s_[:, :, :8], "slime"), (s_[4:12, 8, 2:14], "red"))
    above, below, inside = ((8, 2, 13), (8, 8, 10)), ((8, 2, 13), (8, 8, 5)), ((8, 5, 5), (8, 8, 5))
    assert studio.run(strongest, BLOCKS, [(pool, (0, 0, 0))], [above, below, inside]) == [RED, GREEN, RED]


def from_a_level_camera(stage, surface, glass):
    stage.show(surface, (0, 0, 0))
    stage.show(glass, (0, 0, -16))
    return stage.look((8, -2, 3), (8, 10, 3))[-8, 80]


def test_a_chunk_under_another_is_drawn_first_although_its_centre_is_nearer(studio):
    surface = mesh_of(BLOCKS, (s_[:, :, 0], "slime"))
    glass = mesh_of(BLOCKS, (s_[:, 2:7, 15], "red"))
    red, green, _ = studio.run(from_a_level_camera, BLOCKS, surface, glass)
    assert green > red > 20


def test_the_far_walls_of_a_tank_do_not_show_through_it(studio):
    blocks = Blocks()
    blocks.add("slime", kind="liquid", color=(0, 1, 0, 0.5))
    tank = mesh_of(blocks, (s_[4:12, 4:12, 4:12], "slime"))
    assert centre(studio.shoot(blocks, tank, (8, -4, 8), (8, 8, 8)))[RED] == pytest.approx(128, abs=12)


def merged_views(stage, parts, views):
    merging = MergedScene(stage.scene, stage.blocks)
    members = [merging.build(*part) for part in parts]
    for member in members:
        merging.show(member)
    merging.now += QUIET_TICKS
    assert merging.merge_next()
    assert len(stage.frame.space.find_all_matches("**/chunk")) == 1
    merged = strongest(stage, [], views)
    merging.hide(members[-1])
    return merged, strongest(stage, [], views)


def test_a_merged_region_is_sorted_and_so_are_its_chunks_afterwards(studios):
    panes = [mesh_of(BLOCKS, (s_[4:12, 3, 4:12], name)) for name in ("red", "slime", "blue")]
    parts = list(zip(panes, [(0, 0, 0), (0, 16, 0), (16, 0, 0)], strict=True))
    assert studios("core").run(merged_views, BLOCKS, parts, along_y()) == ([RED, GREEN],) * 2


def prepared_early(stage, mesh):
    stage.scene.prepare([mesh])
    first, second = (stage.scene.build(mesh, (0, 0, 0)).blended.geoms.quads.tree for _ in range(2))
    return first is second, strongest(stage, [(mesh, (0, 0, 0))], along_y())


def test_a_worker_partitions_many_quads_once(studios):
    mesh = mesh_of(BLOCKS, (s_[::2, 3, ::2], "red"), (s_[::2, 9, ::2], "blue"))
    assert studios("core").run(prepared_early, BLOCKS, mesh) == (True, [RED, BLUE])


def with_a_twist(stage, mesh, twist):
    if twist == "own shader":
        vertex = """#version 120
            uniform mat4 p3d_ModelViewProjectionMatrix; attribute vec4 voxel_position; varying float block;
            void main() {
                gl_Position = p3d_ModelViewProjectionMatrix * vec4(voxel_position.xyz / 256.0, 1.0);
                block = voxel_position.w;
            }"""
        fragment = """#version 120
            varying float block;
            void main() { gl_FragColor = vec4(2.0 - block, block - 1.0, 0, 0.8); }"""
        stage.restart(shader=Shader.make(Shader.SL_GLSL, vertex, fragment))
    elif twist == "clip plane":
        stage.frame.root.set_clip_plane(
            stage.base.render.attach_new_node(PlaneNode("cut", Plane(0, 0, -1, 9.5)))
        )
    elif twist == "orthographic":
        lens = OrthographicLens()
        lens.set_film_size(8, 6)
        lens.set_near_far(-100, 100)  # so that the camera can stand beyond both blocks
        stage.base.camNode.set_lens(lens)
        return strongest(stage, [(mesh, (0, 0, 0))], [((8, 20, 8), (8, 30, 8)), ((8, -4, 8), (8, -9, 8))])
    else:
        stage.frame.root.set_pos_hpr_scale((5, 6, 7), (140, 20, 0), (2, 2, 2))
        stage.frame.rebase((40, -70, 9))
    stage.look(*along_y()[0])
    return strongest(stage, [(mesh, (0, 0, 0))], along_y())


@pytest.mark.parametrize(
    ("driver", "twist"),
    [("gl21", "own shader"), ("software", "clip plane"), ("core", "orthographic"), ("core", "moved root")],
)
def test_the_order_holds_however_the_game_draws(studios, driver, twist):
    mesh = mesh_of(BLOCKS, (s_[4:12, 3, 4:12], "red"), (s_[4:12, 9, 4:12], "slime"))
    assert studios(driver).run(with_a_twist, BLOCKS, mesh, twist) == [RED, GREEN]


def test_two_players_each_see_their_own_order(make_world, base):
    world = make_world(Empty(), blocks=BLOCKS.copy())
    world.attach(base, sky=False, fog=False)
    for x in (0, 200):
        world[x + 4 : x + 12, 3, 4:12], world[x + 4 : x + 12, 9, 4:12] = "red", "slime"
    world[4:12, 3, 20:28], world[4:12, 9, 20:28] = "red", "blue"
    region = base.win.make_display_region(0.5, 1, 0, 1)
    second = base.render.attach_new_node(base.camNode.make_copy())
    try:
        region.set_clear_color_active(True)
        region.set_clear_depth_active(True)
        region.set_sort(5)
        region.set_camera(second)
        world.add_viewer(second, 32)
        # Far from the first player any blocks are in order, and beside him parallel panes are.
        for height, x, expected in ((8, 208, GREEN), (24, 8, BLUE)):
            base.camera.set_pos(8, 1, height)
            second.set_pos_hpr((x, 14, height), (180, 0, 0))
            for _ in range(5):
                world.settle()
                base.task_mgr.step()
            picture = pixels(base)
            assert (picture[60, 70].argmax(), picture[60, 120].argmax()) == (RED, expected)
    finally:
        base.win.remove_display_region(region)


@pytest.fixture
def changes(monkeypatch):
    """Each sorting of a node, and each change of its draw order."""
    calls = []
    for name in ("sort", "set_draw_order"):
        method = getattr(BlendedGeoms, name)
        monkeypatch.setattr(
            BlendedGeoms, name, lambda *args, method=method: calls.append(method.__name__) or method(*args)
        )
    return calls


def test_nothing_is_sorted_for_a_flat_sea_or_a_camera_at_rest_and_a_deadline_spreads_the_rest(base, changes):
    scene = Scene(Frame(), BLOCKS, base)
    try:
        sea = mesh_of(BLOCKS, (s_[:, :, 0], "slime"))
        tops = sea.vertices.reshape(-1, 4)[sea.vertices["flags"][::4] & 7 == 4]
        sea.vertices, sea.quad_counts = tops.ravel(), (0, 0, 0, len(tops), 0)
        for x in range(0, 160, 16):
            scene.show(scene.build(sea, (x, 0, 0)))
            base.camera.set_pos(x, 3, 9 - x)
            scene.update(0.1)
        assert changes == []
        for x in range(0, 160, 16):
            scene.show(scene.build(mesh_of(BLOCKS, (s_[4:12, 3, 4:12], "red")), (x, 0, 16)))
        scene.update(0.1)
        changes.clear()
        scene.update(0.1)
        assert changes == []
        base.camera.set_pos(-20, 30, 40)
        for done in range(1, 11):
            while changes.count("sort") < done:
                before = len(changes)
                scene.update(0.1, deadline=0)
                assert 1 <= len(changes) - before <= 2
    finally:
        scene.close()


def test_a_world_that_is_attached_later_is_drawn_later(base):
    scenes = [Scene(Frame(), BLOCKS, base, sky=False, fog=False) for _ in range(2)]
    try:
        base.camera.set_pos(8, -4, 8)
        for scene, name, y in zip(scenes, ("red", "blue"), (0, 32), strict=True):
            scene.show(scene.build(mesh_of(BLOCKS, (s_[:, 3, :], name)), (0, y, 0)))
            scene.update(0.0)
        assert centre(pixels(base)).argmax() == BLUE
        scenes[0].close()
        scenes.append(Scene(Frame(), BLOCKS, base, sky=False, fog=False))
        scenes[2].show(scenes[2].build(mesh_of(BLOCKS, (s_[:, 3, :], "slime")), (0, 48, 0)))
        for scene in scenes:
            scene.update(0.0)
        assert centre(pixels(base)).argmax() == GREEN
    finally:
        for scene in scenes:
            scene.close()
