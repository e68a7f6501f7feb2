import hashlib
import math

import numpy as np
import pytest

from voxelecs import noise
from voxelecs.jit.user_kernels import kernel

RANGES = {"perlin": (-1, 1), "fractal": (-1, 1), "ridged": (-1, 1), "warped": (-1, 1), "cellular": (0, 1)}
every_kind = pytest.mark.parametrize("kind", RANGES)
both_dimensions = pytest.mark.parametrize("dimensions", [2, 3])


def grid(kind, shape, corner, frequency, seed=5, step=1, **settings):
    out = np.full(shape, np.nan, np.float32)
    getattr(noise, f"{kind}{len(shape)}")(out, *corner[: len(shape)], frequency, seed, step, **settings)
    return out


def sampled(kind, points, frequency, seed=5):
    if kind == "warped":
        kind, points = "fractal", getattr(noise, f"warp{len(points)}_at")(*points, frequency, seed)
    return getattr(noise, f"{kind}{len(points)}_at")(*points, frequency, seed)


@every_kind
@both_dimensions
def test_a_value_depends_on_its_position_and_not_on_the_grid(kind, dimensions):
    rng = np.random.default_rng(1)
    for frequency in (1 / 64, 0.13, 0.9, 3.7):
        for corner in ((-9, 3, -70), (2**30 - 50, -(2**30), 2**30 - 200)):
            shape, step = (
                tuple(rng.integers(1, 70, dimensions) // (2, 2, 1)[-dimensions:] + 1),
                rng.integers(1, 9),
            )
            points = [c + step * index for c, index in zip(corner, np.indices(shape), strict=False)]
            assert (grid(kind, shape, corner, frequency, step=step) == sampled(kind, points, frequency)).all()


@every_kind
@both_dimensions
def test_values_keep_to_their_range_and_use_much_of_it(kind, dimensions):
    values = grid(kind, (500, 500) if dimensions == 2 else (64, 64, 64), (0, 0, 0), 0.37)
    low, high = RANGES[kind]
    assert low <= values.min()
    assert values.max() <= high
    assert np.ptp(values) > 0.5 * (high - low)


@both_dimensions
def test_perlin_noise_is_smooth_centred_and_as_fine_far_away(dimensions):
    for corner in ((0, 0, 0), (2**30 - 99, 2**30 - 99, -(2**30))):
        values = grid("perlin", (96,) * dimensions, corner, 1 / 12)
        assert abs(values.mean()) < 0.05
        assert 0.2 < values.std() < 0.4
        for axis in range(dimensions):
            assert np.abs(np.diff(values, 2, axis)).max() < 0.1


def test_seeds_of_any_size_give_unrelated_noise():
    fields = [
        grid("perlin", (128, 128), (0, 0), 0.3, seed).ravel() for seed in (0, 1, -1, 2**32, 2**64, 7**99)
    ]
    assert np.abs(np.corrcoef(fields) - np.eye(len(fields))).max() < 0.1


def test_cellular_measures_describe_the_same_cells():
    distance, edge, cell = (
        grid("cellular", (200, 200), (-100, 0), 1 / 20, measure=measure)
        for measure in (noise.DISTANCE, noise.EDGE, noise.CELL)
    )
    assert 90 < len(np.unique(cell)) < 150
    assert edge[1:][cell[1:] != cell[:-1]].max() <= 2 / 20
    assert np.abs(np.diff(distance)).max() <= 1 / 20 + 1e-5


def test_a_spline_meets_its_points_and_never_overshoots():
    xs, ys = (-1, -0.2, 0, 0.1, 1), (-30, 0, 1, 50, 50)
    assert noise.spline(xs, xs, ys).tolist() == list(ys)
    values = noise.spline(np.linspace(-2, 2, 999), xs, ys)
    assert (np.diff(values) >= 0).all()
    assert (values[0], values[-1]) == (-30, 50)


def test_the_noise_never_changes_because_games_saves_depend_on_it():
    digest = hashlib.sha256()
    for kind in RANGES:
        for shape in ((16, 16), (8, 8, 8)):
            digest.update(grid(kind, shape, (-5, 2**29, 3), 0.21).astype("<f4").tobytes())
    assert (digest.hexdigest()[:16], noise.hash3(1, -2, 3, 4)) == ("9fce49251edaaf81", 5563102636301223036)


def test_random_numbers_are_uniform_and_tell_axes_apart():
    values = [noise.random3(x, y, 0, 9) for x in range(-30, 30) for y in range(-30, 30)]
    assert len(set(values)) == len(values)
    counts = np.histogram(values, 10, (0, 1))[0]
    assert counts.sum() == len(values)
    assert counts.min() > 290


def everything(flat, solid, frequency, seed):
    noise.warped2(flat[0], -3, 4, frequency, seed, strength=9)
    noise.cellular2(flat[1], -3, 4, frequency, seed, 2, noise.EDGE)
    noise.ridged3(solid, 1, 2, 3, frequency, seed, octaves=2)
    noise.remap(solid, (-1.0, 0.0, 1.0), (0, 1, 9))
    x, y = noise.warp2_at(1, 2.5, frequency, seed)
    flat[2, 0, 0] = noise.fractal3_at(x, y, 7, frequency, seed)
    flat[2, 0, 1] = noise.cellular2_at(x, y, frequency, seed)
    flat[2, 0, 2] = noise.spline(noise.random2(4, -5, seed), (0, 1), (5.0, 6.0))


def test_a_kernel_gets_the_same_values_and_the_same_refusals():
    results = []
    for function in (everything, kernel(everything)):
        flat, solid = np.zeros((3, 9, 11), np.float32), np.zeros((4, 5, 6), np.float32)
        function(flat, solid, 0.07, -12)
        results.append((flat.tolist(), solid.tolist()))
        with pytest.raises(ValueError, match="frequency"):
            function(flat, solid, math.nan, 0)
    assert results[0] == results[1]


def test_views_and_empty_arrays_are_filled_like_any_other():
    whole = np.zeros((8, 8, 8), np.float32)
    noise.perlin3(whole[::2].T, 0, 0, 0, 0.1, 5)
    assert (grid("perlin", (8, 8, 4), (0, 0, 0), 0.1) == whole[::2].T).all()
    assert not whole[1::2].any()
    for kind in RANGES:
        assert grid(kind, (3, 0, 2), (0, 0, 0), 0.1).size == grid(kind, (3, 0), (0, 0), 0.1).size == 0


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda out: noise.perlin3(out, 0, 0, 0, 0.1, 0), "out"),
        (lambda out: noise.perlin2(out.astype(float), 0, 0, 0.1, 0), "out"),
        (lambda out: noise.perlin2(np.broadcast_to(out, (4, 4)), 0, 0, 0.1, 0), "out"),
        (lambda out: noise.perlin2(out, 0.5, 0, 0.1, 0), "x"),
        (lambda out: noise.perlin2(out, 0, 0, 0, 0), "frequency"),
        (lambda out: noise.perlin2(out, 0, 0, 0.1, "7"), "seed"),
        (lambda out: noise.perlin2(out, 0, 0, 0.1, 0, step=0), "step"),
        (lambda out: noise.fractal2(out, 0, 0, 0.1, 0, octaves=99), "octaves"),
        (lambda out: noise.ridged2(out, 0, 0, 0.1, 0, gain=-1), "gain"),
        (lambda out: noise.warped2(out, 0, 0, 0.1, 0, strength=math.inf), "strength"),
        (lambda out: noise.cellular2(out, 0, 0, 0.1, 0, measure=3), "measure"),
        (lambda out: noise.perlin2_at(0, math.nan, 0.1, 0), "y"),
        (lambda out: noise.remap(out, (0, 0), (1, 2)), "xs"),
        (lambda out: noise.remap(out, (0, 1, 2), (1, 2)), "xs"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(call, word):
    out = np.zeros((4, 4), np.float32)
    with pytest.raises((TypeError, ValueError), match=word):
        call(out)
    assert not out.any()
