"""Failed jobs, other threads and bad arguments."""

import logging
import math
import traceback
from concurrent.futures import ThreadPoolExecutor

import esper
import numpy as np
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import (
    AllocationFailed,
    ChunkJobs,
    Flat,
    GenerationFailed,
    Generator,
    MeshingFailed,
    Phase,
    UsageError,
    VoxelWorld,
)
from voxelecs.streaming.lifecycle import ChunkLifecycle

A, B = (0, 0, 0), (1, 0, 0)


class Flaky:
    """Solid ground that raises for the chunks in `broken`."""

    def __init__(self, *broken):
        self.broken, self.tries = set(broken), 0

    def __call__(self, out, region):
        if (region.x // 16, region.y // 16, region.z // 16) in self.broken:
            self.tries += 1
            raise ZeroDivisionError("no luck")
        out[...] = m.STONE


@pytest.fixture
def broken_world(manual_world):
    """A world that shows A, beside a B that could not be generated."""
    flaky = Flaky(B)
    world = manual_world(Generator(flaky, sky_top=0))
    scene, errors = m.ListScene(world), m.record(world.on_error)
    world.add_viewer((8, 8, 8), 0)
    with pytest.raises(GenerationFailed, match=r"chunk \(1, 0, 0\): ZeroDivisionError: no luck"):
        world.settle(30)
    return world, scene, flaky, errors


def test_a_generators_error_is_told_once_with_its_own_traceback(broken_world, caplog):
    world, _, flaky, errors = broken_world
    world.settle(30)
    (event,) = errors
    assert (event.coord, event.error.coord, event.entity) == (B, B, world.chunk_at(B))
    assert "raise ZeroDivisionError" in "".join(traceback.format_exception(event.error))
    assert [record.levelno for record in caplog.get_records("setup")].count(logging.ERROR) == 1
    assert (m.phase(world, B), flaky.tries) == (Phase.FAILED, 1)
    with pytest.raises(GenerationFailed):
        world[20, 0, 0]
    with pytest.raises(GenerationFailed):
        world.ready((16, 0, 0), (17, 1, 1)).result(30)


@pytest.mark.parametrize("remedy", ["retry", "edit", "read"])
def test_a_failed_neighbour_is_air_until_it_arrives(broken_world, remedy):
    world, scene, flaky, _ = broken_world
    assert len(scene.faces([A])) == 256
    flaky.broken.clear()
    if remedy == "retry":
        world.retry(B)
    elif remedy == "edit":
        world[30, 8, 8] = "dirt"
    else:
        assert world[30, 8, 8] == m.STONE
    world.settle(30)
    assert m.phase(world, B) is Phase.CLEAN
    assert scene.node(A) is None
    m.assert_nothing_leaked(world, scene)


def test_a_chunk_that_took_a_neighbour_for_air_is_meshed_again_if_that_is_reloaded(broken_world):
    world, scene, flaky, _ = broken_world
    flaky.broken.clear()
    # as if its viewer had left and come back
    world.resource(ChunkLifecycle).lower(world.chunks.find([B]), np.zeros(1, np.uint8))
    world.settle(30)
    assert scene.node(A) is None


def test_a_failed_roof_casts_its_shade_once_it_arrives(manual_world):
    broken = [(0, 0, 4)]

    def roofed(out, region):
        if tuple(part // 16 for part in region[:3]) in broken:
            raise ValueError
        z = m.grid(out, region)[2]
        out[...] = m.STONE * ((z < 4) | (z == 70))

    generator = Generator(roofed, sky_top=80)
    world = manual_world(generator)
    scene = m.ListScene(world)
    world.add_viewer((8, 8, 8), 0)
    with pytest.raises(GenerationFailed) as raised:
        world.settle(30)
    broken.clear()
    world.retry(raised.value.coord)
    world.settle(30)
    m.assert_shows(world, scene, m.Model(generator), (0, 0, 2), (16, 16, 5))


@pytest.mark.parametrize(
    ("error", "kind"), [(RuntimeError(), MeshingFailed), (MemoryError(), AllocationFailed)]
)
@pytest.mark.parametrize("remedy", ["retry", "edit"])
def test_a_failed_mesh_job_leaves_the_old_mesh_up(shown_world, pool, error, kind, remedy):
    world, scene, _ = shown_world(Flat(4))
    old, errors = scene.node(A), m.record(world.on_error)
    world[8, 8, 4] = "stone"
    voxelecs.tick(0)
    pool.fail(m.mesh_job(world, A), error)
    m.run_until(world, lambda: world.settled)
    assert (scene.node(A), m.phase(world, A)) == (old, Phase.FAILED)
    assert [(type(event.error), event.error.__cause__) for event in errors] == [(kind, error)]
    assert kind is MeshingFailed or errors[0].error.requested_bytes > 0
    if remedy == "retry":
        world.retry(A)
    else:
        world[8, 8, 5] = "stone"
    world.settle(30)
    assert scene.node(A) is not old
    assert (m.phase(world, A), len(errors)) == (Phase.CLEAN, 1)


def test_a_job_that_something_else_cancels_is_made_again(manual_world, pool):
    world = manual_world(Generator(m.hills, sky_top=0))
    errors = m.record(world.on_error)
    world.add_viewer((0, 0, 0), 0)
    for tick in range(60):
        voxelecs.tick(0)
        for job in pool.pending():
            job.cancel() if tick % 2 else pool.run(job)
    assert world.settled
    assert not errors


def test_a_pool_that_is_closed_under_a_world_fails_its_chunks(manual_world, pool):
    world = manual_world(Generator(m.solid))
    world.add_viewer((8, 8, 8), 0)
    voxelecs.tick(0)
    pool.close()
    with pytest.raises(GenerationFailed, match="closed"):
        world.settle(5)
    assert world[8, 8, 8] == m.DIRT


def test_a_handlers_exception_goes_to_on_error_and_the_tick_carries_on(manual_world, caplog):
    world = manual_world()
    world.on_generated.connect(lambda event: 1 / 0)
    world.on_error.connect(lambda event: [][0])
    arrivals, errors = m.record(world.on_generated), m.record(world.on_error)
    world.add_viewer((8, 8, 8), 0)
    world.settle(30)
    assert len(arrivals) == 1
    assert [type(event.error) for event in errors] == [ZeroDivisionError]
    assert [record.exc_info[0] for record in caplog.records if record.exc_info] == [
        ZeroDivisionError,
        IndexError,
    ]


def test_a_handler_cannot_tick_or_wait(manual_world, caplog):
    world = manual_world()
    errors = m.record(world.on_error)
    for call in (voxelecs.tick, esper.process, world.settle, lambda: world.ready(A, (1, 1, 1)).result()):
        world.call_soon(call)
    world.settle(30)
    assert [type(event.error) for event in errors] == [UsageError] * 4


def public_calls(world, viewer):
    return [
        lambda: world[0, 0, 0],
        lambda: world.__setitem__((0, 0, 0), "dirt"),
        lambda: world.set_many([(0, 0, 0)], "dirt"),
        lambda: world.peek(0, 0, 0),
        lambda: world.light_at(0, 0, 0),
        lambda: world.add_viewer((0, 0, 0)),
        lambda: world.chunk_at(A),
        lambda: world.mark_dirty(A),
        lambda: world.retry(A),
        lambda: world.ready(A, (1, 1, 1)),
        lambda: world.settled,
        lambda: world.progress,
        lambda: setattr(world, "view_distance", 5),
        lambda: setattr(viewer, "position", (99, 0, 0)),
        lambda: setattr(viewer, "distance", 9),
        lambda: ChunkJobs(world, len, print),
        world.settle,
        world.debug_info,
        world.undo,
        world.save,
    ]


def test_another_thread_gets_an_error_and_can_use_call_soon(shown_world):
    world, _, viewer = shown_world(Flat(4))
    with ThreadPoolExecutor(1) as other:
        for call in [*public_calls(world, viewer), viewer.remove, world.close, voxelecs.tick, esper.process]:
            with pytest.raises(UsageError, match="call_soon"):
                other.submit(call).result()
        assert world.settled
        other.submit(world.call_soon, world.__setitem__, (0, 0, 9), "dirt").result()
    assert not world.settled
    voxelecs.tick(0)
    assert world[0, 0, 9] == m.DIRT


def test_a_closed_world_says_so(shown_world):
    world, _, viewer = shown_world(Flat(4))
    world.close()
    world.close()
    viewer.remove()
    for call in [*public_calls(world, viewer), lambda: world.call_soon(print)]:
        with pytest.raises(UsageError, match="closed"):
            call()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("generator", 3),
        ("seed", 1.5),
        ("blocks", {}),
        ("chunk_size", 17),
        ("bounds", 5),
        ("bounds", ((0, 0, 0), (0, 5, 5))),
        ("path", 3),
        ("pool", 4),
        ("voxel_size", 0),
        ("view_distance", -1),
        ("view_distance", 513),
        ("far_distance", math.inf),
        ("budget_ms", "3"),
        ("light", 1),
        ("ambient_occlusion", None),
        ("mesher", print),
    ],
)
def test_a_bad_argument_makes_no_world(tmp_path, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        VoxelWorld(**{"generator": Flat(), "chunk_size": 16, "path": tmp_path / "new.db", name: value})
    assert esper.get_processor(voxelecs.MeshSystem) is None
    assert not list(tmp_path.iterdir())


def test_a_bad_argument_names_itself_and_changes_nothing(shown_world, base):
    world, _, viewer = shown_world(Flat(4))
    before = world.debug_info(), set(base.task_mgr.getAllTasks()), base.render.get_num_children()
    for name, call in [
        ("target", lambda: world.add_viewer((0, 0))),
        ("target", lambda: world.add_viewer((0, math.nan, 0))),
        ("target", lambda: world.add_viewer(type(base.render)())),
        ("distance", lambda: world.add_viewer(A, 10**6)),
        ("vertical_distance", lambda: world.add_viewer(A, vertical_distance=-1)),
        ("meshes", lambda: world.add_viewer(A, meshes="no")),
        ("position", lambda: setattr(viewer, "position", (2**31, 0, 0))),
        ("distance", lambda: setattr(viewer, "distance", "far")),
        ("meshes", lambda: setattr(viewer, "meshes", 0)),
        ("view_distance", lambda: setattr(world, "view_distance", 513)),
        ("budget_ms", lambda: setattr(world, "budget_ms", -1)),
        ("max_chunks_per_tick", lambda: setattr(world, "max_chunks_per_tick", 0)),
        ("log_overruns", lambda: setattr(world, "log_overruns", "yes")),
        ("timeout", lambda: world.settle(-1)),
        ("inverted", lambda: world.ready((5, 5, 5), A)),
        ("meshes", lambda: world.ready(A, (1, 1, 1), meshes=1)),
        ("chunks", lambda: world.ready(A, (2**22, 1, 1))),
        ("coord", lambda: world.chunk_at((0.5, 0, 0))),
        ("coord", lambda: world.mark_dirty(7)),
        ("coord", lambda: world.retry("abc")),
        ("z", lambda: world.light_at(0, 0, 0.5)),
        ("fn", lambda: world.call_soon(None)),
        ("fn", lambda: world.on_shown.connect(None)),
        ("base", lambda: world.attach(None)),
        ("viewer", lambda: world.attach(base, viewer=None)),
        ("floating_origin", lambda: world.attach(base, floating_origin=1)),
        ("foggy", lambda: world.attach(base, foggy=True)),
        ("dt", lambda: voxelecs.tick(-1)),
        ("processor", lambda: voxelecs.add_system(print)),
        ("priority", lambda: voxelecs.add_system(esper.Processor(), 0.5)),
        ("processor", lambda: voxelecs.remove_system(int)),
    ]:
        with pytest.raises((TypeError, ValueError), match=name):
            call()
        assert world.settled, name
    assert (world.debug_info(), set(base.task_mgr.getAllTasks()), base.render.get_num_children()) == before
    assert (world.view_distance, world.budget_ms, viewer.position) == (16, None, (16, 8, 8))
