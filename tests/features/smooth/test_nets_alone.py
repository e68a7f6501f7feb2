"""`mesh_smooth`."""

import numpy as np
import pytest

from tests.support.oracle_nets import SlowNets, assert_alike, mesh_triangles, open_edges
from voxelecs import Blocks, mesh_smooth


def ball(side, radius):
    distances = np.linalg.norm(np.indices((side,) * 3) - (side - 1) / 2, axis=0)
    return np.clip((radius - distances) / 2, -1, 1).astype(np.float32)


def test_a_ball_is_round_closed_and_faces_outwards():
    mesh = mesh_smooth(ball(24, 9))
    positions, normals, colors, indices = mesh.arrays()
    outwards = positions - 11.5
    assert np.abs(np.linalg.norm(outwards, axis=1) - 9).max() < 0.05
    assert np.allclose(np.linalg.norm(normals, axis=1), 1)
    assert (normals * outwards / 9).sum(axis=1).min() > 0.99
    assert np.linalg.det(outwards[indices]).sum() / 6 == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.02)
    assert not open_edges(indices.tolist())
    assert mesh.vertex_count == mesh.triangle_count // 2 + 2
    assert mesh.bounds == (tuple(positions.min(axis=0)), tuple(positions.max(axis=0)))
    assert (colors == 1).all()


@pytest.mark.parametrize(
    "shape", [(3, 3, 3), (7, 6, 5), (4, 3, 64), (3, 4, 65), (3, 3, 130), (255, 3, 3), (3, 3, 255)]
)
def test_noise_equals_the_slow_meshers(shape):
    rng, blocks = np.random.default_rng(sum(shape)), Blocks()
    density = np.pad(rng.uniform(-1, 1, np.subtract(shape, 2)), 1, constant_values=-0.4).astype(np.float32)
    density[rng.random(shape) < 0.05], density[-2, -2, -2] = 0, 1
    blocks.add("ground", smooth=True)
    slow = SlowNets((density > 0) * blocks["ground"], density, blocks.tables, offset=(0.5, 0.5, 0.5))
    found = mesh_triangles(mesh_smooth(density))
    expected = [tuple((at, 0, *rest) for at, _, *rest in each) for each in slow.triangles(found)]
    assert_alike(found, expected)


@pytest.mark.parametrize("shape", [(2, 5, 6), (5, 2, 70), (6, 5, 2), (9, 8, 127), (45, 45, 45)])
def test_each_crossed_edge_inside_the_array_gives_a_quad(shape):
    density = np.random.default_rng(1).uniform(-1, 1, shape)
    crossed = sum(
        np.diff(np.moveaxis(density > 0, axis, 0), axis=0)[:, 1:-1, 1:-1].sum() for axis in range(3)
    )
    mesh = mesh_smooth(density)
    positions, _, _, indices = mesh.arrays()
    assert mesh.triangle_count == 2 * crossed
    assert len(np.unique(indices)) == len(positions)
    assert np.ptp(positions[indices], axis=1).max() <= 2


@pytest.mark.parametrize("density", [np.ones((5, 5, 5)), np.zeros((5, 5, 5)), [[[1, -1]] * 2] * 2])
def test_no_surface_gives_an_empty_mesh(density):
    mesh = mesh_smooth(density)
    assert mesh.triangle_count == mesh.vertex_count == len(mesh.arrays().positions) == 0


def test_types_and_layouts_do_not_matter():
    density = ball(12, 4)[1:, :, :-1].astype(np.float16)
    frozen = density.astype(np.float32)
    frozen.setflags(write=False)
    expected = mesh_triangles(mesh_smooth(frozen))
    others = [density, density.astype(">f4"), density.astype(np.longdouble), density.tolist()]
    others += [np.asfortranarray(frozen), frozen.repeat(2, axis=2)[..., ::2]]
    others.append(np.ma.masked_invalid(np.where(density == -1, np.nan, density)))
    for other in others:
        assert mesh_triangles(mesh_smooth(other)) == expected


def test_the_least_positive_sample_is_solid():
    density = np.zeros((3, 3, 3))
    density[1, 1, 1] = 1e-300
    arrays = mesh_smooth(density).arrays()
    assert len(arrays.indices) == 12
    assert ((arrays.positions - 1) * arrays.normals > 0).all()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("value", [np.nan, np.inf, -1.001, 1.001])
@pytest.mark.parametrize("index", [(0, 1, 2), (4, 4, 4)])
def test_a_bad_sample_is_named(dtype, value, index):
    density = np.zeros((5, 5, 5), dtype)
    density[index] = value
    with pytest.raises(
        ValueError, match=rf"from -1 to 1, but density\[{index[0]}, {index[1]}, {index[2]}\] is"
    ):
        mesh_smooth(density)


@pytest.mark.parametrize(
    "density", [0.5, np.zeros((4, 4)), np.zeros((1, 4, 4)), np.zeros((2, 2, 256)), [[[0], [0, 0]]]]
)
def test_a_bad_shape_is_refused(density):
    with pytest.raises(ValueError, match="density must"):
        mesh_smooth(density)


@pytest.mark.parametrize("dtype", [bool, np.uint8, complex, str])
def test_a_bad_type_is_refused(dtype):
    with pytest.raises(TypeError, match="must hold floats"):
        mesh_smooth(np.zeros((3, 3, 3), dtype))
