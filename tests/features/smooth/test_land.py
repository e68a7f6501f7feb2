"""Smooth `Terrain` and `Heightmap`."""

import hashlib

import numpy as np
import pytest
from PIL import Image

from voxelecs import Biome, Blocks, Caves, Generator, Heightmap, Ore, Structure, Terrain, VoxelWorld
from voxelecs.blocks.stock import SMOOTH_TWINS
from voxelecs.blocks.tables import FOLIAGE, PLANT, RIGID, SMOOTH
from voxelecs.cli.served_world import open_world
from voxelecs.errors import StorageError
from voxelecs.voxels.saving.report import examine

BLOCKS = Blocks.default()
TWINS = np.arange(2**16)
for cube, twin in SMOOTH_TWINS.items():
    TWINS[BLOCKS[cube]] = BLOCKS.ensure(twin)
SURFACE = BLOCKS.tables.surface
LAND = Terrain(smooth=True)
SEED = 6
# Boxes of that seed, as (corner, shape).
MOUNTAIN = (0, 250, -20), (96, 96, 192)
SHORE = (-160, 0, -32), (96, 96, 64)
SAMPLES = np.random.default_rng(1).uniform(-30, 40, (9, 7))
HILLS = Heightmap(SAMPLES, scale=5.5, repeat=True, sea_level=3, caves=Caves(), depth=30, smooth=True)


def filled(generator, corner, shape, step=1, blocks=BLOCKS):
    ids, magnitudes = np.empty(shape, np.uint16), np.empty(shape, np.uint8)
    generator.bound_to(blocks, SEED).fill(ids, *corner, step, magnitudes)
    return ids, magnitudes


def distances(ids, magnitudes):
    return np.where(SURFACE[ids] & SMOOTH, np.maximum(magnitudes, 1), -magnitudes.astype(int)) / 63.5


def corners(array):
    nx, ny, nz = (n - 1 for n in array.shape)
    return np.array([array[i : i + nx, j : j + ny, k : k + nz] for i, j, k in np.ndindex(2, 2, 2)])


def surface_heights(distance, z, step=1):
    """Where each column's highest sign change is."""
    top = distance.shape[2] - 1 - (distance[:, :, ::-1] > 0).argmax(2)[:, :, None]
    below, above = np.take_along_axis(distance, top, 2), np.take_along_axis(distance, top + 1, 2)
    return z + (top + 0.5 + below / (below - above))[:, :, 0] * step


@pytest.mark.parametrize(
    ("generator", "box", "step", "digest"),
    [
        (LAND, MOUNTAIN, 1, "239cae0ffa440383"),
        (LAND, SHORE, 1, "2717ea2966a3ba2f"),
        (LAND, SHORE, 2, "cf81ab22eedae67f"),
        (LAND, SHORE, 8, "db39e36f83a4e91d"),
        (HILLS, SHORE, 1, "363280966ed5e654"),
        (
            Heightmap(SAMPLES.astype(np.int16), scale=9, repeat=True, smooth=True),
            SHORE,
            1,
            "6bacf4f9df46fcc3",
        ),
    ],
)
def test_the_output_never_changes(generator, box, step, digest):
    ids, magnitudes = filled(generator, *box, step)
    assert hashlib.sha256(ids.astype("<u2").tobytes() + magnitudes.tobytes()).hexdigest()[:16] == digest


def test_it_is_the_blocky_land():
    box = (-100, 100, -110), (96, 96, 160)
    (x, y, _), (nx, ny, _) = box
    smooth, blocky = filled(LAND, *box)[0], TWINS[filled(Terrain(), *box)[0]]
    assert (smooth == blocky).mean() > 0.97
    assert (LAND.chart(x, y, (nx, ny), SEED)[1] == Terrain().chart(x, y, (nx, ny), SEED)[1]).all()
    heights = LAND.chart(x, y, (nx, ny), SEED)[0]
    buried = box[0][2] + np.arange(box[1][2]) < heights[:, :, None] - 12
    for block in (0, BLOCKS["smooth_coal_ore"]):
        here, there = (smooth == block) & buried, (blocky == block) & buried
        assert (here & there).sum() > 0.85 * (here | there).sum()


@pytest.mark.parametrize("step", [1, 2, 3, 16])
@pytest.mark.parametrize("generator", [LAND, HILLS], ids=["terrain", "heightmap"])
def test_chunks_and_surveys_agree_with_any_box(generator, step):
    corner = np.array([-16, 300 // step, -48]) * step
    ids, magnitudes = filled(generator, corner.tolist(), (32, 32, 224), step)
    cells = np.argwhere(np.ones((2, 2, 14))) * 16
    bound = generator.bound_to(BLOCKS, SEED)
    chunks = bound.chunks(corner + cells * step, 16, step)
    for (i, j, k), chunk in zip(cells, chunks, strict=True):
        box = np.s_[i : i + 16, j : j + 16, k : k + 16]
        assert (chunk.dense(16) == ids[box]).all()
        assert (chunk.magnitudes(16) == magnitudes[box]).all()
    for k in range(0, 221, 3):  # thin boxes, so that a survey's bounds are met at every height
        part = np.empty((2, 3, 3), np.uint16), np.empty((2, 3, 3), np.uint8)
        bound.fill(part[0], *(corner + np.array([7, 9, k]) * step).tolist(), step, part[1])
        assert (part[0] == ids[7:9, 9:12, k : k + 3]).all()
        assert (part[1] == magnitudes[7:9, 9:12, k : k + 3]).all()


def test_magnitudes_are_distances_on_cliffs_and_roughly_so_in_caves():
    ids, magnitudes = filled(LAND, *MOUNTAIN)
    (x, y, z), shape = MOUNTAIN
    values = corners(distances(ids, magnitudes).astype(np.float32))
    crossed = (values > 0).any(0) & (values <= 0).any(0) & ~corners(SURFACE[ids] & RIGID != 0).any(0)
    cells = values[:, crossed].reshape(2, 2, 2, -1)
    length = np.sqrt(sum(np.diff(cells, axis=axis).mean((0, 1, 2)) ** 2 for axis in range(3)))
    heights = LAND.chart(x, y, shape[:2], SEED)[0]
    i, j, k = np.nonzero(crossed)
    depth, slope = heights[i, j] - (z + k), np.hypot(*np.gradient(heights))[i, j]
    for where, error in ((depth < 2, 0.1), ((depth < 8) & (slope > 1.8), 0.25), (depth > 15, 0.55)):
        assert where.sum() > 300
        assert np.percentile(abs(length[where] - 1), 85) < error
    assert (magnitudes < 127).mean() < 0.08


@pytest.mark.parametrize("step", [1, 2, 4, 16])
def test_every_step_puts_the_surface_at_the_height_of_the_cells_middle(step):
    bare = Terrain(smooth=True, trees=(), caves=None)
    heights = surface_heights(
        distances(*filled(bare, (-32, -32, -16), (64 // step,) * 2 + (80,), step)), -16, step
    )
    fine = bare.chart(-32, -32, (64, 64), SEED)[0]
    assert abs(heights - fine[step // 2 :: step, step // 2 :: step]).max() < 0.02 + 0.1 * min(step - 1, 3)


def test_the_land_has_no_creases_along_the_lattice():
    bends = abs(np.diff(LAND.chart(0, 250, (98, 96), SEED)[0], 2, axis=0)).reshape(-1, 4, 96).mean((0, 2))
    assert bends.max() < 2 * bends.min()


def test_the_top_block_covers_a_steep_slope():
    ramp = Heightmap(np.add.outer(2.3 * np.arange(20), 1.1 * np.arange(20)), smooth=True)
    ids = filled(ramp, (2, 2, -10), (16, 16, 90))[0]
    cells = corners(ids)
    assert set(np.unique(cells[:, (cells == 0).any(0)])) == {0, BLOCKS["smooth_grass"]}
    assert (ids == BLOCKS["smooth_dirt"]).any()


def test_plants_and_trunks_stand_on_smooth_ground_and_water_is_contained():
    ids = filled(LAND, *SHORE)[0]
    above, below = ids[:, :, 1:], ids[:, :, :-1]
    trunks = np.isin(above, [BLOCKS[name] for name in ("log", "birch_log", "pine_log")]) & (above != below)
    for standing in (SURFACE[above] == PLANT, trunks):
        assert standing.any()
        assert (SURFACE[below[standing]] == SMOOTH).all()
    under_sea = corners(ids[:, :, :32])
    assert (under_sea == BLOCKS["water"]).any()
    assert not ((under_sea == BLOCKS["water"]).any(0) & (under_sea == 0).any(0)).any()


@pytest.mark.parametrize("rise", [0.01, 0.1, 0.4])
def test_a_shore_rises_above_the_water_within_two_columns(rise):
    beach = Heightmap(rise * (np.arange(200.0)[:, None] - 100.3), sea_level=0, smooth=True)
    heights = surface_heights(distances(*filled(beach, (30, 0, -48), (140, 1, 96))), -48)[:, 0]
    assert (np.diff(heights) >= 0).all()
    assert ((heights >= -0.5) & (heights < -0.125)).sum() <= 1


def test_far_forests_are_a_raised_surface_of_leaves():
    box = (-256, -256, -64), (128, 128, 64)
    ids, magnitudes = filled(LAND, *box, 4)
    leaves = BLOCKS.tables.kind[ids] == FOLIAGE
    tops = surface_heights(distances(np.where(leaves, BLOCKS["smooth_stone"], ids), magnitudes), -64, 4)
    ground = LAND.chart(-254, -254, (128, 128), SEED, 4)[0]
    assert leaves.any(2).mean() > 0.1
    assert 4 < np.median((tops - ground)[leaves.any(2)]) < 12


def test_a_games_blocks_keep_their_kind_and_structures_their_cubes():
    blocks = Blocks.default()
    basalt, opal = blocks.add("basalt", smooth=True), blocks.add("opal", smooth=True)
    generator = Heightmap(
        [[0.25]], biomes=[Biome("yard", "brick", [blocks["sand"]])], rock="basalt", smooth=True,
        ores=[Ore("opal", veins=3)], structures=[Structure(np.full((1, 1, 2), "stone"), 1, spacing=8)],
    )  # fmt: skip
    ids = filled(generator, (0, 0, -28), (32, 32, 32), blocks=blocks)[0]
    assert set(np.unique(ids)) == {0, basalt, opal, *(blocks[n] for n in ("brick", "smooth_sand", "stone"))}


def test_an_8_bit_image_gives_an_even_slope():
    true = 100 + np.arange(400) / 23
    image = Image.fromarray(np.tile(np.round(true).astype(np.uint8), (3, 1)))
    heights = Heightmap(image, height=255, smooth=True).chart(0, 1, (400, 1))[0][:, 0]
    assert abs(heights - np.round(true)).max() < 0.5
    assert np.diff(heights)[50:-50] == pytest.approx(1 / 23, rel=0.1)


def test_a_heightmap_passes_through_its_samples_and_stays_between_them():
    heights = Heightmap(SAMPLES, scale=4, smooth=True).chart(0, 0, (33, 25))[0]
    assert heights[::4, ::4] == pytest.approx(SAMPLES, abs=1e-5)
    assert SAMPLES.min() - 1e-5 <= heights.min() < heights.max() <= SAMPLES.max() + 1e-5
    with pytest.raises(ValueError, match="needs version 2"):
        Heightmap(SAMPLES, smooth=True, version=1)


def test_smooth_is_in_the_identity_only_when_true():
    assert Terrain().identity()["parameters"] == {}
    assert LAND.identity()["parameters"] == {"smooth": True}
    assert Generator.from_identity(LAND.identity()).smooth
    assert HILLS.identity()["parameters"]["smooth"] is True
    with pytest.raises(TypeError, match="smooth"):
        Terrain(smooth="yes")


def test_the_spawn_point_is_on_the_surface_and_on_a_gentle_slope():
    hills = Heightmap(SAMPLES / 3, scale=9, repeat=True, smooth=True)
    with VoxelWorld(hills, chunk_size=16, bounds=((0, 0, -32), (32, 32, 32))) as world:
        world[10:12, 3:30, -20:9] = "brick"
        for x, y in np.random.default_rng(2).integers(0, 32, (25, 2)).tolist():
            feet = world.spawn_point(x, y)
            hit = world.raycast((feet[0], feet[1], feet[2] + 1.5), (0, 0, -1), 3)
            assert hit.point[2] == pytest.approx(feet[2], abs=0.002)
            assert hit.normal[2] > 0.64


@pytest.mark.slow
def test_stage_functions_keep_heights_unrounded_and_what_they_carve_is_empty():
    def tilt(out, region):
        for i, j in np.ndindex(out.shape):
            out[i, j] = 10 + 0.1 * (region.x + i * region.step)

    def trench(out, region, ground):
        for i, j, k in np.ndindex(out.shape):
            if region.y + j == 3 and ground.depth[i, j, k] == 0:
                out[i, j, k] = 0

    generator = Terrain(height=tilt, caves=trench, trees=(), biomes=[Biome("lawn")], smooth=True)
    distance = distances(*filled(generator, (0, 0, 0), (20, 4, 20)))
    assert surface_heights(distance, 0)[:, 0] == pytest.approx(10 + 0.1 * np.arange(20), abs=0.02)
    assert distance[2, 3, 9] == -2


@pytest.mark.slow
def test_serve_makes_a_smooth_world_and_keeps_an_old_ones_ground(tmp_path):
    for name, smooth in (("smooth.db", True), ("blocky.db", False)):
        for asked in (smooth, False):
            with open_world(tmp_path / name, None, False, asked) as served:
                served.has_started = True
                assert served.world.generator.smooth == smooth
        assert examine(tmp_path / name)[0]["generator"].endswith(", smooth") == smooth
    with (
        pytest.raises(StorageError, match="is for a new world"),
        open_world(tmp_path / "blocky.db", None, False, True),
    ):
        pass
