import numpy as np
import pytest

from tests.support.chunk_box import ChunkBox, patches
from tests.support.oracle import difference, expected_faces, mesh_faces
from voxelecs.blocks.registry import Blocks
from voxelecs.meshing.custom import Mesher, add_face, add_quad
from voxelecs.meshing.vertex import FACE_NORMALS
from voxelecs.meshing.voxels import mesh_voxels

BLOCKS = Blocks.default()
STONE, DIRT, GRASS, SAND, SNOW, GLASS = (
    BLOCKS[name] for name in ("stone", "dirt", "grass", "sand", "snow", "glass")
)


def every_face(voxels, kinds, quads):
    n = len(voxels) - 2
    for x, y, z in np.ndindex(n, n, n):
        block = voxels[x + 1, y + 1, z + 1]
        for face in range(6 if block else 0):
            dx, dy, dz = FACE_NORMALS[face]
            if kinds[voxels[x + 1 + dx, y + 1 + dy, z + 1 + dz]] != 1:
                add_face(quads, block, x, y, z, face)


def odd_things(voxels, kinds, quads):
    """What it does depends on the first voxel."""
    block = voxels[1, 1, 1]
    if block == GLASS:
        add_quad(quads, block, (0, 0, 0), (1, 0.0, 0), (0.5, 1, 1), (0.5, 1, 1))
    elif block == STONE:
        add_quad(quads, voxels[1, 1, 99], (0, 0, 0), (0, 0, 0), (0, 0, 0), (0, 0, 0))
    elif block == DIRT:
        add_quad(quads, block, (0, 0, 0), (1, np.nan, 0), (0, 0, 0), (0, 0, 0))
    elif block == GRASS:
        quads[0, 0] = -1
    elif block == SAND:
        for row, column in np.ndindex(11, 13):
            quads[row, column] = -7 * row * column - 1
        quads[0, 0] = 10


@pytest.fixture(scope="module")
def cubes():
    return Mesher(every_face)


@pytest.fixture(scope="module")
def odd():
    return Mesher(odd_things)


def test_a_plain_cube_mesher_shows_the_faces_of_the_built_in_one(cubes):
    padded = patches(np.random.default_rng(1), (18, 18, 18), [STONE, DIRT, BLOCKS["lamp_red"]])
    expected = expected_faces(padded, BLOCKS.tables, ambient_occlusion=False)
    assert not difference(mesh_faces(mesh_voxels(padded, BLOCKS, mesher=cubes)), expected)


def test_the_buffer_grows_to_hold_every_quad(cubes):
    checkerboard = np.indices((34, 34, 34)).sum(axis=0) % 2
    mesh = mesh_voxels(checkerboard, BLOCKS, mesher=cubes)
    assert mesh.quad_count == 3 * 32**3
    assert mesh.bounds == ((0, 0, 0), (32, 32, 32))


def test_its_quads_are_lit_in_a_batch(cubes):
    voxels = np.full((16, 16, 16), STONE)
    voxels[2:14, 8, 8] = 0
    voxels[1, 8, 8] = BLOCKS["lamp"]
    mesh, nothing = ChunkBox(voxels, (0, 0, 0), 16, BLOCKS).meshes([(0, 0, 0), (5, 0, 0)], mesher=cubes)
    far_end = (mesh.vertices["position"] == np.multiply((14, 8, 8), 256)).all(axis=1)
    assert mesh.vertices["light"][far_end].tolist() == [[0, 3 * 17, 3 * 17, 3 * 17]] * 3
    assert nothing is None


def test_a_slanted_triangle_gets_its_blocks_pass_and_its_own_normal(odd):
    mesh = mesh_voxels(np.full((3, 3, 3), GLASS), BLOCKS, mesher=odd)
    assert mesh.quad_counts == (0, 0, 1, 0, 0)
    assert mesh.arrays().positions.tolist() == [[0, 0, 0], [1, 0, 0], [0.5, 1, 1], [0.5, 1, 1]]
    np.testing.assert_allclose(mesh.arrays().normals, [(0, -(0.5**0.5), 0.5**0.5)] * 4, atol=1e-6)


@pytest.mark.parametrize(
    ("block", "error", "words"),
    [(STONE, IndexError, "bounds"), (DIRT, ValueError, "corner"), (GRASS, ValueError, "at most")],
)
def test_its_mistakes_are_exceptions(odd, block, error, words):
    with pytest.raises(error, match=words):
        mesh_voxels(np.full((3, 3, 3), block), BLOCKS, mesher=odd)


def test_rubbish_in_the_buffer_gives_only_rubbish_quads(odd):
    assert ChunkBox([[[SAND]]], (0, 0, 0), 16, BLOCKS).meshes([(0, 0, 0)], mesher=odd)[0].quad_count == 10


def test_a_function_of_the_wrong_form_is_refused():
    with pytest.raises(TypeError, match="voxels, kinds, quads"):
        Mesher(lambda voxels: None)
    with pytest.raises(TypeError, match="mesher must be a Mesher"):
        mesh_voxels(np.zeros((3, 3, 3), int), BLOCKS, mesher=every_face)
