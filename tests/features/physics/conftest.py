import pytest

from voxelecs import ThreadPoolManager


@pytest.fixture
def make_world(make_world):
    """Makes worlds that have no threads and are loaded around `at`."""

    def make(*generator, at=(0, 0, 0), distance=24, **options):
        world = make_world(*generator, **{"pool": ThreadPoolManager(0), "view_distance": 16, **options})
        if at is not None:
            world.add_viewer(at, distance, meshes=False)
            world.settle()
        return world

    return make
