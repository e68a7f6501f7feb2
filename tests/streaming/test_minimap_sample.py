from pathlib import Path

import numpy as np

from tests.support.graphics import pixels
from voxelecs.samples import custom_system


def test_the_minimap_shows_edits_and_forgets_the_chunks_left_behind(base):
    assert len(Path(custom_system.__file__).read_text().splitlines()) < 60
    with custom_system.build(base, view_distance=32) as world:
        world.settle(200)
        world.root.hide()
        before, cards = pixels(base).astype(int), base.a2dBottomLeft.find("**/cards")
        base.messenger.send("b")
        world.settle(200)
        red, green, _ = np.moveaxis(pixels(base) - before, -1, 0)
        assert (red - green > 40).any()
        world.viewer.remove()
        world.settle(200)
        assert not cards.get_num_children()
    base.ignore("b")
