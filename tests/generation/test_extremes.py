import numpy as np
import pytest

from tests.support.generation import hut
from voxelecs.blocks.registry import Blocks
from voxelecs.generation.heightmap import Heightmap
from voxelecs.generation.planet import Planet
from voxelecs.generation.recipes.settings import Biome, Caves, Landform, Ore
from voxelecs.generation.recipes.structure import Structure
from voxelecs.generation.terrain import Terrain

CROWD = [
    Structure(np.pad([[[1]]], ((0, 63), (31, 32), (63, 0))), 1, spacing=65, sink=20, max_slope=99),
    Structure(hut(), 1, spacing=2**20),
    Structure(hut(), 1, spacing=5, foundation=32, max_slope=99, height=(None, None)),
    Structure([[["leaves"]]], 1, spacing=3, clearing=False),
]
ROOMY = Caves(tunnels=4, caverns=8)
EXTREMES = {
    "jagged": Terrain(
        height=Landform(scale=0.02, relief=32, overhangs=4, mountains=2), caves=ROOMY, depth=8192
    ),
    "level": Terrain(height=Landform(scale=64, relief=0), depth=0, biomes=[Biome("one", soil=[])]),
    "crowded": Terrain(structures=CROWD, ores=[Ore("glass", (0, None), 3, 512)]),
    "pebble": Planet(16, caves=ROOMY, depth=8192),
    "crowded planet": Planet(90, structures=CROWD[1:]),
    "spikes": Heightmap(
        [[-8192, 8192], [20, 0]], scale=1.5, repeat=True, structures=CROWD, caves=ROOMY, sea_level=9
    ),
}


@pytest.mark.parametrize("name", EXTREMES)
def test_extreme_settings_and_odd_grids_still_give_one_consistent_world(name):
    """Under NUMBA_BOUNDSCHECK=1 this also shows that no setting takes a kernel outside its arrays."""
    blocks, rng = Blocks.default(), np.random.default_rng(0)
    bound = EXTREMES[name].bound_to(blocks, 1)
    for step in (1, 1, 1, 2, 3, 7, 64, 4096):
        for base in (0, 60, 2**31 - 2**20, -(2**31) + 2**20):
            shape = rng.integers(2, 30, 3)
            corner = np.array([base, base, 0]) - shape // 2 * step + rng.integers(-9, 9, 3)
            whole, cut = np.empty(shape, np.uint16), rng.integers(1, shape)
            part = np.empty(shape - cut, np.uint16)
            bound.fill(whole, *corner, step)
            bound.fill(part, *(corner + cut * step), step)
            assert whole.max() < len(blocks)
            assert (part == whole[cut[0] :, cut[1] :, cut[2] :]).all()
