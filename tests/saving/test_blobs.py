"""Features' named blobs on chunks."""

import random
import sys

import pytest

from voxelecs import RawVoxels, StorageError, VoxelWorld, tick
from voxelecs.testing import ManualPool
from voxelecs.voxels.saving.report import examine
from voxelecs.voxels.saving.store import Store

COORDS = [(x, -x, 2**20 * x) for x in range(-2, 3)]


def appending(coord, more):
    return lambda read: {coord: more and (read(coord) or b"") + more}


@pytest.mark.parametrize("seed", range(3))
def test_reads_see_every_update_once_however_saves_fall(make_world, path, monkeypatch, seed):
    rng, plain, write, is_full = random.Random(seed), {}, Store.write, False

    def unreliable(store, snapshots):
        if is_full:
            raise StorageError("the disk is full")
        write(store, snapshots)

    monkeypatch.setattr(Store, "write", unreliable)
    for _ in range(3):
        world = make_world(path=path, pool=ManualPool())
        voxels = world.resource(RawVoxels)
        for _ in range(150):
            match rng.randrange(6):
                case 0 | 1:
                    coord, more = rng.choice(COORDS), rng.choice([b"a", b"b", b"c", None])
                    voxels.update_blobs("mine", appending(coord, more))
                    plain |= appending(coord, more)(plain.get)
                case 2:
                    world.save()
                case 3:
                    is_full = rng.random() < 0.3
                    world.pool.run_all()
                case 4:
                    assert voxels.read_blobs("mine", COORDS) == {
                        at: blob for at, blob in plain.items() if blob
                    }
        is_full = False
        assert voxels.read_blobs("another's", COORDS) == {}
        assert not list(world.edit.records())
        world.close()
    assert "'mine'" in examine(path).facts["blobs"]


@pytest.mark.parametrize(
    "update",
    [lambda read: 1 / 0, lambda read: {(0, 0, 0): "text"}, lambda read: {(2**63, 0, 0): b""}, sys.exit],
)
def test_a_faulty_update_is_reported_and_stops_no_save(make_world, path, update):
    world, errors = make_world(path=path), []
    world.on_error.connect(errors.append)
    world.resource(RawVoxels).update_blobs("mine", update)
    world[0, 0, 0] = "lamp"
    world.save().result()
    tick(0)
    assert ["'mine' was dropped" in str(event.error) for event in errors] == [True]


def test_a_damaged_blob_is_reported_once_and_the_chunk_is_unharmed(make_world, path, sql):
    with make_world(path=path) as world:
        world[0, 0, 0] = "lamp"
        world.resource(RawVoxels).update_blobs("mine", lambda read: {(0, 0, 0): b"a", (1, 0, 0): b"b"})
    sql("UPDATE blobs SET checksum = 0 WHERE x = 0")
    assert ["its blob 'mine' is damaged" in problem for problem in examine(path).problems] == [True]
    world, errors = VoxelWorld(path=path), []
    world.on_error.connect(errors.append)
    for _ in range(2):
        assert world.resource(RawVoxels).read_blobs("mine", [(0, 0, 0), (1, 0, 0)]) == {(1, 0, 0): b"b"}
    tick(0)
    assert len(errors) == 1
    assert world[0, 0, 0] == world.blocks["lamp"]
