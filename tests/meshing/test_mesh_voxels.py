"""What the mesher guarantees, stated without the oracle."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.chunk_box import ChunkBox, patches
from tests.support.oracle import FLAGS, RED, Z, mesh_faces
from voxelecs.blocks.registry import Blocks
from voxelecs.meshing import vertex
from voxelecs.meshing.batch import mesh_batch, mesh_tiles
from voxelecs.meshing.voxels import mesh_voxels

BLOCKS = Blocks.default()
STONE = BLOCKS["stone"]


def scene(*placed, n=4):
    padded = np.zeros((n + 2,) * 3, np.uint16)
    for voxel, name in placed:
        padded[tuple(np.add(voxel, 1))] = BLOCKS[name]
    return padded


def shown(*placed):
    """The faces by (voxel, face)."""
    return {(face.voxel, face.face): face for face in mesh_faces(mesh_voxels(scene(*placed), BLOCKS))}


def heights(face):
    return sorted({corner[Z] for corner in face.corners})


def test_one_block_is_a_closed_cube_wound_outwards():
    mesh = mesh_voxels(scene(((1, 2, 3), "stone")), BLOCKS)
    positions, normals, colors, indices = mesh.arrays()
    assert (mesh.quad_count, mesh.triangle_count, mesh.vertex_count, mesh.nbytes) == (6, 12, 24, 384)
    assert mesh.bounds == ((1, 2, 3), (2, 3, 4))
    a, b, c = positions[indices].transpose(1, 0, 2)
    np.testing.assert_array_equal(np.cross(b - a, c - a), normals[indices[:, 0]])
    np.testing.assert_array_equal(((positions - (1.5, 2.5, 3.5)) * normals).sum(axis=1), 0.5)
    np.testing.assert_allclose(colors[0], BLOCKS.tables.color[STONE, 0] / 255, rtol=1e-6)


@pytest.mark.parametrize("fill", ["air", "stone", "water", "glass"])
def test_a_uniform_cube_gives_an_empty_mesh(fill):
    mesh = mesh_voxels(np.full((18, 18, 18), BLOCKS[fill]), BLOCKS)
    assert mesh.quad_count == 0
    assert [array.shape for array in mesh.arrays()] == [(0, 3), (0, 3), (0, 4), (0, 3)]


@pytest.mark.parametrize("name", ["stone", "glass"])
def test_a_whole_chunk_in_air_is_six_quads(name):
    mesh = mesh_voxels(np.pad(np.full((64, 64, 64), BLOCKS[name]), 1), BLOCKS)
    assert (mesh.quad_count, mesh.bounds) == (6, ((0, 0, 0), (64, 64, 64)))


def test_a_sunlit_sea_is_one_quad():
    box = ChunkBox(np.full((48, 48, 24), BLOCKS["water"]), (-16, -16, -16), 16, BLOCKS)
    assert box.meshes([(0, 0, 0)])[0].quad_counts == (0, 0, 0, 1, 0)


def test_a_dark_hall_merges_too():
    voxels = np.full((48, 48, 48), STONE)
    voxels[18:30, 18:30, 18:30] = 0
    mesh = ChunkBox(voxels, (-16, -16, -16), 16, BLOCKS).meshes([(0, 0, 0)], ambient_occlusion=False)[0]
    assert mesh.quad_count == 6
    assert not mesh.vertices["light"].any()


def test_a_checkerboard_of_64_keeps_every_face():
    mesh = mesh_voxels(np.indices((66, 66, 66)).sum(axis=0) % 2, BLOCKS)
    assert mesh.quad_count == 3 * 64**3
    assert (
        mesh.vertices["position"].sum(axis=0, dtype=np.int64).tolist() == [mesh.vertex_count * 32 * 256] * 3
    )


def test_six_faces_for_every_voxel_fit():
    padded = np.where(np.indices((66, 66, 66)).sum(axis=0) % 2, BLOCKS["glass"], BLOCKS["water"])
    assert mesh_voxels(padded, BLOCKS).quad_count == 6 * 64**3


def test_the_four_diagonal_floor_faces_shade_alike_at_their_centres():
    padded = scene(((2, 2, 1), "stone"), n=5)
    padded[:, :, 1] = STONE
    positions, _, colors, _ = mesh_voxels(padded, BLOCKS).arrays()
    centres = (positions[0::4] + positions[2::4]) / 2  # on the diagonal that both triangles share
    shades = {
        tuple(centre): shade
        for centre, shade in zip(centres.tolist(), colors[0::4, 0] + colors[2::4, 0], strict=True)
    }
    assert len({shades[x, y, 1] for x in (1.5, 3.5) for y in (1.5, 3.5)}) == 1
    assert shades[1.5, 2.5, 1] < shades[1.5, 1.5, 1]


@pytest.mark.parametrize("left", [7, 15])
@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        (("glass", "glass"), set()),
        (("glass", "stone"), {"stone"}),
        (("glass", "leaves"), {"glass", "leaves"}),
        (("leaves", "leaves"), set()),
        (("leaves", "pine_leaves"), {"leaves"}),
        (("water", "glass"), {"water", "glass"}),
    ],
)
def test_see_through_pairs_also_across_a_border(pair, expected, left):
    box = ChunkBox([[[BLOCKS[name]]] for name in pair], (left, 8, 8), 16, BLOCKS)
    between = {((left, 8, 8), 0), ((left + 1, 8, 8), 1)}
    assert {BLOCKS.name(face.block) for face in box.faces() if face[:2] in between} == expected


def test_a_liquid_is_lowered_unless_its_family_is_above_and_steps_between_sources_are_closed():
    faces = shown(((1, 1, 0), "water"), ((1, 1, 1), "water"), ((2, 1, 0), "water"), ((2, 1, 1), "stone"))
    assert ((1, 1, 0), 4) not in faces
    assert heights(faces[(1, 1, 0), 1]) == [0, 256]
    assert heights(faces[(1, 1, 1), 4]) == [224]
    assert heights(faces[(1, 1, 0), 0]) == [224, 256]
    assert ((2, 1, 0), 1) not in faces
    assert [corner[FLAGS] for corner in faces[(2, 1, 0), 4].corners] == [vertex.WAVE] * 4


def test_a_model_hides_only_what_it_covers():
    faces = shown(
        ((1, 1, 1), "slab"),
        ((1, 1, 0), "stone"),
        ((2, 1, 1), "stone"),
        ((0, 1, 1), "slab"),
        ((1, 1, 2), "stone"),
    )
    assert ((1, 1, 0), 4) not in faces
    assert {((2, 1, 1), 1), ((1, 1, 2), 5)} <= faces.keys()
    assert {face for voxel, face in faces if voxel == (1, 1, 1)} == {2, 3, 4}


def test_each_pass_is_a_slice_of_its_own_blocks():
    names = ["stone", "leaves", "glass", "water", "tall_grass"]
    mesh = mesh_voxels(scene(*(((0, 0, 8 - 2 * z), name) for z, name in enumerate(names)), n=9), BLOCKS)
    assert [set(mesh.pass_vertices(p)["block"]) for p in vertex.RenderPass] == [
        {BLOCKS[name]} for name in names
    ]
    assert (mesh.pass_vertices(vertex.RenderPass.FOLIAGE)["flags"] & vertex.SWAY).all()
    with pytest.raises(ValueError, match="render_pass"):
        mesh.pass_vertices(5)


def test_a_lamps_faces_have_its_own_light():
    assert {corner[RED] for face in shown(((1, 1, 1), "lamp")).values() for corner in face.corners} == {255}


def test_any_integer_type_and_layout_gives_the_same_mesh():
    padded = patches(np.random.default_rng(1), (12, 12, 12), range(12))
    frozen = padded.copy()
    frozen.flags.writeable = False
    forms = [padded.astype(dtype) for dtype in ("i1", "u1", ">u2", "i8", "u8")]
    forms += [frozen, np.asfortranarray(padded), padded.repeat(2, axis=2)[..., ::2], padded.tolist()]
    assert {mesh_voxels(form, BLOCKS).vertices.tobytes() for form in forms} == {
        mesh_voxels(padded, BLOCKS).vertices.tobytes()
    }


@pytest.mark.parametrize(
    ("padded", "error"),
    [
        (np.zeros((2, 2, 2), int), ValueError),
        (np.zeros((67, 67, 67), np.uint8), ValueError),
        (np.zeros((4, 4, 5), int), ValueError),
        (np.zeros((4, 4), int), ValueError),
        ([[[0]], [[0, 1]]], ValueError),
        (np.zeros((4, 4, 4)), TypeError),
        (np.full((4, 4, 4), -1), ValueError),
        (np.full((4, 4, 4), 65536), ValueError),
        (np.pad(np.array([[[len(BLOCKS)]]], np.uint16), (3, 0)), ValueError),
        (np.pad(np.array([[[40000]]], np.uint16), (2, 0)), ValueError),
    ],
)
def test_bad_voxels_are_refused_by_name(padded, error):
    with pytest.raises(error, match="padded"):
        mesh_voxels(padded, BLOCKS)


def test_other_bad_arguments_are_refused_by_name():
    with pytest.raises(TypeError, match="blocks"):
        mesh_voxels(scene(), BLOCKS.tables)
    with pytest.raises(TypeError, match="ambient_occlusion"):
        mesh_voxels(scene(), BLOCKS, "no")
    with pytest.raises(ValueError, match="handles"):
        mesh_batch(np.zeros((1, 26), int), 16, BLOCKS.tables)
    with pytest.raises(TypeError, match="padded"):
        mesh_tiles(np.zeros((1, 4, 4, 4), int), BLOCKS.tables)


def test_a_batch_has_none_where_there_is_no_face():
    handles = np.repeat([[0], [-1], [STONE], [BLOCKS["water"]], [STONE]], 27, axis=1)
    handles[4, 14] = -1
    meshes = mesh_batch(handles, 32, BLOCKS.tables)
    assert [mesh and mesh.quad_count for mesh in meshes] == [None, None, None, None, 9]
    assert mesh_batch(handles[:0], 32, BLOCKS.tables) == []


def test_meshes_keep_their_vertices_whatever_is_meshed_later_or_beside_them():
    rng = np.random.default_rng(2)
    tiles = np.array([patches(rng, (34, 34, 34), range(12), count) for count in (80, 0, 5, 200)])

    def vertices(meshes):
        return [mesh and mesh.vertices.tobytes() for mesh in meshes]

    first = mesh_tiles(tiles, BLOCKS.tables)
    alone = vertices(mesh_tiles(tile[np.newaxis], BLOCKS.tables)[0] for tile in tiles)
    with ThreadPoolExecutor(3) as threads:
        others = list(threads.map(lambda _: mesh_tiles(tiles, BLOCKS.tables), range(30)))
    assert all(vertices(meshes) == alone for meshes in [first, *others])
    assert not first[0].vertices.flags.writeable


def test_tables_of_the_wrong_layout_are_refused_and_the_right_ones_still_work():
    tables, padded = Blocks.default().tables, np.pad(np.ones((1, 1, 1), np.uint16), 1)[np.newaxis]
    for kind in (tables.kind.astype(np.int32), tables.kind[::-1], tables.kind[np.newaxis]):
        with pytest.raises(TypeError, match="expected an array"):
            mesh_tiles(padded, tables._replace(kind=kind))
        assert mesh_tiles(padded, tables)[0].quad_count == 6
