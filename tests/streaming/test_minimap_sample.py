from pathlib import Path

import numpy as np
import pytest

import voxelecs
from tests.support.graphics import pixels
from voxelecs.samples import custom_system


@pytest.fixture
def world(base):
    with custom_system.build(base, view_distance=32) as world:
        world.settle(200)
        yield world
    base.ignore("b")
    base.ignore("f")
    base.a2dBottomLeft.find("minimap").remove_node()


def test_the_sample_stays_short():
    assert len(Path(custom_system.__file__).read_text().splitlines()) < 120


def test_the_minimap_shows_edits_and_forgets_the_chunks_left_behind(base, world):
    world.root.hide()
    before, cards = pixels(base).astype(int), base.a2dBottomLeft.find("**/cards")
    base.messenger.send("b")
    world.settle(200)
    red, green, _ = np.moveaxis(pixels(base) - before, -1, 0)
    assert (red - green > 40).any()
    world.viewer.remove()
    world.settle(200)
    assert not cards.get_num_children()


def test_no_chunk_unloads_while_the_schedule_is_frozen(base, world):
    world.budget_ms, loaded = None, len(world.chunks)
    base.messenger.send("f")
    world.viewer.remove()
    voxelecs.tick(0)
    assert len(world.chunks) == loaded > 0
    base.messenger.send("f")
    world.settle(200)
    assert not len(world.chunks)
