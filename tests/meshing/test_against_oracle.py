"""Seeded scenes, meshed by the kernels and by the oracle."""

import numpy as np
import pytest

from tests.support.chunk_box import ChunkBox, patches
from tests.support.oracle import difference, expected_faces, mesh_faces
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.shapes import Shape
from voxelecs.meshing.voxels import mesh_voxels


@pytest.fixture(scope="module")
def blocks():
    blocks = Blocks.default()
    blocks.add("hedge", kind="foliage")
    blocks.add("tinted", kind="transparent", family="glass")
    blocks.add("lava", kind="liquid", light=(12, 5, 0), height=0.5)
    blocks.add("torch", shape=Shape.from_boxes([((0.25, 0.25, 0), (0.75, 0.75, 0.75))]), light=(9, 7, 2))
    blocks.add(
        "ramp",
        shape=Shape.from_mesh(
            [(0, 0, 0), (1, 0, 0), (1, 1, 1), (0, 1, 1), (1, 1, 0)], [(0, 1, 2, 3), (1, 4, 2)]
        ),
    )
    blocks.add("crate", shape="cube")
    for index in range(300):  # ids that share their low bits with blocks of other kinds
        blocks.add(f"extra_{index}", kind="transparent" if index % 50 == 0 else "opaque")
    return blocks


KINDS = {
    "opaque": ["air", "stone", "stone", "dirt", "lamp"],
    "see-through": ["air", "stone", "glass", "tinted", "leaves", "pine_leaves", "hedge"],
    "liquid": ["air", "stone", "water", "water", "water_2", "water_5", "lava", "glass", "slab"],
    "model": [
        "air",
        "stone",
        "slab",
        "stairs",
        "stairs@90",
        "tall_grass",
        "torch",
        "ramp",
        "crate",
        "water",
        "leaves",
    ],
}
EVERYTHING = [name for names in KINDS.values() for name in names] + ["lamp_red", "crystal"] + ["stone"] * 20


def check(padded, blocks, occlusion=True):
    mesh = mesh_voxels(padded, blocks, occlusion)
    positions = mesh.arrays().positions
    np.testing.assert_array_equal(mesh.bounds, (positions.min(axis=0), positions.max(axis=0)))
    found = mesh_faces(mesh)
    expected = expected_faces(padded, blocks.tables, ambient_occlusion=occlusion)
    assert not difference(found, expected)
    return len(expected)


@pytest.mark.parametrize("occlusion", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_patches_and_noise_match(blocks, kind, occlusion):
    rng = np.random.default_rng(1)
    ids = [blocks[name] for name in KINDS[kind]]
    assert check(patches(rng, (19, 19, 19), ids, count=120), blocks, occlusion) > 500
    assert check(rng.choice(ids, (11, 11, 11)), blocks, occlusion) > 500


@pytest.mark.parametrize("n", [1, 2, 3, 5, 31, 62, 63, 64])
def test_every_size_matches_up_to_its_last_row_and_bit(blocks, n):
    rng = np.random.default_rng(n)
    ids = [blocks[name] for name in EVERYTHING]
    padded = patches(rng, (n + 2,) * 3, ids, count=60)
    padded[-5:, -5:, -5:] = rng.choice(ids, padded[-5:, -5:, -5:].shape)
    padded[:5, :5, :5] = rng.choice(ids, padded[:5, :5, :5].shape)
    padded[1, 1], padded[0, 1] = blocks["dirt"], 0
    assert check(padded, blocks) > 0


def test_hundreds_of_ids_keep_their_own_kinds(blocks):
    rng = np.random.default_rng(2)
    assert check(rng.integers(0, len(blocks), (18, 18, 18)), blocks) > 1000


def test_more_model_quads_than_the_first_list_holds(blocks):
    assert check(np.full((14, 14, 14), blocks["tall_grass"]), blocks) == 4 * 12**3


@pytest.mark.parametrize(
    ("seed", "radial", "occlusion"), [(3, False, True), (4, True, True), (5, False, False)]
)
def test_lit_chunks_of_every_size_show_the_same_faces(blocks, seed, radial, occlusion):
    rng = np.random.default_rng(seed)
    voxels = patches(rng, (20, 18, 76), [blocks[name] for name in EVERYTHING], count=90)
    boxes = [ChunkBox(voxels, (-11, -9, -6), size, blocks, 66, radial) for size in (16, 32, 64)]
    expected = boxes[0].expected_faces(ambient_occlusion=occlusion)
    for box in boxes:
        assert not difference(box.faces(ambient_occlusion=occlusion), expected), box.size


@pytest.mark.parametrize("size", [16, 32, 64])
@pytest.mark.parametrize("kinds", [2, 17, 300])
def test_unlit_chunks_match_whatever_the_size_of_their_palettes(blocks, size, kinds):
    rng = np.random.default_rng(kinds)
    voxels = rng.choice(rng.permutation(len(blocks))[:kinds], (7, 7, 70))
    box = ChunkBox(voxels, (-3, -4, -3), size, blocks)
    assert not difference(box.faces(lit=False), box.expected_faces(lit=False))
