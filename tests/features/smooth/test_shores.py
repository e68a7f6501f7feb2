"""Liquids beside smooth ground."""

import numpy as np
import pytest

from tests.support import junctions as j
from tests.support.graphics import base  # noqa: F401
from tests.support.smooth_ground import slow_ray
from tests.support.studio import run_on
from voxelecs import RenderPass, mesh_voxels
from voxelecs.meshing.batch import mesh_tiles

BLOCKS = j.junction_blocks()
LEVEL = -1 / 8


def flooded(ids, magnitudes, where=True):
    ids[(ids == 0) & (j.Z < 0) & where] = BLOCKS["water"]
    return ids, magnitudes


def surfaces(meshes):
    """The ground's triangles, and those of the liquid's tops."""
    vertices, quads = j.quads_of(meshes, RenderPass.LIQUID)
    return j.ground_triangles(meshes), j.triangles_of(quads[vertices["flags"][:, 0] & 7 == 4])


@pytest.mark.parametrize("steepness", [0.3, 1, 3])
def test_a_lake_covers_its_bed_once_and_none_of_its_edges_hangs_in_the_air(steepness):
    ground, water = surfaces(j.meshed(BLOCKS, *flooded(*j.hills(BLOCKS, 5, steepness, -0.3))))
    for x, y in np.random.default_rng(0).uniform(-14, 14, (150, 2)):
        bed, tops = j.heights_over(ground, x, y)[-1], j.heights_over(water, x, y)
        assert len(tops) <= 1
        assert (tops <= LEVEL + 1e-9).all()
        assert bed > -0.5 or (len(tops) and tops[0] > bed)
    ends = 0
    edges = np.stack([water, np.roll(water, -1, axis=1)], axis=2).reshape(-1, 2, 3)
    shared = {tuple(edge) for edge in edges[:, ::-1].reshape(-1, 6).tolist()}
    for start, end in [edge for edge in edges if tuple(edge.ravel().tolist()) not in shared][::3]:
        x, y, z = (start + end) / 2 + 1e-4 * np.cross(end - start, (0, 0, 1))
        if max(abs(x), abs(y)) < 14 and not len(j.heights_over(water, x, y)):
            ends += 1
            assert z <= j.heights_over(ground, x, y)[-1] + 0.01
    assert ends > 20


@pytest.mark.parametrize("thickness", [0.4, 1.0])
def test_no_water_shows_beyond_a_thin_wall(thickness):
    wall = np.minimum(thickness / 2 - abs(j.X - 0.5), 3 - j.Z)
    ground, water = surfaces(
        j.meshed(BLOCKS, *flooded(*j.ground(BLOCKS, np.maximum(wall, -4 - j.Z)), j.X < 0))
    )
    near_side, far_side = (
        start + way * slow_ray(ground, np.array((start, 0.3, LEVEL)), np.array((way, 0, 0.0)))[0]
        for start, way in ((-4, 1), (4, -1))
    )
    assert near_side <= water[abs(water[..., 1]) < 12][:, 0].max() < far_side


def test_a_fall_beside_a_recessed_cliff_is_closed_up_to_the_rock():
    ids, magnitudes = j.ground(BLOCKS, j.X - 0.4)
    ids[15, 16, 8:24] = BLOCKS["water_7"]
    meshes = j.meshed(BLOCKS, ids, magnitudes)
    water = j.triangles_of(j.quads_of(meshes, RenderPass.LIQUID)[1])
    for x in (-0.5, 0.05, 0.35):
        for y, way in ((-3, 1.0), (4, -1.0)):
            assert slow_ray(water, np.array((x, y, 0.3)), np.array((0, way, 0)))[0] == pytest.approx(3)


@pytest.mark.parametrize("height", [-0.4, 0.4])
def test_a_thin_stream_lies_over_the_ground_and_ends_on_it(height):
    ids, magnitudes = j.ground(BLOCKS, height - j.Z)
    for level, reach in ((1, 4), (2, 3), (3, 2)):
        ids[(abs(j.X) < reach) & (abs(j.Y) < reach) & (j.Z == 0.5)] = BLOCKS[f"water_{level}"]
    _, water = surfaces(j.meshed(BLOCKS, ids, magnitudes))
    depths = [max(j.heights_over(water, x, 0.3), default=-1) - height for x in np.arange(0.01, 5, 0.02)]
    assert min(depths[:200]) > 0.05
    assert depths[-1] < 0
    assert abs(np.diff(np.maximum(depths, 0))).max() < 0.11


def test_a_stream_down_a_slope_is_lit_as_one_surface_and_one_down_blocks_is_not():
    ids, magnitudes = j.ground(BLOCKS, 1.5 * j.X - j.Z)
    is_near = np.roll(ids, -1, axis=0) | np.roll(ids, (-1, 1), axis=(0, 2)) | np.roll(ids, 1, axis=2)
    ids[(ids == 0) & (is_near != 0) & (abs(j.Y) < 2) & (abs(j.X) < 5) & (abs(j.Z) < 10)] = BLOCKS["water_6"]
    vertices, _ = j.quads_of(j.meshed(BLOCKS, ids, magnitudes), RenderPass.LIQUID)
    assert np.count_nonzero(vertices["flags"][:, 0] & 7 < 4) > 30
    assert np.unique(vertices["shade"][vertices["flags"] & 7 < 5]).tolist() == [0b10_01_01_11]
    ids[ids == BLOCKS["soil"]] = BLOCKS["brick"]
    vertices, _ = j.quads_of(j.meshed(BLOCKS, ids, magnitudes), RenderPass.LIQUID)
    assert (vertices["shade"][vertices["flags"] & 7 < 4] >> 6 == 1).all()


def test_the_diagonal_edge_of_a_stream_is_straight_and_nothing_lies_under_the_ground():
    ids, magnitudes = j.ground(BLOCKS, 0.2 - j.Z)
    ids[(abs(j.X) + abs(j.Y) < 8.5) & (j.Z == 0.5)] = BLOCKS["water_1"]
    _, water = surfaces(j.meshed(BLOCKS, ids, magnitudes))
    assert water[..., 2].min() > 0.2
    for x in np.arange(2.013, 6, 0.23):
        assert [len(j.heights_over(water, x, edge - x)) for edge in (7.95, 8.05)] == [1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_the_quads_of_shores_are_the_same_in_any_chunk_and_stay_inside_it(seed):
    rng = np.random.default_rng(seed)
    names = ["soil"] * 8 + ["air"] * 5 + ["water", "water", "water_2", "water_6", "reed", "brick"]
    ids = np.pad(rng.choice([BLOCKS[name] for name in names], (16, 16, 16)).astype(np.uint16), 1)
    magnitudes = rng.integers(0, 128, ids.shape).astype(np.uint8)
    found = []
    for n in (16, 4):
        corners = np.array(list(np.ndindex((16 // n,) * 3))) * n
        boxes = [tuple(map(slice, corner, corner + n + 2)) for corner in corners]
        cubes, sizes = (np.array([array[box] for box in boxes]) for array in (ids, magnitudes))
        meshes = mesh_tiles(cubes, BLOCKS.tables, magnitudes=sizes)
        assert all(
            mesh.pass_vertices(RenderPass.LIQUID)["position"].max(initial=0) <= 256 * n for mesh in meshes
        )
        vertices, quads = j.quads_of(list(zip(meshes, corners, strict=True)), RenderPass.LIQUID)
        rest = vertices.view(np.uint8).reshape(-1, 4, 16)[..., 6:]
        is_in_ground = ids[tuple(np.floor(quads.mean(axis=1) + 1 - 1e-3).astype(int).T)] == BLOCKS["soil"]
        is_in_ground &= (np.ptp(quads, axis=1) % 1 != 0).any(axis=1) & (np.ptp(quads, axis=1) <= 1).all(
            axis=1
        )
        found.append(sorted(np.concatenate([quads, rest], axis=2)[is_in_ground].tolist()))
    assert len(found[0]) > 500
    assert found[0] == found[1]


def test_a_waterlogged_plant_has_a_shore_of_its_liquid():
    blocks = j.junction_blocks()
    blocks.add("kelp", color="green", shape="cross", waterlogs="water")
    padded = np.zeros((5, 5, 5), np.uint16)
    padded[..., :3] = blocks["soil"]
    padded[2, 2, 2] = blocks.state("kelp", water=8)
    liquid = mesh_voxels(padded, blocks).pass_vertices(RenderPass.LIQUID)
    assert liquid["block"].tolist() == [blocks["water"]] * 36


def _pond_from_above(stage):
    bowl = np.minimum((np.hypot(j.X, j.Y) - 6.2) * 0.8 - (j.Z - LEVEL), 2 - j.Z)
    for mesh, corner in j.meshed(BLOCKS, *flooded(*j.ground(BLOCKS, np.maximum(bowl, -3 - j.Z)))):
        stage.show(mesh, tuple(corner.tolist()))
    return stage.look((0, 0, 14 + LEVEL), (0, 0, 0), up=(0, 1, 0))


def test_a_round_pond_looks_round(base):  # noqa: F811
    picture = run_on(base, _pond_from_above, BLOCKS)
    rows, columns = np.indices(picture.shape[:2]) + 0.5
    scale = 14 * np.tan(np.radians(30)) / (len(picture) / 2)
    radii = np.hypot(rows - len(picture) / 2, columns - picture.shape[1] / 2) * scale
    is_water = picture[..., 2] > 45
    assert is_water[radii < 6.05].all()
    assert not is_water[(radii > 6.35) & (radii < 9)].any()
