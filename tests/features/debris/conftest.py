import pytest

from tests.support.debris import Yard
from voxelecs import ThreadPoolManager


@pytest.fixture
def server(make_world):
    """Makes worlds with no window, no meshes and no threads, loaded around `at`."""

    def make(*generator, at=(0, 0, 8), **options):
        world = make_world(*generator, **{"pool": ThreadPoolManager(0), "budget_ms": None, **options})
        world.eye = world.add_viewer(at, 32, meshes=False)
        world.settle()
        return world

    return make


@pytest.fixture
def yard(server):
    return Yard(server())
