"""A game's own generator with density."""

import numpy as np
import pytest

from voxelecs import Blocks, Flat, Generator, Planet, Terrain, UsageError, VoxelWorld, kernel

BLOCKS = Blocks.default()
ROCK, TURF = BLOCKS.ensure("smooth_stone"), BLOCKS.ensure("smooth_grass")
SAND, BRICK, WATER = BLOCKS.ensure("smooth_sand"), BLOCKS["brick"], BLOCKS["water"]
IDS = (0, 0, 0, TURF, SAND, BRICK, WATER)
DENSITIES = (-np.inf, -3.0, -1.0, -0.25, 0.0, 0.001, 0.5, 1.0, np.inf)


def jumble(out, region, density):
    """Every pairing of a kind of block with a kind of density."""
    for i, j, k in np.ndindex(out.shape):
        x, y, z = region.x + i * region.step, region.y + j * region.step, region.z + k * region.step
        bits = (x * 7919 + y * 104729 + z * 1299709 + x * y * z) % 1009
        out[i, j, k], density[i, j, k] = IDS[bits % 7], DENSITIES[bits % 9]
        if x == region.params[0] and y == 3 and z == 4:
            density[i, j, k] = np.nan


FAST_JUMBLE = kernel(jumble)
either = pytest.mark.parametrize("fn", [jumble, FAST_JUMBLE], ids=["plain", "kernel"])


def slope(out, region, density):
    x, _, z = np.indices(out.shape) * region.step + 0.5
    density[:] = (0.3 * (region.x + x) - (region.z + z)) / 2


def filled(generator, corner, shape, step=1):
    ids, magnitudes = np.empty(shape, np.uint16), np.empty(shape, np.uint8)
    generator.bound_to(BLOCKS, 0).fill(ids, *corner, step, magnitudes)
    return ids, magnitudes


def reconciled(corner, n):
    written, density = np.zeros((n + 2,) * 3, np.uint16), np.zeros((n + 2,) * 3, np.float32)

    class Region:
        x, y, z = (part - 1 for part in corner)
        step, params = 1, (0.5,)

    jumble(written, Region, density)
    ids = written.copy()
    for i, j, k in np.ndindex(n, n, n):
        at = i + 1, j + 1, k + 1
        sides = (0, 0, -1), (-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, 1)
        if written[at] in (TURF, SAND) and -np.inf < density[at] <= 0:
            ids[at] = 0
        elif written[at] in (0, WATER) and density[at] > 0:
            beside = [written[tuple(np.add(at, side))] for side in sides]
            ids[at] = next((block for block in beside if block in (TURF, SAND)), ROCK)
    magnitudes = np.floor(np.minimum(abs(density), 1) * 127 + 0.5)
    return ids[1:-1, 1:-1, 1:-1], magnitudes[1:-1, 1:-1, 1:-1]


@either
def test_ids_and_density_are_made_to_agree_in_any_box(fn):
    generator = Generator(fn, smooth=True, params=[0.5])
    ids, magnitudes = reconciled((-16, 0, 16), 16)
    assert (ids == ROCK).any()
    bound = generator.bound_to(BLOCKS, 0)
    (chunk,) = bound.chunks(np.array([[-16, 0, 16]]), 16)
    assert bound.has_density
    assert (chunk.dense(16) == ids).all()
    assert (chunk.magnitudes(16) == magnitudes).all()
    part = filled(generator, (-13, 5, 20), (7, 1, 9))
    assert (part[0] == ids[3:10, 5:6, 4:13]).all()
    assert (part[1] == magnitudes[3:10, 5:6, 4:13]).all()


@either
def test_a_nan_fails_its_own_chunk_only(fn):
    bound = Generator(fn, smooth=True, params=[15]).bound_to(BLOCKS, 0)
    bad, good = bound.chunks(np.array([[0, 0, 0], [16, 0, 0]]), 16)
    assert isinstance(bad, ValueError)
    assert "NaN, for the voxel (15, 3, 4)" in str(bad)
    assert good.has_density


@pytest.mark.parametrize("step", [1, 2, 16])
def test_a_function_that_ignores_the_step_puts_the_ground_in_one_place(step):
    box = (0, 0, -4 * step), (8 * step, step, 8 * step)
    density = Generator(slope, smooth=True).generate_density(*box, step=step)[:, 0]
    top, columns = (density > 0).sum(1) - 1, np.arange(8)
    below, above = density[columns, top], density[columns, top + 1]
    heights = (top - 3.5 + below / (below - above)) * step
    assert heights == pytest.approx(0.3 * (columns + 0.5) * step, abs=0.02 if step == 1 else 0.5)


def test_the_default_material_can_be_named():
    named = Generator(slope, smooth="smooth_sand")
    assert filled(named, (0, 0, -9), (1, 1, 1))[0].item() == SAND
    assert named.identity()["parameters"]["smooth"] == "smooth_sand"
    assert Generator(slope, smooth=True).identity()["parameters"]["smooth"] is True
    assert "smooth" not in Generator(lambda out, region: None).identity()["parameters"]
    with pytest.raises(ValueError, match="added with smooth=True, not 'brick'"):
        Generator(slope, smooth="brick").bound_to(BLOCKS, 0)


def test_a_smooth_block_may_be_added_after_binding():
    def paint(out, region, density):
        out[:], density[:] = blocks["cheese"], -1

    blocks = Blocks.default()
    bound, out = Generator(paint, smooth=True).bound_to(blocks, 0), np.ones((2, 2, 2), np.uint16)
    blocks.add("cheese", smooth=True)
    bound.fill(out, 0, 0, 0)
    assert not out.any()


def test_smooth_blocks_with_no_density_are_full():
    flat = Flat(0, "smooth_grass")
    assert not flat.bound_to(BLOCKS, 0).has_density
    assert flat.generate_density((0, 0, -1), (1, 1, 1)).tolist() == [[[1, -1]]]
    assert Flat().generate_density((0, 0, -1), (1, 1, 1)).tolist() == [[[1, -1]]]


def test_misuse_is_refused_with_its_cause():
    with pytest.raises(TypeError, match=r"Generator\(fn, smooth=True\)"):
        Generator(slope)
    with pytest.raises(TypeError, match=r"Generator\(fn, smooth=True\)"):
        VoxelWorld(slope)
    with pytest.raises(TypeError, match=r"function of \(out, region, density\)"):
        Generator(lambda out, region: None, smooth=True)
    with pytest.raises(TypeError, match="smooth must be"):
        Generator(slope, smooth=1.5)
    with pytest.raises(TypeError, match="smooth"):
        Planet(smooth=True)
    with pytest.raises(UsageError, match="cannot be called from another"):
        filled(Generator(lambda out, region: Terrain(smooth=True)(out, region)), (0, 0, 0), (1, 1, 1))
    with pytest.raises(TypeError, match="would be ignored"):
        filled(Generator(lambda out, region, density: -density, smooth=True), (0, 0, 0), (1, 1, 1))
    with pytest.raises(ValueError, match="block id 9999"):
        filled(Generator(lambda out, region, density: out.fill(9999), smooth=True), (0, 0, 0), (1, 1, 1))
    with pytest.raises(ValueError, match="shape of out"):
        Flat().bound_to(BLOCKS, 0).fill(np.empty((2, 2, 2), np.uint16), 0, 0, 0, 1, np.empty(8, np.uint8))
