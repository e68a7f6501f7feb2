import itertools

import numpy as np
import pytest

from tests.support.generation import among, beside, unsupported
from voxelecs.blocks.registry import Blocks
from voxelecs.generation.cube_sphere import CubeFace
from voxelecs.generation.planet import Planet
from voxelecs.generation.recipes.settings import Landform

RADIUS, HALF = 80, 112
PLANET = Planet(RADIUS)
BLOCKS = Blocks.default()
AXES = np.ogrid[-HALF:HALF, -HALF:HALF, -HALF:HALF]
ALTITUDE = np.sqrt(sum((axis.astype(np.float32) + 0.5) ** 2 for axis in AXES)) - RADIUS


@pytest.fixture(scope="module")
def globe():
    return PLANET.generate((-HALF,) * 3, (HALF,) * 3, 3, BLOCKS)


def test_a_planet_has_a_solid_core_seas_caves_ores_and_nothing_in_space(globe):
    assert (globe[ALTITUDE < -50] == BLOCKS["stone"]).all()
    assert not globe[PLANET.sky_top <= ALTITUDE + RADIUS].any()
    assert 0.2 < among(globe[(ALTITUDE > -1) & (ALTITUDE < 0)], BLOCKS, "water", "ice").mean() < 0.8
    assert (globe[ALTITUDE < -12] == 0).any()
    assert among(globe, BLOCKS, "_ore").any()


def test_water_meets_air_only_at_sea_level(globe):
    water = globe == BLOCKS["water"]
    assert ALTITUDE[water].max() < 0
    assert ALTITUDE[beside(water) & (globe == 0)].min() >= 0


def test_trees_grow_on_every_side_and_none_floats(globe):
    trees = among(globe, BLOCKS, "log", "leaves", "cactus")
    ground = (globe != 0) & ~trees & (globe != BLOCKS["water"])
    assert {CubeFace.locate(point - HALF)[0] for point in np.argwhere(trees)[::7]} == set(CubeFace)
    assert not unsupported(trees | ground, ground, rounds=30).any()


def test_the_surface_follows_height_at_along_axes_edges_and_corners_alike():
    planet = Planet(RADIUS, caves=None, trees=())
    voxels = planet.generate((-HALF,) * 3, (HALF,) * 3, 3, BLOCKS)
    directions = np.array([d for d in itertools.product((-2, -1, 0, 1, 2), repeat=3) if any(d)])
    radii = np.arange(60, 105, 0.25)
    points = np.array([planet.up_at(d) for d in directions])[:, None] * radii[:, None]
    along = voxels[tuple(np.moveaxis(np.floor(points).astype(int) + HALF, -1, 0))]
    surface = radii[among(along, BLOCKS, "air", "water", "ice").argmax(axis=1)] - RADIUS
    error = np.abs(surface - planet.height_at(directions, 3))
    assert np.ptp(surface) > 6
    assert error.mean() < 0.8
    assert error.max() < 3


def test_a_larger_planet_has_most_biomes_and_stays_round_from_afar():
    planet = Planet(1000)
    assert len(set(planet.biome_at(np.random.default_rng(0).normal(size=(4000, 3)), 1))) >= 13
    voxels = planet.generate((-1280,) * 3, (1280,) * 3, 1, BLOCKS, step=64)
    assert (voxels != 0).sum() * 64**3 == pytest.approx(4.19e9, rel=0.06)
    assert all(among(voxels, BLOCKS, part).any() for part in ("water", "leaves", "turf"))


def test_addresses_convert_both_ways():
    for direction in np.random.default_rng(0).normal(size=(200, 3)):
        face, u, v = CubeFace.locate(direction * 5)
        assert face.direction(u, v) == pytest.approx(direction / np.linalg.norm(direction))
    for face in CubeFace:
        assert face.normal[face // 2] == (-1 if face % 2 else 1)
        assert np.dot(np.cross(face.direction(1, 0), face.direction(0, 1)), face.normal) > 0


def test_neighbouring_cells_are_mutual_and_close_across_every_edge():
    steps = ((1, 0), (-1, 0), (0, 1), (0, -1))

    def middle(face, i, j):
        return np.array(face.direction((2 * i + 1) / 5 - 1, (2 * j + 1) / 5 - 1))

    for face, i, j in itertools.product(CubeFace, range(5), range(5)):
        around = [face.neighbor_cell(i, j, *step, 5) for step in steps]
        assert len(set(around)) == 4
        for (other, a, b), across in zip(around, face.neighbors(), strict=True):
            assert other in (face, across)
            assert (face, i, j) in [other.neighbor_cell(a, b, *step, 5) for step in steps]
            assert np.linalg.norm(middle(face, i, j) - middle(other, a, b)) < 0.4


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda: Planet(radius=0), "radius"),
        (lambda: Planet(radius=float("inf")), "radius"),
        (lambda: Planet(20, height=Landform()), "relief"),
        (lambda: PLANET.height_at((0, 0, 0)), "direction"),
        (lambda: PLANET.up_at((1, 2)), "point"),
        (lambda: CubeFace.locate((0, 0, 0)), "direction"),
        (lambda: CubeFace.POS_X.direction(2, 0), "u"),
        (lambda: CubeFace.POS_X.neighbor_cell(0, 0, 1, 1, 4), "di"),
    ],
)
def test_nonsense_is_refused_by_name(make, word):
    with pytest.raises((TypeError, ValueError), match=word):
        make()
