import itertools

import esper
import pytest

from voxelecs import Flat, VoxelWorld
from voxelecs.systems.runner import Runner

pytest_plugins = ["tests.support.graphics"]

_names = itertools.count()


@pytest.fixture(autouse=True)
def esper_context():
    """Each test gets an esper context of its own, and leaves no world open."""
    name = f"test {next(_names)}"
    esper.switch_world(name)
    yield name
    esper.switch_world("default")
    for context in esper.list_worlds():
        for pipeline in Runner.of(context).worlds:
            pipeline.index.owner.world.close(save=False)
        if context != "default" and context in esper.list_worlds():
            esper.delete_world(context)


@pytest.fixture
def make_world():
    """Makes small worlds: flat, in chunks of 16, unless the test says otherwise."""

    def make(generator=None, **options):
        return VoxelWorld(generator or Flat(), **{"chunk_size": 16, "view_distance": 16, **options})

    return make
