"""Which chunks are drawn simplified, and what a game can and cannot notice of it."""

import copy

import numpy as np
import pytest
from panda3d.core import Camera, OrthographicLens

from tests.support import world_model as m
from tests.support.graphics import pixels
from voxelecs import DetailSystem, Flat, Mesher, PoolCategory, VoxelWorld, add_face, remove_system, tick
from voxelecs.rendering.merging import QUIET_TICKS
from voxelecs.testing import ManualPool

HEDGES = range(0, 512, 64)  # the x of each, in a row; one to a cube of 64
FULL, SIMPLE = 6 * 16, 6  # the quads of a hedge


@pytest.fixture
def pool():
    with ManualPool() as pool:
        yield pool


@pytest.fixture
def make(base, pool):
    def make(attach=True, chunk_size=64, mesher=None, **options):
        bounds = (0, 0, 0), (512, 64, 64)
        world = VoxelWorld(
            Flat(0), pool=pool, chunk_size=chunk_size, bounds=bounds, view_distance=512, mesher=mesher
        )
        world.budget_ms, world.cull_caves = None, False
        for x in HEDGES:
            world[x + 4 : x + 8, 4:8, 4:8] = "leaves"
        base.camera.set_pos_hpr((0, 6, 12), (-90, 0, 0))
        if attach:
            world.attach(base, **options)
            world.settle()
        return world

    return make


def drawn(world):
    """For each hedge, the quads that the scene holds."""
    counts = [0] * len(HEDGES)
    for path in world.root.find_all_matches("**/+GeomNode"):
        if path.name == "chunk":
            rows = max(geom.get_vertex_data().get_num_rows() for geom in path.node().get_geoms())
            counts[round(world.to_voxel(path.get_pos(world.root.get_top()))[0]) // 64] += rows // 4
    return counts


def near(count):
    return [FULL] * count + [SIMPLE] * (len(HEDGES) - count)


def frames(base, pool, count=6):
    for _ in range(count):
        base.task_mgr.step()
        pool.run_all()


@pytest.mark.parametrize("chunk_size", [16, 64])
def test_chunks_beyond_the_distance_are_simplified_and_the_setting_can_change(make, chunk_size):
    world = make(chunk_size=chunk_size)
    assert world.detail_distance == 160
    assert drawn(world) == near(3)
    for distance, count in [(None, 8), (0, 1), (300, 5)]:
        world.detail_distance = distance
        assert not world.settled
        world.settle()
        assert drawn(world) == near(count)


@pytest.mark.parametrize(("value", "error"), [(-1, ValueError), (np.nan, ValueError), ("far", TypeError)])
def test_a_bad_distance_is_refused(make, value, error):
    world = make(attach=False)
    with pytest.raises(error, match="detail_distance"):
        world.detail_distance = value
    assert world.detail_distance == 160


def test_a_game_reads_full_meshes_and_hears_of_no_change(make, base):
    def state():
        chunks = world.chunks
        return {
            tuple(at): (mesh, mesh.vertices.tobytes())
            for at, mesh in zip(chunks.coords, chunks.meshes, strict=True)
            if mesh
        }

    world = make(attach=False)
    world.add_viewer((0, 6, 12))
    world.settle()
    before, versions = state(), world.chunks.data_versions.sum()
    assert all(mesh.simplified is None for mesh, _ in before.values())  # nothing is drawn yet
    world.attach(base)
    world.settle()
    assert drawn(world) == near(3)
    events = [m.record(signal) for signal in (world.on_shown, world.changes.shown, world.changes.meshing)]
    base.camera.set_x(500)
    world.settle()
    assert drawn(world) == [FULL] * 3 + [SIMPLE] * 2 + [FULL] * 3  # the other viewer is still there
    assert (state(), world.chunks.data_versions.sum(), events) == (before, versions, [[], [], []])


def test_every_frame_of_a_teleport_shows_each_chunk_once(make, base, pool):
    world = make()
    base.camera.set_x(500)
    for _ in range(8):
        frames(base, pool, 1)
        assert set(drawn(world)) <= {FULL, SIMPLE}
    assert drawn(world) == near(3)[::-1]


def test_pacing_at_the_border_changes_nothing(make, base, pool):
    world = make()
    base.camera.set_x(17)
    frames(base, pool)
    assert drawn(world) == near(4)
    for x in (3, 30, 3, 30):
        base.camera.set_x(x)
        base.task_mgr.step()
        assert not pool.pending(PoolCategory.COMPUTE)
        frames(base, pool, 2)
        assert drawn(world) == near(4)


def test_a_distant_edit_is_never_shown_in_full(make, base, pool):
    world = make()
    world[452:456, 4:8, 8] = "leaves"
    for _ in range(5):
        frames(base, pool, 1)
        assert drawn(world) == near(3)
    assert max(mesh.quad_count for mesh in world.chunks.meshes if mesh) == FULL + 16


@pytest.mark.parametrize("happening", ["edit", "return", "unload", "failure"])
def test_a_change_of_form_that_is_overtaken_is_dropped(make, base, pool, happening):
    world = make()
    errors = m.record(world.on_error)
    world.detail_distance = 100
    base.task_mgr.step()
    job, expected = pool.start(PoolCategory.COMPUTE), near(2)
    if happening == "edit":
        world[132:136, 4:8, 4:8], expected[2] = "air", 0
    elif happening == "return":
        world.detail_distance, expected = 160, near(3)
    elif happening == "unload":
        world.view_distance, expected = 0, [FULL] + [0] * 7
        base.camera.set_x(-3)
    frames(base, pool)
    if happening == "failure":
        pool.fail(job)
        expected = near(3)
    else:
        pool.release(job)
    frames(base, pool)
    assert world.settled
    assert drawn(world)[2:] == expected[2:]
    assert len(errors) == (happening == "failure")


def test_changes_of_form_keep_to_the_cap_on_uploads_and_to_one_job(make, base, pool):
    world = make()
    world.max_uploads_per_tick, world.detail_distance = 1, None
    counts = [3]
    for _ in range(14):
        base.task_mgr.step()
        assert pool.run_all() <= 1
        counts.append(drawn(world).count(FULL))
    assert (counts[-1], np.diff(counts).max()) == (8, 1)


def test_a_zoomed_lens_sees_detail_further_off(make, base):
    world = make()
    base.camLens.set_min_fov(15)
    world.settle()
    assert drawn(world) == near(6)
    base.camLens.set_min_fov(90)
    world.settle()
    assert drawn(world) == near(3)


def test_an_orthographic_camera_sees_all_in_its_picture_in_full(make, base):
    world = make()
    lens = OrthographicLens()
    lens.set_film_size(20, 15)
    base.cam.node().set_lens(lens)
    world.settle()
    assert drawn(world) == near(8)
    base.camera.set_h(0)
    world.settle()
    assert drawn(world) == near(3)


def test_a_small_world_is_settled_while_an_orthographic_camera_spins(make, base, pool):
    world = make()
    world.detail_distance = 1000
    base.cam.node().set_lens(OrthographicLens())
    world.settle()
    for heading in (0, 3, 6):
        base.camera.set_h(heading)
        assert world.settled
        frames(base, pool, 1)


def test_a_world_may_be_scaled_to_nothing_before_an_orthographic_camera(make, base, pool):
    world = make()
    base.cam.node().set_lens(OrthographicLens())
    for scale in (1, 0, 1):
        world.root.set_scale(scale)
        frames(base, pool, 2)
    world.settle()
    assert drawn(world) == near(8)


def test_a_second_camera_needs_no_viewer(make, base):
    world = make()
    region, camera = base.win.make_display_region(0.5, 1, 0, 1), base.render.attach_new_node(Camera("other"))
    try:
        camera.set_pos(500, 0, 0)
        region.set_camera(camera)
        world.settle()
        assert drawn(world) == [FULL] * 3 + [SIMPLE] * 2 + [FULL] * 3
        region.set_active(False)
        world.settle()
        assert drawn(world) == near(3)
    finally:
        base.win.remove_display_region(region)


def test_distance_is_in_voxels_wherever_the_world_lies(make, base):
    world = make()
    world.root.set_pos_hpr_scale((900, 0, 0), (90, 0, 0), (0.25, 0.25, 0.25))
    world.rebase((300, 0, 0))
    base.camera.set_pos(*world.to_scene((500, 6, 12)))
    world.settle()
    assert drawn(world) == near(3)[::-1]


@pytest.mark.slow
def test_chunks_change_their_form_beside_far_tiles(make, base):
    world = make()
    world.view_distance, world.far_distance = 256, 1024
    world.settle()
    assert drawn(world)[:4] == near(3)[:4]
    world.detail_distance = 0
    world.settle()
    assert drawn(world)[:4] == near(1)[:4]


def test_merged_groups_follow_a_change_of_form(make, base, pool):
    world = make(chunk_size=16)
    world[276:280, 4:8, 4:8] = "leaves"  # in the cube of the fifth hedge, but another chunk
    for distance, quads in [(160, SIMPLE), (None, FULL), (160, SIMPLE)]:
        world.detail_distance = distance
        world.settle()
        for _ in range(QUIET_TICKS + 2):
            tick(0.0)
        assert drawn(world)[4] == 2 * quads
        assert len(world.root.find_all_matches("**/chunk")) == 8 + (world.renderer == "baked")


def test_without_its_system_nothing_is_simplified(make):
    remove_system(DetailSystem)
    assert drawn(make()) == near(8)


def copied(mesh, vertices, counts):
    mesh = copy.copy(mesh)
    mesh.vertices, mesh.quad_counts = vertices, counts
    return mesh


def remade(mesh, vertices, counts):
    return type(mesh)(vertices, counts, mesh.bounds, np.zeros((0, 6, 4), np.uint8))


@pytest.mark.parametrize("derive", [copied, remade])
def test_a_mesh_that_a_game_derives_from_a_built_in_one_is_drawn_as_it_is(make, gl_base, derive):
    world = make()
    rows = np.flatnonzero(world.chunks.meshes)
    halves = [
        derive(mesh, mesh.vertices[: 2 * FULL], (0, FULL // 2, 0, 0, 0)) for mesh in world.chunks.meshes[rows]
    ]
    world.chunks.mark_dirty(rows)
    world.chunks.offer_meshes(rows, halves)
    world.settle()
    assert drawn(world) == [FULL // 2] * 8


@pytest.mark.slow
def test_a_games_own_mesher_is_left_alone(make):
    def tops(voxels, kinds, quads):
        for x, y, z in np.ndindex(8, 8, 8):
            if voxels[x + 1, y + 1, z + 1]:
                add_face(quads, voxels[x + 1, y + 1, z + 1], x, y, z, 4)

    assert drawn(make(mesher=Mesher(tops))) == [64] * 8


@pytest.mark.parametrize("shaders", [True, False])
def test_the_picture_is_the_same_nearby_and_hardly_differs_afar(make, gl_base, shaders):
    base = gl_base  # the software renderer splits merged quads, which changes the counts
    world = make(shaders=shaders, fog=False)
    world[200:240, 0:64, 0:30] = "leaves"
    world[196:200, 0:64, 0:3] = world[195, 20:23, 0:4] = "stone"
    world[196:200, 0:64, 3] = world[20:24, 0:12, 8] = "tall_grass"
    base.camera.set_pos(-6, 10, 14)

    def picture(distance, pitch):
        world.detail_distance = distance
        base.camera.set_p(pitch)
        world.settle()
        world._attachment._update_scene(0.0)
        return pixels(base).astype(int)

    close, afar = picture(160, -22), picture(160, 0)
    assert drawn(world)[3] < 1000
    assert close.std() > 10
    np.testing.assert_array_equal(close, picture(None, -22))
    assert np.abs(afar - picture(None, 0)).mean() < 1
    assert drawn(world)[3] > 9000
