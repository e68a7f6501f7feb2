import json
import traceback

import numba
import numpy as np
import pytest

from voxelecs.blocks.registry import Blocks
from voxelecs.generation.generator import Generator, as_generator, from_identity
from voxelecs.generation.simple import Empty, Flat
from voxelecs.jit.user_kernels import kernel


def slope(out, region):
    for i in range(out.shape[0]):
        for k in range(out.shape[2]):
            if region.z + k * region.step < region.x + i * region.step + region.seed:
                out[i, 0, k] = int(region.params[0])
    if region.y == 16:
        out[0, 0, out.shape[2]] = 1  # past the end
    if region.y == 32:
        raise RuntimeError("no land here")


compiled_slope = kernel(slope)
either_kind = pytest.mark.parametrize("function", [slope, compiled_slope], ids=["plain", "kernel"])


@either_kind
def test_a_function_gets_its_place_step_seed_and_params(function):
    voxels = Generator(function, params=[3]).generate((-8, 0, -6), (7, 4, 9), seed=2, step=2)
    x, z = np.ogrid[-8:7:2, -6:9:2]
    assert voxels.shape == (8, 2, 8)
    assert (voxels[:, 0] == np.where(z < x + 2, 3, 0)).all()
    assert not voxels[:, 1].any()


@either_kind
def test_a_chunk_that_raises_fails_alone_and_points_at_the_line(function):
    generator = Generator(function, params=[3])
    origins = np.array([[0, 0, 0], [0, 16, 0], [0, 32, 0], [0, 48, 64]])
    good, outside, raised, empty = generator.bound_to(Blocks.default(), 0).chunks(origins, 16)
    assert (good.dense(16) == generator.generate((0, 0, 0), (16, 16, 16))).all()
    assert empty.handle == 0
    assert isinstance(outside, IndexError)
    assert "past the end" in "".join(traceback.format_exception(outside))
    assert isinstance(raised, RuntimeError)
    assert "raise RuntimeError" in "".join(traceback.format_exception(raised))


@either_kind
def test_an_unregistered_id_fails_the_chunk(function):
    [result] = (
        Generator(function, params=[60000]).bound_to(Blocks.default(), 0).chunks(np.zeros((1, 3), int), 16)
    )
    assert isinstance(result, ValueError)
    assert "60000" in str(result)


def test_a_kernel_that_does_not_compile_quotes_its_line():
    @kernel
    def broken(out, region):
        out[0, 0, 0] = region.altitude

    bound = as_generator(broken).bound_to(Blocks.default(), 0)
    with pytest.raises(TypeError, match=r"out\[0, 0, 0\] = region.altitude"):
        bound.warm_up()
    assert isinstance(bound.chunks(np.zeros((1, 3), int), 16)[0], TypeError)


def test_a_bare_njit_function_is_bounds_checked_too():
    @numba.njit
    def careless(out, region):
        out[0, 0, 99] = 1

    with pytest.raises(IndexError):
        as_generator(careless).generate((0, 0, 0), (4, 4, 4))


def test_returning_an_array_instead_of_filling_is_an_error():
    with pytest.raises(TypeError, match="must fill"):
        as_generator(lambda out, region: np.ones_like(out)).generate((0, 0, 0), (4, 4, 4))


def test_seeds_of_any_size_stay_distinct():
    seen = []
    generator = as_generator(lambda out, region: seen.append(region.seed))
    seeds = [0, -1, 2**63 - 1, -(2**63), 2**63, 2**64, -(2**64), 10**100]
    for seed in seeds:
        generator.generate((0, 0, 0), (1, 1, 1), seed=seed)
    assert seen[:4] == seeds[:4]
    assert len(set(seen)) == len(seeds)


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda: as_generator(5), "generator"),
        (lambda: as_generator(Flat), "Flat"),
        (lambda: as_generator(lambda out: None), "generator"),
        (lambda: Generator(slope, name=""), "name"),
        (lambda: Generator(slope, name="voxelecs.Terrain"), "name"),
        (lambda: Generator(slope, version=1.5), "version"),
        (lambda: Generator(slope, sky_top=2**40), "sky_top"),
        (lambda: Generator(slope, params=["a"]), "params"),
        (lambda: Generator(slope, params=[float("nan")]), "params"),
        (lambda: Flat(height=0.5), "height"),
        (lambda: Flat(block=-1), "block"),
        (lambda: Flat(version=99), "version"),
        (lambda: Flat(block="stnoe").bound_to(Blocks.default(), 0), "stone"),
        (lambda: Flat().generate((0, 0, 0), (1, 1, 1), seed=1.0), "seed"),
        (lambda: Flat().generate((0, 0, 0), (1, 1, 1), step=0), "step"),
    ],
)
def test_nonsense_is_refused_by_name(make, word):
    with pytest.raises((TypeError, ValueError), match=word):
        make()


def test_flat_is_solid_below_its_height_and_adds_its_block():
    blocks = Blocks()
    bound = Flat(5, "sand").bound_to(blocks, 0)
    origins = np.array([[0, 0, -16], [0, 0, 0], [0, 0, 16]])
    assert bound.survey(origins, 16).tolist() == [blocks["sand"], -1, 0]
    assert bound.chunks(origins, 16)[1].dense(16)[3, 3].tolist() == [blocks["sand"]] * 5 + [0] * 11


def test_identities_rebuild_built_ins_but_not_a_games_function():
    for generator in (Empty(), Flat(-3, "dirt")):
        rebuilt = from_identity(json.loads(json.dumps(generator.identity())))
        assert type(rebuilt) is type(generator)
        assert rebuilt.identity() == generator.identity()
    assert from_identity(Generator(slope, params=[1]).identity()) is None
    assert Generator(slope, params=[1]).identity() != Generator(slope, params=[2]).identity()
