"""Simplified meshes, against their oracle and against the meshes that they come from."""

import copy
import pickle

import numpy as np
import pytest

from tests.support.chunk_box import ChunkBox, patches
from tests.support.oracle_simplified import merged_quads, quads_of
from voxelecs import Blocks
from voxelecs.meshing import detail, vertex
from voxelecs.meshing.mesh import quad_normals
from voxelecs.meshing.vertex import RenderPass

CUBES = [
    "air",
    "stone",
    "stone",
    "dirt",
    "lamp_red",
    "leaves",
    "pine_leaves",
    "hedge",
    "glass",
    "water",
    "slab",
]


@pytest.fixture(scope="module")
def blocks():
    blocks = Blocks.default()
    blocks.add("hedge", kind="foliage")
    blocks.add("flame", shape="cross", sway=True, light=(9, 7, 2))
    blocks.add("vine", shape="cross", sway=True, climbable=True)
    blocks.add("bramble", shape="cross", sway=True, solid=True)
    blocks.add("ghost", shape="cross", sway=True, kind="transparent")
    blocks.add("banner", shape=[((0.4, 0, 0), (0.6, 1, 1))], sway=True, solid=False)
    for name in ("fence", "torch", "ladder", "wheat", "reeds"):
        blocks.ensure(name)
    return blocks


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setattr(detail, "_WORTHWHILE", 1.0)


def simplified(voxels, blocks, size=16, lit=True):
    box = ChunkBox(voxels, (0, 0, 0), size, blocks, sky_top=70)
    (mesh,) = box.meshes([(0, 0, 0)], lit)
    return box, mesh, detail.simplify([mesh], blocks.tables)[0]


def quads(mesh, render_pass):
    return mesh.pass_vertices(render_pass).reshape(-1, 4)


@pytest.mark.usefixtures("always")
@pytest.mark.parametrize(
    ("size", "shape"), [(16, (16, 16, 16)), (64, (64, 4, 5)), (64, (4, 64, 5)), (64, (5, 4, 64))]
)
def test_cubes_merge_as_the_oracle_says_and_blended_quads_and_models_stay(blocks, size, shape):
    rng = np.random.default_rng(shape)
    voxels = patches(rng, shape, [blocks[name] for name in CUBES], count=90, largest=7)
    voxels[-2:, -2:, -2:], voxels[:2, :2, :2] = blocks["leaves"], blocks["stone"]
    box, mesh, (form, _) = simplified(voxels, blocks, size)
    faces = box.expected_faces()
    for render_pass in (RenderPass.OPAQUE, RenderPass.FOLIAGE):
        old, new = quads(mesh, render_pass), quads(form, render_pass)
        assert len(new) < len(old)
        sides = new["flags"][:, 0] & vertex.FACE_MASK
        for side in range(6):
            expected = merged_quads(f for f in faces if (f.render_pass, f.face) == (render_pass, side))
            assert quads_of(new[sides == side]) == expected
        points = new["position"].astype(np.float32)
        np.testing.assert_array_equal(quad_normals(points), np.array(vertex.FACE_NORMALS)[sides])
        high = np.take_along_axis(
            points > points.min(axis=1, keepdims=True), np.array(vertex.FACE_AXES)[sides, None], 2
        )
        np.testing.assert_array_equal(new["flags"], high @ [vertex.HIGH_U, vertex.HIGH_V] + sides[:, None])
    for render_pass in (RenderPass.TRANSPARENT, RenderPass.LIQUID, RenderPass.MODEL):
        assert form.pass_vertices(render_pass).tobytes() == mesh.pass_vertices(render_pass).tobytes()


@pytest.mark.usefixtures("always")
def test_the_largest_quad_keeps_its_light(blocks):
    _, mesh, (form, _) = simplified(np.full((64, 64, 1), blocks["lamp"]), blocks, 64, lit=False)
    assert form.quad_count == 6
    assert quads_of(quads(form, RenderPass.OPAQUE)) == quads_of(quads(mesh, RenderPass.OPAQUE))


@pytest.mark.usefixtures("always")
def test_no_direction_gains_quads(blocks):
    rng, meshes = np.random.default_rng(0), []
    for _ in range(30):
        meshes += ChunkBox((rng.random((6, 6, 1)) < 0.75) * blocks["stone"], (0, 0, 0), 16, blocks).meshes(
            [(0, 0, 0)], lit=False
        )
    for mesh, (form, _) in zip(meshes, detail.simplify(meshes, blocks.tables), strict=True):
        counts = [np.bincount(each.vertices["flags"] & vertex.FACE_MASK) for each in (mesh, form)]
        assert (counts[1] <= counts[0]).all()
        assert area(form) == area(mesh)


def area(mesh):
    points = mesh.arrays().positions.reshape(-1, 4, 3)
    return np.abs(np.cross(points[:, 1] - points[:, 0], points[:, 3] - points[:, 0])).sum()


@pytest.mark.usefixtures("always")
@pytest.mark.parametrize(
    ("name", "pictures"),
    [
        *[(name, 1) for name in ("tall_grass", "flower_red", "wheat", "reeds")],
        *[(name, 2) for name in ("mushroom", "flame", "vine", "bramble")],
        *[(name, None) for name in ("fence", "torch", "ladder", "banner", "ghost")],
    ],
)
def test_only_small_swaying_plants_are_thinned_and_none_vanishes(blocks, name, pictures):
    _, mesh, (form, _) = simplified(np.full((4, 4, 2), blocks[name]), blocks)
    if pictures is None:
        assert form.quad_counts == mesh.quad_counts
        assert form.vertices.tobytes() == mesh.vertices.tobytes()
        return
    assert form.quad_counts == (0, 32 * pictures, 0, 0, 0)
    kept = quads(form, RenderPass.FOLIAGE)
    assert {quad.tobytes() for quad in kept} <= {quad.tobytes() for quad in quads(mesh, RenderPass.MODEL)}
    assert len(quads_of(kept)) == len(kept)  # no two lie back to back
    voxels = kept["position"].min(axis=1) // 256
    assert np.unique(voxels, axis=0, return_counts=True)[1].tolist() == [pictures] * 32
    leans = quad_normals(kept["position"].astype(np.float32))[:, :2].prod(axis=1) > 0
    assert leans.mean() == 0.5
    assert len(np.unique(np.column_stack([voxels[:, :2], leans]), axis=0)) == 16 * pictures  # stalks line up


def test_a_mesh_reads_the_same_while_it_is_packed(blocks):
    voxels = patches(np.random.default_rng(3), (32, 32, 32), [0, 1, 2, blocks["leaves"], blocks["fern"]], 200)
    _, mesh, result = simplified(voxels, blocks, 32)
    before = mesh.vertices.tobytes(), mesh.quad_counts, mesh.nbytes, mesh.bounds
    mesh.use(result)
    assert detail.drawn_form(mesh) is result.mesh
    assert detail.held_bytes(mesh) < mesh.nbytes
    for each in (mesh, copy.deepcopy(mesh), pickle.loads(pickle.dumps(mesh))):
        assert (each.vertices.tobytes(), each.quad_counts, each.nbytes, each.bounds) == before
    assert not mesh.vertices.flags.writeable
    mesh.use(None)
    assert detail.drawn_form(mesh) is mesh
    assert mesh.vertices.tobytes() == before[0]


def test_a_mesh_with_too_many_patterns_is_not_packed(blocks, monkeypatch):
    monkeypatch.setattr(detail.kernel, "MAX_PATTERNS", 3)
    _, mesh, result = simplified(np.full((9, 9, 9), blocks["leaves"]), blocks)
    before = mesh.vertices.tobytes()
    mesh.use(result)
    assert not isinstance(result.original, detail.PackedVertices)
    assert mesh.vertices.tobytes() == before


def test_a_mesh_that_would_gain_little_has_no_second_form(blocks):
    _, mesh, result = simplified(np.ones((9, 9, 9)), blocks, lit=False)
    assert result is None
    assert not mesh.can_simplify
