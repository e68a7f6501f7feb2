"""Sloping and moving liquids, waterlogged and blended models, and faces that meet models."""

import itertools
from collections import Counter

import numpy as np
import pytest

from tests.support import world_model as m
from tests.support.chunk_box import ChunkBox, patches
from tests.support.oracle import difference, expected_faces, mesh_faces
from voxelecs import Flat
from voxelecs.meshing import vertex
from voxelecs.meshing.vertex import RenderPass
from voxelecs.meshing.voxels import mesh_voxels

LEVELS = ["water", "water", "water_1", "water_3", "water_4", "water_5", "water_7", "water_7"]
DRY = ["slab", "top_slab", "odd_slab", "stairs", "stairs@90", "wedge", "west_half", "tall_grass", "ladder"]
WET = [
    f"{name}[water={level}]"
    for name in ("plank_slab", "plank_stairs", "fence", "pane")
    for level in (3, 5, 8)
]
SCENES = {
    "levels": [*LEVELS, "air", "air", "stone", "lava", "lava_4"],
    "dry models": [*LEVELS, *DRY, "air", "stone", "glass", "glass", "glass_slab"],
    "wet models": [*LEVELS[:4], *WET, "sunken_box[water=8]", "air", "air", "stone", "slab", "lava", "glass"],
    "blended": [
        "air",
        "glass",
        "glass_slab",
        "glass_stairs",
        "glass_stairs@90",
        "pane",
        "pane",
        "slab",
        "stone",
    ],
}


def some_ids(rng, kit, names):
    return [rng.choice(kit.matching(name)) for name in names * 2]


def mesh_of(kit, *fills, n=8):
    padded = np.zeros((n + 2,) * 3, np.uint16)
    for index, name in fills:
        padded[1:-1, 1:-1, 1:-1][index] = kit.matching(name)[0]
    return mesh_voxels(padded, kit)


def liquid_quads(mesh):
    """The corners [quad, corner, axis] in voxels, the faces, and the velocities [quad, 2]."""
    quads = mesh.pass_vertices(RenderPass.LIQUID).reshape(-1, 4)
    assert (quads["uv"] == quads["uv"][:, :1]).all()
    return quads["position"] / 256, quads["flags"][:, 0] & vertex.FACE_MASK, quads["uv"][:, 0].view(np.int8)


@pytest.mark.parametrize("name", SCENES)
def test_noise_and_patches_match_the_oracle(kit, name):
    rng = np.random.default_rng(len(name))
    ids = some_ids(rng, kit, SCENES[name])
    for padded in (rng.choice(ids, (9, 9, 9)), patches(rng, (11, 11, 11), ids, count=80, largest=5)):
        mesh = mesh_voxels(padded, kit)
        positions = mesh.arrays().positions
        np.testing.assert_array_equal(mesh.bounds, (positions.min(axis=0), positions.max(axis=0)))
        assert not difference(mesh_faces(mesh), expected_faces(padded, kit.tables))


def test_lit_chunks_of_every_size_show_the_same_faces(kit):
    rng = np.random.default_rng(1)
    ids = some_ids(rng, kit, [*itertools.chain(*SCENES.values()), "lamp", "stone", "stone"])
    voxels = patches(rng, (6, 6, 72), ids, count=80, largest=5)
    voxels[:, :, [2, 3, 4, 5, 66, 67, 68, 69]] = rng.choice(ids, (6, 6, 8))
    boxes = [ChunkBox(voxels, (-3, -3, -4), size, kit) for size in (16, 32, 64)]
    expected = boxes[0].expected_faces()
    for box in boxes:
        assert not difference(box.faces(), expected), box.size


@pytest.mark.parametrize("seed", range(4))
def test_any_body_of_flowing_liquid_has_a_closed_skin_and_no_riser(kit, seed):
    rng = np.random.default_rng(seed)
    ids = [0, 0, 0, *(kit[f"water_{level}"] for level in range(1, 8))]
    voxels = rng.choice(ids, (7, 7, 7))
    edges = Counter()
    for face in ChunkBox(voxels, (12, -3, 13), 16, kit).faces(lit=False):
        points = [tuple(np.add(np.multiply(face.voxel, 256), corner[:3]).tolist()) for corner in face.corners]
        for a, b in itertools.pairwise([*points, points[0]]):
            if a != b:
                edges[min(a, b), max(a, b)] += 1 if a < b else -1
        if face.face < 4:
            beyond = np.add(face.voxel, vertex.FACE_NORMALS[face.face]) - (12, -3, 13)
            assert np.pad(voxels, 1)[tuple(beyond + 1)] == 0
    assert len(edges) > 500
    assert not any(edges.values())


def test_a_stream_slopes_and_moves_away_from_its_source_which_stays_flat(kit):
    stream = [(np.s_[7 - level, 3, 1], f"water_{level}") for level in range(1, 7)]
    mesh = mesh_of(kit, (np.s_[:, :, :2], "stone"), (np.s_[0, 3, 1], "water"), *stream)
    corners, faces, velocities = liquid_quads(mesh)
    tops = sorted(np.flatnonzero(faces == 4), key=lambda quad: corners[quad, :, 0].min())
    assert [sorted(set(256 * corners[quad, :, 2] - 256)) for quad in tops[:3]] == [
        [224],
        [168, 224],
        [140, 168],
    ]
    assert velocities[tops].tolist() == [[0, 0]] + [[vertex.FLOW_SPEED, 0]] * 6


def test_a_waterfall_curves_over_its_lip_and_its_sides_move_down(kit):
    ledge = (np.s_[:2, :, :6], "stone"), (np.s_[0, 3, 6], "water"), (np.s_[1, 3, 6], "water_7")
    corners, faces, velocities = liquid_quads(
        mesh_of(kit, *ledge, (np.s_[2, 3, 6], "water_6"), (np.s_[2, 3, :6], "water_7"))
    )
    assert corners[corners[..., 0] == 3][:, 2].max() == 6
    falling = (faces < 4) & (corners[..., 0].min(axis=1) >= 2)
    assert velocities[falling].tolist() == [[0, -vertex.FALL_SPEED]] * (3 * 6 + 2)


def test_sources_stay_flat_merged_and_still_whatever_flows_elsewhere(kit):
    lake = (np.s_[:5, :5, :2], "water"), (np.s_[:2, :2, 2], "water"), (np.s_[4, 4, :3], "sand")
    alone, with_more = mesh_of(kit, *lake), mesh_of(kit, *lake, (np.s_[7, 7, 7], "lava_3"))
    water = with_more.vertices[with_more.vertices["block"] != kit["lava_3"]]
    assert water.tobytes() == alone.vertices.tobytes()
    corners, faces, velocities = liquid_quads(alone)
    assert not velocities.any()
    assert not np.ptp(corners[faces == 4, :, 2], axis=1).any()


@pytest.mark.parametrize("name", ["plank_slab", "plank_stairs", "fence", "ladder", "chest", "pane"])
def test_a_waterlogged_model_leaves_no_pit_and_no_inner_face(kit, name):
    pool = (np.s_[:, :, :4], "stone"), (np.s_[1:7, 1:7, 1:4], "water")
    corners, faces, _ = liquid_quads(mesh_of(kit, *pool, (np.s_[3:5, 3, 1:4], f"{name}[water=8]")))
    assert set(faces) == {4}
    assert set(corners[..., 2].ravel()) == {3.875}
    area = np.ptp(corners[..., :2], axis=1).prod(axis=1).sum()
    assert area == 36 or (name == "chest" and area > 34)  # its lid may lie in the surface


def test_a_waterlogged_slab_in_air_has_liquid_above_its_sides_and_none_below(kit):
    mesh = mesh_of(kit, (np.s_[1, 1, 1], "plank_slab[half=bottom,water=8]"))
    corners, faces, _ = liquid_quads(mesh)
    assert sorted(faces) == [0, 1, 2, 3, 4]
    assert set(corners[..., 2].ravel()) == {1.5, 1.875}
    assert set(mesh.pass_vertices(RenderPass.LIQUID)["block"]) == {kit["water"]}


def planes_of(corners, samples):
    """For each plane across an axis, which of some points in it lie in one of the quads."""
    found = {}
    for quad in corners:
        for axis in np.flatnonzero(np.ptp(quad, axis=0) == 0):
            flat = np.delete(quad, axis, axis=1)
            edges = np.roll(flat, -1, axis=0) - flat
            offsets = samples[:, None] - flat
            turns = (edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0])[:, edges.any(axis=1)]
            key = axis, quad[0, axis]
            found[key] = found.get(key, False) | (turns > 0).all(axis=1) | (turns < 0).all(axis=1)
    return found


@pytest.mark.parametrize("name", ["dry models", "wet models"])
def test_no_liquid_face_overlaps_a_models_in_one_plane(kit, name):
    rng = np.random.default_rng(3)
    mesh = mesh_voxels(np.pad(rng.choice(some_ids(rng, kit, SCENES[name]), (5, 5, 5)), 1), kit)
    quads, samples = mesh.vertices.reshape(-1, 4), rng.uniform(0, 5, (3000, 2))
    liquids = planes_of(liquid_quads(mesh)[0], samples)
    models = planes_of(quads["position"][quads["flags"][:, 0] & vertex.MODEL != 0] / 256, samples)
    shared = liquids.keys() & models.keys()
    assert len(shared) > 10
    assert not any((liquids[plane] & models[plane]).any() for plane in shared)


@pytest.mark.parametrize("name", ["water", "glass"])
def test_beside_a_slab_only_the_upper_half_of_a_face_is_left(kit, name):
    faces = mesh_faces(mesh_of(kit, (np.s_[1, 1, 1:3], name), (np.s_[2, 1, 1], "slab")))
    (face,) = [face for face in faces if face[:2] == ((1, 1, 1), 0)]
    assert {corner[:3] for corner in face.corners} == set(itertools.product([256], (0, 256), (128, 256)))


def test_a_row_of_panes_is_blended_has_no_inner_faces_and_hides_nothing_else(kit):
    pane = "pane[east=true,west=true,north=false,south=false,water=0]"
    mesh = mesh_of(kit, (np.s_[1:4, 1, 1:3], pane))
    quads = mesh.vertices.reshape(-1, 4)
    assert mesh.quad_counts == (0, 0, mesh.quad_count, 0, 0)
    assert (quads["flags"] & vertex.MODEL).all()
    for axis, ends in ((0, {1, 4}), (2, {1, 3})):
        depths = quads["position"][np.ptp(quads["position"][..., axis], axis=1) == 0, 0, axis] / 256
        assert set(depths[depths % 1 == 0]) == ends
    for below in ("stone", "glass", "top_slab"):
        faces = mesh_faces(mesh_of(kit, (np.s_[1, 1, 1], below), (np.s_[1, 1, 2], "glass_slab")))
        assert ((1, 1, 1), 4) in {face[:2] for face in faces}


def test_an_edit_reshapes_the_surface_in_the_chunk_diagonally_below_it(make_world, kit):
    world = make_world(Flat(15), blocks=kit, chunk_size=16, view_distance=24)
    scene = m.ListScene(world)
    world.add_viewer((0, 0, 15))
    world[-1, -1, 15] = world[0, 0, 15] = "water_2"
    for above, highest in (("air", 56), ("water_7", 256), ("air", 56)):
        world[0, 0, 16] = above
        world.settle()
        tops = [face for face in scene.faces([(-1, -1, 0)]) if face[:2] == ((-1, -1, 15), 4)]
        assert max(corner[2] for face in tops for corner in face.corners) == highest
