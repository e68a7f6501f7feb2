import itertools

import pytest

from tests.support.world_model import READING, ListScene, steady_pool
from voxelecs import ChunkError
from voxelecs.streaming import budget, scheduler
from voxelecs.systems import mesh


@pytest.fixture
def pool():
    with steady_pool() as pool:
        yield pool


@pytest.fixture
def fake_clock(monkeypatch):
    """Each reading of the tick's clock takes 20 microseconds, and nothing else takes any time."""
    readings = itertools.count()
    for module in (budget, scheduler, mesh):
        monkeypatch.setattr(module, "perf_counter", lambda: READING * next(readings))


@pytest.fixture
def manual_world(make_world, pool):
    """Makes worlds on the test's hand-driven pool, with no budget, whose every mesh is a job."""

    def make(generator=None, **options):
        world = make_world(generator, **{"pool": pool, "budget_ms": None, **options})
        world.mesh_edits_in_tick = False
        return world

    return make


@pytest.fixture
def shown_world(manual_world):
    """Makes a settled world with a viewer on the border of chunks (0, 0, 0) and (1, 0, 0), which are all
    that it sees. Gives the world, its `ListScene` and the viewer."""

    def make(generator=None, position=(16, 8, 8), distance=0, **options):
        world = manual_world(generator, **options)
        scene = ListScene(world)
        viewer = world.add_viewer(position, distance)
        world.settle(30)
        return world, scene, viewer

    return make


@pytest.fixture(autouse=True)
def no_unexpected_errors(caplog, request):
    """The tick logs what a handler raises, so an assertion in one would otherwise go unseen."""
    yield
    if "caplog" not in request.function.__code__.co_varnames:
        raised = [record.exc_info[1] for record in caplog.get_records("call") if record.exc_info]
        assert not [error for error in raised if not isinstance(error, ChunkError)]
