"""Meshes as smooth ground."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.support import meshes_oracle as oracle
from tests.support.meshes import QUARTERS, SQUARE, ball, box, filled, textured_square, together, turned
from voxelecs import Blocks, Flat, VoxelWorld, mesh_smooth
from voxelecs.features.voxelizing.bit_grids import shifted
from voxelecs.features.voxelizing.voxelize import voxelize


@pytest.mark.parametrize("seed", range(2))
def test_density_is_half_the_signed_distance(seed):
    mesh = turned([ball(subdivisions=0), box(hi=(2, 3, 4))][seed], seed)
    model = voxelize(mesh, 12, smooth=True)
    triangles, wider = oracle.in_voxels(mesh, 12), tuple(side + 4 for side in model.size)
    expected = np.minimum(oracle.distances(triangles, oracle.centers(wider) - 2) / 2, 1).reshape(wider) * 127
    got = model.magnitudes.dense(((-2, -2, -2), tuple(side + 2 for side in model.size)))
    assert np.abs(got - expected).max() < 0.51
    assert np.array_equal(filled(model), oracle.winding_numbers(triangles, model.size) > 0.5)


@pytest.mark.parametrize("mapping", [None, lambda material: "smooth_stone"])
def test_a_pasted_ball_is_round(mapping):
    with VoxelWorld(Flat()) as world:
        world.blocks.ensure("smooth_stone")
        world.paste(voxelize(ball(subdivisions=4), 20, smooth=True), (0, 0, 10), mapping=mapping)
        assert world.blocks.name(world[10, 10, 20]) == ("smooth_stone" if mapping else "smooth_#c8c8c8")
        points = mesh_smooth(world.density[-4:24, -4:24, 6:34]).arrays().positions
    assert np.abs(np.linalg.norm(points - 13.5, axis=1) - 10).max() < 0.06


def test_overlapping_parts_leave_no_air_between_them():
    mesh = together(ball(subdivisions=1), ball((0.7, 0.2, 0.1), 0.8, subdivisions=1))
    model = voxelize(mesh, 14, smooth=True)
    assert np.array_equal(filled(model), oracle.winding_numbers(oracle.in_voxels(mesh, 14), model.size) > 0.5)


@pytest.mark.parametrize("seed", range(3))
def test_a_sheet_is_thickened_so_that_it_shows(seed):
    sheet = turned(SQUARE, seed) if seed else SQUARE
    density = voxelize(sheet, 16, smooth=True).to_density(Blocks())
    assert (density[filled(voxelize(sheet, 16))] > 0).all()
    away = oracle.distances(oracle.in_voxels(sheet, 16), oracle.centers(density.shape))
    near = away < 1.5
    assert np.abs(density.reshape(-1)[near] - (0.87 - away[near]) / 2).max() < 0.02


def test_smooth_ground_has_the_colours_of_the_mesh():
    model = voxelize(textured_square(QUARTERS), 4, smooth=True)
    assert set(model.names) == {"smooth_#ff0000", "smooth_#00ff00", "smooth_#0000ff", "smooth_#ffff00"}


@pytest.mark.parametrize("thickness", [0.1, 0.3, 0.5, 0.8, 1.2])
@pytest.mark.parametrize("seed", range(3))
def test_a_thin_slanted_wall_has_no_holes(thickness, seed):
    plate = turned(box(hi=(24, 24, thickness)), seed)
    size = round(np.ptp(plate[0], axis=0).max())
    ground, triangles = filled(voxelize(plate, size, smooth=True)), oracle.in_voxels(plate, size)
    axis = np.abs(np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1))).max(axis=0).argmax()
    outline, covered = filled(voxelize(plate, size)).any(axis=axis), ground.any(axis=axis)
    inner = sliding_window_view(outline, (3, 3)).all(axis=(2, 3))
    assert inner.sum() > 200
    assert covered[1:-1, 1:-1][inner].all()


@pytest.mark.parametrize("seed", range(6))
def test_the_edges_of_a_thick_part_are_not_thickened(seed):
    mesh = turned(box(), seed)
    model = voxelize(mesh, 20, smooth=True)
    triangles = oracle.in_voxels(mesh, 20)
    changed = np.argwhere(filled(model) != (oracle.winding_numbers(triangles, model.size) > 0.5)) + 0.5
    assert not len(changed) or oracle.distances(triangles, changed).max() < 1e-3  # on the surface is a tie


@pytest.mark.parametrize("thickness", [0.01, 0.4])
@pytest.mark.parametrize("seed", range(3))
def test_a_fin_is_joined_to_its_body(thickness, seed):
    mesh = turned(together(box(hi=(10, 10, 10)), box((9, 1, 5), (22, 9, 5 + thickness))), seed)
    ground = filled(voxelize(mesh, 24, smooth=True))
    first = np.zeros_like(ground)
    first[tuple(np.argwhere(ground)[0])] = True
    assert np.array_equal(oracle.flooded(first, ~ground, np.zeros((3, *ground.shape), bool)), ground)


@pytest.mark.parametrize("step", [-1, 1])
@pytest.mark.parametrize("axis", range(3))
def test_a_shift_carries_between_words(axis, step):
    voxels = np.pad(np.random.default_rng(0).random((4, 5, 190)) < 0.5, 1)
    before, after = (
        np.packbits(each, axis=-1, bitorder="little").view(np.uint64)
        for each in (voxels, np.roll(voxels, step, axis))
    )
    assert np.array_equal(shifted(before, axis, step), after)
