"""No step grows with the table, a backlog, the boxes of `ready` or the viewers."""

import numpy as np
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import ChunkMesh, ChunkTable, Empty, Flat, Phase, Viewers
from voxelecs.meshing.lighting import sky_masks
from voxelecs.streaming import interest


@pytest.fixture
def server(manual_world):
    return lambda **options: manual_world(Empty(), light=False, **options)


def in_a_line(first, count):
    return np.arange(first, first + count)[:, None] * (1, 0, 0)


def test_a_growing_table_copies_one_column_in_a_step_and_keeps_its_values(server):
    table, copied = ChunkTable(server(), entities=False), []
    name = table.add_column(np.int64)
    table.add(in_a_line(0, 4000))
    table.column(name)[:] = np.arange(4000)
    for first in range(4000, 20_000, 50):
        before = dict(vars(table.columns))
        table.add(in_a_line(first, 50))
        table.column(name)[first:] = np.arange(first, first + 50)
        copied.append(sum(before[key] is not column for key, column in vars(table.columns).items()))
    assert max(copied) == 1
    assert table.column(name).tolist() == table.coords[:, 0].tolist() == list(range(20_000))
    table.close()


def test_no_step_ranks_a_long_backlog_in_full_and_near_chunks_still_go_first(server, monkeypatch):
    world, ranked, meshed, rank = server(), [], [], interest.first_in_order
    viewer = world.add_viewer((40, 8, 8), 200)
    world.settle(60)
    viewer.position = (8, 8, 8)
    world.settle(60)
    monkeypatch.setattr(interest, "first_in_order", lambda *args: (ranked.append(len(args[0])), rank(*args)))
    world.changes.shown.connect(lambda batch: meshed.extend(np.linalg.norm(batch.coords, axis=1)))
    world.chunks.mark_dirty(world.chunks.select())
    world.settle(60)
    assert len(meshed) >= len(world.chunks.select(having=voxelecs.ChunkFlag.SHOWN)) > 2 * 4096
    assert max(ranked) <= 4096
    assert np.mean(meshed[:1000]) < 0.7 * np.mean(meshed)


def test_an_edit_does_not_wait_for_the_remeshing_that_a_redefined_block_causes(manual_world):
    world = manual_world(Flat(), light=False, budget_ms=0)
    world.blocks.placeholder("later")
    world.add_viewer((8, 8, 8), 64)
    world.settle(30)
    redefined = m.record(world.changes.redefined)
    world.blocks.add("later", color="red")
    m.run_until(world, lambda: redefined and world.chunks.count(Phase.DIRTY, Phase.MESHING) > 400)
    world[40, 8, 8] = "brick"
    m.run_until(world, lambda: m.component(world, (2, 0, 0), ChunkMesh).current is not None)
    assert world.chunks.count(Phase.DIRTY) > 300


def test_an_edit_is_compared_only_with_the_lit_chunks_of_its_own_columns(manual_world, monkeypatch):
    world, compared, find = manual_world(Flat()), [], sky_masks.find_relit
    world.add_viewer((8, 8, 8), 64)
    world.settle(30)
    monkeypatch.setattr(
        sky_masks, "find_relit", lambda *args: (compared.extend(args[7].tolist()), find(*args))
    )
    world[-24, 8, 8] = "brick"
    world.settle(30)
    assert {(x, y) for x, y, _ in compared} == {(x, y) for x in (-3, -2, -1) for y in (-1, 0, 1)}


def test_a_wide_view_is_sorted_in_parts_and_comes_out_nearest_first(server, monkeypatch):
    world, placed, place = server(budget_ms=0), [], interest.place_in_shells
    monkeypatch.setattr(
        interest, "place_in_shells", lambda *args: (placed.append(len(args[0])), place(*args))
    )
    world.add_viewer((8, 8, 8), 512, meshes=False)
    viewers, in_a_tick = world.resource(Viewers), []
    while not viewers.loading:
        voxelecs.tick(0)
        in_a_tick.append(sum(placed))
        placed.clear()
    backlog = next(iter(viewers.loading)).backlog
    assert len(np.unique(backlog[:, :3] @ (1, 100, 10_000))) == len(backlog) > 100_000
    assert (np.diff(backlog[:, 3]) >= 0).all()
    assert max(in_a_tick) <= 2**15


def test_a_ticks_work_does_not_grow_with_the_boxes_that_wait_or_are_let_go(server):
    waiting, dropping = [], []
    for count in (100, 400):
        with server(budget_ms=0) as world:
            futures = [world.ready((64 * x, 0, 0), (64 * x + 1, 1, 1), meshes=False) for x in range(count)]
            waiting.append(max(m.lines_run(lambda: voxelecs.tick(0)) for _ in range(20)))
            world.settle(30)
            assert all(future.done() for future in futures)
            futures.clear()
            dropping.append(max(m.lines_run(lambda: voxelecs.tick(0)) for _ in range(20)))
            world.settle(30)
            assert len(world.chunks) == 8
    assert waiting[1] < 1.1 * waiting[0]
    assert dropping[1] < 1.1 * dropping[0]


def test_asking_for_a_box_costs_the_same_however_many_there_are(server):
    world = server()
    futures = [world.ready((0, 0, 0), (1, 1, 1))]
    first = m.lines_run(lambda: futures.append(world.ready((0, 0, 0), (1, 1, 1))))
    futures += [world.ready((0, 0, 0), (1, 1, 1)) for _ in range(50)]
    assert m.lines_run(lambda: world.ready((0, 0, 0), (1, 1, 1))) == first


@pytest.mark.parametrize("far_distance", [0, 200])
def test_viewers_without_meshes_cost_culling_and_far_tiles_nothing(manual_world, far_distance):
    costs = []
    for count in (2, 100):
        with manual_world(Flat(), light=False, far_distance=far_distance) as world:
            world.add_viewer((0, 0, 8), 0, vertical_distance=200)
            for x in range(count):
                world.add_viewer((16 * x, 0, 8), 0, meshes=False)
            world.settle(30)
            costs.append(m.lines_run(lambda: [voxelecs.tick(0) for _ in range(30)]))
    assert costs[1] < 1.02 * costs[0]
