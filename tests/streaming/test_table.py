"""`world.chunks`, against plain numpy and against the components."""

import esper
import numpy as np
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import (
    ChunkCoord,
    ChunkFlag,
    ChunkMesh,
    ChunkState,
    ChunkTable,
    ChunkVersion,
    ChunkVoxels,
    Flat,
    Generator,
    Phase,
)

A, B = (0, 0, 0), (1, 0, 0)
FLAGS = [value for name, value in vars(ChunkFlag).items() if name.isupper()]
COLUMNS = "coords entities phases levels flags voxel_versions data_versions mesh_versions meshes handles"


def wander(world, seed, ticks=60):
    """Yields after each tick of a walk with edits and late jobs, so that rows come, go and move."""
    rng, viewer, pool = np.random.default_rng(seed), world.add_viewer((0, 0, 0), 20), world.pool
    for count in range(ticks):
        if count % 8 == 7:
            viewer.position = np.add(viewer.position, rng.integers(-60, 60, 3)) * (1, 1, 0)
        world[tuple(np.add(viewer.position, rng.integers(-9, 9, 3)).astype(int))] = "brick"
        for job in pool.pending():
            if rng.random() < 0.7:
                pool.run(job)
        voxelecs.tick(0)
        yield rng


@pytest.fixture
def busy_world(manual_world):
    return manual_world(Flat(4), pool=m.steady_pool(0.001), light=False)


@pytest.mark.parametrize("name", COLUMNS.split())
def test_a_column_has_an_item_for_each_chunk_and_is_read_only(shown_world, name):
    world, _, _ = shown_world(Flat(4))
    column = getattr(world.chunks, name)
    assert len(column) == len(world.chunks) == len(m.chunk_entities(world))
    with pytest.raises(ValueError, match="read-only"):
        column[0] = column[1]


@pytest.mark.parametrize("seed", range(2))
def test_the_columns_and_the_components_agree_while_chunks_come_and_go(busy_world, seed):
    chunks, unloaded = busy_world.chunks, m.record(busy_world.on_unloaded)
    for _ in wander(busy_world, seed, 40):
        kinds = ChunkCoord, ChunkState, ChunkVersion, ChunkMesh, ChunkVoxels
        components = {
            entity: (coord, state.phase, *vars_of(version), mesh.current, not voxels.palette)
            for entity, (coord, state, version, mesh, voxels) in esper.get_components(*kinds)
        }
        columns = chunks.phases, chunks.voxel_versions, chunks.data_versions, chunks.mesh_versions
        values = [column.tolist() for column in (*columns, chunks.meshes, chunks.handles == -1)]
        rows = zip(m.coords_in(chunks), *values, strict=True)
        assert components == dict(zip(chunks.entities.tolist(), rows, strict=True))
        m.assert_nothing_leaked(busy_world)
    assert len(unloaded) > 50


def vars_of(version):
    return version.voxels, version.data, version.mesh


@pytest.mark.parametrize("seed", range(2))
def test_selecting_counting_and_finding_equal_plain_numpy(busy_world, seed):
    chunks, sizes = busy_world.chunks, set()
    for rng in wander(busy_world, seed):
        for _ in range(10):
            phases = [phase for phase in Phase if rng.random() < 0.3]
            having, lacking = (sum(flag for flag in FLAGS if rng.random() < 0.15) for _ in range(2))
            lacking &= ~having
            in_phase = np.isin(chunks.phases, phases or list(Phase))
            matches = in_phase & (chunks.flags & having == having) & (chunks.flags & lacking == 0)
            selected = chunks.select(*phases, having=having, lacking=lacking)
            assert selected.tolist() == np.flatnonzero(matches).tolist()
            assert chunks.count(*phases) == in_phase.sum()
            some = rng.integers(0, len(chunks), 30)
            kept = chunks.filter(some, *phases, having=having, lacking=lacking)
            assert kept.tolist() == some[matches[some]].tolist()
            sizes.add(len(selected))
        for flag in FLAGS:
            assert chunks.count_flag(flag) == np.count_nonzero(chunks.flags & flag)
        rows = {coord: row for row, coord in enumerate(m.coords_in(chunks))}
        asked = chunks.coords_of(some) + rng.integers(-3, 4, (len(some), 3))
        assert chunks.find(asked).tolist() == [rows.get(tuple(coord), -1) for coord in asked.tolist()]
        assert [chunks.row_of(coord) for coord in asked] == [rows.get(tuple(c)) for c in asked.tolist()]
    assert len(sizes) > 30


def test_a_phase_that_is_named_twice_counts_once(shown_world):
    chunks = shown_world(Flat(4))[0].chunks
    assert chunks.count(Phase.CLEAN, Phase.CLEAN) == len(chunks.select(Phase.CLEAN, Phase.CLEAN))


@pytest.mark.parametrize("count", [1, 2])
def test_nearest_sorts_by_the_distance_to_the_nearest_viewer_after_moves(busy_world, count):
    rng, chunks = np.random.default_rng(count), busy_world.chunks
    viewers = [busy_world.add_viewer((8 + 1600 * index, 8, 8), 30) for index in range(count)]
    for _ in range(5):
        for viewer in viewers:
            viewer.position = np.add(viewer.position, 16 * rng.integers(-2, 3, 3))
        busy_world.settle(30)
        eyes = np.array([viewer.position for viewer in viewers])
        distances = np.linalg.norm(16 * chunks.coords[:, None] + 8 - eyes, axis=2).min(axis=1)
        rows = rng.permutation(len(chunks))
        assert sorted(chunks.nearest(rows)) == sorted(rows)
        for most in (None, 0, 1, 20, 10**6):
            assert np.allclose(distances[chunks.nearest(rows, most)], np.sort(distances)[:most])


def test_nearest_puts_urgent_rows_first(shown_world):
    chunks = shown_world(Flat(4), (8, 8, 8), 30)[0].chunks
    last = chunks.nearest(chunks.select(having=ChunkFlag.SHOWN))[-1]
    chunks.mark_dirty([last], urgent=True)
    assert m.coords_in(chunks, chunks.nearest(chunks.select(), 2)) == [*m.coords_in(chunks, [last]), A]


def test_a_games_columns_follow_their_rows_and_start_empty(busy_world):
    chunks = busy_world.chunks
    names = [chunks.add_column(dtype) for dtype in ((np.int64, 3), object, np.bool_)]
    marked = set()
    for _ in wander(busy_world, 0):
        numbers, objects, odd = map(chunks.column, names)
        old = np.isin(chunks.entities, list(marked))
        assert np.array_equal(numbers, chunks.coords * old[:, None])
        assert objects.tolist() == np.where(old, chunks.entities, None).tolist()
        assert chunks.where(names[2]).tolist() == np.flatnonzero(old & (chunks.entities % 2 == 1)).tolist()
        numbers[:], objects[:], odd[:] = chunks.coords, chunks.entities, chunks.entities % 2
        marked.update(chunks.entities.tolist())
    assert len(marked) > 2 * len(chunks)


def test_only_a_games_column_can_be_removed(shown_world):
    world, scene, viewer = shown_world(Flat(4))
    world.chunks.remove_column(world.chunks.add_column(np.int8))
    with pytest.raises(ValueError, match="built in"):
        world.chunks.remove_column("phases")
    viewer.remove()
    world.settle(30)
    m.assert_empty(world, scene)


def test_a_games_own_table_equals_a_dictionary_under_random_adding_and_removing(manual_world):
    world, rng, twin = manual_world(), np.random.default_rng(0), {}
    table = ChunkTable(world, entities=False)
    born = table.add_column(np.int64)
    for step in range(1, 100):
        coords = rng.integers(-4, 4, (rng.integers(0, 60), 3))
        rows = table.add(coords)
        table.column(born)[rows] = step
        twin = dict.fromkeys(map(tuple, coords.tolist()), step) | twin
        rows = rng.permutation(len(table))[: rng.integers(0, 50)]
        for coord in m.coords_in(table, rows):
            del twin[coord]
        table.remove(rows)
        assert dict(zip(m.coords_in(table), table.column(born).tolist(), strict=True)) == twin
        assert table.find(table.coords).tolist() == list(range(len(twin)))
        assert table.count(Phase.WAITING) == len(twin)
    assert not list(esper.get_entities())


@pytest.mark.parametrize("method", ["filter", "nearest", "coords_of", "places", "mark_dirty", "move_to"])
def test_bad_rows_raise_and_change_nothing(shown_world, method):
    world, _, _ = shown_world(Flat(4))
    chunks, rest = world.chunks, [Phase.DIRTY] * (method == "move_to")
    for rows in ([0, len(chunks)], [0, -1], np.array([0, 2**40]), [[0, 1]], chunks.find([A, (99, 0, 0)])):
        with pytest.raises(IndexError, match="rows"):
            getattr(chunks, method)(rows, *rest)
    for rows in ([0.5], chunks.phases == Phase.CLEAN, None, "0"):
        with pytest.raises(TypeError, match="rows"):
            getattr(chunks, method)(rows, *rest)
    assert world.settled


def test_rows_may_be_any_kind_of_integers(shown_world):
    chunks = shown_world(Flat(4))[0].chunks
    for rows in ([0, 2], range(0, 3, 2), np.array([0, 2], np.uint8), np.arange(4)[::2]):
        assert np.array_equal(chunks.coords_of(rows), chunks.coords[[0, 2]])
    assert chunks.coords_of([]).shape == (0, 3)


def test_a_bad_phase_or_coordinate_is_named(shown_world):
    chunks = shown_world(Flat(4))[0].chunks
    for name, call in [
        ("phase", lambda: chunks.select(ChunkFlag.LOADED)),
        ("phase", lambda: chunks.count("CLEAN")),
        ("phase", lambda: chunks.move_to([0], 3)),
        ("coords", lambda: chunks.find([(0, 0)])),
        ("coords", lambda: chunks.find([(0.5, 0, 0)])),
        ("coord", lambda: chunks.row_of(0)),
    ]:
        with pytest.raises((TypeError, ValueError), match=name):
            call()


def test_one_illegal_step_moves_no_row(shown_world):
    world, _, _ = shown_world(Flat(4))
    rows = world.chunks.find([A, B])
    world.chunks.move_to(rows[:1], Phase.DIRTY)
    with pytest.raises(ValueError, match="CLEAN to MESHING"):
        world.chunks.move_to(rows, Phase.MESHING)
    assert (m.phase(world, A), m.phase(world, B)) == (Phase.DIRTY, Phase.CLEAN)


def test_chunks_loaded_only_for_their_shade_are_in_no_column_signal_or_count(manual_world):
    world, arrivals = manual_world(Generator(m.hills, sky_top=80)), []
    signals = world.on_generated, world.on_unloaded
    (generated, unloaded), batches = map(m.record, signals), m.record(world.changes.arrived)
    viewer = world.add_viewer((8, 8, 8), 0)
    m.run_until(world, lambda: arrivals.append(world.stats.chunks_generated) or world.settled)
    assert world.peek(8, 8, 70) == m.STONE, "the roof was not loaded"
    coords, info = sorted(m.coords_in(world.chunks)), world.debug_info()
    assert coords == m.chunks_of((-16,) * 3, (32,) * 3, 16) == sorted(event.coord for event in generated)
    assert sum(arrivals) == sum(len(batch.rows) for batch in batches) == len(coords)
    assert info["chunks"] == info["phases"]["CLEAN"] == len(list(esper.get_entities())) == len(coords)
    viewer.remove()
    world.settle(30)
    assert sorted(event.coord for event in unloaded) == coords
    assert world.peek(8, 8, 70) is None


def test_asking_for_an_entity_from_another_esper_context_makes_none_there(shown_world):
    world, _, _ = shown_world()
    entity = world.chunks.entity(0)
    esper.switch_world("menu")
    assert world.chunks.entity(0) == entity
    assert not esper.get_component(voxelecs.ChunkCoord)


def test_a_column_of_strings_is_empty_for_a_chunk_that_takes_a_used_row(shown_world):
    world, _, viewer = shown_world()
    names = world.chunks.add_column("U8")
    world.chunks.column(names)[:] = "seen"
    viewer.position = (1000, 8, 8)
    world.settle(30)
    assert set(world.chunks.column(names)) == {""}


def test_mistakes_with_rows_flags_and_columns_are_named(shown_world):
    chunks = shown_world()[0].chunks
    with pytest.raises(IndexError, match="absent chunk"):
        chunks.mark_dirty(chunks.find([(99, 0, 0)]))
    for flags in ("SHOWN", Phase.CLEAN):
        with pytest.raises(TypeError, match="having must be bits"):
            chunks.select(having=flags)
    with pytest.raises(TypeError, match="column of bools"):
        chunks.where(chunks.add_column(np.float32))


@pytest.mark.parametrize("by_flag", [True, False])
def test_a_chunk_that_is_uploaded_again_gets_one_new_node(shown_world, by_flag):
    world, scene, _ = shown_world(Flat(4))
    old, rows = scene.node(A), world.chunks.find([A])
    if by_flag:
        world.chunks.update(rows, on=ChunkFlag.TO_UPLOAD)
    else:
        world.chunks.request_upload(rows)
    world.settle(30)
    assert scene.node(A) is not old
    assert (scene.node(A).mesh, len(scene.built)) == (old.mesh, 2)


def test_asking_again_for_a_half_uploaded_edit_leaks_no_node(shown_world):
    world, scene, _ = shown_world(Flat(4))
    world.max_uploads_per_tick = 1
    world[15, 8, 3] = "air"
    m.run_until(world, lambda: len(scene.built) == 3)
    world.chunks.request_upload(world.chunks.find([A, B]))
    world.settle(30)
    assert scene.built == {scene.node(A), scene.node(B)}


@pytest.mark.parametrize("name", ["coords", "phases", "flags"])
def test_a_column_that_the_table_counts_or_indexes_cannot_be_written(shown_world, name):
    world, _, _ = shown_world(Flat(4))
    with pytest.raises(ValueError, match="read-only"):
        world.chunks.column(name)[0] = 0
