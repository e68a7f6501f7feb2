import itertools
import signal

import esper
import pytest

from voxelecs import Flat, VoxelWorld
from voxelecs.streaming.scheduler import Scheduler

pytest_plugins = ["tests.support.graphics"]

_names = itertools.count()


@pytest.fixture(autouse=True)
def esper_context():
    """Each test gets an esper context of its own, and leaves no world open."""
    name = f"test {next(_names)}"
    esper.switch_world(name)
    yield name
    for context in esper.list_worlds():
        esper.switch_world(context)
        for entry in getattr(Scheduler.find(), "worlds", ()):
            entry.world.on_unloaded.handlers = ()
            entry.world.close(save=False)
        esper.switch_world("default")
        if context != "default" and context in esper.list_worlds():
            esper.delete_world(context)


@pytest.fixture
def usual_sigint_handler():
    """Ctrl-C raises `KeyboardInterrupt`, even in a test run that was started with it ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.fixture
def make_world():
    """Makes small worlds: flat, in chunks of 16, unless the test says otherwise."""

    def make(generator=None, **options):
        return VoxelWorld(generator or Flat(), **{"chunk_size": 16, "view_distance": 16, **options})

    return make
