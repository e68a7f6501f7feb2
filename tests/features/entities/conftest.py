import pytest

from tests.support.herd import Pig
from voxelecs import Flat, VoxelWorld


@pytest.fixture
def path(tmp_path):
    return tmp_path / "farm.db"


@pytest.fixture
def farm(path):
    """Opens the one save, with `Pig` registered unless others are named. Its errors are in `farm.errors`."""

    def opened(*kinds, settle=True, **options):
        options = {"chunk_size": 16, "path": path, "view_distance": 8, "light": False, **options}
        world = VoxelWorld(Flat(), **options)
        world.on_error.connect(lambda event: opened.errors.append(event.error))
        for kind in kinds or (Pig,):
            if kind is not None:
                world.persist(kind)
        opened.viewer = world.add_viewer((8, 8, 8), meshes=False)
        if settle:
            world.settle(60)
        return world

    opened.errors = []
    yield opened
    assert opened.errors == [], "a test must take the errors that it expects"
