"""Queries that wait on the pool cost little, see the world as it was, and hold nothing else up."""

import gc
import random
import tracemalloc

import numpy as np
import pytest

from voxelecs import ChunkJobs, PoolCategory, tick
from voxelecs.storage.chunk_map import ChunkMap, find_many
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.storage.planes import MISSING
from voxelecs.testing import ManualPool

REQUESTS = {
    "path": lambda world, n: world.find_path((0, 0, 0), (3, 0, 0)),
    "path with costs": lambda world, n: world.find_path((0, 0, 0), (3, 0, 0), costs={"sand": 1 + n}),
    "search": lambda world, n: world.query.count_async([n % 20, n // 20], (0, 0, 0), (4, 4, 4)),
    "rays": lambda world, n: world.query.raycast_many_async((0, 0, 5), (0, 0, -1), ignore=[n % 20, n // 20]),
}


@pytest.mark.parametrize("edits", [False, True])
@pytest.mark.parametrize("kind", REQUESTS)
def test_a_waiting_query_holds_no_table_of_its_own(make_world, kind, edits):
    world = make_world(pool=ManualPool(), distance=64)  # its chunk table has over 60 KB
    world.history.limit = 0
    world[5, 5, 5] = "sand"
    world[5, 5, 5] = "dirt"
    REQUESTS[kind](world, 0).result()
    gc.collect()
    tracemalloc.start()
    try:
        jobs = []
        for n in range(300):
            if edits:
                world[5, 5, 5] = ("sand", "dirt")[n % 2]
            jobs.append(REQUESTS[kind](world, n))
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held / len(jobs) < 8000


@pytest.mark.parametrize("order", [None, random.Random(0)])
def test_each_query_sees_the_edits_made_before_it_and_no_others(make_world, order):
    world, jobs = make_world(pool=ManualPool()), []
    for n in range(200):
        jobs.append(world.query.count_async("lamp", (-20, -20, 0), (20, 20, 1)))
        world[n % 40 - 20, 7 * (n // 40) - 20, 0] = "lamp"
    world.pool.run_all(PoolCategory.COMPUTE, rng=order)
    assert [job.result() for job in jobs] == list(range(200))


@pytest.mark.parametrize("seed", range(3))
def test_snapshots_match_copies_of_a_plain_dictionary(seed):
    rng, table, plain, taken = np.random.default_rng(seed), ChunkMap(16), {}, []
    places = list(np.ndindex(7, 7, 7))
    for _ in range(400):
        keys = [places[i] for i in rng.choice(len(places), rng.choice([1, 3, 30]), replace=False)]
        block, action = int(rng.integers(100)), rng.integers(5)
        if action == 0 and keys[0] in plain:
            table.remove(keys[0])
            del plain[keys[0]]
        elif action == 1:
            table.remove_many(keys, np.array(keys))
            plain = {key: value for key, value in plain.items() if key not in keys}
        elif action == 2 and (new := [key for key in keys if key not in plain]):
            table.add_many(new, np.array(new), [PaletteChunk.uniform(block)] * len(new))
            plain |= dict.fromkeys(new, block)
        else:
            table.put(keys[0], PaletteChunk.uniform(block))
            plain[keys[0]] = block
        taken.append((table.snapshot(), [plain.get(place, MISSING) for place in places]))
    for index in np.argsort(np.arange(len(taken)) + rng.normal(0, 3, len(taken))):
        snapshot, expected = taken[index]
        with snapshot.borrowed_slots() as slots:
            assert find_many(slots, np.array(places)).tolist() == expected
        assert find_many(snapshot.slots, np.array(places)).tolist() == expected


def test_a_backlog_of_paths_fills_no_queue_and_lets_other_work_through(make_world):
    pool = ManualPool(2, max_queued=8)
    world = make_world(pool=pool)
    paths = [world.find_path((0, 0, 0), (3, 0, 0)) for _ in range(2000)]
    own = pool.spawn(PoolCategory.COMPUTE, int, priority=9)
    results = []
    sums = ChunkJobs(world, lambda padded: padded.sum(), results.append, padding=0)
    for _ in range(200):
        tick()
        pool.run(PoolCategory.COMPUTE)
    assert own.done()
    assert (sums.pending, bool(results)) == (0, True)
    assert 100 <= sum(path.done() for path in paths) < 200
    assert paths[0].result() == [(x, 0, 0) for x in range(4)]
    world.close()
    assert paths[-1].cancelled()
    assert not pool.pending(PoolCategory.COMPUTE)
