"""A game's own work on chunks: `ChunkJobs`, and its own mesher."""

import esper
import numpy as np
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import (
    ChunkCoord,
    ChunkError,
    ChunkJobs,
    Flat,
    Mesher,
    MeshingFailed,
    Phase,
    PoolCategory,
    add_face,
)
from voxelecs.streaming.chunk_jobs import ChunkJobQueue

A, B = (0, 0, 0), (1, 0, 0)
COMPUTE = PoolCategory.COMPUTE
DIRT = m.DIRT


def latest(results):
    return {result.coord: result.value for result in results}


@pytest.mark.parametrize("padding", [0, 1])
def test_a_function_gets_each_chunk_in_view_with_its_neighbours(manual_world, padding):
    world, results = manual_world(voxelecs.Generator(m.hills, sky_top=0)), []
    ChunkJobs(world, lambda padded: padded, results.append, padding=padding)
    world.add_viewer((0, 0, 0), 0, meshes=False)
    world.settle(30)
    assert len(results) == 8
    for result in results:
        lo = np.multiply(result.coord, 16) - padding
        assert np.array_equal(result.value, world[tuple(map(slice, lo, lo + 16 + 2 * padding))])
        assert esper.component_for_entity(result.entity, ChunkCoord) == result.coord


def test_jobs_go_nearest_first_and_again_only_where_voxels_change(shown_world):
    world, _, _ = shown_world(Flat(4), (8, 8, 8), 40)
    results = []
    ChunkJobs(world, np.count_nonzero, results.append)
    world.settle(30)
    distances = [int(np.linalg.norm(result.coord)) for result in results]
    assert distances == sorted(distances)
    results.clear()
    world[15, 8, 4] = "lamp"  # it relights more chunks than these
    world.settle(30)
    assert latest(results) == {A: 18 * 18 * 5 + 1, B: 18 * 18 * 5 + 1}


def test_an_overtaken_result_is_marked_stale_and_followed_by_a_fresh_one(shown_world, pool):
    world, _, _ = shown_world(Flat(4), (8, 8, 8))
    results = []
    ChunkJobs(world, np.count_nonzero, results.append, padding=0)
    voxelecs.tick(0)
    world[8, 8, 4] = "stone"
    voxelecs.tick(0)
    assert len(pool.pending(COMPUTE)) == 1
    world.settle(30)
    assert [(result.value, result.stale) for result in results] == [(1024, True), (1025, False)]


@pytest.mark.parametrize("how", ["cancel", "close", "leave"])
def test_nothing_is_delivered_after_a_cancel(shown_world, pool, how):
    world, _, viewer = shown_world(Flat(4), (8, 8, 8))
    results = []
    jobs = ChunkJobs(world, np.sum, results.append)
    voxelecs.tick(0)
    job = pool.start(COMPUTE)
    {"cancel": lambda: jobs.cancel(A), "close": jobs.close, "leave": viewer.remove}[how]()
    pool.release(job)
    world.settle(30)
    assert (results, jobs.pending) == ([], 0)


def test_jobs_that_are_not_automatic_run_on_request(shown_world):
    world, _, _ = shown_world(Flat(4))
    results = []
    jobs = ChunkJobs(world, np.max, results.append, automatic=False)
    assert jobs.request(B)
    assert not jobs.request((50, 0, 0))
    assert (jobs.pending, world.settled) == (1, False)
    world.settle(30)
    world[20, 8, 4] = "dirt"
    world.settle(30)
    assert [result.coord for result in results] == [B]


def test_an_exception_goes_to_on_error_and_the_chunk_stays_shown(shown_world):
    world, _, _ = shown_world(Flat(4), (8, 8, 8))
    ChunkJobs(world, lambda padded: padded[99], print)
    with pytest.raises(ChunkError, match="IndexError"):
        world.settle(30)
    assert (world.settled, m.phase(world, A)) == (True, Phase.CLEAN)


def test_a_kernel_runs_in_batches_and_fails_only_its_own_chunk(make_world):
    @voxelecs.kernel
    def count(padded, out):
        for x in range(1, 17):
            out[padded[x, 8, 5]] += 1

    pool, results = m.steady_pool(0.0001, threads=1), []
    world = make_world(Flat(4), pool=pool)
    world[20, 7, 4] = "glass"  # an id beyond the end of `out`
    world[0:3, 7, 4] = "stone"
    ChunkJobs(world, count, results.append, shape=2, dtype=np.int32)
    world.add_viewer((8, 8, 8), 60, meshes=False)
    with pytest.raises(ChunkError, match="IndexError") as raised:
        world.settle(30)
    assert raised.value.coord == B
    assert latest(results)[A].tolist() == [13, 3]
    assert latest(results)[0, 0, -1].tolist() == [0, 16]
    assert len(results) > 8 * pool.metrics()[COMPUTE].submitted


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("world", {"world": None}),
        ("fn", {"fn": lambda: 0}),
        ("on_result", {"on_result": None}),
        ("padding", {"padding": 2}),
        ("shape", {"shape": 3}),
        ("shape", {"fn": voxelecs.kernel(lambda padded, out: None)}),
        ("shape", {"fn": voxelecs.kernel(lambda padded, out: None), "shape": (3, 0)}),
        ("dtype", {"fn": voxelecs.kernel(lambda padded, out: None), "shape": 3, "dtype": object}),
        ("dtype", {"fn": voxelecs.kernel(lambda padded, out: None), "shape": 3, "dtype": np.float16}),
        ("automatic", {"automatic": 1}),
        ("category", {"category": "compute"}),
    ],
)
def test_a_bad_argument_is_named(manual_world, name, arguments):
    world = manual_world()
    with pytest.raises((TypeError, ValueError), match=name):
        ChunkJobs(**{"world": world, "fn": np.sum, "on_result": print, **arguments})
    assert not world.resources(ChunkJobQueue)


def test_a_games_mesher_replaces_ours_and_fails_only_its_own_chunk(make_world):
    def tops(voxels, kinds, quads):
        for x in range(16):
            for z in range(16):
                if voxels[x + 1, 1, z + 1] == DIRT:
                    raise ValueError("dirt")
                if voxels[x + 1, 1, z + 1] and not voxels[x + 1, 1, z + 2]:
                    add_face(quads, voxels[x + 1, 1, z + 1], x, 0, z, 4)

    world = make_world(Flat(4), pool=m.steady_pool(0.0001, threads=1), mesher=Mesher(tops))
    world[40, 0, 2] = "dirt"
    world.add_viewer((8, 8, 8), 60, vertical_distance=1)
    with pytest.raises(MeshingFailed, match="dirt") as raised:
        world.settle(30)
    info = world.debug_info()
    assert (raised.value.coord, info["phases"]["FAILED"]) == ((2, 0, 0), 1)
    assert info["triangles"] == 32 * info["meshes"] > 0
