"""A game's own `JobQueue`."""

import threading
import weakref
from concurrent.futures import CancelledError

import numpy as np
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import (
    ChunkError,
    ChunkFlag,
    Flat,
    Generator,
    JobQueue,
    Phase,
    PoolCategory,
    RawVoxels,
    ThreadPoolManager,
)

A, B = (0, 0, 0), (1, 0, 0)
COMPUTE = PoolCategory.COMPUTE


class Copies(JobQueue):
    """Each chunk's result is its coordinate and its voxels. Those in `broken` raise.

    Attributes:
        batches: The chunks of each call of `work`.
        delivered: The chunk, voxels and staleness of each result.
    """

    def __init__(self, world, **attributes):
        vars(self).update(attributes)
        super().__init__(world)
        self.batches, self.delivered, self.broken = [], [], set()
        voxelecs.add_system(m.system(lambda world, budget: self.run(budget)))

    def work(self, items):
        coords = list(map(tuple, items.coords.tolist()))
        self.batches.append(coords)
        if self.broken & set(coords):
            raise KeyError("broken")
        return list(zip(coords, items, strict=True))

    def commit(self, results):
        coords = m.coords_in(self.table, results.rows)
        assert coords == [coord for coord, _ in results.values], "a result went to another chunk's row"
        self.delivered += [
            (*value, stale) for value, stale in zip(results.values, results.stale, strict=True)
        ]

    def ask(self, *coords):
        self.request(self.table.find(coords))

    @property
    def coords(self):
        return [coord for coord, _, _ in self.delivered]


def box(world, coord, padding=0):
    return world[tuple(slice(16 * part - padding, 16 * part + 16 + padding) for part in coord)]


@pytest.fixture
def wide_world(manual_world):
    """Makes a settled world of 147 chunks with no meshes. Each job seems to take `seconds`."""

    def make(seconds=0.02, pool=None, **options):
        world = manual_world(Flat(4), pool=pool or m.steady_pool(seconds, **options))
        world.add_viewer((8, 8, 8), 36, meshes=False)
        world.settle(30)
        return world

    return make


def test_requested_rows_get_one_job_each_nearest_first_in_batches_of_a_bounded_size(wide_world):
    world = wide_world(0.0001, threads=1)
    queue = Copies(world, max_batch=16)
    queue.request(world.chunks.select()[::-1])
    queue.ask(A)
    assert not world.settled
    world.settle(30)
    assert sorted(queue.coords) == sorted(m.coords_in(world.chunks))
    assert max(map(len, queue.batches)) == 16
    distances = np.square(queue.coords).sum(axis=1).tolist()
    assert distances == sorted(distances)
    assert not queue.is_pending(world.chunks.select()).any()


def test_the_results_of_a_batch_are_committed_together(wide_world):
    world, sizes = wide_world(0.0001, threads=1), []
    queue = Copies(world, commit=lambda results: sizes.append(len(results.rows)))
    queue.request(world.chunks.select())
    world.settle(30)
    assert sum(sizes) == len(world.chunks) > 5 * len(sizes)


def test_batches_in_flight_are_bounded_by_the_pools_size(wide_world):
    world = wide_world(threads=2)
    queue = Copies(world)
    queue.request(world.chunks.select())
    for _ in range(10):
        voxelecs.tick(0)
    assert 2 <= queue.in_flight == len(world.pool.pending()) <= 10
    assert queue.is_pending(world.chunks.select()).all()


def test_an_urgent_row_goes_before_the_queued_ones(wide_world):
    world = wide_world()
    queue, chunks = Copies(world), world.chunks
    queue.request(chunks.select())
    voxelecs.tick(0)
    last = chunks.nearest(chunks.select())[-1:]
    chunks.update(last, on=ChunkFlag.URGENT)
    voxelecs.tick(0)
    world.pool.run(COMPUTE)
    assert queue.batches == [m.coords_in(chunks, last)]


def test_endless_urgent_rows_do_not_starve_the_others(wide_world):
    world = wide_world(threads=1)
    queue, chunks = Copies(world), world.chunks
    urgent = chunks.nearest(chunks.select())[1:]
    chunks.update(urgent, on=ChunkFlag.URGENT)
    queue.ask(A)
    for _ in range(200):
        queue.request(urgent[:10])
        voxelecs.tick(0)
        world.pool.run(COMPUTE)
    assert A in queue.coords[1:]


def test_a_row_requested_during_its_job_is_stale_and_gets_another_after_it(shown_world, pool):
    world, _, _ = shown_world(Flat(4))
    queue, versions = Copies(world), []
    queue.commit = lambda results: versions.append(results.versions.item()) or Copies.commit(queue, results)
    for z in (4, 5, 6):
        world[8, 8, z] = "dirt"
        queue.ask(A)
        voxelecs.tick(0)
        assert len(pool.pending(COMPUTE)) == 1
    world.settle(30)
    assert [((voxels == m.DIRT).sum(), stale) for _, voxels, stale in queue.delivered] == [
        (1, True),
        (3, False),
    ]
    assert versions == [m.version(world, A).data - 2, m.version(world, A).data]


@pytest.mark.parametrize("stage", ["requested", "queued", "running", "finished"])
@pytest.mark.parametrize("how", ["cancel", "close", "unload"])
def test_nothing_is_delivered_after_a_cancel(shown_world, pool, stage, how):
    world, _, viewer = shown_world(Flat(4), light=False)
    queue = Copies(world)
    queue.ask(A)
    if stage != "requested":
        voxelecs.tick(0)
        {"queued": id, "running": pool.start, "finished": pool.run}[stage](COMPUTE)
    {"cancel": lambda: queue.cancel(world.chunks.find([A])), "close": queue.close, "unload": viewer.remove}[
        how
    ]()
    voxelecs.tick(0)
    pool.release_all()
    world.settle(30)
    assert (queue.delivered, queue.in_flight) == ([], 0)
    assert bool(queue.batches) == (stage in ("running", "finished"))


@pytest.mark.parametrize("how", ["cancel", "reload"])
def test_an_old_result_is_not_taken_for_a_new_request_and_the_rest_of_its_batch_arrives(manual_world, how):
    world = manual_world(Flat(4), light=False)
    viewer, _ = (world.add_viewer((x, 8, 8), 0, meshes=False) for x in (8, 1000))
    world.settle(30)
    queue, far = Copies(world), (62, 0, 0)
    queue.sizer.size = 2
    queue.ask(A, far)
    voxelecs.tick(0)
    old = world.pool.start(COMPUTE)
    assert sorted(*queue.batches) == [A, far]
    if how == "cancel":
        queue.cancel(world.chunks.find([A]))
    for x in (-1000, 8) if how == "reload" else ():
        viewer.position = (x, 8, 8)
        m.run_until(world, lambda x=x: (world.chunk_at(A) is None) == (x < 0) and not world.chunks.busy)
    world[8, 8, 4] = "dirt"
    queue.ask(A)
    voxelecs.tick(0)
    world.pool.release(old)
    voxelecs.tick(0)
    assert queue.coords == [far]
    world.settle(30)
    assert queue.coords == [far, A]
    assert queue.delivered[1][1][8, 8, 4] == m.DIRT


def test_a_row_that_raises_fails_alone_and_is_reported_once(wide_world):
    world = wide_world(0.0001, threads=1)
    queue, errors = Copies(world), m.record(world.on_error)
    queue.broken = {(2, 0, 0)}
    queue.request(world.chunks.select())
    with pytest.raises(ChunkError, match="broken"):
        world.settle(30)
    assert [(event.coord, type(event.error.__cause__)) for event in errors] == [((2, 0, 0), KeyError)]
    assert any((2, 0, 0) in batch and len(batch) > 1 for batch in queue.batches)
    assert sorted(queue.coords) == sorted(set(m.coords_in(world.chunks)) - queue.broken)
    assert (world.settled, m.phase(world, (2, 0, 0))) == (True, Phase.CLEAN)


@pytest.mark.parametrize(
    ("work", "text"),
    [
        (lambda items: [], "a result for each"),
        (lambda items: [OSError("returned")], "returned"),
        (lambda items: JobQueue.work(None, items), "must override work"),
    ],
)
def test_work_that_gives_no_proper_result_fails_its_row(shown_world, work, text):
    world, _, _ = shown_world(Flat(4))
    Copies(world, work=work).ask(A)
    with pytest.raises(ChunkError, match=text):
        world.settle(30)


def test_a_job_that_something_else_cancels_is_made_again(shown_world, pool):
    world, _, _ = shown_world(Flat(4))
    queue = Copies(world)
    queue.ask(A)
    voxelecs.tick(0)
    pool.pending(COMPUTE)[0].cancel()
    world.settle(30)
    assert queue.coords == [A]


@pytest.mark.parametrize("padding", [0, 1])
def test_a_job_waits_for_its_chunk_and_with_padding_for_the_neighbours(manual_world, padding):
    world = manual_world(Generator(m.hills, sky_top=0))
    queue = Copies(world, padding=padding)
    world.add_viewer((8, 8, 8), 0, meshes=False)
    voxelecs.tick(0)
    assert m.phase(world, A) is Phase.GENERATING
    queue.ask(A)
    world.settle(30)
    assert len(world.chunks) == (27 if padding else 1)
    ((_, voxels, _),) = queue.delivered
    assert np.array_equal(voxels, box(world, A, padding))


def test_padded_requests_at_the_edge_of_what_is_loaded_do_not_keep_the_world_from_settling(shown_world):
    world, _, _ = shown_world(Flat(4), (8, 8, 8), 20, light=False, pool=m.steady_pool(0.0001))
    queue = Copies(world, padding=1)
    for _ in range(2):  # the second time, for the neighbours that were loaded for the first
        queue.request(world.chunks.select())
        m.run_until(world, lambda: world.settled, 100)
    assert set(m.coords_in(world.chunks, world.chunks.select(having=ChunkFlag.SHOWN))) <= set(queue.coords)


def test_a_request_for_a_chunk_that_failed_to_load_waits_for_its_retry(manual_world, pool):
    world = manual_world(Flat(4))
    queue = Copies(world)
    world.add_viewer((8, 8, 8), 0, meshes=False)
    voxelecs.tick(0)
    queue.ask(A)
    pool.fail()
    voxelecs.tick(0)
    assert (world.settled, queue.coords) == (True, [])
    world.retry(A)
    world.settle(30)
    assert queue.coords == [A]


def test_submit_hands_its_result_or_exception_back_in_the_tick(manual_world, pool):
    world, results = manual_world(), []
    queue = Copies(world)
    for work in (lambda: [1, 2], lambda: 1 / 0, int):
        queue.submit(work, results.append)
    pool.pending()[2].cancel()
    pool.run_all()
    assert (results, world.settled) == ([], False)
    world.settle(30)
    assert [results[0], *map(type, results[1:])] == [[1, 2], ZeroDivisionError, CancelledError]


def test_run_now_replaces_the_queued_job(shown_world, pool):
    world, _, _ = shown_world(Flat(4))
    queue = Copies(world)
    queue.ask(A)
    voxelecs.tick(0)
    queue.run_now(world.chunks.find([A]))
    assert (queue.coords, pool.pending(), world.settled) == ([A], [], True)


def test_closing_in_commit_ends_the_deliveries(wide_world):
    world = wide_world(0.0001)
    queue = Copies(world, one_by_one=True)
    queue.commit = lambda results: (Copies.commit(queue, results), queue.close())
    queue.sizer.size = 8
    queue.request(world.chunks.select())
    world.settle(30)
    assert queue.coords == [A]


def test_with_no_threads_and_no_budget_a_tick_does_one_row(wide_world):
    with ThreadPoolManager(0) as pool:
        world = wide_world(pool=pool)
        queue, world.budget_ms = Copies(world), 0
        queue.request(world.chunks.select())
        for count in range(1, 20):
            voxelecs.tick(0)
            assert count // 2 <= sum(map(len, queue.batches)) <= count
        world.settle(30)
        assert sorted(queue.coords) == sorted(m.coords_in(world.chunks))


def test_only_work_runs_on_a_worker(wide_world):
    threads = {"snapshot": set(), "work": set(), "commit": set()}
    with ThreadPoolManager(2) as pool:
        world = wide_world(pool=pool)
        queue = Copies(world)
        for name, seen in threads.items():

            def noting(argument, seen=seen, method=getattr(queue, name)):  # noqa: B008
                seen.add(threading.current_thread())
                return method(argument)

            setattr(queue, name, noting)
        queue.request(world.chunks.select())
        world.settle(30)
    assert threads["snapshot"] == threads["commit"] == {threading.current_thread()}
    assert threads["work"] - threads["commit"]


def packed_voxels(world, coord):
    """A weak reference to the memory that holds a chunk's voxels now."""
    return weakref.ref(world.resource(RawVoxels).map.chunks[coord].words)


@pytest.mark.parametrize("ending", ["commit", "cancel"])
@pytest.mark.parametrize(
    "change", ["edit it", "edit a neighbour", "replace a neighbour", "unload a neighbour"]
)
def test_a_queued_job_reads_the_voxels_of_its_snapshot_which_are_freed_after_it(manual_world, change, ending):
    world = manual_world(Flat(4), light=False)
    viewer = world.add_viewer((8, 8, 8), 0, meshes=False)
    queue, changed = Copies(world, padding=1), A if change == "edit it" else B
    world.settle(30)
    queue.ask(A)
    world.settle(30)
    if change != "unload a neighbour":  # after one edit, the next could be made in place
        world[15:17, 8, 3] = "air"
        world.settle(30)
    expected, memory = box(world, A, 1), packed_voxels(world, changed)
    queue.ask(A)
    voxelecs.tick(0)
    (job,) = world.pool.pending(COMPUTE)
    if change == "unload a neighbour":
        viewer.position = (-35, 8, 8)
        voxelecs.tick(0)
        assert (world.peek(0, 0, 0), world.peek(16, 0, 0)) == (m.STONE, None)
    elif change == "replace a neighbour":
        world[16:32, 0:16, 0:16] = "brick"
    else:
        world[15 + changed[0], 8, 2] = "air"
    world.history.clear()
    voxelecs.tick(0)
    assert memory() is not None, "the job would read freed memory"
    if ending == "cancel":
        queue.cancel(world.chunks.find([A]))
    else:
        world.pool.run(job)
    del job
    world.settle(30)
    assert [np.array_equal(each[1], expected) for each in queue.delivered[1:]] == [True] * (
        ending == "commit"
    )
    assert memory() is None


def test_a_queued_mesh_job_keeps_the_voxels_that_it_reads_and_no_longer(shown_world, pool):
    world, _, _ = shown_world(Flat(4))
    memory = packed_voxels(world, B)
    world.mark_dirty(A)
    voxelecs.tick(0)
    world[16:32, 0:16, 0:16] = "brick"
    world.history.clear()
    if memory() is None:
        world.close()  # before the job can run
        pytest.fail("the job would read freed memory")
    world.settle(30)
    assert memory() is None


def test_a_snapshot_that_a_game_keeps_outlives_the_world(shown_world):
    world, _, _ = shown_world(Flat(4))
    expected, memory = box(world, B), packed_voxels(world, B)
    part = JobQueue(world).snapshot(world.chunks.find([A, B]))[1:]
    world[20, 8, 2] = "air"
    world.close()
    assert memory() is not None
    assert (len(part), part.coords.tolist()) == (1, [list(B)])
    assert np.array_equal(part[0], expected)


def test_a_queue_without_padding_does_not_wait_for_the_neighbours_that_another_needs(wide_world):
    world = wide_world(0.0001)
    padded = Copies(world, padding=1)
    world.changes.arrived.connect(lambda batch: padded.request(batch.rows))
    padded.request(world.chunks.select())
    world.settle(30)
    assert world.chunks.count_flag(ChunkFlag.BLOCKED)
    plain = Copies(world)
    plain.request(world.chunks.select())
    world.settle(30)
    assert sorted(plain.coords) == sorted(m.coords_in(world.chunks))


def test_a_failure_is_still_reported_if_the_commit_of_its_batch_raises(wide_world):
    world = wide_world(0.0001)
    queue = Copies(world)
    queue.request(world.chunks.select())
    world.settle(30)
    queue.broken, queue.commit = {B}, lambda results: 1 / 0
    queue.ask(A, B)
    with pytest.raises(ZeroDivisionError):
        world.settle(30)
    with pytest.raises(ChunkError, match="broken") as caught:
        world.settle(30)
    assert caught.value.coord == B
    assert not queue.busy


def test_a_cancelled_error_that_work_raises_is_a_failure_like_any_other(wide_world):
    def work(items):
        raise CancelledError

    world = wide_world()
    Copies(world, work=work).ask(A)
    with pytest.raises(ChunkError, match="CancelledError"):
        world.settle(30)


def test_with_no_budget_a_tick_ends_even_if_each_result_asks_for_another_job(wide_world):
    world = wide_world(pool=ThreadPoolManager(0))
    queue = Copies(world, commit=lambda results: queue.request(results.rows))
    queue.ask(A)
    voxelecs.tick(0)
    assert queue.batches
    assert queue.busy


def test_mistakes_with_a_queue_are_named(wide_world):
    world = wide_world()
    with pytest.raises(ValueError, match="max_batch"):
        Copies(world, max_batch=0)
    queue = Copies(world, work=lambda items: None)
    queue.ask(A)
    with pytest.raises(ChunkError, match="work must return"):
        world.settle(30)
    queue.close()
    with pytest.raises(voxelecs.UsageError, match="Copies is closed"):
        queue.ask(A)


def test_run_now_delivers_the_rest_later_if_a_commit_is_interrupted(wide_world):
    world = wide_world()
    queue, rows = Copies(world), world.chunks.select()[:4]
    _, broken, *rest = m.coords_in(world.chunks, rows)
    queue.broken = {broken}

    def interrupted(results):
        del queue.commit
        raise KeyboardInterrupt

    queue.commit = interrupted
    with pytest.raises(KeyboardInterrupt):
        queue.run_now(rows)
    with pytest.raises(ChunkError):
        world.settle(30)
    assert queue.coords == rest


def test_a_failed_job_is_reported_in_a_table_whose_places_are_a_games_own(manual_world):
    class Broken(JobQueue):
        phases = Phase.WAITING, Phase.GENERATING

        def select(self):
            return self.table.select(*self.phases)

        def work(self, items):
            raise KeyError("broken")

    world = manual_world()
    layer = voxelecs.Layer(world)
    layer.generation, layer.meshing = Broken(world, layer.table), JobQueue(world, layer.table)
    layer.add_rows([(1, 2, 3)], [object()])
    with pytest.raises(ChunkError) as raised:
        world.settle(30)
    assert (raised.value.coord, layer.table.count(Phase.FAILED)) == ((1, 2, 3), 1)
