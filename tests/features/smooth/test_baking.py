"""The kernels that unpack smooth ground for drawing without shaders, against plain Python."""

from collections import Counter

import numpy as np
import pytest

from tests.support.studio import run_on
from voxelecs import Blocks, Mesh, SmoothMesh, mesh_voxels
from voxelecs.meshing.smooth.mesh import own_blocks, smooth_arrays
from voxelecs.meshing.smooth.slopes import faces_of
from voxelecs.rendering.smooth import baking

BLOCKS = Blocks()
for number in range(4):
    BLOCKS.add(f"ground_{number}", color=(number / 4, 0.5, 1), smooth=True)
IDS = [BLOCKS[f"ground_{number}"] for number in range(4)]
BLOCKS.add("cube", color=(1, 0, 0))


@pytest.fixture(scope="module")
def mesh():
    rng = np.random.default_rng(2)
    x, y, z = np.indices((10, 10, 10))
    depths = np.sin(x) + np.cos(0.8 * y + z) + rng.normal(0, 0.3, x.shape)
    ids = np.where(rng.random(x.shape) < 0.03, BLOCKS["cube"], (depths > 0) * rng.choice(IDS, x.shape))
    return mesh_voxels(ids, BLOCKS, density=np.clip(depths / 2, -1, 1))


def test_a_triangle_shows_its_commonest_block_and_has_vertices_of_its_own_look(mesh):
    vertices, indices = mesh.smooth.vertices, mesh.smooth.indices.astype(np.int32)
    plain, points = smooth_arrays(mesh.smooth, BLOCKS.tables.color), np.empty(len(vertices), baking.POINT)
    baking.unpack_points(vertices, BLOCKS.tables.color, False, (0.0, 0.0, 0.0), points)
    assert np.array_equal(points["position"], plain.positions)
    look_of, looks = baking.choose_looks(vertices, points, indices)
    assert len(set(looks)) == len(looks) > 24
    commonest = [Counter(three).most_common(1)[0][0] for three in own_blocks(vertices)[indices].tolist()]
    assert (looks[look_of] // 36).tolist() == commonest
    sums = plain.normals[indices].sum(axis=1)
    faces = faces_of(sums / np.linalg.norm(sums, axis=1, keepdims=True))
    assert (looks[look_of] // 6 % 6 != faces).mean() < 0.005  # ties

    copies = baking.split_vertices(indices, look_of, len(vertices))
    assert np.array_equal(copies[indices, 0], mesh.smooth.indices)
    assert (copies[indices, 1] == look_of[:, None]).all()
    assert len(np.unique(copies[:, :2], axis=0)) == len(copies)


def test_the_open_edges_are_those_of_one_triangle(mesh):
    vertices, indices = mesh.smooth.vertices, mesh.smooth.indices.astype(np.int32)
    corners = [list(map(tuple, three)) for three in vertices["position"][indices].tolist()]
    edges = [frozenset((three[k], three[(k + 1) % 3])) for three in corners for k in range(3)]
    counts = Counter(edges)
    expected = [index for index, edge in enumerate(edges) if counts[edge] == 1]
    assert baking.open_edges(vertices, indices).tolist() == expected
    assert len(expected) > 100


def test_an_index_beyond_the_vertices_is_refused(mesh, gl_base):
    smooth = SmoothMesh(mesh.smooth.vertices[:-1], mesh.smooth.indices)
    broken = Mesh(mesh.vertices, mesh.quad_counts, mesh.bounds, BLOCKS.tables.color, smooth)
    with pytest.raises(ValueError, match="indices"):
        run_on(gl_base, lambda stage: stage.show(broken), BLOCKS, shaders=False)
