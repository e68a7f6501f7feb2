"""Which voxels a mesh gets, as a shell and as a solid."""

import numpy as np
import pytest
import trimesh

from tests.support import meshes_oracle as oracle
from tests.support.meshes import SQUARE, ball, box, cup, filled, together, torus, turned
from voxelecs.features.voxelizing.flood import flood
from voxelecs.features.voxelizing.voxelize import voxelize


def solid(mesh, size=24):
    return filled(voxelize(mesh, size, solid=True))


def unindexed(mesh):
    return mesh[0][mesh[1]].reshape(-1, 3), np.arange(mesh[1].size).reshape(-1, 3)


@pytest.mark.parametrize("seed", range(8))
def test_the_shell_is_the_voxels_that_triangles_pass_through(seed):
    rng = np.random.default_rng(seed)
    # Corners on a coarse lattice give triangles that only touch voxels, at a corner or along an edge.
    corners = rng.integers(0, 7, (5, 3, 3)) if seed % 2 else rng.random((5, 3, 3)) * 6
    corners[0] = (0, 0, 0), (6, 6, 0), (6, 6, 6)
    corners = corners[np.ptp(corners, axis=1).all(axis=1)]
    mesh = corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3)
    model = voxelize(mesh, 6)
    assert (filled(model) == oracle.shell(oracle.in_voxels(mesh, 6), model.size)).all()


@pytest.mark.parametrize("size", [1, 2, 7, 62, 63, 64, 130])
def test_the_longest_side_is_the_size_and_the_box_is_tight(size):
    model = voxelize(turned(box(hi=(1, 2, 9)), size), size)
    assert model.lo == (0, 0, 0)
    assert max(model.size) == size
    assert model.cells.min(axis=0).tolist() == [0, 0, 0]
    assert tuple(model.cells.max(axis=0) + 1) == model.size
    assert not model.cells.flags.writeable
    assert not model.palette.indices.flags.writeable


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (0.1, 0.7), (1e-9, 0), (3e7, -1e9)])
def test_a_cube_is_a_cube_with_walls_one_voxel_thick(scale, shift):
    vertices, triangles = box()
    hollow = np.pad(np.zeros((6, 6, 6), bool), 1, constant_values=True)
    assert np.array_equal(filled(voxelize((vertices * scale + shift, triangles), 8)), hollow)
    assert np.array_equal(solid((vertices * scale + shift, triangles), 8), np.ones((8, 8, 8), bool))


@pytest.mark.parametrize("flipped", [0, 0.5, 1])
def test_faces_on_borders_between_voxels_go_to_the_inside(flipped):
    vertices, triangles = together(box((0, 0, 0), (3, 8, 4)), box((5, 2, 1), (8, 6, 8)))
    flips = np.random.default_rng(0).random(len(triangles)) < flipped
    triangles[flips] = triangles[flips, ::-1]
    expected = np.zeros((8, 8, 8), bool)
    expected[:3, :, :4] = expected[5:, 2:6, 1:] = True
    assert np.array_equal(solid((vertices, triangles), 8), expected)
    expected[1:2, 1:7, 1:3] = expected[6:7, 3:5, 2:7] = False
    assert np.array_equal(filled(voxelize((vertices, triangles), 8)), expected)


def test_both_faces_of_a_sheet_on_a_border_go_to_one_layer():
    shelf = SQUARE[0] + (0, 0, 0.5), np.concatenate([SQUARE[1], SQUARE[1][:, ::-1]])
    mesh = together(SQUARE, shelf, (SQUARE[0] + (0, 0, 1), SQUARE[1]))
    assert solid(mesh, 8).sum(axis=(0, 1)).tolist() == [64, 0, 0, 64, 0, 0, 0, 64]


@pytest.mark.parametrize("seed", range(3))
def test_nothing_leaks_through_the_shell_of_a_slanted_mesh_even_diagonally(seed):
    mesh = turned([ball(), torus(), box()][seed], seed)
    shell, whole = filled(voxelize(mesh, 24)), solid(mesh)
    assert (whole & ~shell).any()
    assert np.array_equal(oracle.open_air(shell, oracle.STEPS), ~whole)


def test_a_concave_edge_on_the_grid_is_sealed_to_steps_through_faces():
    outline = [(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)]
    mesh = trimesh.creation.extrude_triangulation(outline, [(0, k, k + 1) for k in range(1, 5)], 2)
    shell, whole = filled(voxelize(mesh, 8)), solid(mesh, 8)
    assert np.array_equal(oracle.open_air(shell), ~whole)
    assert not shell[3, 3, 1:-1].any()


@pytest.mark.parametrize("shape", [torus, cup])
def test_a_solid_is_its_shell_and_what_the_surface_winds_around(shape):
    mesh = turned(shape(), 1)
    model = voxelize(mesh, 16)
    inside = np.abs(oracle.winding_numbers(oracle.in_voxels(mesh, 16), model.size)) > 0.5
    assert np.array_equal(solid(mesh, 16), filled(model) | inside)


def test_a_cup_and_a_torus_stay_open():
    assert not solid(cup())[8:16, 8:16, 5:].any()
    assert not solid(torus())[10:14, 10:14].any()


@pytest.mark.parametrize("shape", [ball, torus, cup])
@pytest.mark.parametrize(
    "fault", ["inside out", "mixed", "doubled", "some doubled", "unindexed", "degenerate"]
)
def test_faults_that_leave_no_hole_change_nothing(shape, fault):
    vertices, triangles = mesh = turned(shape(), 2)
    some = np.random.default_rng(3).random((len(triangles), 1)) < 0.4
    far = len(vertices)
    faulty = {
        "inside out": (vertices, triangles[:, ::-1]),
        "mixed": (vertices, np.where(some, triangles, triangles[:, ::-1])),
        "doubled": together(mesh, mesh),
        "some doubled": (vertices, np.concatenate([triangles, np.roll(triangles[some[:, 0]], 1, axis=1)])),
        "unindexed": unindexed(mesh),
        "degenerate": (
            np.concatenate([vertices, [(9.1, 9.1, 9.1), (9.2, 9.3, 9.4), (9.3, 9.5, 9.7)]]),
            np.concatenate([triangles, [(0, 0, 0), (0, 5, 5), (0, far, far), (far, far + 1, far + 2)]]),
        ),
    }[fault]
    assert np.array_equal(solid(faulty), solid(mesh))


@pytest.mark.parametrize("copies", ["one", "two", "two-sided"])
@pytest.mark.parametrize("direction", [(0, 0, 1), (-1, 0, 0), (0.6, 0.8, 0), (0.58, 0.58, 0.58)])
def test_a_ball_with_a_hole_is_filled_up_to_the_hole(direction, copies):
    vertices, triangles = whole = together(
        ball(), box((-1.1, -1.1, -1.1), (-1, -1, -1)), box((1, 1, 1), (1.1,) * 3)
    )
    middles = vertices[triangles].mean(axis=1)
    rest = triangles[np.linalg.norm(middles - direction, axis=1) > 0.4]
    extra = {"one": rest[:0], "two": rest, "two-sided": rest[:, ::-1]}[copies]
    expected, got = solid(whole, 32), solid((vertices, np.concatenate([rest, extra])), 32)
    assert not (got & ~expected).any()
    lost = (np.argwhere(expected & ~got) + 0.5) / 32 * 2.2 - 1.1
    assert (np.linalg.norm(lost - direction, axis=1) < 0.55).all()
    assert (lost @ direction > 0.8).all()  # the rim is at 0.92


@pytest.mark.parametrize("shape", [ball, torus, cup])
def test_many_small_holes_give_no_streaks(shape):
    vertices, triangles = mesh = together(
        turned(shape(), 4), box((-2.4,) * 3, (-2.3,) * 3), box((2.3,) * 3, (2.4,) * 3)
    )
    keep = np.random.default_rng(5).random(len(triangles)) > 0.05
    keep[-24:] = True
    expected, got = solid(mesh, 64), solid((vertices, triangles[keep]), 64)
    assert (got & ~expected).sum() < 0.002 * expected.sum()
    assert (expected & ~got).sum() < 0.04 * expected.sum()


def test_overlapping_and_nested_parts_are_their_union():
    parts = [ball(), ball((0.7, 0.2, 0.1), 0.8), ball((-0.2, 0, 0), 0.5)]
    got = solid(together(*parts), 25)
    assert np.array_equal(got, solid(together(*parts[:2]), 25))
    assert np.array_equal(got, ~oracle.open_air(filled(voxelize(together(*parts), 25))))


def test_a_cup_of_touching_boxes_stays_open():
    cells = np.ones((7, 7, 7), bool)
    cells[2:5, 2:5, 2:] = False
    mesh = together(*(box(cell, cell + 1) for cell in np.argwhere(cells)))
    assert np.array_equal(solid(mesh, 14), np.kron(cells, np.ones((2, 2, 2), bool)))


@pytest.mark.parametrize("seed", range(3))
def test_a_flat_sheet_stays_a_sheet(seed):
    sheet = turned(SQUARE, seed) if seed else SQUARE
    assert np.array_equal(solid(sheet), filled(voxelize(sheet, 24)))


@pytest.mark.parametrize("seed", range(3))
def test_the_flood_matches_a_search(seed):
    rng, shape = np.random.default_rng(seed), (5, 6, 128)
    blocked, walls = rng.random(shape) < 0.3, rng.random((3, *shape)) < 0.15 * (seed + 1)
    seeds = (rng.random(shape) < 0.002) & ~blocked
    grids = [
        np.packbits(each, axis=-1, bitorder="little").view(np.uint64) for each in (seeds, blocked, walls)
    ]
    flood(*grids)
    got = np.unpackbits(grids[0].view(np.uint8), axis=-1, bitorder="little")
    assert np.array_equal(got, oracle.flooded(seeds, blocked, walls))


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_up_is_a_rotation_that_takes_its_axis_to_z(up):
    axis, sign = "xyz".index(up[-1]), -1 if up[0] == "-" else 1
    arms = [np.roll(each, axis) for each in ((8, 1, 1), (1, 4, 1), (1, 1, 2))]
    vertices, triangles = together(*(box(hi=arm) for arm in arms))
    model = voxelize((vertices * sign, triangles), 8, solid=True, up=up)
    assert filled(model).sum(axis=(0, 1)).tolist() == [5] + [1] * 7
    foot = model.cells[model.cells[:, 2] == 0] - model.cells[model.cells[:, 2] == 1] * (1, 1, 0)
    long, short = (foot[np.abs(foot[:, side]).argmax()] for side in np.argsort(model.size[:2])[::-1])
    assert np.cross(long, short)[2] == 3 * sign
