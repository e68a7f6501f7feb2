"""Runs block updates one step at a time."""

import numpy as np

import voxelecs
from voxelecs import Flat, VoxelWorld
from voxelecs.testing import ManualPool

STEP = 1 / 20


def rules_world(generator=None, distance=24, **options):
    """A loaded world with no meshes and no budget, and its viewer. A rule's error fails the next `run`."""
    options = {"chunk_size": 16, "budget_ms": None, "light": False, **options}
    world = VoxelWorld(generator or Flat(), pool=options.pop("pool", None) or ManualPool(), **options)
    world.errors = []
    world.on_error.connect(lambda event: world.errors.append(event.error))
    world.eye = world.add_viewer((0, 0, 0), distance, meshes=False)
    world.settle()
    return world


def run(world, steps=1, errors=False):
    for _ in range(steps):
        voxelecs.tick(STEP)
        world.settle(timeout=60)
    assert errors or not world.errors


def run_until_asleep(world, most=600):
    for _ in range(most):
        run(world)
        if world.rules.asleep:
            return
    raise AssertionError(f"still awake after {most} steps")


def places(world, block, reach=16):
    """Where a block is, within a cube around the origin."""
    box = slice(-reach, reach)
    return {
        tuple(voxel) for voxel in (np.argwhere(world[box, box, box] == world.blocks[block]) - reach).tolist()
    }
