"""Loads, saves, failures and edits in every order that a hand-driven pool can give them."""

import contextlib
import random

import numpy as np
import pytest

from tests.support.editing import PlainWorld, layers
from voxelecs import Blocks, StorageError, tick
from voxelecs.testing import ManualPool
from voxelecs.voxels.saving.report import examine
from voxelecs.voxels.saving.store import Store


@pytest.mark.parametrize("seed", range(4))
def test_no_order_of_jobs_loses_or_repeats_an_edit(make_world, path, monkeypatch, seed):
    plain, numbers, rng = PlainWorld((-10, -10, -10), 20), np.random.default_rng(seed), random.Random(seed)
    write, disk = Store.write, {"full": False}

    def unreliable(store, snapshots):
        if disk["full"]:
            raise StorageError("the disk is full")
        write(store, snapshots)

    monkeypatch.setattr(Store, "write", unreliable)
    for _ in range(3):
        blocks, pool = Blocks.default(), ManualPool()
        world = make_world(layers(blocks), blocks=blocks, path=path, pool=pool, light=False)
        world.history.limit = rng.choice((0, 30_000, 2**24))
        viewer = world.add_viewer((0, 0, 0), 4, meshes=False)
        for _ in range(200):
            match rng.randrange(12):
                case 0 | 1:
                    state = plain.state()
                    with contextlib.suppress(KeyError), world.batch():
                        plain.edit(world, numbers)
                        if rng.random() < 0.2:
                            plain.restore(state)
                            raise KeyError
                case 2:
                    world.save()
                case 3:
                    viewer.position = rng.choice((0, 8, 900, 900)), rng.choice((0, 8)), 0
                case 4 | 5 if pool.pending():
                    pool.start(rng.choice(pool.pending()))
                case 6 | 7 if pool.held():
                    pool.release(rng.choice(pool.held()))
                case 8:
                    disk["full"] = rng.random() < 0.3
                case _:
                    tick(0)
        disk["full"] = False
        if seed % 2:
            pool.release_all()
            plain.check(world)
        world.close()
        pool.close()
    assert examine(path).problems == []
    plain.check(make_world(layers(blocks), blocks=blocks, path=path))
