import logging
import re

import voxelecs
from tests.support import world_model as m
from voxelecs import ChunkMesh, Flat, Generator

A = (0, 0, 0)


def totals(world):
    """Runs until settled, and gives a function that sums a field of `FrameStats` over those ticks."""
    stats, last = [], world.stats
    m.run_until(world, lambda: stats.append(world.stats) or world.settled)
    return lambda name: sum(getattr(each, name) for each in stats if each is not last)


def test_a_chunk_is_generated_then_shown_then_unloaded(manual_world):
    world, events = manual_world(Flat(4)), []
    for name in ("on_generated", "on_shown", "on_unloaded"):
        getattr(world, name).connect(lambda event, name=name: events.append((name, event)))
    viewer = world.add_viewer((8, 8, 8), 0)
    world.settle(30)
    mesh, entity = m.component(world, A, ChunkMesh).current, world.chunk_at(A)
    viewer.remove()
    world.settle(30)
    assert [(name, event.entity, event.mesh) for name, event in events if event.coord == A] == [
        ("on_generated", entity, None),
        ("on_shown", entity, mesh),
        ("on_unloaded", entity, mesh),
    ]


def test_handlers_run_in_the_tick_once_each_until_disconnected(manual_world):
    world, records = manual_world(), []
    world.on_edit.connect(records.append)
    world.on_edit.connect(records.append)
    world[0, 0, 0] = "dirt"
    assert not records
    voxelecs.tick(0)
    world.on_edit.disconnect(records.append)
    world[0, 0, 1] = "dirt"
    voxelecs.tick(0)
    assert [record.source for record in records] == [world.source]


def test_a_handler_may_edit(manual_world):
    world = manual_world(Flat(4))
    scene, model = m.ListScene(world), m.Model(Flat(4))

    @world.on_generated.connect
    def plant(event):
        x, y, z = (16 * part for part in event.coord)
        if z == 0:
            model.fill(world, (x + 14, y, 4), (x + 18, y + 2, 7), "lamp")

    world.add_viewer((16, 8, 8), 0)
    world.settle(30)
    m.assert_shows(world, scene, model, (0, 0, 2), (32, 16, 9))


def test_frame_stats_add_up_to_what_happened(manual_world, pool):
    world = manual_world(Generator(m.hills, sky_top=0))
    viewer = world.add_viewer((0, 0, 0), 0)
    voxelecs.tick(0)
    assert (world.stats.jobs_in_flight, world.stats.queue_remaining) == (len(pool.pending()), 8)
    total, info = totals(world), world.debug_info()
    assert total("chunks_generated") == info["chunks"] == 64
    assert total("triangles") == info["triangles"] == info["vertices"] / 2
    assert total("meshes_uploaded") == total("chunks_rebuilt") == info["meshes"] > 4
    assert total("meshes_swapped") == 8
    assert total("jobs_completed") == sum(pool.metrics()[each].completed for each in voxelecs.PoolCategory)
    assert total("version_conflicts") == total("meshes_disposed") == total("budget_exceeded") == 0
    assert world.stats.generation_ms_per_chunk > 0
    assert world.stats.queue_remaining == world.stats.jobs_in_flight == 0
    assert {"DirtySystem", "MeshSystem", "UploadSystem"} <= world.stats.system_ms.keys()
    assert world.stats.elapsed_ms == sum(world.stats.system_ms.values()) > 0

    world[8, 8, -8] = "air"
    voxelecs.tick(0)
    world[9, 8, -8] = "air"
    assert totals(world)("version_conflicts") >= 1
    viewer.remove()
    assert totals(world)("meshes_disposed") == info["meshes"]


def test_debug_info_counts_phases_queues_and_bytes(manual_world):
    world = manual_world(Generator(m.hills, sky_top=0))
    world.add_viewer((0, 0, 0), 20, meshes=False)
    voxelecs.tick(0)
    info = world.debug_info()
    assert info["phases"]["GENERATING"] == info["jobs_in_flight"] == 13
    assert info["phases"]["WAITING"] == info["queues"]["generate"] == info["chunks"] - 13
    assert info["bytes"] == 0
    world.add_viewer((0, 0, 0), 0)
    world.settle(30)
    info = world.debug_info()
    assert info["phases"]["CLEAN"] == info["chunks"] == len(m.chunk_entities(world))
    assert info["mesh_bytes"] == 16 * info["vertices"]
    assert 0 < info["voxel_bytes"] == info["bytes"] - info["mesh_bytes"]


def test_a_finished_load_is_logged_once(manual_world, caplog):
    world = manual_world(Flat(4))
    with caplog.at_level(logging.INFO, "voxelecs"):
        world.add_viewer((8, 8, 8), 0)
        world.settle(30)
        world[8, 8, 4] = "stone"
        world.settle(30)
    (message,) = [record.getMessage() for record in caplog.records if record.name == "voxelecs"]
    assert re.fullmatch(r"loaded 27 chunks in \d+ ms with 4 workers", message)
