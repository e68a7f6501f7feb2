import os

import numpy as np
import pytest

from voxelecs import VoxelWorld


def test_kills_at_random_moments_lose_and_tear_nothing(tmp_path, python):
    result = python("-m", "tests.support.crashes", tmp_path, "5")
    assert "'kills': 5" in result.stdout, result.stderr


CRASHING_GAME = """
import sys
from voxelecs import Flat, VoxelWorld
world = VoxelWorld(Flat(), chunk_size=16, path=sys.argv[1])
for x in range(50):
    world[16 * x, 0, 0] = "dirt"
    if x % 2:
        world[16 * x, 0, 0]
def task():
    with world.batch():
        world[0, 0, 0] = "sand"
        yield
suspended = task()
next(suspended)
raise RuntimeError("the game has a bug")
"""


def test_a_game_that_never_closes_its_world_is_saved_at_exit(path, python):
    assert "the game has a bug" in python("-c", CRASHING_GAME, path).stderr
    world = VoxelWorld(path=path)
    assert (world[0:800, 0, 0][::16] == world.blocks["dirt"]).all()


SIZE_LIMIT = """
import resource, sys
import numpy as np
from voxelecs import Empty, StorageError, VoxelWorld
world = VoxelWorld(Empty(), chunk_size=16, path=sys.argv[1])
world[0:64, 0:64, 0:64] = np.random.default_rng(0).integers(20, size=(64, 64, 64))
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
print(world.save().exception())
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
world[0, 0, 64] = "dirt"
"""


@pytest.mark.skipif(os.name != "posix", reason="Windows has no limit on the size of a process's files")
def test_a_write_that_the_system_cuts_short_is_made_later(path, python):
    result = python("-c", SIZE_LIMIT, path)
    assert "has no room" in result.stdout or "disk is full" in result.stdout, result.stderr
    world = VoxelWorld(path=path)
    assert (world[0:64, 0:64, 0:64] == np.random.default_rng(0).integers(20, size=(64, 64, 64))).all()
    assert world[0, 0, 64] == world.blocks["dirt"]
