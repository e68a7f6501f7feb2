import pytest

from tests.support.editing import layers
from voxelecs import Blocks


@pytest.fixture
def layered(make_world):
    """Makes worlds whose unedited ground `PlainWorld` knows."""

    def make(blocks=None, **options):
        blocks = blocks or Blocks.default()
        return make_world(layers(blocks), blocks=blocks, light=False, **options)

    return make
