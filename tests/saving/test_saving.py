import concurrent.futures
import gc
import threading
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.editing import PlainWorld, layers, reordered_blocks, unload
from voxelecs import (
    Blocks,
    Empty,
    Flat,
    Generator,
    Model,
    PoolCategory,
    StorageError,
    ThreadPoolManager,
    VoxelWorld,
    tick,
)
from voxelecs.testing import ManualPool
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.saving import bodies, store
from voxelecs.voxels.saving.store import Store


class Clock:
    def __init__(self, world):
        saver = world.resource(Editor).saver
        self.now, saver.clock = saver.clock(), lambda: self.now


@pytest.fixture
def slow_disk(monkeypatch):
    """Writes on workers wait at `open` once they have set `reached`."""
    write = Store.write

    def gated(self, snapshots):
        if threading.current_thread() is not threading.main_thread():
            gated.reached.set()
            assert gated.open.wait(60)
        write(self, snapshots)

    gated.reached, gated.open = threading.Event(), threading.Event()
    monkeypatch.setattr(Store, "write", gated)
    yield gated
    gated.open.set()


def test_a_save_remembers_everything_about_its_world(path):
    options = {"seed": -(2**70), "chunk_size": 32, "bounds": ((-50, -50, -50), (99, 99, 99))}
    with VoxelWorld(Flat(3, "sand"), path=path, **options) as world:
        world.notes.update({"player'); DROP TABLE notes; --": {"at": [1.5, 2, 3]}, "gone": 1})
        world.save().result()
        del world.notes["gone"]
    with VoxelWorld(path=path) as world:
        assert {name: getattr(world, name) for name in options} == options
        assert world[0, 0, 2:4].tolist() == [world.blocks["sand"], 0]
        assert dict(world.notes) == {"player'); DROP TABLE notes; --": {"at": [1.5, 2, 3]}}
    assert [file.name for file in path.parent.iterdir()] == [path.name]


@pytest.mark.parametrize("size", [16, 32, 64])
def test_edits_outlast_many_sessions_with_changing_ids(make_world, path, size):
    plain, rng = PlainWorld((-20, -21, -19)), np.random.default_rng(size)
    for session in range(6):
        blocks = reordered_blocks() if session % 2 else Blocks.default()
        with make_world(layers(blocks), blocks=blocks, path=path, chunk_size=size, light=False) as world:
            if session % 3 == 2:
                world.ready(plain.lo, plain.hi, meshes=False).result()
                plain.check(world)
            for _ in range(8):
                plain.edit(world, rng)
                if rng.random() < 0.3:
                    world.save()


def test_ids_change_meaning_and_every_voxel_keeps_its_name(make_world, path):
    def world_with(*names):
        blocks = Blocks()
        for name in names:
            blocks.add(name, color=(0, 1, 0))
        return make_world(Empty(), blocks=blocks, path=path)

    def names(world):
        return [world.blocks.name(block) for x in (0, 100) for block in world[x : x + 3, 0, 0]]

    odd = "ore'\0\ud800"
    with world_with("stone", "dirt", odd) as world:
        world[0, 0, 0]
        world[0:3, 0, 0] = world[100:103, 0, 0] = ["stone", "dirt", odd]
    with world_with("dirt") as world:
        assert world.blocks.is_placeholder(odd)
        world[5, 0, 0] = "dirt"
        assert world.blocks.name(world[2, 0, 0]) == odd
        assert world.blocks.add("stone") == world[0, 0, 0]
    with world_with(odd, "new", "dirt", "stone") as world:
        assert names(world) == ["stone", "dirt", odd] * 2
        assert not world.blocks.is_placeholder(odd)


def test_pasted_colours_come_back_without_the_game(make_world, path):
    with make_world(path=path) as world:
        world.paste(Model([(0, 0, 0)], (255, 0, 0), glow=7), (0, 0, 0))
    world = make_world(path=path)
    assert world.blocks.definition(world[0, 0, 0]).light == (7, 0, 0)


def test_a_saved_chunk_is_loaded_by_file_jobs_and_not_generated(make_world, path, monkeypatch):
    generated, events = [], []
    generator = Generator(lambda out, region: generated.append((region.x, region.y, region.z)), name="air")
    with make_world(generator, path=path) as world:
        world[0, 0, 0]
        world[1, 1, 1] = "dirt"
    pool = ManualPool(strict=True)
    world = make_world(generator, path=path, pool=pool, light=False)
    world.on_generated.connect(events.append)
    world.add_viewer((8, 8, 8), 16, meshes=False)
    generated.clear()
    while not world.settled:
        with monkeypatch.context() as patch:
            patch.setattr(Store, "load", None)
            patch.setattr(Store, "coords_in", None)
            tick(0)
        pool.run_all()
    assert world.peek(1, 1, 1) == world.blocks["dirt"]
    assert (16, 0, 0) in generated
    assert (0, 0, 0) not in generated
    assert [tuple(event.coord) for event in events if event.edited] == [(0, 0, 0)]


def test_autosave_comes_every_few_seconds_and_soon_after_unloading(make_world, path):
    pool = ManualPool()
    world = make_world(path=path, pool=pool, light=False)
    clock, viewer = Clock(world), world.add_viewer((0, 0, 0), 16, meshes=False)
    world.settle()

    def saved_after(seconds):
        clock.now += seconds
        tick(0)
        assert world.saves.unsaved, "the tick itself must not write"
        pool.run_all(PoolCategory.FILE_IO)
        return not world.saves.unsaved

    world[0, 0, 0] = "dirt"
    assert [saved_after(2), saved_after(1.1)] == [False, True]
    world.saves.interval = None
    world[0, 0, 0] = "sand"
    assert not saved_after(1000)
    viewer.remove()
    world.settle()
    pool.run_all(PoolCategory.FILE_IO)
    assert not world.saves.unsaved


def test_a_save_ends_with_no_tick_and_holds_the_chunk_as_it_was(make_world, path, slow_disk):
    world = make_world(path=path)
    world[0, 0, 0], world[0, 0, 0] = world[0, 0, 0], "dirt"
    saved = world.save()
    assert slow_disk.reached.wait(60)
    world[0, 0, 0] = world[1, 0, 0] = "dirt"
    tick(0)
    assert not saved.done()
    slow_disk.open.set()
    assert concurrent.futures.wait([saved], 60).done
    world.close(save=False)
    assert make_world(path=path)[0:2, 0, 0].tolist() == [2, 0]


@pytest.mark.parametrize("closed", [False, True])
def test_a_pool_with_no_workers_still_saves(make_world, path, closed):
    pool = ThreadPoolManager(0)
    world = make_world(path=path, pool=pool)
    world[0, 0, 0] = "dirt"
    if closed:
        pool.close()
    world.save().result(60)
    assert not world.saves.unsaved


def test_nothing_is_lost_at_exit_with_slow_storage(make_world, path, slow_disk):
    world = make_world(path=path, light=False)
    viewer = world.add_viewer((0, 0, 0), 40, meshes=False)
    world.settle()
    places = [(16 * x - 32, 16 * y - 32, 16 * z - 1) for x, y, z in np.ndindex(5, 5, 2)]
    for place in places:
        world[place] = "brick"
        if place == places[20]:
            world.save()
    assert slow_disk.reached.wait(60)
    viewer.position = (5000, 0, 0)
    tick(0)
    threading.Thread(target=slow_disk.open.set).start()
    world.close()
    world = make_world(path=path)
    assert [world.blocks.name(world[place]) for place in places] == ["brick"] * 50


@pytest.mark.parametrize("with_path", [True, False])
def test_unloading_cannot_overtake_the_save(make_world, path, slow_disk, with_path):
    world = make_world(path=path if with_path else None, light=False, pool=ThreadPoolManager(2))
    clock, viewer = Clock(world), world.add_viewer((0, 0, 0), 16, meshes=False)
    world.settle()
    for block in ("brick", "glass"):
        world[1, 1, 1] = block
        viewer.position = (5000, 0, 0)
        world.settle()
        clock.now += 1
        tick(0)
        assert slow_disk.reached.wait(60)
        assert world.peek(1, 1, 1) is None
        viewer.position = (0, 0, 0)
        world.settle()
        assert world.peek(1, 1, 1) == world.blocks[block]
    slow_disk.open.set()
    world.saves.backup(path.with_name("copy.db")).result()
    world.close()
    world.pool.close()
    assert make_world(path=path if with_path else path.with_name("copy.db"))[1, 1, 1] == world.blocks["glass"]


def test_a_full_disk_keeps_the_edits_tells_the_game_and_is_tried_again(make_world, path):
    world, errors = make_world(Empty(), path=path, pool=ManualPool()), []
    clock, connection = Clock(world), world.resource(Editor).voxels.edit_cache._store._database.connection
    world.on_error.connect(errors.append)
    connection.execute("PRAGMA max_page_count = 1")  # which stands for its present size
    before = path.read_bytes()
    for seed in range(3):
        world[0:32, 0:32, 0:32] = noise = np.random.default_rng(seed).integers(20, size=(32, 32, 32))
        with pytest.raises(StorageError, match="disk is full"):
            world.save().result()
        np.testing.assert_array_equal(world[0:32, 0:32, 0:32], noise)
    with pytest.raises(StorageError, match="still open"):
        world.close()
    tick(0)
    assert "disk is full" in str(errors[0].error)
    assert path.read_bytes() == before
    connection.execute("PRAGMA max_page_count = 100000")
    clock.now += 3
    tick(0)
    world.pool.run_all()
    assert not world.saves.unsaved
    world.close(save=False)
    np.testing.assert_array_equal(make_world(Empty(), path=path)[0:32, 0:32, 0:32], noise)


def test_ctrl_c_just_after_a_commit_does_not_spoil_later_saves(make_world, path, monkeypatch):
    world, write = make_world(path=path, pool=ManualPool()), Store.write

    def interrupted(self, snapshots):
        write(self, snapshots)
        raise KeyboardInterrupt

    world[0, 0, 0] = "dirt"
    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", interrupted)
        with pytest.raises(KeyboardInterrupt):
            world.save().result()
    world[1, 0, 0] = "dirt"
    world.close()
    assert make_world(path=path)[0:2, 0, 0].tolist() == [2, 2]


def test_what_outgrows_one_row_is_spread_over_several(make_world, path, sql, monkeypatch):
    monkeypatch.setattr(bodies, "FULL_BODY", 1000)
    monkeypatch.setattr(bodies, "BODY_LIMIT", 4000)
    monkeypatch.setattr(bodies, "_MAX_POINTS", 100)
    with make_world(Empty(), path=path) as world:
        world[0, 0, 0]
        for x in range(32):
            world.data[x, 0, 0] = str(x) * 300
        world.set_many([(17, 1, 1)] * 1000, np.arange(1000) % 7)
    assert sql("SELECT min(count) FROM catalog")[0][0] > 3
    world = make_world(Empty(), path=path)
    assert world.data.within((0, 0, 0), (32, 1, 1)) == {(x, 0, 0): str(x) * 300 for x in range(32)}
    assert world[17, 1, 1] == 999 % 7


def test_with_no_path_memory_does_not_grow_with_edits(make_world):
    world = make_world(Empty(), light=False, pool=ThreadPoolManager(0), chunk_size=32)
    world.history.limit = 200_000
    clock, viewer = Clock(world), world.add_viewer((0, 0, 0), 1, meshes=False)
    noise, used = np.random.default_rng(0).integers(16, size=(32, 32, 32)), []
    try:
        for step in range(90):
            viewer.position = (200 * step + 16, 16, 16)
            world.settle()
            world[200 * step : 200 * step + 32, 0:32, 0:32] = noise
            world[-1000:-968, 0:32, 0:32] = noise  # never loaded
            clock.now += 4
            if step == 20:
                tracemalloc.start()
            if step in (40, 89):
                gc.collect()
                used.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert used[1] - used[0] < 49 * 4000  # each step's edits are 80,000 bytes or more
    for x in (0, 200 * 45, -1000):
        np.testing.assert_array_equal(world[x : x + 32, 0:32, 0:32], noise)


def test_a_program_that_never_ticks_spills_too(make_world):
    world = make_world(Empty(), pool=ManualPool())
    world.history.limit = 0
    for x in range(2000):
        world[16 * x, 0, 0] = "dirt"
        world.pool.run_all()
    assert world.debug_info()["unsaved_chunks"] < 1100
    assert world[0, 0, 0] == world[16 * 1999, 0, 0] == world.blocks["dirt"]


def test_a_backup_is_the_world_as_it_was_when_asked_for(make_world, path):
    world, copy = make_world(path=path, pool=ManualPool()), path.with_name("copy.db")
    copy.write_text("an older backup")
    copy.with_name("copy.db-journal").write_text("left by a crash")
    world[0:40, 0, 0] = "dirt"
    done = world.saves.backup(copy)
    world[0:40, 0, 0] = "sand"
    done.result()
    assert not copy.with_name("copy.db-journal").exists()
    restored = make_world(path=copy)
    assert (restored[0:40, 0, 0] == restored.blocks["dirt"]).all()
    for target, cause in (
        (path, "open"),
        (copy, "open"),
        (path.parent / "no" / "b.db", "No such|cannot find|not found"),
    ):
        with pytest.raises(StorageError, match=cause):
            world.saves.backup(target).result()
    assert not list(path.parent.glob(".voxelecs-*"))


def test_closing_finishes_a_backup_and_fails_an_abandoned_save(make_world, path):
    first, second = make_world(pool=ManualPool()), make_world(pool=ManualPool())
    first[0, 0, 0] = second[0, 0, 0] = "dirt"
    backup, saved = first.saves.backup(path), second.save()
    first.close()
    second.close(save=False)
    assert backup.done()
    assert isinstance(saved.exception(), StorageError)
    assert make_world(path=path)[0, 0, 0] == 2


def test_a_capture_gives_a_chunk_as_it_was_or_later(make_world, path):
    with make_world(path=path) as world:
        world[0, 0, 0] = world[900, 0, 0] = "dirt"
    world = make_world(path=path, light=False)
    voxels, sand = world.resource(Editor).voxels, world.blocks["sand"]
    voxels.edit_cache.learn_index(voxels.edit_cache.read_index(), 100)
    assert voxels.edit_cache.index.between((-(2**26),) * 3, (55, 2**26, 2**26)) == [(0, 0, 0)]
    assert voxels.edit_cache.index.between((56, 0, 0), (56, 0, 0)) == [(56, 0, 0)]
    world[1, 0, 0] = "sand"
    capture = voxels.capture((0, 0, 0))
    assert capture.needs_disk
    assert capture().dense(16)[:3, 0, 0].tolist() == [2, sand, 0]
    assert world.peek(0, 0, 0) is None
    world[1, 0, 0] = world[2, 0, 0] = "stone"
    unload(world, (0, 0, 0), (8, 8, 8))
    world.save().result()
    assert capture().dense(16)[:3, 0, 0].tolist() == [2, 1, 1]


def test_chunks_load_while_a_large_backup_is_copied(make_world, path, monkeypatch):
    noise = np.random.default_rng(0).integers(40, size=(128, 128, 128))
    with make_world(path=path) as world:
        world[0:128, 0:128, 0:128] = noise
    world, between, loaded = make_world(path=path), threading.Event(), threading.Event()
    monkeypatch.setattr(store, "time", SimpleNamespace(sleep=lambda _: (between.set(), loaded.wait(60))))
    done = world.saves.backup(path.with_name("copy.db"))
    assert between.wait(60)
    world[0, 0, 0] = world[0, 0, 0] + 1
    saved = world.save()
    assert not done.done()
    loaded.set()
    assert not concurrent.futures.wait([done, saved], 60).not_done
    np.testing.assert_array_equal(make_world(path=path.with_name("copy.db"))[0:128, 0:128, 0:128], noise)
