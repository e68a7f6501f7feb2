"""Memory and the file follow what was edited, and not how often or how fast."""

import numpy as np
import pytest

from tests.support.editing import PlainWorld, layers
from voxelecs import Blocks, Flat, Phase, RawVoxels, StorageError, tick
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.testing import ManualPool
from voxelecs.voxels import replay, saver, voxel_map
from voxelecs.voxels.edits.apply import Traits
from voxelecs.voxels.edits.merging import merged
from voxelecs.voxels.edits.writes import BoxWrite, DataWrite, PointWrite
from voxelecs.voxels.saving import rows
from voxelecs.voxels.saving.report import examine
from voxelecs.voxels.saving.store import Store, Stored


def random_write(rng):
    lo = rng.integers(-16, -13, 3)
    shape = rng.integers(1, 3, 3)
    match rng.integers(4):
        case 0:
            return DataWrite(tuple(lo.tolist()), [None, "1", "2"][rng.integers(3)])
        case 1:
            return PointWrite(rng.integers(-16, [-14, -14, -14 + 9 * rng.integers(2)], (6, 3)), ids(rng, 6))
    mask = rng.random(shape) < 0.6 if rng.integers(2) else None
    values = ids(rng, shape) if rng.integers(2) else int(rng.integers(3))
    return BoxWrite(tuple(lo.tolist()), tuple((lo + shape).tolist()), values, mask)


def ids(rng, shape):
    return rng.integers(4, size=shape, dtype=np.uint16)


def test_merged_writes_do_to_any_chunk_what_the_writes_do():
    rng, blocks = np.random.default_rng(0), Blocks()
    blocks.add("lamp", states={"lit": (False, True)})
    for name in "abc":
        blocks.add(name)
    chunk = (-16, -16, -16), (0, 0, 0)
    traits = Traits(blocks.tables.flags, blocks.tables.type, blocks.tables.surface)
    data = {(x, y, z): "0" for x in (-16, -15) for y in (-16, -15) for z in (-16, -15, -14)}
    for _ in range(300):
        writes = [random_write(rng) for _ in range(rng.integers(1, 30))]
        base, results = rows.SavedChunk(PaletteChunk.from_dense(ids(rng, (16, 16, 16))), data), []
        for version in (writes, merged(writes, chunk, blocks.catalog)):
            loading = replay.EditReplay((-1, -1, -1), 16, base, Stored(None, [(1, version)]), None)
            while loading.apply_next(None, traits):
                pass
            results.append((loading.chunk.packed.dense(16).tobytes(), dict(loading.chunk.data)))
        assert results[0] == results[1]
        assert len(merged(writes, chunk, blocks.catalog)) <= 3 + len(
            {write.voxel for write in writes if isinstance(write, DataWrite)}
        )


@pytest.mark.parametrize("history", [0, 20_000, 2**24])
def test_rewriting_an_unloaded_voxel_grows_neither_the_file_nor_memory(make_world, path, sql, history):
    with make_world(path=path, pool=ManualPool()) as world:
        world.history.limit = history
        for count in range(300):
            world[5, 5, 5], world.data[5, 5, 5] = 1 + count % 2, count
            world.save().result()
        for count in range(5000):
            world[50, 5, 5] = 1 + count % 2
        world.save().result()
        kept = world.resource(voxel_map.VoxelMap).edit_cache.pending.get((0, 0, 0))
        assert history == 2**24 or kept is None or len(kept.writes) < 100
    assert sql("SELECT count(*) < 25, sum(length(body)) < 1500 FROM chunks") == [(1, 1)]
    assert examine(path).problems == []
    world = make_world(path=path)
    assert (world[5, 5, 5], world.data[5, 5, 5], world[50, 5, 5]) == (2, 299, 2)


@pytest.mark.parametrize("limit", [30_000, 100_000, 2**24])
def test_merging_in_the_file_leaves_undo_exact(make_world, path, monkeypatch, limit):
    monkeypatch.setattr(rows, "_MAX_ROWS", 2)
    monkeypatch.setattr(rows, "_MAX_WRITES", 1)
    plain, rng, blocks = PlainWorld((-10, -10, -10), 20), np.random.default_rng(limit), Blocks.default()
    world = make_world(layers(blocks), blocks=blocks, path=path, pool=ManualPool(), light=False)
    world.history.limit, states = limit, []
    for count in range(150):
        states.append(plain.state())
        with world.batch():
            world[500, 0, 0] = 1 + count % 2  # so that every batch is a step
            plain.edit(Unread(world), rng)
        if rng.random() < 0.7:
            world.save().result()
    assert world.peek(0, 0, 0) is None
    world.saves.backup(copy := path.with_name("copy.db")).result()
    plain.check(make_world(layers(blocks), blocks=blocks, path=copy))
    plain.check(world)
    while world.undo():
        plain.restore(states.pop())
        plain.check(world)
    assert len(states) < 150


class Unread:
    """A world that deletes voxel data without reading it, which would load its chunk."""

    def __init__(self, world):
        self._world, self.blocks, self.edit, self.set_many, self.data = (
            world,
            world.blocks,
            world.edit,
            world.set_many,
            self,
        )

    def __setitem__(self, key, value):
        (self._world.data if isinstance(value, dict) else self._world)[key] = value

    def __delitem__(self, voxel):
        self._world._editor.write([DataWrite(voxel, None)])


@pytest.fixture
def backlog(monkeypatch):
    monkeypatch.setattr(saver, "_MAX_UNSAVED", 8)
    monkeypatch.setattr(saver, "_BACKLOG_EDITS", 50)
    return 50


def scatter(world, count):
    for i in range(count):
        world[1000 + 16 * i, 1000 + 16 * i, 1000 + 16 * i] = "brick"


@pytest.mark.parametrize("saved", [True, False])
def test_a_tight_loop_of_scattered_edits_keeps_little_in_memory(make_world, path, backlog, saved):
    world = make_world(path=path if saved else None, pool=ManualPool())  # whose writer never gets a turn
    world.history.limit = 0
    voxels = world.resource(voxel_map.VoxelMap)
    scatter(world, 2000)
    assert len(voxels.edit_cache.pending) < 3 * backlog
    assert len(voxels.dirty.boxes) < 3 * backlog
    assert all(world[(1000 + 16 * i,) * 3] == world.blocks["brick"] for i in range(0, 2000, 97))


def test_edits_near_loaded_chunks_and_above_them_still_show_after_such_a_loop(make_world, backlog):
    world = make_world(Flat(), pool=ManualPool())
    world.add_viewer((8, 8, 0), 1)
    world.settle()
    row = world.chunks.row_of((0, 0, -1))
    for edit in [(slice(-16, 32), slice(-16, 32), 200), (8, 8, -1)]:
        before = world.chunks.columns.data_versions[row]
        world[edit] = "stone" if edit[2] > 0 else "air"
        scatter(world, 500)
        world.settle()
        assert world.chunks.columns.data_versions[row] > before
        assert world.chunks.count(Phase.CLEAN) == len(world.chunks)


def test_no_write_waits_in_a_tick_or_after_one_large_edit(make_world, path, backlog, monkeypatch):
    world, writes = make_world(path=path, pool=ManualPool()), []
    monkeypatch.setattr(Store, "write", lambda store, snapshots: writes.append(snapshots))
    for block in ("brick", "log", "sand"):
        world[0:320, 0:320, 0] = block
    world.call_soon(scatter, world, 10 * backlog)
    tick(0)
    assert writes == []


def test_a_failing_disk_is_not_tried_again_at_every_edit(make_world, path, backlog, monkeypatch):
    world, attempts = make_world(path=path, pool=ManualPool()), []

    def full(store, snapshots):
        attempts.append(snapshots)
        raise StorageError("the disk is full")

    monkeypatch.setattr(Store, "write", full)
    monkeypatch.setattr(saver, "RETRY_GAP", 1e9)
    scatter(world, 10 * backlog)
    assert len(attempts) == 1


@pytest.mark.parametrize("loaded", [True, False])
def test_a_chunks_voxel_data_is_copied_once_for_each_save(make_world, path, monkeypatch, loaded):
    copies, updated = [], voxel_map.updated

    def counting(data, is_private, writes):
        copies.extend([] if is_private else [len(data)])
        return updated(data, is_private, writes)

    for module in (voxel_map, replay):
        monkeypatch.setattr(module, "updated", counting)
    world = make_world(path=path, pool=ManualPool())
    if loaded:
        world[0, 0, 0]
    for i in range(256):
        world.data[i % 16, i // 16, 0] = i
    assert world.data[15, 15, 0] == 255
    saved = world.saves.backup(copy := path.with_name("copy.db"))
    world[0:16, 0:16, 0] = "brick"
    world.undo()
    world.data[0, 0, 0] = "later"
    assert copies == [0, 256]
    saved.result()
    assert list(make_world(path=copy).data.within((0, 0, 0), (2, 1, 1)).values()) == [0, 1]


def test_a_step_takes_in_the_index_by_chunks_however_many_a_region_holds(make_world, path):
    with make_world(path=path) as world:  # 20 regions of 50 chunks
        world.set_many([(128 * x, 0, 16 * z) for x in range(20) for z in range(50)], "lamp")
    voxels = make_world(path=path).resource(RawVoxels)
    learn = voxels.read_index()
    assert [learn(64) for _ in range(10)] == [100] * 10
    assert len(voxels.edited_between((0, 0, 0), (999, 0, 99))) == 1000
