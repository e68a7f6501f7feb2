"""Faults that show only over a long run, at exit, or in a real scene graph."""

import gc
import subprocess
import sys
import weakref

import esper
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import ChunkMesh, Flat, Generator, Mesh, RawVoxels, ThreadPoolManager
from voxelecs.meshing.mesh import stored_vertices

A, B = (0, 0, 0), (1, 0, 0)


def floors(out, region):
    out[...] = m.STONE * (m.grid(out, region)[2] % 16 == 0)


def geom_nodes(world):
    """The world's GeomNodes, by the chunk in which each stands."""
    found = {}
    for path in world.root.find_all_matches("**/+GeomNode"):
        corner = world.to_voxel(path.get_pos(path.get_top()))
        found.setdefault(tuple(round(part / 16) for part in corner), []).append(path.node())
    return found


def meshes_alive():
    gc.collect()
    return sum(type(each) is Mesh for each in gc.get_objects())


def footprint(world, scene):
    info = world.debug_info()
    return {
        "entities": len(list(esper.get_entities())),
        "nodes": len(scene.built),
        "bytes": info["bytes"],
        "voxels": info["chunks_in_memory"],
        "slots": len(world.chunks.slots) + len(world.resource(RawVoxels).map.slots),
    }


@pytest.mark.parametrize(
    ("generator", "step", "chunks"),
    [(Flat(8), (16, 0, 0), 1000), (Generator(floors, sky_top=0), (0, 0, -16), 200)],
    ids=["across", "down"],
)
def test_nothing_grows_over_a_long_journey(make_world, generator, step, chunks):
    world, others = make_world(generator, pool=ThreadPoolManager(0)), meshes_alive()
    scene, viewer, seen = m.ListScene(world), world.add_viewer((8, 8, 8), 0), []
    for count in range(chunks):
        viewer.position = [8 + count * part for part in step]
        world.settle(30)
        seen.append(footprint(world, scene))
    m.assert_nothing_leaked(world, scene)
    for name in seen[0]:
        assert 0 < max(each[name] for each in seen[100:]) <= max(each[name] for each in seen[:100]), name
    assert meshes_alive() - others < 50 + len(scene.built)


def test_chunks_do_not_pile_up_behind_a_viewer_that_outruns_the_budget(manual_world, pool):
    world = manual_world(Flat(8), budget_ms=0)
    viewer = world.add_viewer((8, 8, 8), 0)
    for tick in range(1500):
        viewer.position = (8 + 100 * (tick // 4), 8, 8)
        pool.run_all()
        voxelecs.tick(0)
    assert world.debug_info()["chunks"] < 1000


def test_a_closed_world_is_freed(manual_world):
    world = manual_world()
    world.add_viewer((0, 0, 0), 0)
    world.settle(30)
    references = weakref.ref(world), weakref.ref(world.chunks)
    world.close()
    del world
    gc.collect()
    assert [reference() for reference in references] == [None, None]


QUITTER = """
import os, sys, threading, time
import voxelecs

started = threading.Event()

def slow(out, region):
    os.write(1, b".")
    started.set()
    time.sleep(0.2)

world = voxelecs.VoxelWorld(slow, chunk_size=16, budget_ms=None)
world.add_viewer((0, 0, 0), 100)
voxelecs.tick(0)
assert world.debug_info()["chunks"] > 1000
assert started.wait(60)
if sys.argv[1] == "close":
    world.close()
"""


@pytest.mark.parametrize("ending", ["close", "just exit"])
def test_quitting_does_not_work_through_the_queue(ending):
    run = subprocess.run([sys.executable, "-c", QUITTER, ending], capture_output=True, text=True, timeout=200)
    assert (run.returncode, run.stderr) == (0, "")
    assert 0 < len(run.stdout) < 250


def test_real_nodes_neither_blink_nor_swap_by_halves(manual_world, pool, base):
    world = manual_world(Flat(4))
    world.attach(base, viewer=False, sky=False)
    world.add_viewer((16, 8, 8), 0)
    world.settle(30)
    old = geom_nodes(world)
    assert {coord: len(nodes) for coord, nodes in old.items()} == {A: 1, B: 1}

    def frame():
        base.task_mgr.step()
        now = geom_nodes(world)
        assert len(now[A]) == len(now[B]) == 1
        assert (now[A] == old[A]) == (now[B] == old[B])
        return now != old

    world[15, 8, 3] = "air"
    assert not frame()
    job = pool.start(m.mesh_job(world, B))
    pool.run_all()
    world.budget_ms = 0
    assert not any(frame() for _ in range(10))
    pool.release(job)
    assert any(frame() for _ in range(10))


def test_a_mesh_job_leaves_the_main_thread_no_vertices_to_copy(manual_world, gl_base):
    world = manual_world(Flat(4))
    world.set_many([(x, y, 6) for x in range(0, 16, 2) for y in range(0, 16, 2)], "stone")
    world.attach(gl_base, viewer=False, sky=False)
    world.add_viewer((8, 8, 8), 0)
    voxelecs.remove_system(voxelecs.UploadSystem)
    m.run_until(world, lambda: any(world.chunks.meshes))
    from_the_job = stored_vertices(m.component(world, A, ChunkMesh).current).passes[0].data
    voxelecs.add_system(voxelecs.UploadSystem())
    world.settle(30)
    (node,) = world.root.find_all_matches("**/+GeomNode")
    assert node.node().get_geom(0).get_vertex_data().this == from_the_job.this


def test_real_nodes_go_with_their_chunks(manual_world, base):
    world = manual_world(Flat(4))
    world.attach(base, sky=False)
    counts = []
    for step in range(12):
        base.camera.set_pos(8 + 128 * step, 8, 8)
        world.settle(30)
        counts.append(world.root.find_all_matches("**").get_num_paths())
    assert len(set(counts[1:])) == 1
    assert len(geom_nodes(world)) == world.debug_info()["meshes"] > 0


def test_attaching_shows_what_was_meshed_or_half_uploaded_before(manual_world, pool, base):
    world = manual_world(Flat(4))
    world.add_viewer((16, 8, 8), 0)
    world.settle(30)
    world[15, 8, 3] = "air"
    world.max_uploads_per_tick = 1
    voxelecs.tick(0)
    m.run_until(world, lambda: world.stats.meshes_swapped)
    world.attach(base, viewer=False, sky=False)
    world.settle(30)
    assert set(geom_nodes(world)) == {A, B}
    assert m.component(world, A, ChunkMesh).current.quad_count > 1
