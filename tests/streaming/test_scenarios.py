"""Faults that voxel engines have shipped. Chunks are 16 voxels a side, and a face is a unit face."""

import esper
import numpy as np
import pytest

import voxelecs
from tests.support import oracle
from tests.support import world_model as m
from voxelecs import ChunkCoord, ChunkMesh, Empty, Flat, Generator, Phase, PoolCategory
from voxelecs.streaming.lifecycle import ChunkLifecycle

A, B = (0, 0, 0), (1, 0, 0)
ROCK, FLOOR = Flat(100), Flat(4)
in_tick_or_not = pytest.mark.parametrize("in_tick", [False, True])


def sides(faces):
    return {(face.voxel, face.face) for face in faces}


@in_tick_or_not
def test_a_hole_at_a_border_shows_the_neighbours_face(shown_world, in_tick):
    world, scene, _ = shown_world(ROCK)
    world.mesh_edits_in_tick = in_tick
    assert not scene.faces()
    world[15, 8, 8] = "air"
    world.settle(30)
    assert len(scene.faces()) == 6
    assert sides(scene.faces([B])) == {((16, 8, 8), 1)}


def test_a_block_shades_the_chunk_that_it_only_touches_by_a_corner(shown_world):
    world, scene, _ = shown_world(Flat(), (0, 0, 0), light=False)
    before = scene.faces([(-1, -1, -1)])
    world[0, 0, 0] = "stone"
    world.settle(30)
    assert sides(scene.faces([(-1, -1, -1)]) - before) == {((-1, -1, -1), 4)}


def test_negative_coordinates_round_down(shown_world):
    world, scene, _ = shown_world(Empty(), (-16, 8, 8))
    for x, chunk in [(-1, -1), (-16, -1), (-17, -2)]:
        world[x, 8, 8] = "stone"
        world.settle(30)
        assert world[x, 8, 8] == world.peek(x, 8, 8) == m.STONE
        assert ChunkCoord.from_voxel((x, 8, 8), 16) == (chunk, 0, 0)
        assert ((x, 8, 8), 4) in sides(scene.faces([(chunk, 0, 0)]))
    assert ChunkCoord.from_world((-0.5, 0, 0), 1, 1.0).x == -1


def test_generation_does_not_overwrite_an_edit(manual_world, pool):
    world = manual_world(Generator(m.solid, sky_top=0))
    world.add_viewer((8, 8, 8), 0, meshes=False)
    voxelecs.tick(0)
    job = pool.start(m.generation_job(world, A))
    world[1, 1, 1], world[2, 1, 1] = "stone", "air"
    voxelecs.tick(0)
    assert m.phase(world, A) is Phase.GENERATING
    assert world.peek(1, 1, 1) is None
    pool.release(job)
    world.settle(30)
    expected = np.full((16, 16, 16), m.DIRT)
    expected[1:3, 1, 1] = m.STONE, 0
    assert np.array_equal(m.component(world, A, voxelecs.ChunkVoxels).array(), expected)


@in_tick_or_not
def test_an_edit_during_meshing_is_not_lost(shown_world, pool, in_tick):
    world, scene, _ = shown_world(FLOOR)
    model, watch = m.Model(FLOOR), m.VersionWatch(world)
    model.fill(world, (5, 5, 4), (6, 6, 5), "stone")
    voxelecs.tick(0)
    job = pool.start(m.mesh_job(world, A))
    world.mesh_edits_in_tick = in_tick
    model.fill(world, (8, 8, 4), (9, 9, 5), "stone")
    voxelecs.tick(0)
    watch.look()
    assert (((8, 8, 4), 4) in sides(scene.faces([A]))) == in_tick
    pool.release(job)
    voxelecs.tick(0)
    assert ((5, 5, 4), 4) in sides(scene.faces([A])), "a result is shown though an edit has come since"
    assert (((8, 8, 4), 4) in sides(scene.faces([A]))) == in_tick
    m.run_until(world, lambda: watch.look() or world.settled)
    m.assert_shows(world, scene, model, (0, 0, 0), (32, 16, 16))


def test_a_queued_job_reads_the_voxels_that_it_was_given(shown_world, pool):
    world, scene, _ = shown_world(FLOOR)
    world[5, 5, 4] = "stone"
    voxelecs.tick(0)
    world[8, 8, 4] = "stone"
    voxelecs.tick(0)
    pool.run(m.mesh_job(world, A))
    voxelecs.tick(0)
    assert {face.voxel for face in scene.faces([A]) if face.voxel[2] == 4} == {(5, 5, 4)}
    assert m.phase(world, A) is Phase.DIRTY


@pytest.mark.parametrize(("budget", "in_tick"), [(0, False), (None, False), (None, True)])
def test_endless_edits_keep_showing_and_far_chunks_still_load(shown_world, pool, budget, in_tick):
    world, scene, _ = shown_world(FLOOR, (24, 24, 8), 8, light=False)
    world.budget_ms, world.mesh_edits_in_tick = budget, in_tick
    world.add_viewer((1000, 8, 8), 0)
    shown = m.record(world.on_shown)
    for tick in range(600):
        for x in (8, 24, 40):
            world[x, 24, 8] = "stone" if tick % 2 else "dirt"
        pool.run_all()
        voxelecs.tick(0)
    assert all(sum(event.coord == (x, 1, 0) for event in shown[-60:]) >= 4 for x in range(3))
    assert scene.node((62, 0, 0)) is not None
    assert max(world.debug_info()["queues"].values()) < 100


@pytest.mark.parametrize("unloaded", ["the neighbour", "the chunk"])
def test_a_job_outlives_the_unloading_of_what_it_reads(manual_world, pool, unloaded):
    world = manual_world(FLOOR)
    scene, model = m.ListScene(world), m.Model(FLOOR)
    model.fill(world, (15, 7, 4), (17, 9, 6), "stone")
    viewer = world.add_viewer((8, 8, 8), 0)
    while m.mesh_job(world, A) is None:
        pool.run_all()
        voxelecs.tick(0)
    job = pool.start(m.mesh_job(world, A)) if unloaded == "the chunk" else m.mesh_job(world, A)
    viewer.position = (-1000, 8, 8)
    gone = A if unloaded == "the chunk" else B
    world.budget_ms = 0  # one chunk a tick
    while world.chunk_at(gone) is not None:
        voxelecs.tick(0)
    if unloaded == "the chunk":
        pool.release(job)
        m.run_until(world, lambda: world.settled)
        assert scene.node(A) is None
    viewer.position = (8, 8, 8)
    world.settle(30)
    m.assert_shows(world, scene, model, (0, 0, 0), (16, 16, 16))
    m.assert_nothing_leaked(world, scene)


def test_a_job_from_before_an_unload_is_not_taken_for_the_new_one(shown_world, pool):
    world, scene, viewer = shown_world(FLOOR, (8, 8, 8), light=False)
    world[5, 5, 4] = "stone"
    voxelecs.tick(0)
    old = pool.start(m.mesh_job(world, A))
    viewer.position = (1000, 8, 200)
    voxelecs.tick(0)
    world[5, 5, 4] = "air"
    viewer.position = (8, 8, 8)
    m.run_until(world, lambda: m.mesh_job(world, A))
    pool.release(old)
    voxelecs.tick(0)
    assert scene.node(A) is None
    world.settle(30)
    assert len(scene.faces([A])) == 256


def test_a_chunk_can_be_unloaded_while_it_waits_for_what_may_shade_it(manual_world, pool):
    world = manual_world(Generator(m.hills, sky_top=80))
    viewer = world.add_viewer((8, 8, -8), 0)
    m.run_until(world, lambda: len(world.resource(ChunkLifecycle).shadow_casters))
    viewer.remove()
    voxelecs.tick(0)
    assert not any(world.debug_info()["queues"].values())
    world.add_viewer((24, 8, -8), 0)
    world.settle(30)


def test_an_edited_chunk_does_not_blink(shown_world, pool):
    world, scene, _ = shown_world(FLOOR)
    old = scene.node(A)
    world[8, 8, 4] = "stone"
    for _ in range(10):
        voxelecs.tick(0)
        assert scene.node(A) is old
    m.run_until(world, lambda: scene.node(A) is not old)
    assert ((8, 8, 4), 4) in sides(scene.faces([A]))


@pytest.mark.parametrize("held", [A, B])
@pytest.mark.parametrize("budget", [0, None])
def test_a_border_edit_shows_in_both_chunks_or_in_neither(shown_world, pool, held, budget):
    world, scene, _ = shown_world(FLOOR)
    old = scene.node(A), scene.node(B)

    def swapped():
        new = scene.node(A) is not old[0], scene.node(B) is not old[1]
        assert new[0] == new[1]
        return new[0]

    world[15, 8, 3] = "air"
    voxelecs.tick(0)
    assert m.mesh_job(world, A) is not m.mesh_job(world, B)
    job = pool.start(m.mesh_job(world, held))
    world.budget_ms = budget
    for _ in range(10):
        pool.run_all()
        voxelecs.tick(0)
        assert not swapped()
    pool.release(job)
    assert m.run_until(world, swapped) == 1


def test_one_write_to_chunks_far_apart_shows_at_once(shown_world, pool):
    world, scene, _ = shown_world(FLOOR, (24, 8, 8), 8)
    world.set_many([(5, 8, 4), (40, 8, 4)], "glass")
    old = scene.node(A)
    voxelecs.tick(0)
    pool.run(m.mesh_job(world, A))
    voxelecs.tick(0)
    assert scene.node(A) is old
    pool.run(m.mesh_job(world, (2, 0, 0)))
    voxelecs.tick(0)
    assert {((5, 8, 4), 4), ((40, 8, 4), 4)} <= sides(scene.faces())


def test_later_edits_do_not_extend_the_wait(shown_world, pool):
    world, scene, _ = shown_world(FLOOR)
    world[15, 8, 3] = "air"
    voxelecs.tick(0)
    world[15, 2, 3] = "air"
    voxelecs.tick(0)
    pool.run_all(PoolCategory.MESH_BUILDING)
    voxelecs.tick(0)
    assert ((16, 8, 3), 1) in sides(scene.faces([B]))
    assert ((16, 2, 3), 1) not in sides(scene.faces([B]))


@pytest.mark.parametrize("mishap", ["fails", "is unloaded"])
def test_a_chunk_that_fails_or_goes_does_not_hold_up_the_swap(shown_world, pool, mishap):
    world, scene, viewer = shown_world(FLOOR)
    world[15, 8, 3] = "air"
    voxelecs.tick(0)
    pool.run(m.mesh_job(world, A))
    if mishap == "fails":
        pool.fail(m.mesh_job(world, B))
    else:
        viewer.position = (-14, 8, 8)
    voxelecs.tick(0)
    assert ((14, 8, 3), 0) in sides(scene.faces([A]))


def test_a_large_edit_in_mid_tick_is_marked_before_any_job_reads_it(shown_world, pool):
    world, scene, _ = shown_world(FLOOR)

    class Builder(esper.Processor):
        def process(self):
            world.set_many([(15, 8, 3)] + [(1000, 16 * k, 0) for k in range(1, 40)], "air")
            voxelecs.remove_system(self)

    voxelecs.add_system(Builder(), voxelecs.Stage.MESH + 1)
    world.mark_dirty(A)
    for _ in range(6):
        voxelecs.tick(0)
        faces = sides(scene.faces([A, B]))
        assert (((14, 8, 3), 0) in faces) == (((16, 8, 3), 1) in faces)
        pool.run_all()
    assert ((16, 8, 3), 1) in faces


@pytest.mark.parametrize("order", [(8, 24), (24, 8)])
def test_no_sun_enters_a_sealed_shaft_from_a_missing_chunk(manual_world, order):
    world = manual_world(ROCK)
    scene = m.ListScene(world)
    world[8, 8, 10:20] = "air"
    for z in order:
        world.add_viewer((8, 8, z), 0)
        world.settle(30)
        assert {corner[oracle.SKY] for face in scene.faces() for corner in face.corners} == {0}
    assert len(scene.faces()) == 42
    assert {world.light_at(8, 8, z)[0] for z in range(10, 20)} == {0}


def test_a_roof_and_a_hole_in_unloaded_space_change_the_light_far_below(shown_world):
    world, scene, _ = shown_world(FLOOR)
    model = m.Model(FLOOR)
    for lo, hi, name, sky in [
        ((-20, -20, 250), (50, 40, 251), "stone", 0),
        ((8, 8, 250), (9, 9, 251), "air", 15),
        ((0, 0, 260), (16, 16, 261), "stone", 15),  # at the sky's top, where nothing casts shade
        ((0, 0, 259), (16, 16, 260), "stone", 0),
    ]:
        model.fill(world, lo, hi, name)
        world.settle(30)
        assert world.light_at(8, 8, 4)[0] == sky
        m.assert_shows(world, scene, model, (0, 0, 2), (32, 16, 5))
    assert world.chunk_at((0, 0, 15)) is None


def test_light_crosses_a_border_and_goes_out_again(shown_world):
    world, scene, _ = shown_world(ROCK)
    model = m.Model(ROCK)
    model.fill(world, (4, 4, 4), (28, 12, 12), "air")
    for name, near, far in [("lamp", 14, 10), ("air", 0, 0)]:
        model.fill(world, (15, 8, 8), (16, 10, 9), name)
        world.settle(30)
        assert world.light_at(16, 8, 8) == (0, near, near, near)
        assert world.light_at(20, 8, 8) == (0, far, far, far)
        m.assert_shows(world, scene, model, (0, 0, 0), (32, 16, 16))
    assert not any(
        any(corner[oracle.SKY : oracle.FLAGS]) for face in scene.faces() for corner in face.corners
    )


def test_an_edit_relights_only_what_it_can_reach(shown_world):
    world, _, _ = shown_world(ROCK)
    world[0:32, 8, 8] = "air"
    for x, reaches in [(0, False), (1, True)]:  # a mesh reads the light one voxel beyond its chunk
        world.settle(30)
        before = m.component(world, B, ChunkMesh).current
        world[x, 8, 8] = "lamp"
        world.settle(30)
        assert (m.component(world, B, ChunkMesh).current is not before) == reaches


@pytest.mark.parametrize("x", [7, 15])
@pytest.mark.parametrize(("other", "drawn"), [("glass", []), ("stone", ["stone"]), ("leaves", ["leaves"])])
def test_glass_beside_another_block(shown_world, x, other, drawn):
    world, scene, _ = shown_world(Empty())
    model = m.Model(Empty())
    model.fill(world, (x, 8, 8), (x + 1, 9, 9), "glass")
    world.settle(30)
    model.fill(world, (x + 1, 8, 8), (x + 2, 9, 9), other)
    world.settle(30)
    inner = {((x, 8, 8), 0), ((x + 1, 8, 8), 1)}
    names = {world.blocks.name(face.block) for face in scene.faces() if (face.voxel, face.face) in inner}
    assert names - ({"glass"} if other == "leaves" else set()) == set(drawn)  # glass shows through the gaps
    m.assert_shows(world, scene, model, (0, 4, 4), (32, 12, 12))
