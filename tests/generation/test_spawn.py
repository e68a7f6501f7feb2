import math

import numpy as np
import pytest

from tests.support.generation import among
from voxelecs.blocks.registry import Blocks
from voxelecs.errors import VoxelError
from voxelecs.generation.generator import as_generator
from voxelecs.generation.planet import Planet
from voxelecs.generation.simple import Empty, Flat
from voxelecs.generation.spawn import find_spawn
from voxelecs.generation.terrain import Terrain

BLOCKS = Blocks.default()


class Land:
    """A generator with edits, which counts what is read."""

    def __init__(self, generator, seed=0, edits=None, bounds=None):
        self.bound = as_generator(generator).bound_to(BLOCKS, seed)
        self.edits, self.bounds, self.reads = edits or {}, bounds, 0

    def read(self, lo, hi):
        assert (
            self.bounds is None
            or (np.less_equal(self.bounds[0], lo) & np.less_equal(hi, self.bounds[1])).all()
        )
        self.reads += 1
        out = np.empty(np.subtract(hi, lo), np.uint16)
        self.bound.fill(out, *lo)
        for voxel, block in self.edits.items():
            if (np.less_equal(lo, voxel) & np.less(voxel, hi)).all():
                out[tuple(np.subtract(voxel, lo))] = BLOCKS[block]
        return out

    def spawn(self, x=0, y=0):
        return find_spawn(self.bound, BLOCKS, self.read, x, y, self.bounds)

    def check(self, feet):
        x, y, z = map(math.floor, feet)
        column = self.read((x, y, z - 1), (x + 1, y + 1, z + 30))[0, 0]
        assert not among(column[0], BLOCKS, "air", "water", "leaves", "log", "cactus")
        assert not column[2:].any()


@pytest.mark.parametrize("seed", [0, -1, 2**70])
def test_terrain_has_a_place_at_the_origin_and_from_the_sea_and_the_woods(seed):
    terrain = Terrain()
    land = Land(terrain, seed)
    assert land.spawn() == (0.5, 0.5, terrain.height_at(0, 0, seed))
    heights, biomes = terrain.chart(-3200, -3200, (100, 100), seed, 64)
    woods = biomes == [biome.name for biome in terrain.biomes].index("forest")
    for index in (heights.argmin(), woods.argmax(), heights.argmax()):
        land.check(land.spawn(index // 100 * 64 - 3200, index % 100 * 64 - 3200))


@pytest.mark.parametrize("seed", range(4))
def test_a_planet_has_a_place_on_its_upper_half(seed):
    land = Land(Planet(120), seed)
    feet = land.spawn(900, 0)
    land.check(feet)
    assert feet[2] > 0
    assert 118 < math.hypot(*feet) < 150


@pytest.mark.parametrize("height", [-40_000, -7, 300, 5000])
def test_a_games_ground_is_found_at_any_height(height):
    def plain(out, region):
        out[:, :, : max(height - region.z, 0)] = BLOCKS["stone"]

    assert Land(plain).spawn(-3.2, 70) == (-3.5, 70.5, height)


def test_edits_count():
    assert Land(Empty(), edits={(-4, 2, 9): "stone"}).spawn() == (-3.5, 2.5, 10)
    x, y, z = Land(Flat(), edits={(0, 0, 0): "water", (0, 1, 1): "stone", (1, 0, 3): "leaves"}).spawn()
    assert z == 0
    assert (x, y) not in [(0.5, 0.5), (0.5, 1.5), (1.5, 0.5)]


def test_a_roofed_floor_within_the_bounds_will_do():
    room = {(5, 6, 3): "air", (5, 6, 4): "air"}
    assert Land(Flat(99), edits=room, bounds=((0, 0, 0), (10, 10, 10))).spawn(-50, 500) == (5.5, 6.5, 3)


@pytest.mark.parametrize("generator", [Empty(), Flat(0, "water"), lambda out, region: out.fill(1)])
def test_a_world_with_no_place_says_so_after_a_bounded_search(generator):
    land = Land(generator)
    with pytest.raises(VoxelError, match="no spawn point"):
        land.spawn()
    assert land.reads < 70
