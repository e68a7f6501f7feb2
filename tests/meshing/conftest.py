import pytest

from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.shapes import Shape


@pytest.fixture(scope="session")
def kit():
    """Blocks that close sides, absorb, blend and stand in water. Those with states have ids above 255."""
    blocks = Blocks.default()
    for name, lo, hi in [
        ("top_slab", (0, 0, 0.5), (1, 1, 1)),
        ("west_half", (0, 0, 0), (0.5, 1, 1)),
        ("east_half", (0.5, 0, 0), (1, 1, 1)),
        ("south_half", (0, 0, 0), (1, 0.5, 1)),
        ("north_half", (0, 0.5, 0), (1, 1, 1)),
        ("odd_slab", (0, 0, 0), (1, 1, 0.3)),
    ]:
        blocks.add(name, shape=[(lo, hi)], turns=False)
    wedge = [(0, 0, 0), (1, 0, 0), (1, 1, 1), (0, 1, 1), (1, 1, 0), (0, 1, 0)]
    sides = [(0, 1, 2, 3), (1, 4, 2), (0, 3, 5), (0, 5, 4, 1), (5, 3, 2, 4)]
    blocks.add("wedge", shape=Shape.from_mesh(wedge, sides))
    blocks.add("crate", shape="cube")
    blocks.add("lantern", shape="cube", light=(13, 13, 13))
    blocks.add("glowing_slab", shape="slab", light=(4, 14, 9))
    blocks.add("red_glass", kind="transparent", absorb=(0, 15, 15))
    blocks.add("amber", kind="transparent", absorb=(1, 3, 8))
    blocks.add("thicket", kind="foliage", absorb=2)
    blocks.add("ink", kind="liquid", absorb=1)
    blocks.add("glass_slab", kind="transparent", shape="slab", absorb=(2, 0, 0))
    blocks.add("glass_stairs", kind="transparent", shape="stairs", family="glass")
    blocks.liquid_levels(blocks.ensure("lava"))
    for name in ("plank_stairs", "plank_slab", "fence", "pane", "ladder", "chest"):
        blocks.ensure(name)
    blocks.add("sunken_box", shape=[((0.25, 0.25, 0), (0.75, 1, 0.875))], waterlogs=True)
    return blocks
