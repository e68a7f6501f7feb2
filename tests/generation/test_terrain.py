import json
import traceback
from dataclasses import replace

import numpy as np
import pytest

from tests.support.generation import among, beside, unsupported
from voxelecs.blocks.registry import Blocks
from voxelecs.generation.generator import from_identity
from voxelecs.generation.recipes.settings import Biome, Caves, Landform, Ore
from voxelecs.generation.terrain import Terrain

SEED = 7
BLOCKS = Blocks.default()
TERRAIN = Terrain()
NAMES = [biome.name for biome in Terrain.BIOMES]
GROWTH = ("log", "leaves", "cactus", "tall_grass", "fern", "flower", "bush", "mushroom")


@pytest.fixture(scope="module")
def atlas():
    return TERRAIN.chart(-4800, -4800, (600, 600), SEED, 16)


def heights(generator, x, y, size, seed=SEED):
    return generator.height_at(*np.ogrid[x : x + size, y : y + size], seed)


def box_around(mask, generator=TERRAIN, size=64):
    """Voxels and their depths, at the place of the atlas where the mask is densest."""
    density = mask.reshape(150, 4, 150, 4).sum(axis=(1, 3))
    x, y = (int(index) * 64 - 4800 for index in np.unravel_index(density.argmax(), density.shape))
    top = heights(generator, x, y, size)
    z = np.arange(top.min() - 140, max(top.max(), 0) + 24)
    voxels = generator.generate((x, y, z[0]), (x + size, y + size, z[-1] + 1), SEED, BLOCKS)
    return voxels, top[..., None] - 1 - z, z


@pytest.mark.parametrize("seed", [0, -3, 10**30])
def test_every_biome_occurs_and_land_and_sea_are_both_common(seed):
    height, biome = TERRAIN.chart(-6400, -6400, (400, 400), seed, 32)
    assert set(np.unique(biome)) == set(range(len(NAMES)))
    assert 0.2 < (height < 0).mean() < 0.55
    assert 140 < height.max() < TERRAIN.sky_top - 24


def test_the_origin_is_dry_open_land_with_mountains_ahead():
    for seed in range(25):
        ground = TERRAIN.height_at(0, 0, seed)
        around = TERRAIN.generate((-6, -6, ground + 4), (6, 6, ground + 24), seed, BLOCKS)
        assert ground > 2
        assert not around.any()
        assert TERRAIN.chart(-200, 150, (50, 40), seed, 8)[0].max() > 60


def test_biome_borders_are_no_steeper_than_the_land_around_them():
    height, biome = TERRAIN.chart(-1000, -1000, (1000, 1000), SEED, 2)
    rise, border = np.abs(np.diff(height)), np.diff(biome.astype(int)) != 0
    assert border.sum() > 3000
    assert np.percentile(rise[border], 95) < 2 * np.percentile(rise, 95)


@pytest.mark.parametrize("name", NAMES)
def test_each_biome_looks_right_from_close_by(name, atlas):
    voxels, depth, z = box_around(atlas[1] == NAMES.index(name))
    biome = Terrain.BIOMES[NAMES.index(name)]
    water, air, growth = voxels == BLOCKS["water"], voxels == 0, among(voxels, BLOCKS, *GROWTH)
    assert np.isin(voxels[depth == 0], [BLOCKS[biome.top], BLOCKS[biome.bank or biome.top]]).mean() > 0.3
    # No wall of water: nothing but the surface touches air.
    assert not (water & beside(air, axes=(0, 1))).any()
    assert not (water[:, :, 1:] & air[:, :, :-1]).any()
    assert not water[:, :, z >= 0].any()
    # Nothing floats.
    near = slice(int((depth > 3).all(axis=(0, 1)).sum()), None)
    ground = (~air & ~water & ~growth)[:, :, near]
    assert not unsupported(ground | growth[:, :, near], ground).any()
    stems = among(voxels, BLOCKS, "log", "tall_grass", "fern", "flower", "bush", "mushroom")
    assert not (stems[:, :, 1:] & (air | water)[:, :, :-1]).any()
    # Ores keep to their depths, and all ends in plain rock.
    for ore in Terrain.ORES:
        found = depth[voxels == BLOCKS[ore.block]]
        assert len(found)
        assert ore.depth[0] <= found.min() <= found.max() < (ore.depth[1] or 128)
    assert (voxels[depth >= 128] == BLOCKS["stone"]).all()


def test_cliffs_overhang_and_height_at_finds_their_tops(atlas):
    steepness = np.hypot(*np.gradient(atlas[0]))
    voxels, depth, _ = box_around(steepness**4, Terrain(caves=None, trees=()))
    ground = (voxels != 0) & ~among(voxels, BLOCKS, "water", "ice", *GROWTH)
    assert ground[depth == 0].all()
    assert not ground[depth < 0].any()
    assert (~ground & (depth > 0)).sum() > 100


def test_caves_are_modest_and_some_open_to_the_sky_unless_that_is_forbidden():
    top = TERRAIN.chart(-256, -384, (384, 384), SEED)[0]
    depth = top[..., None] - np.arange(-100, 60)
    for generator, opens in ((TERRAIN, True), (Terrain(caves=Caves(openings=False)), False)):
        air = generator.generate((-256, -384, -100), (128, 0, 60), SEED, BLOCKS) == 0
        assert 0.002 < air[depth > 8].mean() < 0.04
        assert (air & (depth > 1.5) & (depth < 4)).any() == opens


@pytest.mark.parametrize("step", [2, 4, 16, 64])
def test_seas_snow_and_forests_read_as_such_from_afar(step, atlas):
    for name, parts, share in (
        ("ocean", ["water"], 0.99),
        ("tundra", ["snow"], 0.75),
        ("forest", ["leaves"], 0.2),
    ):
        i, j = np.argwhere(~beside(beside(atlas[1] != NAMES.index(name))) & (atlas[1] == NAMES.index(name)))[
            99
        ]
        x, y = (i * 16 - 4800) // step * step - 32 * step, (j * 16 - 4800) // step * step - 32 * step
        voxels = TERRAIN.generate((x, y, -64), (x + 64 * step, y + 64 * step, 256), SEED, BLOCKS, step)[
            :, :, ::-1
        ]
        seen = np.take_along_axis(voxels, (voxels != 0).argmax(axis=2)[..., None], 2)[..., 0]
        here = TERRAIN.chart(x, y, (64, 64), SEED, step)[1] == NAMES.index(name)
        assert among(seen[here], BLOCKS, *parts).mean() > share


def test_far_ground_is_the_near_ground_rounded_to_whole_cells():
    voxels = Terrain(trees=(), height=Landform(overhangs=0)).generate(
        (0, 0, -64), (512, 512, 256), SEED, BLOCKS, 8
    )
    top = ((voxels != 0) & ~among(voxels, BLOCKS, "water")).sum(axis=2) * 8 - 64
    true = TERRAIN.chart(0, 0, (64, 64), SEED, 8)[0]
    assert np.abs(top - true)[true > 0].max() <= 5


def test_most_chunks_in_view_are_known_without_generating_them():
    origins = (np.argwhere(np.ones((6, 6, 12))) - (3, 3, 6)) * 64
    bound = TERRAIN.bound_to(BLOCKS, SEED)
    mixed = sum(packed.words is not None for packed in bound.chunks(origins, 64))
    assert mixed <= (bound.survey(origins, 64) < 0).sum() < 1.35 * mixed


def test_stages_configured_by_data_take_effect_and_are_saved():
    generator = Terrain(
        height=Landform(relief=0.1, land=1, rivers=0),
        biomes=[Biome("moon", "gravel", ["clay", "brick"], plants={"lamp": 0.5})],
        caves=None,
        ores=[Ore("crystal", (10, 500), veins=8)],
        depth=20,
        rock="sandstone",
    )
    blocks = Blocks()
    voxels = generator.generate((0, 0, -40), (32, 32, 24), SEED, blocks)
    depth = heights(generator, 0, 0, 32)[..., None] - 1 - np.arange(-40, 24)
    assert [blocks.name(n) for d in range(4) for n in set(voxels[depth == d])] == [
        "gravel",
        "clay",
        "brick",
        "sandstone",
    ]
    assert set(depth[voxels == blocks["crystal"]]) == set(range(10, 20))
    assert 0.4 < (voxels[depth == -1] == blocks["lamp"]).mean() < 0.6
    assert generator.biome_at(5, 5) == "moon"
    rebuilt = from_identity(json.loads(json.dumps(generator.identity())))
    assert (rebuilt.generate((0, 0, -40), (32, 32, 24), SEED, blocks) == voxels).all()


def test_any_stage_can_be_a_games_function():
    glass, lamp = BLOCKS["glass"], BLOCKS["lamp"]

    def table(out, region):
        out[:] = region.params[0]

    def stripes(out, region, climate):
        for i in range(out.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] = (region.x + i * region.step) & 1 if climate.height[i, j] > 0 else 9

    def seam(out, region, ground):
        for i, j, k in np.ndindex(out.shape):
            if ground.depth[i, j, k] == 300:
                out[i, j, k] = glass

    def beacons(out, region, ground):
        for i, j, k in np.ndindex(out.shape):
            if ground.depth[i, j, k] == -300 and ground.biome[i, j, k]:
                out[i, j, k] = lamp
        if region.x == 64:
            out[99, 0, 0] = 0  # past the end

    generator = Terrain(
        height=table,
        biomes=[Biome("a", "sand"), Biome("b", "snow")],
        pick_biome=stripes,
        caves=seam,
        ores=seam,
        decorate=beacons,
        params=[10],
    )
    voxels = generator.generate((0, 0, -291), (2, 1, 310), SEED, BLOCKS)[:, 0]
    assert voxels[:, [0, 300, 600]].tolist() == [[glass, BLOCKS["sand"], 0], [glass, BLOCKS["snow"], lamp]]
    assert (generator.height_at(3, 3), generator.biome_at(3, 3)) == (10, "b")
    assert from_identity(generator.identity()) is None
    good, bad = generator.bound_to(BLOCKS, SEED).chunks(np.array([[0, 0, 0], [64, 0, 0]]), 16)
    assert good.words is not None
    assert "past the end" in "".join(traceback.format_exception(bad))
    with pytest.raises(ValueError, match="height stage"):
        Terrain(height=generator.height, params=[1e9]).height_at(0, 0)
    with pytest.raises(ValueError, match="biome stage"):
        Terrain(
            height=generator.height, biomes=generator.biomes, pick_biome=generator.pick_biome, params=[-5]
        ).height_at(0, 0)


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda: Terrain(height=5), "height"),
        (lambda: Terrain(height=Landform), "height"),
        (lambda: Terrain(caves=lambda out: None), "caves"),
        (lambda: Terrain(biomes=[]), "biomes"),
        (lambda: Terrain(biomes=["forest"]), "biomes"),
        (lambda: Terrain(ores=Ore("stone")), "ores"),
        (lambda: Terrain(depth=-1), "depth"),
        (lambda: Terrain(version=2), "version"),
        (lambda: Terrain(rock="stoen").bound_to(Blocks.default(), 0), "stone"),
        (lambda: Landform(scale=0), "scale"),
        (lambda: Landform(relief=float("nan")), "relief"),
        (lambda: Caves(tunnels=-1), "tunnels"),
        (lambda: Ore("stone", depth=(9, 3)), "depth"),
        (lambda: Biome("x", plants={"fern": 0.7, "moss": 0.7}), "plants"),
        (lambda: replace(Terrain.BIOMES[0], moisture=3), "moisture"),
        (lambda: TERRAIN.height_at(0.5, 0), "x"),
        (lambda: TERRAIN.biome_at(0, 2**31), "y"),
    ],
)
def test_nonsense_is_refused_by_name(make, word):
    with pytest.raises((TypeError, ValueError), match=word):
        make()
